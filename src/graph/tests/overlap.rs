use std::collections::BTreeSet;
use std::fmt::Write;

use proptest::prelude::{prop, prop_assert_eq, proptest};
use proptest::test_runner::{Config, RngSeed};

use super::{error, findings, graph, underlined};
use crate::graph::TaskIx;
use crate::model::RepoPath;

#[test]
fn an_overlap_underlines_both_patterns_and_names_a_real_file_if_there_is_one() {
    let yaml = "tasks:
  a: { goal: x, owns: [docs/, src/] }
  b: { goal: x, owns: [\"**/*.ts\", \"!docs/\"] }";
    let found = error(yaml, &["src/a.rs", "src/api/user.ts"]);
    assert_eq!(
        (found.code, underlined(&found)),
        ("overlap", vec!["src/", "**/*.ts"])
    );
    assert_eq!(found.path.as_deref(), Some("src/api/user.ts"));
    assert!(
        found
            .help
            .unwrap()
            .contains("add `a` to the `needs` of `b`")
    );
    assert_eq!(error(yaml, &[]).path.as_deref(), Some("src/example.ts"));
}

#[test]
fn shares_and_save_count_against_owns_but_shares_do_not_against_each_other() {
    let pair = |a, b| format!("tasks:\n  a: {{ goal: x, {a} }}\n  b: {{ goal: x, {b} }}");
    graph(&pair("shares: f", "shares: f"), &[]);
    for (a, b) in [
        ("shares: f", "owns: f"),
        ("owns: f", "shares: f"),
        ("save: f", "owns: '*'"),
        ("save: f", "save: ./f"),
    ] {
        assert_eq!(
            error(&pair(a, b), &[]).path.as_deref(),
            Some("f"),
            "{a} and {b}"
        );
    }
}

#[test]
fn a_folder_named_without_a_slash_owns_what_is_in_it() {
    let yaml = "tasks:\n  a: { goal: x, owns: src }\n  b: { goal: x, owns: src/new.rs }";
    assert_eq!(
        error(yaml, &["src/lib.rs"]).path.as_deref(),
        Some("src/new.rs")
    );
}

#[test]
fn many_overlaps_between_two_groups_are_one_finding() {
    let files: Vec<_> = (0..50).map(|n| format!("src/{n}.rs")).collect();
    let found = findings(
        "tasks:
  a: { goal: x, for_each: { files: src/ }, owns: ['{{ item }}', index.rs] }
  b: { goal: x, for_each: { files: src/ }, owns: '{{ item }}' }",
        &files.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    assert_eq!(found.len(), 2);
    assert_eq!(found[0].path.as_deref(), Some("index.rs"));
}

#[test]
fn needing_one_item_orders_only_that_item() {
    let yaml = |owns| {
        format!(
            "tasks:
  g: {{ goal: x, for_each: [a, b], owns: '{{{{ item }}}}' }}
  mid: {{ run: x, needs: 'g:a' }}
  z: {{ goal: x, needs: mid, owns: {owns} }}"
        )
    };
    graph(&yaml("a"), &[]);
    assert_eq!(error(&yaml("b"), &[]).code, "overlap");
}

#[test]
fn patterns_too_complex_to_compare_are_an_error() {
    let yaml = format!(
        "tasks:\n  a: {{ goal: x, owns: '*a{}' }}\n  b: {{ goal: x, owns: 'b*' }}",
        "?".repeat(30)
    );
    assert_eq!(error(&yaml, &[]).code, "complex-pattern");
}

#[test]
fn no_task_gets_a_lock_file_and_only_a_literal_path_gets_the_workflow() {
    let loaded = graph(
        "tasks:
  all: { template: brief.md, owns: '**', shares: Cargo.lock }
  named: { goal: x, needs: all, owns: [fleet.yaml, brief.md, fleet.lock] }",
        &[
            "brief.md=Do it",
            "ci/docs.yaml=tasks: {}",
            "pubspec.yaml=name: x",
        ],
    );
    let allows = |id, path| {
        loaded
            .graph
            .scope(loaded.task(id))
            .allows(&RepoPath::new(path), &loaded.files())
            .unwrap()
    };
    for path in ["fleet.yaml", "brief.md"] {
        assert!(!allows("all", path) && allows("named", path), "{path}");
    }
    for path in ["fleet.lock", "web/fleet.lock", "ci/docs.lock"] {
        assert!(!allows("all", path) && !allows("named", path), "{path}");
    }
    assert!(allows("all", "pubspec.lock") && allows("all", "myfleet.lock"));
    let scope = loaded.graph.scope(loaded.task("all"));
    assert!(scope.is_shared(&RepoPath::new("Cargo.lock")) && !scope.is_shared(&RepoPath::new("a")));
}

#[test]
fn a_path_that_a_wildcard_cannot_own_is_no_overlap() {
    graph(
        "tasks:\n  a: { goal: x, owns: ['*.yaml', '**/*.lock'] }\n  b: { goal: x, owns: [fleet.yaml, '**/fleet.lock'] }",
        &[],
    );
}

#[test]
fn brackets_name_a_folder_and_stars_match_dotfiles() {
    let loaded = graph(
        "tasks:
  shop: { goal: x, owns: ['app/(shop)/[id]/', 'src/**/*.ts'] }
  other: { goal: x, owns: 'app/(shop)/i/' }",
        &[],
    );
    let allows = |path| {
        loaded
            .graph
            .scope(loaded.task("shop"))
            .allows(&RepoPath::new(path), &loaded.files())
            .unwrap()
    };
    assert!(allows("src/a.ts") && allows("src/.a.ts") && allows("app/(shop)/[id]/page.tsx"));
    assert!(!allows("app/(shop)/i/page.tsx"));
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Each group has two items, a few needs on earlier groups or their items, and one of a few files.
    #[test]
    fn contended_tasks_are_those_that_share_a_path_with_no_order(
        groups in prop::collection::vec((prop::collection::vec((0..3usize, 0..5usize), 0..4), 0..2), 2..14),
    ) {
        let mut yaml = "on_overlap: serialize\ntasks:\n".to_owned();
        for (n, (needs, file)) in groups.iter().enumerate() {
            let need = |&(back, part): &(usize, usize)| Some(format!("'g{}{}'", n.checked_sub(back + 1)?, [":a", ":b"].get(part).unwrap_or(&"")));
            let needs = needs.iter().filter_map(need).collect::<Vec<_>>().join(", ");
            writeln!(yaml, "  g{n}: {{ run: x, for_each: [a, b], owns: '{file}{{{{ item }}}}', needs: [{needs}] }}").unwrap();
        }
        let graph = graph(&yaml, &[]).graph;
        let mut earlier = vec![BTreeSet::<TaskIx>::new(); graph.task_count()];
        for task in graph.tasks() {
            let needs = graph[graph[task].group].needs.iter().flat_map(|&need| graph.members(need));
            earlier[task.index()] = needs.flat_map(|need| earlier[need.index()].iter().chain([need])).copied().collect();
        }
        for a in graph.tasks() {
            let mut contended = false;
            for b in graph.tasks().filter(|&b| b != a) {
                let (before, after) = (earlier[b.index()].contains(&a), earlier[a.index()].contains(&b));
                prop_assert_eq!(graph.is_before(a, b), before);
                prop_assert_eq!(graph.overlap(a, b), graph[a].owns == graph[b].owns);
                contended |= graph[a].owns == graph[b].owns && !before && !after;
            }
            prop_assert_eq!(graph[a].contended, contended, "{} in {}", graph[a].id, yaml);
        }
    }
}
