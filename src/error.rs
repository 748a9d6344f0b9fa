//! The ways in which a call can fail.

/// Why an [`Optimizer`](crate::Optimizer) could not be made, or did not finish.
///
/// A loop that cannot be optimised is not an error: it is a [`Refusal`](crate::Refusal) in the report.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Neither loopwright nor LLVM has a pass of this name.
    #[error("unknown pass '{name}'{}", hint(suggestion))]
    UnknownPass {
        /// The name as given.
        name: String,
        /// A known pass with a similar name.
        suggestion: Option<String>,
    },
    /// The list of passes is malformed, or LLVM refused its part of it.
    #[error("invalid pass list: {0}")]
    InvalidPipeline(String),
    /// An option is out of its range.
    #[error("{0}")]
    InvalidOption(String),
    /// The module has no body for a function that the call names. The module is untouched.
    #[error("the module defines no function '{name}'{}", hint(suggestion))]
    UnknownFunction {
        /// The name as given.
        name: String,
        /// A defined function with a similar name.
        suggestion: Option<String>,
    },
    /// The module failed LLVM's verifier on entry, with this message. The module is untouched.
    #[error("invalid module: {0}")]
    InvalidModule(String),
    /// A pass panicked or left invalid IR. This is a bug, and the module must be discarded.
    #[error("internal error in pass '{pass}'{}: {message}", place(function))]
    Internal {
        /// The pass that was running.
        pass: String,
        /// The function that it was working on, where that is known.
        function: Option<String>,
        /// The verifier's complaint, or the panic's message.
        message: String,
    },
}

fn hint(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map_or_else(String::new, |name| format!("; did you mean '{name}'?"))
}

fn place(function: &Option<String>) -> String {
    function.as_ref().map_or_else(String::new, |name| format!(" on function '{name}'"))
}

/// The candidate that `name` is most likely a slip for, if any is close.
pub(crate) fn closest<S: AsRef<str>>(name: &str, candidates: impl Iterator<Item = S>) -> Option<String> {
    let distances = candidates.map(|other| (strsim::osa_distance(name, other.as_ref()), other));
    let (distance, best) = distances.min_by_key(|&(distance, _)| distance)?;
    (distance <= name.len().div_ceil(3)).then(|| best.as_ref().to_owned())
}
