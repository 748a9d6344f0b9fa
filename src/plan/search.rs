//! The search for a schedule. Whole recipes are priced, because their steps pay only together.
//!
//! A sequence of statements is cut into components and fused again where that is cheaper. A group that
//! shares a band of loops is then given the cheapest of:
//!
//! - a kernel: the whole band in some order, with vector and jammed loops (`kernels`);
//! - one loop of the band, with the rest planned afresh inside it;
//! - the same inside tiles of the whole band, which is time tiling;
//! - tiles alone, with the statements distributed inside them.

use super::cost::Model;
use super::{Goal, Settings};
use crate::nest::{Loop, LoopKind, Schedule, Tree, is_legal};
use crate::transform::{Band, Dimension, Group};
use itertools::Itertools;
use std::hash::{Hash, Hasher};

/// Pricing one schedule counts as this much solver work, for each statement.
const PRICING_WORK: u64 = 300;
/// With more components than this, fusing them one by one takes too long.
const MAX_COMPONENTS: usize = 12;
/// A more intricate schedule must be this much cheaper to be chosen.
pub const PREFERENCE: f64 = 0.97;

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
}

impl Priced {
    /// Keeps `other` instead if it is clearly cheaper.
    pub fn improve(&mut self, other: Priced) {
        if other.cycles < self.cycles * PREFERENCE {
            *self = other;
        }
    }
}

impl Search<'_> {
    pub fn price(&self, group: &Group, trees: Schedule, around: &[&Loop]) -> Priced {
        let fits = self
            .scratch_bytes(group, &trees, around)
            .is_some_and(|bytes| bytes <= self.settings.scratch_bytes);
        let cycles = if fits {
            self.rank(group, &trees, around, || self.model.cycles(&trees, around))
        } else {
            f64::INFINITY
        };
        Priced { trees, cycles }
    }

    /// `estimate`, unless the goal has other wishes.
    pub fn rank(
        &self,
        group: &Group,
        trees: &[Tree],
        around: &[&Loop],
        estimate: impl FnOnce() -> f64,
    ) -> f64 {
        group.solver.spend(PRICING_WORK * group.statements.len() as u64);
        let loops = || around.iter().copied().chain(Tree::all_loops(trees));
        let is_wanted = match self.settings.goal {
            Goal::Random(seed) => {
                let mut hasher = rustc_hash::FxHasher::with_seed(seed as usize);
                loops().for_each(|outer| (&outer.rows, outer.kind.span(), outer.packs).hash(&mut hasher));
                return if estimate().is_finite() {
                    (hasher.finish() % 1000 + 100) as f64 * group.statements.len() as f64
                } else {
                    f64::INFINITY
                };
            }
            _ if !self.settings.ignore_cost => true,
            Goal::Interchange => group.statements.iter().any(|&id| {
                !around
                    .iter()
                    .copied()
                    .chain(Tree::path(trees, id))
                    .filter_map(|outer| outer.axis(id))
                    .is_sorted()
            }),
            Goal::UnrollAndJam => loops().any(|outer| outer.kind.is_lockstep()),
            _ => loops().any(|outer| outer.kind.is_tile()),
        };
        estimate() * if is_wanted { 1.0 } else { 1e3 }
    }

    /// The stack that the group's own scalars and panels need; `None` if it has no bound.
    fn scratch_bytes(&self, group: &Group, trees: &[Tree], around: &[&Loop]) -> Option<u64> {
        let nest = group.nest;
        let is_used =
            |&scalar: &usize| nest.accesses_to(scalar).any(|(id, _)| group.statements.contains(&id));
        let buffers =
            nest.scalars().filter(is_used).map(|scalar| nest.buffer(scalar, around, trees, group.solver));
        let in_memory =
            buffers.map(|buffer| buffer.map(|buffer| if buffer.is_in_lanes { 0 } else { buffer.bytes + 64 }));
        Some(in_memory.sum::<Option<u64>>()? + super::kernels::panel_bytes(nest, self.model, trees, around)?)
    }

    /// The best way to run a group's statements, in one loop nest or several.
    pub fn sequence(&self, group: &Group, around: &[&Loop]) -> Priced {
        let mut best = self.price(group, group.source_order(), around);
        if group.is_complete() {
            return best;
        }
        let components = group.components(&self.ties(group, around));
        let depth = (0..).find(|&depth| group.open.iter().any(|open| open.contains(&depth))).unwrap_or(0);
        let runs = group.source_runs(depth);
        if (1..components.len()).contains(&runs.len())
            && runs.iter().all(|run| {
                components
                    .iter()
                    .all(|c| c.iter().all(|id| run.contains(id)) || c.iter().all(|id| !run.contains(id)))
            })
        {
            let trees =
                runs.iter().flat_map(|run| self.together(&group.subgroup(run), around).trees).collect_vec();
            if is_legal(&trees, group.dependences(), group.solver) {
                best.improve(self.price(group, trees, around));
            }
        }
        if self.menu.distributes || components.len() <= runs.len() {
            best.improve(self.price(group, self.fuse_greedily(group, components, around), around));
        }
        best
    }

    /// The users of each scalar that would need too large a buffer if they were parted here.
    fn ties(&self, group: &Group, around: &[&Loop]) -> Vec<Vec<usize>> {
        let nest = group.nest;
        let users = |scalar| {
            nest.accesses_to(scalar)
                .map(|(id, _)| id)
                .filter(|id| group.statements.contains(id))
                .collect_vec()
        };
        let is_bounded = |&scalar: &usize| {
            nest.buffer(scalar, around, &[], group.solver)
                .is_some_and(|b| b.dimensions.is_empty() || b.bytes <= self.settings.scratch_bytes)
        };
        nest.scalars()
            .filter(|&scalar| !users(scalar).is_empty() && !is_bounded(&scalar))
            .map(users)
            .collect()
    }

    fn fuse_greedily(&self, group: &Group, components: Vec<Vec<usize>>, around: &[&Loop]) -> Schedule {
        let may_fuse = self.menu.fuses && components.len() <= MAX_COMPONENTS;
        let mut done: Vec<(Vec<usize>, Priced)> = Vec::new();
        for mut members in components {
            let mut plan = self.together(&group.subgroup(&members), around);
            // A component may move up past those that it does not depend on, to one that shares its data.
            let depends_on = |earlier: &[usize], later: &[usize]| {
                group.dependences().any(|d| earlier.contains(&d.source) && later.contains(&d.target))
            };
            let mut place = done.len();
            while let Some(partner) = done[..place].iter().rposition(|(earlier, _)| {
                may_fuse && (depends_on(earlier, &members) || self.share_data(group, earlier, &members))
            }) {
                let (earlier, theirs) = &done[partner];
                let both = group.subgroup(&[&earlier[..], &members].concat());
                if !self.share_data(group, earlier, &members) {
                    break;
                }
                let (apart, fused) = (
                    self.price(&both, [&theirs.trees[..], &plan.trees].concat(), around),
                    self.together(&both, around),
                );
                if fused.cycles >= apart.cycles * PREFERENCE || fused.trees.len() > 1 {
                    break;
                }
                done.remove(partner);
                (members, plan, place) = (both.statements, fused, partner);
            }
            done.insert(place, (members, plan));
        }
        done.into_iter().flat_map(|(_, plan)| plan.trees).collect()
    }

    fn share_data(&self, group: &Group, a: &[usize], b: &[usize]) -> bool {
        let arrays = |ids: &[usize]| {
            let in_loops = ids.iter().filter(|&&id| !group.open[group.position(id)].is_empty());
            in_loops
                .flat_map(|&id| &group.nest.statements[id].accesses)
                .map(|access| access.array)
                .collect_vec()
        };
        let theirs = arrays(b);
        arrays(a).iter().any(|array| theirs.contains(array))
    }

    /// The best way to run a group under at least one common loop.
    fn together(&self, group: &Group, around: &[&Loop]) -> Priced {
        let mut best = self.price(group, group.source_order(), around);
        let rank = |&id: &usize| (group.open[group.position(id)].len(), self.model.weight(id) as u64);
        let Some(leader) =
            group.statements.iter().copied().max_by_key(rank).filter(|_| !group.solver.is_exhausted())
        else {
            return best;
        };
        let band = group.band(leader, self.menu.fuses);
        let Some(first) = band.first() else { return best };
        if best.trees.len() > 1 {
            best.cycles = f64::INFINITY;
        }
        let mut offer = |plan: Priced| {
            if plan.cycles < best.cycles * PREFERENCE
                && is_legal(&plan.trees, group.dependences(), group.solver)
            {
                best = plan;
            }
        };
        let is_skewed = band.iter().any(|dimension| dimension.rows.iter().any(|row| row.vars().count() > 1));
        let is_whole = group.open[group.position(leader)].len() == band.len();
        if (group.statements.len() > 1 || is_skewed || !is_whole) && !group.inside(&[first]).is_complete() {
            let outermost = if self.menu.permutes && !is_whole { band.len().min(3) } else { 1 };
            for dimension in band[..outermost].iter().filter(|d| std::ptr::eq(*d, first) || !d.is_parallel())
            {
                offer(self.under_loop(group, dimension, &[], around));
            }
            if self.menu.tiles
                && band.len() > 1
                && !first.is_parallel()
                && !around.iter().any(|outer| outer.kind.is_tile())
            {
                offer(self.under_loop(group, first, &band, around));
            }
        }
        self.kernels(group, leader, &band, around).into_iter().for_each(&mut offer);
        if self.menu.tiles && self.menu.distributes && group.components(&[]).len() > 1 {
            self.strips(group, &band, around).into_iter().for_each(offer);
        }
        best
    }

    /// A plain loop over `dimension` inside tiles of `tiled`, with the best of everything inside it.
    fn under_loop(
        &self,
        group: &Group,
        dimension: &Dimension,
        tiled: &[Dimension],
        around: &[&Loop],
    ) -> Priced {
        let sizes = (0..tiled.len()).map(|at| {
            if at == 0 {
                16
            } else if at + 1 == tiled.len() {
                1024
            } else {
                16
            }
        });
        let tiles = tiled
            .iter()
            .zip(sizes)
            .map(|(dimension, size)| group.new_loop(dimension, LoopKind::Tile(size), Vec::new()))
            .collect_vec();
        let mut own = group.new_loop(dimension, LoopKind::Plain, Vec::new());
        let inside = around.iter().copied().chain(&tiles).chain([&own]).collect_vec();
        own.body = self.sequence(&group.inside(&[dimension]), &inside).trees;
        self.tune_tiles(group, tiles, vec![Tree::Loop(own)], around)
    }

    /// Tiles within which the statements run one after another.
    fn strips(&self, group: &Group, band: &Band, around: &[&Loop]) -> Option<Priced> {
        let id = group.statements[0];
        let is_new = |(_, dimension): &(usize, &Dimension)| {
            !around.iter().any(|outer| outer.kind.is_tile() && outer[id] == dimension.rows[0])
        };
        let keeps_scalars_private = |(_, dimension): &(usize, &Dimension)| {
            group
                .dependences()
                .zip(&dimension.distances)
                .all(|(d, distance)| !d.is_through_scalar || distance.as_constant() == Some(0))
        };
        let dimensions = band
            .iter()
            .enumerate()
            .filter(is_new)
            .filter(keeps_scalars_private)
            .map(|(_, dimension)| dimension)
            .collect_vec();
        let size = *[384, 96, 24, 8].get(dimensions.len().checked_sub(1)?)?;
        let tiles = dimensions
            .iter()
            .map(|dimension| group.new_loop(dimension, LoopKind::Tile(size), Vec::new()))
            .collect_vec();
        let inside = around.iter().copied().chain(&tiles).collect_vec();
        let components =
            Some(group.components(&self.ties(group, &inside))).filter(|components| components.len() > 1)?;
        let body = components
            .iter()
            .flat_map(|members| self.together(&group.subgroup(members), &inside).trees)
            .collect();
        Some(self.tune_tiles(group, tiles, body, around))
    }
}
