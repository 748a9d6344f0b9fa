//! Makes the subscripts of the written cell the counters of the loops, where they are sums of counters.
//!
//! ```text
//! for i, j { c[i + j] += a[i] * b[j] }    =>    for s, for j down { c[s] += a[s - j] * b[j] }
//! for len, i { t[i][i + len] = .. }       =>    for i down, for s { t[i][s] = .. }
//! ```
//!
//! The search only permutes and skews the source's counters, so it could not keep such a cell in a register,
//! nor walk along its row. The result is a nest like any other, whose own order meets the old dependences.

use crate::affine::{Aff, Poly, Solver, Var};
use crate::nest::{Nest, Node, Schedule, SourceLoop, Statement, Tree, invert, is_legal};
use itertools::Itertools;
use std::ops::Range;

/// Each loop may run either way, so the orders to try double with each.
const MAX_LOOPS: usize = 5;

/// `None` if the deepest statement writes by plain counters, or if no such order is legal.
pub fn recount(nest: &Nest, solver: &Solver) -> Option<Nest> {
    let leader = nest.statements.iter().max_by_key(|statement| statement.depth())?;
    let (depths, counters) = counters(leader)?;
    let members = (0..nest.statements.len())
        .filter(|&id| nest.statements[id].common_depth(leader) > depths.start)
        .collect_vec();
    // A scalar that lives through some of these loops and not others would change its meaning.
    let is_inside = |&id: &usize| {
        let mut scalars = nest.statements[id].accesses.iter().filter(|access| nest.is_scalar(access.array));
        nest.statements[id].common_depth(leader) >= depths.end
            && scalars.all(|access| !(depths.start + 1..depths.end).contains(&access.subscripts.len()))
    };
    if !members.iter().all(is_inside) {
        return None;
    }
    let dependences = nest.dependences(solver);
    let directions = depths.clone().map(|_| [1, -1]).multi_cartesian_product();
    let (signs, schedule) =
        directions.sorted_by_key(|signs| -signs.iter().sum::<i64>()).find_map(|signs| {
            let rows = counters.iter().zip(&signs).map(|(counter, &sign)| counter * sign).collect_vec();
            let schedule = with_rows(nest.source_schedule(), members[0], depths.start, &rows);
            is_legal(&schedule, dependences.iter(), solver).then_some((signs, schedule))
        })?;

    let statements = nest.statements.iter().enumerate().map(|(id, statement)| {
        Some(in_levels(nest, statement, &invert(Tree::path(&schedule, id), id, statement.depth())?))
    });
    let mut recounted = nest.rewritten("recount", statements.collect::<Option<_>>()?);
    for ((depth, counter), sign) in depths.zip(&counters).zip(signs) {
        let parts =
            (0..leader.depth()).filter(|&d| counter.uses(Var::iter(d))).map(|d| &nest.loops[leader.loops[d]]);
        let is_negated = parts.clone().exactly_one().is_ok_and(|only| only.counts_down);
        recounted.loops[leader.loops[depth]] = SourceLoop {
            name: parts.map(|part| &part.name).join("_"),
            counts_down: is_negated != (sign < 0),
        };
    }
    Some(Nest { original: Some(nest.clone().into()), ..recounted })
}

/// The loops to replace, and what each is to count.
fn counters(leader: &Statement) -> Option<(Range<usize>, Vec<Aff>)> {
    let depths = |form: &Aff| (0..leader.depth()).filter(|&depth| form.uses(Var::iter(depth))).collect_vec();
    let subscripts = leader.target().subscripts.iter().filter(|s| !s.is_parametric()).collect_vec();
    let sums = subscripts.iter().map(|subscript| depths(subscript)).filter(|depths| depths.len() > 1);
    let (first, last) =
        sums.flatten().minmax().into_option().filter(|(first, last)| last - first < MAX_LOOPS)?;
    let subscripts =
        subscripts.into_iter().filter(|s| depths(s).iter().all(|d| (first..=last).contains(d))).collect_vec();

    // Each subscript takes the place of a counter that it moves in step with: its own, or else the outermost.
    let mut taken = Vec::new();
    for subscript in subscripts.iter().sorted_by_key(|subscript| depths(subscript).len()) {
        let is_free =
            |&depth: &usize| subscript.coefficient(Var::iter(depth)).abs() == 1 && !taken.contains(&depth);
        taken.push((first..=last).find(is_free)?);
    }
    let mut counters = (first..=last).map(|depth| Aff::from(Var::iter(depth))).collect_vec();
    for (depth, subscript) in taken.into_iter().sorted().zip(subscripts) {
        counters[depth - first] = match depths(subscript)[..] {
            [only] => Var::iter(only).into(),
            _ => subscript.clone(),
        };
    }
    Some((first..last + 1, counters))
}

/// Gives these rows to the loops around a statement, from `depth` on.
fn with_rows(mut schedule: Schedule, id: usize, depth: usize, rows: &[Aff]) -> Schedule {
    let mut trees = &mut schedule;
    for level in 0..depth + rows.len() {
        let Some(Tree::Loop(outer)) = trees.iter_mut().find(|tree| tree.holds(id)) else {
            unreachable!("a loop at each depth")
        };
        if level >= depth {
            outer.rows.iter_mut().for_each(|(_, row)| row.clone_from(&rows[level - depth]));
        }
        trees = &mut outer.body;
    }
    schedule
}

/// The statement with the levels of a schedule as its iterators, given its old ones in terms of those.
pub(super) fn in_levels(nest: &Nest, statement: &Statement, old: &[Aff]) -> Statement {
    let as_iterator = |var| if let Var::Level(level) = var { Some(Var::Iter(level).into()) } else { None };
    let value = |var| {
        if let Var::Iter(depth) = var { Some(old[usize::from(depth)].substitute(as_iterator)) } else { None }
    };
    let in_form = |form: &mut Aff| *form = form.substitute(value);
    let in_poly = |poly: &mut Poly| *poly = poly.substitute(|var| value(var).map(|form| (&form).into()));
    let mut statement = statement.clone();
    statement.domain.iter_mut().for_each(in_form);
    for access in statement.accesses.iter_mut().filter(|access| !nest.is_scalar(access.array)) {
        access.subscripts.iter_mut().for_each(in_form);
        access.offset.iter_mut().for_each(in_poly);
    }
    for operation in &mut statement.operations {
        if let Node::Index(index) = &mut operation.node {
            in_poly(index);
        }
    }
    statement
}
