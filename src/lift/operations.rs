//! What the nest needs to know of a computing instruction: its cost, its name, and whether it associates.

use super::Lifter;
use crate::analysis::effects::{Effect, effect};
use crate::ir::{Flags, Op, Predicate, Type, TypeKind, Value};
use crate::nest::{Class, Node, Source, Statement, Ty, Work};
use itertools::Itertools;

/// Intrinsics whose vector forms give each lane the scalar result.
const LANEWISE: &[&str] = &[
    "fabs",
    "copysign",
    "minnum",
    "maxnum",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "nearbyint",
    "abs",
    "sadd.sat",
    "uadd.sat",
    "ssub.sat",
    "usub.sat",
    "fshl",
    "fshr",
    "ctpop",
    "bswap",
];

/// For a call of `llvm.sadd.sat.i32`, `"sadd.sat"`; for one of libm's `sqrtf`, `"sqrt"`.
pub fn function_name(call: Value) -> Option<String> {
    match call.intrinsic() {
        Some(name) => Some(name.rsplit_once('.').map_or(&name[..], |(stem, _)| stem).to_owned()),
        None => call
            .callee()
            .map(|callee| callee.name())
            .map(|name| if name == "sqrtf" { "sqrt".to_owned() } else { name }),
    }
}

pub fn work(instruction: Value) -> Work {
    use Op::*;
    match instruction.op() {
        Some(FNeg | BitCast | Freeze) => Work::Free,
        Some(FAdd | FSub) => Work::Add,
        Some(FMul | Mul) => Work::Multiply,
        Some(FDiv) => Work::Divide,
        Some(op) if op.is_division() && effect(instruction) == Effect::Pure => Work::Multiply,
        Some(op) if op.is_division() || op == FRem => Work::Slow,
        Some(op) if op.is_binary() || op.is_cast() || matches!(op, ICmp | FCmp | Select) => Work::Light,
        Some(Call) => {
            let is_builtin = instruction.intrinsic().is_some();
            match function_name(instruction).as_deref() {
                Some("fmuladd" | "fma") if is_builtin => Work::MultiplyAdd,
                Some("sqrt") if is_builtin || effect(instruction) == Effect::SetsErrno => Work::Root,
                Some(name) if is_builtin && LANEWISE.contains(&name) => Work::Light,
                _ => Work::Slow,
            }
        }
        _ => Work::Scalar,
    }
}

/// An integer minimum or maximum, as an intrinsic or as a comparison and a `select`, with its operands.
pub fn extremum(instruction: Value) -> Option<(&'static str, [Value; 2])> {
    const NAMES: [&str; 4] = ["smin", "smax", "umin", "umax"];
    instruction.ty().int_bits()?;
    if instruction.intrinsic().is_some() {
        let name = function_name(instruction)?;
        return NAMES
            .into_iter()
            .find(|&own| own == name)
            .map(|own| (own, [instruction.operand(0), instruction.operand(1)]));
    }
    let test = Some(instruction).filter(|instruction| instruction.is(Op::Select))?.operand(0);
    let (predicate, arms) = (test.predicate()?, [instruction.operand(1), instruction.operand(2)]);
    let compared = [test.operand(0), test.operand(1)];
    use Predicate::*;
    let index = match if compared == arms {
        predicate
    } else if compared == [arms[1], arms[0]] {
        predicate.swapped()
    } else {
        Eq
    } {
        Slt | Sle => 0,
        Sgt | Sge => 1,
        Ult | Ule => 2,
        Ugt | Uge => 3,
        Eq | Ne => return None,
    };
    Some((NAMES[index], arms))
}

/// How an operation reads in pseudo-code.
pub fn symbol(value: Value) -> String {
    use Op::*;
    let operator = match value.op() {
        Some(Add | FAdd) => "+",
        Some(Sub | FSub | FNeg) => "-",
        Some(Mul | FMul) => "*",
        Some(SDiv | UDiv | FDiv) => "/",
        Some(SRem | URem | FRem) => "%",
        Some(Shl) => "<<",
        Some(LShr | AShr) => ">>",
        Some(And) => "&",
        Some(Or) => "|",
        Some(Xor) => "^",
        Some(ICmp | FCmp) => value.comparison_sign(),
        Some(Gep) => "address",
        Some(Call) => return function_name(value).unwrap_or_else(|| "call".to_owned()),
        Some(op) if op.is_cast() => "convert",
        _ => "part",
    };
    operator.to_owned()
}

impl Lifter<'_> {
    pub(super) fn source(&mut self, value: Value) -> Source {
        Source(self.sources.insert_full(value).0)
    }

    pub(super) fn ty(&mut self, ty: Type) -> Ty {
        let class = match ty.kind() {
            TypeKind::Int(1) => Class::Bool,
            TypeKind::Int(8 | 16 | 32 | 64) => Class::Int,
            TypeKind::Float(_) => Class::Float,
            TypeKind::Struct | TypeKind::Array => Class::Aggregate,
            _ => Class::Other,
        };
        let bytes = if ty.kind() == TypeKind::Void { 0 } else { self.layout.store_size(ty) as u32 };
        Ty { id: self.types.insert_full(ty).0, bytes, class }
    }

    /// Marks `cell = cell op term`, if the terms may be taken in any order.
    pub(super) fn mark_reduction(&self, statement: &mut Statement) {
        let operations = &statement.operations;
        let reads_target = |node: &Node| matches!(*node, Node::Load(at) if statement.accesses[at].is_same_cell(statement.target()));
        let Some(load) = operations.iter().position(|operation| reads_target(&operation.node)) else {
            return;
        };
        let (mut running, mut families) = (load, Vec::new());
        while running + 1 < operations.len() {
            let uses = operations.iter().enumerate().flat_map(|(user, operation)| {
                let inputs = operation.inputs.iter().chain(&operation.guard).enumerate();
                inputs.filter(|&(_, &input)| input == running).map(move |(position, _)| (user, position))
            });
            let Ok((user, position)) = uses.exactly_one() else { return };
            match &operations[user].node {
                Node::Store(_) if position == 0 => {}
                node => families.push(self.family(node, position)),
            }
            running = user;
        }
        let is_lone_read = operations.iter().filter(|operation| reads_target(&operation.node)).count() == 1;
        let family = families.into_iter().all_equal_value().ok().flatten().filter(|_| is_lone_read);
        let target = statement.target().clone();
        for access in statement.accesses.iter_mut().filter(|access| access.is_same_cell(&target)) {
            access.reduction = family;
        }
    }

    /// The associative and commutative operation that `node` applies to its input at `position`.
    fn family(&self, node: &Node, position: usize) -> Option<&'static str> {
        let instruction = match *node {
            Node::Extremum(name) => return Some(name),
            Node::Apply(Source(index), _) => self.sources[index],
            _ => return None,
        };
        if instruction.ty().int_bits().is_none() && !instruction.flags().contains(Flags::REASSOC) {
            return None;
        }
        match (instruction.op()?, position) {
            (Op::Add | Op::FAdd, _) | (Op::Sub | Op::FSub, 0) => Some("+"),
            (Op::Call, 2) if work(instruction) == Work::MultiplyAdd => Some("+"),
            (Op::Mul | Op::FMul, _) => Some("*"),
            (Op::And, _) => Some("&"),
            (Op::Or, _) => Some("|"),
            (Op::Xor, _) => Some("^"),
            _ => None,
        }
    }
}
