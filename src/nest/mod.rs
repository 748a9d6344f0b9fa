//! A loop nest as data: statements over integer domains, their dependences, and schedules for them.
//!
//! Knows nothing of LLVM. Instructions and types appear only as numbers that the lifter handed out.

mod assumption;
mod checks;
mod dependence;
mod expr;
mod legality;
mod notation;
mod print;
mod pseudo_code;
mod random;
mod refusal;
mod schedule;
mod shape;
mod statement;
mod storage;

pub use assumption::{Assumption, Claim, Reason, Touch};
pub use checks::{Checks, Extent, ITERATOR_LIMIT, Step, Test};
pub use dependence::{Dependence, DependenceKind};
pub use expr::Expr;
pub use legality::{Legal, is_legal};
pub use refusal::{Cause, Refusal};
pub use schedule::{Loop, LoopKind, Schedule, Tree, invert};
pub use statement::{Access, Class, Node, Operation, Source, Statement, Ty, Work};
pub use storage::{Buffer, Span};

use crate::affine::{Aff, Poly, System, Var};
use std::rc::Rc;

/// Integer parameters are tested to lie within this, so that loop bounds cannot overflow.
pub const PARAM_LIMIT: i64 = 1 << 40;

#[derive(Clone, Default)]
pub struct Nest {
    pub params: Vec<Param>,
    pub arrays: Vec<Array>,
    pub loops: Vec<SourceLoop>,
    /// In source order.
    pub statements: Vec<Statement>,
    /// What is known of the parameters when the nest starts.
    pub context: System,
    /// What the lifter took for granted, in the order in which the source gets there.
    pub assumptions: Vec<Assumption>,
    /// How each `Source` reads in pseudo-code.
    pub symbols: Vec<String>,
    /// The scalars that are read after the nest.
    pub results: Vec<usize>,
    pub hints: Hints,
    /// The names of the changes to the statements, which a schedule does not show.
    pub rewrites: Vec<&'static str>,
    /// The nest as the source has it, if this one has other counters.
    pub original: Option<Rc<Nest>>,
}

#[derive(Clone)]
pub struct Param {
    pub name: String,
    /// The width of its type; `None` for a pointer.
    pub bits: Option<u32>,
    /// Whether it can only be fetched by a `Claim::Fetch`, because fetching it may fault.
    pub is_fetched: bool,
    /// The parameters that it is computed from.
    pub inputs: Vec<Var>,
}

#[derive(Clone)]
pub struct Array {
    pub name: String,
    pub home: Home,
    /// The bytes between neighbours in each dimension, outermost first.
    pub strides: Vec<Poly>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Home {
    /// The program's memory, from this address.
    Memory(Poly),
    /// An SSA value of the source, with a cell of its own for each iteration of the loops around it.
    Scalar(Ty),
    Errno,
}

#[derive(Clone)]
pub struct SourceLoop {
    pub name: String,
    /// The iterator is then the source counter negated.
    pub counts_down: bool,
}

/// What the source's `llvm.loop` hints forbid.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    pub no_vectors: bool,
    pub no_jam: bool,
    pub no_distribution: bool,
    pub no_interchange: bool,
}

impl Nest {
    pub fn param(&self, var: Var) -> &Param {
        match var {
            Var::Param(index) => &self.params[usize::from(index)],
            _ => unreachable!("{var:?} is not a parameter"),
        }
    }

    /// A bound on a parameter's absolute value, once it has passed its range test.
    pub fn param_magnitude(&self, var: Var) -> f64 {
        2f64.powi(self.param(var).bits.unwrap_or(64) as i32 - 1).min(PARAM_LIMIT as f64)
    }

    /// The parameters that statements mention, with repeats.
    pub fn statement_params(&self) -> impl Iterator<Item = Var> {
        let mut vars = Vec::new();
        for statement in &self.statements {
            vars.extend(statement.domain.iter().flat_map(Aff::vars));
            for access in &statement.accesses {
                if let Home::Memory(base) = &self.arrays[access.array].home {
                    vars.extend(access.offset.iter().chain([base]).flat_map(Poly::vars));
                }
            }
            for operation in &statement.operations {
                match &operation.node {
                    Node::Invariant(param) => vars.push(*param),
                    Node::Index(value) => vars.extend(value.vars()),
                    _ => {}
                }
            }
        }
        vars.into_iter().filter(|var| var.is_param())
    }

    /// A copy that a rewrite has given other statements.
    pub fn rewritten(&self, rewrite: &'static str, statements: Vec<Statement>) -> Nest {
        Nest { statements, rewrites: [&self.rewrites[..], &[rewrite]].concat(), ..self.clone() }
    }

    pub fn is_scalar(&self, array: usize) -> bool {
        matches!(self.arrays[array].home, Home::Scalar(_))
    }

    /// Each access to an array, with the index of its statement.
    pub fn accesses_to(&self, array: usize) -> impl Iterator<Item = (usize, &Access)> + Clone {
        let all =
            self.statements.iter().enumerate().flat_map(|(id, s)| s.accesses.iter().map(move |a| (id, a)));
        all.filter(move |(_, access)| access.array == array)
    }

    pub fn is_written(&self, array: usize) -> bool {
        self.accesses_to(array).any(|(_, access)| access.is_write)
    }
}

/// `Var::Iter(0)` up to `depth`, as forms.
pub fn iterators(depth: usize) -> Vec<Aff> {
    (0..depth).map(|position| Var::iter(position).into()).collect()
}
