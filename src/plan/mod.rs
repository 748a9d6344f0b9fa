//! Chooses a schedule for a nest. Knows nothing of LLVM.

mod cost;
mod kernels;
mod machine;
mod pricing;
mod search;
mod single;
mod sizes;
mod threshold;
mod tiles;

pub use machine::Machine;

use crate::affine::Solver;
use crate::nest::{Access, Assumption, Cause, Dependence, Home, Nest, Refusal, Schedule};
use crate::transform::{Group, transform_names};
use cost::Model;
use pricing::{Menu, Search};
use sizes::Domains;

/// A nest is rebuilt only if that is expected to take at most this share of the time.
const WORTHWHILE: f64 = 0.8;
/// A pass that is asked for by name gives way only if it is expected to lose more than this.
const TOLERABLE: f64 = 1.1;

pub struct Plan {
    pub schedule: Schedule,
    /// The expected cycles for each operation, which compares forms of a nest whose sizes are guessed differently.
    pub cost: f64,
    /// When to prefer the new loops.
    pub conditions: Vec<Assumption>,
    /// Roughly the work of each statement.
    pub weights: Vec<f64>,
}

/// What the planner is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Goal {
    /// The fastest schedule, by any transforms.
    Fastest,
    Fuse,
    Interchange,
    Distribute,
    UnrollAndJam,
    Tile,
    /// A legal schedule drawn from this seed, for testing.
    Random(u64),
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub goal: Goal,
    pub machine: Machine,
    /// Apply legal transforms whatever their profit, with tiny tiles and no size threshold.
    pub ignore_cost: bool,
    /// The solver work that one nest may take, in constraints combined.
    pub budget: u64,
    /// The most stack that one function's scratch buffers may take.
    pub scratch_bytes: u64,
    /// A schedule in the printed notation, to use in place of the planner's, and the nest that it is for.
    pub schedule: Option<(usize, String)>,
}

impl Settings {
    pub const DEFAULT_BUDGET: u64 = 20_000_000;
    pub const MAX_SCRATCH_BYTES: u64 = 128 << 10;
}

impl Goal {
    /// The transform that the plan must contain, if one is asked for.
    fn transform(self) -> Option<&'static str> {
        match self {
            Goal::Fastest | Goal::Random(_) => None,
            Goal::Fuse => Some("fuse"),
            Goal::Interchange => Some("interchange"),
            Goal::Distribute => Some("distribute"),
            Goal::UnrollAndJam => Some("unroll-and-jam"),
            Goal::Tile => Some("tile"),
        }
    }
}

/// Takes `given` instead of searching, if there is one.
pub fn plan(
    nest: &Nest,
    dependences: &[Dependence],
    given: Option<Schedule>,
    settings: &Settings,
    solver: &Solver,
) -> Result<Plan, Refusal> {
    let (goal, hints, domains) = (settings.goal, nest.hints, Domains::of(nest, solver));
    let is_free = goal.transform().is_none();
    let is_forced = settings.ignore_cost || given.is_some() || matches!(goal, Goal::Random(_));
    // The model takes a counter of blocks for a loop that repeats the work, and so misprices every order.
    if is_free && !is_forced && nest.statements.iter().any(sizes::is_blocked) {
        return Err(Cause::Tiled.because("the source has tiled these loops already"));
    }
    let model = Model::new(nest, &settings.machine, domains.sizes(|_| f64::INFINITY, is_forced));
    let menu = Menu {
        permutes: (is_free || goal == Goal::Interchange) && !hints.no_interchange,
        distributes: !hints.no_distribution,
        fuses: is_free,
        tiles: is_free || goal == Goal::Tile,
        jams: (is_free || goal == Goal::UnrollAndJam) && !hints.no_jam,
        vectorises: is_free && !hints.no_vectors,
    };
    let (group, source) = (Group::whole(nest, dependences, solver), nest.source_schedule());
    let is_given = given.is_some();
    let schedule = given.unwrap_or_else(|| {
        let mut found = match goal {
            Goal::Fuse => single::fuse(&group, 0),
            Goal::Random(seed) if seed % 2 == 1 => source.clone(),
            Goal::Distribute if hints.no_distribution => source.clone(),
            Goal::Distribute => single::distribute(&group, 0),
            _ => Search { model: &model, settings, menu, is_forced }.sequence(&group, &[]).trees,
        };
        if is_forced {
            tiles::shrink_tiles(&mut found, if let Goal::Random(seed) = goal { seed } else { 0 });
        }
        found
    });
    // The model knows only the kinds of schedule that the search makes.
    let cycles =
        if is_given { (0.0, 0.0) } else { (model.cycles(&schedule, &[]), model.source_cycles(&source)) };
    let schedule = match goal {
        Goal::Random(seed) if !is_given => nest.random_schedule(schedule, seed, dependences, solver),
        _ => schedule,
    };
    if solver.is_exhausted() {
        return Err(Cause::Limit.because("the work budget ran out while planning"));
    }
    let names = transform_names(nest, &schedule);
    let is_different =
        goal.transform().map_or(!names.is_empty() || cycles.0 < cycles.1, |wanted| names.contains(&wanted));
    if !is_given
        && !(is_different
            && (is_forced || cycles.0 <= cycles.1 * if is_free { WORTHWHILE } else { TOLERABLE }))
    {
        return Err(why_not(&group, &model, goal, is_different));
    }
    let weights: Vec<f64> = (0..nest.statements.len()).map(|id| model.weight(id)).collect();
    let conditions = match model.busiest() {
        Some(busiest) if is_free && !is_forced => {
            threshold::size_conditions(nest, &domains, &settings.machine, (&source, &schedule), busiest)
        }
        _ => Vec::new(),
    };
    Ok(Plan { schedule, cost: cycles.0 / weights.iter().sum::<f64>(), conditions, weights })
}

/// Names the dependence that stands in the way, if one does.
fn why_not(group: &Group, model: &Model, goal: Goal, found_one: bool) -> Refusal {
    let (nest, solver) = (group.nest, group.solver);
    let mut accesses = model.busiest().into_iter().flat_map(|busiest| &nest.statements[busiest].accesses);
    let is_obscure = |access: &&Access| {
        access.subscripts.is_empty() && matches!(nest.arrays[access.array].home, Home::Memory(_))
    };
    if let Some(access) = accesses.find(|access| is_obscure(access) && nest.is_written(access.array)) {
        let name = &nest.arrays[access.array].name;
        return Cause::Subscript
            .because(format!("a subscript of `{name}` is not affine, so any two accesses to it may meet"));
    }
    let Some(busiest) = model.busiest().filter(|_| !found_one) else {
        return Cause::NoProfit.because("other orders are legal, but none is expected to be clearly faster");
    };
    let statement = &nest.statements[busiest];
    let obstacle = group.links.iter().filter(|link| !link.dependence.is_relaxed).find(|link| {
        let (source, target) =
            (&nest.statements[link.dependence.source], &nest.statements[link.dependence.target]);
        let distance = |depth| link.distance((Some(depth), Some(depth)), solver);
        let shared = source.common_depth(target).min(source.common_depth(statement));
        match goal {
            Goal::Fuse => shared < source.depth().min(target.depth()) && distance(shared).min.is_none(),
            _ => (0..shared).any(|depth| {
                distance(depth).min < Some(0)
                    || (depth + 1 == statement.depth() && distance(depth).min > Some(0))
            }),
        }
    });
    match obstacle {
        Some(link) => {
            let cause = if link.dependence.is_through_scalar { Cause::Running } else { Cause::Dependence };
            cause.because(format!(
                "the order is fixed by the {}",
                nest.describe_dependence(&link.dependence, solver)
            ))
        }
        None => Cause::NoProfit.because("the loops already run in the best order that was found"),
    }
}
