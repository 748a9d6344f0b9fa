//! Finds the values that repeat every few iterations, and so make buffers take turns.

use crate::analysis::Flow;
use crate::analysis::evolution::{Recurrence, Sign};
use crate::analysis::loops::LoopId;
use crate::ir::{Op, Value};
use crate::scalar::editor::Editor;

pub const MAX_PERIOD: usize = 4;
/// How many users are searched for one that makes an address of a value.
const MAX_USERS: usize = 64;

/// After how many iterations a header phi has its value again, whatever that was.
pub fn period_of(flow: &Flow, id: LoopId, phi: Value) -> Option<usize> {
    let next = |&phi: &Value| {
        let is_own = phi.is(Op::Phi) && phi.block() == Some(flow.loops[id].header);
        is_own.then(|| flow.phi_inputs(id, phi))?.map(|(_, next)| next)
    };
    let first = next(&phi)?;
    let toggles =
        |op, at: usize| first.is(op) && first.operand(at) == phi && first.operand(1 - at).as_int().is_some();
    if toggles(Op::Xor, 0) || toggles(Op::Sub, 1) {
        return Some(2);
    }
    std::iter::successors(Some(first), next).take(MAX_PERIOD).position(|later| later == phi).map(|at| at + 1)
}

/// The values that `x % m` or `x & m` takes in turn, where `x` moves by a constant in each iteration.
pub fn remainders_of(editor: &mut Editor, id: LoopId, value: Value) -> Option<Vec<i128>> {
    let (op, right) = match value.op()? {
        op @ (Op::And | Op::URem | Op::SRem) => {
            (op, i128::from(value.operand(1).as_int().filter(|&m| m > 0)?))
        }
        Op::Trunc if value.ty().int_bits() == Some(1) => (Op::And, 1),
        _ => return None,
    };
    let sign = if op == Op::URem { Sign::Unsigned } else { Sign::Signed };
    let (mut left, mut modulus) = (editor.evolution.value(value.operand(0), sign, value.block()?), right);
    if op == Op::And {
        let bits = right.ilog2() + 1;
        (left, modulus) = (editor.evolution.reduce(left, bits), 1 << bits);
    }
    let Recurrence { start, step } = editor.evolution.recurrence(left, id)?;
    let (first, step) = start.as_constant().zip(step.as_constant())?;
    let period =
        (2..=MAX_PERIOD as i128).find(|period| step * period % modulus == 0 && step % modulus != 0)?;
    let remainder =
        |at: i128| if op == Op::And { (first + step * at) & right } else { (first + step * at) % right };
    (op == Op::And || first.min(step) >= 0).then(|| (0..period).map(remainder).collect())
}

/// Whether a value has a say in an address, or in which inner loops run.
pub fn picks_buffers(flow: &Flow, id: LoopId, value: Value) -> bool {
    let mut reached = vec![value];
    for next in 0..MAX_USERS {
        let Some(&user) = reached.get(next) else { break };
        let is_fork = user.is(Op::Br) && user.block().and_then(|block| flow.loop_of(block)) == Some(id);
        if user.ty().is_pointer() || is_fork {
            return true;
        }
        reached.extend(user.users().take(MAX_USERS));
    }
    false
}
