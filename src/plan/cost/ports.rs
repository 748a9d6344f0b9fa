//! Throughput: how much one pass through a body asks of each part of the processor.

use super::body::{Body, Level, Member, innermost};
use super::{Model, Numbers};
use crate::affine::Var;
use crate::nest::{Class, Node, Operation, Statement, Work};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

/// Vectors in arrays are seldom aligned, so some of them straddle cache lines.
const STRADDLING: f64 = 1.35;
/// A loop that steps this many bytes at a time defeats the prefetchers, and crowds few cache sets.
const FAR_STEP: f64 = 512.0;
const FAR_STEP_CYCLES: f64 = 1.2;
const LANE_BRANCH_CYCLES: f64 = 3.0;
/// Each row that a body touches wants a register for its address.
const ADDRESS_REGISTERS: f64 = 11.0;

/// Operations in one pass, by the unit that they need.
#[derive(Default)]
pub struct Ports {
    loads: f64,
    stores: f64,
    arithmetic: f64,
    light: f64,
    shuffles: f64,
    /// These two are in cycles.
    divider: f64,
    stalls: f64,
    /// Registers that must last the pass, and ones that could be reloaded instead.
    live: f64,
    invariants: f64,
}

/// A cell that the body has in a register by now: its array, whether it is written, and its address.
type Seen<'s> = SmallVec<[(usize, bool, f64, &'s Numbers); 32]>;

/// How much of one operation a pass holds.
#[derive(Clone, Copy)]
struct Amount {
    /// Registers' worth, and the share of that which is not hoisted out of the loop.
    copies: f64,
    often: f64,
    lanes: f64,
}

impl Ports {
    pub fn operations(&self) -> f64 {
        self.loads + self.stores + self.arithmetic + self.light + self.shuffles + 2.0
    }

    /// A limit that is nearly reached already costs time, so the limits are blended rather than the
    /// largest taken.
    pub fn cycles(&self, latency: f64) -> f64 {
        let vector_units = if self.light + self.shuffles > 0.0 {
            (self.arithmetic + self.light + self.shuffles) / 3.0
        } else {
            0.0
        };
        let limits = [
            latency,
            self.loads / 2.0,
            self.stores,
            self.arithmetic / 2.0,
            self.shuffles / 1.5,
            vector_units,
            self.divider,
            self.operations() / 5.0,
        ];
        limits.iter().map(|limit| limit.powi(4)).sum::<f64>().sqrt().sqrt() + self.stalls
    }

    fn add_work(
        &mut self,
        operation: &Operation,
        statement: &Statement,
        Amount { often, lanes, .. }: Amount,
        is_fused: bool,
    ) {
        let is_vector = lanes > 1.0;
        match operation.node {
            Node::Load(_) | Node::Store(_) | Node::Apply(_, Work::Free) => {}
            Node::Invariant(_) | Node::Bytes(_) => self.invariants += 1.0,
            Node::Apply(_, Work::Slow) => self.divider += often * lanes * 18.0,
            _ if !operation.has_vector_form(statement) => {
                self.light += often * lanes * if is_vector { 2.0 } else { 1.0 }
            }
            Node::Apply(_, Work::Divide) => self.divider += often * if is_vector { 5.0 } else { 4.0 },
            Node::Apply(_, Work::Root) => self.divider += often * if is_vector { 8.0 } else { 6.0 },
            Node::Apply(_, Work::MultiplyAdd) if !is_fused => self.arithmetic += often * 2.0,
            Node::Apply(_, Work::Multiply)
                if is_vector && (operation.ty.class, operation.ty.bytes) == (Class::Int, 8) =>
            {
                self.arithmetic += often * 6.0
            }
            Node::Apply(_, Work::Add | Work::Multiply | Work::MultiplyAdd) => self.arithmetic += often,
            _ => self.light += often,
        }
    }
}

impl Model<'_> {
    /// The cycles of a statement's arithmetic alone, all of it in full vectors.
    pub fn least_cycles(&self, id: usize) -> f64 {
        let (statement, mut ports) = (&self.nest.statements[id], Ports::default());
        let lanes = self.machine.lanes([statement].into_iter()) as f64;
        for operation in &statement.operations {
            ports.add_work(
                operation,
                statement,
                Amount { copies: 1.0, often: 1.0, lanes },
                self.machine.fused_multiply_add,
            );
        }
        self.shapes[id].count / lanes
            * (ports.arithmetic / 2.0).max((ports.arithmetic + ports.light) / 3.0).max(ports.divider)
    }
}

impl Body<'_, '_> {
    pub fn ports(&self, levels: &[Level]) -> Ports {
        let (mut ports, mut seen) = (Ports::default(), Seen::new());
        let passing =
            self.members.iter().map(|member| self.add_statement(member, levels, &mut ports, &mut seen));
        let passing = passing.fold(0.0, f64::max);
        let spare = f64::from(self.model.machine.vector_registers) - ports.live - passing;
        let (spilled, reloaded) =
            ((-spare).max(0.0) * 2.0, (ports.invariants - spare).clamp(0.0, ports.invariants));
        // Short of registers, LLVM is as likely to spill a sum as to reload an invariant.
        let spilled = spilled + reloaded.min(ports.live / 6.0);
        ports.loads += reloaded * 1.5 + spilled;
        ports.stores += spilled;
        ports.stalls += spilled;
        let rows = seen
            .iter()
            .map(|&(array, _, start, _)| (array, (start / FAR_STEP).round() as i64))
            .sorted()
            .dedup()
            .count();
        ports.loads += (rows as f64 - ADDRESS_REGISTERS).max(0.0);
        ports
    }

    /// Returns the registers that the statement needs only while it runs.
    fn add_statement<'s>(
        &self,
        member: &'s Member,
        levels: &[Level],
        ports: &mut Ports,
        seen: &mut Seen<'s>,
    ) -> f64 {
        let (statement, machine, inner) =
            (member.statement, self.model.machine, innermost(levels).filter(|_| self.is_alone));
        let mask_of = |moves: &dyn Fn(usize) -> bool| {
            (0..levels.len()).filter(|&at| moves(at)).fold(0u32, |mask, at| mask | 1 << at)
        };
        let vectors = levels.iter().find(|level| level.lanes > 1.0).map_or(1.0, |level| level.copies);
        let unrolled = mask_of(&|at| levels[at].span() > 1.0 && !levels[at].vanishes);
        let (mut masks, mut operands, mut results) = (SmallVec::<[u32; 32]>::new(), 0.0, 0);
        for operation in &statement.operations {
            // The levels with which the operation's value changes.
            let mut mask = match &operation.node {
                Node::Load(at) | Node::Store(at) if statement.accesses[*at].offset.is_some() => {
                    mask_of(&|level| member.strides[*at][level] != 0.0)
                }
                Node::Index(value) => mask_of(&|level| {
                    (0..statement.depth()).any(|d| value.uses(Var::iter(d)) && member.steps[d][level] != 0.0)
                }),
                _ => operation
                    .inputs
                    .iter()
                    .chain(&operation.guard)
                    .fold(0, |mask, &input| mask | masks[input]),
            };
            let mut amount = self.amount(operation, mask, levels, inner);
            ports.add_work(operation, statement, amount, machine.fused_multiply_add);
            let is_hoisted = inner.is_some_and(|at| mask & 1 << at == 0);
            if let Node::Load(index) | Node::Store(index) = operation.node {
                let (access, fresh) =
                    (&statement.accesses[index], self.fresh_share(member, index, levels, seen));
                let is_written =
                    self.members.iter().any(|other| other.statement.target().is_same_cell(access));
                (amount.copies, amount.often) = (amount.copies * fresh, amount.often * fresh);
                match (access.is_write, is_hoisted, is_written) {
                    (false, true, true) => ports.live += amount.copies,
                    (false, true, false) => ports.invariants += amount.copies,
                    // An operand that several copies share: vectors stay for the pass, others for one row of it.
                    (false, false, _) if unrolled & !mask != 0 => {
                        operands += if amount.lanes > 1.0 { vectors } else { 1.0 }
                    }
                    _ => {}
                }
                let is_member = |id: &usize| self.members.iter().any(|member| member.id == *id);
                if !(self.model.nest.is_scalar(access.array)
                    && self.model.users[access.array].iter().all(is_member))
                {
                    self.add_access(member, index, levels, amount, operation.guard.is_some(), ports);
                }
                mask |= inner.filter(|_| is_written).map_or(0, |at| 1 << at);
            } else if !is_hoisted && !matches!(operation.node, Node::Apply(_, Work::Free)) {
                results += 1 + i32::from(
                    matches!(operation.node, Node::Apply(_, Work::MultiplyAdd))
                        && !machine.fused_multiply_add,
                );
            }
            masks.push(mask);
        }
        operands + f64::from((results - 1).clamp(0, 2))
    }

    fn amount(&self, operation: &Operation, mask: u32, levels: &[Level], inner: Option<usize>) -> Amount {
        let (mut copies, mut lanes, mut shared_by) = (1.0, 1.0, 1.0);
        for (at, level) in levels.iter().enumerate() {
            if mask & 1 << at != 0 {
                (copies, lanes) = (copies * level.copies, lanes * level.lanes);
            }
            if Some(at) <= inner {
                shared_by =
                    if mask & 1 << at != 0 { 1.0 } else { shared_by * (level.trip / level.span()).max(1.0) };
            }
        }
        copies *= (lanes * f64::from(operation.ty.bytes) / f64::from(self.model.machine.vector_bytes.max(8)))
            .ceil();
        Amount { copies, often: copies / shared_by, lanes }
    }

    /// The share of an access's copies that touch cells which the body has not touched yet.
    fn fresh_share<'s>(
        &self,
        member: &'s Member,
        index: usize,
        levels: &[Level],
        seen: &mut Seen<'s>,
    ) -> f64 {
        let (access, strides) = (&member.statement.accesses[index], &member.strides[index]);
        if access.offset.is_none() {
            return 1.0;
        }
        let mut starts: Numbers = smallvec![self.model.addresses[member.id][index].start];
        for (level, &stride) in levels
            .iter()
            .zip(strides)
            .filter(|&(level, &stride)| level.copies > 1.0 && level.lanes == 1.0 && stride != 0.0)
        {
            starts = starts
                .iter()
                .flat_map(|start| (0..level.copies as u32).map(move |copy| start + f64::from(copy) * stride))
                .collect();
        }
        let before = seen.len();
        for &start in &starts {
            let is_known = |&(array, is_write, at, walk): &(usize, bool, f64, &Numbers)| {
                (array, at) == (access.array, start) && (is_write || !access.is_write) && walk == strides
            };
            if !seen.iter().any(is_known) {
                seen.push((access.array, access.is_write, start, strides));
            }
        }
        (seen.len() - before) as f64 / starts.len() as f64
    }

    fn add_access(
        &self,
        member: &Member,
        index: usize,
        levels: &[Level],
        Amount { often, lanes, .. }: Amount,
        is_guarded: bool,
        ports: &mut Ports,
    ) {
        let (access, strides) = (&member.statement.accesses[index], &member.strides[index]);
        let (bytes, is_buffer) = (f64::from(access.ty.bytes), self.model.nest.is_scalar(access.array));
        let vector = levels.iter().position(|level| level.lanes > 1.0).filter(|_| lanes > 1.0);
        let stride = vector.filter(|_| !is_buffer).map_or(bytes, |at| strides[at]);
        let is_square = |at: usize| {
            levels[at].lanes == 1.0 && levels[at].copies % lanes == 0.0 && strides[at].abs() == bytes
        };
        let side_by_side =
            levels.iter().zip(strides).find(|(level, stride)| level.lanes == 1.0 && stride.abs() == bytes);
        let side_by_side = side_by_side.map_or(1.0, |(level, _)| level.copies);
        // Loads or stores, shuffles, and cache lines, for each vector.
        let (mut moves, mut shuffles, lines) = match () {
            _ if vector.is_none() => (1.0, 0.0, 0.5 / side_by_side),
            // Each address has to be taken out of a vector, too.
            _ if access.offset.is_none() => (lanes, 2.5 * lanes, lanes),
            _ if stride.abs() == bytes => (STRADDLING, f64::from(stride < 0.0), 0.7 / side_by_side),
            _ if stride != 0.0
                && stride.abs() <= 4.0 * bytes
                && vector.is_some_and(|at| levels[at].is_llvms) =>
            {
                (1.5, stride.abs() / bytes, 1.0)
            }
            _ if !is_guarded && (0..levels.len()).any(is_square) => (STRADDLING, lanes.log2() * 1.2, 1.0),
            _ => (lanes, lanes, lanes),
        };
        let is_far = |at: usize| strides[at].abs() >= FAR_STEP && levels[at].trip > 8.0;
        let mut stalls =
            if !is_buffer && innermost(levels).is_some_and(is_far) { lines * FAR_STEP_CYCLES } else { 0.0 };
        let reuse = levels.iter().zip(strides).find(|&(level, &stride)| level.packs && stride == 0.0);
        if let Some((level, _)) = reuse.filter(|_| vector.is_some() && !access.is_write && !is_guarded) {
            let uses = (level.trip / level.span()).max(1.0);
            (moves, shuffles, stalls) = (1.0, 0.0, (stalls + moves + 1.0) / uses);
        }
        if is_guarded {
            let has_masks = self.model.machine.vector_bytes >= 32 && access.ty.bytes >= 4;
            moves *= if lanes == 1.0 || has_masks { 2.0 } else { 3.0 * lanes };
            // Cells that lie apart take a branch for each lane.
            stalls += if lines == lanes && lanes > 1.0 { lanes * LANE_BRANCH_CYCLES } else { 0.0 };
        }
        *if access.is_write { &mut ports.stores } else { &mut ports.loads } += often * moves;
        ports.shuffles += often * shuffles;
        ports.stalls += often * stalls * if access.is_write { 2.0 } else { 1.0 };
    }
}
