//! A first look at the input: whether there is anything to do, and whether it came with the wrong flags.

use crate::Notice;
use crate::analysis::cfg::Cfg;
use crate::ir::Function;

pub fn has_cycle(function: Function) -> bool {
    let cfg = Cfg::of(function);
    cfg.successors.iter().enumerate().any(|(from, targets)| targets.iter().any(|&to| to <= from))
}

pub fn is_optnone(function: Function) -> bool {
    function.attribute("optnone").is_some()
}

/// `looping` lists the functions that have a cycle.
pub fn notice(looping: &[Function]) -> Option<Notice> {
    if !looping.is_empty() && looping.iter().copied().all(is_optnone) {
        return Some(Notice::AllOptnone);
    }
    looping.iter().copied().any(is_vectorised).then_some(Notice::AlreadyVectorised)
}

/// The vectoriser's marks count unless loopwright has been over the function, as it leaves them too.
fn is_vectorised(function: Function) -> bool {
    let ids = function.blocks().filter_map(|block| block.terminator().metadata("llvm.loop"));
    let hints: Vec<String> = ids.flat_map(|id| id.loop_hints()).map(|(name, ..)| name).collect();
    hints.iter().any(|name| name == "llvm.loop.isvectorized")
        && !hints.iter().any(|name| name.contains("loopwright"))
}
