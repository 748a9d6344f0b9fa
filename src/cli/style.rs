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

/// Text from the module, with control characters spelt out so that it cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}
