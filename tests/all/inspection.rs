//! The public, read-only analyses.

use crate::support::{COLUMNS, optimise, options, parse};
use inkwell::context::Context;
use loopwright::{Analysis, Error};

/// Six blocks, laid out in another order than they run in.
const NEST: &str = "
define void @f(i32 %n) {
entry:
  br label %outer
exit:
  ret void
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %j.next = add nuw i32 %j, 1
  %more = icmp ult i32 %j.next, %n
  br i1 %more, label %inner, label %latch
dead:
  br label %exit
outer:
  %i = phi i8 [ 0, %entry ], [ %i.next, %latch ]
  %skip = icmp eq i32 %n, 0
  br i1 %skip, label %latch, label %inner
latch:
  %i.next = add i8 %i, 1
  %done = icmp eq i8 %i.next, 0
  br i1 %done, label %exit, label %outer
}";

#[test]
fn an_analysis_changes_nothing_and_outlives_its_module() {
    let analysis = {
        let context = Context::create();
        let module = parse(&context, NEST);
        let before = module.to_string();
        let analysis = Analysis::of(&module, module.get_function("f").unwrap()).unwrap();
        assert_eq!(module.to_string(), before);
        analysis
    };
    let [entry, exit, inner, dead, outer, latch, absent] = [0, 1, 2, 3, 4, 5, 6];
    let blocks = [entry, exit, inner, dead, outer, latch, absent];
    let dominators = [None, Some(latch), Some(outer), None, Some(entry), Some(outer), None];
    assert_eq!(blocks.map(|block| analysis.immediate_dominator(block)), dominators);
    let post_dominators = [Some(outer), None, Some(latch), None, Some(latch), Some(exit), None];
    assert_eq!(blocks.map(|block| analysis.immediate_post_dominator(block)), post_dominators);
    assert!(
        analysis.dominates(outer, exit)
            && !analysis.dominates(inner, latch)
            && !analysis.dominates(entry, dead)
    );
    assert!(analysis.post_dominates(latch, entry) && !analysis.post_dominates(inner, outer));
    assert_eq!(
        blocks.map(|block| analysis.loop_of(block).map_or(0, |found| found.depth)),
        [0, 0, 2, 0, 1, 1, 0]
    );

    let [around, inside] = analysis.loops() else { panic!("expected two loops") };
    assert_eq!((around.header, around.parent, &around.blocks[..]), (outer, None, &[outer, inner, latch][..]));
    assert_eq!((inside.header, inside.parent), (inner, Some(0)));
    assert_eq!((around.trip_count.exact, around.trip_count.at_most), (Some(256), Some(256)));
    assert_eq!(inside.trip_count.exact, None);
    assert!(inside.trip_count.formula.as_ref().unwrap().contains("%n"));
}

#[test]
fn an_unfinished_function_is_refused() {
    let context = Context::create();
    let module = parse(&context, NEST);
    let function = module.get_function("f").unwrap();
    context.append_basic_block(function, "unfinished");
    assert!(matches!(Analysis::of(&module, function), Err(Error::InvalidModule(_))));
}

#[test]
fn dependences_come_with_their_distances() {
    let context = Context::create();
    let shifted = "%row.above = add i64 %i, -2
        %above = getelementptr [512 x double], [512 x double]* %a, i64 %row.above, i64 %j
        %old = load double, double* %above";
    let module = parse(&context, &COLUMNS.replace("%old = load double, double* %cell", shifted));
    optimise(&module, options("loopwright-prepare"));
    let before = module.to_string();
    let nests = |name| Analysis::dependences(&module, module.get_function(name).unwrap()).unwrap();

    let [nest] = &nests("double_columns")[..] else { panic!("expected one nest") };
    let [dependence] = &nest.dependences.as_ref().unwrap()[..] else { panic!("{nest:?}") };
    assert_eq!((nest.header, dependence.source, dependence.target), (1, 0, 0));
    assert_eq!(dependence.distance, [(Some(0), Some(0)), (Some(2), Some(2))]);
    assert!(dependence.description.starts_with("flow dependence"));

    assert_eq!(nests("log_columns")[0].dependences.as_ref().unwrap_err().kind, "call");
    assert_eq!(module.to_string(), before);
}
