//! What the binary says about nests, and schedules passed back to it.

use crate::support::{COLUMNS, Run, loopwright};

fn report(flags: &[&str], input: &str) -> String {
    let run = loopwright(&[flags, &["-disable-output"]].concat(), input);
    assert_eq!(run.text(), "");
    run.stderr
}

/// `COLUMNS` with the first nest at line 7 of `file`.
fn with_debug_info(file: &str) -> String {
    let marked =
        COLUMNS.replacen("%a) {", "%a) !dbg !3 {", 1).replace("(double %old)", "(double %old), !dbg !5");
    let marked = marked.replacen("br label %row", "br label %row, !dbg !5", 1);
    format!(
        r#"{marked}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!2}}
        !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: "{file}", directory: "")
        !2 = !{{i32 2, !"Debug Info Version", i32 3}}
        !3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
        !4 = !DISubroutineType(types: !{{}})
        !5 = !DILocation(line: 7, column: 3, scope: !3)"#
    )
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no '{part}' in:\n{text}")).1
    });
}

#[test]
fn explain_shows_the_loops_or_the_cause() {
    assert_in_order(
        &report(&["--explain"], &with_debug_info("k.c")),
        &[
            "k.c:7:3: nest double_columns:1: optimised: interchange",
            "before:\n    for j from 0 to 511\n      for i",
            "after:\n    for i",
            "schedule:",
            "nest log_columns:1 (at %column): left alone: call",
            "cause:",
            "`record`",
            "advice:",
        ],
    );
}

#[test]
fn explain_gives_the_source_name_of_a_mangled_function() {
    let mangled = COLUMNS
        .replace("@double_columns", "@_Z5scalePd")
        .replace("@log_columns", "@_ZN4grid3log17h0123456789abcdefE");
    assert_in_order(
        &report(&["--explain"], &mangled),
        &["in:\n    scale(double*)\n", "in:\n    grid::log\n"],
    );
}

#[test]
fn remarks_are_filtered_by_kind_and_pass() {
    let input = with_debug_info("k.c");
    let passed = report(&["-pass-remarks=nest"], &input);
    assert!(
        passed.starts_with("remark: k.c:7:3: nest double_columns:1 optimised") && passed.lines().count() == 1
    );
    let missed = report(&["-pass-remarks-missed=.*"], &input);
    assert!(missed.starts_with("remark: <unknown>:0:0: nest log_columns:1 left alone"), "{missed}");
    assert_eq!(report(&["-pass-remarks=fusion", "-pass-remarks-missed=fusion"], &input), "");
}

#[test]
fn names_stay_text_in_yaml_and_on_the_terminal() {
    let input = with_debug_info("it's: {a}.c")
        .replace("@log_columns", r#"@"<b>\0A\1B[2J\22""#)
        .replace("@record", r#"@"<i>""#);
    let yaml = loopwright(&["-disable-output", "-pass-remarks-output=-"], &input).text();
    assert_in_order(
        &yaml,
        &[
            "--- !Passed\nPass:            loop-nest\n",
            "DebugLoc:        { File: 'it''s: {a}.c', Line: 7, Column: 3 }\n",
            "...\n--- !Missed\n",
            r#"Function:        "<b>\n\U0000001b[2J\"""#,
            "`< i>`",
            r"\nadvice: ",
        ],
    );
    assert!(report(&["--explain"], &input).contains(r#"nest <b>\n\u{1b}[2J":1"#));
}

#[test]
fn stats_count_transforms_and_refusals() {
    assert_in_order(
        &report(&["-stats"], COLUMNS),
        &["1 nests - optimised", "refusal - call", "1 transform - interchange"],
    );
}

/// Each cell comes from the one below and to the left, so the loops cannot be swapped.
fn diagonal() -> String {
    let read = "%below = add i64 %i, 1
        %left = add i64 %j, -1
        %from = getelementptr [512 x double], [512 x double]* %a, i64 %below, i64 %left
        %old = load double, double* %from";
    COLUMNS.replace("%old = load double, double* %cell", read).replacen("[ 0, %entry ]", "[ 1, %entry ]", 1)
}

fn scheduled(nest: &str, schedule: &str, input: &str) -> Run {
    loopwright(&["-S", "--explain", "--nest", nest, "--schedule", schedule], input)
}

#[test]
fn a_printed_schedule_can_be_passed_back_or_edited() {
    let planned = loopwright(&["-S", "--explain"], COLUMNS);
    let schedule = planned.stderr.split("schedule:\n").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(scheduled("double_columns:1", schedule, COLUMNS).stderr, planned.stderr);

    let edited = scheduled("double_columns:1", "tile 24 (j) { for (i) { for (j) { S0 } } }", COLUMNS);
    assert_ne!(edited.text(), planned.text());
    assert!(edited.stderr.contains("in tiles of 24"), "{}", edited.stderr);
}

#[test]
fn a_schedule_that_cannot_be_used_is_an_error() {
    let swapped = "for (i) { for (j) { S0 } }";
    scheduled("double_columns:1", swapped, &diagonal()).fails_with("distance (1, -1)");
    scheduled("double_columns:1", "for (i) {", COLUMNS)
        .fails_with("the schedule for double_columns:1 is refused");
    scheduled("double_columns:9", swapped, COLUMNS).fails_with("there is no nest double_columns:9");
    scheduled("absent:1", swapped, COLUMNS).fails_with("no function 'absent'");
}

#[test]
fn print_da_establishes_the_form_that_it_needs() {
    let printed = report(&["-passes=loopwright-prepare,print<da>"], &diagonal());
    assert_in_order(&printed, &["'double_columns'", "flow dependence", "distance (1, -1)", "'log_columns'"]);
}

#[test]
fn bisection_can_hold_back_one_nest() {
    let run = |limit| report(&["-stats", "-opt-bisect-limit", limit], COLUMNS);
    assert_in_order(
        &run("4"),
        &["BISECT: running pass (4) loop-nest on nest 1 in function (double_columns)", "nests - optimised"],
    );
    assert!(!run("3").contains("nests - optimised"));
}
