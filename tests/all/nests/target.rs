//! The processors that generated programs are compiled for.

use super::program::Type;
use clap::ValueEnum;
use inkwell::OptimizationLevel;
use inkwell::targets::{self, CodeModel, InitializationConfig, RelocMode, TargetMachine, TargetTriple};
use std::sync::Once;

#[derive(Clone, Copy, PartialEq, Debug, Default, ValueEnum)]
pub enum Target {
    /// Run under the JIT.
    #[default]
    Host,
    /// Run under qemu-user.
    Aarch64,
    /// Run under qemu-user, for its 32-bit pointers.
    I686,
}

impl Target {
    pub fn triple(self) -> String {
        match self {
            Target::Host => TargetMachine::get_default_triple().as_str().to_string_lossy().into_owned(),
            Target::Aarch64 => "aarch64-linux-gnu".into(),
            Target::I686 => "i686-linux-gnu".into(),
        }
    }

    /// The integer type as wide as a pointer.
    pub fn word(self) -> Type {
        if self == Target::I686 { Type::I32 } else { Type::I64 }
    }

    /// Features for 16, 32 and 64-byte vectors. Those that cannot run here give way to narrower ones.
    pub fn features(self, vector_bytes: u32) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Target::Host if vector_bytes >= 64 && is_x86_feature_detected!("avx512bw") => {
                "+avx512f,+avx512vl,+avx512dq,+avx512bw"
            }
            #[cfg(target_arch = "x86_64")]
            Target::Host if vector_bytes >= 32 && is_x86_feature_detected!("avx2") => "+avx2,+fma",
            Target::Host => "",
            Target::Aarch64 => "+neon",
            Target::I686 => "+sse2",
        }
    }

    pub fn machine(self, level: OptimizationLevel) -> TargetMachine {
        static TARGETS: Once = Once::new();
        TARGETS.call_once(|| targets::Target::initialize_all(&InitializationConfig::default()));
        let triple = TargetTriple::create(&self.triple());
        let target = targets::Target::from_triple(&triple).unwrap();
        target.create_target_machine(&triple, "", "", level, RelocMode::PIC, CodeModel::Default).unwrap()
    }
}
