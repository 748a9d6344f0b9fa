//! Modules, functions and their attributes.

use super::sys::prelude::{LLVMAttributeRef, LLVMContextRef, LLVMModuleRef, LLVMValueRef};
use super::sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex, target};
use super::{Block, Layout, Op, Type, Value, copy_bytes, linked, llvm};

/// A module that someone else owns.
#[derive(Clone, Copy)]
pub struct Module(pub(super) LLVMModuleRef);

impl Module {
    pub fn of(module: &inkwell::module::Module<'_>) -> Module {
        Module(module.as_mut_ptr())
    }

    /// The functions that have a body.
    pub fn definitions(self) -> impl Iterator<Item = Function> {
        let all = linked(llvm!(LLVMGetFirstFunction(self.0)), |at| llvm!(LLVMGetNextFunction(at)));
        all.map(Function).filter(|function| function.has_body())
    }

    pub fn layout(self) -> Layout {
        // SAFETY: the module is live, and keeps owning its layout.
        Layout(unsafe { target::LLVMGetModuleDataLayout(self.0) })
    }

    pub fn int_type(self, bits: u32) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context(), bits)))
    }

    pub(super) fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetModuleContext(self.0))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Function(pub(super) LLVMValueRef);

impl Function {
    pub fn module(self) -> Module {
        Module(llvm!(LLVMGetGlobalParent(self.0)))
    }

    pub fn name(self) -> String {
        Value(self.0).name()
    }

    pub fn has_body(self) -> bool {
        llvm!(LLVMIsDeclaration(self.0)) == 0
    }

    pub fn entry(self) -> Block {
        Block(llvm!(LLVMGetEntryBasicBlock(self.0)))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        linked(llvm!(LLVMGetFirstBasicBlock(self.0)), |at| llvm!(LLVMGetNextBasicBlock(at))).map(Block)
    }

    pub fn parameters(self) -> impl Iterator<Item = Value> {
        linked(llvm!(LLVMGetFirstParam(self.0)), |at| llvm!(LLVMGetNextParam(at))).map(Value)
    }

    /// The value of a built-in attribute such as `optnone`; 0 for one that is only a flag.
    pub fn attribute(self, name: &str) -> Option<u64> {
        self.attribute_at(LLVMAttributeFunctionIndex, name)
    }

    /// The value of a quoted attribute such as `"target-cpu"`.
    pub fn string_attribute(self, name: &str) -> Option<String> {
        let (key, key_length) = (name.as_ptr().cast(), name.len() as u32);
        let attribute =
            llvm!(LLVMGetStringAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, key, key_length));
        let mut length = 0;
        let text =
            (!attribute.is_null()).then(|| llvm!(LLVMGetStringAttributeValue(attribute, &mut length)))?;
        Some(String::from_utf8_lossy(&copy_bytes(text, length as usize)).into_owned())
    }

    pub fn set_string_attribute(self, name: &str, value: &str) {
        let attribute = llvm!(LLVMCreateStringAttribute(
            self.module().context(),
            name.as_ptr().cast(),
            name.len() as u32,
            value.as_ptr().cast(),
            value.len() as u32,
        ));
        llvm!(LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute));
    }

    fn attribute_at(self, index: u32, name: &str) -> Option<u64> {
        attribute_value(llvm!(LLVMGetEnumAttributeAtIndex(self.0, index, attribute_kind(name)?)))
    }
}

impl Value {
    /// A function attribute of a `call` or `invoke`, from the call site or else the callee.
    pub fn call_attribute(self, name: &str) -> Option<u64> {
        self.call_attribute_at(LLVMAttributeFunctionIndex, name)
    }

    /// Which of its function's parameters this is, if it is one.
    pub fn argument_position(self) -> Option<usize> {
        let function = Function(self.is_argument().then(|| llvm!(LLVMGetParamParent(self.0)))?);
        function.parameters().position(|parameter| parameter == self)
    }

    /// An attribute of a function's parameter, or of a call's result.
    pub fn value_attribute(self, name: &str) -> Option<u64> {
        if self.is_argument() {
            let function = Function(llvm!(LLVMGetParamParent(self.0)));
            return function.attribute_at(self.argument_position()? as u32 + 1, name);
        }
        let is_call = matches!(self.op(), Some(Op::Call | Op::Invoke));
        is_call.then(|| self.call_attribute_at(LLVMAttributeReturnIndex, name))?
    }

    /// The alignment that a call promises for one of its arguments.
    pub fn argument_alignment(self, position: usize) -> u32 {
        self.call_attribute_at(position as u32 + 1, "align").unwrap_or(1) as u32
    }

    pub fn set_argument_alignment(self, position: usize, alignment: u32) {
        let kind = attribute_kind("align").expect("every LLVM has it");
        let attribute = llvm!(LLVMCreateEnumAttribute(self.ty().context(), kind, alignment.into()));
        llvm!(LLVMAddCallSiteAttribute(self.0, position as u32 + 1, attribute));
    }

    fn call_attribute_at(self, index: u32, name: &str) -> Option<u64> {
        attribute_value(llvm!(LLVMGetCallSiteEnumAttribute(self.0, index, attribute_kind(name)?)))
            .or_else(|| self.callee()?.attribute_at(index, name))
    }
}

/// Kinds are numbered differently in each LLVM, and some names exist only in some.
fn attribute_kind(name: &str) -> Option<u32> {
    Some(llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))).filter(|&kind| kind != 0)
}

fn attribute_value(attribute: LLVMAttributeRef) -> Option<u64> {
    let has_number = || llvm!(LLVMIsEnumAttribute(attribute)) != 0;
    (!attribute.is_null()).then(|| if has_number() { llvm!(LLVMGetEnumAttributeValue(attribute)) } else { 0 })
}
