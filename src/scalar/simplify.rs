//! `loop-simplify`: gives each loop a preheader, one latch, and exit blocks that only it enters.
//!
//! ```text
//!  a   b                a   b
//!   \ /                preheader
//!  header <-+-+         header <----+
//!   /  \    | |          /  \       |
//!  c    d --+ |    =>   c    d -> latch
//!  |\---------+         |\---------^
//!  |  other          loopexit  other
//! exit /               exit ---/
//! ```
//!
//! Edges from `indirectbr` and `callbr`, and edges into funclet pads, cannot be split. Such a loop keeps its
//! shape, so passes still ask [`Flow`] for each part. In a function with loops, no unreachable block
//! is left as the predecessor of a reachable one.

use crate::analysis::Flow;
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Builder, Detour, Function};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

pub fn run(function: Function) -> bool {
    establish(function, &mut Flow::of(function))
}

/// Like [`run`], for a caller that has the function's flow and wants it kept current.
pub fn establish(function: Function, flow: &mut Flow) -> bool {
    if flow.loops.ids().len() == 0 {
        return false;
    }
    let mut changed = cut_off_unreachable_blocks(function, flow);
    for step in [separate_entries_and_back_edges, dedicate_exits] {
        if step(flow) {
            *flow = Flow::of(function);
            changed = true;
        }
    }
    changed
}

/// `flow` stays valid, since it knows only reachable blocks.
fn cut_off_unreachable_blocks(function: Function, flow: &Flow) -> bool {
    let is_dead = |block| flow.cfg.index(block).is_none();
    let enters_live_code = |block: &Block| is_dead(*block) && !block.successors().all(is_dead);
    let dead: IndexSet<Block> = function.blocks().filter(enters_live_code).collect();
    for successor in dead.iter().flat_map(|block| block.successors()).unique() {
        successor.forget_predecessors(|from| dead.contains(&from));
    }
    let builder = Builder::new(function.module());
    for &block in &dead {
        block.clear();
        builder.position_at_end(block);
        builder.unreachable();
    }
    !dead.is_empty()
}

fn separate_entries_and_back_edges(flow: &Flow) -> bool {
    let mut changed = false;
    for id in flow.loops.ids() {
        let header = flow.loops[id].header;
        let (latches, entries): (Vec<Block>, Vec<Block>) =
            flow.predecessors(header).partition(|&from| flow.contains(id, from));
        let can_detour = |sources: &[Block]| sources.iter().all(|&from| header.can_detour(from));
        let has_own_latch = matches!(latches[..], [only] if flow.loop_of(only) == Some(id));
        let needs_latch = !has_own_latch && can_detour(&latches);

        let mut detours = Vec::new();
        if flow.preheader(id).is_none() && can_detour(&entries) {
            detours.push(Detour { from: entries, suffix: ".preheader" });
        }
        if needs_latch {
            detours.push(Detour { from: latches.clone(), suffix: ".backedge" });
        }
        let Some(last) = detours.len().checked_sub(1) else { continue };
        let added = header.add_detours(detours);
        if needs_latch {
            adopt_back_edges(flow, id, &latches, added[last]);
        }
        changed = true;
    }
    changed
}

/// Moves the loop's hints to its new latch. A block that also closes an inner loop keeps them for that loop.
fn adopt_back_edges(flow: &Flow, id: LoopId, old_latches: &[Block], latch: Block) {
    for &old in old_latches {
        let inner = flow.loop_of(old).filter(|&inner| inner != id);
        let closes_inner = inner.is_some_and(|inner| old.successors().contains(&flow.loops[inner].header));
        if let Some(hints) = old.terminator().metadata("llvm.loop").filter(|_| !closes_inner) {
            latch.terminator().set_metadata("llvm.loop", Some(hints));
            old.terminator().set_metadata("llvm.loop", None);
        }
    }
    latch.move_after(old_latches[0]);
}

/// Sources are grouped by their innermost loop, which dedicates the new block to every loop that it leaves.
fn dedicate_exits(flow: &Flow) -> bool {
    let mut changed = false;
    for &target in &flow.cfg.blocks {
        let left_loop = |from| flow.loop_of(from).filter(|&id| !flow.contains(id, target));
        if flow.predecessors(target).map(left_loop).all_equal() {
            continue;
        }
        let mut sources: IndexMap<LoopId, Vec<Block>> = IndexMap::new();
        for from in flow.predecessors(target) {
            if let Some(id) = left_loop(from) {
                sources.entry(id).or_default().push(from);
            }
        }
        let groups = sources.into_values().filter(|group| group.iter().all(|&from| target.can_detour(from)));
        let detours: Vec<Detour> = groups.map(|from| Detour { from, suffix: ".loopexit" }).collect();
        if !detours.is_empty() {
            target.add_detours(detours);
            changed = true;
        }
    }
    changed
}
