//! Index-set splitting, for a loop whose only dependence passes through one of its iterations.
//!
//! ```text
//! for j in 0..n { a[j] += a[k] }   =>   for j in 0..k { a[j] += a[k] }
//!                                       a[k] += a[k]
//!                                       for j in k+1..n { a[j] += a[k] }
//! ```

use crate::affine::{Aff, Solver, System, Var};
use crate::nest::{Nest, Statement};

/// The nest with its statements cut at such iterations; `None` if it has none.
pub fn split_index_sets(nest: &Nest, solver: &Solver) -> Option<Nest> {
    let cuts: Vec<(&Statement, Aff)> =
        nest.statements.iter().filter_map(|s| Some((s, cut(nest, s, solver)?))).collect();
    if cuts.is_empty() {
        return None;
    }
    let statements = nest.statements.iter().flat_map(|statement| {
        let sides = match cuts.iter().find(|(cut, _)| cut.loops == statement.loops) {
            Some((_, gap)) => vec![vec![gap.negated()], gap.is_zero().to_vec(), vec![gap - 1]],
            None => vec![Vec::new()],
        };
        pieces(statement, &sides, solver)
    });
    Some(nest.rewritten("split", statements.collect()))
}

/// A copy of the statement for each of these disjoint sets in which it runs.
pub(super) fn pieces(statement: &Statement, sets: &[System], solver: &Solver) -> Vec<Statement> {
    let domains = solver.intersect(std::slice::from_ref(&statement.domain), sets);
    domains.iter().map(|domain| Statement { domain: solver.gist(domain, &[]), ..statement.clone() }).collect()
}

/// A form that is zero where the statement's last subscript meets that of a cell which its row reads throughout.
fn cut(nest: &Nest, statement: &Statement, solver: &Solver) -> Option<Aff> {
    let target = statement.target();
    let (position, rows) = target.subscripts.split_last().filter(|_| !nest.is_scalar(target.array))?;
    let (iterator, _) = position.terms().rfind(|&(var, c)| matches!(var, Var::Iter(_)) && c.abs() == 1)?;
    let neighbours = nest
        .statements
        .iter()
        .filter(|other| other.loops == statement.loops)
        .flat_map(|other| &other.accesses);
    let reads = neighbours
        .filter(|read| !read.is_write && read.array == target.array && read.subscripts.starts_with(rows));
    let gaps = reads.filter_map(|read| read.subscripts.last()).filter(|fixed| !fixed.uses(iterator));
    let mut gaps = gaps.map(|fixed| (position - fixed) * position.coefficient(iterator));
    gaps.find(|gap| !solver.is_empty(statement.domain.iter().chain(&gap.is_zero())))
}
