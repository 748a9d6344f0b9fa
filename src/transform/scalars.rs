//! Moves scalars into array cells that are free for them, so that they tie no statements together.
//!
//! ```text
//! s = 0                         c[i][j] = 0
//! for k { s += a[i][k] }   =>   for k { c[i][j] += a[i][k] }
//! c[i][j] = s
//! ```
//!
//! The same step undoes LICM's promotion, merges the phis of a sum that runs through several loops, and
//! lets a copy of a cell be read from the cell itself.

use crate::affine::{Aff, Solver, Var};
use crate::nest::{Access, Nest, Node, Statement, Work};
use itertools::Itertools;

/// Returns whether a scalar moved into memory, which relies on the arrays' subscripts.
pub fn simplify_scalars(nest: &mut Nest, solver: &Solver) -> bool {
    let mut has_moved = false;
    loop {
        remove_useless(nest);
        let found =
            nest.scalars().filter(|scalar| !nest.results.contains(scalar)).collect_vec().into_iter().rev();
        let Some((scalar, cell)) =
            found.filter_map(|scalar| Some((scalar, home_for(nest, scalar, solver)?))).next()
        else {
            return has_moved;
        };
        has_moved |= !nest.is_scalar(cell.array);
        for access in nest.statements.iter_mut().flat_map(|s| &mut s.accesses).filter(|a| a.array == scalar) {
            *access = Access { is_write: access.is_write, reduction: access.reduction, ..cell.clone() };
        }
    }
}

/// Drops copies of a cell to itself, and scalars that only their own statements read.
fn remove_useless(nest: &mut Nest) {
    nest.statements
        .retain(|statement| !statement.copied().is_some_and(|from| from.is_same_cell(statement.target())));
    loop {
        let may_set_errno = |s: &Statement| {
            s.operations.iter().any(|op| matches!(op.node, Node::Apply(_, Work::Root | Work::Slow)))
        };
        let is_needed = |statement: &Statement| {
            let array = statement.target().array;
            let mut readers = nest
                .accesses_to(array)
                .filter(|(_, access)| !access.is_write)
                .map(|(id, _)| &nest.statements[id]);
            !nest.is_scalar(array)
                || nest.results.contains(&array)
                || may_set_errno(statement)
                || readers.any(|reader| reader.target().array != array || may_set_errno(reader))
        };
        let needed = nest.statements.iter().map(is_needed).collect_vec();
        if !needed.contains(&false) {
            return;
        }
        let mut needed = needed.into_iter();
        nest.statements.retain(|_| needed.next().unwrap_or(true));
    }
}

/// The life of one scalar within one iteration of the loops around it.
struct Life<'a> {
    nest: &'a Nest,
    solver: &'a Solver,
    scalar: usize,
    rank: usize,
    users: Vec<usize>,
}

fn home_for(nest: &Nest, scalar: usize, solver: &Solver) -> Option<Access> {
    let (_, own) = nest.accesses_to(scalar).next()?;
    let users = nest.accesses_to(scalar).map(|(id, _)| id).dedup().collect_vec();
    let life = Life { nest, solver, scalar, rank: own.subscripts.len(), users };
    let fits = |cell: &&Access| cell.ty == own.ty && cell.offset.is_some() && cell.array != scalar;
    life.source_cell()
        .filter(fits)
        .or_else(|| life.users.iter().find_map(|&id| life.destination_cell(id).filter(fits)))
        .cloned()
}

impl<'a> Life<'a> {
    fn statement(&self, id: usize) -> &'a Statement {
        &self.nest.statements[id]
    }

    fn writers(&self) -> impl Iterator<Item = usize> + Clone {
        self.users.iter().copied().filter(|&id| self.statement(id).target().array == self.scalar)
    }

    /// The statements from the first user to the last, and whatever shares an inner loop with those.
    fn span(&self) -> impl Iterator<Item = usize> {
        let (first, last) = (self.users[0], self.users[self.users.len() - 1]);
        let shares_loop =
            move |id: usize, end: usize| self.statement(id).common_depth(self.statement(end)) > self.rank;
        (0..self.nest.statements.len()).filter(move |&id| {
            (first..=last).contains(&id) || shares_loop(id, first) || shares_loop(id, last)
        })
    }

    /// The accesses in the span that may touch `cell`, in an iteration in which the scalar is written.
    fn rivals(&self, cell: &'a Access) -> impl Iterator<Item = (usize, &'a Access)> {
        let accesses =
            self.span().flat_map(|id| self.statement(id).accesses.iter().map(move |access| (id, access)));
        accesses.filter(move |&(id, other)| {
            let meeting = Access::overlap((&cell.subscripts, cell.width), (&other.subscripts, other.width));
            let is_possible = |writer: usize| {
                !self.solver.is_empty(
                    self.outer_domain(writer).iter().chain(&meeting).chain(&self.statement(id).domain),
                )
            };
            other.array == cell.array && self.writers().any(is_possible)
        })
    }

    /// At least the iterations of the outer loops in which a statement runs.
    fn outer_domain(&self, id: usize) -> Vec<Aff> {
        self.solver.project(&self.statement(id).domain, |var| var < Var::iter(self.rank)).unwrap_or_default()
    }

    /// The cell that the scalar merely copies, if that keeps its value.
    fn source_cell(&self) -> Option<&'a Access> {
        let writer = self.statement(self.writers().exactly_one().ok()?);
        let cell = writer.copied().filter(|_| writer.depth() == self.rank)?;
        self.rivals(cell).all(|(_, other)| !other.is_write).then_some(cell)
    }

    /// The cell that statement `last` computes from the scalar, if nothing needs that cell until then.
    fn destination_cell(&self, last: usize) -> Option<&'a Access> {
        let (statement, first) = (self.statement(last), self.statement(self.users[0]));
        let cell = statement.target();
        let is_copy = statement.copied().is_some();
        let is_accumulator = self.writers().any(|id| self.statement(id).depth() > self.rank);
        let starts_as_cell =
            first.depth() == self.rank && first.copied().is_some_and(|from| from.is_same_cell(cell));
        // A cell that all iterations share would order them, which the scalar does not.
        let is_own = !self.nest.is_scalar(cell.array)
            && (0..self.rank).all(|d| cell.subscripts.iter().any(|s| s.uses(Var::iter(d))));
        let is_suitable = statement.depth() == self.rank
            && statement.store().guard.is_none()
            && self.writers().all(|id| id < last)
            && (is_copy || (is_accumulator && self.users.last() == Some(&last)))
            && (is_own || starts_as_cell);
        let is_covered = |id| {
            self.solver.subtract(&[self.outer_domain(id)], std::slice::from_ref(&statement.domain)).is_empty()
        };
        let is_harmless = |(id, other): (usize, &Access)| match other.is_write {
            true => id == last,
            false => id > last || (id == self.users[0] && first.depth() == self.rank),
        };
        (is_suitable && self.writers().all(is_covered) && self.rivals(cell).all(is_harmless)).then_some(cell)
    }
}
