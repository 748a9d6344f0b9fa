//! Innermost loops, whose bodies must be free of tests to be fast.
//!
//! Where statements or lanes start and stop at different points, the loop is cut into steady pieces, in
//! which a fixed set of statements runs in every lane. One slow loop with all the tests does the rest:
//!
//! ```text
//! jam 2: for r in 0..n                   for r in 0..n-1 step 2
//!   for c in 0..=r               =>        for c in 0..r { S(r,c); S(r+1,c) }
//!     if c < r { S } else { T }            for r' in r..r+2
//!                                            for c in r..=r' { if c < r' { S } else { T } }
//! ```

use super::bounds::{Demand, Hull};
use super::{Code, Lowered, Lowerer, Scope};
use crate::affine::{Aff, System, Var};
use crate::nest::{Expr, Loop, LoopKind, Refusal};
use itertools::Itertools;

/// A statement gets a steady piece if it runs at least this share of the busiest one's count.
const HOT_SHARE: f64 = 0.1;
const MAX_PIECES: usize = 3;

struct Piece {
    statements: Vec<usize>,
    hull: Hull,
}

impl<'a> Lowerer<'a> {
    /// `clip` holds the first and last value to run, if not all.
    pub(super) fn innermost(
        &mut self,
        inner: &'a Loop,
        alive: &[usize],
        scope: &Scope<'a>,
        clip: Option<(Var, Var)>,
    ) -> Result<Lowered, Refusal> {
        let var = self.variable();
        let demands = self.demands(alive, scope, Some(var));
        let Some(whole) = self.hull(&demands, var, scope)? else { return Ok(Lowered::default()) };
        let alive = demands.iter().map(|&(id, _)| id).collect_vec();
        let scope = &scope.knowing(whole.guards.clone());
        let inside = [&scope.facts[..], &whole.bounds].concat();
        if demands.iter().flat_map(|(_, system)| system).all(|c| self.solver.implies(&inside, c)) {
            let guards = whole.guards.clone();
            return Ok(self
                .steady(inner, &Piece { statements: alive, hull: whole.clipped(clip) }, scope, None)?
                .only_if(guards));
        }

        let pieces = self.pieces(&demands, var, scope);
        let (cursor, stop, guards) = (self.variable(), self.variable(), whole.guards.clone());
        let starts_late = |piece: &Piece| {
            piece.hull.bounds.iter().any(|c| c.coefficient(var) > 0 && !self.solver.implies(&inside, c))
        };
        let late = pieces.iter().map(starts_late).collect_vec();
        let Hull { from, to, .. } = whole.clone().clipped(clip);
        let (mut lowered, mut round) = (self.set(cursor, from)?, self.set(stop, to.clone())?);
        for (mut piece, &is_late) in pieces.into_iter().zip(&late) {
            let (first, guards) = (self.variable(), piece.hull.guards.clone());
            let mut attempt =
                if is_late { self.set(first, piece.hull.from.clone())? } else { Lowered::default() };
            piece.hull.from = cursor.into();
            piece.hull.is_convex = false;
            if let Some((_, last)) = clip {
                piece.hull.to = Expr::Min(vec![piece.hull.to, last.into()]);
            }
            let run = self.steady(inner, &piece, &scope.knowing(guards.clone()), Some(cursor))?;
            attempt.append(match is_late {
                true => run.if_else(
                    vec![cursor - first],
                    self.set(stop, Expr::Min(vec![stop.into(), (&(first - 1)).into()]))?,
                ),
                false => run,
            });
            round.append(attempt.only_if(guards));
        }
        round.append(
            self.leftovers(inner, &demands, whole, scope, (cursor, stop))?.only_if(vec![stop - cursor]),
        );
        if late.contains(&true) {
            let end = self.variable();
            lowered.append(self.set(end, to)?);
            round.append(self.set(cursor, Expr::Max(vec![cursor.into(), (&(stop + 1)).into()]))?);
            round.code = vec![Code::Repeat { body: std::mem::take(&mut round.code), again: end - cursor }];
        }
        lowered.append(round);
        Ok(lowered.only_if(guards))
    }

    fn steady(
        &mut self,
        inner: &'a Loop,
        piece: &Piece,
        scope: &Scope<'a>,
        cursor: Option<Var>,
    ) -> Result<Lowered, Refusal> {
        let (mut lowered, scope) = self.fill_panels(inner, &piece.statements, &piece.hull, scope)?;
        // Edges are short, and not worth the code for wide groups.
        let kind = if scope.is_edge && !inner.kind.is_vector() { LoopKind::Plain } else { inner.kind };
        lowered.append(self.versions(inner, kind, &piece.statements, &piece.hull, &scope, cursor)?);
        Ok(lowered)
    }

    /// The iterations between two variables, with every test that they need.
    fn leftovers(
        &mut self,
        inner: &'a Loop,
        demands: &[Demand],
        whole: Hull,
        scope: &Scope<'a>,
        clip: (Var, Var),
    ) -> Result<Lowered, Refusal> {
        let alive = demands.iter().map(|&(id, _)| id).collect_vec();
        match uneven_level(demands, scope) {
            Some(level) => {
                self.roll(level, scope, |this, scope| this.innermost(inner, &alive, scope, Some(clip)))
            }
            None => {
                let hull = Hull { from: clip.0.into(), to: clip.1.into(), is_convex: false, ..whole };
                self.versions(
                    inner,
                    LoopKind::Plain,
                    &alive,
                    &hull,
                    &Scope { is_edge: true, ..scope.clone() },
                    None,
                )
            }
        }
    }

    fn pieces(&self, demands: &[Demand], var: Var, scope: &Scope) -> Vec<Piece> {
        let by_weight =
            demands.iter().sorted_by(|a, b| self.weights[b.0].total_cmp(&self.weights[a.0])).collect_vec();
        let is_hot = |id: usize| self.weights[id] >= HOT_SHARE * self.weights[by_weight[0].0];
        let mut pieces: Vec<Piece> = Vec::new();
        for &(hot, system) in by_weight.iter().filter(|demand| is_hot(demand.0)) {
            if pieces.len() == MAX_PIECES || pieces.iter().any(|piece| piece.statements.contains(hot)) {
                continue;
            }
            let (mut statements, mut range) = (vec![*hot], scope.for_every_lane(system));
            let allows = |range: &[Aff], more: &[Aff]| {
                !self.solver.is_empty(range.iter().chain(more).chain(&scope.facts))
            };
            let is_settled = by_weight.iter().filter(|demand| demand.0 != *hot).all(|(other, needs)| {
                if !allows(&range, needs) {
                    return true;
                }
                let in_full = scope.for_every_lane(needs);
                if is_hot(*other) && allows(&range, &in_full) {
                    statements.push(*other);
                    range.extend(in_full);
                    return true;
                }
                // Of the ways to keep the other statement out, the one that leaves the most room.
                let room = |way: &Aff| {
                    self.solver
                        .range(&[&range[..], &scope.facts].concat(), way)
                        .map(|r| r.max.unwrap_or(i64::MAX))
                };
                let ways = needs.iter().map(|c| scope.for_lane(c, false).negated());
                let best = ways
                    .filter_map(|way| Some((room(&way).filter(|&room| room >= 0)?, way.uses(var), way)))
                    .max();
                best.map(|(.., way)| range.push(way)).is_some()
            });
            if is_settled && allows(&range, &[]) {
                let hull = Hull::of(&self.solver.gist(&range, &scope.facts), var);
                pieces.extend(hull.map(|hull| Piece { statements, hull }));
            }
        }
        pieces
    }
}

/// A level whose lanes do not all run the same statements. Vectors go first: they cannot be narrowed.
pub fn uneven_level(demands: &[Demand], scope: &Scope) -> Option<usize> {
    let constraints: Vec<&System> = demands.iter().map(|(_, system)| system).collect();
    let is_uneven =
        |&level: &usize| constraints.iter().copied().flatten().any(|c| c.uses(Var::Lane(level as u16)));
    scope
        .lanes()
        .map(|(level, _)| level)
        .filter(is_uneven)
        .max_by_key(|&level| scope.levels[level].kind.is_vector())
}
