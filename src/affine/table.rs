//! Fourier-Motzkin elimination on a dense table, tightened to integers.
//!
//! Whatever goes wrong (overflow, too many rows) drops a constraint. The table then describes more
//! points than it should, so "empty" is always a proof, and `exact` says when the converse holds.

use super::{Aff, System, Var};
use itertools::Itertools;
use num_integer::Integer;
use smallvec::SmallVec;

/// Bounds the cost of one elimination; real nests stay below a tenth of it.
const MAX_ROWS: usize = 400;

/// The constraints contradict each other.
pub struct Contradiction;

#[derive(Clone, Copy)]
struct RowInfo {
    /// Linear in the coefficients, so parallel rows have equal keys and opposite rows opposite ones.
    key: i64,
    is_equality: bool,
}

#[derive(Default)]
pub struct Table {
    vars: Vec<Var>,
    /// Each row holds one coefficient per variable, then the constant.
    cells: Vec<i64>,
    rows: Vec<RowInfo>,
    spare: (Vec<i64>, Vec<RowInfo>),
    /// Whether every integer point of the table extends to one of the original system.
    pub exact: bool,
    /// Rows handled since `load`.
    pub work: u64,
}

impl Table {
    pub fn load(&mut self, constraints: &[&Aff]) -> Result<(), Contradiction> {
        self.vars.clear();
        for var in constraints.iter().flat_map(|form| form.vars()) {
            if !self.vars.contains(&var) {
                self.vars.push(var);
            }
        }
        self.cells.clear();
        self.rows.clear();
        (self.exact, self.work) = (true, 0);
        for form in constraints {
            let start = self.cells.len();
            self.cells.resize(start + self.vars.len(), 0);
            for (var, coefficient) in form.terms() {
                let column = self.vars.iter().position(|&own| own == var).unwrap_or_default();
                self.cells[start + column] = coefficient;
            }
            self.cells.push(form.constant);
            self.admit_last()?;
        }
        Ok(())
    }

    pub fn constraints(&self) -> System {
        let form = |row: &[i64]| {
            let mut form = Aff::from(row[self.vars.len()]);
            self.vars.iter().zip(row).for_each(|(&var, &coefficient)| form.add_term(var, coefficient));
            form
        };
        self.cells.chunks_exact(self.vars.len() + 1).map(form).collect()
    }

    pub fn eliminate_all_but(&mut self, keep: impl Fn(Var) -> bool) -> Result<(), Contradiction> {
        let mut columns: SmallVec<[usize; 24]> =
            (0..self.vars.len()).filter(|&c| !keep(self.vars[c])).collect();
        while !self.rows.is_empty() {
            let Some(best) = self.easiest(&columns) else { break };
            self.eliminate(columns.swap_remove(best))?;
        }
        Ok(())
    }

    /// The position of the first column that is least difficult.
    fn easiest(&self, columns: &[usize]) -> Option<usize> {
        let difficulties = columns.iter().map(|&column| self.difficulty(column));
        difficulties.take_while_inclusive(|&difficulty| difficulty > (false, 0)).position_min()
    }

    /// Exact eliminations go first, and among them those that make the fewest rows.
    fn difficulty(&self, column: usize) -> (bool, usize) {
        let (mut counts, mut units) = ([0; 2], [true; 2]);
        for (&coefficient, row) in self.cells[column..].iter().step_by(self.vars.len() + 1).zip(&self.rows) {
            if row.is_equality && coefficient.abs() == 1 {
                return (false, 0);
            }
            if coefficient != 0 {
                let side = usize::from(coefficient < 0);
                counts[side] += 1;
                units[side] &= coefficient.abs() == 1;
            }
        }
        (units == [false; 2], counts[0] * counts[1])
    }

    fn eliminate(&mut self, column: usize) -> Result<(), Contradiction> {
        let width = self.vars.len() + 1;
        let (mut cells, mut rows) = std::mem::take(&mut self.spare);
        std::mem::swap(&mut cells, &mut self.cells);
        std::mem::swap(&mut rows, &mut self.rows);
        self.cells.clear();
        self.rows.clear();
        let mut involved = SmallVec::<[(&[i64], bool); 16]>::new();
        for (row, &info) in cells.chunks_exact(width).zip(&rows) {
            if row[column] == 0 {
                self.cells.extend_from_slice(row);
                self.rows.push(info);
            } else {
                involved.push((row, info.is_equality));
            }
        }
        self.work += rows.len() as u64;
        let equalities = involved.iter().filter(|&&(_, is_equality)| is_equality);
        let outcome = match equalities.map(|&(row, _)| row).min_by_key(|row| row[column].abs()) {
            Some(pivot) => {
                self.exact &= pivot[column].abs() == 1;
                involved.iter().try_for_each(|(row, _)| {
                    self.combine(row, pivot[column].abs(), pivot, -row[column] * pivot[column].signum())
                })
            }
            None => involved.iter().filter(|(row, _)| row[column] > 0).try_for_each(|(lower, _)| {
                involved.iter().filter(|(row, _)| row[column] < 0).try_for_each(|(upper, _)| {
                    self.exact &= lower[column] == 1 || upper[column] == -1;
                    self.combine(lower, -upper[column], upper, lower[column])
                })
            }),
        };
        drop(involved);
        self.spare = (cells, rows);
        outcome
    }

    fn combine(&mut self, a: &[i64], times_a: i64, b: &[i64], times_b: i64) -> Result<(), Contradiction> {
        let (start, mut fits) = (self.cells.len(), self.rows.len() < MAX_ROWS);
        self.cells.extend(a.iter().zip(b).map(|(&x, &y)| {
            let sum = i128::from(x) * i128::from(times_a) + i128::from(y) * i128::from(times_b);
            fits &= sum.abs() < 1 << 61;
            sum as i64
        }));
        if fits {
            return self.admit_last();
        }
        self.cells.truncate(start);
        self.exact = false;
        Ok(())
    }

    /// Reduces the row just appended, and keeps it only if it says something new.
    fn admit_last(&mut self) -> Result<(), Contradiction> {
        self.work += 1;
        let (last, start) = (self.vars.len(), self.rows.len() * (self.vars.len() + 1));
        let (earlier, row) = self.cells.split_at_mut(start);
        let has_unit = row[..last].iter().any(|coefficient| coefficient.abs() == 1);
        let gcd = if has_unit { 1 } else { row[..last].iter().fold(0, |gcd: i64, c| gcd.gcd(c)) };
        if gcd == 0 {
            let holds = row[last] >= 0;
            self.cells.truncate(start);
            return if holds { Ok(()) } else { Err(Contradiction) };
        }
        if gcd > 1 {
            row.iter_mut().for_each(|cell| *cell = cell.div_euclid(gcd));
        }
        let key = row[..last].iter().fold(0i64, |key, &c| key.wrapping_mul(0x9e37_79b9).wrapping_add(c));
        let (mut parallel, mut is_equality) = (None, false);
        for (index, info) in self.rows.iter_mut().enumerate() {
            let other = || &earlier[index * (last + 1)..][..=last];
            if info.key == key && other()[..last] == row[..last] {
                parallel = Some(index);
            } else if info.key == key.wrapping_neg()
                && other().iter().zip(&row[..last]).all(|(&x, &y)| x == -y)
            {
                match other()[last].saturating_add(row[last]) {
                    ..0 => return Err(Contradiction),
                    0 => (info.is_equality, is_equality) = (true, true),
                    _ => {}
                }
            }
        }
        match parallel {
            Some(index) => {
                let constant = &mut earlier[index * (last + 1) + last];
                *constant = row[last].min(*constant);
                self.rows[index].is_equality |= is_equality;
                self.cells.truncate(start);
            }
            None => self.rows.push(RowInfo { key, is_equality }),
        }
        Ok(())
    }
}
