//! Dominators, post-dominators, loops and scalar evolution, through the `print<...>` passes.

use super::{assert_has, function, function_with, printed, transformed};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

type Graph = Vec<Vec<usize>>;

/// Block 0 is the entry. Most of these graphs are irreducible, or have unreachable blocks or endless cycles.
fn random_graph(seed: u64) -> Graph {
    let mut rng = fastrand::Rng::with_seed(seed);
    let size = rng.usize(2..14);
    (0..size)
        .map(|_| (0..rng.choice([0, 1, 1, 2, 2, 2, 3]).unwrap()).map(|_| rng.usize(1..size)).collect())
        .collect()
}

/// Each block also changes a variable, so that `mem2reg` gives the passes phis to keep right.
fn as_function(graph: &Graph) -> String {
    let blocks = graph.iter().enumerate().map(|(index, targets)| {
        let end = match targets[..] {
            [] => format!("ret i64 %new{index}"),
            [only] => format!("br label %b{only}"),
            [then, otherwise] => format!("br i1 %test{index}, label %b{then}, label %b{otherwise}"),
            _ => format!(
                "switch i64 %n, label %b{} [i64 1, label %b{} i64 2, label %b{}]",
                targets[0], targets[1], targets[2]
            ),
        };
        let start = if index == 0 { "%x = alloca i64\nstore i64 0, i64* %x" } else { "" };
        format!(
            "b{index}:\n{start}\n%old{index} = load i64, i64* %x\n%new{index} = add i64 %old{index}, {index}
            store i64 %new{index}, i64* %x\n%test{index} = icmp slt i64 %new{index}, %n\n{end}\n"
        )
    });
    format!("define i64 @f(i64 %n) {{\n{}}}", blocks.format(""))
}

fn reachable(graph: &Graph, from: usize, avoiding: Option<usize>) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
    while let Some(node) = pending.pop() {
        if Some(node) != avoiding && seen.insert(node) {
            pending.extend(&graph[node]);
        }
    }
    seen
}

fn blocks_named(text: &str) -> BTreeSet<usize> {
    text.split("%b")
        .skip(1)
        .map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap())
        .collect()
}

/// Each block of a printed tree with its ancestors, itself included.
fn ancestors(tree: &str) -> BTreeMap<usize, BTreeSet<usize>> {
    let mut path: Vec<&str> = Vec::new();
    let nodes = tree.lines().filter_map(|line| line.trim_start().strip_prefix('[')?.split_once(']'));
    let with_path = |(level, name): (&str, _)| {
        path.truncate(level.parse::<usize>().unwrap() - 1);
        path.push(name);
        Some((blocks_named(name).pop_first()?, blocks_named(&path.concat())))
    };
    nodes.filter_map(with_path).collect()
}

#[test]
fn trees_and_loops_match_their_definitions() {
    for seed in 0..500 {
        let graph = random_graph(seed);
        let (source, live) = (as_function(&graph), reachable(&graph, 0, None));
        let where_holds = |relation: &dyn Fn(usize, usize) -> bool| -> BTreeMap<usize, BTreeSet<usize>> {
            live.iter()
                .map(|&node| (node, live.iter().copied().filter(|&other| relation(other, node)).collect()))
                .collect()
        };
        let dominates = |a, b| !reachable(&graph, 0, Some(a)).contains(&b);
        assert_eq!(ancestors(&printed(&source, "print<domtree>")), where_holds(&dominates), "{source}");

        let tree = printed(&source, "print<postdomtree>");
        let roots = blocks_named(tree.split_once("Roots:").unwrap().1);
        let returns: BTreeSet<usize> = live.iter().copied().filter(|&node| graph[node].is_empty()).collect();
        assert!(roots.is_superset(&returns));
        assert!(roots.difference(&returns).all(|&root| reachable(&graph, root, None).is_disjoint(&returns)));
        assert_eq!(
            ancestors(&tree),
            where_holds(&|a, b| reachable(&graph, b, Some(a)).is_disjoint(&roots)),
            "{source}"
        );

        let natural_loop = |&header: &usize| {
            let closes = |&latch: &usize| graph[latch].contains(&header) && dominates(header, latch);
            let latches: BTreeSet<usize> = live.iter().copied().filter(closes).collect();
            let is_inside = |&node: &usize| {
                node == header || !reachable(&graph, node, Some(header)).is_disjoint(&latches)
            };
            (!latches.is_empty()).then(|| live.iter().copied().filter(is_inside).collect::<BTreeSet<_>>())
        };
        let found: BTreeSet<_> = printed(&source, "print<loops>").lines().skip(1).map(blocks_named).collect();
        assert_eq!(found, live.iter().filter_map(natural_loop).collect(), "{source}");
    }
}

#[test]
fn any_graph_reaches_the_canonical_form_and_stays_there() {
    for seed in 0..500 {
        let once = transformed(&as_function(&random_graph(seed)), "mem2reg,loop-rotate,indvars,loop-idiom");
        let once = transformed(&once, "verify");
        assert_eq!(transformed(&once, "loop-simplify,lcssa"), once);
        for found in printed(&once, "print<loops>").lines().skip(1) {
            assert_eq!(found.matches("<latch>").count(), 1, "{once}");
        }
    }
}

/// The evolution of `for (i32 i = start; i predicate bound; i += step)`, where `%n` and `%m` are unknown.
fn evolution(attributes: &str, start: &str, test: &str, step: &str) -> String {
    let body = format!(
        "%n = add i32 0, %x\nbr label %loop
        loop:
          %i = phi i32 [{start}, %entry], [%next, %loop]
          %next = add {step}
          %stay = icmp {test}
          br i1 %stay, label %loop, label %done
        done:
          ret i64 0"
    );
    printed(&function_with(attributes, &body).replace("i64 %c", "i32 %x"), "print<scalar-evolution>")
}

#[test]
fn trip_counts_allow_for_wrapping() {
    for (attributes, start, test, step, count) in [
        ("", "0", "slt i32 %i, 10", "i32 %i, 3", "4"),
        ("", "0", "slt i32 %i, %n", "i32 %i, 1", "max(%x, 0)"),
        ("", "%n", "sgt i32 %i, 0", "nsw i32 %i, -2", "max(div((1 + %x), 2), 0)"),
        ("", "0", "ne i32 %i, %n", "i32 %i, 1", "u32(%x)"),
        ("", "1", "ne i32 %i, 0", "i32 %i, 3", "1431655765"),
        ("", "-2147483648", "sle i32 %i, 2147483646", "i32 %i, 1", "4294967295"),
        ("mustprogress", "0", "ule i32 %i, %n", "i32 %i, 1", "(1 + u32(%x))"),
        ("", "0", "ule i32 %i, %n", "i32 %i, 1", ""),
        ("", "0", "slt i32 %i, %n", "i32 %i, 2", ""),
        ("", "1", "ne i32 %i, 0", "i32 %i, 2", ""),
    ] {
        let wanted = if count.is_empty() {
            "Unpredictable backedge".into()
        } else {
            format!(": backedge-taken count is {count}\n")
        };
        assert_has(&evolution(attributes, start, test, step), &wanted);
    }
}

#[test]
fn a_recurrence_is_printed_with_its_range() {
    assert_has(&evolution("", "5", "slt i32 %i, 20", "i32 %i, 3"), "%i  -->  {5,+,3}<%loop>  in [5,20]");
    assert_has(&evolution("", "5", "ne i32 %i, %n", "i32 %i, 3"), "%i  -->  i32({5,+,3}<%loop>)");
}

#[test]
fn deep_nests_and_long_chains_need_no_deep_stack() {
    let chain = (0..20_000).map(|index| format!("%v{} = add i64 %v{index}, %a\n", index + 1)).join("");
    let open = (0..200).map(|level| {
        let from = if level == 0 { "entry".into() } else { format!("head{}", level - 1) };
        format!("br label %head{level}\nhead{level}:\n%i{} = phi i64 [%i{level}, %{from}], [%next{level}, %latch{level}]\n", level + 1)
    });
    let close = (0..200).rev().map(|level| {
        format!(
            "latch{level}:\n%next{level} = add nsw i64 %i{}, 1\n%stay{level} = icmp slt i64 %next{level}, %v20000
            br i1 %stay{level}, label %head{level}, label %exit{level}\nexit{level}:\n{}\n",
            level + 1,
            if level == 0 { "ret i64 %next199".into() } else { format!("br label %latch{}", level - 1) }
        )
    });
    let body = format!(
        "%i0 = add i64 %b, 0\n%v0 = add i64 %b, 1\n{chain}{}br label %latch199\n{}",
        open.format(""),
        close.format("")
    );
    assert_has(&transformed(&function(&body), "loop-rotate,indvars,loop-idiom"), "%next199.lcssa");
}
