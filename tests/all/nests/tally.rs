//! Counts what the generated programs reached, since a test that reaches nothing passes too.

use super::job::Setup;
use itertools::Itertools;
use loopwright::{NestReport, Outcome};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// Starts the line on which a worker reports a batch.
const MARK: &str = "tally\t";

/// For each label, the number of programs that it applies to.
#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn count(&self, label: &str) -> u64 {
        self.0.get(label).copied().unwrap_or(0)
    }

    /// `calls` says of each call whether arrays overlapped, and whether a fast side and a fallback ran.
    pub fn add_program<'a>(
        &mut self,
        setup: &Setup,
        nests: impl Iterator<Item = &'a NestReport>,
        calls: &[(bool, [bool; 2])],
    ) {
        let [fast, fallback] = [0, 1].map(|side| calls.iter().any(|(_, sides)| sides[side]));
        let mut labels = BTreeSet::from(["programs".to_owned()]);
        let mut add = |applies: bool, label: &str| applies.then(|| labels.insert(label.to_owned()));
        add(calls.is_empty(), "programs without a usable call");
        add(calls.iter().any(|&(overlapping, _)| overlapping), "programs called on overlapping arrays");
        add(fast, "programs that ran a fast side");
        add(fallback, "programs that ran a fallback");
        if let Some(extra) = setup.extra {
            add(true, &format!("extra check {extra:?}"));
        }
        for nest in nests {
            let done = match &nest.outcome {
                Outcome::Transformed(done) => done,
                Outcome::Refused(refusal) => {
                    add(true, &format!("refusal {}", refusal.kind));
                    continue;
                }
            };
            let ran = fast || done.checks.is_empty() && !calls.is_empty();
            add(true, "programs transformed");
            add(ran, "programs that took a transformed path");
            for transform in &done.transforms {
                add(ran, &format!("transform {transform}"));
            }
            for (kind, _) in &done.checks {
                add(fast, &format!("check {kind}, fast side"));
                add(fallback, &format!("check {kind}, fallback"));
            }
        }
        self.add(labels.into_iter().map(|label| (label, 1)));
    }

    fn add(&mut self, counts: impl Iterator<Item = (String, u64)>) {
        counts.for_each(|(label, count)| *self.0.entry(label).or_default() += count);
    }

    pub fn to_line(&self) -> String {
        format!("{MARK}{}", self.0.iter().map(|(label, count)| format!("{label}\t{count}")).join("\t"))
    }

    /// Adds the tallies in a worker's output, and says how many there were.
    pub fn add_lines(&mut self, output: &str) -> usize {
        let lines: Vec<_> = output.lines().filter_map(|line| line.strip_prefix(MARK)).collect();
        let counts = lines.iter().flat_map(|line| line.split('\t').tuples());
        self.add(counts.map(|(label, count)| (label.to_owned(), count.parse().unwrap())));
        lines.len()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let share = |count| 100.0 * count as f64 / self.count("programs") as f64;
        self.0.iter().try_for_each(|(label, &count)| writeln!(f, "{count:9} {:6.1}%  {label}", share(count)))
    }
}
