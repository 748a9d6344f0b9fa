//! Edits that leave the control flow alone, for passes that ask scalar evolution as they go.
//!
//! Nothing that [`Evolution`] may know by handle is erased before [`Editor::finish`].

use crate::analysis::Flow;
use crate::analysis::effects::{Effect, effect};
use crate::analysis::evolution::Evolution;
use crate::ir::{Block, Builder, Flags, Function, Module, Op, Type, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

/// How many users or neighbours are searched for an instruction to reuse, or for a dead cycle.
const SEARCH_LIMIT: usize = 32;

/// An operation without flags that cannot trap.
#[derive(Clone, Copy)]
pub enum Operation {
    /// Divides only by a positive constant.
    Binary(Op, Value, Value),
    Cast(Op, Value, Type),
    /// `smax` and its kin.
    Extreme(&'static str, Value, Value),
}

impl Operation {
    fn operands(self) -> impl Iterator<Item = Value> {
        let (first, second) = match self {
            Operation::Binary(_, a, b) | Operation::Extreme(_, a, b) => (a, Some(b)),
            Operation::Cast(_, value, _) => (value, None),
        };
        std::iter::once(first).chain(second)
    }

    fn is_computed_by(self, instruction: Value) -> bool {
        let same_kind = match self {
            Operation::Binary(op, ..) => instruction.is(op),
            Operation::Cast(op, _, to) => instruction.is(op) && instruction.ty() == to,
            Operation::Extreme(name, ..) => {
                instruction.intrinsic().is_some_and(|called| called.starts_with(name))
            }
        };
        same_kind && self.operands().zip(instruction.operands()).all(|(ours, theirs)| ours == theirs)
    }
}

pub struct Editor<'a> {
    pub flow: &'a Flow,
    pub evolution: Evolution<'a>,
    pub module: Module,
    builder: Builder,
    /// Instructions that may have lost their last use.
    retired: Vec<Value>,
    changed: bool,
}

impl<'a> Editor<'a> {
    pub fn new(function: Function, flow: &'a Flow) -> Self {
        let (module, evolution) = (function.module(), Evolution::new(function, flow));
        Editor { flow, evolution, module, builder: Builder::new(module), retired: Vec::new(), changed: false }
    }

    pub fn before(&mut self, instruction: Value) -> &Builder {
        self.changed = true;
        self.builder.position_before(instruction);
        &self.builder
    }

    /// A new binary instruction with these flags, just before `point`.
    pub fn flagged(&mut self, op: Op, operands: [Value; 2], flags: Flags, point: Value) -> Value {
        let builder = self.before(point);
        builder.with_flags(builder.binary(op, operands[0], operands[1]), flags)
    }

    /// The operation's result for use at `point`: an existing instruction, or one as far out of loops as can be.
    pub fn compute(&mut self, operation: Operation, mut point: Value) -> Value {
        let flow = self.flow;
        if let Operation::Cast(_, value, to) = operation
            && value.ty() == to
        {
            return value;
        }
        let users =
            operation.operands().find(|operand| !operand.is_constant()).into_iter().flat_map(Value::users);
        let mut equals = users.take(SEARCH_LIMIT).filter(|&user| operation.is_computed_by(user));
        if let Some(existing) = equals.find(|&user| self.is_available(user, point) && user.flags().is_empty())
        {
            return existing;
        }
        while let Some(id) = point.block().and_then(|block| flow.loop_of(block))
            && let Some(preheader) = flow.preheader(id)
            && !operation.operands().any(|operand| flow.defines(id, operand))
        {
            point = preheader.terminator();
        }
        let builder = self.before(point);
        let result = match operation {
            Operation::Binary(op, a, b) => builder.binary(op, a, b),
            Operation::Cast(op, value, to) => builder.cast(op, value, to),
            Operation::Extreme(name, a, b) => builder.intrinsic(name, &[a.ty()], &[a, b]),
        };
        self.retire(result);
        result
    }

    /// Truncates an integer, or widens it by `extension`.
    pub fn resize(&mut self, extension: Op, value: Value, to: Type, point: Value) -> Value {
        let op = if value.ty().int_bits() > to.int_bits() { Op::Trunc } else { extension };
        self.compute(Operation::Cast(op, value, to), point)
    }

    /// Whether `point` may use the instruction without breaking dominance or LCSSA. May miss a distant one.
    pub fn is_available(&self, instruction: Value, point: Value) -> bool {
        let Some((home, block)) = instruction.block().zip(point.block()) else { return false };
        if home == block {
            let mut earlier = point.preceding().take(SEARCH_LIMIT);
            return point == block.terminator() || earlier.any(|other| other == instruction);
        }
        self.flow.dominates(home, block)
            && self.flow.loop_of(home).is_none_or(|id| self.flow.contains(id, block))
    }

    /// A new, unnamed instruction also takes over the name.
    pub fn replace(&mut self, old: Value, new: Value) {
        if new.is_instruction() && new.users().next().is_none() && new.name_bytes().is_empty() {
            let name = old.name_bytes();
            old.named("");
            new.named(name);
        }
        old.replace_all_uses_with(new);
        self.retire(old);
    }

    pub fn set_operand(&mut self, user: Value, index: usize, new: Value) {
        self.retire(user.operand(index));
        user.set_operand(index, new);
    }

    /// Changes the test of one branch, and not of the other users of its condition.
    pub fn set_condition(&mut self, from: Block, condition: Value) {
        self.set_operand(from.terminator(), 0, condition);
    }

    /// Erases a store or a call that gives no value.
    pub fn erase(&mut self, instruction: Value) {
        instruction.operands().for_each(|operand| self.retire(operand));
        instruction.erase();
    }

    pub fn retire(&mut self, value: Value) {
        self.changed = true;
        self.retired.push(value);
    }

    /// Erases what the edits left unused, and says whether there were any.
    pub fn finish(mut self) -> bool {
        self.retired.retain(|value| value.is_instruction());
        let mut erased = FxHashSet::default();
        while let Some(candidate) = self.retired.pop() {
            let Some(dead) = (!erased.contains(&candidate)).then(|| dead_group(candidate)).flatten() else {
                continue;
            };
            self.retired.extend(
                dead.iter().flat_map(|value| value.operands()).filter(|value| value.is_instruction()),
            );
            for value in dead {
                value.replace_with(value.ty().undef());
                erased.insert(value);
            }
        }
        self.changed
    }
}

/// The instruction and all that depends on it, if none of that has any effect. Finds unused counters too.
fn dead_group(instruction: Value) -> Option<IndexSet<Value, FxBuildHasher>> {
    let mut group = IndexSet::<_, FxBuildHasher>::from_iter([instruction]);
    let mut next = 0;
    while let Some(&member) = group.get_index(next) {
        let has_no_effect = matches!(effect(member), Effect::Pure | Effect::MayTrap | Effect::Reads);
        let mut users = member.users();
        group.extend(users.by_ref().take(SEARCH_LIMIT));
        if !has_no_effect
            || member == member.block()?.terminator()
            || users.next().is_some()
            || group.len() > SEARCH_LIMIT
        {
            return None;
        }
        next += 1;
    }
    Some(group)
}
