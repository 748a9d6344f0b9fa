//! Creating, copying and moving instructions.
//!
//! LLVM folds constants as it builds, so a result need not be an instruction.

use super::sys::prelude::LLVMBuilderRef;
use super::{Block, Location, Module, Op, Predicate, Type, Value, llvm};
use std::cmp::Ordering;
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder {
    pub(super) raw: LLVMBuilderRef,
    pub(super) module: Module,
    #[cfg(not(llvm_18_up))]
    pub(super) templates: super::flags::printed::Templates,
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}

impl Builder {
    pub fn new(module: Module) -> Builder {
        Builder {
            raw: llvm!(LLVMCreateBuilderInContext(module.context())),
            module,
            #[cfg(not(llvm_18_up))]
            templates: Default::default(),
        }
    }

    pub fn before(instruction: Value) -> Builder {
        let builder = Builder::new(instruction.block().expect("a placed instruction").function().module());
        builder.position_before(instruction);
        builder
    }

    /// Also adopts the instruction's debug location.
    pub fn position_before(&self, instruction: Value) {
        llvm!(LLVMPositionBuilderBefore(self.raw, instruction.0));
    }

    pub fn position_at_end(&self, block: Block) {
        llvm!(LLVMPositionBuilderAtEnd(self.raw, block.0));
    }

    pub fn block(&self) -> Block {
        Block(llvm!(LLVMGetInsertBlock(self.raw)))
    }

    pub fn set_location(&self, location: Option<Location>) {
        llvm!(LLVMSetCurrentDebugLocation2(self.raw, location.map_or(std::ptr::null_mut(), |at| at.0)));
    }

    /// Inserts a copy of `original` with its flags, metadata and location, but not its name.
    /// `operands` replace its first operands. Not for phis.
    pub fn copy(&self, original: Value, operands: &[Value]) -> Value {
        let copy = Value(llvm!(LLVMInstructionClone(original.0)));
        for (index, &operand) in operands.iter().enumerate() {
            copy.set_operand(index, operand);
        }
        self.insert(copy);
        copy
    }

    /// Moves an instruction here, with its name and location.
    pub fn move_here(&self, instruction: Value) {
        let name = instruction.name_bytes();
        llvm!(LLVMInstructionRemoveFromParent(instruction.0));
        self.insert(instruction);
        instruction.set_name(&name);
    }

    /// Inserting stamps the builder's location on an instruction, so one that has its own lends it.
    fn insert(&self, instruction: Value) {
        let current = llvm!(LLVMGetCurrentDebugLocation2(self.raw));
        if let Some(own) = instruction.location() {
            self.set_location(Some(own));
        }
        llvm!(LLVMInsertIntoBuilder(self.raw, instruction.0));
        llvm!(LLVMSetCurrentDebugLocation2(self.raw, current));
    }

    pub fn binary(&self, op: Op, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildBinOp(self.raw, op.to_llvm(), left.0, right.0, UNNAMED)))
    }

    pub fn cast(&self, op: Op, value: Value, to: Type) -> Value {
        Value(llvm!(LLVMBuildCast(self.raw, op.to_llvm(), value.0, to.0, UNNAMED)))
    }

    /// Truncates an integer, or widens it by `extension`.
    pub fn resize(&self, extension: Op, value: Value, to: Type) -> Value {
        match value.ty().int_bits().cmp(&to.int_bits()) {
            Ordering::Less => self.cast(extension, value, to),
            Ordering::Equal => value,
            Ordering::Greater => self.cast(Op::Trunc, value, to),
        }
    }

    pub fn icmp(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.raw, predicate.to_llvm(), left.0, right.0, UNNAMED)))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.raw, value.0, UNNAMED)))
    }

    pub fn phi(&self, ty: Type) -> Value {
        let phi = Value(llvm!(LLVMBuildPhi(self.raw, ty.0, UNNAMED)));
        #[cfg(llvm_19_up)]
        self.shed_debug_records(phi);
        phi
    }

    /// A new instruction takes over the debug records at its place, but a phi may hold none.
    /// It hands them on when it is removed, and is put back ahead of them.
    #[cfg(llvm_19_up)]
    fn shed_debug_records(&self, phi: Value) {
        let (ahead, next) = (Builder::new(self.module), llvm!(LLVMGetNextInstruction(phi.0)));
        llvm!(LLVMPositionBuilderBeforeDbgRecords(ahead.raw, self.block().0, next));
        ahead.move_here(phi);
    }

    /// `pointer` as a pointer to `pointee`; itself where pointers are opaque.
    pub fn pointer_to(&self, pointee: Type, pointer: Value) -> Value {
        self.cast(Op::BitCast, pointer, pointee.pointer_in(pointer.ty().address_space()))
    }

    /// The address `count` elements past `pointer`, without `inbounds`.
    pub fn offset(&self, element: Type, pointer: Value, mut count: Value) -> Value {
        let pointer = self.pointer_to(element, pointer);
        Value(llvm!(LLVMBuildGEP2(self.raw, element.0, pointer.0, &mut count.0, 1, UNNAMED)))
    }

    pub fn load(&self, ty: Type, pointer: Value, alignment: u32) -> Value {
        let pointer = self.pointer_to(ty, pointer);
        let load = llvm!(LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED));
        llvm!(LLVMSetAlignment(load, alignment));
        Value(load)
    }

    pub fn store(&self, value: Value, pointer: Value, alignment: u32) -> Value {
        let pointer = self.pointer_to(value.ty(), pointer);
        let store = llvm!(LLVMBuildStore(self.raw, value.0, pointer.0));
        llvm!(LLVMSetAlignment(store, alignment));
        Value(store)
    }

    /// Calls `llvm.{name}`, such as `smax`, declared for these overloaded types.
    pub fn intrinsic(&self, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        let name = format!("llvm.{name}");
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert_ne!(id, 0, "{name} is not an intrinsic");
        let types = overloads.as_ptr().cast_mut().cast();
        let callee = llvm!(LLVMGetIntrinsicDeclaration(self.module.0, id, types, overloads.len()));
        let signature = llvm!(LLVMGlobalGetValueType(callee));
        let (values, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        Value(llvm!(LLVMBuildCall2(self.raw, signature, callee, values, count, UNNAMED)))
    }

    pub fn unreachable(&self) -> Value {
        Value(llvm!(LLVMBuildUnreachable(self.raw)))
    }

    pub fn jump(&self, target: Block) -> Value {
        Value(llvm!(LLVMBuildBr(self.raw, target.0)))
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(llvm!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0)))
    }
}
