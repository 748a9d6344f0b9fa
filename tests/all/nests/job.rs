//! What a campaign or one of its workers is asked to do, and the options that follow from a seed.

use super::generate::generate;
use super::program::Program;
use super::target::Target;
use super::{reduce, write};
use crate::support;
use clap::{Parser, ValueEnum};
use fastrand::Rng;
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use itertools::Itertools;
use loopwright::{Caches, Optimizer, Options};
use std::ops::Range;
use std::{env, fmt};

/// The variable that holds a job's arguments, separated by tabs. The test harness keeps the real ones.
pub const VARIABLE: &str = "NEST_JOB";

/// Runs of this many seeds share a module and its options, which spreads LLVM's cost of starting up.
const BATCH: u64 = 16;

/// Runs generated loop nests before and after loopwright, and compares what they do
#[derive(Clone, Debug, Parser)]
#[command(name = "ci/campaign")]
pub struct Job {
    /// The first program's seed; the others follow it
    pub seed: u64,
    /// How many programs to run
    pub count: u64,
    /// Run these passes, in place of those that each seed draws
    #[arg(long)]
    pub passes: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    pub target: Target,
    /// Stop after this many failures
    #[arg(long, default_value_t = 5)]
    pub failures: usize,
    /// The most simpler programs to try for each failure
    #[arg(long, default_value_t = 600)]
    pub reductions: usize,
    /// The processor time after which a batch counts as hung; a hundred times as much under valgrind
    #[arg(long, default_value_t = 20)]
    pub hang_seconds: u32,
    /// Run the workers under valgrind
    #[arg(long)]
    pub valgrind: bool,
    /// Apply this step of the reducer to each program first
    #[arg(long)]
    pub simplify: Vec<usize>,
    /// Replace text in the optimised IR, to show that the runner notices
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"])]
    pub sabotage: Vec<String>,
}

impl Job {
    pub fn new(seed: u64, count: u64) -> Job {
        Job::parse_from([String::new(), seed.to_string(), count.to_string()])
    }

    pub fn from_environment() -> Job {
        Job::parse_from([""].into_iter().chain(env::var(VARIABLE).unwrap_or_default().split('\t')))
    }

    /// The arguments that a worker needs, and that replay the job.
    pub fn arguments(&self) -> Vec<String> {
        let mut words = vec![self.seed.to_string(), self.count.to_string()];
        words.push(format!("--target={}", self.target.to_possible_value().unwrap().get_name()));
        words.push(format!("--hang-seconds={}", self.hang_seconds));
        words.extend(self.valgrind.then(|| "--valgrind".into()));
        words.extend(self.passes.iter().map(|passes| format!("--passes={passes}")));
        words.extend(self.simplify.iter().map(|step| format!("--simplify={step}")));
        if !self.sabotage.is_empty() {
            words.push("--sabotage".into());
            words.extend_from_slice(&self.sabotage);
        }
        words
    }

    pub fn seeds(&self) -> Range<u64> {
        self.seed..self.seed + self.count
    }

    pub fn on(&self, seeds: Range<u64>) -> Job {
        Job { seed: seeds.start, count: seeds.end - seeds.start, ..self.clone() }
    }

    /// The job, cut wherever a seed is a multiple of that many batches.
    pub fn split(&self, batches: u64) -> Vec<Job> {
        let inner = self.seeds().skip(1).filter(|seed| seed.is_multiple_of(batches * BATCH));
        let cuts = [self.seed].into_iter().chain(inner).chain([self.seeds().end]).dedup();
        cuts.tuple_windows().map(|(start, end)| self.on(start..end)).collect()
    }

    /// `None` if the last step of the reducer does not exist.
    pub fn program(&self, seed: u64) -> Option<Program> {
        let mut program = generate(seed, self.target.word());
        self.simplify.iter().all(|&step| reduce::simplify(&mut program, step)).then_some(program)
    }
}

/// How one batch is compiled and checked.
pub struct Setup {
    pub target: Target,
    pub features: &'static str,
    /// LLVM's passes that turn the writer's output into loopwright's input.
    pub front_end: Option<&'static str>,
    pub options: Options,
    pub extra: Option<Extra>,
}

/// Further checks that only some batches pay for.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Extra {
    /// An instruction that breaks a wrap flag gives wrong bits.
    Poison,
    /// LLVM's `-O3` follows, and acts on any false flag or alias metadata.
    O3,
    /// The output is made twice, then optimised again.
    Repeat,
}

impl Setup {
    pub fn of(batch: &Job) -> Setup {
        use Extra::*;
        let number = batch.seed / BATCH;
        let mut rng = Rng::with_seed(number.rotate_left(32));
        let own_passes = Optimizer::passes().map(|(name, _)| name).filter(|name| {
            !name.starts_with("print") && !name.starts_with("loopwright") && *name != "loop-nest-random"
        });
        let mut own_passes: Vec<_> = own_passes.collect();
        // A second source, so that a new pass leaves each seed's other choices as they were.
        rng.fork().shuffle(&mut own_passes);
        let single =
            ["loop-fusion", "loop-interchange", "loop-distribute", "loop-unroll-and-jam", "loop-tile"];
        let single = rng.choice(single).unwrap();
        let passes = match rng.u32(..100) {
            0..36 => "loopwright".into(),
            36..76 => format!("loopwright-prepare,loop-unswap,loop-nest-random<{number}>"),
            76..90 => format!("loopwright-prepare,{single}"),
            _ => own_passes[..4].join(","),
        };
        let passes = batch.passes.clone().unwrap_or(passes);
        let mut options = Options { ignore_cost: rng.u32(..100) < 85, ..support::options(&passes) };
        if rng.u32(..3) == 0 {
            options.caches = Caches { l1_bytes: 1 << 10, l2_bytes: 4 << 10, l3_bytes: 16 << 10 };
        }
        if rng.u32(..12) == 0 {
            options.scratch_bytes = rng.choice([0, 512]).unwrap();
        }
        let front_end = match rng.u32(..10) {
            0..2 => None,
            2..8 => Some("mem2reg"),
            8 => Some("function(sroa,early-cse,simplifycfg,loop-mssa(loop-rotate,licm),gvn)"),
            _ => Some("default<O1>"),
        };
        let extra = match rng.u32(..100) {
            0..25 => Some(Poison),
            25..30 => Some(O3),
            30..35 => Some(Repeat),
            _ => None,
        };
        let features = batch.target.features(rng.choice([16, 32, 32, 64]).unwrap());
        Setup { target: batch.target, features, front_end, options, extra }
    }

    /// The module that loopwright is given.
    pub fn input<'c>(&self, context: &'c Context, programs: &[Program]) -> Module<'c> {
        let layout = self.target.machine(OptimizationLevel::None).get_target_data().get_data_layout();
        let module = support::parse(context, &write::module(programs, self.target, self.features));
        module.set_data_layout(&layout);
        if let Some(passes) = self.front_end {
            self.run_llvm(&module, passes);
        }
        module
    }

    pub fn run_llvm(&self, module: &Module, passes: &str) {
        let options = PassBuilderOptions::create();
        options.set_loop_vectorization(passes == "default<O3>");
        options.set_loop_slp_vectorization(passes == "default<O3>");
        module.run_passes(passes, &self.target.machine(OptimizationLevel::Aggressive), options).unwrap();
    }
}

/// The command that optimises the input in the same way.
impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Options { passes, ignore_cost, scratch_bytes, caches, .. } = &self.options;
        let Caches { l1_bytes, l2_bytes, l3_bytes } = caches;
        write!(f, "loopwright -S '-passes={passes}'{}", if *ignore_cost { " --ignore-cost" } else { "" })?;
        write!(
            f,
            " --l1-cache={l1_bytes} --l2-cache={l2_bytes} --l3-cache={l3_bytes} --scratch={scratch_bytes}"
        )
    }
}
