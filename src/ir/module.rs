//! Whole-module calls: the verifier, the target, and LLVM's own passes.

use super::sys::analysis::{self, LLVMVerifierFailureAction::LLVMReturnStatusAction};
use super::sys::prelude::LLVMModuleRef;
use super::sys::target_machine::{self, LLVMTargetMachineRef};
use super::sys::transforms::pass_builder;
use super::sys::{LLVMAttributeFunctionIndex, LLVMLinkage, error, target};
use super::{Function, Module, llvm, take_message};
use inkwell::targets::TargetMachine;
use inkwell::values::{AsValueRef, FunctionValue};
use rustc_hash::FxHashMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

/// From LLVM 18, plain `instcombine` is a testing mode that ends the process unless one round is enough.
pub const INSTCOMBINE: &str =
    if cfg!(llvm_18_up) { "instcombine<no-verify-fixpoint>" } else { "instcombine" };

/// A target machine that someone else owns.
#[derive(Clone, Copy)]
pub struct Target(LLVMTargetMachineRef);

impl Target {
    pub fn of(machine: &TargetMachine) -> Target {
        Target(machine.as_mut_ptr())
    }

    /// # Safety
    /// `raw` is null, or outlives the handle.
    pub unsafe fn from_raw(raw: LLVMTargetMachineRef) -> Option<Target> {
        (!raw.is_null()).then_some(Target(raw))
    }

    pub fn triple(self) -> String {
        // SAFETY: the machine is live.
        take_message(unsafe { target_machine::LLVMGetTargetMachineTriple(self.0) })
    }

    pub fn cpu(self) -> String {
        // SAFETY: the machine is live.
        take_message(unsafe { target_machine::LLVMGetTargetMachineCPU(self.0) })
    }

    pub fn features(self) -> String {
        // SAFETY: the machine is live.
        take_message(unsafe { target_machine::LLVMGetTargetMachineFeatureString(self.0) })
    }
}

impl Module {
    /// # Safety
    /// `raw` is a module that outlives the handle.
    pub unsafe fn from_raw(raw: LLVMModuleRef) -> Module {
        Module(raw)
    }

    /// The handle for one of this module's own definitions.
    pub fn definition(self, function: FunctionValue<'_>) -> Option<Function> {
        let function = Function(function.as_value_ref());
        (function.module().0 == self.0 && function.has_body()).then_some(function)
    }

    /// Empty if the module does not say.
    pub fn triple(self) -> String {
        copy_text(llvm!(LLVMGetTarget(self.0)))
    }

    pub fn has_layout(self) -> bool {
        !copy_text(llvm!(LLVMGetDataLayoutStr(self.0))).is_empty()
    }

    pub fn text(self) -> String {
        take_message(llvm!(LLVMPrintModuleToString(self.0)))
    }

    /// Whether pointers in this address space have a stable value as integers.
    pub fn is_integral(self, address_space: u32) -> bool {
        let layout = copy_text(llvm!(LLVMGetDataLayoutStr(self.0)));
        let mut excluded =
            layout.split('-').filter_map(|part| part.strip_prefix("ni:")).flat_map(|list| list.split(':'));
        excluded.all(|number| number.parse() != Ok(address_space))
    }

    /// Fills in the triple and the data layout where the module has none.
    pub fn adopt(self, machine: Target) {
        if self.triple().is_empty() {
            let triple = CString::new(machine.triple()).expect("it came from a C string");
            llvm!(LLVMSetTarget(self.0, triple.as_ptr()));
        }
        if !self.has_layout() {
            // SAFETY: the machine and module are live, and the module copies the layout before it is freed.
            unsafe {
                let layout = target_machine::LLVMCreateTargetDataLayout(machine.0);
                target::LLVMSetModuleDataLayout(self.0, layout);
                target::LLVMDisposeTargetData(layout);
            }
        }
    }

    /// `LLVMVerifyModule`, with the verifier's complaint as the error.
    pub fn verify(self) -> Result<(), String> {
        let mut message = null_mut();
        // SAFETY: the module is live, and this action neither prints nor aborts.
        let broken = unsafe { analysis::LLVMVerifyModule(self.0, LLVMReturnStatusAction, &mut message) };
        let message = take_message(message);
        if broken == 0 { Ok(()) } else { Err(message.trim_end().to_owned()) }
    }

    /// Runs a pipeline of LLVM's own passes. Ends every handle into the module, as they may erase anything.
    pub fn run_llvm_passes(self, pipeline: &str, machine: Option<Target>) -> Result<(), String> {
        let pipeline = CString::new(pipeline).map_err(|error| error.to_string())?;
        let machine = machine.map_or(null_mut(), |machine| machine.0);
        // SAFETY: the module is live, the machine may be null, and the options and message are freed once.
        unsafe {
            let options = pass_builder::LLVMCreatePassBuilderOptions();
            // clang and opt turn this on at -O2 and above; the C API does not.
            pass_builder::LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
            let failure = pass_builder::LLVMRunPasses(self.0, pipeline.as_ptr(), machine, options);
            pass_builder::LLVMDisposePassBuilderOptions(options);
            if failure.is_null() {
                return Ok(());
            }
            let message = error::LLVMGetErrorMessage(failure);
            let text = copy_text(message);
            error::LLVMDisposeErrorMessage(message);
            Err(text)
        }
    }

    /// Runs `passes` so that LLVM edits only the `chosen` functions and erases none.
    ///
    /// The C API has no such call in every version. Passes skip `optnone` functions and keep exported
    /// ones, so functions wear those marks meanwhile. Without `noinline` they can still be inlined.
    pub fn confined<T>(self, chosen: impl Fn(Function) -> bool, passes: impl FnOnce() -> T) -> T {
        let optnone = llvm!(LLVMGetEnumAttributeKindForName(c"optnone".as_ptr(), "optnone".len()));
        let mut originals = FxHashMap::default();
        for function in self.definitions() {
            let masked = !chosen(function) && function.attribute("optnone").is_none();
            if masked {
                let attribute = llvm!(LLVMCreateEnumAttribute(self.context(), optnone, 0));
                llvm!(LLVMAddAttributeAtIndex(function.0, LLVMAttributeFunctionIndex, attribute));
            }
            let linkage = llvm!(LLVMGetLinkage(function.0));
            llvm!(LLVMSetLinkage(function.0, undiscardable(linkage)));
            originals.insert(function, (masked, linkage));
        }
        let result = passes();
        for function in self.definitions() {
            let Some((masked, linkage)) = originals.remove(&function) else { continue };
            if masked {
                llvm!(LLVMRemoveEnumAttributeAtIndex(function.0, LLVMAttributeFunctionIndex, optnone));
            }
            llvm!(LLVMSetLinkage(function.0, linkage));
        }
        result
    }
}

impl Function {
    pub fn is_valid(self) -> bool {
        // SAFETY: the function is live, and this action neither prints nor aborts.
        unsafe { analysis::LLVMVerifyFunction(self.0, LLVMReturnStatusAction) == 0 }
    }
}

/// Asks LLVM whether it can parse a pipeline, without running any of it.
pub fn check_llvm_pipeline(pipeline: &str) -> Result<(), String> {
    // LLVM parses from the left and runs nothing after an error, so one about this name clears the rest.
    const STOP: &str = "end-of-checked-pipeline";
    let context = inkwell::context::Context::create();
    let empty = context.create_module("");
    match Module::of(&empty).run_llvm_passes(&format!("{pipeline},{STOP}"), None) {
        Err(message) if !message.ends_with(&format!("pass '{STOP}'")) => Err(message),
        _ => Ok(()),
    }
}

/// The nearest linkage that LLVM must keep a definition for.
fn undiscardable(linkage: LLVMLinkage) -> LLVMLinkage {
    use LLVMLinkage::*;
    match linkage {
        LLVMInternalLinkage | LLVMPrivateLinkage => LLVMExternalLinkage,
        LLVMLinkOnceODRLinkage | LLVMAvailableExternallyLinkage => LLVMWeakODRLinkage,
        LLVMLinkOnceAnyLinkage => LLVMWeakAnyLinkage,
        kept => kept,
    }
}

fn copy_text(text: *const c_char) -> String {
    // SAFETY: callers pass a NUL-terminated string from LLVM.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
