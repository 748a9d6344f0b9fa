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

mod turns;
mod unroll;

use super::copying::can_copy;
use super::editor::Editor;
use super::{canonical_form, optimises_for_size};
use crate::analysis::evolution::Count;
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Function, LEFTOVER_HINT, Op, REBUILT_HINT, SEALED_HINT, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use turns::{MAX_PERIOD, period_of, picks_buffers, remainders_of};

/// The most instructions that the copies may have between them.
const MAX_INSTRUCTIONS: usize = 4000;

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
}
