//! A first look at the input: whether there is anything to do, and whether it came with the wrong flags.

use crate::analysis::Flow;
use crate::analysis::cfg::Cfg;
use crate::ir::{Block, Function};
use crate::{NestReport, Notice, Outcome, Refusal};

pub fn has_cycle(function: Function) -> bool {
    let cfg = Cfg::of(function);
    cfg.successors.iter().enumerate().any(|(from, targets)| targets.iter().any(|&to| to <= from))
}

pub fn is_optnone(function: Function) -> bool {
    function.attribute("optnone").is_some()
}

/// Accounts for the nests of an `optnone` function, which the engine never sees.
pub fn optnone_nests(function: Function) -> Vec<NestReport> {
    let flow = Flow::of(function);
    let headers = flow.loops.outermost().map(|id| flow.loops[id].header);
    let report = |(header, number): (Block, usize)| NestReport {
        function: function.name(),
        number,
        header: header.name(),
        position: header.terminator().source_position(),
        before: String::new(),
        outcome: Outcome::Refused(Refusal {
            kind: "optnone",
            cause: "the function is marked optnone".to_owned(),
            advice: "compile with optimisation on, and without `#pragma clang optimize off`",
        }),
    };
    headers.zip(1..).map(report).collect()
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
