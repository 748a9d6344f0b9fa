//! The classic passes, which rewire one loop in place. They know nothing of nests or schedules.
//!
//! Each is `run(function) -> bool`, establishes the form that it needs, and says whether it changed anything.

pub mod lcssa;
pub mod simplify;
