//! Draws the parts of a program from a seed: loops, accesses, values and statements.
//!
//! `motifs` asks for plain parts. Each comes back plain or, at the program's rate of oddity, bent in one
//! of the ways that loop optimisers get wrong.

use super::program::*;
use fastrand::Rng;
use itertools::Itertools;

pub struct Generator {
    rng: Rng,
    /// Multiplies the chance of every oddity; 0 for a plain program.
    oddity: u32,
    program: Program,
    /// The type of most data.
    element: Type,
    shape: Shape,
    /// Sizes, as parameters or constants.
    sizes: [Index; SIZES],
    /// The number of subscripts that each array was made for.
    ranks: Vec<usize>,
    /// For each loop id, the size that bounds it.
    extents: Vec<usize>,
    /// The counters of the loops being generated, outermost first.
    pub scope: Vec<Index>,
}

/// The program of a seed, with indices no wider than `word`.
pub fn generate(seed: u64, word: Type) -> Program {
    let mut generator = Generator::new(seed, word);
    let body = generator.motifs();
    Program { body, ..generator.program }
}

impl Generator {
    fn new(seed: u64, word: Type) -> Generator {
        use Type::*;
        let mut rng = Rng::with_seed(seed);
        let element = rng.choice([F64, F64, F64, F32, F32, F32, I32, I32, I64, I16, I8]).unwrap();
        let oddity = rng.choice([0, 0, 0, 0, 1, 1, 1, 1, 2, 5]).unwrap();
        let exact = oddity == 0 && element.bytes() >= 4 && rng.u32(..4) == 0;
        let mut chance = |percent| rng.u32(..100) < percent;
        let flags = chance(80);
        let style = Style {
            index: if chance(40) { I32 } else { word },
            flags,
            unsigned_offsets: !flags && chance(30),
            descriptor: chance(10),
            exact,
            tbaa: chance(40),
            debug_info: chance(10),
        };
        let live_out = [(); SCALARS].map(|()| chance(5 * oddity));
        let shape = if chance(60) { Shape::TopTested } else { Shape::Rotated };
        let fixed = chance(8);
        let sizes = std::array::from_fn(|size| if fixed { rng.i64(2..30).into() } else { Index::size(size) });
        let origin = rng.choice([I8, I16, I32, style.index, style.index]).unwrap();
        let scalars = [element; SCALARS];
        let program =
            Program { seed, style, arrays: vec![], ring: vec![], scalars, live_out, origin, body: vec![] };
        Generator {
            rng,
            oddity,
            program,
            element,
            shape,
            sizes,
            ranks: vec![],
            extents: vec![],
            scope: vec![],
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// Whether to add an oddity that a slightly odd program has `per_mille` times in a thousand.
    fn odd(&mut self, per_mille: u32) -> bool {
        self.rng.u32(..1000) < per_mille * self.oddity
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn shuffled<T>(&mut self, mut items: Vec<T>) -> Vec<T> {
        self.rng.shuffle(&mut items);
        items
    }

    pub fn any_size(&mut self) -> usize {
        self.rng.usize(..SIZES)
    }

    pub fn any_scalar(&mut self) -> usize {
        self.rng.usize(..SCALARS)
    }

    pub fn size(&self, size: usize) -> Index {
        self.sizes[size].clone()
    }

    pub fn any_counter(&mut self) -> Index {
        self.rng.choice(&self.scope).cloned().unwrap_or(0.into())
    }

    /// The size that bounds a counter.
    pub fn extent(&self, counter: &Index) -> usize {
        if let Index::Counter(id) = counter { self.extents[*id] } else { 0 }
    }

    /// An array whose dimensions suit the given sizes: a new one, or at `reuse` percent an old one.
    pub fn array(&mut self, dimensions: &[usize], reuse: u32) -> usize {
        let id = self.ranks.len();
        let alike: Vec<_> = (0..id).filter(|&old| self.ranks[old] == dimensions.len()).collect();
        if !alike.is_empty() && (id == ARRAYS || self.chance(reuse)) {
            return self.pick(&alike);
        }
        if id == ARRAYS {
            return self.rng.usize(..ARRAYS);
        }
        let (height, row) = match (self.rng.u32(..10), dimensions) {
            (0..2, _) => (44.into(), if self.odd(100) { 8 } else { 48 }.into()),
            (2..5, [.., height, row]) => (self.size(*height), self.size(*row)),
            _ => (Index::Parameter(Parameter::Height), Index::Parameter(Parameter::Row(id))),
        };
        use Addressing::*;
        let noalias = self.program.arrays.first().map_or(20, |first| if first.noalias { 85 } else { 3 });
        let is_own = dimensions.len() == 1 && self.chance(15);
        let array = Array {
            home: if is_own { self.pick(&[Home::Global, Home::Stack]) } else { Home::Argument },
            ordering: if self.odd(8) {
                self.pick(&[Ordering::Volatile, Ordering::Atomic])
            } else {
                Ordering::Plain
            },
            element: if self.odd(80) { self.pick(&Type::ALL) } else { self.element },
            height,
            row,
            unit: if self.odd(40) { Index::Parameter(Parameter::Unit) } else { 1.into() },
            addressing: if self.odd(120) { self.pick(&[Bytes, Integer]) } else { self.pick(&[Flat, Nested]) },
            noalias: self.chance(noalias),
        };
        self.program.arrays.push(array);
        self.ranks.push(dimensions.len());
        id
    }

    /// Lets those of the arrays that can swap places do so, unless others do already.
    pub fn form_ring(&mut self, arrays: &[usize]) {
        let Program { arrays: all, ring, .. } = &mut self.program;
        let fits = |&id: &usize| all[id].home == Home::Argument && all[id].element == self.element;
        if ring.is_empty() {
            ring.extend(arrays.iter().copied().filter(fits).unique());
        }
    }

    /// A cell of some array, named by these counters.
    pub fn cell(&mut self, counters: &[Index], reuse: u32) -> Access {
        let dimensions: Vec<_> = counters.iter().map(|counter| self.extent(counter)).collect();
        let array = self.array(&dimensions, reuse);
        self.access(array, counters)
    }

    pub fn access(&mut self, array: usize, subscripts: &[Index]) -> Access {
        let subscripts = subscripts.iter().map(|plain| self.subscript(plain.clone())).collect();
        let punned = !self.program.arrays[array].element.is_float() && self.odd(30);
        Access { array, subscripts, punned: punned.then(|| self.pick(&Type::ALL[..4])) }
    }

    fn subscript(&mut self, plain: Index) -> Index {
        if !self.odd(35) {
            return plain;
        }
        let last = self.size(self.extent(&plain)) - 1;
        match self.rng.u32(..11) {
            0..3 => plain + self.rng.i64(-2..=3),
            3 => plain * self.pick(&[2, 3]) + self.rng.i64(0..2),
            4 => last - plain,
            5 => plain + self.any_counter() * self.pick(&[1, -1]),
            6 => (plain + self.pick(&[-2, -1, 1])).with(Operator::Max, 0).with(Operator::Min, last),
            7 => Index::Lookup(plain.into()),
            8 => Index::LowByte((plain + self.pick(&[0, 230, 250])).into()),
            9 => plain.with(Operator::Divide, 2),
            _ => self.pick(&[0.into(), last]),
        }
    }

    pub fn constant(&mut self) -> Value {
        Value::Constant(self.pick(&[1, 2, 3, 5, 7, -3]))
    }

    /// A value that depends on all the operands.
    pub fn combine(&mut self, operands: Vec<Value>) -> Value {
        use Operator::*;
        if self.program.style.exact {
            let choose = |chosen, operand| {
                Value::Select([operand, chosen, self.constant(), Value::Constant(-1)].into())
            };
            return operands.into_iter().fold(Value::Constant(0), choose);
        }
        let joined = operands.into_iter().reduce(|left, right| match self.rng.u32(..10) {
            0..3 => Value::MultiplyAdd([right, self.constant(), left].into()),
            _ => left.with(self.pick(&[Add, Add, Add, Subtract, Subtract, Multiply, Multiply, Max]), right),
        });
        let value = joined.unwrap_or(Value::Constant(0));
        let value = if self.chance(40) { value.with(Multiply, self.constant()) } else { value };
        if self.element.is_float() && self.chance(2) {
            return Value::Call("sqrt", value.into());
        }
        if !self.odd(120) {
            return value;
        }
        let size = self.any_size();
        match self.rng.u32(..8) {
            0 => Value::Call(self.pick(&["sqrt", "sqrt", "log", "exp"]), value.into()),
            1 => Value::Select([self.any_load(), self.constant(), value, self.any_load()].into()),
            2 => value.with(Divide, self.any_load()),
            3 => value.with(Divide, Value::Index(self.size(size) - 2)),
            // Defined only because the loops around it are empty when the divisor is zero.
            4 => value.with(Add, Value::Index(Index::from(90).with(Divide, self.size(size)))),
            5 => value.with(Add, Value::Scalar(self.any_scalar())),
            _ => value.with(Add, Value::Index(self.any_counter())),
        }
    }

    /// `total`, updated by one term of a reduction over the factors.
    pub fn accumulate(&mut self, total: Value, [left, right]: [Value; 2]) -> Value {
        use Operator::*;
        match self.rng.u32(if self.program.style.exact { 6..10 } else { 0..10 }) {
            0..3 => Value::MultiplyAdd([left, right, total].into()),
            3..6 => total.with(self.pick(&[Add, Subtract]), left.with(Multiply, right)),
            6 if self.program.style.exact => total.with(Subtract, self.combine(vec![left, right])),
            6 => total.with(self.pick(&[Min, Max]), left.with(Add, right)),
            _ => total.with(Add, self.combine(vec![left, right])),
        }
    }

    pub fn quotient(&mut self, dividend: Value, divisor: Value) -> Value {
        match self.program.style.exact {
            true => self.combine(vec![dividend, divisor]),
            false => dividend.with(Operator::Divide, divisor),
        }
    }

    /// A scalar that the return value depends on.
    pub fn result(&mut self) -> usize {
        let scalar = self.any_scalar();
        self.program.live_out[scalar] = true;
        scalar
    }

    /// A cell named by one or two of the counters in scope.
    pub fn any_cell(&mut self) -> Access {
        let mut counters = self.shuffled(self.scope.clone());
        counters.truncate(self.pick(&[1, 2, 2]));
        if counters.is_empty() {
            counters.push(0.into());
        }
        self.cell(&counters, 60)
    }

    pub fn any_load(&mut self) -> Value {
        Value::Load(self.any_cell())
    }

    fn condition(&mut self) -> Condition {
        use Comparison::*;
        if self.chance(35) {
            return Condition::Below(self.any_cell(), self.pick(&[0, 3, -4]));
        }
        let size = self.any_size();
        let others = [self.any_counter(), self.any_counter() + 2, self.size(size) - 2, 3.into()];
        Condition::Indices(self.pick(&[Less, Less, Equal, NotEqual]), self.any_counter(), self.pick(&others))
    }

    fn odd_statement(&mut self) -> Statement {
        let limit = Index::Parameter(Parameter::Limit);
        let bounds_check = Condition::Indices(Comparison::NotBelow, self.any_counter(), limit);
        match self.rng.u32(..12) {
            0..4 => Statement::ExitIf(bounds_check, self.pick(&[Exit::Return, Exit::Return, Exit::Abort])),
            4 => Statement::ExitIf(self.condition(), self.pick(&[Exit::Return, Exit::Break])),
            5 | 6 => self.block_statement(),
            7 => Statement::Observe(self.any_counter()),
            8 => Statement::Assign(self.any_scalar(), self.any_load()),
            9 | 10 if self.program.style.descriptor => Statement::Publish(self.any_counter() + 2),
            _ => Statement::Store(self.any_cell(), self.any_load()),
        }
    }

    fn block_statement(&mut self) -> Statement {
        let (size, row) = (self.any_size(), self.any_counter());
        let [to, from] = [0, 1].map(|shift| {
            let array = self.array(&[self.extent(&row), size], 60);
            Access { array, subscripts: vec![row.clone() + shift, 0.into()], punned: None }
        });
        let alike = self.program.accessed_type(&to) == self.program.accessed_type(&from);
        Statement::Block { to, from: (alike && self.chance(50)).then_some(from), count: self.size(size) }
    }

    /// The statements, perhaps with guards around them and strangers between them.
    fn bend_body(&mut self, plain: Vec<Statement>) -> Vec<Statement> {
        let mut body = vec![];
        for statement in plain {
            body.push(if self.chance(1) || self.odd(30) {
                let otherwise = self.chance(30).then(|| Statement::Store(self.any_cell(), self.constant()));
                Statement::If(self.condition(), vec![statement], otherwise.into_iter().collect())
            } else {
                self.in_one_arm(statement)
            });
        }
        if self.odd(70) {
            body.insert(self.rng.usize(..=body.len()), self.odd_statement());
        }
        if self.odd(4) { vec![] } else { body }
    }

    /// Now and then makes a store one of several ways to give its cell a value.
    fn in_one_arm(&mut self, mut statement: Statement) -> Statement {
        let Statement::Store(cell, _) = statement.clone() else { return statement };
        // LLVM makes a switch of tests that compare one value with constants.
        let (mut percent, mut case) = (8, self.chance(30).then(|| (self.any_counter(), 0)));
        while self.chance(std::mem::replace(&mut percent, 45)) {
            let mut neighbour = cell.clone();
            neighbour.subscripts.last_mut().into_iter().for_each(|last| *last = last.clone() - 1);
            let values =
                [Value::Load(neighbour.clone()), Value::Load(neighbour), self.any_load(), self.constant()];
            let mut other = vec![Statement::Store(cell.clone(), self.pick(&values))];
            if self.chance(20) {
                other.insert(self.rng.usize(..2), Statement::Store(self.any_cell(), self.any_load()));
            }
            let test = match &mut case {
                Some((counter, value)) => {
                    *value += self.rng.i64(1..3);
                    Condition::Indices(Comparison::Equal, counter.clone(), (*value).into())
                }
                None if self.chance(70) => Condition::Below(self.any_cell(), 0),
                None => self.condition(),
            };
            statement = match case.is_none() && self.chance(50) {
                true => Statement::If(test, vec![statement], other),
                false => Statement::If(test, other, vec![statement]),
            };
        }
        statement
    }

    /// A loop over all of a size.
    pub fn over(&mut self, size: usize, body: impl FnOnce(&mut Self, Index) -> Vec<Statement>) -> Statement {
        self.between(size, 0.into(), self.size(size), body)
    }

    /// A loop over `low..high`, which lies within the size.
    pub fn between(
        &mut self,
        size: usize,
        mut low: Index,
        mut high: Index,
        body: impl FnOnce(&mut Self, Index) -> Vec<Statement>,
    ) -> Statement {
        if self.odd(60) {
            let (outer, other) = (self.any_counter(), self.any_size());
            match self.rng.u32(..5) {
                0 => low = low.with(Operator::Max, outer - 3),
                1 => high = high.with(Operator::Min, outer + 4),
                2 => high = high.with(Operator::Min, self.size(other)),
                3 => low = low + self.rng.i64(-2..4),
                _ => high = Index::Lookup(outer.into()),
            }
        }
        let id = self.extents.len();
        self.extents.push(size);
        self.scope.push(Index::Counter(id));
        let body = body(self, Index::Counter(id));
        let body = self.bend_body(body);
        self.scope.pop();

        let direction = if self.chance(3) || self.odd(50) { -1 } else { 1 };
        let stride = if self.odd(40) { self.pick(&[2, 2, 3, 4]) } else { 1 };
        let test = match self.rng.u32(..10) {
            0 => Test::Inclusive,
            1 | 2 if stride == 1 => Test::NotEqual,
            _ => Test::Exclusive,
        };
        let (start, end) = if direction > 0 { (low, high) } else { (high - 1, low - 1) };
        let style = self.program.style;
        let shifted = self.odd(35);
        Statement::Loop(Loop {
            id,
            start,
            end: if test == Test::Inclusive { end - direction } else { end },
            step: direction * stride,
            test,
            shape: if self.odd(20) { Shape::DoWhile } else { self.shape },
            counter: if shifted || self.odd(25) { self.program.origin } else { style.index },
            signed: direction < 0 || self.chance(if shifted { 50 } else { 88 }),
            may_wrap: !style.flags || (shifted && self.chance(50)),
            shifted,
            steps_pointers: self.odd(70),
            turns_ring: false,
            exports: self.odd(20).then(|| self.any_scalar()),
            body,
        })
    }
}
