//! `llvm.dbg.value` calls, which name a value through metadata and so are not among its users.
//!
//! From LLVM 19 they are records, which the C API cannot edit. Replacing all uses of a value updates both.

use super::sys::LLVMValueKind;
use super::{Metadata, Value, llvm};

impl Value {
    pub fn is_debug_marker(self) -> bool {
        self.intrinsic().is_some_and(|name| name.starts_with("dbg."))
    }

    /// The value that a debug marker describes, if it is one instruction or argument.
    pub fn described(self) -> Option<Value> {
        let wrapped = self.operand(0);
        if wrapped.kind() != LLVMValueKind::LLVMMetadataAsValueValueKind {
            return None;
        }
        // The C API shows a wrapped value as a node with that one operand.
        let [Some(Metadata(value))] = Metadata(wrapped).operands()[..] else { return None };
        (value.kind() != LLVMValueKind::LLVMMetadataAsValueValueKind).then_some(value)
    }

    pub fn set_described(self, value: Value) {
        self.set_operand(0, value.as_marker_operand());
    }

    /// Lets the debug markers that describe this value describe `other`, which has the same low bits.
    pub fn hand_debug_markers_to(self, other: Value) {
        let markers: Vec<Value> = self.as_marker_operand().users().collect();
        markers
            .into_iter()
            .filter(|marker| marker.is_debug_marker())
            .for_each(|marker| marker.set_described(other));
    }

    fn as_marker_operand(self) -> Value {
        Value(llvm!(LLVMMetadataAsValue(self.ty().context(), super::sys::core::LLVMValueAsMetadata(self.0))))
    }
}
