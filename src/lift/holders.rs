//! Finds where the value of a phi is stored anyway, so that it needs no statements of its own.
//!
//! LLVM keeps a copy of a cell in a phi, and puts a guard and a join round a rotated loop. This sees
//! through both:
//!
//! ```text
//! t = a[0]; for i { t += b[i]; a[i + 1] = t }   =>   for i { a[i + 1] = a[i] + b[i] }
//! if n > 0 { s = 0; do s += .. }; r = s or 0    =>   s = 0; for { s += .. }; r = s
//! ```

use super::walk::Edge;
use super::{Lifter, LoopBlocks};
use crate::affine::{Aff, Poly, Var};
use crate::ir::{Block, Op, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The most iterations for which a loaded or stored value is followed through phis.
const MAX_LAG: i64 = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cell {
    pub array: usize,
    pub offset: Poly,
    bytes: u64,
}

/// What a phi equals on entry to its block.
#[derive(Clone, PartialEq)]
pub enum Holder {
    Memory(Cell),
    /// The scalar of this header phi, whose loop has ended.
    Carried(Value),
}

#[derive(Default)]
pub struct Holders {
    pub of: FxHashMap<Value, Holder>,
    /// For each header phi with a scalar, the block at whose end that gets its first value.
    pub starts: FxHashMap<Value, Block>,
}

/// A load, a store or a transfer.
struct Visit {
    instruction: Value,
    /// The value that is then in the cell, if the instruction always goes to the same one.
    content: Option<(Value, Cell)>,
    written_array: Option<usize>,
}

/// An attempt to show that phis equal cells, by induction: each is taken to while its inputs are examined.
struct Proof<'l, 'a> {
    lifter: &'l Lifter<'a>,
    visits: &'l [Visit],
    claims: FxHashMap<Value, Cell>,
}

impl Cell {
    fn at(&self, iterator: Var, there: &Aff) -> Cell {
        Cell { offset: self.offset.substitute(|var| (var == iterator).then(|| there.into())), ..*self }
    }

    /// True only on proof. Both are in one array.
    fn is_beside(&self, other: &Cell) -> bool {
        let gap = other.offset.offset_from(&self.offset);
        gap.is_some_and(|gap| gap >= self.bytes.into() || -gap >= other.bytes.into())
    }
}

impl Proof<'_, '_> {
    /// Whether `cell` holds `value` at the end of `block`.
    fn holds(&mut self, value: Value, cell: &Cell, block: Block) -> bool {
        self.lifter.solver.spend(self.visits.len() as u64 / 4 + 1);
        let shows_it = |visit: &Visit| {
            visit.content.as_ref().is_some_and(|(own, place)| *own == value && place == cell)
                && self.survives(cell, visit.instruction, block)
        };
        self.visits.iter().any(shows_it)
            || (value.is(Op::Phi) && self.survives(cell, value, block) && self.equals(value, cell))
    }

    /// Whether `block` always follows `instruction`, with no write to `cell` in between.
    fn survives(&self, cell: &Cell, instruction: Value, block: Block) -> bool {
        let (lifter, trace) = (self.lifter, &self.lifter.trace);
        let (Some(home), Some(&start)) = (instruction.block(), trace.positions.get(&instruction)) else {
            return false;
        };
        let (Some(&end), Some(entered)) =
            (trace.ends.get(&block), lifter.loops_at(block).strip_prefix(lifter.loops_at(home)))
        else {
            return false;
        };
        let between = start + 1..entered.first().map_or(end, |&index| lifter.loops[index].end);
        let mut writes = self.visits.iter().filter(|visit| visit.written_array == Some(cell.array));
        lifter.flow.dominates(home, block)
            && writes.all(|write| {
                !between.contains(&trace.positions[&write.instruction])
                    || write.content.as_ref().is_some_and(|(_, other)| cell.is_beside(other))
            })
    }

    fn equals(&mut self, phi: Value, cell: &Cell) -> bool {
        let lifter = self.lifter;
        if let Some(holder) = lifter.holders.of.get(&phi) {
            return matches!(holder, Holder::Memory(known) if known == cell);
        }
        if let Some(claimed) = self.claims.get(&phi) {
            return claimed == cell;
        }
        let Some(place) = phi.block().and_then(|block| lifter.places.get(&block)) else { return false };
        let is_in_scope = cell.offset.vars().all(|var| var < Var::iter(place.loops.len()));
        if !is_in_scope || self.claims.len() > super::MAX_CHAIN || lifter.solver.is_exhausted() {
            return false;
        }
        self.claims.insert(phi, cell.clone());
        let mut arrives =
            |from, cell: &Cell| phi.incoming_from(from).is_some_and(|v| self.holds(v, cell, from));
        if !place.edges.is_empty() {
            return place.edges.iter().all(|edge| arrives(edge.from, cell));
        }
        let own = &lifter.loops[place.loops[place.loops.len() - 1]];
        let (iterator, Some(blocks)) = (Var::iter(own.depth), own.blocks) else { return false };
        own.first.iter().all(|(_, first)| arrives(blocks.preheader, &cell.at(iterator, first)))
            && arrives(blocks.latch, &cell.at(iterator, &(iterator + 1)))
    }
}

impl Lifter<'_> {
    pub(super) fn find_holders(&mut self) {
        let visits = self.visits();
        let carried = self
            .loops
            .iter()
            .flat_map(|own| own.carried.iter().map(move |&phi| (phi, own.depth, own.blocks)));
        for (phi, depth, blocks) in carried.collect_vec() {
            let (iterator, Some(blocks)) = (Var::iter(depth), blocks) else { continue };
            let cells = self.cells_of_ancestor(phi, blocks, &visits);
            self.try_cells(
                phi,
                cells.iter().map(|(cell, lag)| cell.at(iterator, &(iterator - *lag))),
                &visits,
            );
            self.holders.starts.insert(phi, blocks.preheader);
        }
        let joins = self
            .region
            .blocks
            .iter()
            .chain([&self.region.exit])
            .filter(|block| !self.places[*block].edges.is_empty());
        for phi in joins.flat_map(|block| block.phis()).collect_vec() {
            self.try_cells(phi, self.cells_of_inputs(phi, &visits).into_iter(), &visits);
            if let Some(carried) = self.common_scalar(phi).filter(|_| !self.holders.of.contains_key(&phi)) {
                self.holders.of.insert(phi, Holder::Carried(carried));
            }
        }
    }

    fn visits(&self) -> Vec<Visit> {
        let visits = self.memory.uses.iter().map(|used| {
            let (instruction, targets) =
                (used.instruction, &self.memory.targets[&(used.instruction, used.is_write)]);
            let content = targets.iter().exactly_one().ok().and_then(|target| {
                let bytes = self.layout.store_size(instruction.accessed()?.1);
                let value = if used.is_write { instruction.operand(0) } else { instruction };
                Some((value, Cell { array: target.array, offset: target.offset.clone()?, bytes }))
            });
            Visit { instruction, content, written_array: used.is_write.then_some(used.array) }
        });
        visits.collect()
    }

    /// Where the value that a header phi gets is loaded from or stored, and how many iterations earlier.
    fn cells_of_ancestor(&self, phi: Value, blocks: LoopBlocks, visits: &[Visit]) -> Vec<(Cell, i64)> {
        let passed_on = |value: &Value| {
            Some(*value)
                .filter(|value| value.is(Op::Phi) && value.block() == Some(blocks.header))?
                .incoming_from(blocks.latch)
        };
        let ancestors = std::iter::successors(Some(phi), passed_on).skip(1).zip(1..=MAX_LAG);
        let start = phi.incoming_from(blocks.preheader).map(|start| (start, 0));
        let cells = |(value, lag)| cells_with(value, visits).map(move |cell| (cell.clone(), lag));
        ancestors.chain(start).flat_map(cells).unique().collect()
    }

    /// For a phi after a loop: the cells that may hold what comes out of it.
    fn cells_of_inputs(&self, phi: Value, visits: &[Visit]) -> Vec<Cell> {
        let left = phi.block().and_then(|block| self.places[&block].left_loop);
        let holder = |value: Value| match self.holders.of.get(&value) {
            Some(Holder::Memory(cell)) => Some(cell),
            _ => None,
        };
        let inputs = phi.incoming().map(|(input, _)| input).collect_vec();
        let is_from_scalar = self.exit_scalars(phi).next().is_some();
        let stored =
            inputs.iter().filter(|_| left.is_some() && !is_from_scalar).flat_map(|&v| cells_with(v, visits));
        inputs.iter().copied().filter_map(holder).chain(stored).unique().cloned().collect()
    }

    fn try_cells(&mut self, phi: Value, mut cells: impl Iterator<Item = Cell>, visits: &[Visit]) {
        let claims = cells.find_map(|cell| {
            let mut proof = Proof { lifter: self, visits, claims: FxHashMap::default() };
            proof.equals(phi, &cell).then_some(proof.claims)
        });
        self.holders.of.extend(claims.into_iter().flatten().map(|(phi, cell)| (phi, Holder::Memory(cell))));
    }

    /// The header phis whose scalars bring a value to `phi`, along any edge.
    fn exit_scalars(&self, phi: Value) -> impl Iterator<Item = Value> {
        let edges = phi.block().into_iter().flat_map(|block| &self.places[&block].edges);
        edges.filter_map(move |edge| self.scalar_along(phi, edge))
    }

    /// The header phi whose scalar has the value that reaches `phi` along this edge.
    fn scalar_along(&self, phi: Value, edge: &Edge) -> Option<Value> {
        let (place, input) = (&self.places[&phi.block()?], phi.incoming_from(edge.from)?);
        let Some(left) = place.left_loop.map(|index| &self.loops[index]) else {
            return match self.holders.of.get(&input)? {
                &Holder::Carried(carried) if self.loops_at(input.block()?) == place.loops => Some(carried),
                _ => None,
            };
        };
        let latch = left.blocks?.latch;
        let last =
            |carried: Value| if edge.from == latch { carried.incoming_from(latch) } else { Some(carried) };
        left.carried
            .iter()
            .copied()
            .find(|&own| last(own) == Some(input) && !self.holders.of.contains_key(&own))
    }

    /// The scalar that serves every edge, once it is given its first value ahead of the loop's guards.
    fn common_scalar(&mut self, phi: Value) -> Option<Value> {
        let (block, carried) = (phi.block()?, self.exit_scalars(phi).next()?);
        let edges = &self.places[&block].edges;
        let bypasses =
            edges.iter().filter(|edge| self.scalar_along(phi, edge) != Some(carried)).collect_vec();
        if bypasses.is_empty() {
            return Some(carried);
        }
        let (start, preheader) = self.first_value(carried)?;
        let (fork, entered) = (self.fork_of(block)?, &self.places.get(&preheader)?.domain);
        let skips_loop = |edge: &&Edge| {
            phi.incoming_from(edge.from) == Some(start)
                && self.solver.intersect(&edge.domain, entered).is_empty()
        };
        let is_ready = !self.is_inside(start) || self.flow.dominates(start.block()?, fork);
        if !is_ready || !self.flow.dominates(fork, preheader) || !bypasses.iter().all(skips_loop) {
            return None;
        }
        if self.flow.dominates(fork, self.holders.starts[&carried]) {
            self.holders.starts.insert(carried, fork);
        }
        Some(carried)
    }

    /// What a header phi starts with, and the preheader that brings it.
    pub(super) fn first_value(&self, phi: Value) -> Option<(Value, Block)> {
        let preheader = self.loops[*self.loops_at(phi.block()?).last()?].blocks?.preheader;
        Some((phi.incoming_from(preheader)?, preheader))
    }
}

fn cells_with(value: Value, visits: &[Visit]) -> impl Iterator<Item = &Cell> {
    visits.iter().flat_map(|visit| &visit.content).filter(move |(own, _)| *own == value).map(|(_, cell)| cell)
}
