//! Makes an exit test of a zero-extended counter unsigned, and narrows it where the bound fits.
//!
//! | Test | Becomes | When |
//! |---|---|---|
//! | `zext(i) <s n` | `zext(i) <u n` | `n` is not negative, or a negative `n` would never let the loop end |
//! | `zext(i) <s n` | `zext(i) <u smax(n, 0)` | otherwise |
//! | `zext(i) <=s n` | `zext(i) <u smax(n, -1) + 1` | otherwise |
//! | `zext(i) <u n` | `i <u trunc(n)` | `n` fits |
//!
//! The branch gets a comparison of its own, since what is known of it says nothing of other users.

use super::own_blocks;
use crate::analysis::evolution::{Domain, Sign};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Op, Predicate};
use crate::scalar::editor::{Editor, Operation};

pub fn convert_exit_tests(editor: &mut Editor, id: LoopId) {
    for from in own_blocks(editor.flow, id) {
        convert(editor, id, from);
    }
}

fn convert(editor: &mut Editor, id: LoopId, from: Block) -> Option<()> {
    use Predicate::*;
    let (flow, header, branch) = (editor.flow, editor.flow.loops[id].header, from.terminator());
    let (test, stay) = flow.exit_test(id, from)?;
    let (mut predicate, mut wide, mut bound) = (test.predicate()?, test.operand(0), test.operand(1));
    if flow.defines(id, bound) {
        (predicate, wide, bound) = (predicate.swapped(), bound, wide);
    }
    let narrow = wide.is(Op::ZExt).then(|| wide.operand(0))?;
    if flow.defines(id, bound) || !flow.defines(id, narrow) {
        return None;
    }
    editor.evolution.bits(wide.ty())?;
    let was_signed = predicate.is_signed();
    let expr = editor.evolution.value(bound, Sign::of(predicate), header);
    let mut greatest_that_fits = Domain::unsigned(narrow.ty().int_bits()?).range().high;

    let negative_stays = matches!(predicate, Sgt | Sge) == stay;
    let may_be_negative = was_signed
        && !editor.evolution.proves(expr, header)
        && !(negative_stays && flow.exits(id).nth(1).is_none() && editor.evolution.must_end(id));
    if may_be_negative {
        let includes_bound = matches!(predicate, Sle | Sgt);
        let floor = wide.ty().constant(-i128::from(includes_bound));
        bound = editor.compute(Operation::Extreme("smax", bound, floor), branch);
        if includes_bound {
            bound = editor.compute(Operation::Binary(Op::Add, bound, wide.ty().constant(1)), branch);
            predicate = if predicate == Sle { Slt } else { Sge };
            greatest_that_fits -= 1;
        }
    }
    let fits = editor.evolution.proves(-expr + greatest_that_fits, header);
    if fits {
        (wide, bound) = (narrow, editor.resize(Op::Trunc, bound, narrow.ty(), branch));
    }
    if was_signed || fits {
        let converted = editor.before(branch).icmp(predicate.unsigned(), wide, bound);
        editor.set_condition(from, converted.named(test.name_with(".unsigned")));
    }
    Some(())
}
