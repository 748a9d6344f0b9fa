//! The classic passes, which rewire one loop in place. They know nothing of nests or schedules.
//!
//! Each is `run(function) -> bool`, establishes the form that it needs, and says whether it changed anything.
//! None patches a [`Flow`]. A pass makes all the edits that leave each other alone, and then computes it anew,
//! so it does that a fixed number of times however many loops there are.

mod copying;
mod counter;
mod editor;
mod expander;
pub mod idiom;
pub mod indvars;
pub mod lcssa;
mod merged_stores;
pub mod rotate;
pub mod seal;
pub mod simplify;
mod switches;
pub mod unswap;

use crate::analysis::Flow;
use crate::analysis::loops::LoopId;
use crate::ir::{Function, REBUILT_HINT};

/// Puts the function's loops in simplified and LCSSA form. Gives its flow, and whether that changed anything.
fn canonical_form(function: Function) -> (Flow, bool) {
    let mut flow = Flow::of(function);
    let changed = simplify::establish(function, &mut flow) | lcssa::establish(&flow);
    (flow, changed)
}

/// Gives loops the form that the nest engine reads, and says whether that changed the function.
pub fn prepare_nests(function: Function) -> bool {
    let had_switches = switches::lower(function);
    let (flow, changed) = canonical_form(function);
    had_switches | changed | merged_stores::separate(&flow)
}

/// Whether the nest engine has dealt with this loop: it is new and final, or only a fallback.
fn is_final(flow: &Flow, id: LoopId) -> bool {
    flow.hint(id, REBUILT_HINT).is_some()
}

fn optimises_for_size(function: Function) -> bool {
    function.attribute("optsize").is_some() || function.attribute("minsize").is_some()
}
