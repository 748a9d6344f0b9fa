//! Affine forms: a constant plus multiples of variables.

use smallvec::SmallVec;
use std::ops::{Add, Mul, Neg, Sub};

/// Variables of different roles meet in one system, so each role has its own numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Var {
    /// A value that is fixed while a nest runs.
    Param(u16),
    /// A statement's iterator, by source depth.
    Iter(u16),
    /// An iterator of the second instance in a pair.
    Twin(u16),
    /// A loop of a schedule, by depth.
    Level(u16),
    /// A variable of generated code.
    Local(u16),
    /// The position within a group of iterations that run in lockstep, by the depth of their loop.
    Lane(u16),
    /// The quantity whose bounds are sought.
    Probe,
}

impl Var {
    pub fn iter(depth: usize) -> Var {
        Var::Iter(depth as u16)
    }

    pub fn is_param(self) -> bool {
        matches!(self, Var::Param(_))
    }
}

/// Arithmetic panics on overflow, which the limits on lifted coefficients keep far away.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Aff {
    /// Sorted by variable, with no zero coefficient.
    terms: SmallVec<[(Var, i64); 4]>,
    pub constant: i64,
}

impl Clone for Aff {
    /// One block copy, where the derived form would push term by term.
    fn clone(&self) -> Aff {
        Aff { terms: SmallVec::from_slice(&self.terms), constant: self.constant }
    }
}

fn exact(result: Option<i64>) -> i64 {
    result.expect("affine coefficients overflowed")
}

impl Aff {
    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (Var, i64)> + '_ {
        self.terms.iter().copied()
    }

    pub fn vars(&self) -> impl DoubleEndedIterator<Item = Var> + '_ {
        self.terms().map(|(var, _)| var)
    }

    pub fn coefficient(&self, var: Var) -> i64 {
        self.terms().find(|&(own, _)| own == var).map_or(0, |(_, coefficient)| coefficient)
    }

    pub fn uses(&self, var: Var) -> bool {
        self.coefficient(var) != 0
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn is_parametric(&self) -> bool {
        self.vars().all(Var::is_param)
    }

    /// `self - other`, if that is a constant.
    pub fn offset_from(&self, other: &Aff) -> Option<i64> {
        (self.terms == other.terms).then(|| exact(self.constant.checked_sub(other.constant)))
    }

    pub fn add_term(&mut self, var: Var, coefficient: i64) {
        if coefficient == 0 {
            return;
        }
        if self.terms.last().is_none_or(|&(last, _)| last < var) {
            return self.terms.push((var, coefficient));
        }
        match self.terms.binary_search_by_key(&var, |&(own, _)| own) {
            Ok(at) => match exact(self.terms[at].1.checked_add(coefficient)) {
                0 => drop(self.terms.remove(at)),
                sum => self.terms[at].1 = sum,
            },
            Err(at) => self.terms.insert(at, (var, coefficient)),
        }
    }

    pub fn add_multiple(&mut self, factor: i64, other: &Aff) {
        for (var, coefficient) in other.terms() {
            self.add_term(var, exact(coefficient.checked_mul(factor)));
        }
        self.constant = exact(self.constant.checked_add(exact(other.constant.checked_mul(factor))));
    }

    pub fn without(&self, var: Var) -> Aff {
        let mut rest = self.clone();
        rest.terms.retain(|(own, _)| *own != var);
        rest
    }

    /// Replaces each variable for which `value` has an answer.
    pub fn substitute(&self, value: impl Fn(Var) -> Option<Aff>) -> Aff {
        let mut result = Aff::from(self.constant);
        for (var, coefficient) in self.terms() {
            match value(var) {
                Some(form) => result.add_multiple(coefficient, &form),
                None => result.add_term(var, coefficient),
            }
        }
        result
    }

    pub fn replace(&self, var: Var, value: &Aff) -> Aff {
        let mut result = self.without(var);
        result.add_multiple(self.coefficient(var), value);
        result
    }

    /// The same form, of the second instance in a pair.
    pub fn twin(&self) -> Aff {
        let mut twin = self.clone();
        for (var, _) in &mut twin.terms {
            if let Var::Iter(depth) = *var {
                *var = Var::Twin(depth);
            }
        }
        twin
    }

    /// As a constraint: the one that holds exactly where this one fails.
    pub fn negated(&self) -> Aff {
        let mut opposite = -self;
        opposite.constant = exact(opposite.constant.checked_sub(1));
        opposite
    }

    fn scaled(mut self, factor: i64) -> Aff {
        if factor == 0 {
            self.terms.clear();
        }
        for number in self.terms.iter_mut().map(|(_, c)| c).chain([&mut self.constant]) {
            *number = exact(number.checked_mul(factor));
        }
        self
    }

    /// The two constraints that make this form zero.
    pub fn is_zero(&self) -> [Aff; 2] {
        [self.clone(), -self]
    }

    pub fn evaluate(&self, value: impl Fn(Var) -> f64) -> f64 {
        self.constant as f64 + self.terms().map(|(var, c)| c as f64 * value(var)).sum::<f64>()
    }
}

impl From<i64> for Aff {
    fn from(constant: i64) -> Aff {
        Aff { terms: SmallVec::new(), constant }
    }
}

impl From<Var> for Aff {
    fn from(var: Var) -> Aff {
        Aff { terms: SmallVec::from_slice(&[(var, 1)]), constant: 0 }
    }
}

impl From<&Aff> for Aff {
    fn from(form: &Aff) -> Aff {
        form.clone()
    }
}

macro_rules! arithmetic {
    ($($left:ty),*) => {$(
        impl<T: Into<Aff>> Add<T> for $left {
            type Output = Aff;
            fn add(self, other: T) -> Aff {
                let mut sum = Aff::from(self);
                sum.add_multiple(1, &other.into());
                sum
            }
        }

        impl<T: Into<Aff>> Sub<T> for $left {
            type Output = Aff;
            fn sub(self, other: T) -> Aff {
                let mut difference = Aff::from(self);
                difference.add_multiple(-1, &other.into());
                difference
            }
        }

        impl Mul<i64> for $left {
            type Output = Aff;
            fn mul(self, factor: i64) -> Aff {
                Aff::from(self).scaled(factor)
            }
        }

        impl Neg for $left {
            type Output = Aff;
            fn neg(self) -> Aff {
                self * -1
            }
        }
    )*};
}
arithmetic!(Aff, &Aff, Var);
