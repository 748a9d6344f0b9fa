//! Builds the expression of one statement, from its write back to loads, scalars and invariants.
//!
//! Branches on data become guards and selects. Branches on iterators split the statement instead.

use super::holders::Holder;
use super::memory::Target;
use super::operations::{extremum, work};
use super::statements::Storage;
use super::walk::Edge;
use super::{Lifter, MAX_CHAIN};
use crate::affine::{Poly, Set, System, Var};
use crate::analysis::effects::{Effect, effect};
use crate::ir::{Block, Op, Value};
use crate::nest::{Access, Cause, Home, Node, Operation, Refusal, Statement, Ty, Work, iterators};
use rustc_hash::FxHashMap;

/// How many instructions deep an expression may be and still be recomputed in an inner loop.
const CHEAP_DEPTH: usize = 2;

pub enum Stop {
    /// The statement takes different forms inside and outside this set.
    Split(Set),
    Refuse(Refusal),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Stop {
        Stop::Refuse(refusal)
    }
}

pub struct Draft<'l, 'a> {
    pub lifter: &'l mut Lifter<'a>,
    storage: &'l mut Storage,
    pub statement: Statement,
    /// The block in whose iterations the statement runs.
    block: Block,
    /// Where in the trace the statement runs.
    position: usize,
    built: FxHashMap<Value, usize>,
    guards: FxHashMap<Block, Option<usize>>,
    chain: usize,
}

impl<'l, 'a> Draft<'l, 'a> {
    pub fn new(
        lifter: &'l mut Lifter<'a>,
        storage: &'l mut Storage,
        statement: Statement,
        block: Block,
        position: usize,
    ) -> Self {
        Draft {
            lifter,
            storage,
            statement,
            block,
            position,
            built: FxHashMap::default(),
            guards: FxHashMap::default(),
            chain: 0,
        }
    }

    /// A load needs no guard if the statement touches its cell in any case.
    pub fn finish(self) -> Statement {
        let Statement { loops, domain, mut operations, accesses } = self.statement;
        let cell = |operation: &Operation| match operation.node {
            Node::Load(access) | Node::Store(access) => Some(&accesses[access]),
            _ => None,
        };
        let certain: Vec<&Access> =
            operations.iter().filter(|operation| operation.guard.is_none()).filter_map(cell).collect();
        for load in operations.iter_mut().filter(|operation| matches!(operation.node, Node::Load(_))) {
            if cell(load).is_some_and(|own| certain.iter().any(|other| own.is_same_cell(other))) {
                load.guard = None;
            }
        }
        Statement { loops, domain, operations, accesses }
    }

    pub fn push(&mut self, node: Node, ty: Ty, inputs: &[usize], guard: Option<usize>) -> usize {
        self.statement.add_operation(Operation { node, ty, inputs: inputs.into(), guard })
    }

    pub fn scalar_access(&self, array: usize, rank: usize, is_write: bool) -> Access {
        let Home::Scalar(ty) = self.lifter.nest.arrays[array].home else { unreachable!("a scalar") };
        Access { subscripts: iterators(rank), ..Access::new(array, is_write, ty, Some(Poly::default())) }
    }

    fn read_scalar(&mut self, array: usize, rank: usize) -> usize {
        let access = self.scalar_access(array, rank, false);
        let (ty, index) = (access.ty, self.statement.add_access(access));
        self.push(Node::Load(index), ty, &[], None)
    }

    fn read_kept(&mut self, value: Value, rank: usize) -> Result<usize, Stop> {
        let array = self.lifter.keep(value, rank, self.storage)?;
        self.storage.readers.entry(array).or_default().push(self.position);
        Ok(self.read_scalar(array, rank))
    }

    /// Whether all of the statement's domain lies in `set`, or none of it.
    fn lies_in(&self, set: &[System]) -> Result<bool, Stop> {
        let (solver, whole) = (self.lifter.solver, std::slice::from_ref(&self.statement.domain));
        if set.iter().any(Vec::is_empty) || solver.subtract(whole, set).is_empty() {
            return Ok(true);
        }
        if solver.intersect(whole, set).is_empty() { Ok(false) } else { Err(Stop::Split(set.to_vec())) }
    }

    /// The one of several cases that holds throughout the statement's domain.
    fn case<'c, T>(&self, cases: &'c [T], when: impl Fn(&T) -> &System) -> Result<&'c T, Stop> {
        for case in &cases[..cases.len() - 1] {
            if self.lies_in(std::slice::from_ref(when(case)))? {
                return Ok(case);
            }
        }
        Ok(&cases[cases.len() - 1])
    }

    pub fn target(&self, instruction: Value, is_write: bool) -> Result<Target, Stop> {
        self.case(&self.lifter.memory.targets[&(instruction, is_write)], |target| &target.when).cloned()
    }

    /// The access of a load or store, and the operation that gives its address if it is indirect.
    pub fn memory_access(&mut self, instruction: Value) -> Result<(Access, Option<usize>), Stop> {
        let (is_write, (pointer, ty)) =
            (instruction.is(Op::Store), instruction.accessed().expect("a load or store"));
        let Target { array, offset, .. } = self.target(instruction, is_write)?;
        let address = offset.is_none().then(|| self.operand(pointer)).transpose()?;
        let (ty, source) = (self.lifter.ty(ty), Some(self.lifter.source(instruction)));
        Ok((Access { source, ..Access::new(array, is_write, ty, offset) }, address))
    }

    fn loops_of(&self, value: Value) -> &[usize] {
        value.block().map_or(&[], |block| self.lifter.loops_at(block))
    }

    /// Whether `array` may be written between the source's reading it for `value` and this statement.
    fn is_overwritten(&self, array: usize, value: Value) -> bool {
        let entered = self.statement.loops.get(self.loops_of(value).len());
        let end = entered.map_or(self.position, |&index| self.lifter.loops[index].end);
        let between = self.lifter.trace.positions[&value] + 1..end;
        self.storage
            .writes
            .get(&array)
            .is_some_and(|writes| writes.iter().any(|write| between.contains(write)))
    }

    /// The array that `value` is simply read from.
    fn read_from(&self, value: Value) -> Vec<usize> {
        let loaded =
            self.lifter.memory.targets.get(&(value, false)).into_iter().flatten().map(|target| target.array);
        let held = match self.lifter.holders.of.get(&value) {
            Some(Holder::Memory(cell)) => Some(cell.array),
            _ => self.carrier(value),
        };
        loaded.chain(held).collect()
    }

    /// The scalar of a header phi, or of a phi that takes over from one.
    fn carrier(&self, phi: Value) -> Option<usize> {
        match self.lifter.holders.of.get(&phi) {
            Some(Holder::Carried(header_phi)) => self.storage.carried.get(header_phi).copied(),
            _ => self.storage.carried.get(&phi).copied(),
        }
    }

    fn is_stale(&self, value: Value) -> bool {
        self.read_from(value).into_iter().any(|array| self.is_overwritten(array, value))
    }

    fn is_cheap(&mut self, value: Value, depth: usize) -> bool {
        if !self.lifter.is_inside(value)
            || self.storage.kept.contains_key(&(value, self.loops_of(value).len()))
        {
            return true;
        }
        if !self.read_from(value).is_empty() {
            return !self.is_stale(value) && (!value.is(Op::Load) || self.is_cheap(value.operand(0), depth));
        }
        let is_light = !value.is(Op::Phi) && !matches!(work(value), Work::Divide | Work::Root | Work::Slow);
        self.lifter.symbol(value).is_some()
            || self.is_fixed(value)
            || (is_light
                && depth > 0
                && inputs(value).into_iter().all(|input| self.is_cheap(input, depth - 1)))
    }

    /// Whether the value can be computed ahead of the loops, from values that are there already.
    fn is_fixed(&mut self, value: Value) -> bool {
        let mut pending = Vec::from_iter(self.lifter.invariant(value));
        let is_invariant = !pending.is_empty();
        for _ in 0..MAX_CHAIN {
            match pending.pop().and_then(|var| self.lifter.lessons.params.get(var)) {
                None => return is_invariant,
                Some((param, _)) if param.is_fetched => break,
                Some((param, _)) => pending.extend(&param.inputs),
            }
        }
        false
    }

    pub fn operand(&mut self, value: Value) -> Result<usize, Stop> {
        if let Some(&built) = self.built.get(&value) {
            return Ok(built);
        }
        self.chain += 1;
        if self.chain > MAX_CHAIN {
            return Err(Cause::Limit
                .because(format!("an expression is more than {MAX_CHAIN} operations deep"))
                .into());
        }
        let built = if self.is_fixed(value) {
            let (param, ty) =
                (self.lifter.invariant(value).expect("a fixed value"), self.lifter.ty(value.ty()));
            self.push(Node::Invariant(param), ty, &[], None)
        } else if let Some(access) = self.stored_copy(value) {
            let (ty, index) = (access.ty, self.statement.add_access(access));
            self.push(Node::Load(index), ty, &[], None)
        } else if self.must_keep(value) {
            self.read_kept(value, self.loops_of(value).len())?
        } else {
            self.compute(value)?
        };
        self.chain -= 1;
        self.built.insert(value, built);
        Ok(built)
    }

    /// A read of the cell in which an earlier statement of this iteration has just put a computed value.
    /// LLVM forwards such values, which hides a chain of updates to one cell and ties the statements together.
    fn stored_copy(&mut self, value: Value) -> Option<Access> {
        let is_only_copied = self.chain == 1;
        if is_only_copied
            || value.is(Op::Load)
            || value.is(Op::Phi)
            || !self.lifter.is_inside(value)
            || self.lifter.symbol(value).is_some()
        {
            return None;
        }
        let (lifter, innermost) = (&*self.lifter, Var::iter(self.statement.depth().checked_sub(1)?));
        let (store, array, offset) = value
            .users()
            .filter(|user| user.is(Op::Store) && user.operand(0) == value)
            .find_map(|store| {
                let (block, [target]) = (store.block()?, &lifter.memory.targets.get(&(store, true))?[..])
                else {
                    return None;
                };
                let is_intact = lifter.trace.positions[&store] < self.position
                    && lifter.loops_at(block) == self.statement.loops
                    && !lifter.places[&block].is_guarded
                    && !self.storage.joined.contains_key(&store)
                    && lifter.flow.dominates(block, self.block)
                    && !self.is_overwritten(target.array, store);
                // A cell that the iterations share would order them.
                Some((
                    store,
                    target.array,
                    target.offset.clone().filter(|offset| is_intact && offset.uses(innermost))?,
                ))
            })?;
        let (ty, source) = (self.lifter.ty(value.ty()), Some(self.lifter.source(store)));
        Some(Access { source, ..Access::new(array, false, ty, Some(offset)) })
    }

    fn must_keep(&mut self, value: Value) -> bool {
        let depth = self.loops_of(value).len();
        if self.storage.kept.contains_key(&(value, depth)) || self.is_stale(value) {
            return true;
        }
        let is_shared = *self.storage.owners.entry(value).or_insert(self.position) != self.position;
        let is_simple = !self.read_from(value).is_empty() || value.ty().kind() == crate::ir::TypeKind::Struct;
        (is_shared || depth < self.statement.depth()) && !is_simple && !self.is_cheap(value, CHEAP_DEPTH)
    }

    /// The operation that gives `value` afresh, whether or not it is kept.
    pub fn compute(&mut self, value: Value) -> Result<usize, Stop> {
        let (ty, block) = (self.lifter.ty(value.ty()), value.block().expect("an instruction of the region"));
        if value.is(Op::Phi) {
            return self.phi(value, block, ty);
        }
        let guard = if effect(value) == Effect::Pure { None } else { self.guard(block)? };
        if value.is(Op::Load) {
            let (access, address) = self.memory_access(value)?;
            let index = self.statement.add_access(access);
            return Ok(self.push(Node::Load(index), ty, address.as_slice(), guard));
        }
        let (node, operands) = match extremum(value) {
            Some((name, operands)) => (Node::Extremum(name), operands.to_vec()),
            None if value.is(Op::Select) => (Node::Select, inputs(value)),
            None => (Node::Apply(self.lifter.source(value), work(value)), inputs(value)),
        };
        let operands: Vec<usize> =
            operands.into_iter().map(|operand| self.operand(operand)).collect::<Result<_, _>>()?;
        if let Some(array) = self.storage.errno.filter(|_| effect(value) == Effect::SetsErrno) {
            self.statement.add_access(Access::new(array, true, ty, None));
        }
        Ok(self.push(node, ty, &operands, guard))
    }

    fn phi(&mut self, phi: Value, block: Block, ty: Ty) -> Result<usize, Stop> {
        let place = &self.lifter.places[&block];
        let (depth, is_header, left_loop) = (place.loops.len(), place.edges.is_empty(), place.left_loop);
        if let Some(array) = self.carrier(phi) {
            return Ok(self.read_scalar(array, depth - usize::from(is_header)));
        }
        if let Some(symbol) = self.lifter.symbol(phi).filter(|_| is_header || left_loop.is_some()) {
            self.lifter.assume(&symbol.needs, std::slice::from_ref(&self.statement.domain));
            let value = self.case(&symbol.cases, |case| &case.when)?.value.clone();
            return Ok(self.push(Node::Index(value), ty, &[], None));
        }
        if let Some(Holder::Memory(cell)) = self.lifter.holders.of.get(&phi) {
            let index =
                self.statement.add_access(Access::new(cell.array, false, ty, Some(cell.offset.clone())));
            let guard = self.guard(block)?;
            return Ok(self.push(Node::Load(index), ty, &[], guard));
        }
        self.choice(block, ty, |draft, from| {
            let input = phi.incoming_from(from).expect("an entry for each edge");
            let is_from_loop = draft.lifter.is_inside(input) && draft.loops_of(input).len() > depth;
            if is_from_loop { draft.read_kept(input, depth) } else { draft.operand(input) }
        })
    }

    /// The operation that gives the value for whichever predecessor `block` is entered from.
    pub fn choice(
        &mut self,
        block: Block,
        ty: Ty,
        value_from: impl Fn(&mut Self, Block) -> Result<usize, Stop>,
    ) -> Result<usize, Stop> {
        let mut merged = None;
        for edge in self.edges_taken(block)? {
            let value = value_from(self, edge.from)?;
            merged = Some(match merged {
                Some(otherwise) if otherwise != value => match self.edge_guard(&edge)? {
                    Some(taken) => self.push(Node::Select, ty, &[taken, value, otherwise], None),
                    None => value,
                },
                _ => value,
            });
        }
        merged.ok_or_else(|| Cause::Limit.because("the branches inside the loops make too many cases").into())
    }

    fn edges_taken(&self, block: Block) -> Result<Vec<Edge>, Stop> {
        let edges = &self.lifter.places[&block].edges;
        let mut taken = Vec::new();
        for edge in edges {
            if edges.len() == 1 || self.lies_in(&edge.domain)? {
                taken.push(edge.clone());
            }
        }
        Ok(taken)
    }

    /// The operation that says whether a block runs; `None` if it always does.
    pub fn guard(&mut self, block: Block) -> Result<Option<usize>, Stop> {
        let Some(place) = self.lifter.places.get(&block).filter(|place| place.is_guarded) else {
            return Ok(None);
        };
        if let Some(&known) = self.guards.get(&block) {
            return Ok(known);
        }
        let guard = match place.same_as {
            Some(twin) => self.guard(twin)?,
            None => {
                let each: Vec<Option<usize>> = self
                    .edges_taken(block)?
                    .iter()
                    .map(|edge| self.edge_guard(edge))
                    .collect::<Result<_, _>>()?;
                let each = each.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
                each.into_iter().reduce(|a, b| self.logic(Node::Or, &[a, b]))
            }
        };
        self.guards.insert(block, guard);
        Ok(guard)
    }

    fn edge_guard(&mut self, edge: &Edge) -> Result<Option<usize>, Stop> {
        let reached = self.guard(edge.from)?;
        let Some((test, truth)) = edge.condition else { return Ok(reached) };
        let test = self.operand(test)?;
        let taken = if truth { test } else { self.logic(Node::Not, &[test]) };
        Ok(Some(reached.map_or(taken, |reached| self.logic(Node::And, &[reached, taken]))))
    }

    fn logic(&mut self, node: Node, inputs: &[usize]) -> usize {
        self.push(node, self.statement.operations[inputs[0]].ty, inputs, None)
    }
}

/// The operands that carry values, which leaves out a direct callee.
fn inputs(instruction: Value) -> Vec<Value> {
    if instruction.callee().is_some() {
        instruction.arguments().collect()
    } else {
        instruction.operands().collect()
    }
}
