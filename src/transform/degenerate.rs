//! Leaves to the original loops the sizes for which a nest has statements of their own.
//!
//! ```text
//! if n <= 0 { S }; for i in 0..n { T }   =>   assume n >= 1; for i in 0..n { T }
//! ```
//!
//! Such statements come from clamped subscripts, and from LLVM's threading of loop guards. They never run
//! in a call that is worth rebuilding, but they cost planning time and tie other statements together.

use crate::affine::{Aff, Solver, System};
use crate::nest::{Assumption, Claim, Nest, Reason};
use itertools::Itertools;

/// The largest size that is given up.
const DEGENERATE: i64 = 1;

pub fn drop_degenerate_sizes(nest: &mut Nest, solver: &Solver) {
    let bounds = nest.statements.iter().flat_map(|statement| &statement.domain);
    let limits = bounds.filter_map(|bound| {
        let (params, iterators): (Vec<_>, Vec<_>) = bound.terms().partition(|(var, _)| var.is_param());
        matches!((&params[..], &iterators[..]), ([(_, 1)], [(_, -1)])).then(|| params[0].0)
    });
    for size in limits.unique().collect_vec() {
        let most = |domain: &System| solver.range(domain, &size.into())?.max;
        let mosts = nest.statements.iter().map(|statement| most(&statement.domain)).collect_vec();
        let given_up = mosts.iter().flatten().filter(|most| (-DEGENERATE..=DEGENERATE).contains(most)).max();
        let Some(is_larger): Option<Aff> = given_up.map(|&most| size - (most + 1)) else { continue };
        let survives = |domain: &System| !solver.is_empty(domain.iter().chain([&is_larger]));
        let depth = nest.statements.iter().map(|statement| statement.depth()).max();
        if nest
            .statements
            .iter()
            .any(|statement| Some(statement.depth()) == depth && survives(&statement.domain))
        {
            assume_size(nest, is_larger, solver);
        }
    }
}

/// Narrows the nest to the sizes for which a form is not negative, and has that tested.
pub(super) fn assume_size(nest: &mut Nest, is_large: Aff, solver: &Solver) {
    nest.statements.retain(|statement| !solver.is_empty(statement.domain.iter().chain([&is_large])));
    for domain in nest.statements.iter_mut().map(|statement| &mut statement.domain) {
        domain.push(is_large.clone());
        *domain = solver.gist(domain, &[]);
    }
    let claim = Claim::NonNegative((&is_large).into());
    nest.assumptions.push(Assumption { reason: Reason::Size, claim, domain: System::new() });
}
