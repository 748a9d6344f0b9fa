//! Optimisation remarks in LLVM's two formats: lines for standard error, and YAML for opt-viewer.

use super::style::printable;
use itertools::Itertools;
use loopwright::{NestReport, Outcome, Report};
use regex_lite::Regex;
use std::sync::LazyLock;

struct Remark<'a> {
    pass: &'a str,
    nest: &'a NestReport,
    passed: bool,
    name: &'a str,
    /// opt-viewer shows the first line, and the others on a click.
    message: String,
}

fn remarks(report: &Report) -> impl Iterator<Item = Remark<'_>> {
    report
        .passes
        .iter()
        .flat_map(|pass| report.nests[pass.nests.clone()].iter().map(|nest| remark(&pass.name, nest)))
}

fn remark<'a>(pass: &'a str, nest: &'a NestReport) -> Remark<'a> {
    let (passed, name, verdict, (label, detail)) = match &nest.outcome {
        Outcome::Transformed(done) => {
            let checks = done.checks.iter().map(|check| check.0).unique().join(", ");
            (
                true,
                "optimised",
                format!("optimised: {}", done.transforms.join(", ")),
                ("checked at run time", checks),
            )
        }
        Outcome::Refused(refusal) => (
            false,
            refusal.kind,
            format!("left alone: {}", refusal.cause),
            ("advice", refusal.advice.to_owned()),
        ),
    };
    let message = if detail.is_empty() { verdict } else { format!("{verdict}\n{label}: {detail}") };
    Remark { pass, nest, passed, name, message }
}

/// The remarks of passes whose names match the filter for their kind.
pub fn lines(report: &Report, passed: Option<&Regex>, missed: Option<&Regex>) -> String {
    if passed.or(missed).is_none() {
        return String::new();
    }
    let wanted = |remark: &Remark| {
        if remark.passed { passed } else { missed }.is_some_and(|f| f.is_match(remark.pass))
    };
    let line = |Remark { nest, message, .. }| {
        let (file, line, column) = nest.position.clone().unwrap_or(("<unknown>".to_owned(), 0, 0));
        let (title, message) =
            (format!("nest {}:{}", nest.function, nest.number), message.lines().join("; "));
        printable(&format!("remark: {file}:{line}:{column}: {title} {message}")) + "\n"
    };
    remarks(report).filter(wanted).map(line).collect()
}

pub fn yaml(report: &Report) -> String {
    // opt-viewer pastes messages into its page unescaped, so nothing in one may open a tag.
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new("<([[:alpha:]/!?])").expect("a valid pattern"));
    let document = |Remark { pass, nest, passed, name, message }| {
        let kind = if passed { "Passed" } else { "Missed" };
        let location = nest.position.as_ref().map_or_else(String::new, |(file, line, column)| {
            format!("DebugLoc:        {{ File: {}, Line: {line}, Column: {column} }}\n", quoted(file))
        });
        let (function, message) = (quoted(&nest.function), quoted(&TAG.replace_all(&message, "< $1")));
        format!(
            "--- !{kind}\nPass:            {pass}\nName:            {name}\n{location}\
             Function:        {function}\nArgs:\n  - String:          {message}\n...\n"
        )
    };
    remarks(report).map(document).collect()
}

/// A YAML scalar. Like LLVM, it uses double quotes only for text that needs escapes.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| matches!(c, ' '..='~');
    if text.chars().all(is_plain) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escape = |c| match c {
        '\n' | '"' | '\\' => c.escape_default().to_string(),
        _ if is_plain(c) => c.to_string(),
        _ => format!("\\U{:08x}", c as u32),
    };
    format!("\"{}\"", text.chars().map(escape).join(""))
}
