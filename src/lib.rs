//! A loop optimiser for LLVM IR that keeps every output bit.
//!
//! Make an [`Optimizer`], run it on a module before LLVM's own pipeline, and read the [`Report`].
//! [`Analysis`] gives read-only dominators, loops, trip counts and dependences.
//!
#![doc = include_str!("../docs/embedding.md")]
#![warn(missing_docs)]
#![deny(unsafe_code)]

mod affine;
mod analysis;
mod emit;
mod engine;
mod error;
mod inspect;
#[allow(unsafe_code)]
mod ir;
mod lift;
mod lower;
mod nest;
mod optimizer;
mod options;
mod pipeline;
mod plan;
mod report;
mod scalar;
mod transform;

pub use engine::{NestReport, Outcome, Refusal, Transformed};
pub use error::Error;
pub use inspect::{Analysis, Dependence, Loop, NestDependences, TripCount};
pub use optimizer::Optimizer;
pub use options::{Caches, Options, Schedule, VectorUnit};
pub use report::{Event, Notice, PassReport, Report};

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use ir::process;
