//! Time loops whose buffers take turns: `loop-unswap`, and what the nest engine makes of its output.

use super::*;

const SWAPPING: &str = "FOR(t, 0, n) { sweep(m, a, b); T *old = a; a = b; b = old; }";

/// How often each word stands in the IR, before `loop-unswap` and after it.
fn counts<const N: usize>(kernel: &Kernel, words: [&str; N]) -> [[usize; N]; 2] {
    ["loopwright-prepare", "loopwright-prepare,loop-unswap"].map(|passes| {
        let context = Context::create();
        let module = support::parse(&context, &kernel.ir());
        support::optimise(&module, support::options(passes));
        words.map(|word| module.to_string().matches(word).count())
    })
}

#[test]
fn buffers_that_take_turns_are_tiled_across_time() {
    for step in [
        "sweep(m, a, b); T *old = a; a = b; b = old;",
        "FOR(j, 1, m - 1) c[j] = b[j - 1] + b[j + 1] - a[j]; T *old = a; a = b; b = c; c = old;",
        "sweep(m, a + t % 2 * m, a + (t + 1) % 2 * m);",
        "sweep(m, a + side * m, a + (1 - side) * m); side = 1 - side;",
        "sweep(m, t & 1 ? a : b, t & 1 ? b : a);",
        "if (t % 2) sweep(m, a, b); else sweep(m, b, a);",
    ] {
        let body = format!("long side = 0; FOR(t, 0, n) {{ {step} }} return a - b + side;");
        let built = kernel(&body).gets("tile skew");
        assert!(matches!(&built.nests[1].outcome, Outcome::Refused(why) if why.kind == "leftover"), "{step}");
    }
}

#[test]
fn a_promise_for_one_time_step_is_not_stretched_over_several() {
    let [[sums, scoped], after] =
        counts(&kernel(SWAPPING).flags("-DAPART=restrict"), ["fadd", "!alias.scope"]);
    assert!(scoped > 0);
    assert_eq!(after, [3 * sums, scoped]);
}

#[test]
fn what_does_not_repeat_or_may_not_be_copied_stays_as_it_is() {
    let once = "__attribute__((noduplicate)) void once(void);";
    for body in [
        "FOR(t, -3, n) sweep(m, a + t % 2 * m, b);".to_owned(),
        "long side = 0; FOR(t, 0, n) { sweep(m, a + side * m, b); side ^= t; }".to_owned(),
        format!("{once} {}", SWAPPING.replace("sweep", "once(); sweep")),
        format!("_Pragma(\"nounroll\") {SWAPPING}"),
    ] {
        assert_eq!(counts(&kernel(&body), ["fadd"]), [[1], [1]], "{body}");
    }
}
