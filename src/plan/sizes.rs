//! Guesses at how large a nest is, for want of a profile.
//!
//! An unknown size is taken to make its array some millions of elements. A loop that indexes nothing counts
//! time steps, and one that is added to another subscript slides a small window.

use crate::affine::{Aff, Solver, System, Var};
use crate::nest::{Nest, Statement};
use itertools::Itertools;
use rustc_hash::FxHashMap;

const TIME_STEPS: f64 = 64.0;
/// By the rank of the array: the length of a window, and of a whole dimension.
const WINDOWS: [f64; 2] = [48.0, 5.0];
const SIDES: [f64; 4] = [4_000_000.0, 2000.0, 180.0, 60.0];
/// For the side of a matrix under cubic work, and for a stride that bounds no loop.
const CUBIC_SIDE: f64 = 1000.0;
const STRIDE: f64 = 2100.0;

/// The shape of each statement's domain.
pub struct Domains {
    /// By statement and depth: the bounds of that iterator given the outer ones.
    bounds: Vec<Vec<System>>,
    /// The number of values that the iterator takes over the whole nest, if one form gives it.
    pub extents: Vec<Vec<Option<Aff>>>,
    guesses: FxHashMap<Var, f64>,
}

/// A statement's loops at one guess of the parameters.
pub struct Shape {
    pub count: f64,
    /// By depth: the values taken in all, and in an average run of the loop.
    pub extents: Vec<f64>,
    pub trips: Vec<f64>,
    /// Whether the loop's length is a constant of the source.
    pub is_fixed: Vec<bool>,
}

pub struct Sizes {
    pub shapes: Vec<Shape>,
    values: FxHashMap<Var, f64>,
}

impl Domains {
    pub fn of(nest: &Nest, solver: &Solver) -> Domains {
        let mut domains = Domains { bounds: Vec::new(), extents: Vec::new(), guesses: FxHashMap::default() };
        for statement in &nest.statements {
            let shadow =
                |depth| solver.project(&statement.domain, |var| var <= Var::iter(depth)).unwrap_or_default();
            domains.bounds.push((0..statement.depth()).map(shadow).collect());
            let extents = (0..statement.depth()).map(|depth| extent(statement, depth, solver)).collect_vec();
            for (depth, extent) in extents.iter().enumerate() {
                for (param, coefficient) in extent.iter().flat_map(Aff::terms).filter(|&(_, c)| c > 0) {
                    let guess = guess(nest, statement, depth) / coefficient as f64;
                    domains
                        .guesses
                        .entry(param)
                        .and_modify(|known| *known = known.min(guess))
                        .or_insert(guess);
                }
            }
            domains.extents.push(extents);
        }
        // What only ever shortens loops is a start or a margin.
        for param in domains.extents.iter().flatten().flatten().flat_map(Aff::vars) {
            domains.guesses.entry(param).or_insert(2.0);
        }
        domains
    }

    /// The sizes if no unknown one exceeds `limit`. With `stretch`, short constant loops count as long.
    pub fn sizes(&self, limit: f64, stretch: bool) -> Sizes {
        let values: FxHashMap<Var, f64> =
            self.guesses.iter().map(|(&param, guess)| (param, guess.min(limit))).collect();
        let shapes = self.bounds.iter().zip(&self.extents).map(|(bounds, extents)| {
            let (mut middles, mut shape) = (
                Vec::new(),
                Shape { count: 1.0, extents: Vec::new(), trips: Vec::new(), is_fixed: Vec::new() },
            );
            for (depth, (bounds, extent)) in bounds.iter().zip(extents).enumerate() {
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
                shape.extents.push(extent.as_ref().map_or(trip, |extent| extent.evaluate(value).max(trip)));
                shape.trips.push(trip);
                shape.is_fixed.push(
                    !stretch
                        && extent.as_ref().is_some_and(|extent| extent.as_constant() == Some(trip as i64)),
                );
                middles.push(((first + last) / 2.0).clamp(-1e9, 1e9));
            }
            shape
        });
        Sizes { shapes: shapes.collect(), values }
    }
}

impl Sizes {
    pub fn value(&self, param: Var) -> f64 {
        self.values.get(&param).copied().unwrap_or(STRIDE)
    }
}

fn extent(statement: &Statement, depth: usize, solver: &Solver) -> Option<Aff> {
    let bounds = solver.probe(&statement.domain, &Var::iter(depth).into(), Var::is_param)?;
    let side = |sign: i64| bounds.iter().filter(move |bound| bound.coefficient(Var::Probe) == sign);
    let lengths = side(1).cartesian_product(side(-1)).map(|(lower, upper)| lower + upper + 1);
    lengths.min_by_key(|length| (length.vars().count(), length.constant))
}

fn guess(nest: &Nest, statement: &Statement, depth: usize) -> f64 {
    let in_memory = || statement.accesses.iter().filter(|access| !nest.is_scalar(access.array));
    let rank = |depth| {
        in_memory()
            .filter(|a| a.subscripts.iter().any(|s| s.uses(Var::iter(depth))))
            .map(|a| a.subscripts.len())
            .max()
    };
    let is_window = |depth| {
        let is_slid = |s: &Aff| {
            s.uses(Var::iter(depth))
                && (0..depth).any(|outer| s.uses(Var::iter(outer)) && rank(outer).is_some())
        };
        in_memory().flat_map(|access| &access.subscripts).any(is_slid)
            && !statement.target().subscripts.iter().any(|s| s.uses(Var::iter(depth)))
    };
    let Some(rank_here) = rank(depth) else { return if depth == 0 { TIME_STEPS } else { CUBIC_SIDE } };
    if is_window(depth) {
        return WINDOWS[usize::from(rank_here > 1)];
    }
    let spatial = (0..statement.depth()).filter(|&other| rank(other).is_some() && !is_window(other)).count();
    let side = match (rank_here, spatial) {
        (..=2, 3..) => CUBIC_SIDE,
        _ => SIDES[rank_here.max(spatial.min(2)).min(SIDES.len()) - 1],
    };
    let rows = in_memory().flat_map(|access| {
        nest.arrays[access.array].strides.iter().tuple_windows().zip(access.subscripts.iter().skip(1))
    });
    let lengths = rows
        .filter(|(_, subscript)| subscript.uses(Var::iter(depth)))
        .filter_map(|((outer, inner), _)| Some(outer.as_constant()? / inner.as_constant()?));
    lengths.fold(side, |side, length| side.min(length as f64))
}
