//! The loops that a schedule becomes: what the emitter turns into IR, one to one.

use crate::affine::{Aff, Poly, System, Var};
use crate::nest::{Expr, Source, Ty};
use std::rc::Rc;

pub enum Code {
    Loop(Box<CodeLoop>),
    If {
        tests: System,
        then: Vec<Code>,
        otherwise: Vec<Code>,
    },
    /// Gives a variable a value, for the first time or again.
    Set(Var, Expr),
    /// Runs the body, and again for as long as the form is at least zero.
    Repeat {
        body: Vec<Code>,
        again: Aff,
    },
    Run(Run),
    /// Copies each first cell to the second.
    Copy(Vec<(Rc<Cell>, Rc<Cell>)>),
    /// A scalar or panel that lives for the body.
    Private {
        array: usize,
        home: PrivateHome,
        body: Vec<Code>,
    },
}

pub enum PrivateHome {
    Registers(Vec<Rc<Cell>>),
    /// At this offset in the function's scratch space.
    Scratch(u64),
}

pub struct CodeLoop {
    pub var: Var,
    pub from: Expr,
    /// The last value for which an iteration may start.
    pub to: Expr,
    pub step: i64,
    /// Whether the loop is known to run at least once.
    pub is_entered: bool,
    /// A variable to set to the first value that was not run.
    pub resumes: Option<Var>,
    /// Cells that stay in registers for the whole loop.
    pub held: Vec<Held>,
    /// The first and the last source loop that it stands for.
    pub sources: Option<(usize, usize)>,
    /// Whether LLVM's vectoriser and unroller could only make it larger.
    pub is_final: bool,
    pub body: Vec<Code>,
}

pub struct Held {
    pub cell: Rc<Cell>,
    pub written: Written,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Written {
    Never,
    Sometimes,
    Always,
}

/// Straight-line code.
pub struct Run {
    pub instances: Vec<Instance>,
    /// Whether it holds several copies of a statement, between which cells are worth keeping in registers.
    pub is_unrolled: bool,
    /// Pairs of origins whose cells are proved not to overlap here.
    pub apart: Vec<[Origin; 2]>,
}

/// A statement, and one of its accesses.
pub type Origin = (usize, usize);

/// One execution of a statement, or one vector of them.
pub struct Instance {
    pub statement: usize,
    /// The iterators in the first lane, and what each further lane adds.
    pub iterators: Vec<(Aff, i64)>,
    pub lanes: u32,
    /// By access; `None` for an indirect one.
    pub cells: Vec<Option<Rc<Cell>>>,
}

/// A place in an array, or one for each lane of a vector.
#[derive(Clone, Debug)]
pub struct Cell {
    pub array: usize,
    pub ty: Ty,
    pub offset: Poly,
    /// 1 if all lanes of the instance share the cell.
    pub lanes: u32,
    /// The bytes from one lane to the next.
    pub stride: Poly,
    /// Each subscript of the first lane, and what each further lane adds.
    pub subscripts: Vec<(Aff, i64)>,
    pub width: i64,
    pub origin: Origin,
    pub source: Option<Source>,
}

impl CodeLoop {
    /// Whether a bound of some loop inside this one moves with this one's counter.
    pub fn holds_uneven_loop(&self) -> bool {
        let mut pending = Vec::from_iter(&self.body);
        while let Some(code) = pending.pop() {
            match code {
                Code::Loop(inner) if inner.from.uses(self.var) || inner.to.uses(self.var) => return true,
                Code::Loop(inner) => pending.extend(&inner.body),
                Code::If { then, otherwise, .. } => pending.extend(then.iter().chain(otherwise)),
                Code::Repeat { body, .. } | Code::Private { body, .. } => pending.extend(body),
                Code::Set(..) | Code::Run(_) | Code::Copy(_) => {}
            }
        }
        false
    }
}

impl Cell {
    pub fn is_same(&self, other: &Cell) -> bool {
        (self.array, self.ty, self.lanes) == (other.array, other.ty, other.lanes)
            && (&self.offset, &self.stride) == (&other.offset, &other.stride)
    }

    /// One of the lanes, as a cell of its own.
    pub fn lane(&self, lane: u32) -> Cell {
        let subscripts = self.subscripts.iter().map(|(first, step)| (first + step * i64::from(lane), 0));
        Cell {
            offset: &self.stride * i128::from(lane) + &self.offset,
            lanes: 1,
            stride: Poly::default(),
            subscripts: subscripts.collect(),
            ..*self
        }
    }

    /// The lane of `other` in which this cell starts, counted on past its ends, if the two run in one line.
    pub fn lanes_after(&self, other: &Cell) -> Option<i32> {
        let is_alike = (self.array, self.ty, self.lanes, &self.stride)
            == (other.array, other.ty, other.lanes, &other.stride);
        let gap = is_alike.then(|| self.offset.clone() - &other.offset)?;
        let lanes = self.lanes as i32;
        [-1, 1, 1 - lanes, lanes - 1].into_iter().find(|&shift| &self.stride * i128::from(shift) == gap)
    }

    /// Whether the lanes follow one another in memory: forwards for 1, backwards for -1.
    pub fn direction(&self) -> Option<i128> {
        let bytes = i128::from(self.ty.bytes);
        self.stride.as_constant().filter(|stride| stride.abs() == bytes).map(|stride| stride / bytes)
    }

    /// Whether two cells overlap, if their subscripts differ by constants.
    pub fn overlaps(&self, other: &Cell) -> Option<bool> {
        if self.array != other.array {
            return Some(false);
        }
        let pairs = self.subscripts.iter().zip(&other.subscripts);
        let gaps: Vec<_> = pairs
            .map(|((a, step_a), (b, step_b))| Some((b.offset_from(a)?, step_a, step_b)))
            .collect::<Option<_>>()?;
        let meet = |own: i64, theirs: i64| {
            gaps.iter().enumerate().all(|(dimension, &(gap, step_a, step_b))| {
                let (before, after) =
                    if dimension + 1 == gaps.len() { (other.width, self.width) } else { (1, 1) };
                (1 - before..after).contains(&(gap + theirs * step_b - own * step_a))
            })
        };
        Some((0..self.lanes.into()).any(|own| (0..other.lanes.into()).any(|theirs| meet(own, theirs))))
    }
}

impl Run {
    pub fn may_overlap(&self, a: &Cell, b: &Cell) -> bool {
        let is_apart =
            || self.apart.iter().any(|pair| *pair == [a.origin, b.origin] || *pair == [b.origin, a.origin]);
        a.overlaps(b).unwrap_or_else(|| !is_apart())
    }
}
