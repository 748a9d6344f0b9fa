//! Branch conditions as sets of iterations, and as things to assume.

use super::integers::checked_arithmetic;
use super::symbolic::{Symbol, arithmetic, need, within};
use super::{Lifter, MAX_PIECES};
use crate::affine::{Aff, Poly, Set, Solver, System, Var};
use crate::ir::{Block, Flags, Op, Predicate, Value};
use crate::nest::{Assumption, Claim, ITERATOR_LIMIT, Reason};
use itertools::Itertools;

/// How many dominators of the region are searched for facts about its parameters.
const CONTEXT_REACH: usize = 24;

/// A size that is compared with more than this is likelier to be a mode.
const MAX_START: i64 = 1;

#[derive(Clone, Default)]
pub struct Condition {
    pub holds: Set,
    pub needs: Vec<Assumption>,
}

/// An `i1` taken apart, for the case that it has a given truth value.
pub enum Logic {
    Constant(bool),
    Both([(Value, bool); 2]),
    Either([(Value, bool); 2]),
    Compare(Predicate, Value, Value),
    Other(Value, bool),
}

impl Logic {
    pub fn of(value: Value, truth: bool) -> Logic {
        let operand = |index| value.operand(index);
        let pair =
            |is_and: bool, a, b| if is_and == truth { Logic::Both([a, b]) } else { Logic::Either([a, b]) };
        match (value.as_int(), value.op()) {
            (Some(constant), _) => Logic::Constant((constant != 0) == truth),
            (_, Some(op @ (Op::And | Op::Or))) => {
                pair(op == Op::And, (operand(0), truth), (operand(1), truth))
            }
            (_, Some(Op::Xor)) if operand(1).as_int() == Some(-1) && !operand(0).is(Op::Xor) => {
                Logic::of(operand(0), !truth)
            }
            (_, Some(Op::Select)) => match (operand(1).as_int(), operand(2).as_int()) {
                (_, Some(0)) => pair(true, (operand(0), truth), (operand(1), truth)),
                (Some(-1), _) => pair(false, (operand(0), truth), (operand(2), truth)),
                _ => Logic::Other(value, truth),
            },
            _ => match value.predicate() {
                Some(predicate) => Logic::Compare(
                    if truth { predicate } else { predicate.inverted() },
                    operand(0),
                    operand(1),
                ),
                None => Logic::Other(value, truth),
            },
        }
    }
}

impl Condition {
    pub fn not(self, solver: &Solver) -> Condition {
        Condition { holds: solver.subtract(&[System::new()], &self.holds), ..self }
    }

    pub fn and(mut self, other: Condition, solver: &Solver) -> Condition {
        self.needs.extend(other.needs);
        Condition { holds: solver.intersect(&self.holds, &other.holds), ..self }
    }

    pub fn choose(&self, then: &Symbol, otherwise: &Symbol, solver: &Solver) -> Symbol {
        let mut chosen = Symbol { cases: Vec::new(), needs: self.needs.clone() };
        chosen.absorb(then, &self.holds);
        chosen.absorb(otherwise, &self.clone().not(solver).holds);
        chosen
    }
}

impl Lifter<'_> {
    /// The iterations in which `value` is true; `None` if that depends on data.
    pub(super) fn condition(&mut self, value: Value) -> Option<Condition> {
        self.condition_that(value, true)
    }

    pub(super) fn condition_that(&mut self, value: Value, truth: bool) -> Option<Condition> {
        // Shared subconditions are visited once for each use.
        self.solver.spend(20);
        let solver = Some(self.solver).filter(|solver| !solver.is_exhausted())?;
        let found = self.deeper(|this| match Logic::of(value, truth) {
            Logic::Constant(holds) => {
                Some(Condition { holds: vec![System::new(); holds.into()], needs: Vec::new() })
            }
            Logic::Both([a, b]) => {
                Some(this.condition_that(a.0, a.1)?.and(this.condition_that(b.0, b.1)?, solver))
            }
            Logic::Either([a, b]) => {
                Some(this.condition_that(a.0, !a.1)?.and(this.condition_that(b.0, !b.1)?, solver).not(solver))
            }
            Logic::Compare(predicate, left, right) => this.comparison(predicate, left, right),
            Logic::Other(flag, truth) => this.flag_condition(flag, truth),
        });
        found.filter(|found| found.holds.len() <= MAX_PIECES).or_else(|| {
            // Read as a signed number, a true flag is -1.
            let is_clear = Aff::from(self.invariant(value)?);
            Some(Condition {
                holds: vec![vec![if truth { is_clear.negated() } else { is_clear }]],
                needs: Vec::new(),
            })
        })
    }

    /// A flag that is a known constant in each iteration.
    fn flag_condition(&mut self, flag: Value, truth: bool) -> Option<Condition> {
        let symbol = self.symbol(if flag.is(Op::Trunc) { flag.operand(0) } else { flag })?;
        let mut holds = Set::new();
        for case in &symbol.cases {
            holds.extend((case.value.as_constant()? & 1 == i128::from(truth)).then(|| case.when.clone()));
        }
        Some(Condition { holds, needs: symbol.needs.clone() })
    }

    pub(super) fn comparison(
        &mut self,
        predicate: Predicate,
        left: Value,
        right: Value,
    ) -> Option<Condition> {
        let (margin, is_equality) =
            (self.margin(predicate, left, right)?, matches!(predicate, Predicate::Eq | Predicate::Ne));
        // `n != 5` would split every domain in two. As a flag it does not.
        if is_equality && margin.is_parametric() {
            return None;
        }
        let mut holds = Set::new();
        for case in &margin.cases {
            let form = self.affine(&case.value).or_else(|| self.overwhelming(&case.value))?;
            let sides = if is_equality { form.is_zero().to_vec() } else { vec![form] };
            holds.extend(self.solver.intersect(std::slice::from_ref(&case.when), &[sides]));
        }
        let mut needs = margin.needs;
        let huge = margin.cases.iter().filter(|case| case.value.constant().abs() > 1 << 48);
        needs.extend(
            huge.map(|c| need(Reason::NoWrap, Claim::Fits(c.value.clone() + -c.value.constant()), &c.when)),
        );
        let condition = Condition { holds, needs };
        Some(if predicate == Predicate::Ne { condition.not(self.solver) } else { condition })
    }

    /// The sign of a value whose constant outweighs all that its variables can add.
    fn overwhelming(&self, value: &Poly) -> Option<Aff> {
        let varying = value.clone() + -value.constant();
        (value.constant().abs() as f64 > varying.magnitude(|_| ITERATOR_LIMIT))
            .then(|| (value.constant().signum() as i64).into())
    }

    /// A value that is at least zero exactly where the comparison holds. For `eq` and `ne`, one that is zero
    /// exactly where the operands are equal.
    pub(super) fn margin(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Symbol> {
        use Predicate::*;
        let (bits, a, b) = (self.width(left.ty())?, self.symbol(left)?, self.symbol(right)?);
        if matches!(predicate, Eq | Ne) {
            let mut margin = a.zip(&b, |a, b| {
                let is_exact = (a.is_signed && b.is_signed) || (a.is_unsigned && b.is_unsigned);
                Some((a.value.clone() - &b.value, is_exact, false))
            })?;
            let loose = margin.cases.iter().filter(|case| !case.is_signed);
            let needs =
                loose.flat_map(|case| within(&case.value, 1 - (1 << bits), (1 << bits) - 1, &case.when));
            margin.require(&needs.collect_vec());
            return Some(margin);
        }
        let is_address = |symbol: &Symbol| symbol.cases.iter().all(|case| case.is_unsigned);
        if left.ty().is_pointer() && (predicate.is_signed() || !is_address(&a) || !is_address(&b)) {
            return None;
        }
        let (a, b) = (a.exact(bits, predicate.is_signed()), b.exact(bits, predicate.is_signed()));
        let (larger, smaller) = if matches!(predicate, Ugt | Uge | Sgt | Sge) { (a, b) } else { (b, a) };
        let strictness = i128::from(matches!(predicate, Ult | Ugt | Slt | Sgt));
        larger.zip(&smaller, |larger, smaller| {
            Some((larger.value.clone() - &smaller.value + -strictness, true, false))
        })
    }

    /// `n != 1` ahead of a loop that starts at 1, read as `n > 1`: a limit is not below its start.
    pub(super) fn size_test(&mut self, value: Value, truth: bool) -> Option<Condition> {
        let Logic::Compare(Predicate::Ne, size, start) = Logic::of(value, truth) else { return None };
        start.as_int().filter(|start| (0..=MAX_START).contains(start))?;
        let mut condition = self.comparison(Predicate::Ugt, size, start)?;
        let too_small = self.comparison(Predicate::Ult, size, start)?.holds;
        condition.needs.extend(too_small.iter().map(|piece| need(Reason::TripCount, Claim::Never, piece)));
        Some(condition)
    }

    /// What makes `value` have this truth value in every iteration. Unlike a condition, it may compare
    /// products such as `n*i + j`, as bounds checks do.
    pub(super) fn guarantee(&mut self, value: Value, truth: bool) -> Option<Vec<Assumption>> {
        let direct = self.deeper(|this| match Logic::of(value, truth) {
            Logic::Both([a, b]) if !this.solver.is_exhausted() => {
                this.solver.spend(20);
                Some([this.guarantee(a.0, a.1)?, this.guarantee(b.0, b.1)?].concat())
            }
            Logic::Compare(predicate, left, right) => this.guarantee_comparison(predicate, left, right),
            Logic::Other(flag, false) if flag.is(Op::ExtractValue) => {
                let (op, signed, call) = checked_arithmetic(flag)?;
                let bits = this.width(call.operand(0).ty())?;
                let mut operand = |index| Some(this.symbol(call.operand(index))?.exact(bits, signed));
                // The flag asks whether the operands are exact, so the result is wanted before it wraps.
                let result = arithmetic(op, &operand(0)?, &operand(1)?, Flags::NSW | Flags::NUW, bits)?;
                let is_ideal =
                    |signed_flag: bool, unsigned_flag: bool| if signed { signed_flag } else { unsigned_flag };
                let ideal = result
                    .map(|c| is_ideal(c.is_signed, c.is_unsigned).then(|| (c.value.clone(), false, false)))?;
                ideal
                    .cases
                    .iter()
                    .all(|case| case.value.degree() > 0)
                    .then(|| ideal.exact(bits, signed).needs)
            }
            _ => None,
        });
        direct.or_else(|| {
            let Condition { holds, mut needs } = self.condition_that(value, !truth)?;
            needs.extend(holds.iter().map(|piece| need(Reason::NoExit, Claim::Never, piece)));
            Some(needs)
        })
    }

    fn guarantee_comparison(
        &mut self,
        predicate: Predicate,
        left: Value,
        right: Value,
    ) -> Option<Vec<Assumption>> {
        let Symbol { cases, mut needs } = self.margin(predicate, left, right)?;
        for case in cases {
            let varying = case.value.split_invariant().1;
            let rooms = match predicate {
                _ if !case.value.is_linear_in_iterators() => return None,
                Predicate::Eq => return None,
                // A counter that must not meet the largest unsigned value, which reads as -1, stays above that.
                Predicate::Ne if right.as_int() == Some(-1) && varying.leading().1 > 0 => case.value + -1,
                // One that must not meet a limit stays short of it.
                Predicate::Ne if !varying.is_zero() => &case.value * -varying.leading().1.signum() + -1,
                Predicate::Ne if right.as_int() == Some(0) && !left.ty().is_pointer() => case.value + -1,
                Predicate::Ne => return None,
                _ => case.value,
            };
            let claim = match self.overwhelming(&rooms) {
                Some(sign) if sign.constant > 0 => Claim::Fits(rooms.clone() + -rooms.constant()),
                _ => Claim::NonNegative(self.affine(&rooms).map_or(rooms, |form| (&form).into())),
            };
            needs.push(need(Reason::NoExit, claim, &case.when));
        }
        Some(needs)
    }

    /// Notes the range of each narrow parameter, and what the branches on the way here have tested.
    pub(super) fn gather_context(&mut self, is_taken: &dyn Fn(Block) -> bool) {
        let used = self.used_params();
        for &var in &used {
            if let Some(bits) =
                self.lessons.params.get(var).and_then(|(param, _)| param.bits).filter(|&bits| bits <= 32)
            {
                self.nest.context.extend([var + (1 << (bits - 1)), -var + ((1 << (bits - 1)) - 1)]);
            }
        }
        let dominators =
            std::iter::successors(Some(self.region.entry), |&block| self.flow.immediate_dominator(block));
        for block in dominators.take(CONTEXT_REACH).collect_vec() {
            let Some(from) = block.predecessors().exactly_one().ok().filter(|&from| !is_taken(from)) else {
                continue;
            };
            let Some(test) = from.terminator().branch_condition() else { continue };
            let known = self.condition_that(test, from.successors().next() == Some(block));
            if let Some(Condition { holds, .. }) =
                known.filter(|known| known.needs.is_empty() && known.holds.len() == 1)
            {
                let is_plain = |var: Var| {
                    used.contains(&var)
                        && self.lessons.params.get(var).is_some_and(|(p, _)| p.inputs.is_empty())
                };
                self.nest.context.extend(holds[0].iter().filter(|fact| fact.vars().all(is_plain)).cloned());
            }
        }
    }
}
