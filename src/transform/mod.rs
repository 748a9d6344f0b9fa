//! What may be done to a nest, without regard to profit. Knows nothing of LLVM or of the machine.
//!
//! `degenerate`, `scalars`, `split`, `peel`, `recount`, `rebase`, `unguard` and `contract` rewrite the statements.
//! The rest offers the parts that schedules are made of:
//! a `Group` falls into components (distribution), or shares a `Band` of loops (fusion, shifting and
//! skewing) that may then be permuted, tiled and run in lockstep.

mod band;
mod contract;
mod degenerate;
mod group;
mod names;
mod peel;
mod rebase;
mod recount;
mod scalars;
mod split;
mod unguard;

pub use band::Dimension;
pub use contract::contract;
pub use degenerate::drop_degenerate_sizes;
pub use group::Group;
pub use names::transform_names;
pub use peel::peel_borders;
pub use rebase::rebase_windows;
pub use recount::recount;
pub use scalars::simplify_scalars;
pub use split::split_index_sets;
pub use unguard::{drop_guards, unguard_interior};
