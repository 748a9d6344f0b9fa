//! Building vector code, and the stack space that it works in.

use super::{Builder, Function, Type, TypeKind, Value, llvm};
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

impl Value {
    /// The length of a vector; `None` for any other value.
    pub fn lanes(self) -> Option<u32> {
        if let TypeKind::Vector(lanes) = self.ty().kind() { Some(lanes) } else { None }
    }

    pub fn vector_of(elements: &[Value]) -> Value {
        Value(llvm!(LLVMConstVector(elements.as_ptr().cast_mut().cast(), elements.len() as u32)))
    }
}

impl Type {
    pub fn float_constant(self, value: f64) -> Value {
        Value(llvm!(LLVMConstReal(self.0, value)))
    }
}

impl Builder {
    fn lane(&self, lane: u32) -> Value {
        self.module.int_type(32).constant(lane.into())
    }

    pub fn extract(&self, vector: Value, lane: u32) -> Value {
        Value(llvm!(LLVMBuildExtractElement(self.raw, vector.0, self.lane(lane).0, UNNAMED)))
    }

    pub fn gather(&self, elements: &[Value]) -> Value {
        let empty = elements[0].ty().vector_of(elements.len() as u32).undef();
        (0..).zip(elements).fold(empty, |vector, (lane, &element)| self.insert_lane(vector, element, lane))
    }

    fn insert_lane(&self, vector: Value, element: Value, lane: u32) -> Value {
        Value(llvm!(LLVMBuildInsertElement(self.raw, vector.0, element.0, self.lane(lane).0, UNNAMED)))
    }

    /// Picks lanes from two vectors, numbered on from the first into the second.
    pub fn shuffle(&self, first: Value, second: Value, picks: impl Iterator<Item = u32>) -> Value {
        let mask = Value::vector_of(&picks.map(|lane| self.lane(lane)).collect::<Vec<_>>());
        Value(llvm!(LLVMBuildShuffleVector(self.raw, first.0, second.0, mask.0, UNNAMED)))
    }

    pub fn splat(&self, element: Value, lanes: u32) -> Value {
        let empty = element.ty().vector_of(lanes).undef();
        self.shuffle(self.insert_lane(empty, element, 0), empty, (0..lanes).map(|_| 0))
    }

    pub fn negate(&self, float: Value) -> Value {
        Value(llvm!(LLVMBuildFNeg(self.raw, float.0, UNNAMED)))
    }

    /// Compares as the `fcmp` instruction `model` does.
    pub fn fcmp_like(&self, model: Value, left: Value, right: Value) -> Value {
        let predicate = llvm!(LLVMGetFCmpPredicate(model.0));
        Value(llvm!(LLVMBuildFCmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn is_below_zero(&self, float: Value) -> Value {
        Value(llvm!(LLVMBuildFCmp(
            self.raw,
            super::sys::LLVMRealPredicate::LLVMRealOLT,
            float.0,
            float.ty().zero().0,
            UNNAMED
        )))
    }

    pub fn field(&self, aggregate: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED)))
    }

    /// Lanes that `mask` leaves out are not read, and give zero.
    pub fn masked_load(&self, ty: Type, pointer: Value, alignment: u32, mask: Value) -> Value {
        let pointer = self.pointer_to(ty, pointer);
        self.intrinsic(
            "masked.load",
            &[ty, pointer.ty()],
            &self.with_alignment(&[pointer], alignment, &[mask, ty.zero()]),
        )
    }

    pub fn masked_store(&self, value: Value, pointer: Value, alignment: u32, mask: Value) -> Value {
        let pointer = self.pointer_to(value.ty(), pointer);
        self.intrinsic(
            "masked.store",
            &[value.ty(), pointer.ty()],
            &self.with_alignment(&[value, pointer], alignment, &[mask]),
        )
    }

    /// From LLVM 22 the alignment is an optional attribute, not an argument.
    fn with_alignment(&self, before: &[Value], alignment: u32, after: &[Value]) -> Vec<Value> {
        let alignment = (!cfg!(llvm_22_up)).then(|| self.lane(alignment));
        [before, alignment.as_slice(), after].concat()
    }
}

impl Function {
    /// Bytes on the stack for the whole call.
    pub fn new_scratch(self, bytes: u64, alignment: u32) -> Value {
        let builder = Builder::before(self.entry().first());
        builder.set_location(None);
        let (byte, count) = (self.module().int_type(8), self.module().int_type(32).constant(bytes.into()));
        let space = llvm!(LLVMBuildArrayAlloca(builder.raw, byte.0, count.0, UNNAMED));
        llvm!(LLVMSetAlignment(space, alignment));
        Value(space)
    }
}
