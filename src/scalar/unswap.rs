//! `loop-unswap`: unrolls a time loop whose buffers take turns, until each copy of its body has fixed ones.
//!
//! ```text
//! for (t = 0; t < n; t++) {          for (t = 0; t + 1 < n; t += 2) { sweep(a, b); sweep(b, a); }
//!   sweep(a, b);               =>    for (; t < n; t++) { sweep(a, b); swap(a, b); }
//!   swap(a, b);
//! }
//! ```
//!
//! The same goes for `grid[t % 2]` and for three buffers in a ring. The nest engine can then tile across time.
//! The source loop stays as it is and runs the last steps, so whatever is used after it needs no repair.

use super::copying::{can_copy, copy_or_fold};
use super::editor::Editor;
use super::{canonical_form, optimises_for_size};
use crate::analysis::Flow;
use crate::analysis::evolution::{Count, Recurrence, Sign};
use crate::analysis::loops::LoopId;
use crate::ir::{
    Block, Builder, Flags, Function, LEFTOVER_HINT, Op, Predicate, REBUILT_HINT, SEALED_HINT, Value,
};
use itertools::Itertools;
use rustc_hash::FxHashMap;

const MAX_PERIOD: usize = 4;
/// The most instructions that the copies may have between them.
const MAX_INSTRUCTIONS: usize = 4000;
/// How many users are searched for one that makes an address of a value.
const MAX_USERS: usize = 64;

pub fn run(function: Function) -> bool {
    if optimises_for_size(function) {
        return false;
    }
    let (flow, changed) = canonical_form(function);
    let (mut editor, mut plans) = (Editor::new(function, &flow), Vec::<Unrolling>::new());
    // Outer loops come first.
    for id in flow.loops.ids() {
        if !plans.iter().any(|outer| flow.contains(outer.id, flow.loops[id].header)) {
            plans.extend(Unrolling::plan(&mut editor, id));
        }
    }
    plans.iter().for_each(|plan| plan.apply(&flow));
    editor.finish() || changed
}

struct Unrolling {
    id: LoopId,
    preheader: Block,
    latch: Block,
    period: usize,
    /// The header phis that are back at their first value after each period.
    cyclic: Vec<Value>,
    /// Each remainder of the counter, with its value in each step of its own period.
    remainders: FxHashMap<Value, Vec<i128>>,
    /// The block whose exit test counts the steps, and how many whole rounds of one period pass before it fires.
    exiting: Block,
    rounds: Value,
}

/// After how many iterations a header phi has its value again, whatever that was.
fn period_of(flow: &Flow, id: LoopId, phi: Value) -> Option<usize> {
    let next = |&phi: &Value| {
        let is_own = phi.is(Op::Phi) && phi.block() == Some(flow.loops[id].header);
        is_own.then(|| flow.phi_inputs(id, phi))?.map(|(_, next)| next)
    };
    let first = next(&phi)?;
    let toggles =
        |op, at: usize| first.is(op) && first.operand(at) == phi && first.operand(1 - at).as_int().is_some();
    if toggles(Op::Xor, 0) || toggles(Op::Sub, 1) {
        return Some(2);
    }
    std::iter::successors(Some(first), next).take(MAX_PERIOD).position(|later| later == phi).map(|at| at + 1)
}

/// The values that `x % m` or `x & m` takes in turn, where `x` moves by a constant in each iteration.
fn remainders_of(editor: &mut Editor, id: LoopId, value: Value) -> Option<Vec<i128>> {
    let (op, right) = match value.op()? {
        op @ (Op::And | Op::URem | Op::SRem) => {
            (op, i128::from(value.operand(1).as_int().filter(|&m| m > 0)?))
        }
        Op::Trunc if value.ty().int_bits() == Some(1) => (Op::And, 1),
        _ => return None,
    };
    let sign = if op == Op::URem { Sign::Unsigned } else { Sign::Signed };
    let (mut left, mut modulus) = (editor.evolution.value(value.operand(0), sign, value.block()?), right);
    if op == Op::And {
        let bits = right.ilog2() + 1;
        (left, modulus) = (editor.evolution.reduce(left, bits), 1 << bits);
    }
    let Recurrence { start, step } = editor.evolution.recurrence(left, id)?;
    let (first, step) = start.as_constant().zip(step.as_constant())?;
    let period =
        (2..=MAX_PERIOD as i128).find(|period| step * period % modulus == 0 && step % modulus != 0)?;
    let remainder =
        |at: i128| if op == Op::And { (first + step * at) & right } else { (first + step * at) % right };
    (op == Op::And || first.min(step) >= 0).then(|| (0..period).map(remainder).collect())
}

/// Whether a value has a say in an address, or in which inner loops run.
fn picks_buffers(flow: &Flow, id: LoopId, value: Value) -> bool {
    let mut reached = vec![value];
    for next in 0..MAX_USERS {
        let Some(&user) = reached.get(next) else { break };
        let is_fork = user.is(Op::Br) && user.block().and_then(|block| flow.loop_of(block)) == Some(id);
        if user.ty().is_pointer() || is_fork {
            return true;
        }
        reached.extend(user.users().take(MAX_USERS));
    }
    false
}

impl Unrolling {
    fn plan(editor: &mut Editor, id: LoopId) -> Option<Unrolling> {
        let flow = editor.flow;
        let (preheader, latch) = flow.preheader(id).zip(flow.latch(id))?;
        let hints = [
            "llvm.loop.unroll.disable",
            "llvm.loop.disable_nonforced",
            LEFTOVER_HINT,
            REBUILT_HINT,
            SEALED_HINT,
        ];
        if flow.loops[id].children.is_empty()
            || hints.iter().any(|name| flow.hint(id, name).is_some())
            || flow.instructions(id).nth(MAX_INSTRUCTIONS / 2).is_some()
        {
            return None;
        }
        let cycles = flow.loops[id].header.phis().filter_map(|phi| Some((phi, period_of(flow, id, phi)?)));
        let cycles = cycles.filter(|&(phi, _)| picks_buffers(flow, id, phi)).collect_vec();
        let remainders = flow.instructions(id).filter_map(|at| Some((at, remainders_of(editor, id, at)?)));
        let remainders: FxHashMap<_, _> = remainders.filter(|&(at, _)| picks_buffers(flow, id, at)).collect();
        let lengths = cycles.iter().map(|&(_, length)| length).chain(remainders.values().map(Vec::len));
        let period = Some(lengths.fold(1, num_integer::lcm)).filter(|p| (2..=MAX_PERIOD).contains(p))?;

        let is_plain = |block: &Block| block.terminator().is(Op::Br) && !block.is_address_taken();
        let can_unroll = flow.instructions(id).count() * period <= MAX_INSTRUCTIONS
            && flow.loops[id].blocks.iter().all(is_plain)
            && flow.instructions(id).all(can_copy);
        let (exiting, count) = editor.evolution.exit_counts(id).into_iter().find_map(|(from, count)| {
            let Count::Exact(count) = count else { return None };
            (can_unroll && flow.loop_of(from) == Some(id) && flow.exit_test(id, from).is_some())
                .then_some((from, count))
        })?;
        let (ty, point) = (editor.module.int_type(64), preheader.terminator());
        let recipe = editor.plan(count, ty, preheader)?;
        let count = editor.emit(&recipe, point);
        // The source may leave by another way before it looks at a limit that is poison.
        let builder = editor.before(point);
        let rounds =
            builder.binary(Op::UDiv, builder.freeze(count), ty.constant(period as i128)).named("rounds");
        let cyclic = cycles.into_iter().map(|(phi, _)| phi).collect();
        Some(Unrolling { id, preheader, latch, period, cyclic, remainders, exiting, rounds })
    }

    fn apply(&self, flow: &Flow) {
        let Unrolling { preheader, latch, rounds, .. } = *self;
        let header = flow.loops[self.id].header;
        let [top, first, rest] =
            [".round", ".first", ".rest"].map(|end| header.new_before(header.name_with(end)));
        preheader.redirect(header, top);
        let builder = Builder::before(self.exiting.terminator());
        builder.position_at_end(top);
        let counter = builder.phi_of(&[(rounds.ty().zero(), preheader)]).named("round");
        let starts = header.phis().map(|phi| {
            let start = phi.incoming_from(preheader).expect("an entry for each predecessor");
            (phi, if self.cyclic.contains(&phi) { start } else { builder.phi_of(&[(start, preheader)]) })
        });
        let starts = starts.collect_vec();
        builder.branch(builder.icmp(Predicate::Slt, counter, rounds), first, rest);

        let (mut from, mut values) = (first, starts.clone());
        for step in 0..self.period {
            let to = rest.new_before(header.name_with(".next"));
            values = self.copy_body(flow, step, values, (from, to));
            from = to;
        }
        builder.position_at_end(from);
        let next = builder.binary(Op::Add, counter, rounds.ty().constant(1));
        counter.add_incoming(builder.with_flags(next, Flags::NSW | Flags::NUW), from);
        builder.jump(top);
        builder.position_at_end(rest);
        builder.jump(header);

        let changing = starts.iter().zip(values).filter(|((phi, _), _)| !self.cyclic.contains(phi));
        changing.for_each(|((_, start), (_, last))| start.add_incoming(last, from));
        for (phi, start) in starts {
            let next = phi.incoming_from(latch).expect("an entry for each predecessor");
            phi.with_incoming(&[(start, rest), (next, latch)]);
        }
        latch.add_loop_hints(&[(LEFTOVER_HINT, None)]);
    }

    /// Puts one iteration between two empty blocks. Takes the header phis' values, and gives their next ones.
    fn copy_body(
        &self,
        flow: &Flow,
        step: usize,
        starts: Vec<(Value, Value)>,
        (from, to): (Block, Block),
    ) -> Vec<(Value, Value)> {
        let (header, sources) = (flow.loops[self.id].header, &flow.loops[self.id].blocks);
        let copy_of =
            |&block: &Block| (block, if block == header { from } else { to.new_before(block.name_bytes()) });
        let blocks: FxHashMap<Block, Block> = sources.iter().map(copy_of).collect();
        let mut values: FxHashMap<Value, Value> = starts.into_iter().collect();
        // A scope that starts in the body would come to span the steps, whose buffers do overlap.
        let has_scopes = flow.instructions(self.id).any(Value::declares_alias_scope);
        let builder = Builder::before(header.first());
        for &block in sources {
            builder.position_at_end(blocks[&block]);
            for original in
                block.instructions().filter(|at| !at.is_debug_marker() && !at.declares_alias_scope())
            {
                let copy = match self.remainders.get(&original) {
                    Some(each) => original.ty().constant(each[step % each.len()]),
                    None if original.is(Op::Phi) && block == header => continue,
                    None if original.is(Op::Phi) => builder.phi(original.ty()).named(original.name_bytes()),
                    None => {
                        let operands = original.operands().map(|old| *values.get(&old).unwrap_or(&old));
                        copy_or_fold(&builder, original, &operands.collect_vec(), original.name_bytes())
                    }
                };
                if has_scopes && copy.block() == Some(blocks[&block]) {
                    copy.leave_alias_scopes();
                }
                values.insert(original, copy);
            }
        }

        let value = |old: Value| *values.get(&old).unwrap_or(&old);
        for &block in sources {
            let copy = blocks[&block];
            for phi in block.phis().filter(|_| block != header) {
                phi.incoming()
                    .for_each(|(input, from)| values[&phi].add_incoming(value(input), blocks[&from]));
            }
            for (index, target) in block.successors().enumerate() {
                match blocks.get(&target) {
                    Some(&inside) => {
                        copy.terminator().set_successor(index, if target == header { to } else { inside })
                    }
                    None if block == self.exiting => {}
                    None => target.phis().for_each(|phi| {
                        phi.add_incoming(
                            value(phi.incoming_from(block).expect("an entry for each predecessor")),
                            copy,
                        )
                    }),
                }
            }
        }
        blocks[&self.latch].terminator().set_metadata("llvm.loop", None);
        let (test, stays_at) =
            (blocks[&self.exiting], self.exiting.successors().position(|to| blocks.contains_key(&to)));
        let onwards = stays_at.and_then(|at| test.successors().nth(at)).expect("a way to stay in the loop");
        Builder::before(test.terminator()).jump(onwards);
        test.terminator().erase();
        header.phis().filter_map(|phi| Some((phi, value(phi.incoming_from(self.latch)?)))).collect()
    }
}
