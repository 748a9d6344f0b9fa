//! The dependences of a function's nests, as the nest engine sees them.

use super::{Analysis, inspect};
use crate::affine::{Solver, Var};
use crate::analysis::Flow;
use crate::analysis::loops::LoopId;
use crate::ir::{self, Block, Function};
use crate::lift::lift;
use crate::nest::{self, Nest};
use crate::plan::Settings;
use crate::scalar::{lcssa, simplify};
use crate::{Error, Refusal};
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use rustc_hash::FxHashMap;

/// The dependences inside one outermost loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NestDependences {
    /// The position of the loop's header in its function.
    pub header: usize,
    /// The loops as pseudo-code, with statements numbered `S0`, `S1` and so on. Empty if they cannot be read.
    pub loops: String,
    /// The dependences, or why the loops cannot be read as a nest.
    pub dependences: Result<Vec<Dependence>, Refusal>,
}

/// Two statements may touch one cell, and at least one of them writes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dependence {
    /// The number of the statement that runs first.
    pub source: usize,
    /// The number of the statement that runs later.
    pub target: usize,
    /// For each loop around both, outermost first: the least and the most iterations by which the target
    /// comes later. `None` is no known bound.
    pub distance: Vec<(Option<i64>, Option<i64>)>,
    /// Its kind, its two accesses and its distance, in words.
    pub description: String,
}

impl Analysis {
    /// The dependences of each outermost loop of a function. This works on a copy of the whole module.
    ///
    /// They hold under what loopwright would prove or check before it ran rebuilt loops: above all, that
    /// different base pointers do not overlap and that subscripts stay within their rows.
    pub fn dependences(
        module: &Module<'_>,
        function: FunctionValue<'_>,
    ) -> Result<Vec<NestDependences>, Error> {
        let original = ir::Module::of(module);
        original.verify().map_err(Error::InvalidModule)?;
        inspect(module, function, |function| {
            let copy = module.clone();
            let mut pairs = original.definitions().zip(ir::Module::of(&copy).definitions());
            of_nests(pairs.find(|&(own, _)| own == function).expect("a copy has every function").1)
        })
    }
}

/// Edits the function, to give its loops the form that lifting needs.
fn of_nests(function: Function) -> Vec<NestDependences> {
    let before = Flow::of(function);
    let reachable = function.blocks().zip(0..).filter(|&(block, _)| before.cfg.index(block).is_some());
    let position: FxHashMap<Block, usize> = reachable.collect();
    simplify::run(function);
    lcssa::run(function);

    let flow = Flow::of(function);
    let of_nest = |id: LoopId| {
        // A header that loop-simplify added leads straight to the one that the caller knows.
        let header =
            *flow.loops[id].blocks.iter().find_map(|block| position.get(block)).expect("an old block");
        let solver = Solver::new(Settings::DEFAULT_BUDGET);
        let nest = lift(&flow, &[id], &|_| false, &solver).map(|lifted| lifted.nest);
        NestDependences {
            header,
            loops: nest.iter().map(|nest| nest.pseudo_code(&nest.source_schedule(), &solver)).collect(),
            dependences: nest
                .map(|nest| nest.dependences(&solver).iter().map(|d| copy_out(d, &nest, &solver)).collect()),
        }
    };
    flow.loops.outermost().map(of_nest).collect()
}

fn copy_out(dependence: &nest::Dependence, nest: &Nest, solver: &Solver) -> Dependence {
    let nest::Dependence { source, target, .. } = *dependence;
    let distance = (0..nest.statements[source].common_depth(&nest.statements[target])).map(|depth| {
        let range = solver
            .range(&dependence.system, &(Var::Twin(depth as u16) - Var::iter(depth)))
            .unwrap_or_default();
        (range.min, range.max)
    });
    Dependence {
        source,
        target,
        distance: distance.collect(),
        description: nest.describe_dependence(dependence, solver),
    }
}
