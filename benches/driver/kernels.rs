//! Finds the C kernels, and runs the compilers on them.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/kernels");
const SETS: [&str; 2] = ["classic", "fields"];

pub struct Kernel {
    pub set: &'static str,
    pub name: String,
    pub source: PathBuf,
}

/// The kernels that the names select, by their own name or their set's. No names select all.
pub fn select(names: &[String]) -> Result<Vec<Kernel>> {
    let mut kernels = vec![];
    for set in SETS {
        let files = fs::read_dir(Path::new(FOLDER).join(set))?.map(|entry| Ok(entry?.path()));
        let mut files = files.collect::<io::Result<Vec<_>>>()?;
        files.sort();
        for source in files {
            let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            kernels.push(Kernel { set, name, source });
        }
    }
    let selects = |name: &String, kernel: &Kernel| *name == kernel.name || name == kernel.set;
    for name in names {
        ensure!(kernels.iter().any(|kernel| selects(name, kernel)), "no kernel or set '{name}' in {FOLDER}");
    }
    kernels.retain(|kernel| names.is_empty() || names.iter().any(|name| selects(name, kernel)));
    Ok(kernels)
}

#[derive(clap::Args)]
pub struct Compiler {
    /// The processor to compile for
    #[arg(long, default_value = "x86-64-v3")]
    pub march: String,
    /// The clang of the LLVM that loopwright is built against
    #[arg(long, default_value_t = format!("clang-{}", std::env::var("LLVM_VERSION").unwrap_or("14".into())))]
    pub clang: String,
}

impl Compiler {
    /// Compiles one file at `-O3`, with `words` for the program and its further flags.
    pub fn compile(&self, words: &str, input: &Path, output: &Path) -> Result<()> {
        let mut words = words.split_whitespace();
        let mut command = Command::new(words.next().context("no compiler")?);
        command.args(words).args(["-O3", &format!("-march={}", self.march), "-c"]);
        if input.extension().is_some_and(|extension| extension == "c") {
            command.args(["-I", FOLDER]);
        }
        output_of(command.arg(input).arg("-o").arg(output)).map(drop)
    }

    /// The bitcode that loopwright is meant to be given: marked for optimisation, with none done.
    pub fn raw_bitcode(&self, flags: &str, source: &Path, output: &Path) -> Result<()> {
        self.compile(
            &format!("{} -Xclang -disable-llvm-passes -emit-llvm {flags}", self.clang),
            source,
            output,
        )
    }
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
