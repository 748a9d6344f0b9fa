//! Takes each nest of a function through lift, plan, lower and emit.
//!
//! Neighbouring loops that share data are tried as one nest, then one by one. A loop that cannot be read
//! gives way to the loops inside it. One `Flow` serves throughout: rebuilding a nest changes nothing
//! outside its own blocks, which are then taken.

mod rebuild;
mod report;

use crate::affine::Solver;
use crate::analysis::{Flow, loops::LoopId};
use crate::emit::{Patches, emit};
use crate::ir::{Block, Function};
use crate::lift::{Lifted, lift};
use crate::nest::{Cause, Nest};
use crate::plan::{Goal, Settings};
use itertools::Itertools;
use rebuild::Rebuilt;
use rustc_hash::FxHashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use crate::nest::Refusal;
pub use report::{NestReport, Outcome, Transformed};

/// The most neighbouring loops that are planned together.
const MAX_NEIGHBOURS: usize = 8;

struct Engine<'a> {
    function: Function,
    settings: &'a Settings,
    permit: &'a mut dyn FnMut(&NestReport) -> bool,
    flow: Flow,
    taken: FxHashSet<Block>,
    patches: Patches,
    reports: Vec<NestReport>,
}

/// Needs loops in simplified and LCSSA form. `permit` is asked before each nest is rebuilt.
/// The function changed if any report says `Transformed`.
pub fn run(
    function: Function,
    settings: &Settings,
    permit: &mut dyn FnMut(&NestReport) -> bool,
) -> Vec<NestReport> {
    let (flow, patches) = (Flow::of(function), Patches::new(function));
    let mut engine = Engine {
        function,
        settings,
        permit,
        flow,
        taken: FxHashSet::default(),
        patches,
        reports: Vec::new(),
    };
    // Each entry holds sibling loops, last first.
    let mut pending = vec![engine.flow.loops.outermost().collect_vec().into_iter().rev().collect_vec()];
    while let Some(mut siblings) = pending.pop() {
        let Some(run) = engine.next_run(&mut siblings) else { continue };
        pending.push(siblings);
        if run.len() == 1 || !engine.try_together(&run) {
            let unread = run.into_iter().filter(|&id| !engine.try_alone(id)).collect_vec();
            pending.extend(
                unread
                    .into_iter()
                    .rev()
                    .map(|id| engine.flow.loops[id].children.iter().copied().rev().collect()),
            );
        }
    }
    engine.patches.finish();
    engine.reports
}

/// Each outermost nest of a function with its dependences, or why it cannot be read.
pub fn describe_dependences(function: Function) -> String {
    let flow = Flow::of(function);
    let describe = |id: LoopId| {
        let solver = Solver::new(Settings::DEFAULT_BUDGET);
        let text = guarded(|| {
            let Lifted { nest, .. } = lift(&flow, &[id], &|_| false, &solver)?;
            let lines =
                nest.dependences(&solver).into_iter().map(|d| nest.describe_dependence(&d, &solver) + "\n");
            Ok(nest.pseudo_code(&nest.source_schedule(), &solver) + &lines.collect::<String>())
        });
        let text = text.unwrap_or_else(|refusal| format!("unknown: {}\n", refusal.cause));
        format!("Nest at %{}:\n{text}", flow.loops[id].header.name())
    };
    format!(
        "Dependences in function '{}':\n{}",
        function.name(),
        flow.loops.outermost().map(describe).join("")
    )
}

/// Everything up to emission leaves the IR alone, so a bug there costs only the nest.
fn guarded<T>(step: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Cause::Internal.because(format!("internal error: {}", message.unwrap_or("no message"))))
    })
}

/// Whether the last outermost loop of a nest touches an array that an earlier one does.
fn last_loop_shares_data(nest: &Nest) -> bool {
    let last = nest.statements.iter().filter_map(|statement| statement.loops.first()).max();
    (0..nest.arrays.len()).any(|array| {
        let outermost = nest.accesses_to(array).filter_map(|(id, _)| nest.statements[id].loops.first());
        !outermost.map(|own| Some(own) == last).all_equal()
    })
}

impl Engine<'_> {
    fn lift(&self, loops: &[LoopId], solver: &Solver) -> Result<Lifted, Refusal> {
        let wants_size = ["optsize", "minsize"].iter().any(|name| self.function.attribute(name).is_some());
        if wants_size && !matches!(self.settings.goal, Goal::Fuse | Goal::Interchange) {
            return Err(Cause::Hint.because("the function is optimised for size"));
        }
        guarded(|| lift(&self.flow, loops, &|block| self.taken.contains(&block), solver))
    }

    /// Takes the next loop, and as many neighbours as could gain from joining it.
    fn next_run(&self, siblings: &mut Vec<LoopId>) -> Option<Vec<LoopId>> {
        let (mut run, goal) = (vec![siblings.pop()?], self.settings.goal);
        let may_fuse = matches!(goal, Goal::Fastest | Goal::Random(_) | Goal::Fuse);
        while let Some(&next) = siblings.last().filter(|_| may_fuse && run.len() < MAX_NEIGHBOURS) {
            let lifted = self.lift(&[&run[..], &[next]].concat(), &Solver::new(self.settings.budget));
            if !lifted.is_ok_and(|lifted| goal == Goal::Fuse || last_loop_shares_data(&lifted.nest)) {
                break;
            }
            run.extend(siblings.pop());
        }
        Some(run)
    }

    /// Neighbours share one run-time check, so they stay together only if they are fused.
    fn try_together(&mut self, run: &[LoopId]) -> bool {
        let solver = Solver::new(self.settings.budget);
        let Ok(lifted) = self.lift(run, &solver) else { return false };
        match guarded(|| {
            Rebuilt::of(lifted, &self.flow, self.settings, &solver).map_err(|(_, refusal)| refusal)
        }) {
            Ok(rebuilt) if rebuilt.fuses_outermost_loops() => self.conclude(run[0], Ok(rebuilt)),
            _ => return false,
        }
        true
    }

    /// Whether the loop is dealt with, so that those inside it need no visit.
    fn try_alone(&mut self, id: LoopId) -> bool {
        let solver = Solver::new(self.settings.budget);
        let outcome = guarded(|| {
            Ok(Rebuilt::of(self.lift(&[id], &solver)?, &self.flow, self.settings, &solver)
                .map_err(|(l, why)| (Some(l), why)))
        });
        let mut outcome = outcome.unwrap_or_else(|refusal| Err((None, refusal)));
        // A spent solver proves nothing, so whatever step gave up names the wrong cause.
        if let Err((_, refusal)) = &mut outcome
            && solver.is_exhausted()
        {
            *refusal = Cause::Limit.because("the work budget ran out");
        }
        let is_final = outcome.as_ref().err().is_none_or(|(lifted, refusal)| match lifted {
            Some(_) => [Cause::NoProfit, Cause::Dependence].iter().any(|cause| cause.is(refusal)),
            None => Cause::Hint.is(refusal) || Cause::Done.is(refusal),
        });
        self.conclude(id, outcome);
        is_final
    }

    /// Reports on a nest, and emits it if it was rebuilt.
    fn conclude(&mut self, first: LoopId, mut outcome: rebuild::Attempt<Option<Box<Lifted>>>) {
        let solver = &Solver::new(self.settings.budget);
        let number = self.reports.len() + 1;
        if let Some((_, text)) = self.settings.schedule.as_ref().filter(|&&(wanted, _)| wanted == number) {
            let as_told = |lifted| {
                guarded(|| Ok(Rebuilt::as_told(lifted, text, self.settings, solver)))
                    .map_err(|why| (None, why))?
                    .map_err(|(lifted, why)| (Some(lifted), why))
            };
            outcome = match outcome {
                Ok(Rebuilt { lifted, .. }) | Err((Some(lifted), _)) => as_told(lifted),
                unread => unread,
            };
        }
        let (header, latch) = (self.flow.loops[first].header, self.flow.latch(first));
        let instructions =
            header.instructions().collect_vec().into_iter().rev().chain(latch.map(Block::terminator));
        let lifted =
            outcome.as_ref().map_or_else(|(lifted, _)| lifted.as_ref(), |rebuilt| Some(&rebuilt.lifted));
        let mut report = NestReport {
            function: self.function.name(),
            number,
            header: header.name(),
            position: instructions
                .filter_map(|instruction| instruction.source_position())
                .filter(|&(_, line, _)| line > 0)
                .min_by_key(|&(_, line, _)| line),
            before: lifted.map_or(String::new(), |lifted| {
                lifted.nest.pseudo_code(&lifted.nest.source_schedule(), solver)
            }),
            outcome: match &outcome {
                Ok(rebuilt) => Outcome::Transformed(rebuilt.describe(solver)),
                Err((_, refusal)) => Outcome::Refused(refusal.clone()),
            },
        };
        if let Ok(Rebuilt { lifted, checks, program, .. }) = &outcome {
            if (self.permit)(&report) {
                emit(lifted, checks, program, &mut self.patches);
                self.taken.extend(lifted.region.blocks.iter().chain([&lifted.region.entry]));
            } else {
                report.outcome =
                    Outcome::Refused(Cause::Skipped.because("the nest is past the bisection limit"));
            }
        }
        self.reports.push(report);
    }
}
