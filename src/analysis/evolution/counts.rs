//! Trip counts: in which iteration, counted from zero, each exit of a loop is taken.
//!
//! Counts are exact integers, so one that fills a whole type does not wrap to zero. They hold for runs
//! without undefined behaviour, which includes branching on poison.

use super::facts::{MAX_CONDITION_DEPTH, Test};
use super::{Atom, AtomId, Cache, Domain, Evolution, Expr, Range, Recurrence, Sign};
use crate::analysis::effects::{Effect, effect};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, Op, Predicate, Value};
use itertools::Itertools;
use num_integer::Integer;
use std::rc::Rc;

/// How many of a loop's exits serve as bounds on its iteration number in proofs.
const MAX_LIMITS: usize = 6;

/// When an exit is taken, unless another one comes first. A count is never negative.
#[derive(Clone, Copy)]
pub enum Count {
    /// In this iteration and in no earlier one.
    Exact(Expr),
    /// In this iteration at the latest. Only for proofs: code for it might compute poison.
    AtMost(Expr),
    Never,
    Unknown,
}

impl Count {
    fn limit(self) -> Option<Expr> {
        match self {
            Count::Exact(count) | Count::AtMost(count) => Some(count),
            Count::Never | Count::Unknown => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Counts {
    exits: Cache<Block, Count>,
    pub(super) limits: Vec<Expr>,
}

/// An exit test that every iteration reaches.
#[derive(Clone, Copy)]
struct Exit {
    id: LoopId,
    /// What is known here holds throughout the loop.
    header: Block,
    /// Whether this test is the only branch out of the loop.
    is_sole: bool,
}

impl Evolution<'_> {
    pub fn exit_count(&mut self, id: LoopId, from: Block) -> Count {
        self.counts(id).exits.get(&from).copied().unwrap_or(Count::Unknown)
    }

    /// Each block that can leave the loop, in reverse post-order.
    pub fn exit_counts(&mut self, id: LoopId) -> Vec<(Block, Count)> {
        self.counts(id).exits.iter().map(|(&from, &count)| (from, count)).collect()
    }

    /// How often the loop takes its back edge, if it is not left by unwinding or a call that never returns.
    pub fn back_edge_count(&mut self, id: LoopId) -> Count {
        let counts = self.exit_counts(id).into_iter().map(|(_, count)| count);
        counts.reduce(|a, b| self.earlier(a, b)).unwrap_or(Count::Unknown)
    }

    /// A number that the loop's iteration number never passes.
    pub fn max_back_edge_count(&mut self, id: LoopId) -> Option<i128> {
        let counts = self.counts(id);
        counts.limits.iter().map(|limit| self.range(limit).high).min().filter(|&most| most < Range::FAR)
    }

    /// Like [`Evolution::range`], but with each iteration number bounded by its loop's count.
    pub fn counted_range(&mut self, expr: &Expr) -> Range {
        let most = |atom| match *self.atom(atom) {
            Atom::Iteration(id) => Some((atom, self.max_back_edge_count(id)?)),
            _ => None,
        };
        let counted: Vec<(AtomId, i128)> = expr.atoms().filter_map(most).collect();
        self.range_by(expr, |atom| {
            counted.iter().find(|known| known.0 == atom).map(|&(_, most)| Range::new(0, most))
        })
    }

    pub(super) fn counts(&mut self, id: LoopId) -> Rc<Counts> {
        if let Some(known) = self.counts.get(&id) {
            return known.clone();
        }
        self.nested(|this| {
            // Start values come first, since an outer recurrence among them may need these very counts.
            for phi in this.flow.loops[id].header.phis() {
                if let Some((start, _)) = this.flow.phi_inputs(id, phi).filter(|(start, _)| start.is(Op::Phi))
                {
                    this.read(start, super::natural_sign(start));
                }
            }
            this.counts.insert(id, Rc::default());
            let found = Rc::new(this.count_exits(id));
            this.counts.insert(id, found.clone());
            found
        })
        .unwrap_or_default()
    }

    fn count_exits(&mut self, id: LoopId) -> Counts {
        let (flow, header) = (self.flow, self.flow.loops[id].header);
        let sources: Vec<Block> = flow.exits(id).map(|(from, _)| from).dedup().collect();
        let mut counts = Counts::default();
        for &from in &sources {
            let mut latches = flow.predecessors(header).filter(|&block| flow.contains(id, block));
            let count = match flow.exit_test(id, from) {
                Some((condition, stay)) if latches.all(|latch| flow.dominates(from, latch)) => {
                    let exit = Exit { id, header, is_sole: sources.len() == 1 };
                    self.count_while(condition, stay, exit, MAX_CONDITION_DEPTH)
                }
                Some((condition, stay)) if condition.as_int().is_some_and(|bit| (bit != 0) == stay) => {
                    Count::Never
                }
                _ => Count::Unknown,
            };
            counts.exits.insert(from, count);
        }
        // A loop's own test tends to be its first or last exit, with checks in between.
        let limits: Vec<Expr> = counts.exits.values().filter_map(|count| count.limit()).collect();
        counts.limits = limits.last().into_iter().chain(&limits).unique().take(MAX_LIMITS).copied().collect();
        counts
    }

    /// The first iteration in which `condition` is not `stay`.
    fn count_while(&mut self, condition: Value, stay: bool, exit: Exit, depth: u32) -> Count {
        let count = match Test::of(condition, stay) {
            Test::Constant(true) => return Count::Never,
            Test::Constant(false) => Some(0.into()),
            Test::Not(inner) if depth > 0 => return self.count_while(inner, !stay, exit, depth - 1),
            Test::Both { parts, lazy } if depth > 0 => {
                let [first, second] = parts
                    .map(|part| self.count_while(part, stay, Exit { is_sole: false, ..exit }, depth - 1));
                let second = match second {
                    Count::Exact(count) if lazy && count.as_constant().is_none() => Count::AtMost(count),
                    other => other,
                };
                return self.earlier(first, second);
            }
            Test::Compare(Predicate::Eq, a, b) => self.count_while_equal(a, b, exit),
            Test::Compare(Predicate::Ne, a, b) => self.count_until_equal(a, b, exit),
            Test::Compare(predicate, a, b) => self.count_while_ordered(predicate, a, b, exit),
            _ => None,
        };
        count
            .and_then(Expr::known)
            .map_or(Count::Unknown, |count| Count::Exact(self.simplify(count, exit.header)))
    }

    fn earlier(&mut self, a: Count, b: Count) -> Count {
        let limit =
            a.limit().into_iter().chain(b.limit()).reduce(|a, b| self.min(a, b)).and_then(Expr::known);
        match (a, b) {
            (Count::Never, other) | (other, Count::Never) => other,
            (Count::Exact(_), Count::Exact(_)) => limit.map_or(Count::Unknown, Count::Exact),
            _ => limit.map_or(Count::Unknown, Count::AtMost),
        }
    }

    fn count_while_ordered(&mut self, predicate: Predicate, a: Value, b: Value, exit: Exit) -> Option<Expr> {
        let margin = self.margin(predicate, a, b, exit.header)?;
        let compared = Domain { bits: self.bits(a.ty())?, sign: Sign::of(predicate) };
        let line = self.recurrence(margin, exit.id).or_else(|| {
            let counter = self.wrapping_counter(margin, exit.id)?;
            let is_compared = [a, b]
                .iter()
                .any(|&side| self.value(side, compared.sign, exit.header) == counter.atom.into());
            // Nothing is strictly beyond a type's last value.
            let stops_at_end = predicate.is_strict() && is_compared && counter.domain == compared;
            self.until_wrapping(counter, stops_at_end, exit)
        });
        let Some(Recurrence { start, step }) = line else {
            let first = self.at_iteration(margin, exit.id, 0.into());
            return (self.is_invariant(&first, exit.id) && self.proves(-first - 1, exit.header))
                .then(|| 0.into());
        };
        if self.proves(-start - 1, exit.header) {
            return Some(0.into());
        }
        let stride = match self.proves(-step - 1, exit.header) {
            true => -step,
            // Any other step keeps the loop going for ever, if it goes round at all.
            false if step.as_constant().is_none() && self.must_leave(exit) => self.max(-step, 1.into()),
            false => return None,
        };
        let count = self.quotient(start + stride, stride);
        // As `max(end, first) - first`, whose parts are more likely than their difference to fit a register.
        let first = -count.filter_terms(|term| term.coefficient < 0);
        Some(self.max(count + first, first) - first)
    }

    /// The margin as a straight line, if its one counter cannot wrap before the margin turns negative.
    fn until_wrapping(
        &mut self,
        margin: WrappingCounter,
        stops_at_end: bool,
        exit: Exit,
    ) -> Option<Recurrence> {
        let WrappingCounter { scale, rest, start, step, domain, .. } = margin;
        if scale.signum() == step.signum() {
            return None;
        }
        let held = domain.range();
        let first_to_wrap = if step > 0 { held.high - step + 1 } else { held.low - step - 1 };
        let is_safe = stops_at_end && step.abs() == 1
            || self.proves(-(rest + Expr::from(first_to_wrap) * scale) - 1, exit.header)
            // Having passed every greater value that it can reach, such a counter would never stop.
            || step.unsigned_abs().is_power_of_two() && self.must_leave(exit);
        is_safe.then(|| Recurrence {
            start: rest + self.wrap(start, domain) * scale,
            step: Expr::from(step) * scale,
        })
    }

    fn wrapping_counter(&mut self, expr: Expr, id: LoopId) -> Option<WrappingCounter> {
        let atom = expr.atoms().filter(|&atom| self.varies(atom, id)).exactly_one().ok()?;
        let Atom::Wrap(inner, domain) = *self.atom(atom) else { return None };
        let ((rest, scale), Recurrence { start, step }) = (expr.split(atom), self.recurrence(inner, id)?);
        Some(WrappingCounter {
            atom,
            scale: scale.as_constant()?,
            rest,
            start,
            step: step.as_constant()?,
            domain,
        })
    }

    /// A moving value equals a fixed one at most at first.
    fn count_while_equal(&mut self, a: Value, b: Value, exit: Exit) -> Option<Expr> {
        let domain = Domain::unsigned(self.bits(a.ty())?);
        let difference = self.residue(a, exit.header) - self.residue(b, exit.header);
        let Recurrence { start, step } = self.recurrence(difference, exit.id)?;
        let gap = self.wrap(start, domain);
        let differs = self.min(gap, 1.into());
        (differs.as_constant() == Some(1) || domain.wrap(step.as_constant()?) != 0).then(|| -differs + 1)
    }

    fn count_until_equal(&mut self, a: Value, b: Value, exit: Exit) -> Option<Expr> {
        let bits = self.bits(a.ty())?;
        let differences = Sign::BOTH.map(|sign| self.difference(a, b, sign, exit.header));
        if let Some(line) = differences.iter().find_map(|&exact| self.recurrence(exact, exit.id)) {
            return self.first_zero(line, bits, true, exit);
        }
        if let Some(line) = self.recurrence(self.reduce(differences[0], bits), exit.id) {
            return self.first_zero(line, bits, false, exit);
        }
        // A narrower counter meets the other side only if its type holds that value.
        let counter =
            self.wrapping_counter(differences[0], exit.id).filter(|found| found.scale.abs() == 1)?;
        let target = -counter.rest * counter.scale;
        let line = Recurrence { start: counter.start - target, step: counter.step.into() };
        let meets = self.fits(target, counter.domain.range(), exit.header) || self.must_leave(exit);
        meets.then(|| self.first_zero(line, counter.domain.bits, false, exit))?
    }

    /// The first iteration in which the line's low `bits` bits are zero. `is_exact` says that it never wraps.
    fn first_zero(&mut self, line: Recurrence, bits: u32, is_exact: bool, exit: Exit) -> Option<Expr> {
        let step = Domain::signed(bits).wrap(line.step.as_constant()?);
        if step == 0 {
            return (line.start.as_constant() == Some(0)).then_some(line.start);
        }
        let (distance, stride, zeros) = (-line.start * step.signum(), step.abs(), step.trailing_zeros());
        let period = Domain::unsigned(bits - zeros);
        if let Some(count) = distance.divided_exactly(stride) {
            return Some(if self.fits(count, period.range(), exit.header) {
                count
            } else {
                self.wrap(count, period)
            });
        }
        let distance = self.wrap(distance, Domain::unsigned(bits));
        // A counter that steps over its target overflows, or cycles for ever.
        let overflows = is_exact && line.step.as_constant() == Some(step);
        let cannot_miss = overflows && exit.is_sole && self.completes_iterations(exit.id)
            || (overflows || stride == 1 << zeros) && self.must_leave(exit);
        if cannot_miss {
            return Some(self.quotient(distance, stride.into()));
        }
        let inverse = Domain::signed(period.bits).wrap((stride >> zeros).extended_gcd(&period.size()).x);
        let steps = self.quotient(distance, (1 << zeros).into()) * inverse;
        (self.trailing_zeros(&distance) >= zeros).then(|| self.wrap(steps, period))
    }

    fn must_leave(&self, exit: Exit) -> bool {
        exit.is_sole && self.must_end(exit.id)
    }

    /// Whether the behaviour is undefined unless the loop ends by one of its branches.
    pub fn must_end(&self, id: LoopId) -> bool {
        let promised =
            ["mustprogress", "willreturn"].iter().any(|name| self.function.attribute(name).is_some());
        (promised || self.flow.hint(id, "llvm.loop.mustprogress").is_some())
            && self.flow.instructions(id).all(|at| effect(at) != Effect::Unknown)
    }

    /// Whether an iteration that begins always reaches the latch or a branch out of the loop.
    pub fn completes_iterations(&mut self, id: LoopId) -> bool {
        let flow = self.flow;
        let inner_loops = flow.loops[id].blocks[1..].iter().filter_map(|&block| flow.loop_headed_by(block));
        let goes_on = |at: Value| effect(at) != Effect::Unknown || at.is_unordered_access();
        flow.instructions(id).all(goes_on)
            && (self.must_end(id)
                || flow.is_reducible(id) && { inner_loops }
                    .all(|inner| !self.counts(inner).limits.is_empty() || self.must_end(inner)))
    }
}

/// `rest + scale * Wrap(start + step * Iteration, domain)`, where only the iteration changes in the loop.
struct WrappingCounter {
    atom: AtomId,
    rest: Expr,
    scale: i128,
    start: Expr,
    step: i128,
    domain: Domain,
}
