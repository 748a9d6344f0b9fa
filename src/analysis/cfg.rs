//! The reachable blocks of a function as a graph over dense indices, in reverse post-order.

use crate::ir::{Block, Function};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub type Edges = SmallVec<[usize; 2]>;

pub struct Cfg {
    /// The entry comes first, and each block comes before its successors except along back edges.
    pub blocks: Vec<Block>,
    pub successors: Vec<Edges>,
    pub predecessors: Vec<Edges>,
    indices: FxHashMap<Block, usize>,
}

impl Cfg {
    pub fn of(function: Function) -> Cfg {
        let blocks = reverse_post_order(function.entry(), Block::successors);
        let indices: FxHashMap<_, _> =
            blocks.iter().enumerate().map(|(index, &block)| (block, index)).collect();
        let successors: Vec<Edges> =
            blocks.iter().map(|block| block.successors().map(|to| indices[&to]).collect()).collect();
        let mut predecessors = vec![Edges::new(); blocks.len()];
        for (from, targets) in successors.iter().enumerate() {
            for &to in targets {
                predecessors[to].push(from);
            }
        }
        Cfg { blocks, successors, predecessors, indices }
    }

    /// `None` for an unreachable block.
    pub fn index(&self, block: Block) -> Option<usize> {
        self.indices.get(&block).copied()
    }
}

pub fn reverse_post_order<N, I>(root: N, successors: impl Fn(N) -> I) -> Vec<N>
where
    N: Copy + Eq + std::hash::Hash,
    I: Iterator<Item = N>,
{
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([root]));
    let mut stack = vec![(root, successors(root))];
    while let Some((node, rest)) = stack.last_mut() {
        match rest.find(|&next| seen.insert(next)) {
            Some(next) => stack.push((next, successors(next))),
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
