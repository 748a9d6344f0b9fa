//! `loop-idiom`, and through it the expander and alias analysis.

use super::{assert_has, assert_lacks, block, check, function, transformed};

/// A loop over `%i` in `0..count`, up or down, entered from `from` and left to `{name}.done`.
fn counted(name: &str, from: &str, count: &str, goes_up: bool, body: &str) -> String {
    let (first, last, step) =
        if goes_up { ("0", format!("%{name}.last"), 1) } else { (&*format!("%{name}.last"), "0".into(), -1) };
    format!(
        "%{name}.last = add i64 {count}, -1
          %{name}.any = icmp sgt i64 {count}, 0
          br i1 %{name}.any, label %{name}.loop, label %{name}.done
        {name}.loop:
          %{name} = phi i64 [{first}, %{from}], [%{name}.next, %{name}.latch]
          {body}
          br label %{name}.latch
        {name}.latch:
          %{name}.next = add nsw i64 %{name}, {step}
          %{name}.stay = icmp ne i64 %{name}, {last}
          br i1 %{name}.stay, label %{name}.loop, label %{name}.done
        {name}.done:\n"
    )
}

fn single(goes_up: bool, body: &str) -> String {
    function(&(counted("i", "entry", "%a", goes_up, body) + "ret i64 0"))
}

/// Defines `%name` as the `i32*` that is `scale * i + offset` bytes past `base`.
fn address(name: &str, base: &str, scale: i64, offset: i64) -> String {
    format!(
        "%{name}.scaled = mul i64 %i, {scale}\n%{name}.offset = add i64 %{name}.scaled, {offset}
        %{name}.byte = getelementptr i8, i8* {base}, i64 %{name}.offset\n%{name} = bitcast i8* %{name}.byte to i32*\n"
    )
}

fn fill(name: &str, scale: i64, offset: i64, value: i32) -> String {
    address(name, "%p", scale, offset) + &format!("store i32 {value}, i32* %{name}, align 1\n")
}

fn copy(base: &str, offset: i64) -> String {
    address("from", base, 4, offset)
        + &address("to", "%p", 4, 0)
        + "%value = load i32, i32* %from, align 1\nstore i32 %value, i32* %to, align 1\n"
}

/// The memory intrinsics that the function calls.
fn calls(text: &str) -> Vec<&str> {
    text.split("call void @llvm.").skip(1).filter_map(|rest| rest.split('.').next()).collect()
}

#[track_caller]
fn formed(goes_up: bool, body: &str) -> String {
    calls(&check(&single(goes_up, body), "loop-idiom")).join(" ")
}

#[test]
fn stores_that_fill_the_stride_become_memset() {
    for goes_up in [true, false] {
        assert_eq!(formed(goes_up, &fill("x", 4, 0, -1)), "memset");
        assert_eq!(formed(goes_up, &(fill("x", 8, 4, 0) + &fill("y", 8, 0, 0))), "memset");
        assert_eq!(formed(goes_up, &fill("x", 8, 0, 0)), "", "gaps");
        assert_eq!(formed(goes_up, &fill("x", 4, 0, 1)), "", "unequal bytes");
        assert_eq!(formed(goes_up, &(fill("x", 8, 4, 0) + &fill("y", 8, 0, -1))), "", "unequal values");
        assert_eq!(formed(goes_up, &fill("x", 4, 0, 0).replace("store", "store volatile")), "");
    }
}

#[test]
fn copies_become_memcpy_or_memmove_where_the_order_allows() {
    for goes_up in [true, false] {
        let ahead = if goes_up { 1 } else { -1 };
        assert_eq!(formed(goes_up, &copy("%q", 0)), "memcpy");
        assert_eq!(formed(goes_up, &copy("%p", 4 * ahead)), "memmove");
        assert_eq!(formed(goes_up, &copy("%p", ahead)), "memmove");
        assert_eq!(formed(goes_up, &copy("%p", -4 * ahead)), "", "each copy feeds the next");
    }
}

#[test]
fn another_access_to_the_region_blocks_the_call() {
    let peek = |pointer: &str| {
        fill("x", 4, 0, 0) + &format!("{pointer}\n%seen = load i8, i8* %other\nstore i8 %seen, i8* %q")
    };
    assert_eq!(formed(true, &peek("%other = getelementptr i8, i8* %p, i64 9")), "");
    assert_eq!(formed(true, &peek("%other = getelementptr i8, i8* %p, i64 -1")), "memset");
    assert_eq!(
        formed(true, &peek("%first = icmp eq i64 %c, 0\n%other = select i1 %first, i8* %p, i8* %q")),
        ""
    );
    assert_eq!(formed(true, &(copy("%q", 0) + "store i8 1, i8* %q")), "", "the source changes");
}

#[test]
fn types_scopes_and_escapes_decide_what_may_overlap() {
    let metadata = "!0 = !{!\"root\"}\n!1 = !{!\"char\", !0, i64 0}\n!2 = !{!\"int\", !1, i64 0}\n!3 = !{!\"long\", !1, i64 0}
        !4 = !{!\"pair\", !2, i64 0, !2, i64 4}\n!5 = distinct !{!5}\n!6 = distinct !{!6, !5}\ndeclare void @g(i8*)";
    let is_formed = |ahead: &str, base: &str, on_store: &str, on_load: &str| {
        let body = address("x", base, 4, 0)
            + &format!("store i32 0, i32* %x{on_store}\n%seen = load i8, i8* %loaded{on_load}");
        let entry = format!("{ahead}\n%slot = inttoptr i64 %b to i8**\n%loaded = load i8*, i8** %slot\n");
        let source = function(&(entry + &counted("i", "entry", "%a", true, &body) + "ret i64 0")) + metadata;
        transformed(&source, "loop-idiom").contains("memset")
    };
    let tag = |base, scalar, offset| format!(", !tbaa !{{!{base}, !{scalar}, i64 {offset}}}");
    assert!(!is_formed("", "%p", "", ""));
    assert!(is_formed("", "%p", &tag(2, 2, 0), &tag(3, 3, 0)));
    assert!(!is_formed("", "%p", &tag(2, 2, 0), &tag(1, 1, 0)), "char may be anything");
    assert!(is_formed("", "%p", &tag(4, 2, 0), &tag(4, 2, 4)), "two fields");
    assert!(!is_formed("", "%p", &tag(4, 2, 4), &tag(2, 2, 0)), "a field and its type");
    assert!(is_formed("", "%p", ", !alias.scope !{!6}", ", !noalias !{!6}"));
    assert!(is_formed("", "%q", "", ""));
    assert!(
        !is_formed("call void @g(i8* %q)", "%q", "", ""),
        "the loaded pointer may be the one that escaped"
    );
}

#[test]
fn a_nest_of_rows_becomes_one_call() {
    for (outer_up, inner_up) in [(true, true), (true, false), (false, true)] {
        let store = "%row = mul i64 %j, %b\n%index = add i64 %row, %i\n%at = getelementptr i8, i8* %p, i64 %index\nstore i8 7, i8* %at";
        let inner = counted("i", "j.loop", "%b", inner_up, store).replace("br i1 %i.any", "br i1 true");
        let guard =
            "%wide = icmp sgt i64 %b, 0\nbr i1 %wide, label %start, label %none\nnone:\nret i64 1\nstart:\n";
        let source =
            function(&(guard.to_owned() + &counted("j", "start", "%a", outer_up, &inner) + "ret i64 0"));
        let after = check(&source, "simplifycfg,loop-idiom");
        assert_eq!(calls(&after), ["memset"]);
        assert_has(block(&after, "j.loop.preheader"), "memset");
    }
}

#[test]
fn a_loop_that_may_stop_early_keeps_its_stores() {
    let leave = "%out = icmp eq i64 %i, %b\nbr i1 %out, label %i.done, label %on\non:\n";
    assert_eq!(formed(true, &(leave.to_owned() + &fill("x", 4, 0, 0))), "");
    let source = single(true, &(fill("x", 4, 0, 0) + "call void @g() readnone")) + "declare void @g()";
    assert_lacks(&transformed(&source, "loop-idiom"), "memset");
}

#[test]
fn memset_is_never_made_to_call_itself() {
    let source = single(true, &fill("x", 4, 0, 0));
    for name in ["memset", "memcpy", "memmove", "bzero", "__memset"] {
        assert_lacks(&transformed(&source.replace("@f", &format!("@{name}")), "loop-idiom"), "llvm.mem");
    }
    for attribute in ["\"no-builtins\"", "\"no-builtin-memset\""] {
        assert_lacks(
            &transformed(&source.replace("%c) ", &format!("%c) {attribute}")), "loop-idiom"),
            "llvm.mem",
        );
    }
}

const FILL_FROM_QUOTIENT: &str =
    "%index = add i64 %quotient, %i\n%at = getelementptr i8, i8* %p, i64 %index\nstore i8 1, i8* %at";

#[test]
fn a_division_stays_under_its_guard() {
    let guarded = "%safe = icmp ne i64 %c, 0\nbr i1 %safe, label %divide, label %i.done\ndivide:\n%quotient = udiv i64 20, %c\n";
    let inner = guarded.to_owned() + &counted("i", "divide", "%a", true, FILL_FROM_QUOTIENT);
    let after =
        check(&function(&(counted("j", "entry", "%b", true, &inner) + "ret i64 0")), "indvars,loop-idiom");
    assert_eq!(calls(&after), ["memset"]);
    assert_eq!(after.matches("udiv").count(), 1);
    assert_has(block(&after, "divide"), "udiv");
}

#[test]
fn a_division_is_not_sunk_into_a_deeper_loop() {
    let inner = counted("i", "j.loop", "%a", true, FILL_FROM_QUOTIENT);
    let source = "%quotient = udiv i64 20, %c\n".to_owned() + &counted("j", "entry", "%b", true, &inner);
    let after = check(&function(&(source + "ret i64 0")), "indvars,loop-idiom");
    assert_eq!(calls(&after), ["memset"]);
    assert_eq!(after.matches("udiv").count(), 1);
    assert_has(block(&after, "entry"), "udiv");
}

#[test]
fn what_does_not_change_is_computed_outside_the_outer_loop() {
    let inner = counted("i", "j.loop", "%a", true, &fill("x", 4, 0, 0));
    let after = check(&function(&(counted("j", "entry", "%b", true, &inner) + "ret i64 0")), "loop-idiom");
    assert_has(block(&after, "j.loop.preheader"), "mul i64 %a, 4");
    assert_has(block(&after, "i.loop.preheader"), "memset");
}
