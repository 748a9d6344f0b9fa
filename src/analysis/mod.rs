//! Facts about a function: control flow, loops, values and memory. Nothing here edits the IR.

pub mod alias;
pub mod cfg;
pub mod dominators;
pub mod effects;
pub mod loops;

use crate::ir::{Block, Function, Value};
use cfg::Cfg;
use dominators::DominatorTree;
use itertools::Itertools;
use loops::{LoopId, Loops};

/// A function's control flow at one moment: its graph, dominator tree and loops.
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: DominatorTree,
    pub loops: Loops,
}

impl Flow {
    pub fn of(function: Function) -> Flow {
        let cfg = Cfg::of(function);
        let dominators = DominatorTree::new(&cfg.successors, &cfg.predecessors);
        let loops = Loops::find(&cfg, &dominators);
        Flow { cfg, dominators, loops }
    }

    /// Whether every path from the entry to `later` passes `earlier`. False if either is unreachable.
    pub fn dominates(&self, earlier: Block, later: Block) -> bool {
        matches!((self.cfg.index(earlier), self.cfg.index(later)), (Some(a), Some(b)) if self.dominators.dominates(a, b))
    }

    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        Some(self.cfg.blocks[self.dominators.parent(self.cfg.index(block)?)?])
    }

    /// A block's reachable predecessors, each once, in reverse post-order.
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        let sources = self.cfg.index(block).into_iter().flat_map(|index| &self.cfg.predecessors[index]);
        sources.dedup().map(|&from| self.cfg.blocks[from])
    }

    /// The innermost loop around a block.
    pub fn loop_of(&self, block: Block) -> Option<LoopId> {
        self.loops.innermost[self.cfg.index(block)?]
    }

    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.loop_of(block).is_some_and(|inner| self.loops.encloses(id, inner))
    }

    /// Whether `value` is an instruction inside the loop.
    pub fn defines(&self, id: LoopId, value: Value) -> bool {
        value.block().is_some_and(|block| self.contains(id, block))
    }

    /// The block that alone enters the loop, if it goes nowhere else.
    pub fn preheader(&self, id: LoopId) -> Option<Block> {
        let mut outside = self.loops[id].header.predecessors().filter(|&from| !self.contains(id, from));
        outside.next().filter(|only| outside.next().is_none() && only.successors().len() == 1)
    }

    /// The source of the loop's back edge, if it has just one.
    pub fn latch(&self, id: LoopId) -> Option<Block> {
        let mut inside = self.loops[id].header.predecessors().filter(|&from| self.contains(id, from));
        inside.next().filter(|_| inside.next().is_none())
    }

    /// The edges that leave the loop, as (block inside, block outside), in reverse post-order.
    pub fn exits(&self, id: LoopId) -> impl Iterator<Item = (Block, Block)> {
        let edges =
            self.loops[id].blocks.iter().flat_map(|&from| from.successors().map(move |to| (from, to)));
        edges.filter(move |&(_, to)| !self.contains(id, to))
    }
}
