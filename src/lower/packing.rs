//! Packing: vector operands that a loop reads again in each iteration are copied side by side first.
//!
//! ```text
//! vector: for j            vector: for j
//!   packs: for i     =>      for i
//!     for k                    for k not yet copied { panel[k] = b[k][j] }
//!       ... b[k][j]            for k { ... panel[k] }
//! ```
//!
//! The copy is made just before the first steady loop that needs it. So it reads only what the source
//! reads, and it may be of an array that the nest is still filling in, as a factorisation does.

use super::bounds::Hull;
use super::code::{Code, CodeLoop, Origin};
use super::registers::Use;
use super::runs::Pattern;
use super::{Lowered, Lowerer, Scope};
use crate::affine::{Aff, Var};
use crate::nest::{Dependence, Expr, Loop, LoopKind, Node, Operation, Refusal, Tree};
use itertools::Itertools;
use std::rc::Rc;

/// No stack holds a longer panel, and its size might overflow.
const MAX_ROWS: i64 = 1 << 24;

#[derive(Clone)]
pub struct Panel {
    origin: Origin,
    array: usize,
    /// The level of the vector loop, and its group size.
    vector: (usize, i64),
    /// The value of the innermost loop for which the first row is kept.
    base: Aff,
    /// The variables that hold the first and last value copied so far.
    copied: (Var, Var),
    /// Whether the code being generated reads the panel rather than the array.
    is_filled: bool,
}

impl Panel {
    fn index(&self, innermost: &Aff) -> Aff {
        (innermost - &self.base) * self.vector.1 + Var::Lane(self.vector.0 as u16)
    }
}

impl<'a> Lowerer<'a> {
    /// Opens an empty panel, around `body`, for each operand that `outer` can pack.
    pub(super) fn with_panels(
        &mut self,
        outer: &'a Loop,
        alive: &[usize],
        scope: &Scope<'a>,
        body: impl FnOnce(&mut Self, &Scope<'a>) -> Result<Lowered, Refusal>,
    ) -> Result<Lowered, Refusal> {
        let (level, mut inside, mut lowered, mut sizes) =
            (scope.levels.len(), scope.clone(), Lowered::default(), Vec::new());
        let is_widest = |&(level, _): &(usize, i64)| {
            scope.levels[level].kind.is_vector() && scope.levels[level].kind == scope.around[level].kind
        };
        let Some(vector) = scope.lanes().find(is_widest).filter(|_| outer.packs) else {
            return body(self, scope);
        };
        for (inner, &id) in
            Tree::loops(&outer.body).filter(|inner| inner.is_innermost()).cartesian_product(alive)
        {
            let Some((base, rows)) = inner.row(id).and_then(|row| self.extent(id, row, scope)) else {
                continue;
            };
            let loads = self.nest.statements[id].operations.iter().filter_map(|operation| match operation {
                Operation { node: Node::Load(index), guard: None, .. } => Some(*index),
                _ => None,
            });
            // Loads of one cell that have lost their different guards are still two operations.
            for index in loads.unique() {
                let Some(pattern) = self.pattern((id, index), scope) else { continue };
                let moves = |var| pattern.offset.uses(var);
                let is_reused = moves(Var::Lane(vector.0 as u16))
                    && moves(Var::Level(level as u16 + 1))
                    && !moves(Var::Level(level as u16));
                let is_lone =
                    scope.lanes().all(|(other, _)| other == vector.0 || !moves(Var::Lane(other as u16)));
                if is_reused
                    && is_lone
                    && !self.nest.is_scalar(pattern.array)
                    && !self.can_go_stale((id, index), outer, scope)
                {
                    let (array, copied) = (self.arrays, (self.variable(), self.variable()));
                    self.arrays += 1;
                    lowered.append(self.set(copied.0, (&(&base + rows)).into())?);
                    lowered.append(self.set(copied.1, (&base).into())?);
                    inside.panels.push(Panel {
                        origin: (id, index),
                        array,
                        vector,
                        base: base.clone(),
                        copied,
                        is_filled: false,
                    });
                    sizes.push((array, (rows * vector.1) as u64));
                }
            }
        }
        lowered.append(body(self, &inside)?);
        Ok(sizes.into_iter().fold(lowered, |lowered, (array, cells)| lowered.owning(array, cells)))
    }

    /// The first value and the count of values that a statement's row takes inside `scope`, if that is bounded.
    fn extent(&self, id: usize, row: &Aff, scope: &Scope) -> Option<(Aff, i64)> {
        let tile =
            scope.around.iter().zip(&scope.levels).rev().find_map(|(outer, binding)| match outer.kind {
                LoopKind::Tile(size) if outer[id] == *row => Some((&binding.start * size, size)),
                _ => None,
            });
        tile.or_else(|| {
            self.solver
                .range(&self.nest.statements[id].domain, row)
                .and_then(|r| Some((r.min?.into(), r.count().filter(|&rows| rows <= MAX_ROWS)?)))
        })
    }

    /// A copy is out of date only if its cell is written after one read and before another.
    fn can_go_stale(&self, (reader, index): Origin, outer: &Loop, scope: &Scope) -> bool {
        let read = &self.nest.statements[reader].accesses[index];
        let writes = self
            .nest
            .accesses_to(read.array)
            .filter(|&(id, access)| access.is_write && outer.row(id).is_some());
        let is_ordered = |(first, a): (usize, &crate::nest::Access), (second, b)| {
            let plain = scope.around.iter().filter(|around| around.kind == LoopKind::Plain);
            let together =
                plain.flat_map(|around| Dependence::distance(&around[first], &around[second]).is_zero());
            !self
                .nest
                .in_order(first, second, together.chain(a.meets_twin(b)).collect(), self.solver)
                .is_empty()
        };
        writes.clone().any(|write| is_ordered((reader, read), write))
            && writes.clone().any(|write| is_ordered(write, (reader, read)))
    }

    /// Whether a steady loop may write a cell that it reads through `origin`, after the copy is made.
    fn is_written_in_loop(
        &self,
        origin: Origin,
        (inner, hull): (&'a Loop, &Hull),
        alive: &[usize],
        scope: &Scope<'a>,
    ) -> bool {
        let bounds =
            hull.bounds.iter().map(|bound| bound.replace(hull.var, &Var::Probe.into())).collect_vec();
        let reading = scope.inside(inner, LoopKind::Plain, Var::Probe, &bounds);
        let writing = scope.knowing(bounds).inside(inner, LoopKind::Plain, hull.var, &hull.bounds);
        let used = |(id, index): Origin, scope: &Scope| {
            let (access, pattern) =
                (&self.nest.statements[id].accesses[index], self.pattern((id, index), scope));
            Use::new((id, index), access, pattern, false, scope.facts.clone().into())
        };
        let read = used(origin, &reading);
        alive.iter().any(|&id| {
            let accesses = self.nest.statements[id].accesses.iter();
            let mut writes = accesses.positions(|access| access.is_write && access.array == read.array);
            writes.any(|index| !self.is_apart(&read, &used((id, index), &writing)))
        })
    }

    /// Copies the rows that a steady loop is about to need. In the returned scope, it reads the copies.
    pub(super) fn fill_panels(
        &mut self,
        inner: &'a Loop,
        alive: &[usize],
        hull: &Hull,
        scope: &Scope<'a>,
    ) -> Result<(Lowered, Scope<'a>), Refusal> {
        let (mut lowered, mut filled) = (Lowered::default(), scope.clone());
        let is_wanted = |panel: &&mut Panel| {
            alive.contains(&panel.origin.0) && scope.levels[panel.vector.0].kind.is_vector()
        };
        for panel in filled.panels.iter_mut().filter(is_wanted) {
            if self.is_written_in_loop(panel.origin, (inner, hull), alive, scope) {
                continue;
            }
            let ((low, high), first, var) = (panel.copied, self.variable(), self.variable());
            lowered.append(self.set(first, hull.from.clone())?);
            let mut restart = self.set(low, first.into())?;
            restart.append(self.set(high, (&(first - 1)).into())?);
            lowered.append(Lowered::default().if_else(vec![first - low, high + 1 - first], restart));

            let inside = scope.inside(inner, LoopKind::Plain, var, &[]);
            let access = &self.nest.statements[panel.origin.0].accesses[panel.origin.1];
            let from = self.pattern(panel.origin, &inside).expect("a direct access");
            let to = Pattern::in_buffer(panel.array, panel.index(&var.into()), access.ty);
            let cell = |pattern: &Pattern, choice: &[(Var, i64)]| {
                pattern.cell(access, panel.origin, choice, scope.vector())
            };
            let copies = scope
                .choices(LoopKind::is_vector)
                .iter()
                .map(|choice| (cell(&from, choice), cell(&to, choice)))
                .collect();
            self.assign(var, &hull.to)?;
            let shell = CodeLoop {
                body: vec![Code::Copy(copies)],
                ..CodeLoop::plain(var, (&(high + 1)).into(), hull.to.clone())
            };
            lowered.code.push(Code::Loop(shell.into()));
            lowered.uses.push(Use::new(panel.origin, access, None, false, Rc::default()));
            lowered.append(self.set(high, Expr::Max(vec![high.into(), hull.to.clone()]))?);
            panel.is_filled = true;
        }
        Ok((lowered, filled))
    }

    pub(super) fn panel_pattern(&self, origin: Origin, scope: &Scope) -> Option<Pattern> {
        let panel = scope.panels.iter().find(|panel| panel.origin == origin && panel.is_filled)?;
        let innermost = scope.instantiate(&Var::Level(scope.levels.len() as u16 - 1).into());
        Some(Pattern::in_buffer(
            panel.array,
            panel.index(&innermost),
            self.nest.statements[origin.0].accesses[origin.1].ty,
        ))
    }
}
