//! Turns a legal schedule into loops with bounds, unrolled copies and register cells.
//! Knows nothing of LLVM, and takes no decision that changes the order of dependent work.
//!
//! A lockstep loop becomes a loop over whole groups, then narrower ones for what is left:
//!
//! ```text
//! jam 4: for i in 0..n        for i in 0..n-3 step 4
//!   for k in 0..m       =>      for k in 0..m { S(i,k); S(i+1,k); S(i+2,k); S(i+3,k) }
//!     S(i,k)                  for i in i..n
//!                               for k in 0..m { S(i,k) }
//! ```

mod bounds;
mod code;
mod innermost;
mod packing;
mod registers;
mod runs;

pub use code::{Cell, Code, CodeLoop, Instance, PrivateHome, Run, Written};

use crate::affine::{Aff, Solver, System, Var};
use crate::nest::{Buffer, Cause, Expr, Legal, Loop, LoopKind, Nest, Refusal, Tree};
use bounds::{Hull, Placement};
use itertools::Itertools;
use registers::Use;

/// Bounds the code that one nest may grow to, in operations.
const MAX_OPERATIONS: usize = 30_000;

pub struct Program {
    pub code: Vec<Code>,
    pub scratch_bytes: u64,
}

/// What a loop of the schedule stands for at some point of the code.
#[derive(Clone)]
struct Binding {
    /// The value of the loop's row; for a tile loop, the tile's number. In a group, that of its first lane.
    start: Aff,
    /// The kind of this version of the loop: `Plain` in a remainder, and where the lanes run one by one.
    kind: LoopKind,
}

/// A point in the code being generated.
#[derive(Clone)]
struct Scope<'a> {
    /// What holds here, of parameters, variables and lanes.
    facts: System,
    levels: Vec<Binding>,
    around: Vec<&'a Loop>,
    privates: Vec<runs::Private>,
    panels: Vec<packing::Panel>,
    /// Whether this code only mops up edges.
    is_edge: bool,
}

/// Generated code, and what it does to memory.
#[derive(Default)]
struct Lowered {
    code: Vec<Code>,
    uses: Vec<Use>,
    scratch_bytes: u64,
}

struct Lowerer<'a> {
    nest: &'a Nest,
    solver: &'a Solver,
    /// Roughly how often each statement runs.
    weights: &'a [f64],
    placements: Vec<Placement>,
    buffers: Vec<Buffer>,
    /// A bound on each variable's absolute value.
    magnitudes: Vec<f64>,
    /// Panels are numbered after the nest's own arrays.
    arrays: usize,
    operations: usize,
    /// How often lanes have had to run one by one.
    rolls: usize,
}

/// `facts` are what the run-time checks establish.
pub fn lower(
    nest: &Nest,
    legal: &Legal,
    facts: &[Aff],
    weights: &[f64],
    solver: &Solver,
) -> Result<Program, Refusal> {
    let schedule = legal.schedule();
    let buffers = nest.scalars().map(|array| {
        let name = &nest.arrays[array].name;
        (nest.buffer(array, &[], schedule, solver)).ok_or_else(|| {
            Cause::Scratch.because(format!("`{name}` would need a buffer as large as the loops"))
        })
    });
    let mut lowerer = Lowerer {
        nest,
        solver,
        weights,
        placements: (0..nest.statements.len())
            .map(|id| Placement::of(nest, schedule, id, solver))
            .try_collect()?,
        buffers: buffers.try_collect()?,
        magnitudes: Vec::new(),
        arrays: nest.arrays.len(),
        operations: 0,
        rolls: 0,
    };
    // The limits of narrow types help no loop bound, and slow every question down.
    let facts = facts.iter().filter(|fact| fact.constant.abs() < 1 << 30).cloned().collect();
    let (levels, around, privates, panels) = Default::default();
    let scope = Scope { facts, levels, around, privates, panels, is_edge: false };
    let lowered = lowerer.sequence(schedule, &(0..nest.statements.len()).collect_vec(), &scope)?;
    Ok(Program { code: lowered.code, scratch_bytes: lowered.scratch_bytes })
}

impl LoopKind {
    /// How many iterations one pass through the generated body covers.
    fn group(self) -> i64 {
        match self {
            LoopKind::Tile(_) => 1,
            LoopKind::Unroll(count) => count,
            other => other.span(),
        }
    }

    /// The version for what this one leaves over.
    fn narrower(self) -> Option<LoopKind> {
        match self {
            LoopKind::Vector { lanes, count: 2.. } => Some(LoopKind::Vector { lanes, count: 1 }),
            _ => (self.group() > 1).then_some(LoopKind::Plain),
        }
    }
}

impl Lowered {
    fn of(code: Code) -> Lowered {
        Lowered { code: vec![code], ..Lowered::default() }
    }

    fn append(&mut self, other: Lowered) {
        self.code.extend(other.code);
        self.uses.extend(other.uses);
        self.scratch_bytes = self.scratch_bytes.max(other.scratch_bytes);
    }

    fn only_if(self, tests: System) -> Lowered {
        self.if_else(tests, Lowered::default())
    }

    fn if_else(mut self, tests: System, mut other: Lowered) -> Lowered {
        if tests.is_empty() || (self.code.is_empty() && other.code.is_empty()) {
            return self;
        }
        let (then, otherwise) = (std::mem::take(&mut self.code), std::mem::take(&mut other.code));
        self.code = vec![Code::If { tests, then, otherwise }];
        self.append(other);
        self.uses.iter_mut().for_each(Use::make_uncertain);
        self
    }
}

impl<'a> Scope<'a> {
    fn knowing(&self, facts: impl IntoIterator<Item = Aff>) -> Scope<'a> {
        let mut scope = self.clone();
        scope.facts.extend(facts);
        scope
    }

    /// The levels whose iterations run in groups here, each with the size of its group.
    fn lanes(&self) -> impl DoubleEndedIterator<Item = (usize, i64)> + Clone {
        self.levels.iter().map(|binding| binding.kind.group()).enumerate().filter(|&(_, group)| group > 1)
    }

    /// Replaces the levels in a form by variables and lanes.
    fn instantiate(&self, form: &Aff) -> Aff {
        form.substitute(|var| {
            let Var::Level(level) = var else { return None };
            let binding = self.levels.get(usize::from(level))?;
            Some(&binding.start + Var::Lane(level) * i64::from(binding.kind.group() > 1))
        })
    }

    /// The constraint for the lane that finds it hardest, or easiest.
    fn for_lane(&self, constraint: &Aff, hardest: bool) -> Aff {
        self.lanes().fold(constraint.clone(), |form, (level, group)| {
            let lane = Var::Lane(level as u16);
            form.replace(
                lane,
                &Aff::from(if (form.coefficient(lane) < 0) == hardest { group - 1 } else { 0 }),
            )
        })
    }

    fn for_every_lane(&self, system: &[Aff]) -> System {
        system.iter().map(|constraint| self.for_lane(constraint, true)).collect()
    }

    /// The scope inside one version of a loop, where `bounds` hold of `var`.
    fn inside(&self, outer: &'a Loop, kind: LoopKind, var: Var, bounds: &[Aff]) -> Scope<'a> {
        let (mut scope, lane) = (self.clone(), Var::Lane(self.levels.len() as u16));
        scope.levels.push(Binding { start: var.into(), kind });
        scope.around.push(outer);
        scope.is_edge |= kind != outer.kind && kind == LoopKind::Plain;
        let in_last_lane = |bound: &Aff| bound + (bound.coefficient(var) * (kind.group() - 1)).min(0);
        scope.facts.extend(bounds.iter().map(in_last_lane));
        if kind.group() > 1 {
            scope.facts.extend([lane.into(), -lane + (kind.group() - 1)]);
        }
        scope
    }
}

impl<'a> Lowerer<'a> {
    fn variable(&mut self) -> Var {
        self.magnitudes.push(0.0);
        Var::Local(self.magnitudes.len() as u16 - 1)
    }

    /// Notes that a variable takes this value, and refuses if computing it could overflow.
    fn assign(&mut self, var: Var, value: &Expr) -> Result<(), Refusal> {
        let magnitude = value.magnitude(&|var| match var {
            Var::Local(index) => self.magnitudes[usize::from(index)],
            _ => self.nest.param_magnitude(var),
        });
        let divisor = if let Expr::Floor(_, divisor) = value { *divisor as f64 } else { 1.0 };
        if let Var::Local(index) = var {
            let known = &mut self.magnitudes[usize::from(index)];
            *known = known.max(magnitude / divisor + 1024.0);
        }
        let is_within_limits =
            magnitude < 2f64.powi(61) && self.operations < MAX_OPERATIONS && !self.solver.is_exhausted();
        is_within_limits
            .then_some(())
            .ok_or_else(|| Cause::Limit.because("the new loops would be too large or too intricate"))
    }

    fn set(&mut self, var: Var, value: Expr) -> Result<Lowered, Refusal> {
        self.assign(var, &value)?;
        Ok(Lowered::of(Code::Set(var, value)))
    }

    /// The code for those of a sequence's statements that are `alive`.
    fn sequence(
        &mut self,
        trees: &'a [Tree],
        alive: &[usize],
        scope: &Scope<'a>,
    ) -> Result<Lowered, Refusal> {
        self.with_privates(trees, scope, |this, scope| {
            let mut lowered = Lowered::default();
            for (is_loop, neighbours) in &trees.iter().chunk_by(|tree| matches!(tree, Tree::Loop(_))) {
                let living = |tree: &Tree| alive.iter().copied().filter(|&id| tree.holds(id)).collect_vec();
                if !is_loop {
                    lowered.append(this.statements(&neighbours.flat_map(living).collect_vec(), scope)?);
                    continue;
                }
                for tree in neighbours {
                    lowered.append(match tree {
                        Tree::Loop(inner) if inner.is_innermost() => {
                            this.innermost(inner, &living(tree), scope, None)?
                        }
                        Tree::Loop(inner) => this.outer(inner, &living(tree), scope)?,
                        Tree::Statement(_) => unreachable!("only loops are left"),
                    });
                }
            }
            Ok(lowered)
        })
    }

    /// A loop over every value at which some lane of some statement runs. Loops further in sort out which.
    fn outer(&mut self, outer: &'a Loop, alive: &[usize], scope: &Scope<'a>) -> Result<Lowered, Refusal> {
        let var = self.variable();
        let demands = self.demands(alive, scope, Some(var));
        let Some(hull) = self.hull(&demands, var, scope)? else { return Ok(Lowered::default()) };
        let alive = demands.iter().map(|&(id, _)| id).collect_vec();
        let guarded = scope.knowing(hull.guards.clone());
        let lowered = self.with_panels(outer, &alive, &guarded, |this, scope| {
            this.versions(outer, outer.kind, &alive, &hull, scope, None)
        })?;
        Ok(lowered.only_if(hull.guards))
    }

    /// One loop for each version from `kind` down, each going on where the last stopped.
    fn versions(
        &mut self,
        outer: &'a Loop,
        kind: LoopKind,
        alive: &[usize],
        hull: &Hull,
        scope: &Scope<'a>,
        cursor: Option<Var>,
    ) -> Result<Lowered, Refusal> {
        let (mut lowered, mut next, mut left) = (Lowered::default(), Some(kind), hull.count());
        let mut from = hull.from.clone();
        let cursor = cursor.or_else(|| kind.narrower().map(|_| self.variable()));
        if let Some(cursor) = cursor {
            lowered.append(self.set(cursor, std::mem::replace(&mut from, cursor.into()))?);
        }
        while let Some(kind) = next.filter(|_| left != Some(0)) {
            let (step, rolls) = (kind.group(), self.rolls);
            next = kind.narrower();
            if left.is_some_and(|left| left < step) {
                continue;
            }
            let to = hull.to.clone().plus(Expr::from(1 - step));
            self.assign(hull.var, &from)?;
            self.assign(hull.var, &to)?;
            let inside = scope.inside(outer, kind, hull.var, &hull.bounds);
            if step > 1 && self.solver.is_empty(&inside.facts) {
                continue;
            }
            let body = self.sequence(&outer.body, alive, &inside)?;
            let is_entered =
                left.is_some() || (kind == outer.kind && hull.always_runs(step, &scope.facts, self.solver));
            let is_final = kind != LoopKind::Plain || inside.is_edge || inside.lanes().next().is_some();
            let (sources, held, code) = (self.source_loops(outer, alive), Vec::new(), Vec::new());
            let shell = CodeLoop {
                var: hull.var,
                from: from.clone(),
                to,
                step,
                is_entered,
                resumes: cursor,
                held,
                sources,
                is_final,
                body: code,
            };
            lowered.append(self.close_loop(shell, body));
            left = left.map(|left| left % step);
            // Where lanes differ each version is large, so there are only two.
            if self.rolls > rolls {
                next = next.map(|_| LoopKind::Plain);
            }
        }
        Ok(lowered)
    }

    fn source_loops(&self, outer: &Loop, alive: &[usize]) -> Option<(usize, usize)> {
        let source = |&id: &usize| outer.axis(id).map(|depth| self.nest.statements[id].loops[depth]);
        alive.iter().filter_map(source).minmax().into_option()
    }

    /// Runs the lanes of one level one after another. `body` sees that level as a plain loop.
    fn roll(
        &mut self,
        level: usize,
        scope: &Scope<'a>,
        body: impl FnOnce(&mut Self, &Scope<'a>) -> Result<Lowered, Refusal>,
    ) -> Result<Lowered, Refusal> {
        let (var, mut inside) = (self.variable(), scope.clone());
        let Binding { start, kind } = std::mem::replace(
            &mut inside.levels[level],
            Binding { start: var.into(), kind: LoopKind::Plain },
        );
        let last = &start + (kind.group() - 1);
        inside.facts.retain(|fact| !fact.uses(Var::Lane(level as u16)));
        inside.facts.extend([var - &start, &last - var]);
        inside.is_edge = true;
        self.rolls += 1;
        let (from, to) = (Expr::from(&start), Expr::from(&last));
        self.assign(var, &to)?;
        let body = body(self, &inside)?;
        Ok(self.close_loop(CodeLoop { is_entered: true, ..CodeLoop::plain(var, from, to) }, body))
    }
}

impl CodeLoop {
    fn plain(var: Var, from: Expr, to: Expr) -> CodeLoop {
        let (resumes, held, sources, body) = Default::default();
        CodeLoop { var, from, to, step: 1, is_entered: false, resumes, held, sources, is_final: true, body }
    }
}
