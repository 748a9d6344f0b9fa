//! `indvars`.

use super::{assert_has, assert_lacks, block, check, compare, function, function_with, transformed};

/// `for (i32 i = 0; i < a; i++) { body }`, rotated, then `tail`.
fn counted(phis: &str, body: &str, tail: &str) -> String {
    function(&format!(
        "%n = trunc i64 %a to i32
          %any = icmp sgt i32 %n, 0
          br i1 %any, label %loop, label %none
        none:
          ret i64 0
        loop:
          %i = phi i32 [0, %entry], [%next, %latch]
          {phis}
          {body}
          br label %latch
        latch:
          %next = add nsw i32 %i, 1
          %stay = icmp slt i32 %next, %n
          br i1 %stay, label %loop, label %done
        done:
          {tail}"
    ))
}

/// Stores the low byte of an `i32` at `%p[index]`.
fn store_at(index: &str, value: &str) -> String {
    format!(
        "%wide = sext i32 {index} to i64\n%at = getelementptr inbounds i8, i8* %p, i64 %wide
        %byte = trunc i32 {value} to i8\nstore i8 %byte, i8* %at"
    )
}

#[test]
fn a_counter_is_widened_through_arithmetic_and_gets_a_canonical_test() {
    let body = "%scaled = mul nsw i32 %i, 3\n%index = add nsw i32 %scaled, %n\n".to_owned()
        + &store_at("%index", "5");
    let after = check(&counted("", &body, "ret i64 0"), "indvars");
    assert_lacks(&after, "phi i32");
    assert_lacks(block(&after, "loop"), "sext");
    assert_has(block(&after, "loop"), "nsw i64 %indvars.iv, 3");
    assert_has(block(&after, "latch"), "icmp ne i64 %indvars.iv.next");
}

#[test]
fn a_counter_that_may_wrap_stays_narrow() {
    let phi = "%j = phi i8 [120, %entry], [%j.next, %latch]";
    let body = "%j.next = add i8 %j, 1\n%index = sext i8 %j to i32\n".to_owned() + &store_at("%index", "%i");
    assert_has(&check(&counted(phi, &body, "ret i64 0"), "indvars"), "phi i8");
}

#[test]
fn users_are_simplified_by_their_ranges() {
    let body = "%inside = icmp ult i32 %i, %n\n%same = srem i32 %i, %n\n%half = sdiv i32 %i, 2
        %value = select i1 %inside, i32 %half, i32 9\n"
        .to_owned()
        + &store_at("%same", "%value");
    let after = check(&counted("", &body, "ret i64 0"), "indvars");
    assert_has(&after, "select i1 true");
    assert_has(&after, "udiv");
    assert_lacks(&after, "rem");
}

#[test]
fn congruent_counters_merge() {
    let phis = "%j = phi i32 [0, %entry], [%j.next, %latch]\n%k = phi i64 [0, %entry], [%k.next, %latch]";
    let body = "%j.next = add i32 %j, 1\n%k.next = add i64 %k, 1\n%low = trunc i64 %k to i32\n".to_owned();
    let after = check(&counted(phis, &(body + &store_at("%j", "%low")), "ret i64 0"), "indvars");
    assert_eq!(after.matches("phi").count(), 1, "{after}");
}

#[test]
fn the_merged_counter_is_not_the_one_that_can_be_poison() {
    let phis = "%j = phi i8 [120, %entry], [%j.next, %latch]\n%k = phi i8 [120, %entry], [%k.next, %latch]";
    let body = "%j.next = add nsw i8 %j, 1\n%k.next = add i8 %k, 1\nstore volatile i8 %k, i8* %p";
    assert_eq!(check(&counted(phis, body, "ret i64 0"), "indvars").matches("phi i8").count(), 1);
}

#[test]
fn exit_values_come_from_the_trip_count() {
    let phis =
        "%sum = phi i32 [0, %entry], [%sum.next, %latch]\n%at = phi i8* [%p, %entry], [%at.next, %latch]";
    let body = "%sum.next = add i32 %sum, %i\n%at.next = getelementptr i8, i8* %at, i64 2";
    let tail = "store i8 1, i8* %at.next\n%result = zext i32 %sum.next to i64\nret i64 %result";
    let after = check(&counted(phis, body, tail), "indvars");
    assert_eq!(after.matches("phi").count(), 1, "only the loop's own counter is left in\n{after}");
}

#[test]
fn two_edges_from_one_switch_get_one_exit_value() {
    let body = "%at = getelementptr i8, i8* %p, i64 3
          switch i32 %i, label %on [i32 5, label %done i32 6, label %done]
        on:";
    let tail = "%last = phi i8* [%at, %loop], [%at, %loop], [%p, %latch]\nstore i8 1, i8* %last\nret i64 0";
    assert_lacks(block(&transformed(&counted("", body, tail), "indvars"), "loop"), "getelementptr");
}

#[test]
fn exits_that_are_never_or_always_taken_are_folded() {
    let leave_if = |test: &str| {
        let body = format!("%out = icmp {test}\nbr i1 %out, label %early, label %on\nearly:\nret i64 1\non:");
        check(&counted("", &body, "ret i64 2"), "indvars")
    };
    assert_has(&leave_if("eq i32 %i, %n"), "br i1 false, label %early");
    assert_has(&leave_if("sge i32 %i, 0"), "br i1 true, label %early");
    assert_has(&leave_if("eq i32 %i, 5"), "br i1 %out, label %early");
}

#[test]
fn loops_from_the_nest_engine_are_left_alone() {
    let source = counted("", &store_at("%i", "0"), "ret i64 0")
        .replace("label %done\n", "label %done, !llvm.loop !0\n")
        + "!0 = distinct !{!0, !{!\"loopwright.done\"}, !{!\"llvm.loop.isvectorized\", i32 1}}";
    assert_eq!(check(&source, "indvars,loop-idiom"), transformed(&source, "loop-simplify,lcssa"));
}

/// A 3-bit counter from `%b`, compared as 5 bits with `%a`. With `observed`, the result tells the last comparison.
fn narrow_exit(test: &str, stays_if_true: bool, attributes: &str, bound: &str, observed: bool) -> String {
    let targets = if stays_if_true { "label %loop, label %done" } else { "label %done, label %loop" };
    let told = if observed { "%test" } else { "false" };
    let body = format!(
        "%start = trunc i64 %b to i3
          %full = trunc i64 %a to i5
          %n = {bound}
          br label %loop
        loop:
          %i = phi i3 [%start, %entry], [%next, %loop]
          %rounds = phi i64 [1, %entry], [%rounds.next, %loop]
          %rounds.next = mul i64 %rounds, 3
          %next = add i3 %i, 1
          %wide = zext i3 %next to i5
          %test = icmp {test}
          br i1 %test, {targets}
        done:
          %result = select i1 {told}, i64 %rounds, i64 %rounds.next
          ret i64 %result"
    );
    function_with(attributes, &body)
}

#[test]
fn every_exit_compare_of_a_zero_extended_counter_keeps_its_meaning() {
    let predicates = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
    let bounds = ["add i5 %full, 0", "and i5 %full, 7", "ashr i5 %full, 1"];
    let both = [false, true];
    let variants = itertools::iproduct!(
        predicates,
        ["%wide, %n", "%n, %wide"],
        both,
        ["", "mustprogress"],
        bounds,
        both
    );
    for (predicate, operands, stays_if_true, attributes, bound, observed) in variants {
        let source =
            narrow_exit(&format!("{predicate} i5 {operands}"), stays_if_true, attributes, bound, observed);
        let after = transformed(&source, "indvars");
        let inputs = itertools::iproduct!(-16..16, 0..8).map(|(n, start)| [n, start, 0]);
        assert!(compare(&transformed(&source, "verify"), &after, 20, inputs) > 0);
        assert!(observed || !after.contains("icmp s"), "{after}");
        let narrows = bound.starts_with("and") && predicate.ends_with('t') && !observed;
        assert!(!narrows || !after.contains("zext i3 %next"), "{after}");
    }
}

#[test]
fn the_bound_goes_unclamped_only_where_a_negative_one_would_hang() {
    let clamps = |test, attributes| {
        transformed(&narrow_exit(test, true, attributes, "add i5 %full, 0", false), "indvars")
            .contains("smax")
    };
    assert!(!clamps("sgt i5 %wide, %n", "mustprogress"));
    assert!(clamps("sgt i5 %wide, %n", ""));
    assert!(clamps("slt i5 %wide, %n", "mustprogress"));
}

#[test]
fn other_users_of_an_exit_compare_keep_it() {
    let source = narrow_exit("sgt i5 %wide, %n", true, "mustprogress", "add i5 %full, 0", true);
    assert_has(&transformed(&source, "indvars"), "%test = icmp sgt");

    let shared = "%bit = trunc i64 %b to i1
          %wide = zext i1 %bit to i64
          %test = icmp sgt i64 %wide, %a
          br i1 %test, label %skip, label %loop
        loop:
          br i1 %test, label %loop, label %done
        skip:
          ret i64 1
        done:
          ret i64 2";
    assert_has(block(&check(&function_with("mustprogress", shared), "indvars"), "entry"), "icmp sgt");
}
