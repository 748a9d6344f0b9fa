//! Counters that stop at their limit and raise a flag, as those of Rust's `a..=b` do.
//!
//! ```text
//! while !done && i <= end { ..; if i < end { i += 1 } else { done = true } }
//! ```

use super::conditions::Logic;
use super::symbolic::Symbol;
use super::{Lifter, LoopBlocks};
use crate::affine::{Aff, Var};
use crate::ir::{Op, Predicate, Value};

/// A counter's limit, and the comparison `counter < end`.
#[derive(Clone, Copy, PartialEq)]
struct Limit {
    counter: Value,
    predicate: Predicate,
    end: Value,
}

impl Limit {
    /// Reads `test`, when it has this truth value, as a comparison with a limit.
    fn of(test: Value, truth: bool) -> Option<Limit> {
        match Logic::of(test, truth) {
            Logic::Compare(predicate @ (Predicate::Ult | Predicate::Slt), counter, end) => {
                Some(Limit { counter, predicate, end })
            }
            _ => None,
        }
    }

    /// If `next` is `counter + (counter < end)`.
    fn of_counter(counter: Value, next: Value) -> Option<Limit> {
        let is_sum = next.is(Op::Add) && next.operand(0) == counter && next.operand(1).is(Op::ZExt);
        let test =
            is_sum.then(|| next.operand(1).operand(0)).filter(|test| test.ty().int_bits() == Some(1))?;
        Limit::of(test, true).filter(|limit| limit.counter == counter)
    }

    /// If `next` is the flag, raised unless a counter is below its limit.
    fn of_flag(flag: Value, next: Value) -> Option<Limit> {
        let bits = flag.ty().int_bits()?;
        match next.op()? {
            Op::Select if next.operand(1) == flag && next.operand(2) == flag.ty().constant(1) => {
                Limit::of(next.operand(0), true)
            }
            _ if bits == 1 => Limit::of(next, false),
            _ => None,
        }
    }
}

impl Lifter<'_> {
    /// The value of a header phi that is such a counter or its flag.
    pub(super) fn inclusive(&mut self, phi: Value, index: usize, blocks: LoopBlocks) -> Option<Symbol> {
        let is_clear = phi.incoming_from(blocks.preheader)?.as_int() == Some(0);
        let next = phi.incoming_from(blocks.latch)?;
        let limit =
            Limit::of_counter(phi, next).or_else(|| Limit::of_flag(phi, next).filter(|_| is_clear))?;
        let counter = Some(limit.counter).filter(|c| c.is(Op::Phi) && c.block() == Some(blocks.header))?;
        Limit::of_counter(counter, counter.incoming_from(blocks.latch)?).filter(|own| *own == limit)?;

        let (bits, signed) = (self.width(counter.ty())?, limit.predicate.is_signed());
        let (iterator, mut symbol) = (Var::iter(self.loops[index].depth), Symbol::default());
        let mut fixed = |value: Value| {
            let exact = self.symbol(value)?.exact(bits, signed);
            symbol.require(&exact.needs);
            self.affine(exact.single()?).filter(|form| !form.uses(iterator))
        };
        let (start, end) = (fixed(counter.incoming_from(blocks.preheader)?)?, fixed(limit.end)?);
        let [(_, first)] = &self.loops[index].first[..] else { return None };
        let count = iterator - first;
        let unstopped: Aff = &start + &count;
        let (is_within, is_later, has_room) = (&end - &unstopped, &count - 1, &end - &start);
        let cases = [
            (vec![is_within.clone()], &unstopped, false),
            (vec![is_within.negated(), is_later.negated()], &unstopped, false),
            (vec![is_within.negated(), is_later.clone(), has_room.clone()], &end, true),
            (vec![is_within.negated(), is_later, has_room.negated()], &start, true),
        ];
        for (when, value, is_done) in cases {
            let own = match phi == counter {
                true => Symbol::of(value.into(), signed, !signed),
                false => Symbol::constant(phi.ty().constant(is_done.into()).as_int()?.into()),
            };
            symbol.absorb(&own, &vec![when]);
        }
        Some(symbol)
    }
}
