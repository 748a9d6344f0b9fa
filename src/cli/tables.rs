//! `-stats`, `-time-passes` and `-print-passes`.

use itertools::Itertools;
use loopwright::{Optimizer, Outcome, Report};
use std::collections::BTreeMap;
use std::time::Duration;

pub fn statistics(report: &Report) -> String {
    let mut counts = BTreeMap::new();
    let mut add =
        |group: &str, what: String, count| *counts.entry((group.to_owned(), what)).or_insert(0) += count;
    for nest in &report.nests {
        match &nest.outcome {
            Outcome::Transformed(done) => {
                add("nests", "optimised".to_owned(), 1);
                done.transforms.iter().for_each(|&name| add("transform", name.to_owned(), 1));
                done.checks.iter().for_each(|&(kind, _)| add("run-time check", kind.to_owned(), 1));
            }
            Outcome::Refused(refusal) => {
                add("nests", "left alone".to_owned(), 1);
                add("refusal", refusal.kind.to_owned(), 1);
            }
        }
    }
    for pass in &report.passes {
        if let Some(changed) = pass.functions_changed {
            add("functions changed", pass.name.clone(), changed);
        }
    }
    let rows = counts.iter().map(|((group, what), count)| format!("{count:>8} {group} - {what}\n"));
    banner("Statistics Collected") + &rows.format("").to_string()
}

pub fn timings(report: &Report) -> String {
    let passes = report.passes.iter().map(|pass| (pass.name.as_str(), pass.time));
    let mut rows: Vec<_> = passes.chain([("(verification)", report.verification)]).collect();
    let total: Duration = rows.iter().map(|&(_, time)| time).sum();
    rows.push(("Total", total));
    let row = |(name, time): (&str, Duration)| {
        let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
        format!("{:>10.3} ms ({share:5.1}%)  {name}\n", time.as_secs_f64() * 1e3)
    };
    banner("Pass execution timing report") + &rows.into_iter().map(row).join("")
}

pub fn passes() -> String {
    Optimizer::passes().map(|(name, summary)| format!("{name:<25}{summary}\n")).join("")
}

fn banner(title: &str) -> String {
    let rule = format!("==={}===", "-".repeat(73));
    format!("{rule}\n{}\n{rule}\n", format!("{:^79}", format!("... {title} ...")).trim_end())
}
