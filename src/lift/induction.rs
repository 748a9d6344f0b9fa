//! Reads one loop: its inductions, its iterator, and the iterations that its exit test allows.
//!
//! The iterator is the source's own counter where one steps by 1 (negated for -1), so that
//! `for j in i+1..n` keeps its `j`. Otherwise it counts iterations from 0.

use super::conditions::{Condition, Logic};
use super::params::display_name;
use super::symbolic::{Symbol, arithmetic, checked_arithmetic, need, substitute};
use super::walk::{Event, ExitTest};
use super::{Lifter, LoopBlocks, MAX_DEPTH, MAX_PIECES};
use crate::affine::{Aff, Poly, Set, System, Var};
use crate::analysis::loops::LoopId;
use crate::ir::{Flags, Op, Predicate, Value};
use crate::nest::{Cause, Claim, ITERATOR_LIMIT, PARAM_LIMIT, Reason, Refusal, SourceLoop};
use itertools::Itertools;
use std::rc::Rc;

#[derive(Default)]
pub struct LiftedLoop {
    pub blocks: Option<LoopBlocks>,
    pub depth: usize,
    /// The iterator's first value, by cases.
    pub first: Vec<(System, Aff)>,
    /// Its value when the exit is taken, by cases; empty if that is not affine.
    last: Vec<(System, Aff)>,
    /// The header phis that carry data.
    pub carried: Vec<Value>,
    /// The position in the trace just past the loop.
    pub end: usize,
    magnitude: f64,
}

struct Induction {
    phi: Value,
    start: Rc<Symbol>,
    step: Symbol,
}

impl Lifter<'_> {
    pub(super) fn read_loop(&mut self, id: LoopId, entered: &Set) -> Result<(usize, LoopBlocks), Refusal> {
        let (blocks, depth) = (LoopBlocks::of(self.flow, id)?, self.open_loops.len());
        if depth == MAX_DEPTH {
            return Err(Cause::Limit.because(format!("the loops are nested more than {MAX_DEPTH} deep")));
        }
        self.read_hints(blocks)?;
        self.open_domain = entered.clone();
        let inductions = blocks.header.phis().filter_map(|phi| self.induction(phi, id, blocks)).collect_vec();
        let (source_loop, first) = self.choose_iterator(&inductions, blocks, entered);
        let iterator = Var::iter(depth);
        self.forget_failures();
        for induction in &inductions {
            let symbol =
                self.induction_value(induction, iterator, &first).and_then(|s| self.pruned(s, induction.phi));
            self.symbols.insert(induction.phi, symbol.map(Rc::new));
        }
        let carried = blocks.header.phis().filter(|&phi| self.symbol(phi).is_none()).collect_vec();
        carried.iter().for_each(|&phi| self.record(Event::Carry(phi), blocks.preheader));

        let index = self.loops.len();
        self.nest.loops.push(source_loop);
        self.loops.push(LiftedLoop { blocks: Some(blocks), depth, first, carried, ..LiftedLoop::default() });
        self.open_loops.push(index);
        self.forget_failures();
        let (domain, stays) = self.iterations(index, blocks, entered)?;
        self.forget_failures();
        self.walk_body(id, domain, &ExitTest { block: blocks.exiting, stays })?;
        self.open_loops.pop();
        if self.places.contains_key(&blocks.latch) {
            self.loops[index]
                .carried
                .clone()
                .into_iter()
                .for_each(|phi| self.record(Event::Carry(phi), blocks.latch));
        }
        self.loops[index].end = self.trace.events.len();
        Ok((index, blocks))
    }

    fn read_hints(&mut self, blocks: LoopBlocks) -> Result<(), Refusal> {
        let hints = &mut self.nest.hints;
        for (name, argument, _) in
            blocks.latch.terminator().metadata("llvm.loop").into_iter().flat_map(|id| id.loop_hints())
        {
            match (name.trim_start_matches("llvm.loop."), argument) {
                ("loopwright.done", _) => {
                    return Err(Cause::Done.because("loopwright has rebuilt this nest before"));
                }
                ("disable_nonforced", _) => {
                    return Err(Cause::Hint.because("a hint on a loop forbids transforms"));
                }
                ("vectorize.enable", Some(0)) | ("vectorize.width", Some(1)) => hints.no_vectors = true,
                ("unroll_and_jam.disable", _) => hints.no_jam = true,
                ("distribute.enable", Some(0)) => hints.no_distribution = true,
                ("interchange.enable", Some(0)) => hints.no_interchange = true,
                _ => {}
            }
        }
        Ok(())
    }

    fn induction(&mut self, phi: Value, id: LoopId, blocks: LoopBlocks) -> Option<Induction> {
        let start = self.symbol(phi.incoming_from(blocks.preheader)?)?;
        let step = self.step(phi.incoming_from(blocks.latch)?, phi, id)?;
        step.single()?;
        Some(Induction { phi, start, step })
    }

    /// What `value` adds to `phi`, if that is the same in every iteration. The step is marked exact where
    /// the additions do not wrap.
    fn step(&mut self, value: Value, phi: Value, id: LoopId) -> Option<Symbol> {
        if value == phi {
            return Some(Symbol::constant(0));
        }
        let (bits, mut op) = (self.width(value.ty())?, value.op().filter(|_| self.flow.defines(id, value))?);
        let mut sum = value;
        if op == Op::ExtractValue && value.extracted_field() == 0 {
            (op, _, sum) = checked_arithmetic(value)?;
        }
        self.solver.spend(20);
        self.deeper(|this| match op {
            _ if this.solver.is_exhausted() => None,
            Op::Add | Op::Sub => {
                let (so_far, added) = match this.step(sum.operand(0), phi, id) {
                    Some(so_far) => (so_far, sum.operand(1)),
                    None if op == Op::Add => (this.step(sum.operand(1), phi, id)?, sum.operand(0)),
                    None => return None,
                };
                let added = this.symbol(added)?;
                arithmetic(op, &so_far, &added, value.flags(), bits)
            }
            Op::BitCast => this.step(value.operand(0), phi, id),
            Op::Gep => {
                let so_far = this.step(value.operand(0), phi, id)?;
                let added = this.gep_offset(value, bits)?;
                so_far.zip(&added, |a, b| {
                    Some((
                        a.value.clone() + &b.value,
                        false,
                        a.is_unsigned && b.is_signed && value.flags().contains(Flags::INBOUNDS),
                    ))
                })
            }
            Op::Phi
                if value.block() != phi.block()
                    && value.block().and_then(|block| this.flow.loop_of(block)) == Some(id) =>
            {
                let steps: Vec<Symbol> =
                    value.incoming().map(|(input, _)| this.step(input, phi, id)).collect::<Option<_>>()?;
                let is_same =
                    steps.iter().all(|step| step.needs.is_empty() && step.single() == steps[0].single());
                steps[0].map(|case| is_same.then(|| (case.value.clone(), false, false)))
            }
            _ => None,
        })
    }

    /// Looking ahead into a loop fails on whatever the walk has not reached. Those failures must not stick.
    fn forget_failures(&mut self) {
        self.symbols.retain(|_, symbol| symbol.is_some());
        self.invariants.retain(|_, param| param.is_some());
    }

    fn choose_iterator(
        &mut self,
        inductions: &[Induction],
        blocks: LoopBlocks,
        entered: &Set,
    ) -> (SourceLoop, Vec<(System, Aff)>) {
        let name = ["i", "j", "k", "l", "m", "n", "o", "p"][self.open_loops.len()].to_owned();
        let is_index = |phi: Value| {
            let next = phi.incoming_from(blocks.latch).filter(|next| next.is_instruction());
            let mut users = [phi].into_iter().chain(next).flat_map(Value::users);
            users.any(|user| Some(user) != next && user != phi && !user.is(Op::ICmp))
        };
        let counters =
            inductions.iter().filter(|induction| !induction.phi.ty().is_pointer() && is_index(induction.phi));
        for counter in counters.sorted_by_key(|counter| counter.start.is_parametric()) {
            let Some(sign @ (1 | -1)) = counter.step.single().and_then(Poly::as_constant) else { continue };
            let cases = counter
                .start
                .cases
                .iter()
                .map(|case| Some((case.when.clone(), self.affine(&(&case.value * sign))?)));
            if let Some(first) = cases.collect() {
                self.assume(&counter.start.needs, entered);
                let own = display_name(counter.phi).and_then(|own| own.split('.').next().map(str::to_owned));
                let is_telling = |own: &String| {
                    own.len() < 8
                        && own.starts_with(char::is_alphabetic)
                        && self.open_loops.iter().all(|&l| self.nest.loops[l].name != *own)
                };
                return (
                    SourceLoop { name: own.filter(is_telling).unwrap_or(name), counts_down: sign < 0 },
                    first,
                );
            }
        }
        (SourceLoop { name, counts_down: false }, vec![(System::new(), Aff::default())])
    }

    fn induction_value(
        &self,
        induction: &Induction,
        iterator: Var,
        first: &[(System, Aff)],
    ) -> Option<Symbol> {
        let mut count = Symbol::default();
        for (when, start) in first {
            count.absorb(&Symbol::of((&(iterator - start)).into(), true, true), &vec![when.clone()]);
        }
        let advance = induction.step.zip(&count, |step, count| {
            Some((&step.value * &count.value, step.is_signed, step.is_unsigned))
        })?;
        induction.start.zip(&advance, |start, advance| {
            Some((
                start.value.clone() + &advance.value,
                start.is_signed && advance.is_signed,
                start.is_unsigned && advance.is_unsigned,
            ))
        })
    }

    /// The iterations in which the header runs, and those in which the exit test lets the loop go on.
    fn iterations(&mut self, index: usize, blocks: LoopBlocks, entered: &Set) -> Result<(Set, Set), Refusal> {
        let (solver, iterator, first) =
            (self.solver, Var::iter(self.loops[index].depth), self.loops[index].first.clone());
        let from_first = |side: fn(Aff) -> System| {
            let pieces = first.iter().map(|(when, start)| [when.clone(), side(iterator - start)].concat());
            solver.intersect(entered, &pieces.collect_vec())
        };
        let (onwards, at_first) = (from_first(|gap| vec![gap]), from_first(|gap| gap.is_zero().to_vec()));
        self.open_domain = onwards.clone();
        let unreadable = || {
            Cause::Bound.because(
                "a loop's exit test does not compare a counter with a limit that is fixed while it runs",
            )
        };
        let test = blocks.exiting.terminator().branch_condition().ok_or_else(unreadable)?;
        let stays_if = blocks.exiting.successors().next() != Some(blocks.exit);
        let Condition { holds, needs } =
            self.stay_condition(test, stays_if, iterator, &at_first).ok_or_else(unreadable)?;

        // Once the test has failed it must keep failing, or the domain would have holes.
        let stays = solver
            .coalesce(holds)
            .iter()
            .filter_map(|piece| self.without_lower_bounds(piece, iterator, &onwards).transpose())
            .collect::<Result<Set, ()>>()
            .map_err(|()| unreadable())?;
        let stayed: Set = stays
            .iter()
            .map(|piece| piece.iter().map(|c| c.replace(iterator, &(iterator - 1))).collect())
            .collect();
        let mut domain = solver.coalesce(solver.intersect(&onwards, &stayed));
        let lone_first = solver.subtract(&at_first, &stayed);
        if blocks.exiting == blocks.header && blocks.header != blocks.latch {
            domain.extend(lone_first);
        } else {
            // The body runs before the first test. A guard usually shows that it would have passed.
            self.assume(&[need(Reason::TripCount, Claim::Never, &System::new())], &lone_first);
        }
        self.assume(&needs, &domain);
        if domain.len() > MAX_PIECES {
            return Err(Cause::Limit.because("a loop's bounds make too many cases"));
        }
        let bounds = first.iter().map(|(_, start)| start).chain(stays.iter().flatten());
        let outer = |var| match var {
            Var::Iter(depth) => self.loops[self.open_loops[usize::from(depth)]].magnitude,
            _ => PARAM_LIMIT as f64,
        };
        let magnitude = bounds.map(|bound| Poly::from(bound).magnitude(outer)).fold(1.0, f64::max);
        if magnitude > ITERATOR_LIMIT {
            return Err(Cause::Limit.because("a loop's bounds have very large coefficients"));
        }
        self.loops[index].magnitude = magnitude;
        if let ([piece], [(_, start)]) = (&stays[..], &first[..])
            && let [limit] = &piece[..]
            && limit.coefficient(iterator) == -1
        {
            let end = limit.without(iterator) + 1;
            self.loops[index].last =
                vec![(vec![&end - start], end.clone()), (vec![(&end - start).negated()], start.clone())];
        }
        Ok((domain, stays))
    }

    /// `Ok(None)` for a piece that no iteration meets; an error for one that is not closed downwards or
    /// has no end.
    fn without_lower_bounds(
        &self,
        piece: &System,
        iterator: Var,
        onwards: &Set,
    ) -> Result<Option<System>, ()> {
        let (lower, rest): (System, System) =
            piece.iter().cloned().partition(|c| c.coefficient(iterator) > 0);
        let meets = self.solver.intersect(onwards, std::slice::from_ref(&rest));
        let is_closed = meets.iter().all(|met| lower.iter().all(|bound| self.solver.implies(met, bound)));
        if is_closed && rest.iter().any(|c| c.uses(iterator)) {
            return Ok(Some(rest));
        }
        if meets.is_empty() { Ok(None) } else { Err(()) }
    }

    /// Like `condition_that`, but reads `i != n` as `i < n`, assuming that the loop starts at or below `n`.
    fn stay_condition(
        &mut self,
        test: Value,
        truth: bool,
        iterator: Var,
        at_first: &Set,
    ) -> Option<Condition> {
        match Logic::of(test, truth) {
            Logic::Both([a, b]) => self.deeper(|this| {
                let first = this.stay_condition(a.0, a.1, iterator, at_first)?;
                Some(first.and(this.stay_condition(b.0, b.1, iterator, at_first)?, this.solver))
            }),
            Logic::Compare(Predicate::Ne, left, right) if self.invariant(test).is_none() => {
                let Symbol { cases, needs } = self.margin(Predicate::Ne, left, right)?;
                let mut holds = Set::new();
                for case in cases.iter().filter(|case| case.when.iter().all(|c| !c.uses(iterator))) {
                    let room = self.steps_left(&case.value, iterator, at_first)?;
                    self.assume(
                        &[need(Reason::TripCount, Claim::NonNegative((&room).into()), &case.when)],
                        at_first,
                    );
                    holds.push([case.when.clone(), vec![room - 1]].concat());
                }
                (holds.len() == cases.len()).then_some(Condition { holds, needs })
            }
            _ => self.condition_that(test, truth),
        }
    }

    /// How many iterations it takes for `gap` to become zero.
    fn steps_left(&mut self, gap: &Poly, iterator: Var, at_first: &Set) -> Option<Aff> {
        let step = gap.coefficient(iterator);
        let (whole, rest) = (-gap).divide(Some(&step).filter(|step| !step.is_zero())?, |a, b| a / b);
        let mut steps = self.affine(&whole)?;
        match step.as_constant() {
            _ if !rest.is_parametric() || !step.is_parametric() => return None,
            Some(_) if rest.is_zero() => {}
            Some(step) if rest.degree() > 0 && step.abs() < 1 << 32 => {
                let (numerator, divisor) = (&rest * step.signum(), step.abs() as i64);
                self.assume(
                    &[need(Reason::TripCount, Claim::Multiple(numerator.clone(), divisor), &System::new())],
                    at_first,
                );
                steps = steps + self.lessons.params.derive(numerator, divisor);
            }
            None if rest.is_zero() => {
                let moves = &step * step.leading().1.signum() + -1;
                self.assume(&[need(Reason::TripCount, Claim::NonNegative(moves), &System::new())], at_first);
            }
            _ => return None,
        }
        Some(steps)
    }

    /// What a value of the loop at `index` is when the loop has ended.
    pub(super) fn final_value(&self, inside: &Symbol, index: usize) -> Option<Symbol> {
        let LiftedLoop { depth, last, .. } = &self.loops[index];
        let iterator = Var::iter(*depth);
        let moves = inside
            .cases
            .iter()
            .any(|case| case.value.uses(iterator) || case.when.iter().any(|c| c.uses(iterator)));
        if !moves && inside.needs.is_empty() {
            return Some(inside.clone());
        }
        let mut after = Symbol::default();
        for (when, value) in last {
            let mut there = inside.map(|c| {
                Some((
                    c.value.substitute(|var| (var == iterator).then(|| value.into())),
                    c.is_signed,
                    c.is_unsigned,
                ))
            })?;
            there
                .cases
                .iter_mut()
                .flat_map(|case| &mut case.when)
                .for_each(|c| *c = c.replace(iterator, value));
            there.needs = inside.needs.iter().map(|need| substitute(need, iterator, value)).collect();
            after.absorb(&there, &vec![when.clone()]);
        }
        Some(after).filter(|_| !last.is_empty())
    }
}
