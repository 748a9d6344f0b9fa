//! Parts the borders, where a sliding window hangs over the edge of an array, from the interior.
//!
//! ```text
//! for x in 0..w                         for x in 0..w
//!   for d in -1..=1              =>       for d in -1..=1
//!     if 0 <= x+d < w                       if x == 0 && d >= 0 { .. }
//!       out[x] += in[x+d]                   if 0 < x < w-1 { out[x] += in[x+d] }
//!                                           if x == w-1 && d <= 0 { .. }
//! ```
//!
//! In the interior the window has the same bounds for every `x`, so neighbours can run in lockstep.

use super::degenerate::assume_size;
use super::split::pieces;
use crate::affine::{Aff, Solver, System, Var};
use crate::nest::{Nest, Statement};
use indexmap::IndexMap;
use itertools::Itertools;
use std::cmp::max_by_key;

/// The borders multiply the statements, and with them the time to plan.
const MAX_WINDOWS: usize = 2;

/// `None` if no window hangs over an edge.
pub fn peel_borders(nest: &Nest, solver: &Solver) -> Option<Nest> {
    // Clamped subscripts make several statements of one store. The one with the most edges is the middle.
    let store = |statement: &Statement| (statement.loops.clone(), statement.target().source);
    let mut interiors = IndexMap::new();
    for statement in &nest.statements {
        if let Some(interior) = interior(statement, solver) {
            let known: &mut System = interiors.entry(store(statement)).or_default();
            *known = max_by_key(interior, known.clone(), Vec::len);
        }
    }
    if !(1..=MAX_WINDOWS).contains(&interiors.len()) {
        return None;
    }
    let mut peeled = nest.rewritten("peel", nest.statements.clone());
    // Where there is no interior, opposite borders overlap and make further cases.
    for interior in interiors.values() {
        for has_room in solver.project(interior, Var::is_param)? {
            assume_size(&mut peeled, has_room, solver);
        }
    }
    let statements = peeled.statements.iter().flat_map(|statement| {
        let Some(interior) = interiors.get(&store(statement)) else { return vec![statement.clone()] };
        let mut sets = solver.subtract(&[System::new()], std::slice::from_ref(interior));
        sets.push(interior.clone());
        pieces(statement, &sets, solver)
    });
    Some(Nest { statements: statements.collect(), ..peeled })
}

/// The conditions on the written cell's iterators under which its whole window lies inside.
fn interior(statement: &Statement, solver: &Solver) -> Option<System> {
    let is_written = |var: Var| statement.target().subscripts.iter().any(|subscript| subscript.uses(var));
    let subscripts = || statement.accesses.iter().flat_map(|access| &access.subscripts);
    let for_whole_window = |edge: &Aff| {
        let (cell, window) = edge.vars().filter(|var| !var.is_param()).collect_tuple()?;
        let is_subscript = subscripts().any(|s| (s - edge).is_parametric() || (s + edge).is_parametric());
        let step = edge.coefficient(window);
        let end = statement
            .domain
            .iter()
            .find(|end| end.coefficient(window) == step.signum() && end.without(window).is_parametric())?;
        (is_subscript && is_written(cell) && !is_written(window)).then(|| edge - end * step.abs())
    };
    let interior = statement.domain.iter().filter_map(for_whole_window).sorted().collect_vec();
    let is_wide = |condition: &Aff| {
        solver.range(&statement.domain, condition).is_some_and(|range| range.max.is_none_or(|most| most > 0))
    };
    (!interior.is_empty() && interior.iter().all(is_wide)).then_some(interior)
}
