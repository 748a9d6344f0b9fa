//! Loops and branches, with the phis for whatever changes in them.

use super::{Emitter, Slot};
use crate::ir::{Block, Flags, Op, Predicate, REBUILT_HINT, Value};
use crate::lift::LoopBlocks;
use crate::lower::{Code, CodeLoop, PrivateHome, Written};
use indexmap::IndexMap;
use itertools::Itertools;

/// The slots as they stand at the end of a block.
type Exit = (IndexMap<Slot, Value>, Block);

impl Emitter<'_> {
    pub(super) fn new_block(&self, name: impl AsRef<[u8]>) -> Block {
        self.lifted.region.exit.new_before(name)
    }

    /// Goes on in `block`, which is placed next so that the function reads from top to bottom.
    pub(super) fn enter(&self, block: Block) {
        block.move_after(self.builder.block());
        self.builder.position_at_end(block);
    }

    pub(super) fn sequence(&mut self, code: &[Code]) {
        for step in code {
            match step {
                Code::Loop(inner) => self.counted_loop(inner),
                Code::If { tests, then, otherwise } => {
                    let holds = self.all_hold(tests);
                    let otherwise =
                        Some(|this: &mut Self| this.sequence(otherwise)).filter(|_| !otherwise.is_empty());
                    self.branch(holds, "", |this| this.sequence(then), otherwise);
                }
                Code::Set(var, value) => {
                    let value = self.expr(value);
                    self.slots.insert(Slot::Local(*var), value);
                }
                Code::Repeat { body, again } => {
                    self.repeat("", |this| {
                        this.sequence(body);
                        this.all_hold(&[again.negated()])
                    });
                }
                Code::Run(run) => self.run(run),
                Code::Copy(pairs) => {
                    let values = pairs.iter().map(|(from, _)| self.read(from, None)).collect_vec();
                    pairs.iter().zip(values).for_each(|((_, to), value)| self.write(to, value, None));
                }
                Code::Private { array, home, body } => self.private(*array, home, body),
            }
        }
    }

    fn private(&mut self, array: usize, home: &PrivateHome, body: &[Code]) {
        let outer = self.held.len();
        match home {
            PrivateHome::Registers(cells) => {
                // Not `undef`: LLVM 14 vectorises a conditional last value by comparing it with its first.
                for cell in cells {
                    self.slots.insert(Slot::Cell(self.held.len()), self.cell_type(cell).zero());
                    self.held.push(cell.clone());
                }
            }
            PrivateHome::Scratch(offset) => {
                let space = self.scratch.expect("scratch space for a buffer");
                self.bases.insert(
                    array,
                    self.builder.offset(self.module.int_type(8), space, self.constant(*offset)),
                );
            }
        }
        self.dominated(|this| this.sequence(body));
        self.finals.extend(self.slots.get(&Slot::Cell(outer)).map(|&last| (array, last)));
        self.release(outer);
    }

    /// Forgets the held cells from this position on.
    fn release(&mut self, first: usize) {
        self.held.truncate(first);
        self.slots.retain(|slot, _| !matches!(slot, Slot::Cell(at) | Slot::Written(at) if *at >= first));
    }

    /// Emits code whose values are not to be reused after it.
    fn dominated<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.known.len();
        let result = body(self);
        self.known.truncate(known);
        result
    }

    pub(super) fn branch(
        &mut self,
        condition: Value,
        name: impl AsRef<[u8]>,
        then: impl FnOnce(&mut Self),
        otherwise: Option<impl FnOnce(&mut Self)>,
    ) {
        let (first, join, before) = (self.new_block(name), self.new_block(""), self.slots.clone());
        let second = otherwise.as_ref().map(|_| self.new_block(""));
        let skipped = (before.clone(), self.builder.block());
        self.builder.branch(condition, first, second.unwrap_or(join));
        let taken = self.arm(first, join, then);
        self.slots = before;
        let other =
            second.zip(otherwise).map_or(skipped, |(second, otherwise)| self.arm(second, join, otherwise));
        self.enter(join);
        self.slots.clear();
        for (slot, &value) in &taken.0 {
            let Some(&rival) = other.0.get(slot) else { continue };
            let merged = if value == rival {
                value
            } else {
                self.builder.phi_of(&[(value, taken.1), (rival, other.1)])
            };
            self.slots.insert(*slot, merged);
        }
    }

    fn arm(&mut self, block: Block, join: Block, body: impl FnOnce(&mut Self)) -> Exit {
        self.enter(block);
        self.dominated(body);
        self.builder.jump(join);
        (self.slots.clone(), self.builder.block())
    }

    /// `value` where `condition` holds; `body` computes it there and nowhere else.
    pub(super) fn only_when(
        &mut self,
        condition: Value,
        otherwise: Value,
        body: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let slot = Slot::Guarded(self.slots.len());
        self.slots.insert(slot, otherwise);
        let compute = |this: &mut Self| {
            let value = body(this);
            this.slots.insert(slot, value);
        };
        self.branch(condition, "", compute, None::<fn(&mut Self)>);
        self.slots.shift_remove(&slot).unwrap_or(otherwise)
    }

    /// Runs `body` until the truth that it returns holds. Returns the latch.
    fn repeat(&mut self, name: impl AsRef<[u8]>, body: impl FnOnce(&mut Self) -> Value) -> Block {
        let (header, exit, before) = (self.new_block(name), self.new_block(""), self.slots.clone());
        let preheader = self.builder.block();
        self.builder.jump(header);
        self.enter(header);
        self.slots.values_mut().for_each(|value| *value = self.builder.phi_of(&[(*value, preheader)]));
        let phis = self.slots.clone();
        let is_done = self.dominated(body);
        let latch = self.builder.block();
        self.builder.branch(is_done, exit, header);
        self.slots.retain(|slot, _| phis.contains_key(slot));
        for (slot, &phi) in &phis {
            phi.add_incoming(self.slots[slot], latch);
        }
        for (slot, &phi) in &phis {
            if phi.incoming_from(latch) == Some(phi) {
                self.slots
                    .values_mut()
                    .filter(|value| **value == phi)
                    .for_each(|value| *value = before[slot]);
                phi.replace_with(before[slot]);
            }
        }
        self.enter(exit);
        latch
    }

    fn counted_loop(&mut self, inner: &CodeLoop) {
        let blocks = |index: usize| self.lifted.loops[index];
        let sources = inner.sources.and_then(|(first, last)| blocks(first).zip(blocks(last)));
        if let Some((first, _)) = sources {
            self.builder.set_location(first.exiting.terminator().location());
        }
        let (from, to) = (self.expr(&inner.from), self.expr(&inner.to));
        // LLVM spends long on the minima and quotients in an end, and has nothing left to gain from them.
        let to = if to.as_int().is_none() { self.builder.freeze(to) } else { to };
        if inner.is_entered {
            return self.iterate(inner, (from, to), sources);
        }
        let (runs, name) = (
            self.builder.icmp(Predicate::Sle, from, to),
            self.name(sources.map(|(first, _)| first.preheader)),
        );
        self.branch(runs, name, |this| this.iterate(inner, (from, to), sources), None::<fn(&mut Self)>);
    }

    /// A source block's name, for the first new block that asks, or for each beside a fallback.
    fn name(&mut self, source: Option<Block>) -> Vec<u8> {
        source.and_then(|source| self.names.get(&source)).cloned().unwrap_or_default()
    }

    fn iterate(
        &mut self,
        inner: &CodeLoop,
        (from, to): (Value, Value),
        sources: Option<(LoopBlocks, LoopBlocks)>,
    ) {
        let outer = self.held.len();
        let held = inner
            .held
            .iter()
            .filter(|held| !self.held.iter().any(|cell| cell.is_same(&held.cell)))
            .collect_vec();
        for held in &held {
            let (value, position) = (self.read(&held.cell, None), self.held.len());
            self.slots.insert(Slot::Cell(position), value);
            if held.written == Written::Sometimes {
                self.slots.insert(
                    Slot::Written(position),
                    self.widened(self.module.int_type(1), held.cell.lanes).zero(),
                );
            }
            self.held.push(held.cell.clone());
        }
        let (preheader, name) = (self.builder.block(), self.name(sources.map(|(first, _)| first.header)));
        let latch = self.repeat(name, |this| {
            let (header, counter) = (this.builder.block(), this.builder.phi_of(&[(from, preheader)]));
            this.integers.insert(inner.var, counter);
            this.sequence(&inner.body);
            if let Some((_, last)) = sources {
                this.builder.set_location(last.latch.terminator().location());
            }
            if this.builder.block() != header {
                let name = this.name(sources.map(|(_, last)| last.latch));
                this.builder.block().set_name(name);
            }
            let next =
                this.builder.with_flags(this.binary(Op::Add, counter, this.constant(inner.step)), Flags::NSW);
            counter.add_incoming(next, this.builder.block());
            this.builder.icmp(Predicate::Sgt, next, to)
        });
        let mut hints = vec![(REBUILT_HINT, None)];
        if inner.is_final {
            let is_short =
                from.as_int().zip(to.as_int()).is_some_and(|(from, to)| to - from < 8 * inner.step);
            hints.extend([("llvm.loop.isvectorized", Some(1)), ("llvm.loop.unroll.runtime.disable", None)]);
            hints.extend((!is_short).then_some(("llvm.loop.unroll.disable", None)));
        } else if inner.holds_uneven_loop() {
            // LLVM would unroll this loop, then each copy of that one, into a block that its back end chokes on.
            hints.push(("llvm.loop.unroll.disable", None));
        }
        latch.add_loop_hints(&hints);
        let name = self.name(sources.map(|(_, last)| last.exit));
        self.builder.block().set_name(name);
        // Were this taken from the counter, LLVM would keep the next loop's addresses up to date in this one.
        if let Some(cursor) = inner.resumes {
            let (step, length) = (self.constant(inner.step), self.binary(Op::Sub, to, from));
            let last = self.binary(Op::Sub, to, self.binary(Op::URem, length, step));
            self.slots.insert(Slot::Local(cursor), self.binary(Op::Add, last, step));
        }
        let written = held.iter().zip(outer..).filter(|(held, _)| held.written != Written::Never);
        let stores = written
            .map(|(held, at)| {
                (held, self.slots[&Slot::Cell(at)], self.slots.get(&Slot::Written(at)).copied())
            })
            .collect_vec();
        self.release(outer);
        stores.into_iter().for_each(|(held, value, mask)| self.write(&held.cell, value, mask));
    }
}
