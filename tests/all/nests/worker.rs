//! Optimises batches of programs and compares each before and after. It panics at the first difference.
//!
//! A worker is a process of its own, since what it runs may crash or hang. It prints a tally after each batch.

use super::foreign::Emulated;
use super::job::{Extra, Job, Setup};
use super::native::{self, Jit};
use super::probes::{self, Field};
use super::program::Program;
use super::tally::Tally;
use super::target::Target;
use super::trial::{self, Executable};
use crate::support;
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::module::Module;
use loopwright::{NestReport, Optimizer, Outcome, Report};

pub fn run(job: &Job) {
    for batch in job.split(1) {
        native::allow_processor_seconds(job.hang_seconds * if job.valgrind { 100 } else { 1 });
        println!("\n{}", run_batch(&batch).to_line());
    }
}

fn run_batch(batch: &Job) -> Tally {
    // A program that is run alone is under suspicion, so each step is announced before it can crash.
    let announce = |step: &dyn Fn() -> String| (batch.count == 1).then(|| eprintln!("{}", step()));
    let setup = Setup::of(batch);
    let programs: Vec<_> = batch.seeds().map(|seed| batch.program(seed).unwrap()).collect();
    let context = Context::create();
    let before = setup.input(&context, &programs);
    let mut after = before.clone();
    let report = optimise(&after, &setup);
    announce(&|| report.transformed().map(describe).collect());
    if setup.extra == Some(Extra::Repeat) {
        check_repeatable(&programs, &after, &setup);
    }
    probes::mark_sides(&after);
    if let [old, new] = &batch.sabotage[..] {
        after = support::parse(&context, &after.to_string().replace(old, new));
    }

    let listing = (setup.extra == Some(Extra::Poison)).then(|| after.to_string());
    if let Some(listing) = &listing {
        after = support::parse(&context, &probes::expose_poison(listing, setup.features));
    }
    let mut level = OptimizationLevel::None;
    if setup.extra == Some(Extra::O3) {
        setup.run_llvm(&after, "default<O3>");
        level = OptimizationLevel::Aggressive;
    }
    let mut before = compile(&before, setup.target, OptimizationLevel::None);
    let mut after = compile(&after, setup.target, level);

    let mut tally = Tally::default();
    for program in &programs {
        let name = program.name();
        let mut calls = vec![];
        for trial in trial::trials(program, !setup.options.ignore_cost) {
            announce(&|| format!("calling the source on {trial}"));
            let expected = before.call(&name, &trial);
            announce(&|| "calling the output".into());
            let actual = after.call(&name, &trial);
            if let Some(difference) = trial.difference(&expected, &actual) {
                let lines = listing.iter().flat_map(|listing| listing.lines());
                match lines.zip(1..).find(|&(_, number)| number == Field::PoisonedLine.of(&actual)) {
                    Some((line, _)) => panic!("poison: {line}\n{difference}"),
                    None => panic!("wrong: {difference}"),
                }
            }
            calls.push((trial.overlapping, [Field::Fast, Field::Fallback].map(|side| side.of(&actual) != 0)));
        }
        tally.add_program(&setup, report.nests.iter().filter(|nest| nest.function == name), &calls);
    }
    tally
}

fn optimise(module: &Module, setup: &Setup) -> Report {
    let optimizer = Optimizer::new(setup.options.clone());
    let machine = setup.target.machine(OptimizationLevel::Aggressive);
    let report = optimizer
        .and_then(|optimizer| optimizer.run(module, &machine))
        .unwrap_or_else(|error| panic!("error: {error}"));
    for nest in &report.nests {
        if let Outcome::Refused(refusal) = &nest.outcome {
            assert!(refusal.kind != "internal-error", "{}", refusal.cause);
        }
    }
    report
}

fn describe(nest: &NestReport) -> String {
    let Outcome::Transformed(done) = &nest.outcome else { return String::new() };
    let checks: String = done.checks.iter().map(|(kind, words)| format!("check {kind}: {words}\n")).collect();
    format!(
        "{}\nbecame, by {:?} ({}),\n{}\n{checks}",
        nest.before, done.transforms, done.schedule, done.after
    )
}

fn compile<'c>(module: &Module<'c>, target: Target, level: OptimizationLevel) -> Box<dyn Executable + 'c> {
    match target {
        Target::Host => Box::new(Jit::new(module, level)),
        _ => Box::new(Emulated::new(module, target, level)),
    }
}

fn check_repeatable(programs: &[Program], output: &Module, setup: &Setup) {
    let context = Context::create();
    let module = setup.input(&context, programs).clone();
    optimise(&module, setup);
    assert!(module.to_string() == output.to_string(), "unrepeatable: two runs give different IR");
    if setup.options.passes == "loopwright" {
        let again: String = optimise(&module, setup).transformed().map(describe).collect();
        assert!(again.is_empty(), "unsettled: a second run transforms\n{again}");
    }
}
