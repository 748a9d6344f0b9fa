//! Reads a region of IR as a nest. Edits nothing, and knows nothing of schedules.
//!
//! The lifter is an optimist. It computes with ideal integers, takes sizes in memory to be constant and
//! early exits to be dead, and writes each such step down as an assumption for `Checks` to settle.

mod arms;
mod bounds;
mod conditions;
mod fetch;
mod holders;
mod inclusive;
mod indirect;
mod induction;
mod integers;
mod memory;
mod operands;
mod operations;
mod params;
mod region;
mod running;
mod statements;
mod strides;
mod symbolic;
mod temporaries;
mod walk;

pub use operations::function_name;
pub use params::ParamValue;
pub use region::{LoopBlocks, Region};

use crate::affine::{Set, Solver, System, Var};
use crate::analysis::{Flow, loops::LoopId};
use crate::ir::{Block, Layout, Type, Value};
use crate::nest::{Assumption, Cause, Nest, Refusal};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Limits on one nest, each well above what numeric code reaches.
const MAX_DEPTH: usize = 8;
const MAX_INSTRUCTIONS: usize = 4000;
const MAX_STATEMENTS: usize = 128;
const MAX_ACCESSES: usize = 768;
/// The longest chain of instructions that is followed, which also bounds recursion.
const MAX_CHAIN: usize = 256;
/// The most cases that one value, or pieces that one domain, may have.
const MAX_PIECES: usize = 27;

/// A nest, and the IR that its numbers stand for.
pub struct Lifted {
    pub nest: Nest,
    pub region: Region,
    pub params: Vec<ParamValue>,
    pub sources: Vec<Value>,
    pub types: Vec<Type>,
    /// By source loop; `None` for the loop implied by a `memset` or `memcpy`.
    pub loops: Vec<Option<LoopBlocks>>,
    /// The values used after the region, each with the scalar that holds it at the end.
    pub results: Vec<(Value, usize)>,
}

/// What one attempt learns for the next.
#[derive(Default)]
struct Lessons {
    params: params::Params,
    /// Loads that looked invariant, but are not or cannot be read ahead.
    varying: FxHashSet<Value>,
    /// Run-time strides that are taken to be one element.
    pinned: FxHashMap<Var, i64>,
    /// What each iteration is expected to add to a running counter; `None` if it turned out to be data.
    steps: FxHashMap<Value, Option<symbolic::Symbol>>,
    /// Whether the latest attempt added a lesson.
    has_news: bool,
}

impl Lessons {
    /// Ends an attempt that has learnt something. The user never sees this refusal.
    fn start_again(&mut self) -> Refusal {
        self.has_news = true;
        Cause::Internal.because("the loops must be read again")
    }
}

struct Lifter<'a> {
    flow: &'a Flow,
    solver: &'a Solver,
    layout: Layout,
    wanted: &'a [LoopId],
    lessons: &'a mut Lessons,
    nest: Nest,
    region: Region,
    sources: IndexSet<Value>,
    types: IndexSet<Type>,
    loops: Vec<induction::LiftedLoop>,
    places: FxHashMap<Block, walk::Place>,
    /// The loops that the walk is inside.
    open_loops: Vec<usize>,
    /// The loop that was entered last, and the domain for those of its blocks that are not reached yet.
    latest_loop: Option<LoopId>,
    open_domain: Set,
    trace: walk::Trace,
    memory: memory::Memory,
    symbols: FxHashMap<Value, Option<Rc<symbolic::Symbol>>>,
    invariants: FxHashMap<Value, Option<Var>>,
    /// The running counters whose steps this attempt is out to learn.
    probes: FxHashMap<Value, Var>,
    holders: holders::Holders,
    /// Present while the range of an indirect address is sought.
    unknowns: Option<indirect::Unknowns>,
    chain: usize,
}

/// Lifts the region that holds these sibling loops. `is_taken` marks the blocks of earlier regions.
pub fn lift(
    flow: &Flow,
    wanted: &[LoopId],
    is_taken: &dyn Fn(Block) -> bool,
    solver: &Solver,
) -> Result<Lifted, Refusal> {
    let entry = region::entry(flow, wanted)?;
    let mut lessons = Lessons::default();
    // Each attempt that asks for another has added a lesson, and there are finitely many.
    while !solver.is_exhausted() {
        let mut lifter = Lifter {
            flow,
            solver,
            layout: entry.function().module().layout(),
            wanted,
            lessons: &mut lessons,
            nest: Nest::default(),
            region: Region::at(entry),
            sources: IndexSet::new(),
            types: IndexSet::new(),
            loops: Vec::new(),
            places: FxHashMap::default(),
            open_loops: Vec::new(),
            latest_loop: None,
            open_domain: vec![System::new()],
            trace: walk::Trace::default(),
            memory: memory::Memory::default(),
            symbols: FxHashMap::default(),
            invariants: FxHashMap::default(),
            probes: FxHashMap::default(),
            holders: holders::Holders::default(),
            unknowns: None,
            chain: 0,
        };
        match lifter.attempt(is_taken) {
            Ok(results) => return Ok(lifter.finish(results)),
            Err(refusal) if !lifter.is_worth_repeating() => return Err(refusal),
            Err(_) => {}
        }
    }
    Err(Cause::Limit.because("the work budget ran out while reading the loops"))
}

impl Lifter<'_> {
    /// Returns the values that are used after the region, each with its scalar.
    fn attempt(&mut self, is_taken: &dyn Fn(Block) -> bool) -> Result<Vec<(Value, usize)>, Refusal> {
        self.walk_region(is_taken)?;
        self.pin_strides()?;
        self.find_holders();
        let results = self.build_statements()?;
        self.settle_memory()?;
        self.gather_context(is_taken);
        Ok(results)
    }

    /// After a failure. If no lesson explains it, the probes that were under way take the blame.
    fn is_worth_repeating(&mut self) -> bool {
        std::mem::take(&mut self.lessons.has_news) || {
            self.lessons.steps.extend(self.probes.keys().map(|&phi| (phi, None)));
            !self.probes.is_empty()
        }
    }

    /// The iterations in which `value` is computed, or more if the walk has not reached it.
    fn domain_of(&self, value: Value) -> &[System] {
        const EVERYWHERE: &[System] = &[System::new()];
        match value.block().and_then(|block| self.places.get(&block)) {
            Some(place) => &place.domain,
            None if self.latest_loop.is_some_and(|id| self.flow.defines(id, value)) => &self.open_domain,
            None => EVERYWHERE,
        }
    }

    /// The loops around a block that the walk has reached.
    fn loops_at(&self, block: Block) -> &[usize] {
        self.places.get(&block).map_or(&[], |place| &place.loops)
    }

    /// Records assumptions for each iteration of `domain`.
    fn assume(&mut self, needs: &[Assumption], domain: &[System]) {
        for (need, piece) in itertools::iproduct!(needs, domain) {
            let domain = piece.iter().chain(&need.domain).cloned().collect();
            let assumption = Assumption { domain, ..need.clone() };
            if !self.nest.assumptions.contains(&assumption) {
                self.nest.assumptions.push(assumption);
            }
        }
    }

    /// Whether the region computes `value`.
    fn is_inside(&self, value: Value) -> bool {
        value.block().is_some_and(|block| {
            self.places.contains_key(&block) || self.wanted.iter().any(|&id| self.flow.contains(id, block))
        })
    }

    /// Follows an operand, unless the chain is too long already.
    fn deeper<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.chain += 1;
        let result = if self.chain <= MAX_CHAIN { step(self) } else { None };
        self.chain -= 1;
        result
    }

    fn finish(mut self, results: Vec<(Value, usize)>) -> Lifted {
        (self.nest.params, self.nest.symbols) = (
            self.lessons.params.described.clone(),
            self.sources.iter().map(|&v| operations::symbol(v)).collect(),
        );
        self.nest.results = results.iter().map(|&(_, array)| array).collect();
        self.nest.find_shapes(true, self.solver);
        Lifted {
            nest: self.nest,
            region: self.region,
            params: self.lessons.params.values.clone(),
            sources: self.sources.into_iter().collect(),
            types: self.types.into_iter().collect(),
            loops: self.loops.into_iter().map(|lifted| lifted.blocks).collect(),
            results,
        }
    }
}
