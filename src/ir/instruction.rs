//! Reading and editing one instruction.

use super::sys::{LLVMAtomicOrdering, LLVMIntPredicate, LLVMOpcode, LLVMRealPredicate, LLVMValueKind};
use super::{Block, Function, Layout, Type, TypeKind, Value, llvm};

macro_rules! mirrored_enum {
    ($(#[$doc:meta])* $name:ident mirrors $theirs:ident { $($ours:ident = $llvm:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum $name { $($ours,)* }

        impl $name {
            fn from_llvm(raw: $theirs) -> Option<Self> {
                #[allow(unreachable_patterns)]
                match raw { $($theirs::$llvm => Some(Self::$ours),)* _ => None }
            }

            pub(super) fn to_llvm(self) -> $theirs {
                match self { $(Self::$ours => $theirs::$llvm,)* }
            }
        }
    };
}

mirrored_enum! {
    /// The opcodes that loopwright tells apart.
    Op mirrors LLVMOpcode {
        Ret = LLVMRet, Br = LLVMBr, Switch = LLVMSwitch, IndirectBr = LLVMIndirectBr, Invoke = LLVMInvoke,
        CallBr = LLVMCallBr, Unreachable = LLVMUnreachable, Resume = LLVMResume,
        Add = LLVMAdd, Sub = LLVMSub, Mul = LLVMMul, UDiv = LLVMUDiv, SDiv = LLVMSDiv, URem = LLVMURem,
        SRem = LLVMSRem, Shl = LLVMShl, LShr = LLVMLShr, AShr = LLVMAShr, And = LLVMAnd, Or = LLVMOr,
        Xor = LLVMXor, FNeg = LLVMFNeg, FAdd = LLVMFAdd, FSub = LLVMFSub, FMul = LLVMFMul, FDiv = LLVMFDiv,
        FRem = LLVMFRem, Alloca = LLVMAlloca, Load = LLVMLoad, Store = LLVMStore, Gep = LLVMGetElementPtr,
        Trunc = LLVMTrunc, ZExt = LLVMZExt, SExt = LLVMSExt, FpToUi = LLVMFPToUI, FpToSi = LLVMFPToSI,
        UiToFp = LLVMUIToFP, SiToFp = LLVMSIToFP, FpTrunc = LLVMFPTrunc, FpExt = LLVMFPExt,
        PtrToInt = LLVMPtrToInt, IntToPtr = LLVMIntToPtr, BitCast = LLVMBitCast,
        AddrSpaceCast = LLVMAddrSpaceCast, ICmp = LLVMICmp, FCmp = LLVMFCmp, Phi = LLVMPHI, Call = LLVMCall,
        Select = LLVMSelect, ExtractElement = LLVMExtractElement, InsertElement = LLVMInsertElement,
        ShuffleVector = LLVMShuffleVector, ExtractValue = LLVMExtractValue, InsertValue = LLVMInsertValue,
        Freeze = LLVMFreeze, Fence = LLVMFence, CmpXchg = LLVMAtomicCmpXchg, AtomicRmw = LLVMAtomicRMW,
        VaArg = LLVMVAArg, LandingPad = LLVMLandingPad, CleanupRet = LLVMCleanupRet, CatchRet = LLVMCatchRet,
        CatchPad = LLVMCatchPad, CleanupPad = LLVMCleanupPad, CatchSwitch = LLVMCatchSwitch,
    }
}

impl Op {
    pub fn is_binary(self) -> bool {
        use Op::*;
        self.is_division()
            || matches!(self, Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor)
            || matches!(self, FAdd | FSub | FMul | FDiv | FRem)
    }

    /// Integer division and remainder, which can trap.
    pub fn is_division(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    pub fn is_cast(self) -> bool {
        use Op::*;
        matches!(self, Trunc | ZExt | SExt | FpToUi | FpToSi | UiToFp | SiToFp | FpTrunc | FpExt)
            || matches!(self, PtrToInt | IntToPtr | BitCast | AddrSpaceCast)
    }
}

mirrored_enum! {
    /// The predicate of an integer comparison.
    Predicate mirrors LLVMIntPredicate {
        Eq = LLVMIntEQ, Ne = LLVMIntNE, Ult = LLVMIntULT, Ule = LLVMIntULE, Ugt = LLVMIntUGT, Uge = LLVMIntUGE,
        Slt = LLVMIntSLT, Sle = LLVMIntSLE, Sgt = LLVMIntSGT, Sge = LLVMIntSGE,
    }
}

impl Predicate {
    /// The predicate that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> Self {
        use Predicate::*;
        self.partner([(Ult, Ugt), (Ule, Uge), (Slt, Sgt), (Sle, Sge)])
    }

    /// The predicate that gives the opposite answer.
    pub fn inverted(self) -> Self {
        use Predicate::*;
        self.partner([(Eq, Ne), (Ult, Uge), (Ule, Ugt), (Slt, Sge), (Sle, Sgt)])
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    pub fn is_strict(self) -> bool {
        matches!(self, Self::Slt | Self::Sgt | Self::Ult | Self::Ugt)
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    /// The same order on unsigned numbers.
    pub fn unsigned(self) -> Self {
        use Predicate::*;
        if self.is_signed() { self.partner([(Slt, Ult), (Sle, Ule), (Sgt, Ugt), (Sge, Uge)]) } else { self }
    }

    fn partner<const N: usize>(self, pairs: [(Self, Self); N]) -> Self {
        let both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        both_ways.filter(|&(from, _)| from == self).map(|(_, to)| to).next().unwrap_or(self)
    }
}

/// `llvm.memset`, `llvm.memcpy` or `llvm.memmove`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MemoryIntrinsic {
    Set,
    Copy,
    Move,
}

/// Positions of the operands.
impl MemoryIntrinsic {
    pub const DESTINATION: usize = 0;
    /// The byte to store, or the address to read.
    pub const SOURCE: usize = 1;
    pub const LENGTH: usize = 2;
    pub const VOLATILE: usize = 3;
}

impl Value {
    /// The opcode of an instruction or of a constant expression.
    pub fn op(self) -> Option<Op> {
        match self.kind() {
            LLVMValueKind::LLVMInstructionValueKind => Op::from_llvm(llvm!(LLVMGetInstructionOpcode(self.0))),
            LLVMValueKind::LLVMConstantExprValueKind => Op::from_llvm(llvm!(LLVMGetConstOpcode(self.0))),
            _ => None,
        }
    }

    pub fn is(self, op: Op) -> bool {
        self.op() == Some(op)
    }

    /// The block that holds an instruction; `None` for other values.
    pub fn block(self) -> Option<Block> {
        let parent = self.is_instruction().then(|| llvm!(LLVMGetInstructionParent(self.0)))?;
        (!parent.is_null()).then_some(Block(parent))
    }

    /// The instructions before this one in its block, closest first.
    pub fn preceding(self) -> impl Iterator<Item = Value> {
        let previous = |at| llvm!(LLVMGetPreviousInstruction(at));
        super::linked(previous(self.0), previous).map(Value)
    }

    pub fn operand(self, index: usize) -> Value {
        Value(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator {
        (0..llvm!(LLVMGetNumOperands(self.0)) as usize).map(move |index| self.operand(index))
    }

    pub fn set_operand(self, index: usize, value: Value) {
        llvm!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    /// Removes and frees an instruction that has no uses.
    pub fn erase(self) {
        llvm!(LLVMInstructionEraseFromParent(self.0));
    }

    /// The predicate of an `icmp`.
    pub fn predicate(self) -> Option<Predicate> {
        self.is(Op::ICmp).then(|| Predicate::from_llvm(llvm!(LLVMGetICmpPredicate(self.0))))?
    }

    /// How an `icmp` or `fcmp` is written in C, leaving aside signedness and NaNs.
    pub fn comparison_sign(self) -> &'static str {
        use {LLVMRealPredicate::*, Predicate::*};
        match self.predicate().ok_or_else(|| llvm!(LLVMGetFCmpPredicate(self.0))) {
            Ok(Eq) | Err(LLVMRealOEQ | LLVMRealUEQ) => "==",
            Ok(Ne) | Err(LLVMRealONE | LLVMRealUNE) => "!=",
            Ok(Slt | Ult) | Err(LLVMRealOLT | LLVMRealULT) => "<",
            Ok(Sle | Ule) | Err(LLVMRealOLE | LLVMRealULE) => "<=",
            Ok(Sgt | Ugt) | Err(LLVMRealOGT | LLVMRealUGT) => ">",
            Ok(Sge | Uge) | Err(LLVMRealOGE | LLVMRealUGE) => ">=",
            Err(LLVMRealORD | LLVMRealPredicateTrue) => "ordered",
            Err(LLVMRealUNO | LLVMRealPredicateFalse) => "unordered",
        }
    }

    /// The values of a phi, each with the block that it comes from.
    pub fn incoming(self) -> impl ExactSizeIterator<Item = (Value, Block)> {
        (0..llvm!(LLVMCountIncoming(self.0))).map(move |index| {
            (
                Value(llvm!(LLVMGetIncomingValue(self.0, index))),
                Block(llvm!(LLVMGetIncomingBlock(self.0, index))),
            )
        })
    }

    pub fn incoming_from(self, block: Block) -> Option<Value> {
        self.incoming().find(|&(_, from)| from == block).map(|(value, _)| value)
    }

    pub fn add_incoming(self, mut value: Value, mut from: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    /// The condition of a two-way `br`. Successor 0 is taken when it is true.
    pub fn branch_condition(self) -> Option<Value> {
        (self.is(Op::Br) && self.operands().len() == 3).then(|| self.operand(0))
    }

    /// The value for which a `switch` goes to this successor. Successor 0 is the default, and has none.
    pub fn case_value(self, successor: usize) -> Value {
        #[cfg(llvm_22_up)]
        return Value(llvm!(LLVMGetSwitchCaseValue(self.0, successor as u32)));
        #[cfg(not(llvm_22_up))]
        self.operand(2 * successor)
    }

    pub fn set_successor(self, index: usize, target: Block) {
        llvm!(LLVMSetSuccessor(self.0, index as u32, target.0));
    }

    /// The pointer that a load or store goes through, and the type that it moves.
    pub fn accessed(self) -> Option<(Value, Type)> {
        match self.op()? {
            Op::Load => Some((self.operand(0), self.ty())),
            Op::Store => Some((self.operand(1), self.operand(0).ty())),
            _ => None,
        }
    }

    /// Whether a load or store is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        llvm!(LLVMGetVolatile(self.0)) == 0
            && llvm!(LLVMGetOrdering(self.0)) == LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }

    /// Whether this is a load or store that must not tear, but orders nothing.
    pub fn is_unordered_access(self) -> bool {
        self.accessed().is_some()
            && llvm!(LLVMGetVolatile(self.0)) == 0
            && llvm!(LLVMGetOrdering(self.0)) == LLVMAtomicOrdering::LLVMAtomicOrderingUnordered
    }

    /// The alignment of a load, store or alloca.
    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.0))
    }

    /// A `getelementptr` as bytes from its base: a constant, and each other index with its scale.
    /// `None` for vectors of pointers and for scalable types.
    pub fn gep_offsets(self, layout: Layout) -> Option<(i64, Vec<(Value, i64)>)> {
        if !self.ty().is_pointer() {
            return None;
        }
        let mut ty = Type(llvm!(LLVMGetGEPSourceElementType(self.0)));
        let (mut constant, mut scaled) = (0i64, Vec::new());
        for (position, index) in self.operands().skip(1).enumerate() {
            if position > 0 && ty.kind() == TypeKind::Struct {
                let field = index.as_int()? as u32;
                constant = constant.wrapping_add(layout.field_offset(ty, field) as i64);
                ty = ty.field(field);
                continue;
            }
            if position > 0 {
                ty = ty.element();
            }
            if ty.kind() == TypeKind::ScalableVector {
                return None;
            }
            let scale = layout.alloc_size(ty) as i64;
            match index.as_int() {
                Some(count) => constant = constant.wrapping_add(count.wrapping_mul(scale)),
                None => scaled.push((index, scale)),
            }
        }
        Some((constant, scaled))
    }

    /// The function that a `call` or `invoke` names directly.
    pub fn callee(self) -> Option<Function> {
        let is_call = matches!(self.op(), Some(Op::Call | Op::Invoke));
        let called = Value(is_call.then(|| llvm!(LLVMGetCalledValue(self.0)))?);
        (called.kind() == LLVMValueKind::LLVMFunctionValueKind).then_some(Function(called.0))
    }

    /// The arguments of a `call` or `invoke`, without its callee or bundles.
    pub fn arguments(self) -> impl ExactSizeIterator<Item = Value> {
        self.operands().take(llvm!(LLVMGetNumArgOperands(self.0)) as usize)
    }

    /// For a call of `llvm.fmuladd.f64`, `"fmuladd.f64"`.
    pub fn intrinsic(self) -> Option<String> {
        let callee = self.callee().filter(|callee| llvm!(LLVMGetIntrinsicID(callee.0)) != 0)?;
        callee.name().strip_prefix("llvm.").map(str::to_owned)
    }

    /// For a call of `llvm.smax` or its kin: the comparison by which it picks its first argument.
    pub fn extreme_predicate(self) -> Option<Predicate> {
        match self.intrinsic()?.split('.').next()? {
            "smax" => Some(Predicate::Sge),
            "smin" => Some(Predicate::Sle),
            "umax" => Some(Predicate::Uge),
            "umin" => Some(Predicate::Ule),
            _ => None,
        }
    }

    /// Not the `inline` and element-wise atomic variants, which promise more.
    pub fn memory_intrinsic(self) -> Option<MemoryIntrinsic> {
        match self.intrinsic()?.split_once(".p")?.0 {
            "memset" => Some(MemoryIntrinsic::Set),
            "memcpy" => Some(MemoryIntrinsic::Copy),
            "memmove" => Some(MemoryIntrinsic::Move),
            _ => None,
        }
    }

    /// The first index of an `extractvalue`.
    pub fn extracted_field(self) -> u32 {
        let indices = llvm!(LLVMGetIndices(self.0));
        // SAFETY: an extractvalue has at least one index.
        unsafe { *indices }
    }
}
