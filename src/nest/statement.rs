//! One write, the expression that feeds it, and the iterations in which it runs.

use crate::affine::{Aff, Poly, System, Var};
use smallvec::SmallVec;

/// An instruction of the source function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Source(pub usize);

/// A type of the source module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Ty {
    pub id: usize,
    pub bytes: u32,
    pub class: Class,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Class {
    Bool,
    Int,
    Float,
    /// Pointers and rare numbers, which a vector can hold but not compute with.
    Other,
    /// Structs and arrays.
    Aggregate,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// The source loops around it, outermost first. `Var::Iter(d)` counts `loops[d]`, always upwards.
    pub loops: Vec<usize>,
    pub domain: System,
    /// Each takes its inputs from earlier ones. The last is the store.
    pub operations: Vec<Operation>,
    pub accesses: Vec<Access>,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Operation {
    pub node: Node,
    pub ty: Ty,
    pub inputs: SmallVec<[usize; 3]>,
    /// For what may fault or has an effect: the operation that says whether it runs.
    pub guard: Option<usize>,
}

#[derive(Clone, PartialEq, Debug)]
pub enum Node {
    /// A parameter, in its own type.
    Invariant(Var),
    /// A value with this in every byte.
    Bytes(u8),
    /// An integer or address that follows the iterators.
    Index(Poly),
    /// An indirect load takes its address as input.
    Load(usize),
    /// Takes the value, and then the address if it is indirect.
    Store(usize),
    /// What the source instruction does, to other inputs.
    Apply(Source, Work),
    /// `smin`, `smax`, `umin` or `umax`.
    Extremum(&'static str),
    Select,
    Not,
    /// Like `&&` and `||`, these ignore the second input where the first decides.
    And,
    Or,
}

/// What an instruction asks of the processor.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Work {
    /// Usually folded into a neighbour.
    Free,
    Light,
    Add,
    Multiply,
    MultiplyAdd,
    Divide,
    Root,
    /// A light operation without a vector form.
    Scalar,
    /// An integer division or a call.
    Slow,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Access {
    pub array: usize,
    pub is_write: bool,
    pub ty: Ty,
    /// Bytes from the array's address; `None` for an indirect access.
    pub offset: Option<Poly>,
    /// Empty where the cell is not known, so that the access meets every other.
    pub subscripts: Vec<Aff>,
    /// How many steps of the last subscript the access covers.
    pub width: i64,
    /// The load or store whose alignment holds for this address.
    pub source: Option<Source>,
    /// The operation whose running result it reads or writes, if that may be reassociated.
    pub reduction: Option<&'static str>,
}

impl Statement {
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    pub fn common_depth(&self, other: &Statement) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(a, b)| a == b).count()
    }

    pub fn store(&self) -> &Operation {
        self.operations.last().expect("a statement ends in a store")
    }

    pub fn target(&self) -> &Access {
        match self.store().node {
            Node::Store(access) => &self.accesses[access],
            _ => unreachable!("a statement ends in a store"),
        }
    }

    /// The access that is read, if the statement does nothing but copy it.
    pub fn copied(&self) -> Option<&Access> {
        match &self.operations[..] {
            [Operation { node: Node::Load(from), guard: None, .. }, Operation { guard: None, .. }] => {
                Some(&self.accesses[*from])
            }
            _ => None,
        }
    }

    /// The position of the operation, which is added unless the statement has it already.
    pub fn add_operation(&mut self, operation: Operation) -> usize {
        self.operations.iter().position(|known| *known == operation).unwrap_or_else(|| {
            self.operations.push(operation);
            self.operations.len() - 1
        })
    }

    /// Likewise for an access.
    pub fn add_access(&mut self, access: Access) -> usize {
        let accesses = &mut self.accesses;
        let is_same = |known: &Access| {
            known.is_write == access.is_write
                && known.is_same_cell(&access)
                && known.source.is_some() == access.source.is_some()
        };
        accesses.iter().position(is_same).unwrap_or_else(|| {
            accesses.push(access);
            accesses.len() - 1
        })
    }

    pub fn is_reduction(&self) -> bool {
        self.target().reduction.is_some()
    }
}

impl Operation {
    /// Whether it can work on all lanes at once.
    pub fn has_vector_form(&self, statement: &Statement) -> bool {
        let is_number =
            |operation: &Operation| !matches!(operation.ty.class, Class::Other | Class::Aggregate);
        !matches!(self.node, Node::Apply(_, Work::Scalar | Work::Slow))
            && is_number(self)
            && self.inputs.iter().all(|&input| is_number(&statement.operations[input]))
    }
}

impl Access {
    /// With no subscripts yet, and no instruction behind it.
    pub fn new(array: usize, is_write: bool, ty: Ty, offset: Option<Poly>) -> Access {
        Access {
            array,
            is_write,
            ty,
            offset,
            subscripts: Vec::new(),
            width: 1,
            source: None,
            reduction: None,
        }
    }

    pub fn is_same_cell(&self, other: &Access) -> bool {
        self.offset.is_some() && (self.array, self.ty, &self.offset) == (other.array, other.ty, &other.offset)
    }

    /// Whether both add terms to a running result in the same way, so that either may come first.
    pub fn commutes_with(&self, other: &Access) -> bool {
        self.reduction.is_some() && (self.reduction, self.ty, self.width) == (other.reduction, other.ty, 1)
    }

    /// The constraints under which this access overlaps `other` in the second instance of a pair.
    pub fn meets_twin(&self, other: &Access) -> System {
        let theirs: Vec<Aff> = other.subscripts.iter().map(Aff::twin).collect();
        Access::overlap((&self.subscripts, self.width), (&theirs, other.width))
    }

    /// The constraints under which two accesses overlap, given the subscripts and the width of each.
    pub fn overlap((own, own_width): (&[Aff], i64), (theirs, their_width): (&[Aff], i64)) -> System {
        let pairs = own.iter().zip(theirs).enumerate();
        pairs
            .flat_map(|(dimension, (a, b))| {
                let is_last = i64::from(dimension + 1 == own.len());
                [a - b + is_last * (own_width - 1), b - a + is_last * (their_width - 1)]
            })
            .collect()
    }
}
