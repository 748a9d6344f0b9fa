//! The benchmarks behind `ci/bench`: the speed of loopwright's output, and of loopwright itself.

mod chart;
mod growth;
mod kernels;
mod overhead;
mod speed;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Times the kernels through loopwright and its peers, or runs one of the commands below
#[derive(Parser)]
#[command(name = "ci/bench", bin_name = "ci/bench", args_conflicts_with_subcommands = true)]
struct CommandLine {
    #[command(subcommand)]
    other: Option<Other>,
    #[command(flatten)]
    speed: speed::Arguments,
}

#[derive(Subcommand)]
enum Other {
    /// How the time and memory of loopwright's passes grow with the input
    Growth(growth::Arguments),
    /// The time of loopwright's passes beside that of LLVM's -O3, in process
    Overhead(overhead::Arguments),
    /// One measurement for `growth`, in a process of its own
    #[command(hide = true)]
    Measure { module: std::path::PathBuf },
}

fn main() -> Result<()> {
    // `cargo bench` adds a flag of its own.
    let arguments = CommandLine::parse_from(std::env::args_os().filter(|word| word != "--bench"));
    match arguments.other {
        None => speed::run(&arguments.speed),
        Some(Other::Growth(arguments)) => growth::run(&arguments),
        Some(Other::Overhead(arguments)) => overhead::run(&arguments),
        Some(Other::Measure { module }) => growth::measure(&module),
    }
}

fn geomean(values: impl Iterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// Prints one row of a Markdown table, aligned so that it also reads well on a terminal.
fn print_row(label: &str, cells: impl IntoIterator<Item = impl AsRef<str>>) {
    let cells: String = cells.into_iter().map(|cell| format!(" {:>11} |", cell.as_ref())).collect();
    println!("| {label:34} |{cells}");
}

fn print_header(label: &str, columns: &[&str]) {
    println!();
    print_row(label, columns);
    print_row(&"-".repeat(34), columns.iter().map(|_| "----------:"));
}
