//! Arguments, files, messages and exit codes. Uses only the library's public API.

mod arguments;
mod explain;
mod files;
mod progress;
mod remarks;
mod style;
mod tables;
mod target;

use anyhow::{Context as _, Result, bail};
use arguments::Arguments;
use clap::CommandFactory;
use inkwell::context::Context;
use loopwright::{Event, Optimizer, Outcome, Report};
use progress::Progress;
use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::path::Path;
use style::{BAD, FATAL, printable, tell};

/// Returns the exit status: 0, or 1 after any error.
pub fn main() -> i32 {
    // The library turns panics into refusals and errors, which say more than the raw text would.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = std::panic::catch_unwind(|| run(&Arguments::read(std::env::args_os())?));
    let Err(error) = outcome.unwrap_or_else(|_| bail!("internal error; RUST_BACKTRACE=1 shows where")) else {
        return 0;
    };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        let _ = usage.print();
        return i32::from(usage.use_stderr());
    }
    tell(&format!("loopwright: {FATAL}error:{FATAL:#} {error:#}\n"));
    1
}

fn run(arguments: &Arguments) -> Result<()> {
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "loopwright", &mut script);
        return files::write(Path::new("-"), &script);
    }
    if arguments.passes.print_passes {
        return files::write(Path::new("-"), tables::passes().as_bytes());
    }
    let optimizer = Optimizer::new(arguments.options())?;
    let writes_bitcode = !arguments.disable_output && !arguments.text;
    let to_terminal = files::is_standard_stream(&arguments.output) && io::stdout().is_terminal();
    if writes_bitcode && to_terminal && !arguments.force {
        bail!(
            "bitcode is not written to a terminal; use -o FILE, -S for text, or -disable-output (see --help)"
        );
    }

    // The process ends without freeing the IR, which would take longer than some passes do.
    let context = ManuallyDrop::new(Context::create());
    let module = ManuallyDrop::new(files::read_module(&context, &arguments.input)?);
    let machine = target::configure(&module, &arguments.target, arguments.passes.passes.is_empty())?;
    let input = files::input_name(&arguments.input);
    let mut progress = Progress::new();
    let report = optimizer
        .run_observed(&module, machine.as_ref(), move |event| observe(event, arguments, &mut progress));
    let report = report.context(input)?;
    present(&report, arguments)?;
    if let Some((function, number)) = &arguments.passes.nest {
        require_scheduled(&report, function, *number)?;
    }
    on_crash("LLVM could not write the module");
    if arguments.disable_output {
        Ok(())
    } else if arguments.text {
        files::write(&arguments.output, module.print_to_string().to_bytes())
    } else {
        files::write(&arguments.output, module.write_bitcode_to_memory().as_slice())
    }
}

fn observe(event: Event, arguments: &Arguments, progress: &mut Progress) {
    match event {
        Event::Started { pass, function } => {
            let place =
                function.map_or_else(String::new, |name| format!(" on function '{}'", printable(name)));
            on_crash(&format!("cannot finish pass '{pass}'{place}"));
            progress.show(pass, &place);
        }
        Event::Step { number, pass, subject, runs } if arguments.debugging.opt_bisect_limit.is_some() => {
            let verb = if runs { "running" } else { "NOT running" };
            progress.clear();
            tell(&format!("BISECT: {verb} pass ({number}) {pass} on {}\n", printable(subject)));
        }
        Event::Printed { pass, module } => {
            progress.clear();
            tell(&format!("; *** IR Dump After {pass} ***\n{module}"));
        }
        _ => {}
    }
}

fn present(report: &Report, arguments: &Arguments) -> Result<()> {
    tell(&report.printed);
    for notice in &report.notices {
        tell(&format!("loopwright: {BAD}warning:{BAD:#} {notice}\n"));
    }
    let wanted = &arguments.reports;
    tell(&remarks::lines(report, wanted.pass_remarks.as_ref(), wanted.pass_remarks_missed.as_ref()));
    if wanted.explain {
        tell(&explain::explain(report));
    }
    if wanted.stats {
        tell(&tables::statistics(report));
    }
    if wanted.time_passes {
        tell(&tables::timings(report));
    }
    wanted
        .pass_remarks_output
        .iter()
        .try_for_each(|path| files::write(path, remarks::yaml(report).as_bytes()))
}

/// A schedule that was asked for and not used is an error, unlike any other refusal.
fn require_scheduled(report: &Report, function: &str, number: usize) -> Result<()> {
    let nest = report.nests.iter().find(|nest| nest.function == function && nest.number == number);
    match nest.map(|nest| &nest.outcome) {
        Some(Outcome::Transformed(_)) => Ok(()),
        Some(Outcome::Refused(refusal)) => {
            bail!("the schedule for {function}:{number} is refused: {}", refusal.cause)
        }
        None => bail!("there is no nest {function}:{number}; --explain lists the nests"),
    }
}

/// Names what the process is doing, in case LLVM ends it.
fn on_crash(activity: &str) {
    loopwright::process::on_crash(format!("loopwright: error: {activity}"));
}
