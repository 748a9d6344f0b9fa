//! Arguments, files, messages and exit codes. Uses only the library's public API.

mod arguments;
mod explain;
mod files;
mod style;
mod tables;
mod target;

use anyhow::{Context as _, Result, bail};
use arguments::Arguments;
use clap::CommandFactory;
use inkwell::context::Context;
use inkwell::module::Module;
use loopwright::{Event, Optimizer, Report};
use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::path::Path;
use style::{BAD, FATAL, tell};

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
    let report = optimizer
        .run_observed(&module, machine.as_ref(), |event| observe(event, arguments, &module))
        .context(input)?;
    present(&report, arguments);
    if arguments.disable_output {
        Ok(())
    } else if arguments.text {
        files::write(&arguments.output, module.print_to_string().to_bytes())
    } else {
        files::write(&arguments.output, module.write_bitcode_to_memory().as_slice())
    }
}

fn observe(event: Event, arguments: &Arguments, module: &Module) {
    match event {
        Event::Step { number, pass, subject, runs } if arguments.debugging.opt_bisect_limit.is_some() => {
            let verb = if runs { "running" } else { "NOT running" };
            tell(&format!("BISECT: {verb} pass ({number}) {pass} on {subject}\n"));
        }
        Event::Finished(pass) if arguments.debugging.print_after_all => {
            tell(&format!(
                "; *** IR Dump After {} ***\n{}",
                pass.name,
                module.print_to_string().to_string_lossy()
            ));
        }
        _ => {}
    }
}

fn present(report: &Report, arguments: &Arguments) {
    tell(&report.printed);
    for notice in &report.notices {
        tell(&format!("loopwright: {BAD}warning:{BAD:#} {notice}\n"));
    }
    let wanted = &arguments.reports;
    if wanted.explain {
        tell(&explain::explain(report));
    }
    if wanted.stats {
        tell(&tables::statistics(report));
    }
    if wanted.time_passes {
        tell(&tables::timings(report));
    }
}

/// Names what the process is doing, in case LLVM ends it.
fn on_crash(activity: &str) {
    loopwright::process::on_crash(format!("loopwright: error: {activity}"));
}
