//! Integer arithmetic over named variables: affine forms, polynomials, and a solver for inequalities.
//! Knows nothing of LLVM or of loops.

mod form;
mod poly;
mod sets;
mod solver;
mod table;

pub use form::{Aff, Var};
pub use poly::Poly;
pub use solver::{Feasibility, Range, Solver};

/// The integer points at which every form is at least zero.
pub type System = Vec<Aff>;

/// A union of systems that share no point.
pub type Set = Vec<System>;
