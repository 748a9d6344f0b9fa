//! Polynomials with exact integer coefficients, over atoms that this file knows only by number.

use std::num::NonZeroU32;
use std::ops::{Add, Mul, Neg, Sub};
use tinyvec::ArrayVec;

/// Room for a four-dimensional address. Larger expressions are rarely useful, and cost time to copy.
const MAX_TERMS: usize = 10;
const MAX_DEGREE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct AtomId(NonZeroU32);

impl AtomId {
    pub(super) fn from_index(index: usize) -> AtomId {
        AtomId(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// Atoms multiplied together, latest first. The empty product is 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Product([Option<AtomId>; MAX_DEGREE]);

impl Product {
    pub fn atoms(self) -> impl Iterator<Item = AtomId> {
        self.0.into_iter().flatten()
    }

    /// The atom, if there is exactly one.
    pub fn single(self) -> Option<AtomId> {
        self.0[0].filter(|_| self.0[1].is_none())
    }

    fn of(atoms: impl IntoIterator<Item = AtomId>) -> Option<Product> {
        let mut slots = [None; MAX_DEGREE];
        for (position, atom) in atoms.into_iter().enumerate() {
            *slots.get_mut(position)? = Some(atom);
        }
        slots.sort_unstable_by(|a, b| b.cmp(a));
        Some(Product(slots))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Term {
    pub product: Product,
    pub coefficient: i128,
}

/// A sum of terms in canonical order, or [`Expr::UNKNOWN`].
///
/// Arithmetic that overflows or outgrows the limits gives `UNKNOWN`, which spreads like a NaN. Compare
/// with [`Expr::same_as`]: `==` is for hash tables, and finds two unknowns equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Expr(Option<ArrayVec<[Term; MAX_TERMS]>>);

impl Expr {
    pub const UNKNOWN: Expr = Expr(None);

    pub fn known(self) -> Option<Expr> {
        self.0.is_some().then_some(self)
    }

    pub fn same_as(&self, other: &Expr) -> bool {
        self.0.is_some() && self == other
    }

    /// The constant term, if any, comes first. Empty for zero and for `UNKNOWN`.
    pub fn terms(&self) -> &[Term] {
        self.0.as_ref().map_or(&[], |terms| terms.as_slice())
    }

    /// An atom repeats if several terms have it.
    pub fn atoms(&self) -> impl Iterator<Item = AtomId> {
        self.terms().iter().flat_map(|term| term.product.atoms())
    }

    pub fn coefficient(&self, product: Product) -> i128 {
        self.terms().iter().find(|term| term.product == product).map_or(0, |term| term.coefficient)
    }

    pub fn constant_term(&self) -> i128 {
        self.coefficient(Product::default())
    }

    pub fn as_constant(&self) -> Option<i128> {
        (self.0.is_some() && self.atoms().next().is_none()).then(|| self.constant_term())
    }

    /// The sum of what `change` makes of each term.
    pub fn map_terms(&self, mut change: impl FnMut(Term) -> Expr) -> Expr {
        let Some(terms) = &self.0 else { return Expr::UNKNOWN };
        terms.iter().fold(Expr::from(0), |sum, &term| sum + change(term))
    }

    pub fn map_atoms(&self, mut change: impl FnMut(AtomId) -> Expr) -> Expr {
        self.map_terms(|term| {
            term.product.atoms().fold(term.coefficient.into(), |all, atom| all * change(atom))
        })
    }

    pub fn map_coefficients(mut self, change: impl Fn(i128) -> i128) -> Expr {
        if let Some(terms) = &mut self.0 {
            terms.iter_mut().for_each(|term| term.coefficient = change(term.coefficient));
            terms.retain(|term| term.coefficient != 0);
        }
        self
    }

    pub fn filter_terms(mut self, keep: impl Fn(&Term) -> bool) -> Expr {
        if let Some(terms) = &mut self.0 {
            terms.retain(keep);
        }
        self
    }

    /// The quotient, if `divisor` divides every coefficient.
    pub fn divided_exactly(self, divisor: i128) -> Option<Expr> {
        let divides = self.terms().iter().all(|term| term.coefficient % divisor == 0);
        divides.then(|| self.map_coefficients(|coefficient| coefficient / divisor))
    }

    /// Splits into `(rest, slope)`, so that `self = rest + slope * atom` and `rest` does not name the atom.
    pub fn split(&self, atom: AtomId) -> (Expr, Expr) {
        let slope = self.map_terms(|term| {
            let Some(position) = term.product.atoms().position(|other| other == atom) else {
                return 0.into();
            };
            let mut slots = term.product.0;
            slots[position] = None;
            Product::of(slots.into_iter().flatten())
                .map_or(Expr::UNKNOWN, |product| Term { product, ..term }.into())
        });
        (self.filter_terms(|term| term.product.atoms().all(|other| other != atom)), slope)
    }

    fn accumulate(&mut self, term: Term) -> Option<()> {
        let terms = self.0.as_mut()?;
        match terms.binary_search_by_key(&term.product, |present| present.product) {
            Ok(at) => {
                terms[at].coefficient = bounded(terms[at].coefficient.checked_add(term.coefficient)?)?;
                if terms[at].coefficient == 0 {
                    terms.remove(at);
                }
            }
            Err(_) if term.coefficient == 0 => {}
            Err(_) if terms.len() == MAX_TERMS => return None,
            Err(at) => terms.insert(at, Term { coefficient: bounded(term.coefficient)?, ..term }),
        }
        Some(())
    }
}

/// Keeps out the one number that cannot be negated.
fn bounded(coefficient: i128) -> Option<i128> {
    (coefficient != i128::MIN).then_some(coefficient)
}

impl From<Term> for Expr {
    fn from(term: Term) -> Expr {
        let mut sum = Expr(Some(ArrayVec::new()));
        sum.accumulate(term).map_or(Expr::UNKNOWN, |()| sum)
    }
}

impl From<i128> for Expr {
    fn from(coefficient: i128) -> Expr {
        Term { product: Product::default(), coefficient }.into()
    }
}

impl From<AtomId> for Expr {
    fn from(atom: AtomId) -> Expr {
        Term { product: Product([Some(atom), None, None, None]), coefficient: 1 }.into()
    }
}

impl<T: Into<Expr>> Add<T> for Expr {
    type Output = Expr;

    fn add(mut self, other: T) -> Expr {
        let added = other.into().0.and_then(|terms| terms.iter().try_for_each(|&term| self.accumulate(term)));
        added.map_or(Expr::UNKNOWN, |()| self)
    }
}

impl Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        self.map_coefficients(i128::neg)
    }
}

impl<T: Into<Expr>> Sub<T> for Expr {
    type Output = Expr;

    fn sub(self, other: T) -> Expr {
        self + -other.into()
    }
}

impl<T: Into<Expr>> Mul<T> for Expr {
    type Output = Expr;

    fn mul(self, other: T) -> Expr {
        let (Some(these), Some(those)) = (&self.0, &other.into().0) else { return Expr::UNKNOWN };
        let mut sum = Expr::from(0);
        let added = itertools::iproduct!(these.iter(), those.iter()).try_for_each(|(a, b)| {
            let product = Product::of(a.product.atoms().chain(b.product.atoms()))?;
            sum.accumulate(Term { product, coefficient: a.coefficient.checked_mul(b.coefficient)? })
        });
        added.map_or(Expr::UNKNOWN, |()| sum)
    }
}
