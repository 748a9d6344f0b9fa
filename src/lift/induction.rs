//! Reads one loop: its hints, its inductions and its iterator.
//!
//! The iterator is the source's own counter where one steps by 1 (negated for -1), so that
//! `for j in i+1..n` keeps its `j`. Otherwise it counts iterations from 0.

use super::bounds::ExitTest;
use super::integers::checked_arithmetic;
use super::params::display_name;
use super::symbolic::{Symbol, arithmetic};
use super::walk::Event;
use super::{Lifter, LoopBlocks, MAX_DEPTH};
use crate::affine::{Aff, Poly, Set, System, Var};
use crate::analysis::loops::LoopId;
use crate::ir::{Flags, LEFTOVER_HINT, Op, REBUILT_HINT, Value};
use crate::nest::{Cause, Refusal, SourceLoop};
use itertools::Itertools;
use std::rc::Rc;

#[derive(Default)]
pub struct LiftedLoop {
    pub blocks: Option<LoopBlocks>,
    pub depth: usize,
    /// The iterator's first value, by cases.
    pub first: Vec<(System, Aff)>,
    /// Its value when the exit is taken, by cases; empty if that is not affine.
    pub last: Vec<(System, Aff)>,
    /// The header phis that carry data.
    pub carried: Vec<Value>,
    /// The position in the trace just past the loop.
    pub end: usize,
    /// A bound on the iterator's absolute value.
    pub magnitude: f64,
}

pub struct Induction {
    pub phi: Value,
    pub start: Rc<Symbol>,
    pub step: Symbol,
}

impl Lifter<'_> {
    /// Returns the loop's index, and the tests that end it.
    pub(super) fn read_loop(&mut self, id: LoopId, entered: &Set) -> Result<(usize, Vec<ExitTest>), Refusal> {
        let (blocks, depth) = (LoopBlocks::of(self.flow, id)?, self.open_loops.len());
        if depth == MAX_DEPTH {
            return Err(Cause::Limit.because(format!("the loops are nested more than {MAX_DEPTH} deep")));
        }
        self.read_hints(blocks)?;
        (self.latest_loop, self.open_domain) = (Some(id), entered.clone());
        let inductions = blocks.header.phis().filter_map(|phi| self.induction(phi, id, blocks)).collect_vec();
        let (source_loop, first) = self.choose_iterator(&inductions, blocks, entered);
        let index = self.loops.len();
        self.nest.loops.push(source_loop);
        self.loops.push(LiftedLoop { blocks: Some(blocks), depth, first, ..LiftedLoop::default() });
        self.open_loops.push(index);
        for induction in &inductions {
            self.define(induction.phi, self.induction_value(induction, index));
        }
        self.forget_failures();
        let running = self.read_running_counters(id, index, blocks);
        self.forget_failures();
        let (domain, tests) = self.iterations(index, blocks, &blocks.breaks(self.flow, id), entered)?;
        self.forget_failures();
        let carried = blocks.header.phis().filter(|&phi| self.symbol(phi).is_none()).collect_vec();
        self.forget_failures();
        self.walk_body(id, domain, &tests)?;
        self.settle_running_counters(&running, blocks)?;
        self.open_loops.pop();
        if self.places.contains_key(&blocks.latch) {
            carried.iter().for_each(|&phi| self.record(Event::Carry(phi), blocks.latch));
        }
        (self.loops[index].carried, self.loops[index].end) = (carried, self.trace.events.len());
        Ok((index, tests))
    }

    /// Gives a header phi its value.
    pub(super) fn define(&mut self, phi: Value, symbol: Option<Symbol>) {
        let symbol = symbol.and_then(|symbol| self.pruned(symbol, phi));
        self.symbols.insert(phi, symbol.map(Rc::new));
    }

    fn read_hints(&mut self, blocks: LoopBlocks) -> Result<(), Refusal> {
        let hints = &mut self.nest.hints;
        for (name, argument, _) in
            blocks.latch.terminator().metadata("llvm.loop").into_iter().flat_map(|id| id.loop_hints())
        {
            match (name.trim_start_matches("llvm.loop."), argument) {
                (REBUILT_HINT, _) => {
                    return Err(Cause::Done.because("loopwright has rebuilt this nest before"));
                }
                (LEFTOVER_HINT, _) => {
                    return Err(Cause::Leftover.because(
                        "a time loop runs only the last few steps, which loop-unswap has left over",
                    ));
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
    pub(super) fn forget_failures(&mut self) {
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
        let runs_on = |phi: Value| phi.incoming().any(|(start, _)| self.is_running_counter(start));
        let is_counter = |phi: Value| !phi.ty().is_pointer() && is_index(phi) && !runs_on(phi);
        let counters = inductions.iter().filter(|induction| is_counter(induction.phi));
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
                        && !own.starts_with("indvar")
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

    pub(super) fn induction_value(&self, induction: &Induction, index: usize) -> Option<Symbol> {
        let (iterator, first) = (Var::iter(self.loops[index].depth), &self.loops[index].first);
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
}
