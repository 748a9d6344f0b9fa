//! Builds each kernel with loopwright and with each peer, times the builds in turn, and compares their bits.

use crate::kernels::{self, Compiler, Kernel, output_of};
use crate::{chart, geomean, print_header, print_row};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use itertools::Itertools;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    /// Kernels, or the sets `classic` and `fields` [default: all]
    kernels: Vec<String>,
    /// Builds to compare with, beside o3
    #[arg(long, value_delimiter = ',', default_value = "polly14,polly22,loops22,gcc")]
    peers: Vec<Build>,
    /// Multiplies every dimension
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How often each program is run; its best time counts
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// A further option for loopwright, such as --ignore-cost
    #[arg(long, allow_hyphen_values = true)]
    with: Vec<String>,
    /// Draw the geometric means in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    #[command(flatten)]
    compiler: Compiler,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Build {
    O3,
    Gcc,
    Loops22,
    Polly14,
    Polly22,
    #[value(skip)]
    Loopwright,
}

impl Build {
    fn column(self) -> String {
        self.to_possible_value().map_or("loopwright".into(), |value| value.get_name().to_owned())
    }

    fn title(self) -> &'static str {
        match self {
            Build::O3 => "clang -O3",
            Build::Gcc => "GCC -O3",
            Build::Loops22 => "clang 22, interchange and fusion",
            Build::Polly14 => "Polly 14",
            Build::Polly22 => "Polly 22",
            Build::Loopwright => "loopwright",
        }
    }

    fn compile(self, source: &Path, object: &Path, arguments: &Arguments) -> Result<()> {
        const POLLY: &str = "-mllvm -polly -mllvm -polly-vectorizer=stripmine";
        let compiler = &arguments.compiler;
        let words = match self {
            Build::O3 => compiler.clang.clone(),
            Build::Gcc => "gcc".into(),
            Build::Loops22 => "clang-22 -floop-interchange -fexperimental-loop-fusion".into(),
            Build::Polly14 => format!("clang-14 {POLLY}"),
            Build::Polly22 => format!("clang-22 {POLLY}"),
            Build::Loopwright => {
                let bitcode = object.with_extension("bc");
                compiler.raw_bitcode("", source, &bitcode)?;
                let mut loopwright = Command::new(env!("CARGO_BIN_EXE_loopwright"));
                output_of(loopwright.args(&arguments.with).arg(&bitcode).arg("-o").arg(&bitcode))?;
                return compiler.compile(&compiler.clang, &bitcode, object);
            }
        };
        compiler.compile(&words, source, object)
    }
}

struct Measurement {
    compile_seconds: f64,
    run_seconds: f64,
    /// A hash of every buffer after one call.
    digest: String,
}

/// One kernel's measurements: `o3` first, and loopwright last.
struct Row(Vec<Measurement>);

impl Row {
    fn speed_up(&self, build: usize) -> f64 {
        self.0[0].run_seconds / self.0[build].run_seconds
    }

    fn best_peer(&self) -> f64 {
        (0..self.0.len() - 1).map(|peer| self.speed_up(peer)).fold(0.0, f64::max)
    }

    fn differs(&self, build: usize) -> bool {
        self.0[build].digest != self.0[0].digest
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let builds =
        arguments.peers.iter().copied().chain([Build::O3, Build::Loopwright]).sorted().dedup().collect_vec();
    let kernels = kernels::select(&arguments.kernels)?;
    let work = tempfile::tempdir()?;
    let harness = work.path().join("harness.o");
    output_of(
        Command::new("gcc")
            .args(["-O2", "-c", &format!("{}/harness.c", kernels::FOLDER), "-o"])
            .arg(&harness),
    )?;

    let columns =
        ["o3, ms".into()].into_iter().chain(builds.iter().map(|build| build.column())).collect_vec();
    let (mut wrong, mut panels) = (vec![], vec![]);
    for set in kernels.chunk_by(|a, b| a.set == b.set) {
        print_header(set[0].set, &columns.iter().map(String::as_str).collect_vec());
        let mut rows = vec![];
        for kernel in set {
            let row = measure(kernel, &builds, &harness, arguments)?;
            let cell =
                |build| format!("{}{:.2}x", if row.differs(build) { "≠ " } else { "" }, row.speed_up(build));
            let milliseconds = format!("{:.4}", row.0[0].run_seconds * 1e3);
            print_row(&kernel.name, [milliseconds].into_iter().chain((0..builds.len()).map(cell)));
            wrong.extend(row.differs(builds.len() - 1).then_some(&kernel.name));
            rows.push(row);
        }
        summarise(&rows);
        panels.push(panel(set[0].set, &rows, &builds));
    }
    println!("\nSpeed relative to o3. ≠ marks output that differs from o3's.");
    ensure!(wrong.is_empty(), "loopwright changed the output of {}", wrong.iter().join(", "));
    if let Some(file) = &arguments.chart {
        fs::write(file, chart::draw(&panels)).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

fn measure(kernel: &Kernel, builds: &[Build], harness: &Path, arguments: &Arguments) -> Result<Row> {
    let program = |build: Build| harness.with_file_name(build.column());
    let mut row = vec![];
    for &build in builds {
        let object = program(build).with_extension("o");
        let start = Instant::now();
        build.compile(&kernel.source, &object, arguments)?;
        let compile_seconds = start.elapsed().as_secs_f64();
        output_of(Command::new("gcc").arg(object).arg(harness).args(["-lm", "-o"]).arg(program(build)))?;
        row.push(Measurement { compile_seconds, run_seconds: f64::INFINITY, digest: String::new() });
    }
    // Interleaved, so that a drift in the machine's speed reaches every build alike.
    for _ in 0..arguments.rounds {
        for (&build, measurement) in builds.iter().zip(&mut row) {
            let output = output_of(Command::new(program(build)).arg(arguments.scale.to_string()))
                .with_context(|| format!("{} failed", kernel.name))?;
            let (seconds, digest) = output.split_once(' ').context("the harness printed no digest")?;
            measurement.run_seconds = measurement.run_seconds.min(seconds.parse::<f64>()?.max(1e-9));
            measurement.digest = digest.to_owned();
        }
    }
    Ok(Row(row))
}

fn summarise(rows: &[Row]) {
    let line = |label, unit, figure: &dyn Fn(usize) -> f64| {
        let cells = (0..rows[0].0.len()).map(|build| format!("{:.2}{unit}", figure(build)));
        print_row(label, [String::new()].into_iter().chain(cells));
    };
    let over_best = |build| rows.iter().map(move |row| row.speed_up(build) / row.best_peer());
    let over_o3 = |build| rows.iter().map(move |row| row.speed_up(build));
    let compile =
        |build: usize| rows.iter().map(move |row| (row.0[build].compile_seconds, row.0[0].compile_seconds));
    line("geomean over o3", "x", &|build| geomean(over_o3(build)));
    line("worst over o3", "x", &|build| over_o3(build).fold(f64::INFINITY, f64::min));
    line("geomean over each row's best peer", "x", &|build| geomean(over_best(build)));
    line("worst over its row's best peer", "x", &|build| over_best(build).fold(f64::INFINITY, f64::min));
    line("geomean compile time over o3", "x", &|build| geomean(compile(build).map(|(own, o3)| own / o3)));
    line("longest compile time", " s", &|build| compile(build).map(|(own, _)| own).fold(0.0, f64::max));
}

fn panel(set: &str, rows: &[Row], builds: &[Build]) -> chart::Panel {
    let mean = |build| geomean(rows.iter().map(|row| row.speed_up(build)));
    let mut bars = builds.iter().enumerate().map(|(at, build)| (build.title(), mean(at))).collect_vec();
    bars.insert(
        bars.len() - 1,
        ("best of these, kernel by kernel", geomean(rows.iter().map(Row::best_peer))),
    );
    chart::Panel { title: format!("{} kernels of the {set} set", rows.len()), bars }
}
