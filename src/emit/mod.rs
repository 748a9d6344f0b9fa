//! Writes a lowered nest as IR in place of its region. Takes no decisions.
//!
//! ```text
//! entry -> region -> exit     =>     entry -> checks -> new loops -> exit
//!                                               \--> region -------/
//! ```
//!
//! With nothing to check, the region is left unreachable for `Patches::finish` to delete.

mod cache;
mod checks;
mod control;
mod integers;
mod memory;
mod operations;

use crate::affine::{Poly, Var};
use crate::analysis::alias::underlying_object;
use crate::analysis::cfg::Cfg;
use crate::ir::{Block, Builder, Flags, Function, Metadata, Module, Op, REBUILT_HINT, Type, Value};
use crate::lift::Lifted;
use crate::lower::{Cell, Program};
use crate::nest::Checks;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

const SCRATCH_ALIGNMENT: u32 = 64;

/// What the nests of one function share, and what is left to do after the last of them.
pub struct Patches {
    function: Function,
    /// The function's scratch space and its size. Nests never run at once, so they all use the same.
    scratch: Option<(Value, u64)>,
    /// Stack objects whose lifetime markers the new code does not repeat.
    unscoped: FxHashSet<Value>,
    has_dead_blocks: bool,
}

/// A variable of the generated code that changes, and so may need phis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Local(Var),
    /// By position among the held cells: the value, and which lanes have been written.
    Cell(usize),
    Written(usize),
    /// A value that is computed under a guard.
    Guarded(usize),
}

struct Emitter<'a> {
    lifted: &'a Lifted,
    module: Module,
    builder: Builder,
    /// The type of loop counters and offsets.
    index: Type,
    /// The width of a pointer.
    address_bits: u32,
    is_versioned: bool,
    params: FxHashMap<Var, Value>,
    /// Loop counters, and parameters as 64-bit integers.
    integers: FxHashMap<Var, Value>,
    slots: IndexMap<Slot, Value>,
    held: Vec<Rc<Cell>>,
    /// Values computed in blocks that dominate this one, in the order of their making.
    known: IndexMap<(Option<usize>, Poly), Value>,
    scratch: Option<Value>,
    /// By array: its address, and the alias scope of its accesses with the list of all the others.
    bases: FxHashMap<usize, Value>,
    scopes: FxHashMap<usize, (Metadata, Metadata)>,
    /// By array: the type tag that all its accesses have. One new access may stand for several of them.
    type_tags: FxHashMap<usize, Metadata>,
    flags: FxHashMap<Value, Flags>,
    /// The last value of each scalar that has gone out of scope.
    finals: FxHashMap<usize, Value>,
    /// The names of source blocks, for the new blocks to take.
    names: FxHashMap<Block, Vec<u8>>,
    widest_vector_bits: u64,
}

impl Patches {
    pub fn new(function: Function) -> Patches {
        Patches { function, scratch: None, unscoped: FxHashSet::default(), has_dead_blocks: false }
    }

    fn scratch(&mut self, bytes: u64) -> Option<Value> {
        if bytes > self.scratch.map_or(0, |(_, size)| size) {
            let larger = self.function.new_scratch(bytes, SCRATCH_ALIGNMENT).named("loopwright.scratch");
            if let Some((smaller, _)) = self.scratch.replace((larger, bytes)) {
                smaller.replace_with(larger);
            }
            // A large frame would call the probe routine that the front end names, which a host need not link.
            if self.function.string_attribute("probe-stack").is_some() {
                self.function.set_string_attribute("probe-stack", "inline-asm");
            }
        }
        self.scratch.map(|(space, _)| space)
    }

    /// Waits for the last nest because each of these takes a walk over the function.
    pub fn finish(self) {
        if self.has_dead_blocks {
            let cfg = Cfg::of(self.function);
            let dead = self.function.blocks().filter(|&block| cfg.index(block).is_none()).collect_vec();
            for survivor in dead
                .iter()
                .flat_map(|block| block.successors())
                .unique()
                .filter(|&to| cfg.index(to).is_some())
            {
                survivor.forget_predecessors(|from| cfg.index(from).is_none());
            }
            Block::erase_all(&dead);
        }
        let is_stale = |call: &Value| {
            call.intrinsic().is_some_and(|name| name.starts_with("lifetime."))
                && call
                    .arguments()
                    .last()
                    .is_some_and(|object| self.unscoped.contains(&underlying_object(object)))
        };
        if !self.unscoped.is_empty() {
            self.function.blocks().flat_map(Block::instructions).filter(is_stale).for_each(Value::erase);
        }
    }
}

pub fn emit(lifted: &Lifted, checks: &Checks, program: &Program, patches: &mut Patches) {
    let (region, module) = (&lifted.region, patches.function.module());
    let is_versioned = checks.tests().next().is_some();
    let mut emitter = Emitter {
        lifted,
        module,
        builder: Builder::new(module),
        index: module.int_type(64),
        address_bits: module.layout().bits(module.int_type(8).pointer_in(0)) as u32,
        is_versioned,
        params: FxHashMap::default(),
        integers: FxHashMap::default(),
        slots: IndexMap::new(),
        held: Vec::new(),
        known: IndexMap::new(),
        scratch: patches.scratch(program.scratch_bytes),
        bases: FxHashMap::default(),
        scopes: FxHashMap::default(),
        type_tags: FxHashMap::default(),
        flags: FxHashMap::default(),
        finals: FxHashMap::default(),
        names: region.blocks.iter().map(|&block| (block, block.name_bytes())).collect(),
        widest_vector_bits: 0,
    };
    if is_versioned {
        lifted.loops.iter().flatten().for_each(|source| source.latch.add_loop_hints(&[(REBUILT_HINT, None)]));
    } else {
        region.blocks.iter().for_each(|block| block.set_name(""));
    }
    let fallback = region.exit.new_before("loopwright.fallback");
    let start = region.exit.new_before(if is_versioned { "loopwright.check" } else { "loopwright.start" });
    emitter.builder.position_at_end(start);
    emitter.builder.set_location(region.entry.terminator().location());
    emitter.run_checks(checks, fallback);
    emitter.open_arrays();
    emitter.sequence(&program.code);
    emitter.join(start, fallback);

    // Without this LLVM splits vectors that are wider than the function is said to need.
    let legal =
        patches.function.string_attribute("min-legal-vector-width").and_then(|bits| bits.parse::<u64>().ok());
    if legal.is_some_and(|legal| legal < emitter.widest_vector_bits) {
        patches
            .function
            .set_string_attribute("min-legal-vector-width", &emitter.widest_vector_bits.to_string());
    }
    patches.unscoped.extend(&region.scoped_objects);
    patches.has_dead_blocks |= !is_versioned;
}

impl Emitter<'_> {
    /// Hands the results to the exit block, and sends the entry block to the new code.
    fn join(&mut self, start: Block, fallback: Block) {
        let (region, builder, end) = (&self.lifted.region, &self.builder, self.builder.block());
        let old_edges = region.exit.predecessors().collect_vec();
        for &(value, array) in &self.lifted.results {
            let mut phi = value;
            if value.block() != Some(region.exit) {
                builder.position_before(region.exit.first());
                phi = builder
                    .phi_of(&old_edges.iter().map(|&from| (value, from)).collect_vec())
                    .named(value.name_bytes());
                let uses = region.escapes.iter().filter(|&&(user, index)| user.operand(index) == value);
                uses.for_each(|&(user, index)| user.set_operand(index, phi));
            }
            phi.add_incoming(self.finals.get(&array).copied().unwrap_or(value.ty().undef()), end);
        }
        if self.lifted.results.is_empty() && end != start && end.instructions().next().is_none() {
            end.predecessors().collect_vec().into_iter().for_each(|from| from.redirect(end, region.exit));
            Block::erase_all(&[end]);
        } else {
            builder.position_at_end(end);
            builder.jump(region.exit);
        }
        let terminator = region.entry.terminator();
        builder.position_at_end(fallback);
        builder.move_here(terminator);
        builder.position_at_end(region.entry);
        builder.set_location(terminator.location());
        builder.jump(start);
        fallback.move_after(region.entry);
        for phi in fallback.successors().unique().flat_map(Block::phis) {
            let renamed = |(value, from)| (value, if from == region.entry { fallback } else { from });
            phi.with_incoming(&phi.incoming().map(renamed).collect_vec());
        }
    }

    fn binary(&self, op: Op, left: Value, right: Value) -> Value {
        self.builder.binary(op, left, right)
    }
}
