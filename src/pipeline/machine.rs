//! Works out a function's vector unit from its processor name and features. The C API cannot.

use crate::ir::{Function, Target};
use crate::plan::Machine;
use crate::{Caches, Options, VectorUnit};

/// The x86 processors, by LLVM's names, that have more than SSE2.
const X86_PROCESSORS: [(VectorUnit, &str); 3] = [
    (VectorUnit::Avx, "sandybridge corei7-avx ivybridge core-avx-i btver2 bdver1 bdver2 bdver3"),
    (
        VectorUnit::Avx2,
        "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake arrowlake arrowlake-s \
         lunarlake pantherlake wildcatlake gracemont sierraforest grandridge clearwaterforest \
         bdver4 znver1 znver2 znver3",
    ),
    (
        VectorUnit::Avx512,
        "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake icelake-client icelake-server \
         rocketlake tigerlake sapphirerapids emeraldrapids graniterapids graniterapids-d diamondrapids \
         novalake knl knm znver4 znver5",
    ),
];

pub fn describe(function: Function, target: Option<Target>, options: &Options) -> Machine {
    let unit = options.vector_unit.unwrap_or_else(|| declared_unit(function, target));
    let (register_bytes, vector_registers, fused_multiply_add) = match unit {
        VectorUnit::Scalar => (0, 16, false),
        VectorUnit::Neon => (16, 32, true),
        VectorUnit::Sse2 => (16, 16, false),
        VectorUnit::Avx => (32, 16, false),
        VectorUnit::Avx2 => (32, 16, true),
        VectorUnit::Avx512 => (64, 32, true),
    };
    let preferred_bits = function.string_attribute("prefer-vector-width").and_then(|bits| bits.parse().ok());
    let vector_bytes = match preferred_bits {
        Some(bits @ (128u32 | 256)) => register_bytes.min(bits / 8),
        _ => register_bytes,
    };
    let Caches { l1_bytes, l2_bytes, l3_bytes } = options.caches;
    Machine { vector_bytes, vector_registers, fused_multiply_add, l1_bytes, l2_bytes, l3_bytes }
}

/// As in LLVM's back ends, each attribute of the function replaces the target machine's setting.
fn declared_unit(function: Function, target: Option<Target>) -> VectorUnit {
    if function.attribute("noimplicitfloat").is_some() {
        return VectorUnit::Scalar;
    }
    let setting = |name, fallback: fn(Target) -> String| {
        function.string_attribute(name).or_else(|| target.map(fallback)).unwrap_or_default()
    };
    let (cpu, features) = (setting("target-cpu", Target::cpu), setting("target-features", Target::features));
    unit(&function.module().triple(), &cpu, &features)
}

fn unit(triple: &str, cpu: &str, features: &str) -> VectorUnit {
    use VectorUnit::*;
    let base = match triple.split('-').next().unwrap_or_default() {
        "aarch64" | "aarch64_be" | "arm64" | "arm64e" => Neon,
        "" | "x86_64" | "x86_64h" | "amd64" | "i386" | "i486" | "i586" | "i686" => {
            let listed = X86_PROCESSORS.iter().find(|(_, names)| names.split(' ').any(|name| name == cpu));
            listed.map_or(Sse2, |&(unit, _)| unit)
        }
        // Elsewhere, 128-bit vectors that the module switches on are planned for like SSE2's.
        _ => Scalar,
    };
    // Later features override earlier ones. Each implies those below it, and needs them.
    features.split(',').fold(base, |unit, feature| match feature {
        "+sse2" | "+simd128" | "+vsx" | "+neon" if unit == Scalar && base != Neon => Sse2,
        "+neon" if base == Neon => Neon,
        "+avx" | "+fma" => unit.max(Avx),
        "+avx2" => unit.max(Avx2),
        _ if feature.starts_with("+avx512") => Avx512,
        "-avx512f" => unit.min(Avx2),
        "-avx2" | "-fma" => unit.min(Avx),
        "-avx" | "-sse4.2" | "-sse4.1" | "-ssse3" | "-sse3" => unit.min(Sse2),
        "-sse2" | "-sse" | "-neon" | "-simd128" | "-vsx" | "+soft-float" => Scalar,
        _ => unit,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_follows_the_processor_and_then_the_features() {
        use VectorUnit::*;
        for (triple, cpu, features, expected) in [
            ("x86_64-pc-linux-gnu", "x86-64", "+cx8,+sse,+sse2", Sse2),
            ("x86_64-pc-linux-gnu", "x86-64-v3", "", Avx2),
            ("x86_64-pc-linux-gnu", "znver3", "", Avx2),
            ("x86_64-pc-linux-gnu", "sandybridge", "", Avx),
            ("x86_64-pc-linux-gnu", "skylake-avx512", "", Avx512),
            ("x86_64-pc-linux-gnu", "skylake-avx512", "-avx512f", Avx2),
            ("x86_64-pc-linux-gnu", "generic", "+avx512vl,-avx512er,+avx2,+fma", Avx512),
            ("x86_64-pc-linux-gnu", "haswell", "-avx", Sse2),
            ("x86_64-unknown-none", "x86-64", "-sse,+soft-float", Scalar),
            ("aarch64-linux-gnu", "generic", "", Neon),
            ("aarch64-linux-gnu", "generic", "-neon", Scalar),
            ("wasm32-unknown-unknown", "generic", "+simd128", Sse2),
            ("riscv64-linux-gnu", "", "+m,+d", Scalar),
        ] {
            assert_eq!(unit(triple, cpu, features), expected, "{triple} {cpu} {features}");
        }
    }
}
