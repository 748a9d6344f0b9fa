//! The time that a schedule's bodies take with their data in the first-level cache, edges included.

use super::body::{Body, Level, Levels, Member, UNROLLED_OPERATIONS, innermost};
use super::chains::total_latency;
use super::{Model, Numbers};
use crate::affine::{Aff, Var};
use crate::nest::{Access, Loop, Node, Statement, Tree, Work};
use smallvec::SmallVec;

/// Entering and leaving a loop, with its share of a mispredicted branch.
const LOOP_START: f64 = 10.0;
/// The slow loop's runs are short, so each instance bears a good part of its tests.
const EDGE_CONTROL: f64 = 1.0;
/// A statement that runs less than this share of its body's busiest is left to the slow loop.
const RARE: f64 = 0.2;
/// The chance that a length is not a whole number of vectors.
const RAGGED: f64 = 0.6;
/// How many vectors LLVM's vectoriser puts in one iteration.
const INTERLEAVING: f64 = 4.0;

type Ids = SmallVec<[usize; 8]>;

/// The end of a short loop is usually predicted.
fn start_cycles(level: &Level) -> f64 {
    if level.trip <= 16.0 { LOOP_START / 3.0 } else { LOOP_START }
}

/// One instance in the slow loop that takes the edges.
fn edge_cycles(statement: &Statement) -> f64 {
    1.0 + total_latency(statement) * 0.6
}

/// Whether two statements lie on opposite sides of a bound, and so never run together.
fn is_apart(a: &Statement, b: &Statement) -> bool {
    let is_opposite =
        |c: &Aff, d: &Aff| c.constant + d.constant < 0 && c.terms().eq(d.terms().map(|(var, k)| (var, -k)));
    a.domain.iter().any(|c| b.domain.iter().any(|d| is_opposite(c, d)))
}

impl Model<'_> {
    /// Infinite for a schedule that does not pick out every instance.
    pub fn compute_cycles(&self, trees: &[Tree], around: &[&Loop]) -> f64 {
        self.sequence_cycles(trees, &mut around.into())
    }

    fn sequence_cycles<'t>(&self, trees: &'t [Tree], path: &mut SmallVec<[&'t Loop; 12]>) -> f64 {
        let (mut ids, mut total) = (Ids::new(), 0.0);
        for tree in trees {
            match tree {
                Tree::Statement(id) => ids.push(*id),
                Tree::Loop(inner) => {
                    path.push(inner);
                    total += self.sequence_cycles(&inner.body, path);
                    path.pop();
                }
            }
        }
        let is_alone = Tree::loops(trees).all(|inner| self.unrolled_size(inner) <= UNROLLED_OPERATIONS);
        while let Some(first) =
            ids.iter().copied().max_by(|&a, &b| self.shapes[a].count.total_cmp(&self.shapes[b].count))
        {
            let statements = &self.nest.statements;
            let is_with_first = |&id: &usize| id == first || !is_apart(&statements[first], &statements[id]);
            let together: Ids;
            (together, ids) = ids.iter().copied().partition(is_with_first);
            total += self
                .body_cycles(&together, self.shapes[first].count, is_alone, path)
                .unwrap_or(f64::INFINITY);
        }
        total
    }

    /// The operations of a loop if it is written out in full; infinite unless its length is a constant.
    fn unrolled_size(&self, inner: &Loop) -> f64 {
        let id = inner.rows[0].0;
        let Some(trip) = inner.axis(id).and_then(|depth| self.fixed_extent(id, depth)) else {
            return f64::INFINITY;
        };
        let size = |tree: &Tree| match tree {
            Tree::Statement(id) => self.nest.statements[*id].operations.len() as f64,
            Tree::Loop(inner) => self.unrolled_size(inner),
        };
        trip as f64 * inner.body.iter().map(size).sum::<f64>()
    }

    fn body_cycles(&self, ids: &[usize], count: f64, is_alone: bool, path: &[&Loop]) -> Option<f64> {
        let points: SmallVec<[&Loop; 8]> =
            path.iter().copied().filter(|outer| !outer.kind.is_tile()).collect();
        let (mut body, mut rare) = (Body { model: self, members: SmallVec::new(), is_alone }, 0.0);
        for &id in ids {
            let member = Member::new(self, id, &points)?;
            match self.shapes[id].count < RARE * count {
                true => rare += self.shapes[id].count * (edge_cycles(member.statement) + LOOP_START),
                false => body.members.push(member),
            }
        }
        let levels = body.levels(path);
        Some(count * (body.with_remainders(&levels, 0) + body.uneven_cycles(&levels)) + rare)
    }
}

impl Body<'_, '_> {
    fn cycles_per_instance(&self, levels: &[Level]) -> f64 {
        let ports = self.ports(levels);
        let start = innermost(levels)
            .filter(|_| self.is_alone)
            .map_or(0.0, |at| start_cycles(&levels[at]) * levels[at].span() / levels[at].trip.max(1.0));
        (ports.cycles(self.latency_cycles(levels, ports.operations())) + start)
            / levels.iter().map(Level::span).product::<f64>()
    }

    /// Cycles for each instance, over the versions that the levels from `from` on are lowered to.
    fn with_remainders(&self, levels: &[Level], from: usize) -> f64 {
        let Some(at) = (from..levels.len()).find(|&at| levels[at].span() > 1.0 && !levels[at].vanishes)
        else {
            let plain = self.cycles_per_instance(levels);
            return self.as_llvm_vectorises(levels, plain).map_or(plain, |vectorised| vectorised.min(plain));
        };
        let level = levels[at];
        let left = if level.is_exact || level.trip < level.span() {
            level.trip % level.span()
        } else {
            (level.span() - 1.0) / 2.0
        };
        let share = left / level.trip;
        let whole = if share < 1.0 { self.with_remainders(levels, at + 1) } else { 0.0 };
        let rest = if share < 0.1 {
            let scalar_share = (level.lanes - 1.0) / (level.span() - 1.0);
            whole * (level.copies.sqrt() + scalar_share * level.lanes * RAGGED)
        } else {
            let mut narrower = Levels::from_slice(levels);
            narrower[at] = Level {
                copies: 1.0,
                lanes: if level.copies > 1.0 { level.lanes } else { 1.0 },
                trip: left,
                ..level
            };
            self.with_remainders(&narrower, at)
        };
        (1.0 - share) * whole + share * rest
    }

    /// Where a bound of an inner loop moves with the lanes, part of each run goes to the slow loop.
    fn uneven_cycles(&self, levels: &[Level]) -> f64 {
        let Member { id, statement, steps, .. } = &self.members[0];
        let shares = statement.domain.iter().map(|bound| {
            let slope = |level: usize| {
                (0..steps.len())
                    .map(|d| bound.coefficient(Var::iter(d)) as f64 * steps[d][level])
                    .sum::<f64>()
            };
            let mut involved = (0..levels.len()).rev().filter(|&level| slope(level) != 0.0);
            let Some(inner) = involved.next() else { return 0.0 };
            let Some(depth) = (0..steps.len()).rfind(|&depth| steps[depth][inner] != 0.0) else { return 0.0 };
            let shape = &self.model.shapes[*id];
            // A short inner loop that slides along a long one is uneven only at the ends of that.
            let longer = involved
                .clone()
                .map(|level| levels[level].trip)
                .filter(|&trip| shape.extents[depth] * 8.0 < trip);
            let length = longer.fold(shape.innermost_trip(depth), f64::max);
            involved
                .map(|level| levels[level])
                .filter(|level| !level.vanishes && level.span() > 1.0)
                .map(|level| (level.span() + 2.0) / 2.0 / length)
                .sum()
        });
        shares.sum::<f64>().min(1.0)
            * (EDGE_CONTROL + self.members.iter().map(|member| edge_cycles(member.statement)).sum::<f64>())
    }

    /// The cost if LLVM vectorises the innermost loop by itself, if it would.
    fn as_llvm_vectorises(&self, levels: &[Level], scalar_cycles: f64) -> Option<f64> {
        let (inner, machine) = (innermost(levels)?, self.model.machine);
        let is_suited = |(access, strides): (&Access, &Numbers)| {
            let is_rewritten =
                self.members.iter().any(|other| other.statement.target().array == access.array);
            let is_near = strides[inner].abs() <= 4.0 * f64::from(access.ty.bytes)
                || self.model.nest.is_scalar(access.array);
            access.offset.is_some()
                && if strides[inner] == 0.0 { access.reduction.is_some() || !is_rewritten } else { is_near }
        };
        let is_clear = |member: &Member| {
            let statement = member.statement;
            !self.model.is_hindered(statement)
                && statement.accesses.iter().zip(&member.strides).all(is_suited)
                && statement
                    .operations
                    .iter()
                    .all(|op| op.has_vector_form(statement) && !matches!(op.node, Node::Apply(_, Work::Root)))
                && (statement.is_reduction() || self.chain(member, inner, 1.0).is_none())
        };
        let is_plain = levels.iter().all(|level| level.vanishes || level.span() == 1.0);
        if !self.is_alone || !is_plain || machine.vector_bytes == 0 || !self.members.iter().all(is_clear) {
            return None;
        }
        let mut vectorised = Levels::from_slice(levels);
        vectorised[inner].lanes = machine.lanes(self.members.iter().map(|member| member.statement)) as f64;
        (vectorised[inner].copies, vectorised[inner].is_llvms) = (INTERLEAVING, true);
        let scalar_share = (vectorised[inner].span() / 2.0 / levels[inner].trip).min(1.0);
        Some((1.0 - scalar_share) * self.cycles_per_instance(&vectorised) + scalar_share * scalar_cycles)
    }
}
