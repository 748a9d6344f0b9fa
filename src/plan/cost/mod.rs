//! Estimates the cycles that a schedule takes. It only has to rank schedules, the source's among them.
//!
//! `compute` prices loop bodies with their data at hand, from `ports` (throughput) and `chains`
//! (latency). `memory` prices the traffic between caches. The figures are typical of recent wide cores.

mod body;
mod chains;
mod compute;
mod memory;
mod ports;

use super::Machine;
use super::sizes::{Shape, Sizes};
use crate::affine::Var;
use crate::nest::{Access, Assumption, Claim, Loop, Nest, Reason, Statement, Tree};
use itertools::Itertools;
use smallvec::SmallVec;
use std::cell::Cell;

/// The share of the lesser of computing time and memory time that the greater fails to hide.
const EXPOSED: f64 = 0.35;

/// What the source pays in each iteration for the clamps, remainders or tests that became cases.
const CASE_CYCLES: f64 = 2.0;

/// One number for each iterator or each level.
type Numbers = SmallVec<[f64; 8]>;

pub struct Model<'a> {
    nest: &'a Nest,
    machine: &'a Machine,
    shapes: Vec<Shape>,
    /// By statement and access.
    addresses: Vec<Vec<Address>>,
    /// By statement.
    walks: Vec<Vec<memory::Walk>>,
    /// By array: the statements that use it.
    users: Vec<Vec<usize>>,
    /// Set while the source is priced.
    is_source: Cell<bool>,
}

/// An access's offset in numbers.
struct Address {
    start: f64,
    /// Bytes for a step of each iterator.
    strides: Numbers,
}

impl Address {
    fn of(nest: &Nest, statement: &Statement, access: &Access, sizes: &Sizes) -> Address {
        let at = |moved: Option<usize>| match &access.offset {
            // A scalar's buffer is laid out to suit, so only which iterators move it matters.
            _ if nest.is_scalar(access.array) => moved
                .filter(|&depth| depth < access.subscripts.len())
                .map_or(0.0, |depth| 1e3f64.powi(depth as i32)),
            Some(offset) => offset.evaluate(|var| {
                if var.is_param() { sizes.value(var) } else { f64::from(Some(var) == moved.map(Var::iter)) }
            }),
            None => 0.0,
        };
        let start = at(None);
        Address { start, strides: (0..statement.depth()).map(|depth| at(Some(depth)) - start).collect() }
    }
}

/// The time of work that takes `compute` cycles with its data at hand, and `memory` cycles to feed.
pub fn overlapped(compute: f64, memory: f64) -> f64 {
    compute.max(memory) + EXPOSED * compute.min(memory)
}

impl<'a> Model<'a> {
    pub fn new(nest: &'a Nest, machine: &'a Machine, sizes: Sizes) -> Model<'a> {
        let addresses = nest
            .statements
            .iter()
            .map(|s| s.accesses.iter().map(|access| Address::of(nest, s, access, &sizes)).collect_vec());
        let addresses = addresses.collect_vec();
        let walks = nest
            .statements
            .iter()
            .zip(&addresses)
            .map(|(statement, addresses)| memory::Walk::all(nest, statement, addresses));
        let users = (0..nest.arrays.len()).map(|array| nest.accesses_to(array).map(|(id, _)| id).collect());
        Model {
            nest,
            machine,
            walks: walks.collect(),
            addresses,
            users: users.collect(),
            shapes: sizes.shapes,
            is_source: Cell::new(false),
        }
    }

    /// Roughly the work of a statement, however it is scheduled.
    pub fn weight(&self, statement: usize) -> f64 {
        self.shapes[statement].count * self.nest.statements[statement].operations.len() as f64
    }

    pub fn busiest(&self) -> Option<usize> {
        (0..self.shapes.len()).max_by(|&a, &b| self.weight(a).total_cmp(&self.weight(b)))
    }

    pub fn extent(&self, statement: usize, depth: usize) -> f64 {
        self.shapes[statement].extents[depth]
    }

    /// The extent, if it is a constant of the source.
    pub fn fixed_extent(&self, statement: usize, depth: usize) -> Option<i64> {
        self.shapes[statement].is_fixed[depth].then(|| self.extent(statement, depth) as i64)
    }

    /// The cycles of the source's own loops, which lack what the run-time check establishes.
    pub fn source_cycles(&self, source: &[Tree]) -> f64 {
        self.is_source.set(true);
        let cycles = self.cycles(source, &[]);
        self.is_source.set(false);
        let by_cases = self.nest.statements.iter().zip(&self.shapes).filter(|(s, _)| self.goes_by_cases(s));
        cycles + CASE_CYCLES * by_cases.map(|(_, shape)| shape.count).sum::<f64>()
    }

    /// Whether LLVM's vectoriser would give up on a statement as the source has it: for an early exit, a size
    /// that is read again and again, a sum that stays in memory, or subscripts that go by cases.
    fn is_hindered(&self, statement: &Statement) -> bool {
        let is_obstacle = |assumption: &Assumption| match &assumption.claim {
            Claim::Touches(touch) => touch.is_fetch && !touch.apart_from.contains(&statement.target().array),
            _ => assumption.reason == Reason::NoExit,
        };
        // A sum that was moved out of a register is read and written on behalf of one and the same store.
        let is_in_memory =
            |access: &Access| access.reduction.is_some() && access.source != statement.target().source;
        self.is_source.get()
            && (self.nest.assumptions.iter().any(is_obstacle)
                || statement.accesses.iter().any(is_in_memory)
                || self.goes_by_cases(statement))
    }

    /// Whether the source gives the cell its value in another way in other iterations of its innermost loop.
    fn goes_by_cases(&self, statement: &Statement) -> bool {
        let (target, innermost) = (statement.target(), Var::iter(statement.depth().saturating_sub(1)));
        let ends = || statement.domain.iter().filter(|c| c.uses(innermost));
        let is_other_case = |other: &Statement| match other.target().source == target.source {
            true => ends().any(|end| other.domain.contains(&end.negated())),
            false => other.target().is_same_cell(target) && ends().any(|end| !other.domain.contains(end)),
        };
        let mut neighbours = self.nest.statements.iter().filter(|other| other.loops == statement.loops);
        target.source.is_some() && neighbours.any(is_other_case)
    }

    /// The cycles of all executions of `trees`, which stand inside `around`.
    pub fn cycles(&self, trees: &[Tree], around: &[&Loop]) -> f64 {
        overlapped(self.compute_cycles(trees, around), self.memory_cycles(trees, around))
    }
}
