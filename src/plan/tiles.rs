//! Tile sizes.

use super::search::{Priced, Search};
use crate::nest::{Loop, LoopKind, Schedule, Tree};
use crate::transform::Group;
use itertools::Itertools;

/// The sizes that are tried. Each is rounded to whole groups of the lockstep loops inside.
const SIZES: [i64; 10] = [2, 8, 16, 32, 64, 128, 192, 256, 512, 1024];
/// A tile loop's code must earn this share of the time.
const TILE_TAX: f64 = 1.01;

/// Puts each loop inside the one before, and `body` inside the last.
pub fn nested(loops: impl DoubleEndedIterator<Item = Loop>, body: Schedule) -> Schedule {
    loops.rev().fold(body, |body, outer| vec![Tree::Loop(Loop { body, ..outer })])
}

/// The least tile that leaves no lockstep loop in `body` over the same iterator a remainder.
pub fn granule(tile: &Loop, body: &[Tree]) -> i64 {
    let is_same = |inner: &&Loop| {
        !inner.kind.is_tile() && inner.rows.iter().any(|&(id, _)| inner.axis(id) == tile.axis(id))
    };
    let spans = Tree::all_loops(body)
        .into_iter()
        .filter(is_same)
        .map(|inner| if let LoopKind::Unroll(count) = inner.kind { count } else { inner.kind.span() });
    spans.fold(1, num_integer::lcm)
}

impl Search<'_> {
    /// Improves the size of one tile loop at a time, dropping those that do not pay.
    pub fn tune_tiles(&self, group: &Group, tiles: Vec<Loop>, body: Schedule, around: &[&Loop]) -> Priced {
        let granules = tiles.iter().map(|tile| granule(tile, &body)).collect_vec();
        let rounded = |size: i64, at: usize| (size / granules[at]).max(1) * granules[at];
        let price = |sizes: &[Option<i64>]| {
            let loops = tiles
                .iter()
                .zip(sizes)
                .filter_map(|(tile, size)| Some(Loop { kind: LoopKind::Tile((*size)?), ..tile.clone() }));
            let plan = self.price(group, nested(loops, body.clone()), around);
            Priced { cycles: plan.cycles * TILE_TAX.powi(sizes.iter().flatten().count() as i32), ..plan }
        };
        let mut sizes =
            tiles.iter().enumerate().map(|(at, tile)| Some(rounded(tile.kind.span(), at))).collect_vec();
        let mut best = price(&sizes);
        for at in (0..tiles.len()).rev() {
            let axes =
                tiles[at].rows.iter().filter_map(|&(id, _)| Some(self.model.extent(id, tiles[at].axis(id)?)));
            let extent = axes.fold(1.0, f64::max);
            let options = SIZES
                .iter()
                .map(|&size| rounded(size, at))
                .filter(|&size| (size as f64) < extent)
                .dedup()
                .map(Some)
                .collect_vec();
            let mut attempt = |size: Option<i64>, sizes: &mut Vec<Option<i64>>| {
                let before = std::mem::replace(&mut sizes[at], size);
                let plan = price(sizes);
                let is_better = plan.cycles < best.cycles || !best.cycles.is_finite();
                if is_better {
                    best = plan
                } else {
                    sizes[at] = before
                }
                is_better
            };
            // Cost is near enough convex in one size, so each direction is followed only while it gains.
            let (smaller, larger): (Vec<_>, Vec<_>) =
                options.into_iter().filter(|&size| size != sizes[at]).partition(|&size| size < sizes[at]);
            if smaller.into_iter().rev().take_while(|&size| attempt(size, &mut sizes)).count() == 0 {
                larger.into_iter().take_while(|&size| attempt(size, &mut sizes)).count();
            }
            attempt(None, &mut sizes);
        }
        best
    }
}

/// Makes every tile small enough for a test to cross several.
pub fn shrink_tiles(trees: &mut [Tree], seed: u64) {
    for tree in trees {
        let Tree::Loop(outer) = tree else { continue };
        shrink_tiles(&mut outer.body, seed.rotate_right(2));
        if let LoopKind::Tile(size) = outer.kind {
            outer.kind = LoopKind::Tile(size.min(granule(outer, &outer.body).max(2) * 2 + (seed % 3) as i64));
        }
    }
}
