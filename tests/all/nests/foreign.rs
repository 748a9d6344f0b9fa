//! Calls generated code for another processor, by linking it with `foreign.c` and running that under qemu.

use super::target::Target;
use super::trial::{ARENA, Effects, Executable, Trial, WINDOW, WINDOWS, WORDS};
use crate::support::Run;
use inkwell::OptimizationLevel;
use inkwell::module::Module;
use inkwell::targets::FileType;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

pub struct Emulated {
    server: Child,
    _files: TempDir,
}

impl Emulated {
    pub fn new(module: &Module, target: Target, level: OptimizationLevel) -> Emulated {
        let files = tempfile::tempdir().unwrap();
        let [object, program] = ["nests.o", "nests"].map(|name| files.path().join(name));
        target.machine(level).write_to_file(module, FileType::Object, &object).unwrap();
        let triple = target.triple();
        let constants = [("ARENA", ARENA), ("WINDOW", WINDOW), ("WINDOWS", WINDOWS), ("WORDS", WORDS)];
        let mut link = Command::new(format!("{triple}-gcc"));
        link.args(constants.map(|(name, value)| format!("-D{name}={value}")));
        link.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all/nests/foreign.c")).arg(object);
        Run::of(link.args(["-rdynamic", "-lm", "-o"]).arg(&program)).text();

        let mut qemu = Command::new(if target == Target::I686 { "qemu-i386" } else { "qemu-aarch64" });
        qemu.args(["-L", &format!("/usr/{triple}"), "-E", &format!("LD_LIBRARY_PATH=/usr/{triple}/lib")]);
        let server = qemu.arg(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Emulated { server, _files: files }
    }
}

impl Executable for Emulated {
    fn call(&mut self, function: &str, trial: &Trial) -> Effects {
        let mut request = format!("{function:\0<32}").into_bytes();
        request.extend(
            trial.words.iter().chain(&[trial.regions.len() as i64]).flat_map(|word| word.to_le_bytes()),
        );
        for region in &trial.regions {
            request.extend([region.address, region.bytes.len()].into_iter().flat_map(usize::to_le_bytes));
            request.extend(&region.bytes);
        }
        self.server.stdin.as_mut().unwrap().write_all(&request).unwrap();

        let mut receive = |length| {
            let mut bytes = vec![0; length];
            self.server.stdout.as_mut().unwrap().read_exact(&mut bytes).expect("the emulated program died");
            bytes
        };
        Effects {
            result: i64::from_le_bytes(receive(8).try_into().unwrap()),
            errno: i32::from_le_bytes(receive(4).try_into().unwrap()),
            memory: trial.regions.iter().map(|region| receive(region.bytes.len())).collect(),
        }
    }
}

impl Drop for Emulated {
    fn drop(&mut self) {
        // Waiting closes the server's input, at which it ends.
        self.server.wait().unwrap();
    }
}
