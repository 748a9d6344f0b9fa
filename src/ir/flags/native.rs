//! Flags from LLVM 18 on, through the C API. Each call is valid only for the opcodes that have its flag.

use super::Flags;
use crate::ir::sys::core;
use crate::ir::sys::prelude::{LLVMBool, LLVMValueRef};
use crate::ir::{Builder, Op, Value, llvm};

/// `Flags` keeps the fast-math flags in LLVM's order, above the integer ones.
const FAST_MATH_SHIFT: u32 = Flags::FAST.bits().trailing_zeros();

/// A flag, and the calls that read and set it.
type Accessors =
    (Flags, unsafe extern "C" fn(LLVMValueRef) -> LLVMBool, unsafe extern "C" fn(LLVMValueRef, LLVMBool));

fn integer_flags(op: Option<Op>) -> &'static [Accessors] {
    use Op::*;
    match op {
        Some(Trunc) if cfg!(not(llvm_19_up)) => &[],
        Some(Add | Sub | Mul | Shl | Trunc) => &[
            (Flags::NUW, core::LLVMGetNUW, core::LLVMSetNUW),
            (Flags::NSW, core::LLVMGetNSW, core::LLVMSetNSW),
        ],
        Some(UDiv | SDiv | LShr | AShr) => &[(Flags::EXACT, core::LLVMGetExact, core::LLVMSetExact)],
        Some(Or) => &[(Flags::DISJOINT, core::LLVMGetIsDisjoint, core::LLVMSetIsDisjoint)],
        Some(ZExt) => &[(Flags::NNEG, core::LLVMGetNNeg, core::LLVMSetNNeg)],
        _ => &[],
    }
}

impl Value {
    /// An instruction's flags.
    pub fn flags(self) -> Flags {
        if self.is(Op::Gep) && llvm!(LLVMIsInBounds(self.0)) != 0 {
            return Flags::INBOUNDS;
        }
        if !self.is_instruction() {
            return Flags::empty();
        }
        if self.takes_fast_math() {
            return Flags::from_bits_truncate(
                (llvm!(LLVMGetFastMathFlags(self.0)) as u16) << FAST_MATH_SHIFT,
            );
        }
        // SAFETY: the accessors are those for this live instruction's opcode.
        let set = integer_flags(self.op()).iter().filter(|(_, get, _)| unsafe { get(self.0) } != 0);
        set.map(|&(flag, ..)| flag).collect()
    }

    fn takes_fast_math(self) -> bool {
        llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0
    }
}

impl Builder {
    /// Gives a newly built, still unused instruction these flags. The result replaces it.
    pub fn with_flags(&self, built: Value, flags: Flags) -> Value {
        if flags.is_empty() || !built.is_instruction() {
            return built;
        }
        if built.takes_fast_math() {
            llvm!(LLVMSetFastMathFlags(built.0, ((flags & Flags::FAST).bits() >> FAST_MATH_SHIFT).into()));
        }
        for &(flag, _, set) in integer_flags(built.op()) {
            // SAFETY: the accessors are those for this live instruction's opcode.
            unsafe { set(built.0, flags.contains(flag).into()) };
        }
        built
    }
}
