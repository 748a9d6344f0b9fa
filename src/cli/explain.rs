//! `--explain`: each nest's story, for a person to read.

use super::style::{BAD, GOOD, STRONG, printable};
use itertools::Itertools;
use loopwright::{NestReport, Outcome, Report};

pub fn explain(report: &Report) -> String {
    if report.nests.is_empty() {
        return "no loop nests were examined\n".to_owned();
    }
    let (rebuilt, all) = (report.transformed().count(), report.nests.len());
    report.nests.iter().map(story).join("") + &format!("{rebuilt} of {all} nests optimised\n")
}

fn story(nest: &NestReport) -> String {
    let place = match &nest.position {
        Some((file, line, column)) => format!("{file}:{line}:{column}: "),
        None => String::new(),
    };
    let block = if nest.position.is_none() && !nest.header.is_empty() {
        format!(" (at %{})", nest.header)
    } else {
        String::new()
    };
    let name = printable(&format!("{place}nest {}:{}{block}", nest.function, nest.number));
    let title = format!("{STRONG}{name}{STRONG:#}");
    let function = section("in", &demangled(&nest.function).unwrap_or_default());
    let told = match &nest.outcome {
        Outcome::Transformed(done) => [
            format!("{title}: {GOOD}optimised{GOOD:#}: {}\n", done.transforms.join(", ")),
            function,
            section("before", &nest.before),
            section("after", &done.after),
            section("schedule", &done.schedule),
            section(
                "checked at run time, or the original runs",
                &done.checks.iter().map(|c| &c.1).join("\n"),
            ),
        ]
        .concat(),
        Outcome::Refused(refusal) => [
            format!("{title}: {BAD}left alone{BAD:#}: {}\n", refusal.kind),
            function,
            section("loops", &nest.before),
            section("cause", &refusal.cause),
            section("advice", refusal.advice),
        ]
        .concat(),
    };
    told + "\n"
}

/// The source's name for a Rust or C++ symbol.
fn demangled(symbol: &str) -> Option<String> {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return Some(format!("{name:#}"));
    }
    // Without the prefix, a plain name such as `f` would be read as the mangling of a type.
    symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok())?
}

fn section(heading: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("  {heading}:\n{}", text.lines().map(|line| format!("    {}\n", printable(line))).join(""))
}
