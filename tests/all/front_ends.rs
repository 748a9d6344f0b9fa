//! C and Rust as their compilers hand them over: lifted cleanly, rebuilt, and run before and after.

use crate::support::{Run, optimise, options, parse};
use inkwell::context::Context;
use itertools::Itertools;
use loopwright::{NestReport, Options, Outcome};
use regex_lite::Regex;
use std::process::Command;

const KERNELS: &str = include_str!("../data/idioms.c");
const DRIVER: &str = include_str!("../data/idioms_driver.c");

/// Compiles `source` to `output` in `folder`, with the clang whose IR this build reads.
fn clang(folder: &tempfile::TempDir, (name, source): (&str, &str), arguments: &[&str]) -> String {
    let version = env!("LOOPWRIGHT_LLVM_VERSION").split('.').next().unwrap();
    std::fs::write(folder.path().join(name), source).unwrap();
    let mut command = Command::new(format!("clang-{version}"));
    Run::of(command.current_dir(folder).args(["-ffp-contract=off", name]).args(arguments)).text()
}

fn ir_of(source: &str, flags: &str) -> String {
    let arguments = flags.split(' ').chain(["-S", "-emit-llvm", "-o", "-"]).collect_vec();
    clang(&tempfile::tempdir().unwrap(), ("source.c", source), &arguments)
}

/// The new IR, in which each fallback announces itself, and what became of the nests.
fn rebuilt(ir: &str) -> (String, Vec<NestReport>) {
    let context = Context::create();
    let module = parse(&context, ir);
    let report = optimise(&module, Options { ignore_cost: true, ..Options::default() });
    let label = Regex::new(r"(?m)^loopwright\.fallback\d*:.*$").unwrap();
    let text = label.replace_all(&module.to_string(), "$0\n  call void @note_fallback()").into_owned();
    (text + "declare void @note_fallback()\n", report.nests)
}

/// The kernels of the common signature, each with the most statements that its nest may have.
fn common_kernels() -> Vec<(String, usize)> {
    let heading = Regex::new(r"KERNEL\((\w+)\) \{ /\* statements: (\d+)").unwrap();
    heading.captures_iter(KERNELS).map(|found| (found[1].to_owned(), found[2].parse().unwrap())).collect()
}

/// The kernel, the scenario, the hash of memory and whether a fallback ran, for each call.
fn calls(ir: &str) -> Vec<(String, String, String, String)> {
    let folder = tempfile::tempdir().unwrap();
    let list = common_kernels().iter().map(|(name, _)| format!("X({name})")).join(" ");
    clang(&folder, ("kernels.ll", ir), &["-c"]);
    clang(&folder, ("driver.c", DRIVER), &[&format!("-DKERNELS={list}"), "kernels.o", "-lm", "-o", "driver"]);
    let output = Run::of(&mut Command::new(folder.path().join("driver"))).text();
    output.lines().map(|line| line.split(' ').map(str::to_owned).collect_tuple().unwrap()).collect()
}

fn check_idioms(flags: &str) {
    let ir = ir_of(KERNELS, flags);
    let (after, nests) = rebuilt(&ir);
    let mut faults = Vec::new();
    let mut checks_of = |kernel: &str, most_statements: usize| {
        let nest = nests.iter().find(|nest| nest.function == kernel).unwrap();
        if nest.before.lines().filter(|line| line.trim_start().starts_with('S')).count() > most_statements {
            faults.push(format!("{kernel} has too many statements:\n{}", nest.before));
        }
        match &nest.outcome {
            Outcome::Transformed(done) => return done.checks.iter().map(|&(kind, _)| kind).collect_vec(),
            Outcome::Refused(refusal) => faults.push(format!("{kernel} is refused: {}", refusal.cause)),
        }
        Vec::new()
    };
    for (kernel, most_statements) in common_kernels() {
        checks_of(&kernel, most_statements);
    }
    let (expected, actual) = (calls(&ir), calls(&after));
    let hostile = expected.iter().filter(|call| call.1 == "hostile").map(|call| &call.0);
    let unchecked = hostile.filter(|kernel| !checks_of(kernel, 3).contains(&&*kernel.replace('_', "-")));
    let unchecked = unchecked.map(|kernel| format!("{kernel} lacks its check")).collect_vec();
    faults.extend(unchecked);
    for (expected, (kernel, scenario, hash, fell_back)) in expected.iter().zip_eq(&actual) {
        if *hash != expected.2 {
            faults.push(format!("{kernel} gives a wrong result in the {scenario} call"));
        }
        if matches!((&**scenario, &**fell_back), ("ordinary", "1") | ("hostile", "0")) {
            faults.push(format!("{kernel} takes the wrong path in the {scenario} call"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.iter().unique().join("\n"));
}

#[test]
fn idioms_in_raw_ir() {
    check_idioms("-O2 -Xclang -disable-llvm-passes");
}

#[test]
fn idioms_after_o1() {
    check_idioms("-O1");
}

#[test]
fn idioms_after_o2() {
    check_idioms("-O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops");
}

#[test]
fn rows_behind_pointers_are_refused() {
    let source = "void add(int n, double **a, double **b) {
        for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) a[i][j] += b[i][j];
    }";
    let (_, nests) = rebuilt(&ir_of(source, "-O1"));
    let Outcome::Refused(refusal) = &nests[0].outcome else { panic!("the rows may overlap") };
    assert!(refusal.cause.contains("rows are reached through pointers"), "{}", refusal.cause);
}

#[test]
fn loop_that_never_repeats_is_refused() {
    let ir = "define i32 @once(i32 %x) {
        entry:
          br label %loop
        loop:
          %sum = phi i32 [ %next, %latch ], [ %x, %entry ]
          br label %latch
        latch:
          %next = mul i32 %sum, %sum
          br i1 true, label %exit, label %loop
        exit:
          ret i32 %next
        }";
    let report = optimise(&parse(&Context::create(), ir), options("loop-interchange"));
    assert!(matches!(&report.nests[0].outcome, Outcome::Refused(refusal) if refusal.kind == "loop-bound"));
}

/// Only a build for an LLVM as new as rustc's can read its IR.
#[cfg(feature = "llvm22-1")]
#[test]
fn bounds_checked_slices() {
    for overflow_checks in ["-Coverflow-checks=off", "-Coverflow-checks=on"] {
        let mut rustc = Command::new("rustc");
        rustc.args(["--crate-type=lib", "--emit=llvm-ir=-", "-Copt-level=3", "-Cno-prepopulate-passes"]);
        let ir = Run::of(rustc.args([overflow_checks, "-Cpanic=abort", "tests/data/slices.rs"])).text();
        let (after, nests) = rebuilt(&ir);
        let outputs = [&ir, &after].map(|ir| {
            // Each panic becomes a jump back to the driver, so nothing of Rust's library is needed.
            let panic = Regex::new(r"(?m)^ *(tail )?call void @\S*panicking.*$").unwrap();
            let ir = panic.replace_all(ir, "call void @stop()").into_owned() + "declare void @stop()\n";
            let folder = tempfile::tempdir().unwrap();
            clang(&folder, ("slices.ll", &ir), &["-c", "-w", "-ffunction-sections"]);
            let link = ["slices.o", "-Wl,--gc-sections", "-o", "driver"];
            clang(&folder, ("driver.c", include_str!("../data/slices_driver.c")), &link);
            Run::of(&mut Command::new(folder.path().join("driver"))).text()
        });
        for kernel in ["product", "inclusive_stencil", "chunked_product"] {
            let nest = nests.iter().find(|nest| nest.function == kernel).unwrap();
            assert!(matches!(nest.outcome, Outcome::Transformed(_)), "{nest:?}");
        }
        // The original loops run when a slice is too short, and only then.
        assert_eq!(outputs[0].matches("panicked").count(), 2);
        assert_eq!(outputs[1], outputs[0].replace("panicked", "fell back panicked"));
    }
}
