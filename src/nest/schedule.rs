//! The order in which a nest's instances run: a tree of loops and sequences.

use super::Nest;
use crate::affine::{Aff, Var};
use itertools::Itertools;

/// Subtrees that run one after another.
pub type Schedule = Vec<Tree>;

#[derive(Clone, PartialEq, Debug)]
pub enum Tree {
    Statement(usize),
    Loop(Loop),
}

#[derive(Clone, PartialEq, Debug)]
pub struct Loop {
    pub kind: LoopKind,
    /// For each statement inside, the value of this loop at which an instance runs.
    pub rows: Vec<(usize, Aff)>,
    pub body: Schedule,
    /// Whether vector operands that each iteration reads again are first copied side by side.
    pub packs: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LoopKind {
    Plain,
    /// One iteration for each block of this many values of the row.
    Tile(i64),
    /// Plain, with this many iterations written out in a row. Only for an innermost loop.
    Unroll(i64),
    /// Groups of this many iterations run in lockstep: each statement inside runs for the whole group
    /// before the next one starts.
    Jam(i64),
    /// Lockstep in `count` vectors of `lanes` iterations each.
    Vector {
        lanes: i64,
        count: i64,
    },
}

impl LoopKind {
    /// How many values of the row are under way inside one iteration.
    pub fn span(self) -> i64 {
        match self {
            LoopKind::Plain | LoopKind::Unroll(_) => 1,
            LoopKind::Tile(size) | LoopKind::Jam(size) => size,
            LoopKind::Vector { lanes, count } => lanes * count,
        }
    }

    /// How many copies of the body one iteration holds.
    pub fn copies(self) -> i64 {
        match self {
            LoopKind::Plain | LoopKind::Tile(_) => 1,
            LoopKind::Unroll(copies) | LoopKind::Jam(copies) | LoopKind::Vector { count: copies, .. } => {
                copies
            }
        }
    }

    pub fn is_tile(self) -> bool {
        matches!(self, LoopKind::Tile(_))
    }

    pub fn is_vector(self) -> bool {
        matches!(self, LoopKind::Vector { .. })
    }

    pub fn is_lockstep(self) -> bool {
        matches!(self, LoopKind::Jam(_) | LoopKind::Vector { .. })
    }
}

impl Loop {
    pub fn new(kind: LoopKind, rows: Vec<(usize, Aff)>, body: Schedule) -> Loop {
        Loop { kind, rows, body, packs: false }
    }

    pub fn row(&self, statement: usize) -> Option<&Aff> {
        self.rows.iter().find(|(own, _)| *own == statement).map(|(_, row)| row)
    }

    /// The depth of the iterator that the loop chiefly runs over for a statement: the deepest in its row.
    pub fn axis(&self, statement: usize) -> Option<usize> {
        match self[statement].vars().next_back()? {
            Var::Iter(depth) => Some(depth.into()),
            _ => None,
        }
    }

    /// How many copies of a statement the loops of a path ask for.
    pub fn copies_under<'a>(path: impl Iterator<Item = &'a Loop>) -> i64 {
        path.fold(1, |copies, outer| copies.saturating_mul(outer.kind.copies()))
    }

    pub fn is_innermost(&self) -> bool {
        self.body.iter().all(|tree| matches!(tree, Tree::Statement(_)))
    }
}

impl std::ops::Index<usize> for Loop {
    type Output = Aff;

    fn index(&self, statement: usize) -> &Aff {
        self.row(statement).expect("a statement inside the loop")
    }
}

impl Tree {
    pub fn holds(&self, statement: usize) -> bool {
        match self {
            Tree::Statement(own) => *own == statement,
            Tree::Loop(inner) => inner.row(statement).is_some(),
        }
    }

    pub fn statements(&self) -> Vec<usize> {
        match self {
            Tree::Statement(own) => vec![*own],
            Tree::Loop(inner) => inner.rows.iter().map(|&(statement, _)| statement).collect(),
        }
    }

    /// The loops around a statement, outermost first.
    pub fn path(schedule: &[Tree], statement: usize) -> impl Iterator<Item = &Loop> + Clone {
        let enter = move |trees| Tree::loops(trees).find(|inner| inner.row(statement).is_some());
        std::iter::successors(enter(schedule), move |outer| enter(&outer.body))
    }

    /// The loops of a sequence, without those inside them.
    pub fn loops(schedule: &[Tree]) -> impl Iterator<Item = &Loop> {
        schedule.iter().filter_map(|tree| if let Tree::Loop(inner) = tree { Some(inner) } else { None })
    }

    /// Visits the statements in the order in which they stand.
    pub fn for_each_statement(schedule: &[Tree], visit: &mut impl FnMut(usize)) {
        for tree in schedule {
            match tree {
                Tree::Statement(id) => visit(*id),
                Tree::Loop(inner) => Tree::for_each_statement(&inner.body, visit),
            }
        }
    }

    pub fn all_loops(schedule: &[Tree]) -> Vec<&Loop> {
        Tree::loops(schedule)
            .flat_map(|outer| [outer].into_iter().chain(Tree::all_loops(&outer.body)))
            .collect()
    }
}

impl Nest {
    /// The order in which the source runs these statements, inside their first `depth` loops.
    pub fn source_order(&self, statements: &[usize], depth: usize) -> Schedule {
        let runs = statements.iter().copied().chunk_by(|&id| self.statements[id].loops.get(depth));
        runs.into_iter()
            .flat_map(|(source_loop, run)| match source_loop {
                None => run.map(Tree::Statement).collect(),
                Some(_) => {
                    let run = run.collect_vec();
                    let rows = run.iter().map(|&id| (id, Var::iter(depth).into())).collect();
                    vec![Tree::Loop(Loop::new(LoopKind::Plain, rows, self.source_order(&run, depth + 1)))]
                }
            })
            .collect()
    }

    pub fn source_schedule(&self) -> Schedule {
        self.source_order(&(0..self.statements.len()).collect_vec(), 0)
    }
}

/// A statement's iterators in terms of the `Var::Level` of the loops on its path.
/// `None` unless those loops pick out each instance by whole numbers.
pub fn invert<'a>(path: impl Iterator<Item = &'a Loop>, statement: usize, depth: usize) -> Option<Vec<Aff>> {
    let points = path.enumerate().filter(|(_, outer)| !outer.kind.is_tile());
    let mut equations =
        points.map(|(level, outer)| &outer[statement] - Var::Level(level as u16)).collect_vec();
    let mut values = super::iterators(depth);
    for _ in 0..depth {
        let unit =
            |equation: &Aff| equation.terms().find(|&(var, c)| matches!(var, Var::Iter(_)) && c.abs() == 1);
        let (index, (var, sign)) = equations.iter().enumerate().find_map(|(at, e)| Some((at, unit(e)?)))?;
        let value = equations.remove(index).without(var) * -sign;
        for form in equations.iter_mut().chain(&mut values).filter(|form| form.uses(var)) {
            *form = form.replace(var, &value);
        }
    }
    Some(values)
}
