//! `loop-rotate`: copies a loop's exit test ahead of it, so that the test inside moves to the bottom.
//!
//! ```text
//! while (test(i)) {          if (test(i)) {
//!   body(i);           =>      do { body(i); i = next(i); } while (test(i));
//!   i = next(i);             }
//! }
//! ```
//!
//! The header's successor inside the loop has no other predecessor, so it dominates the rest of the loop. With
//! LCSSA, one phi there for each of the header's values repairs all their uses. No edge is removed from a block
//! that keeps its phis, so none can be left empty.

use super::copying::{can_copy, copy_or_fold};
use super::{canonical_form, optimises_for_size};
use crate::analysis::Flow;
use crate::analysis::effects::{Effect, effect};
use crate::analysis::evolution::{Count, Evolution};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Builder, Function, Op, TypeKind, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// How many instructions a copied header may have: code size against a branch in each iteration.
const MAX_HEADER: usize = 16;
const MAX_HEADER_FOR_SIZE: usize = 4;

pub fn run(function: Function) -> bool {
    let (mut flow, mut changed) = canonical_form(function);
    let merged_headers: Vec<Block> = flow
        .loops
        .ids()
        .filter(|&id| merge_trivial_latch(&flow, id))
        .map(|id| flow.loops[id].header)
        .collect();
    if !merged_headers.is_empty() {
        (flow, changed) = (canonical_form(function).0, true);
    }
    let mut was_merged = vec![false; flow.loops.ids().len()];
    merged_headers
        .iter()
        .filter_map(|&header| flow.loop_headed_by(header))
        .for_each(|id| was_merged[id.index()] = true);

    let mut evolution = Evolution::new(function, &flow);
    let rotations =
        flow.loops.ids().filter_map(|id| Rotation::plan(&mut evolution, id, was_merged[id.index()]));
    let rotations = rotations.collect_vec();
    // Outer loops come first. Each rotation erases at most its own header, which no other plan names.
    for rotation in &rotations {
        rotation.apply(&flow);
    }
    if !rotations.is_empty() {
        canonical_form(function);
    }
    changed || !rotations.is_empty()
}

/// Runs a latch that only steps a counter ahead of the exit test before it, which then closes the loop.
fn merge_trivial_latch(flow: &Flow, id: LoopId) -> bool {
    let Some(latch) = flow.latch(id).filter(|&latch| latch.ends_in_jump() && !latch.is_address_taken())
    else {
        return false;
    };
    let Ok(test) = latch.predecessors().exactly_one() else { return false };
    let mut work = latch.instructions().filter(|&at| !at.is_debug_marker() && at != latch.terminator());
    let is_cheap = |at: Value| {
        use Op::*;
        matches!(at.op(), Some(Add | Sub | And | Or | Xor | Shl | LShr | AShr | Gep | Trunc | ZExt | SExt))
            && at.operands().filter(|operand| !operand.is_constant()).count() <= 1
            && effect(at) == Effect::Pure
    };
    let mut steps = 0;
    let is_trivial = work.all(|at| {
        steps += usize::from(!is_free(at));
        is_cheap(at) && steps <= 1
    });
    if !is_trivial || flow.loop_of(test) != Some(id) || flow.exit_test(id, test).is_none() {
        return false;
    }
    let hints = latch.terminator().metadata("llvm.loop");
    // These would claim the counter's next value on the way out too.
    latch.instructions().filter(|at| at.is_debug_marker()).for_each(Value::erase);
    latch.merge_into(test);
    test.terminator().set_metadata("llvm.loop", hints);
    true
}

/// Whether an instruction adds next to nothing to the machine code.
fn is_free(instruction: Value) -> bool {
    matches!(instruction.op(), Some(Op::Phi | Op::BitCast | Op::Trunc | Op::ZExt | Op::SExt | Op::Br))
        || effect(instruction) == Effect::Marker
}

/// Whether a block ends the program or leaves compiled code, and so is rarely reached.
fn is_dead_end(block: Block) -> bool {
    let deoptimises =
        |call: Value| call.intrinsic().is_some_and(|name| name.starts_with("experimental.deoptimize"));
    block.terminator().is(Op::Unreachable) || block.terminator().preceding().take(1).any(deoptimises)
}

struct Rotation {
    id: LoopId,
    preheader: Block,
    header: Block,
    /// The header's successor inside the loop, which becomes the header.
    body: Block,
    exit: Block,
    /// Whether the first test is known to stay in the loop.
    always_enters: bool,
}

impl Rotation {
    fn plan(evolution: &mut Evolution, id: LoopId, has_merged_latch: bool) -> Option<Rotation> {
        let flow = evolution.flow;
        let (header, preheader, latch) = (flow.loops[id].header, flow.preheader(id)?, flow.latch(id)?);
        let (_, stays_if_true) = flow.exit_test(id, header)?;
        let (then, otherwise) = header.successors().collect_tuple()?;
        let (body, exit) = if stays_if_true { (then, otherwise) } else { (otherwise, then) };
        let has_shape = latch != header
            && latch.terminator().is(Op::Br)
            && body.predecessors().count() == 1
            && !header.is_address_taken();

        // A loop that already ends in a test gains only if the header's is the one that matters.
        let only_leaves = |phi: Value| phi.users().all(|user| user.block() == Some(exit));
        let gains = || {
            latch.successors().find(|&to| !flow.contains(id, to)).is_none_or(|latch_exit| {
                has_merged_latch
                    || header.phis().any(only_leaves)
                    || is_dead_end(latch_exit) && !is_dead_end(exit)
            })
        };
        let function = header.function();
        let limit = match function.attribute("minsize") {
            _ if flow.hint(id, "llvm.loop.vectorize.enable").is_some_and(|enable| enable != 0) => MAX_HEADER,
            Some(_) => 0,
            None if optimises_for_size(function) => MAX_HEADER_FOR_SIZE,
            None => MAX_HEADER,
        };
        let is_small = || header.instructions().filter(|&at| !is_free(at)).nth(limit).is_none();
        if !(has_shape && gains() && is_small() && header.instructions().all(can_copy)) {
            return None;
        }
        let always_enters = matches!(evolution.exit_count(id, header), Count::Exact(count) if evolution.proves(count - 1, header));
        Some(Rotation { id, preheader, header, body, exit, always_enters })
    }

    fn apply(&self, flow: &Flow) {
        let Rotation { preheader, header, body, .. } = *self;
        // An earlier rotation may have merged blocks, so the latch is looked up now.
        let latch = header.predecessors().find(|&from| from != preheader).expect("a loop has a back edge");
        for phi in body.phis() {
            phi.replace_with(phi.operand(0));
        }
        self.move_scope_declarations();
        let first = self.copy_header(flow);
        let phis = self.merge_values(&first);
        for phi in header.phis() {
            phi.replace_with(phi.incoming_from(latch).expect("an entry for each predecessor"));
        }
        for phi in phis.into_iter().filter(|phi| phi.users().next().is_none()) {
            phi.replace_with(phi.ty().undef());
        }

        header.terminator().set_metadata("llvm.loop", latch.terminator().metadata("llvm.loop"));
        latch.terminator().set_metadata("llvm.loop", None);
        if latch.ends_in_jump() {
            header.merge_into(latch);
        } else {
            header.move_after(latch);
        }
    }

    /// An alias scope that starts in the header would come to span two iterations. It starts in the body
    /// instead, and the header's accesses leave it.
    fn move_scope_declarations(&self) {
        let declarations = self.header.instructions().filter(|at| at.declares_alias_scope()).collect_vec();
        if declarations.is_empty() {
            return;
        }
        let builder = Builder::before(self.body.first());
        declarations.into_iter().for_each(|declaration| builder.move_here(declaration));
        self.header.instructions().for_each(Value::leave_alias_scopes);
    }

    /// Runs the header's first execution in the preheader, and gives what each of its values is there.
    fn copy_header(&self, flow: &Flow) -> FxHashMap<Value, Value> {
        let Rotation { id, preheader, header, body, exit, .. } = *self;
        let (jump, test) = (preheader.terminator(), header.terminator());
        let builder = Builder::before(jump);
        let mut first: FxHashMap<Value, Value> = FxHashMap::default();
        for original in header.instructions().filter(|&at| at != test) {
            let at_first = |value: Value| first.get(&value).copied().unwrap_or(value);
            if original.is(Op::Phi) {
                first.insert(
                    original,
                    original.incoming_from(preheader).expect("an entry for each predecessor"),
                );
            } else if original.is_debug_marker() {
                match original.described() {
                    Some(value) => builder.copy(original, &[]).set_described(at_first(value)),
                    None => original.erase(),
                }
            } else if matches!(effect(original), Effect::Pure | Effect::MayTrap)
                && !original.operands().any(|operand| flow.defines(id, operand))
            {
                builder.move_here(original);
            } else {
                let operands = original.operands().map(at_first).collect_vec();
                first.insert(
                    original,
                    copy_or_fold(&builder, original, &operands, original.name_with(".first")),
                );
            }
        }

        let at_first = |value: Value| first.get(&value).copied().unwrap_or(value);
        let condition = at_first(test.operand(0));
        let stays_if_true = header.successors().next() == Some(body);
        if self.always_enters || condition.as_int().is_some_and(|bit| (bit != 0) == stays_if_true) {
            preheader.redirect(header, body);
        } else {
            builder.copy(test, &[condition]).set_metadata("llvm.loop", None);
            jump.erase();
            for phi in exit.phis() {
                phi.add_incoming(
                    at_first(phi.incoming_from(header).expect("an entry for each predecessor")),
                    preheader,
                );
            }
        }
        first
    }

    /// Gives the rest of the loop a phi for each value of the header, and returns the phis.
    fn merge_values(&self, first: &FxHashMap<Value, Value>) -> Vec<Value> {
        let Rotation { preheader, header, body, exit, .. } = *self;
        // Only replacing all uses reaches debug info, so that is done, and the header's own are put back.
        let users = header.instructions().filter(|at| !at.is(Op::Phi)).chain(exit.phis());
        let own_uses = users.flat_map(|user| user.operand_uses().map(move |operand| (user, operand)));
        let own_uses =
            own_uses.filter(|(_, (_, value, at))| *at == header && first.contains_key(value)).collect_vec();
        let markers = header.instructions().filter(|at| at.is_debug_marker());
        let markers = markers.filter_map(|marker| Some((marker, marker.described()?))).collect_vec();

        let builder = Builder::before(body.first());
        let mut phis = Vec::new();
        for value in
            header.instructions().filter(|at| !matches!(at.ty().kind(), TypeKind::Void | TypeKind::Token))
        {
            let phi = builder.phi(value.ty());
            value.replace_all_uses_with(phi);
            phi.add_incoming(first[&value], preheader);
            phi.add_incoming(value, header);
            let name = value.name_bytes();
            if value.is(Op::Phi) {
                value.named("");
            }
            phis.push(phi.named(name));
        }
        own_uses.into_iter().for_each(|(user, (index, value, _))| user.set_operand(index, value));
        for (marker, value) in markers {
            builder.copy(marker, &[]);
            marker.set_described(value);
        }
        phis
    }
}
