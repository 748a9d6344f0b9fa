//! One loop body and the loops around it, in numbers.

use super::{Model, Numbers};
use crate::affine::Var;
use crate::nest::{Loop, LoopKind, Statement};
use smallvec::{SmallVec, smallvec};

/// LLVM unrolls constant inner loops completely up to about this many operations.
pub const UNROLLED_OPERATIONS: f64 = 280.0;
/// Lockstep code is unrolled only around loops this short.
const UNROLLED_IN_LOCKSTEP: f64 = 8.0;

/// A loop other than a tile loop, as one version of the body sees it.
#[derive(Clone, Copy)]
pub struct Level {
    /// How many copies of the body it makes, and the lanes of each.
    pub copies: f64,
    pub lanes: f64,
    pub trip: f64,
    /// Whether every run has that many iterations, rather than that many on average.
    pub is_exact: bool,
    /// Whether LLVM unrolls it away.
    pub vanishes: bool,
    /// Whether its vectors are LLVM's, which can also pick interleaved fields apart.
    pub is_llvms: bool,
    pub packs: bool,
}

pub type Levels = SmallVec<[Level; 8]>;

/// Statements that run together.
pub struct Body<'m, 'a> {
    pub model: &'m Model<'a>,
    pub members: SmallVec<[Member<'a>; 2]>,
    /// Whether they are all that their loop holds, so that work can be hoisted out of it.
    pub is_alone: bool,
}

pub struct Member<'a> {
    pub id: usize,
    pub statement: &'a Statement,
    /// By iterator, then by level: what one step of the level adds.
    pub steps: SmallVec<[Numbers; 4]>,
    /// By access, then by level: the same in bytes.
    pub strides: SmallVec<[Numbers; 4]>,
}

impl Level {
    pub fn span(&self) -> f64 {
        self.copies * self.lanes
    }
}

/// The position of the innermost loop that is left after unrolling.
pub fn innermost(levels: &[Level]) -> Option<usize> {
    levels.iter().rposition(|level| !level.vanishes)
}

impl<'a> Member<'a> {
    /// `None` unless the loops pick out each instance.
    pub fn new(model: &Model<'a>, id: usize, points: &[&Loop]) -> Option<Member<'a>> {
        let statement = &model.nest.statements[id];
        let mut steps: SmallVec<[Numbers; 4]> = smallvec![Numbers::new(); statement.depth()];
        // Rows are triangular, so there is always one with a single iterator still to be found.
        for _ in 0..statement.depth() {
            let (level, row, depth) = points.iter().enumerate().find_map(|(level, outer)| {
                let mut unknown = (0..steps.len())
                    .filter(|&depth| steps[depth].is_empty() && outer[id].uses(Var::iter(depth)));
                unknown.next().filter(|_| unknown.next().is_none()).map(|depth| (level, &outer[id], depth))
            })?;
            let factor = |depth: usize| row.coefficient(Var::iter(depth)) as f64;
            let known = |at: usize| {
                steps
                    .iter()
                    .enumerate()
                    .filter_map(|(other, step)| Some(factor(other) * step.get(at)?))
                    .sum::<f64>()
            };
            steps[depth] =
                (0..points.len()).map(|at| (f64::from(at == level) - known(at)) / factor(depth)).collect();
        }
        let along = |strides: &Numbers, level: usize| {
            steps.iter().zip(strides).map(|(step, stride)| step[level] * stride).sum()
        };
        let strides = model.addresses[id]
            .iter()
            .map(|address| (0..points.len()).map(|level| along(&address.strides, level)).collect());
        Some(Member { id, statement, strides: strides.collect(), steps })
    }
}

impl Body<'_, '_> {
    pub fn levels(&self, path: &[&Loop]) -> Levels {
        let (first, shape) = (&self.members[0], &self.model.shapes[self.members[0].id]);
        let (mut levels, mut is_constant) = (Levels::new(), SmallVec::<[bool; 8]>::new());
        for (position, outer) in path.iter().enumerate().filter(|(_, outer)| !outer.kind.is_tile()) {
            let axis =
                outer.axis(first.id).filter(|_| first.steps.iter().any(|step| step[levels.len()] != 0.0));
            let (whole, is_fixed) = axis.map_or((1.0, false), |depth| {
                (
                    if position + 1 == path.len() { shape.innermost_trip(depth) } else { shape.trips[depth] },
                    shape.is_fixed[depth],
                )
            });
            let tiles =
                path[..position].iter().filter(|tile| tile.kind.is_tile() && tile.axis(first.id) == axis);
            let (trip, is_exact) = match tiles.map(|tile| tile.kind.span() as f64).fold(whole, f64::min) {
                size if size == whole => (whole, is_fixed),
                size if size * 8.0 < whole => (size, true),
                size => (whole / (whole / size + 0.5), false),
            };
            let lanes = if let LoopKind::Vector { lanes, .. } = outer.kind { lanes as f64 } else { 1.0 };
            levels.push(Level {
                copies: outer.kind.copies() as f64,
                lanes,
                trip,
                is_exact,
                vanishes: false,
                is_llvms: false,
                packs: outer.packs,
            });
            is_constant.push(is_fixed && trip == whole);
        }
        let copies: f64 = levels.iter().map(|level| level.copies).product();
        let mut size =
            copies * self.members.iter().map(|member| member.statement.operations.len() as f64).sum::<f64>();
        for (level, is_constant) in levels.iter_mut().zip(is_constant).skip(1).rev() {
            size *= level.trip;
            let is_short =
                size <= UNROLLED_OPERATIONS && (copies == 1.0 || level.trip <= UNROLLED_IN_LOCKSTEP);
            if !self.is_alone || !is_constant || !is_short || level.span() > 1.0 {
                break;
            }
            (level.copies, level.vanishes) = (level.trip, true);
        }
        levels
    }
}
