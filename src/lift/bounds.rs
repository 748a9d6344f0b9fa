//! Reads a loop's exit tests as the iterations that they allow, and finds what holds when it has ended.

use super::conditions::{Condition, Logic};
use super::symbolic::{Symbol, need};
use super::{Lifter, LoopBlocks, MAX_PIECES, induction::LiftedLoop};
use crate::affine::{Aff, Poly, Set, System, Var};
use crate::ir::{Block, Predicate, Value};
use crate::nest::{Assumption, Cause, Claim, ITERATOR_LIMIT, PARAM_LIMIT, Reason, Refusal};
use itertools::Itertools;

/// A branch by which a loop ends when its iterator has gone far enough.
pub struct ExitTest {
    pub block: Block,
    pub target: Block,
    /// Where the loop goes on. Once the test has failed it keeps failing, so domains have no holes.
    pub stays: Set,
    needs: Vec<Assumption>,
}

/// A loop's iterations before its end is known.
struct Unbounded {
    iterator: Var,
    first: Set,
    onwards: Set,
}

impl Lifter<'_> {
    /// The iterations in which the header runs, and the tests that end them: the main one, then each
    /// of the `breaks` that tests a counter.
    pub(super) fn iterations(
        &mut self,
        index: usize,
        blocks: LoopBlocks,
        breaks: &[(Block, Block)],
        entered: &Set,
    ) -> Result<(Set, Vec<ExitTest>), Refusal> {
        let (solver, iterator) = (self.solver, Var::iter(self.loops[index].depth));
        let starts = self.loops[index].first.clone();
        let from_first = |side: fn(Aff) -> System| {
            let pieces = starts.iter().map(|(when, start)| [when.clone(), side(iterator - start)].concat());
            solver.intersect(entered, &pieces.collect_vec())
        };
        let all = Unbounded {
            iterator,
            first: from_first(|gap| gap.is_zero().to_vec()),
            onwards: from_first(|gap| vec![gap]),
        };
        self.open_domain = all.onwards.clone();
        let main = self.exit_test((blocks.exiting, blocks.exit), &all).ok_or_else(|| {
            Cause::Bound.because(
                "a loop's exit test does not compare a counter with a limit that is fixed while it runs",
            )
        })?;
        let mut tests = vec![main];
        tests.extend(breaks.iter().filter_map(|&edge| self.exit_test(edge, &all)));

        let stays = tests[1..].iter().fold(tests[0].stays.clone(), |set, t| solver.intersect(&set, &t.stays));
        let a_step_ago =
            |piece: &System| piece.iter().map(|c| c.replace(iterator, &(iterator - 1))).collect();
        let stayed: Set = stays.iter().map(a_step_ago).collect();
        let mut domain = solver.coalesce(solver.intersect(&all.onwards, &stayed));
        let lone_first = solver.subtract(&all.first, &stayed);
        if blocks.exiting == blocks.header && blocks.header != blocks.latch {
            domain.extend(lone_first);
        } else {
            // The body runs before the first test. A guard usually shows that it would have passed.
            self.assume(&[need(Reason::TripCount, Claim::Never, &System::new())], &lone_first);
        }
        tests.iter().for_each(|test| self.assume(&test.needs, &domain));
        if domain.len() > MAX_PIECES {
            return Err(Cause::Limit.because("a loop's bounds make too many cases"));
        }
        let bounds = starts.iter().map(|(_, start)| start).chain(stays.iter().flatten());
        self.loops[index].magnitude = bounds.map(|bound| self.magnitude(&bound.into())).fold(1.0, f64::max);
        if self.loops[index].magnitude > ITERATOR_LIMIT {
            return Err(Cause::Limit.because("a loop's bounds have very large coefficients"));
        }
        if let ([_], [piece], [(_, start)]) = (&tests[..], &stays[..], &starts[..])
            && let [limit] = &piece[..]
            && limit.coefficient(iterator) == -1
        {
            let end = limit.without(iterator) + 1;
            self.loops[index].last =
                vec![(vec![&end - start], end.clone()), (vec![(&end - start).negated()], start.clone())];
        }
        Ok((domain, tests))
    }

    /// A bound on the absolute value, inside the open loops.
    pub(super) fn magnitude(&self, value: &Poly) -> f64 {
        value.magnitude(|var| match var {
            Var::Iter(depth) => {
                self.open_loops.get(usize::from(depth)).map_or(ITERATOR_LIMIT, |&l| self.loops[l].magnitude)
            }
            _ => PARAM_LIMIT as f64,
        })
    }

    fn exit_test(&mut self, (block, target): (Block, Block), all: &Unbounded) -> Option<ExitTest> {
        let (test, stays_if) = (block.terminator().branch_condition()?, block.successors().next()? != target);
        let Condition { holds, needs } = self.stay_condition(test, stays_if, all.iterator, &all.first)?;
        let mut stays = Set::new();
        for piece in self.solver.coalesce(holds) {
            let (lower, rest): (System, System) =
                piece.into_iter().partition(|c| c.coefficient(all.iterator) > 0);
            let meets = self.solver.intersect(&all.onwards, std::slice::from_ref(&rest));
            let is_closed = meets.iter().all(|met| lower.iter().all(|bound| self.solver.implies(met, bound)));
            if is_closed && rest.iter().any(|c| c.uses(all.iterator)) {
                stays.push(rest);
            } else if !meets.is_empty() {
                return None;
            }
        }
        Some(ExitTest { block, target, stays, needs })
    }

    /// The iterations of the outer loops in which this test is the one that ends its loop.
    pub(super) fn ends_by(&self, test: &ExitTest) -> Result<Set, Refusal> {
        let Some(place) = self.places.get(&test.block) else { return Ok(Set::new()) };
        let iterator = Var::iter(place.loops.len() - 1);
        let leaving = self.solver.subtract(&place.domain, &test.stays);
        let outer = leaving.iter().filter(|piece| !self.solver.is_empty(*piece));
        (outer.map(|piece| self.solver.project_exactly(piece, |var| var != iterator)).collect::<Option<_>>())
            .map(|set| self.solver.coalesce(set))
            .ok_or_else(|| Cause::Exit.because("it is not clear which of a loop's exits is taken first"))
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
            after.absorb(&inside.at(iterator, value), &vec![when.clone()]);
        }
        Some(after).filter(|_| !last.is_empty())
    }
}
