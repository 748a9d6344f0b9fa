//! The binary's flags, as scripts written for opt use them.

use crate::support::{COLUMNS, loopwright};

/// The passes that these flags run, in order.
fn passes_run(flags: &[&str]) -> Vec<String> {
    let run = loopwright(&[flags, &["-print-after-all", "-disable-output"]].concat(), COLUMNS);
    assert_eq!(run.text(), "");
    let names =
        run.stderr.lines().filter_map(|line| line.strip_prefix("; *** IR Dump After ")?.strip_suffix(" ***"));
    names.map(str::to_owned).collect()
}

#[test]
fn bitcode_and_text_round_trip() {
    let bitcode = loopwright(&[], "define i32 @seven() {\n  ret i32 7\n}").stdout;
    assert!(bitcode.starts_with(b"BC\xc0\xde"));
    assert!(loopwright(&["-S"], bitcode).text().contains("ret i32 7"));
}

#[test]
fn pass_flags_run_in_the_order_given() {
    let flags =
        ["-basic-aa", "-lcssa", "-mem2reg", "-aa-pipeline=basic-aa", "--loop-fusion", "-licm", "-lcssa"];
    assert_eq!(passes_run(&flags), ["lcssa", "mem2reg", "loop-fusion", "licm", "lcssa"]);
}

#[test]
fn our_passes_are_lifted_out_of_adaptors() {
    let list = "function(sroa,dce,loop-mssa(licm,loop-interchange),loop(loop-deletion)),globaldce";
    let expected = [
        "function(sroa,dce)",
        "function(loop-mssa(licm))",
        "loop-interchange",
        "function(loop(loop-deletion))",
        "globaldce",
    ];
    assert_eq!(passes_run(&["-passes", list]), expected);
}

#[test]
fn a_level_runs_after_the_other_passes() {
    assert_eq!(passes_run(&["-O3", "-lcssa"]), ["lcssa", "default<O3>"]);
    let default = passes_run(&["-O3"]);
    assert_eq!(default[..3], ["loopwright-prepare", "loop-unswap", "loop-nest"]);
    assert_eq!(default.last().unwrap(), "default<O3>");
    assert_eq!(passes_run(&["--no-prepare"])[0], "loop-unswap");
    assert!(passes_run(&["-passes="]).is_empty());
}

#[test]
fn mistakes_are_named_and_slips_get_a_suggestion() {
    for (flag, message) in [
        ("-passes=loop-fuzion", "unknown pass 'loop-fuzion'; did you mean 'loop-fusion'?"),
        ("-passes=function(sroa,instcombin)", "unknown pass 'instcombin'; did you mean 'instcombine'?"),
        ("-passes=fuction(sroa)", "did you mean 'function'?"),
        ("-passes=zzzzzz", "unknown pass 'zzzzzz'\n"),
        ("-loop-interchang", "did you mean 'loop-interchange'?"),
        ("--explian", "'--explain'"),
        ("-passes=function(lcssa", "'function(' is not closed"),
        ("-passes=lcssa)", "unexpected ')'"),
        ("-passes=lcssa,,sroa", "a pass name is missing before ',sroa'"),
        ("-passes=loop(licm)", "write loop-mssa(licm)"),
        ("-passes=loop(globaldce)", "unknown loop pass 'globaldce'"),
        ("-passes=lcssa<3>", "'lcssa' takes no parameters"),
        ("-passes=loop-nest-random<x>", "needs a number"),
        ("--function=double_colums", "no function 'double_colums'; did you mean 'double_columns'?"),
        ("--scratch=1M", "at most 128 KiB"),
        ("--l1-cache=0", "from 1 KiB"),
        ("-mtriple=abacus", "no target for -mtriple=abacus"),
        ("-pass-remarks=(", "invalid value '('"),
    ] {
        loopwright(&[flag], COLUMNS).fails_with(message);
    }
}

#[test]
fn target_flags_apply_where_the_module_does_not_say() {
    let flags = ["-S", "-mtriple=x86_64-linux-gnu", "-mcpu=haswell", "-mattr=-fma,bmi"];
    let silent = loopwright(&flags, "define void @f() {\n  ret void\n}").text();
    assert!(silent.contains("target triple = \"x86_64-unknown-linux-gnu\""), "{silent}");
    assert!(silent.contains("target datalayout = \"e-m:e-"), "{silent}");
    assert!(silent.contains(r#""target-cpu"="haswell" "target-features"="-fma,+bmi""#), "{silent}");

    let own = r#"target triple = "i686-pc-linux-gnu"
        define void @f() "target-cpu"="znver2" "target-features"="+fma" { ret void }"#;
    let explicit = loopwright(&flags, own).text();
    assert!(explicit.contains("target triple = \"i686-pc-linux-gnu\""), "{explicit}");
    assert!(explicit.contains(r#""target-cpu"="znver2" "target-features"="-fma,+bmi,+fma""#), "{explicit}");
}

#[test]
fn only_the_default_pipeline_takes_a_silent_module_for_this_machines() {
    let has_triple = |flags: &[&str], input: &str| loopwright(flags, input).text().contains("target triple");
    assert!(has_triple(&["-S"], COLUMNS));
    assert!(!has_triple(&["-S", "-lcssa"], COLUMNS));
    assert!(!has_triple(&["-S"], &COLUMNS.replace(") {", r#") "target-cpu"="z13" {"#)));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn native_goes_by_features() {
    let output = loopwright(&["-S", "-mcpu=native"], "define void @f() {\n  ret void\n}").text();
    assert_eq!(output.contains("+avx2"), is_x86_feature_detected!("avx2"), "{output}");
}

#[test]
fn the_bisect_limit_stops_the_steps_after_it() {
    let run = |limit| loopwright(&["-S", "-passes=lcssa,sroa", "-opt-bisect-limit", limit], COLUMNS);
    let cut = run("2");
    let expected = "BISECT: running pass (1) lcssa on function (double_columns)\n\
                    BISECT: running pass (2) lcssa on function (log_columns)\n\
                    BISECT: NOT running pass (3) sroa on the module\n";
    assert_eq!(cut.stderr, expected);
    assert!(cut.text().contains("alloca"));
    assert!(!run("-1").text().contains("alloca"));
}

#[test]
fn time_passes_lists_each_pass() {
    let report = loopwright(&["-disable-output", "-time-passes", "-sroa", "-lcssa"], COLUMNS).stderr;
    let rows: Vec<_> = report.lines().filter_map(|line| Some(line.split_once("%)  ")?.1)).collect();
    assert_eq!(rows, ["sroa", "lcssa", "(verification)", "Total"]);
}

#[test]
fn the_program_describes_itself() {
    assert!(
        loopwright(&["-version"], "").text().contains(concat!("(LLVM ", env!("LOOPWRIGHT_LLVM_VERSION")))
    );
    assert!(loopwright(&["--help"], "").text().contains("Examples:"));
    assert!(loopwright(&["--completions", "bash"], "").text().contains("--explain"));
    assert!(loopwright(&["-print-passes"], "").text().contains("loop-unroll-and-jam"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_colour_and_no_bitcode() {
    use crate::support::Run;
    let on_terminal = |flags: &str| {
        let mut script = std::process::Command::new("script");
        script.args(["-qec", &format!("\"$LOOPWRIGHT\" /dev/null {flags}"), "/dev/null"]);
        script
            .env("LOOPWRIGHT", env!("CARGO_BIN_EXE_loopwright"))
            .env("TERM", "xterm")
            .env_remove("NO_COLOR");
        Run::of(&mut script)
    };
    let refused = on_terminal("");
    let screen = String::from_utf8_lossy(&refused.stdout);
    assert_eq!(refused.status, Some(1));
    assert!(screen.contains("bitcode is not written to a terminal") && screen.contains("\x1b["), "{screen}");
    assert!(on_terminal("-S").text().contains("source_filename"));
    assert!(!loopwright(&[], "junk").stderr.contains('\x1b'));
}
