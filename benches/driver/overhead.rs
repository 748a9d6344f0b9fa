//! What a JIT pays for loopwright: the time of its passes beside LLVM's `default<O3>` on the same module.

use crate::kernels::{self, Compiler};
use crate::{geomean, print_header, print_row};
use anyhow::{Result, anyhow};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::support::LLVMString;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};
use loopwright::{Optimizer, Report};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The best of this many runs counts.
const ROUNDS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// Kernels, or the sets `classic` and `fields` [default: all]
    kernels: Vec<String>,
    /// Time these IR files in place of the kernels
    #[arg(long, num_args = 1.., conflicts_with = "kernels")]
    modules: Vec<PathBuf>,
    #[command(flatten)]
    compiler: Compiler,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let work = tempfile::tempdir()?;
    let bitcode = |source: &Path| {
        let module = work.path().join(source.file_name().unwrap_or_default()).with_extension("bc");
        arguments.compiler.raw_bitcode("", source, &module).map(|()| module)
    };
    let mut modules = arguments.modules.clone();
    if modules.is_empty() {
        let kernels = kernels::select(&arguments.kernels)?;
        modules = kernels.iter().map(|kernel| bitcode(&kernel.source)).collect::<Result<_>>()?;
    }

    print_header("module, times in ms", &["LLVM's O3", "preparation", "verifier", "own passes", "own / O3"]);
    let ratios = modules.iter().map(|module| compare(module)).collect::<Result<Vec<_>>>()?;
    print_row("geomean", ["", "", "", "", &format!("{:.3}", geomean(ratios.into_iter()))]);

    let source = work.path().join("no_loops.c");
    let function =
        |k| format!("int f{k}(int *p, int x) {{ if (p[x] > {k}) p[{k}] = x * x; return p[0] + x / 3; }}\n");
    fs::write(&source, (0..300).map(function).collect::<String>())?;
    compare(&bitcode(&source)?).map(drop)
}

/// Prints the module's row, and returns its last figure.
fn compare(file: &Path) -> Result<f64> {
    let machine = host_machine()?;
    let mut best = [f64::INFINITY; 4];
    for _ in 0..ROUNDS {
        let context = Context::create();
        let (for_llvm, for_us) = (read(&context, file)?, read(&context, file)?);
        let options = PassBuilderOptions::create();
        options.set_loop_vectorization(true);
        options.set_loop_slp_vectorization(true);
        let start = Instant::now();
        for_llvm.run_passes("default<O3>", &machine, options).map_err(llvm_error)?;
        let o3 = start.elapsed().as_secs_f64();

        let report = Optimizer::default().run(&for_us, &machine)?;
        let all = report.passes.iter().map(|pass| pass.time).sum::<Duration>().as_secs_f64();
        let own = own_seconds(&report);
        let times = [o3, all - own, report.verification.as_secs_f64(), own];
        best = std::array::from_fn(|at| best[at].min(times[at]));
    }
    let ratio = best[3] / best[0];
    let cells =
        best.map(|seconds| seconds * 1e3).into_iter().chain([ratio]).map(|figure| format!("{figure:.3}"));
    print_row(&file.file_stem().unwrap_or_default().to_string_lossy(), cells);
    Ok(ratio)
}

/// The time of the passes that are loopwright's, not LLVM's.
pub fn own_seconds(report: &Report) -> f64 {
    let own = report.passes.iter().filter(|pass| pass.functions_changed.is_some());
    own.map(|pass| pass.time).sum::<Duration>().as_secs_f64()
}

pub fn read<'c>(context: &'c Context, file: &Path) -> Result<Module<'c>> {
    MemoryBuffer::create_from_file(file)
        .and_then(|buffer| context.create_module_from_ir(buffer))
        .map_err(|error| llvm_error(error).context(format!("cannot read {}", file.display())))
}

pub fn host_machine() -> Result<TargetMachine> {
    Target::initialize_native(&InitializationConfig::default()).map_err(|error| anyhow!(error))?;
    let (triple, features) =
        (TargetMachine::get_default_triple(), TargetMachine::get_host_cpu_features().to_string());
    let level = OptimizationLevel::Aggressive;
    let target = Target::from_triple(&triple).map_err(llvm_error)?;
    let machine =
        target.create_target_machine(&triple, "", &features, level, RelocMode::PIC, CodeModel::Default);
    machine.ok_or_else(|| anyhow!("LLVM has no back end for this machine"))
}

fn llvm_error(error: LLVMString) -> anyhow::Error {
    anyhow!(error.to_string())
}
