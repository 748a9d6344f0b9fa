//! One nest from its lifted form to code that is ready to emit. Touches no IR.

use super::{Refusal, Transformed};
use crate::affine::Solver;
use crate::analysis::Flow;
use crate::lift::Lifted;
use crate::lower::{Program, lower};
use crate::nest::{Cause, Checks, Dependence, Legal, Nest, Reason, Schedule, Step, Tree, is_legal};
use crate::plan::{Goal, Plan, Settings, plan};
use crate::transform::{
    contract, drop_degenerate_sizes, simplify_scalars, split_index_sets, transform_names,
};
use itertools::Itertools;

pub struct Rebuilt {
    pub checks: Checks,
    pub program: Program,
    legal: Legal,
    /// The changes to the statements, which the schedule does not show.
    rewrites: Vec<&'static str>,
}

/// Splitting multiplies the code, so it must beat the whole nest by this factor.
const SPLIT_GAIN: f64 = 1.1;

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
        let may_split = matches!(settings.goal, Goal::Fastest | Goal::Random(_));
        if may_split {
            drop_degenerate_sizes(&mut lifted.nest, solver);
        }
        let relies_on_rows = simplify_scalars(&mut lifted.nest, solver);
        let split = may_split.then(|| split_index_sets(&lifted.nest, solver)).flatten();
        let whole = Planned::new(lifted.nest.clone(), None, settings, solver);
        let mut best = match (whole, split.and_then(|split| Planned::new(split, None, settings, solver).ok()))
        {
            (Ok(whole), Some(split)) if whole.plan.cycles <= split.plan.cycles * SPLIT_GAIN => whole,
            (_, Some(split)) => split,
            (whole, None) => whole?,
        };
        for array in lifted.temporaries(flow) {
            best.nest = contract(&best.nest, array, &best.plan.schedule, solver).unwrap_or(best.nest);
        }
        Rebuilt::finish(
            &mut lifted.nest,
            if relies_on_rows { best } else { best.without_row_tests(solver) },
            settings,
            solver,
        )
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
        let is_split = nest.statements.len() > lifted.statements.len();
        let is_contracted = nest.scalars().count() > lifted.scalars().count();
        let rewrites =
            is_split.then_some("split").into_iter().chain(is_contracted.then_some("contract")).collect();
        *lifted = nest;
        Ok(Rebuilt { checks, program, legal, rewrites })
    }

    pub fn fuses_outermost_loops(&self, nest: &Nest) -> bool {
        let outermost = |&(id, _): &(usize, _)| nest.statements[id].loops.first();
        Tree::loops(self.legal.schedule()).any(|outer| !outer.rows.iter().filter_map(outermost).all_equal())
    }

    pub fn describe(&self, nest: &Nest, solver: &Solver) -> Transformed {
        let schedule = self.legal.schedule();
        let mut transforms = transform_names(nest, schedule);
        transforms.extend(&self.rewrites);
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
