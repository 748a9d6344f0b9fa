//! The passes and the default pipeline, as data. This one table drives names, order, help and timing.

use crate::analysis::print;
use crate::engine;
use crate::ir::Function;
use crate::plan::Goal;
use crate::scalar::{idiom, indvars, lcssa, rotate, seal, simplify, unswap};

/// The name of the whole pipeline in a list of passes.
pub const DEFAULT_NAME: &str = "loopwright";

/// The name of the preparation alone.
pub const PREPARATION_NAME: &str = "loopwright-prepare";

/// LLVM's passes that bring a front end's raw output to SSA form with visible addresses. None is a loop pass.
///
/// `jump-threading` must precede `simplifycfg`, or the counters of Rust and numba become opaque selects.
/// numba's counters leave memory only in the `sroa` after the first `instcombine`.
pub const PREPARATION: &str = "function(lower-expect,sroa,early-cse),cgscc(inline,function(sroa,early-cse)),\
    function(instcombine,sroa,jump-threading,instcombine,simplifycfg,instcombine,simplifycfg,adce)";

/// What follows the preparation. Each pass establishes the form that it needs.
pub const DEFAULT_PASSES: &str = "loop-unswap,loop-nest,loop-rotate,indvars,loop-idiom,loop-seal";

#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Edits a function, and says whether it did.
    Rewrite(fn(Function) -> bool),
    /// Runs the nest engine, on loops put in simplified and LCSSA form.
    Nests(Goal),
    /// Describes a function.
    Print(fn(Function) -> String),
    /// Describes a function as the nest engine would get it.
    PrintNests(fn(Function) -> String),
}

#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub action: Action,
}

const fn rewrite(name: &'static str, run: fn(Function) -> bool, summary: &'static str) -> Pass {
    Pass { name, summary, action: Action::Rewrite(run) }
}

const fn print(name: &'static str, describe: fn(Function) -> String, summary: &'static str) -> Pass {
    Pass { name, summary, action: Action::Print(describe) }
}

const fn nests(name: &'static str, goal: Goal, summary: &'static str) -> Pass {
    Pass { name, summary, action: Action::Nests(goal) }
}

pub const PASSES: &[Pass] = &[
    rewrite("loop-simplify", simplify::run, "Give each loop a preheader, one latch and its own exits"),
    rewrite("lcssa", lcssa::run, "Route values that leave a loop through phis in its exits"),
    rewrite("loop-rotate", rotate::run, "Move a loop's exit test from its top to its bottom"),
    rewrite("indvars", indvars::run, "Simplify, merge and widen counters, and rewrite exit tests and values"),
    rewrite("loop-idiom", idiom::run, "Replace strided stores and copies by memset, memcpy and memmove"),
    rewrite("loop-unswap", unswap::run, "Unroll a time loop until the buffers that it swaps stay in place"),
    rewrite("loop-seal", seal::run, "Mark each loop so that loop-nest leaves it in a later run"),
    nests("loop-nest", Goal::Fastest, "Rebuild each nest with the fastest legal schedule"),
    nests("loop-fusion", Goal::Fuse, "Merge neighbouring loops"),
    nests("loop-interchange", Goal::Interchange, "Reorder the loops of a nest"),
    nests("loop-distribute", Goal::Distribute, "Split a loop into one for each group of statements"),
    nests("loop-unroll-and-jam", Goal::UnrollAndJam, "Unroll an outer loop into the loop inside it"),
    nests("loop-tile", Goal::Tile, "Block a nest for the caches"),
    nests("loop-nest-random", Goal::Random(0), "Apply a random legal schedule, for testing; takes <SEED>"),
    print("print<loops>", print::loops, "List each loop's blocks"),
    print("print<domtree>", print::dominators, "Show the dominator tree"),
    print("print<postdomtree>", print::post_dominators, "Show the post-dominator tree"),
    print(
        "print<scalar-evolution>",
        print::evolution,
        "Show each value's formula and each loop's trip count",
    ),
    Pass {
        name: "print<da>",
        summary: "List each nest's dependences",
        action: Action::PrintNests(engine::describe_dependences),
    },
];

/// LLVM's passes that a misspelt name is compared with. The C API cannot list them.
pub const COMMON_LLVM_PASSES: &str = "adce aggressive-instcombine always-inline bdce correlated-propagation dce \
    default<O1> default<O2> default<O3> dse early-cse function-attrs globaldce globalopt gvn inline instcombine \
    instnamer instsimplify ipsccp jump-threading licm loop-deletion loop-flatten loop-instsimplify \
    loop-load-elim loop-reduce loop-simplifycfg loop-sink loop-unroll loop-vectorize lower-expect mem2reg \
    memcpyopt reassociate sccp simple-loop-unswitch simplifycfg slp-vectorizer sroa strip tailcallelim verify";

pub fn summaries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let pipelines = [
        (DEFAULT_NAME, "The default pipeline: the preparation, then the loop passes"),
        (PREPARATION_NAME, "LLVM's inliner and scalar clean-up, without any loop pass"),
    ];
    pipelines.into_iter().chain(PASSES.iter().map(|pass| (pass.name, pass.summary)))
}
