//! The classic passes and their analyses. Each test function is
//! `i64 @f(i8* %p, i8* noalias %q, i64 %a, i64 %b, i64 %c)`, and is run before and after.

mod analyses;
mod idiom;
mod indvars;
mod interpreter;
mod random;
mod rotate;

use crate::support::{optimise, options, parse};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use interpreter::{OBJECT, Program, address_of};

/// `%p` and `%q` point into the middle of the first and second half.
const MEMORY: usize = 2 * OBJECT;
const POINTERS: [usize; 2] = [MEMORY / 4, 3 * MEMORY / 4];

/// How many blocks the original may run. A run that needs more is not compared.
const FUEL: u32 = 2500;

type Entry = unsafe extern "C" fn(*mut u8, *mut u8, i64, i64, i64) -> u64;

fn function(body: &str) -> String {
    function_with("", body)
}

fn function_with(attributes: &str, body: &str) -> String {
    format!(
        "define i64 @f(i8* %p, i8* noalias %q, i64 %a, i64 %b, i64 %c) {attributes} {{\nentry:\n{body}\n}}\n"
    )
}

/// The module's text after `passes`.
fn transformed(source: &str, passes: &str) -> String {
    let context = Context::create();
    let module = parse(&context, source);
    optimise(&module, options(passes));
    module.print_to_string().to_string()
}

/// What `passes` print.
fn printed(source: &str, passes: &str) -> String {
    let context = Context::create();
    optimise(&parse(&context, source), options(passes)).printed
}

/// Wherever the original is defined, `after` must be too, with the same result and memory: both in the
/// interpreter, which sees poison, and under the JIT. Gives the number of inputs compared.
#[track_caller]
fn compare(before: &str, after: &str, fuel: u32, inputs: impl IntoIterator<Item = [i64; 3]>) -> usize {
    let (original, changed) = (Program::parse(before), Program::parse(after));
    let context = Context::create();
    let engine = parse(&context, after).create_jit_execution_engine(OptimizationLevel::None).unwrap();
    // SAFETY: every test function has this signature.
    let compiled = unsafe { engine.get_function::<Entry>("f") }.unwrap();
    let pattern: Vec<u8> = (0..MEMORY).map(|index| (index * 7 + index / 256) as u8).collect();
    let mut compared = 0;
    for [a, b, c] in inputs {
        let arguments = [address_of(POINTERS[0]), address_of(POINTERS[1]), a as u64, b as u64, c as u64];
        let [mut expected, mut interpreted, mut native] = [(); 3].map(|()| pattern.clone());
        let Ok(result) = original.run(&arguments, &mut expected, fuel) else { continue };
        let outcome = changed.run(&arguments, &mut interpreted, 4 * fuel);
        assert!(
            outcome == Ok(result) && interpreted == expected,
            "{outcome:?}, not {result}, for {a} {b} {c}\n{before}\n{after}"
        );
        let start = native.as_mut_ptr();
        // SAFETY: the interpreter has shown that this run ends and stays within the buffer.
        let returned = unsafe { compiled.call(start.add(POINTERS[0]), start.add(POINTERS[1]), a, b, c) };
        assert!(returned == result && native == expected, "the JIT differs for {a} {b} {c}\n{after}");
        compared += 1;
    }
    compared
}

/// Runs `passes`, compares the function's behaviour on small arguments, and gives the new text.
#[track_caller]
fn check(source: &str, passes: &str) -> String {
    let small = [-3, 0, 1, 2, 7, 20];
    let inputs =
        small.into_iter().flat_map(|a| small.into_iter().flat_map(move |b| [-1, 0, 3].map(|c| [a, b, c])));
    let after = transformed(source, passes);
    assert!(compare(&transformed(source, "verify"), &after, FUEL, inputs) > 0, "no input is defined");
    after
}

/// The instructions of one block in printed IR.
#[track_caller]
fn block<'t>(text: &'t str, label: &str) -> &'t str {
    let start = text.find(&format!("\n{label}:")).unwrap_or_else(|| panic!("no block {label} in\n{text}"));
    text[start..].split("\n\n").next().unwrap()
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no '{wanted}' in\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "'{unwanted}' in\n{text}");
}
