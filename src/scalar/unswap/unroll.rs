//! Puts a loop over whole periods ahead of the source loop.

use super::Unrolling;
use crate::analysis::Flow;
use crate::ir::{Block, Builder, Flags, LEFTOVER_HINT, Op, Predicate, Value};
use crate::scalar::copying::copy_or_fold;
use itertools::Itertools;
use rustc_hash::FxHashMap;

impl Unrolling {
    pub(super) fn apply(&self, flow: &Flow) {
        let Unrolling { preheader, latch, rounds, .. } = *self;
        let header = flow.loops[self.id].header;
        let [top, first, rest] =
            [".round", ".first", ".rest"].map(|end| header.new_before(header.name_with(end)));
        preheader.redirect(header, top);
        let builder = Builder::before(self.exiting.terminator());
        builder.position_at_end(top);
        let counter = builder.phi_of(&[(rounds.ty().zero(), preheader)]).named("round");
        let starts = header.phis().map(|phi| {
            let start = phi.incoming_from(preheader).expect("an entry for each predecessor");
            (phi, if self.cyclic.contains(&phi) { start } else { builder.phi_of(&[(start, preheader)]) })
        });
        let starts = starts.collect_vec();
        builder.branch(builder.icmp(Predicate::Slt, counter, rounds), first, rest);

        let (mut from, mut values) = (first, starts.clone());
        for step in 0..self.period {
            let to = rest.new_before(header.name_with(".next"));
            values = self.copy_body(flow, step, values, (from, to));
            from = to;
        }
        builder.position_at_end(from);
        let next = builder.binary(Op::Add, counter, rounds.ty().constant(1));
        counter.add_incoming(builder.with_flags(next, Flags::NSW | Flags::NUW), from);
        builder.jump(top);
        builder.position_at_end(rest);
        builder.jump(header);

        let changing = starts.iter().zip(values).filter(|((phi, _), _)| !self.cyclic.contains(phi));
        changing.for_each(|((_, start), (_, last))| start.add_incoming(last, from));
        for (phi, start) in starts {
            let next = phi.incoming_from(latch).expect("an entry for each predecessor");
            phi.with_incoming(&[(start, rest), (next, latch)]);
        }
        latch.add_loop_hints(&[(LEFTOVER_HINT, None)]);
    }

    /// Puts one iteration between two empty blocks. Takes the header phis' values, and gives their next ones.
    fn copy_body(
        &self,
        flow: &Flow,
        step: usize,
        starts: Vec<(Value, Value)>,
        (from, to): (Block, Block),
    ) -> Vec<(Value, Value)> {
        let (header, sources) = (flow.loops[self.id].header, &flow.loops[self.id].blocks);
        let copy_of =
            |&block: &Block| (block, if block == header { from } else { to.new_before(block.name_bytes()) });
        let blocks: FxHashMap<Block, Block> = sources.iter().map(copy_of).collect();
        let mut values: FxHashMap<Value, Value> = starts.into_iter().collect();
        // A scope that starts in the body would come to span the steps, whose buffers do overlap.
        let has_scopes = flow.instructions(self.id).any(Value::declares_alias_scope);
        let builder = Builder::before(header.first());
        for &block in sources {
            builder.position_at_end(blocks[&block]);
            for original in
                block.instructions().filter(|at| !at.is_debug_marker() && !at.declares_alias_scope())
            {
                let copy = match self.remainders.get(&original) {
                    Some(each) => original.ty().constant(each[step % each.len()]),
                    None if original.is(Op::Phi) && block == header => continue,
                    None if original.is(Op::Phi) => builder.phi(original.ty()).named(original.name_bytes()),
                    None => {
                        let operands = original.operands().map(|old| *values.get(&old).unwrap_or(&old));
                        copy_or_fold(&builder, original, &operands.collect_vec(), original.name_bytes())
                    }
                };
                if has_scopes && copy.block() == Some(blocks[&block]) {
                    copy.leave_alias_scopes();
                }
                values.insert(original, copy);
            }
        }

        let value = |old: Value| *values.get(&old).unwrap_or(&old);
        for &block in sources {
            let copy = blocks[&block];
            for phi in block.phis().filter(|_| block != header) {
                phi.incoming()
                    .for_each(|(input, from)| values[&phi].add_incoming(value(input), blocks[&from]));
            }
            for (index, target) in block.successors().enumerate() {
                match blocks.get(&target) {
                    Some(&inside) => {
                        copy.terminator().set_successor(index, if target == header { to } else { inside })
                    }
                    None if block == self.exiting => {}
                    None => target.phis().for_each(|phi| {
                        phi.add_incoming(
                            value(phi.incoming_from(block).expect("an entry for each predecessor")),
                            copy,
                        )
                    }),
                }
            }
        }
        blocks[&self.latch].terminator().set_metadata("llvm.loop", None);
        let (test, stays_at) =
            (blocks[&self.exiting], self.exiting.successors().position(|to| blocks.contains_key(&to)));
        let onwards = stays_at.and_then(|at| test.successors().nth(at)).expect("a way to stay in the loop");
        Builder::before(test.terminator()).jump(onwards);
        test.terminator().erase();
        header.phis().filter_map(|phi| Some((phi, value(phi.incoming_from(self.latch)?)))).collect()
    }
}
