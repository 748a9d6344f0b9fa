//! Integers and addresses as polynomials in iterators and parameters.
//!
//! A polynomial always equals its value modulo 2^width. Only a comparison or an extension needs the two
//! to be equal outright; wrap flags may show that, and otherwise it is assumed.

use super::{Lifter, MAX_PIECES};
use crate::affine::{Poly, Set, System, Var};
use crate::ir::{Flags, Op, Predicate, Type, Value};
use crate::nest::{Assumption, Claim, Reason};
use itertools::Itertools;
use std::rc::Rc;

/// Higher products are taken for data, such as a hash.
const MAX_DEGREE: usize = 6;
const MAX_TERMS: usize = 48;

#[derive(Clone)]
pub struct Case {
    pub when: System,
    pub value: Poly,
    /// Whether `value` is exactly the bits read as a signed number, and as an unsigned one.
    pub is_signed: bool,
    pub is_unsigned: bool,
}

#[derive(Clone, Default)]
pub struct Symbol {
    /// Between them they cover the iterations in which the value is computed.
    pub cases: Vec<Case>,
    /// What must hold wherever the value is relied on.
    pub needs: Vec<Assumption>,
}

pub fn need(reason: Reason, claim: Claim, domain: &System) -> Assumption {
    Assumption { reason, claim, domain: domain.clone() }
}

/// The claims that put `value` between two limits.
pub fn within(value: &Poly, least: i128, most: i128, when: &System) -> Vec<Assumption> {
    let side = |room: Poly, limit: i128| {
        let claim =
            if limit.abs() >= 1 << 60 { Claim::Fits(value.clone()) } else { Claim::NonNegative(room) };
        need(Reason::NoWrap, claim, when)
    };
    [side(value.clone() + -least, least), side(-value + most, most)].into_iter().dedup().collect()
}

impl Symbol {
    pub fn of(value: Poly, is_signed: bool, is_unsigned: bool) -> Symbol {
        Symbol { cases: vec![Case { when: System::new(), value, is_signed, is_unsigned }], needs: Vec::new() }
    }

    pub fn constant(value: i128) -> Symbol {
        Symbol::of(value.into(), true, value >= 0)
    }

    pub fn single(&self) -> Option<&Poly> {
        self.cases.iter().exactly_one().ok().map(|case| &case.value)
    }

    pub fn is_parametric(&self) -> bool {
        self.single().is_some_and(Poly::is_parametric)
    }

    pub fn require(&mut self, needs: &[Assumption]) {
        for need in needs {
            if !self.needs.contains(need) {
                self.needs.push(need.clone());
            }
        }
    }

    /// The same value, made to equal the signed or the unsigned reading of its low `bits`.
    pub fn exact(&self, bits: u32, signed: bool) -> Symbol {
        let mut exact = self.clone();
        let (half, mut needs) = (1i128 << (bits - 1), Vec::new());
        for case in
            exact.cases.iter_mut().filter(|case| !if signed { case.is_signed } else { case.is_unsigned })
        {
            let (least, most) = if signed { (-half, half - 1) } else { (0, 2 * half - 1) };
            match case.value.as_constant() {
                Some(constant) => case.value = ((constant - least).rem_euclid(2 * half) + least).into(),
                None if case.is_signed => {
                    needs.push(need(Reason::NoWrap, Claim::NonNegative(case.value.clone()), &case.when))
                }
                None => needs.extend(within(&case.value, least, most, &case.when)),
            }
            let is_constant = case.value.degree() == 0;
            case.is_signed = signed || (case.is_signed && !is_constant);
            case.is_unsigned = !signed || (case.is_unsigned && !is_constant);
        }
        exact.require(&needs);
        exact
    }

    /// Changes each case. `change` may refuse.
    pub fn map(&self, change: impl Fn(&Case) -> Option<(Poly, bool, bool)>) -> Option<Symbol> {
        let cases = self.cases.iter().map(|case| {
            let (value, is_signed, is_unsigned) = change(case)?;
            Some(Case { when: case.when.clone(), value, is_signed, is_unsigned })
        });
        Some(Symbol { cases: cases.collect::<Option<_>>()?, needs: self.needs.clone() })
    }

    /// The low `bits`, with nothing known of the rest.
    fn truncated(&self, bits: u32) -> Option<Symbol> {
        self.map(|case| Some((wrapped(&case.value, bits), false, false)))
    }

    /// Combines each case with each of `other`.
    pub fn zip(
        &self,
        other: &Symbol,
        join: impl Fn(&Case, &Case) -> Option<(Poly, bool, bool)>,
    ) -> Option<Symbol> {
        let mut joined = Symbol { cases: Vec::new(), needs: self.needs.clone() };
        joined.require(&other.needs);
        for (a, b) in self.cases.iter().cartesian_product(&other.cases) {
            let (value, is_signed, is_unsigned) = join(a, b)?;
            let when = a.when.iter().chain(&b.when).unique().cloned().collect();
            joined.cases.push(Case { when, value, is_signed, is_unsigned });
        }
        Some(joined)
    }

    /// Adds the cases and needs of `other`, narrowed to `set`.
    pub fn absorb(&mut self, other: &Symbol, set: &Set) {
        for piece in set {
            let narrowed = |system: &System| system.iter().chain(piece).unique().cloned().collect();
            self.cases
                .extend(other.cases.iter().map(|case| Case { when: narrowed(&case.when), ..case.clone() }));
            self.require(
                &other
                    .needs
                    .iter()
                    .map(|n| Assumption { domain: narrowed(&n.domain), ..n.clone() })
                    .collect_vec(),
            );
        }
    }
}

/// The smallest coefficients that give the same low `bits`.
fn wrapped(value: &Poly, bits: u32) -> Poly {
    value.map_coefficients(|coefficient| coefficient << (128 - bits) >> (128 - bits))
}

/// `add`, `sub` or `mul` at this width.
pub fn arithmetic(op: Op, a: &Symbol, b: &Symbol, flags: Flags, bits: u32) -> Option<Symbol> {
    a.zip(b, |a, b| {
        let (x, y) = (wrapped(&a.value, bits), wrapped(&b.value, bits));
        let is_small = |poly: &Poly| poly.terms().all(|(_, c)| c.abs() < 1 << 40);
        let ideal = match op {
            Op::Add => x.clone() + &y,
            Op::Sub => x.clone() - &y,
            _ if is_small(&x) || is_small(&y) => &x * &y,
            _ => return None,
        };
        let value = wrapped(&ideal, bits);
        let is_ideal = (&x, &y, &value) == (&a.value, &b.value, &ideal);
        let is_signed = is_ideal && flags.contains(Flags::NSW) && a.is_signed && b.is_signed;
        let is_unsigned = is_ideal && flags.contains(Flags::NUW) && a.is_unsigned && b.is_unsigned;
        (value.degree() <= MAX_DEGREE && value.terms().len() <= MAX_TERMS).then_some((
            value,
            is_signed,
            is_unsigned,
        ))
    })
}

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
        let found = found.or_else(|| self.as_param(value)).map(Rc::new);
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
            let domain = value
                .block()
                .and_then(|block| self.places.get(&block))
                .map_or(&self.open_domain, |p| &p.domain);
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
                let low = constant().filter(|&low| low >= 0)?;
                let is_clear = |case: &Case| 1 << case.value.content().trailing_zeros().min(64) > low;
                operand(self, 0)?
                    .map(|c| is_clear(c).then(|| (c.value.clone() + low, c.is_signed, c.is_unsigned)))
            }
            // A wide mask is a zero extension in disguise; a narrow one is meant to wrap.
            Op::And => {
                let mask =
                    constant().filter(|&mask| mask >= i32::MAX.into() && (mask + 1).count_ones() == 1)?;
                extended(&operand(self, 0)?.truncated(mask.count_ones())?, mask.count_ones(), false)
            }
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

    /// A `select`, or a minimum or maximum.
    fn choice(&mut self, value: Value) -> Option<Symbol> {
        let (condition, first) = if value.is(Op::Select) {
            (self.condition(value.operand(0))?, 1)
        } else {
            let predicate = match value.intrinsic()?.split('.').next()? {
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
        let place = self.places.get(&phi.block()?).filter(|place| !place.edges.is_empty())?;
        let (edges, left_loop) = (place.edges.clone(), place.left_loop);
        if let [only] = &edges[..] {
            let input = self.symbol(phi.incoming_from(only.from)?)?;
            return left_loop.map_or(Some((*input).clone()), |index| self.final_value(&input, index));
        }
        let mut merged = Symbol::default();
        for edge in &edges {
            let is_decided_by_data =
                edge.condition.is_some() || self.places.get(&edge.from).is_some_and(|p| p.is_guarded);
            let input = self.symbol(phi.incoming_from(edge.from)?).filter(|_| !is_decided_by_data)?;
            merged.absorb(&input, &edge.domain);
        }
        Some(merged)
    }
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

/// Replaces an iterator throughout an assumption.
pub fn substitute(assumption: &Assumption, var: Var, value: &crate::affine::Aff) -> Assumption {
    let in_poly = |poly: &Poly| poly.substitute(|own| (own == var).then(|| value.into()));
    let claim = match &assumption.claim {
        Claim::NonNegative(poly) => Claim::NonNegative(in_poly(poly)),
        Claim::Fits(poly) => Claim::Fits(in_poly(poly)),
        other => other.clone(),
    };
    Assumption {
        reason: assumption.reason,
        claim,
        domain: assumption.domain.iter().map(|c| c.replace(var, value)).collect(),
    }
}
