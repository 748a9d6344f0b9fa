//! What a candidate is worth to the goal: its cycles, if its buffers fit and it does what is asked.

use super::cost::{Model, overlapped};
use super::{Goal, Settings};
use crate::affine::Var;
use crate::nest::{Access, Loop, Nest, Schedule, Tree};
use crate::transform::Group;
use itertools::Itertools;
use std::hash::{Hash, Hasher};

/// Pricing one schedule counts as this much solver work, for each statement.
const PRICING_WORK: u64 = 300;
/// A more intricate schedule must be this much cheaper to be chosen.
const PREFERENCE: f64 = 0.97;
/// A plan within this factor of its arithmetic alone is not worth improving.
const NEAR_IDEAL: f64 = 1.55;
/// Statements with less than this share of a nest's work get the simplest loops that do.
const LIGHT: f64 = 0.004;
/// Room for each buffer to start on a cache line.
const PADDING: u64 = 64;

#[derive(Clone)]
pub struct Priced {
    pub trees: Schedule,
    pub cycles: f64,
}

/// The transforms that the search may use.
#[derive(Clone, Copy)]
pub struct Menu {
    pub permutes: bool,
    pub distributes: bool,
    /// Also covers skewing.
    pub fuses: bool,
    pub tiles: bool,
    pub jams: bool,
    pub vectorises: bool,
}

pub struct Search<'a> {
    pub model: &'a Model<'a>,
    pub settings: &'a Settings,
    pub menu: Menu,
    /// Whether to look on even where there is little to gain.
    pub is_forced: bool,
}

impl Priced {
    pub fn beats(&self, other: &Priced) -> bool {
        self.cycles < other.cycles * PREFERENCE
    }

    pub fn improve(&mut self, other: Priced) {
        if other.beats(self) {
            *self = other;
        }
    }
}

impl Search<'_> {
    pub fn price(&self, group: &Group, trees: Schedule, around: &[&Loop]) -> Priced {
        Priced {
            cycles: self.cycles(group, &trees, around, self.model.compute_cycles(&trees, around)),
            trees,
        }
    }

    /// The whole price, given the computing time.
    pub fn cycles(&self, group: &Group, trees: &[Tree], around: &[&Loop], compute: f64) -> f64 {
        match self
            .scratch_bytes(group, trees, around)
            .is_some_and(|bytes| bytes <= self.settings.scratch_bytes)
        {
            true => {
                self.rank(group, trees, around, overlapped(compute, self.model.memory_cycles(trees, around)))
            }
            false => f64::INFINITY,
        }
    }

    /// `estimate`, unless the goal has other wishes.
    pub fn rank(&self, group: &Group, trees: &[Tree], around: &[&Loop], estimate: f64) -> f64 {
        group.solver.spend(PRICING_WORK * group.statements.len() as u64);
        let loops = || around.iter().copied().chain(Tree::all_loops(trees));
        let axes =
            |id| around.iter().copied().chain(Tree::path(trees, id)).filter_map(move |outer| outer.axis(id));
        let is_wanted = match self.settings.goal {
            _ if !self.is_forced || !estimate.is_finite() => true,
            Goal::Random(seed) => {
                let mut hasher = rustc_hash::FxHasher::with_seed(seed as usize);
                loops().for_each(|outer| (&outer.rows, outer.kind.span(), outer.packs).hash(&mut hasher));
                return ((hasher.finish() % 1000 + 100) * group.statements.len() as u64) as f64;
            }
            Goal::Interchange => group.statements.iter().any(|&id| !axes(id).is_sorted()),
            Goal::UnrollAndJam => loops().any(|outer| outer.kind.is_lockstep()),
            _ => loops().any(|outer| outer.kind.is_tile()),
        };
        estimate * if is_wanted { 1.0 } else { 1e3 }
    }

    /// The cycles that a better plan for these statements could hope to save.
    pub fn slack(&self, statements: &[usize], plan: &Priced) -> f64 {
        (plan.cycles - NEAR_IDEAL * statements.iter().map(|&id| self.model.least_cycles(id)).sum::<f64>())
            .max(0.0)
    }

    pub fn is_light(&self, statements: &[usize]) -> bool {
        let weight = statements.iter().map(|&id| self.model.weight(id)).sum::<f64>();
        !self.is_forced
            && self.model.busiest().is_some_and(|busiest| weight < LIGHT * self.model.weight(busiest))
    }

    /// LLVM makes several large versions of a plain loop, so our own vectors are worth a small loss.
    pub fn plain_loop_tax(&self) -> f64 {
        if self.menu.vectorises { 1.12 } else { 1.0 }
    }

    /// The stack that the group's own scalars and panels need; `None` if it has no bound.
    fn scratch_bytes(&self, group: &Group, trees: &[Tree], around: &[&Loop]) -> Option<u64> {
        let nest = group.nest;
        let is_used =
            |&scalar: &usize| nest.accesses_to(scalar).any(|(id, _)| group.statements.contains(&id));
        let buffers =
            nest.scalars().filter(is_used).map(|scalar| nest.buffer(scalar, around, trees, group.solver));
        let in_memory = buffers
            .map(|buffer| buffer.map(|buffer| if buffer.is_in_lanes { 0 } else { buffer.bytes + PADDING }));
        Some(in_memory.sum::<Option<u64>>()? + self.panel_bytes(nest, trees, &mut around.to_vec())?)
    }

    /// The most that packing takes at once; `None` if a packed loop has no bound on its length.
    fn panel_bytes<'t>(&self, nest: &Nest, trees: &'t [Tree], around: &mut Vec<&'t Loop>) -> Option<u64> {
        let mut each = Tree::loops(trees).map(|outer| {
            let Some(vector) = around.iter().find(|vector| outer.packs && vector.kind.is_vector()) else {
                around.push(outer);
                let inside = self.panel_bytes(nest, &outer.body, around);
                around.pop();
                return inside;
            };
            let statements =
                Tree::loops(&outer.body).flat_map(|inner| inner.rows.iter().map(move |&(id, _)| (inner, id)));
            let panels = statements.flat_map(|(inner, id)| {
                let tiles = around.iter().filter(|tile| tile.kind.is_tile() && tile[id] == inner[id]);
                let rows = tiles
                    .map(|tile| tile.kind.span())
                    .min()
                    .or_else(|| self.model.fixed_extent(id, inner.axis(id)?));
                let operands = nest.statements[id]
                    .accesses
                    .iter()
                    .filter(move |access| can_pack(access, id, [vector, outer, inner]));
                operands.map(move |access| {
                    Some((rows? * vector.kind.span()) as u64 * u64::from(access.ty.bytes) + PADDING)
                })
            });
            panels.sum()
        });
        each.fold_options(0, u64::max)
    }
}

/// Whether an access of a statement moves with the vector loop and the innermost one, but not with the
/// loop between them.
pub fn can_pack(access: &Access, id: usize, loops: [&Loop; 3]) -> bool {
    let moves = |along: &Loop| {
        access
            .offset
            .as_ref()
            .zip(along.axis(id))
            .is_some_and(|(offset, depth)| offset.uses(Var::iter(depth)))
    };
    !access.is_write && loops.map(moves) == [true, false, true]
}
