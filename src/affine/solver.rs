//! Questions about systems of inequalities, under one work budget.
//!
//! Once the budget is spent every answer is the cautious one: nothing is empty, implied or bounded.

use super::table::{Contradiction, Table};
use super::{Aff, System, Var};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};

/// How many values of one variable the search for a point tries before it gives up.
const SEARCH_WIDTH: i64 = 24;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Feasibility {
    Empty,
    Witness(Vec<(Var, i64)>),
    Unknown,
}

/// Constant bounds that may be loose; `None` where there is none.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Range {
    pub min: Option<i64>,
    pub max: Option<i64>,
}

impl Range {
    pub fn as_constant(self) -> Option<i64> {
        self.min.filter(|_| self.min == self.max)
    }

    pub fn count(self) -> Option<i64> {
        Some(self.max? - self.min? + 1)
    }
}

pub struct Solver {
    fuel: Cell<u64>,
    table: RefCell<Table>,
}

impl Solver {
    pub fn new(budget: u64) -> Solver {
        Solver { fuel: Cell::new(budget), table: RefCell::default() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.fuel.get() == 0
    }

    /// Charges work done elsewhere to the same budget.
    pub fn spend(&self, work: u64) {
        self.fuel.set(self.fuel.get().saturating_sub(work));
    }

    fn eliminate<'a, T: Default>(
        &self,
        system: impl IntoIterator<Item = &'a Aff>,
        keep: impl Fn(Var) -> bool,
        read: impl FnOnce(&Table) -> T,
    ) -> Option<T> {
        if self.is_exhausted() {
            return Some(T::default());
        }
        let constraints: SmallVec<[&Aff; 48]> = system.into_iter().collect();
        let mut table = self.table.borrow_mut();
        let outcome = table.load(&constraints).and_then(|()| table.eliminate_all_but(keep));
        self.spend(table.work + 1);
        match outcome {
            Ok(()) => Some(read(&table)),
            Err(Contradiction) => None,
        }
    }

    /// True only on proof. Cheaper than `feasibility`, and as exact while coefficients are 1 or -1.
    pub fn is_empty<'a>(&self, system: impl IntoIterator<Item = &'a Aff>) -> bool {
        self.eliminate(system, |_| false, |_| ()).is_none()
    }

    /// True only on proof.
    pub fn implies(&self, system: &[Aff], constraint: &Aff) -> bool {
        match constraint.as_constant() {
            Some(0..) => true,
            _ if system.iter().any(|known| constraint.offset_from(known).is_some_and(|slack| slack >= 0)) => {
                true
            }
            _ => self.is_empty(system.iter().chain([&constraint.negated()])),
        }
    }

    /// Constraints on the kept variables that every point satisfies; `None` if there is no point.
    pub fn project(&self, system: &[Aff], keep: impl Fn(Var) -> bool) -> Option<System> {
        self.eliminate(system, keep, Table::constraints)
    }

    /// Like `project`, but `None` also unless each point of the result extends to one of the system.
    pub fn project_exactly(&self, system: &[Aff], keep: impl Fn(Var) -> bool) -> Option<System> {
        self.eliminate(system, keep, |table| table.exact.then(|| table.constraints()))?
    }

    /// Constraints that relate `form`, as `Var::Probe`, to the kept variables.
    pub fn probe(&self, system: &[Aff], form: &Aff, keep: impl Fn(Var) -> bool) -> Option<System> {
        let definition = (form - Var::Probe).is_zero();
        self.eliminate(
            system.iter().chain(&definition),
            |var| var == Var::Probe || keep(var),
            Table::constraints,
        )
    }

    /// `None` if there is no point.
    pub fn range(&self, system: &[Aff], form: &Aff) -> Option<Range> {
        let mut range = Range::default();
        // Rows are reduced and free of duplicates, so each side has at most one, with a unit coefficient.
        for bound in self.probe(system, form, |_| false)? {
            match bound.coefficient(Var::Probe) {
                1 => range.min = Some(-bound.constant),
                _ => range.max = Some(bound.constant),
            }
        }
        Some(range)
    }

    /// Searches for an integer point, fixing one variable at a time within its range.
    pub fn feasibility(&self, system: &[Aff]) -> Feasibility {
        let Some(var) = system.iter().flat_map(Aff::vars).next() else {
            let holds = system.iter().all(|form| form.constant >= 0);
            return if holds { Feasibility::Witness(Vec::new()) } else { Feasibility::Empty };
        };
        let Some(range) = self.range(system, &var.into()) else { return Feasibility::Empty };
        let width = range.count().map_or(SEARCH_WIDTH, |count| count.min(SEARCH_WIDTH));
        let (first, step) =
            range.min.map(|min| (min, 1)).or(range.max.map(|max| (max, -1))).unwrap_or((0, 1));
        for value in (0..width).map(|tried| first + step * tried) {
            if self.is_exhausted() || value.abs() > 1 << 30 {
                return Feasibility::Unknown;
            }
            let fixed: System = system.iter().map(|form| form.replace(var, &value.into())).collect();
            match self.feasibility(&fixed) {
                Feasibility::Witness(mut point) => {
                    point.push((var, value));
                    return Feasibility::Witness(point);
                }
                Feasibility::Unknown => return Feasibility::Unknown,
                Feasibility::Empty => {}
            }
        }
        if range.count() == Some(width) { Feasibility::Empty } else { Feasibility::Unknown }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;

    const VARS: [Var; 3] = [Var::Iter(0), Var::Iter(1), Var::Iter(2)];

    fn random_system(rng: &mut fastrand::Rng) -> System {
        let mut system: System = VARS.iter().flat_map(|&var| [var + 4, -var + 4]).collect();
        for _ in 0..rng.usize(1..5) {
            let form = VARS.iter().fold(Aff::from(rng.i64(-8..=8)), |sum, &var| sum + var * rng.i64(-4..=4));
            system.extend(form.is_zero().into_iter().take(rng.usize(1..=2)));
        }
        system
    }

    fn holds(system: &[Aff], point: &[i64]) -> bool {
        let value = |var| point[VARS.iter().position(|&own| own == var).unwrap()] as f64;
        system.iter().all(|form| form.evaluate(value) >= 0.0)
    }

    #[test]
    fn answers_agree_with_enumeration() {
        let (mut rng, solver) = (fastrand::Rng::with_seed(1), Solver::new(u64::MAX));
        let cube = || VARS.iter().map(|_| -4..=4).multi_cartesian_product();
        let mut empty = 0;
        for _ in 0..1500 {
            let system = random_system(&mut rng);
            let points: Vec<_> = cube().filter(|point| holds(&system, point)).collect();
            match solver.feasibility(&system) {
                Feasibility::Empty => assert!(points.is_empty(), "{system:?}"),
                Feasibility::Witness(mut at) => {
                    at.sort();
                    assert!(points.contains(&at.iter().map(|&(_, value)| value).collect()), "{system:?}");
                }
                Feasibility::Unknown => panic!("undecided: {system:?}"),
            }
            empty += usize::from(points.is_empty());
            assert!(points.is_empty() || !solver.is_empty(&system), "{system:?}");
            for point in &points {
                let range = solver.range(&system, &(VARS[0] - VARS[1])).unwrap();
                assert!((range.min.unwrap()..=range.max.unwrap()).contains(&(point[0] - point[1])));
            }
            if let Some(shadow) = solver.project_exactly(&system, |var| var == VARS[0]) {
                for x in -4..=4 {
                    assert_eq!(holds(&shadow, &[x]), points.iter().any(|point| point[0] == x), "{system:?}");
                }
            }
        }
        assert!((200..1300).contains(&empty), "{empty} of the systems were empty");
    }

    #[test]
    fn a_spent_budget_proves_nothing() {
        let contradiction = [VARS[0] - 1, -VARS[0]];
        assert!(Solver::new(100).is_empty(&contradiction));
        assert!(!Solver::new(0).is_empty(&contradiction));
        assert_eq!(Solver::new(0).feasibility(&contradiction), Feasibility::Unknown);
    }
}
