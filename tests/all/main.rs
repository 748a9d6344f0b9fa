//! Every integration test, in one binary so that LLVM is linked once.

mod command_line;
mod nests;
mod support;
