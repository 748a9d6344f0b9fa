//! Walks a program's control flow on given arguments, without its data, to learn which bytes it may touch
//! and whether it is defined and brief. Both sides of a test on data count as taken.

use super::program::*;
use std::ops::Range;

/// The most iterations of one loop. More means that its counter has missed its bound.
const MAX_TRIPS: usize = 600;

/// The fuel for an iteration that has to be walked, where any other takes 1.
const WALKED_FUEL: usize = 6;

pub struct Footprint {
    /// For each array, the bytes from the first to the last that may be touched, relative to its base.
    pub bytes: [Option<Range<i64>>; ARRAYS],
    /// Whether a `memcpy` runs, which arrays that overlap would make undefined.
    pub needs_disjoint_arrays: bool,
}

/// The integer arguments of one call.
#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    pub parameters: [i64; PARAMETERS],
    /// Whether `Statement::Publish` overwrites the first size.
    pub publishes_size: bool,
}

/// `None` if the call is undefined, aborts, or runs out of fuel.
pub fn footprint(program: &Program, arguments: Arguments, fuel: usize) -> Option<Footprint> {
    let footprint = Footprint { bytes: Default::default(), needs_disjoint_arrays: false };
    let mut walk =
        Walk { program, arguments, counters: vec![], affine: vec![], fuel, uncertain: false, footprint };
    match walk.statements(&program.body, false) {
        Err(Stop::Unusable) => None,
        _ => Some(walk.footprint),
    }
}

enum Stop {
    Break,
    Return,
    Unusable,
}

fn require(usable: bool) -> Result<(), Stop> {
    if usable { Ok(()) } else { Err(Stop::Unusable) }
}

struct Walk<'a> {
    program: &'a Program,
    arguments: Arguments,
    /// By loop id: the counter, and whether the body is affine in it.
    counters: Vec<i64>,
    affine: Vec<Option<bool>>,
    fuel: usize,
    /// Whether data has had a say in which statements run, other than by ending the call.
    uncertain: bool,
    footprint: Footprint,
}

impl Walk<'_> {
    fn index(&self, index: &Index) -> Result<i64, Stop> {
        Ok(match index {
            Index::Constant(value) => *value,
            Index::Parameter(parameter) => self.arguments.parameters[parameter.slot()],
            Index::Counter(id) => self.counters.get(*id).copied().unwrap_or(0),
            Index::Lookup(position) => table_entry(self.index(position)?),
            Index::LowByte(inner) => self.index(inner)? & 0xff,
            Index::Binary(operator, left, right) => {
                let (left, right) = (self.index(left)?, self.index(right)?);
                match operator {
                    Operator::Add => left + right,
                    Operator::Subtract => left - right,
                    Operator::Multiply => left * right,
                    Operator::Divide => left.checked_div(right).ok_or(Stop::Unusable)?,
                    Operator::Remainder => left % right,
                    Operator::Min => left.min(right),
                    Operator::Max => left.max(right),
                }
            }
        })
    }

    fn touch(&mut self, access: &Access, count: i64) -> Result<(), Stop> {
        let array = &self.program.arrays[access.array];
        // `Array::offset`, without building its tree for every access.
        let mut offset = 0;
        for (scale, subscript) in [&array.unit, &array.row].into_iter().zip(access.subscripts.iter().rev()) {
            offset += self.index(subscript)? * self.index(scale)?;
        }
        if let [plane, _, _] = &access.subscripts[..] {
            offset += self.index(plane)? * self.index(&array.height)? * self.index(&array.row)?;
        }
        require(count >= 0 && (offset >= 0 || !self.program.style.unsigned_offsets))?;
        let start = offset * array.element.bytes();
        let end = start + count * self.program.accessed_type(access).bytes();
        require(array.home == Home::Argument || (-OWN_BYTES / 2 <= start && end <= OWN_BYTES / 2))?;
        let ring = Some(&self.program.ring).filter(|ring| ring.contains(&access.array));
        for &id in ring.into_iter().flatten().chain([&access.array]) {
            let known = self.footprint.bytes[id].get_or_insert(start..end);
            *known = known.start.min(start)..known.end.max(end);
        }
        Ok(())
    }

    fn value(&mut self, value: &Value) -> Result<(), Stop> {
        match value {
            Value::Load(access) => self.touch(access, 1),
            Value::Index(index) => self.index(index).map(drop),
            _ => value.operands().into_iter().try_for_each(|operand| self.value(operand)),
        }
    }

    /// `None` where the data decides.
    fn condition(&mut self, condition: &Condition) -> Result<Option<bool>, Stop> {
        match condition {
            Condition::Below(access, _) => self.touch(access, 1).map(|()| None),
            Condition::Indices(comparison, left, right) => {
                let (left, right) = (self.index(left)?, self.index(right)?);
                Ok(Some(match comparison {
                    Comparison::Less => left < right,
                    Comparison::Equal => left == right,
                    Comparison::NotEqual => left != right,
                    Comparison::NotBelow => left as u64 >= right as u64,
                }))
            }
        }
    }

    fn statements(&mut self, statements: &[Statement], in_loop: bool) -> Result<(), Stop> {
        statements.iter().try_for_each(|statement| self.statement(statement, in_loop))
    }

    fn statement(&mut self, statement: &Statement, in_loop: bool) -> Result<(), Stop> {
        match statement {
            Statement::Store(to, value) => self.value(value).and_then(|()| self.touch(to, 1)),
            Statement::Assign(_, value) => self.value(value),
            Statement::Observe(index) => self.index(index).map(drop),
            Statement::Loop(repeat) => match self.repeat(repeat) {
                Err(Stop::Break) => Ok(()),
                other => other,
            },
            Statement::If(condition, then, otherwise) => match self.condition(condition)? {
                Some(holds) => self.statements(if holds { then } else { otherwise }, in_loop),
                None => [then, otherwise].into_iter().try_for_each(|side| {
                    self.uncertain = true;
                    self.statements(side, in_loop)
                }),
            },
            Statement::ExitIf(condition, exit) => match (self.condition(condition)?, exit) {
                (Some(false), _) | (None, Exit::Return) => Ok(()),
                (_, Exit::Abort) => Err(Stop::Unusable),
                (Some(true), Exit::Return) if !self.uncertain => Err(Stop::Return),
                (Some(true), Exit::Break) if !self.uncertain && in_loop => Err(Stop::Break),
                _ => {
                    self.uncertain = true;
                    Ok(())
                }
            },
            Statement::Block { to, from, count } => {
                self.footprint.needs_disjoint_arrays |=
                    from.as_ref().is_some_and(|from| from.array != to.array);
                let count = self.index(count)?;
                from.iter().chain([to]).try_for_each(|access| self.touch(access, count))
            }
            Statement::Publish(index) => {
                let size = self.index(index)?;
                if self.arguments.publishes_size {
                    require(!self.uncertain)?;
                    self.arguments.parameters[Parameter::Size(0).slot()] = size;
                }
                Ok(())
            }
        }
    }

    fn repeat(&mut self, repeat: &Loop) -> Result<(), Stop> {
        let origin = if repeat.shifted { self.arguments.parameters[Parameter::Origin.slot()] } else { 0 };
        let wrap = |value: i128| repeat.counter.wrap(value, repeat.signed);
        let bound = |walk: &Self, index| Ok(wrap(i128::from(walk.index(index)?) + i128::from(origin)));
        let continues = |test, counter: i128, end: i128| match test {
            Test::Exclusive => (end - counter).signum() == repeat.step.signum().into(),
            Test::Inclusive => (counter - end).signum() != repeat.step.signum().into(),
            Test::NotEqual => counter != end,
        };
        // An affine body reaches furthest in its extreme iterations, so only those are walked.
        let affine = self.is_affine(repeat);
        let mut extremes: Option<[i64; 2]> = None;

        let (mut counter, mut end) = (bound(self, &repeat.start)?, bound(self, &repeat.end)?);
        let mut running = repeat.entry_test().is_none_or(|test| continues(test, counter, end));
        let mut trips = 0;
        while running {
            trips += 1;
            require(trips <= MAX_TRIPS)?;
            self.fuel = self.fuel.checked_sub(if affine { 1 } else { WALKED_FUEL }).ok_or(Stop::Unusable)?;
            let seen = self.program.style.index.wrap(wrap(counter - i128::from(origin)), true) as i64;
            require(seen.unsigned_abs() <= MAX_TRIPS as u64)?;
            if affine {
                extremes = Some(extremes.map_or([seen; 2], |[low, high]| [low.min(seen), high.max(seen)]));
            } else {
                self.iteration(repeat, seen)?;
                end = bound(self, &repeat.end)?;
            }
            let next = counter + i128::from(repeat.step);
            counter = wrap(next);
            require(repeat.may_wrap || counter == next)?;
            running = continues(repeat.test, counter, end);
        }
        extremes.into_iter().flatten().try_for_each(|seen| self.iteration(repeat, seen))
    }

    fn is_affine(&mut self, repeat: &Loop) -> bool {
        let loops = self.counters.len().max(repeat.id + 1);
        self.counters.resize(loops, 0);
        self.affine.resize(loops, None);
        let decide = || repeat.body.iter().all(|statement| statement.affine_accesses(repeat.id).is_some());
        *self.affine[repeat.id].get_or_insert_with(decide)
    }

    fn iteration(&mut self, repeat: &Loop, counter: i64) -> Result<(), Stop> {
        self.counters[repeat.id] = counter;
        self.statements(&repeat.body, true)
    }
}
