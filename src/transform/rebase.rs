//! Counts a window from the cell that it belongs to, where the source counts it from the start of the array.
//!
//! ```text
//! for i, for j in i-w..i { m[i] += x[j] }    =>    for i, for d in -w..0 { m[i] += x[i + d] }
//! ```
//!
//! The order stays as it is. The window then has the same bounds for every cell, so neighbours can run in lockstep.

use super::recount::in_levels;
use crate::affine::{Aff, Var};
use crate::nest::{Access, Nest, Statement};
use itertools::Itertools;

/// `None` if the deepest statement has no such window.
pub fn rebase_windows(nest: &Nest) -> Option<Nest> {
    let leader = nest.statements.iter().max_by_key(|statement| statement.depth())?;
    let windows = (0..leader.depth()).filter_map(|depth| Some((depth, window(leader, depth)?))).collect_vec();
    if windows.is_empty() {
        return None;
    }
    let level = |depth: usize| Aff::from(Var::Level(depth as _));
    let statements = nest.statements.iter().map(|statement| {
        let mut old = (0..statement.depth()).map(level).collect_vec();
        for &(depth, (cell, step)) in
            windows.iter().filter(|(depth, _)| *depth < statement.common_depth(leader))
        {
            old[depth].add_multiple(step, &level(cell));
        }
        in_levels(nest, statement, &old)
    });
    let mut rebased = nest.rewritten("rebase", statements.collect());
    for (depth, (cell, _)) in windows {
        rebased.loops[leader.loops[depth]].name += &format!("_from_{}", nest.loops[leader.loops[cell]].name);
    }
    Some(Nest { original: Some(nest.clone().into()), ..rebased })
}

/// The counter of the written cell with which both ends of a loop move, and by how much for each step.
fn window(statement: &Statement, depth: usize) -> Option<(usize, i64)> {
    let uses = |access: &Access, depth| access.subscripts.iter().position(|s| s.uses(Var::iter(depth)));
    let ends = |var, side| statement.domain.iter().filter(move |end| end.coefficient(var) == side);
    let own = Var::iter(depth);
    ends(own, 1).cartesian_product(ends(own, -1)).find_map(|(lower, upper)| {
        let (width, start) = (lower + upper, lower.without(own));
        let (counter, factor) = start.terms().filter(|(var, _)| !var.is_param()).exactly_one().ok()?;
        let cell = (0..depth).find(|&cell| Var::iter(cell) == counter)?;
        // Ends as far apart as those of the cell's own loop are the edges of the array.
        let is_whole = ends(counter, -1)
            .filter(|end| end.without(counter).is_parametric())
            .any(|end| end.vars().any(|size| end.coefficient(size) > 0 && width.uses(size)));
        // Counted in this way, a band of a matrix would be walked along its diagonals.
        let is_band =
            statement.accesses.iter().any(|a| uses(a, depth).zip(uses(a, cell)).is_some_and(|(a, b)| a != b));
        let is_summed = uses(statement.target(), depth).is_none() && uses(statement.target(), cell).is_some();
        (width.is_parametric() && is_summed && !is_whole && !is_band).then_some((cell, -factor))
    })
}
