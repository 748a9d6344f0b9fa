//! Turns a short `switch` inside a loop back into the `if` and `else if` that `simplifycfg` makes one of.
//!
//! ```text
//! switch x { 2: a; 3: b; default: c }    =>    if x == 2 { a } else if x == 3 { b } else { c }
//! ```
//!
//! LLVM makes the `switch` again in the loops that stay.

use crate::analysis::Flow;
use crate::ir::{Block, Builder, Function, Op, Predicate};
use itertools::Itertools;

/// Rebuilt loops compute every case, so a longer `switch` is better left to its jump table.
const MAX_CASES: usize = 6;

pub fn lower(function: Function) -> bool {
    let is_short = |block: &Block| {
        let switch = block.terminator();
        switch.is(Op::Switch)
            && (2..=MAX_CASES + 1).contains(&block.successors().len())
            && switch.metadata("prof").is_none()
    };
    let mut blocks = function.blocks().filter(is_short).collect_vec();
    if !blocks.is_empty() {
        let flow = Flow::of(function);
        // A latch holds its loop's hints, and tests that leave the loop would become so many exits.
        let is_inside = |block: Block, id| {
            block.successors().all(|to| flow.contains(id, to) && to != flow.loops[id].header)
        };
        blocks.retain(|&block| flow.loop_of(block).is_some_and(|id| is_inside(block, id)));
    }
    blocks.iter().for_each(|&block| to_branches(block));
    !blocks.is_empty()
}

fn to_branches(block: Block) {
    let (switch, targets) = (block.terminator(), block.successors().collect_vec());
    let builder = Builder::before(switch);
    let tests = (1..targets.len())
        .map(|case| if case == 1 { block } else { targets[case].new_before(block.name_with(".else")) });
    let tests = tests.collect_vec();
    let mut edges = Vec::new();
    for (index, &test) in tests.iter().enumerate() {
        let (taken, otherwise) = (targets[index + 1], *tests.get(index + 1).unwrap_or(&targets[0]));
        builder.position_at_end(test);
        builder.branch(
            builder.icmp(Predicate::Eq, switch.operand(0), switch.case_value(index + 1)),
            taken,
            otherwise,
        );
        edges.extend([(test, taken), (test, otherwise)]);
    }
    switch.erase();
    for target in targets.into_iter().unique() {
        for phi in target.phis().collect_vec() {
            let value = phi.incoming_from(block).expect("an entry for each predecessor");
            let new = edges.iter().filter(|&&(_, to)| to == target).map(|&(from, _)| (value, from));
            phi.with_incoming(&phi.incoming().filter(|&(_, from)| from != block).chain(new).collect_vec());
        }
    }
}
