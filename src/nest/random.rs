//! Random legal schedules, for testing.
//!
//! A user may pass any schedule that `Legal::check` accepts, so lowering must be tried on more than the
//! planner makes. This edits a schedule blindly, and keeps each edit that leaves it legal.

use super::legality::check_placement;
use super::{Dependence, Loop, LoopKind, Nest, Schedule, Tree, is_legal, iterators};
use crate::affine::{Aff, Range, Solver, Var};
use fastrand::Rng;
use itertools::Itertools;

const MAX_EDITS: usize = 32;
/// Keeps the code small enough to test many nests.
const MAX_COPIES: i64 = 12;
const MAX_LOOPS: usize = 7;

struct Editor<'a> {
    nest: &'a Nest,
    rng: Rng,
}

impl Nest {
    /// A schedule some way from `start`, which must be legal.
    pub fn random_schedule(
        &self,
        start: Schedule,
        seed: u64,
        all: &[Dependence],
        solver: &Solver,
    ) -> Schedule {
        let edits = if self.has_distant_counter(solver) { 0 } else { MAX_EDITS };
        let mut editor = Editor { nest: self, rng: Rng::with_seed(seed) };
        let is_usable = |schedule: &[Tree]| {
            let is_modest = |id| {
                let path = Tree::path(schedule, id);
                path.clone().count() <= MAX_LOOPS && Loop::copies_under(path) <= MAX_COPIES
            };
            (0..self.statements.len()).all(|id| is_modest(id) && check_placement(self, schedule, id).is_ok())
                && is_legal(schedule, all.iter(), solver)
                && self.scalars().all(|scalar| self.buffer(scalar, &[], schedule, solver).is_some())
        };
        let mut schedule = start;
        editor.fit_rows(&mut schedule);
        for _ in 0..editor.rng.usize(..=edits) {
            let mut edited = schedule.clone();
            editor.edit_somewhere(&mut edited);
            editor.fit_rows(&mut edited);
            if edited != schedule && is_usable(&edited) {
                schedule = edited;
            }
        }
        let text = self.schedule_text(&schedule);
        assert!(self.parse_schedule(&text).is_ok_and(|read| read == schedule), "`{text}` does not read back");
        schedule
    }

    /// Whether some counter has no constant end. Fused with another, it would be right, but could spend
    /// billions of iterations on the gap between them.
    fn has_distant_counter(&self, solver: &Solver) -> bool {
        self.statements.iter().any(|statement| {
            let is_near = |bound: &&Aff| !bound.is_parametric() && bound.constant.abs() < 1 << 16;
            let bounds = statement.domain.iter().filter(is_near).cloned().collect_vec();
            iterators(statement.depth())
                .iter()
                .any(|own| solver.range(&bounds, own) == Some(Range::default()))
        })
    }
}

fn any_vector(rng: &mut Rng) -> LoopKind {
    LoopKind::Vector { lanes: [2, 3, 4, 4, 8][rng.usize(..5)], count: rng.i64(1..=2) }
}

/// Puts the tiles of `tiled` around `outer`.
fn tile(outer: &mut Loop, tiled: &Loop, rng: &mut Rng) {
    *outer = Loop::new(LoopKind::Tile(rng.i64(1..10)), tiled.rows.clone(), vec![Tree::Loop(outer.clone())]);
}

impl Editor<'_> {
    fn edit_somewhere(&mut self, trees: &mut Schedule) {
        let at = self.rng.usize(..trees.len().max(1));
        let has_next = at + 1 < trees.len();
        match trees.get_mut(at) {
            Some(Tree::Loop(outer)) if self.rng.u32(..100) < if outer.is_innermost() { 15 } else { 55 } => {
                self.edit_somewhere(&mut outer.body)
            }
            _ if has_next && self.rng.u32(..8) == 0 => trees.swap(at, at + 1),
            _ if has_next && self.rng.u32(..3) == 0 => {
                let fused = self.fused(trees.remove(at), trees.remove(at));
                trees.insert(at, fused);
            }
            Some(Tree::Loop(outer)) if outer.body.len() > 1 && self.rng.u32(..6) == 0 => {
                let body = outer.body.split_off(self.rng.usize(1..outer.body.len()));
                let rest = Tree::Loop(Loop { body, ..outer.clone() });
                trees.insert(at + 1, rest);
            }
            Some(Tree::Loop(outer)) => self.edit_loop(outer),
            _ => {}
        }
    }

    fn fused(&mut self, first: Tree, second: Tree) -> Tree {
        let into_loop = |tree| match tree {
            Tree::Loop(own) => own,
            statement => Loop::new(LoopKind::Plain, Vec::new(), vec![statement]),
        };
        let (mut first, second, shift) = (into_loop(first), into_loop(second), self.rng.i64(-2..=2).max(0));
        first.rows.extend(second.rows.into_iter().map(|(id, row)| (id, row + shift)));
        first.body.extend(second.body);
        Tree::Loop(first)
    }

    fn edit_loop(&mut self, outer: &mut Loop) {
        let rng = &mut self.rng;
        match rng.u32(..20) {
            0..5 => {
                // Interchange. The neighbours of the inner loop end up inside both.
                let at = rng.usize(..outer.body.len());
                if let Tree::Loop(inner) = outer.body[at].clone() {
                    outer.body.splice(at..=at, inner.body);
                    *outer = Loop { body: vec![Tree::Loop(outer.clone())], ..inner };
                }
            }
            5..7 => {
                let body = [Tree::Loop(outer.clone())];
                let loops = Tree::all_loops(&body);
                tile(outer, loops[rng.usize(..loops.len())], rng);
            }
            7..9 => {
                let (depth, factor) = (rng.usize(..3), [-1, 1, 1, 2][rng.usize(..4)]);
                for (_, row) in
                    outer.rows.iter_mut().filter(|(id, _)| self.nest.statements[*id].depth() > depth)
                {
                    row.add_term(Var::iter(depth), factor);
                }
            }
            9 => rng.choice(&mut outer.rows).into_iter().for_each(|(_, row)| row.constant += rng.i64(-2..=2)),
            10 => outer.rows.iter_mut().for_each(|(_, row)| *row = -&*row),
            _ if outer.kind.is_tile() => {}
            11..13 => {
                // Packing needs a vector loop outside, and a tile to bound the innermost loop.
                let Some(Tree::Loop(inner)) = outer.body.last_mut() else { return };
                let Some(innermost) = Tree::loops(&inner.body).last().cloned() else { return };
                (inner.packs, outer.kind) = (true, any_vector(rng));
                tile(outer, &innermost, rng);
            }
            13..15 => outer.kind = LoopKind::Jam(rng.i64(2..=4)),
            15..18 => outer.kind = any_vector(rng),
            18 => outer.kind = LoopKind::Unroll(rng.i64(2..=4)),
            _ => outer.kind = LoopKind::Plain,
        }
    }

    /// Gives each loop a row for just the statements inside it, in the order of their numbers.
    fn fit_rows(&mut self, trees: &mut [Tree]) {
        for tree in trees {
            let Tree::Loop(outer) = tree else { continue };
            self.fit_rows(&mut outer.body);
            let inside = outer.body.iter().flat_map(Tree::statements).sorted();
            outer.rows =
                inside.map(|id| (id, outer.row(id).cloned().unwrap_or_else(|| self.any_row(id)))).collect();
        }
    }

    fn any_row(&mut self, statement: usize) -> Aff {
        let (depth, constant) = (self.rng.usize(..4), self.rng.i64(-1..=1));
        if depth < self.nest.statements[statement].depth() {
            Var::iter(depth) + constant
        } else {
            constant.into()
        }
    }
}
