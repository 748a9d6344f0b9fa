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
    let told = match &nest.outcome {
        Outcome::Transformed(done) => [
            format!("{title}: {GOOD}optimised{GOOD:#}: {}\n", done.transforms.join(", ")),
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
            section("loops", &nest.before),
            section("cause", &refusal.cause),
            section("advice", refusal.advice),
        ]
        .concat(),
    };
    told + "\n"
}

fn section(heading: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("  {heading}:\n{}", text.lines().map(|line| format!("    {}\n", printable(line))).join(""))
}
