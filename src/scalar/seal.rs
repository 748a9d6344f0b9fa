//! `loop-seal`: marks every loop as seen, so that `loop-nest` leaves it in a later run.
//!
//! The passes after `loop-nest` change the loops that it left, and with them its estimate of their profit.
//! Without the mark, a second run over the output could rebuild what the first did not.

use crate::analysis::Flow;
use crate::ir::{Function, REBUILT_HINT, SEALED_HINT};

pub fn run(function: Function) -> bool {
    let (flow, mut changed) = (Flow::of(function), false);
    let is_marked = |id| [REBUILT_HINT, SEALED_HINT].iter().any(|name| flow.hint(id, name).is_some());
    for latch in flow.loops.ids().filter(|&id| !is_marked(id)).filter_map(|id| flow.latch(id)) {
        latch.add_loop_hints(&[(SEALED_HINT, None)]);
        changed = true;
    }
    changed
}
