//! What every value has: a type, a name, users; and constants.

use super::sys::LLVMValueKind;
use super::sys::prelude::LLVMValueRef;
use super::{Type, TypeKind, copy_bytes, linked, llvm, take_message};
use itertools::Itertools;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

impl Value {
    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    /// Names are bytes in LLVM, and need not be UTF-8.
    pub fn name_bytes(self) -> Vec<u8> {
        let mut length = 0;
        copy_bytes(llvm!(LLVMGetValueName2(self.0, &mut length)), length)
    }

    pub fn name(self) -> String {
        String::from_utf8_lossy(&self.name_bytes()).into_owned()
    }

    /// The name of a value made from this one. An unnamed value's stays unnamed.
    pub fn name_with(self, suffix: &str) -> Vec<u8> {
        let name = self.name_bytes();
        if name.is_empty() { name } else { [&name, suffix.as_bytes()].concat() }
    }

    /// Names an instruction; constants, which builders may return instead, are left alone.
    pub fn named(self, name: impl AsRef<[u8]>) -> Value {
        if self.is_instruction() {
            self.set_name(name.as_ref());
        }
        self
    }

    pub(super) fn set_name(self, name: &[u8]) {
        llvm!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub(super) fn kind(self) -> LLVMValueKind {
        llvm!(LLVMGetValueKind(self.0))
    }

    pub fn is_instruction(self) -> bool {
        self.kind() == LLVMValueKind::LLVMInstructionValueKind
    }

    pub fn is_argument(self) -> bool {
        self.kind() == LLVMValueKind::LLVMArgumentValueKind
    }

    pub fn is_global_variable(self) -> bool {
        self.kind() == LLVMValueKind::LLVMGlobalVariableValueKind
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    /// True for `undef` and for `poison`.
    pub fn is_undef(self) -> bool {
        llvm!(LLVMIsUndef(self.0)) != 0
    }

    /// The signed value of an integer constant of at most 64 bits.
    pub fn as_int(self) -> Option<i64> {
        let fits = self.kind() == LLVMValueKind::LLVMConstantIntValueKind && self.ty().int_bits()? <= 64;
        fits.then(|| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// The value of a floating-point constant, rounded to `f64`.
    pub fn as_float(self) -> Option<f64> {
        let is_float = self.kind() == LLVMValueKind::LLVMConstantFPValueKind;
        is_float.then(|| llvm!(LLVMConstRealGetDouble(self.0, &mut 0)))
    }

    /// The byte that a constant repeats in memory: for any zero, and for scalars of at most 64 bits.
    pub fn repeated_byte(self) -> Option<u8> {
        if self.is_constant() && llvm!(LLVMIsNull(self.0)) != 0 {
            return Some(0);
        }
        let (TypeKind::Int(bits) | TypeKind::Float(bits)) = self.ty().kind() else { return None };
        let as_int = llvm!(LLVMIntTypeInContext(self.ty().context(), bits));
        let pattern = Value(self.is_constant().then(|| llvm!(LLVMConstBitCast(self.0, as_int)))?).as_int()?;
        pattern.to_le_bytes().into_iter().take(bits as usize / 8).all_equal_value().ok()
    }

    /// One item per use, so a user may repeat. Not for constants, whose use lists span modules.
    pub fn users(self) -> impl Iterator<Item = Value> {
        linked(llvm!(LLVMGetFirstUse(self.0)), |at| llvm!(LLVMGetNextUse(at)))
            .map(|at| Value(llvm!(LLVMGetUser(at))))
    }

    pub fn replace_all_uses_with(self, new: Value) {
        llvm!(LLVMReplaceAllUsesWith(self.0, new.0));
    }
}

/// Printing an instruction takes time in proportion to its module: for messages and tests only.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(take_message(llvm!(LLVMPrintValueToString(self.0))).trim())
    }
}
