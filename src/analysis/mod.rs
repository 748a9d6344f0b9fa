//! Facts about a function: control flow, loops, values and memory. Nothing here edits the IR.

pub mod alias;
pub mod cfg;
pub mod dominators;
pub mod effects;
pub mod evolution;
pub mod loops;
pub mod post_dominators;
pub mod print;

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
        self.cfg.index(block).is_some_and(|index| self.loops.holds_index(id, index))
    }

    /// Whether `value` is an instruction inside the loop.
    pub fn defines(&self, id: LoopId, value: Value) -> bool {
        value.block().is_some_and(|block| self.contains(id, block))
    }

    /// The block that alone enters the loop, if it goes nowhere else.
    pub fn preheader(&self, id: LoopId) -> Option<Block> {
        let mut outside = self.loops[id].header.predecessors().filter(|&from| !self.contains(id, from));
        outside.next().filter(|only| outside.next().is_none() && only.ends_in_jump())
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

    /// For a block that ends in a two-way branch out of the loop: the condition, and its truth for staying.
    pub fn exit_test(&self, id: LoopId, from: Block) -> Option<(Value, bool)> {
        let condition = from.terminator().branch_condition()?;
        let (then, otherwise) = from.successors().map(|to| self.contains(id, to)).collect_tuple()?;
        (then != otherwise).then_some((condition, then))
    }

    /// The outermost loop that holds `from` but not `to`.
    pub fn outermost_left(&self, from: Block, to: Block) -> Option<LoopId> {
        self.loops.outwards(self.loop_of(from)?).take_while(|&id| !self.contains(id, to)).last()
    }

    pub fn loop_headed_by(&self, block: Block) -> Option<LoopId> {
        self.loop_of(block).filter(|&id| self.loops[id].header == block)
    }

    /// A header phi's value on entry and its value from the back edge, if each is just one.
    pub fn phi_inputs(&self, id: LoopId, phi: Value) -> Option<(Value, Value)> {
        let [start, next] = [false, true].map(|inside| {
            let entries = phi.incoming().filter(|&(_, from)| self.contains(id, from) == inside);
            entries.map(|(value, _)| value).all_equal_value().ok()
        });
        start.zip(next)
    }

    /// In reverse post-order, those of inner loops included.
    pub fn instructions(&self, id: LoopId) -> impl Iterator<Item = Value> {
        self.loops[id].blocks.iter().flat_map(|block| block.instructions())
    }

    /// Whether every cycle within the loop is itself a loop.
    pub fn is_reducible(&self, id: LoopId) -> bool {
        self.loops[id].blocks.iter().filter_map(|&block| self.cfg.index(block)).all(|to| {
            self.cfg.predecessors[to].iter().all(|&from| from < to || self.dominators.dominates(to, from))
        })
    }

    /// The argument of one of the loop's `llvm.loop` hints; 1 for a hint that has none.
    pub fn hint(&self, id: LoopId, name: &str) -> Option<i64> {
        let latches = self.predecessors(self.loops[id].header).filter(|&from| self.contains(id, from));
        let hints =
            latches.map(|latch| latch.terminator().metadata("llvm.loop")).all_equal_value().ok()??;
        hints.loop_hints().find(|hint| hint.0 == name).map(|(_, argument, _)| argument.unwrap_or(1))
    }
}
