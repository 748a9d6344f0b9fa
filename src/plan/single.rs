//! Plans that use fusion or distribution and nothing else, for the passes of those names.

use crate::nest::{LoopKind, Schedule, Tree};
use crate::transform::{Dimension, Group};
use itertools::Itertools;

/// Fuses neighbouring loops at `depth` and below wherever that is legal.
///
/// ```text
/// for i { S }; X; for i { T }   =>   X; for i { S; T }
/// ```
pub fn fuse(group: &Group, depth: usize) -> Schedule {
    let is_loop = |run: &[usize]| group.nest.statements[run[0]].depth() > depth;
    let shared_loop = |members: &[usize]| {
        let part = group.subgroup(members);
        Dimension::of(&part, vec![Some(depth); members.len()])
            .shifted(&part)
            .filter(|dimension| dimension.is_compact(&part, &[]))
            .map(|dimension| (part, dimension))
    };
    let mut done: Vec<Vec<usize>> = Vec::new();
    for run in group.source_runs(depth) {
        let Some(previous) = done.iter().rposition(|earlier| is_loop(earlier)).filter(|_| is_loop(&run))
        else {
            done.push(run);
            continue;
        };
        // What stands between the loops goes ahead of both if it can, else after both.
        let (mut before, mut after) = (Vec::new(), vec![done[previous].clone()]);
        for between in done[previous + 1..].iter().cloned() {
            if after.iter().any(|earlier| group.depends(earlier, &between)) {
                after.push(between)
            } else {
                before.push(between)
            }
        }
        let both = [&after.remove(0)[..], &run].concat();
        if after.iter().any(|between| group.depends(between, &run)) || shared_loop(&both).is_none() {
            done.push(run);
            continue;
        }
        done.splice(previous.., before.into_iter().chain([both]).chain(after));
    }
    let trees = done.iter().flat_map(|members| match is_loop(members).then(|| shared_loop(members)) {
        None => vec![Tree::Statement(members[0])],
        Some(Some((part, dimension))) => vec![Tree::Loop(part.new_loop(
            &dimension,
            LoopKind::Plain,
            fuse(&part.inside(&[&dimension]), depth + 1),
        ))],
        Some(None) => group.subgroup(members).source_order(),
    });
    trees.collect()
}

/// Gives each statement loops of its own, as far as dependences and scalars allow.
pub fn distribute(group: &Group, depth: usize) -> Schedule {
    let nest = group.nest;
    let deep_users = |scalar| {
        nest.accesses_to(scalar)
            .filter(|(id, access)| access.subscripts.len() > depth && group.statements.contains(id))
    };
    let ties = nest.scalars().map(|scalar| deep_users(scalar).map(|(id, _)| id).collect()).collect_vec();
    let parts = group.source_runs(depth).into_iter().flat_map(|run| {
        let ties = ties
            .iter()
            .filter(|tie: &&Vec<usize>| tie.iter().all(|id| run.contains(id)))
            .cloned()
            .collect_vec();
        group.subgroup(&run).components(&ties)
    });
    let trees = parts.map(|members| {
        if nest.statements[members[0]].depth() == depth {
            return Tree::Statement(members[0]);
        }
        let part = group.subgroup(&members);
        let dimension = Dimension::of(&part, vec![Some(depth); members.len()]);
        Tree::Loop(part.new_loop(
            &dimension,
            LoopKind::Plain,
            distribute(&part.inside(&[&dimension]), depth + 1),
        ))
    });
    trees.collect()
}
