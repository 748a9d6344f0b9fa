//! Pairs of statement instances that touch one cell, in source coordinates.

use super::{Access, Nest};
use crate::affine::{Aff, Solver, System, Var};
use itertools::Itertools;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum DependenceKind {
    /// A read, then a write.
    Anti,
    /// Two writes.
    Output,
    /// A write, then a read.
    Flow,
}

#[derive(Clone, Debug)]
pub struct Dependence {
    /// The statement that runs first; its iterators are `Var::Iter`.
    pub source: usize,
    /// The statement that runs later; its iterators are `Var::Twin`.
    pub target: usize,
    /// One pair of accesses behind it, for messages.
    pub accesses: (usize, usize),
    /// The strongest kind among the pairs of accesses that give this system.
    pub kind: DependenceKind,
    pub system: System,
    /// It only orders the terms of a reduction that may be reassociated.
    pub is_relaxed: bool,
    pub is_through_scalar: bool,
}

impl Dependence {
    /// How much later the target comes, given each statement's place along some loop.
    pub fn distance(source_row: &Aff, target_row: &Aff) -> Aff {
        target_row.twin() - source_row
    }
}

impl Nest {
    /// One dependence for each distinct overlap and each source loop that can carry it.
    pub fn dependences(&self, solver: &Solver) -> Vec<Dependence> {
        let mut all = Vec::new();
        for (source, target) in (0..self.statements.len()).cartesian_product(0..self.statements.len()) {
            if source < target || self.statements[source].common_depth(&self.statements[target]) > 0 {
                for overlap in self.overlaps(source, target) {
                    let ordered = self.in_order(source, target, overlap.system.clone(), solver);
                    all.extend(ordered.into_iter().map(|system| Dependence { system, ..overlap }));
                }
            }
        }
        all
    }

    /// Of some pairs of instances, those whose source runs first: a system for each loop that can tell
    /// them apart, and one for none.
    pub fn in_order(&self, source: usize, target: usize, mut pairs: System, solver: &Solver) -> Vec<System> {
        let (first, second) = (&self.statements[source], &self.statements[target]);
        pairs.extend(first.domain.iter().cloned().chain(second.domain.iter().map(Aff::twin)));
        let mut ordered = Vec::new();
        for level in 0..first.common_depth(second) {
            let gap = Var::Twin(level as u16) - Var::iter(level);
            match solver.range(&pairs, &gap) {
                None => break,
                Some(range) if range.max.is_none_or(|most| most > 0) => {
                    ordered.push(pairs.iter().cloned().chain([&gap - 1]).collect());
                }
                Some(_) => {}
            }
            pairs.extend(gap.is_zero());
        }
        if source < target {
            ordered.push(pairs);
        }
        ordered.retain(|system| !solver.is_empty(system));
        ordered
    }

    /// The distinct conditions under which an access of `source` meets one of `target`.
    fn overlaps(&self, source: usize, target: usize) -> Vec<Dependence> {
        let numbered = |id: usize| self.statements[id].accesses.iter().enumerate();
        let (mut found, mut seen) = (Vec::<Dependence>::new(), FxHashMap::default());
        for ((from, a), (to, b)) in numbered(source).cartesian_product(numbered(target)) {
            let Some(kind) = conflict(a, b) else { continue };
            let system = a.meets_twin(b);
            let is_relaxed = a.commutes_with(b);
            let is_through_scalar = self.is_scalar(a.array);
            let index = *seen.entry((system.clone(), is_relaxed, is_through_scalar)).or_insert(found.len());
            let accesses = (from, to);
            let dependence =
                Dependence { source, target, accesses, kind, system, is_relaxed, is_through_scalar };
            match found.get_mut(index) {
                Some(known) if known.kind < kind => *known = dependence,
                Some(_) => {}
                None => found.push(dependence),
            }
        }
        found
    }
}

fn conflict(first: &Access, second: &Access) -> Option<DependenceKind> {
    match (first.is_write, second.is_write) {
        _ if first.array != second.array => None,
        (true, false) => Some(DependenceKind::Flow),
        (true, true) => Some(DependenceKind::Output),
        (false, true) => Some(DependenceKind::Anti),
        (false, false) => None,
    }
}
