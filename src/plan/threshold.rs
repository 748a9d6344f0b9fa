//! The size below which the source's own loops are left to run.

use super::Machine;
use super::cost::Model;
use super::sizes::Domains;
use crate::affine::{Aff, Poly, System, Var};
use crate::nest::{Assumption, Claim, Nest, Reason, Tree};
use itertools::Itertools;

/// The cycles of a typical run-time check and of setting up the new loops.
const ENTRY_CYCLES: f64 = 150.0;
/// The lengths that are tried, for one parameter alone and for all at once.
const LENGTHS: [f64; 16] = [
    2.0, 3.0, 4.0, 8.0, 12.0, 16.0, 24.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 4096.0, 32768.0, 262144.0,
];
/// A nest that is shorter than these in every direction is not worth a check.
const SIDES: &[f64] = LENGTHS.split_at(2).1;

/// Conditions on the parameters under which `schedule` is expected to beat the source.
pub fn size_conditions(
    nest: &Nest,
    domains: &Domains,
    machine: &Machine,
    schedules: (&[Tree], &[Tree]),
    busiest: usize,
) -> Vec<Assumption> {
    let (source, schedule) = schedules;
    let gain = |limit: &dyn Fn(Var) -> f64| {
        let model = Model::new(nest, machine, domains.sizes(limit, false));
        model.source_cycles(source) / (model.cycles(schedule, &[]) + ENTRY_CYCLES)
    };
    let side =
        SIDES.get(SIDES.partition_point(|&side| gain(&|_| side) < 1.0)).copied().unwrap_or(f64::INFINITY);
    let sizes = domains.sizes(|_| side, false);
    let (mut work, mut least_work, mut claims) = (Poly::from(1), 1.0, Vec::new());
    let loops = nest.statements[busiest].loops.iter().enumerate();
    let extents = loops.filter_map(|(depth, &index)| Some((depth, domains.extents[index].as_ref()?)));
    for (depth, extent) in extents.filter(|(_, extent)| extent.as_constant().is_none()) {
        let (there, loops) = (sizes.shapes[busiest].extents[depth], Tree::path(schedule, busiest));
        let lanes = loops
            .filter(|outer| outer.kind.is_lockstep() && outer.axis(busiest) == Some(depth))
            .map(|outer| outer.kind.span() / outer.kind.copies());
        claims.push(Poly::from(&(extent - lanes.max().unwrap_or(1).min(there as i64))));
        // Loops that index nothing do not make the data larger, but the work; three sizes say enough.
        if work.degree() < 3 {
            (work, least_work) = (&work * &extent.into(), least_work * there);
        }
    }
    // A nest can be large and still too thin in one direction.
    for (param, guess) in domains.guesses() {
        let loses_at = |&length: &f64| {
            length < guess && gain(&|var| if var == param { length } else { f64::INFINITY }) < 1.0
        };
        if loses_at(&LENGTHS[0]) {
            let least =
                LENGTHS.get(LENGTHS.partition_point(loses_at)).map_or(guess, |length| length.min(guess));
            claims.push(Poly::from(param) + -(least as i128));
        }
    }
    if work.degree() > 0 {
        claims.push(work + -(least_work as i128 / if side > 64.0 { 2 } else { 1 }));
    }
    let is_testable = |claim: &Poly| {
        claim.degree() > 1 || claim.as_affine().is_some_and(|form: Aff| form.as_constant().is_none())
    };
    let claims = claims.into_iter().filter(is_testable).unique();
    // The strictest first, so that it proves the others.
    let claims = claims.sorted_by_key(|claim| (claim.degree(), claim.constant()));
    claims
        .map(|claim| Assumption {
            reason: Reason::Size,
            claim: Claim::NonNegative(claim),
            domain: System::new(),
        })
        .collect()
}
