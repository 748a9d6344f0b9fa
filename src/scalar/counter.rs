//! Counters as the IR spells them, and when they can be poison, which scalar evolution does not say.

use super::editor::{Editor, Operation};
use crate::analysis::Flow;
use crate::analysis::evolution::{Domain, Sign};
use crate::analysis::loops::LoopId;
use crate::ir::{Flags, Op, Type, Value};

/// `phi = phi [start], [next]` with `next = add phi, step` or `next = getelementptr phi, step`.
#[derive(Clone, Copy)]
pub struct Counter {
    pub id: LoopId,
    pub phi: Value,
    pub start: Value,
    pub next: Value,
    pub step: Value,
}

impl Counter {
    pub fn all(flow: &Flow, id: LoopId) -> impl Iterator<Item = Counter> {
        flow.loops[id].header.phis().filter_map(move |phi| {
            let (start, next) = flow.phi_inputs(id, phi)?;
            let advances = matches!(next.op()?, Op::Add | Op::Gep) && next.operands().len() == 2;
            let step = next.operands().find(|&operand| advances && operand != phi)?;
            let is_counter = next.operands().any(|operand| operand == phi) && !flow.defines(id, step);
            is_counter.then_some(Counter { id, phi, start, next, step })
        })
    }
}

impl Editor<'_> {
    /// The flags by which the counter's increment may really give poison.
    pub fn risky_flags(&mut self, counter: Counter) -> Flags {
        let (mut flags, header) = (counter.next.flags(), self.flow.loops[counter.id].header);
        let Some(bits) = counter.phi.ty().int_bits().filter(|&bits| bits <= 64) else { return flags };
        for sign in Sign::BOTH {
            let [start, step] =
                [counter.start, counter.step].map(|value| self.evolution.value(value, sign, header));
            let next = start + step * (self.evolution.iteration(counter.id) + 1);
            if flags.contains(sign.no_wrap())
                && self.evolution.fits(next, Domain { bits, sign }.range(), header)
            {
                flags -= sign.no_wrap();
            }
        }
        flags
    }

    /// The loop's iteration number in this type. The loop has a preheader and one latch.
    pub fn iteration_number(&mut self, id: LoopId, ty: Type, point: Value) -> Value {
        let counts_up = |found: &Counter| {
            found.start.as_int().is_some()
                && found.step.as_int() == Some(1)
                && found.phi.ty().int_bits() >= ty.int_bits()
        };
        let existing =
            Counter::all(self.flow, id).filter(counts_up).find(|&found| self.risky_flags(found).is_empty());
        let Counter { mut phi, start, .. } =
            existing.unwrap_or_else(|| self.new_counter(id, ty.zero(), ty.constant(1), Flags::empty(), None));
        if start.as_int() != Some(0) {
            phi = self.compute(Operation::Binary(Op::Sub, phi, start), point);
        }
        self.resize(Op::Trunc, phi, ty, point)
    }

    /// The increment goes before `point`, or else at the end of the latch.
    pub fn new_counter(
        &mut self,
        id: LoopId,
        start: Value,
        step: Value,
        flags: Flags,
        point: Option<Value>,
    ) -> Counter {
        let (preheader, latch) = self.flow.preheader(id).zip(self.flow.latch(id)).expect("a simplified loop");
        let first = self.flow.loops[id].header.first();
        let phi = self.before(first).phi_of(&[(start, preheader)]).named("indvars.iv");
        let next = self.flagged(Op::Add, [phi, step], flags, point.unwrap_or(latch.terminator()));
        phi.add_incoming(next.named("indvars.iv.next"), latch);
        self.retire(phi);
        Counter { id, phi, start, next, step }
    }
}
