//! The blocks that a nest replaces, and how control enters and leaves them.

use super::{Lifter, MAX_INSTRUCTIONS};
use crate::analysis::effects::{Effect, effect};
use crate::analysis::{Flow, loops::LoopId};
use crate::ir::{Block, Op, Value};
use crate::nest::{Cause, Refusal};
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// Control enters by the terminator of `entry` and leaves to `exit`, unless it takes a side exit.
pub struct Region {
    pub entry: Block,
    pub exit: Block,
    /// The blocks in between.
    pub blocks: Vec<Block>,
    /// The targets of edges that the nest is assumed never to take.
    pub side_exits: Vec<Block>,
    /// Each operand, by user and position, through which a value of the region is used after `exit`.
    pub escapes: Vec<(Value, usize)>,
    /// Stack objects whose lifetime starts or ends inside.
    pub scoped_objects: Vec<Value>,
}

/// The blocks of a source loop whose names and locations its replacement takes over.
#[derive(Clone, Copy)]
pub struct LoopBlocks {
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    pub exiting: Block,
    pub exit: Block,
}

impl Region {
    pub(super) fn at(entry: Block) -> Region {
        let (blocks, side_exits, escapes, scoped_objects) = Default::default();
        Region { entry, exit: entry, blocks, side_exits, escapes, scoped_objects }
    }
}

/// The last block that every path to one of the loops passes.
pub fn entry(flow: &Flow, wanted: &[LoopId]) -> Result<Block, Refusal> {
    let mut size =
        wanted.iter().flat_map(|&id| &flow.loops[id].blocks).flat_map(|block| block.instructions());
    if size.nth(MAX_INSTRUCTIONS).is_some() {
        return Err(Cause::Limit.because(format!("the loops hold more than {MAX_INSTRUCTIONS} instructions")));
    }
    let preheaders: Vec<Block> =
        wanted.iter().map(|&id| LoopBlocks::of(flow, id).map(|b| b.preheader)).try_collect()?;
    let mut candidates =
        std::iter::successors(Some(preheaders[0]), |&block| flow.immediate_dominator(block)).take(8);
    let found =
        candidates.find(|&block| preheaders.iter().all(|&preheader| flow.dominates(block, preheader)));
    (found.filter(|&block| flow.loop_of(block) == flow.loops[wanted[0]].parent))
        .ok_or_else(|| Cause::Control.because("the loops are on different paths"))
}

impl LoopBlocks {
    /// Of several exits, the one by which the loop ends when all goes well.
    pub fn of(flow: &Flow, id: LoopId) -> Result<LoopBlocks, Refusal> {
        let header = flow.loops[id].header;
        let (Some(preheader), Some(latch)) = (flow.preheader(id), flow.latch(id)) else {
            return Err(Cause::Control.because("an indirect branch or an exception enters or repeats a loop"));
        };
        let rank = |&(from, to): &(Block, Block)| {
            (!is_dead_end(to), !is_cold(from, to), from == latch, from == header)
        };
        let (exiting, exit) = (regular_exits(flow, id, latch).max_by_key(rank))
            .ok_or_else(|| Cause::Bound.because("a loop has no exit test that every iteration runs"))?;
        Ok(LoopBlocks { preheader, header, latch, exiting, exit })
    }

    /// The other exits that lead to the same place with nothing done on the way, as `break` does.
    pub(super) fn breaks(self, flow: &Flow, id: LoopId) -> Vec<(Block, Block)> {
        let onwards = |block: Block| {
            let passes_on = |block: &Block| {
                let is_idle = |i: Value| matches!(effect(i), Effect::Pure | Effect::Marker);
                block.successors().exactly_one().ok().filter(|_| block.instructions().all(is_idle))
            };
            std::iter::successors(Some(block), passes_on).take(3)
        };
        let rejoins = |to: Block| onwards(to).any(|block| onwards(self.exit).contains(&block));
        let is_break =
            |&(from, to): &(Block, Block)| from != self.exiting && rejoins(to) && !is_cold(from, to);
        regular_exits(flow, id, self.latch).filter(is_break).collect()
    }
}

/// The edges to the enclosing loop from branches that every iteration runs.
fn regular_exits(flow: &Flow, id: LoopId, latch: Block) -> impl Iterator<Item = (Block, Block)> {
    flow.exits(id).filter(move |&(from, to)| {
        flow.loop_of(from) == Some(id)
            && flow.loop_of(to) == flow.loops[id].parent
            && flow.dominates(from, latch)
            && from.terminator().branch_condition().is_some()
    })
}

/// Whether the block panics, throws or aborts.
pub fn is_dead_end(block: Block) -> bool {
    let only_way_on = |block: &Block| {
        let goes_straight = block.successors().len() == 1 || block.terminator().is(Op::Invoke);
        block.successors().next().filter(|_| goes_straight)
    };
    std::iter::successors(Some(block), only_way_on)
        .take(4)
        .any(|block| block.terminator().is(Op::Unreachable))
}

fn is_cold(from: Block, to: Block) -> bool {
    let weights = from.terminator().metadata("prof").map_or(Vec::new(), |node| node.operands());
    let weights = weights.into_iter().flatten().filter_map(|weight| weight.as_int());
    let (taken, other): (Vec<_>, Vec<_>) =
        from.successors().zip(weights).partition(|&(target, _)| target == to);
    matches!((&taken[..], &other[..]), ([(_, taken)], [(_, other)]) if taken * 64 < *other)
}

impl Lifter<'_> {
    /// The values that the new code must hand to the exit block: its phis, and whatever is used beyond it.
    pub(super) fn find_results(&mut self) -> Result<Vec<Value>, Refusal> {
        let (flow, region) = (self.flow, &mut self.region);
        let inside: FxHashSet<Block> = region.blocks.iter().copied().collect();
        let is_side_only = |at: Block| {
            let is_sealed = |side: Block| side.predecessors().all(|from| inside.contains(&from));
            flow.cfg.index(at).is_none()
                || region.side_exits.iter().any(|&side| flow.dominates(side, at) && is_sealed(side))
        };
        let mut results = region.exit.phis().collect_vec();
        for value in region.blocks.iter().flat_map(|block| block.instructions()) {
            for user in
                value.users().unique().filter(|user| user.block().is_some_and(|at| !inside.contains(&at)))
            {
                for (index, _, at) in user.operand_uses().filter(|&(_, used, _)| used == value) {
                    let is_in_wanted_loop =
                        value.block().map(|block| flow.loop_of(block)) != Some(flow.loop_of(region.entry));
                    if flow.dominates(region.exit, at) && !is_in_wanted_loop {
                        results.push(value);
                        region.escapes.push((user, index));
                    } else if !inside.contains(&at) && !is_side_only(at) {
                        return Err(Cause::Exit
                            .because("a value is used where an early exit rejoins the normal path"));
                    }
                }
            }
        }
        Ok(results.into_iter().unique().collect())
    }
}
