//! A loop optimiser for LLVM IR that keeps every output bit.

mod analysis;
mod engine;
mod ir;
mod plan;
mod scalar;
