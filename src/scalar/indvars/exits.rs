//! What trip counts say of a loop's exits: the values that leave, whether each is taken, and a simpler test.

use crate::analysis::effects::{Effect, effect};
use crate::analysis::evolution::{Count, Domain, Expr, natural_sign};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Op, Predicate, Value};
use crate::scalar::editor::{Editor, Operation};
use crate::scalar::expander::Recipe;
use crate::scalar::optimises_for_size;
use itertools::Itertools;

/// What an exit value or a limit may cost. Short loops pay that on each entry.
const CHEAP: u32 = 5;
/// The same for a loop that only computes, and so may go away altogether.
const WORTH_A_LOOP: u32 = 24;

/// Computes the values that leave the loop from its trip count.
pub fn rewrite_values(editor: &mut Editor, id: LoopId) {
    let flow = editor.flow;
    let only_computes = || flow.instructions(id).all(|at| effect(at) == Effect::Pure);
    let is_generous = !optimises_for_size(flow.loops[id].header.function()) && only_computes();
    let budget = if is_generous { WORTH_A_LOOP } else { CHEAP };
    for exit in flow.exits(id).map(|(_, to)| to).unique().filter(|exit| !exit.is_pad()) {
        for phi in exit.phis() {
            for (value, from) in phi.incoming().unique().collect_vec() {
                if flow.loop_of(from) == Some(id) && flow.defines(id, value) {
                    rewrite_value(editor, phi, value, from, budget);
                }
            }
        }
    }
}

fn rewrite_value(editor: &mut Editor, phi: Value, value: Value, from: Block, budget: u32) -> Option<()> {
    let exit = phi.block()?;
    let left = editor.flow.outermost_left(from, exit)?;
    let last = editor.evolution.exit_value(value, natural_sign(value), from, exit)?;
    let last = editor.evolution.simplify(last, from);
    let is_only_entry = phi.incoming().all(|(_, source)| source == from);
    let point =
        if is_only_entry { exit.first_after_phis() } else { editor.flow.preheader(left)?.terminator() };
    let plan = editor.plan_like(last, value, left, from).filter(|plan| plan.recipe.cost() <= budget)?;
    let computed = editor.emit_plan(&plan, point);
    let computed = editor.compute(Operation::Cast(Op::BitCast, computed, value.ty()), point);
    if is_only_entry {
        editor.replace(phi, computed);
    } else {
        for (index, ..) in phi.operand_uses().filter(|&(_, _, source)| source == from) {
            editor.set_operand(phi, index, computed);
        }
    }
    Some(())
}

/// Decides the tests that leave in the first iteration, and those that another exit always comes before.
pub fn fold_tests(editor: &mut Editor, id: LoopId) {
    for (from, count) in editor.evolution.exit_counts(id) {
        let Some((test, stay)) = editor.flow.exit_test(id, from).filter(|(test, _)| !test.is_constant())
        else {
            continue;
        };
        let Count::Exact(count) = count else { continue };
        let remaining = count - editor.evolution.iteration(id);
        let always_leaves = editor.evolution.proves(-remaining, from);
        if always_leaves || editor.evolution.proves(remaining - 1, from) {
            editor.set_condition(from, test.ty().constant(i128::from(stay != always_leaves)));
        }
    }
}

/// Turns `counter < bound` and its kin into `counter != last`.
pub fn canonicalise_tests(editor: &mut Editor, id: LoopId) {
    for (from, count) in editor.evolution.exit_counts(id) {
        if let Count::Exact(count) = count
            && editor.flow.loop_of(from) == Some(id)
        {
            canonicalise_test(editor, id, from, count);
        }
    }
}

fn canonicalise_test(editor: &mut Editor, id: LoopId, from: Block, count: Expr) -> Option<()> {
    let (flow, header) = (editor.flow, editor.flow.loops[id].header);
    let (test, stay) = flow.exit_test(id, from)?;
    test.predicate().filter(|predicate| !predicate.is_equality())?;
    // The old test branched on this counter, so it is not poison.
    let counter = test.operands().filter(|&side| flow.defines(id, side)).exactly_one().ok()?;
    let bits = counter.ty().int_bits()?;
    let expr = editor.evolution.residue(counter, header);
    let line = editor.evolution.recurrence(expr, id)?;
    // With other steps, LLVM's own analysis would lose the trip count again.
    line.step.as_constant().filter(|step| step.abs() == 1)?;
    if !editor.evolution.proves(-count + Domain::unsigned(bits).range().high, header) {
        return None;
    }
    // The bound is not poison either, and the last value is usually the bound or next to it.
    let (last, bound) = (line.start + line.step * count, test.operands().find(|&side| side != counter)?);
    let beyond_bound = last - editor.evolution.residue(bound, header);
    let recipe = match editor.evolution.reduce(beyond_bound, bits).as_constant() {
        Some(offset) => Recipe::Value(bound).plus(offset, counter.ty()),
        None => editor.plan(last, counter.ty(), header).filter(|recipe| recipe.cost() <= CHEAP)?,
    };
    let last = editor.emit(&recipe, from.terminator());
    let predicate = if stay { Predicate::Ne } else { Predicate::Eq };
    let canonical = editor.before(from.terminator()).icmp(predicate, counter, last).named("exitcond");
    editor.set_condition(from, canonical);
    Some(())
}
