//! One nest from its lifted form to code that is ready to emit. Touches no IR.

use super::{Refusal, Transformed};
use crate::affine::Solver;
use crate::analysis::Flow;
use crate::lift::Lifted;
use crate::lower::{Program, lower};
use crate::nest::{Cause, Checks, Dependence, Legal, Nest, Reason, Schedule, Tree};
use crate::plan::{Goal, Plan, Settings, plan};
use crate::transform::{
    contract, drop_degenerate_sizes, simplify_scalars, split_index_sets, transform_names,
};
use itertools::Itertools;

pub struct Rebuilt {
    pub lifted: Box<Lifted>,
    pub checks: Checks,
    pub program: Program,
    legal: Legal,
    /// The changes to the statements, which the schedule does not show.
    rewrites: Vec<&'static str>,
}

/// A failure hands the nest back, to be shown or tried again.
pub type Attempt<L = Box<Lifted>> = Result<Rebuilt, (L, Refusal)>;

/// A nest with its dependences and the plan for it.
type Planned = (Nest, Vec<Dependence>, Plan);

fn planned(
    nest: Nest,
    given: Option<Schedule>,
    settings: &Settings,
    solver: &Solver,
) -> Result<Planned, Refusal> {
    let dependences = nest.dependences(solver);
    let plan = plan(&nest, &dependences, given, settings, solver)?;
    Ok((nest, dependences, plan))
}

impl Rebuilt {
    pub fn of(mut lifted: Lifted, flow: &Flow, settings: &Settings, solver: &Solver) -> Attempt {
        let may_split = matches!(settings.goal, Goal::Fastest | Goal::Random(_));
        if may_split {
            drop_degenerate_sizes(&mut lifted.nest, solver);
        }
        let relies_on_rows = simplify_scalars(&mut lifted.nest, solver);
        let split = may_split.then(|| split_index_sets(&lifted.nest, solver)).flatten();
        let whole = planned(lifted.nest.clone(), None, settings, solver);
        let best = match (whole, split.and_then(|split| planned(split, None, settings, solver).ok())) {
            (Ok(whole), Some(split)) if whole.2.cycles.0 <= split.2.cycles.0 * 1.1 => Ok(whole),
            (whole, split) => split.map_or(whole, Ok),
        };
        let best = best.map(|(mut nest, dependences, plan)| {
            for array in lifted.temporaries(flow) {
                nest = contract(&nest, array, &plan.schedule, solver).unwrap_or(nest);
            }
            (nest, dependences, plan)
        });
        Rebuilt::finish(lifted.into(), best, relies_on_rows, settings, solver)
    }

    /// With the user's schedule in place of the planner's.
    pub fn as_told(lifted: Box<Lifted>, text: &str, settings: &Settings, solver: &Solver) -> Attempt {
        let told = lifted.nest.parse_schedule(text).and_then(|schedule| {
            let legal = Legal::check(&lifted.nest, schedule, &lifted.nest.dependences(solver), solver)?;
            planned(lifted.nest.clone(), Some(legal.schedule().to_vec()), settings, solver)
        });
        Rebuilt::finish(lifted, told, true, settings, solver)
    }

    fn finish(
        mut lifted: Box<Lifted>,
        planned: Result<Planned, Refusal>,
        relies_on_rows: bool,
        settings: &Settings,
        solver: &Solver,
    ) -> Attempt {
        let lowered = planned.and_then(|(mut nest, dependences, plan)| {
            let mut legal = Legal::check(&nest, plan.schedule.clone(), &dependences, solver)?;
            let mut checks = Checks::new(&nest, &plan.conditions, solver);
            // Rows of constant length need no test if the schedule is legal however far subscripts run.
            let is_row_test = |(reason, _): (Reason, _)| reason == Reason::InRow;
            if !relies_on_rows
                && checks
                    .as_ref()
                    .ok()
                    .is_none_or(|checks| checks.tests().next().is_some() && checks.tests().all(is_row_test))
            {
                let mut flat = nest.clone();
                flat.find_shapes(false, solver);
                if let Ok(also_legal) = Legal::check(&flat, plan.schedule, &flat.dependences(solver), solver)
                {
                    (checks, legal, nest) = (Checks::new(&flat, &plan.conditions, solver), also_legal, flat);
                }
            }
            let checks = checks?;
            let program = lower(&nest, &legal, &checks.facts, &plan.weights, solver)?;
            if program.scratch_bytes > settings.scratch_bytes {
                return Err(Cause::Scratch
                    .because(format!("the new loops would need {} bytes of stack", program.scratch_bytes)));
            }
            Ok((nest, legal, checks, program))
        });
        match lowered {
            Ok((nest, legal, checks, program)) => {
                let before = std::mem::replace(&mut lifted.nest, nest);
                let is_split = lifted.nest.statements.len() > before.statements.len();
                let is_contracted = lifted.nest.scalars().count() > before.scalars().count();
                let rewrites = [is_split.then_some("split"), is_contracted.then_some("contract")]
                    .into_iter()
                    .flatten()
                    .collect();
                Ok(Rebuilt { lifted, checks, program, legal, rewrites })
            }
            Err(refusal) => Err((lifted, refusal)),
        }
    }

    pub fn fuses_outermost_loops(&self) -> bool {
        let outermost = |&(id, _): &(usize, _)| self.lifted.nest.statements[id].loops.first();
        Tree::loops(self.legal.schedule()).any(|outer| !outer.rows.iter().filter_map(outermost).all_equal())
    }

    pub fn describe(&self, solver: &Solver) -> Transformed {
        let (nest, schedule) = (&self.lifted.nest, self.legal.schedule());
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
