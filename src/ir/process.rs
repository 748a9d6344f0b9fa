//! Process-wide hooks for the `loopwright` binary. The library never calls these.
//!
//! LLVM's readers abort or fault on some damaged input, and give no way to recover. All that a program
//! can do is say what it was doing and exit in order.

use super::sys::error_handling;
use std::ffi::{CStr, c_char, c_int};
use std::sync::{Mutex, Once};

static LAST_WORDS: Mutex<String> = Mutex::new(String::new());

/// From now on, an abort, a fault or a fatal LLVM error prints `message` and the cause, and exits with 1.
pub fn on_crash(message: String) {
    *LAST_WORDS.lock().expect("no holder of this lock panics") = message;
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(install_handlers);
}

fn install_handlers() {
    // SAFETY: both handlers have the signatures that their callers expect, and never return.
    // An all-zero `sigaction` is valid. Rust's runtime has set up the alternate stack.
    unsafe {
        error_handling::LLVMInstallFatalErrorHandler(Some(fatal_error));
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = fatal_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP]
        {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Ends the process without running LLVM's destructors. Nothing is flushed.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

extern "C" fn fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a NUL-terminated string.
    die(unsafe { CStr::from_ptr(reason) }.to_bytes().trim_ascii_end())
}

extern "C" fn fatal_signal(signal: c_int) {
    die(if signal == libc::SIGABRT { b"the process aborted" } else { b"the process faulted" })
}

/// Runs in a signal handler, so it neither allocates nor waits.
fn die(cause: &[u8]) -> ! {
    let words = LAST_WORDS.try_lock();
    for part in [words.as_ref().map_or(&[][..], |words| words.as_bytes()), b": ", cause, b"\n"] {
        // SAFETY: the slice is readable for its length.
        unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
    }
    exit_now(1)
}
