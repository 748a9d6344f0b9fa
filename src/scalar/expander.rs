//! Turns expressions of scalar evolution back into instructions.
//!
//! Planning gives a [`Recipe`] or refuses, and changes nothing. Emitting cannot fail. It reuses dominating
//! instructions, and places new ones outside every loop in which they do not change.
//!
//! # Division
//! Hoisting is safe because no recipe can trap: the only divisors are positive constants. A division in the
//! program by anything else is an opaque value, so its one instruction is used where it stands. It is neither
//! copied above its guards nor into a deeper loop. A trip count that divides by a run-time stride is refused.

use super::editor::{Editor, Operation};
use crate::analysis::evolution::{Atom, AtomId, Domain, Expr, Range, Sign, Term};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Op, Type, Value};
use itertools::Itertools;

/// Code for one integer, without flags.
pub enum Recipe {
    Value(Value),
    Iteration(LoopId, Type),
    /// Truncates, or else widens by this cast.
    Resize(Op, Box<Recipe>, Type),
    Binary(Op, Box<[Recipe; 2]>),
    Extreme(&'static str, Box<[Recipe; 2]>),
}

impl Recipe {
    /// Roughly in cycles.
    pub fn cost(&self) -> u32 {
        let of_parts = |parts: &[Recipe; 2]| parts[0].cost() + parts[1].cost();
        match self {
            Recipe::Value(_) => 0,
            Recipe::Iteration(..) => 2,
            Recipe::Resize(_, inner, to) => inner.cost() + if to.int_bits() > Some(64) { 4 } else { 0 },
            Recipe::Binary(Op::UDiv, parts) => of_parts(parts) + 4,
            Recipe::Binary(_, parts) | Recipe::Extreme(_, parts) => of_parts(parts) + 1,
        }
    }

    pub fn plus(self, constant: i128, ty: Type) -> Recipe {
        if constant == 0 { self } else { self.binary(Op::Add, Recipe::Value(ty.constant(constant))) }
    }

    /// Constants go on the right, where existing instructions have them.
    fn binary(self, op: Op, right: Recipe) -> Recipe {
        let swaps =
            matches!(op, Op::Add | Op::Mul) && matches!(self, Recipe::Value(left) if left.is_constant());
        Recipe::Binary(op, Box::new(if swaps { [right, self] } else { [self, right] }))
    }

    fn resized(self, sign: Sign, to: Type) -> Recipe {
        Recipe::Resize(sign.extension(), Box::new(self), to)
    }
}

impl Editor<'_> {
    /// Code for the expression's low bits as the integer type `ty`. `at` is the block that it is for.
    pub fn plan(&mut self, expr: Expr, ty: Type, at: Block) -> Option<Recipe> {
        let bits = ty.int_bits()?;
        let expr = if bits <= 64 { self.evolution.reduce(expr, bits) } else { expr }.known()?;
        // Terms that change least come first, so that their sum leaves the most loops.
        let age = |term: &&Term| term.product.atoms().map(|atom| self.evolution.age(atom)).max();
        let mut terms = expr.terms().iter().sorted_by_key(age).copied().collect_vec();
        if terms.len() > 1 && terms[0].coefficient < 0 && terms[1].coefficient > 0 {
            terms.swap(0, 1);
        }
        let mut sum: Option<Recipe> = None;
        for Term { product, coefficient } in terms {
            let is_constant = product.atoms().next().is_none();
            let subtracts = coefficient < 0 && sum.is_some() && !is_constant;
            let scale = if subtracts { -coefficient } else { coefficient };
            let atoms = product.atoms().sorted_by_key(|&atom| self.evolution.age(atom));
            let mut factors: Vec<Recipe> =
                atoms.map(|atom| self.plan_atom(atom, ty, at)).collect::<Option<_>>()?;
            if scale != 1 || is_constant {
                factors.insert(factors.len().min(1), Recipe::Value(ty.constant(scale)));
            }
            let term = factors.into_iter().reduce(|all, factor| all.binary(Op::Mul, factor))?;
            sum = Some(match sum {
                Some(sum) => sum.binary(if subtracts { Op::Sub } else { Op::Add }, term),
                None => term,
            });
        }
        Some(sum.unwrap_or(Recipe::Value(ty.zero())))
    }

    fn plan_atom(&mut self, id: AtomId, ty: Type, at: Block) -> Option<Recipe> {
        let flow = self.flow;
        match *self.evolution.atom(id) {
            Atom::Opaque(value) if !value.ty().is_pointer() => {
                Some(Recipe::Value(value).resized(Sign::Signed, ty))
            }
            Atom::Opaque(pointer) => {
                let as_int = self.module.int_type(self.evolution.bits(pointer.ty())?);
                let address = Recipe::Resize(Op::PtrToInt, Box::new(Recipe::Value(pointer)), as_int);
                self.module
                    .is_integral(pointer.ty().address_space())
                    .then(|| address.resized(Sign::Unsigned, ty))
            }
            Atom::Iteration(id) => {
                let has_counter = flow.contains(id, at) && flow.preheader(id).and(flow.latch(id)).is_some();
                has_counter.then_some(Recipe::Iteration(id, ty))
            }
            Atom::Triangle(_) => None,
            Atom::Wrap(inner, domain) => {
                Some(self.plan(inner, self.module.int_type(domain.bits), at)?.resized(domain.sign, ty))
            }
            Atom::Quotient(dividend, divisor) => {
                let divisor = divisor.as_constant().filter(|&divisor| divisor > 0)?;
                let shift = (divisor.count_ones() == 1).then(|| i128::from(divisor.trailing_zeros()));
                let domain = self.domain_for([dividend, divisor.into()], shift.is_some(), at)?;
                let own = self.module.int_type(domain.bits);
                let op = match shift {
                    Some(_) if domain.sign == Sign::Signed => Op::AShr,
                    Some(_) => Op::LShr,
                    None => Op::UDiv,
                };
                let right = Recipe::Value(own.constant(shift.unwrap_or(divisor)));
                Some(self.plan(dividend, own, at)?.binary(op, right).resized(domain.sign, ty))
            }
            Atom::Max(a, b) | Atom::Min(a, b) => {
                let domain = self.domain_for([a, b], true, at)?;
                let name = match (self.evolution.atom(id), domain.sign) {
                    (Atom::Max(..), Sign::Signed) => "smax",
                    (Atom::Max(..), Sign::Unsigned) => "umax",
                    (_, Sign::Signed) => "smin",
                    (_, Sign::Unsigned) => "umin",
                };
                let own = self.module.int_type(domain.bits);
                let parts = Box::new([self.plan(a, own, at)?, self.plan(b, own, at)?]);
                Some(Recipe::Extreme(name, parts).resized(domain.sign, ty))
            }
        }
    }

    /// The narrowest register that holds both operands exactly.
    fn domain_for(&mut self, operands: [Expr; 2], may_be_signed: bool, at: Block) -> Option<Domain> {
        let domains = [32, 64].into_iter().flat_map(|bits| [Domain::unsigned(bits), Domain::signed(bits)]);
        let mut allowed = domains.filter(|domain| may_be_signed || domain.sign == Sign::Unsigned);
        let fitting =
            allowed.find(|domain| operands.iter().all(|&part| self.evolution.fits(part, domain.range(), at)));
        let bounded = Range::new(1 - Range::FAR, Range::FAR - 1);
        let fits_double =
            may_be_signed && operands.iter().all(|part| bounded.contains(self.evolution.range(part)));
        fitting.or(fits_double.then_some(Domain::signed(128)))
    }

    pub fn emit(&mut self, recipe: &Recipe, point: Value) -> Value {
        let operation = match *recipe {
            Recipe::Value(value) => return value,
            Recipe::Iteration(id, ty) => return self.iteration_number(id, ty, point),
            Recipe::Resize(extension, ref inner, to) => {
                let value = self.emit(inner, point);
                return self.resize(extension, value, to, point);
            }
            Recipe::Binary(op, ref parts) => {
                Operation::Binary(op, self.emit(&parts[0], point), self.emit(&parts[1], point))
            }
            Recipe::Extreme(name, ref parts) => {
                Operation::Extreme(name, self.emit(&parts[0], point), self.emit(&parts[1], point))
            }
        };
        self.compute(operation, point)
    }

    /// Code for a value of `like`'s type that equals `expr`, for use outside the loop. `like` is a value of the
    /// loop. A pointer is made from the one that `like` derives from, so that it keeps its provenance.
    pub fn plan_like(&mut self, expr: Expr, like: Value, id: LoopId, at: Block) -> Option<Plan> {
        if !like.ty().is_pointer() {
            return Some(Plan { base: None, recipe: self.plan(expr, like.ty(), at)? });
        }
        let base = self.base_outside(like, id)?;
        let offset = expr - self.evolution.residue(base, at);
        let ty = self.module.int_type(self.evolution.bits(like.ty())?);
        Some(Plan { base: Some(base), recipe: self.plan(offset, ty, at)? })
    }

    /// A pointer comes out as a pointer to bytes.
    pub fn emit_plan(&mut self, plan: &Plan, point: Value) -> Value {
        let integer = self.emit(&plan.recipe, point);
        let Some(base) = plan.base else { return integer };
        let byte = self.module.int_type(8);
        let base = self
            .compute(Operation::Cast(Op::BitCast, base, byte.pointer_in(base.ty().address_space())), point);
        if integer.as_int() == Some(0) { base } else { self.before(point).offset(byte, base, integer) }
    }

    fn base_outside(&self, pointer: Value, id: LoopId) -> Option<Value> {
        const MAX_STEPS: usize = 64;
        let source = |&derived: &Value| match derived.op()? {
            Op::Gep | Op::BitCast => Some(derived.operand(0)),
            Op::Phi => match self.flow.loop_headed_by(derived.block()?) {
                Some(headed) => Some(self.flow.phi_inputs(headed, derived)?.0),
                None => derived.operands().all_equal_value().ok(),
            },
            _ => None,
        };
        std::iter::successors(Some(pointer), source)
            .take(MAX_STEPS)
            .find(|&base| !self.flow.defines(id, base))
    }
}

/// Code for an integer, or for a pointer as bytes from a base.
pub struct Plan {
    base: Option<Value>,
    pub recipe: Recipe,
}
