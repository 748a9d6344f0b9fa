//! What the tests share: parsing IR, and running the library and the binary.

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};
use loopwright::{Optimizer, Options, Report};
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::process::{Command, Output};
use std::sync::Once;

/// A nest that is worth rebuilding, in `double_columns`, and one that cannot be, in `log_columns`.
pub const COLUMNS: &str = include_str!("../data/columns.ll");

/// Parses text IR. Write it with typed pointers, which every supported LLVM reads.
pub fn parse<'c>(context: &'c Context, text: &str) -> Module<'c> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), "test");
    context.create_module_from_ir(buffer).unwrap_or_else(|error| panic!("{}\n{text}", error.to_string()))
}

/// This machine's architecture with its baseline features, which is what inkwell's JIT compiles for.
pub fn host_machine() -> TargetMachine {
    static TARGET: Once = Once::new();
    TARGET.call_once(|| Target::initialize_native(&InitializationConfig::default()).unwrap());
    let triple = TargetMachine::get_default_triple();
    let (target, level) = (Target::from_triple(&triple).unwrap(), OptimizationLevel::Default);
    target.create_target_machine(&triple, "", "", level, RelocMode::Default, CodeModel::JITDefault).unwrap()
}

/// Options that run `passes`, with every self-check on.
pub fn options(passes: &str) -> Options {
    Options { passes: passes.to_owned(), verify_dominators: true, verify_loops: true, ..Options::default() }
}

/// Runs the library for this machine. Any error fails the test.
pub fn optimise(module: &Module, options: Options) -> Report {
    let outcome = Optimizer::new(options).and_then(|optimizer| optimizer.run(module, &host_machine()));
    outcome.unwrap_or_else(|error| panic!("{error}"))
}

/// What a command did.
pub struct Run {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Run { status: status.code(), stdout, stderr: String::from_utf8_lossy(&stderr).into_owned() }
    }

    /// Standard output as text, given that the command succeeded.
    #[track_caller]
    pub fn text(&self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Asserts that the command wrote no output, said `cause` and exited with 1.
    #[track_caller]
    pub fn fails_with(&self, cause: &str) {
        assert_eq!(self.status, Some(1), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "expected '{cause}' in: {}", self.stderr);
        assert!(self.stdout.is_empty());
    }
}

/// The binary, with `input` on its standard input.
pub fn command(arguments: &[impl AsRef<OsStr>], input: impl AsRef<[u8]>) -> Command {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_loopwright"));
    command.args(arguments).stdin(stdin).env_remove("RUST_BACKTRACE").env_remove("CLICOLOR_FORCE");
    command
}

pub fn loopwright(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    Run::of(&mut command(arguments, input))
}
