//! Editing control flow while keeping phis in step.
//!
//! The C API cannot remove or rename a phi's entry, so such a phi is rebuilt, which ends its handle.

use super::{Block, Builder, Op, Value};
use rustc_hash::FxHashMap;

/// Predecessors that are to reach a block through one new block, and what to append to its name.
pub struct Detour {
    pub from: Vec<Block>,
    pub suffix: &'static str,
}

impl Value {
    /// Replaces a phi by one with these entries, or by `undef` if there are none: an empty phi is invalid.
    pub fn with_incoming(self, entries: &[(Value, Block)]) {
        if entries.is_empty() {
            return self.replace_with(self.ty().undef());
        }
        let name = self.name_bytes();
        let rebuilt = Builder::before(self).phi_of(entries);
        self.replace_with(rebuilt);
        rebuilt.set_name(&name);
    }

    /// Replaces all uses of an instruction, and erases it.
    pub fn replace_with(self, new: Value) {
        self.replace_all_uses_with(new);
        self.erase();
    }

    /// Each operand of an instruction with the block that needs it, which for a phi is the predecessor.
    pub fn operand_uses(self) -> impl Iterator<Item = (usize, Value, Block)> {
        let own = self.block().expect("a placed instruction");
        let mut sources = self.is(Op::Phi).then(|| self.incoming());
        self.operands().enumerate().map(move |(index, operand)| {
            (index, operand, sources.as_mut().and_then(Iterator::next).map_or(own, |(_, from)| from))
        })
    }
}

impl Builder {
    /// `entries` must not be empty.
    pub fn phi_of(&self, entries: &[(Value, Block)]) -> Value {
        let phi = self.phi(entries[0].0.ty());
        for &(value, from) in entries {
            phi.add_incoming(value, from);
        }
        phi
    }
}

impl Block {
    /// The name of a block made for this one. An unnamed block's stays unnamed.
    pub fn name_with(self, suffix: &str) -> Vec<u8> {
        self.as_value().name_with(suffix)
    }

    pub fn first(self) -> Value {
        self.instructions().next().expect("a block with a terminator")
    }

    pub fn first_after_phis(self) -> Value {
        self.instructions().find(|instruction| !instruction.is(Op::Phi)).expect("a block with a terminator")
    }

    /// Whether only unwinding enters this block.
    pub fn is_pad(self) -> bool {
        use Op::*;
        matches!(self.first_after_phis().op(), Some(LandingPad | CatchPad | CleanupPad | CatchSwitch))
    }

    /// Points every edge to `old` at `new`. Phis are not touched.
    pub fn redirect(self, old: Block, new: Block) {
        for (index, _) in self.successors().enumerate().filter(|&(_, to)| to == old) {
            self.terminator().set_successor(index, new);
        }
    }

    pub fn ends_in_jump(self) -> bool {
        self.terminator().is(Op::Br) && self.successors().len() == 1
    }

    pub fn is_address_taken(self) -> bool {
        self.as_value().users().any(|user| !user.is_instruction())
    }

    /// Erases this block. Its only predecessor takes over its instructions, and its place in its successors'
    /// phis. The block has no phis, and either it or the predecessor ends in a plain jump.
    pub fn merge_into(self, predecessor: Block) {
        let (theirs, ours) = (predecessor.terminator(), self.terminator());
        let brings_terminator = predecessor.ends_in_jump();
        if !brings_terminator {
            predecessor.redirect(self, self.successors().next().expect("a jump"));
        }
        // This renames the phi entries only while the block has its terminator.
        self.as_value().replace_all_uses_with(predecessor.as_value());
        let builder = Builder::before(theirs);
        builder.set_location(None);
        for instruction in self.instructions().filter(|&at| at != ours || brings_terminator) {
            builder.move_here(instruction);
        }
        if brings_terminator {
            theirs.erase();
        }
        Block::erase_all(&[self]);
    }

    /// Drops the phi entries of the predecessors that `is_gone` picks.
    pub fn forget_predecessors(self, is_gone: impl Fn(Block) -> bool) {
        for phi in self.phis() {
            let kept: Vec<_> = phi.incoming().filter(|&(_, from)| !is_gone(from)).collect();
            if kept.len() < phi.incoming().len() {
                phi.with_incoming(&kept);
            }
        }
    }

    /// Whether the edges from `from` can be sent through a new block.
    pub fn can_detour(self, from: Block) -> bool {
        !matches!(from.terminator().op(), Some(Op::IndirectBr | Op::CallBr))
            && (!self.is_pad() || self.first_after_phis().is(Op::LandingPad))
    }

    /// Makes one new block for each detour, and returns them in order. Taking all of a block's detours at
    /// once rebuilds its phis once. Each predecessor must pass [`Block::can_detour`].
    pub fn add_detours(self, mut detours: Vec<Detour>) -> Vec<Block> {
        let mut detour_of: FxHashMap<Block, usize> = FxHashMap::default();
        for (index, detour) in detours.iter().enumerate() {
            detour_of.extend(detour.from.iter().map(|&from| (from, index)));
        }
        let landing_pad = Some(self.first_after_phis()).filter(|first| first.is(Op::LandingPad));
        if landing_pad.is_some() {
            // The block stops being a landing pad, so no unwind edge may be left.
            let from: Vec<Block> = self.predecessors().filter(|from| !detour_of.contains_key(from)).collect();
            detour_of.extend(from.iter().map(|&from| (from, detours.len())));
            detours.extend((!from.is_empty()).then_some(Detour { from, suffix: ".split-lp" }));
        }

        let builder = Builder::before(self.first_after_phis());
        let mut blocks = Vec::new();
        for detour in &detours {
            let block = self.new_before(self.name_with(detour.suffix));
            builder.position_at_end(block);
            builder.set_location(detour.from[0].terminator().location());
            builder.jump(self);
            detour.from.iter().for_each(|from| from.redirect(self, block));
            blocks.push(block);
        }
        for phi in self.phis() {
            let (mut kept, mut moved) = (Vec::new(), vec![Vec::new(); blocks.len()]);
            for entry in phi.incoming() {
                detour_of.get(&entry.1).map_or(&mut kept, |&index| &mut moved[index]).push(entry);
            }
            for (&block, entries) in blocks.iter().zip(&moved) {
                let mut value = entries[0].0;
                if entries.iter().any(|entry| entry.0 != value) {
                    builder.position_before(block.terminator());
                    value = builder.phi_of(entries).named(phi.name_with(".ph"));
                }
                kept.push((value, block));
            }
            phi.with_incoming(&kept);
        }
        if let Some(pad) = landing_pad {
            let copy_into = |&block: &Block| {
                builder.position_before(block.terminator());
                (builder.copy(pad, &[]), block)
            };
            let copies: Vec<_> = blocks.iter().map(copy_into).collect();
            builder.position_before(pad);
            pad.replace_with(builder.phi_of(&copies));
        }
        blocks
    }
}
