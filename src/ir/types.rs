//! Types, and their sizes under a module's data layout.

use super::sys::prelude::{LLVMContextRef, LLVMTypeRef};
use super::sys::{LLVMTypeKind, target};
use super::{Value, llvm, take_message};
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeKind {
    Void,
    Int(u32),
    /// `float` or `double`, with its width. The rarer formats are `Other`.
    Float(u32),
    Pointer,
    Array,
    Struct,
    /// A vector of fixed length.
    Vector(u32),
    ScalableVector,
    Token,
    Other,
}

impl Type {
    pub fn kind(self) -> TypeKind {
        match llvm!(LLVMGetTypeKind(self.0)) {
            LLVMTypeKind::LLVMVoidTypeKind => TypeKind::Void,
            LLVMTypeKind::LLVMIntegerTypeKind => TypeKind::Int(llvm!(LLVMGetIntTypeWidth(self.0))),
            LLVMTypeKind::LLVMFloatTypeKind => TypeKind::Float(32),
            LLVMTypeKind::LLVMDoubleTypeKind => TypeKind::Float(64),
            LLVMTypeKind::LLVMPointerTypeKind => TypeKind::Pointer,
            LLVMTypeKind::LLVMArrayTypeKind => TypeKind::Array,
            LLVMTypeKind::LLVMStructTypeKind => TypeKind::Struct,
            LLVMTypeKind::LLVMVectorTypeKind => TypeKind::Vector(llvm!(LLVMGetVectorSize(self.0))),
            LLVMTypeKind::LLVMScalableVectorTypeKind => TypeKind::ScalableVector,
            LLVMTypeKind::LLVMTokenTypeKind => TypeKind::Token,
            _ => TypeKind::Other,
        }
    }

    pub fn int_bits(self) -> Option<u32> {
        match self.kind() {
            TypeKind::Int(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::Pointer
    }

    /// The element of an array or vector type.
    pub fn element(self) -> Type {
        Type(llvm!(LLVMGetElementType(self.0)))
    }

    /// A field of a struct type.
    pub fn field(self, index: u32) -> Type {
        Type(llvm!(LLVMStructGetTypeAtIndex(self.0, index)))
    }

    /// The address space of a pointer type.
    pub fn address_space(self) -> u32 {
        llvm!(LLVMGetPointerAddressSpace(self.0))
    }

    /// A pointer to this type; plain `ptr` where pointers are opaque.
    pub fn pointer_in(self, address_space: u32) -> Type {
        Type(llvm!(LLVMPointerType(self.0, address_space)))
    }

    pub fn vector_of(self, lanes: u32) -> Type {
        Type(llvm!(LLVMVectorType(self.0, lanes)))
    }

    /// A constant of this integer type: `value` modulo 2^width.
    pub fn constant(self, value: i128) -> Value {
        let bits = self.int_bits().expect("an integer type");
        let mut words = vec![value as u64, (value >> 64) as u64];
        words.resize(bits.div_ceil(64) as usize, (value >> 127) as u64);
        Value(llvm!(LLVMConstIntOfArbitraryPrecision(self.0, words.len() as u32, words.as_ptr())))
    }

    pub fn zero(self) -> Value {
        Value(llvm!(LLVMConstNull(self.0)))
    }

    pub fn undef(self) -> Value {
        Value(llvm!(LLVMGetUndef(self.0)))
    }

    pub(super) fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetTypeContext(self.0))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintTypeToString(self.0))))
    }
}

/// A module's data layout. Every query needs a sized type that is not scalable.
#[derive(Clone, Copy)]
pub struct Layout(pub(super) target::LLVMTargetDataRef);

impl Layout {
    /// The distance in bytes between array elements of this type.
    pub fn alloc_size(self, ty: Type) -> u64 {
        // SAFETY: the layout belongs to a live module.
        unsafe { target::LLVMABISizeOfType(self.0, ty.0) }
    }

    /// The bytes that a load or store of this type touches.
    pub fn store_size(self, ty: Type) -> u64 {
        // SAFETY: the layout belongs to a live module.
        unsafe { target::LLVMStoreSizeOfType(self.0, ty.0) }
    }

    pub fn bits(self, ty: Type) -> u64 {
        // SAFETY: the layout belongs to a live module.
        unsafe { target::LLVMSizeOfTypeInBits(self.0, ty.0) }
    }

    pub fn field_offset(self, ty: Type, field: u32) -> u64 {
        // SAFETY: the layout belongs to a live module, and callers pass a field of a struct type.
        unsafe { target::LLVMOffsetOfElement(self.0, ty.0, field) }
    }
}
