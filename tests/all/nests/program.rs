//! A generated function as a tree. It knows nothing of LLVM or of loopwright.
//!
//! Every tree is a valid program, since values convert between all types. That lets the reducer edit
//! freely. Whether a program is defined on given arguments is for `footprint` to say.

use smallvec::{SmallVec, smallvec};
use std::ops;

pub const ARRAYS: usize = 5;
pub const SIZES: usize = 3;
pub const SCALARS: usize = 3;
pub const PARAMETERS: usize = SIZES + ARRAYS + 4;
/// The length of the table behind indirect subscripts: a power of two.
pub const TABLE_LENGTH: i64 = 64;

/// The size of an array that is not an argument. Its base is in the middle.
pub const OWN_BYTES: i64 = 4096;

/// What the table behind indirect subscripts holds. Entries repeat, so that iterations collide.
pub fn table_entry(position: i64) -> i64 {
    (position & (TABLE_LENGTH - 1)).pow(2) % 11
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Type {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    pub const ALL: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

    pub fn bytes(self) -> i64 {
        [1, 2, 4, 8, 4, 8][self as usize]
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// `value` cut to this width and read as signed or unsigned.
    pub fn wrap(self, value: i128, signed: bool) -> i128 {
        let spare = 128 - 8 * self.bytes();
        if signed { value << spare >> spare } else { ((value as u128) << spare >> spare) as i128 }
    }
}

/// An integer argument.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Parameter {
    Size(usize),
    /// The row length of one array.
    Row(usize),
    /// The rows in a plane.
    Height,
    /// The distance between neighbours in a row; usually 1.
    Unit,
    /// Where shifted counters start; often near the limit of their type.
    Origin,
    /// What bounds checks compare with.
    Limit,
}

impl Parameter {
    /// The position among the integer arguments.
    pub fn slot(self) -> usize {
        match self {
            Parameter::Size(size) => size,
            Parameter::Row(array) => SIZES + array,
            Parameter::Height => PARAMETERS - 4,
            Parameter::Unit => PARAMETERS - 3,
            Parameter::Origin => PARAMETERS - 2,
            Parameter::Limit => PARAMETERS - 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// On integer data this tests for a zero divisor first; on indices it does not.
    Divide,
    /// Only on indices, by a positive constant.
    Remainder,
    Min,
    Max,
}

/// An integer that does not depend on the arrays' contents, and is far too small to overflow.
#[derive(Clone, PartialEq, Debug)]
pub enum Index {
    Constant(i64),
    Parameter(Parameter),
    /// The counter of the loop with this id; 0 outside that loop.
    Counter(usize),
    Binary(Operator, Box<Index>, Box<Index>),
    /// See `table_entry`.
    Lookup(Box<Index>),
    /// The low byte, unsigned.
    LowByte(Box<Index>),
}

impl Index {
    pub fn size(size: usize) -> Index {
        Index::Parameter(Parameter::Size(size))
    }

    pub fn with(self, operator: Operator, other: impl Into<Index>) -> Index {
        match (operator, other.into()) {
            (Operator::Add | Operator::Subtract, Index::Constant(0)) => self,
            (Operator::Multiply, Index::Constant(1)) => self,
            (_, other) => Index::Binary(operator, self.into(), other.into()),
        }
    }

    /// How much this grows when the counter grows by one, where that is a constant.
    pub fn slope(&self, counter: usize) -> Option<i64> {
        match self {
            Index::Constant(_) | Index::Parameter(_) => Some(0),
            Index::Counter(id) => Some((*id == counter).into()),
            Index::Lookup(inner) | Index::LowByte(inner) => inner.slope(counter).filter(|&slope| slope == 0),
            Index::Binary(operator, left, right) => {
                match (operator, left.slope(counter)?, right.slope(counter)?, &**right) {
                    (Operator::Add, left, right, _) => Some(left + right),
                    (Operator::Subtract, left, right, _) => Some(left - right),
                    (Operator::Multiply, left, _, Index::Constant(factor)) => Some(left * factor),
                    (_, 0, 0, _) => Some(0),
                    _ => None,
                }
            }
        }
    }
}

impl From<i64> for Index {
    fn from(value: i64) -> Index {
        Index::Constant(value)
    }
}

macro_rules! index_operator {
    ($trait:ident, $method:ident, $operator:ident) => {
        impl<T: Into<Index>> ops::$trait<T> for Index {
            type Output = Index;
            fn $method(self, other: T) -> Index {
                self.with(Operator::$operator, other)
            }
        }
    };
}
index_operator!(Add, add, Add);
index_operator!(Sub, sub, Subtract);
index_operator!(Mul, mul, Multiply);

/// How subscripts become an address.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Addressing {
    /// `a[i * row + j]`, computed in the index type.
    Flat,
    /// `a[i][j]`: one step per subscript, each widened first.
    Nested,
    /// A row length in bytes, applied to a `char *`.
    Bytes,
    /// Integer arithmetic, then `inttoptr`.
    Integer,
}

/// Only the contents of an argument are compared; the others start as zeros and show in what reads them.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Home {
    Argument,
    Global,
    /// Between lifetime markers.
    Stack,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Ordering {
    Plain,
    Volatile,
    Atomic,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Array {
    pub home: Home,
    pub ordering: Ordering,
    pub element: Type,
    pub height: Index,
    pub row: Index,
    pub unit: Index,
    pub addressing: Addressing,
    pub noalias: bool,
}

impl Array {
    /// The number of the row that up to three subscripts name, and the offset within it.
    pub fn row_and_column(&self, subscripts: &[Index]) -> (Option<Index>, Index) {
        let (column, rows) = subscripts.split_last().expect("an access has a subscript");
        let row = rows.iter().cloned().reduce(|plane, row| plane * self.height.clone() + row);
        (row, column.clone() * self.unit.clone())
    }

    /// The offset in elements.
    pub fn offset(&self, subscripts: &[Index]) -> Index {
        match self.row_and_column(subscripts) {
            (Some(row), column) => row * self.row.clone() + column,
            (None, column) => column,
        }
    }

    /// Whether the argument that holds the row length counts bytes.
    pub fn has_row_in_bytes(&self) -> bool {
        self.addressing == Addressing::Bytes && matches!(self.row, Index::Parameter(Parameter::Row(_)))
    }
}

#[derive(Clone, PartialEq, Debug)]
pub struct Access {
    pub array: usize,
    pub subscripts: Vec<Index>,
    /// Another integer type through which an integer array is accessed.
    pub punned: Option<Type>,
}

/// Data, computed in the type of the place that it is assigned to.
#[derive(Clone, PartialEq, Debug)]
pub enum Value {
    /// That many eighths, or that integer.
    Constant(i8),
    Load(Access),
    Scalar(usize),
    Index(Index),
    Binary(Operator, Box<Value>, Box<Value>),
    /// `[0] * [1] + [2]`, through `llvm.fmuladd`.
    MultiplyAdd(Box<[Value; 3]>),
    /// `[0] < [1] ? [2] : [3]`, with all four evaluated.
    Select(Box<[Value; 4]>),
    /// A libm function on doubles, which may set errno.
    Call(&'static str, Box<Value>),
}

impl Value {
    pub fn with(self, operator: Operator, other: Value) -> Value {
        Value::Binary(operator, self.into(), other.into())
    }

    pub fn operands(&self) -> SmallVec<[&Value; 4]> {
        match self {
            Value::Constant(_) | Value::Load(_) | Value::Scalar(_) | Value::Index(_) => smallvec![],
            Value::Binary(_, left, right) => smallvec![&**left, &**right],
            Value::MultiplyAdd(operands) => operands.iter().collect(),
            Value::Select(operands) => operands.iter().collect(),
            Value::Call(_, argument) => smallvec![&**argument],
        }
    }

    pub fn leaves(&self) -> Vec<&Value> {
        let operands = self.operands();
        if operands.is_empty() { vec![self] } else { operands.into_iter().flat_map(Value::leaves).collect() }
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Comparison {
    Less,
    Equal,
    NotEqual,
    /// Unsigned, as in a bounds check.
    NotBelow,
}

#[derive(Clone, PartialEq, Debug)]
pub enum Condition {
    Indices(Comparison, Index, Index),
    /// Whether the cell is less than `Value::Constant` of the number.
    Below(Access, i8),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Exit {
    /// Leaves the innermost loop; does nothing outside one.
    Break,
    Return,
    /// Calls `abort`. Arguments that get here are not used.
    Abort,
}

#[derive(Clone, PartialEq, Debug)]
pub enum Statement {
    Store(Access, Value),
    Assign(usize, Value),
    Loop(Loop),
    If(Condition, Vec<Statement>, Vec<Statement>),
    ExitIf(Condition, Exit),
    /// `memset` of `count` elements; with a source, `memcpy` between arrays and `memmove` within one.
    Block {
        to: Access,
        from: Option<Access>,
        count: Index,
    },
    /// Calls a function whose effect depends on the order of its calls.
    Observe(Index),
    /// Stores through a pointer that may point at the first size in the descriptor.
    Publish(Index),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Test {
    Exclusive,
    Inclusive,
    NotEqual,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Shape {
    TopTested,
    /// Tested at the bottom, behind a guard that is never a `!=`.
    Rotated,
    /// Tested at the bottom only, so it runs at least once.
    DoWhile,
}

/// `for (counter = start; counter TEST end; counter += step)`.
#[derive(Clone, PartialEq, Debug)]
pub struct Loop {
    pub id: usize,
    pub start: Index,
    pub end: Index,
    pub step: i64,
    pub test: Test,
    pub shape: Shape,
    /// No wider than the index type.
    pub counter: Type,
    pub signed: bool,
    /// Whether the increment lacks `nsw` and `nuw`.
    pub may_wrap: bool,
    /// Whether `Parameter::Origin` is added to both bounds, and taken off again where the body reads the counter.
    pub shifted: bool,
    /// Whether the body's affine accesses go through pointers that step with the loop.
    pub steps_pointers: bool,
    /// Whether each iteration ends by moving the bases of `Program::ring` one place on.
    pub turns_ring: bool,
    /// The scalar that receives the counter after the loop.
    pub exports: Option<usize>,
    pub body: Vec<Statement>,
}

/// The habits of the front end that a program imitates.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Style {
    /// The type of parameters and indices.
    pub index: Type,
    /// Whether arithmetic has `nsw` and addresses have `inbounds`.
    pub flags: bool,
    /// Whether flat offsets are zero-extended.
    pub unsigned_offsets: bool,
    /// Whether bases, sizes and row lengths are loaded from a descriptor at each use.
    pub descriptor: bool,
    /// Whether data is only ever compared and summed in small steps, so that no sum rounds or overflows.
    /// Arithmetic on it then has `reassoc` or `nsw`.
    pub exact: bool,
    pub tbaa: bool,
    pub debug_info: bool,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Program {
    pub seed: u64,
    pub style: Style,
    pub arrays: Vec<Array>,
    /// Arguments of one type that are reached through variables, so that they can swap places.
    pub ring: Vec<usize>,
    pub scalars: [Type; SCALARS],
    /// Which scalars the return value depends on.
    pub live_out: [bool; SCALARS],
    /// The type of the counters that `Parameter::Origin` is chosen for.
    pub origin: Type,
    pub body: Vec<Statement>,
}

impl Program {
    pub fn name(&self) -> String {
        format!("nest{}", self.seed)
    }

    pub fn accessed_type(&self, access: &Access) -> Type {
        access.punned.unwrap_or(self.arrays[access.array].element)
    }
}

impl Statement {
    /// For a store or an assignment whose indices are all affine in the counter: its accesses.
    pub fn affine_accesses(&self, counter: usize) -> Option<Vec<&Access>> {
        let (mut accesses, value) = match self {
            Statement::Store(to, value) => (vec![to], value),
            Statement::Assign(_, value) => (vec![], value),
            _ => return None,
        };
        for leaf in value.leaves() {
            match leaf {
                Value::Load(access) => accesses.push(access),
                Value::Index(index) if index.slope(counter).is_none() => return None,
                _ => {}
            }
        }
        let affine =
            accesses.iter().flat_map(|access| &access.subscripts).all(|at| at.slope(counter).is_some());
        affine.then_some(accesses)
    }
}

impl Loop {
    /// The test that is made before the first iteration.
    pub fn entry_test(&self) -> Option<Test> {
        match (self.shape, self.test) {
            (Shape::DoWhile, _) => None,
            (Shape::Rotated, Test::NotEqual) => Some(Test::Exclusive),
            (_, test) => Some(test),
        }
    }
}
