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

use super::pricing::{Priced, Search, can_pack};
use super::tiles::nested;
use crate::affine::Var;
use crate::nest::{Dependence, DependenceKind, Loop, LoopKind, Schedule, Tree};
use crate::transform::{Dimension, Group};
use itertools::{Itertools, iproduct};

/// Vectors and jammed copies to try together, if their product leaves registers over.
const REGISTER_TILES: [(i64, i64); 9] =
    [(2, 4), (1, 2), (1, 4), (1, 8), (2, 2), (3, 4), (2, 6), (4, 6), (3, 8)];
/// The largest body, in operations, that is worth its compile time.
const MAX_BODY: i64 = 260;
/// A wavefront waits for its chain unless it has several vectors, and most of its loads are shared.
const MAX_WAVEFRONT: i64 = 400;
/// What each further operation of body must save.
const SIZE_TAX: f64 = 0.0006;
/// How many assignments of roles, of the best by computing time, are fitted to registers and caches.
const SHORTLIST: usize = 4;
/// Only this many of a band's loops compete for a role.
const MAX_CONTENDERS: usize = 4;

/// The part that each loop plays, by its position in the band.
#[derive(Clone, Copy)]
struct Roles {
    innermost: usize,
    vector: Option<usize>,
    jammed: Option<usize>,
    extra: Extra,
}

#[derive(Clone, Copy, PartialEq)]
enum Extra {
    Nothing,
    /// The loop around the innermost packs the vector operands that it reuses.
    Packing,
    /// The innermost loop is unrolled to a square, which is moved row by row.
    Transposing,
    /// Jammed rows that feed one another run side by side, each a step behind the one before.
    Staggering,
    /// The same in the lanes of vectors, with the innermost loop unrolled to a square.
    Wavefront,
}

struct Kernel {
    roles: Roles,
    /// Without their bodies, outermost first.
    loops: Vec<Loop>,
    body: Schedule,
    /// The computing time, and the factor by which the size of the code counts against it.
    compute: f64,
    tax: f64,
}

/// The search for one band's kernel.
struct Casting<'c> {
    search: &'c Search<'c>,
    group: &'c Group<'c>,
    leader: usize,
    band: &'c [Dimension],
    around: &'c [&'c Loop],
    lanes: i64,
}

impl Roles {
    fn is_lockstep(self, at: usize) -> bool {
        [self.vector, self.jammed].contains(&Some(at))
    }
}

impl Kernel {
    fn taxed(&self) -> f64 {
        self.compute * self.tax
    }
}

impl Search<'_> {
    /// The best few, best first.
    pub fn kernels(&self, group: &Group, leader: usize, band: &[Dimension], around: &[&Loop]) -> Vec<Priced> {
        let is_hot = |&&id: &&usize| self.model.weight(id) * 10.0 >= self.model.weight(leader);
        let lanes = self
            .settings
            .machine
            .lanes(group.statements.iter().filter(is_hot).map(|&id| &group.nest.statements[id]));
        let casting = Casting { search: self, group, leader, band, around, lanes };
        let inner = group.inside(&band.iter().collect_vec()).source_order();
        let mut kernels = Vec::new();
        for roles in casting.all_roles(Tree::loops(&inner).next().is_some()) {
            let (body, extras) = match lockstep_body(group, band, roles, &inner) {
                Some(body) => (body, casting.extras(roles)),
                None if casting.is_wavefront(roles, &inner) => (inner.clone(), vec![Extra::Wavefront]),
                None => continue,
            };
            let typical = |extra| {
                let roles = Roles { extra, ..roles };
                casting.shapes(roles).into_iter().find_map(|shape| casting.kernel(roles, shape, &body))
            };
            kernels.extend(
                extras.into_iter().filter_map(typical).min_by(|a, b| a.taxed().total_cmp(&b.taxed())),
            );
        }
        kernels.sort_by(|a, b| a.taxed().total_cmp(&b.taxed()));
        let mut plans: Vec<Priced> = Vec::new();
        for typical in kernels.into_iter().take(SHORTLIST) {
            // Another size of register tile gains less than this.
            if !self.is_forced && plans.first().is_some_and(|best| best.cycles < typical.taxed() * 0.85) {
                break;
            }
            let others = casting
                .shapes(typical.roles)
                .into_iter()
                .skip(1)
                .filter_map(|shape| casting.kernel(typical.roles, shape, &typical.body));
            let best = others
                .collect_vec()
                .into_iter()
                .fold(typical, |best, other| if other.taxed() < best.taxed() { other } else { best });
            plans.push(casting.fit(best));
            plans.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        }
        plans
    }
}

impl Casting<'_> {
    fn all_roles(&self, has_inner_loops: bool) -> impl Iterator<Item = Roles> {
        let (menu, count, is_light) =
            (self.search.menu, self.band.len(), self.search.is_light(&self.group.statements));
        let contenders = count.saturating_sub(MAX_CONTENDERS)..count;
        let optional =
            |allowed: bool| [None].into_iter().chain(contenders.clone().filter(move |_| allowed).map(Some));
        iproduct!(
            contenders.clone().rev(),
            optional(menu.vectorises && self.lanes > 1),
            optional(menu.jams && !is_light)
        )
        .filter(move |&(innermost, vector, jammed)| {
            jammed.is_none() || (jammed != vector && (has_inner_loops || jammed != Some(innermost)))
        })
        .filter(move |&(innermost, ..)| menu.permutes || innermost + 1 == count)
        .map(|(innermost, vector, jammed)| Roles {
            innermost,
            vector,
            jammed,
            extra: Extra::Nothing,
        })
    }

    /// The numbers of vectors and of jammed copies to try, the most typical first.
    fn shapes(&self, roles: Roles) -> Vec<(i64, i64)> {
        match (roles.vector, roles.jammed) {
            (None, Some(_)) => vec![(1, 4), (1, 2), (1, 8)],
            (Some(_), Some(_)) => {
                let registers = i64::from(self.search.settings.machine.vector_registers);
                let fitting = REGISTER_TILES.into_iter().filter(|(count, copies)| count * copies < registers);
                let square = self.is_transposable(roles.vector, roles.jammed).then_some((1, self.lanes));
                square.into_iter().chain(fitting).unique().collect()
            }
            (Some(at), None) if !self.search.is_light(&self.group.statements) => {
                match at == roles.innermost {
                    true => vec![(2, 1), (1, 1), (4, 1)],
                    false if roles.extra == Extra::Transposing => vec![(2, 1), (1, 1)],
                    false if roles.extra == Extra::Wavefront => vec![(2, 1), (1, 1), (4, 1)],
                    false => vec![(4, 1), (2, 1), (1, 1), (8, 1)],
                }
            }
            _ => vec![(1, 1)],
        }
    }

    /// For each access of the leader, the elements that it moves by along a loop; `None` if not a constant.
    fn steps(&self, along: Option<usize>) -> impl Iterator<Item = Option<i128>> {
        let axis = along.and_then(|at| self.band[at].axes[self.group.position(self.leader)]);
        self.group.nest.statements[self.leader].accesses.iter().map(move |access| {
            let Some((offset, depth)) = access.offset.as_ref().zip(axis) else { return Some(0) };
            let (bytes, size) =
                (offset.coefficient(Var::iter(depth)).as_constant()?, i128::from(access.ty.bytes.max(1)));
            (bytes % size == 0).then(|| (bytes / size).abs())
        })
    }

    /// Whether an access of the leader goes across rows along the first loop, and along a row in the second.
    fn is_transposable(&self, across: Option<usize>, along: Option<usize>) -> bool {
        self.steps(across).zip(self.steps(along)).any(|steps| matches!(steps, (None | Some(2..), Some(1))))
    }

    /// Whether lanes that feed one another could run side by side, each along a row of its own.
    fn is_wavefront(&self, Roles { innermost, vector, jammed, .. }: Roles, inner: &Schedule) -> bool {
        self.search.menu.fuses
            && jammed.is_none()
            && Tree::loops(inner).next().is_none()
            && self.is_transposable(vector, Some(innermost))
    }

    fn extras(&self, roles: Roles) -> Vec<Extra> {
        let Roles { innermost, vector, jammed, .. } = roles;
        let is_outer_vector = vector.is_some_and(|at| at != innermost)
            && self.group.open.iter().all(|open| open.len() <= self.band.len());
        let can_pack = is_outer_vector
            && self.search.settings.scratch_bytes > 0
            && {
                let loops = self.loops(Roles { extra: Extra::Packing, ..roles }, (1, 2));
                let accesses = &self.group.nest.statements[self.leader].accesses;
                matches!(&loops[..], [.., a, b, c] if a.kind.is_vector() && accesses.iter().any(|access| can_pack(access, self.leader, [a, b, c])))
            };
        let is_carrier = |at: usize| !self.band[at].is_parallel();
        let extras = [
            (Extra::Nothing, true),
            (Extra::Packing, can_pack),
            (
                Extra::Transposing,
                is_outer_vector && jammed.is_none() && self.is_transposable(vector, Some(innermost)),
            ),
            (
                Extra::Staggering,
                self.search.menu.fuses
                    && vector.is_none()
                    && is_carrier(innermost)
                    && jammed.is_some_and(|at| at != innermost && is_carrier(at)),
            ),
        ];
        extras.into_iter().filter_map(|(extra, is_possible)| is_possible.then_some(extra)).collect()
    }

    fn loops(&self, roles: Roles, (count, copies): (i64, i64)) -> Vec<Loop> {
        let Roles { innermost, vector, jammed, extra } = roles;
        let mut order = (0..self.band.len()).collect_vec();
        if self.search.menu.permutes {
            order.sort_by_key(|&at| (at == innermost, Some(at) == jammed, Some(at) == vector));
        }
        let last = order.len() - 1;
        // Packing needs a loop between the vectors and the innermost.
        if extra == Extra::Packing && jammed.is_none() && last >= 2 {
            order.swap(last - 2, last - 1);
        }
        let loops = order.iter().enumerate().map(|(position, &at)| {
            let kind = match at {
                _ if Some(at) == vector => LoopKind::Vector { lanes: self.lanes, count },
                _ if Some(at) == jammed => LoopKind::Jam(copies),
                _ if at == innermost && matches!(extra, Extra::Transposing | Extra::Wavefront) => {
                    LoopKind::Unroll(self.lanes)
                }
                _ => LoopKind::Plain,
            };
            let staggered = jammed
                .or(vector)
                .filter(|_| at == innermost && matches!(extra, Extra::Staggering | Extra::Wavefront))
                .map(|by| self.band[at].skewed(&self.band[by], 1));
            Loop {
                packs: extra == Extra::Packing && position + 1 == last,
                ..self.group.new_loop(staggered.as_ref().unwrap_or(&self.band[at]), kind, Vec::new())
            }
        });
        loops.collect()
    }

    fn kernel(&self, roles: Roles, shape: (i64, i64), body: &Schedule) -> Option<Kernel> {
        let (Casting { search, group, around, .. }, loops) = (self, self.loops(roles, shape));
        let copies = loops.iter().map(|outer| outer.kind.copies()).product::<i64>();
        let size = copies
            * group
                .statements
                .iter()
                .map(|&id| group.nest.statements[id].operations.len() as i64)
                .sum::<i64>();
        if copies > 1 && size > if roles.extra == Extra::Wavefront { MAX_WAVEFRONT } else { MAX_BODY } {
            return None;
        }
        let trees = nested(loops.iter().cloned(), body.clone());
        let compute = search.rank(group, &trees, around, search.model.compute_cycles(&trees, around));
        let tax = if roles.vector.or(roles.jammed).is_none() {
            search.plain_loop_tax()
        } else {
            1.0 + SIZE_TAX * size as f64
        };
        compute.is_finite().then(|| Kernel { roles, loops, body: body.clone(), compute, tax })
    }

    /// The kernel with the order of its outer loops and the tiles that suit the caches.
    fn fit(&self, Kernel { roles, mut loops, body, compute, tax }: Kernel) -> Priced {
        let (Casting { search, group, around, leader, .. }, count) = (self, loops.len());
        let price = |loops: &[Loop]| search.price(group, nested(loops.iter().cloned(), body.clone()), around);
        let mut best = price(&loops);
        let movable = count.saturating_sub(if roles.extra == Extra::Packing { 3 } else { 1 });
        for inner in (1..movable).rev().take(if search.menu.permutes { 2 } else { 0 }) {
            loops.swap(inner - 1, inner);
            match price(&loops) {
                swapped if swapped.beats(&best) => best = swapped,
                _ => loops.swap(inner - 1, inner),
            }
        }
        let has_room_to_gain = search.is_forced
            || (best.cycles > compute * 1.1 && !search.is_light(&group.statements))
            || !best.cycles.is_finite();
        if search.menu.tiles && has_room_to_gain && (count > 1 || Tree::loops(&body).next().is_some()) {
            let is_untiled = |outer: &&Loop| {
                !around.iter().any(|tile| tile.kind.is_tile() && tile.axis(*leader) == outer.axis(*leader))
            };
            // A scalar's buffer is bounded only by tiles outside those of the loops that it lives through.
            let nest = group.nest;
            let lives_through = |outer: &&Loop| {
                nest.scalars()
                    .flat_map(|s| nest.accesses_to(s))
                    .any(|(id, a)| outer.row(id).is_some() && outer.axis(id) >= Some(a.subscripts.len()))
            };
            let tiled = loops.iter().rev().take(3).filter(is_untiled).sorted_by_key(lives_through);
            let tiles = tiled.map(|outer| {
                Loop::new(LoopKind::Tile(if count > 2 { 256 } else { 64 }), outer.rows.clone(), Vec::new())
            });
            best.improve(search.tune_tiles(
                group,
                tiles.collect(),
                nested(loops.iter().cloned(), body.clone()),
                around,
            ));
        }
        Priced { cycles: best.cycles * tax, ..best }
    }
}

/// What stands inside the band, in an order that its lockstep loops allow; `None` if there is none.
fn lockstep_body(group: &Group, band: &[Dimension], roles: Roles, inner: &Schedule) -> Option<Schedule> {
    let may_stay = |link: usize, at: usize| band[at].distances[link].min <= Some(0);
    let may_move = |link: usize, at: Option<usize>| {
        at.is_some_and(|at| band[at].distances[link].as_constant() != Some(0))
    };
    let left = group
        .dependences()
        .enumerate()
        .filter(|&(link, _)| (0..band.len()).all(|at| roles.is_lockstep(at) || may_stay(link, at)))
        .collect_vec();
    if left.iter().all(|&(link, _)| !may_move(link, roles.vector) && !may_move(link, roles.jammed)) {
        return Some(inner.clone());
    }
    let is_within_vector = |&(link, dependence): &(usize, &Dependence)| {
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
