//! Merges counters that move in step. The one that stays must not be poison where the other was not.

use crate::analysis::evolution::Expr;
use crate::analysis::loops::LoopId;
use crate::ir::{Flags, Op, Value};
use crate::scalar::counter::Counter;
use crate::scalar::editor::Editor;
use std::cmp::Reverse;

/// How many different counters of one loop each further counter is compared with.
const MAX_KEPT: usize = 32;

struct Candidate {
    counter: Counter,
    bits: u32,
    expr: Expr,
    risks: Flags,
}

pub fn merge(editor: &mut Editor, id: LoopId) {
    let counters: Vec<Counter> = Counter::all(editor.flow, id).collect();
    if counters.len() < 2 {
        return;
    }
    let header = editor.flow.loops[id].header;
    let describe = |counter: Counter| {
        let bits = editor.evolution.bits(counter.phi.ty())?;
        Some(Candidate {
            counter,
            bits,
            expr: editor.evolution.residue(counter.phi, header),
            risks: editor.risky_flags(counter),
        })
    };
    let mut candidates: Vec<Candidate> = counters.into_iter().filter_map(describe).collect();
    candidates.sort_by_key(|candidate| (Reverse(candidate.bits), candidate.risks.bits().count_ones()));

    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        match kept.iter().take(MAX_KEPT).find(|keeper| can_stand_for(editor, keeper, &candidate)) {
            Some(keeper) => replace(editor, candidate.counter, keeper.counter),
            None => kept.push(candidate),
        }
    }
}

fn can_stand_for(editor: &Editor, keeper: &Candidate, other: &Candidate) -> bool {
    let (ours, theirs) = (keeper.counter, other.counter);
    let same_type = ours.phi.ty() == theirs.phi.ty();
    let no_worse = |ours: Value, theirs: Value| ours == theirs || ours.as_int().is_some();
    (same_type || !ours.phi.ty().is_pointer() && !theirs.phi.ty().is_pointer())
        && editor.evolution.reduce(keeper.expr, other.bits).same_as(&other.expr)
        && no_worse(ours.start, theirs.start)
        && no_worse(ours.step, theirs.step)
        && (keeper.risks.is_empty() || same_type && other.risks.contains(keeper.risks))
}

fn replace(editor: &mut Editor, old: Counter, keeper: Counter) {
    if editor.is_available(keeper.next, old.next) {
        let next = editor.resize(Op::Trunc, keeper.next, old.next.ty(), old.next);
        editor.replace(old.next, next);
    }
    let first = editor.flow.loops[old.id].header.first_after_phis();
    let phi = editor.resize(Op::Trunc, keeper.phi, old.phi.ty(), first);
    editor.replace(old.phi, phi);
}
