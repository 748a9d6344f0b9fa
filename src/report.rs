//! What a run tells its caller: events as it goes, and a report at the end.

use crate::engine::{NestReport, Outcome};
use std::fmt;
use std::ops::Range;
use std::time::Duration;

/// What a run did and refused. It owns its data, and refers to no IR.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Every nest that a nest pass looked at, in the order of passes, then of functions.
    pub nests: Vec<NestReport>,
    /// The passes that ran, in order.
    pub passes: Vec<PassReport>,
    /// Advice about the input as a whole, each at most once.
    pub notices: Vec<Notice>,
    /// The text of loopwright's `print<...>` passes.
    pub printed: String,
    /// The time spent in LLVM's verifier, which is no part of any pass's time.
    pub verification: Duration,
}

impl Report {
    /// The nests that were rebuilt.
    pub fn transformed(&self) -> impl Iterator<Item = &NestReport> {
        self.nests.iter().filter(|nest| matches!(nest.outcome, Outcome::Transformed(_)))
    }
}

/// One pass of loopwright's, or one run of LLVM's passes, over the module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassReport {
    /// The name, as in [`Options::passes`](crate::Options::passes).
    pub name: String,
    /// How many functions it changed. `None` for LLVM's passes, which do not say.
    pub functions_changed: Option<usize>,
    /// The part of [`Report::nests`] that this pass added.
    pub nests: Range<usize>,
    /// Wall-clock time.
    pub time: Duration,
}

/// A sign that the front end was run with the wrong flags. `Display` names the right ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// LLVM's vectoriser has already been over the loops.
    AlreadyVectorised,
    /// Every function with a loop is marked `optnone`.
    AllOptnone,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = match self {
            Notice::AlreadyVectorised => "the input is already vectorised, which hides its nests",
            Notice::AllOptnone => "every function with a loop is optnone, as at -O0, so none is optimised",
        };
        write!(
            f,
            "{problem}. Emit IR with optimisation on but not yet run:\n  \
             clang: -O3 -Xclang -disable-llvm-passes -emit-llvm\n  \
             rustc: -C opt-level=3 -C no-prepopulate-passes -C codegen-units=1 --emit=llvm-bc\n  \
             numba: NUMBA_OPT=0\n  \
             a JIT: call loopwright before LLVM's own pipeline"
        )
    }
}

/// Something that [`Optimizer::run_observed`](crate::Optimizer::run_observed) announces as it happens.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A pass is about to look at a function, or LLVM's passes at the module.
    Started {
        /// The pass's name.
        pass: &'a str,
        /// The function's name, or `None` for the whole module.
        function: Option<&'a str>,
    },
    /// A step that [`Options::bisect_limit`](crate::Options::bisect_limit) counts: one nest rebuilt,
    /// another pass on one function, or one run of LLVM's passes.
    Step {
        /// The step's number, from 1.
        number: u64,
        /// The pass's name.
        pass: &'a str,
        /// What it works on, in words.
        subject: &'a str,
        /// Whether the step is within the limit.
        runs: bool,
    },
    /// The module after a pass and before its verification, under
    /// [`Options::print_after_all`](crate::Options::print_after_all).
    Printed {
        /// The pass's name.
        pass: &'a str,
        /// The module as text IR.
        module: &'a str,
    },
}
