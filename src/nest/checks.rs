//! Turns a nest's assumptions into tests on its parameters, leaving out those that can be proved.
//!
//! Tests that have passed are facts for later ones. A bound over an empty domain is meaningless, which
//! can only make a test fail where it need not.

use super::{Assumption, Cause, Claim, Expr, Home, Nest, Reason, Refusal, Touch};
use crate::affine::{Aff, Poly, Solver, System, Var};
use itertools::Itertools;

/// Iterators stay within this; the lifter refuses bounds that might not.
pub const ITERATOR_LIMIT: f64 = (1u64 << 50) as f64;

#[derive(Clone, PartialEq, Debug)]
pub enum Step {
    Test(Reason, Test),
    /// Runs only if every test so far has passed.
    Fetch(Var),
}

/// A test also fails if its arithmetic would overflow.
#[derive(Clone, PartialEq, Debug)]
pub enum Test {
    /// The parameter is within `PARAM_LIMIT`.
    Small(Var),
    NonNegative(Expr),
    /// Some constraint fails.
    Never(System),
    Multiple(Poly, i64),
    Apart(Box<[Extent; 2]>),
}

/// The bytes from `first` up to `end`, counted from an array's address.
#[derive(Clone, PartialEq, Debug)]
pub struct Extent {
    pub array: usize,
    pub first: Expr,
    pub end: Expr,
}

pub struct Checks {
    pub steps: Vec<Step>,
    /// What holds of the parameters when every test has passed.
    pub facts: System,
}

struct Resolver<'a> {
    nest: &'a Nest,
    solver: &'a Solver,
    checks: Checks,
    /// Assumptions that mention a parameter which is not fetched yet.
    waiting: Vec<&'a Assumption>,
    touches: Vec<(&'a Touch, &'a System)>,
}

impl Checks {
    /// `wanted` are the planner's own conditions. They come first, as they make good facts.
    pub fn new(nest: &Nest, wanted: &[Assumption], solver: &Solver) -> Result<Checks, Refusal> {
        let checks = Checks { steps: Vec::new(), facts: nest.context.clone() };
        let mut resolver = Resolver { nest, solver, checks, waiting: Vec::new(), touches: Vec::new() };
        for assumption in wanted.iter().chain(&nest.assumptions) {
            resolver.waiting.push(assumption);
            resolver.resolve_available()?;
        }
        if let Some(stuck) = resolver.waiting.first() {
            return Err(always_fails(stuck.reason));
        }
        let bounds = nest.statements.iter().flat_map(|statement| &statement.domain);
        resolver.limit(bounds.flat_map(Aff::vars));
        for array in (0..nest.arrays.len()).filter(|&array| nest.is_written(array)) {
            resolver.keep_rows_apart(array)?;
        }
        resolver.keep_arrays_apart(|_| true)?;
        Ok(resolver.checks)
    }

    pub fn tests(&self) -> impl Iterator<Item = (Reason, &Test)> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Test(reason, test) = step { Some((*reason, test)) } else { None })
    }
}

fn always_fails(reason: Reason) -> Refusal {
    Cause::Assumption.because(format!("it cannot be shown, even at run time, that {}", reason.describe().1))
}

impl<'a> Resolver<'a> {
    fn is_available(&self, var: Var) -> bool {
        let fetched =
            |param: &super::Param| !param.is_fetched || self.checks.steps.contains(&Step::Fetch(var));
        !var.is_param() || {
            let param = self.nest.param(var);
            fetched(param) && param.inputs.iter().all(|&input| self.is_available(input))
        }
    }

    fn resolve_available(&mut self) -> Result<(), Refusal> {
        let is_ready = |this: &Self, assumption: &Assumption| {
            let mut vars = assumption.params();
            if let Claim::Fetch(param) = assumption.claim {
                vars.extend(&this.nest.param(param).inputs);
            }
            vars.into_iter().all(|var| this.is_available(var))
        };
        while let Some(index) = self.waiting.iter().position(|assumption| is_ready(self, assumption)) {
            let assumption = self.waiting.remove(index);
            self.resolve(assumption)?;
        }
        Ok(())
    }

    fn resolve(&mut self, assumption: &'a Assumption) -> Result<(), Refusal> {
        let Assumption { reason, claim, domain } = assumption;
        if !matches!(claim, Claim::Multiple(..)) {
            self.limit(assumption.params().into_iter());
        }
        match claim {
            Claim::NonNegative(value) => self.require_on(*reason, value, domain)?,
            Claim::Fits(value) if value.magnitude(|var| self.magnitude(var)) < 2f64.powi(60) => {}
            Claim::Fits(value) => {
                for side in [value.clone(), -value] {
                    self.require_on(*reason, &(side + (1 << 55)), domain)?;
                }
            }
            Claim::Never => self.forbid(*reason, domain)?,
            Claim::Multiple(value, divisor) => self.add(*reason, Test::Multiple(value.clone(), *divisor)),
            Claim::Fetch(param) => {
                let has_fetched = self.touches.iter().any(|(touch, _)| touch.is_fetch);
                let could_intervene = |earlier: &&Assumption| match &earlier.claim {
                    Claim::Touches(touch) => touch.is_write && has_fetched,
                    _ => earlier.reason == Reason::NoExit,
                };
                if self.waiting.iter().any(could_intervene) {
                    return Err(always_fails(*reason));
                }
                for condition in domain {
                    self.require(*reason, condition.into())?;
                }
                // The source gets this far only if its stores so far left the earlier parameters alone.
                self.keep_arrays_apart(|touch| touch.is_fetch)?;
                self.checks.steps.push(Step::Fetch(*param));
            }
            Claim::Touches(touch) => self.touches.push((touch, domain)),
        }
        Ok(())
    }

    fn magnitude(&self, var: Var) -> f64 {
        if var.is_param() { self.nest.param_magnitude(var) } else { ITERATOR_LIMIT }
    }

    fn add(&mut self, reason: Reason, test: Test) {
        if !self.checks.tests().any(|(_, known)| *known == test) {
            self.checks.steps.push(Step::Test(reason, test));
        }
    }

    fn limit(&mut self, vars: impl Iterator<Item = Var>) {
        for var in vars.filter(|var| var.is_param()) {
            if self.nest.param(var).bits.is_none_or(|bits| bits > 40) {
                self.add(Reason::NoWrap, Test::Small(var));
            }
        }
    }

    fn forbid(&mut self, reason: Reason, points: &[Aff]) -> Result<(), Refusal> {
        let Some(when) = self.solver.project(points, Var::is_param) else { return Ok(()) };
        if self.solver.is_empty(when.iter().chain(&self.checks.facts)) {
            return Ok(());
        }
        match &self.solver.gist(&when, &self.checks.facts)[..] {
            [] => return Err(always_fails(reason)),
            [only] => {
                self.checks.facts.push(only.negated());
                self.add(reason, Test::NonNegative((&only.negated()).into()));
            }
            several => self.add(reason, Test::Never(several.to_vec())),
        }
        Ok(())
    }

    fn require(&mut self, reason: Reason, value: Expr) -> Result<(), Refusal> {
        match (value.as_affine(), value) {
            (Some(form), _) => self.forbid(reason, &[form.negated()]),
            (_, Expr::Min(parts)) => parts.into_iter().try_for_each(|part| self.require(reason, part)),
            (_, value) => {
                let is_covered = |known: &Test| matches!(known, Test::NonNegative(known) if self.is_at_most(known, &value));
                if !self.is_at_most(&Expr::from(0), &value)
                    && !self.checks.tests().any(|(_, test)| is_covered(test))
                {
                    self.add(reason, Test::NonNegative(value));
                }
                Ok(())
            }
        }
    }

    fn require_on(&mut self, reason: Reason, value: &Poly, domain: &[Aff]) -> Result<(), Refusal> {
        match value.as_affine() {
            Some(form) => self.forbid(reason, &domain.iter().cloned().chain([form.negated()]).collect_vec()),
            None => self.lowest(value, domain)?.map_or(Ok(()), |least| self.require(reason, least)),
        }
    }

    /// True only on proof from the facts.
    fn is_at_most(&self, a: &Expr, b: &Expr) -> bool {
        let (Expr::Poly(a), Expr::Poly(b)) = (a, b) else { return a == b };
        let gap = b.clone() - a;
        if let Some(gap) = gap.as_affine() {
            return self.solver.implies(&self.checks.facts, &gap);
        }
        // Counted from their least values the variables are not negative, nor is a sum of their products.
        let least = |var: Var| Some((var, self.solver.range(&self.checks.facts, &var.into())?.min?));
        let Some(least) = gap.vars().unique().map(least).collect::<Option<Vec<_>>>() else { return false };
        let shift = |var| {
            least.iter().find(|&&(own, _)| own == var).map(|&(_, min)| Poly::from(var) + i128::from(min))
        };
        least.iter().all(|&(_, min)| (0..1 << 20).contains(&min))
            && gap.substitute(shift).terms().all(|(_, c)| c >= 0)
    }

    /// At most the least value over the domain; `None` if the domain is empty.
    fn lowest(&mut self, value: &Poly, domain: &[Aff]) -> Result<Option<Expr>, Refusal> {
        if self.solver.is_empty(domain.iter().chain(&self.checks.facts)) {
            return Ok(None);
        }
        let unbounded = || Cause::Subscript.because("the range of an index cannot be bounded");
        let (invariant, varying) = value.split_invariant();
        // Iterators whose steps are multiples of one stride move together, and are bounded together.
        let mut groups: Vec<(Poly, Poly)> = Vec::new();
        for var in varying.vars().filter(|var| !var.is_param()).unique() {
            let step = varying.coefficient(var);
            let (content, term) = (step.content(), &Poly::from(var) * step.content());
            let stride = step.map_coefficients(|c| c / content);
            match groups.iter_mut().find(|(known, _)| *known == stride) {
                Some((_, sum)) => *sum = term + &*sum,
                None => groups.push((stride, term)),
            }
        }
        let mut total = Expr::Poly(invariant);
        for (stride, sum) in groups {
            let unit = sum.content().abs();
            let form = sum.map_coefficients(|c| c / unit).as_affine().filter(|_| stride.is_parametric());
            self.require(Reason::NoWrap, Expr::Poly(stride.clone()))?;
            let Some(bounds) = self.solver.probe(domain, &form.ok_or_else(unbounded)?, Var::is_param) else {
                return Ok(None);
            };
            let (below, others): (System, System) =
                bounds.into_iter().partition(|b| b.coefficient(Var::Probe) > 0);
            let given =
                others.into_iter().filter(Aff::is_parametric).chain(self.checks.facts.iter().cloned());
            let below = self.solver.gist(&below, &given.collect_vec());
            total = total
                .plus(Expr::lower_bound(&below, Var::Probe).ok_or_else(unbounded)?.times(&(&stride * unit)));
        }
        Ok(Some(total))
    }

    /// At most the least of these values, each over its own domain.
    fn lowest_of(&mut self, values: Vec<(Poly, &System)>) -> Result<Option<Expr>, Refusal> {
        let is_beaten = |(value, domain): &(Poly, &System)| {
            values
                .iter()
                .any(|(other, on)| on == domain && value.offset_from(other).is_some_and(|gap| gap > 0))
        };
        let mut kept: Vec<Expr> = Vec::new();
        for (value, domain) in values.iter().unique().filter(|entry| !is_beaten(entry)) {
            let Some(least) = self.lowest(value, domain)? else { continue };
            if !kept.iter().any(|known| self.is_at_most(known, &least)) {
                kept.retain(|known| !self.is_at_most(&least, known));
                kept.push(least);
            }
        }
        Ok(Expr::min(kept))
    }

    /// The first and the end of several ranges, each a start and a length over a domain.
    fn hull(&mut self, ranges: &[(Poly, Poly, &System)]) -> Result<Option<(Expr, Expr)>, Refusal> {
        let first =
            self.lowest_of(ranges.iter().map(|(start, _, domain)| (start.clone(), *domain)).collect())?;
        let end = self
            .lowest_of(ranges.iter().map(|(start, length, domain)| (-start - length, *domain)).collect())?;
        Ok(first.zip(end.map(Expr::negated)))
    }

    fn keep_rows_apart(&mut self, array: usize) -> Result<(), Refusal> {
        let nest = self.nest;
        let strides = &nest.arrays[array].strides;
        for inner in 1..strides.len() {
            let ranges = nest.accesses_to(array).map(|(id, access)| {
                let width = if inner + 1 == strides.len() { access.width } else { 1 };
                ((&access.subscripts[inner]).into(), i128::from(width).into(), &nest.statements[id].domain)
            });
            if let Some((first, end)) = self.hull(&ranges.collect_vec())? {
                let (length, rest) = strides[inner - 1].divide(&strides[inner], |a, b| a / b);
                let spare = first.plus(end.negated());
                let room = match rest.is_zero() {
                    true => spare.plus(Expr::Poly(length)),
                    false => spare.times(&strides[inner]).plus(Expr::Poly(strides[inner - 1].clone())),
                };
                self.require(Reason::InRow, room)?;
            }
        }
        Ok(())
    }

    /// Tests the touches that `is_exposed` picks against the writes so far.
    fn keep_arrays_apart(&mut self, is_exposed: impl Fn(&Touch) -> bool) -> Result<(), Refusal> {
        let touches = self.touches.clone();
        let key = |touch: &Touch| (touch.array, touch.is_fetch);
        let groups = touches.iter().map(|(touch, _)| key(touch)).unique().collect_vec();
        let members = |group| touches.iter().filter(move |(touch, _)| key(touch) == group);
        let mut extents: Vec<Option<Option<Extent>>> = vec![None; groups.len()];
        for (a, b) in (0..groups.len()).tuple_combinations() {
            let clashes = |writer: usize, other: usize| {
                let is_open =
                    |touch: &Touch| is_exposed(touch) && !touch.apart_from.contains(&groups[writer].0);
                members(groups[writer]).any(|(touch, _)| touch.is_write)
                    && members(groups[other]).any(|(t, _)| is_open(t))
            };
            if !clashes(a, b) && !clashes(b, a) {
                continue;
            }
            for index in [a, b] {
                if extents[index].is_none() {
                    let ranges = members(groups[index])
                        .map(|(t, domain)| (t.offset.clone(), t.bytes.clone(), *domain));
                    let hull = self.hull(&ranges.collect_vec())?;
                    extents[index] =
                        Some(hull.map(|(first, end)| Extent { array: groups[index].0, first, end }));
                }
            }
            if let (Some(Some(a)), Some(Some(b))) = (&extents[a], &extents[b]) {
                debug_assert!(matches!(self.nest.arrays[a.array].home, Home::Memory(_)));
                let is_fetched = |index| groups.iter().any(|&(array, fetched)| array == index && fetched);
                let reason = if is_fetched(a.array) || is_fetched(b.array) {
                    Reason::InvariantLoad
                } else {
                    Reason::NoOverlap
                };
                self.add(reason, Test::Apart(Box::new([a.clone(), b.clone()])));
            }
        }
        Ok(())
    }
}
