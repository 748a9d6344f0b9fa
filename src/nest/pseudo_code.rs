//! The loops of a schedule as pseudo-code.

use super::{Expr, Loop, LoopKind, Nest, Tree};
use crate::affine::{Aff, Solver, System, Var};
use itertools::Itertools;

impl Nest {
    /// The loops as the source has them.
    pub fn source_code(&self, solver: &Solver) -> String {
        let nest = self.original.as_deref().unwrap_or(self);
        nest.pseudo_code(&nest.source_schedule(), solver)
    }

    pub fn pseudo_code(&self, schedule: &[Tree], solver: &Solver) -> String {
        self.lines(schedule, &[], solver)
    }

    fn lines(&self, trees: &[Tree], around: &[&Loop], solver: &Solver) -> String {
        let indent = "  ".repeat(around.len());
        let text = |tree: &Tree| match tree {
            Tree::Statement(id) => {
                let text = self.statement_text(&self.statements[*id]);
                format!("{indent}S{id}: {text}{}\n", self.conditions(*id, around, solver))
            }
            Tree::Loop(outer) => {
                let body = self.lines(&outer.body, &[around, &[outer]].concat(), solver);
                format!("{indent}{}\n{body}", self.heading(outer, around, solver))
            }
        };
        trees.iter().map(text).collect()
    }

    /// The constraints of a statement that do not hold for all that shares their loops.
    fn conditions(&self, id: usize, around: &[&Loop], solver: &Solver) -> String {
        let statement = &self.statements[id];
        let is_special = |c: &&Aff| {
            let Some(Var::Iter(depth)) = c.vars().next_back() else { return false };
            let innermost = around.iter().rfind(|outer| outer.axis(id).is_some_and(|d| c.uses(Var::iter(d))));
            let others =
                innermost.into_iter().flat_map(|outer| &outer.rows).map(|&(id, _)| &self.statements[id]);
            others
                .filter(|other| other.common_depth(statement) > depth.into())
                .any(|other| !solver.implies(&other.domain, c))
        };
        let conditions = statement.domain.iter().filter(is_special);
        match conditions.map(|c| self.inequality_text(&c.into(), Some(statement))).join(", ") {
            none if none.is_empty() => none,
            some => format!("  when {some}"),
        }
    }

    /// In the terms of the deepest statement inside.
    fn heading(&self, outer: &Loop, around: &[&Loop], solver: &Solver) -> String {
        let ids = outer.rows.iter().map(|&(id, _)| id);
        let id = ids.rev().max_by_key(|&id| self.statements[id].depth()).unwrap_or(0);
        let statement = &self.statements[id];
        let counts_down = outer[id].vars().count() == 1
            && outer.axis(id).is_some_and(|depth| self.loops[statement.loops[depth]].counts_down);
        let row = &outer[id] * if counts_down { -1 } else { 1 };
        let range = if around.iter().any(|tile| tile.kind.is_tile() && tile.axis(id) == outer.axis(id)) {
            "in its tile".to_owned()
        } else {
            let bounds = self.bounds((id, &row), outer, around, solver);
            let [first, last] = [Expr::lower_bound, Expr::upper_bound].map(|end| {
                end(&bounds, Var::Probe).map_or("?".to_owned(), |end| self.expr_text(&end, Some(statement)))
            });
            if counts_down {
                format!("from {last} down to {first}")
            } else {
                format!("from {first} to {last}")
            }
        };
        let how = match outer.kind {
            LoopKind::Plain => String::new(),
            LoopKind::Tile(size) => format!(", in tiles of {size}"),
            LoopKind::Unroll(count) => format!(", unrolled by {count}"),
            LoopKind::Jam(count) => format!(", {count} at a time"),
            LoopKind::Vector { lanes, count } => format!(", {count} x {lanes} lanes at a time"),
        };
        let packs = if outer.packs { ", over packed copies" } else { "" };
        format!("for {} {range}{how}{packs}", self.form_text(&row, statement))
    }

    /// Bounds on a statement's row, as `Var::Probe`, that hold for all of the loop that comes from the same source loops.
    fn bounds(&self, (id, row): (usize, &Aff), outer: &Loop, around: &[&Loop], solver: &Solver) -> System {
        let points = || around.iter().copied().filter(|outer| !outer.kind.is_tile());
        let is_fixed = |var: Var| {
            var.is_param()
                || (!row.uses(var) && points().any(|outer| outer.axis(id).map(Var::iter) == Some(var)))
        };
        let depth =
            points().chain([outer]).filter_map(|outer| outer.axis(id)).max().map_or(0, |last| last + 1);
        let alike = outer.rows.iter().map(|&(other, _)| &self.statements[other]);
        let domains = alike
            .filter(|other| other.common_depth(&self.statements[id]) >= depth)
            .map(|other| &other.domain);
        let each = domains.unique().filter_map(|domain| solver.probe(domain, row, is_fixed)).collect_vec();
        let side = |sign: i64| {
            let ends = each.iter().flatten().filter(|end| end.coefficient(Var::Probe).signum() == sign);
            let shared = ends
                .clone()
                .filter(|end| each.iter().all(|own| solver.implies(own, end)))
                .cloned()
                .collect_vec();
            if shared.is_empty() { ends.take(1).cloned().collect() } else { shared }
        };
        solver.gist(&[side(1), side(-1)].concat(), &[])
    }
}
