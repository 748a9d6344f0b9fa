//! Metadata nodes, loop hints and debug locations.

use super::sys::debuginfo;
use super::sys::prelude::LLVMMetadataRef;
use super::{Block, Module, Value, copy_bytes, llvm};
use std::ptr::null_mut;

/// Marks the loops that the nest engine built, and the ones that it kept as their fallback.
pub const REBUILT_HINT: &str = "loopwright.done";
/// Marks the loops that a whole run has left as they were.
pub const SEALED_HINT: &str = "loopwright.seen";
/// Marks a time loop that runs only the steps that its unrolled copy leaves over.
pub const LEFTOVER_HINT: &str = "loopwright.leftover";

/// A node, string or constant, in the form that the C API reads: wrapped as a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Metadata(pub(super) Value);

impl Metadata {
    /// A node's operands; empty for a string or constant.
    pub fn operands(self) -> Vec<Option<Metadata>> {
        if self.0.is_constant() || llvm!(LLVMIsAMDNode(self.0.0)).is_null() {
            return Vec::new();
        }
        let mut raw = vec![null_mut(); llvm!(LLVMGetMDNodeNumOperands(self.0.0)) as usize];
        llvm!(LLVMGetMDNodeOperands(self.0.0, raw.as_mut_ptr()));
        raw.into_iter().map(|operand| (!operand.is_null()).then_some(Metadata(Value(operand)))).collect()
    }

    pub fn as_string(self) -> Option<String> {
        let mut length = 0;
        let text = llvm!(LLVMGetMDString(self.0.0, &mut length));
        (!text.is_null()).then(|| String::from_utf8_lossy(&copy_bytes(text, length as usize)).into_owned())
    }

    pub fn as_int(self) -> Option<i64> {
        self.0.as_int()
    }

    /// The node as an argument of an intrinsic.
    pub fn as_argument(self) -> Value {
        self.0
    }

    pub fn constant(value: Value) -> Metadata {
        Metadata(value)
    }

    /// For an `llvm.loop` node: each hint's name, its integer argument if it has one, and its node.
    pub fn loop_hints(self) -> impl Iterator<Item = (String, Option<i64>, Metadata)> {
        self.operands().into_iter().skip(1).flatten().filter_map(|hint| {
            let parts = hint.operands();
            let argument = parts.get(1).copied().flatten().and_then(Metadata::as_int);
            Some(((*parts.first()?)?.as_string()?, argument, hint))
        })
    }

    fn raw(self) -> LLVMMetadataRef {
        llvm!(LLVMValueAsMetadata(self.0.0))
    }
}

impl Module {
    pub fn metadata_string(self, text: &str) -> Metadata {
        self.wrap(llvm!(LLVMMDStringInContext2(self.context(), text.as_ptr().cast(), text.len())))
    }

    pub fn metadata_node(self, operands: &[Metadata]) -> Metadata {
        self.wrap(self.raw_node(operands.iter().map(|operand| operand.raw()).collect()))
    }

    /// A node unlike any other, whose first operand is itself: a loop id, an alias scope or a domain.
    pub fn distinct_node(self, operands: &[Metadata]) -> Metadata {
        // SAFETY: the context is live, and the node has no operands to read.
        let placeholder = unsafe { debuginfo::LLVMTemporaryMDNode(self.context(), null_mut(), 0) };
        let node = self.raw_node([placeholder].into_iter().chain(operands.iter().map(|o| o.raw())).collect());
        // SAFETY: the placeholder is temporary; this call frees it and it is not used again.
        unsafe { debuginfo::LLVMMetadataReplaceAllUsesWith(placeholder, node) };
        self.wrap(node)
    }

    fn raw_node(self, mut operands: Vec<LLVMMetadataRef>) -> LLVMMetadataRef {
        llvm!(LLVMMDNodeInContext2(self.context(), operands.as_mut_ptr(), operands.len()))
    }

    fn wrap(self, raw: LLVMMetadataRef) -> Metadata {
        Metadata(Value(llvm!(LLVMMetadataAsValue(self.context(), raw))))
    }
}

impl Block {
    /// Adds hints, each a name and perhaps a number, to the loop that this latch closes.
    pub fn add_loop_hints(self, hints: &[(&str, Option<i128>)]) {
        let (branch, module) = (self.terminator(), self.function().module());
        let known = branch.metadata("llvm.loop").map_or(Vec::new(), Metadata::operands);
        let added = hints.iter().map(|&(name, number)| {
            let number = number.map(|number| Metadata::constant(module.int_type(32).constant(number)));
            module.metadata_node(&Vec::from_iter([module.metadata_string(name)].into_iter().chain(number)))
        });
        let operands = Vec::from_iter(known.into_iter().skip(1).flatten().chain(added));
        branch.set_metadata("llvm.loop", Some(module.distinct_node(&operands)));
    }
}

/// A place in the source that debug info names.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Location(pub(super) LLVMMetadataRef);

impl Value {
    pub fn declares_alias_scope(self) -> bool {
        self.intrinsic().is_some_and(|name| name == "experimental.noalias.scope.decl")
    }

    /// Drops what an instruction's alias scopes promise.
    pub fn leave_alias_scopes(self) {
        ["alias.scope", "noalias"].into_iter().for_each(|kind| self.set_metadata(kind, None));
    }

    /// An instruction's attachment of this kind, such as `tbaa` or `llvm.loop`.
    pub fn metadata(self, kind: &str) -> Option<Metadata> {
        let node = llvm!(LLVMGetMetadata(self.0, self.metadata_kind(kind)));
        (!node.is_null()).then_some(Metadata(Value(node)))
    }

    pub fn set_metadata(self, kind: &str, node: Option<Metadata>) {
        llvm!(LLVMSetMetadata(self.0, self.metadata_kind(kind), node.map_or(null_mut(), |node| node.0.0)));
    }

    pub fn location(self) -> Option<Location> {
        // SAFETY: the value is a live instruction.
        let raw = self.is_instruction().then(|| unsafe { debuginfo::LLVMInstructionGetDebugLoc(self.0) })?;
        (!raw.is_null()).then_some(Location(raw))
    }

    /// An instruction's file, line and column, if it has debug info.
    pub fn source_position(self) -> Option<(String, u32, u32)> {
        self.location()?;
        let mut length = 0;
        let file = copy_bytes(llvm!(LLVMGetDebugLocFilename(self.0, &mut length)), length as usize);
        let (line, column) = (llvm!(LLVMGetDebugLocLine(self.0)), llvm!(LLVMGetDebugLocColumn(self.0)));
        Some((String::from_utf8_lossy(&file).into_owned(), line, column))
    }

    fn metadata_kind(self, kind: &str) -> u32 {
        llvm!(LLVMGetMDKindIDInContext(self.ty().context(), kind.as_ptr().cast(), kind.len() as u32))
    }
}
