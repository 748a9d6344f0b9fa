//! Standard error, and its colours. They show only on a terminal, and not under `NO_COLOR`.

use clap::builder::styling::{AnsiColor, Style};
use std::io::Write;

pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Yellow.on_default().bold();
pub const FATAL: Style = AnsiColor::Red.on_default().bold();

/// Writes to standard error. If that fails there is nowhere left to say so.
pub fn tell(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}
