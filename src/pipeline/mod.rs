//! Runs a list of passes over a module, and verifies it after each that changed something.
//!
//! The pipeline knows which passes exist, but not how any of them works.
//! It does no I/O: what it has to say goes into the report or to the observer.

mod audit;
mod machine;
mod survey;
mod syntax;
mod table;

pub use syntax::{Step, parse};
pub use table::{DEFAULT_NAME, summaries};

use crate::analysis::Flow;
use crate::engine::{self, NestReport, Outcome, contain_panic};
use crate::ir::{Function, Module, Target};
use crate::plan::{Goal, Settings};
use crate::scalar::prepare_nests;
use crate::{Error, Event, Options, PassReport, Report};
use rustc_hash::FxHashSet;
use std::time::Instant;
use table::{Action, Pass};

/// What one run works on.
pub struct Job<'a> {
    pub module: Module,
    pub target: Option<Target>,
    /// The only functions that may change; `None` for all.
    pub chosen: Option<FxHashSet<Function>>,
    pub options: &'a Options,
}

impl Job<'_> {
    fn functions(&self) -> impl Iterator<Item = Function> {
        self.module
            .definitions()
            .filter(|function| self.chosen.as_ref().is_none_or(|set| set.contains(function)))
    }
}

pub fn run(steps: &[Step], job: Job<'_>, observer: &mut dyn FnMut(Event<'_>)) -> Result<Report, Error> {
    let mut driver = Driver { job, observer, report: Report::default(), looping: None, counted: 0 };
    driver.verify().map_err(Error::InvalidModule)?;
    if let Some(target) = driver.job.target {
        driver.job.module.adopt(target);
    }
    driver.run(steps)?;
    Ok(driver.report)
}

struct Driver<'a> {
    job: Job<'a>,
    observer: &'a mut dyn FnMut(Event<'_>),
    report: Report,
    /// The chosen functions that have a cycle, forgotten when LLVM's passes run.
    looping: Option<Vec<Function>>,
    /// The steps counted against the bisection limit so far.
    counted: u64,
}

impl Driver<'_> {
    fn run(&mut self, steps: &[Step]) -> Result<(), Error> {
        for step in steps {
            match step {
                Step::Ours(pass) => self.run_ours(pass)?,
                Step::Llvm { name, pipeline } => self.run_llvm(name, pipeline)?,
                Step::IfLoops(steps) => {
                    let looping = self.looping();
                    let notice = survey::notice(&looping).filter(|new| !self.report.notices.contains(new));
                    self.report.notices.extend(notice);
                    if !looping.is_empty() {
                        self.run(steps)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn run_llvm(&mut self, name: &str, pipeline: &str) -> Result<(), Error> {
        if !self.permit(name, "the module") {
            return Ok(());
        }
        (self.observer)(Event::Started { pass: name, function: None });
        let start = Instant::now();
        let Job { module, target, chosen, .. } = &self.job;
        let passes = || module.run_llvm_passes(pipeline, *target);
        match chosen {
            Some(chosen) => module.confined(|function| chosen.contains(&function), passes),
            None => passes(),
        }
        .map_err(Error::InvalidPipeline)?;
        self.looping = None;
        self.finish(name, None, start)
    }

    fn run_ours(&mut self, pass: &Pass) -> Result<(), Error> {
        let start = Instant::now();
        let functions = match pass.action {
            Action::Print(_) => self.job.functions().collect(),
            _ => self.looping(),
        };
        let mut changed = 0;
        for function in functions {
            let name = function.name();
            (self.observer)(Event::Started { pass: pass.name, function: Some(&name) });
            let outcome = contain_panic(|| {
                let edited = self.apply(pass, function);
                changed += usize::from(edited);
                if edited { self.audit(function) } else { Ok(()) }
            });
            outcome.flatten().map_err(|message| internal(pass.name, Some(name), message))?;
        }
        self.finish(pass.name, Some(changed), start)
    }

    /// Says whether the function changed.
    fn apply(&mut self, pass: &Pass, function: Function) -> bool {
        match pass.action {
            Action::Print(describe) => {
                self.report.printed += &describe(function);
                false
            }
            Action::Nests(_) if survey::is_optnone(function) => {
                self.report.nests.extend(survey::optnone_nests(function));
                false
            }
            _ if survey::is_optnone(function) => false,
            Action::Rewrite(rewrite) => {
                self.permit(pass.name, &format!("function ({})", function.name())) && rewrite(function)
            }
            Action::Nests(goal) => prepare_nests(function) | self.run_engine(pass.name, goal, function),
            Action::PrintNests(describe) => {
                let changed = prepare_nests(function);
                self.report.printed += &describe(function);
                changed
            }
        }
    }

    fn run_engine(&mut self, pass: &str, goal: Goal, function: Function) -> bool {
        let options = self.job.options;
        let schedule = options.schedule.as_ref().filter(|schedule| schedule.function == function.name());
        let settings = Settings {
            goal,
            machine: machine::describe(function, self.job.target, options),
            ignore_cost: options.ignore_cost,
            budget: options.budget,
            scratch_bytes: options.scratch_bytes,
            schedule: schedule.map(|schedule| (schedule.nest, schedule.text.clone())),
        };
        let nests = engine::run(function, &settings, &mut |nest: &NestReport| {
            self.permit(pass, &format!("nest {} in function ({})", nest.number, nest.function))
        });
        let changed = nests.iter().any(|nest| matches!(nest.outcome, Outcome::Transformed(_)));
        self.report.nests.extend(nests);
        changed
    }

    fn looping(&mut self) -> Vec<Function> {
        let find = || self.job.functions().filter(|&function| survey::has_cycle(function)).collect();
        self.looping.get_or_insert_with(find).clone()
    }

    /// Counts a step, and says whether it is within the bisection limit.
    fn permit(&mut self, pass: &str, subject: &str) -> bool {
        self.counted += 1;
        let runs = self.job.options.bisect_limit.is_none_or(|limit| self.counted <= limit);
        (self.observer)(Event::Step { number: self.counted, pass, subject, runs });
        runs
    }

    fn audit(&self, function: Function) -> Result<(), String> {
        let Options { verify_dominators, verify_loops, .. } = *self.job.options;
        let audits = [(verify_dominators, audit::dominators as fn(&Flow) -> _), (verify_loops, audit::loops)];
        audits.into_iter().filter(|&(wanted, _)| wanted).try_for_each(|(_, audit)| audit(&Flow::of(function)))
    }

    /// Records a pass, and verifies the module unless it is known to be unchanged.
    fn finish(&mut self, name: &str, functions_changed: Option<usize>, start: Instant) -> Result<(), Error> {
        let nests = self.report.passes.last().map_or(0, |last| last.nests.end)..self.report.nests.len();
        let time = start.elapsed();
        self.report.passes.push(PassReport { name: name.to_owned(), functions_changed, nests, time });
        if self.job.options.print_after_all {
            (self.observer)(Event::Printed { pass: name, module: &self.job.module.text() });
        }
        if functions_changed == Some(0) {
            return Ok(());
        }
        self.verify().map_err(|message| {
            let culprit = self.job.module.definitions().find(|function| !function.is_valid());
            internal(name, culprit.map(Function::name), format!("it left invalid IR: {message}"))
        })
    }

    fn verify(&mut self) -> Result<(), String> {
        let start = Instant::now();
        let verdict = self.job.module.verify();
        self.report.verification += start.elapsed();
        verdict
    }
}

fn internal(pass: &str, function: Option<String>, message: String) -> Error {
    Error::Internal { pass: pass.to_owned(), function, message }
}
