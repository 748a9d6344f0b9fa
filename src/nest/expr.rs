//! Integer expressions for loop bounds and run-time tests.

use crate::affine::{Aff, Poly, System, Var};
use itertools::Itertools;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Expr {
    Poly(Poly),
    /// A quotient rounded down; the divisor is above one.
    Floor(Poly, i64),
    Min(Vec<Expr>),
    Max(Vec<Expr>),
    Sum(Box<Expr>, Box<Expr>),
    Scaled(Poly, Box<Expr>),
    /// A loop's bound where the system holds, else a constant so far out that the loop is empty.
    When(System, Box<Expr>, i64),
}

impl Expr {
    /// The least value of `var` that the constraints allow; `None` if none bounds it below.
    pub fn lower_bound(constraints: &[Aff], var: Var) -> Option<Expr> {
        let bounds = constraints.iter().filter(|form| form.coefficient(var) > 0);
        Expr::max(bounds.map(|form| {
            Expr::floor(&(-form.without(var) + (form.coefficient(var) - 1)), form.coefficient(var))
        }))
    }

    pub fn upper_bound(constraints: &[Aff], var: Var) -> Option<Expr> {
        let bounds = constraints.iter().filter(|form| form.coefficient(var) < 0);
        Expr::min(bounds.map(|form| Expr::floor(&form.without(var), -form.coefficient(var))))
    }

    fn floor(numerator: &Aff, divisor: i64) -> Expr {
        if numerator.terms().all(|(_, coefficient)| coefficient % divisor == 0) {
            Expr::Poly(Poly::from(numerator).map_coefficients(|c| c.div_euclid(divisor.into())))
        } else {
            Expr::Floor(numerator.into(), divisor)
        }
    }

    pub fn min(choices: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        Expr::choose(choices, Expr::Min)
    }

    pub fn max(choices: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        Expr::choose(choices, Expr::Max)
    }

    fn choose(choices: impl IntoIterator<Item = Expr>, wrap: fn(Vec<Expr>) -> Expr) -> Option<Expr> {
        let mut choices = choices.into_iter().unique().collect_vec();
        if choices.len() > 1 { Some(wrap(choices)) } else { choices.pop() }
    }

    pub fn plus(self, other: Expr) -> Expr {
        match (self, other) {
            (Expr::Poly(a), Expr::Poly(b)) => Expr::Poly(a + &b),
            (Expr::Poly(zero), other) | (other, Expr::Poly(zero)) if zero.is_zero() => other,
            (Expr::Min(choices), term @ Expr::Poly(_)) | (term @ Expr::Poly(_), Expr::Min(choices)) => {
                Expr::Min(choices.into_iter().map(|choice| choice.plus(term.clone())).collect())
            }
            (a, b) => Expr::Sum(a.into(), b.into()),
        }
    }

    pub fn times(self, factor: &Poly) -> Expr {
        let scale = |choices: Vec<Expr>| choices.into_iter().map(|choice| choice.times(factor)).collect();
        match (self, factor.as_constant()) {
            (same, Some(1)) => same,
            (Expr::Poly(poly), _) => Expr::Poly(&poly * factor),
            (Expr::Min(choices), Some(0..)) | (Expr::Max(choices), Some(..0)) => Expr::Min(scale(choices)),
            (Expr::Max(choices), Some(0..)) | (Expr::Min(choices), Some(..0)) => Expr::Max(scale(choices)),
            (Expr::Sum(a, b), Some(_)) => a.times(factor).plus(b.times(factor)),
            (Expr::Scaled(own, value), Some(_)) => Expr::Scaled(&own * factor, value),
            (other, _) => Expr::Scaled(factor.clone(), other.into()),
        }
    }

    pub fn negated(self) -> Expr {
        self.times(&Poly::from(-1))
    }

    pub fn as_affine(&self) -> Option<Aff> {
        if let Expr::Poly(poly) = self { poly.as_affine() } else { None }
    }

    pub fn uses(&self, var: Var) -> bool {
        match self {
            Expr::Poly(poly) | Expr::Floor(poly, _) => poly.uses(var),
            Expr::Min(choices) | Expr::Max(choices) => choices.iter().any(|choice| choice.uses(var)),
            Expr::Sum(a, b) => a.uses(var) || b.uses(var),
            Expr::Scaled(factor, value) => factor.uses(var) || value.uses(var),
            Expr::When(tests, bound, _) => tests.iter().any(|test| test.uses(var)) || bound.uses(var),
        }
    }

    /// A bound on the absolute value of the expression and of its parts, given one for each variable.
    pub fn magnitude(&self, of: &impl Fn(Var) -> f64) -> f64 {
        match self {
            Expr::Poly(poly) | Expr::Floor(poly, _) => poly.magnitude(of),
            Expr::Min(choices) | Expr::Max(choices) => {
                choices.iter().map(|c| c.magnitude(of)).fold(0.0, f64::max)
            }
            Expr::Sum(a, b) => a.magnitude(of) + b.magnitude(of),
            Expr::Scaled(factor, value) => factor.magnitude(of) * value.magnitude(of),
            // The far constant is only compared with other bounds; no counter takes that value.
            Expr::When(_, bound, _) => bound.magnitude(of),
        }
    }
}

impl From<&Aff> for Expr {
    fn from(form: &Aff) -> Expr {
        Expr::Poly(form.into())
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Expr {
        Expr::Poly(var.into())
    }
}

impl From<i64> for Expr {
    fn from(constant: i64) -> Expr {
        Expr::Poly(i128::from(constant).into())
    }
}
