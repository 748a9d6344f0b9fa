//! `indvars`: brings counters and exit tests to one form, and drops what scalar evolution makes needless.
//!
//! ```text
//! for (int i = 0, j = 0; i < n; i++, j++)         for (long i = 0; i != n; i++)
//!   if (j >= 0) a[j] = 0;                    =>     if (true) a[i] = 0;
//! last = i;                                       last = n;
//! ```
//!
//! The control flow stays as it is: a decided branch gets a constant condition. Every step keeps each value
//! that the original program computes without poison, so what the analysis has learnt stays true throughout.

mod congruent;
mod exits;
mod unsigned;
mod users;
mod widen;

use super::editor::Editor;
use super::{canonical_form, is_final};
use crate::analysis::Flow;
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Function};

pub fn run(function: Function) -> bool {
    let (flow, mut changed) = canonical_form(function);
    let is_open = |&id: &LoopId| flow.preheader(id).and(flow.latch(id)).is_some() && !is_final(&flow, id);
    let loops: Vec<LoopId> = flow.loops.ids().filter(is_open).collect();

    // This step makes trip counts computable, so the others start from a fresh analysis.
    let mut editor = Editor::new(function, &flow);
    loops.iter().for_each(|&id| unsigned::convert_exit_tests(&mut editor, id));
    changed |= editor.finish();

    let mut editor = Editor::new(function, &flow);
    for step in [exits::rewrite_values, exits::fold_tests, congruent::merge] {
        loops.iter().for_each(|&id| step(&mut editor, id));
    }
    users::simplify(&mut editor, &loops);
    widen::widen(&mut editor, &loops);
    loops.iter().for_each(|&id| exits::canonicalise_tests(&mut editor, id));
    editor.finish() || changed
}

/// The blocks that are in this loop and in none inside it.
fn own_blocks(flow: &Flow, id: LoopId) -> impl Iterator<Item = Block> {
    flow.loops[id].blocks.iter().copied().filter(move |&block| flow.loop_of(block) == Some(id))
}
