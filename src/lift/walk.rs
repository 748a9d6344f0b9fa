//! Visits a region's blocks in order, and works out in which iterations each runs.

use super::bounds::ExitTest;
use super::region::is_dead_end;
use super::{Lifter, MAX_PIECES};
use crate::affine::{Set, System};
use crate::analysis::alias::underlying_object;
use crate::analysis::effects::{Effect, effect};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Op, TypeKind, Value};
use crate::nest::{Cause, Refusal};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Edge {
    pub from: Block,
    pub domain: Set,
    /// A test on data, and the truth value with which the edge is taken.
    pub condition: Option<(Value, bool)>,
}

/// Where a block stands in the nest.
#[derive(Clone, Default)]
pub struct Place {
    pub loops: Vec<usize>,
    pub domain: Set,
    /// Whether, within its domain, data decides if the block runs.
    pub is_guarded: bool,
    /// Empty for a loop header.
    pub edges: Vec<Edge>,
    /// An earlier block that runs exactly when this one does.
    pub same_as: Option<Block>,
    /// The loop whose exit block this is.
    pub left_loop: Option<usize>,
    /// For an exit test ahead of the latch: the part of the domain in which the loop goes on.
    pub onward: Option<Set>,
    /// The share of control that gets here, if each branch halves it. Equal shares show `same_as`.
    share: u128,
}

#[derive(Clone, Copy)]
pub enum Event {
    Instruction(Value),
    /// The block's last instruction has run.
    End,
    /// A header phi that carries data takes its next value from this latch.
    Carry(Value),
}

/// The region's events in program order, each with its block.
#[derive(Default)]
pub struct Trace {
    pub events: Vec<(Event, Block)>,
    pub positions: FxHashMap<Value, usize>,
    pub ends: FxHashMap<Block, usize>,
}

/// The blocks of one loop body, or of the region's top level, that wait to be visited.
struct Frontier {
    level: Option<LoopId>,
    /// By reverse post-order.
    pending: BTreeMap<usize, (Block, Place)>,
}

const WHOLE: u128 = 1 << 120;

impl Place {
    /// Whether the block runs whenever its loop's header does.
    pub fn is_at_start(&self) -> bool {
        self.share == WHOLE
    }
}

impl Lifter<'_> {
    pub(super) fn walk_region(&mut self, is_taken: &dyn Fn(Block) -> bool) -> Result<(), Refusal> {
        let entry = self.region.entry;
        let mut frontier = Frontier { level: self.flow.loop_of(entry), pending: BTreeMap::new() };
        self.record(Event::End, entry);
        self.leave(
            entry,
            &Place { domain: vec![System::new()], share: WHOLE, ..Place::default() },
            &mut frontier,
        )?;
        loop {
            let apart = || Cause::Control.because("the paths through the loops do not meet again");
            let (_, (block, place)) = frontier.pending.pop_first().ok_or_else(apart)?;
            let is_foreign = self
                .flow
                .loop_of(block)
                .is_some_and(|id| Some(id) != frontier.level && !self.wanted.contains(&id));
            if is_foreign || is_taken(block) || is_taken(entry) || !self.flow.dominates(entry, block) {
                return Err(apart());
            }
            let is_past = |&id: &LoopId| self.places.contains_key(&self.flow.loops[id].header);
            if frontier.pending.is_empty() && self.wanted.iter().all(is_past) {
                self.region.exit = block;
                let place = self.settle(block, place)?;
                self.places.insert(block, place);
                block.phis().for_each(|phi| self.record(Event::Instruction(phi), block));
                return Ok(());
            }
            self.visit(block, place, &mut frontier, &[])?;
        }
    }

    pub(super) fn walk_body(&mut self, id: LoopId, domain: Set, exits: &[ExitTest]) -> Result<(), Refusal> {
        let (header, mut frontier) =
            (self.flow.loops[id].header, Frontier { level: Some(id), pending: BTreeMap::new() });
        self.visit(header, Place { domain, share: WHOLE, ..Place::default() }, &mut frontier, exits)?;
        while let Some((_, (block, place))) = frontier.pending.pop_first() {
            self.visit(block, place, &mut frontier, exits)?;
        }
        Ok(())
    }

    pub(super) fn record(&mut self, event: Event, block: Block) {
        match event {
            Event::Instruction(instruction) => {
                self.trace.positions.insert(instruction, self.trace.events.len())
            }
            Event::End => self.trace.ends.insert(block, self.trace.events.len()),
            Event::Carry(_) => None,
        };
        self.trace.events.push((event, block));
    }

    fn visit(
        &mut self,
        block: Block,
        place: Place,
        frontier: &mut Frontier,
        exits: &[ExitTest],
    ) -> Result<(), Refusal> {
        let place = self.settle(block, place)?;
        if let Some(inner) = self.flow.loop_of(block).filter(|&id| Some(id) != frontier.level) {
            return self.visit_loop(inner, &place, frontier);
        }
        self.places.insert(block, place.clone());
        self.region.blocks.push(block);
        for instruction in block.instructions().filter(|&instruction| instruction != block.terminator()) {
            self.record(Event::Instruction(instruction), block);
            self.inspect(instruction, &place)?;
        }
        self.record(Event::End, block);
        let Some(exit) = exits.iter().find(|exit| exit.block == block) else {
            return self.leave(block, &place, frontier);
        };
        let next = block.successors().find(|&next| next != exit.target).unwrap_or(block);
        let domain = self.solver.coalesce(self.solver.intersect(&place.domain, &exit.stays));
        let onward = (!self.is_back_edge(next, frontier)).then(|| domain.clone());
        self.places.insert(block, Place { onward, ..place.clone() });
        self.follow(block, next, Edge { from: block, domain, condition: None }, place.share / 2, frontier)
    }

    /// Reads an inner loop, and sends control on from its exits.
    fn visit_loop(&mut self, id: LoopId, place: &Place, frontier: &mut Frontier) -> Result<(), Refusal> {
        if place.is_guarded {
            return Err(Cause::Control.because("whether an inner loop runs depends on data"));
        }
        let (index, tests) = self.read_loop(id, &place.domain)?;
        if !tests.iter().any(|test| self.places.contains_key(&test.block)) {
            return Err(Cause::Bound.because("a loop never repeats"));
        }
        let mut exits = Vec::new();
        for test in &tests {
            let domain = if tests.len() == 1 { place.domain.clone() } else { self.ends_by(test)? };
            if domain.is_empty() {
                self.region.side_exits.push(test.target);
            } else {
                exits.push((test.target, Edge { from: test.block, domain, condition: None }));
            }
        }
        let twin = self.flow.preheader(id).filter(|_| exits.iter().map(|&(to, _)| to).all_equal());
        let mut share = place.share;
        while let Some((to, edge)) = exits.pop() {
            let part = if exits.is_empty() { share } else { share / 2 };
            share -= part;
            let after = self.reach(edge.from, to, edge, part, frontier)?;
            (after.same_as, after.left_loop) = (twin, Some(index));
        }
        Ok(())
    }

    /// The last block outside inner loops that every path to `block` passes.
    pub(super) fn fork_of(&self, block: Block) -> Option<Block> {
        let dominators = std::iter::successors(Some(block), |&block| self.flow.immediate_dominator(block));
        let level = self.flow.loop_of(block);
        dominators
            .skip(1)
            .take_while(|&above| self.flow.dominates(self.region.entry, above))
            .find(|&above| self.flow.loop_of(above) == level)
    }

    /// Completes a block's place from the edges that reach it.
    fn settle(&mut self, block: Block, mut place: Place) -> Result<Place, Refusal> {
        place.loops = self.open_loops.clone();
        if place.edges.len() > 1 && place.same_as.is_none() {
            let is_twin = |other: &Block| {
                self.places.get(other).is_some_and(|p| (p.share, &p.loops) == (place.share, &place.loops))
            };
            place.same_as = self.fork_of(block).filter(is_twin);
        }
        if let Some(twin) = place.same_as.and_then(|twin| self.places.get(&twin)) {
            (place.domain, place.is_guarded) = (twin.domain.clone(), twin.is_guarded);
            return Ok(place);
        }
        for edge in &place.edges {
            place.is_guarded |=
                edge.condition.is_some() || self.places.get(&edge.from).is_some_and(|from| from.is_guarded);
            place.domain.extend(self.solver.subtract(&edge.domain, &place.domain));
        }
        if place.edges.len() > 1 {
            place.domain = self.solver.coalesce(place.domain);
        }
        if place.domain.len() > MAX_PIECES || place.share < 2 {
            return Err(Cause::Limit.because("the branches inside the loops make too many cases"));
        }
        Ok(place)
    }

    fn inspect(&mut self, instruction: Value, place: &Place) -> Result<(), Refusal> {
        let is_vector =
            |value: Value| matches!(value.ty().kind(), TypeKind::Vector(_) | TypeKind::ScalableVector);
        if is_vector(instruction) || (instruction.is(Op::Store) && is_vector(instruction.operand(0))) {
            return Err(Cause::Vectorised.because("the loops already work on vectors"));
        }
        match effect(instruction) {
            Effect::Pure => {}
            Effect::MayTrap => self.offer_fetch(instruction, place),
            Effect::SetsErrno => self.memory.errno_calls.push(instruction),
            Effect::Marker => {
                let name = instruction.intrinsic().unwrap_or_default();
                self.memory.declares_scopes |= instruction.declares_alias_scope();
                if name.starts_with("lifetime.") {
                    self.region.scoped_objects.extend(instruction.arguments().last().map(underlying_object));
                }
            }
            Effect::Reads | Effect::Writes if instruction.accessed().is_some() => {
                self.read_access(instruction, place)?;
            }
            Effect::Writes if instruction.memory_intrinsic().is_some() => {
                self.read_transfer(instruction, place)?
            }
            _ => return Err(unmovable(instruction)),
        }
        Ok(())
    }

    /// Sends control on from a block whose terminator is not its loop's exit test.
    fn leave(&mut self, block: Block, place: &Place, frontier: &mut Frontier) -> Result<(), Refusal> {
        let terminator = block.terminator();
        let edge = |domain: Set, condition| Edge { from: block, domain, condition };
        let targets: Vec<Block> = block.successors().collect();
        let Some(test) = terminator.branch_condition().filter(|_| targets[0] != targets[1]) else {
            return match terminator.op() {
                Some(Op::Br) => {
                    self.follow(block, targets[0], edge(place.domain.clone(), None), place.share, frontier)
                }
                Some(Op::Invoke) => Err(unknown_call(terminator)),
                _ => Err(Cause::Control.because(
                    "the loops hold a long switch or one that leaves them, an indirect branch or a return",
                )),
            };
        };
        let is_side_exit = |to: Block| {
            frontier.level.map_or(is_dead_end(to), |id| !self.flow.contains(id, to))
                || !self.flow.dominates(self.region.entry, to)
        };
        if let Some(side) = targets.iter().position(|&to| is_side_exit(to)) {
            let needs = (self.guarantee(test, side == 1))
                .ok_or_else(|| Cause::Exit.because("the loops can be left early, on a test of their data"))?;
            self.assume(&needs, &place.domain);
            self.region.side_exits.push(targets[side]);
            return self.follow(
                block,
                targets[1 - side],
                edge(place.domain.clone(), None),
                place.share,
                frontier,
            );
        }
        let guarded = targets.iter().position(|to| {
            to.successors().any(|next| self.is_header(next) && !self.flow.dominates(next, *to))
        });
        let size_test = guarded.and_then(|side| Some((self.size_test(test, side == 0)?, side)));
        let edges = match size_test.or_else(|| Some((self.condition(test)?, 0))) {
            Some((condition, side)) => {
                self.assume(&condition.needs, &place.domain);
                let taken = self.solver.coalesce(self.solver.intersect(&place.domain, &condition.holds));
                let other = self.solver.coalesce(self.solver.subtract(&place.domain, &condition.holds));
                [(side, edge(taken, None)), (1 - side, edge(other, None))]
            }
            None => [0, 1].map(|side| (side, edge(place.domain.clone(), Some((test, side == 0))))),
        };
        let ways = edges.iter().filter(|(_, edge)| !edge.domain.is_empty()).count().max(1) as u128;
        edges.into_iter().try_for_each(|(side, edge)| {
            self.follow(block, targets[side], edge, place.share / ways, frontier)
        })
    }

    pub(super) fn is_header(&self, block: Block) -> bool {
        self.flow.loop_of(block).is_some_and(|id| self.flow.loops[id].header == block)
    }

    fn is_back_edge(&self, to: Block, frontier: &Frontier) -> bool {
        !self.open_loops.is_empty() && frontier.level.is_some_and(|id| self.flow.loops[id].header == to)
    }

    fn follow(
        &mut self,
        from: Block,
        to: Block,
        edge: Edge,
        share: u128,
        frontier: &mut Frontier,
    ) -> Result<(), Refusal> {
        let is_back_edge = self.is_back_edge(to, frontier);
        if edge.domain.is_empty() && !is_back_edge {
            self.region.side_exits.push(to);
        } else if !is_back_edge {
            self.reach(from, to, edge, share, frontier)?;
        }
        Ok(())
    }

    fn reach<'f>(
        &self,
        from: Block,
        to: Block,
        edge: Edge,
        share: u128,
        frontier: &'f mut Frontier,
    ) -> Result<&'f mut Place, Refusal> {
        let order = (self.flow.cfg.index(to).filter(|&order| Some(order) > self.flow.cfg.index(from)))
            .ok_or_else(|| Cause::Control.because("a cycle in the loops has more than one entry"))?;
        let (_, place) = frontier.pending.entry(order).or_insert_with(|| (to, Place::default()));
        place.edges.push(edge);
        place.share += share;
        Ok(place)
    }
}

fn unmovable(instruction: Value) -> Refusal {
    Cause::Ordered.because(match instruction.op() {
        Some(Op::Call) => return unknown_call(instruction),
        Some(Op::Alloca) => "the loops allocate on the stack",
        Some(Op::Load | Op::Store | Op::Fence | Op::CmpXchg | Op::AtomicRmw) => {
            "the loops hold a volatile or atomic access, whose order is fixed"
        }
        _ => "the loops handle exceptions or read variable arguments",
    })
}

pub fn unknown_call(call: Value) -> Refusal {
    let callee =
        call.callee().map_or("through a pointer".to_owned(), |callee| format!("`{}`", callee.name()));
    Cause::Call.because(format!("the loops call {callee}, which may touch any memory or not return"))
}
