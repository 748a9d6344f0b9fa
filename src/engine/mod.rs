//! Takes each nest of a function through lift, plan and emit.

mod report;

use crate::ir::Function;
use crate::plan::Settings;
pub use report::{NestReport, Outcome, Refusal, Transformed};

/// Needs loops in simplified and LCSSA form. `permit` is asked before each nest is rebuilt.
/// The function changed if any report says `Transformed`.
pub fn run(
    _function: Function,
    _settings: &Settings,
    _permit: &mut dyn FnMut(&NestReport) -> bool,
) -> Vec<NestReport> {
    Vec::new()
}
