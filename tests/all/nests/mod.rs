//! Differential tests on random loop nests. docs/testing.md describes them.
//!
//! `motifs` and `generate` draw a `program`, which `write` turns into IR. `footprint` finds what a call
//! touches, so that `trial` can lay memory out. A `worker` optimises the IR, adds `probes`, and calls both
//! versions through `native` or `foreign`. A `campaign` runs the workers and has failures `reduce`d.

mod campaign;
mod footprint;
mod foreign;
mod generate;
mod job;
mod motifs;
pub mod native;
pub mod probes;
pub mod program;
mod reduce;
mod tally;
mod target;
pub mod trial;
mod worker;
mod write;

use campaign::Failure;
use job::{Extra, Job, Setup};
use std::fs;
use std::path::Path;

const SHORT_RUN: u64 = 1024;

/// What the short run must reach: a label of the tally, and the fewest programs that it applies to.
const COVERAGE: &[(&str, u64)] = &[
    ("programs", SHORT_RUN),
    ("programs called on overlapping arrays", SHORT_RUN / 2),
    ("programs that took a transformed path", SHORT_RUN / 2),
    ("extra check Poison", 1),
    ("extra check O3", 1),
    ("extra check Repeat", 1),
];
/// Each must run in this many programs of the short run, and so must both sides of each kind of check.
const FEWEST: u64 = 5;
const TRANSFORMS: &str = "distribute fuse shift skew interchange tile unroll-and-jam unroll vectorise pack split peel recount \
     rebase unguard";
const CHECKS: &str = "no-overlap no-wrap in-row invariant-load unit-stride no-exit trip-count size";

#[test]
fn random_nests_behave_as_before() {
    let job = Job { failures: 1, ..Job::new(0, SHORT_RUN) };
    let campaign::Findings { tally, failures } = campaign::run(&job, |_| {});
    if let Some(failure) = failures.first() {
        panic!("{failure}");
    }
    for &(label, fewest) in COVERAGE {
        assert!(tally.count(label) >= fewest, "fewer than {fewest} {label}:\n{tally}");
    }
    let transforms = TRANSFORMS.split(' ').map(|name| format!("transform {name}"));
    let sides = CHECKS
        .split(' ')
        .flat_map(|kind| ["fast side", "fallback"].map(|side| format!("check {kind}, {side}")));
    for label in transforms.chain(sides) {
        assert!(tally.count(&label) >= FEWEST, "fewer than {FEWEST} {label}:\n{tally}");
    }
    assert!(tally.count("programs without a usable call") <= SHORT_RUN / 20, "{tally}");
}

/// The first failure when `old` becomes `new` in output that is otherwise right.
fn sabotaged(old: &str, new: &str, extra: Option<Extra>, reductions: usize) -> Failure {
    let job = Job { passes: Some("mem2reg".into()), failures: 1, hang_seconds: 1, ..Job::new(0, SHORT_RUN) };
    let mut batches = job.split(1).into_iter().map(|batch| (Setup::of(&batch), batch));
    let (_, batch) = batches.find(|(setup, _)| setup.extra == extra && setup.front_end.is_none()).unwrap();
    let findings =
        campaign::run(&Job { sabotage: vec![old.into(), new.into()], reductions, ..batch }, |_| {});
    findings.failures.into_iter().next().expect("the sabotage went unnoticed")
}

#[test]
fn a_wrong_value_is_found_and_reduced_to_one_operation() {
    let failure = sabotaged("= fmul ", "= fadd ", None, 600);
    assert_eq!(failure.kind, "wrong", "{failure}");
    let text = failure.to_string();
    let count = |opcode| text.lines().filter(|line| line.starts_with("  ") && line.contains(opcode)).count();
    assert_eq!((count("fmul "), count("br ")), (1, 0), "{failure}");
}

#[test]
fn a_stray_read_faults_even_if_its_value_is_unused() {
    let stray = format!("load volatile i8, i8* inttoptr (i64 {} to i8*)", trial::window(0).end);
    let failure = sabotaged("ret i64 0\n}", &format!("%stray = {stray}\n  ret i64 0\n}}"), None, 0);
    assert!(failure.kind.contains("SIGSEGV"), "{failure}");
}

#[test]
fn a_false_flag_is_found_although_the_bits_are_right() {
    let failure = sabotaged("= mul i", "= mul nuw i", Some(Extra::Poison), 0);
    assert_eq!(failure.kind, "poison", "{failure}");
}

#[test]
fn a_hang_is_stopped_and_names_its_seed() {
    let failure = sabotaged("ret i64 0\n}", "br label %again\nagain:\n  br label %again\n}", None, 0);
    assert_eq!((failure.kind.as_str(), failure.job.count), ("hang", 1), "{failure}");
}

#[test]
#[ignore = "the long run, which ci/campaign starts"]
fn long_campaign() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("campaign");
    fs::create_dir_all(&folder).unwrap();
    let findings = campaign::run(&Job::from_environment(), |failure| {
        let file = folder.join(format!("{}.ll", failure.job.seed));
        fs::write(&file, failure.to_string()).unwrap();
        println!("{}input: {}\n", failure.summary(), file.display());
    });
    println!("{}", findings.tally);
    assert_eq!(findings.failures.len(), 0, "programs failed");
}

#[test]
#[ignore = "a campaign's worker process"]
fn worker() {
    worker::run(&Job::from_environment());
}
