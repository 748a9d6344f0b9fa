//! Simplifies the instructions that depend on a counter, by the ranges of their operands.
//!
//! | Instruction | Becomes |
//! |---|---|
//! | a comparison with one outcome | that constant |
//! | `add`, `sub`, `mul`, `shl` that cannot wrap | the same with `nsw` or `nuw` |
//! | `sdiv`, `srem`, `ashr` of numbers that are not negative | `udiv`, `urem`, `lshr` |
//! | a remainder of less than the divisor | the dividend |
//! | a minimum or maximum with one outcome | that operand |

use super::own_blocks;
use crate::analysis::evolution::{Atom, Domain, Sign};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Flags, Op, Value};
use crate::scalar::editor::Editor;
use itertools::Itertools;
use rustc_hash::FxHashSet;

pub fn simplify(editor: &mut Editor, loops: &[LoopId]) {
    let flow = editor.flow;
    let mut derived = FxHashSet::default();
    for &id in loops {
        let header = flow.loops[id].header;
        derived.extend(header.phis().filter(|&phi| has_formula(editor, phi, header)));
        for block in own_blocks(flow, id) {
            for instruction in block.instructions().filter(|at| !at.is(Op::Phi)) {
                let is_used = instruction.users().next().is_some();
                if !is_used || !instruction.operands().any(|operand| derived.contains(&operand)) {
                    continue;
                }
                let simpler = simpler(editor, instruction, block);
                if has_formula(editor, instruction, block) {
                    derived.insert(simpler.unwrap_or(instruction));
                }
                if let Some(simpler) = simpler {
                    editor.replace(instruction, simpler);
                }
            }
        }
    }
}

/// Whether scalar evolution sees into a value.
fn has_formula(editor: &mut Editor, value: Value, at: Block) -> bool {
    let expr = editor.evolution.residue(value, at);
    expr.as_constant().is_none()
        && expr.atoms().any(|atom| *editor.evolution.atom(atom) != Atom::Opaque(value))
}

fn simpler(editor: &mut Editor, instruction: Value, at: Block) -> Option<Value> {
    let op = instruction.op()?;
    let bits = editor.evolution.bits(instruction.ty())?;
    let (a, b) = instruction.operands().next_tuple()?;
    let evolution = &mut editor.evolution;
    match op {
        Op::ICmp => {
            Some(instruction.ty().constant(evolution.decide(instruction.predicate()?, a, b, at)?.into()))
        }
        Op::Add | Op::Sub | Op::Mul | Op::Shl => {
            let (old, mut proved) = (instruction.flags(), Flags::empty());
            for sign in Sign::BOTH.into_iter().filter(|sign| !old.contains(sign.no_wrap())) {
                let exact = evolution
                    .exact_result(instruction, |evolution, operand| evolution.value(operand, sign, at))?;
                proved.set(sign.no_wrap(), evolution.fits(exact, Domain { bits, sign }.range(), at));
            }
            (!proved.is_empty()).then(|| editor.flagged(op, [a, b], old | proved, instruction))
        }
        Op::SDiv | Op::SRem | Op::URem | Op::AShr => {
            let sign = if op == Op::URem { Sign::Unsigned } else { Sign::Signed };
            let [left, right] = [a, b].map(|operand| evolution.value(operand, sign, at));
            if sign == Sign::Signed
                && !(evolution.proves(left, at) && (op == Op::AShr || evolution.proves(right, at)))
            {
                return None;
            }
            let unsigned = match op {
                Op::SRem | Op::URem if evolution.proves(right - left - 1, at) => return Some(a),
                Op::SRem => Op::URem,
                Op::SDiv => Op::UDiv,
                Op::AShr => Op::LShr,
                _ => return None,
            };
            Some(editor.flagged(unsigned, [a, b], instruction.flags(), instruction))
        }
        Op::Call => {
            let predicate = instruction.extreme_predicate()?;
            Some(if evolution.decide(predicate, a, b, at)? { a } else { b })
        }
        _ => None,
    }
}
