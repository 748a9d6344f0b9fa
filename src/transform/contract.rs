//! Drops a temporary array whose cells fusion has brought to live for one iteration only.
//!
//! ```text
//! for i { t[i] = 2 * a[i]; y[i] = t[i] + 1 }   =>   for i { t = 2 * a[i]; y[i] = t + 1 }
//! ```

use crate::affine::{Aff, Poly, Solver, Var};
use crate::nest::{Claim, Home, Nest, Tree, iterators};
use itertools::Itertools;

/// The nest with `array` as a scalar, if under `schedule` that stays in registers. Nobody may read the
/// array after the nest.
pub fn contract(nest: &Nest, array: usize, schedule: &[Tree], solver: &Solver) -> Option<Nest> {
    let (first, cell) = nest.accesses_to(array).next()?;
    let (writer, rank) = (&nest.statements[first], cell.subscripts.len());
    let axes = cell
        .subscripts
        .iter()
        .map(|subscript| subscript.vars().filter(|var| !var.is_param()).exactly_one().ok());
    let is_one_per_iteration =
        writer.depth() == rank && axes.sorted().eq((0..rank).map(|depth| Some(Var::iter(depth))));
    let is_written_first = |id: usize| {
        let used: Vec<Aff> =
            solver.project(&nest.statements[id].domain, |var| var < Var::iter(rank)).unwrap_or_default();
        writer.domain.iter().all(|bound| solver.implies(&used, bound))
    };
    let is_private = cell.is_write
        && writer.store().guard.is_none()
        && is_one_per_iteration
        && nest.accesses_to(array).all(|(id, other)| other.is_same_cell(cell) && is_written_first(id));
    let mut contracted = is_private.then(|| nest.rewritten("contract", nest.statements.clone()))?;
    (contracted.arrays[array].home, contracted.arrays[array].strides) = (Home::Scalar(cell.ty), Vec::new());
    for access in contracted.statements.iter_mut().flat_map(|s| &mut s.accesses).filter(|a| a.array == array)
    {
        (access.offset, access.subscripts, access.width, access.source) =
            (Some(Poly::default()), iterators(rank), 1, None);
    }
    contracted
        .assumptions
        .retain(|assumption| !matches!(&assumption.claim, Claim::Touches(touch) if touch.array == array));
    let is_in_registers = contracted.buffer(array, &[], schedule, solver)?.is_in_lanes;
    is_in_registers.then_some(contracted)
}
