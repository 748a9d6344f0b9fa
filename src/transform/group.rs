//! Statements that share the loops chosen so far, with the dependences that those loops leave open.
//!
//! Distribution cuts a group at its strongly connected components:
//!
//! ```text
//! for i { S; T }   =>   for i { S }; for i { T }
//! ```

use super::Dimension;
use crate::affine::{Aff, Range, Solver, Var};
use crate::nest::{Dependence, Loop, LoopKind, Nest, Schedule, Tree};
use itertools::Itertools;
use petgraph::graph::DiGraph;
use std::cell::RefCell;
use std::rc::Rc;

/// An iterator of a statement, by depth; `None` for the constant zero.
pub type Axis = Option<usize>;

/// A dependence, and the distances that have been asked of it.
pub struct Link {
    pub dependence: Dependence,
    distances: RefCell<Vec<((Axis, Axis), Range)>>,
}

#[derive(Clone)]
pub struct Group<'a> {
    pub nest: &'a Nest,
    pub solver: &'a Solver,
    /// In source order.
    pub statements: Vec<usize>,
    /// By position in `statements`: the iterators that no loop runs over yet.
    pub open: Vec<Vec<usize>>,
    pub links: Vec<Rc<Link>>,
}

pub fn along(axis: Axis) -> Aff {
    axis.map_or(Aff::default(), |depth| Var::iter(depth).into())
}

impl Link {
    fn new(dependence: Dependence) -> Rc<Link> {
        Rc::new(Link { dependence, distances: RefCell::default() })
    }

    /// The target's iterator less the source's.
    pub fn distance(&self, axes: (Axis, Axis), solver: &Solver) -> Range {
        let mut known = self.distances.borrow_mut();
        known.iter().find(|(own, _)| *own == axes).map(|&(_, range)| range).unwrap_or_else(|| {
            let distance = Dependence::distance(&along(axes.0), &along(axes.1));
            let range = solver.range(&self.dependence.system, &distance).unwrap_or_default();
            known.push((axes, range));
            range
        })
    }
}

impl<'a> Group<'a> {
    pub fn whole(nest: &'a Nest, dependences: &[Dependence], solver: &'a Solver) -> Group<'a> {
        let open = nest.statements.iter().map(|statement| (0..statement.depth()).collect()).collect();
        let links = dependences.iter().cloned().map(Link::new).collect();
        Group { nest, solver, statements: (0..nest.statements.len()).collect(), open, links }
    }

    pub fn position(&self, statement: usize) -> usize {
        self.statements.binary_search(&statement).expect("a statement of the group")
    }

    pub fn is_complete(&self) -> bool {
        self.open.iter().all(Vec::is_empty)
    }

    pub fn dependences(&self) -> impl Iterator<Item = &Dependence> {
        self.links.iter().map(|link| &link.dependence)
    }

    /// Whether some statement of `later` depends on one of `earlier`.
    pub fn depends(&self, earlier: &[usize], later: &[usize]) -> bool {
        self.dependences()
            .any(|dependence| earlier.contains(&dependence.source) && later.contains(&dependence.target))
    }

    pub fn subgroup(&self, members: &[usize]) -> Group<'a> {
        let statements = members.iter().copied().sorted().collect_vec();
        let is_inside = |link: &&Rc<Link>| {
            members.contains(&link.dependence.source) && members.contains(&link.dependence.target)
        };
        let open = statements.iter().map(|&id| self.open[self.position(id)].clone()).collect();
        Group { statements, open, links: self.links.iter().filter(is_inside).cloned().collect(), ..*self }
    }

    /// The group inside one iteration of a loop over each of these dimensions.
    pub fn inside(&self, dimensions: &[&Dimension]) -> Group<'a> {
        let mut open = self.open.clone();
        for (position, own) in open.iter_mut().enumerate() {
            own.retain(|&depth| dimensions.iter().all(|dimension| dimension.axes[position] != Some(depth)));
        }
        let links = self.links.iter().enumerate().filter_map(|(index, link)| {
            let moving = dimensions
                .iter()
                .filter(|dimension| dimension.distances[index].as_constant() != Some(0))
                .collect_vec();
            if moving.iter().any(|dimension| dimension.distances[index].min > Some(0)) {
                return None;
            }
            if moving.is_empty() {
                return Some(link.clone());
            }
            let mut dependence = link.dependence.clone();
            let (source, target) = (self.position(dependence.source), self.position(dependence.target));
            dependence.system.extend(
                moving.iter().flat_map(|d| Dependence::distance(&d.rows[source], &d.rows[target]).is_zero()),
            );
            (!self.solver.is_empty(&dependence.system)).then(|| Link::new(dependence))
        });
        Group { statements: self.statements.clone(), open, links: links.collect(), ..*self }
    }

    /// The smallest sets of statements that can run one after another, as near to source order as they can.
    /// `ties` are further sets that must stay together.
    pub fn components(&self, ties: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let tied = ties.iter().flat_map(|tie| tie.iter().copied().circular_tuple_windows());
        self.ordered(self.dependences().map(|dependence| (dependence.source, dependence.target)).chain(tied))
    }

    /// The strongly connected components of these edges between statements, in an order that they allow.
    pub fn ordered(&self, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
        let edges = edges.unique().collect_vec();
        let mut graph = DiGraph::<usize, (), usize>::default();
        let nodes = self.statements.iter().map(|&id| graph.add_node(id)).collect_vec();
        graph.extend_with_edges(
            edges.iter().map(|&(from, to)| (nodes[self.position(from)], nodes[self.position(to)])),
        );
        let components = petgraph::algo::kosaraju_scc(&graph).into_iter();
        let mut waiting = components
            .map(|nodes| nodes.iter().map(|&node| graph[node]).sorted().collect_vec())
            .sorted()
            .collect_vec();
        let (mut ordered, mut is_placed) = (Vec::new(), vec![false; self.nest.statements.len()]);
        while let Some(ready) = waiting.iter().position(|own| {
            edges.iter().all(|(from, to)| is_placed[*from] || own.contains(from) || !own.contains(to))
        }) {
            waiting[ready].iter().for_each(|&id| is_placed[id] = true);
            ordered.push(waiting.remove(ready));
        }
        ordered
    }

    /// The statements by the source loop at `depth` that they are in; alone if they are in none.
    pub fn source_runs(&self, depth: usize) -> Vec<Vec<usize>> {
        let source_loop = |id: usize| self.nest.statements[id].loops.get(depth);
        let runs =
            self.statements.chunk_by(|&a, &b| source_loop(a).is_some() && source_loop(a) == source_loop(b));
        runs.map(<[usize]>::to_vec).collect()
    }

    /// The source's own order for what is still open, which is always legal.
    pub fn source_order(&self) -> Schedule {
        self.source_order_from(0)
    }

    fn source_order_from(&self, depth: usize) -> Schedule {
        let trees = self.source_runs(depth).into_iter().flat_map(|run| {
            if self.nest.statements[run[0]].depth() == depth {
                return vec![Tree::Statement(run[0])];
            }
            let part = self.subgroup(&run);
            let dimension = Dimension::of(&part, vec![Some(depth); run.len()]);
            let body = part.inside(&[&dimension]).source_order_from(depth + 1);
            let is_settled = dimension.is_parallel() && part.open.iter().all(|open| !open.contains(&depth));
            if is_settled { body } else { vec![Tree::Loop(part.new_loop(&dimension, LoopKind::Plain, body))] }
        });
        trees.collect()
    }

    pub fn new_loop(&self, dimension: &Dimension, kind: LoopKind, body: Schedule) -> Loop {
        Loop::new(kind, self.statements.iter().copied().zip(dimension.rows.iter().cloned()).collect(), body)
    }
}
