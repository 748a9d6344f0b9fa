//! Duplicating instructions, for the passes that copy parts of a loop.

use crate::ir::{Builder, Op, TypeKind, Value};

pub fn can_copy(instruction: Value) -> bool {
    let forbids = |name| instruction.is(Op::Call) && instruction.call_attribute(name).is_some();
    let is_local_token = || instruction.users().all(|user| user.block() == instruction.block());
    !forbids("convergent")
        && !forbids("noduplicate")
        && (instruction.ty().kind() != TypeKind::Token || is_local_token())
}

/// The instruction on other operands: its value if constants among those decide it, else a copy of this name.
pub fn copy_or_fold(builder: &Builder, original: Value, operands: &[Value], name: Vec<u8>) -> Value {
    if original.is(Op::Select)
        && let Some(truth) = operands[0].as_int()
    {
        return operands[if truth == 0 { 2 } else { 1 }];
    }
    let are_constant = operands.iter().all(|operand| operand.as_int().is_some());
    match (original.op().filter(|_| are_constant), original.predicate(), operands) {
        (Some(Op::ICmp), Some(predicate), &[a, b]) => builder.icmp(predicate, a, b),
        (Some(op), _, &[a, b]) if op.is_binary() && !op.is_division() => builder.binary(op, a, b),
        (Some(op), _, &[value]) if op.is_cast() => builder.cast(op, value, original.ty()),
        _ => builder.copy(original, operands).named(name),
    }
}
