//! The outlines of generated programs: the families of nests that numeric code is made of.

use super::generate::Generator;
use super::program::Statement::{Assign, Store};
use super::program::Value::{Load, Scalar};
use super::program::{Access, Comparison, Condition, Index, Operator, Statement, Value};
use std::slice;

type Body<'a> = &'a mut dyn FnMut(&mut Generator, &[Index]) -> Vec<Statement>;

impl Generator {
    /// One motif or a few, which then tend to share arrays.
    pub fn motifs(&mut self) -> Vec<Statement> {
        let motifs: [fn(&mut Generator) -> Vec<Statement>; 17] = [
            Self::grand_total,
            Self::contraction_in_memory,
            Self::contraction_in_memory,
            Self::contraction_in_scalar,
            Self::contraction_in_scalar,
            Self::stencil,
            Self::stencil,
            Self::taking_turns,
            Self::table,
            Self::factorisation,
            Self::chain,
            Self::recurrence,
            Self::through_scratch_row,
            Self::intervals,
            Self::scatter,
            Self::padded_window,
            |g| vec![g.free_form()],
        ];
        (0..self.pick(&[1, 1, 1, 1, 1, 2])).flat_map(|_| self.pick(&motifs)(self)).collect()
    }

    fn any_sizes(&mut self, counts: &[usize]) -> Vec<usize> {
        (0..self.pick(counts)).map(|_| self.any_size()).collect()
    }

    /// A perfect nest, sometimes triangular, that keeps `margin` away from both ends of each size.
    fn nest(&mut self, sizes: &[usize], margin: i64, body: Body) -> Vec<Statement> {
        self.nest_within(&[], sizes, margin, body)
    }

    fn nest_within(&mut self, outer: &[Index], sizes: &[usize], margin: i64, body: Body) -> Vec<Statement> {
        let Some((&size, inner)) = sizes.split_first() else { return body(self, outer) };
        let (mut low, mut high) = (Index::from(margin), self.size(size) - margin);
        let diagonal = self.any_counter();
        if margin == 0 && !self.scope.is_empty() && self.extent(&diagonal) == size && self.chance(35) {
            let bound = if self.chance(50) { &mut low } else { &mut high };
            *bound = diagonal + self.pick(&[0, 1]);
        }
        vec![
            self.between(size, low, high, |g, i| g.nest_within(&[outer, &[i]].concat(), inner, margin, body)),
        ]
    }

    /// The two operands of a product, each indexed by some of the output's counters and by the summed ones.
    fn factors(&mut self, kept: &[Index], summed: &[Index]) -> [Value; 2] {
        let (left, right) = kept.split_at(kept.len().div_ceil(2));
        let window = self.chance(15);
        [(left, window), (right, false)].map(|(kept, window)| {
            let mut counters = self.shuffled([kept, summed].concat());
            counters.truncate(3);
            if window {
                counters =
                    kept.iter().zip(summed.iter().cycle()).map(|(i, k)| i.clone() + k.clone()).collect();
            }
            Load(self.cell(&counters, 10))
        })
    }

    /// `c[i][j] += a[i][k] * b[k][j]`, in any order of loops.
    fn contraction_in_memory(&mut self) -> Vec<Statement> {
        let sizes = self.any_sizes(&[2, 2, 3, 3, 3, 3, 4]);
        self.nest(&sizes, 0, &mut |g, counters| {
            let counters = g.shuffled(counters.to_vec());
            let (kept, summed) = counters.split_at(counters.len() - 1);
            let total = g.cell(kept, 15);
            let factors = g.factors(kept, summed);
            vec![Store(total.clone(), g.accumulate(Load(total), factors))]
        })
    }

    /// `s = 0; for k { s += a[i][k] * b[k][j] }; c[i][j] = f(s)`, or the same with `c[i][j]` for `s`.
    fn contraction_in_scalar(&mut self) -> Vec<Statement> {
        let (kept, summed) = (self.any_sizes(&[1, 2, 2]), self.any_sizes(&[1, 1, 1, 1, 2]));
        self.nest(&kept, 0, &mut |g, kept| {
            let result = g.cell(kept, 15);
            let first = if g.chance(60) { Value::Constant(0) } else { g.combine(vec![Load(result.clone())]) };
            let total = if g.chance(75) { Scalar(g.any_scalar()) } else { Load(result.clone()) };
            let mut body = vec![assign(&total, first)];
            let mut totals = vec![total];
            if g.chance(20) {
                totals.push(Scalar(g.any_scalar()));
                body.push(assign(&totals[1], g.constant()));
            }
            body.extend(g.nest(&summed, 0, &mut |g, summed| {
                let add_term = |total: &Value| {
                    let factors = g.factors(kept, summed);
                    assign(total, g.accumulate(total.clone(), factors))
                };
                totals.iter().map(add_term).collect()
            }));
            body.push(Store(result, g.combine(totals)));
            if g.chance(15) {
                body.extend(g.nest(&summed[..1], 0, &mut |g, summed| {
                    let (to, from) = (g.cell(summed, 20), g.any_load());
                    vec![Store(to.clone(), g.combine(vec![Load(to), from]))]
                }));
            }
            body
        })
    }

    /// One sum over a whole nest, in a scalar or in one cell.
    fn grand_total(&mut self) -> Vec<Statement> {
        let total = if self.chance(70) { Scalar(self.result()) } else { self.any_load() };
        let sizes = self.any_sizes(&[2, 2, 3]);
        self.nest(&sizes, 0, &mut |g, counters| {
            let factors = g.factors(&counters[1..], &counters[..1]);
            vec![assign(&total, g.accumulate(total.clone(), factors))]
        })
    }

    /// `for i { for j { t[j] = sum over k }; for j { a[i][j] = t[j] } }`: every `i` reuses the row `t`.
    fn through_scratch_row(&mut self) -> Vec<Statement> {
        let [rows, columns, summed] = [(); 3].map(|()| self.any_size());
        let scratch = self.array(&[columns], 0);
        vec![self.over(rows, |g, i| {
            let fill = g.over(columns, |g, j| {
                let total = Load(g.access(scratch, slice::from_ref(&j)));
                let sum = g.over(summed, |g, k| {
                    let factors = g.factors(&[i.clone(), j], &[k]);
                    vec![assign(&total, g.accumulate(total.clone(), factors))]
                });
                vec![assign(&total, Value::Constant(0)), sum]
            });
            let drain = g.over(columns, |g, j| {
                let from = Load(g.access(scratch, slice::from_ref(&j)));
                vec![Store(g.cell(&[i, j], 50), from)]
            });
            vec![fill, drain]
        })]
    }

    /// Sweeps between up to three grids, or within one, usually inside a time loop.
    fn stencil(&mut self) -> Vec<Statement> {
        let sizes = self.any_sizes(&[1, 1, 2, 2, 2, 2, 3]);
        let grids: Vec<_> = (0..self.pick(&[1, 2, 2, 2, 3])).map(|_| self.array(&sizes, 10)).collect();
        let reach = self.pick(&[1, 1, 1, 2]);
        let mut sweeps = |g: &mut Generator, _: &[Index]| {
            let pairs = grids.iter().zip(grids.iter().cycle().skip(1));
            let sweep = |(&from, &to)| {
                g.nest(&sizes, reach, &mut |g, at| {
                    let points =
                        (0..g.pick(&[1, 2, 3, 4])).map(|_| Load(g.neighbour(from, at, reach))).collect();
                    vec![Store(g.access(to, at), g.combine(points))]
                })
            };
            pairs.flat_map(sweep).collect()
        };
        let time = self.any_sizes(&[0, 1, 1, 1]);
        self.nest(&time, 0, &mut sweeps)
    }

    /// A sweep in a time loop, between buffers that swap places or that a remainder of the time picks.
    fn taking_turns(&mut self) -> Vec<Statement> {
        let (time, sizes, period) = (self.any_size(), self.any_sizes(&[1, 2]), self.pick(&[2, 2, 3]));
        let swaps = self.chance(60);
        let grids: Vec<_> = match swaps {
            true => (0..period).map(|_| self.array(&sizes, 0)).collect(),
            false => vec![self.array(&[&[time], &sizes[..]].concat(), 0); period],
        };
        self.form_ring(&grids);
        let mut steps = self.over(time, |g, t| {
            g.nest(&sizes, 1, &mut |g, at| {
                let mut level = |age: usize, reach| {
                    let plane = (t.clone() + age as i64).with(Operator::Remainder, period as i64);
                    let mut cell = g.neighbour(grids[age], at, reach);
                    cell.subscripts.splice(..0, (!swaps).then_some(plane));
                    cell
                };
                let points = [0, 0, period - 2].map(|age| Load(level(age, 1))).to_vec();
                vec![Store(level(period - 1, 0), g.combine(points))]
            })
        });
        if let Statement::Loop(steps) = &mut steps {
            steps.turns_ring = swaps;
        }
        let after = self.chance(30).then(|| self.access(grids[0], &[1.into()]));
        [steps].into_iter().chain(after.map(|cell| Assign(self.result(), Load(cell)))).collect()
    }

    /// Each cell of a table from the one before it and those around, as in dynamic programming and relaxation.
    fn table(&mut self) -> Vec<Statement> {
        let sizes = self.any_sizes(&[2]);
        let tables: Vec<_> = (0..self.pick(&[1, 1, 1, 2])).map(|_| self.array(&sizes, 20)).collect();
        self.nest(&sizes, 1, &mut |g, at| {
            let fill = |&table: &usize| {
                let mut operands = [[0, -1], [-1, g.pick(&[-1, 0, 0, 1])]]
                    .map(|[down, right]| {
                        Load(g.access(table, &[at[0].clone() + down, at[1].clone() + right]))
                    })
                    .to_vec();
                for _ in 0..g.pick(&[0, 1, 2]) {
                    let from = g.pick(&tables);
                    operands.push(if g.chance(70) { Load(g.neighbour(from, at, 1)) } else { g.any_load() });
                }
                let operands = g.shuffled(operands);
                Store(g.access(table, at), g.combine(operands))
            };
            tables.iter().map(fill).collect()
        })
    }

    fn neighbour(&mut self, array: usize, at: &[Index], reach: i64) -> Access {
        let moved: Vec<_> =
            at.iter().map(|i| i.clone() + self.pick(&[-reach, -1, 0, 0, 0, 1, reach])).collect();
        self.access(array, &moved)
    }

    /// `a[i][j] -= a[i][k] * a[k][j]` over a triangle, with a division at its edge: LU, Cholesky and solves.
    fn factorisation(&mut self) -> Vec<Statement> {
        let n = self.any_size();
        let a = self.array(&[n, n], 30);
        let b = if self.chance(60) { a } else { self.array(&[n, n], 0) };
        let update = |g: &mut Generator, i: &Index, j: &Index, k: Index| {
            let total = g.access(b, &[i.clone(), j.clone()]);
            let across = if g.chance(75) { [k.clone(), j.clone()] } else { [j.clone(), k.clone()] };
            let factors = [Load(g.access(a, &[i.clone(), k])), Load(g.access(b, &across))];
            vec![Store(total.clone(), g.accumulate(Load(total), factors))]
        };
        let divide = |g: &mut Generator, i: &Index, j: &Index| {
            let (cell, pivot) = (g.access(b, &[i.clone(), j.clone()]), g.access(a, &[j.clone(), j.clone()]));
            Store(cell.clone(), g.quotient(Load(cell), Load(pivot)))
        };
        let right_looking = |g: &mut Generator, k: Index| {
            vec![g.between(n, k.clone() + 1, g.size(n), |g, i| {
                vec![divide(g, &i, &k), g.between(n, k.clone() + 1, g.size(n), |g, j| update(g, &i, &j, k))]
            })]
        };
        let by_dot_products = |g: &mut Generator, i: Index| {
            let lower = g.between(n, 0.into(), i.clone(), |g, j| {
                vec![g.between(n, 0.into(), j.clone(), |g, k| update(g, &i, &j, k)), divide(g, &i, &j)]
            });
            let upper = g.between(n, i.clone(), g.size(n), |g, j| {
                vec![g.between(n, 0.into(), i.clone(), |g, k| update(g, &i, &j, k))]
            });
            g.pick(&[vec![lower.clone(), upper.clone()], vec![lower], vec![upper]])
        };
        match self.pick(&[0, 0, 1, 1, 1, 2]) {
            0 => vec![self.over(n, right_looking)],
            1 => vec![self.over(n, by_dot_products)],
            _ => self.nest(&[n, n, n], 0, &mut |g, at| update(g, &at[1], &at[2], at[0].clone())),
        }
    }

    /// A table of intervals, each from its ends and from all its cuts, by length or from the last row up.
    fn intervals(&mut self) -> Vec<Statement> {
        let n = self.any_size();
        let table = self.array(&[n, n], 10);
        let operator = self.pick(&[Operator::Max, Operator::Min, Operator::Add]);
        let fill = |g: &mut Generator, i: Index, j: Index| {
            let cell = g.access(table, &[i.clone(), j.clone()]);
            let update = |g: &mut Generator, parts: &[[Index; 2]]| {
                let parts = parts.iter().map(|at| Load(g.access(table, at))).collect();
                let operator = if g.chance(85) { operator } else { Operator::Add };
                Store(cell.clone(), Load(cell.clone()).with(operator, g.combine(parts)))
            };
            let ends = [[i.clone(), j.clone() - 1], [i.clone() + 1, j.clone()]];
            let mut body: Vec<_> = ends[..g.pick(&[0, 1, 2])].chunks(1).map(|end| update(g, end)).collect();
            body.push(
                g.between(n, i.clone(), j.clone(), |g, k| vec![update(g, &[[i, k.clone()], [k + 1, j]])]),
            );
            g.shuffled(body)
        };
        let by_length = self.chance(50);
        vec![self.between(n, 1.into(), self.size(n), |g, outer| {
            let rest = g.size(n) - outer.clone();
            vec![match by_length {
                true => g.between(n, 0.into(), rest, |g, i| fill(g, i.clone(), i + outer)),
                false => g.between(n, rest.clone(), g.size(n), |g, j| fill(g, rest - 1, j)),
            }]
        })]
    }

    /// `c[i + k] += a[i] * b[k]` along one or two axes.
    fn scatter(&mut self) -> Vec<Statement> {
        let sizes = self.any_sizes(&[2, 2, 3, 4]);
        self.nest(&sizes, 0, &mut |g, counters| {
            let counters = g.shuffled(counters.to_vec());
            let sum = |pair: &[Index]| pair.iter().cloned().reduce(|i, k| i + k).unwrap();
            let total = g.cell(&counters.chunks(2).map(sum).collect::<Vec<_>>(), 15);
            let factors = g.factors(&counters[1..], &counters[..1]);
            vec![Store(total.clone(), g.accumulate(Load(total), factors))]
        })
    }

    /// A filter that skips the taps beyond the edges of its input, or clamps them to the edges.
    fn padded_window(&mut self) -> Vec<Statement> {
        let (sizes, taps) = (self.any_sizes(&[1, 2, 2]), self.any_size());
        let (input, reach) = (self.array(&sizes, 10), self.pick(&[1, 2]));
        let last = if self.chance(70) { Index::from(reach + 1) } else { self.size(taps) };
        self.nest(&sizes, 0, &mut |g, at| {
            let total = g.cell(at, 10);
            // The window is counted from its cell, or from the start of the row.
            let origin = if g.chance(55) { at[at.len() - 1].clone() } else { 0.into() };
            vec![g.between(taps, origin.clone() - reach, origin.clone() + last.clone(), |g, counter| {
                let (mut from, tap) = (at.to_vec(), counter.with(Operator::Subtract, origin));
                let moved = from.pop().unwrap() + tap.clone() * g.pick(&[1, 1, -1]);
                let (size, clamps) = (g.size(sizes[sizes.len() - 1]), g.chance(40));
                let clamped = moved.clone().with(Operator::Max, 0).with(Operator::Min, size.clone() - 1);
                from.push(if clamps { clamped } else { moved.clone() });
                let factors = [Load(g.access(input, &from)), Load(g.cell(&[tap + reach], 10))];
                let update = Store(total.clone(), g.accumulate(Load(total), factors));
                let edges = [((-1).into(), moved.clone()), (moved, size)];
                edges.into_iter().filter(|_| !clamps).fold(vec![update], |inner, (low, high)| {
                    vec![Statement::If(Condition::Indices(Comparison::Less, low, high), inner, vec![])]
                })
            })]
        })
    }

    /// Element-wise nests, each reading what the one before wrote, perhaps shifted or transposed.
    fn chain(&mut self) -> Vec<Statement> {
        let sizes = self.any_sizes(&[1, 2, 2]);
        let margin = self.pick(&[0, 0, 1]);
        let mut source = self.array(&sizes, 50);
        let mut link = |g: &mut Generator, at: &[Index]| {
            let order = if g.chance(25) { g.shuffled(at.to_vec()) } else { at.to_vec() };
            let from =
                if margin > 0 { g.neighbour(source, &order, margin) } else { g.access(source, &order) };
            let mut operands = vec![Load(from)];
            operands.extend(g.chance(50).then(|| Load(g.cell(at, 70))));
            let to = g.cell(at, 25);
            source = to.array;
            vec![Store(to, g.combine(operands))]
        };
        (0..self.pick(&[2, 2, 3, 4])).flat_map(|_| self.nest(&sizes, margin, &mut link)).collect()
    }

    /// A filter along rows or columns whose state is carried in scalars.
    fn recurrence(&mut self) -> Vec<Statement> {
        let (lines, along) = (self.any_size(), self.any_size());
        vec![self.over(lines, |g, i| {
            let order = g.pick(&[1, 2]);
            let mut body: Vec<_> = (0..order).map(|state| Assign(state, g.constant())).collect();
            body.push(g.over(along, |g, j| {
                let at = g.shuffled(vec![i, j]);
                let inputs = (0..order).map(Scalar).chain([Load(g.cell(&at, 40))]).collect();
                let (output, to) = (g.combine(inputs), g.cell(&at, 40));
                vec![Assign(2, output), Assign(1, Scalar(0)), Assign(0, Scalar(2)), Store(to, Scalar(2))]
            }));
            body
        })]
    }

    /// Any tree of loops and assignments, up to three deep.
    fn free_form(&mut self) -> Statement {
        let depth = self.scope.len();
        if self.chance([100, 65, 30, 0][depth]) {
            let size = self.any_size();
            let mut body =
                |g: &mut Generator, _: &[Index]| (0..g.pick(&[1, 2, 2])).map(|_| g.free_form()).collect();
            return self.nest(&[size], 0, &mut body).remove(0);
        }
        let place = |g: &mut Generator| if g.chance(15) { Scalar(g.any_scalar()) } else { g.any_load() };
        let to = place(self);
        let operands = vec![if self.chance(50) { to.clone() } else { place(self) }, place(self)];
        assign(&to, self.combine(operands))
    }
}

/// Assigns to the scalar or cell that `place` reads.
fn assign(place: &Value, value: Value) -> Statement {
    match place {
        Scalar(scalar) => Assign(*scalar, value),
        Load(cell) => Store(cell.clone(), value),
        _ => unreachable!("{place:?} is not a place"),
    }
}
