//! Guesses at how large a nest is, for want of a profile.
//!
//! An unknown size is taken to make its array some millions of elements. A loop that indexes nothing counts
//! time steps, and one that is added to another in a subscript slides a small window.

use crate::affine::{Aff, Solver, System, Var};
use crate::nest::{Nest, Statement};
use itertools::Itertools;
use rustc_hash::FxHashMap;

const TIME_STEPS: f64 = 64.0;
/// The side of a window on an image, and its length on a series.
const WINDOW: f64 = 5.0;
const TAPS: f64 = 100.0;
const BAND: f64 = 16.0;
/// By the rank of the array.
const SIDES: [f64; 4] = [4_000_000.0, 2000.0, 200.0, 100.0];
/// For a vector that meets every element of another. Either may be far longer than a matrix is wide.
const PAIRED_VECTOR: f64 = 50_000.0;
/// For the side of a matrix under cubic work, and for a stride that bounds no loop.
const CUBIC_SIDE: f64 = 1000.0;
const STRIDE: f64 = 2100.0;
/// A shorter block is a window, as in pooling.
const SMALLEST_BLOCK: i64 = 8;

/// The shape of each statement's domain.
pub struct Domains {
    /// By statement and depth: the bounds of that iterator given the outer ones, and forms that each bound
    /// the number of values that it takes over the whole nest.
    bounds: Vec<Vec<(System, Vec<Aff>)>>,
    /// By source loop: that number, if one form gives it.
    pub extents: Vec<Option<Aff>>,
    guesses: FxHashMap<Var, f64>,
}

/// A statement's loops at one guess of the parameters.
pub struct Shape {
    pub count: f64,
    /// By depth: the values taken in all, and in an average run of the loop.
    pub extents: Vec<f64>,
    pub trips: Vec<f64>,
    /// Whether the loop's length is a constant of the source, and no further bound cuts it short.
    pub is_fixed: Vec<bool>,
}

pub struct Sizes {
    pub shapes: Vec<Shape>,
    values: FxHashMap<Var, f64>,
}

impl Domains {
    pub fn of(nest: &Nest, solver: &Solver) -> Domains {
        let mut domains = Domains {
            bounds: Vec::new(),
            extents: vec![None; nest.loops.len()],
            guesses: FxHashMap::default(),
        };
        for statement in &nest.statements {
            let shadow =
                |depth| solver.project(&statement.domain, |var| var <= Var::iter(depth)).unwrap_or_default();
            let bounds = (0..statement.depth())
                .map(|depth| (shadow(depth), lengths(&statement.domain, depth, solver)));
            domains.bounds.push(bounds.collect());
        }
        for index in 0..nest.loops.len() {
            let inside =
                nest.statements.iter().filter(|statement| statement.loops.contains(&index)).collect_vec();
            let Some(depth) =
                inside.first().and_then(|first| first.loops.iter().position(|&own| own == index))
            else {
                continue;
            };
            // The loop's own bounds are those that every statement in it obeys.
            let outer = inside
                .iter()
                .flat_map(|statement| &statement.domain)
                .filter(|c| c.vars().all(|var| var <= Var::iter(depth)))
                .unique();
            let own = outer
                .filter(|c| inside.iter().all(|statement| solver.implies(&statement.domain, c)))
                .cloned()
                .collect_vec();
            let direct =
                own.iter().filter(|c| c.without(Var::iter(depth)).is_parametric()).cloned().collect_vec();
            let systems =
                [&direct, &own].into_iter().chain(inside.iter().rev().map(|statement| &statement.domain));
            let simplest = |system: &System| {
                lengths(system, depth, solver)
                    .into_iter()
                    .min_by_key(|length| (length.vars().count(), length.constant))
            };
            let extent = systems.filter_map(simplest).next();
            let guesses = inside.iter().filter_map(|statement| guess(nest, statement, depth));
            let guess = guesses.reduce(f64::min).unwrap_or(if depth == 0 { TIME_STEPS } else { CUBIC_SIDE });
            for (param, coefficient) in extent.iter().flat_map(Aff::terms).filter(|&(_, c)| c > 0) {
                let known = domains.guesses.entry(param).or_insert(f64::INFINITY);
                *known = known.min((guess / coefficient as f64).ceil());
            }
            domains.extents[index] = extent;
        }
        // What only ever shortens or shifts loops is a start or a margin.
        let lengths = domains.bounds.iter().flatten().flat_map(|(_, lengths)| lengths);
        for param in lengths.chain(domains.extents.iter().flatten()).flat_map(Aff::vars) {
            domains.guesses.entry(param).or_insert(2.0);
        }
        // What only ties one counter to another is the width of a band.
        let ties =
            nest.statements.iter().flat_map(|statement| &statement.domain).filter(|c| !c.is_parametric());
        for param in ties.flat_map(Aff::vars).filter(|var| var.is_param()) {
            domains.guesses.entry(param).or_insert(BAND);
        }
        domains
    }

    /// The parameters that decide the size of the nest, with the guess for each.
    pub fn guesses(&self) -> impl Iterator<Item = (Var, f64)> {
        self.guesses.iter().map(|(&param, &guess)| (param, guess)).sorted_by_key(|&(param, _)| param)
    }

    /// The sizes if no parameter exceeds its `limit`. With `stretch`, short constant loops count as long.
    pub fn sizes(&self, limit: impl Fn(Var) -> f64, stretch: bool) -> Sizes {
        let values: FxHashMap<Var, f64> =
            self.guesses.iter().map(|(&param, guess)| (param, guess.min(limit(param)))).collect();
        let shapes = self.bounds.iter().map(|bounds| {
            let (mut middles, mut shape) = (
                Vec::new(),
                Shape { count: 1.0, extents: Vec::new(), trips: Vec::new(), is_fixed: Vec::new() },
            );
            for (depth, (bounds, lengths)) in bounds.iter().enumerate() {
                let value = |var| {
                    if let Var::Iter(outer) = var {
                        middles[usize::from(outer)]
                    } else {
                        values.get(&var).copied().unwrap_or(STRIDE)
                    }
                };
                let end = |sign: i64| {
                    let own = bounds
                        .iter()
                        .map(|c| (c, c.coefficient(Var::iter(depth))))
                        .filter(|(_, c)| c.signum() == sign);
                    own.map(|(bound, c)| bound.without(Var::iter(depth)).evaluate(value) / c.abs() as f64)
                        .fold(f64::INFINITY, f64::min)
                };
                let (first, last) = (-end(1), end(-1));
                let is_ruled_out =
                    |c: &Aff| c.vars().all(|var| values.contains_key(&var)) && c.evaluate(value) < 0.0;
                let least = if stretch && last > first { 64.0 } else { 1.0 };
                let trip = (last - first + 1.0).clamp(least, 1e9);
                shape.count *= if bounds.iter().any(is_ruled_out) { 1e-3 } else { trip };
                shape.extents.push(
                    lengths
                        .iter()
                        .map(|length| length.evaluate(value))
                        .reduce(f64::min)
                        .map_or(trip, |all| all.max(trip)),
                );
                shape.trips.push(trip);
                let is_constant = lengths.iter().any(|length| length.as_constant() == Some(trip as i64));
                let ends = bounds.iter().filter(|bound| bound.uses(Var::iter(depth))).count();
                shape.is_fixed.push(!stretch && is_constant && ends == 2);
                middles.push(((first + last) / 2.0).clamp(-1e9, 1e9));
            }
            shape
        });
        Sizes { shapes: shapes.collect(), values }
    }
}

impl Shape {
    /// The length of a loop when it is innermost. Across a narrow band it is short, whichever way it runs.
    pub fn innermost_trip(&self, depth: usize) -> f64 {
        let density = self.count / self.extents.iter().product::<f64>();
        self.trips[depth].min((self.extents[depth] * density * 4.0).max(1.0))
    }
}

impl Sizes {
    pub fn value(&self, param: Var) -> f64 {
        self.values.get(&param).copied().unwrap_or(STRIDE)
    }
}

fn lengths(domain: &[Aff], depth: usize, solver: &Solver) -> Vec<Aff> {
    let bounds = solver.probe(domain, &Var::iter(depth).into(), Var::is_param).unwrap_or_default();
    let side = |sign: i64| bounds.iter().filter(move |bound| bound.coefficient(Var::Probe) == sign);
    side(1).cartesian_product(side(-1)).map(|(lower, upper)| lower + upper + 1).collect()
}

/// `None` if the iterator indexes nothing here.
fn guess(nest: &Nest, statement: &Statement, depth: usize) -> Option<f64> {
    let in_memory = || statement.accesses.iter().filter(|access| !nest.is_scalar(access.array));
    let rank = |depth| {
        in_memory()
            .filter(|a| a.subscripts.iter().any(|s| s.uses(Var::iter(depth))))
            .map(|a| a.subscripts.len())
            .max()
    };
    let window_rank = |depth| {
        let is_slid = |s: &Aff| {
            s.uses(Var::iter(depth))
                && (0..depth).any(|outer| s.uses(Var::iter(outer)) && rank(outer).is_some())
        };
        let slid = in_memory().filter(|access| access.subscripts.iter().any(is_slid));
        let is_written = statement.target().subscripts.iter().any(|s| s.uses(Var::iter(depth)));
        // A loop along a series that lacks ends of its own runs over what is left of the series.
        let has_end = |side| {
            let mut ends = statement.domain.iter().filter(|end| end.coefficient(Var::iter(depth)) == side);
            ends.any(|end| end.without(Var::iter(depth)).is_parametric())
        };
        let rank = slid.map(|access| access.subscripts.len()).max();
        rank.filter(|&rank| !is_written && (rank > 1 || (has_end(1) && has_end(-1))))
    };
    let rank_here = rank(depth)?;
    if let Some(rank) = window_rank(depth) {
        return Some(if rank > 1 { WINDOW } else { TAPS });
    }
    let spatial =
        (0..statement.depth()).filter(|&other| rank(other).is_some() && window_rank(other).is_none()).count();
    let side = match (rank_here, spatial) {
        (..=2, 3..) => CUBIC_SIDE,
        (1, 2) => PAIRED_VECTOR,
        _ => SIDES[rank_here.max(spatial.min(2)).min(SIDES.len()) - 1],
    };
    let rows = in_memory().flat_map(|access| {
        nest.arrays[access.array].strides.iter().tuple_windows().zip(access.subscripts.iter().skip(1))
    });
    let lengths = rows
        .filter(|(_, subscript)| subscript.uses(Var::iter(depth)))
        .filter_map(|((outer, inner), _)| Some(outer.as_constant()? / inner.as_constant()?));
    Some(lengths.fold(side, |side, length| side.min(length as f64)))
}

/// Whether one of the statement's loops runs over the blocks of a loop inside it.
pub fn is_blocked(statement: &Statement) -> bool {
    (0..statement.depth()).map(Var::iter).tuple_combinations().any(|(blocks, inner)| {
        [1, -1].into_iter().all(|side| {
            statement.domain.iter().any(|bound| {
                bound.coefficient(inner) == side && -side * bound.coefficient(blocks) >= SMALLEST_BLOCK
            })
        })
    })
}
