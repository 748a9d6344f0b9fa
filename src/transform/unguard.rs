//! Takes the guards off accesses to cells that the nest touches in any case.
//!
//! ```text
//! c[i] = 0; for j { if a[j] < a[i]: c[i] += 1 }    =>    c[i] = 0; for j { c[i] = a[j] < a[i] ? c[i] + 1 : c[i] }
//! ```
//!
//! A guarded access needs a mask or a branch, and keeps its cell out of registers. A load from a cell that is
//! read or written anyway cannot fault, and a store to one that is written anyway adds no race.

use super::split::pieces;
use crate::affine::{Aff, Poly, Solver, System, Var};
use crate::nest::{Access, Nest, Node, Operation, Statement};
use itertools::Itertools;

/// Drops each guard that is needless in all the iterations of its statement.
pub fn drop_guards(nest: &mut Nest, solver: &Solver) {
    for id in 0..nest.statements.len() {
        let statement = &nest.statements[id];
        let is_needless = |access: &Access| {
            nest.statements.iter().flat_map(|other| safe_iterations(statement, access, other)).any(|safe| {
                !solver.is_exhausted() && safe.iter().all(|bound| solver.implies(&statement.domain, bound))
            })
        };
        let needless =
            guarded(statement).filter(|(_, access)| is_needless(access)).map(|(at, _)| at).collect_vec();
        needless.into_iter().for_each(|at| unguard(&mut nest.statements[id], at));
    }
}

/// Parts the borders from a table whose cells read their neighbours under a guard: inside, it needs none.
pub fn unguard_interior(nest: &Nest, solver: &Solver) -> Option<Nest> {
    let (id, statement) =
        nest.statements.iter().enumerate().max_by_key(|(_, statement)| statement.depth())?;
    let mut interior = statement.clone();
    for (at, access) in guarded(statement) {
        if let Some(safe) = safe_iterations(statement, access, statement).next() {
            interior.domain.extend(safe);
            unguard(&mut interior, at);
        }
    }
    if interior.operations == statement.operations || solver.is_empty(&interior.domain) {
        return None;
    }
    interior.domain = solver.gist(&interior.domain, &[]);
    let borders = solver.subtract(std::slice::from_ref(&statement.domain), &[interior.domain.clone()]);
    let mut statements = nest.statements.clone();
    statements.splice(id..=id, pieces(statement, &borders, solver).into_iter().chain([interior]));
    Some(nest.rewritten("unguard", statements))
}

/// The loads and the store, each with its position.
fn accesses(statement: &Statement) -> impl Iterator<Item = (usize, &Access)> {
    statement.operations.iter().enumerate().filter_map(|(at, operation)| match operation.node {
        Node::Load(access) | Node::Store(access) => Some((at, &statement.accesses[access])),
        _ => None,
    })
}

fn guarded(statement: &Statement) -> impl Iterator<Item = (usize, &Access)> {
    accesses(statement).filter(|&(at, _)| statement.operations[at].guard.is_some())
}

/// Sets of iterations of `statement` in which `access` goes to a cell that `other` is sure to touch as well.
fn safe_iterations(
    statement: &Statement,
    access: &Access,
    other: &Statement,
) -> impl Iterator<Item = System> {
    let sure = accesses(other).filter(move |&(at, sure)| {
        other.operations[at].guard.is_none()
            && (sure.array, sure.ty) == (access.array, access.ty)
            && (sure.is_write || !access.is_write)
    });
    sure.filter_map(move |(_, sure)| {
        // The iteration of `other` is guessed from the subscripts, and then the addresses are compared.
        let solve = |depth: usize| {
            let iterator = Var::iter(depth);
            let mut pairs = sure.subscripts.iter().zip(&access.subscripts);
            let solved = pairs.find_map(|(theirs, own)| {
                let (step, rest) = (theirs.coefficient(iterator), theirs.without(iterator));
                (step.abs() == 1 && rest.is_parametric()).then(|| (own - &rest) * step)
            });
            solved.or((depth < statement.common_depth(other)).then(|| iterator.into()))
        };
        let iteration: Vec<Aff> = (0..other.depth()).map(solve).collect::<Option<_>>()?;
        let value =
            |var| if let Var::Iter(depth) = var { Some(&iteration[usize::from(depth)]) } else { None };
        let address = sure.offset.as_ref()?.substitute(|var| value(var).map(Poly::from));
        let bounds = other.domain.iter().map(|bound| bound.substitute(|var| value(var).cloned()));
        (Some(address) == access.offset).then(|| bounds.collect())
    })
}

/// A store then puts back what the cell holds, where it did nothing before.
fn unguard(statement: &mut Statement, at: usize) {
    let guard = statement.operations[at].guard.take();
    let (Node::Store(_), Some(guard)) = (&statement.operations[at].node, guard) else { return };
    let cell = statement.target().clone();
    let read = statement.add_access(Access { is_write: false, ..cell.clone() });
    let mut store = statement.operations.remove(at);
    let mut add = |node, inputs: &[usize]| {
        statement.add_operation(Operation { node, ty: cell.ty, inputs: inputs.into(), guard: None })
    };
    let old = add(Node::Load(read), &[]);
    store.inputs[0] = add(Node::Select, &[guard, store.inputs[0], old]);
    statement.operations.push(store);
}
