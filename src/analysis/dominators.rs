//! Dominator trees of any graph rooted at node 0, with constant-time queries.
//!
//! Built by Cooper, Harvey and Kennedy's iteration, which also handles irreducible graphs.

use super::cfg::{Edges, reverse_post_order};

pub struct DominatorTree {
    parents: Vec<Option<usize>>,
    /// Each node's position in a pre-order walk of the tree, and the position after its subtree.
    spans: Vec<(usize, usize)>,
    /// The node at each position.
    preorder: Vec<usize>,
}

impl DominatorTree {
    /// Every node must be reachable from node 0.
    pub fn new(successors: &[Edges], predecessors: &[Edges]) -> DominatorTree {
        let order = reverse_post_order(0, |node| successors[node].iter().copied());
        let mut rank = vec![0; order.len()];
        for (position, &node) in order.iter().enumerate() {
            rank[node] = position;
        }
        let mut parents = vec![None; order.len()];
        let (mut last_visit, mut visit, mut walked) = (vec![0; order.len()], 0, Vec::new());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &order[1..] {
                let known = predecessors[node].iter().copied().filter(|&p| p == 0 || parents[p].is_some());
                // A walk ends at a node that an earlier predecessor's passed, so no step is taken twice.
                visit += 1;
                let parent = known.reduce(|mut common, mut other| {
                    while common != other && last_visit[other] != visit {
                        let deeper = if rank[common] > rank[other] { &mut common } else { &mut other };
                        walked.push(*deeper);
                        *deeper = parents[*deeper].unwrap_or(0);
                    }
                    walked.drain(..).for_each(|passed| last_visit[passed] = visit);
                    common
                });
                changed |= std::mem::replace(&mut parents[node], parent) != parent;
            }
        }
        let spans = subtree_spans(&order, &parents);
        let mut preorder = order;
        for (node, &(position, _)) in spans.iter().enumerate() {
            preorder[position] = node;
        }
        DominatorTree { parents, spans, preorder }
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        self.parents[node]
    }

    pub fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        let (start, end) = self.spans[node];
        let at = move |position| (position < end).then(|| self.preorder[position]);
        std::iter::successors(at(start + 1), move |&child| at(self.spans[child].1))
    }

    /// A node's place in a pre-order walk of the tree, where each subtree is one run.
    pub fn position(&self, node: usize) -> usize {
        self.spans[node].0
    }

    /// Every node dominates itself.
    pub fn dominates(&self, ancestor: usize, node: usize) -> bool {
        let (start, end) = self.spans[ancestor];
        (start..end).contains(&self.spans[node].0)
    }
}

/// `order` lists each parent before its children.
pub(super) fn subtree_spans(order: &[usize], parents: &[Option<usize>]) -> Vec<(usize, usize)> {
    let mut sizes = vec![1; order.len()];
    for &node in order.iter().rev() {
        if let Some(parent) = parents[node] {
            sizes[parent] += sizes[node];
        }
    }
    let (mut spans, mut next_free, mut next_root) = (vec![(0, 0); order.len()], vec![0; order.len()], 0);
    for &node in order {
        let free = parents[node].map_or(&mut next_root, |parent| &mut next_free[parent]);
        let start = std::mem::replace(free, *free + sizes[node]);
        spans[node] = (start, start + sizes[node]);
        next_free[node] = start + 1;
    }
    spans
}
