//! Loop bounds: each statement's domain in the schedule's coordinates, and the hull of several.

use super::{Lowerer, Scope};
use crate::affine::{Aff, Solver, System, Var};
use crate::nest::{Cause, Expr, LoopKind, Nest, Refusal, Tree, invert};
use itertools::Itertools;

/// Stands in for the bound of a statement that does not run.
const FAR: i64 = 1 << 52;

/// A statement in terms of the levels on its path.
pub struct Placement {
    pub iterators: Vec<Aff>,
    /// By the number of levels that they may use: constraints that every instance meets. The last are exact.
    constraints: Vec<System>,
}

/// A statement, and what must still be tested for it to run.
pub type Demand = (usize, System);

/// The range of one loop.
#[derive(Clone)]
pub struct Hull {
    pub var: Var,
    pub from: Expr,
    pub to: Expr,
    /// What holds of `var` throughout.
    pub bounds: System,
    /// Whether `from` and `to` are just what `bounds` say.
    pub is_convex: bool,
    /// Unless these hold, nothing runs.
    pub guards: System,
}

impl Placement {
    pub fn of(nest: &Nest, schedule: &[Tree], id: usize, solver: &Solver) -> Result<Placement, Refusal> {
        let (statement, path) = (&nest.statements[id], Tree::path(schedule, id));
        let iterators = invert(path.clone(), id, statement.depth()).expect("a legal schedule");
        let mut system = statement.domain.clone();
        for (level, outer) in path.clone().enumerate() {
            let size = if let LoopKind::Tile(size) = outer.kind { size } else { 1 };
            let within = &outer[id] - Var::Level(level as u16) * size;
            system.extend([-&within + (size - 1), within]);
        }
        let in_levels = |form: &Aff| {
            form.substitute(|var| {
                if let Var::Iter(d) = var { Some(iterators[usize::from(d)].clone()) } else { None }
            })
        };
        let mut system = solver.gist(&system.iter().map(in_levels).collect_vec(), &[]);
        let guards = system.iter().filter(|c| c.is_parametric()).cloned().collect_vec();
        let mut constraints = vec![system.clone()];
        for level in (0..path.count()).rev() {
            let shadow =
                solver.project(&system, |var| var != Var::Level(level as u16)).unwrap_or(vec![Aff::from(-1)]);
            // A test for empty inner loops is left to those loops.
            system = shadow
                .into_iter()
                .filter(|c| !c.is_parametric() || c.as_constant().is_some())
                .chain(guards.clone())
                .collect();
            system = solver.gist(&system, &[]);
            constraints.insert(0, system.clone());
        }
        Ok(Placement { iterators, constraints })
    }
}

impl Hull {
    /// The values of `var` that `system` allows.
    pub fn of(system: &[Aff], var: Var) -> Option<Hull> {
        let (bounds, guards): (System, System) = system.iter().cloned().partition(|c| c.uses(var));
        let (from, to) = (Expr::lower_bound(&bounds, var)?, Expr::upper_bound(&bounds, var)?);
        Some(Hull { var, from, to, bounds, is_convex: true, guards })
    }

    /// The number of iterations, if it is a positive constant.
    pub fn count(&self) -> Option<i64> {
        Some(self.to.as_affine()?.offset_from(&self.from.as_affine()?)? + 1).filter(|&count| count > 0)
    }

    /// Whether there are provably at least `least` iterations.
    pub fn always_runs(&self, least: i64, facts: &[Aff], solver: &Solver) -> bool {
        let side = |sign: i64| self.bounds.iter().filter(move |c| c.coefficient(self.var).signum() == sign);
        self.is_convex
            && self.bounds.iter().all(|c| c.coefficient(self.var).abs() == 1)
            && side(1)
                .cartesian_product(side(-1))
                .all(|(lower, upper)| solver.implies(facts, &(lower + upper - (least - 1))))
    }

    /// Narrowed to the values between two variables.
    pub fn clipped(mut self, clip: Option<(Var, Var)>) -> Hull {
        if let Some((first, last)) = clip {
            (self.from, self.to) =
                (Expr::Max(vec![self.from, first.into()]), Expr::Min(vec![self.to, last.into()]));
            self.is_convex = false;
        }
        self
    }
}

impl<'a> Lowerer<'a> {
    /// What each statement that can run here still needs, inside a further loop over `var` if there is one.
    pub(super) fn demands(&self, alive: &[usize], scope: &Scope, var: Option<Var>) -> Vec<Demand> {
        let (level, solver) = (scope.levels.len(), self.solver);
        let demand = |&id: &usize| {
            let constraints = self.placements[id].constraints[level + usize::from(var.is_some())].iter();
            let own = |form: Aff| {
                var.map_or(form.clone(), |var| form.replace(Var::Level(level as u16), &var.into()))
            };
            let open = constraints.map(|c| own(scope.instantiate(c)));
            let open = open
                .filter(|c| var.is_some_and(|var| c.uses(var)) || !solver.implies(&scope.facts, c))
                .collect_vec();
            (open.is_empty() || !solver.is_empty(open.iter().chain(&scope.facts))).then_some((id, open))
        };
        alive.iter().filter_map(demand).collect()
    }

    /// A range that covers every lane of every statement; `None` if there are none.
    pub(super) fn hull(&self, demands: &[Demand], var: Var, scope: &Scope) -> Result<Option<Hull>, Refusal> {
        let unbounded = || Cause::Limit.because("the bounds of a new loop could not be worked out");
        let easiest = |(_, system): &Demand| system.iter().map(|c| scope.for_lane(c, false)).collect_vec();
        let systems = demands.iter().map(easiest).unique().collect_vec();
        if systems.is_empty() {
            return Ok(None);
        }
        let known = systems.iter().map(|system| [&system[..], &scope.facts].concat()).collect_vec();
        let shared = systems
            .iter()
            .flatten()
            .unique()
            .filter(|c| known.iter().all(|known| self.solver.implies(known, c)));
        let shared = self.solver.gist(&shared.cloned().collect_vec(), &scope.facts);
        // A bound that all share may still be far beyond where each of them ends.
        let within = [&shared[..], &scope.facts].concat();
        let is_tight = |side: i64| {
            let is_end = |c: &&Aff| c.coefficient(var).signum() == side;
            shared.iter().any(|c| is_end(&c))
                && systems
                    .iter()
                    .any(|own| own.iter().filter(is_end).all(|c| self.solver.implies(&within, c)))
        };
        let own_ends = |bound: fn(&[Aff], Var) -> Option<Expr>, absent: i64| {
            let own = |system: &System| {
                let guards =
                    system.iter().filter(|c| !c.uses(var) && !shared.contains(c)).cloned().collect_vec();
                let end = bound(system, var)?;
                Some(if guards.is_empty() { end } else { Expr::When(guards, end.into(), absent) })
            };
            systems.iter().map(own).collect::<Option<Vec<_>>>()
        };
        let first = (!is_tight(1)).then(|| Expr::min(own_ends(Expr::lower_bound, FAR)?)).flatten();
        let last = (!is_tight(-1)).then(|| Expr::max(own_ends(Expr::upper_bound, -FAR)?)).flatten();
        let is_convex = first.is_none() && last.is_none();
        let from =
            Expr::max(Expr::lower_bound(&shared, var).into_iter().chain(first)).ok_or_else(unbounded)?;
        let to = Expr::min(Expr::upper_bound(&shared, var).into_iter().chain(last)).ok_or_else(unbounded)?;
        let (bounds, guards) = shared.into_iter().partition(|c| c.uses(var));
        Ok(Some(Hull { var, from, to, bounds, is_convex, guards }))
    }
}
