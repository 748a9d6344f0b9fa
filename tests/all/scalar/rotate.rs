//! `loop-simplify`, `lcssa` and `loop-rotate`.

use super::{assert_has, assert_lacks, block, check, function, function_with, printed, transformed};

/// Sums `i` below `bound`, with `extra` in the header.
fn while_loop(bound: &str, extra: &str) -> String {
    format!(
        "br label %head
        head:
          %i = phi i64 [0, %entry], [%next, %body]
          %sum = phi i64 [0, %entry], [%more, %body]
          {extra}
          %stay = icmp slt i64 %i, {bound}
          br i1 %stay, label %body, label %done, !prof !{{!\"branch_weights\", i32 100, i32 1}}
        body:
          %more = add i64 %sum, %i
          %next = add nsw i64 %i, 1
          br label %head, !llvm.loop !0
        done:
          ret i64 %sum"
    )
}

const HINTS: &str = "!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.disable\"}\n";

fn is_rotated(text: &str) -> bool {
    printed(text, "print<loops>").contains("<latch><exiting>")
}

#[test]
fn the_test_moves_to_the_bottom_with_its_weights_and_hints() {
    let after = check(&(function(&while_loop("%a", "")) + HINTS), "loop-rotate");
    assert!(is_rotated(&after));
    assert_has(block(&after, "entry"), "!prof");
    assert_lacks(block(&after, "entry"), "!llvm.loop");
    assert_has(block(&after, "body"), "!prof");
    assert_has(block(&after, "body"), "!llvm.loop");
    assert_eq!(transformed(&after, "loop-rotate").matches("icmp").count(), 2, "a second run rotates nothing");
}

#[test]
fn a_known_guard_is_folded() {
    let constant = check(&(function(&while_loop("10", "")) + HINTS), "loop-rotate");
    assert_eq!(constant.matches("br i1").count(), 1, "{constant}");

    let guard =
        "%any = icmp sgt i64 %a, 0\nbr i1 %any, label %start, label %none\nnone:\nret i64 7\nstart:\n";
    let source = function(&(guard.to_owned() + &while_loop("%a", "").replace("%entry", "%start")));
    let guarded = check(&(source + HINTS), "loop-rotate");
    assert!(is_rotated(&guarded));
    assert_eq!(guarded.matches("br i1").count(), 2, "{guarded}");
}

#[test]
fn large_and_uncopyable_headers_stay() {
    let rotates = |attributes: &str, extra: &str| {
        let source = function_with(attributes, &while_loop("%a", extra)) + HINTS + "declare void @g()";
        is_rotated(&transformed(&source, "loop-rotate"))
    };
    let calls = |count| "call void @g()\n".repeat(count);
    assert!(rotates("", &calls(15)) && !rotates("", &calls(16)));
    assert!(rotates("optsize", &calls(3)) && !rotates("optsize", &calls(4)));
    assert!(!rotates("minsize", "") && !rotates("noinline optnone", ""));
    assert!(!rotates("", "call void @g() convergent") && !rotates("", "call void @g() noduplicate"));
}

#[test]
fn a_division_in_the_header_stays_behind_what_precedes_it() {
    let header = "store volatile i8 1, i8* %p\n%bound = udiv i64 %a, %b";
    let after = check(&(function(&while_loop("%bound", header)) + HINTS), "loop-rotate");
    let entry = block(&after, "entry");
    assert!(entry.find("store volatile").unwrap() < entry.find("udiv").unwrap(), "{after}");
    assert_eq!(after.matches("udiv").count(), 1);
}

#[test]
fn an_alias_scope_never_spans_two_iterations() {
    let header =
        "call void @llvm.experimental.noalias.scope.decl(metadata !2)\nstore i8 1, i8* %p, !alias.scope !2";
    let rest = "declare void @llvm.experimental.noalias.scope.decl(metadata)
        !2 = !{!3}\n!3 = distinct !{!3, !4}\n!4 = distinct !{!4}";
    let after = transformed(&(function(&while_loop("%a", header)) + HINTS + rest), "loop-rotate");
    assert!(is_rotated(&after));
    assert_lacks(&after, "!alias.scope");
}

/// From LLVM 19 debug values are records, which the C API can neither copy nor move.
#[cfg(not(llvm_19_up))]
#[test]
fn debug_values_follow_both_copies_of_the_header() {
    let marker = "call void @llvm.dbg.value(metadata i64 %i, metadata !5, metadata !DIExpression()), !dbg !6";
    let rest = "declare void @llvm.dbg.value(metadata, metadata, metadata)
        !llvm.dbg.cu = !{!2}\n!llvm.module.flags = !{!7}
        !2 = distinct !DICompileUnit(language: DW_LANG_C99, file: !3, emissionKind: FullDebug)
        !3 = !DIFile(filename: \"f.c\", directory: \"\")
        !4 = distinct !DISubprogram(name: \"f\", unit: !2, spFlags: DISPFlagDefinition)
        !5 = !DILocalVariable(name: \"i\", scope: !4)
        !6 = !DILocation(line: 3, scope: !4)
        !7 = !{i32 2, !\"Debug Info Version\", i32 3}";
    let after =
        transformed(&(function_with("!dbg !4", &while_loop("%a", marker)) + HINTS + rest), "loop-rotate");
    let described = |value: &str| {
        after.lines().any(|line| line.contains("dbg") && line.contains(&format!("i64 {value},")))
    };
    assert!(["0", "%i", "%next"].into_iter().all(described), "{after}");
}

#[test]
fn a_phi_that_loses_its_last_predecessor_is_removed() {
    let source = function(
        "br label %head
        head:
          %i = phi i64 [0, %entry], [%next, %step]
          %stay = icmp slt i64 %i, %a
          br i1 %stay, label %step, label %done
        step:
          %add = phi i64 [1, %head], [2, %orphan]
          %twice = add i64 %add, %add
          %next = add i64 %i, %twice
          br label %head
        orphan:
          br i1 true, label %step, label %widow
        widow:
          %alone = phi i64 [%i, %orphan]
          ret i64 %alone
        done:
          ret i64 %i",
    );
    for passes in ["loop-simplify", "lcssa,loop-rotate", "indvars", "loop-idiom"] {
        assert_lacks(block(&check(&source, passes), "widow"), "phi");
    }
}

#[test]
fn a_shared_landing_pad_gets_a_copy_for_the_loop() {
    let source = "declare void @g()\ndeclare i32 @personality(...)
        define i64 @f(i64 %n) personality i32 (...)* @personality {
        entry:
          invoke void @g() to label %head unwind label %pad
        head:
          %i = phi i64 [0, %entry], [%next, %head]
          %next = add i64 %i, 1
          invoke void @g() to label %head unwind label %pad
        pad:
          %last = phi i64 [-1, %entry], [%next, %head]
          %caught = landingpad i32 cleanup
          ret i64 %last
        }";
    let after = transformed(source, "loop-simplify,lcssa");
    assert_has(block(&after, "pad.loopexit"), "landingpad");
    assert_has(block(&after, "pad.loopexit"), "%next.lcssa = phi");
    assert_has(block(&after, "head.preheader"), "br label %head");
    assert_lacks(block(&after, "pad"), "landingpad");
}
