//! Keeps cells in registers for the length of a run of unrolled statements.
//!
//! A cell is loaded once, and stored after its last write. Where lanes lie a row apart and the run touches
//! as many neighbouring cells as there are lanes, the square is moved row by row and transposed in registers.
//! What one lane reads from its neighbour, as on a wavefront, is handed over in registers too.

use super::{Emitter, Slot};
use crate::affine::Poly;
use crate::ir::{Op, Value};
use crate::lower::{Cell, Run};
use crate::nest::{Class, Node};
use itertools::Itertools;
use std::rc::Rc;

struct Entry {
    cell: Rc<Cell>,
    value: Value,
    /// `Some` if memory is behind: for the lanes of a mask, or for all.
    unwritten: Option<Option<Value>>,
}

pub struct Cache<'r> {
    run: &'r Run,
    entries: Vec<Entry>,
    /// The cells that the run reads without a guard, and the ones that it has yet to write.
    reads: Vec<&'r Rc<Cell>>,
    writes: Vec<&'r Rc<Cell>>,
}

impl<'r> Cache<'r> {
    pub fn new(run: &'r Run, emitter: &Emitter) -> Cache<'r> {
        let mut cache = Cache { run, entries: Vec::new(), reads: Vec::new(), writes: Vec::new() };
        for instance in run.instances.iter().filter(|_| run.is_unrolled) {
            for operation in &emitter.lifted.nest.statements[instance.statement].operations {
                match operation.node {
                    Node::Load(access) if operation.guard.is_none() => {
                        cache.reads.extend(&instance.cells[access])
                    }
                    Node::Store(access) => cache.writes.extend(&instance.cells[access]),
                    _ => {}
                }
            }
        }
        cache
    }

    fn find(&self, cell: &Cell) -> Option<usize> {
        self.entries.iter().position(|entry| entry.cell.is_same(cell))
    }

    /// For each lane of a cell, a vector that has its value, and in which lane.
    fn find_lanes(&self, cell: &Cell) -> Vec<Option<(Value, u32)>> {
        let near =
            self.entries.iter().filter_map(|entry| Some((entry.value, cell.lanes_after(&entry.cell)?)));
        let near = near.collect_vec();
        let source = |lane: u32| {
            near.iter().find_map(|&(vector, shift)| {
                lane.checked_add_signed(shift).filter(|&theirs| theirs < cell.lanes).map(|at| (vector, at))
            })
        };
        (0..cell.lanes).map(source).collect()
    }
}

/// The cells of `pool` that make a square with `cell`, in the order of their addresses.
fn square<'c>(cell: &Cell, pool: impl Iterator<Item = &'c Rc<Cell>>) -> Option<Vec<Rc<Cell>>> {
    let is_alike = |other: &&Rc<Cell>| {
        (other.array, other.ty, other.lanes, &other.stride) == (cell.array, cell.ty, cell.lanes, &cell.stride)
    };
    let placed = pool
        .filter(is_alike)
        .filter_map(|other| Some((other.offset.offset_from(&cell.offset)?, other)))
        .collect_vec();
    let at = |step: i128| {
        placed
            .iter()
            .find(|(gap, _)| *gap == step * i128::from(cell.ty.bytes))
            .map(|&(_, other)| other.clone())
    };
    let lanes = i128::from(cell.lanes);
    (1 - lanes..=0).rev().find_map(|first| (first..first + lanes).map(at).collect())
}

fn is_strided(cell: &Cell) -> bool {
    cell.lanes > 1
        && cell.lanes.is_power_of_two()
        && cell.direction().is_none()
        && matches!(cell.ty.class, Class::Int | Class::Float)
}

/// One lane of a square, as a cell whose own lanes are adjacent.
fn row(first: &Cell, lane: u32) -> Cell {
    Cell { lanes: first.lanes, stride: Poly::from(i128::from(first.ty.bytes)), ..first.lane(lane) }
}

impl Emitter<'_> {
    fn held_at(&self, cell: &Cell) -> Option<usize> {
        self.held.iter().position(|held| held.is_same(cell))
    }

    pub(super) fn load(&mut self, cache: &mut Cache, cell: &Rc<Cell>, guard: Option<Value>) -> Value {
        if let Some(position) = self.held_at(cell) {
            return self.slots[&Slot::Cell(position)];
        }
        if let Some(found) = cache.find(cell) {
            return cache.entries[found].value;
        }
        if guard.is_none()
            && is_strided(cell)
            && let Some(value) = self.handed_over(cache, cell)
        {
            cache.entries.push(Entry { cell: cell.clone(), value, unwritten: None });
            return value;
        }
        let run = cache.run;
        let unread = cache
            .reads
            .iter()
            .copied()
            .filter(|other| cache.find(other).is_none() && self.held_at(other).is_none());
        let group = (guard.is_none() && is_strided(cell))
            .then(|| square(cell, unread))
            .flatten()
            .unwrap_or(vec![cell.clone()]);
        self.write_back(cache, |other| group.iter().any(|cell| run.may_overlap(cell, other)));
        let values = match &group[..] {
            [_] => vec![self.read(cell, guard)],
            _ => {
                let rows = (0..cell.lanes).map(|lane| self.read(&row(&group[0], lane), None)).collect();
                self.transposed(rows)
            }
        };
        let wanted = values[group.iter().position(|own| own.is_same(cell)).unwrap_or(0)];
        if run.is_unrolled && guard.is_none() {
            cache.entries.extend(group.into_iter().zip(values).map(|(cell, value)| Entry {
                cell,
                value,
                unwritten: None,
            }));
        }
        wanted
    }

    /// A cell that other vectors hold, but for at most one lane.
    fn handed_over(&mut self, cache: &mut Cache, cell: &Cell) -> Option<Value> {
        let found = cache.find_lanes(cell);
        found.iter().filter(|lane| lane.is_none()).at_most_one().ok()?;
        let lanes = (0..).zip(found).map(|(lane, found)| match found {
            Some((vector, theirs)) => self.builder.extract(vector, theirs),
            None => self.load(cache, &cell.lane(lane).into(), None),
        });
        let lanes = lanes.collect_vec();
        Some(self.builder.gather(&lanes))
    }

    pub(super) fn store(&mut self, cache: &mut Cache, cell: &Rc<Cell>, value: Value, guard: Option<Value>) {
        // Lanes that share a cell pass the legality check only in code that never runs.
        let fitted =
            |value| if cell.lanes == 1 { self.lane_of(value, 0) } else { self.spread(value, cell.lanes) };
        let (value, guard) = (fitted(value), guard.map(fitted));
        let merged = |this: &Self, old| guard.map_or(value, |guard| this.builder.select(guard, value, old));
        let either = |this: &Self, earlier: Value| guard.map(|guard| this.binary(Op::Or, earlier, guard));
        if let Some(position) = self.held_at(cell) {
            self.slots.insert(Slot::Cell(position), merged(self, self.slots[&Slot::Cell(position)]));
            if let Some(&earlier) = self.slots.get(&Slot::Written(position)) {
                let all = || self.spread(self.module.int_type(1).constant(1), cell.lanes);
                self.slots.insert(Slot::Written(position), either(self, earlier).unwrap_or_else(all));
            }
            return;
        }
        let run = cache.run;
        let is_rival = |other: &Cell| !other.is_same(cell) && run.may_overlap(cell, other);
        self.write_back(cache, is_rival);
        cache.entries.retain(|entry| !is_rival(&entry.cell));
        if let Some(own) = cache.writes.iter().position(|other| other.is_same(cell)) {
            cache.writes.remove(own);
        }
        let entry = match cache.find(cell).map(|found| cache.entries.remove(found)) {
            Some(old) => {
                let unwritten =
                    old.unwritten.map_or(guard, |earlier| earlier.and_then(|earlier| either(self, earlier)));
                Entry { cell: cell.clone(), value: merged(self, old.value), unwritten: Some(unwritten) }
            }
            None if guard.is_none() && run.is_unrolled => {
                Entry { cell: cell.clone(), value, unwritten: Some(None) }
            }
            None => return self.write(cell, value, guard),
        };
        cache.entries.push(entry);
        if !is_strided(cell) && !cache.writes.iter().any(|later| later.is_same(cell)) {
            self.write_back(cache, |other| other.is_same(cell));
        }
    }

    /// Brings memory up to date for the cells that `is_due` picks.
    pub(super) fn write_back(&mut self, cache: &mut Cache, is_due: impl Fn(&Cell) -> bool) {
        for index in 0..cache.entries.len() {
            let Entry { cell, value, unwritten } = &cache.entries[index];
            let Some(mask) = unwritten.filter(|_| is_due(cell)) else { continue };
            let whole =
                cache.entries.iter().filter(|entry| entry.unwritten == Some(None)).map(|entry| &entry.cell);
            let Some(group) = (mask.is_none() && is_strided(cell)).then(|| square(cell, whole)).flatten()
            else {
                self.write(cell, *value, mask);
                cache.entries[index].unwritten = None;
                continue;
            };
            let members = group.iter().filter_map(|cell| cache.find(cell)).collect_vec();
            let rows = self.transposed(members.iter().map(|&member| cache.entries[member].value).collect());
            (0..).zip(rows).for_each(|(lane, values)| self.write(&row(&group[0], lane), values, None));
            members.into_iter().for_each(|member| cache.entries[member].unwritten = None);
        }
    }

    /// Swaps the off-diagonal blocks of each size in turn.
    fn transposed(&self, mut rows: Vec<Value>) -> Vec<Value> {
        let lanes = rows.len() as u32;
        for block in (0..lanes.ilog2()).rev().map(|power| 1 << power) {
            for upper in (0..lanes).filter(|row| row & block == 0) {
                let (a, b) = (rows[upper as usize], rows[(upper + block) as usize]);
                let pick = |shift: u32| {
                    (0..lanes)
                        .map(move |lane| shift + if lane & block == 0 { lane } else { lanes + lane - block })
                };
                rows[upper as usize] = self.builder.shuffle(a, b, pick(0));
                rows[(upper + block) as usize] = self.builder.shuffle(a, b, pick(block));
            }
        }
        rows
    }
}
