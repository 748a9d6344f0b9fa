//! Tile sizes.

use super::pricing::{Priced, Search};
use crate::nest::{Loop, LoopKind, Schedule, Tree};
use crate::transform::Group;
use itertools::Itertools;

/// The sizes that are tried. Each is rounded to whole groups of the lockstep loops inside.
const SIZES: [i64; 10] = [2, 8, 16, 32, 64, 128, 256, 512, 1024, 4096];
/// A tile this large holds any loop whole.
const UNTILED: i64 = 1 << 40;
/// A loop of at most this length is not cut.
const SHORT_LOOP: f64 = 16.0;
/// A tile loop's code must earn this share of the time.
const TILE_TAX: f64 = 1.015;

/// Puts each loop inside the one before, and `body` inside the last.
pub fn nested(loops: impl DoubleEndedIterator<Item = Loop>, body: Schedule) -> Schedule {
    loops.rev().fold(body, |body, outer| vec![Tree::Loop(Loop { body, ..outer })])
}

/// The least tile that leaves no loop in `body` over the same iterator a remainder.
fn granule(tile: &Loop, body: &[Tree]) -> i64 {
    let is_same = |inner: &&Loop| {
        !inner.kind.is_tile() && inner.rows.iter().any(|&(id, _)| inner.axis(id) == tile.axis(id))
    };
    let groups = Tree::all_loops(body)
        .into_iter()
        .filter(is_same)
        .map(|inner| inner.kind.span().max(inner.kind.copies()));
    groups.fold(1, num_integer::lcm)
}

/// The loop that is this many loops inside the start of a perfect nest.
fn loop_at(trees: &mut [Tree], depth: usize) -> &mut Loop {
    let Tree::Loop(outer) = &mut trees[0] else { unreachable!("a tile loop") };
    if depth == 0 { outer } else { loop_at(&mut outer.body, depth - 1) }
}

impl Search<'_> {
    /// Improves the size of one tile loop at a time, dropping those that do not pay.
    pub fn tune_tiles(
        &self,
        group: &Group,
        mut tiles: Vec<Loop>,
        body: Schedule,
        around: &[&Loop],
    ) -> Priced {
        let rounded = |size: i64, granule: i64| ((size + granule / 2) / granule).max(1) * granule;
        let granules = tiles.iter().map(|tile| granule(tile, &body)).collect_vec();
        tiles
            .iter_mut()
            .zip(&granules)
            .for_each(|(tile, &granule)| tile.kind = LoopKind::Tile(rounded(tile.kind.span(), granule)));
        let mut trees = nested(tiles.iter().cloned(), body.clone());
        let price =
            |trees: &[Tree]| self.cycles(group, trees, around, self.model.compute_cycles(trees, around));
        let mut best = price(&trees);
        for (at, tile) in tiles.iter_mut().enumerate().rev() {
            let extent = tile
                .rows
                .iter()
                .filter_map(|&(id, _)| Some(self.model.extent(id, tile.axis(id)?)))
                .fold(1.0, f64::max);
            let options = SIZES
                .iter()
                .map(|&size| rounded(size, granules[at]))
                .filter(|&size| (size as f64) * 2.0 < extent && extent > SHORT_LOOP)
                .dedup();
            let (smaller, larger): (Vec<_>, Vec<_>) =
                options.filter(|&size| size != tile.kind.span()).partition(|&size| size < tile.kind.span());
            let mut attempt = |&size: &i64| {
                loop_at(&mut trees, at).kind = LoopKind::Tile(size);
                let cycles = price(&trees);
                let is_better = cycles < best * if size == UNTILED { TILE_TAX } else { 0.998 }
                    || (!best.is_finite() && size < tile.kind.span());
                if is_better {
                    (best, tile.kind) = (cycles, LoopKind::Tile(size));
                }
                loop_at(&mut trees, at).kind = tile.kind;
                is_better
            };
            // Cost is near enough convex in one size, so each direction is followed only while it gains.
            if smaller.iter().rev().take_while(|size| attempt(size)).count() == 0 && !attempt(&UNTILED) {
                larger.iter().take_while(|size| attempt(size)).count();
            }
        }
        tiles.retain(|tile| tile.kind != LoopKind::Tile(UNTILED));
        let (tax, plan) =
            (TILE_TAX.powi(tiles.len() as i32), self.price(group, nested(tiles.into_iter(), body), around));
        Priced { cycles: plan.cycles * tax, ..plan }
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
