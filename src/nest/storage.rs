//! How many cells of a scalar are alive at once under a schedule.
//!
//! A scalar has a cell for each iteration of the source loops around it. Loops that keep all uses of a
//! cell in one iteration need only the cells of that iteration: one under a plain loop, one for each
//! lane under a lockstep loop, one for each point under a tile loop.

use super::{Home, Loop, Nest, Tree};
use crate::affine::{Aff, Solver, Var};
use itertools::Itertools;

/// Far more than any stack holds, and little enough that sizes can be added up without overflow.
const MAX_BYTES: u64 = 1 << 32;

pub struct Buffer {
    pub array: usize,
    /// How many loops are around the sequence in which the buffer lives.
    pub depth: usize,
    /// A statement that uses it.
    pub user: usize,
    /// The row that indexes each dimension, outermost first.
    pub dimensions: Vec<(Aff, Span)>,
    pub bytes: u64,
    /// Whether it spans only the lanes of lockstep loops, and so can usually stay in registers.
    pub is_in_lanes: bool,
}

#[derive(Clone, Copy)]
pub enum Span {
    /// The values under way in the loop at this level.
    Level(usize),
    /// `count` values from `first`.
    Fixed { first: i64, count: i64 },
}

impl Nest {
    /// The buffer of a scalar, when `around` encloses `sequence` and that holds all its users.
    /// `None` if its size would depend on the parameters, or be enormous.
    pub fn buffer(
        &self,
        array: usize,
        around: &[&Loop],
        sequence: &[Tree],
        solver: &Solver,
    ) -> Option<Buffer> {
        let Home::Scalar(ty) = self.arrays[array].home else { return None };
        let users = self.accesses_to(array).map(|(id, _)| id).dedup().collect_vec();
        let (user, rank) =
            self.accesses_to(array).map(|(id, access)| (id, access.subscripts.len())).next()?;
        let path = || around.iter().copied().chain(Tree::path(sequence, user));
        let is_private = |outer: &&Loop| {
            let Some(row) = outer.row(user) else { return false };
            !self.results.contains(&array)
                && users.iter().all(|&id| outer.row(id) == Some(row))
                && row.vars().all(|var| var < Var::iter(rank))
        };
        let private = path().take_while(is_private).collect_vec();
        let mut candidates = (private.iter().enumerate())
            .map(|(level, outer)| (outer.kind.span(), outer[user].clone(), Span::Level(level)))
            .sorted_by_key(|&(span, ..)| span)
            .collect_vec();
        let (mut unknown, mut dimensions, mut cells) =
            ((0..rank).map(Var::iter).collect_vec(), Vec::new(), 1i64);
        while let Some(&first_unknown) = unknown.first() {
            let settles_one = |row: &Aff| unknown.iter().filter(|&&var| row.uses(var)).count() == 1;
            let (count, row, span) = match candidates.iter().position(|(_, row, _)| settles_one(row)) {
                Some(index) => candidates.remove(index),
                None => {
                    let ranges = users
                        .iter()
                        .filter_map(|&id| solver.range(&self.statements[id].domain, &first_unknown.into()));
                    let ends: Option<Vec<i64>> = ranges.flat_map(|range| [range.min, range.max]).collect();
                    let (first, last) = ends?.into_iter().minmax().into_option()?;
                    let count = last.checked_sub(first)?.checked_add(1)?;
                    (count, first_unknown.into(), Span::Fixed { first, count })
                }
            };
            unknown.retain(|&var| !row.uses(var));
            cells = cells.saturating_mul(count);
            if count > 1 {
                dimensions.push((row, span));
            }
        }
        // Lanes of a vector should be neighbours in memory.
        let vector_rows = (users.iter())
            .flat_map(|&id| {
                around.iter().copied().chain(Tree::path(sequence, id)).map(move |outer| (id, outer))
            })
            .filter(|(_, outer)| outer.kind.is_vector())
            .filter_map(|(id, outer)| outer.row(id))
            .collect_vec();
        dimensions.sort_by_key(|(row, _)| vector_rows.iter().any(|lanes| lanes.offset_from(row).is_some()));
        let bytes = (cells as u64).checked_mul(ty.bytes.into()).filter(|&bytes| bytes <= MAX_BYTES)?;
        let is_in_lanes = dimensions
            .iter()
            .all(|(_, span)| matches!(span, Span::Level(level) if !private[*level].kind.is_tile()));
        Some(Buffer { array, depth: private.len(), user, dimensions, bytes, is_in_lanes })
    }

    /// The scalars that some statement uses.
    pub fn scalars(&self) -> impl Iterator<Item = usize> {
        (0..self.arrays.len())
            .filter(|&array| self.is_scalar(array) && self.accesses_to(array).next().is_some())
    }
}
