//! Follows the instructions that compute an integer or an address, to find its `Symbol`.

use super::symbolic::{Case, Symbol, arithmetic, need, within, wrapped};
use super::{Lifter, MAX_PIECES};
use crate::affine::{Aff, System};
use crate::ir::{Flags, Op, Predicate, Type, Value};
use crate::nest::{Claim, Reason};
use itertools::Itertools;
use std::rc::Rc;

/// How many times round a remainder may go and still be followed exactly, as in `(i + n + 1) % n`.
const MAX_LAPS: i64 = 3;

impl Lifter<'_> {
    /// The width of an integer of at most 64 bits, or of an ordinary pointer.
    pub(super) fn width(&self, ty: Type) -> Option<u32> {
        let pointer = || (ty.is_pointer() && ty.address_space() == 0).then(|| self.layout.bits(ty) as u32);
        ty.int_bits().or_else(pointer).filter(|&bits| bits <= 64)
    }

    /// `None` for data: a value that is not a function of iterators and parameters that we can follow.
    pub(super) fn symbol(&mut self, value: Value) -> Option<Rc<Symbol>> {
        if let Some(known) = self.symbols.get(&value) {
            return known.clone();
        }
        let bits = self.width(value.ty())?;
        self.symbols.insert(value, None);
        let found = match value.as_int() {
            Some(constant) => Some(Symbol::constant(constant.into())),
            None if value.is_undef() => None,
            None => {
                self.deeper(|this| this.look_through(value, bits)).and_then(|found| self.pruned(found, value))
            }
        };
        let found =
            found.or_else(|| self.as_param(value)).or_else(|| self.as_unknown(value, bits)).map(Rc::new);
        self.symbols.insert(value, found.clone());
        found
    }

    fn as_param(&mut self, value: Value) -> Option<Symbol> {
        let (param, is_pointer) = (self.invariant(value)?, value.ty().is_pointer());
        let Some(&pinned) = self.lessons.pinned.get(&param) else {
            return Some(Symbol::of(param.into(), !is_pointer, is_pointer));
        };
        let is_pinned = (param - pinned).is_zero();
        let needs = is_pinned
            .iter()
            .map(|side| need(Reason::UnitStride, Claim::NonNegative(side.into()), &System::new()));
        Some(Symbol { needs: needs.collect(), ..Symbol::constant(pinned.into()) })
    }

    /// Drops the cases that cannot arise where the value is computed.
    pub(super) fn pruned(&self, mut symbol: Symbol, value: Value) -> Option<Symbol> {
        if symbol.cases.len() > 1 {
            let domain = self.domain_of(value);
            symbol.cases.retain(|case| {
                domain.iter().any(|piece| !self.solver.is_empty(piece.iter().chain(&case.when)))
            });
            if symbol.cases.iter().map(|case| (&case.value, case.is_signed, case.is_unsigned)).all_equal() {
                symbol.cases.truncate(1);
                symbol.cases.iter_mut().for_each(|case| case.when.clear());
            }
        }
        (1..=MAX_PIECES).contains(&symbol.cases.len()).then_some(symbol)
    }

    fn look_through(&mut self, value: Value, bits: u32) -> Option<Symbol> {
        let op = value.op().filter(|_| bits > 1 && !self.is_opaque(value))?;
        let operand = |this: &mut Self, index: usize| this.symbol(value.operand(index));
        let constant = || value.operand(1).as_int().map(i128::from);
        let power = || {
            constant().filter(|shift| (0..i128::from(bits) - 1).contains(shift)).map(|shift| 1i128 << shift)
        };
        match op {
            Op::Add | Op::Sub | Op::Mul => {
                arithmetic(op, &*operand(self, 0)?, &*operand(self, 1)?, value.flags(), bits)
            }
            Op::Shl => {
                arithmetic(Op::Mul, &*operand(self, 0)?, &Symbol::constant(power()?), value.flags(), bits)
            }
            Op::Xor if constant() == Some(-1) => {
                operand(self, 0)?.map(|c| Some((-&c.value + -1, c.is_signed, false)))
            }
            Op::Or if value.flags().contains(Flags::DISJOINT) => {
                arithmetic(Op::Add, &*operand(self, 0)?, &*operand(self, 1)?, Flags::NSW | Flags::NUW, bits)
            }
            Op::Or => {
                let (a, b) = (operand(self, 0)?, operand(self, 1)?);
                (self.packed(&a, &b, value).or_else(|| self.packed(&b, &a, value)))
                    .or_else(|| packed_parameter(&a, &b).or_else(|| packed_parameter(&b, &a)))
            }
            Op::And => masked(&*operand(self, 0)?, constant()?),
            // A sign extension in disguise.
            Op::AShr if value.operand(0).is(Op::Shl) && value.operand(0).operand(1) == value.operand(1) => {
                let low = Some(bits - power()?.trailing_zeros()).filter(|&low| low >= 32)?;
                extended(&self.symbol(value.operand(0).operand(0))?.truncated(low)?, low, true)
            }
            Op::SRem | Op::URem => self.wrap_around(value, bits),
            Op::AShr | Op::LShr | Op::SDiv | Op::UDiv => {
                let divisor = if matches!(op, Op::AShr | Op::LShr) {
                    power()?
                } else {
                    constant().filter(|&d| d > 0)?
                };
                let signed = matches!(op, Op::AShr | Op::SDiv);
                operand(self, 0)?.exact(bits, signed).map(|case| {
                    (case.value.content() % divisor == 0)
                        .then(|| (case.value.map_coefficients(|c| c / divisor), signed, !signed))
                })
            }
            Op::SExt | Op::ZExt => self.extension(value, op == Op::SExt),
            Op::Trunc => operand(self, 0)?.truncated(bits).filter(|low| bits >= 32 || !low.is_parametric()),
            Op::BitCast | Op::PtrToInt | Op::IntToPtr if self.width(value.operand(0).ty()) == Some(bits) => {
                operand(self, 0).map(|same| (*same).clone())
            }
            Op::Freeze if self.is_inside(value) => operand(self, 0)?.truncated(bits),
            Op::Gep => self.address(value, bits),
            Op::ExtractValue if value.extracted_field() == 0 => {
                let (op, _, call) = checked_arithmetic(value)?;
                arithmetic(
                    op,
                    &*self.symbol(call.operand(0))?,
                    &*self.symbol(call.operand(1))?,
                    Flags::empty(),
                    bits,
                )
            }
            Op::Select | Op::Call if self.invariant(value).is_none() => self.choice(value),
            Op::Phi if self.is_inside(value) => self.merge(value),
            _ => None,
        }
    }

    /// Fixed addresses stay whole, so that each is an array of its own. So do values far from the region.
    fn is_opaque(&self, value: Value) -> bool {
        (value.is(Op::IntToPtr) && value.operand(0).as_int().is_some())
            || (!self.is_inside(value) && self.chain > 24)
    }

    fn extension(&mut self, value: Value, signed: bool) -> Option<Symbol> {
        let (narrow, from) = (value.operand(0), value.operand(0).ty().int_bits()?);
        if from == 1 && self.invariant(narrow).is_none() {
            let (set, clear) = (Symbol::constant(if signed { -1 } else { 1 }), Symbol::constant(0));
            let condition = self.condition(narrow)?;
            return Some(condition.choose(&set, &clear, self.solver));
        }
        // A narrow parameter often has its top bit set, so its extension is a parameter of its own.
        let symbol = self.symbol(narrow).filter(|symbol| from >= 32 || signed || !symbol.is_parametric())?;
        extended(&symbol, from, signed)
    }

    fn address(&mut self, gep: Value, bits: u32) -> Option<Symbol> {
        let base = self.symbol(gep.operand(0))?;
        let in_bounds = gep.flags().contains(Flags::INBOUNDS);
        let offset = self.gep_offset(gep, bits)?;
        base.zip(&offset, |base, offset| {
            let is_unsigned = in_bounds && base.is_unsigned && offset.is_signed;
            Some((wrapped(&(base.value.clone() + &offset.value), bits), false, is_unsigned))
        })
    }

    /// The bytes that a `getelementptr` adds to its base.
    pub(super) fn gep_offset(&mut self, gep: Value, bits: u32) -> Option<Symbol> {
        let (constant, scaled) = gep.gep_offsets(self.layout)?;
        let flags = if gep.flags().contains(Flags::INBOUNDS) { Flags::NSW } else { Flags::empty() };
        scaled.into_iter().try_fold(Symbol::constant(constant.into()), |sum, (index, scale)| {
            let (from, index) = (self.width(index.ty())?, self.symbol(index)?);
            let index = if from < bits { extended(&index, from, true)? } else { (*index).clone() };
            let term = arithmetic(Op::Mul, &index, &Symbol::constant(scale.into()), flags, bits)?;
            arithmetic(Op::Add, &sum, &term, flags, bits)
        })
    }

    /// The sum that an `or` is, if `low` stays within bits that are clear in `high`.
    fn packed(&self, high: &Symbol, low: &Symbol, or: Value) -> Option<Symbol> {
        let ranges = self.unknowns.as_ref().map_or(&[][..], |unknowns| &unknowns.ranges);
        high.zip(low, |high, low| {
            let (form, room) =
                (low.value.as_affine()?, 1i64 << high.value.content().trailing_zeros().min(48));
            let fits = |piece: &System| {
                let known = [piece, ranges, &low.when].concat();
                self.solver.implies(&known, &form) && self.solver.implies(&known, &(-&form + (room - 1)))
            };
            let is_signed = high.is_signed && low.is_signed;
            let is_unsigned = high.is_unsigned && low.is_unsigned;
            self.domain_of(or)
                .iter()
                .all(fits)
                .then(|| (high.value.clone() + &low.value, is_signed, is_unsigned))
        })
    }

    /// A remainder whose dividend is known to stay below a few times the divisor.
    fn wrap_around(&mut self, value: Value, bits: u32) -> Option<Symbol> {
        let mut operand = |index| Some(self.symbol(value.operand(index))?.exact(bits, value.is(Op::SRem)));
        let (dividend, divisor) = (operand(0)?, operand(1)?);
        let (position, length) = (dividend.single()?.as_affine()?, divisor.single()?.as_affine()?);
        let always =
            |claim: &Aff| self.domain_of(value).iter().all(|piece| self.solver.implies(piece, claim));
        if position.is_parametric() || !always(&position) {
            return None;
        }
        let laps = (1..=MAX_LAPS).find(|&laps| always(&(&length * laps - &position - 1)))?;
        let cases = (0..laps).map(|lap| {
            let rest = &position - &length * lap;
            Case {
                when: vec![&length - &rest - 1, rest.clone()],
                value: (&rest).into(),
                is_signed: value.is(Op::SRem),
                is_unsigned: true,
            }
        });
        Some(Symbol { cases: cases.collect(), needs: [dividend.needs, divisor.needs].concat() })
    }

    fn absolute(&mut self, call: Value) -> Option<Symbol> {
        let bits = self.width(call.ty())?;
        let (plain, zero) = (self.symbol(call.operand(0))?, Symbol::constant(0));
        let negated = arithmetic(Op::Sub, &zero, &plain, Flags::empty(), bits)?;
        let is_positive = self.comparison(Predicate::Sge, call.operand(0), call.ty().zero())?;
        Some(is_positive.choose(&plain, &negated, self.solver))
    }

    /// A `select`, or a minimum, maximum or absolute value.
    fn choice(&mut self, value: Value) -> Option<Symbol> {
        let (condition, first) = if value.is(Op::Select) {
            (self.condition(value.operand(0))?, 1)
        } else {
            let predicate = match value.intrinsic()?.split('.').next()? {
                "abs" => return self.absolute(value),
                "smin" => Predicate::Slt,
                "smax" => Predicate::Sgt,
                "umin" => Predicate::Ult,
                "umax" => Predicate::Ugt,
                _ => return None,
            };
            (self.comparison(predicate, value.operand(0), value.operand(1))?, 0)
        };
        let (then, otherwise) = (self.symbol(value.operand(first))?, self.symbol(value.operand(first + 1))?);
        Some(condition.choose(&then, &otherwise, self.solver))
    }

    /// A phi where paths meet, or where a loop ends. Inductions are entered when their loop is read.
    fn merge(&mut self, phi: Value) -> Option<Symbol> {
        let Some(place) = self.places.get(&phi.block()?).filter(|place| !place.edges.is_empty()) else {
            // Ahead of the walk, only a join within one iteration can be read.
            let level = self.flow.loop_of(phi.block()?);
            if self.is_header(phi.block()?)
                || phi.incoming().any(|(_, from)| self.flow.loop_of(from) != level)
            {
                return None;
            }
            let inputs = phi.incoming().map(|(input, _)| self.symbol(input).map(Rc::unwrap_or_clone));
            return agreed(&inputs.collect::<Option<Vec<_>>>()?);
        };
        let (edges, left_loop, mut inputs) = (place.edges.clone(), place.left_loop, Vec::new());
        for edge in &edges {
            let input = self.symbol(phi.incoming_from(edge.from)?)?;
            inputs.push(left_loop.map_or(Some((*input).clone()), |index| self.final_value(&input, index))?);
        }
        if edges.len() == 1 {
            return inputs.pop();
        }
        let is_guarded = |block| self.places.get(block).is_some_and(|place| place.is_guarded);
        if edges.iter().any(|edge| edge.condition.is_some() || is_guarded(&edge.from)) {
            return agreed(&inputs);
        }
        let mut merged = Symbol::default();
        edges.iter().zip(&inputs).for_each(|(edge, input)| merged.absorb(input, &edge.domain));
        Some(merged)
    }
}

/// The one value that all paths bring, so that it does not matter which is taken.
fn agreed(inputs: &[Symbol]) -> Option<Symbol> {
    inputs[1..].iter().try_fold(inputs[0].clone(), |so_far, input| {
        so_far.zip(input, |a, b| {
            (a.value == b.value)
                .then(|| (a.value.clone(), a.is_signed && b.is_signed, a.is_unsigned && b.is_unsigned))
        })
    })
}

/// The sum that an `or` is, given a test that the parameter `low` fits the clear bits of a counter's multiple.
/// LLVM writes such an `or` where it knows the parameter's range, as of a remainder.
fn packed_parameter(high: &Symbol, low: &Symbol) -> Option<Symbol> {
    let (multiple, part) =
        (high.single()?, low.single().filter(|part| part.degree() > 0 && part.is_parametric())?);
    let clear = Some(multiple.content().trailing_zeros()).filter(|clear| (1..31).contains(clear))?;
    let mut sum =
        high.zip(low, |high, _| Some((multiple.clone() + part, high.is_signed, high.is_unsigned)))?;
    sum.require(&within(part, 0, (1 << clear) - 1, &System::new()));
    (!multiple.is_parametric()).then_some(sum)
}

/// A wide mask is a zero extension in disguise, less low bits that are clear anyway. A narrow one is
/// meant to wrap.
fn masked(symbol: &Symbol, mask: i128) -> Option<Symbol> {
    let clear = symbol.cases.iter().map(|case| case.value.content().trailing_zeros()).min()?.min(31);
    let whole = mask | ((1 << clear) - 1);
    if whole < i32::MAX.into() || (whole + 1).count_ones() != 1 {
        return None;
    }
    extended(&symbol.truncated(whole.count_ones())?, whole.count_ones(), false)
}

fn extended(symbol: &Symbol, from: u32, signed: bool) -> Option<Symbol> {
    symbol
        .exact(from, signed)
        .map(|case| Some((case.value.clone(), true, case.is_unsigned && (!signed || case.is_signed))))
}

/// For an `extractvalue` of `llvm.sadd.with.overflow` or its kin: the operation, its signedness and the call.
pub fn checked_arithmetic(extract: Value) -> Option<(Op, bool, Value)> {
    let call = extract.operand(0);
    let name = call
        .intrinsic()
        .filter(|name| name.get(4..).is_some_and(|rest| rest.starts_with(".with.overflow")))?;
    let op = [("add", Op::Add), ("sub", Op::Sub), ("mul", Op::Mul)]
        .into_iter()
        .find(|(word, _)| name[1..].starts_with(word))?;
    Some((op.1, name.starts_with('s'), call))
}
