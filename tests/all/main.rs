//! Every integration test, in one binary so that LLVM is linked once.

mod command_line;
mod docs;
mod engine;
mod files;
mod front_ends;
mod inspection;
mod layering;
mod library;
mod nests;
mod reports;
mod scalar;
mod support;
