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
use crate::ir::{Block, Function, SEALED_HINT};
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

/// How far a nest got.
struct Attempt {
    lifted: Option<Lifted>,
    rebuilt: Result<Rebuilt, Refusal>,
}

impl Attempt {
    fn success(&self) -> Option<(&Lifted, &Rebuilt)> {
        self.lifted.as_ref().zip(self.rebuilt.as_ref().ok())
    }
}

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
            Ok(nest.source_code(&solver) + &lines.collect::<String>())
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

/// Turns a panic into its message.
pub fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned()
    })
}

/// Everything up to emission leaves the IR alone, so a bug there costs only the nest.
fn guarded<T>(step: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    contain_panic(step)
        .unwrap_or_else(|message| Err(Cause::Internal.because(format!("internal error: {message}"))))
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

    fn attempt(&self, loops: &[LoopId]) -> Attempt {
        let solver = Solver::new(self.settings.budget);
        let mut attempt = match self.lift(loops, &solver) {
            Ok(mut lifted) => {
                let rebuilt = guarded(|| Rebuilt::of(&mut lifted, &self.flow, self.settings, &solver));
                Attempt { lifted: Some(lifted), rebuilt }
            }
            Err(refusal) => Attempt { lifted: None, rebuilt: Err(refusal) },
        };
        // A spent solver proves nothing, so whatever step gave up names the wrong cause.
        if attempt.rebuilt.is_err() && solver.is_exhausted() {
            attempt.rebuilt = Err(Cause::Limit.because("the work budget ran out"));
        }
        let is_sealed = loops.iter().all(|&id| self.flow.hint(id, SEALED_HINT).is_some());
        if is_sealed && attempt.rebuilt.is_ok() && self.settings.goal == Goal::Fastest {
            attempt.rebuilt =
                Err(Cause::Done.because("an earlier run of loopwright has left this nest as it is"));
        }
        attempt
    }

    /// Neighbours share one run-time check, so they stay together only if they are fused.
    fn try_together(&mut self, run: &[LoopId]) -> bool {
        let attempt = self.attempt(run);
        let is_fused =
            attempt.success().is_some_and(|(lifted, rebuilt)| rebuilt.fuses_outermost_loops(&lifted.nest));
        if is_fused {
            self.conclude(run[0], attempt);
        }
        is_fused
    }

    /// Whether the loop is dealt with, so that those inside it need no visit.
    fn try_alone(&mut self, id: LoopId) -> bool {
        let attempt = self.attempt(&[id]);
        let final_causes = [Cause::NoProfit, Cause::Dependence, Cause::Hint, Cause::Done];
        let is_final = attempt
            .rebuilt
            .as_ref()
            .err()
            .is_none_or(|refusal| final_causes.iter().any(|cause| cause.is(refusal)));
        self.conclude(id, attempt);
        is_final
    }

    /// Reports on a nest, and emits it if it was rebuilt.
    fn conclude(&mut self, first: LoopId, mut attempt: Attempt) {
        let (number, solver) = (self.reports.len() + 1, &Solver::new(self.settings.budget));
        if let Some((_, text)) = self.settings.schedule.as_ref().filter(|&&(wanted, _)| wanted == number)
            && let Some(lifted) = &mut attempt.lifted
        {
            attempt.rebuilt = guarded(|| Rebuilt::as_told(&mut lifted.nest, text, self.settings, solver));
        }
        let nest = attempt.lifted.as_ref().map(|lifted| &lifted.nest);
        let mut report = NestReport {
            function: self.function.name(),
            number,
            header: self.flow.loops[first].header.name(),
            position: self.position(first),
            before: nest.map_or(String::new(), |nest| nest.source_code(solver)),
            outcome: match &attempt.rebuilt {
                Ok(rebuilt) => {
                    Outcome::Transformed(rebuilt.describe(nest.expect("a nest was rebuilt"), solver))
                }
                Err(refusal) => Outcome::Refused(refusal.clone()),
            },
        };
        if let Some((lifted, rebuilt)) = attempt.success() {
            if (self.permit)(&report) {
                emit(lifted, &rebuilt.checks, &rebuilt.program, &mut self.patches);
                self.taken.extend(lifted.region.blocks.iter().chain([&lifted.region.entry]));
            } else {
                report.outcome =
                    Outcome::Refused(Cause::Skipped.because("the nest is past the bisection limit"));
            }
        }
        self.reports.push(report);
    }

    /// The first source line that the loop's header or latch names.
    fn position(&self, id: LoopId) -> Option<(String, u32, u32)> {
        let header = self.flow.loops[id].header.instructions().collect_vec();
        let instructions = header.into_iter().rev().chain(self.flow.latch(id).map(Block::terminator));
        let positions = instructions.filter_map(|instruction| instruction.source_position());
        positions.filter(|&(_, line, _)| line > 0).min_by_key(|&(_, line, _)| line)
    }
}
