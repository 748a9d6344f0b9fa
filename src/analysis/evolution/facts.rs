//! What the branches above a block say, and proofs from it.
//!
//! A fact is an expression that is at least zero. A proof removes the goal's latest atom by subtracting a
//! multiple of a fact that bounds it, until plain ranges settle what is left.

use super::polynomial::Product;
use super::{Atom, AtomId, Domain, Evolution, Expr, Range, Sign, Term};
use crate::analysis::Flow;
use crate::ir::{Block, Op, Predicate, Value};
use itertools::Itertools;
use std::rc::Rc;

/// How many dominating branches a proof consults, closest first.
const MAX_GUARDS: usize = 16;
/// How many facts one proof may chain, and how many steps it may try in all.
const MAX_CHAIN: u32 = 5;
const MAX_STEPS: u32 = 64;
/// How far `and` and `or` are taken apart.
pub(super) const MAX_CONDITION_DEPTH: u32 = 4;

/// What it means for an `i1` to have a given truth.
pub(super) enum Test {
    Constant(bool),
    Compare(Predicate, Value, Value),
    /// Both values have that truth. If `lazy`, the second may be poison when the first does not have it.
    Both {
        parts: [Value; 2],
        lazy: bool,
    },
    /// The value has the opposite truth.
    Not(Value),
    Other,
}

impl Test {
    pub(super) fn of(condition: Value, truth: bool) -> Test {
        let constant = |value: Value| value.as_int().map(|bit| bit != 0);
        let operand = |index| condition.operand(index);
        if let Some(predicate) = condition.predicate() {
            return Test::Compare(
                if truth { predicate } else { predicate.inverted() },
                operand(0),
                operand(1),
            );
        }
        match (condition.op(), truth) {
            (Some(Op::And), true) | (Some(Op::Or), false) => {
                Test::Both { parts: [operand(0), operand(1)], lazy: false }
            }
            (Some(Op::Select), _) if constant(operand(if truth { 2 } else { 1 })) == Some(!truth) => {
                Test::Both { parts: [operand(0), operand(if truth { 1 } else { 2 })], lazy: true }
            }
            (Some(Op::Xor), _) if constant(operand(1)) == Some(true) => Test::Not(operand(0)),
            _ => constant(condition).map_or(Test::Other, |value| Test::Constant(value == truth)),
        }
    }
}

/// Branches inside a finished loop are skipped, so that a row of loops does not bury the guard above it.
pub(super) fn closest_guards(flow: &Flow) -> Vec<Option<usize>> {
    let mut guards: Vec<Option<usize>> = Vec::with_capacity(flow.cfg.blocks.len());
    for (index, &block) in flow.cfg.blocks.iter().enumerate() {
        let entries =
            flow.cfg.predecessors[index].iter().filter(|&&from| !flow.dominators.dominates(index, from));
        let guard = flow.dominators.parent(index).and_then(|parent| {
            match flow.outermost_left(flow.cfg.blocks[parent], block) {
                Some(finished) => guards[flow.cfg.index(flow.loops[finished].header)?],
                None if entries.count() == 1 && flow.cfg.successors[parent].len() == 2 => Some(index),
                None => guards[parent],
            }
        });
        guards.push(guard);
    }
    guards
}

impl Evolution<'_> {
    /// Whether `goal >= 0` whenever control is in the block `at`. `false` means "not known".
    pub fn proves(&mut self, goal: Expr, at: Block) -> bool {
        let range = self.range(&goal);
        if range.low >= 0 || range.high < 0 || goal == Expr::UNKNOWN {
            return range.low >= 0;
        }
        let mut facts = Vec::new();
        let mut guard = self.flow.cfg.index(at).and_then(|index| self.guards[index]);
        for _ in 0..MAX_GUARDS {
            let Some(block) = guard else { break };
            facts.extend(self.facts_on_entering(block).filter(|found| !found.is_empty()));
            guard = self.flow.dominators.parent(block).and_then(|parent| self.guards[parent]);
        }
        self.search(goal, &facts, MAX_CHAIN, &mut { MAX_STEPS })
    }

    pub fn fits(&mut self, expr: Expr, range: Range, at: Block) -> bool {
        self.proves(expr - range.low, at) && self.proves(-expr + range.high, at)
    }

    /// The outcome of a comparison in the block `at`, if it is always the same.
    pub fn decide(&mut self, predicate: Predicate, a: Value, b: Value, at: Block) -> Option<bool> {
        if let Some(margin) = self.margin(predicate, a, b, at) {
            return if self.proves(margin, at) {
                Some(true)
            } else {
                self.proves(-margin - 1, at).then_some(false)
            };
        }
        let difference = self.difference(a, b, super::natural_sign(a), at);
        if difference.as_constant() == Some(0) {
            return Some(predicate == Predicate::Eq);
        }
        (self.proves(difference - 1, at) || self.proves(-difference - 1, at))
            .then_some(predicate == Predicate::Ne)
    }

    /// An expression that is at least zero exactly when the comparison holds. `None` for equalities.
    pub(super) fn margin(&mut self, predicate: Predicate, a: Value, b: Value, at: Block) -> Option<Expr> {
        use Predicate::*;
        let (greater, lesser) = match predicate {
            Eq | Ne => return None,
            Sgt | Sge | Ugt | Uge => (a, b),
            Slt | Sle | Ult | Ule => (b, a),
        };
        Some(self.difference(greater, lesser, Sign::of(predicate), at) - i128::from(predicate.is_strict()))
    }

    pub(super) fn difference(&mut self, a: Value, b: Value, sign: Sign, at: Block) -> Expr {
        self.value(a, sign, at) - self.value(b, sign, at)
    }

    /// Removes the wraps, minima and maxima that do nothing in the block `at`.
    pub fn simplify(&mut self, expr: Expr, at: Block) -> Expr {
        if expr.atoms().all(|atom| self.atom(atom).parts().next().is_none()) {
            return expr;
        }
        let simplified = expr.map_atoms(|atom| {
            let rebuilt = self.rebuild(atom, |this, part| this.simplify(part, at));
            rebuilt.map_atoms(|atom| self.resolve(atom, at).unwrap_or(atom.into()))
        });
        simplified.known().unwrap_or(expr)
    }

    fn resolve(&mut self, atom: AtomId, at: Block) -> Option<Expr> {
        match *self.atom(atom) {
            Atom::Wrap(inner, domain) => self.unwrap(inner, domain, at),
            Atom::Max(a, b) => self.ordered_at(a, b, at).map(|(_, greater)| greater),
            Atom::Min(a, b) => self.ordered_at(a, b, at).map(|(lesser, _)| lesser),
            _ => None,
        }
    }

    fn ordered_at(&mut self, a: Expr, b: Expr, at: Block) -> Option<(Expr, Expr)> {
        if self.proves(b - a, at) { Some((a, b)) } else { self.proves(a - b, at).then_some((b, a)) }
    }

    /// Looks for an expression that has `inner`'s low bits and is within the domain.
    fn unwrap(&mut self, inner: Expr, domain: Domain, at: Block) -> Option<Expr> {
        if self.fits(inner, domain.range(), at) {
            return Some(inner);
        }
        // Guards and counts speak of wrapped values, so try wrapping the start, each part, or the other way.
        let is_iteration = |atom| matches!(self.atom(atom), Atom::Iteration(_));
        let mut offset = inner.filter_terms(|term| term.product.atoms().any(is_iteration));
        if offset.terms().is_empty() {
            offset = inner.constant_term().into();
        }
        let start = if offset.terms().is_empty() { inner } else { self.wrap(inner - offset, domain) };
        let each_part = inner.map_atoms(|atom| match self.atom(atom) {
            Atom::Opaque(_) => self.wrap(atom.into(), domain),
            _ => atom.into(),
        });
        let other_sign = self.wrap(inner, Domain { sign: domain.sign.opposite(), ..domain });
        let candidates =
            [start + offset, each_part, other_sign].into_iter().dedup().filter(|other| *other != inner);
        let whole = self.wrap(inner, domain);
        candidates.filter(|other| *other != whole).find(|&other| self.fits(other, domain.range(), at))
    }

    fn search(&mut self, goal: Expr, facts: &[Rc<[Expr]>], chain: u32, steps: &mut u32) -> bool {
        let range = self.range(&goal);
        if range.low >= 0 || range.high < 0 || *steps == 0 {
            return range.low >= 0;
        }
        *steps -= 1;
        let age = |term: &&Term| term.product.atoms().map(|atom| self.age(atom)).max();
        let Some(&term) = goal.terms().iter().max_by_key(age) else { return false };
        let rest = goal - term;

        if chain > 0 {
            let own = term.product.single().map(|atom| self.facts_of_atom(atom)).unwrap_or_default();
            for fact in own.iter().chain(facts.iter().flat_map(|group| group.iter())) {
                let bound = fact.coefficient(term.product);
                if bound.signum() == term.coefficient.signum() {
                    // Integers round: `n * goal > -n` is as good as `goal >= 0`.
                    let scaled = goal * bound.abs() + (bound.abs() - 1);
                    if self.search(scaled - *fact * term.coefficient.abs(), facts, chain - 1, steps) {
                        return true;
                    }
                }
            }
            if let Some(cases) = self.cases(term.product, term.coefficient)
                && cases
                    .into_iter()
                    .all(|case| self.search(rest + case * term.coefficient, facts, chain - 1, steps))
            {
                return true;
            }
        }
        let least = self.range(&term.into()).low;
        least > -Range::FAR && self.search(rest + least, facts, chain, steps)
    }

    /// A maximum has no single upper bound, nor a minimum a lower one, but each is one of its parts.
    fn cases(&self, product: Product, coefficient: i128) -> Option<[Expr; 2]> {
        match *self.atom(product.single()?) {
            Atom::Max(a, b) if coefficient < 0 => Some([a, b]),
            Atom::Min(a, b) if coefficient > 0 => Some([a, b]),
            _ => None,
        }
    }

    fn facts_of_atom(&mut self, id: AtomId) -> Vec<Expr> {
        let atom = Expr::from(id);
        match *self.atom(id) {
            Atom::Opaque(_) | Atom::Triangle(_) => Vec::new(),
            Atom::Iteration(own) => self.counts(own).limits.iter().map(|&limit| limit - atom).collect(),
            Atom::Max(a, b) => vec![atom - a, atom - b],
            Atom::Min(a, b) => vec![a - atom, b - atom],
            Atom::Quotient(dividend, divisor) => match divisor.as_constant().filter(|&by| by > 0) {
                Some(by) => vec![dividend - atom * by, atom * by + (by - 1) - dividend],
                None => Vec::new(),
            },
            Atom::Wrap(inner, domain) => {
                let (range, held) = (self.range(&inner), domain.range());
                let only_rises = (range.high <= held.high).then(|| atom - inner);
                let only_falls = (range.low >= held.low).then(|| inner - atom);
                only_rises.into_iter().chain(only_falls).collect()
            }
        }
    }

    fn facts_on_entering(&mut self, index: usize) -> Option<Rc<[Expr]>> {
        if let Some(known) = self.facts.get(&index) {
            return Some(known.clone());
        }
        let from = self.flow.cfg.blocks[self.flow.cfg.predecessors[index][0]];
        let condition = from.terminator().branch_condition()?;
        let truth = from.successors().next() == Some(self.flow.cfg.blocks[index]);
        self.nested(|this| {
            // A query that comes back here meanwhile finds no facts.
            this.facts.insert(index, Rc::new([]));
            let mut found = Vec::new();
            this.collect_facts(condition, truth, from, MAX_CONDITION_DEPTH, &mut found);
            let found: Rc<[Expr]> = found.into();
            this.facts.insert(index, found.clone());
            found
        })
    }

    fn collect_facts(&mut self, condition: Value, truth: bool, at: Block, depth: u32, found: &mut Vec<Expr>) {
        match Test::of(condition, truth) {
            Test::Both { parts, .. } if depth > 0 => {
                parts.into_iter().for_each(|part| self.collect_facts(part, truth, at, depth - 1, found));
            }
            Test::Not(inner) if depth > 0 => self.collect_facts(inner, !truth, at, depth - 1, found),
            Test::Compare(predicate, a, b) => self.compare_facts(predicate, a, b, at, found),
            _ => {}
        }
    }

    fn compare_facts(&mut self, predicate: Predicate, a: Value, b: Value, at: Block, found: &mut Vec<Expr>) {
        use Predicate::*;
        match predicate {
            Eq | Ne => {
                for difference in Sign::BOTH.map(|sign| self.difference(a, b, sign, at)).into_iter().dedup() {
                    for gap in [difference, -difference] {
                        match predicate {
                            Eq => found.push(gap),
                            _ if self.proves(gap, at) => found.push(gap - 1),
                            _ => {}
                        }
                    }
                }
            }
            Ugt | Uge => self.compare_facts(predicate.swapped(), b, a, at, found),
            Ult | Ule => {
                found.extend(self.margin(predicate, a, b, at));
                // Below a bound that is not negative, the signed reading is the same.
                let bound = self.value(b, Sign::Signed, at);
                if self.proves(bound, at) {
                    let value = self.value(a, Sign::Signed, at);
                    let signed = [value, bound - value - i128::from(predicate.is_strict())];
                    let new =
                        signed.into_iter().filter(|fact| !found.contains(fact) && self.range(fact).low < 0);
                    found.extend(new.collect_vec());
                }
            }
            Slt | Sle | Sgt | Sge => found.extend(self.margin(predicate, a, b, at)),
        }
    }
}
