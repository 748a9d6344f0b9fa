//! Counters whose step does not show in their own update.
//!
//! ```text
//! for i { for j in 0..m { *p++ = .. } }          p runs on through an inner loop: p0 + m*i
//! for (i = 1, next = 2; ..; i = next++)          i follows another counter:       next - 1
//! ```
//!
//! For the first kind, one attempt reads the body with a parameter in the counter's place and learns the
//! step from the value at the latch. The next attempt takes that step on trust, and confirms it there.

use super::induction::Induction;
use super::symbolic::{Case, Symbol, need};
use super::{Lifter, LoopBlocks};
use crate::affine::{Poly, Set, System, Var};
use crate::analysis::loops::LoopId;
use crate::ir::{Op, Value};
use crate::nest::{Claim, Reason, Refusal};
use indexmap::IndexSet;
use itertools::Itertools;

impl Lifter<'_> {
    /// Also true of an extension of one.
    pub(super) fn is_running_counter(&self, value: Value) -> bool {
        let value = if value.is(Op::SExt) || value.is(Op::ZExt) { value.operand(0) } else { value };
        self.probes.contains_key(&value) || self.lessons.steps.get(&value).is_some_and(Option::is_some)
    }

    /// Defines the header phis that are counters of either kind. Returns those that await `settle`.
    pub(super) fn read_running_counters(
        &mut self,
        id: LoopId,
        index: usize,
        blocks: LoopBlocks,
    ) -> Vec<Value> {
        for phi in blocks.header.phis() {
            let ends = phi.incoming_from(blocks.preheader).zip(phi.incoming_from(blocks.latch));
            let Some((start, next)) = ends.filter(|_| self.symbol(phi).is_none()) else { continue };
            let Some(start) = self.symbol(start) else { continue };
            let symbol = match self.lessons.steps.get(&phi).cloned() {
                Some(step) => {
                    step.and_then(|step| self.induction_value(&Induction { phi, start, step }, index))
                }
                None if self.only_advances(phi, next, id) => {
                    let (param, is_pointer) = (self.lessons.params.stand_in(phi), phi.ty().is_pointer());
                    self.probes.insert(phi, param);
                    Some(Symbol::of(param.into(), !is_pointer, is_pointer))
                }
                None => (self.inclusive(phi, index, blocks))
                    .or_else(|| self.symbol(next).and_then(|next| self.follower(&start, &next, index))),
            };
            self.define(phi, symbol);
        }
        blocks.header.phis().filter(|&phi| self.is_running_counter(phi)).collect()
    }

    /// Whether `next` is `phi` plus things other than data, on every path.
    fn only_advances(&mut self, phi: Value, next: Value, id: LoopId) -> bool {
        let (mut chain, mut visited) = (IndexSet::from([phi, next]), 1);
        while let Some(&value) = chain.get_index(visited) {
            visited += 1;
            match value.op().filter(|_| self.flow.defines(id, value)) {
                Some(Op::Phi) if value.block() != phi.block() => {
                    chain.extend(value.incoming().map(|(input, _)| input));
                }
                Some(Op::Gep | Op::BitCast | Op::Trunc | Op::SExt | Op::ZExt) => {
                    chain.extend([value.operand(0)])
                }
                Some(Op::Add | Op::Sub) if self.symbol(value.operand(1)).is_some() => {
                    chain.extend([value.operand(0)]);
                }
                Some(Op::Add) if self.symbol(value.operand(0)).is_some() => chain.extend([value.operand(1)]),
                _ => return false,
            }
        }
        true
    }

    /// `next` as it was an iteration ago, if that formula also gives `start`.
    fn follower(&self, start: &Symbol, next: &Symbol, index: usize) -> Option<Symbol> {
        let (iterator, [(_, first)]) = (Var::iter(self.loops[index].depth), &self.loops[index].first[..])
        else {
            return None;
        };
        let (previous, mut symbol) = (next.at(iterator, &(iterator - 1)), Symbol::default());
        if previous.at(iterator, first).single()? != start.single()? {
            return None;
        }
        symbol.absorb(start, &vec![vec![first - iterator]]);
        symbol.absorb(&previous, &vec![vec![iterator - first - 1]]);
        let (value, cases) = (previous.single()?.clone(), &symbol.cases);
        let whole = Symbol::of(value, cases.iter().all(|c| c.is_signed), cases.iter().all(|c| c.is_unsigned));
        Some(Symbol { needs: symbol.needs, ..whole })
    }

    /// Learns or confirms each counter's step, now that the loop's body is read.
    pub(super) fn settle_running_counters(
        &mut self,
        phis: &[Value],
        blocks: LoopBlocks,
    ) -> Result<(), Refusal> {
        let mut outcome = Ok(());
        for &phi in phis {
            let domain = self.places.get(&blocks.latch).map_or(Set::new(), |latch| latch.domain.clone());
            let steps = self.steps_taken(phi, blocks);
            let lesson = match (steps, self.lessons.steps.get(&phi).cloned().flatten()) {
                (Some(steps), None) => self.usual_step(&steps, &domain),
                (Some(steps), Some(expected)) if self.confirm_step(&steps, &expected.cases[0], &domain) => {
                    continue;
                }
                _ => None,
            };
            self.lessons.steps.insert(phi, lesson);
            outcome = Err(self.lessons.start_again());
        }
        outcome
    }

    /// What the latch's value is ahead of the header's, marked exact where the former is.
    fn steps_taken(&mut self, phi: Value, blocks: LoopBlocks) -> Option<Symbol> {
        let (now, next) = (self.symbol(phi)?, self.symbol(phi.incoming_from(blocks.latch)?)?);
        next.zip(&now, |next, now| Some((next.value.clone() - &now.value, next.is_signed, next.is_unsigned)))
    }

    /// The step when the inner loops run, if the parameters alone decide whether another is taken.
    fn usual_step(&self, steps: &Symbol, domain: &Set) -> Option<Symbol> {
        let usual =
            &steps.cases.iter().map(|c| &c.value).max_by_key(|step| (step.degree(), !step.is_zero()))?;
        let (same, others): (Vec<_>, Vec<_>) = steps.cases.iter().partition(|case| case.value == **usual);
        let sizes = |cases: &[&Case]| {
            let points = self.solver.intersect(domain, &cases.iter().map(|c| c.when.clone()).collect_vec());
            points.iter().filter_map(|piece| self.solver.project(piece, Var::is_param)).collect_vec()
        };
        let is_fixed = usual.is_parametric() && !self.probes.values().any(|&probe| usual.uses(probe));
        (is_fixed && self.solver.intersect(&sizes(&same), &sizes(&others)).is_empty()).then(|| {
            Symbol::of(
                Poly::clone(usual),
                same.iter().all(|c| c.is_signed),
                same.iter().all(|c| c.is_unsigned),
            )
        })
    }

    /// Assumes that no other step is taken. False if the expected one never is.
    fn confirm_step(&mut self, steps: &Symbol, expected: &Case, domain: &Set) -> bool {
        let (same, others): (Vec<_>, Vec<_>) =
            steps.cases.iter().partition(|case| case.value == expected.value);
        let never = |when: &System| need(Reason::TripCount, Claim::Never, when);
        self.assume(&others.iter().map(|case| never(&case.when)).collect_vec(), domain);
        self.assume(&steps.needs, domain);
        let is_as_exact =
            |c: &&Case| c.is_signed >= expected.is_signed && c.is_unsigned >= expected.is_unsigned;
        !same.is_empty() && same.iter().all(is_as_exact)
    }
}
