//! What running one instruction can do, besides giving a value.

use crate::ir::{MemoryIntrinsic, Op, TypeKind, Value};

/// Every kind but `Unknown` goes on to the next instruction, unless its behaviour is undefined.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Effect {
    /// Touches no memory and cannot trap, so it may be speculated. Phis, `br` and `switch` count too:
    /// control flow is the caller's concern.
    Pure,
    /// Touches no memory, but must stay under its guards: a division, or a call that is not speculatable.
    MayTrap,
    /// Tells the optimiser or debugger something: `dbg.*`, `lifetime.*`, `assume`, `noalias.scope.decl`.
    Marker,
    /// A libm function that touches nothing but `errno`.
    SetsErrno,
    /// A plain load, or a call that only reads.
    Reads,
    /// A plain store, or a call that reads and writes only through its arguments.
    Writes,
    /// Volatile, atomic or convergent, may unwind or not return, has operand bundles, and so on.
    Unknown,
}

pub fn effect(instruction: Value) -> Effect {
    use Op::*;
    let Some(op) = instruction.op() else { return Effect::Unknown };
    let own = match op {
        Load if instruction.is_plain_access() => Effect::Reads,
        Store if instruction.is_plain_access() => Effect::Writes,
        Call => call_effect(instruction),
        _ if may_trap(instruction) => Effect::MayTrap,
        FNeg | Gep | ICmp | FCmp | Phi | Select | Freeze | Br | Switch => Effect::Pure,
        ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue => Effect::Pure,
        _ if op.is_binary() || op.is_cast() => Effect::Pure,
        _ => Effect::Unknown,
    };
    let operand_traps = || instruction.operands().any(|operand| constant_may_trap(operand, CONSTANT_DEPTH));
    if own == Effect::Pure && operand_traps() { Effect::MayTrap } else { own }
}

fn may_trap(value: Value) -> bool {
    value.op().is_some_and(Op::is_division) && matches!(value.operand(1).as_int(), None | Some(0 | -1))
}

/// Constant expressions nested deeper than this are taken to trap.
const CONSTANT_DEPTH: u32 = 6;

/// Before LLVM 15 a constant expression can divide.
fn constant_may_trap(value: Value, depth: u32) -> bool {
    !value.is_instruction()
        && value.op().is_some()
        && (depth == 0 || may_trap(value) || value.operands().any(|part| constant_may_trap(part, depth - 1)))
}

fn call_effect(call: Value) -> Effect {
    let has = |attribute| call.call_attribute(attribute).is_some();
    let intrinsic = call.intrinsic();
    let markers = ["dbg.", "lifetime.", "assume", "experimental.noalias.scope.decl"];
    if intrinsic.as_ref().is_some_and(|name| markers.iter().any(|marker| name.starts_with(marker))) {
        return Effect::Marker;
    }
    let has_bundles = call.operands().len() > call.arguments().len() + 1;
    if has_bundles || ["convergent", "noduplicate", "returns_twice", "strictfp"].into_iter().any(has) {
        return Effect::Unknown;
    }
    if call.memory_intrinsic().is_some() {
        let is_volatile = call.operand(MemoryIntrinsic::VOLATILE).as_int() != Some(0);
        return if is_volatile { Effect::Unknown } else { Effect::Writes };
    }
    let memory = Memory::of(call);
    if !has("nobuiltin") && calls_libm(call) {
        return if memory.reads || memory.writes { Effect::SetsErrno } else { Effect::MayTrap };
    }
    let returns = has("willreturn") || has("speculatable") || intrinsic.is_some() && !memory.writes;
    match memory {
        _ if !returns || !has("nounwind") || has("noreturn") => Effect::Unknown,
        Memory { writes: true, only_arguments: true, .. } if intrinsic.is_none() && has("nosync") => {
            Effect::Writes
        }
        Memory { writes: true, .. } => Effect::Unknown,
        Memory { reads: true, .. } => Effect::Reads,
        _ if has("speculatable") => Effect::Pure,
        _ => Effect::MayTrap,
    }
}

/// What a call's attributes allow it to do to memory.
struct Memory {
    reads: bool,
    writes: bool,
    only_arguments: bool,
}

impl Memory {
    fn of(call: Value) -> Memory {
        // Two bits for each kind of location, read then write, starting with the arguments.
        const READ_BITS: u64 = 0x5555_5555_5555_5555;
        if let Some(bits) = call.call_attribute("memory") {
            let (reads, writes) = (bits & READ_BITS != 0, bits & !READ_BITS != 0);
            return Memory { reads, writes, only_arguments: bits >> 2 == 0 };
        }
        let has = |attribute| call.call_attribute(attribute).is_some();
        Memory {
            reads: !has("readnone") && !has("writeonly"),
            writes: !has("readnone") && !has("readonly"),
            only_arguments: has("argmemonly"),
        }
    }
}

/// Functions of numbers alone, in their `double` spelling. `lgamma` is missing because it sets `signgam`.
const LIBM: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmin fmod hypot ldexp log log10 log1p log2 logb nearbyint nextafter pow \
    remainder rint round scalbn sin sinh sqrt tan tanh tgamma trunc";

fn calls_libm(call: Value) -> bool {
    let TypeKind::Float(bits) = call.ty().kind() else { return false };
    let Some(name) = call.callee().filter(|callee| !callee.has_body()).map(|callee| callee.name()) else {
        return false;
    };
    let stem = if bits == 32 { name.strip_suffix('f') } else { Some(name.as_str()) };
    LIBM.split(' ').any(|known| Some(known) == stem)
        && call.arguments().all(|argument| argument.ty() == call.ty() || argument.ty().int_bits().is_some())
}
