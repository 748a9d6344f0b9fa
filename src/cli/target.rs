//! Applies `-mtriple`, `-mcpu` and `-mattr` where the module does not say, and makes the target machine.

use super::arguments::TargetArguments;
use anyhow::{Result, bail};
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Module;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};
use inkwell::values::FunctionValue;
use itertools::Itertools;

/// `assume_host` lets a module that says nothing of its target be taken for this machine's, as clang and
/// llc will take it. `None` means that the target is unknown, as opt allows.
pub fn configure(
    module: &Module,
    flags: &TargetArguments,
    assume_host: bool,
) -> Result<Option<TargetMachine>> {
    let (cpu, cpu_features) = match flags.mcpu.as_deref() {
        Some("native") => native(),
        cpu => (cpu.unwrap_or_default().to_owned(), String::new()),
    };
    let signed = |name: &String| if name.starts_with(['+', '-']) { name.clone() } else { format!("+{name}") };
    let features = flags.mattr.iter().filter(|name| !name.is_empty()).map(signed).join(",");
    let tuned = !cpu.is_empty() || !features.is_empty();
    if tuned {
        for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
            mark(module, function, &cpu, &cpu_features, &features);
        }
    }

    let has_triple = !module.get_triple().as_str().is_empty();
    let triple = match &flags.mtriple {
        _ if has_triple => module.get_triple(),
        Some(triple) => TargetMachine::normalize_triple(&TargetTriple::create(triple)),
        None if tuned || assume_host && is_portable(module) => TargetMachine::get_default_triple(),
        None => return Ok(None),
    };
    let (level, features) = (OptimizationLevel::Aggressive, joined([&cpu_features, &features]));
    match (find(&triple), &flags.mtriple) {
        (None, Some(given)) if !has_triple => bail!("this LLVM has no target for -mtriple={given}"),
        (target, _) => Ok(target.and_then(|target| {
            target.create_target_machine(
                &triple,
                &cpu,
                &features,
                level,
                RelocMode::Default,
                CodeModel::Default,
            )
        })),
    }
}

fn is_portable(module: &Module) -> bool {
    let names_cpu = |function: FunctionValue| {
        function.get_string_attribute(AttributeLoc::Function, "target-cpu").is_some()
    };
    module.get_data_layout().as_str().is_empty() && !module.get_functions().any(names_cpu)
}

/// LLVM calls a processor that is newer than itself `generic`, but still knows its features.
fn native() -> (String, String) {
    let features = TargetMachine::get_host_cpu_features().to_string();
    // LLVM lists them in the order of a hash table.
    (
        TargetMachine::get_host_cpu_name().to_string(),
        features.split(',').sorted_by_key(|f| f.get(1..)).join(","),
    )
}

/// Records the flags on a function, so that the compiler that reads the output sees them too.
fn mark(module: &Module, function: FunctionValue, cpu: &str, cpu_features: &str, features: &str) {
    let get = |key| {
        let attribute = function.get_string_attribute(AttributeLoc::Function, key)?;
        Some(attribute.get_string_value().to_string_lossy().into_owned())
    };
    let set = |key, value: &str| {
        if !value.is_empty() {
            function.add_attribute(
                AttributeLoc::Function,
                module.get_context().create_string_attribute(key, value),
            );
        }
    };
    let own_features = get("target-features").unwrap_or_default();
    // The last mention of a feature decides, so the function's own come last.
    if get("target-cpu").is_some() {
        set("target-features", &joined([features, &own_features]));
    } else {
        set("target-cpu", cpu);
        set("target-features", &joined([cpu_features, features, &own_features]));
    }
}

fn joined<const N: usize>(lists: [&str; N]) -> String {
    lists.into_iter().filter(|list| !list.is_empty()).join(",")
}

/// Registering every back end takes a while, so this machine's is tried first.
fn find(triple: &TargetTriple) -> Option<Target> {
    let parts = InitializationConfig {
        asm_parser: false,
        asm_printer: false,
        disassembler: false,
        ..Default::default()
    };
    let native = Target::initialize_native(&parts).ok().and_then(|()| Target::from_triple(triple).ok());
    native.or_else(|| {
        Target::initialize_all(&parts);
        Target::from_triple(triple).ok()
    })
}
