//! The `loopwright` command.

#![forbid(unsafe_code)]

mod cli;

fn main() {
    loopwright::process::exit_now(cli::main())
}
