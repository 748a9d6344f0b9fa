//! Estimates the cycles that a schedule takes. It only has to rank schedules, the source's among them.

mod compute;
mod memory;

use super::Machine;
use super::sizes::{Shape, Sizes};
use crate::affine::Var;
use crate::nest::{Loop, Nest, Tree};
use smallvec::SmallVec;

/// The share of the lesser of computing time and memory time that the greater fails to hide.
const EXPOSED: f64 = 0.35;

/// One number for each iterator or each level.
type Numbers = SmallVec<[f64; 8]>;

pub struct Model<'a> {
    nest: &'a Nest,
    machine: &'a Machine,
    shapes: Vec<Shape>,
    /// By statement and access.
    addresses: Vec<Vec<Address>>,
    /// By array: the statements that use it.
    users: Vec<Vec<usize>>,
}

/// An access's offset in numbers.
struct Address {
    start: f64,
    /// Bytes for a step of each iterator.
    strides: Numbers,
}

impl<'a> Model<'a> {
    pub fn new(nest: &'a Nest, machine: &'a Machine, sizes: Sizes) -> Model<'a> {
        let addresses = nest.statements.iter().map(|statement| {
            let addresses = statement.accesses.iter().map(|access| {
                let at = |moved: Option<usize>| {
                    let value = |var| {
                        if let Var::Iter(depth) = var {
                            f64::from(Some(usize::from(depth)) == moved)
                        } else {
                            sizes.value(var)
                        }
                    };
                    match &access.offset {
                        // A scalar's buffer is laid out to suit, so only which iterators move it matters.
                        _ if nest.is_scalar(access.array) => moved
                            .filter(|&depth| depth < access.subscripts.len())
                            .map_or(0.0, |depth| 1e3f64.powi(depth as i32)),
                        Some(offset) => offset.evaluate(value),
                        None => 0.0,
                    }
                };
                Address {
                    start: at(None),
                    strides: (0..statement.depth()).map(|depth| at(Some(depth)) - at(None)).collect(),
                }
            });
            addresses.collect()
        });
        let users = (0..nest.arrays.len()).map(|array| nest.accesses_to(array).map(|(id, _)| id).collect());
        Model { nest, machine, addresses: addresses.collect(), users: users.collect(), shapes: sizes.shapes }
    }

    /// Roughly the work of a statement, however it is scheduled.
    pub fn weight(&self, statement: usize) -> f64 {
        self.shapes[statement].count * self.nest.statements[statement].operations.len() as f64
    }

    pub fn busiest(&self) -> Option<usize> {
        (0..self.shapes.len()).max_by(|&a, &b| self.weight(a).total_cmp(&self.weight(b)))
    }

    pub fn extent(&self, statement: usize, depth: usize) -> f64 {
        self.shapes[statement].extents[depth]
    }

    /// The extent, if it is a constant of the source.
    pub fn fixed_extent(&self, statement: usize, depth: usize) -> Option<i64> {
        self.shapes[statement].is_fixed[depth].then(|| self.extent(statement, depth) as i64)
    }

    /// The cycles of all executions of `trees`, which stand inside `around`.
    pub fn cycles(&self, trees: &[Tree], around: &[&Loop]) -> f64 {
        let (compute, memory) = (self.compute_cycles(trees, around), self.memory_cycles(trees, around));
        compute.max(memory) + EXPOSED * compute.min(memory)
    }
}
