//! The search for a schedule. Whole recipes are priced, because their steps pay only together.
//!
//! A sequence of statements is cut into components and fused again where that is cheaper. A group that
//! shares a band of loops is then given the cheapest of:
//!
//! - a kernel: the whole band in some order, with vector and jammed loops (`kernels`);
//! - one loop of the band, with the rest planned afresh inside it;
//! - the same inside tiles of the whole band, which is time tiling;
//! - tiles alone, with the statements distributed inside them.

use super::pricing::{Priced, Search};
use crate::nest::{Loop, LoopKind, Schedule, Tree, is_legal};
use crate::transform::{Dimension, Group};
use itertools::Itertools;

/// With more components than this, fusing them one by one takes too long.
const MAX_COMPONENTS: usize = 12;
/// Fusion is tried only if it could save this share of the time.
const FUSION_STAKE: f64 = 0.04;
/// Tile sizes to plan inside, by the number of loops that are tiled. They are tuned afterwards.
const STRIP_SIZES: [i64; 4] = [384, 96, 24, 8];
const TIME_STEPS: i64 = 16;
const TIME_TILE_ROWS: i64 = 16;
const TIME_TILE_WIDTH: i64 = 1024;

impl Search<'_> {
    /// The best way to run a group's statements, in one loop nest or several.
    pub fn sequence(&self, group: &Group, around: &[&Loop]) -> Priced {
        let mut best = self.price(group, group.source_order(), around);
        let Some(&depth) = group.open.iter().flatten().min() else { return best };
        best.cycles *= self.plain_loop_tax();
        let (components, runs) = (group.components(&ties(group, around, 0)), group.source_runs(depth));
        let may_fuse = self.menu.fuses && components.len() <= MAX_COMPONENTS;
        let is_within_a_run =
            |component: &Vec<usize>| runs.iter().any(|run| component.iter().all(|id| run.contains(id)));
        if !(may_fuse && self.menu.distributes)
            && runs.len() < components.len()
            && components.iter().all(is_within_a_run)
        {
            let trees =
                runs.iter().flat_map(|run| self.together(&group.subgroup(run), around).trees).collect_vec();
            if is_legal(&trees, group.dependences(), group.solver) {
                best.improve(self.price(group, trees, around));
            }
        }
        if self.menu.distributes || components.len() <= runs.len() {
            best.improve(self.price(group, self.fuse_greedily(group, components, may_fuse, around), around));
        }
        best
    }

    fn fuse_greedily(
        &self,
        group: &Group,
        components: Vec<Vec<usize>>,
        may_fuse: bool,
        around: &[&Loop],
    ) -> Schedule {
        let plans =
            components.iter().map(|members| self.together(&group.subgroup(members), around)).collect_vec();
        let stake = FUSION_STAKE
            * plans.iter().map(|plan| plan.cycles).filter(|cycles| cycles.is_finite()).sum::<f64>();
        let mut done: Vec<(Vec<usize>, Priced)> = Vec::new();
        for (mut members, mut plan) in components.into_iter().zip(plans) {
            // A component may move up past those that it does not depend on, to one that shares its data.
            let mut place = done.len();
            while let Some(partner) = done[..place].iter().rposition(|(earlier, _)| {
                group.depends(earlier, &members) || share_data(group, earlier, &members)
            }) {
                let (earlier, theirs) = &done[partner];
                // Fusion saves traffic, or hides the lesser part behind the greater.
                let saving = self.slack(earlier, theirs).min(self.slack(&members, &plan)) * 2.0;
                if !may_fuse || !share_data(group, earlier, &members) || (saving < stake && !self.is_forced) {
                    break;
                }
                // Opposite borders, once fused, would scan all that lies between them.
                if self.is_light(earlier) && self.is_light(&members) {
                    break;
                }
                let both = group.subgroup(&[&earlier[..], &members].concat());
                let (apart, fused) = (
                    self.price(&both, [&theirs.trees[..], &plan.trees].concat(), around),
                    self.together(&both, around),
                );
                if !fused.beats(&apart) || fused.trees.len() > 1 {
                    break;
                }
                done.remove(partner);
                (members, plan, place) = (both.statements, fused, partner);
            }
            done.insert(place, (members, plan));
        }
        done.into_iter().flat_map(|(_, plan)| plan.trees).collect()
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
        if band.is_empty() {
            return best;
        }
        best.cycles *= if best.trees.len() > 1 { f64::INFINITY } else { self.plain_loop_tax() };
        let offer = |best: &mut Priced, plan: Priced| {
            if plan.beats(best) && is_legal(&plan.trees, group.dependences(), group.solver) {
                *best = plan;
            }
        };
        let is_open = |best: &Priced| self.is_forced || self.slack(&group.statements, best) > 0.0;
        self.kernels(group, leader, &band, around).into_iter().for_each(|plan| offer(&mut best, plan));
        let may_tile = self.menu.tiles && !self.is_light(&group.statements);
        if is_open(&best) && may_tile && self.menu.distributes && group.components(&[]).len() > 1 {
            self.strips(group, &band, around).into_iter().for_each(|plan| offer(&mut best, plan));
        }
        let is_skewed = band.iter().any(|dimension| dimension.rows.iter().any(|row| row.vars().count() > 1));
        let is_whole = group.open[group.position(leader)].len() == band.len();
        // Fixing a loop lets statements part, and drops the dependences that it carries.
        let carriers = band.iter().filter(|dimension| !dimension.is_parallel() && (is_skewed || !is_whole));
        let first = band.first().filter(|_| group.statements.len() > 1);
        let choices = if self.settings.goal == super::Goal::Interchange { band.len() } else { 1 };
        for dimension in first
            .into_iter()
            .chain(carriers.take(if self.menu.permutes { choices } else { 0 }))
            .dedup_by(|a, b| std::ptr::eq(*a, *b))
        {
            if is_open(&best) && !group.inside(&[dimension]).is_complete() {
                let is_time = may_tile
                    && band.len() > 1
                    && !dimension.is_parallel()
                    && !around.iter().any(|outer| outer.kind.is_tile());
                let plan = self.under_loop(group, dimension, if is_time { &band } else { &[] }, around);
                offer(&mut best, plan);
            }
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
        let size = |at: usize| match () {
            _ if std::ptr::eq(&tiled[at], dimension) => {
                TIME_STEPS / tiled.len().saturating_sub(2).max(1).pow(2) as i64
            }
            _ if at + 1 == tiled.len() => TIME_TILE_WIDTH / tiled.len().saturating_sub(2).max(1) as i64,
            _ => TIME_TILE_ROWS,
        };
        let tiles = (0..tiled.len())
            .map(|at| group.new_loop(&tiled[at], LoopKind::Tile(size(at)), Vec::new()))
            .collect_vec();
        let mut own = group.new_loop(dimension, LoopKind::Plain, Vec::new());
        let inside = around.iter().copied().chain(&tiles).chain([&own]).collect_vec();
        own.body = self.sequence(&group.inside(&[dimension]), &inside).trees;
        self.tune_tiles(group, tiles, vec![Tree::Loop(own)], around)
    }

    /// Tiles within which the statements run one after another.
    fn strips(&self, group: &Group, band: &[Dimension], around: &[&Loop]) -> Option<Priced> {
        let id = group.statements[0];
        let is_new = |dimension: &&Dimension| {
            !around.iter().any(|outer| outer.kind.is_tile() && outer.axis(id) == dimension.axes[0])
        };
        let keeps_scalars_private = |dimension: &&Dimension| {
            let mut links = group.dependences().zip(&dimension.distances);
            links.all(|(dependence, distance)| {
                !dependence.is_through_scalar || distance.as_constant() == Some(0)
            })
        };
        let is_shared = |dimension: &&Dimension| dimension.axes.iter().all(Option::is_some);
        let dimensions =
            band.iter().filter(is_new).filter(is_shared).filter(keeps_scalars_private).collect_vec();
        let (components, tiles) =
            STRIP_SIZES.get(dimensions.len().saturating_sub(1)..)?.iter().find_map(|&size| {
                let tiles = dimensions
                    .iter()
                    .map(|dimension| group.new_loop(dimension, LoopKind::Tile(size), Vec::new()))
                    .collect_vec();
                let inside = around.iter().copied().chain(&tiles).collect_vec();
                let components = group.components(&ties(group, &inside, self.settings.scratch_bytes));
                (components.len() > 1 && inside.iter().any(|outer| outer.kind.is_tile()))
                    .then_some((components, tiles))
            })?;
        let inside = around.iter().copied().chain(&tiles).collect_vec();
        let body = components
            .iter()
            .flat_map(|members| self.together(&group.subgroup(members), &inside).trees)
            .collect();
        Some(self.tune_tiles(group, tiles, body, around))
    }
}

/// Whether loops of both sets of statements touch one array.
fn share_data(group: &Group, a: &[usize], b: &[usize]) -> bool {
    let arrays = |ids: &[usize]| {
        let in_loops = ids.iter().filter(|&&id| !group.open[group.position(id)].is_empty());
        in_loops.flat_map(|&id| &group.nest.statements[id].accesses).map(|access| access.array).collect_vec()
    };
    let theirs = arrays(b);
    arrays(a).iter().any(|array| theirs.contains(array))
}

/// The users of each scalar that would need a buffer of more than `room` bytes if they were parted here.
fn ties(group: &Group, around: &[&Loop], room: u64) -> Vec<Vec<usize>> {
    let nest = group.nest;
    let users = |scalar| {
        nest.accesses_to(scalar).map(|(id, _)| id).filter(|id| group.statements.contains(id)).collect_vec()
    };
    let fits = |scalar| {
        nest.buffer(scalar, around, &[], group.solver)
            .is_some_and(|buffer| buffer.dimensions.is_empty() || buffer.bytes <= room)
    };
    nest.scalars().filter(|&scalar| !users(scalar).is_empty() && !fits(scalar)).map(users).collect()
}
