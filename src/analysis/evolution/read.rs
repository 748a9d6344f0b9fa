//! From instructions to expressions. A reading holds wherever its value is available.

use super::{Atom, Cache, Count, Domain, Evolution, Expr, Range, Sign, natural_sign};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Flags, Op, Predicate, Value};
use itertools::Itertools;

/// How many recurrences may wait on each other, as when inner loops advance an outer loop's pointer.
/// Each level reads those inside it again.
const MAX_OPEN_RECURRENCES: u32 = 4;

impl Evolution<'_> {
    /// `UNKNOWN` only for types that are not analysed, and in unreachable code.
    pub(super) fn read(&mut self, value: Value, sign: Sign) -> Expr {
        let Some(bits) = self.bits(value.ty()) else { return Expr::UNKNOWN };
        let domain = Domain { bits, sign };
        if let Some(constant) = value.as_int() {
            return domain.wrap(constant.into()).into();
        }
        if let Some(&known) = self.readings.get(&(value, sign)) {
            return known;
        }
        let Some(found) = self.nested(|this| this.read_afresh(value, domain)) else {
            return self.opaque(value, domain);
        };
        let reading = found.and_then(Expr::known).unwrap_or_else(|| self.opaque(value, domain));
        self.readings.insert((value, sign), reading);
        reading
    }

    fn opaque(&mut self, value: Value, domain: Domain) -> Expr {
        let atom = self.expr_of(Atom::Opaque(value));
        self.wrap(atom, domain)
    }

    fn read_afresh(&mut self, value: Value, domain: Domain) -> Option<Expr> {
        if domain.sign == natural_sign(value) {
            return self.read_operation(value, domain);
        }
        let natural = self.read(value, natural_sign(value));
        if domain.sign == Sign::Unsigned && self.range(&natural).low >= 0 {
            return Some(natural);
        }
        let direct = (domain.sign == Sign::Unsigned).then(|| self.read_operation(value, domain)).flatten();
        direct.and_then(Expr::known).or_else(|| Some(self.wrap(natural, domain)))
    }

    fn read_operation(&mut self, value: Value, domain: Domain) -> Option<Expr> {
        let op = value.op()?;
        let (first, sign) = (value.operands().next()?, domain.sign);
        let unwrapped = match op {
            Op::Phi => return self.read_phi(value, domain),
            Op::Add | Op::Sub | Op::Mul | Op::Shl => {
                let exact = self.exact_result(value, |this, operand| this.read(operand, sign))?;
                if domain.range().contains(self.range(&exact)) || value.flags().contains(sign.no_wrap()) {
                    return Some(exact);
                }
                exact
            }
            Op::Gep => {
                let (constant, scaled) = value.gep_offsets(self.layout)?;
                let mut address = self.read(first, sign) + i128::from(constant);
                for (index, scale) in scaled {
                    address = address + self.read(index, Sign::Signed) * i128::from(scale);
                }
                if value.flags().contains(Flags::INBOUNDS) {
                    return Some(address);
                }
                address
            }
            Op::BitCast if value.ty().is_pointer() => return Some(self.read(first, sign)),
            Op::ZExt if value.flags().contains(Flags::NNEG) => return Some(self.read(first, Sign::Signed)),
            Op::Or if value.flags().contains(Flags::DISJOINT) => {
                return Some(self.read(first, sign) + self.read(value.operand(1), sign));
            }
            Op::ZExt => return Some(self.read(first, Sign::Unsigned)),
            Op::SExt if sign == Sign::Signed => return Some(self.read(first, sign)),
            Op::Trunc => self.read(first, sign),
            Op::And | Op::Or | Op::Xor | Op::LShr | Op::AShr | Op::UDiv | Op::URem => {
                return self.read_by_constant(op, first, value.operand(1).as_int()?.into(), domain);
            }
            Op::Select => {
                let predicate = first.predicate()?;
                let compared = [first.operand(0), first.operand(1)];
                let predicate = match [value.operand(1), value.operand(2)] {
                    chosen if chosen == compared => predicate,
                    [a, b] if [b, a] == compared => predicate.swapped(),
                    _ => return None,
                };
                self.read_extreme(predicate, value.operand(1), value.operand(2), domain)?
            }
            Op::Call => self.read_extreme(value.extreme_predicate()?, first, value.operand(1), domain)?,
            Op::ExtractValue if value.extracted_field() == 0 => {
                let name = first.intrinsic()?;
                let operation = name.split_once(".with.overflow")?.0;
                let (a, b) = (self.read(first.operand(0), sign), self.read(first.operand(1), sign));
                match operation {
                    "sadd" | "uadd" => a + b,
                    "ssub" | "usub" => a - b,
                    _ => a * b,
                }
            }
            _ => return None,
        };
        Some(self.wrap(unwrapped, domain))
    }

    /// The result of an `add`, `sub`, `mul` or constant `shl` before any wrapping.
    pub fn exact_result(
        &mut self,
        value: Value,
        mut read: impl FnMut(&mut Self, Value) -> Expr,
    ) -> Option<Expr> {
        let op = value.op().filter(|op| matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Shl))?;
        let right = match op {
            Op::Shl => power_of_two(value.operand(1).as_int()?.into(), self.bits(value.ty())?)?.into(),
            _ => read(self, value.operand(1)),
        };
        let left = read(self, value.operand(0));
        match op {
            Op::Add => left + right,
            Op::Sub => left - right,
            _ => left * right,
        }
        .known()
    }

    /// Masks, shifts and divisions.
    fn read_by_constant(&mut self, op: Op, left: Value, right: i128, domain: Domain) -> Option<Expr> {
        let mask = Domain::unsigned(domain.bits).wrap(right);
        let as_power = |number: i128| (number.count_ones() == 1).then(|| number.trailing_zeros());
        let sign = match op {
            Op::AShr => Sign::Signed,
            Op::LShr | Op::UDiv | Op::URem => Sign::Unsigned,
            _ => domain.sign,
        };
        let left = self.read(left, sign);
        let result = match op {
            Op::Xor if right == -1 => Some(-left - 1),
            Op::Or if mask >> self.trailing_zeros(&left).min(domain.bits - 1) == 0 => Some(left + mask),
            Op::URem => Some(self.wrap(left, Domain::unsigned(as_power(mask).filter(|&bits| bits > 0)?))),
            Op::And if mask != 0 => {
                let unit = 1 << mask.trailing_zeros();
                let kept = self.wrap(left, Domain::unsigned(as_power(mask + unit)?));
                Some(self.quotient(kept, unit.into()) * unit)
            }
            Op::LShr | Op::AShr => Some(self.quotient(left, power_of_two(right, domain.bits)?.into())),
            Op::UDiv if mask != 0 => Some(self.quotient(left, mask.into())),
            _ => None,
        }?;
        let stays_in_domain = sign == domain.sign && !matches!(op, Op::Xor | Op::And);
        Some(if stays_in_domain { result } else { self.wrap(result, domain) })
    }

    /// `a` if `a predicate b`, else `b`.
    fn read_extreme(&mut self, predicate: Predicate, a: Value, b: Value, domain: Domain) -> Option<Expr> {
        use Predicate::*;
        let sign = Sign::of(predicate);
        // A chosen pointer brings its provenance, which a formula would lose.
        if a.ty().is_pointer() || sign == Sign::Signed && domain.sign == Sign::Unsigned {
            return None;
        }
        let (a, b) = (self.read(a, sign), self.read(b, sign));
        match predicate {
            Sgt | Sge | Ugt | Uge => Some(self.max(a, b)),
            Slt | Sle | Ult | Ule => Some(self.min(a, b)),
            Eq | Ne => None,
        }
    }

    pub(super) fn trailing_zeros(&self, expr: &Expr) -> u32 {
        let of_atom = |atom| match self.atom(atom) {
            Atom::Wrap(inner, domain) => self.trailing_zeros(inner).min(domain.bits),
            Atom::Max(a, b) | Atom::Min(a, b) => self.trailing_zeros(a).min(self.trailing_zeros(b)),
            _ => 0,
        };
        let terms = expr.terms().iter();
        let zeros = terms
            .map(|term| term.coefficient.trailing_zeros() + term.product.atoms().map(of_atom).sum::<u32>());
        zeros.min().unwrap_or(if expr.as_constant().is_some() { i128::BITS } else { 0 })
    }

    fn read_phi(&mut self, phi: Value, domain: Domain) -> Option<Expr> {
        let (flow, block) = (self.flow, phi.block()?);
        if let Some(id) = flow.loop_headed_by(block) {
            let (start, next) = flow.phi_inputs(id, phi)?;
            return self.read_recurrence(phi, id, start, next, domain);
        }
        let value = phi.operands().all_equal_value().ok()?;
        if value.block().and_then(|at| flow.loop_of(at)).is_none_or(|id| flow.contains(id, block)) {
            return Some(self.read(value, domain.sign));
        }
        self.exit_value(value, domain.sign, flow.predecessors(block).exactly_one().ok()?, block)
    }

    /// What `value` is when control leaves one or more loops from `from` to `to`, in terms that none changes.
    pub fn exit_value(&mut self, value: Value, sign: Sign, from: Block, to: Block) -> Option<Expr> {
        let (id, outermost) = (self.flow.loop_of(from)?, self.flow.outermost_left(from, to)?);
        let mut last = self.read(value, sign);
        if !self.is_invariant(&last, id) {
            let Count::Exact(count) = self.exit_count(id, from) else { return None };
            // A poison step does no harm to a loop that never adds it, but would spoil `step * 0`.
            let first = self.at_iteration(last, id, 0.into());
            if !self.inputs(&last).iter().all(|input| self.inputs(&first).contains(input))
                && !self.proves(count - 1, self.flow.loops[id].header)
            {
                return None;
            }
            let simplified = self.simplify(last, from);
            last = self.at_iteration(simplified, id, count);
        }
        self.is_invariant(&last, outermost).then_some(last)
    }

    /// The opaque values in an expression.
    fn inputs(&self, expr: &Expr) -> Vec<Value> {
        let of_atom = |atom| match self.atom(atom) {
            &Atom::Opaque(value) => vec![value],
            other => other.parts().flat_map(|part| self.inputs(part)).collect(),
        };
        expr.atoms().flat_map(of_atom).collect()
    }

    /// Reads `next` with the phi taken as opaque, which shows what one iteration adds.
    fn read_recurrence(
        &mut self,
        phi: Value,
        id: LoopId,
        start: Value,
        next: Value,
        domain: Domain,
    ) -> Option<Expr> {
        let start = self.read(start, domain.sign);
        // The start may have led to an outer recurrence, and that one back here.
        if let Some(&known) = self.readings.get(&(phi, domain.sign)) {
            return Some(known);
        }
        if self.open_recurrences == MAX_OPEN_RECURRENCES {
            return None;
        }
        let assumed = self.opaque(phi, domain);
        self.readings.insert((phi, domain.sign), assumed);
        let marks = [self.readings.len(), self.counts.len(), self.facts.len()];
        self.open_recurrences += 1;
        let next = self.read(next, domain.sign);
        self.open_recurrences -= 1;

        let mut solved = self.accumulated(next - assumed, id).map(|sum| start + sum);
        if solved.is_none() && domain.sign == natural_sign(phi) {
            let step = self.reduce(next - assumed, domain.bits);
            solved = self.accumulated(step, id).map(|sum| self.wrap(start + sum, domain));
            solved = solved.or_else(|| self.trailing(start, next, id));
        }
        if solved.is_some() || domain.sign != natural_sign(phi) {
            self.forget_since(marks, id);
        }
        solved
    }

    /// The sum of `step` over the iterations before the current one.
    fn accumulated(&mut self, step: Expr, id: LoopId) -> Option<Expr> {
        let step = self.recurrence(step, id)?;
        (step.start * self.iteration(id) + step.step * self.expr_of(Atom::Triangle(id))).known()
    }

    /// A phi that holds another recurrence's previous value, and starts one step before it.
    fn trailing(&mut self, start: Expr, next: Expr, id: LoopId) -> Option<Expr> {
        let step = self.recurrence(next, id)?.step;
        let previous = next - step.as_constant()?;
        self.at_iteration(previous, id, 0.into()).same_as(&start).then_some(previous)
    }

    /// Drops what was learnt inside a loop while one of its phis was opaque: true, but weaker than need be.
    fn forget_since(&mut self, [readings, counts, facts]: [usize; 3], id: LoopId) {
        fn prune<K: std::hash::Hash + Eq, V>(
            cache: &mut Cache<K, V>,
            mark: usize,
            is_stale: impl Fn(&K) -> bool,
        ) {
            let kept: Vec<_> = cache.drain(mark..).filter(|(key, _)| !is_stale(key)).collect();
            cache.extend(kept);
        }
        let flow = self.flow;
        prune(&mut self.readings, readings, |&(value, _)| flow.defines(id, value));
        prune(&mut self.counts, counts, |&inner| flow.loops.encloses(id, inner));
        prune(&mut self.facts, facts, |&block| flow.loops.holds_index(id, block));
    }

    /// Bounds on a value that has no formula. A poison value counts as any number within them.
    pub(super) fn opaque_range(&self, value: Value) -> Option<Range> {
        let domain = Domain { bits: self.bits(value.ty())?, sign: natural_sign(value) };
        let constant = |value: Value| value.as_int().map(i128::from);
        let positive_right = || constant(value.operand(1)).filter(|&right| right > 0);
        let hull = |values: &mut dyn Iterator<Item = Value>| {
            values.map(|value| constant(value).map(Range::exactly)).reduce(|a, b| Some(a?.hull(b?)))?
        };
        let narrower = match value.op() {
            Some(Op::And) => positive_right().map(|mask| Range::new(0, mask)),
            Some(Op::URem) => positive_right().map(|divisor| Range::new(0, divisor - 1)),
            Some(Op::SRem) => positive_right().map(|divisor| Range::new(1 - divisor, divisor - 1)),
            Some(Op::SDiv) => positive_right()
                .map(|divisor| Range::new(domain.range().low / divisor, domain.range().high / divisor)),
            Some(Op::Phi) => hull(&mut value.operands()),
            Some(Op::Select) => hull(&mut value.operands().skip(1)),
            Some(Op::Load | Op::Call) => declared_range(value, domain),
            _ => None,
        };
        Some(narrower.unwrap_or(domain.range()))
    }
}

/// From `!range`, if it is one interval that does not wrap in this domain.
fn declared_range(value: Value, domain: Domain) -> Option<Range> {
    let [Some(low), Some(end)] = value.metadata("range")?.operands()[..] else { return None };
    let (low, high) = (low.as_int()?.into(), domain.wrap(i128::from(end.as_int()?) - 1));
    (low <= high).then(|| Range::new(low, high))
}

fn power_of_two(exponent: i128, bits: u32) -> Option<i128> {
    (0..bits.into()).contains(&exponent).then(|| 1 << exponent)
}
