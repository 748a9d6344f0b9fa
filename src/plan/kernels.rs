//! Kernels: a whole band of loops in some order, with one loop in vectors and one jammed.
//!
//! ```text
//! for i, j, k { c[i][j] += a[i][k] * b[k][j] }   =>   tiles of k, i
//!                                                       for j in 3 vectors, for i jammed by 4 (packs b)
//!                                                         for k { 12 sums in registers }
//! ```
//!
//! Which loop takes which role is tried out, not matched: the same search jams a recurrence, vectorises an
//! outer loop, or leaves a streaming loop as it is.

use super::cost::Model;
use super::search::{Priced, Search};
use super::tiles::nested;
use crate::affine::Var;
use crate::nest::{DependenceKind, Loop, LoopKind, Nest, Schedule, Tree};
use crate::transform::{Band, Dimension, Group};
use itertools::{Itertools, iproduct};

/// Vectors and jammed copies to try together; the last three need 32 registers.
const REGISTER_TILES: [(i64, i64); 10] =
    [(1, 2), (1, 4), (2, 2), (1, 8), (2, 4), (3, 4), (2, 6), (2, 8), (4, 6), (3, 8)];
/// The largest body, in operations, that is worth its compile time.
const MAX_BODY: i64 = 260;
/// What each further operation of body must save.
const SIZE_TAX: f64 = 0.0004;
/// How many of the best kernels by computing time are then fitted to the caches.
const SHORTLIST: usize = 6;
/// Only this many of a band's loops compete for a role.
const MAX_CONTENDERS: usize = 5;

/// The part that each loop plays, by its position in the band.
#[derive(Clone, Copy)]
struct Roles {
    innermost: usize,
    vector: Option<usize>,
    jammed: Option<usize>,
}

/// Loops without their bodies, outermost first, and what stands inside them.
struct Kernel {
    loops: Vec<Loop>,
    body: Schedule,
    compute: f64,
    tax: f64,
}

impl Search<'_> {
    /// The best few, best first.
    pub fn kernels(&self, group: &Group, leader: usize, band: &Band, around: &[&Loop]) -> Vec<Priced> {
        let inner = group.inside(&band.iter().collect_vec()).source_order();
        let has_loops = Tree::loops(&inner).next().is_some();
        let last = band.len() - 1;
        let contenders = band.len().saturating_sub(MAX_CONTENDERS)..band.len();
        let optional =
            |allowed: bool| [None].into_iter().chain(contenders.clone().filter(move |_| allowed).map(Some));
        let roles =
            iproduct!(contenders.clone().rev(), optional(self.menu.vectorises), optional(self.menu.jams))
                .filter(|&(innermost, vector, jammed)| {
                    jammed.is_none() || (jammed != vector && (has_loops || jammed != Some(innermost)))
                })
                .filter(|&(innermost, ..)| self.menu.permutes || innermost == last)
                .map(|(innermost, vector, jammed)| Roles { innermost, vector, jammed });
        let mut kernels = Vec::new();
        for roles in roles {
            let Some(body) = lockstep_body(group, band, roles, &inner) else { continue };
            kernels.extend(
                self.variants(group, leader, band, roles)
                    .into_iter()
                    .filter_map(|loops| self.kernel(group, loops, &body, around))
                    .min_by(by_taxed_time),
            );
        }
        kernels.sort_by(by_taxed_time);
        let bar = kernels.first().map_or(0.0, |best| best.compute * 4.0);
        let mut plans = kernels
            .iter()
            .take(SHORTLIST)
            .take_while(|kernel| kernel.compute <= bar)
            .map(|kernel| self.fit(group, kernel, around))
            .collect_vec();
        plans.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        plans
    }

    fn kernel(&self, group: &Group, loops: Vec<Loop>, body: &Schedule, around: &[&Loop]) -> Option<Kernel> {
        let copies = loops.iter().map(|outer| outer.kind.copies()).product::<i64>();
        let size = copies
            * group.statements.iter().map(|&id| group.nest.statements[id].operations.len() as i64).max()?;
        let trees = nested(loops.iter().cloned(), body.clone());
        let compute = self.rank(group, &trees, around, || self.model.compute_cycles(&trees, around));
        (compute.is_finite() && (copies == 1 || size <= MAX_BODY)).then(|| Kernel {
            loops,
            body: body.clone(),
            compute,
            tax: 1.0 + SIZE_TAX * size as f64,
        })
    }

    /// The loops for these roles, with each size of register tile.
    fn variants(&self, group: &Group, leader: usize, band: &Band, roles: Roles) -> Vec<Vec<Loop>> {
        let Roles { innermost, vector, jammed } = roles;
        let (nest, machine) = (group.nest, &self.settings.machine);
        let is_hot = |&&id: &&usize| self.model.weight(id) * 10.0 >= self.model.weight(leader);
        let lanes = machine.lanes(group.statements.iter().filter(is_hot).map(|&id| &nest.statements[id]));
        let is_lockstep = |at: &usize| [vector, jammed].contains(&Some(*at));
        let order = match self.menu.permutes {
            true => (0..band.len())
                .filter(|at| *at != innermost && !is_lockstep(at))
                .chain(vector.into_iter().chain(jammed).filter(|&at| at != innermost))
                .chain([innermost])
                .collect_vec(),
            false => (0..band.len()).collect(),
        };
        let shapes: Vec<(i64, i64)> = match (vector, jammed) {
            (Some(_), _) if lanes < 2 => Vec::new(),
            (None, None) => vec![(1, 1)],
            (None, Some(_)) => vec![(1, 2), (1, 4), (1, 8)],
            (Some(at), None) if at == innermost => vec![(1, 1), (2, 1), (4, 1)],
            (Some(_), None) => vec![(1, 1), (2, 1), (4, 1), (8, 1)],
            (Some(_), Some(_)) => {
                let fitting = REGISTER_TILES
                    .into_iter()
                    .filter(|(count, copies)| count * copies < i64::from(machine.vector_registers));
                fitting.chain([(1, lanes)]).unique().collect()
            }
        };
        let mut variants = Vec::new();
        for (count, copies) in shapes {
            let kind = |at| match at {
                _ if Some(at) == vector => LoopKind::Vector { lanes, count },
                _ if Some(at) == jammed => LoopKind::Jam(copies),
                _ => LoopKind::Plain,
            };
            let loops = order.iter().map(|&at| group.new_loop(&band[at], kind(at), Vec::new())).collect_vec();
            let mut with_last = |change: &dyn Fn(&mut [Loop])| {
                variants.push(loops.clone());
                variants.last_mut().into_iter().for_each(|loops| change(loops));
            };
            with_last(&|_| {});
            let (last, is_complete) =
                (order.len() - 1, group.open.iter().all(|open| open.len() <= band.len()));
            if let Some(at) = vector.filter(|&at| at != innermost && is_complete) {
                let step = |access: &crate::nest::Access, at: usize| {
                    Some(
                        access
                            .offset
                            .as_ref()?
                            .coefficient(Var::iter(band[at].axes[group.position(leader)]?)),
                    )
                };
                let is_unit = |access, at| {
                    step(access, at).and_then(|step| step.as_constant()).map(i128::abs)
                        == Some(access.ty.bytes.into())
                };
                let accesses = &nest.statements[leader].accesses;
                if count <= 2
                    && copies <= 4
                    && accesses
                        .iter()
                        .any(|a| is_unit(a, innermost) && step(a, at).is_some_and(|step| !step.is_zero()))
                {
                    with_last(&|loops| loops[last].kind = LoopKind::Unroll(lanes));
                }
                if last >= 2 && order[last - 1] != at && self.settings.scratch_bytes > 0 {
                    with_last(&|loops| loops[last - 1].packs = true);
                }
            }
            // Rows that feed one another can run side by side if each lags a step behind the one before.
            if let Some(at) = jammed.filter(|&at| {
                self.menu.fuses
                    && vector.is_none()
                    && at != innermost
                    && !band[at].is_parallel()
                    && !band[innermost].is_parallel()
            }) {
                with_last(&|loops| {
                    loops[last] =
                        group.new_loop(&band[innermost].skewed(&band[at], 1), LoopKind::Plain, Vec::new())
                });
            }
        }
        variants
    }

    /// The kernel with the order of its outer loops and the tiles that suit the caches.
    fn fit(&self, group: &Group, kernel: &Kernel, around: &[&Loop]) -> Priced {
        let (count, is_packed) = (kernel.loops.len(), kernel.loops.iter().any(|outer| outer.packs));
        let mut orders = vec![kernel.loops.clone()];
        for swapped in (2..count.min(4)).filter(|&back| self.menu.permutes && (back > 2 || !is_packed)) {
            orders.push(kernel.loops.clone());
            orders.last_mut().into_iter().for_each(|loops| loops.swap(count - swapped - 1, count - swapped));
        }
        let plain =
            |loops: &[Loop]| self.price(group, nested(loops.iter().cloned(), kernel.body.clone()), around);
        let (loops, mut best) = orders
            .into_iter()
            .map(|loops| (plain(&loops), loops))
            .min_by(|a, b| a.0.cycles.total_cmp(&b.0.cycles))
            .map(|(plan, loops)| (loops, plan))
            .expect("one order");
        let has_room_to_gain = best.cycles > kernel.compute * 1.08 || self.settings.ignore_cost;
        if self.menu.tiles && has_room_to_gain && (count > 1 || Tree::loops(&kernel.body).next().is_some()) {
            let id = group.statements[0];
            let is_untiled = |outer: &&Loop| {
                !around.iter().any(|tile| tile.kind.is_tile() && tile.axis(id) == outer.axis(id))
            };
            let tiled = loops.iter().rev().take(3).filter(is_untiled).collect_vec();
            let carries_scalar = |outer: &Loop| {
                group.nest.scalars().any(|scalar| {
                    group
                        .nest
                        .accesses_to(scalar)
                        .any(|(id, a)| outer.row(id).is_some() && outer.axis(id) >= Some(a.subscripts.len()))
                })
            };
            let size = if count > 2 { 192 } else { 64 };
            let tiles = tiled
                .iter()
                .sorted_by_key(|outer| carries_scalar(outer))
                .map(|outer| Loop::new(LoopKind::Tile(size), outer.rows.clone(), Vec::new()));
            best.improve(self.tune_tiles(
                group,
                tiles.collect(),
                nested(loops.iter().cloned(), kernel.body.clone()),
                around,
            ));
        }
        Priced { cycles: best.cycles * kernel.tax, ..best }
    }
}

fn by_taxed_time(a: &Kernel, b: &Kernel) -> std::cmp::Ordering {
    (a.compute * a.tax).total_cmp(&(b.compute * b.tax))
}

/// What stands inside the band, in an order that its lockstep loops allow; `None` if there is none.
fn lockstep_body(group: &Group, band: &[Dimension], roles: Roles, inner: &Schedule) -> Option<Schedule> {
    let is_lockstep = |at: usize| [roles.vector, roles.jammed].contains(&Some(at));
    let may_stay = |link: usize, at: usize| band[at].distances[link].min <= Some(0);
    let may_move = |link: usize, at: Option<usize>| {
        at.is_some_and(|at| band[at].distances[link].as_constant() != Some(0))
    };
    let left = group
        .dependences()
        .enumerate()
        .filter(|&(link, _)| (0..band.len()).all(|at| is_lockstep(at) || may_stay(link, at)))
        .collect_vec();
    if left.iter().all(|&(link, _)| !may_move(link, roles.vector) && !may_move(link, roles.jammed)) {
        return Some(inner.clone());
    }
    let is_within_vector = |&(link, dependence): &(usize, &crate::nest::Dependence)| {
        dependence.source == dependence.target
            && dependence.kind != DependenceKind::Anti
            && may_move(link, roles.vector)
            && roles.jammed.is_none_or(|at| may_stay(link, at))
    };
    if Tree::loops(inner).next().is_some() || left.iter().any(is_within_vector) {
        return None;
    }
    let order = group.ordered(left.iter().map(|(_, dependence)| (dependence.source, dependence.target)));
    order.into_iter().map(|alone| alone.into_iter().exactly_one().ok().map(Tree::Statement)).collect()
}

/// The stack that packing takes at most; `None` if a packed loop has no bound on its length.
pub fn panel_bytes(nest: &Nest, model: &Model, trees: &[Tree], around: &[&Loop]) -> Option<u64> {
    let mut each = Tree::loops(trees).map(|outer| {
        let inside = [around, &[outer]].concat();
        let Some(vector) = around.iter().find(|vector| outer.packs && vector.kind.is_vector()) else {
            return panel_bytes(nest, model, &outer.body, &inside);
        };
        let panels = Tree::loops(&outer.body)
            .flat_map(|inner| inner.rows.iter().map(move |&(id, _)| (inner, id)))
            .map(|(inner, id)| {
                let tiles = around.iter().filter(|tile| tile.kind.is_tile() && tile[id] == inner[id]);
                let rows = tiles
                    .map(|tile| tile.kind.span())
                    .min()
                    .or_else(|| model.fixed_extent(id, inner.axis(id)?))?;
                let moves = |access: &crate::nest::Access, along: &Loop| {
                    access
                        .offset
                        .as_ref()
                        .zip(along.axis(id))
                        .is_some_and(|(offset, depth)| offset.uses(Var::iter(depth)))
                };
                let packed = nest.statements[id]
                    .accesses
                    .iter()
                    .filter(|a| !a.is_write && moves(a, vector) && moves(a, inner) && !moves(a, outer));
                Some(
                    packed
                        .map(|access| (rows * vector.kind.span()) as u64 * u64::from(access.ty.bytes) + 64)
                        .sum::<u64>(),
                )
            });
        panels.sum::<Option<u64>>().filter(|&bytes| bytes > 0)
    });
    each.fold_options(0, u64::max)
}
