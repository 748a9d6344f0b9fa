//! Statements as straight-line code, with a copy for each lane, and the cells that the copies touch.

use super::code::{Cell, Code, Instance, Origin, PrivateHome, Run};
use super::innermost::uneven_level;
use super::registers::Use;
use super::{Lowered, Lowerer, Scope};
use crate::affine::{Aff, Poly, Var};
use crate::nest::{Access, LoopKind, Node, Refusal, Span, Tree, Ty};
use itertools::Itertools;
use std::rc::Rc;

/// Buffers start on cache lines.
pub const BUFFER_ALIGNMENT: u64 = 64;

/// A scalar's buffer, from where it comes to life.
#[derive(Clone)]
pub struct Private {
    array: usize,
    /// A cell's number, from a statement's iterators and the variables of the loops around the buffer.
    index: Aff,
}

/// An access in terms of variables and lanes.
pub struct Pattern {
    pub array: usize,
    pub offset: Poly,
    pub subscripts: Vec<Aff>,
    pub width: i64,
}

impl Pattern {
    /// The cell numbered `index` in a buffer.
    pub fn in_buffer(array: usize, index: Aff, ty: Ty) -> Pattern {
        Pattern {
            array,
            offset: &Poly::from(&index) * i128::from(ty.bytes),
            subscripts: vec![index],
            width: 1,
        }
    }

    /// The cell for one choice of lanes, running on along `vector` if there is one.
    pub fn cell(
        &self,
        access: &Access,
        origin: Origin,
        choice: &[(Var, i64)],
        vector: Option<(Var, u32)>,
    ) -> Rc<Cell> {
        let chosen = |var| choice.iter().find(|&&(lane, _)| lane == var).map(|&(_, value)| value);
        let stride = vector.map_or(Poly::default(), |(lane, _)| self.offset.coefficient(lane));
        let step = |subscript: &Aff| vector.map_or(0, |(lane, _)| subscript.coefficient(lane));
        Rc::new(Cell {
            array: self.array,
            ty: access.ty,
            offset: self.offset.substitute(|var| chosen(var).map(|value| i128::from(value).into())),
            lanes: vector.filter(|_| !stride.is_zero()).map_or(1, |(_, lanes)| lanes),
            stride,
            subscripts: self
                .subscripts
                .iter()
                .map(|s| (s.substitute(|var| chosen(var).map(Aff::from)), step(s)))
                .collect(),
            width: self.width,
            origin,
            source: access.source.filter(|_| self.array == access.array),
        })
    }
}

impl Scope<'_> {
    /// The lane variable and the length of the vectors here.
    pub fn vector(&self) -> Option<(Var, u32)> {
        self.levels.iter().enumerate().find_map(|(level, binding)| match binding.kind {
            LoopKind::Vector { lanes, .. } => Some((Var::Lane(level as u16), lanes as u32)),
            _ => None,
        })
    }

    /// Every combination of lanes over the levels that `keep` accepts, in the order in which they run.
    pub fn choices(&self, keep: impl Fn(LoopKind) -> bool) -> Vec<Vec<(Var, i64)>> {
        let levels = self.lanes().filter(|&(level, _)| keep(self.levels[level].kind));
        let options =
            levels.sorted_by_key(|&(level, _)| self.levels[level].kind.is_vector()).map(|(level, group)| {
                let step =
                    if let LoopKind::Vector { lanes, .. } = self.levels[level].kind { lanes } else { 1 };
                (0..group).step_by(step as usize).map(move |value| (Var::Lane(level as u16), value))
            });
        options.multi_cartesian_product().collect()
    }
}

impl<'a> Lowerer<'a> {
    /// Brings to life, around `body`, the scalars whose buffers belong to this sequence.
    pub(super) fn with_privates(
        &mut self,
        trees: &[Tree],
        scope: &Scope<'a>,
        body: impl FnOnce(&mut Self, &Scope<'a>) -> Result<Lowered, Refusal>,
    ) -> Result<Lowered, Refusal> {
        let (mut inside, mut sizes) = (scope.clone(), Vec::new());
        for buffer in self
            .buffers
            .iter()
            .filter(|b| b.depth == scope.levels.len() && trees.iter().any(|tree| tree.holds(b.user)))
        {
            let (mut index, mut cells) = (Aff::default(), 1);
            for (row, span) in &buffer.dimensions {
                let (first, count) = match *span {
                    Span::Fixed { first, count } => (first.into(), count),
                    Span::Level(level) => match &scope.levels[level] {
                        super::Binding { start, kind: LoopKind::Tile(size) } => (start * *size, *size),
                        binding => (binding.start.clone(), binding.kind.span()),
                    },
                };
                if count > 1 {
                    (index, cells) = (index * count + row - first, cells * count);
                }
            }
            inside.privates.push(Private { array: buffer.array, index });
            sizes.push((buffer.array, cells as u64));
        }
        let mut lowered = body(self, &inside)?;
        for (array, cells) in sizes {
            lowered = lowered.owning(array, cells);
        }
        Ok(lowered)
    }

    /// Neighbouring statements, each under the tests that it still needs.
    pub(super) fn statements(&mut self, alive: &[usize], scope: &Scope<'a>) -> Result<Lowered, Refusal> {
        let mut lowered = Lowered::default();
        let demands = self.demands(alive, scope, None);
        // Unrolled iterations must not be reordered, so they are written out only as one run.
        if let Some((level, _)) =
            scope.lanes().find(|&(level, _)| matches!(scope.levels[level].kind, LoopKind::Unroll(_)))
            && demands.iter().any(|(_, needs)| !needs.is_empty())
        {
            return self.roll(level, scope, |this, scope| this.statements(alive, scope));
        }
        for (needs, alike) in &demands.into_iter().chunk_by(|(_, needs)| needs.clone()) {
            let demands = alike.collect_vec();
            let (ids, tests) =
                (demands.iter().map(|&(id, _)| id).collect_vec(), scope.for_every_lane(&needs));
            let can_be_full = tests.is_empty() || !self.solver.is_empty(tests.iter().chain(&scope.facts));
            let full = can_be_full.then(|| self.run(&ids, &scope.knowing(tests.clone())));
            let partial = match uneven_level(&demands, scope) {
                Some(level) => self.roll(level, scope, |this, scope| this.statements(&ids, scope))?,
                None => Lowered::default(),
            };
            lowered.append(match full {
                Some(full) => full.if_else(tests, partial),
                None => partial,
            });
        }
        Ok(lowered)
    }

    pub(super) fn pattern(&self, (id, index): Origin, scope: &Scope) -> Option<Pattern> {
        let (access, iterators) = (&self.nest.statements[id].accesses[index], &self.placements[id].iterators);
        let iterator = |var| {
            if let Var::Iter(depth) = var {
                Some(scope.instantiate(&iterators[usize::from(depth)]))
            } else {
                None
            }
        };
        if let Some(private) = scope.privates.iter().find(|private| private.array == access.array) {
            return Some(Pattern::in_buffer(access.array, private.index.substitute(iterator), access.ty));
        }
        Some(Pattern {
            array: access.array,
            offset: access.offset.as_ref()?.substitute(|var| iterator(var).map(|form| (&form).into())),
            subscripts: access.subscripts.iter().map(|subscript| subscript.substitute(iterator)).collect(),
            width: access.width,
        })
    }

    fn run(&mut self, ids: &[usize], scope: &Scope) -> Lowered {
        let (nest, vector, facts) = (self.nest, scope.vector(), Rc::new(scope.facts.clone()));
        let (mut uses, mut instances) = (Vec::new(), Vec::new());
        for &id in ids {
            let statement = &nest.statements[id];
            for (index, access) in statement.accesses.iter().enumerate() {
                let is_unguarded = statement.operations.iter().any(|op| {
                    op.guard.is_none() && matches!(op.node, Node::Load(at) | Node::Store(at) if at == index)
                });
                let pattern =
                    self.panel_pattern((id, index), scope).or_else(|| self.pattern((id, index), scope));
                uses.push(Use::new((id, index), access, pattern, is_unguarded, facts.clone()));
            }
        }
        let is_serial = |kind| matches!(kind, LoopKind::Unroll(_));
        for (step, &id, lanes) in
            itertools::iproduct!(scope.choices(is_serial), ids, scope.choices(|kind| !is_serial(kind)))
        {
            let (choice, statement) = ([step, lanes].concat(), &nest.statements[id]);
            let chosen =
                |var| choice.iter().find(|&&(lane, _)| lane == var).map(|&(_, value)| Aff::from(value));
            let iterators = self.placements[id].iterators.iter().map(|iterator| {
                let iterator = scope.instantiate(iterator);
                (iterator.substitute(chosen), vector.map_or(0, |(lane, _)| iterator.coefficient(lane)))
            });
            let cells = uses.iter_mut().filter(|used| used.origin.0 == id).map(|used| {
                let cell = used.pattern.as_ref()?.cell(
                    &statement.accesses[used.origin.1],
                    used.origin,
                    &choice,
                    vector,
                );
                used.note(&cell);
                Some(cell)
            });
            let lanes = vector.map_or(1, |(_, lanes)| lanes);
            instances.push(Instance {
                statement: id,
                iterators: iterators.collect(),
                lanes,
                cells: cells.collect(),
            });
            self.operations += statement.operations.len();
        }
        let is_direct = uses
            .iter()
            .all(|used| used.pattern.is_some() || nest.arrays[used.array].home == crate::nest::Home::Errno);
        let is_unrolled = is_direct && scope.lanes().next().is_some();
        let apart = if is_unrolled { self.apart_pairs(&uses) } else { Vec::new() };
        Lowered { code: vec![Code::Run(Run { instances, is_unrolled, apart })], uses, scratch_bytes: 0 }
    }
}

impl Lowered {
    /// Gives a buffer of this many cells a home for the length of the code.
    pub fn owning(mut self, array: usize, cells: u64) -> Lowered {
        let (own, others): (Vec<Use>, Vec<Use>) = self.uses.into_iter().partition(|used| used.array == array);
        self.uses = others;
        let mut distinct: Vec<Rc<Cell>> = Vec::new();
        for cell in own.iter().flat_map(|used| &used.cells) {
            if !distinct.iter().any(|known| known.is_same(cell)) {
                distinct.push(cell.clone());
            }
        }
        let Some(ty) = distinct.first().map(|cell| cell.ty) else { return self };
        let is_fixed = distinct.iter().all(|cell| cell.offset.degree() == 0)
            && distinct.iter().tuple_combinations().all(|(a, b)| a.overlaps(b) == Some(false));
        let home = if is_fixed {
            PrivateHome::Registers(distinct)
        } else {
            PrivateHome::Scratch(self.scratch_bytes)
        };
        if !is_fixed {
            self.scratch_bytes += (cells * u64::from(ty.bytes)).next_multiple_of(BUFFER_ALIGNMENT);
        }
        self.code = vec![Code::Private { array, home, body: self.code }];
        self
    }
}
