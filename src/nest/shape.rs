//! Recovers subscripts from byte offsets: `8*n*i + 8*j - 8` becomes `[i][j - 1]` with strides `8*n` and `8`.
//!
//! Any split gives the right addresses. Dependences may compare subscripts one by one only if no row runs
//! into the next, which `Checks` proves or tests.

use super::{Home, Nest};
use crate::affine::{Aff, Poly, Solver, System};
use itertools::Itertools;
use num_integer::Integer;

/// A constant stride starts a dimension when it is this many times the next smaller one. Below that,
/// interleaved fields are likelier than rows, and the solver sees through them unaided.
const ROW_RATIO: i64 = 8;

/// One access while its offset is taken apart.
struct Split<'a> {
    domain: &'a System,
    bytes: i64,
    is_write: bool,
    subscripts: Vec<Aff>,
    rest: Poly,
}

impl Nest {
    /// Gives each access to memory its subscripts. Without `constant_rows`, rows of constant length stay
    /// flat: harder to plan for, but true without a test.
    pub fn find_shapes(&mut self, constant_rows: bool, solver: &Solver) {
        for array in 0..self.arrays.len() {
            if !matches!(self.arrays[array].home, Home::Memory(_)) {
                continue;
            }
            let (strides, subscripts) = self.shape(array, constant_rows, solver).unwrap_or_default();
            let unit = strides.last().and_then(Poly::as_constant).unwrap_or(1) as i64;
            let mut subscripts = subscripts.into_iter();
            let accesses = self.statements.iter_mut().flat_map(|statement| &mut statement.accesses);
            for access in accesses.filter(|access| access.array == array) {
                access.subscripts = subscripts.next().unwrap_or_default();
                access.width = i64::from(access.ty.bytes) / unit;
            }
            self.arrays[array].strides = strides;
        }
    }

    fn shape(
        &self,
        array: usize,
        constant_rows: bool,
        solver: &Solver,
    ) -> Option<(Vec<Poly>, Vec<Vec<Aff>>)> {
        let splits = self.accesses_to(array).map(|(id, access)| {
            let (domain, bytes) = (&self.statements[id].domain, i64::from(access.ty.bytes));
            Some(Split {
                domain,
                bytes,
                is_write: access.is_write,
                subscripts: Vec::new(),
                rest: access.offset.clone()?,
            })
        });
        let mut splits: Vec<Split> = splits.collect::<Option<_>>()?;
        let mut strides = Vec::new();
        while let Some(stride) = largest_symbolic_stride(&splits) {
            if strides.len() > 8 {
                return None;
            }
            for split in &mut splits {
                let (quotient, rest) = split.rest.divide(&stride, |a, b| a / b);
                split.subscripts.push(quotient.as_affine()?);
                split.rest = rest;
            }
            strides.push(stride);
        }
        // A term that every access has only moves the array.
        let first = splits.first()?.rest.split_invariant().0;
        let shared = first.partition(|monomial| monomial.len() > 1).0;
        let mut rests: Vec<Aff> =
            splits.iter().map(|s| (s.rest.clone() - &shared).as_affine()).collect::<Option<_>>()?;
        for stride in if constant_rows { constant_strides(&splits, &rests) } else { Vec::new() } {
            if split_constant_rows(&mut splits, &mut rests, stride, solver) {
                strides.push(i128::from(stride).into());
            }
        }
        let numbers = rests.iter().flat_map(|rest| rest.terms().map(|(_, c)| c).chain([rest.constant]));
        let unit = numbers
            .chain(splits.iter().map(|split| split.bytes))
            .fold(0, |gcd: i64, number| gcd.gcd(&number));
        strides.push(i128::from(unit).into());
        for (split, rest) in splits.iter_mut().zip(&rests) {
            split.subscripts.push(Poly::from(rest).map_coefficients(|c| c / i128::from(unit)).as_affine()?);
            borrow_rows(split, &strides, solver);
        }
        Some((strides, splits.into_iter().map(|split| split.subscripts).collect()))
    }
}

fn largest_symbolic_stride(splits: &[Split]) -> Option<Poly> {
    let candidates = splits.iter().flat_map(|split| {
        let iterators = split.rest.vars().filter(|var| !var.is_param()).unique().collect_vec();
        let count = iterators.len();
        iterators.into_iter().map(move |var| (split.rest.coefficient(var), count, split.is_write))
    });
    // Of `n*i + j` and the diagonal `(n+1)*i`, the first shows the row length. Against the shifted
    // `(n-1)*i + j`, the one that is written does.
    let (stride, ..) =
        candidates.filter(|(stride, ..)| stride.degree() > 0).max_by_key(|(stride, count, is_write)| {
            (stride.degree(), *count, *is_write, std::cmp::Reverse(stride.terms().len()))
        })?;
    let content = stride.content();
    let primitive = stride.map_coefficients(|c| c / content);
    let (lead, lead_coefficient) = primitive.leading();
    let terms = splits.iter().flat_map(|split| split.rest.terms());
    let multiples = terms.filter(|(monomial, _)| monomial.iter().filter(|var| var.is_param()).eq(lead));
    let common = multiples.fold(0, |gcd: i128, (_, coefficient)| gcd.gcd(&coefficient));
    Some(&primitive * if common % lead_coefficient == 0 { common / lead_coefficient } else { content.abs() })
}

/// Largest first.
fn constant_strides(splits: &[Split], rests: &[Aff]) -> Vec<i64> {
    let steps = rests.iter().flat_map(Aff::terms).filter(|(var, _)| !var.is_param()).map(|(_, c)| c.abs());
    let (mut last, mut strides) = (splits.iter().map(|split| split.bytes).max().unwrap_or(1), Vec::new());
    for step in steps.sorted() {
        if step >= ROW_RATIO * last {
            strides.insert(0, step);
            last = step;
        }
    }
    strides
}

/// Splits off a dimension of this stride, unless the rest is known to run past it.
fn split_constant_rows(splits: &mut [Split], rests: &mut [Aff], stride: i64, solver: &Solver) -> bool {
    let nearest = |number: i64| (number + stride / 2).div_euclid(stride);
    let (mut rows, mut ends) = (Vec::new(), Vec::new());
    for (split, rest) in splits.iter().zip(&*rests) {
        let mut row = rest.terms().fold(Aff::default(), |row, (var, c)| row + var * nearest(c));
        let range = solver.range(split.domain, &(rest - &row * stride)).unwrap_or_default();
        row.constant = range.min.or(range.max).map_or(nearest(rest.constant), |end| end.div_euclid(stride));
        let known = [range.min, range.max.map(|max| max + split.bytes)].into_iter().flatten();
        ends.extend(known.map(|end| end - row.constant * stride));
        rows.push(row);
    }
    if ends.into_iter().minmax().into_option().is_some_and(|(first, end)| end - first > stride) {
        return false;
    }
    for ((split, rest), row) in splits.iter_mut().zip(rests).zip(rows) {
        rest.add_multiple(-stride, &row);
        split.subscripts.push(row);
    }
    true
}

/// Division reads `[i][n - 1]` as `[i + 1][-1]`, and `[i][j - n]` as `[i - 1][j]`. This takes it back.
fn borrow_rows(split: &mut Split, strides: &[Poly], solver: &Solver) {
    for inner in (1..strides.len()).rev() {
        let (length, remainder) = strides[inner - 1].divide(&strides[inner], |a, b| a / b);
        let Some(length) =
            length.as_affine().filter(|length| remainder.is_zero() && length.as_constant().is_none())
        else {
            continue;
        };
        let position = &split.subscripts[inner];
        let outside = [(1, position.negated()), (-1, position - &length)];
        if let Some((rows, _)) =
            outside.iter().find(|(_, is_outside)| solver.implies(split.domain, is_outside))
        {
            split.subscripts[inner].add_multiple(*rows, &length);
            split.subscripts[inner - 1].constant -= rows;
        }
    }
}
