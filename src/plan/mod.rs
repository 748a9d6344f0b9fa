//! Chooses a schedule for a nest. Knows nothing of LLVM.

mod machine;

pub use machine::Machine;

/// What the planner is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Goal {
    /// The fastest schedule, by any transforms.
    Fastest,
    Fuse,
    Interchange,
    Distribute,
    UnrollAndJam,
    Tile,
    /// A legal schedule drawn from this seed, for testing.
    Random(u64),
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub goal: Goal,
    pub machine: Machine,
    /// Apply legal transforms whatever their profit, with tiny tiles and no size threshold.
    pub ignore_cost: bool,
    /// The solver work that one nest may take, in constraints combined.
    pub budget: u64,
    /// The most stack that one function's scratch buffers may take.
    pub scratch_bytes: u64,
    /// A schedule in the printed notation, to use in place of the planner's, and the nest that it is for.
    pub schedule: Option<(usize, String)>,
}

impl Settings {
    pub const DEFAULT_BUDGET: u64 = 20_000_000;
    pub const MAX_SCRATCH_BYTES: u64 = 128 << 10;
}
