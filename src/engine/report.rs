//! What happened to each nest, in the words that users see.

use crate::nest::Refusal;

/// One loop nest, or a run of neighbouring nests that were planned together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NestReport {
    /// The function that holds the nest.
    pub function: String,
    /// The nest's number within its function, from 1.
    pub number: usize,
    /// The name of the first loop's header block.
    pub header: String,
    /// The file, line and column of the first loop, if the module has debug info.
    pub position: Option<(String, u32, u32)>,
    /// The source loops as pseudo-code; empty if they could not be read as a nest.
    pub before: String,
    /// What was done, or why nothing was.
    pub outcome: Outcome,
}

/// Whether a nest was rebuilt.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The nest was rebuilt.
    Transformed(Transformed),
    /// The nest is untouched.
    Refused(Refusal),
}

/// How a nest was rebuilt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transformed {
    /// The transforms used, such as `interchange`, `tile` and `vectorise`.
    pub transforms: Vec<&'static str>,
    /// The new loops as pseudo-code.
    pub after: String,
    /// The schedule, in a notation that can be edited and passed back.
    pub schedule: String,
    /// What is tested at run time: the kind of each check, such as `no-overlap`, and the check in words.
    /// The original loops run when one fails.
    pub checks: Vec<(&'static str, String)>,
}
