//! Copyable handles to LLVM's own IR, and the calls that read and edit it.
//!
//! All `unsafe` code and all differences between LLVM versions live here. The layer knows nothing of
//! loops or analyses.
//!
//! # The handle rule
//! A handle is a pointer into a live module, used on the thread that owns the module's context. Erasing
//! an instruction or block ends its handles. Handles never leave the crate, so a caller of the library
//! cannot break the rule. Handles hash by address: never iterate over a hash map keyed by them.

mod block;
mod builder;
mod debug;
mod edges;
mod flags;
mod function;
mod instruction;
mod metadata;
mod module;
mod names;
#[cfg(feature = "cli")]
pub mod process;
mod types;
mod value;
mod vectors;

pub use block::Block;
pub use builder::Builder;
pub use edges::Detour;
pub use flags::Flags;
pub use function::{Function, Module};
pub use instruction::{MemoryIntrinsic, Op, Predicate};
pub use metadata::{LEFTOVER_HINT, Location, Metadata, REBUILT_HINT, SEALED_HINT};
pub use module::{INSTCOMBINE, Target, check_llvm_pipeline};
pub use names::Names;
pub use types::{Layout, Type, TypeKind};
pub use value::Value;

use inkwell::llvm_sys as sys;
use std::ffi::{CStr, c_char};

/// Calls a function of LLVM's core C API whose only precondition is the handle rule.
macro_rules! llvm {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the arguments are live handles of the kinds that the calling method checks or documents.
        unsafe { $crate::ir::sys::core::$function($($argument),*) }
    };
}
use llvm;

/// Copies and frees a string that LLVM allocated.
fn take_message(message: *mut c_char) -> String {
    // SAFETY: LLVM returns a NUL-terminated string that the caller owns.
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    llvm!(LLVMDisposeMessage(message));
    text
}

/// Copies a string that LLVM keeps owning.
fn copy_bytes(start: *const c_char, length: usize) -> Vec<u8> {
    if start.is_null() {
        return Vec::new();
    }
    // SAFETY: LLVM returned `length` readable bytes at `start`.
    unsafe { std::slice::from_raw_parts(start.cast::<u8>(), length) }.to_vec()
}

/// Walks one of LLVM's linked lists. The next link is read first, so the current item may be erased.
fn linked<T>(first: *mut T, next: impl Fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(next(item)))
}
