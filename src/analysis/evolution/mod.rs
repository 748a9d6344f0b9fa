//! Scalar evolution: integers and addresses as formulas in the loops' iteration numbers.
//!
//! An [`Expr`] is a polynomial over the *exact* integers, so algebra and comparisons need no thought of
//! overflow. Machine arithmetic shows as [`Atom::Wrap`], which stays only where wrapping cannot be ruled out:
//!
//! | IR | Read as signed |
//! |---|---|
//! | `i = phi [a], [add nsw i, 4]` | `a + 4 * Iteration` |
//! | the same without `nsw` | `Wrap(a + 4 * Iteration)`, until a trip count shows that it fits |
//! | `sext i` | as `i` |
//! | `zext i` | `i` read as unsigned |
//!
//! # The promise
//! A value is either poison or equal to its expression. So a value may always be replaced by code for its
//! expression, but not by another value that has the same expression: that one may be poison more often.
//!
//! An [`Evolution`] remembers values by handle. It stays right while instructions are added and uses are
//! replaced, but not once an integer or pointer instruction is erased or the control flow changes.

mod counts;
mod facts;
mod polynomial;
mod range;
mod read;
mod text;

pub use counts::Count;
pub use polynomial::{AtomId, Expr, Term};
pub use range::{Domain, Range, Sign};

use super::Flow;
use super::loops::LoopId;
use crate::ir::{Block, Function, Layout, Type, TypeKind, Value};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::rc::Rc;

/// How many atoms one atom may hold, counted as a tree. This bounds every walk over an expression.
const MAX_ATOM_SIZE: usize = 32;

/// How deeply queries may wait on each other. What lies deeper is taken as opaque.
const MAX_DEPTH: u32 = 32;

/// What a polynomial cannot express. Each is defined for all values of its parts.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Atom {
    /// An integer read as signed, or an address read as unsigned.
    Opaque(Value),
    /// How often the loop has taken its back edge since it was entered.
    Iteration(LoopId),
    /// The sum of the earlier iteration numbers: `k * (k - 1) / 2` in iteration `k`.
    Triangle(LoopId),
    /// The member of the domain that has the same low bits.
    Wrap(Expr, Domain),
    /// Rounds down. A divisor below 1 counts as 1.
    Quotient(Expr, Expr),
    Max(Expr, Expr),
    Min(Expr, Expr),
}

impl Atom {
    fn parts(&self) -> impl Iterator<Item = &Expr> {
        let parts = match self {
            Atom::Opaque(_) | Atom::Iteration(_) | Atom::Triangle(_) => [None, None],
            Atom::Wrap(inner, _) => [Some(inner), None],
            Atom::Quotient(a, b) | Atom::Max(a, b) | Atom::Min(a, b) => [Some(a), Some(b)],
        };
        parts.into_iter().flatten()
    }
}

struct Traits {
    range: Range,
    /// The index of the last block that defines a part of the atom.
    home: usize,
    size: usize,
}

/// `start + step * Iteration`, where neither part changes in the loop.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub start: Expr,
    pub step: Expr,
}

/// Insertion order lets [`Evolution::read`] take back what it learnt under an assumption.
type Cache<K, V> = IndexMap<K, V, FxBuildHasher>;

pub struct Evolution<'a> {
    pub flow: &'a Flow,
    function: Function,
    layout: Layout,
    atoms: Cache<Atom, Traits>,
    readings: Cache<(Value, Sign), Expr>,
    counts: Cache<LoopId, Rc<counts::Counts>>,
    /// By block index: the closest dominating block that is entered only under a condition.
    guards: Vec<Option<usize>>,
    /// By such a block's index: expressions that its condition shows to be at least zero.
    facts: Cache<usize, Rc<[Expr]>>,
    depth: u32,
    open_recurrences: u32,
}

impl<'a> Evolution<'a> {
    pub fn new(function: Function, flow: &'a Flow) -> Self {
        Evolution {
            flow,
            function,
            layout: function.module().layout(),
            atoms: Cache::default(),
            readings: Cache::default(),
            counts: Cache::default(),
            guards: facts::closest_guards(flow),
            facts: Cache::default(),
            depth: 0,
            open_recurrences: 0,
        }
    }

    /// The width of the types that are analysed: integers and pointers of at most 64 bits.
    pub fn bits(&self, ty: Type) -> Option<u32> {
        let bits = match ty.kind() {
            TypeKind::Int(bits) => bits,
            TypeKind::Pointer => self.layout.bits(ty) as u32,
            _ => return None,
        };
        (bits <= 64).then_some(bits)
    }

    /// A value's expression, simplified by what is known in the block `at`.
    pub fn value(&mut self, value: Value, sign: Sign, at: Block) -> Expr {
        let reading = self.read(value, sign);
        self.simplify(reading, at)
    }

    /// An expression with the same low bits as the value, for uses in which wrapping does not matter.
    pub fn residue(&mut self, value: Value, at: Block) -> Expr {
        let Some(bits) = self.bits(value.ty()) else { return Expr::UNKNOWN };
        let reading = self.read(value, natural_sign(value));
        let simplified = self.simplify(self.reduce(reading, bits), at);
        self.reduce(simplified, bits)
    }

    pub fn atom(&self, id: AtomId) -> &Atom {
        self.atoms.get_index(id.index()).expect("an atom of this analysis").0
    }

    /// Orders atoms so that those defined earlier, and so those of outer loops, come first.
    pub fn age(&self, id: AtomId) -> (usize, AtomId) {
        (self.atoms[id.index()].home, id)
    }

    /// Bounds that hold everywhere. They know nothing of guards or trip counts: see [`Evolution::proves`].
    pub fn range(&self, expr: &Expr) -> Range {
        self.range_by(expr, |_| None)
    }

    fn range_by(&self, expr: &Expr, narrower: impl Fn(AtomId) -> Option<Range>) -> Range {
        let term_range = |term: &Term| {
            let factors =
                term.product.atoms().map(|atom| narrower(atom).unwrap_or(self.atoms[atom.index()].range));
            factors.fold(Range::exactly(term.coefficient), |product, factor| product * factor)
        };
        let zero = if *expr == Expr::UNKNOWN { Range::ALL } else { Range::exactly(0) };
        expr.terms().iter().map(term_range).fold(zero, |sum, term| sum + term)
    }

    pub fn is_invariant(&self, expr: &Expr, id: LoopId) -> bool {
        *expr != Expr::UNKNOWN && expr.atoms().all(|atom| !self.varies(atom, id))
    }

    pub fn recurrence(&mut self, expr: Expr, id: LoopId) -> Option<Recurrence> {
        let (start, step) = expr.split(self.intern(Atom::Iteration(id))?);
        (self.is_invariant(&start, id) && self.is_invariant(&step, id)).then_some(Recurrence { start, step })
    }

    pub fn iteration(&mut self, id: LoopId) -> Expr {
        self.expr_of(Atom::Iteration(id))
    }

    /// The expression in the loop's iteration `number`. Opaque values of the loop stay as they are.
    pub fn at_iteration(&mut self, expr: Expr, id: LoopId, number: Expr) -> Expr {
        expr.map_atoms(|atom| match *self.atom(atom) {
            _ if !self.varies(atom, id) => atom.into(),
            Atom::Iteration(own) if own == id => number,
            Atom::Triangle(own) if own == id => {
                // Halving first keeps the product right modulo any power of two.
                let half = self.quotient(number, 2.into());
                half * (number * 2 - half * 2 - 1)
            }
            _ => self.rebuild(atom, |this, part| this.at_iteration(part, id, number)),
        })
    }

    /// The canonical expression among those with the same low `bits` bits.
    pub fn reduce(&self, expr: Expr, bits: u32) -> Expr {
        let unwrapped = |atom| match self.atom(atom) {
            Atom::Wrap(inner, domain) if domain.bits >= bits => Some(inner),
            _ => None,
        };
        let mut bare = expr;
        if expr.atoms().any(|atom| unwrapped(atom).is_some()) {
            bare =
                expr.map_atoms(|atom| unwrapped(atom).map_or(atom.into(), |&inner| self.reduce(inner, bits)));
        }
        bare.map_coefficients(|coefficient| Domain::signed(bits).wrap(coefficient))
    }

    pub fn wrap(&mut self, expr: Expr, domain: Domain) -> Expr {
        if domain.range().contains(self.range(&expr)) {
            return expr;
        }
        let reduced = self.reduce(expr, domain.bits);
        let range = self.range(&reduced);
        let shift = domain.wrap(range.low) - range.low;
        if domain.range().contains(range + Range::exactly(shift)) {
            return reduced + shift;
        }
        self.expr_of(Atom::Wrap(reduced, domain))
    }

    fn quotient(&mut self, dividend: Expr, divisor: Expr) -> Expr {
        let constant = dividend.constant_term();
        let folded = divisor
            .as_constant()
            .filter(|&by| by > 0)
            .and_then(|by| Some((dividend - constant).divided_exactly(by)? + constant.div_euclid(by)));
        folded.unwrap_or_else(|| self.expr_of(Atom::Quotient(dividend, divisor)))
    }

    fn max(&mut self, a: Expr, b: Expr) -> Expr {
        self.ordered(a, b).map_or_else(|| self.expr_of(Atom::Max(a, b)), |(_, greater)| greater)
    }

    fn min(&mut self, a: Expr, b: Expr) -> Expr {
        self.ordered(a, b).map_or_else(|| self.expr_of(Atom::Min(a, b)), |(lesser, _)| lesser)
    }

    fn ordered(&self, a: Expr, b: Expr) -> Option<(Expr, Expr)> {
        let gap = self.range(&(b - a));
        if gap.low >= 0 { Some((a, b)) } else { (gap.high <= 0).then_some((b, a)) }
    }

    /// The same kind of atom over changed parts.
    fn rebuild(&mut self, id: AtomId, mut change: impl FnMut(&mut Self, Expr) -> Expr) -> Expr {
        let (combine, a, b): (fn(&mut Self, Expr, Expr) -> Expr, _, _) = match *self.atom(id) {
            Atom::Opaque(_) | Atom::Iteration(_) | Atom::Triangle(_) => return id.into(),
            Atom::Wrap(inner, domain) => {
                let inner = change(self, inner);
                return self.wrap(inner, domain);
            }
            Atom::Quotient(a, b) => (Self::quotient, a, b),
            Atom::Max(a, b) => (Self::max, a, b),
            Atom::Min(a, b) => (Self::min, a, b),
        };
        let (a, b) = (change(self, a), change(self, b));
        combine(self, a, b)
    }

    fn varies(&self, atom: AtomId, id: LoopId) -> bool {
        self.flow.loops.holds_index(id, self.atoms[atom.index()].home)
    }

    fn expr_of(&mut self, atom: Atom) -> Expr {
        self.intern(atom).map_or(Expr::UNKNOWN, Expr::from)
    }

    fn intern(&mut self, atom: Atom) -> Option<AtomId> {
        if let Some(index) = self.atoms.get_index_of(&atom) {
            return Some(AtomId::from_index(index));
        }
        let (range, block) = match &atom {
            &Atom::Opaque(value) => (self.opaque_range(value)?, value.block()),
            &(Atom::Iteration(id) | Atom::Triangle(id)) => {
                (Range::NON_NEGATIVE, Some(self.flow.loops[id].header))
            }
            Atom::Wrap(_, domain) => (domain.range(), None),
            Atom::Quotient(a, b) => {
                (self.range(a).divided(self.range(b).low.max(1), self.range(b).high.max(1)), None)
            }
            Atom::Max(a, b) | Atom::Min(a, b) => {
                let pick = if matches!(atom, Atom::Max(..)) { i128::max } else { i128::min };
                let (a, b) = (self.range(a), self.range(b));
                (Range::new(pick(a.low, b.low), pick(a.high, b.high)), None)
            }
        };
        let mut traits =
            Traits { range, home: block.map_or(Some(0), |at| self.flow.cfg.index(at))?, size: 1 };
        for part in atom.parts() {
            for inner in part.known()?.atoms().map(|inner| &self.atoms[inner.index()]) {
                traits.home = traits.home.max(inner.home);
                traits.size += inner.size;
            }
        }
        (traits.size <= MAX_ATOM_SIZE).then(|| AtomId::from_index(self.atoms.insert_full(atom, traits).0))
    }

    /// Runs a query that may start further ones, unless too many are already waiting.
    fn nested<T>(&mut self, query: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.depth < MAX_DEPTH).then(|| {
            self.depth += 1;
            let answer = query(self);
            self.depth -= 1;
            answer
        })
    }
}

/// The reading that [`Atom::Opaque`] stands for.
pub fn natural_sign(value: Value) -> Sign {
    if value.ty().is_pointer() { Sign::Unsigned } else { Sign::Signed }
}
