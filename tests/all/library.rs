//! The library as a guest in someone else's process.

use crate::support::{COLUMNS, host_machine, optimise, options, parse};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::AnyValue;
use loopwright::{Error, Notice, Optimizer, Options, Outcome};

fn text_of(module: &Module, function: &str) -> String {
    module.get_function(function).unwrap().print_to_string().to_string()
}

fn optimised_text(optimizer: &Optimizer) -> String {
    let context = Context::create();
    let module = parse(&context, COLUMNS);
    optimizer.run(&module, &host_machine()).unwrap();
    module.to_string()
}

#[test]
fn an_invalid_module_is_refused_untouched() {
    let context = Context::create();
    let module = parse(&context, COLUMNS);
    context.append_basic_block(module.get_function("log_columns").unwrap(), "unfinished");
    let before = module.to_string();
    let error = Optimizer::default().run(&module, &host_machine()).unwrap_err();
    assert!(matches!(&error, Error::InvalidModule(cause) if cause.contains("terminator")), "{error}");
    assert_eq!(module.to_string(), before);
}

#[test]
fn a_module_without_a_layout_gets_the_machines() {
    let (context, machine) = (Context::create(), host_machine());
    let module = parse(&context, COLUMNS);
    Optimizer::default().run(&module, &machine).unwrap();
    assert_eq!(module.get_data_layout().as_str(), machine.get_target_data().get_data_layout().as_str());
    assert_eq!(module.get_triple(), machine.get_triple());

    let own = parse(&context, "target datalayout = \"e-p:32:32\"");
    Optimizer::default().run(&own, &machine).unwrap();
    assert_eq!(own.get_data_layout().as_str(), c"e-p:32:32");
}

#[test]
fn a_module_without_loops_is_not_even_prepared() {
    let context = Context::create();
    let module = parse(&context, "define void @f() {\n  %unused = alloca i32\n  ret void\n}");
    assert!(optimise(&module, Options::default()).passes.is_empty());
    assert!(text_of(&module, "f").contains("alloca"));
}

#[test]
fn one_function_can_be_optimised_alone() {
    let by_handle = |module: &Module| {
        let function = module.get_function("double_columns").unwrap();
        Optimizer::default().run_on_function(module, function, &host_machine()).unwrap()
    };
    let by_name = |module: &Module| {
        optimise(
            module,
            Options {
                functions: vec!["double_columns".to_owned()],
                ..options("loopwright,instcombine,globaldce")
            },
        )
    };
    for run in [by_handle, by_name] {
        let context = Context::create();
        let module = parse(&context, COLUMNS);
        let before = text_of(&module, "log_columns");
        let report = run(&module);
        assert_eq!(report.transformed().count(), 1);
        assert!(report.nests.iter().all(|nest| nest.function == "double_columns"));
        assert!(!text_of(&module, "double_columns").contains("@twice"));
        assert_eq!(text_of(&module, "log_columns"), before);
        assert_eq!(module.get_function("twice").unwrap().get_linkage(), Linkage::Internal);
        assert!(!module.to_string().contains("optnone"));
    }
}

#[test]
fn a_function_must_be_a_definition_of_the_module() {
    let context = Context::create();
    let (module, other) = (parse(&context, COLUMNS), parse(&context, COLUMNS));
    for function in [module.get_function("record"), other.get_function("twice")] {
        let outcome = Optimizer::default().run_on_function(&module, function.unwrap(), None);
        assert!(matches!(outcome, Err(Error::UnknownFunction { .. })));
    }
}

#[test]
fn the_raw_entry_does_the_same_work() {
    let (context, machine, optimizer) = (Context::create(), host_machine(), Optimizer::default());
    let module = parse(&context, COLUMNS);
    // SAFETY: the module and the machine are live, and belong to this thread.
    unsafe { optimizer.run_raw(module.as_mut_ptr(), machine.as_mut_ptr()) }.unwrap();
    assert_eq!(module.to_string(), optimised_text(&optimizer));
}

#[test]
fn threads_share_an_optimizer_and_get_the_same_bytes() {
    let optimizer = Optimizer::default();
    let expected = optimised_text(&optimizer);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| assert_eq!(optimised_text(&optimizer), expected)));
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow, and measures the whole process: run it alone with --ignored"]
fn ten_thousand_modules_leak_nothing() {
    let optimizer = Optimizer::default();
    let resident_pages_after = |modules| -> i64 {
        (0..modules).for_each(|_| drop(optimised_text(&optimizer)));
        std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap()
    };
    let (warm, last) = (resident_pages_after(200), resident_pages_after(10_000));
    println!("resident pages: {warm}, then {last}");
    // The allocator's smallest block, lost once for each module, would come to 78 pages.
    assert!(last - warm < 64);
}

#[test]
fn optnone_functions_are_left_alone_with_one_notice() {
    let context = Context::create();
    let module = parse(&context, &COLUMNS.replace(") {", ") noinline optnone {"));
    let before = text_of(&module, "double_columns");
    let report = optimise(&module, options("loopwright,loopwright"));
    assert_eq!(report.notices, [Notice::AllOptnone]);
    assert!(matches!(&report.nests[0].outcome, Outcome::Refused(refusal) if refusal.kind == "optnone"));
    assert_eq!(text_of(&module, "double_columns"), before);
}

#[test]
fn vectorised_input_gets_one_notice_and_our_own_output_none() {
    let context = Context::create();
    let marked = COLUMNS
        .replace("label %row, label %column.end", "label %row, label %column.end, !llvm.loop !0")
        + "!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.isvectorized\", i32 1}";
    assert_eq!(optimise(&parse(&context, &marked), Options::default()).notices, [Notice::AlreadyVectorised]);
    assert_eq!(optimise(&parse(&context, COLUMNS), options("loopwright,loopwright")).notices, []);
}

#[test]
fn any_list_of_passes_is_accepted_or_refused_in_good_order() {
    let pieces = "function( loop( loop-mssa( cgscc( module( repeat<2>( ) ) , , , ( < > lcssa loop-fusion sroa licm \
                  loop-deletion instcombine loopwright loop-nest-random<7> default<O1> é \0 \t '";
    let pieces: Vec<&str> = pieces.split(' ').collect();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..4000 {
        let passes: String = (0..random.usize(1..7)).map(|_| *random.choice(&pieces).unwrap()).collect();
        match Optimizer::new(options(&passes)) {
            Ok(optimizer) => {
                assert!(optimised_text(&optimizer).contains("@log_columns"), "{passes}");
                accepted += 1;
            }
            Err(error) => assert!(matches!(error, Error::InvalidPipeline(_) | Error::UnknownPass { .. })),
        }
    }
    assert!(accepted > 100, "only {accepted} were accepted");
    let deep = Optimizer::new(options(&"function(".repeat(100_000))).unwrap_err();
    assert_eq!(deep.to_string(), "invalid pass list: parentheses nest more than 16 deep");
}
