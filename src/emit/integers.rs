//! Parameters, bounds and offsets as IR. The arithmetic here wraps; lowering has shown that bounds do not.

use super::{Emitter, Slot};
use crate::affine::{Aff, Poly, Var};
use crate::ir::{Op, Predicate, Value};
use crate::lift::ParamValue;
use crate::nest::Expr;
use itertools::Itertools;

impl Emitter<'_> {
    /// A parameter in its own type. Only the blocks ahead of the loops may ask for one for the first time.
    pub(super) fn param(&mut self, var: Var) -> Value {
        if let Some(&known) = self.params.get(&var) {
            return known;
        }
        let (lifted, Var::Param(index)) = (self.lifted, var) else {
            unreachable!("{var:?} is not a parameter")
        };
        let value = match &lifted.params[usize::from(index)] {
            ParamValue::Outside(value) => *value,
            ParamValue::Loaded { load, address } => {
                let pointer = self.pointer(address);
                self.builder.load(load.ty(), pointer, load.alignment()).named(load.name_bytes())
            }
            ParamValue::Computed { instruction, operands } => {
                let operands = operands.iter().map(|&operand| self.param(operand)).collect_vec();
                // It stands for every instruction like it, whatever their wrap flags.
                match instruction.op().filter(|_| instruction.ty().int_bits().is_some()) {
                    Some(op) if op.is_binary() => self.binary(op, operands[0], operands[1]),
                    Some(op) if op.is_cast() => self.builder.cast(op, operands[0], instruction.ty()),
                    _ => match instruction.predicate() {
                        Some(predicate) => self.builder.icmp(predicate, operands[0], operands[1]),
                        None => self.builder.copy(*instruction, &operands),
                    },
                }
            }
            ParamValue::Derived { numerator, divisor } => {
                let numerator = self.poly(numerator);
                if *divisor == 1 {
                    numerator
                } else {
                    self.binary(Op::SDiv, numerator, self.constant(*divisor))
                }
            }
        };
        *self.params.entry(var).or_insert(value)
    }

    /// A variable as a 64-bit integer.
    pub(super) fn integer(&mut self, var: Var) -> Value {
        if let Some(&known) = self.slots.get(&Slot::Local(var)).or(self.integers.get(&var)) {
            return known;
        }
        let mut value = self.param(var);
        // The source may never have looked at it, so it may be poison.
        if value.is_undef() || !(value.is_constant() || value.value_attribute("noundef").is_some()) {
            value = self.builder.freeze(value);
        }
        let value = match value.ty().is_pointer() {
            true => self.builder.cast(Op::PtrToInt, value, self.index),
            false => self.builder.resize(Op::SExt, value, self.index),
        };
        *self.integers.entry(var).or_insert(value)
    }

    pub(super) fn constant(&self, value: impl Into<i128>) -> Value {
        self.index.constant(value.into())
    }

    /// Remembers what `make` builds for as long as the current block dominates.
    pub(super) fn shared(
        &mut self,
        key: (Option<usize>, &Poly),
        make: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if key.1.vars().any(|var| self.slots.contains_key(&Slot::Local(var))) {
            return make(self);
        }
        let key = (key.0, key.1.clone());
        self.known.get(&key).copied().unwrap_or_else(|| {
            let made = make(self);
            *self.known.entry(key).or_insert(made)
        })
    }

    /// Built around its innermost variable, so that what is invariant in a loop stays in one piece.
    pub(super) fn poly(&mut self, poly: &Poly) -> Value {
        let Some(var) = poly.vars().max() else { return self.constant(poly.constant()) };
        self.shared((None, poly), |this| {
            if poly.constant() != 0 {
                let varying = this.poly(&(poly.clone() + -poly.constant()));
                return this.binary(Op::Add, varying, this.constant(poly.constant()));
            }
            let (factor, rest) = poly.divide(&var.into(), |coefficient, _| coefficient);
            let term = match factor.as_constant() {
                _ if !rest.is_zero() => this.poly(&(poly.clone() - &rest)),
                Some(1) => return this.integer(var),
                _ => {
                    let (value, factor) = (this.integer(var), this.poly(&factor));
                    return this.binary(Op::Mul, value, factor);
                }
            };
            let rest = this.poly(&rest);
            this.binary(Op::Add, rest, term)
        })
    }

    /// An address, derived from the pointer parameter in it if there is one.
    pub(super) fn pointer(&mut self, address: &Poly) -> Value {
        let (nest, byte) = (&self.lifted.nest, self.module.int_type(8));
        let is_base = |&var: &Var| {
            var.is_param()
                && nest.param(var).bits.is_none()
                && address.coefficient(var).as_constant() == Some(1)
        };
        match address.vars().filter(is_base).exactly_one().ok() {
            Some(base) => {
                let (start, offset) = (self.param(base), self.poly(&(address.clone() - &base.into())));
                if offset.as_int() == Some(0) { start } else { self.builder.offset(byte, start, offset) }
            }
            None => {
                let integer = self.poly(address);
                self.builder.cast(Op::IntToPtr, integer, byte.pointer_in(0))
            }
        }
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Poly(poly) => self.poly(poly),
            Expr::Floor(numerator, divisor) => {
                let numerator = self.poly(numerator);
                self.floor(numerator, *divisor)
            }
            Expr::Min(choices) | Expr::Max(choices) => {
                let choices = choices.iter().map(|choice| self.expr(choice)).collect_vec();
                self.extreme(matches!(expr, Expr::Min(_)), choices)
            }
            Expr::Sum(a, b) => {
                let (a, b) = (self.expr(a), self.expr(b));
                self.binary(Op::Add, a, b)
            }
            Expr::Scaled(factor, value) => {
                let (factor, value) = (self.poly(factor), self.expr(value));
                self.binary(Op::Mul, value, factor)
            }
            Expr::When(tests, then, otherwise) => {
                let (holds, then, otherwise) =
                    (self.all_hold(tests), self.expr(then), self.constant(*otherwise));
                self.builder.select(holds, then, otherwise)
            }
        }
    }

    pub(super) fn floor(&self, numerator: Value, divisor: i64) -> Value {
        if divisor.count_ones() == 1 {
            return self.binary(Op::AShr, numerator, self.constant(divisor.ilog2()));
        }
        // For a negative numerator, !(!numerator / divisor).
        let sign = self.binary(Op::AShr, numerator, self.constant(63));
        self.binary(
            Op::Xor,
            self.binary(Op::UDiv, self.binary(Op::Xor, numerator, sign), self.constant(divisor)),
            sign,
        )
    }

    pub(super) fn extreme(&self, is_least: bool, choices: Vec<Value>) -> Value {
        let pick =
            |a: Value, b| self.builder.intrinsic(if is_least { "smin" } else { "smax" }, &[a.ty()], &[a, b]);
        choices.into_iter().reduce(pick).expect("at least one choice")
    }

    pub(super) fn all_hold(&mut self, tests: &[Aff]) -> Value {
        let each = tests.iter().map(|test| {
            let varying = self.poly(&(&(test - test.constant)).into());
            self.builder.icmp(Predicate::Sge, varying, self.constant(-test.constant))
        });
        let each = each.collect_vec();
        self.all_of(each)
    }

    pub(super) fn all_of(&self, truths: Vec<Value>) -> Value {
        truths
            .into_iter()
            .reduce(|a, b| self.binary(Op::And, a, b))
            .unwrap_or(self.module.int_type(1).constant(1))
    }
}
