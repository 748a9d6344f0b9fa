//! Post-dominators: the dominator tree of the reversed graph, rooted at one imaginary exit.

use super::cfg::{Cfg, Edges};
use super::dominators::DominatorTree;

/// Node 0 of the tree is the imaginary exit, and node `i + 1` is the block with index `i`.
pub struct PostDominators {
    pub tree: DominatorTree,
    /// The blocks that lead to the imaginary exit: those without successors, and one of each endless cycle.
    pub roots: Vec<usize>,
}

impl PostDominators {
    pub fn of(cfg: &Cfg) -> PostDominators {
        let roots = roots(cfg);
        let shifted = |blocks: &[usize]| blocks.iter().map(|block| block + 1).collect::<Edges>();
        let reversed = |first: Edges, edges: &[Edges]| -> Vec<Edges> {
            std::iter::once(first).chain(edges.iter().map(|blocks| shifted(blocks))).collect()
        };
        let successors = reversed(shifted(&roots), &cfg.predecessors);
        let mut predecessors = reversed(Edges::new(), &cfg.successors);
        roots.iter().for_each(|root| predecessors[root + 1].push(0));
        PostDominators { tree: DominatorTree::new(&successors, &predecessors), roots }
    }
}

fn roots(cfg: &Cfg) -> Vec<usize> {
    let all = 0..cfg.blocks.len();
    let (mut roots, mut reaches_root) = (Vec::new(), vec![false; all.len()]);
    for candidate in all.clone().filter(|&block| cfg.successors[block].is_empty()).chain(all.rev()) {
        roots.extend((!reaches_root[candidate]).then_some(candidate));
        let mut pending = vec![candidate];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reaches_root[block], true) {
                pending.extend(&cfg.predecessors[block]);
            }
        }
    }
    roots
}
