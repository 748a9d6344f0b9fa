//! Makes one statement of each write: a store, a phi that carries data, or a value that must be kept.
//!
//! A value is recomputed by each statement that needs it. Where that would be wrong or wasteful it is
//! kept in a scalar instead, which adds a statement; so the trace is read until no more are added.

use super::arms::closing_store;
use super::operands::{Draft, Stop};
use super::params::display_name;
use super::walk::Event;
use super::{Lifter, MAX_ACCESSES, MAX_PIECES, MAX_STATEMENTS, induction::LiftedLoop, operations};
use crate::affine::{Poly, Set, System, Var};
use crate::analysis::effects::{Effect, effect};
use crate::ir::{Block, Op, TypeKind, Value};
use crate::nest::{Access, Cause, Home, Node, Refusal, SourceLoop, Statement, Work};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The scalars of the nest, and what is known of its writes.
#[derive(Default)]
pub struct Storage {
    /// Header phis that carry data.
    pub carried: FxHashMap<Value, usize>,
    /// Kept values, by the number of loops whose iterations get a cell each.
    pub kept: IndexMap<(Value, usize), usize>,
    /// The positions in the trace at which each array is written.
    pub writes: FxHashMap<usize, Vec<usize>>,
    /// The position of the statement that computes each value, in this reading of the trace.
    pub owners: FxHashMap<Value, usize>,
    /// The positions of the statements that read each kept value's scalar, likewise.
    pub readers: FxHashMap<usize, Vec<usize>>,
    /// The header phis whose scalars get their first value at the end of each block.
    starts: FxHashMap<Block, Vec<Value>>,
    /// The loop that each `memset` and `memcpy` stands for.
    transfers: FxHashMap<Value, usize>,
    /// The stores that are one write with those of the other arms. Only the last has the block where they meet.
    pub joined: FxHashMap<Value, Option<Block>>,
    pub errno: Option<usize>,
}

/// What a statement writes.
#[derive(Clone, Copy)]
enum Write {
    Store(Value),
    /// The last of the stores that end the arms of a branch, on behalf of them all, and where the arms meet.
    Joined(Value, Block),
    /// A `memset` or `memcpy`, with the loop that it stands for.
    Transfer(Value, usize),
    /// A value into a scalar with this many subscripts. `computes` if the statement is its definition.
    Scalar {
        value: Value,
        array: usize,
        rank: usize,
        computes: bool,
    },
}

impl Lifter<'_> {
    /// Returns the values that are used after the region, each with its scalar.
    pub(super) fn build_statements(&mut self) -> Result<Vec<(Value, usize)>, Refusal> {
        let mut storage = Storage::default();
        let mut results = Vec::new();
        for value in self.find_results()? {
            results.push((value, self.new_scalar(value)?));
        }
        self.index_writes(&mut storage)?;
        let mut has_weeded = false;
        loop {
            let kept_before = storage.kept.len();
            let statements = self.read_trace(&results, &mut storage)?;
            if storage.kept.len() > kept_before {
                continue;
            }
            // A value that seemed shared may have lost its other readers to a value that was kept later.
            if !std::mem::replace(&mut has_weeded, true) {
                let is_shared =
                    |array: &usize| storage.readers.get(array).is_some_and(|r| !r.iter().all_equal());
                let is_call = |value: Value| effect(value) == Effect::SetsErrno;
                storage
                    .kept
                    .retain(|&(value, _), array| is_call(value) || (is_shared(array) && !value.is(Op::Phi)));
            }
            if storage.kept.len() == kept_before {
                self.nest.statements = statements;
                return Ok(results);
            }
        }
    }

    /// The statements, as they are with the values that have been kept so far.
    fn read_trace(
        &mut self,
        results: &[(Value, usize)],
        storage: &mut Storage,
    ) -> Result<Vec<Statement>, Refusal> {
        storage.owners.clear();
        storage.readers.clear();
        let (mut statements, end) = (Vec::new(), self.trace.events.len());
        for &(value, array) in results {
            let write = Write::Scalar { value, array, rank: 0, computes: false };
            statements.extend(self.build(write, self.region.exit, end, storage)?);
        }
        // Backwards, so that a value is known to be kept by the time that its definition is reached.
        for position in (0..end).rev() {
            let (event, block) = self.trace.events[position];
            for write in self.writes_of(event, block, storage) {
                let block = if let Write::Joined(_, join) = write { join } else { block };
                statements.extend(self.build(write, block, position, storage)?.into_iter().rev());
            }
            if statements.len() > MAX_STATEMENTS {
                return Err(
                    Cause::Limit.because(format!("the loops hold more than {MAX_STATEMENTS} statements"))
                );
            }
        }
        if statements.iter().map(|statement| statement.accesses.len()).sum::<usize>() > MAX_ACCESSES {
            return Err(Cause::Limit.because(format!("the loops hold more than {MAX_ACCESSES} accesses")));
        }
        statements.reverse();
        Ok(statements)
    }

    /// Makes the scalars that are needed in any case, and notes where each array is written.
    fn index_writes(&mut self, storage: &mut Storage) -> Result<(), Refusal> {
        let carried = self.loops.iter().flat_map(|own| &own.carried).copied();
        for phi in carried.filter(|phi| !self.holders.of.contains_key(phi)).collect_vec() {
            let (array, start) = (self.new_scalar(phi)?, self.holders.starts[&phi]);
            storage.carried.insert(phi, array);
            storage.starts.entry(start).or_default().push(phi);
            storage.writes.entry(array).or_default().push(self.trace.ends[&start]);
        }
        for &join in self.places.keys() {
            let stores = self.joined_stores(join).unwrap_or_default();
            storage
                .joined
                .extend(stores.iter().map(|store| (*store, (Some(store) == stores.last()).then_some(join))));
        }
        for (position, (event, block)) in self.trace.events.clone().into_iter().enumerate() {
            let arrays = match event {
                Event::End => Vec::new(),
                Event::Instruction(store) if storage.joined.get(&store) == Some(&None) => Vec::new(),
                Event::Carry(phi) => Vec::from_iter(storage.carried.get(&phi).copied()),
                Event::Instruction(instruction) => {
                    if self.memory.lengths.contains_key(&instruction) {
                        storage.transfers.insert(instruction, self.loops.len());
                        self.loops.push(LiftedLoop::default());
                        self.nest.loops.push(SourceLoop { name: "e".to_owned(), counts_down: false });
                    }
                    if effect(instruction) == Effect::SetsErrno {
                        self.keep(instruction, self.loops_at(block).len(), storage)?;
                    }
                    let targets = self.memory.targets.get(&(instruction, true));
                    targets.into_iter().flatten().map(|target| target.array).collect()
                }
            };
            arrays.into_iter().for_each(|array| storage.writes.entry(array).or_default().push(position));
        }
        // Square roots all set the same code, so among themselves they need no order.
        if self.memory.errno_calls.iter().any(|&call| operations::work(call) != Work::Root) {
            storage.errno = Some(self.new_array("errno".to_owned(), Home::Errno));
        }
        Ok(())
    }

    fn new_scalar(&mut self, value: Value) -> Result<usize, Refusal> {
        let is_number = !matches!(
            value.ty().kind(),
            TypeKind::Array | TypeKind::Struct | TypeKind::Token | TypeKind::Void
        );
        if !is_number || self.layout.store_size(value.ty()) != self.layout.alloc_size(value.ty()) {
            return Err(Cause::Subscript.because(format!("the loops carry a value of type {}", value.ty())));
        }
        let name = display_name(value).unwrap_or_else(|| format!("t{}", self.nest.arrays.len()));
        let ty = self.ty(value.ty());
        Ok(self.new_array(name, Home::Scalar(ty)))
    }

    /// The scalar that keeps `value`, with a cell for each iteration of the first `rank` loops.
    pub(super) fn keep(
        &mut self,
        value: Value,
        rank: usize,
        storage: &mut Storage,
    ) -> Result<usize, Refusal> {
        match storage.kept.get(&(value, rank)) {
            Some(&array) => Ok(array),
            None => Ok(*storage.kept.entry((value, rank)).or_insert(self.new_scalar(value)?)),
        }
    }

    /// Last first.
    fn writes_of(&self, event: Event, block: Block, storage: &Storage) -> Vec<Write> {
        let carry = |phi: Value, value: Value| {
            let rank = self.loops_at(phi.block()?).len() - 1;
            Some(Write::Scalar { value, array: *storage.carried.get(&phi)?, rank, computes: false })
        };
        match event {
            Event::End => {
                let phis = storage.starts.get(&block).into_iter().flatten().rev();
                phis.filter_map(|&phi| carry(phi, self.first_value(phi)?.0)).collect()
            }
            Event::Carry(phi) => Vec::from_iter(phi.incoming_from(block).and_then(|next| carry(phi, next))),
            Event::Instruction(store) if store.is(Op::Store) => match storage.joined.get(&store) {
                Some(join) => Vec::from_iter(join.map(|join| Write::Joined(store, join))),
                None => vec![Write::Store(store)],
            },
            Event::Instruction(call) if storage.transfers.contains_key(&call) => {
                vec![Write::Transfer(call, storage.transfers[&call])]
            }
            Event::Instruction(value) => {
                let depth = self.places[&block].loops.len();
                let is_kept = storage.kept.contains_key(&(value, depth));
                let write = |rank| {
                    let computes = rank == depth || !is_kept;
                    storage.kept.get(&(value, rank)).map(|&array| Write::Scalar {
                        value,
                        array,
                        rank,
                        computes,
                    })
                };
                (0..=depth).filter_map(write).collect()
            }
        }
    }

    /// The iterations in which a write is of use.
    fn domain_for(&self, write: Write, block: Block, storage: &Storage) -> Set {
        // The region's entry block runs once, outside all its loops.
        let Some(place) = self.places.get(&block) else { return vec![System::new()] };
        match (write, &place.onward) {
            (Write::Scalar { value, array, rank, computes: true }, Some(onward))
                if rank == place.loops.len()
                    && effect(value) != Effect::SetsErrno
                    && storage
                        .readers
                        .get(&array)
                        .into_iter()
                        .flatten()
                        .all(|&at| at > self.trace.ends[&block]) =>
            {
                onward.clone()
            }
            _ => place.domain.clone(),
        }
    }

    /// One statement for each piece of the block's domain in which the write takes one form.
    fn build(
        &mut self,
        write: Write,
        block: Block,
        position: usize,
        storage: &mut Storage,
    ) -> Result<Vec<Statement>, Refusal> {
        let (loops, mut pieces) = (self.loops_at(block).to_vec(), self.domain_for(write, block, storage));
        let mut statements: Vec<Statement> = Vec::new();
        while let Some(domain) = pieces.pop() {
            let statement = Statement {
                loops: loops.clone(),
                domain: domain.clone(),
                operations: Vec::new(),
                accesses: Vec::new(),
            };
            let mut draft = Draft::new(self, storage, statement, block, position);
            match draft.write(write, block) {
                Ok(()) => {
                    let mut statement = draft.finish();
                    self.mark_reduction(&mut statement);
                    statements.push(statement);
                }
                Err(Stop::Refuse(refusal)) => return Err(refusal),
                Err(Stop::Split(set)) => {
                    let whole = [domain];
                    pieces.extend(self.solver.coalesce(self.solver.subtract(&whole, &set)));
                    pieces.extend(self.solver.coalesce(self.solver.intersect(&whole, &set)));
                }
            }
            if statements.len() + pieces.len() > MAX_PIECES || self.solver.is_exhausted() {
                return Err(
                    Cause::Limit.because("the conditions on a statement's counters make too many cases")
                );
            }
        }
        Ok(statements)
    }
}

impl Draft<'_, '_> {
    fn write(&mut self, write: Write, block: Block) -> Result<(), Stop> {
        let (access, inputs, guard) = match write {
            Write::Store(store) => {
                let value = self.operand(store.operand(0))?;
                let (access, address) = self.memory_access(store)?;
                (access, [value].into_iter().chain(address).collect_vec(), self.guard(block)?)
            }
            Write::Joined(store, _) => {
                let access = self.memory_access(store)?.0;
                let value = self.choice(block, access.ty, |draft, arm| {
                    draft.operand(closing_store(arm).expect("a store in each arm").operand(0))
                })?;
                (access, vec![value], self.guard(block)?)
            }
            Write::Scalar { value, array, rank, computes } => {
                let value = if computes { self.compute(value)? } else { self.operand(value)? };
                (self.scalar_access(array, rank, true), vec![value], None)
            }
            Write::Transfer(call, source_loop) => {
                let guard = self.guard(block)?;
                let (access, value) = self.transfer(call, source_loop, guard)?;
                (access, vec![value], guard)
            }
        };
        let (ty, index) = (access.ty, self.statement.add_access(access));
        self.push(Node::Store(index), ty, &inputs, guard);
        Ok(())
    }

    /// Reads a `memset` or `memcpy` as a loop over elements of the type that its array otherwise has.
    fn transfer(
        &mut self,
        call: Value,
        source_loop: usize,
        guard: Option<usize>,
    ) -> Result<(Access, usize), Stop> {
        let (length, target) = (self.lifter.memory.lengths[&call].clone(), self.target(call, true)?);
        let (memory, layout) = (&self.lifter.memory, self.lifter.layout);
        let neighbours = self.lifter.trace.events.iter().filter_map(|&(event, _)| {
            let Event::Instruction(other) = event else { return None };
            let targets = memory.targets.get(&(other, other.is(Op::Store)))?;
            other.accessed().filter(|_| targets[0].array == target.array).map(|(_, ty)| ty)
        });
        let module = self.lifter.region.entry.function().module();
        let element = (neighbours.chain([64, 32, 16, 8].map(|bits| module.int_type(bits))))
            .filter(|ty| matches!(ty.kind(), TypeKind::Int(8 | 16 | 32 | 64) | TypeKind::Float(..=64)))
            .find(|&ty| length.content() % i128::from(layout.store_size(ty)) == 0)
            .unwrap_or(module.int_type(8));
        let ty = self.lifter.ty(element);
        let count = self.lifter.affine(&length.map_coefficients(|c| c / i128::from(ty.bytes)));
        let count =
            count.ok_or_else(|| Cause::Bound.because("the length of a memset or memcpy is not affine"))?;
        let (iterator, source) =
            (Var::iter(self.statement.depth()), self.lifter.memory.targets.contains_key(&(call, false)));
        let source = source.then(|| self.target(call, false)).transpose()?;
        self.statement.loops.push(source_loop);
        self.statement.domain.extend([iterator.into(), count - iterator - 1]);
        let access = |target: super::memory::Target, is_write| {
            let offset = target.offset.map(|start| start + &(&Poly::from(iterator) * i128::from(ty.bytes)));
            Access::new(target.array, is_write, ty, offset)
        };
        let value = match source {
            Some(source) => {
                let index = self.statement.add_access(access(source, false));
                self.push(Node::Load(index), ty, &[], guard)
            }
            None => self.push(Node::Bytes(call.operand(1).as_int().unwrap_or(0) as u8), ty, &[], None),
        };
        Ok((access(target, true), value))
    }
}
