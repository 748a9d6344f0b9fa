//! The one judge of schedules. A schedule is legal when:
//!
//! 1. it runs each statement once, under loops that pick out each instance;
//! 2. no dependence runs backwards along a loop, among the pairs that outer loops leave together;
//! 3. pairs that stay together to the end are in the order of their statements; and
//! 4. no lane of a vector needs what another lane of the same vector writes.
//!
//! Tiles and lockstep groups are judged wherever they might start, so lowering may regroup them.

use super::{
    Cause, Class, Dependence, DependenceKind, Loop, LoopKind, Nest, Refusal, Schedule, Tree, invert,
};
use crate::affine::{Aff, Feasibility, Solver, System};

/// The most copies of one statement. Lowering compares each copy with every other.
const MAX_COPIES: i64 = 512;

/// A schedule that passed. Lowering accepts nothing else.
pub struct Legal(Schedule);

impl Legal {
    pub fn check(
        nest: &Nest,
        schedule: Schedule,
        all: &[Dependence],
        solver: &Solver,
    ) -> Result<Legal, Refusal> {
        for id in 0..nest.statements.len() {
            check_placement(nest, &schedule, id)?;
        }
        for dependence in all {
            if let Some(pairs) = broken_pairs(&schedule, dependence, solver) {
                let example = match solver.feasibility(&pairs) {
                    Feasibility::Witness(point) => nest.describe_pair(dependence, &point),
                    _ => String::new(),
                };
                let broken = nest.describe_dependence(dependence, solver);
                return Err(
                    Cause::Dependence.because(format!("the schedule would break the {broken}{example}"))
                );
            }
        }
        Ok(Legal(schedule))
    }

    pub fn schedule(&self) -> &[Tree] {
        &self.0
    }
}

/// Conditions 2 to 4 for part of a schedule, given the dependences that are left inside it.
pub fn is_legal<'a>(part: &[Tree], mut left: impl Iterator<Item = &'a Dependence>, solver: &Solver) -> bool {
    left.all(|dependence| broken_pairs(part, dependence, solver).is_none())
}

pub(super) fn check_placement(nest: &Nest, schedule: &[Tree], id: usize) -> Result<(), Refusal> {
    let refuse = |what: &str| Err(Cause::Schedule.because(format!("S{id} {what}")));
    let path = Tree::path(schedule, id);
    let mut sequences = [schedule].into_iter().chain(path.clone().map(|outer| &outer.body[..]));
    if sequences.any(|trees| trees.iter().filter(|tree| tree.holds(id)).count() != 1) {
        return refuse("must appear exactly once");
    }
    let has_aggregate = || nest.statements[id].operations.iter().any(|op| op.ty.class == Class::Aggregate);
    match path.clone().filter(|outer| outer.kind.is_vector()).count() {
        1 if has_aggregate() => return refuse("computes with a struct or array, which no vector can hold"),
        2.. => return refuse("is inside two vector loops"),
        _ => {}
    }
    if Loop::copies_under(path.clone()) > MAX_COPIES {
        return refuse(&format!("would be written out more than {MAX_COPIES} times"));
    }
    if path.clone().any(|outer| matches!(outer.kind, LoopKind::Unroll(_)) && !outer.is_innermost()) {
        return refuse("is inside an unrolled loop that is not innermost");
    }
    match invert(path, id, nest.statements[id].depth()) {
        Some(_) => Ok(()),
        None => refuse("needs a loop for each of its counters"),
    }
}

/// The pairs of instances that the schedule may run in the wrong order, unless there is proof of none.
fn broken_pairs(mut sequence: &[Tree], dependence: &Dependence, solver: &Solver) -> Option<System> {
    let Dependence { source, target, .. } = *dependence;
    let mut together = dependence.system.clone();
    // Pairs in different lanes of one vector, and in the same lane of every jammed loop.
    let (mut across_lanes, mut same_copy) = (None, System::new());
    let possible = |pairs: System| {
        (!solver.is_empty(&pairs) && solver.feasibility(&pairs) != Feasibility::Empty).then_some(pairs)
    };
    loop {
        let position = |id| sequence.iter().position(|tree| tree.holds(id));
        let (first, second) = (position(source)?, position(target)?);
        match &sequence[first] {
            _ if first < second => return None,
            _ if first > second => return possible(together).filter(|_| !dependence.is_relaxed),
            Tree::Statement(_) => {
                together.push(across_lanes.filter(|_| dependence.kind != DependenceKind::Anti)?);
                together.extend(same_copy);
                return possible(together);
            }
            Tree::Loop(outer) => {
                let distance = Dependence::distance(&outer[source], &outer[target]);
                if !dependence.is_relaxed {
                    let backwards = together.iter().cloned().chain([distance.negated()]).collect();
                    if let Some(pairs) = possible(backwards) {
                        return Some(pairs);
                    }
                }
                let reach = outer.kind.span() - 1;
                together
                    .extend([-&distance + reach, &distance + if dependence.is_relaxed { reach } else { 0 }]);
                match outer.kind {
                    // The terms of a reduction may come in any order, but never side by side.
                    LoopKind::Vector { .. } if dependence.is_relaxed => {
                        let moves =
                            !solver.implies(&together, &distance) || !solver.implies(&together, &-&distance);
                        across_lanes = moves.then(Aff::default);
                    }
                    LoopKind::Vector { .. } => across_lanes = Some(&distance - 1),
                    LoopKind::Jam(_) => same_copy.extend(distance.is_zero()),
                    _ if reach == 0 && solver.is_empty(&together) => return None,
                    _ => {}
                }
                sequence = &outer.body;
            }
        }
    }
}
