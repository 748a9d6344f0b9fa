//! The command line: its options, and opt's spelling of them.

use anyhow::{Context, Result, bail};
use clap::{ArgAction, CommandFactory, Parser};
use loopwright::{Caches, Error, Optimizer, Options, Schedule};
use regex_lite::Regex;
use std::ffi::OsString;
use std::path::PathBuf;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (LLVM ", env!("LOOPWRIGHT_LLVM_VERSION"), ")");

const EXAMPLES: &str = "\
Examples:
  clang-14 -O3 -march=x86-64-v3 -Xclang -disable-llvm-passes -emit-llvm -c k.c -o k.bc
  loopwright k.bc -o fast.bc                  Optimise, then compile fast.bc with the same flags
  loopwright k.bc --explain -disable-output   See what happens to each nest, and why
  loopwright -S -passes=sroa,loop-fusion k.ll Run chosen passes, as with opt

Long options take one dash or two. A pass's name is also a flag, as in -loop-rotate.";

/// Flags of opt that select or check its analyses. Ours are always on, so these change nothing.
const IGNORED_FLAGS: &str = "aa aa-pipeline assumption-cache-tracker basic-aa basicaa block-freq branch-prob da \
    disable-verify domtree enable-new-pm globals-aa loops memoryssa postdomtree scalar-evolution scev-aa \
    scoped-noalias-aa targetlibinfo tbaa tti verify-each verify-loop-lcssa verify-memoryssa verify-scev";

/// A loop optimiser for LLVM IR that keeps every output bit.
#[derive(Parser)]
#[command(name = "loopwright", version = VERSION, after_help = EXAMPLES, args_override_self = true)]
pub struct Arguments {
    /// Bitcode or text IR; - is standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// Where to write the module; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// Write text IR, not bitcode
    #[arg(short = 'S')]
    pub text: bool,
    /// Write no module
    #[arg(long)]
    pub disable_output: bool,
    /// Write bitcode even to a terminal
    #[arg(short)]
    pub force: bool,
    /// Print a completion script for a shell
    #[arg(long, value_name = "SHELL")]
    pub completions: Option<clap_complete::Shell>,
    #[command(flatten, next_help_heading = "Passes")]
    pub passes: PassArguments,
    #[command(flatten, next_help_heading = "Target (where the module does not say)")]
    pub target: TargetArguments,
    #[command(flatten, next_help_heading = "Tuning")]
    tuning: TuningArguments,
    #[command(flatten, next_help_heading = "Reports")]
    pub reports: ReportArguments,
    #[command(flatten, next_help_heading = "Finding faults")]
    pub debugging: DebugArguments,
}

#[derive(clap::Args)]
pub struct PassArguments {
    /// Run these passes, ours or LLVM's, in place of the default pipeline
    #[arg(long, value_name = "LIST", action = ArgAction::Append)]
    pub passes: Vec<String>,
    /// Run LLVM's own pipeline of this level afterwards
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3", "s", "z"])]
    level: Option<String>,
    /// Start the default pipeline without LLVM's inliner and clean-up
    #[arg(long)]
    no_prepare: bool,
    /// Change only this function; may be repeated
    #[arg(long, value_name = "NAME", action = ArgAction::Append)]
    function: Vec<String>,
    /// Use a schedule from --explain, edited or not, for the nest that --nest names
    #[arg(long, value_name = "TEXT", requires = "nest")]
    schedule: Option<String>,
    /// The nest that --schedule is for, as --explain names it
    #[arg(long, value_name = "FUNCTION:NUMBER", requires = "schedule", value_parser = nest_name)]
    pub nest: Option<(String, usize)>,
    /// List loopwright's own passes
    #[arg(long)]
    pub print_passes: bool,
}

#[derive(clap::Args)]
pub struct TargetArguments {
    /// The target triple
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
    /// The processor, such as x86-64-v3 or native
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Features to turn on or off, such as +avx2,+fma
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true, action = ArgAction::Append)]
    pub mattr: Vec<String>,
}

#[derive(clap::Args)]
struct TuningArguments {
    /// The size of the first-level data cache, in bytes or with K, M or G
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Caches::default().l1_bytes)]
    l1_cache: u64,
    /// The size of the second-level cache
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Caches::default().l2_bytes)]
    l2_cache: u64,
    /// One core's share of the last-level cache
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Caches::default().l3_bytes)]
    l3_cache: u64,
    /// The most stack that a function's scratch buffers may take
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Options::default().scratch_bytes)]
    scratch: u64,
    /// The solver work that one nest may take
    #[arg(long, value_name = "STEPS", default_value_t = Options::default().budget)]
    budget: u64,
}

#[derive(clap::Args)]
pub struct ReportArguments {
    /// Say what was done to each nest, or why nothing was
    #[arg(long)]
    pub explain: bool,
    /// Print a remark for each nest rebuilt by a pass whose name matches
    #[arg(long, value_name = "REGEX")]
    pub pass_remarks: Option<Regex>,
    /// Print a remark for each nest left alone by a pass whose name matches
    #[arg(long, value_name = "REGEX")]
    pub pass_remarks_missed: Option<Regex>,
    /// Write every remark as YAML, for LLVM's opt-viewer
    #[arg(long, value_name = "FILE")]
    pub pass_remarks_output: Option<PathBuf>,
    /// Count transforms and refusals
    #[arg(long)]
    pub stats: bool,
    /// Print the time that each pass took
    #[arg(long)]
    pub time_passes: bool,
}

#[derive(clap::Args)]
pub struct DebugArguments {
    /// Apply legal transforms whatever their profit, with tiny tiles and no size threshold
    #[arg(long)]
    ignore_cost: bool,
    /// Number the steps and make only the first N; -1 makes all
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub opt_bisect_limit: Option<i64>,
    /// Print the module after each pass
    #[arg(long)]
    print_after_all: bool,
    /// Check dominator trees after each change
    #[arg(long)]
    verify_dom_info: bool,
    /// Check loop info after each change
    #[arg(long)]
    verify_loop_info: bool,
}

impl Arguments {
    /// Help, the version and usage errors come back as a `clap::Error`.
    pub fn read(words: impl IntoIterator<Item = OsString>) -> Result<Arguments> {
        Ok(Arguments::try_parse_from(respell(words)?)?)
    }

    pub fn options(&self) -> Options {
        let Arguments { passes: selection, tuning, debugging, .. } = self;
        let mut passes = selection.passes.clone();
        if passes.is_empty() {
            passes.push(Options::default().passes);
        }
        passes.retain(|list| !list.is_empty());
        passes.extend(selection.level.as_ref().map(|level| format!("default<O{level}>")));
        let schedule = selection.nest.clone().zip(selection.schedule.clone());
        Options {
            passes: passes.join(","),
            prepare: !selection.no_prepare,
            functions: selection.function.clone(),
            vector_unit: None,
            caches: Caches {
                l1_bytes: tuning.l1_cache,
                l2_bytes: tuning.l2_cache,
                l3_bytes: tuning.l3_cache,
            },
            budget: tuning.budget,
            scratch_bytes: tuning.scratch,
            ignore_cost: debugging.ignore_cost,
            schedule: schedule.map(|((function, nest), text)| Schedule { function, nest, text }),
            bisect_limit: debugging.opt_bisect_limit.and_then(|limit| limit.try_into().ok()),
            print_after_all: debugging.print_after_all,
            verify_dominators: debugging.verify_dom_info,
            verify_loops: debugging.verify_loop_info,
        }
    }
}

/// Rewrites opt's spellings as clap's: `-mcpu=x` becomes `--mcpu=x`, and `-lcssa` becomes `--passes=lcssa`.
fn respell(words: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let mut command = Arguments::command();
    command.build();
    let mut words = words.into_iter();
    let mut respelt = Vec::from_iter(words.next());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        if text == "--" {
            respelt.push(word);
            break;
        }
        let Some(flag) = text.strip_prefix("--").or(text.strip_prefix('-')).filter(|flag| !flag.is_empty())
        else {
            respelt.push(word);
            continue;
        };
        let (name, has_value) = flag.split_once('=').map_or((flag, false), |(name, _)| (name, true));
        let is_named =
            |option: &&clap::Arg| option.get_long() == Some(name) || name.chars().eq(option.get_short());
        let mut long = OsString::from(if text.starts_with("--") || name.len() == 1 { "" } else { "-" });
        long.push(&word);
        if let Some(option) = command.get_arguments().find(is_named) {
            respelt.push(long);
            if option.get_action().takes_values() && !has_value {
                respelt.extend(words.next());
            }
        } else if name.len() == 2 && name.starts_with('O') {
            respelt.push(format!("-{flag}").into());
        } else if !IGNORED_FLAGS.split(' ').any(|ignored| ignored == name) {
            respelt.push(if !has_value && is_pass(name)? { format!("--passes={name}").into() } else { long });
        }
    }
    respelt.extend(words);
    Ok(respelt)
}

/// A near miss for a pass is an error here. Other strangers go on to clap, which suggests options.
fn is_pass(name: &str) -> Result<bool> {
    match Optimizer::new(Options { passes: name.to_owned(), ..Options::default() }) {
        Err(slip @ Error::UnknownPass { suggestion: Some(_), .. }) => bail!(slip),
        verdict => Ok(verdict.is_ok()),
    }
}

fn nest_name(text: &str) -> Result<(String, usize)> {
    let (function, number) = text.rsplit_once(':').context("expected FUNCTION:NUMBER, such as matmul:1")?;
    Ok((function.to_owned(), number.parse()?))
}

fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::Config::new().with_binary().parse_size(text)
}
