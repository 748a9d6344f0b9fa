//! Each run-time check passes right up to its edge, and fails just past it.

use super::Side::{Fallback, Fast};
use super::*;

fn swapped(body: &str) -> Built {
    kernel(body).schedule("for (j) { for (i) { S0 } }").gets("interchange")
}

#[test]
fn arrays_may_touch_but_not_share_an_element() {
    let (mut built, extent) = (swapped(COLUMNS), (USUAL.m - 1) * USUAL.w + USUAL.n);
    for (gap, side) in [(extent, Fast), (extent - 1, Fallback), (0, Fallback)] {
        assert_eq!(built.call(Call { at: [0, gap, 0], ..USUAL }), side);
        assert_eq!(built.call(Call { at: [gap, 0, 0], ..USUAL }), side);
    }
}

#[test]
fn an_extent_covers_every_access() {
    let mut built = swapped("FOR(i, 0, n) FOR(j, 0, m) c[j] = a[i + 5] + a[i - 2] + a[j];");
    let side = |built: &mut Built, c| built.call(Call { n: 20, m: 9, at: [0, 0, c], ..USUAL });
    assert_eq!([25, 24, -11, -10].map(|c| side(&mut built, c)), [Fast, Fallback, Fast, Fallback]);
}

#[test]
fn arrays_that_are_only_read_may_overlap() {
    assert_eq!(kernel(MATMUL).gets("").call(Call { at: [0, 0, ROOM], ..USUAL }), Fast);
}

#[test]
fn rows_may_be_full_but_not_run_over() {
    let mut built = swapped(COLUMNS);
    assert_eq!(
        [37, 36, 0, -48].map(|w| built.call(Call { w, ..USUAL })),
        [Fast, Fallback, Fallback, Fallback]
    );
    let mut constant = swapped("FOR(i, 0, n) FOR(j, 0, m) a[j * 48 + i] = a[j * 48 + i] / 2 + i;");
    assert_eq!([48, 49].map(|n| constant.call(Call { n, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn rows_that_run_backwards_are_not_taken_to_be_clear() {
    let mut built = swapped("FOR(i, 0, n) FOR(j, 0, m) c[i] += A(j, i);");
    assert_eq!(built.call(Call { w: -48, at: [0, 0, -1000], ..USUAL }), Fallback);
}

#[test]
fn a_narrow_value_may_reach_its_limit_but_not_wrap() {
    let mut built = swapped("FOR(i, 0, n) FOR(j, 0, (unsigned)(i + w) - w) c[j] += a[i];");
    assert_eq!([37, 36].map(|room| built.call(Call { w: (1 << 32) - room, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn a_narrow_counter_may_not_go_round() {
    let mut built =
        swapped("FOR(i, 0, n) for (unsigned char j = w; j != (unsigned char)(w + m); j++) c[j] += a[i];");
    assert_eq!([84, 213].map(|w| built.call(Call { w, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn huge_sizes_go_to_the_original_loops() {
    let mut built = swapped("FOR(i, w, w + n) FOR(j, 0, m) c[j] = c[j] / 2 + i;");
    let sides = [1 << 39, -1 << 39, i64::MAX - 40, i64::MIN].map(|w| built.call(Call { w, ..USUAL }));
    assert_eq!(sides, [Fast, Fast, Fallback, Fallback]);
}

#[test]
fn a_bounds_check_that_would_fail_runs_in_its_place() {
    let mut built = swapped("FOR(i, 0, n) FOR(j, 0, m) { if (i + j >= 2 * w) return i; c[i] += a[j]; }");
    assert_eq!([40, 39].map(|w| built.call(Call { m: 44, w, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn a_size_in_memory_is_read_ahead_unless_a_store_may_change_it() {
    let body = "*b = m; FOR(i, 0, n) FOR(j, 0, (long)*b) A(j, i) = 3;";
    let mut built = kernel(body).of(Type::I64).pass("loop-interchange").gets("interchange");
    assert_eq!(built.call(Call { at: [0, 48, 0], ..USUAL }), Fallback);
}

#[test]
fn a_size_is_not_read_unless_the_source_reads_it() {
    let mut built =
        kernel("if (n > 0) *c = m; FOR(i, 0, n) FOR(j, 0, (long)*c) A(j, i) = 3;").of(Type::I64).gets("");
    built.call(Call { n: 0, at: [0, 0, -100_000], ..USUAL });
}

#[test]
fn a_counter_must_land_on_its_limit() {
    let steps = "FOR(i, 0, n) for (unsigned char j = 0; j != (unsigned char)m; j += 3) a[j] = a[j] / 2 + i;";
    let mut built = kernel(steps).build();
    assert_eq!([42, 43].map(|m| built.call(Call { m, ..USUAL })), [Fast, Fallback], "{:#?}", built.nests);
}

#[test]
fn an_address_is_not_followed_if_an_earlier_store_may_replace_it() {
    let body = "T *size = c - 200; *size = m; *b = w == 49 ? 8 : (T)size;
        FOR(i, 0, n) { a[i] = (T)size; FOR(j, 0, *(long *)*b) A(j + 1, i) = j; }";
    let mut built = kernel(body).of(Type::I64).gets("");
    assert_eq!(built.call(Call { w: 49, at: [0, 0, ROOM], ..USUAL }), Fallback);
}

#[test]
fn a_check_fails_if_its_own_arithmetic_would_overflow() {
    let huge = Call { n: 0, m: (1 << 32) + 1, w: 1 << 32, ..USUAL };
    let mut built = kernel("FOR(i, 0, n) FOR(j, 0, m) A(j, 0) += b[i];")
        .schedule("jam 2 (i) { for (j) { S0 } }")
        .gets("");
    assert_eq!(built.call(huge), Fallback);
}

#[test]
fn a_wide_product_may_not_overflow() {
    let body = "FOR(i, 0, n) FOR(j, 0, m) { if ((long)(i * ((Wide)w * w) + j) < 0) return 1; c[j] += a[i]; }";
    let mut built = swapped(body);
    assert_eq!([1 << 20, 1 << 28].map(|w| built.call(Call { n: 200, w, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn a_size_is_not_read_ahead_of_an_exit_that_comes_first() {
    let body = "if (w > 0) *c = m + 1;
        FOR(i, 0, n) { long j = 0; do { if (j + i >= 2 * w) return 1; A(j, i) = 3; } while (++j < (long)*c); }";
    kernel(body).of(Type::I64).build().call(Call { w: 0, at: [0, 0, -100_000], ..USUAL });
}

#[test]
fn a_loop_that_tests_at_its_bottom_runs_once_in_any_case() {
    let mut built = swapped("FOR(i, 0, n) { long j = 0; do c[j] += a[i]; while (++j < m); }");
    assert_eq!([1, 0].map(|m| built.call(Call { m, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn a_pointer_must_move_towards_its_limit() {
    let mut built =
        kernel("FOR(i, 0, n) for (T *p = a + i; p != a + i + m * w; p += w) c[i] += *p;").gets("");
    assert_eq!([1, 0].map(|w| built.call(Call { w, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn a_guard_on_one_size_lets_a_smaller_one_through() {
    let mut built = kernel("FOR(i, 0, n) if (m != 1) FOR(j, 0, 5) A(j, i) += 1;").gets("");
    assert_eq!([1, 0].map(|m| built.call(Call { m, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn a_running_counter_stands_still_over_an_empty_loop() {
    let body = "long at = 0; FOR(i, 0, n) { c[i] = at; FOR(j, 0, m) a[i] += at++; }";
    let mut built = kernel(body).pass("loop-distribute").gets("");
    assert_eq!([1, -1].map(|m| built.call(Call { m, ..USUAL })), [Fast, Fallback]);
}

#[test]
fn an_or_is_a_sum_while_its_parameter_fits_the_clear_bits() {
    let mut built = kernel("FOR(i, 0, n) FOR(j, 0, m) a[(j * 64 | w) + i * 128] += i;").build();
    let call = |w| Call { n: 3, w, ..USUAL };
    assert_eq!([-1, 0, 63, 64].map(|w| built.call(call(w))), [Fallback, Fast, Fast, Fallback]);
}

#[test]
fn a_size_is_not_taken_from_a_loop_that_is_rebuilt_later() {
    let context = Context::create();
    let module = support::parse(&context, include_str!("../../data/reloaded_size.ll"));
    let report = support::optimise(&module, Options { ignore_cost: true, ..support::options("loop-nest") });
    assert_eq!(report.transformed().count(), 2, "{:#?}", report.nests);
}
