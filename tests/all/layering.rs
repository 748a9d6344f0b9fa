//! Imports point one way.

use regex_lite::Regex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Each module, and those that it may use. `api` stands for the types at the crate's root.
const LAYERS: &[(&str, &str)] = &[
    ("ir", "llvm"),
    ("analysis", "ir"),
    ("scalar", "ir analysis"),
    ("affine", ""),
    ("nest", "affine"),
    ("transform", "affine nest"),
    ("plan", "affine nest transform"),
    ("lower", "affine nest transform plan"),
    ("lift", "ir analysis affine nest"),
    ("emit", "ir analysis affine nest transform plan lower lift"),
    ("engine", "ir analysis affine nest transform plan lower lift emit"),
    ("pipeline", "ir analysis scalar plan engine api"),
    ("api", "llvm ir plan engine pipeline"),
    ("inspect", "llvm ir analysis scalar affine nest plan lift engine api"),
    // The binary is a crate of its own, so it can reach only the public API.
    ("cli", "llvm"),
];

fn sources(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// Each source file's path, layer and code, without comments and unit tests.
fn files() -> impl Iterator<Item = (PathBuf, &'static str, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    sources(&root).into_iter().filter(|path| !path.ends_with("tests.rs")).map(move |path| {
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        let top = path.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        assert!(top.ends_with(".rs") || layer(top) == top, "src/{top} is missing from LAYERS");
        (path.clone(), layer(top.trim_end_matches(".rs")), code.join("\n"))
    })
}

fn layer(module: &str) -> &'static str {
    LAYERS.iter().map(|&(name, _)| name).find(|&name| name == module).unwrap_or("api")
}

fn imports(code: &str) -> BTreeSet<&'static str> {
    let paths = Regex::new(r"crate::(\w+|\{[^;]*)").unwrap();
    let first_segments = Regex::new(r"(\w+)(?:::(?:\{[^}]*\}|\w+))*").unwrap();
    let lists = paths.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
    let modules = lists.flat_map(|list| first_segments.captures_iter(list)).map(|found| layer(&found[1]));
    modules.chain((code.contains("inkwell") || code.contains("llvm_sys")).then_some("llvm")).collect()
}

#[test]
fn every_form_of_import_is_seen() {
    let code =
        "use crate::ir::{A, B};\nuse crate::{Error, plan::{Goal, scalar}};\ncrate::emit::run(inkwell::X);";
    assert_eq!(Vec::from_iter(imports(code)), ["api", "emit", "ir", "llvm", "plan"]);
}

#[test]
fn imports_point_one_way() {
    let mut faults = Vec::new();
    for (path, own, code) in files() {
        let allowed = LAYERS.iter().find(|&&(name, _)| name == own).unwrap().1;
        let forbidden = |used: &&str| *used != own && !allowed.split(' ').any(|name| name == *used);
        faults
            .extend(imports(&code).into_iter().filter(forbidden).map(|used| format!("{path:?} uses {used}")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
