//! Polynomials with integer coefficients: addresses such as `8*n*i + 8*j`.

use super::{Aff, Var};
use num_integer::Integer;
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

/// A product of variables, sorted. Empty for the constant term.
pub type Monomial = SmallVec<[Var; 4]>;

/// Arithmetic panics on overflow; the lifter keeps coefficients within 64 bits.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Poly {
    /// In graded order, so the leading term is last. No coefficient is zero.
    terms: Vec<(Monomial, i128)>,
}

fn graded(a: &Monomial, b: &Monomial) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.iter().rev().cmp(b.iter().rev()))
}

fn exact(result: Option<i128>) -> i128 {
    result.expect("polynomial coefficients overflowed")
}

impl Poly {
    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (&[Var], i128)> + ExactSizeIterator {
        self.terms.iter().map(|(monomial, coefficient)| (&monomial[..], *coefficient))
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> + '_ {
        self.terms().flat_map(|(monomial, _)| monomial).copied()
    }

    pub fn uses(&self, var: Var) -> bool {
        self.vars().any(|own| own == var)
    }

    pub fn is_zero(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn is_parametric(&self) -> bool {
        self.vars().all(Var::is_param)
    }

    /// Whether no term multiplies two variables other than parameters.
    pub fn is_linear_in_iterators(&self) -> bool {
        self.terms().all(|(monomial, _)| monomial.iter().filter(|var| !var.is_param()).count() <= 1)
    }

    pub fn degree(&self) -> usize {
        self.leading().0.len()
    }

    pub fn leading(&self) -> (&[Var], i128) {
        self.terms().next_back().unwrap_or((&[], 0))
    }

    pub fn constant(&self) -> i128 {
        self.terms().next().filter(|(monomial, _)| monomial.is_empty()).map_or(0, |(_, constant)| constant)
    }

    pub fn as_constant(&self) -> Option<i128> {
        (self.degree() == 0).then(|| self.constant())
    }

    /// `self - other`, if that is a constant.
    pub fn offset_from(&self, other: &Poly) -> Option<i128> {
        let varying = |(monomial, _): &(&[Var], i128)| !monomial.is_empty();
        self.terms()
            .filter(varying)
            .eq(other.terms().filter(varying))
            .then(|| self.constant() - other.constant())
    }

    /// `None` if the degree is above one, or a number is too large for the solver to work with.
    pub fn as_affine(&self) -> Option<Aff> {
        let within = |number: i128, bits: u32| (number.abs() <= 1 << bits).then_some(number as i64);
        let mut form = Aff::default();
        for (monomial, coefficient) in self.terms() {
            match monomial {
                [] => form.constant = within(coefficient, 48)?,
                [var] => form.add_term(*var, within(coefficient, 32)?),
                _ => return None,
            }
        }
        Some(form)
    }

    pub fn add_term(&mut self, monomial: &[Var], coefficient: i128) {
        let mut monomial = Monomial::from_slice(monomial);
        monomial.sort_unstable();
        match self.terms.binary_search_by(|(own, _)| graded(own, &monomial)) {
            Ok(at) => match exact(self.terms[at].1.checked_add(coefficient)) {
                0 => drop(self.terms.remove(at)),
                sum => self.terms[at].1 = sum,
            },
            Err(at) if coefficient != 0 => self.terms.insert(at, (monomial, coefficient)),
            Err(_) => {}
        }
    }

    /// The terms that `keep` accepts, and the others.
    pub fn partition(&self, keep: impl Fn(&[Var]) -> bool) -> (Poly, Poly) {
        let (kept, rest) = self.terms.iter().cloned().partition(|(monomial, _)| keep(monomial));
        (Poly { terms: kept }, Poly { terms: rest })
    }

    /// The terms made of parameters alone, and the others.
    pub fn split_invariant(&self) -> (Poly, Poly) {
        self.partition(|monomial| monomial.iter().all(|var| var.is_param()))
    }

    /// What `var` is multiplied by, in a polynomial that is linear in it.
    pub fn coefficient(&self, var: Var) -> Poly {
        self.divide(&var.into(), |coefficient, _| coefficient).0
    }

    pub fn map_coefficients(&self, change: impl Fn(i128) -> i128) -> Poly {
        let changed =
            self.terms.iter().map(|(monomial, coefficient)| (monomial.clone(), change(*coefficient)));
        Poly { terms: changed.filter(|&(_, coefficient)| coefficient != 0).collect() }
    }

    /// The greatest common divisor of the coefficients, signed like the leading one.
    pub fn content(&self) -> i128 {
        self.terms().fold(0, |gcd: i128, (_, coefficient)| gcd.gcd(&coefficient)) * self.leading().1.signum()
    }

    /// Long division into a quotient and a remainder; `ratio` divides one coefficient by another.
    pub fn divide(&self, divisor: &Poly, ratio: impl Fn(i128, i128) -> i128) -> (Poly, Poly) {
        let (lead, lead_coefficient) = divisor.leading();
        let (mut quotient, mut remainder, mut rest) = (Poly::default(), Poly::default(), self.clone());
        while let Some((monomial, coefficient)) = rest.terms.last().cloned() {
            let mut cofactor = monomial.clone();
            let mut cancel = |var| cofactor.iter().position(|own| own == var).map(|at| cofactor.remove(at));
            let times = if lead.iter().all(|var| cancel(var).is_some()) {
                ratio(coefficient, lead_coefficient)
            } else {
                0
            };
            if times != 0 {
                quotient.add_term(&cofactor, times);
                rest = rest - &(divisor * &Poly { terms: vec![(cofactor, times)] });
            }
            let left_over = coefficient - times * lead_coefficient;
            remainder.add_term(&monomial, left_over);
            rest.add_term(&monomial, -left_over);
        }
        (quotient, remainder)
    }

    /// Replaces each variable for which `value` has an answer.
    pub fn substitute(&self, value: impl Fn(Var) -> Option<Poly>) -> Poly {
        let mut sum = Poly::default();
        for (monomial, coefficient) in self.terms() {
            let (mut kept, mut product) = (Monomial::new(), Poly::from(coefficient));
            for &var in monomial {
                match value(var) {
                    Some(replacement) => product = &product * &replacement,
                    None => kept.push(var),
                }
            }
            for (factors, coefficient) in product.terms() {
                sum.add_term(&factors.iter().chain(&kept).copied().collect::<Monomial>(), coefficient);
            }
        }
        sum
    }

    pub fn evaluate(&self, value: impl Fn(Var) -> f64) -> f64 {
        self.terms()
            .map(|(monomial, c)| c as f64 * monomial.iter().map(|&var| value(var)).product::<f64>())
            .sum()
    }

    /// A bound on the absolute value, given one for each variable.
    pub fn magnitude(&self, of: impl Fn(Var) -> f64) -> f64 {
        self.map_coefficients(i128::abs).evaluate(of)
    }
}

impl From<i128> for Poly {
    fn from(constant: i128) -> Poly {
        let mut poly = Poly::default();
        poly.add_term(&[], constant);
        poly
    }
}

impl From<Var> for Poly {
    fn from(var: Var) -> Poly {
        Poly { terms: vec![(Monomial::from_slice(&[var]), 1)] }
    }
}

impl From<&Aff> for Poly {
    fn from(form: &Aff) -> Poly {
        let mut poly = Poly::from(i128::from(form.constant));
        poly.terms.extend(form.terms().map(|(var, c)| (Monomial::from_slice(&[var]), i128::from(c))));
        poly
    }
}

impl Add<&Poly> for Poly {
    type Output = Poly;
    fn add(mut self, other: &Poly) -> Poly {
        other.terms().for_each(|(monomial, coefficient)| self.add_term(monomial, coefficient));
        self
    }
}

impl Sub<&Poly> for Poly {
    type Output = Poly;
    fn sub(mut self, other: &Poly) -> Poly {
        other.terms().for_each(|(monomial, coefficient)| self.add_term(monomial, -coefficient));
        self
    }
}

impl Add<i128> for Poly {
    type Output = Poly;
    fn add(mut self, constant: i128) -> Poly {
        self.add_term(&[], constant);
        self
    }
}

impl Mul for &Poly {
    type Output = Poly;
    fn mul(self, other: &Poly) -> Poly {
        let mut product = Poly::default();
        for ((a, x), (b, y)) in self.terms().flat_map(|left| other.terms().map(move |right| (left, right))) {
            product.add_term(&a.iter().chain(b).copied().collect::<Monomial>(), exact(x.checked_mul(y)));
        }
        product
    }
}

impl Mul<i128> for &Poly {
    type Output = Poly;
    fn mul(self, factor: i128) -> Poly {
        self.map_coefficients(|coefficient| exact(coefficient.checked_mul(factor)))
    }
}

impl Neg for &Poly {
    type Output = Poly;
    fn neg(self) -> Poly {
        self * -1
    }
}
