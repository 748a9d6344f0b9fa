//! The time spent moving cache lines.
//!
//! For each cache, data is reused across the iterations of a loop if one iteration's data fits. The
//! outermost such loop brings its whole footprint in once for each time that it runs.

use super::{Model, Numbers};
use crate::affine::Var;
use crate::nest::{Loop, Tree};
use itertools::Itertools;
use smallvec::SmallVec;

const LINE: f64 = 64.0;
/// The share of a cache that can be counted on, given conflicts and other data.
const USABLE: f64 = 0.75;
/// For filling the first, second and third level: cycles for each line, and for each jump to a new run of them.
const FILL_CYCLES: [(f64, f64); 3] = [(1.6, 1.2), (2.4, 9.0), (6.0, 22.0)];
/// How many runs the prefetchers can follow at once.
const STREAMS: f64 = 20.0;

/// The part of an array that one access covers.
#[derive(Clone, Copy)]
struct Footprint {
    runs: f64,
    run_bytes: f64,
}

/// An access, over the loops inside some point of a schedule.
struct Stream {
    statement: usize,
    access: usize,
    is_write: bool,
    footprint: Footprint,
    /// How many times that point is reached.
    visits: f64,
}

impl Footprint {
    fn lines(self) -> f64 {
        self.runs * (self.run_bytes + LINE - self.run_bytes.min(16.0)) / LINE
    }

    /// Lines a row apart crowd into few sets, and each takes a place in the TLB.
    fn room(self) -> f64 {
        self.lines() * LINE * if self.runs > STREAMS && self.run_bytes < LINE { 3.0 } else { 1.0 }
    }
}

impl Model<'_> {
    pub(super) fn memory_cycles(&self, trees: &[Tree], around: &[&Loop]) -> f64 {
        let ids = trees.iter().flat_map(Tree::statements).collect_vec();
        let mut total = 0.0;
        let sizes = [self.machine.l1_bytes, self.machine.l2_bytes, self.machine.l3_bytes];
        // Data that fits a cache altogether is taken to be there already.
        let rooms = (0..=around.len()).map(|depth| self.room(&ids, &around[..depth])).collect_vec();
        for (size, fill) in sizes.into_iter().map(|size| size as f64 * USABLE).zip(FILL_CYCLES) {
            total += match rooms.iter().position(|&room| room <= size) {
                Some(0) => break,
                Some(depth) => self.fill_cycles(&ids, &around[..depth - 1], (around, trees), fill),
                None => self.traffic(trees, around, size, fill),
            };
        }
        total
    }

    fn traffic(&self, trees: &[Tree], around: &[&Loop], size: f64, fill: (f64, f64)) -> f64 {
        let leaves = trees
            .iter()
            .filter(|tree| matches!(tree, Tree::Statement(_)))
            .flat_map(Tree::statements)
            .collect_vec();
        let loops = trees.iter().map(|tree| {
            let Tree::Loop(inner) = tree else { return 0.0 };
            let (ids, inside) = (tree.statements(), [around, &[inner]].concat());
            match self.room(&ids, &inside) <= size {
                true => self.fill_cycles(&ids, around, (&inside, &inner.body), fill),
                false => self.traffic(&inner.body, &inside, size, fill),
            }
        });
        loops.sum::<f64>() + self.fill_cycles(&leaves, around, (around, trees), fill)
    }

    fn room(&self, ids: &[usize], around: &[&Loop]) -> f64 {
        self.streams(ids, around).iter().map(|stream| stream.footprint.room()).sum()
    }

    /// The cost of bringing in what the statements touch inside `cut`, each time that it is reached.
    fn fill_cycles(
        &self,
        ids: &[usize],
        cut: &[&Loop],
        (around, trees): (&[&Loop], &[Tree]),
        (line, jump): (f64, f64),
    ) -> f64 {
        let cycles = self.streams(ids, cut).into_iter().map(|stream| {
            // The order of the inner loops decides how far the processor sees a run go on.
            let path: SmallVec<[&Loop; 12]> =
                around.iter().copied().chain(Tree::path(trees, stream.statement)).collect();
            let at = |depth: usize| {
                self.footprint(
                    stream.statement,
                    stream.access,
                    &self.extents(stream.statement, &path[..depth]).0,
                )
            };
            let followed = (cut.len()..=path.len())
                .rev()
                .map(at)
                .take_while(|footprint| footprint.runs <= STREAMS)
                .last();
            let run_lines = followed.map_or(1.0, |footprint| (footprint.run_bytes / LINE).max(1.0));
            stream.visits
                * stream.footprint.lines()
                * (line * if stream.is_write { 1.6 } else { 1.0 } + jump / run_lines)
        });
        cycles.sum()
    }

    /// How many values each iterator takes inside these loops, and how many instances that makes.
    fn extents(&self, id: usize, around: &[&Loop]) -> (Numbers, f64) {
        let shape = &self.shapes[id];
        let (mut extents, mut instances) = (Numbers::from_slice(&shape.extents), 1.0);
        for depth in 0..extents.len() {
            let mut trip = shape.trips[depth];
            for outer in around.iter().filter(|outer| outer.axis(id) == Some(depth)) {
                let drift = (0..depth).map(|other| {
                    outer[id].coefficient(Var::iter(other)).abs() as f64 * (extents[other] - 1.0)
                });
                extents[depth] = extents[depth].min(outer.kind.span() as f64 + drift.sum::<f64>());
                trip = trip.min(outer.kind.span() as f64);
            }
            instances *= trip;
        }
        // A triangle whose other side is fixed covers only its average length.
        for depth in 1..extents.len() {
            if extents[..depth].iter().zip(&shape.extents).any(|(here, whole)| here * 4.0 < *whole)
                && extents[depth] == shape.extents[depth]
            {
                extents[depth] = shape.trips[depth];
            }
        }
        (extents, instances)
    }

    fn footprint(&self, id: usize, access: usize, extents: &[f64]) -> Footprint {
        let mut steps: SmallVec<[(f64, f64); 8]> =
            self.addresses[id][access].strides.iter().map(|s| s.abs()).zip(extents.iter().copied()).collect();
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut footprint =
            Footprint { runs: 1.0, run_bytes: f64::from(self.nest.statements[id].accesses[access].ty.bytes) };
        let mut rows: Option<(f64, f64)> = None;
        for (stride, extent) in steps.into_iter().filter(|&(stride, extent)| stride > 0.0 && extent > 1.0) {
            match &mut rows {
                None if stride <= footprint.run_bytes + LINE => {
                    footprint.run_bytes += stride * (extent - 1.0)
                }
                Some((pitch, count)) if stride < *pitch * *count => {
                    *count += stride / *pitch * (extent - 1.0)
                }
                _ => footprint.runs *= rows.replace((stride, extent)).map_or(1.0, |(_, count)| count),
            }
        }
        footprint.runs *= rows.map_or(1.0, |(_, count)| count);
        footprint
    }

    /// The accesses of these statements, with those that walk over the same data counted once.
    fn streams(&self, ids: &[usize], around: &[&Loop]) -> Vec<Stream> {
        let mut streams: Vec<Stream> = Vec::new();
        for &statement in ids {
            let (extents, instances) = self.extents(statement, around);
            let accesses = self.nest.statements[statement].accesses.iter().enumerate();
            for (access, own) in
                accesses.filter(|(_, own)| own.offset.is_some() && !self.nest.is_scalar(own.array))
            {
                let (footprint, visits) =
                    (self.footprint(statement, access, &extents), self.shapes[statement].count / instances);
                let new = Stream { statement, access, is_write: own.is_write, footprint, visits };
                match streams.iter_mut().find(|known| self.is_same_data(known, &new, around)) {
                    Some(known) => self.absorb(known, new),
                    None => streams.push(new),
                }
            }
        }
        streams
    }

    fn is_same_data(&self, a: &Stream, b: &Stream, around: &[&Loop]) -> bool {
        let array = |stream: &Stream| self.nest.statements[stream.statement].accesses[stream.access].array;
        let stride = |stream: &Stream, outer: &Loop| {
            outer
                .axis(stream.statement)
                .map_or(0.0, |depth| self.addresses[stream.statement][stream.access].strides[depth])
        };
        array(a) == array(b) && around.iter().all(|outer| stride(a, outer) == stride(b, outer))
    }

    /// Neighbouring rows of a stencil widen the footprint, and come in only once.
    fn absorb(&self, known: &mut Stream, new: Stream) {
        let start = |stream: &Stream| self.addresses[stream.statement][stream.access].start;
        let is_write = known.is_write || new.is_write;
        if new.footprint.lines() * new.visits > 1.5 * known.footprint.lines() * known.visits {
            *known = new;
        } else if known.statement == new.statement && (start(known) - start(&new)).abs() > LINE {
            let Footprint { runs, run_bytes } = &mut known.footprint;
            let gap = (self.addresses[known.statement][known.access].start - start(&new)).abs();
            if gap < *run_bytes && *runs == 1.0 { *run_bytes += gap } else { *runs += 1.0 }
        }
        known.is_write = is_write;
    }
}
