//! The analyses that hosts may read, copied out of the IR so that no later edit can leave them dangling.

mod dependences;

pub use dependences::{Dependence, NestDependences};

use crate::Error;
use crate::analysis::Flow;
use crate::analysis::dominators::DominatorTree;
use crate::analysis::evolution::{Count, Evolution};
use crate::analysis::loops::LoopId;
use crate::analysis::post_dominators::PostDominators;
use crate::engine::contain_panic;
use crate::ir::{self, Block, Function, Names};
use crate::optimizer::definition;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use rustc_hash::FxHashMap;

/// A function's dominators, post-dominators, loops and trip counts, as they were when it was analysed.
///
/// A block is named by its position in the function, as in `FunctionValue::get_basic_blocks`. Unreachable
/// blocks, and positions past the last, are in no tree and no loop.
///
/// ```
/// use inkwell::{context::Context, memory_buffer::MemoryBuffer};
///
/// let text = "
///     define void @count() {
///     entry:
///       br label %loop
///     loop:
///       %i = phi i32 [ 0, %entry ], [ %next, %loop ]
///       %next = add i32 %i, 4
///       %more = icmp ult i32 %next, 100
///       br i1 %more, label %loop, label %exit
///     exit:
///       ret void
///     }";
/// let context = Context::create();
/// let module = context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), ""))?;
///
/// let analysis = loopwright::Analysis::of(&module, module.get_function("count").unwrap())?;
/// assert!(analysis.dominates(1, 2) && analysis.post_dominates(2, 0));
/// assert_eq!(analysis.loops()[0].header, 1);
/// assert_eq!(analysis.loops()[0].trip_count.exact, Some(25));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Analysis {
    /// Each block's node in the dominator tree, by position; and the reverse.
    nodes: Vec<Option<usize>>,
    positions: Vec<usize>,
    dominators: DominatorTree,
    /// Node 0 is the imaginary exit, so the others are one higher than in `dominators`.
    post_dominators: DominatorTree,
    loops: Vec<Loop>,
    innermost: Vec<Option<usize>>,
}

/// A natural loop. A cycle with more than one entry is not a loop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    /// The block that each iteration starts in.
    pub header: usize,
    /// All of its blocks in reverse post-order, those of inner loops included.
    pub blocks: Vec<usize>,
    /// The loop around it, as an index into [`Analysis::loops`].
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
    /// How often it runs.
    pub trip_count: TripCount,
}

/// How many times a loop's header runs each time the loop is entered, which is one more than its back edge
/// is taken. It holds for runs that neither unwind nor have undefined behaviour. `None` means unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TripCount {
    /// The count, if it is a constant.
    pub exact: Option<u64>,
    /// A constant that the count never exceeds.
    pub at_most: Option<u64>,
    /// The count in terms of the function's values, for people to read.
    pub formula: Option<String>,
}

impl Analysis {
    /// Analyses one of a module's definitions, and changes nothing. Counters that are still in stack slots
    /// give no trip count.
    pub fn of(module: &Module<'_>, function: FunctionValue<'_>) -> Result<Analysis, Error> {
        inspect(module, function, Analysis::copy_out)
    }

    fn copy_out(function: Function) -> Analysis {
        let (flow, names) = (Flow::of(function), Names::of(function));
        let position: FxHashMap<Block, usize> = function.blocks().zip(0..).collect();
        let mut evolution = Evolution::new(function, &flow);
        let describe = |id: LoopId| {
            let found = &flow.loops[id];
            Loop {
                header: position[&found.header],
                blocks: found.blocks.iter().map(|block| position[block]).collect(),
                parent: found.parent.map(LoopId::index),
                depth: found.depth,
                trip_count: trip_count(&mut evolution, id, &names),
            }
        };
        let loops = flow.loops.ids().map(describe).collect();
        drop(evolution);
        Analysis {
            nodes: function.blocks().map(|block| flow.cfg.index(block)).collect(),
            positions: flow.cfg.blocks.iter().map(|block| position[block]).collect(),
            innermost: function.blocks().map(|block| flow.loop_of(block).map(LoopId::index)).collect(),
            post_dominators: PostDominators::of(&flow.cfg).tree,
            dominators: flow.dominators,
            loops,
        }
    }

    /// Whether every path from the entry to `later` passes `earlier`. A block dominates itself.
    pub fn dominates(&self, earlier: usize, later: usize) -> bool {
        self.node(earlier).zip(self.node(later)).is_some_and(|(a, b)| self.dominators.dominates(a, b))
    }

    /// The nearest other block that dominates this one. The entry has none.
    pub fn immediate_dominator(&self, block: usize) -> Option<usize> {
        Some(self.positions[self.dominators.parent(self.node(block)?)?])
    }

    /// Whether every path from `earlier` out of the function passes `later`. As in LLVM, one block of each
    /// endless cycle counts as a way out.
    pub fn post_dominates(&self, later: usize, earlier: usize) -> bool {
        self.node(later)
            .zip(self.node(earlier))
            .is_some_and(|(a, b)| self.post_dominators.dominates(a + 1, b + 1))
    }

    /// The nearest other block that post-dominates this one, if there is one.
    pub fn immediate_post_dominator(&self, block: usize) -> Option<usize> {
        Some(self.positions[self.post_dominators.parent(self.node(block)? + 1)?.checked_sub(1)?])
    }

    /// Every loop, each before those inside it.
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// The innermost loop around a block.
    pub fn loop_of(&self, block: usize) -> Option<&Loop> {
        Some(&self.loops[(*self.innermost.get(block)?)?])
    }

    fn node(&self, block: usize) -> Option<usize> {
        *self.nodes.get(block)?
    }
}

fn trip_count(evolution: &mut Evolution, id: LoopId, names: &Names) -> TripCount {
    let count = match evolution.back_edge_count(id) {
        Count::Exact(back_edges) => Some(back_edges + 1),
        _ => None,
    };
    TripCount {
        exact: count.and_then(|count| count.as_constant()?.try_into().ok()),
        at_most: evolution.max_back_edge_count(id).and_then(|most| (most + 1).try_into().ok()),
        formula: count.map(|count| evolution.text(&count, names)),
    }
}

/// Runs an analysis on a function once it is known to be valid.
fn inspect<T>(
    module: &Module<'_>,
    function: FunctionValue<'_>,
    analyse: impl FnOnce(Function) -> T,
) -> Result<T, Error> {
    let module = ir::Module::of(module);
    let function = definition(module, function)?;
    if !function.is_valid() {
        module.verify().map_err(Error::InvalidModule)?;
    }
    contain_panic(|| analyse(function)).map_err(|message| Error::Internal {
        pass: "analysis".to_owned(),
        function: Some(function.name()),
        message,
    })
}
