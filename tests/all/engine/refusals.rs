//! A nest that is left alone says why.

use super::*;

fn in_columns(statement: &str) -> Kernel {
    kernel(&format!("FOR(i, 0, n) FOR(j, 0, m) {{ {statement} }}"))
}

#[test]
fn effects_that_have_an_order() {
    in_columns("A(j, i) = 1; __asm__ volatile(\"\" ::: \"memory\");").left_for("call", "call");
    in_columns("((volatile T *)a)[j * w + i] = 1;").left_for("ordered-effect", "volatile");
    in_columns("__atomic_fetch_add(&A(j, i), 1, 0);").of(Type::I32).left_for("ordered-effect", "atomic");
}

#[test]
fn control_that_follows_the_data() {
    in_columns("if (A(j, i) > 0.99) return 1; A(j, i) = 0;").left_for("early-exit", "data");
    kernel("FOR(i, 0, n) if (b[i] > 0) FOR(j, 0, m) A(j, i) = 0;")
        .left_for("control-flow", "depends on data");
    kernel("FOR(i, 0, n) for (long j = 1; j < m; j *= 2) A(j, i) = 0;").left_for("loop-bound", "");
}

#[test]
fn subscripts_that_no_test_can_bound() {
    in_columns("a[(long)B(j, i)] += 1e-3;").left_for("subscript", "`a`");
}

#[test]
fn a_subscript_that_hides_the_dependences_is_named_and_the_loops_inside_are_tried() {
    let ring = "FOR(t, 0, n) FOR(i, 0, n) FOR(j, 0, m) a[t % 7 + j * 64 + i] += 1;";
    let mut built = kernel(ring).with(|options| options.ignore_cost = false).build();
    assert!(built.refusal().cause.contains("subscript of `a` is not affine"), "{:#?}", built.nests);
    assert!(matches!(built.nests[1].outcome, Outcome::Transformed(_)), "{:#?}", built.nests);
    assert_eq!(built.call(USUAL), Side::Fast);
}

#[test]
fn a_running_sum_points_to_reassociation() {
    let built =
        kernel("T s = 0; FOR(i, 0, n) FOR(j, 0, m) s += A(j, i); return s;").pass("loop-interchange").build();
    assert!(built.refusal().advice.contains("reassociation"), "{:#?}", built.nests);
}

#[test]
fn loops_that_already_use_vectors() {
    let pairs = "typedef T Pair __attribute__((vector_size(16), aligned(8))); *(Pair *)&A(j, 2 * i) *= 2;";
    in_columns(pairs).left_for("vectorised", "vectors");
}

#[test]
fn a_dependence_is_shown_with_its_distance() {
    let diagonal = in_columns("A(j + 1, i + 1) = A(j + 2, i);");
    diagonal.pass("loop-interchange").left_for("dependence", "distance (1, -1)");
}

#[test]
fn a_loop_that_llvm_serves_as_well() {
    kernel("FOR(i, 0, n) a[i] += b[i];")
        .with(|options| options.ignore_cost = false)
        .left_for("no-profit", "");
}

#[test]
fn an_authors_tiles_stay_and_the_loops_inside_them_are_rebuilt() {
    let blocks = "for (long top = 0; top < n; top += 32) FOR(i, top, (top + 32 < n ? top + 32 : n))";
    let product = kernel(&format!("{blocks} FOR(j, 0, m) FOR(k, 0, n) C(i, j) += A(i, k) * B(k, j);"));
    let mut built = product.with(|options| options.ignore_cost = false).build();
    assert_eq!(built.refusal().kind, "tiled");
    assert!(matches!(built.nests[1].outcome, Outcome::Transformed(_)), "{:#?}", built.nests);
    assert_eq!(built.call(Call { n: 64, ..USUAL }), Side::Fast);
}

#[test]
fn a_function_that_is_optimised_for_size() {
    kernel(MATMUL).flags("-Os").left_for("hint", "size");
}

#[test]
fn each_limit_is_named() {
    let deep: String = (0..12).map(|depth| format!("FOR(i{depth}, 0, 2) ")).collect();
    kernel(&(deep + "a[i0 + i11] += 1;")).left_for("limit", "deep");
    let repeated = |count, part: fn(usize) -> String| (0..count).map(part).collect::<String>();
    in_columns(&repeated(200, |k| format!("a[i + j + {k}] = {k};"))).left_for("limit", "statements");
    in_columns(&repeated(900, |k| format!("a[i + j + {k}] += {k};"))).left_for("limit", "instructions");
    kernel(MATMUL).with(|options| options.budget = 300).left_for("limit", "budget");
}

#[test]
fn a_pointer_that_a_test_keeps_or_replaces_is_read_as_data() {
    let context = Context::create();
    let module = support::parse(&context, include_str!("../../data/kept_pointer.ll"));
    let report = support::optimise(&module, support::options("loop-nest"));
    assert!(report.nests[0].before.contains("? at : b"), "{:#?}", report.nests);
}

#[test]
fn a_buffer_whose_size_overflows_does_not_fit() {
    let cube = "FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, m) if (i < 99999999 && j < 99999999 && k < 99999999) {
        T t = B(i, k) / (B(j, i) + 2);
        A(i, j) += t;
        C(j + 1, k) -= t;
    }";
    let apart = "for (i) { for (j) { for (k) { S0 } } } for (i) { for (j) { for (k) { S1 S2 } } }";
    kernel(cube).schedule(apart).left_for("scratch", "");
}

#[test]
fn a_long_switch_is_left_to_its_jump_table() {
    let cases = (0..8).map(|case| format!("case {case}: A(i, j + {case}) += {case} + 1; break;"));
    let cases = cases.collect::<Vec<_>>().join(" ");
    let body = format!("FOR(j, 0, m) FOR(i, 0, n) switch (B(i, j) & 15) {{ {cases} }}");
    kernel(&body).of(crate::nests::program::Type::I32).left_for("control-flow", "long switch");
}
