//! Shares a job among worker processes, and turns each failure into one small program.

use super::job::{self, Job, Setup};
use super::tally::Tally;
use inkwell::context::Context;
use itertools::Itertools;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::sync::Mutex;
use std::{env, fmt, thread};

/// The batches that one worker is given: enough to hide the time that it takes to start.
const BATCHES_PER_WORKER: u64 = 16;

/// The most simpler programs that are tried for a failure that takes long to show itself.
const SLOW_REDUCTIONS: usize = 8;

#[derive(Default)]
pub struct Findings {
    pub tally: Tally,
    pub failures: Vec<Failure>,
}

/// Runs the job on every core, and calls `found` with each failure as soon as it has been reduced.
pub fn run(job: &Job, found: impl Fn(&Failure) + Sync) -> Findings {
    let queue = Mutex::new(job.split(BATCHES_PER_WORKER).into_iter().rev().collect_vec());
    let findings = Mutex::new(Findings::default());
    let next =
        || queue.lock().unwrap().pop().filter(|_| findings.lock().unwrap().failures.len() < job.failures);
    let work = || {
        while let Some(share) = next() {
            let output = run_worker(&share);
            let finished = findings.lock().unwrap().tally.add_lines(&String::from_utf8_lossy(&output.stdout));
            let Some(failure) = Failure::of(&share, &output) else { continue };
            let failure = match share.split(1).get(finished) {
                Some(batch) => {
                    queue
                        .lock()
                        .unwrap()
                        .extend(share.on(batch.seeds().end..share.seeds().end).split(BATCHES_PER_WORKER));
                    let alone = batch.seeds().find_map(|seed| attempt(&batch.on(seed..seed + 1)));
                    alone.map_or(failure, reduce)
                }
                None => failure,
            };
            found(&failure);
            findings.lock().unwrap().failures.push(failure);
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    findings.into_inner().unwrap()
}

/// Runs the test that stands for `worker::run`, in a new copy of this binary.
fn run_worker(job: &Job) -> Output {
    let binary = env::current_exe().unwrap();
    let mut command = Command::new(if job.valgrind { "valgrind".as_ref() } else { binary.as_path() });
    if job.valgrind {
        command.args(["--quiet", "--error-exitcode=1", "--exit-on-first-error=yes", "--leak-check=full"]);
        command.args(["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]).arg(binary);
    }
    command.args(["--ignored", "--nocapture", "--exact", "nests::worker"]);
    command.env(job::VARIABLE, job.arguments().join("\t")).env_remove("RUST_BACKTRACE").output().unwrap()
}

fn attempt(job: &Job) -> Option<Failure> {
    Failure::of(job, &run_worker(job))
}

/// Keeps each simplification after which the program fails in the same way, until none does.
fn reduce(mut failure: Failure) -> Failure {
    let slow = failure.kind == "hang" || failure.job.valgrind;
    let (mut step, mut progressed) = (0, false);
    for _ in 0..failure.job.reductions.min(if slow { SLOW_REDUCTIONS } else { usize::MAX }) {
        let mut simpler = failure.job.clone();
        simpler.simplify.push(step);
        if simpler.program(simpler.seed).is_none() {
            if !progressed {
                break;
            }
            (step, progressed) = (0, false);
        } else if let Some(smaller) = attempt(&simpler).filter(|smaller| smaller.kind == failure.kind) {
            (failure, progressed) = (smaller, true);
        } else {
            step += 1;
        }
    }
    failure
}

pub struct Failure {
    /// One program, unless none fails alone.
    pub job: Job,
    /// `wrong`, `poison`, `hang`, a signal, or whatever else precedes the first colon of the worker's panic.
    pub kind: String,
    /// What the worker said, without the calls that went well.
    log: String,
}

impl Failure {
    fn of(job: &Job, output: &Output) -> Option<Failure> {
        let log = String::from_utf8_lossy(&output.stderr);
        let kind = match output.status.signal() {
            _ if output.status.success() => return None,
            Some(libc::SIGPROF) => "hang".to_owned(),
            Some(_) => output.status.to_string(),
            None => {
                let message = log.rsplit_once("panicked at").and_then(|(_, last)| last.lines().nth(1));
                message.unwrap_or("failed").split(':').next().unwrap().to_owned()
            }
        };
        let [first_call, last_call] = [log.find("calling the source"), log.rfind("calling the source")];
        let log = format!("{}{}", &log[..first_call.unwrap_or(0)], &log[last_call.unwrap_or(0)..]);
        Some(Failure { job: job.clone(), kind, log })
    }

    /// The story of the failure, without the IR.
    pub fn summary(&self) -> String {
        let (Failure { job, kind, log }, setup) = (self, Setup::of(&self.job));
        let again = job.arguments().iter().map(|word| format!("'{word}'")).join(" ");
        let extra = setup.extra.map_or("none".into(), |extra| format!("{extra:?}"));
        format!(
            "seed {}: {kind}\nreplay: ci/campaign {again}\ncommand: {setup}\nextra check: {extra}\n{log}",
            job.seed
        )
    }
}

/// A file that loopwright reads: the summary as comments, then the input of the first batch.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.summary().lines().try_for_each(|line| writeln!(f, "; {line}"))?;
        let batch = &self.job.split(1)[0];
        let programs = batch.seeds().filter_map(|seed| batch.program(seed)).collect_vec();
        f.write_str(&Setup::of(batch).input(&Context::create(), &programs).to_string())
    }
}
