//! `loop-idiom`: replaces stores that sweep a region by one `memset`, `memcpy` or `memmove` ahead of the loop.
//!
//! ```text
//! for (i = 0; i < n; i++) {           memset(a, 0, 16 * n);
//!   a[2*i] = a[2*i + 1] = 0;    =>    memcpy(b, c, 8 * n);
//!   b[i] = c[i];                      for (i = 0; i < n; i++) {}
//! }
//! ```
//!
//! Inner loops go first, and their calls are pieces for the loops around them. The conditions are:
//! 1. The loop has one exit, with a known count, and every iteration runs to its end.
//! 2. The pieces run in every iteration, and together fill exactly one stride, up or down.
//! 3. Nothing else in the loop touches the destination, or writes the source.
//! 4. Source and destination are apart, or the loop reads each byte before it overwrites it.

mod piece;
mod sweep;

use super::editor::Editor;
use super::{canonical_form, is_final, optimises_for_size};
use crate::analysis::effects::{Effect, effect};
use crate::analysis::evolution::{Count, Expr};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Function, Op, Value};
use itertools::Itertools;
use piece::Piece;
use sweep::Sweep;

/// A loop with more memory accesses is left alone, since each piece is compared with each of them.
const MAX_ACCESSES: usize = 256;

/// A call in one of these functions could be a call to itself.
const IMPLEMENTATIONS: [&str; 6] = ["memset", "memcpy", "memmove", "mempcpy", "bzero", "bcopy"];

pub fn run(function: Function) -> bool {
    let name = function.name();
    if IMPLEMENTATIONS.contains(&name.trim_start_matches(['\u{1}', '_']))
        || function.string_attribute("no-builtins").is_some()
    {
        return false;
    }
    let (flow, changed) = canonical_form(function);
    let mut editor = Editor::new(function, &flow);
    for id in flow.loops.ids().rev() {
        replace_sweeps(&mut editor, id);
    }
    editor.finish() || changed
}

fn replace_sweeps(editor: &mut Editor, id: LoopId) -> Option<()> {
    let flow = editor.flow;
    let latch = flow.preheader(id).and(flow.latch(id))?;
    if is_final(flow, id) || flow.hint(id, "llvm.loop.disable_nonforced").is_some() {
        return None;
    }
    let every_iteration = |&block: &Block| flow.loop_of(block) == Some(id) && flow.dominates(block, latch);
    let blocks = flow.loops[id].blocks.iter().copied().filter(every_iteration);
    let pieces =
        blocks.flat_map(Block::instructions).filter_map(|at| Piece::of(editor, at, id)).collect_vec();
    if pieces.is_empty() || !editor.evolution.completes_iterations(id) {
        return None;
    }
    let exits =
        editor.evolution.exit_counts(id).into_iter().filter(|(_, count)| !matches!(count, Count::Never));
    let (exit, Count::Exact(count)) = exits.exactly_one().ok()? else { return None };
    if count.as_constant() == Some(0) {
        return None;
    }

    let touches_memory =
        |&at: &Value| !matches!(effect(at), Effect::Pure | Effect::MayTrap) && !at.is_debug_marker();
    let mut accesses = flow.instructions(id).filter(touches_memory).take(MAX_ACCESSES + 1).collect_vec();
    // A new call beside a loop that stays makes the code larger, unless an outer loop then goes.
    let loop_stays = accesses.iter().filter(|&&at| effect(at) == Effect::Writes).count() > pieces.len();
    let adds_call =
        flow.loops[id].parent.is_none() && pieces.iter().all(|piece| piece.destination.access.is(Op::Store));
    if accesses.len() > MAX_ACCESSES || loop_stays && adds_call && optimises_for_size(latch.function()) {
        return None;
    }
    // A piece after the exit test misses the last iteration.
    let runs = |piece: &Piece| -> Expr { count + i128::from(flow.dominates(piece.block, exit)) };
    for (times, pieces) in &pieces.into_iter().chunk_by(runs) {
        for sweep in Sweep::gather(editor, id, pieces.collect(), times) {
            if sweep.replace(editor, &accesses).is_some() {
                accesses.retain(|&access| !sweep.writes_by(access));
            }
        }
    }
    Some(())
}
