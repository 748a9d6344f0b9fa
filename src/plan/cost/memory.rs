//! The time spent moving cache lines.
//!
//! For each cache, data is reused across the iterations of a loop if one iteration's data fits. The
//! outermost such loop brings its whole footprint in once for each time that it runs.

use super::{Address, Model, Numbers};
use crate::affine::{Aff, Var};
use crate::nest::{Loop, Nest, Statement, Tree};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

const LINE: f64 = 64.0;
/// The share of a cache that can be counted on, given conflicts and other data.
const USABLE: f64 = 0.75;
/// For filling the first, second and third level: cycles for each line, further cycles for each of the
/// first lines of a run, and how many lines it takes the prefetchers to catch up.
const FILL_CYCLES: [Fill; 3] = [(1.4, 1.0, 1.0), (2.2, 6.0, 3.0), (6.0, 16.0, 8.0)];
type Fill = (f64, f64, f64);
/// A line that is written also has to go back.
const WRITE_BACK: f64 = 1.6;
/// How many runs the prefetchers can follow at once.
const STREAMS: f64 = 20.0;

/// The accesses of one statement that move alike over one array, such as the points of a stencil.
pub struct Walk {
    array: usize,
    is_write: bool,
    bytes: f64,
    strides: Numbers,
    /// The iterators that move it, by the size of their stride, each with how far the accesses lie apart along it.
    axes: SmallVec<[(usize, f64); 4]>,
}

/// The part of an array that a walk covers.
#[derive(Clone, Copy)]
struct Footprint {
    runs: f64,
    run_bytes: f64,
}

/// A statement under its loops. A cut is a point on the way in, given by the number of loops outside it.
struct Placed {
    id: usize,
    /// By loop: the iterator that it runs over.
    axes: SmallVec<[Option<usize>; 12]>,
    /// By cut: how often it is reached.
    visits: SmallVec<[f64; 12]>,
    /// By cut, then by walk.
    footprints: Vec<Footprint>,
}

impl Walk {
    pub(super) fn all(nest: &Nest, statement: &Statement, addresses: &[Address]) -> Vec<Walk> {
        let mut accesses = statement
            .accesses
            .iter()
            .zip(addresses)
            .filter(|(a, _)| a.offset.is_some() && !nest.is_scalar(a.array))
            .collect_vec();
        let mut walks = Vec::new();
        while let Some(&(first, Address { start, strides })) = accesses.first() {
            let alike: Vec<_>;
            (alike, accesses) = accesses
                .into_iter()
                .partition(|(other, address)| other.array == first.array && address.strides == *strides);
            let mut gaps: Numbers = alike.iter().map(|(_, address)| address.start - start).collect();
            let longest_first = (0..strides.len())
                .filter(|&depth| strides[depth] != 0.0)
                .sorted_by(|&a, &b| strides[b].abs().total_cmp(&strides[a].abs()));
            let mut axes: SmallVec<_> = longest_first
                .map(|depth| {
                    let steps: Numbers = gaps.iter().map(|gap| (gap / strides[depth]).round()).collect();
                    gaps.iter_mut().zip(&steps).for_each(|(gap, steps)| *gap -= steps * strides[depth]);
                    (depth, steps.iter().map(|&steps| steps as i64).unique().count() as f64 - 1.0)
                })
                .collect();
            axes.reverse();
            let is_write = alike.iter().any(|(access, _)| access.is_write);
            walks.push(Walk {
                array: first.array,
                is_write,
                bytes: first.ty.bytes.into(),
                strides: strides.clone(),
                axes,
            });
        }
        walks
    }

    fn footprint(&self, extents: &[f64]) -> Footprint {
        let (mut footprint, mut rows) = (Footprint { runs: 1.0, run_bytes: self.bytes }, None::<(f64, f64)>);
        for &(depth, halo) in &self.axes {
            let (stride, further) = (self.strides[depth].abs(), extents[depth] + halo - 1.0);
            match &mut rows {
                _ if further <= 0.0 => {}
                None if stride <= footprint.run_bytes + LINE => footprint.run_bytes += stride * further,
                Some((pitch, count)) if stride < *pitch * *count => *count += stride / *pitch * further,
                _ => footprint.runs *= rows.replace((stride, further + 1.0)).map_or(1.0, |(_, count)| count),
            }
        }
        footprint.runs *= rows.map_or(1.0, |(_, count)| count);
        footprint
    }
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
    pub fn memory_cycles(&self, trees: &[Tree], around: &[&Loop]) -> f64 {
        let mut placed: SmallVec<[Placed; 2]> = SmallVec::new();
        Tree::for_each_statement(trees, &mut |id| {
            placed.push(self.place(id, around.iter().copied().chain(Tree::path(trees, id))))
        });
        let rooms: SmallVec<[f64; 8]> = (0..=around.len()).map(|cut| self.room(&placed, cut)).collect();
        let sizes = [self.machine.l1_bytes, self.machine.l2_bytes, self.machine.l3_bytes]
            .map(|size| size as f64 * USABLE);
        let each = sizes.into_iter().zip(FILL_CYCLES).map(|(size, fill)| {
            match rooms.iter().position(|&room| room <= size) {
                // Data that fits a cache altogether is taken to be there already.
                Some(0) => 0.0,
                Some(cut) => self.fill_cycles(&placed, cut - 1, fill),
                None => self.traffic(trees, &placed, around.len(), size, fill),
            }
        });
        each.sum()
    }

    fn place<'t>(&self, id: usize, path: impl Iterator<Item = &'t Loop>) -> Placed {
        let (shape, walks) = (&self.shapes[id], &self.walks[id]);
        let (mut extents, mut trips) =
            (Numbers::from_slice(&shape.extents), Numbers::from_slice(&shape.trips));
        let footprints = walks.iter().map(|walk| walk.footprint(&extents)).collect();
        let mut placed = Placed { id, axes: SmallVec::new(), visits: smallvec![1.0], footprints };
        let mut tightest: SmallVec<[Option<(&Aff, f64)>; 8]> = smallvec![None; extents.len()];
        for outer in path {
            let (axis, span) = (outer.axis(id), outer.kind.span() as f64);
            if let Some(depth) = axis.filter(|&depth| span < shape.extents[depth]) {
                (tightest[depth], trips[depth]) = (Some((&outer[id], span)), trips[depth].min(span));
            }
            for depth in 0..extents.len() {
                let drift = |row: &Aff| {
                    (0..depth)
                        .map(|other| row.coefficient(Var::iter(other)).abs() as f64 * (extents[other] - 1.0))
                        .sum::<f64>()
                };
                extents[depth] = match tightest[depth] {
                    Some((row, span)) => shape.extents[depth].min(span + drift(row)),
                    // With one side of a triangle fixed, the other covers only its average length.
                    None if (0..depth).any(|other| extents[other] * 4.0 < shape.extents[other]) => {
                        trips[depth]
                    }
                    None => shape.extents[depth],
                };
            }
            placed.axes.push(axis);
            placed.visits.push(shape.count / trips.iter().product::<f64>());
            placed.footprints.extend(walks.iter().map(|walk| walk.footprint(&extents)));
        }
        placed
    }

    /// `placed` are the statements of `trees`, whose own data does not fit.
    fn traffic(&self, trees: &[Tree], mut placed: &[Placed], cut: usize, size: f64, fill: Fill) -> f64 {
        let mut total = 0.0;
        for tree in trees {
            let own;
            (own, placed) = placed.split_at(if let Tree::Loop(inner) = tree { inner.rows.len() } else { 1 });
            total += match tree {
                Tree::Loop(inner) if self.room(own, cut + 1) > size => {
                    self.traffic(&inner.body, own, cut + 1, size, fill)
                }
                _ => self.fill_cycles(own, cut, fill),
            };
        }
        total
    }

    fn footprint(&self, placed: &Placed, walk: usize, cut: usize) -> Footprint {
        placed.footprints[cut * self.walks[placed.id].len() + walk]
    }

    /// The walks of these statements inside a cut, and whether they write. Of those that go over the same
    /// data in turn, only the largest counts.
    fn streams<'p>(&self, placed: &'p [Placed], cut: usize) -> SmallVec<[(&'p Placed, usize, bool); 8]> {
        let mut streams: SmallVec<[(&Placed, usize, bool); 8]> = SmallVec::new();
        let stride = |own: &Placed, walk: usize, level: usize| {
            own.axes[level].map_or(0.0, |depth| self.walks[own.id][walk].strides[depth])
        };
        let volume = |own: &Placed, walk: usize| self.footprint(own, walk, cut).lines() * own.visits[cut];
        for (own, (index, walk)) in
            placed.iter().flat_map(|own| self.walks[own.id].iter().enumerate().map(move |walk| (own, walk)))
        {
            let is_same = |&(other, theirs, _): &(&Placed, usize, bool)| {
                self.walks[other.id][theirs].array == walk.array
                    && (0..cut).all(|level| stride(own, index, level) == stride(other, theirs, level))
            };
            match streams.iter_mut().find(|known| is_same(known)) {
                Some(known) if volume(own, index) > volume(known.0, known.1) => {
                    *known = (own, index, known.2 || walk.is_write)
                }
                Some(known) => known.2 |= walk.is_write,
                None => streams.push((own, index, walk.is_write)),
            }
        }
        streams
    }

    fn room(&self, placed: &[Placed], cut: usize) -> f64 {
        self.streams(placed, cut)
            .into_iter()
            .map(|(own, walk, _)| self.footprint(own, walk, cut).room())
            .sum()
    }

    /// The cost of bringing in what the statements touch inside a cut, each time that it is reached.
    fn fill_cycles(&self, placed: &[Placed], cut: usize, (line, late, ramp): Fill) -> f64 {
        let cycles = self.streams(placed, cut).into_iter().map(|(own, walk, is_write)| {
            // The order of the inner loops decides how far the processor sees a run go on.
            let inner = (cut..own.visits.len()).rev().map(|inner| self.footprint(own, walk, inner));
            let run_lines = inner
                .take_while(|footprint| footprint.runs <= STREAMS)
                .last()
                .map_or(1.0, |seen| (seen.run_bytes / LINE).max(1.0));
            own.visits[cut]
                * self.footprint(own, walk, cut).lines()
                * (line * if is_write { WRITE_BACK } else { 1.0 } + late * (ramp / run_lines).min(1.0))
        });
        cycles.sum()
    }
}
