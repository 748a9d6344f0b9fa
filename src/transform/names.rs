//! Names the transforms that a schedule amounts to.

use crate::affine::Var;
use crate::nest::{Loop, LoopKind, Nest, Tree};
use itertools::Itertools;

/// Empty for the source's own order.
pub fn transform_names(nest: &Nest, schedule: &[Tree]) -> Vec<&'static str> {
    let (loops, ids) = (Tree::all_loops(schedule), 0..nest.statements.len());
    let points = |id| Tree::path(schedule, id).filter(|outer| !outer.kind.is_tile());
    let source_loop = |outer: &Loop, id: usize| outer.axis(id).map(|depth| nest.statements[id].loops[depth]);
    let is_parted = |(a, b): (usize, usize)| {
        let shared = points(a).filter(|outer| outer.row(b).is_some()).count();
        shared < nest.statements[a].common_depth(&nest.statements[b])
    };
    let rows = || loops.iter().flat_map(|outer| &outer.rows).map(|(_, row)| row);
    let has = |kind: fn(LoopKind) -> bool| loops.iter().any(|outer| kind(outer.kind));
    let found = [
        ("distribute", ids.clone().tuple_combinations().any(is_parted)),
        (
            "fuse",
            loops
                .iter()
                .any(|outer| !outer.rows.iter().filter_map(|&(id, _)| source_loop(outer, id)).all_equal()),
        ),
        ("shift", rows().any(|row| row.constant != 0)),
        ("skew", rows().any(|row| row.vars().filter(|var| matches!(var, Var::Iter(_))).count() > 1)),
        (
            "interchange",
            ids.clone().any(|id| !points(id).filter_map(|outer| outer.axis(id)).unique().is_sorted()),
        ),
        ("tile", has(LoopKind::is_tile)),
        ("unroll-and-jam", has(|kind| matches!(kind, LoopKind::Jam(_)))),
        ("unroll", has(|kind| matches!(kind, LoopKind::Unroll(_)))),
        ("vectorise", has(LoopKind::is_vector)),
        ("pack", loops.iter().any(|outer| outer.packs)),
    ];
    found.into_iter().filter(|&(_, is_used)| is_used).map(|(name, _)| name).collect()
}
