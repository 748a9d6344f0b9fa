//! The text of the `print<...>` passes, laid out like `opt`'s.

use super::Flow;
use super::dominators::DominatorTree;
use super::evolution::{Count, Domain, Evolution, Sign, natural_sign};
use super::loops::LoopId;
use super::post_dominators::PostDominators;
use crate::ir::{Block, Function, Names};
use itertools::Itertools;

pub fn loops(function: Function) -> String {
    let (flow, names) = (Flow::of(function), Names::of(function));
    let mut lines = vec![format!("Loops for function: {}", function.name())];
    let mut pending: Vec<LoopId> = flow.loops.outermost().collect();
    pending.reverse();
    while let Some(id) = pending.pop() {
        let found = &flow.loops[id];
        let describe = |&block: &Block| {
            let roles = [
                (block == found.header, "<header>"),
                (block.successors().contains(&found.header), "<latch>"),
                (block.successors().any(|to| !flow.contains(id, to)), "<exiting>"),
            ];
            names.block(block) + &roles.iter().filter_map(|&(has, role)| has.then_some(role)).join("")
        };
        let (indent, blocks) = ("    ".repeat(found.depth - 1), found.blocks.iter().map(describe).join(","));
        lines.push(format!("{indent}Loop at depth {} containing: {blocks}", found.depth));
        pending.extend(found.children.iter().rev());
    }
    lines.join("\n") + "\n"
}

pub fn dominators(function: Function) -> String {
    let (flow, names) = (Flow::of(function), Names::of(function));
    let tree = tree(&flow.dominators, &[0], |node| names.block(flow.cfg.blocks[node]));
    format!("DominatorTree for function: {}\n{tree}", function.name())
}

pub fn post_dominators(function: Function) -> String {
    let (flow, names) = (Flow::of(function), Names::of(function));
    let found = PostDominators::of(&flow.cfg);
    let name = |node: usize| {
        node.checked_sub(1).map_or("<<exit node>>".into(), |at| names.block(flow.cfg.blocks[at]))
    };
    let tree = tree(&found.tree, &found.roots.iter().map(|root| root + 1).collect_vec(), name);
    format!("PostDominatorTree for function: {}\n{tree}", function.name())
}

fn tree(tree: &DominatorTree, roots: &[usize], name: impl Fn(usize) -> String) -> String {
    let (mut lines, mut pending) = (Vec::new(), vec![(0, 1)]);
    while let Some((node, level)) = pending.pop() {
        lines.push(format!("{}[{level}] {}", "  ".repeat(level), name(node)));
        pending.extend(tree.children(node).map(|child| (child, level + 1)).collect_vec().into_iter().rev());
    }
    format!("{}\nRoots: {}\n", lines.join("\n"), roots.iter().map(|&root| name(root)).join(" "))
}

pub fn evolution(function: Function) -> String {
    let (flow, names) = (Flow::of(function), Names::of(function));
    let mut evolution = Evolution::new(function, &flow);
    let mut lines = vec![format!("Classifying expressions for: @{}", function.name())];
    for &block in &flow.cfg.blocks {
        for value in block.instructions().filter(|value| value.predicate().is_none()) {
            let Some(bits) = evolution.bits(value.ty()) else { continue };
            let sign = natural_sign(value);
            let expr = evolution.value(value, sign, block);
            let (range, held) = (evolution.counted_range(&expr), Domain { bits, sign }.range());
            let (low, high) = (range.low.max(held.low), range.high.min(held.high));
            let range = if range.contains(held) || sign == Sign::Unsigned {
                String::new()
            } else {
                format!("  in [{low},{high}]")
            };
            lines.push(format!("  {}  -->  {}{range}", names.value(value), evolution.text(&expr, &names)));
        }
    }
    lines.push(format!("Determining loop execution counts for: @{}", function.name()));
    for id in flow.loops.ids() {
        let start = format!("Loop {}:", names.block(flow.loops[id].header));
        let count = evolution.back_edge_count(id);
        lines.push(match count {
            Count::Exact(count) => {
                format!("{start} backedge-taken count is {}", evolution.text(&count, &names))
            }
            _ => format!("{start} Unpredictable backedge-taken count."),
        });
        lines.push(match evolution.max_back_edge_count(id) {
            Some(most) => format!("{start} max backedge-taken count is {most}"),
            None => format!("{start} Unpredictable max backedge-taken count."),
        });
    }
    lines.join("\n") + "\n"
}
