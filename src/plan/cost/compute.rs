//! The time that loop bodies take with their data in the first-level cache: the busiest port, or the
//! longest chain from one iteration to the next. The figures are typical of recent wide cores.

use super::{Model, Numbers};
use crate::affine::{Aff, Var};
use crate::nest::{Class, Loop, LoopKind, Node, Operation, Statement, Tree, Work, invert};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

/// Entering and leaving a loop, with its share of a mispredicted branch.
const LOOP_START: f64 = 10.0;
const STORE_TO_LOAD: f64 = 5.0;
/// A vector load that straddles two recent stores waits for both to retire.
const FAILED_FORWARDING: f64 = 12.0;
/// How many operations the processor can look past a chain that is waiting.
const WINDOW: f64 = 160.0;
/// LLVM unrolls constant inner loops completely up to about this many operations.
const UNROLLED_OPERATIONS: f64 = 280.0;

/// A loop around a body, as one version of the body sees it.
#[derive(Clone)]
struct Level {
    /// The level's number in the schedule.
    index: usize,
    /// How many copies of the body it makes, and the lanes of each.
    copies: f64,
    lanes: f64,
    trip: f64,
    is_exact: bool,
    /// Its copies run one after another, rather than side by side.
    is_serial: bool,
    packs: bool,
}

/// The statements of one loop body.
struct Body<'m, 'a> {
    model: &'m Model<'a>,
    members: Vec<Member<'a>>,
    /// Whether it is all that its loop holds, so that work can be hoisted out.
    is_alone: bool,
}

struct Member<'a> {
    id: usize,
    statement: &'a Statement,
    iterators: Vec<Aff>,
    /// By access, then by level of the schedule.
    strides: Vec<Numbers>,
}

/// Operations in one pass through a body, by the unit that they need.
#[derive(Default)]
struct Ports {
    loads: f64,
    stores: f64,
    arithmetic: f64,
    light: f64,
    shuffles: f64,
    /// In cycles.
    divider: f64,
    accumulators: f64,
    invariants: f64,
}

fn latency(operation: &Operation) -> f64 {
    match operation.node {
        Node::Apply(_, Work::Add) => 3.0,
        Node::Apply(_, Work::Multiply | Work::MultiplyAdd) => 4.0,
        Node::Apply(_, Work::Divide) => 13.0,
        Node::Apply(_, Work::Root | Work::Slow) => 20.0,
        Node::Apply(_, Work::Free) | Node::Load(_) | Node::Store(_) => 0.0,
        _ if operation.ty.class == Class::Float => 2.0,
        _ => 1.5,
    }
}

impl Level {
    fn span(&self) -> f64 {
        self.copies * self.lanes
    }
}

impl<'a> Model<'a> {
    /// Infinite for a schedule that does not pick out every instance.
    pub fn compute_cycles(&self, trees: &[Tree], around: &[&Loop]) -> f64 {
        let loops =
            Tree::loops(trees).map(|inner| self.compute_cycles(&inner.body, &[around, &[inner]].concat()));
        let ids = trees
            .iter()
            .filter_map(|tree| if let Tree::Statement(id) = tree { Some(*id) } else { None })
            .collect_vec();
        loops.sum::<f64>() + self.body_cycles(&ids, ids.len() == trees.len(), around).unwrap_or(f64::INFINITY)
    }

    fn body_cycles(&self, ids: &[usize], is_alone: bool, path: &[&Loop]) -> Option<f64> {
        let Some(busiest) = ids.iter().map(|&id| self.shapes[id].count).reduce(f64::max) else {
            return Some(0.0);
        };
        let (mut members, mut rare) = (Vec::new(), 0.0);
        for &id in ids {
            let statement = &self.nest.statements[id];
            let iterators = invert(path.iter().copied(), id, statement.depth())?;
            if self.shapes[id].count < 0.2 * busiest {
                rare += self.shapes[id].count * (edge_cycles(statement) + LOOP_START);
                continue;
            }
            let along = |strides: &Numbers, level| {
                iterators
                    .iter()
                    .zip(strides)
                    .map(|(i, s)| i.coefficient(Var::Level(level as u16)) as f64 * s)
                    .sum()
            };
            let strides = self.addresses[id]
                .iter()
                .map(|address| (0..path.len()).map(|level| along(&address.strides, level)).collect());
            members.push(Member { id, statement, strides: strides.collect(), iterators });
        }
        // Statements on opposite sides of a bound never run together.
        let is_apart = |a: &Statement, b: &Statement| {
            a.domain.iter().any(|c| b.domain.iter().any(|d| (c + d).as_constant().is_some_and(|gap| gap < 0)))
        };
        if members.iter().any(|other| is_apart(members[0].statement, other.statement)) {
            let (others, first): (Vec<_>, Vec<_>) =
                ids.iter().partition(|&&id| is_apart(members[0].statement, &self.nest.statements[id]));
            if !first.is_empty() {
                return Some(
                    self.body_cycles(&first, is_alone, path)? + self.body_cycles(&others, is_alone, path)?,
                );
            }
        }
        let body = Body { model: self, members, is_alone };
        let levels = body.levels(path);
        let per_instance = body.with_remainders(&levels, 0) + body.uneven_cycles(&levels);
        Some(busiest * per_instance + rare)
    }
}

/// One instance in the slow loop that takes the edges.
fn edge_cycles(statement: &Statement) -> f64 {
    1.0 + statement.operations.iter().map(latency).sum::<f64>() * 0.6
}

impl Body<'_, '_> {
    fn operations(&self) -> f64 {
        self.members.iter().map(|member| member.statement.operations.len() as f64).sum()
    }

    fn levels(&self, path: &[&Loop]) -> Vec<Level> {
        let (id, shape) = (self.members[0].id, &self.model.shapes[self.members[0].id]);
        let points = path.iter().enumerate().filter(|(_, outer)| !outer.kind.is_tile());
        let mut levels = points
            .map(|(index, outer)| {
                let is_free =
                    self.members[0].iterators.iter().any(|iterator| iterator.uses(Var::Level(index as u16)));
                let axis = outer.axis(id).filter(|_| is_free);
                let (mut trip, mut is_exact) =
                    axis.map_or((1.0, false), |depth| (shape.trips[depth], shape.is_fixed[depth]));
                for tile in path[..index].iter().filter(|tile| tile.kind.is_tile() && tile.axis(id) == axis) {
                    let size = tile.kind.span() as f64;
                    (trip, is_exact) = (
                        trip / (trip / size).ceil().max(if is_exact { 1.0 } else { trip / size + 0.5 }),
                        false,
                    );
                    if size < shape.trips[axis.unwrap_or(0)] / 8.0 {
                        (trip, is_exact) = (size, true);
                    }
                }
                let (copies, lanes) = match outer.kind {
                    LoopKind::Vector { lanes, count } => (count, lanes),
                    LoopKind::Jam(copies) | LoopKind::Unroll(copies) => (copies, 1),
                    _ => (1, 1),
                };
                Level {
                    index,
                    copies: copies as f64,
                    lanes: lanes as f64,
                    trip,
                    is_exact,
                    is_serial: false,
                    packs: outer.packs,
                }
            })
            .collect_vec();
        // Short constant loops vanish, and the loop around them becomes the innermost.
        let mut size = self.operations() * levels.iter().map(|level| level.copies).product::<f64>();
        let limit = if size > self.operations() { 8.0 } else { f64::INFINITY };
        for level in levels.iter_mut().skip(1).rev().take(if self.is_alone { usize::MAX } else { 0 }) {
            size *= level.trip;
            let is_constant = path[level.index]
                .axis(id)
                .is_some_and(|depth| shape.is_fixed[depth] && shape.trips[depth] == level.trip);
            if !is_constant || level.span() > 1.0 || level.trip > limit || size > UNROLLED_OPERATIONS {
                break;
            }
            (level.copies, level.is_serial) = (level.trip, true);
        }
        levels
    }

    /// Cycles for each instance, over the versions that the levels from `from` on are lowered to.
    fn with_remainders(&self, levels: &[Level], from: usize) -> f64 {
        let Some(at) = (from..levels.len()).find(|&at| levels[at].span() > 1.0 && !levels[at].is_serial)
        else {
            return self.cycles_per_instance(levels).min(self.as_llvm_vectorises(levels));
        };
        let level = &levels[at];
        let left = if level.is_exact || level.trip < level.span() {
            level.trip % level.span()
        } else {
            (level.span() - 1.0) / 2.0
        };
        let (share, mut narrower) = (left / level.trip, levels.to_vec());
        narrower[at] = Level {
            copies: 1.0,
            lanes: if level.copies > 1.0 { level.lanes } else { 1.0 },
            trip: left,
            ..level.clone()
        };
        let whole = if share < 1.0 { self.with_remainders(levels, at + 1) } else { 0.0 };
        let rest =
            if share < 0.004 { whole * level.span().sqrt() } else { self.with_remainders(&narrower, at) };
        (1.0 - share) * whole + share * rest
    }

    /// Where a bound of an inner loop moves with the lanes, part of each run goes to the slow loop.
    fn uneven_cycles(&self, levels: &[Level]) -> f64 {
        let Member { id, statement, iterators, .. } = &self.members[0];
        let in_levels = |c: &Aff| {
            c.substitute(|var| {
                if let Var::Iter(depth) = var { Some(iterators[usize::from(depth)].clone()) } else { None }
            })
        };
        let share = statement.domain.iter().map(in_levels).map(|bound| {
            let involved =
                levels.iter().filter(|level| bound.uses(Var::Level(level.index as u16))).collect_vec();
            let Some((inner, outer)) = involved.split_last() else { return 0.0 };
            let length =
                (0..iterators.len()).filter(|&depth| iterators[depth].uses(Var::Level(inner.index as u16)));
            let length = length.map(|depth| self.model.shapes[*id].trips[depth]).fold(1.0, f64::max);
            outer
                .iter()
                .filter(|level| !level.is_serial && level.span() > 1.0)
                .map(|level| (level.span() + 2.0) / 2.0 / length)
                .sum()
        });
        share.sum::<f64>().min(1.0)
            * self.members.iter().map(|member| edge_cycles(member.statement)).sum::<f64>()
    }

    /// The cost if LLVM vectorises the innermost loop by itself; infinite if it would not.
    fn as_llvm_vectorises(&self, levels: &[Level]) -> f64 {
        let Some(at) = levels.iter().rposition(|level| !level.is_serial) else { return f64::INFINITY };
        let (inner, machine) = (levels[at].index, self.model.machine);
        let is_clear = |member: &Member| {
            let (statement, target) = (member.statement, member.statement.target());
            let is_suited = |(access, strides): (&crate::nest::Access, &Numbers)| {
                let is_rewritten =
                    self.members.iter().any(|other| other.statement.target().array == access.array);
                let is_private = self.model.nest.is_scalar(access.array) && strides[inner] != 0.0;
                let is_summed =
                    levels[at + 1..].iter().all(|level| strides[level.index] == 0.0) && access.is_reduction;
                access.offset.is_some()
                    && (is_private
                        || is_summed
                        || (strides[inner].abs() <= 4.0 * f64::from(access.ty.bytes)
                            && (strides[inner] != 0.0 || !is_rewritten)))
            };
            statement
                .operations
                .iter()
                .all(|op| op.has_vector_form(statement) && !matches!(op.node, Node::Apply(_, Work::Root)))
                && statement.accesses.iter().zip(&member.strides).all(is_suited)
                && (target.is_reduction || self.chain(member, inner, 1.0).is_none())
        };
        let is_plain = levels.iter().all(|level| level.is_serial || level.span() == 1.0);
        if !self.is_alone || !is_plain || machine.vector_bytes == 0 || !self.members.iter().all(is_clear) {
            return f64::INFINITY;
        }
        let mut vectorised = levels.to_vec();
        vectorised[at].lanes = machine.lanes(self.members.iter().map(|member| member.statement)) as f64;
        let interleaved = Level { copies: 4.0, ..vectorised[at].clone() };
        let scalar_share = (interleaved.span() / 2.0 / levels[at].trip).min(1.0);
        vectorised[at] = interleaved;
        (1.0 - scalar_share) * self.cycles_per_instance(&vectorised)
            + scalar_share * self.cycles_per_instance(levels)
    }

    /// The latency from the body's write to the read of it one step of a level later, and on to the next write.
    fn chain(&self, member: &Member, level: usize, span: f64) -> Option<f64> {
        let mut reached: SmallVec<[Option<f64>; 32]> = SmallVec::new();
        for operation in &member.statement.operations {
            let from_write = |access: usize| {
                let (start, strides) =
                    (self.model.addresses[member.id][access].start, &member.strides[access]);
                self.members.iter().find_map(|writer| {
                    let Node::Store(own) = writer.statement.store().node else { return None };
                    let (read, write) = (&member.statement.accesses[access], &writer.statement.accesses[own]);
                    let gap = self.model.addresses[writer.id][own].start - start;
                    let is_same_walk =
                        read.array == write.array && read.offset.is_some() && writer.strides[own] == *strides;
                    let steps = if strides[level] == 0.0 {
                        if gap == 0.0 { 1.0 } else { 0.0 }
                    } else {
                        gap / strides[level]
                    };
                    let is_next =
                        is_same_walk && steps.fract() == 0.0 && (1.0..=span.max(2.0)).contains(&steps);
                    // Through another statement, the way there counts too.
                    let detour = if writer.id == member.id {
                        0.0
                    } else {
                        writer.statement.operations.iter().map(latency).sum::<f64>() / 2.0
                    };
                    is_next.then_some(detour + if strides[level] == 0.0 { 0.0 } else { STORE_TO_LOAD })
                })
            };
            let start = match operation.node {
                Node::Load(access) => from_write(access),
                _ => operation.inputs.iter().filter_map(|&input| reached[input]).reduce(f64::max),
            };
            reached.push(start.map(|start| start + latency(operation)));
        }
        reached.pop().flatten()
    }

    fn cycles_per_instance(&self, levels: &[Level]) -> f64 {
        let (machine, inner) = (self.model.machine, levels.iter().rev().find(|level| !level.is_serial));
        let mut ports = Ports::default();
        let mut seen = Vec::new();
        self.members.iter().for_each(|member| self.count(member, levels, &mut ports, &mut seen));
        let spare = f64::from(machine.vector_registers) - 3.0 - ports.accumulators;
        ports.loads += (ports.invariants - spare).clamp(0.0, ports.invariants) + (-spare).max(0.0) * 1.5;
        ports.stores += (-spare).max(0.0) * 1.5;
        let total = ports.loads + ports.stores + ports.arithmetic + ports.light + ports.shuffles + 2.0;
        let vector_units = (ports.arithmetic + ports.light + ports.shuffles) / 3.0;
        let bounds = [
            ports.loads / 2.0,
            ports.stores,
            ports.arithmetic / 2.0,
            ports.shuffles / 1.5,
            vector_units,
            ports.divider,
            total / 4.5,
        ];
        // The other ports get in the way a little, which also breaks ties towards less work.
        let mut cycles = bounds.into_iter().fold(0.0, f64::max) + total * 0.04;
        let Some(inner) = inner else { return cycles };
        let chain = |level: &Level| {
            self.members
                .iter()
                .filter_map(|member| self.chain(member, level.index, level.span()))
                .fold(0.0, f64::max)
        };
        let carried = self.members.iter().filter_map(|member| {
            let own = self.chain(member, inner.index, inner.span())?;
            let others = levels.iter().filter(|level| {
                level.copies > 1.0
                    && level.index != inner.index
                    && self.chain(member, level.index, 1.0).is_some()
            });
            let repeats = others
                .map(|level| if level.is_serial { level.copies } else { (level.copies / 2.5).max(1.0) })
                .product::<f64>();
            Some(own * repeats * if inner.lanes > 1.0 { 1.0 } else { inner.copies })
        });
        let overlap = (inner.trip / inner.span() * total / WINDOW).min(1.0);
        cycles = cycles.max(carried.fold(0.0, f64::max) * overlap);
        // Copies that feed one another make a chain that only the window can overlap with the next.
        let serial = levels
            .iter()
            .filter(|level| level.copies > 1.0 && level.lanes == 1.0)
            .map(|level| level.copies * chain(level));
        cycles = cycles.max(serial.fold(0.0, f64::max) * (total / WINDOW).min(1.0));
        if inner.lanes > 1.0 && chain(inner) > 0.0 && !self.members[0].statement.is_reduction() {
            cycles += FAILED_FORWARDING;
        }
        let start = if self.is_alone { LOOP_START * inner.span() / inner.trip.max(1.0) } else { 0.0 };
        (cycles + start) / levels.iter().map(Level::span).product::<f64>()
    }

    /// Adds one statement's operations. `seen` holds the cells that the body has in registers by then.
    fn count(
        &self,
        member: &Member,
        levels: &[Level],
        ports: &mut Ports,
        seen: &mut Vec<(usize, bool, f64, Numbers)>,
    ) {
        let (statement, machine) = (member.statement, self.model.machine);
        let inner = levels.iter().rposition(|level| !level.is_serial).filter(|_| self.is_alone);
        let vector = levels.iter().position(|level| level.lanes > 1.0);
        let mask_of = |moves: &dyn Fn(usize) -> bool| {
            (0..levels.len()).filter(|&at| moves(levels[at].index)).fold(0u32, |mask, at| mask | 1 << at)
        };
        let mut masks: SmallVec<[u32; 32]> = SmallVec::new();
        for operation in &statement.operations {
            let inputs =
                operation.inputs.iter().chain(&operation.guard).fold(0, |mask, &input| mask | masks[input]);
            let mut mask = match &operation.node {
                Node::Load(access) | Node::Store(access) if statement.accesses[*access].offset.is_some() => {
                    mask_of(&|level| member.strides[*access][level] != 0.0)
                }
                Node::Index(value) => mask_of(&|level| {
                    (0..statement.depth()).any(|d| {
                        value.uses(Var::iter(d)) && member.iterators[d].uses(Var::Level(level as u16))
                    })
                }),
                _ => inputs,
            };
            let has = |at: Option<usize>| at.is_some_and(|at| mask & 1 << at != 0);
            let lanes = vector.filter(|_| has(vector)).map_or(1.0, |at| levels[at].lanes);
            let registers =
                (lanes * f64::from(operation.ty.bytes) / f64::from(machine.vector_bytes.max(8))).ceil();
            let copies =
                (0..levels.len()).filter(|&at| has(Some(at))).map(|at| levels[at].copies).product::<f64>()
                    * registers;
            let is_hoisted = inner.is_some() && !has(inner);
            let still = (0..inner.map_or(0, |at| at + 1)).rev().take_while(|&at| !has(Some(at)));
            let often =
                copies / still.map(|at| (levels[at].trip / levels[at].span()).max(1.0)).product::<f64>();
            match operation.node {
                Node::Load(index) | Node::Store(index) => {
                    let access = &statement.accesses[index];
                    let is_written =
                        self.members.iter().any(|other| other.statement.target().is_same_cell(access));
                    let fresh = self.fresh_share(member, index, levels, seen);
                    let is_register = self.model.nest.is_scalar(access.array)
                        && self.model.users[access.array]
                            .iter()
                            .all(|&id| self.members.iter().any(|m| m.id == id));
                    if is_hoisted && !access.is_write {
                        *if is_written { &mut ports.accumulators } else { &mut ports.invariants } +=
                            copies * fresh;
                    }
                    if !is_register {
                        self.count_access(
                            member,
                            index,
                            levels,
                            (often * fresh, lanes),
                            operation.guard.is_some(),
                            ports,
                        );
                    }
                    mask |= inner.filter(|_| is_written).map_or(0, |at| 1 << at);
                }
                Node::Invariant(_) | Node::Bytes(_) => ports.invariants += 1.0,
                Node::Apply(_, Work::Free) => {}
                Node::Apply(_, Work::Slow) => ports.divider += often * lanes * 18.0,
                _ if !operation.has_vector_form(statement) => {
                    ports.light += often * lanes * if lanes > 1.0 { 2.0 } else { 1.0 }
                }
                Node::Apply(_, Work::Divide) => ports.divider += often * if lanes > 1.0 { 5.0 } else { 4.0 },
                Node::Apply(_, Work::Root) => ports.divider += often * if lanes > 1.0 { 8.0 } else { 6.0 },
                Node::Apply(_, Work::MultiplyAdd) if !machine.fused_multiply_add => {
                    ports.arithmetic += often * 2.0
                }
                Node::Apply(_, Work::Multiply)
                    if operation.ty.class == Class::Int && lanes > 1.0 && operation.ty.bytes == 8 =>
                {
                    ports.arithmetic += often * 6.0
                }
                Node::Apply(_, Work::Add | Work::Multiply | Work::MultiplyAdd) => ports.arithmetic += often,
                _ => ports.light += often,
            }
            masks.push(mask);
        }
    }

    /// The share of an access's copies that touch cells which the body has not touched yet.
    fn fresh_share(
        &self,
        member: &Member,
        index: usize,
        levels: &[Level],
        seen: &mut Vec<(usize, bool, f64, Numbers)>,
    ) -> f64 {
        let (access, strides) = (&member.statement.accesses[index], &member.strides[index]);
        let mut starts: Numbers = smallvec![self.model.addresses[member.id][index].start];
        for level in levels
            .iter()
            .filter(|level| level.copies > 1.0 && level.lanes == 1.0 && strides[level.index] != 0.0)
        {
            starts = starts
                .iter()
                .flat_map(|start| {
                    (0..level.copies as u32).map(move |copy| start + f64::from(copy) * strides[level.index])
                })
                .collect();
        }
        let before = seen.len();
        for &start in &starts {
            let is_known = |(array, is_write, at, walk): &(usize, bool, f64, Numbers)| {
                (*array, *at) == (access.array, start) && walk == strides && (*is_write || !access.is_write)
            };
            if access.offset.is_none() || !seen.iter().any(is_known) {
                seen.push((access.array, access.is_write, start, strides.clone()));
            }
        }
        (seen.len() - before) as f64 / starts.len() as f64
    }

    fn count_access(
        &self,
        member: &Member,
        index: usize,
        levels: &[Level],
        (often, lanes): (f64, f64),
        is_guarded: bool,
        ports: &mut Ports,
    ) {
        let (access, strides) = (&member.statement.accesses[index], &member.strides[index]);
        let (bytes, vector) = (f64::from(access.ty.bytes), levels.iter().find(|level| level.lanes > 1.0));
        let stride = vector.filter(|_| lanes > 1.0).map_or(bytes, |level| strides[level.index]);
        let is_square = |level: &Level| {
            level.lanes == 1.0 && level.copies % lanes == 0.0 && strides[level.index].abs() == bytes
        };
        let reuse = levels.iter().find(|level| {
            level.packs && strides[level.index] == 0.0 && lanes > 1.0 && !access.is_write && !is_guarded
        });
        let is_llvms = vector.is_some_and(|level| level.copies == 4.0 && stride.abs() <= 4.0 * bytes);
        let (mut moves, mut shuffles) = match () {
            _ if stride == bytes || self.model.nest.is_scalar(access.array) => (1.0, 0.0),
            _ if stride == -bytes => (1.0, 1.0),
            _ if is_llvms && access.offset.is_some() && stride != 0.0 => (1.5, stride.abs() / bytes),
            _ if levels.iter().any(is_square) && !is_guarded => (1.0, lanes.log2() * 1.2),
            _ => (lanes, lanes),
        };
        if let Some(level) = reuse {
            let uses = (level.trip / level.span()).max(1.0);
            ports.stores += often / uses;
            (moves, shuffles) = (1.0 + 2.0 * moves / uses, shuffles / uses);
        }
        if is_guarded {
            let has_masks = self.model.machine.vector_bytes >= 32 && access.ty.bytes >= 4;
            moves *= if lanes == 1.0 || has_masks { 2.0 } else { 3.0 * lanes };
        }
        *if access.is_write { &mut ports.stores } else { &mut ports.loads } += often * moves;
        ports.shuffles += often * shuffles;
    }
}
