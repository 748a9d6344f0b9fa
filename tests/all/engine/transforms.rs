//! The planner finds each transform, and the new loops run.

use super::*;
use itertools::Itertools;
use loopwright::VectorUnit;

const TWO_SWEEPS: &str = "FOR(t, 0, n) {
    FOR(i, 1, n - 1) FOR(j, 1, m - 1) B(i, j) = (A(i - 1, j) + A(i + 1, j) + A(i, j - 1) + A(i, j + 1)) / 4;
    FOR(i, 1, n - 1) FOR(j, 1, m - 1) A(i, j) = (B(i - 1, j) + B(i + 1, j) + B(i, j - 1) + B(i, j + 1)) / 4;
}";

/// Planned by its cost, with tiles of real size.
fn planned_for_avx2(body: &str) -> Kernel {
    for_avx2(body).with(|options| options.ignore_cost = false)
}

fn for_avx2(body: &str) -> Kernel {
    kernel(body).with(|options| options.vector_unit = Some(VectorUnit::Avx2))
}

#[test]
fn each_named_pass_does_its_transform() {
    let shifted = "FOR(i, 0, n) b[i] = a[i] * 2; FOR(i, 0, n - 1) c[i] = b[i + 1] + b[i];";
    kernel(shifted).pass("loop-fusion").gets("fuse shift");
    kernel("FOR(i, 0, n) { a[i + 1] = a[i] * 3; b[i] = c[i] + 1; }")
        .pass("loop-distribute")
        .gets("distribute");
    kernel(COLUMNS).pass("loop-interchange").gets("interchange");
    kernel(MATMUL).pass("loop-unroll-and-jam").gets("unroll-and-jam");
    kernel(MATMUL).pass("loop-tile").gets("tile");
}

#[test]
fn a_product_becomes_a_register_kernel() {
    let mut built = planned_for_avx2(MATMUL).build();
    for wanted in ["tile", "unroll-and-jam", "vectorise"] {
        assert!(built.done().transforms.contains(&wanted), "{:#?}", built.done());
    }
    assert_eq!(built.call(Call { n: 117, m: 123, w: 128, ..USUAL }), Side::Fast);
    assert_eq!(built.call(Call { n: 1, m: 1, ..USUAL }), Side::Fallback);
}

#[test]
fn a_stencil_is_tiled_in_time() {
    kernel(TWO_SWEEPS).gets("fuse skew tile");
}

#[test]
fn a_row_is_split_at_the_cell_that_it_reads() {
    let paths = "FOR(k, 0, n) FOR(i, 0, n) FOR(j, 0, n) {
        T through = A(i, k) + A(k, j);
        A(i, j) = through < A(i, j) ? through : A(i, j);
    }";
    kernel(paths).gets("split vectorise");
}

#[test]
fn a_sum_moves_into_the_cell_that_receives_it() {
    let sums = "FOR(i, 0, n) { T s = 0; FOR(j, 0, m) s += A(j, i); c[i] = s; }";
    let built =
        kernel(sums).with(|options| options.scratch_bytes = 0).pass("loop-interchange").gets("interchange");
    assert!(built.done().after.contains("c[i] = c[i] + a[j][i]"), "{}", built.done().after);
}

#[test]
fn a_scalar_stays_out_of_a_cell_that_is_in_use() {
    kernel("FOR(i, 0, n) { T s = 0; FOR(j, 0, m) s += c[j]; c[i] = s / 64; }")
        .pass("loop-tile")
        .schedule("for (i) { S0 unroll 2 (j) { S1 } S2 }")
        .gets("unroll");
    let copy = kernel("FOR(i, 0, n) { T old = c[i]; FOR(j, 0, m) c[j] += old; }").pass("loop-tile");
    copy.schedule("for (i) { S0 unroll 2 (j) { S1 } }").gets("unroll");
}

#[test]
fn a_scalar_gets_a_cell_for_each_column_under_way() {
    kernel("FOR(i, 0, n) { T s = 0; FOR(j, 0, m) { s = s / 2 + A(j, i); B(j, i) = s * s; } }")
        .gets("interchange");
}

#[test]
fn an_array_that_lives_for_one_iteration_survives_jamming() {
    let through_row = "FOR(i, 0, n) {
        T row[48];
        FOR(j, 0, m) { row[j] = 0; FOR(k, 0, n) row[j] += A(i, k) * B(k, j); }
        FOR(j, 0, m) C(i, j) = row[j];
    }";
    kernel(through_row).gets("vectorise");
}

#[test]
fn the_last_value_of_a_scalar_reaches_its_users() {
    kernel("T last = 7; FOR(i, 0, n) FOR(j, 0, m) A(j, i) = last = B(j, i); return last;")
        .of(Type::I64)
        .gets("");
}

#[test]
fn hints_switch_off_the_transforms_that_they_name() {
    let hinted =
        |hint: &str| kernel(&format!("_Pragma(\"{hint}\") {MATMUL}")).gets("").done().transforms.clone();
    assert!(!hinted("clang loop vectorize(disable)").contains(&"vectorise"));
    assert!(!hinted("nounroll_and_jam").contains(&"unroll-and-jam"));
    let two =
        "_Pragma(\"clang loop distribute(disable)\") FOR(i, 0, n) { a[i + 1] = a[i] * 3; b[i] = c[i]; }";
    kernel(two).pass("loop-distribute").build().refusal();
}

#[test]
fn buffers_stay_within_the_scratch_cap() {
    let scratch = regex_lite::Regex::new(r"loopwright.scratch.* = alloca (?:\[|i8, i\d+ )(\d+)").unwrap();
    let bytes = |built: &Built| scratch.captures(&built.text()).map_or(0, |found| found[1].parse().unwrap());
    let packed = "tile 64 (k) { vector 2 x 4 (j) { for pack (i) { for (k) { S0 } } } }";
    let capped = |kernel: Kernel, cap| kernel.with(|options| options.scratch_bytes = cap);
    assert_eq!(bytes(&capped(planned_for_avx2(MATMUL), 4096).schedule(packed).gets("pack")), 4096);
    capped(planned_for_avx2(MATMUL), 4095).schedule(packed).left_for("scratch", "4096 bytes");
    for cap in [0, 2048] {
        assert!(bytes(&capped(planned_for_avx2(MATMUL), cap).gets("vectorise")) <= cap);
    }
}

#[test]
fn scratch_needs_no_probe_routine() {
    let source =
        planned_for_avx2(MATMUL).ir().replace(" nounwind ", r#" nounwind "probe-stack"="probe_routine" "#);
    assert!(source.contains("probe_routine"));
    let packed = "tile 256 (k) { vector 2 x 4 (j) { for pack (i) { for (k) { S0 } } } }";
    let output = support::loopwright(&["-S", "--nest=f:1", "--schedule", packed], source).text();
    let attributes =
        regex_lite::Regex::new(r"define .*@f\(.*(#\d+)").unwrap().captures(&output).unwrap()[1].to_owned();
    let own = output.lines().find(|line| line.starts_with(&format!("attributes {attributes} "))).unwrap();
    assert!(
        output.contains("loopwright.scratch") && own.contains(r#""probe-stack"="inline-asm""#),
        "{output}"
    );
}

#[test]
fn a_second_run_transforms_nothing() {
    for body in [MATMUL, TWO_SWEEPS] {
        let built = kernel(body).gets("");
        let again = support::optimise(&built.output, built.kernel.options.clone());
        assert_eq!(again.transformed().count(), 0, "{:#?}", again.nests);
        assert!(matches!(&again.nests[0].outcome, Outcome::Refused(refusal) if refusal.kind == "done"));
    }
}

#[test]
fn a_second_run_leaves_what_the_first_has_left() {
    let built = kernel(MATMUL).with(|options| options.budget = 300).build();
    let again = support::optimise(&built.output, kernel(MATMUL).options);
    assert!(matches!(&again.nests[0].outcome, Outcome::Refused(refusal) if refusal.kind == "done"));
    let by_name = support::optimise(&built.output, kernel(MATMUL).pass("loop-interchange").options);
    assert_eq!(by_name.transformed().count(), 1);
}

#[test]
fn the_borders_of_a_padded_filter_are_peeled() {
    let filter = "FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, n) FOR(d, -1, 2)
        if (j + d >= 0 && j + d < m) C(i, j) += A(k, j + d) * B(i, 3 * k + d + 1);";
    for_avx2(filter).gets("peel vectorise");
}

#[test]
fn the_borders_of_a_clamped_filter_are_peeled() {
    let filter = "FOR(i, 0, n) FOR(j, 0, m) FOR(d, -2, 3) FOR(e, -2, 3)
        C(i, j) += A(CLAMP(i + d, n), CLAMP(j + e, m)) * b[5 * d + e + 12];";
    planned_for_avx2(filter).of(Type::F32).gets("peel vectorise");
}

#[test]
fn a_cell_that_part_of_a_row_overwrites_is_stored_once() {
    let items = "FOR(i, 1, n) FOR(j, 0, m) {
        A(i, j) = A(i - 1, j);
        if (j >= i && A(i - 1, j - i) + b[i] > A(i, j)) A(i, j) = A(i - 1, j - i) + b[i];
    }";
    let mut built = planned_for_avx2(items).of(Type::I32).build();
    assert!(built.done().transforms.contains(&"vectorise"));
    assert_eq!(built.call(Call { n: 50, m: 200, w: 200, ..USUAL }), Side::Fast);
}

#[test]
fn a_table_is_filled_along_a_wavefront_of_vectors() {
    let paths =
        "FOR(i, 1, n) FOR(j, 1, m) A(i, j) = (A(i - 1, j) ^ A(i, j - 1)) * A(i - 1, j - 1) + b[i] + c[j];";
    let relaxation = "FOR(i, 1, n) FOR(j, 1, m)
        A(i, j) = (A(i, j - 1) + A(i - 1, j + 1) + A(i, j + 1) + A(i + 1, j)) / 5;";
    for (body, element) in [(paths, Type::I32), (relaxation, Type::F32)] {
        let mut built = planned_for_avx2(body).of(element).build();
        assert_eq!(built.done().transforms, ["skew", "unroll", "vectorise"]);
        assert_eq!(built.call(Call { n: 117, m: 123, w: 128, ..USUAL }), Side::Fast);
    }
}

#[test]
fn a_time_tile_may_be_wide() {
    let schedule = "tile 16 (j + 2*i, S1: i32 + 2*i + 1) { tile 4096 (k + 2*i, S1: j38 + 2*i + 1) {
        for (i) { for (j) { for (k) { S0 } } for (i32) { for (j38) { S1 } } } } }";
    kernel(TWO_SWEEPS).schedule(schedule).gets("tile");
}

#[test]
fn loops_are_recounted_by_the_cell_that_they_write() {
    let by_length = "FOR(len, 1, n) FOR(i, 0, n - len) FOR(k, i, i + len)
        A(i, i + len) += A(i, k) * A(k + 1, i + len) / 64;";
    let built = for_avx2(by_length).gets("recount vectorise");
    assert!(built.nests[0].before.starts_with("for len from 1 to n - 1"), "{}", built.nests[0].before);
}

/// The first few random schedules that take a nest in its recounted form.
fn recounted(body: &str) -> impl Iterator<Item = Built> {
    let all = (0..6).map(move |seed| kernel(body).pass(&format!("loop-nest-random<{seed}>")).build());
    all.filter(|built| matches!(&built.nests[0].outcome, Outcome::Transformed(done) if done.transforms.contains(&"recount")))
}

#[test]
fn a_scalar_that_lives_through_one_of_the_loops_keeps_their_counters() {
    assert!(recounted("FOR(i, 0, n) FOR(j, 0, m) c[i + j] += a[i] * b[j];").next().is_some());
    assert!(
        recounted("FOR(i, 0, n) { T s = 0; FOR(j, 0, m) c[i + j] += s = s / 2 + b[j]; }").next().is_none()
    );
}

#[test]
fn a_recounted_nest_tests_its_rows() {
    let shifted =
        "FOR(k, 0, 9) FOR(j, 0, (short)m) FOR(i, 0, 9) { T *at = &a[(i + k) * 96 + j]; *at = *at / 2 + k; }";
    let mut sides = recounted(shifted).map(|mut built| [50, 100].map(|m| built.call(Call { m, ..USUAL })));
    assert_eq!(sides.all_equal_value(), Ok([Side::Fast, Side::Fallback]));
}

#[test]
fn updates_of_one_cell_by_several_statements_are_one_total() {
    let fold = "for (long i = n - 2; i >= 0; i--) FOR(j, i + 1, n) {
        A(i, j) += A(i, j - 1);
        A(i, j) += A(i + 1, j);
        FOR(k, i + 1, j) A(i, j) += A(i, k) * A(k + 1, j);
    }";
    let by_cuts = "for (-i) { for (j, S2: k) { for (j) { S0 S1 S2 } } }";
    kernel(fold).of(Type::I32).schedule(by_cuts).gets("interchange");
    kernel(fold).schedule(by_cuts).left_for("dependence", "");
    kernel(&fold.replacen("+=", "^=", 1)).of(Type::I32).schedule(by_cuts).left_for("dependence", "");
}

#[test]
fn a_stored_value_is_read_back_only_where_it_is_sure_to_be() {
    let before = |store: &str| {
        let body = format!("FOR(i, 0, n) FOR(j, 0, m) {{ T v = B(j, i) / 3; {store} C(j, i) = v + 1; }}");
        kernel(&body).gets("").nests[0].before.clone()
    };
    assert!(before("A(j, i) = v;").contains("c[j][i] = a[j][i] + 1"));
    for store in ["A(j, i) = v; A(i, j) = 0;", "if (j > 3) A(j, i) = v;", "if (v > 0.1) A(j, i) = v;"] {
        assert!(!before(store).contains("= a[j][i] + 1"), "{store}");
    }
}

#[test]
fn rows_are_told_from_shifted_and_wrapped_subscripts() {
    let shifted =
        kernel("FOR(i, 1, n) FOR(j, i, m) a[i * (w + 1) + j] = a[(i - 1) * (w + 1) + j - i] + 1;").gets("");
    assert!(shifted.nests[0].before.contains("a[i][j] = a[i - 1][j - i] + 1"), "{}", shifted.nests[0].before);
    kernel("FOR(i, 0, n) FOR(j, 0, m) a[i * m + (j + 1) % m] = b[j * m + i];").gets("");
}

#[test]
fn a_store_stays_in_the_header_of_a_loop_that_ends_at_its_bottom() {
    kernel("T last = 0; long i = 0; do { c[0] = last; last = b[i]; } while (++i < n);").build();
}

#[test]
fn arms_that_write_one_cell_are_one_statement() {
    let statements = |arms: &str| {
        let built = for_avx2(&format!("FOR(j, 1, m) FOR(i, 1, n) {{ {arms} }}")).of(Type::I32).gets("");
        built.nests[0].before.matches(" a[i][j] = ").count()
    };
    let ways = "if (B(i, j) & 1) A(i, j) = A(i - 1, j - 1) + 1; else if (B(i, j) & 2) A(i, j) = A(i - 1, j);";
    assert_eq!(statements(&format!("{ways} else A(i, j) = C(i, j);")), 1);
    // One way writes nothing, writes another cell, or goes on to use memory.
    assert_eq!(statements(ways), 2);
    assert_eq!(statements(&format!("{ways} else A(i, j - 1) = C(i, j);")), 2);
    assert_eq!(statements(&format!("{ways} else {{ A(i, j) = C(i, j); C(i, j) = A(j, i); }}")), 3);
}

#[test]
fn an_arm_does_not_read_a_copy_that_only_the_others_make() {
    let (copied, alone) =
        ("C(i, j) = v; if (v & 1) A(i, j) = B(i - 1, j); else A(i, j) = B(i, j - 1);", "A(i, j) = v + 1;");
    for (test, then, otherwise) in [("i > 3", copied, alone), ("i <= 3", alone, copied)] {
        let arms = format!("T v = B(i, j) * 3; if ({test}) {{ {then} }} else {{ {otherwise} }}");
        for_avx2(&format!("FOR(j, 1, m) FOR(i, 1, n) {{ {arms} }}")).of(Type::I32).gets("");
    }
}

#[test]
fn an_arm_does_not_read_back_a_store_that_waits_for_the_others() {
    let first = "T v = B(i, j) * 3; A(i, j) = v; t = u = (v * v ^ 5) * (v >> 2) + 1;";
    let others =
        "if (B(i, j) & 1) A(i, j) = B(i - 1, j), t = 1, u = 2; else A(i, j) = B(i, j - 1), t = 3, u = 5;";
    for (test, then, otherwise) in [("i > 3", first, others), ("i <= 3", others, first)] {
        let arms =
            format!("T t, u; if ({test}) {{ {then} }} else {{ {otherwise} }} C(i, j) = t; C(i + n, j) = u;");
        for_avx2(&format!("FOR(j, 1, m) FOR(i, 1, n) {{ {arms} }}")).of(Type::I32).gets("");
    }
}

#[test]
fn a_short_switch_is_read_as_branches() {
    let chain = "FOR(j, 0, m) FOR(i, 0, n) {
        T kind = B(i, j) & 7;
        if (kind == 3) A(i, j) = C(i, j); else if (kind == 1 || kind == 6) A(i, j) += 2; else if (kind == 2) C(i, j) = 0;
    }";
    let falling = "FOR(j, 0, m) FOR(i, 0, n) {
        T v = 1;
        switch (j < 2 ? i : B(i, j) & 7) { case 0: v = C(i, j); case 4: v *= 3; break; case 1: continue; case 5: C(i, j)++; }
        A(i, j) = v;
    }";
    for body in [chain, falling] {
        for_avx2(body).of(Type::I32).gets("vectorise");
    }
}

#[test]
fn a_cell_that_is_written_anyway_needs_no_mask() {
    let has_masks = |start: &str| {
        let count = format!("FOR(i, 0, n) {{ {start} FOR(j, 0, m) if (b[j] < c[i]) a[i] += 3; }}");
        planned_for_avx2(&count).of(Type::I32).gets("vectorise").output.to_string().contains("masked.store")
    };
    assert!(!has_masks("a[i] = 0;"));
    for start in ["", "if (i > 0) a[i] = 0;", "if (c[i] & 1) a[i] = 0;", "c[i] += a[i];", "a[i + 1] = 0;"] {
        assert!(has_masks(start), "{start}");
    }
}

#[test]
fn the_interior_of_a_table_reads_its_neighbours_without_guards() {
    let table = "FOR(i, 1, n) FOR(j, 1, m)
        if ((b[i] & 3) == (c[j] & 3)) A(i, j) = A(i - 1, j - 1) + 1;
        else if (A(i - 1, j) >= A(i, j - 1)) A(i, j) = A(i - 1, j);
        else A(i, j) = A(i, j - 1);";
    let mut built = planned_for_avx2(table).of(Type::I32).build();
    assert!(["unguard", "skew", "vectorise"].iter().all(|name| built.done().transforms.contains(name)));
    assert_eq!(built.call(Call { n: 117, m: 123, w: 128, ..USUAL }), Side::Fast);
}

#[test]
fn a_window_is_counted_from_its_cell() {
    let trailing = "FOR(i, m, 30 * n) { T s = 0; FOR(j, i - m, i) s += a[j]; b[i] = s / m; }";
    let square = "FOR(y, 2, n) FOR(x, 2, m) FOR(v, y - 2, y + 3) FOR(u, x - 2, x + 3) B(y, x) += A(v, u);";
    for body in [trailing, square] {
        planned_for_avx2(body).gets("rebase vectorise");
    }
}

#[test]
fn pairs_of_points_are_rebuilt_long_before_their_guessed_number() {
    let pairs = "FOR(i, 0, n) FOR(j, 0, n) if (i != j) c[i] += b[j] / (a[i] - a[j]);";
    assert_eq!(planned_for_avx2(pairs).of(Type::F32).build().call(Call { n: 300, ..USUAL }), Side::Fast);
}

#[test]
fn an_operand_that_both_arms_load_is_packed_once() {
    let product = "FOR(r, 0, 2) {
        FOR(k, 0, n) FOR(j, 0, m) B(k, j) = r;
        FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, n)
            if (A(i, k) < 0) C(i, j) += B(k, j) * A(i, k); else C(i, j) -= B(k, j) / 3;
    }";
    for_avx2(product).gets("pack");
}

#[test]
fn a_band_of_a_matrix_is_not_counted_along_its_diagonals() {
    let built = for_avx2("FOR(i, 4, n) FOR(j, i - 4, i + 5) c[i] += A(i, j) * b[j];").gets("");
    assert!(!built.done().transforms.contains(&"rebase"), "{:#?}", built.nests);
}
