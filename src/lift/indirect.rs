//! Bounds an address that is not affine, such as `table[byte]` or `a[i / 2]`, for the overlap test.
//!
//! Each part that cannot be followed becomes the iterator of an imaginary loop over its possible values.

use super::symbolic::{Symbol, need};
use super::{Lifter, MAX_DEPTH};
use crate::affine::{Aff, System, Var};
use crate::ir::{Op, Value};
use crate::nest::{Assumption, Claim, ITERATOR_LIMIT, Reason};
use std::rc::Rc;

/// A wider range says little about a table's true size, and its overlap test would fail needlessly.
const MAX_TABLE_BITS: u32 = 12;

#[derive(Default)]
pub struct Unknowns {
    count: usize,
    /// Every iteration has values of the unknowns that meet these, given `needs`.
    pub ranges: System,
    needs: Vec<Assumption>,
}

impl Lifter<'_> {
    /// Cases that between them cover all that `pointer` can be.
    pub(super) fn possible_addresses(&mut self, pointer: Value) -> Option<Rc<Symbol>> {
        let exact = self.symbols.clone();
        self.solver.spend(exact.len() as u64);
        self.symbols.retain(|_, symbol| symbol.is_some());
        self.unknowns = Some(Unknowns::default());
        let found = self.symbol(pointer);
        self.symbols = exact;
        let (Unknowns { ranges, needs, .. }, mut bounded) = (self.unknowns.take()?, Symbol::default());
        bounded.absorb(&*found?, &vec![ranges]);
        bounded.require(&needs);
        Some(bounded.into())
    }

    /// A new unknown for `value`, if one is wanted and its range can be told.
    pub(super) fn as_unknown(&mut self, value: Value, bits: u32) -> Option<Symbol> {
        let unknowns = self.unknowns.as_mut()?;
        let unknown = Var::iter(MAX_DEPTH + unknowns.count);
        unknowns.count += 1;
        let mut symbol = Symbol::of(unknown.into(), true, true);
        let range = self.deeper(|this| {
            (this.quotient_range(value, unknown, bits, &mut symbol))
                .or_else(|| Some(vec![unknown.into(), this.largest(value, bits, &mut symbol)? - unknown]))
        })?;
        self.unknowns.as_mut()?.ranges.extend(range);
        Some(symbol)
    }

    /// An operand as an affine form, which `user` then needs to be exact and not negative.
    fn natural(&mut self, operand: Value, bits: u32, user: &mut Symbol) -> Option<Aff> {
        let mut exact = self.symbol(operand)?.exact(bits, true);
        let value = exact.single().filter(|value| self.magnitude(value) <= ITERATOR_LIMIT)?.clone();
        let form = self.affine(&value)?;
        exact.needs.push(need(Reason::NoWrap, Claim::NonNegative((&form).into()), &System::new()));
        user.require(&exact.needs);
        Some(form)
    }

    fn quotient_range(
        &mut self,
        value: Value,
        quotient: Var,
        bits: u32,
        user: &mut Symbol,
    ) -> Option<System> {
        let constant = || value.operand(1).as_int().filter(|&constant| constant > 0);
        let divisor = match value.op()? {
            Op::SDiv | Op::UDiv => constant().filter(|&divisor| divisor < 1 << 30)?,
            Op::LShr | Op::AShr => 1 << constant().filter(|&shift| shift < 30)?,
            _ => return None,
        };
        let rest = self.natural(value.operand(0), bits, user)? - quotient * divisor;
        Some(vec![-&rest + (divisor - 1), rest])
    }

    /// The upper limit of a value that is not negative.
    fn largest(&mut self, value: Value, bits: u32, user: &mut Symbol) -> Option<Aff> {
        let all_ones =
            |width: u32| (width <= MAX_TABLE_BITS.min(bits - 1)).then(|| Aff::from((1 << width) - 1));
        match value.op()? {
            Op::ZExt => all_ones(value.operand(0).ty().int_bits()?),
            Op::LShr => all_ones(bits.checked_sub(value.operand(1).as_int()?.try_into().ok()?)?),
            Op::And => self.size(value.operand(1), bits, 0),
            Op::URem => self.size(value.operand(1), bits, 1),
            Op::SRem => {
                let dividend = self.symbol(value.operand(0))?.exact(bits, true);
                let sign =
                    Claim::NonNegative(dividend.single().filter(|d| d.is_linear_in_iterators())?.clone());
                user.require(&dividend.needs);
                user.require(&[need(Reason::NoWrap, sign, &System::new())]);
                self.size(value.operand(1), bits, 1)
            }
            _ => None,
        }
    }

    /// An invariant mask or divisor, less `less`. A range must not be empty, even for a value that is
    /// not used, so what this needs is needed outright.
    fn size(&mut self, operand: Value, bits: u32, less: i64) -> Option<Aff> {
        let exact = self.symbol(operand)?.exact(bits, true);
        let most = exact.single()?.as_affine().filter(Aff::is_parametric)? - less;
        if most.as_constant().is_some_and(|most| !(0..1 << 16).contains(&most)) {
            return None;
        }
        let is_natural = need(Reason::NoWrap, Claim::NonNegative((&most).into()), &System::new());
        self.unknowns.as_mut()?.needs.extend(exact.needs.into_iter().chain([is_natural]));
        Some(most)
    }
}
