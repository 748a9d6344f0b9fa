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

use super::split::pieces;
use crate::affine::{Aff, Solver, System, Var};
use crate::nest::{Nest, Statement};
use itertools::Itertools;

/// The borders multiply the statements, and with them the time to plan.
const MAX_WINDOWS: usize = 2;

/// `None` if no window hangs over an edge.
pub fn peel_borders(nest: &Nest, solver: &Solver) -> Option<Nest> {
    let interiors = nest.statements.iter().map(|statement| interior(statement, solver)).collect_vec();
    if !(1..=MAX_WINDOWS).contains(&interiors.iter().flatten().count()) {
        return None;
    }
    let statements = nest.statements.iter().zip(interiors).flat_map(|(statement, interior)| {
        let Some(interior) = interior else { return vec![statement.clone()] };
        let mut sets = solver.subtract(&[System::new()], std::slice::from_ref(&interior));
        sets.push(interior);
        pieces(statement, &sets, solver)
    });
    Some(nest.rewritten("peel", statements.collect()))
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
