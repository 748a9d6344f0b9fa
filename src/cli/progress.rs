//! One line that says what a long run is doing. It shows only on a terminal, and is wiped at the end.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// Shorter runs stay silent.
const DELAY: Duration = Duration::from_secs(1);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// A line that wrapped could not be wiped.
const WIDTH: usize = 72;
const WIPE: &str = "\r\x1b[K";

pub struct Progress {
    next_draw: Option<Instant>,
    visible: bool,
}

impl Progress {
    pub fn new() -> Progress {
        Progress { next_draw: io::stderr().is_terminal().then(|| Instant::now() + DELAY), visible: false }
    }

    pub fn show(&mut self, pass: &str, place: &str) {
        if self.next_draw.is_some_and(|due| due <= Instant::now()) {
            let _ = write!(io::stderr(), "{WIPE}{:.WIDTH$}", format!("loopwright: running {pass}{place}"));
            self.next_draw = Some(Instant::now() + REDRAW_INTERVAL);
            self.visible = true;
        }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.visible) {
            let _ = write!(io::stderr(), "{WIPE}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
