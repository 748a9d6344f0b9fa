//! Checks dominators and loop info against methods that share no code with them.

use crate::analysis::Flow;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

pub fn dominators(flow: &Flow) -> Result<(), String> {
    let edges = flow.cfg.successors.iter().enumerate();
    let edges = edges.flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)));
    let graph = DiGraph::<(), (), usize>::from_edges(edges);
    if graph.node_count() == 0 {
        return Ok(());
    }
    let theirs = dominators::simple_fast(&graph, NodeIndex::new(0));
    for (index, block) in flow.cfg.blocks.iter().enumerate() {
        if flow.dominators.parent(index)
            != theirs.immediate_dominator(NodeIndex::new(index)).map(NodeIndex::index)
        {
            return Err(format!("the immediate dominator of block '{}' is wrong", block.name()));
        }
    }
    Ok(())
}

/// A loop is its header and the blocks that reach one of its back edges without passing the header.
pub fn loops(flow: &Flow) -> Result<(), String> {
    for &header in &flow.cfg.blocks {
        let mut pending: Vec<_> =
            header.predecessors().filter(|&from| flow.dominates(header, from)).collect();
        let mut expected = FxHashSet::from_iter((!pending.is_empty()).then_some(header));
        while let Some(block) = pending.pop() {
            if flow.cfg.index(block).is_some() && expected.insert(block) {
                pending.extend(block.predecessors());
            }
        }
        let headed = flow.loop_of(header).filter(|&id| flow.loops[id].header == header);
        let listed = headed.map_or(&[][..], |id| &flow.loops[id].blocks);
        let agrees = |block| expected.contains(block) && headed.is_some_and(|id| flow.contains(id, *block));
        if listed.len() != expected.len() || !listed.iter().all(agrees) {
            return Err(format!("the loop at block '{}' has the wrong blocks", header.name()));
        }
    }
    Ok(())
}
