//! The run-time check. Its own arithmetic cannot overflow unnoticed, and its loads cannot fault.

use super::Emitter;
use crate::affine::{Aff, Poly};
use crate::ir::{Block, Op, Predicate, Value};
use crate::nest::{Checks, Expr, Extent, Home, PARAM_LIMIT, Reason, Step, Test};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// A result that may exceed 2^SAFE_BITS is tested to lie within 2^NARROW_BITS, which leaves room for sums.
const SAFE_BITS: i32 = 62;
const NARROW_BITS: i32 = 56;

/// A value, and a bound on its absolute value that holds if the tests so far pass.
#[derive(Clone, Copy)]
struct Bounded(Value, f64);

struct Checker<'e, 'a> {
    emitter: &'e mut Emitter<'a>,
    /// The truths that the next branch demands.
    pending: Vec<Value>,
    products: FxHashMap<Poly, Bounded>,
}

impl Emitter<'_> {
    /// Leaves the builder where every test has passed, with every parameter at hand.
    pub(super) fn run_checks(&mut self, checks: &Checks, fallback: Block) {
        let mut checker = Checker { emitter: self, pending: Vec::new(), products: FxHashMap::default() };
        let last_size_test =
            checks.steps.iter().rposition(|step| matches!(step, Step::Test(Reason::Size, _)));
        for (position, step) in checks.steps.iter().enumerate() {
            match step {
                Step::Test(_, test) => checker.test(test),
                Step::Fetch(param) => {
                    checker.branch(fallback, "loopwright.check");
                    checker.emitter.param(*param);
                }
            }
            // Small calls leave at once.
            if Some(position) == last_size_test && position + 1 < checks.steps.len() {
                checker.branch(fallback, "loopwright.check");
            }
        }
        if checker.emitter.is_versioned {
            checker.pending.push(checker.emitter.module.int_type(1).constant(1));
            checker.branch(fallback, "loopwright.fast");
        }
        let nest = &self.lifted.nest;
        for param in nest.statement_params().unique() {
            let ty = self.param(param).ty();
            if (ty.is_pointer() && ty.address_space() == 0) || ty.int_bits().is_some_and(|bits| bits <= 64) {
                self.integer(param);
            }
        }
    }
}

impl Checker<'_, '_> {
    fn branch(&mut self, fallback: Block, name: &str) {
        if !self.pending.is_empty() {
            let (passed, next) =
                (self.emitter.all_of(std::mem::take(&mut self.pending)), self.emitter.new_block(name));
            self.emitter.builder.branch(passed, next, fallback);
            self.emitter.enter(next);
        }
    }

    fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        self.emitter.builder.icmp(predicate, left, right)
    }

    fn test(&mut self, test: &Test) {
        let zero = self.emitter.constant(0);
        let passed = match test {
            Test::Small(param) => {
                let value = self.emitter.integer(*param);
                self.is_within(value, PARAM_LIMIT)
            }
            Test::NonNegative(value) => {
                let value = self.expr(value).0;
                self.compare(Predicate::Sge, value, zero)
            }
            Test::Never(system) => {
                let values = system.iter().map(|form: &Aff| self.poly(&form.into()).0).collect_vec();
                let signs = values.into_iter().reduce(|a, b| self.emitter.binary(Op::Or, a, b));
                self.compare(Predicate::Slt, signs.unwrap_or(zero), zero)
            }
            Test::Multiple(value, divisor) => {
                let value = self.emitter.poly(value);
                self.compare(
                    Predicate::Eq,
                    self.emitter.binary(Op::SRem, value, self.emitter.constant(*divisor)),
                    zero,
                )
            }
            Test::Apart(extents) => {
                // Each must start at least the other's size ahead of it, going round the address space.
                let [(a, size_a), (b, size_b)] = extents.each_ref().map(|extent| self.extent(extent));
                let ahead = |from, to, size| {
                    let mask = self.emitter.constant((1i128 << self.emitter.address_bits) - 1);
                    self.compare(
                        Predicate::Uge,
                        self.emitter.binary(Op::And, self.emitter.binary(Op::Sub, to, from), mask),
                        size,
                    )
                };
                self.emitter.binary(Op::And, ahead(a, b, size_a), ahead(b, a, size_b))
            }
        };
        self.pending.push(passed);
    }

    /// The address and the size.
    fn extent(&mut self, extent: &Extent) -> (Value, Value) {
        let Home::Memory(base) = &self.emitter.lifted.nest.arrays[extent.array].home else {
            unreachable!("an array in memory")
        };
        let (base, first) = (self.emitter.poly(base), self.expr(&extent.first).0);
        let size = self.expr(&extent.end.clone().plus(extent.first.clone().negated())).0;
        (self.emitter.binary(Op::Add, base, first), size)
    }

    fn is_within(&self, value: Value, limit: i64) -> Value {
        let shifted = self.emitter.binary(Op::Add, value, self.emitter.constant(limit));
        self.compare(Predicate::Ule, shifted, self.emitter.constant(2 * limit))
    }

    /// `add` or `mul`.
    fn apply(&mut self, op: Op, a: Bounded, b: Bounded) -> Bounded {
        let magnitude = if op == Op::Add { a.1 + b.1 } else { a.1 * b.1 };
        if magnitude <= 2f64.powi(SAFE_BITS) {
            return Bounded(self.emitter.binary(op, a.0, b.0), magnitude);
        }
        let (builder, name) =
            (&self.emitter.builder, if op == Op::Add { "sadd.with.overflow" } else { "smul.with.overflow" });
        let pair = builder.intrinsic(name, &[a.0.ty()], &[a.0, b.0]);
        let (value, overflowed) = (builder.field(pair, 0), builder.field(pair, 1));
        self.pending.extend([
            self.compare(Predicate::Eq, overflowed, overflowed.ty().zero()),
            self.is_within(value, 1 << NARROW_BITS),
        ]);
        Bounded(value, 2f64.powi(NARROW_BITS))
    }

    fn poly(&mut self, poly: &Poly) -> Bounded {
        let nest = &self.emitter.lifted.nest;
        let magnitude = poly.magnitude(|var| nest.param_magnitude(var));
        if let Some(&known) = self.products.get(poly) {
            return known;
        }
        let value = match poly.vars().max().filter(|_| magnitude > 2f64.powi(SAFE_BITS)) {
            None => {
                if magnitude >= 2f64.powi(63) {
                    self.pending.push(self.emitter.module.int_type(1).zero());
                }
                Bounded(self.emitter.poly(poly), magnitude)
            }
            Some(var) => {
                let (factor, rest) = poly.divide(&var.into(), |coefficient, _| coefficient);
                let (op, a, b) = if rest.is_zero() {
                    (Op::Mul, var.into(), factor)
                } else {
                    (Op::Add, poly.clone() - &rest, rest)
                };
                let (a, b) = (self.poly(&a), self.poly(&b));
                self.apply(op, a, b)
            }
        };
        *self.products.entry(poly.clone()).or_insert(value)
    }

    fn expr(&mut self, expr: &Expr) -> Bounded {
        match expr {
            Expr::Poly(poly) => self.poly(poly),
            Expr::Floor(numerator, divisor) => {
                let Bounded(numerator, magnitude) = self.poly(numerator);
                Bounded(self.emitter.floor(numerator, *divisor), magnitude)
            }
            Expr::Min(choices) | Expr::Max(choices) => {
                let (values, magnitudes): (Vec<_>, Vec<_>) =
                    choices.iter().map(|choice| self.expr(choice)).map(|b| (b.0, b.1)).unzip();
                Bounded(
                    self.emitter.extreme(matches!(expr, Expr::Min(_)), values),
                    magnitudes.into_iter().fold(0.0, f64::max),
                )
            }
            Expr::Sum(a, b) => {
                let (a, b) = (self.expr(a), self.expr(b));
                self.apply(Op::Add, a, b)
            }
            Expr::Scaled(factor, value) => {
                let (factor, value) = (self.poly(factor), self.expr(value));
                self.apply(Op::Mul, factor, value)
            }
            Expr::When(..) => unreachable!("only loop bounds have cases"),
        }
    }
}
