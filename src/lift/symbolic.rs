//! Integers and addresses as polynomials in iterators and parameters.
//!
//! A polynomial always equals its value modulo 2^width. Only a comparison or an extension needs the two
//! to be equal outright; wrap flags may show that, and otherwise it is assumed.

use crate::affine::{Aff, Poly, Set, System, Var};
use crate::ir::{Flags, Op};
use crate::nest::{Assumption, Claim, Reason};
use itertools::Itertools;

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
    pub fn truncated(&self, bits: u32) -> Option<Symbol> {
        self.map(|case| Some((wrapped(&case.value, bits), false, false)))
    }

    /// The value in the iteration in which `iterator` is `there`.
    pub fn at(&self, iterator: Var, there: &Aff) -> Symbol {
        let cases = self.cases.iter().map(|case| Case {
            when: case.when.iter().map(|c| c.replace(iterator, there)).collect(),
            value: case.value.substitute(|var| (var == iterator).then(|| there.into())),
            ..*case
        });
        let needs = self.needs.iter().map(|need| substitute(need, iterator, there));
        Symbol { cases: cases.collect(), needs: needs.collect() }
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
pub fn wrapped(value: &Poly, bits: u32) -> Poly {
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

/// Replaces an iterator throughout an assumption.
fn substitute(assumption: &Assumption, var: Var, value: &Aff) -> Assumption {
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
