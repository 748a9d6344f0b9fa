//! Register promotion: which cells can stay out of memory for the length of a loop.
//!
//! A cell is held if its address does not change in the loop, the loop is sure to touch it, and every
//! other access there is either to that very cell or clear of it.

use super::code::{Cell, Code, CodeLoop, Held, Origin, Written};
use super::runs::Pattern;
use super::{Lowered, Lowerer};
use crate::affine::{Aff, System, Var};
use crate::nest::Access;
use itertools::Itertools;
use std::rc::Rc;

/// One access of one run, over all its lanes.
pub struct Use {
    pub origin: Origin,
    pub array: usize,
    is_write: bool,
    /// `None` for an indirect access.
    pub pattern: Option<Pattern>,
    pub cells: Vec<Rc<Cell>>,
    /// Whether it happens whenever the code around it, as far as that is built, runs.
    is_certain: bool,
    facts: Rc<System>,
}

impl Use {
    pub fn new(
        origin: Origin,
        access: &Access,
        pattern: Option<Pattern>,
        is_certain: bool,
        facts: Rc<System>,
    ) -> Use {
        let array = pattern.as_ref().map_or(access.array, |pattern| pattern.array);
        Use { origin, array, is_write: access.is_write, pattern, cells: Vec::new(), is_certain, facts }
    }

    pub fn note(&mut self, cell: &Rc<Cell>) {
        if !self.cells.iter().any(|known| known.is_same(cell)) {
            self.cells.push(cell.clone());
        }
    }

    pub fn make_uncertain(&mut self) {
        self.is_certain = false;
    }

    /// Whether the subscripts alone show that any two cells are the same or apart.
    fn is_aligned_with(&self, other: &Use) -> bool {
        let mut pairs = self.cells.iter().cartesian_product(&other.cells);
        other.pattern.is_some() && pairs.all(|(a, b)| a.is_same(b) || a.overlaps(b) == Some(false))
    }
}

impl Lowerer<'_> {
    /// Whether no lane of `fixed` meets any lane of `other`, wherever `other` runs.
    pub(super) fn is_apart(&self, fixed: &Use, other: &Use) -> bool {
        let (Some(a), Some(b)) = (&fixed.pattern, &other.pattern) else { return false };
        let rename = |form: &Aff| {
            form.substitute(
                |var| if let Var::Lane(level) = var { Some(Var::Twin(level).into()) } else { None },
            )
        };
        let own_lanes = fixed.facts.iter().filter(|fact| fact.vars().any(|var| matches!(var, Var::Lane(_))));
        let subscripts = a.subscripts.iter().map(rename).collect_vec();
        let meeting = Access::overlap((&subscripts, a.width), (&b.subscripts, b.width));
        self.solver.is_empty(own_lanes.map(rename).collect_vec().iter().chain(&meeting).chain(&*other.facts))
    }

    /// The pairs of uses in one run that need the solver to tell them apart.
    pub(super) fn apart_pairs(&self, uses: &[Use]) -> Vec<[Origin; 2]> {
        let is_open = |a: &Use, b: &Use| {
            a.cells.first().zip(b.cells.first()).is_some_and(|(a, b)| a.overlaps(b).is_none())
        };
        let pairs =
            uses.iter().tuple_combinations().filter(|(a, b)| (a.is_write || b.is_write) && is_open(a, b));
        pairs.filter(|(a, b)| self.is_apart(a, b)).map(|(a, b)| [a.origin, b.origin]).collect()
    }

    /// Puts `body` inside `shell`, holding what can be held.
    pub(super) fn close_loop(&self, mut shell: CodeLoop, mut body: Lowered) -> Lowered {
        if body.code.is_empty() && shell.resumes.is_none() {
            return body;
        }
        // Variables are numbered from the outside in.
        let is_outside = |var: Var| !matches!(var, Var::Local(_)) || var < shell.var;
        let is_candidate = |used: &&Use| {
            used.is_certain && used.pattern.as_ref().is_some_and(|p| p.offset.vars().all(is_outside))
        };
        for fixed in body.uses.iter().filter(is_candidate) {
            let neighbours = || body.uses.iter().filter(|other| other.array == fixed.array);
            let writes_to = |cell: &Cell| {
                neighbours()
                    .filter(|other| other.is_write && other.cells.iter().any(|own| own.is_same(cell)))
                    .collect_vec()
            };
            let is_new = |cell: &Rc<Cell>| !shell.held.iter().any(|held| held.cell.is_same(cell));
            // LLVM hoists loads from arrays that the loop leaves alone.
            if !fixed.cells.iter().any(is_new) || !neighbours().any(|other| other.is_write) {
                continue;
            }
            let is_written = fixed.cells.iter().any(|cell| !writes_to(cell).is_empty());
            let mut rivals = neighbours().filter(|other| is_written || other.is_write);
            if rivals.all(|other| fixed.is_aligned_with(other) || self.is_apart(fixed, other)) {
                let held = fixed.cells.iter().filter(|cell| is_new(cell)).map(|cell| {
                    let how =
                        |write: &&Use| if write.is_certain { Written::Always } else { Written::Sometimes };
                    Held {
                        cell: cell.clone(),
                        written: writes_to(cell).iter().map(how).max().unwrap_or(Written::Never),
                    }
                });
                let held = held.collect_vec();
                shell.held.extend(held);
            }
        }
        if !shell.is_entered {
            body.uses.iter_mut().for_each(Use::make_uncertain);
        }
        shell.body = std::mem::take(&mut body.code);
        body.code = vec![Code::Loop(shell.into())];
        body
    }
}
