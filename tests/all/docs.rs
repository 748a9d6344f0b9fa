//! Runs the `sh` and `make` blocks of the user's pages, in a copy of examples/. Rust blocks are doctests.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use crate::support::{Run, loopwright};
use regex_lite::Regex;
use std::fs;
use std::path::Path;
use std::process::Command;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn major(version: &str) -> u32 {
    version.trim().split('.').next().unwrap().parse().unwrap()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let fenced = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    let our_clang = format!("clang-{}", major(env!("LOOPWRIGHT_LLVM_VERSION")));
    let any_clang = Regex::new(r"clang-\d+").unwrap();
    fenced
        .captures_iter(&text)
        .map(|block| any_clang.replace_all(&block[1], &our_clang).into_owned())
        .collect()
}

/// Runs a script with `loopwright` on the PATH, and returns all that it printed.
fn shell(script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_loopwright")).parent().unwrap();
    let mut bash = Command::new("bash");
    bash.args([
        "-euo",
        "pipefail",
        "-c",
        &format!("cp -r \"$EXAMPLES\"/* .\nPATH=$BINARIES:$PATH\n{script}"),
    ]);
    let run =
        Run::of(bash.env("EXAMPLES", root().join("examples")).env("BINARIES", binaries).current_dir(&folder));
    run.text() + &run.stderr
}

/// The one block of a page that holds `marker`.
fn block(page: &str, language: &str, marker: &str) -> String {
    let mut found = blocks(page, language);
    found.retain(|block| block.contains(marker));
    assert_eq!(found.len(), 1, "{page} has no single block with '{marker}'");
    found.remove(0)
}

/// Appended to a script that has built `matmul`.
fn same_product_as_clang() -> String {
    let version = major(env!("LOOPWRIGHT_LLVM_VERSION"));
    format!(
        "clang-{version} -O3 -march=x86-64-v3 matmul.c -o plain\n./plain 301 >a\n./matmul 301 >b\ncmp a b\n"
    )
}

#[test]
fn the_readme_builds_a_c_file() {
    let printed = shell(&(block("README.md", "sh", "matmul.c") + &same_product_as_clang()));
    assert!(
        printed.lines().any(|line| line.contains("nest matmul:1") && line.contains("optimised")),
        "{printed}"
    );
}

#[test]
fn the_readmes_schedule_is_legal_and_prints_as_shown() {
    let shown = block("README.md", "text", "schedule:");
    let compile = block("docs/command-line.md", "sh", "-emit-llvm");
    let schedule = shown.lines().last().unwrap();
    let printed = shell(&format!(
        "{compile}loopwright matmul.bc -o fast.bc --explain --nest matmul:1 --schedule '{schedule}'"
    ));
    let indented: String = shown.lines().map(|line| format!("  {line}\n")).collect();
    assert!(printed.contains(&indented), "{printed}");
}

#[test]
fn the_clang_route_and_the_make_rule_keep_the_bits() {
    shell(&(block("docs/front-ends.md", "sh", "matmul.c") + &same_product_as_clang()));
    let makefile = block("docs/front-ends.md", "make", "%.o");
    let printed = shell(&format!("cat >Makefile <<'END'\n{makefile}END\nmake\n{}", same_product_as_clang()));
    assert!(printed.contains("loopwright matmul.bc"), "{printed}");
}

#[test]
fn the_rustc_route_works_where_this_llvm_is_new_enough() {
    let about = Run::of(Command::new("rustc").arg("-vV")).text();
    let script = block("docs/front-ends.md", "sh", "rustc");
    if major(about.split("LLVM version:").nth(1).unwrap()) <= major(env!("LOOPWRIGHT_LLVM_VERSION")) {
        assert!(
            shell(&script.replace("-o fast.bc", "-o fast.bc -pass-remarks=.")).contains("matmul:1 optimised")
        );
    } else {
        let printed = shell(&format!("(\n{script}) &\nwait $! || echo refused"));
        assert!(printed.contains("refused") && printed.contains("from a newer LLVM"), "{printed}");
    }
}

#[test]
fn the_command_line_page_runs_and_names_every_option() {
    shell(&blocks("docs/command-line.md", "sh").concat());
    let page = fs::read_to_string(root().join("docs/command-line.md")).unwrap();
    let help = loopwright(&["--help"], "").text();
    for option in Regex::new(r"(?m)^ {6}-(-[a-z0-9-]+)").unwrap().captures_iter(&help) {
        assert!(page.contains(&option[1]), "{} is not documented", &option[1]);
    }
}
