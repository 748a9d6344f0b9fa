//! Schedules that a user writes: each condition of legality from both sides, and the notation.

use super::*;

/// `A(i, j)` from the cell that was written so many iterations of `i` and `j` earlier.
fn at_distance(i: i64, j: i64) -> Kernel {
    kernel(&format!("FOR(i, 2, n) FOR(j, 2, m) A(i, j) = A(i - {i}, j - {j}) / 2 + 1;"))
}

#[test]
fn no_dependence_may_run_backwards() {
    for schedule in [
        "for (j) { for (i) { S0 } }",
        "jam 2 (i) { for (j) { S0 } }",
        "vector 1 x 2 (i) { for (j) { S0 } }",
        "tile 2 (i) { tile 4 (j) { for (i) { for (j) { S0 } } } }",
    ] {
        at_distance(1, 1).schedule(schedule).gets("");
        at_distance(1, -1).schedule(schedule).left_for("dependence", "distance (1, -1): S0(i=");
    }
    at_distance(1, -1).schedule("for (i + j) { for (i) { S0 } }").gets("skew");
    at_distance(2, -1).schedule("jam 2 (i) { for (j) { S0 } }").gets("unroll-and-jam");
}

#[test]
fn every_kind_of_dependence_counts() {
    let reversed = |body: &str| kernel(body).schedule("for (-i) { S0 }");
    reversed("FOR(i, 0, n) a[i] = a[i + 1] + 1;").left_for("dependence", "anti dependence");
    reversed("FOR(i, 0, n) a[i + 1] = a[i] + 1;").left_for("dependence", "flow dependence");
    reversed("FOR(i, 0, n) a[m] = b[i];").left_for("dependence", "output dependence");
    reversed("FOR(i, 0, n) *(Wide *)&a[i] = i;").of(Type::I32).left_for("dependence", "output dependence");
}

#[test]
fn statements_keep_their_order_where_they_meet() {
    let pair = || kernel("FOR(i, 0, n) { a[i] = b[i] + 1; c[i] = a[i - 1] * 2; b[i] = 0; }");
    pair().schedule("for (i) { S0 } for (i) { S2 S1 }").gets("distribute");
    pair().schedule("for (i) { S2 S0 S1 }").left_for("dependence", "b[i] in S0 to b[i] in S2");
    pair().schedule("for (i) { S2 } for (i) { S0 S1 }").left_for("dependence", "anti");
    pair().schedule("for (i, S2: i + 1) { S2 S0 S1 }").gets("shift");
}

#[test]
fn lanes_may_read_ahead_but_not_behind() {
    let vectors = "for (i) { vector 2 x 2 (j) { S0 } }";
    at_distance(0, -1).schedule(vectors).gets("vectorise");
    at_distance(0, 4).schedule(vectors).gets("vectorise");
    at_distance(0, 1).schedule(vectors).left_for("dependence", "distance (0, 1)");
    at_distance(1, 1).schedule("jam 2 (i) { vector 1 x 4 (j) { S0 } }").gets("vectorise");
    kernel("FOR(j, 0, m) a[n] = b[j];").schedule("vector 1 x 4 (j) { S0 }").left_for("dependence", "output");
    // The same distance as the anti dependence must not hide the flow.
    let both = kernel("FOR(j, 0, m) a[j + 1] = a[j] + a[j + 2];");
    both.schedule("vector 1 x 4 (j) { S0 }").left_for("dependence", "flow");
}

#[test]
fn a_sum_is_reordered_only_if_it_associates() {
    let sum = || kernel("T s = 0; FOR(i, 0, n) FOR(j, 0, m) s += A(j, i); c[0] = s;");
    let order = "S0 for (j) { for (i) { S1 } } S2";
    sum().schedule(order).left_for("dependence", "");
    sum().schedule(order).flags("-ffast-math").gets("interchange");
    sum().schedule(order).of(Type::I32).gets("interchange");
    let in_lanes = "S0 for (j) { vector 1 x 4 (i) { S1 } } S2";
    sum().schedule(in_lanes).of(Type::I32).left_for("dependence", "");
}

#[test]
fn a_running_sum_that_is_looked_at_keeps_its_order() {
    let swapped = "for (j) { for (i) { S0 S1 } }";
    let prefix = kernel("FOR(i, 0, n) FOR(j, 0, m) { c[m] += A(j, i); B(j, i) = c[n]; }");
    prefix.of(Type::I32).schedule(swapped).left_for("dependence", "");
    let own = kernel("FOR(i, 0, n) FOR(j, 0, m) c[m] += A(j, i) ^ c[n];").of(Type::I32);
    own.schedule("for (j) { for (i) { S0 } }").left_for("dependence", "");
    let wide = kernel("FOR(i, 0, n) *(Wide *)&a[i] += i << 59;").of(Type::I32);
    wide.schedule("for (-i) { S0 }").left_for("dependence", "");
    let mixed = kernel("FOR(i, 0, n) FOR(j, 0, m) { c[i + j] += A(j, i); c[i + j + 1] *= 3; }");
    mixed.of(Type::I32).schedule(swapped).left_for("dependence", "");
}

#[test]
fn errno_ends_as_the_source_leaves_it() {
    let roots = kernel("FOR(i, 0, n) FOR(j, 0, m) A(j, i) = sqrt(B(j, i));");
    roots.schedule("for (j) { vector 1 x 4 (i) { S0 } }").gets("vectorise");
    // The logarithm of zero sets another code than that of a negative number.
    let logarithms = kernel("FOR(i, 0, n) FOR(j, 0, m) A(j, i) = log(B(j, i) > 0.5 ? 0 : B(j, i));");
    logarithms.schedule("for (j) { for (i) { S0 } }").left_for("dependence", "errno");
}

#[test]
fn a_scalar_needs_a_cell_for_each_iteration_under_way() {
    let filter = || kernel("FOR(i, 0, n) { T s = b[i]; FOR(j, 0, m) A(j, i) = s = s / 2 + A(j, i); }");
    let statements = "S1 S2 S3";
    filter().schedule(&format!("jam 3 (i) {{ S0 for (j) {{ {statements} }} }}")).gets("unroll-and-jam");
    let parted = format!("for (i) {{ S0 }} for (j) {{ for (i) {{ {statements} }} }}");
    filter().schedule(&format!("tile 8 (i) {{ {parted} }}")).gets("interchange");
    filter().schedule(&parted).left_for("scratch", "as large as the loops");
    let early = format!("for (i, S0: i - 1) {{ S0 for (j) {{ {statements} }} }}");
    filter().schedule(&early).left_for("scratch", "as large as the loops");
    let capped = filter().with(|options| options.scratch_bytes = 4096);
    capped.schedule(&format!("tile 1024 (i) {{ {parted} }}")).left_for("scratch", "bytes of stack");
}

#[test]
fn a_packed_copy_is_never_out_of_date() {
    let packed = |statements: &str| {
        let schedule =
            format!("tile 8 (k) {{ vector 1 x 4 (j) {{ for pack (i) {{ for (k) {{ {statements} }} }} }} }}");
        move |body: &str| {
            kernel(&format!("FOR(i, 0, n) FOR(k, 0, n) FOR(j, 0, m) {{ {body} }}")).schedule(&schedule)
        }
    };
    assert!(packed("S0")("C(i, j) += A(i, k) * B(k, j);").gets("pack").text().contains("loopwright.scratch"));
    packed("S0 S1")("if (i == 0) B(k + 1, j) = k; C(i, j) += B(k, j);").gets("pack");
    packed("S0 S1")("C(i, j) += B(k, j); B(k, j) = i;").gets("pack");
    let first_block = kernel("FOR(i, 0, n) FOR(k, 0, 8) FOR(j, 0, m) B(i * 8 + k, j) = B(k, j) + 1;");
    first_block
        .pass("loop-tile")
        .schedule("vector 1 x 4 (j) { for pack (i) { for (k) { S0 } } }")
        .gets("pack");
    let between = "FOR(i, 0, n) { FOR(k, 0, n) FOR(j, 0, m) C(i, j) += B(k, j); FOR(r, 0, n) FOR(s, 0, m) B(r, s) = i; }";
    let schedule =
        "tile 8 (k, S1: r) { vector 1 x 4 (j, S1: s) { for pack (i) { for (k) { S0 } for (r) { S1 } } } }";
    kernel(between).schedule(schedule).gets("pack");
}

#[test]
fn a_cell_stays_in_a_register_only_while_nothing_else_touches_it() {
    let row = "FOR(i, 0, n) FOR(j, 0, m) a[i] += a[j];";
    kernel(row).pass("loop-tile").schedule("for (i) { unroll 2 (j) { S0 } }").gets("unroll");
    // The cell is never written, and lies outside all memory.
    let never = "FOR(i, 0, n) FOR(j, 0, m) if (B(i, j) > 2) a[i - 100000] = 1;";
    kernel(never).schedule("jam 2 (i) { for (j) { S0 } }").gets("unroll-and-jam");
}

#[test]
fn a_cell_is_written_back_only_if_the_source_writes_it() {
    let read_only = "static const T limits[64] = {2}; T *p = w > 1000 ? a : (T *)limits;
        FOR(i, 0, n) FOR(j, 0, m) if (B(i, j) > p[i] + 1) p[i] = 9;";
    kernel(read_only).schedule("jam 2 (i) { for (j) { S0 } }").gets("unroll-and-jam");
}

#[test]
fn a_row_of_fields_carries_no_single_field_s_type_tag() {
    let fields = "struct Pair { T x, y; } *p = (struct Pair *)a; FOR(i, 0, n) { p[i].x += 1; p[i].y += 2; }";
    let text = kernel(fields).schedule("vector 1 x 2 (i) { S0 S1 }").gets("vectorise").text();
    let stores = || text.lines().filter(|line| line.contains("store <2 x double>"));
    assert!(stores().count() > 0 && stores().all(|line| !line.contains("!tbaa")), "{text}");
}

#[test]
fn a_schedule_must_run_each_instance_once_in_code_of_bounded_size() {
    for (schedule, words) in [
        ("", "exactly once"),
        ("for (i) { for (j) { S0 S0 } }", "exactly once"),
        ("for (i) { S0 }", "a loop for each"),
        ("for (i) { for (2*j) { S0 } }", "a loop for each"),
        ("for (i) { tile 4 (j) { S0 } }", "a loop for each"),
        ("vector 1 x 2 (i) { vector 1 x 2 (j) { S0 } }", "two vector loops"),
        ("unroll 2 (i) { for (j) { S0 } }", "not innermost"),
        ("jam 32 (i) { jam 32 (j) { S0 } }", "written out"),
        ("for (k) { S0 }", "no counter `k`"),
        ("for (i) { for (j) { S1 } }", "`S1`"),
        ("tile 0 (i) { S0 }", "a number from 1"),
        (&"for (i) { ".repeat(10_000), "should be"),
    ] {
        kernel(COLUMNS).schedule(schedule).left_for("schedule", words);
    }
    let overflow = "FOR(i, 0, n) { int sum; a[i] = __builtin_sadd_overflow(a[i], b[i], &sum); }";
    kernel(overflow).of(Type::I32).schedule("vector 1 x 4 (i) { S0 }").left_for("schedule", "struct");
}

#[test]
fn a_printed_schedule_gives_the_same_loops_again() {
    let backwards = "for (long i = n; i-- > 0;) FOR(j, 0, m) FOR(k, i + 1, n) B(i, j) -= A(i, k) * B(k, j);";
    let shadowed = "FOR(i, 0, n) { long row = i; FOR(i, 0, m) A(i, row) += 1; }";
    for body in [
        MATMUL,
        backwards,
        shadowed,
        "FOR(i, 0, n) b[i] = a[i] + 1; FOR(i, 0, n - 1) c[i] = b[i + 1] * b[i];",
    ] {
        let first = kernel(body).gets("");
        assert_eq!(
            kernel(body).schedule(&first.done().schedule).gets("").text().split_once("define").unwrap().1,
            first.text().split_once("define").unwrap().1
        );
    }
}

#[test]
fn garbled_schedules_are_used_or_refused() {
    let good =
        "tile 8 ( k ) { vector 2 x 4 ( j ) { jam 2 pack ( i , S0 : i + 1 ) { for ( k - 2 * i ) { S0 } } } }";
    let good: Vec<_> = good.split(' ').collect();
    let odd =
        ["65536", "99999999999999999999", "0", "-", "é", "\0", "S", "S-1", "unroll", "65536 * j +", "32"];
    let (context, ir, mut rng, mut used) =
        (Context::create(), kernel(MATMUL).ir(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..300 {
        let (mut words, at) = (good.clone(), rng.usize(..good.len()));
        words
            .splice(at..at + rng.usize(..2), rng.choice(if at % 2 == 0 { &odd[..] } else { &good }).copied());
        let options = kernel("").pass("loop-distribute").schedule(&words.join(" ")).options;
        match &support::optimise(&support::parse(&context, &ir), options).nests[0].outcome {
            Outcome::Transformed(_) => used += 1,
            Outcome::Refused(refusal) => assert_ne!(refusal.kind, "internal-error", "{words:?}: {refusal:?}"),
        }
    }
    assert!(used > 0);
}

#[test]
fn a_last_value_outlives_the_iteration_that_computes_it() {
    let body = "FOR(i, 0, n) {
        T last; long j = 0;
        do last = B(i, j) / 3; while (++j < 4);
        FOR(k, 4, 8) A(i, k) = last;
    }";
    kernel(body).pass("loop-tile").schedule("for (i) { for (j, S1: k) { S0 S1 } }").gets("fuse");
}

#[test]
fn a_loop_ends_with_its_last_statement_and_not_at_a_far_limit() {
    let body = "FOR(t, 0, 2) { c[t] = 1; FOR(i, 0, (n < 1L << 38 ? n : 1L << 38)) A(t, i) = 2; }";
    kernel(body).pass("loop-tile").schedule("for (t) { for (i, S0: 0) { S0 S1 } }").gets("");
}

#[test]
fn a_value_that_is_set_in_one_iteration_does_not_start_undefined() {
    let total = kernel("T s = 1; FOR(i, 0, n) s = s / 2 + a[i]; c[0] = s;").pass("loop-tile");
    let text = total.schedule("for (i, S0: -1) { S0 S1 } S2").gets("").text();
    assert!(!text.contains("[ undef"), "{text}");
}

#[test]
fn llvm_does_not_write_out_a_small_triangle_cell_by_cell() {
    let triangle = "FOR(i, 0, 24) FOR(j, 0, (i < 10 ? i + 4 : 14)) A(j, i + 3) = A(j, i) * 3 + B(i, j);";
    let (context, passes) = (Context::create(), "loopwright-prepare,loop-interchange,default<O3>");
    let module = support::parse(&context, &kernel(triangle).of(Type::I16).ir());
    let report = support::optimise(&module, Options { ignore_cost: true, ..support::options(passes) });
    assert_eq!(report.transformed().count(), 1);
    let count = module.to_string().matches("store i16").count();
    assert!(count < 100, "{count} stores");
}
