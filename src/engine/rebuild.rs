//! One nest from its lifted form to code that is ready to emit. Touches no IR.

use super::{Refusal, Transformed};
use crate::affine::Solver;
use crate::analysis::Flow;
use crate::lift::Lifted;
use crate::lower::{Program, lower};
use crate::nest::{Cause, Checks, Dependence, Legal, Nest, Reason, Schedule, Step, Tree, is_legal};
use crate::plan::{Goal, Plan, Settings, plan};
use crate::transform::{
    contract, drop_degenerate_sizes, drop_guards, peel_borders, rebase_windows, recount, simplify_scalars,
    split_index_sets, transform_names, unguard_interior,
};
use itertools::Itertools;

pub struct Rebuilt {
    pub checks: Checks,
    pub program: Program,
    legal: Legal,
}

/// A rewritten nest must beat a simpler form by this factor.
const REWRITE_GAIN: f64 = 1.1;

/// The rewrites that apply to a nest, simplest first. Whether one pays shows only once it is planned.
fn other_forms(nest: &Nest, solver: &Solver) -> Vec<Nest> {
    let recounted = recount(nest, solver);
    let peeled = peel_borders(recounted.as_ref().unwrap_or(nest), solver);
    let rebased = rebase_windows(nest).map(|rebased| peel_borders(&rebased, solver).unwrap_or(rebased));
    [split_index_sets(nest, solver), recounted, peeled, rebased, unguard_interior(nest, solver)]
        .into_iter()
        .flatten()
        .collect()
}

/// One form of a nest, with its dependences and the plan for it.
struct Planned {
    nest: Nest,
    dependences: Vec<Dependence>,
    plan: Plan,
}

impl Planned {
    fn new(
        nest: Nest,
        given: Option<Schedule>,
        settings: &Settings,
        solver: &Solver,
    ) -> Result<Planned, Refusal> {
        let dependences = nest.dependences(solver);
        let plan = plan(&nest, &dependences, given, settings, solver)?;
        Ok(Planned { nest, dependences, plan })
    }

    /// Rows of constant length need no test if the schedule is legal however far subscripts run.
    fn without_row_tests(self, solver: &Solver) -> Planned {
        let is_row_test = |step: &Step| matches!(step, Step::Test(Reason::InRow, _));
        let has_other_needs =
            |checks: Checks| checks.steps.is_empty() || !checks.steps.iter().all(is_row_test);
        if Checks::new(&self.nest, &self.plan.conditions, solver).is_ok_and(has_other_needs) {
            return self;
        }
        let mut nest = self.nest.clone();
        nest.find_shapes(false, solver);
        let dependences = nest.dependences(solver);
        if is_legal(&self.plan.schedule, dependences.iter(), solver) {
            Planned { nest, dependences, ..self }
        } else {
            self
        }
    }
}

impl Rebuilt {
    /// Leaves the lifted nest with the statements that the result speaks of.
    pub fn of(
        lifted: &mut Lifted,
        flow: &Flow,
        settings: &Settings,
        solver: &Solver,
    ) -> Result<Rebuilt, Refusal> {
        let is_free = matches!(settings.goal, Goal::Fastest | Goal::Random(_));
        if is_free {
            drop_degenerate_sizes(&mut lifted.nest, solver);
        }
        let has_moved_scalars = simplify_scalars(&mut lifted.nest, solver);
        if is_free {
            drop_guards(&mut lifted.nest, solver);
        }
        let mut best = Planned::new(lifted.nest.clone(), None, settings, solver);
        for form in if is_free { other_forms(&lifted.nest, solver) } else { Vec::new() } {
            // A form that spends its budget must not take the best so far with it.
            let Ok(other) = Planned::new(form, None, settings, &Solver::new(settings.budget / 4)) else {
                continue;
            };
            let stays = |best: &Planned| match settings.goal {
                Goal::Random(seed) => {
                    fastrand::Rng::with_seed(seed ^ other.nest.statements.len() as u64).bool()
                }
                _ => best.plan.cost <= other.plan.cost * REWRITE_GAIN,
            };
            if !best.as_ref().is_ok_and(stays) {
                best = Ok(other);
            }
        }
        let mut best = best?;
        for array in lifted.temporaries(flow) {
            best.nest = contract(&best.nest, array, &best.plan.schedule, solver).unwrap_or(best.nest);
        }
        let relies_on_rows = has_moved_scalars || best.nest.original.is_some();
        let best = if relies_on_rows { best } else { best.without_row_tests(solver) };
        Rebuilt::finish(&mut lifted.nest, best, settings, solver)
    }

    /// With the user's schedule in place of the planner's.
    pub fn as_told(
        nest: &mut Nest,
        text: &str,
        settings: &Settings,
        solver: &Solver,
    ) -> Result<Rebuilt, Refusal> {
        let legal = Legal::check(nest, nest.parse_schedule(text)?, &nest.dependences(solver), solver)?;
        let told = Planned::new(nest.clone(), Some(legal.schedule().to_vec()), settings, solver)?;
        Rebuilt::finish(nest, told, settings, solver)
    }

    fn finish(
        lifted: &mut Nest,
        planned: Planned,
        settings: &Settings,
        solver: &Solver,
    ) -> Result<Rebuilt, Refusal> {
        let Planned { nest, dependences, plan } = planned;
        let legal = Legal::check(&nest, plan.schedule, &dependences, solver)?;
        let checks = Checks::new(&nest, &plan.conditions, solver)?;
        let program = lower(&nest, &legal, &checks.facts, &plan.weights, solver)?;
        if program.scratch_bytes > settings.scratch_bytes {
            return Err(Cause::Scratch
                .because(format!("the new loops would need {} bytes of stack", program.scratch_bytes)));
        }
        *lifted = nest;
        Ok(Rebuilt { checks, program, legal })
    }

    pub fn fuses_outermost_loops(&self, nest: &Nest) -> bool {
        let outermost = |&(id, _): &(usize, _)| nest.statements[id].loops.first();
        Tree::loops(self.legal.schedule()).any(|outer| !outer.rows.iter().filter_map(outermost).all_equal())
    }

    pub fn describe(&self, nest: &Nest, solver: &Solver) -> Transformed {
        let schedule = self.legal.schedule();
        let mut transforms = transform_names(nest, schedule);
        transforms.extend(nest.rewrites.iter().unique());
        // The same order gains when accesses and tests leave the loops.
        transforms.extend(transforms.is_empty().then_some("promote"));
        let checks = self.checks.tests().map(|(reason, test)| {
            let (kind, purpose) = reason.describe();
            (kind, format!("{purpose}: {}", nest.describe_test(test)))
        });
        Transformed {
            transforms,
            after: nest.pseudo_code(schedule, solver),
            schedule: nest.schedule_text(schedule),
            checks: checks.collect(),
        }
    }
}
