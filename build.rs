//! Checks that the LLVM found is the one that the Cargo feature names, and tells the code its version.

use std::env;
use std::process::Command;

/// The major and minor version in each `llvmN-M` feature.
const VERSIONS: [(u32, u32); 9] =
    [(14, 0), (15, 0), (16, 0), (17, 0), (18, 1), (19, 1), (20, 1), (21, 1), (22, 1)];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Err(message) = configure() {
        println!("cargo::error={message}");
    }
}

fn configure() -> Result<(), String> {
    let enabled =
        |(major, minor): &(u32, u32)| env::var_os(format!("CARGO_FEATURE_LLVM{major}_{minor}")).is_some();
    let chosen: Vec<_> = VERSIONS.into_iter().filter(enabled).collect();
    let [(major, minor)] = chosen[..] else {
        return Err("enable exactly one of loopwright's features llvm14-0 to llvm22-1. \
                    The default features include llvm14-0, so turn them off to choose another"
            .to_owned());
    };
    for (version, _) in VERSIONS {
        println!("cargo::rustc-check-cfg=cfg(llvm_{version}_up)");
        if major >= version {
            println!("cargo::rustc-cfg=llvm_{version}_up");
        }
    }
    let version = match env::var(format!("DEP_LLVM_{major}_CONFIG_PATH")) {
        Ok(llvm_config) => checked_version(&llvm_config, major, minor)?,
        Err(_) if cfg!(any(feature = "cli", feature = "prefer-dynamic")) => {
            return Err(format!("LLVM {major} was not found. {}", remedy(major, minor)));
        }
        // A host may link LLVM by itself, and then llvm-sys does not say which.
        Err(_) => major.to_string(),
    };
    println!("cargo::rustc-env=LOOPWRIGHT_LLVM_VERSION={version}");
    Ok(())
}

/// llvm-sys accepts any LLVM that is at least as new as its own, whose enums and calls then differ.
fn checked_version(llvm_config: &str, major: u32, minor: u32) -> Result<String, String> {
    let output = Command::new(llvm_config).arg("--version").output();
    let output = output.map_err(|error| format!("cannot run {llvm_config}: {error}"))?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if version.starts_with(&format!("{major}.")) {
        return Ok(version);
    }
    Err(format!(
        "this build is for LLVM {major}, but {llvm_config} is LLVM {version}. {}",
        remedy(major, minor)
    ))
}

fn remedy(major: u32, minor: u32) -> String {
    format!(
        "Install LLVM {major} (on Debian: apt-get install llvm-{major}-dev) and set LLVM_SYS_{major}{minor}_PREFIX \
         to its directory (on Debian: /usr/lib/llvm-{major})"
    )
}
