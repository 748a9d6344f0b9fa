//! Natural loops and their nesting. A cycle with two entries is not a loop.

use super::cfg::Cfg;
use super::dominators::{DominatorTree, subtree_spans};
use crate::ir::Block;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct LoopId(u32);

impl LoopId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// In the order of their headers.
    pub children: Vec<LoopId>,
    /// In reverse post-order, those of inner loops included.
    pub blocks: Vec<Block>,
    /// 1 for an outermost loop.
    pub depth: usize,
}

/// Ids follow the headers' reverse post-order, so a loop comes before those inside it.
pub struct Loops {
    all: Vec<Loop>,
    spans: Vec<(usize, usize)>,
    /// By block index.
    pub(super) innermost: Vec<Option<LoopId>>,
}

impl Loops {
    pub fn find(cfg: &Cfg, dominators: &DominatorTree) -> Loops {
        let latches = |header: usize| {
            cfg.predecessors[header].iter().copied().filter(move |&from| dominators.dominates(header, from))
        };
        let headers: Vec<usize> =
            (0..cfg.blocks.len()).filter(|&block| latches(block).next().is_some()).collect();
        let mut all: Vec<Loop> = Vec::with_capacity(headers.len());
        let mut innermost: Vec<Option<LoopId>> = vec![None; cfg.blocks.len()];
        // Outer loops claim their blocks first, and inner ones take them over.
        for &header in &headers {
            let id = LoopId(all.len() as u32);
            let parent = innermost[header].replace(id);
            let (mut members, mut pending) = (vec![header], latches(header).collect::<Vec<_>>());
            while let Some(block) = pending.pop() {
                if innermost[block].replace(id) != Some(id) {
                    members.push(block);
                    pending.extend(&cfg.predecessors[block]);
                }
            }
            members.sort_unstable();
            if let Some(parent) = parent {
                all[parent.index()].children.push(id);
            }
            all.push(Loop {
                header: cfg.blocks[header],
                parent,
                children: Vec::new(),
                blocks: members.into_iter().map(|block| cfg.blocks[block]).collect(),
                depth: parent.map_or(1, |parent| all[parent.index()].depth + 1),
            });
        }
        let parents: Vec<_> = all.iter().map(|found| found.parent.map(LoopId::index)).collect();
        let spans = subtree_spans(&(0..all.len()).collect::<Vec<_>>(), &parents);
        Loops { all, spans, innermost }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + ExactSizeIterator + use<> {
        (0..self.all.len() as u32).map(LoopId)
    }

    pub fn outermost(&self) -> impl Iterator<Item = LoopId> {
        self.ids().filter(|&id| self[id].parent.is_none())
    }

    /// Whether the loop holds the block with this index.
    pub(super) fn holds_index(&self, id: LoopId, block: usize) -> bool {
        self.innermost[block].is_some_and(|inner| self.encloses(id, inner))
    }

    /// A loop, then those around it.
    pub fn outwards(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(Some(id), |&inner| self[inner].parent)
    }

    /// Every loop encloses itself.
    pub fn encloses(&self, outer: LoopId, inner: LoopId) -> bool {
        let (start, end) = self.spans[outer.index()];
        (start..end).contains(&self.spans[inner.index()].0)
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.all[id.index()]
    }
}
