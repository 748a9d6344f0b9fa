//! What a caller can choose.

use crate::plan::{Machine, Settings};

/// The settings of an [`Optimizer`](crate::Optimizer). The defaults suit most callers.
///
/// ```
/// let options = loopwright::Options { scratch_bytes: 0, ..Default::default() };
/// assert!(loopwright::Optimizer::new(options).is_ok());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The passes to run, in the syntax of `opt -passes`. Names that are not loopwright's run LLVM's
    /// passes. The default, `loopwright`, is the whole pipeline; `loopwright,default<O3>` adds LLVM's.
    pub passes: String,
    /// Whether the `loopwright` pipeline starts with LLVM's inliner and scalar clean-up. Turn this off
    /// only for IR that already keeps its variables in SSA values and has no calls to inline.
    pub prepare: bool,
    /// The only functions to change, by symbol name. Empty means all.
    pub functions: Vec<String>,
    /// The vector unit to plan for. `None` takes it from each function's `target-cpu` and
    /// `target-features` attributes, or else from the target machine.
    pub vector_unit: Option<VectorUnit>,
    /// The caches that tiles are fitted to.
    pub caches: Caches,
    /// The solver work that one nest may take, in constraints combined. A nest that needs more is left alone.
    pub budget: u64,
    /// The most stack that one function's scratch buffers may take, up to the default of 128 KiB.
    pub scratch_bytes: u64,
    /// Apply legal transforms whatever their profit, with tiny tiles and no size threshold. For testing.
    pub ignore_cost: bool,
    /// A schedule to use for one nest in place of the planner's.
    pub schedule: Option<Schedule>,
    /// Make only this many of the numbered steps that [`Event::Step`](crate::Event::Step) announces.
    pub bisect_limit: Option<u64>,
    /// Announce the module's text after each pass, as an [`Event::Printed`](crate::Event::Printed).
    pub print_after_all: bool,
    /// After each change, check the dominator tree against a second algorithm.
    pub verify_dominators: bool,
    /// After each change, check loop info against the definition of a natural loop.
    pub verify_loops: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            passes: crate::pipeline::DEFAULT_NAME.to_owned(),
            prepare: true,
            functions: Vec::new(),
            vector_unit: None,
            caches: Caches::default(),
            budget: Settings::DEFAULT_BUDGET,
            scratch_bytes: Settings::MAX_SCRATCH_BYTES,
            ignore_cost: false,
            schedule: None,
            bisect_limit: None,
            print_after_all: false,
            verify_dominators: false,
            verify_loops: false,
        }
    }
}

/// A processor's vector registers. The choice affects speed only: LLVM compiles any vector for any target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum VectorUnit {
    /// No vector registers.
    Scalar,
    /// 32 registers of 128 bits, with fused multiply-add.
    Neon,
    /// 16 registers of 128 bits.
    Sse2,
    /// 16 registers of 256 bits.
    Avx,
    /// 16 registers of 256 bits, with fused multiply-add.
    Avx2,
    /// 32 registers of 512 bits, with fused multiply-add.
    Avx512,
}

/// Data cache sizes in bytes. The defaults are 32 KiB, 1 MiB and 8 MiB on every machine, so that the
/// output does not depend on where it was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// The first level.
    pub l1_bytes: u64,
    /// The second level.
    pub l2_bytes: u64,
    /// The share of the last level that one core can count on.
    pub l3_bytes: u64,
}

impl Default for Caches {
    fn default() -> Caches {
        let Machine { l1_bytes, l2_bytes, l3_bytes, .. } = Machine::default();
        Caches { l1_bytes, l2_bytes, l3_bytes }
    }
}

/// A schedule for one nest. It passes the same legality check as the planner's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The function that holds the nest.
    pub function: String,
    /// The nest's [`number`](crate::NestReport::number).
    pub nest: usize,
    /// The schedule, in the notation of [`Transformed::schedule`](crate::Transformed::schedule).
    pub text: String,
}
