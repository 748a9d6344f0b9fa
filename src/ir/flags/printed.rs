//! Flags before LLVM 18, whose C API neither reads nor sets all of them.
//!
//! They are read from an instruction's printed form, and set by cloning a parsed template.

use super::Flags;
use crate::ir::sys::{debuginfo, ir_reader};
use crate::ir::{Builder, Module, Op, Value, llvm, take_message};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ptr::null_mut;

/// Scratch modules that hold flagged instructions to clone, by their text.
#[derive(Default)]
pub struct Templates(RefCell<FxHashMap<String, Module>>);

impl Drop for Templates {
    fn drop(&mut self) {
        for template in self.0.get_mut().values() {
            llvm!(LLVMDisposeModule(template.0));
        }
    }
}

impl Value {
    /// An instruction's flags. This takes about two microseconds, so keep the answer where it repeats.
    pub fn flags(self) -> Flags {
        use Op::*;
        match self.op() {
            Some(Gep) if llvm!(LLVMIsInBounds(self.0)) != 0 => Flags::INBOUNDS,
            Some(op) if self.is_instruction() && (op.is_binary() || matches!(op, FNeg | FCmp | Select)) => {
                self.printed_flags(self.operands().len())
            }
            Some(Call) if self.ty().int_bits().is_none() && self.callee().is_some() => {
                let plain = self.arguments().all(|argument| argument.ty() == self.ty());
                if plain { self.printed_flags(self.arguments().len()) } else { Flags::empty() }
            }
            _ => Flags::empty(),
        }
    }

    /// Printing in place numbers the whole module, so a detached copy without inputs is printed.
    fn printed_flags(self, inputs: usize) -> Flags {
        let copy = Value(llvm!(LLVMInstructionClone(self.0)));
        for index in 0..inputs {
            copy.set_operand(index, copy.operand(index).ty().undef());
        }
        // SAFETY: the copy is a live instruction, and a null location clears it.
        unsafe { debuginfo::LLVMInstructionSetDebugLoc(copy.0, null_mut()) };
        let text = take_message(llvm!(LLVMPrintValueToString(copy.0)));
        copy.free_detached(self);
        let words = text.split_whitespace().take_while(|word| *word != "undef,");
        words.filter_map(|word| Flags::from_name(&word.to_ascii_uppercase())).collect()
    }

    /// LLVM 14 frees only instructions that are in a block, so this one visits `neighbour`'s.
    fn free_detached(self, neighbour: Value) {
        let builder = Builder::before(neighbour);
        llvm!(LLVMInsertIntoBuilder(builder.raw, self.0));
        self.erase();
    }
}

impl Builder {
    /// Gives a newly built, still unused instruction these flags. The result replaces it.
    pub fn with_flags(&self, built: Value, flags: Flags) -> Value {
        if flags.is_empty() || !built.is_instruction() {
            return built;
        }
        let operands: Vec<Value> = built.operands().collect();
        let Some(template) = self.template(built, flags) else { return built };
        let flagged = self.copy(template, &operands);
        built.erase();
        flagged
    }

    /// An instruction like `built` but for its flags, parsed into a module of the same context.
    fn template(&self, built: Value, flags: Flags) -> Option<Value> {
        let words: Vec<String> = flags.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect();
        let (words, ty, op) = (words.join(" "), built.ty(), built.op()?);
        let mnemonic = format!("{op:?}").to_ascii_lowercase();
        let (declaration, instruction) = match op {
            Op::FNeg => (String::new(), format!("fneg {words} {ty} undef")),
            Op::Call => {
                let types = built.arguments().map(|argument| argument.ty().to_string()).collect::<Vec<_>>();
                let call = format!("call {words} {ty} @callee({} undef)", types.join(" undef, "));
                (format!("declare {ty} @callee({})", types.join(", ")), call)
            }
            Op::Select => {
                let condition = built.operand(0).ty();
                (String::new(), format!("select {words} {condition} undef, {ty} undef, {ty} undef"))
            }
            _ if op.is_binary() => (String::new(), format!("{mnemonic} {words} {ty} undef, undef")),
            _ => return None,
        };
        let text = format!("{declaration}\ndefine void @template() {{\n{instruction}\nret void\n}}");
        let mut templates = self.templates.0.borrow_mut();
        let module = match templates.get(&text) {
            Some(&module) => module,
            None => {
                let module = self.parse(&text)?;
                *templates.entry(text).or_insert(module)
            }
        };
        module.definitions().next()?.entry().instructions().next()
    }

    fn parse(&self, text: &str) -> Option<Module> {
        let buffer =
            llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(text.as_ptr().cast(), text.len(), c"".as_ptr()));
        let mut module = null_mut();
        // SAFETY: the parser takes over the buffer; a null message pointer asks for no message.
        let failed = unsafe {
            ir_reader::LLVMParseIRInContext(self.module.context(), buffer, &mut module, null_mut())
        };
        (failed == 0).then_some(Module(module))
    }
}
