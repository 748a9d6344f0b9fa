//! Calls generated code in this process. All the `unsafe` of the nest tests is here.
//!
//! The code under test may be wrong and do anything, so only worker processes call it.
#![allow(unsafe_code)]

use super::trial::{ARENA, Effects, Executable, Trial, WINDOW, WINDOWS, window};
use inkwell::OptimizationLevel;
use inkwell::execution_engine::ExecutionEngine;
use inkwell::module::Module;
use std::sync::{LazyLock, Mutex};
use std::{io, mem, ptr, slice};

/// Has the kernel kill this process after that much more processor time, so that a busy machine is no hang.
pub fn allow_processor_seconds(seconds: u32) {
    let time = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(seconds.into()) };
    // SAFETY: `timer` outlives the call, and the old value may be null.
    assert_eq!(unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) }, 0);
}

/// Maps the windows and the gaps around them. The lock stands for the right to touch them.
static MEMORY: LazyLock<Mutex<()>> = LazyLock::new(|| {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: without `MAP_FIXED` nothing is replaced, and the windows lie within what the first assertion
    // shows to be ours.
    unsafe {
        let arena = libc::mmap(ARENA as _, (2 * WINDOWS + 1) * WINDOW, libc::PROT_NONE, flags, -1, 0);
        assert_eq!(arena as usize, ARENA, "the arena's address is taken");
        for window in (0..WINDOWS).map(window) {
            assert_eq!(libc::mprotect(window.start as _, WINDOW, libc::PROT_READ | libc::PROT_WRITE), 0);
        }
    }
    Mutex::new(())
});

pub struct Jit<'c>(ExecutionEngine<'c>);

impl<'c> Jit<'c> {
    pub fn new(module: &Module<'c>, level: OptimizationLevel) -> Jit<'c> {
        Jit(module.create_jit_execution_engine(level).unwrap())
    }
}

type W = i64;
type Nest = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> i64;

impl Executable for Jit<'_> {
    fn call(&mut self, function: &str, trial: &Trial) -> Effects {
        let _memory = MEMORY.lock().unwrap();
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t] = trial.words;
        // SAFETY: regions lie within the windows, which the lock makes ours. Every generated function takes
        // this many integers and pointers, and on 64-bit Linux each fills a register or a whole stack slot.
        // `footprint` has shown that the source is defined on these arguments.
        unsafe {
            let nest = mem::transmute::<usize, Nest>(self.0.get_function_address(function).unwrap());
            for region in &trial.regions {
                ptr::copy_nonoverlapping(
                    region.bytes.as_ptr(),
                    region.address as *mut u8,
                    region.bytes.len(),
                );
            }
            *libc::__errno_location() = 0;
            let result = nest(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t);
            let errno = io::Error::last_os_error().raw_os_error().unwrap();
            let regions = trial.regions.iter();
            let memory = regions.map(|region| slice::from_raw_parts(region.address as _, region.bytes.len()));
            Effects { result, errno, memory: memory.map(<[u8]>::to_vec).collect() }
        }
    }
}
