//! Runs loopwright on inputs of two sizes, ten times apart, to expose any step that is worse than linear.

use crate::kernels::{Compiler, output_of};
use crate::overhead::{host_machine, own_seconds, read};
use crate::{print_header, print_row};
use anyhow::{Context, Result};
use itertools::Itertools;
use loopwright::Optimizer;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the inputs whose name contains this
    #[arg(default_value = "")]
    only: String,
    /// How often each input is run; its best figures count
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    compiler: Compiler,
}

/// A name, the smaller size, and the C source for a size.
type Input = (&'static str, usize, fn(usize) -> String);

const INPUTS: [Input; 6] = [
    ("functions", 500, functions),
    ("loops", 200, loops),
    ("statements", 200, statements),
    ("depth", 20, depth),
    ("data chain", 10_000, data_chain),
    ("index chain", 10_000, index_chain),
];

const PARAMETERS: &str = "long n, long m, double a[][n], double b[][n], double c[][n]";
const TWO_LOOPS: &str = "for (long j = 0; j < n; j++) for (long i = 0; i < m; i++)";

fn functions(count: usize) -> String {
    (0..count)
        .map(|k| format!("void f{k}({PARAMETERS}) {{ {TWO_LOOPS} a[i][j] += b[i][j] * {k}.5; }}"))
        .join("\n")
}

fn loops(count: usize) -> String {
    let arrays = ["a", "b", "c"].into_iter().cycle().tuple_windows();
    let mut nests = arrays
        .zip(0..count / 2)
        .map(|((from, to), k)| format!("{TWO_LOOPS} {to}[i][j] += {from}[i][j] * {k}.5;"));
    format!("void f({PARAMETERS}) {{\n{}\n}}", nests.join("\n"))
}

fn statements(count: usize) -> String {
    let body = (0..count).map(|k| format!("a[i * {count} + {k}][j] += b[i + {k}][j] * {k}.5;")).join("\n");
    format!("void f({PARAMETERS}) {{ {TWO_LOOPS} {{\n{body}\n}} }}")
}

fn depth(count: usize) -> String {
    let headers = (0..count).map(|k| format!("for (long i{k} = 0; i{k} < n; i{k}++)")).join("\n");
    format!("void f({PARAMETERS}) {{\n{headers}\na[i{}][i0] += b[i1][i2]; }}", count - 1)
}

/// Instructions that each use the one before.
fn data_chain(instructions: usize) -> String {
    let chain = "x = x * 0.75;\nx = x + y;\n".repeat(instructions / 2);
    format!(
        "void f({PARAMETERS}) {{ {TWO_LOOPS} {{ double x = a[i][j], y = b[i][j];\n{chain}a[i][j] = x; }} }}"
    )
}

/// The same in a subscript, where scalar evolution has to follow it.
fn index_chain(instructions: usize) -> String {
    let chain = "k = k * m;\nk = k + i;\n".repeat(instructions / 2);
    format!("void f({PARAMETERS}) {{ {TWO_LOOPS} {{ long k = j;\n{chain}a[i][j] = b[0][k]; }} }}")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let work = tempfile::tempdir()?;
    let (source, module) = (work.path().join("input.c"), work.path().join("input.bc"));
    print_header("input", &["own, ms", "at 10x", "growth", "memory, MiB", "at 10x", "growth", "10x, all, s"]);
    for ((name, size, write), flags) in INPUTS.into_iter().cartesian_product(["", "-g"]) {
        let label = format!("{name}, {size} {flags}");
        if !label.contains(&arguments.only) {
            continue;
        }
        let figures = |size| {
            fs::write(&source, write(size))?;
            arguments.compiler.raw_bitcode(flags, &source, &module)?;
            best_figures(&module, arguments.rounds)
        };
        let ([time, memory, _], [large_time, large_memory, whole]) = (figures(size)?, figures(10 * size)?);
        let grown = |small: f64, large: f64| {
            [format!("{small:.1}"), format!("{large:.1}"), format!("{:.1}x", large / small)]
        };
        print_row(
            &label,
            [&grown(time, large_time)[..], &grown(memory, large_memory), &[format!("{whole:.2}")]].concat(),
        );
    }
    println!(
        "\nMemory is the rise in the process's peak, and includes the module. The last column includes reading,"
    );
    println!("LLVM's preparation and verification.");
    Ok(())
}

fn best_figures(module: &Path, rounds: u32) -> Result<[f64; 3]> {
    let mut best = [f64::INFINITY; 3];
    for _ in 0..rounds {
        let output = output_of(Command::new(env::current_exe()?).arg("measure").arg(module))?;
        for (best, figure) in best.iter_mut().zip(output.split_whitespace()) {
            *best = best.min(figure.parse()?);
        }
    }
    Ok(best)
}

/// Prints the milliseconds in loopwright's own passes, the MiB used, and the seconds in all.
pub fn measure(module: &Path) -> Result<()> {
    let (machine, context) = (host_machine()?, inkwell::context::Context::create());
    let (start, before) = (Instant::now(), peak_mebibytes()?);
    let report = Optimizer::default().run(&read(&context, module)?, &machine)?;
    println!(
        "{} {} {}",
        own_seconds(&report) * 1e3,
        peak_mebibytes()? - before,
        start.elapsed().as_secs_f64()
    );
    Ok(())
}

fn peak_mebibytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(kibibytes.context("the kernel reports no peak memory")?.parse::<f64>()? / 1024.0)
}
