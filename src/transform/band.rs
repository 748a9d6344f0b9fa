//! Finds loops that a group can share and along which no dependence runs backwards. Such a band may be
//! permuted, tiled and jammed at will.
//!
//! Each statement offers one of its iterators to each loop. A shift or a skew makes up for short
//! backward distances:
//!
//! ```text
//! for t { for i { b[i] = a[i-1] + a[i+1] }    =>    for t, for x in 2t..2t+n+1
//!         for i { a[i] = b[i] } }                     { i = x-2t: b[i] = ..;  i = x-2t-1: a[i] = b[i] }
//! ```
//!
//! A statement with fewer loops offers an iterator again, as the division in LU sits at `k = j`.

use super::Group;
use super::group::{Axis, along};
use crate::affine::{Aff, Range, System, Var};
use crate::nest::Dependence;
use itertools::Itertools;

/// Larger shifts and skews leave too little of the loops overlapping.
const MAX_SHIFT: i64 = 64;
const MAX_SKEW: i64 = 8;
/// Any order of a loop this short can be had by skewing, and none is worth having.
const SHORT_LOOP: i64 = 16;
/// How many choices of iterator the search for one loop may try, for each statement.
const TRIES: usize = 12;

/// One loop of a band. Vectors follow the group's statements, or its links.
#[derive(Clone)]
pub struct Dimension {
    pub axes: Vec<Axis>,
    pub rows: Vec<Aff>,
    pub distances: Vec<Range>,
}

pub type Band = Vec<Dimension>;

impl Dimension {
    /// The iterators as they are, legal or not.
    pub fn of(group: &Group, axes: Vec<Axis>) -> Dimension {
        let distances = group.links.iter().map(|link| {
            let end = |id| axes[group.position(id)];
            link.distance((end(link.dependence.source), end(link.dependence.target)), group.solver)
        });
        Dimension { rows: axes.iter().copied().map(along).collect(), distances: distances.collect(), axes }
    }

    pub fn is_parallel(&self) -> bool {
        self.distances.iter().all(|distance| distance.as_constant() == Some(0))
    }

    /// Whether, at any point of the `outer` loops, each statement's range is next to the one before, so
    /// that a loop over them all does not have to cross a gap of unknown length.
    pub fn is_compact(&self, group: &Group, outer: &[Dimension]) -> bool {
        let statement = |position: usize| &group.nest.statements[group.statements[position]];
        let source_loop = |position: usize| self.axes[position].map(|depth| statement(position).loops[depth]);
        (0..self.axes.len()).tuple_windows().filter(|&(a, b)| source_loop(a) != source_loop(b)).all(
            |(a, b)| {
                let mut pairs: System = statement(a)
                    .domain
                    .iter()
                    .cloned()
                    .chain(statement(b).domain.iter().map(Aff::twin))
                    .collect();
                for (dimension, level) in outer.iter().zip((0..).map(Var::Level)) {
                    pairs.extend(
                        [&dimension.rows[a] - level, dimension.rows[b].twin() - level]
                            .iter()
                            .flat_map(Aff::is_zero),
                    );
                }
                let points = |pairs: &System| {
                    group.solver.project(pairs, |var| matches!(var, Var::Param(_) | Var::Level(_)))
                };
                let Some(both_run) = points(&pairs) else { return true };
                let distance = Dependence::distance(&self.rows[a], &self.rows[b]);
                pairs.extend([&distance + MAX_SHIFT, -distance + MAX_SHIFT]);
                points(&pairs).is_some_and(|near| near.iter().all(|c| group.solver.implies(&both_run, c)))
            },
        )
    }

    pub fn skewed(&self, by: &Dimension, factor: i64) -> Dimension {
        let sum = |a: Option<i64>, b: Option<i64>| Some(a? + factor * b?);
        let distances = self
            .distances
            .iter()
            .zip(&by.distances)
            .map(|(a, b)| Range { min: sum(a.min, b.min), max: sum(a.max, b.max) });
        let rows = self.rows.iter().zip(&by.rows).map(|(row, other)| row + other * factor);
        Dimension { axes: self.axes.clone(), rows: rows.collect(), distances: distances.collect() }
    }

    /// With each statement delayed as little as makes every distance non-negative.
    /// Statements of one source loop stay in step if they can, so that their ranges still agree.
    pub fn shifted(self, group: &Group) -> Option<Dimension> {
        let source_loop = |position: usize| {
            self.axes[position].map(|depth| group.nest.statements[group.statements[position]].loops[depth])
        };
        let in_step = (0..self.axes.len()).tuple_windows().filter(|&(a, b)| source_loop(a) == source_loop(b));
        let demands = in_step.flat_map(|(a, b)| [(a, b, 0), (b, a, 0)]).collect();
        self.clone().shifted_for(group, demands).or_else(|| self.shifted_for(group, Vec::new()))
    }

    /// Each demand asks that its second statement be shifted at least so much further than its first.
    fn shifted_for(mut self, group: &Group, mut demands: Vec<(usize, usize, i64)>) -> Option<Dimension> {
        let ends =
            group.dependences().map(|d| (group.position(d.source), group.position(d.target))).collect_vec();
        for ((dependence, &(source, target)), distance) in group.dependences().zip(&ends).zip(&self.distances)
        {
            if !dependence.is_relaxed {
                demands.push((source, target, -distance.min?));
            }
            // The users of a scalar stay in step, or it would need a cell for every iteration.
            if dependence.is_through_scalar && distance.as_constant() == Some(0) {
                demands.push((target, source, 0));
            }
        }
        let (mut shifts, mut is_settled) = (vec![0; self.rows.len()], false);
        while !std::mem::replace(&mut is_settled, true) {
            group.solver.spend(demands.len() as u64);
            for &(source, target, gap) in &demands {
                if shifts[target] < shifts[source] + gap {
                    shifts[target] =
                        Some(shifts[source] + gap).filter(|&shift| shift <= MAX_SHIFT && source != target)?;
                    is_settled = false;
                }
            }
        }
        self.rows.iter_mut().zip(&shifts).for_each(|(row, shift)| row.constant += shift);
        for (distance, &(source, target)) in self.distances.iter_mut().zip(&ends) {
            let moved = |end: Option<i64>| Some(end? + shifts[target] - shifts[source]);
            *distance = Range { min: moved(distance.min), max: moved(distance.max) };
        }
        Some(self)
    }
}

struct Finder<'g, 'a> {
    group: &'g Group<'a>,
    band: Band,
    /// The statements that dependences keep with the leader. Any other is better placed ahead of a loop
    /// than in one of its iterations.
    entangled: Vec<usize>,
    may_skew: bool,
    tries_left: usize,
}

impl Group<'_> {
    /// A loop for as many open iterators of the `leader` statement as can have one, in source order.
    pub fn band(&self, leader: usize, may_skew: bool) -> Band {
        let entangled =
            self.components(&[]).into_iter().find(|members| members.contains(&leader)).unwrap_or_default();
        let mut finder = Finder { group: self, band: Band::new(), entangled, may_skew, tries_left: 0 };
        for &depth in &self.open[self.position(leader)] {
            let range = self.solver.range(&self.nest.statements[leader].domain, &along(Some(depth)));
            finder.may_skew = may_skew && range.and_then(Range::count).is_none_or(|count| count > SHORT_LOOP);
            finder.tries_left = TRIES * self.statements.len();
            let options = (0..self.statements.len())
                .map(|own| finder.options(own, (self.position(leader), depth)))
                .collect_vec();
            let found = finder.assign(&options, &mut Vec::new());
            finder.band.extend(found);
        }
        finder.band
    }
}

impl Finder<'_, '_> {
    fn unused(&self, position: usize) -> Vec<usize> {
        let is_unused =
            |&depth: &usize| self.band.iter().all(|dimension| dimension.axes[position] != Some(depth));
        self.group.open[position].iter().copied().filter(is_unused).collect()
    }

    /// What a statement could pair with the leader's iterator, likeliest first.
    fn options(&self, position: usize, (leader, depth): (usize, usize)) -> Vec<Axis> {
        if position == leader {
            return vec![Some(depth)];
        }
        let statement = |position: usize| &self.group.nest.statements[self.group.statements[position]];
        let (own, lead, unused) = (statement(position), statement(leader), self.unused(position));
        let likeness = |&candidate: &usize| {
            let pairs =
                own.accesses.iter().cartesian_product(&lead.accesses).filter(|(a, b)| a.array == b.array);
            let subscripts = pairs.flat_map(|(a, b)| a.subscripts.iter().zip(&b.subscripts));
            let alike =
                subscripts.filter(|(a, b)| a.uses(Var::iter(candidate)) && b.uses(Var::iter(depth))).count();
            std::cmp::Reverse((own.loops[candidate] == lead.loops[depth], unused.contains(&candidate), alike))
        };
        let may_repeat = unused.len() < self.unused(leader).len()
            && self.entangled.contains(&self.group.statements[position]);
        let iterators = (0..own.depth()).rev().filter(|candidate| may_repeat || unused.contains(candidate));
        iterators.sorted_by_key(likeness).map(Some).chain(may_repeat.then_some(None)).collect()
    }

    fn assign(&mut self, options: &[Vec<Axis>], axes: &mut Vec<Axis>) -> Option<Dimension> {
        let Some(choices) = options.get(axes.len()) else {
            return self.make_legal(Dimension::of(self.group, axes.clone()));
        };
        choices.iter().find_map(|&axis| {
            self.tries_left = self.tries_left.checked_sub(1).filter(|_| !self.group.solver.is_exhausted())?;
            self.group.solver.spend(self.group.links.len() as u64);
            axes.push(axis);
            let is_bounded = self.group.links.iter().filter(|link| !link.dependence.is_relaxed).all(|link| {
                let (source, target) = (
                    self.group.position(link.dependence.source),
                    self.group.position(link.dependence.target),
                );
                source.max(target) + 1 != axes.len()
                    || link.distance((axes[source], axes[target]), self.group.solver).min.is_some()
            });
            let found = is_bounded.then(|| self.assign(options, axes)).flatten();
            axes.pop();
            found
        })
    }

    /// Shifts alone if they do, else with the least skew by the first loop that carries a dependence, and
    /// only if that fails by the second too.
    fn make_legal(&self, plain: Dimension) -> Option<Dimension> {
        if !plain.is_compact(self.group, &self.band) {
            return None;
        }
        let carriers =
            self.band.iter().filter(|earlier| self.may_skew && !earlier.is_parallel()).take(2).collect_vec();
        let factors = carriers.iter().map(|_| 0..=MAX_SKEW).multi_cartesian_product();
        factors.sorted_by_key(|factors| factors.iter().rev().copied().collect_vec()).find_map(|factors| {
            let skews = carriers.iter().zip(factors).filter(|&(_, factor)| factor > 0);
            skews
                .fold(plain.clone(), |dimension, (by, factor)| dimension.skewed(by, factor))
                .shifted(self.group)
        })
    }
}
