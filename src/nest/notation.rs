//! Schedules as text that a user can edit and pass back.
//!
//! ```text
//! schedule := item*
//! item     := "S" number | kind ["pack"] "(" row ("," "S" number ":" row)* ")" "{" schedule "}"
//! kind     := "for" | "tile" number | "unroll" number | "jam" number | "vector" count "x" lanes
//! ```
//!
//! A row is a sum of a statement's counters, such as `y + 2*t + 1`. The first row serves every statement
//! inside that has none of its own.

use super::{Cause, Loop, LoopKind, Nest, Refusal, Schedule, Statement, Tree};
use crate::affine::{Aff, Var};
use itertools::Itertools;

const MAX_NESTING: usize = 24;
const MAX_NUMBER: i64 = 1 << 16;
/// The most copies and lanes that one loop may ask for.
const MAX_COPIES: i64 = 32;

struct Parser<'a> {
    nest: &'a Nest,
    /// Last first.
    tokens: Vec<&'a str>,
}

impl Nest {
    pub fn schedule_text(&self, schedule: &[Tree]) -> String {
        let item = |tree: &Tree| {
            let outer = match tree {
                Tree::Statement(id) => return format!("S{id}"),
                Tree::Loop(outer) => outer,
            };
            let kind = match outer.kind {
                LoopKind::Plain => "for".to_owned(),
                LoopKind::Tile(size) => format!("tile {size}"),
                LoopKind::Unroll(count) => format!("unroll {count}"),
                LoopKind::Jam(count) => format!("jam {count}"),
                LoopKind::Vector { lanes, count } => format!("vector {count} x {lanes}"),
            };
            let rows = outer
                .rows
                .iter()
                .map(|(id, row)| (id, self.form_text(row, &self.statements[*id])))
                .collect_vec();
            let own = rows
                .iter()
                .filter(|(_, text)| *text != rows[0].1)
                .map(|(id, text)| format!(", S{id}: {text}"))
                .join("");
            format!(
                "{kind}{} ({}{own}) {{ {} }}",
                if outer.packs { " pack" } else { "" },
                rows[0].1,
                self.schedule_text(&outer.body)
            )
        };
        schedule.iter().map(item).join(" ")
    }

    pub fn parse_schedule(&self, text: &str) -> Result<Schedule, Refusal> {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut tokens = Vec::new();
        let mut rest = text.trim_start();
        while let Some(first) = rest.chars().next() {
            let end = if is_word(first) {
                rest.find(|c| !is_word(c)).unwrap_or(rest.len())
            } else {
                first.len_utf8()
            };
            tokens.push(&rest[..end]);
            rest = rest[end..].trim_start();
        }
        tokens.reverse();
        let mut parser = Parser { nest: self, tokens };
        let schedule = parser.schedule(0)?;
        if parser.tokens.is_empty() { Ok(schedule) } else { Err(parser.expected("a loop or a statement")) }
    }
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Refusal {
        let found = self.tokens.last().map_or("the end".to_owned(), |token| format!("`{token}`"));
        Cause::Schedule.because(format!("the schedule has {found} where {what} should be"))
    }

    fn accept(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), Refusal> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = read(self.tokens.last()?)?;
        self.tokens.pop().map(|_| value)
    }

    fn number(&mut self, least: i64, most: i64) -> Result<i64, Refusal> {
        let number = self.take(|token| token.parse().ok().filter(|number| (least..=most).contains(number)));
        number.ok_or_else(|| self.expected(&format!("a number from {least} to {most}")))
    }

    fn statement(&mut self) -> Option<usize> {
        let count = self.nest.statements.len();
        self.take(|token| token.strip_prefix('S')?.parse().ok().filter(|&id| id < count))
    }

    fn schedule(&mut self, nesting: usize) -> Result<Schedule, Refusal> {
        let mut trees = Schedule::new();
        loop {
            let kind = match self.statement() {
                Some(id) => {
                    trees.push(Tree::Statement(id));
                    continue;
                }
                None if nesting == MAX_NESTING => return Ok(trees),
                None if self.accept("for") => LoopKind::Plain,
                None if self.accept("tile") => LoopKind::Tile(self.number(1, MAX_NUMBER)?),
                None if self.accept("unroll") => LoopKind::Unroll(self.number(2, MAX_COPIES)?),
                None if self.accept("jam") => LoopKind::Jam(self.number(2, MAX_COPIES)?),
                None if self.accept("vector") => {
                    let count = self.number(1, MAX_COPIES)?;
                    self.expect("x")?;
                    LoopKind::Vector { count, lanes: self.number(2, MAX_COPIES)? }
                }
                None => return Ok(trees),
            };
            trees.push(Tree::Loop(self.rest_of_loop(kind, nesting)?));
        }
    }

    fn rest_of_loop(&mut self, kind: LoopKind, nesting: usize) -> Result<Loop, Refusal> {
        let packs = self.accept("pack");
        self.expect("(")?;
        let mut sums = vec![(None, self.sum()?)];
        while self.accept(",") {
            let id = self.statement().ok_or_else(|| self.expected("a statement"))?;
            self.expect(":")?;
            sums.push((Some(id), self.sum()?));
        }
        self.expect(")")?;
        self.expect("{")?;
        let body = Some(self.schedule(nesting + 1)?)
            .filter(|body| !body.is_empty())
            .ok_or_else(|| self.expected("a loop or a statement"))?;
        self.expect("}")?;
        let rows = body.iter().flat_map(Tree::statements).sorted().dedup().map(|id| {
            let (_, sum) = sums.iter().find(|(own, _)| *own == Some(id)).unwrap_or(&sums[0]);
            let row = self.row(sum, &self.nest.statements[id]);
            row.map(|row| (id, row))
                .map_err(|name| Cause::Schedule.because(format!("S{id} has no counter `{name}`")))
        });
        Ok(Loop { kind, rows: rows.try_collect()?, body, packs })
    }

    /// Multiples of names; the empty name stands for one.
    fn sum(&mut self) -> Result<Vec<(i64, &'a str)>, Refusal> {
        let (mut terms, mut sign) = (Vec::new(), if self.accept("-") { -1 } else { 1 });
        loop {
            let factor = self.number(0, MAX_NUMBER).ok();
            let name = match factor.is_none() || self.accept("*") {
                true => self
                    .take(|token| token.starts_with(char::is_alphabetic).then_some(token))
                    .ok_or_else(|| self.expected("a counter"))?,
                false => "",
            };
            terms.push((sign * factor.unwrap_or(1), name));
            sign = match () {
                _ if self.accept("+") => 1,
                _ if self.accept("-") => -1,
                _ => return Ok(terms),
            };
        }
    }

    fn row(&self, sum: &[(i64, &'a str)], statement: &Statement) -> Result<Aff, &'a str> {
        sum.iter().try_fold(Aff::default(), |row, &(factor, name)| {
            if name.is_empty() {
                return Ok(row + factor);
            }
            let mut loops = statement.loops.iter().map(|&index| &self.nest.loops[index]).enumerate();
            let (depth, source) = loops.find(|(_, source)| source.name == name).ok_or(name)?;
            Ok(row + Var::iter(depth) * if source.counts_down { -factor } else { factor })
        })
    }
}
