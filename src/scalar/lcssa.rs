//! `lcssa`: a value leaves its loop only through a phi in an exit block.
//!
//! ```text
//! loop: x = ...          loop: x = ...
//! exit: use(x)     =>    exit: x.lcssa = phi [x, loop]
//!                              use(x.lcssa)
//! ```
//!
//! Tokens cannot go through phis, and unreachable code needs none; both stay as they are.

use crate::analysis::Flow;
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Builder, Function, TypeKind, Value};
use rustc_hash::FxHashMap;

pub fn run(function: Function) -> bool {
    establish(&Flow::of(function))
}

/// Like [`run`], for a caller that has the function's flow, which stays valid.
pub fn establish(flow: &Flow) -> bool {
    if flow.loops.ids().len() == 0 {
        return false;
    }
    let mut closer =
        Closer { flow, gates: FxHashMap::default(), phis: FxHashMap::default(), unclosed: Vec::new() };
    for instruction in flow.cfg.blocks.iter().flat_map(|block| block.instructions()) {
        closer.unclosed.push(instruction);
        while let Some(user) = closer.unclosed.pop() {
            closer.close_operands(user);
        }
    }
    !closer.phis.is_empty()
}

struct Closer<'a> {
    flow: &'a Flow,
    /// For a loop, the blocks outside it whose immediate dominator is inside, in dominator-tree order.
    /// Exactly one of them dominates any outside use of the loop's values.
    gates: FxHashMap<LoopId, Vec<usize>>,
    phis: FxHashMap<(Value, Block), Value>,
    /// Instructions whose operands are still to be looked at. A new phi may itself be an outside use.
    unclosed: Vec<Value>,
}

impl Closer<'_> {
    fn close_operands(&mut self, user: Value) {
        for (index, mut value, needed_in) in user.operand_uses() {
            while let Some(gate) = self.gate(value, needed_in) {
                value = *self.phis.entry((value, gate)).or_insert_with(|| {
                    let entries: Vec<_> = gate.predecessors().map(|from| (value, from)).collect();
                    let phi = Builder::before(gate.first()).phi_of(&entries).named(value.name_with(".lcssa"));
                    self.unclosed.push(phi);
                    phi
                });
                user.set_operand(index, value);
            }
        }
    }

    /// The block whose phi must carry `value` out of its loop towards `needed_in`, if it has to leave.
    fn gate(&mut self, value: Value, needed_in: Block) -> Option<Block> {
        let flow = self.flow;
        let id = flow.loop_of(value.block().filter(|&block| block != needed_in)?)?;
        if flow.contains(id, needed_in) || value.ty().kind() == TypeKind::Token {
            return None;
        }
        let position = flow.dominators.position(flow.cfg.index(needed_in)?);
        let gates = self.gates.entry(id).or_insert_with(|| {
            let inside = flow.loops[id].blocks.iter().filter_map(|&block| flow.cfg.index(block));
            let children = inside.flat_map(|block| flow.dominators.children(block));
            let mut gates: Vec<_> =
                children.filter(|&child| !flow.contains(id, flow.cfg.blocks[child])).collect();
            gates.sort_unstable_by_key(|&gate| flow.dominators.position(gate));
            gates
        });
        let after = gates.partition_point(|&gate| flow.dominators.position(gate) <= position);
        Some(flow.cfg.blocks[gates[after.checked_sub(1)?]])
    }
}
