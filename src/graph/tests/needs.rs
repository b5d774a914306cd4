use std::fmt::Write;

use super::{error, findings, graph, underlined};

#[test]
fn groups_come_after_their_needs_and_otherwise_in_the_files_order() {
    let loaded = graph(
        "tasks:
  last: { run: x, needs: [mid, first] }
  mid: { run: x, needs: first, for_each: [b, a] }
  first: { run: x }
  alone: { run: x }",
        &[],
    );
    assert_eq!(loaded.ids(), ["first", "mid:b", "mid:a", "last", "alone"]);
    let waves: Vec<_> = loaded
        .graph
        .groups()
        .map(|group| loaded.graph[group].wave)
        .collect();
    assert_eq!(waves, [0, 1, 2, 0]);
    assert_eq!(
        loaded.graph.dependents(loaded.group("first")),
        [loaded.group("last"), loaded.group("mid")]
    );
}

#[test]
fn a_wildcard_leaves_out_the_task_itself_and_the_final_review() {
    let loaded = graph(
        "review: { agent: code-review }
tasks:
  t-a: { run: x, for_each: [a1, a2, b] }
  t-all: { run: x, needs: 't-*' }
  some: { run: x, needs: ['t-a:a*', 't-a:a1'] }
  all: { run: x, needs: ['*', 't-a:b'] }",
        &[],
    );
    let needs = |id| loaded.named(&loaded.graph[loaded.group(id)].needs);
    assert_eq!(needs("t-all"), ["t-a"]);
    assert_eq!(needs("some"), ["t-a:a1", "t-a:a2"]);
    assert_eq!(needs("all"), ["t-a", "t-all", "some"]);
    assert_eq!(needs("review"), ["t-a", "t-all", "some", "all"]);
    assert!(loaded.graph[loaded.group("review")].is_final_review());
}

#[test]
fn targets_take_wildcards_and_get_near_matches() {
    let loaded = graph(
        "tasks:\n  types: { run: x, for_each: [a.ts, b.ts] }\n  api: { run: x }",
        &[],
    );
    let select = |target: &str| match loaded.graph.select(&[target.to_owned()]) {
        Ok(needs) => loaded.named(&needs).join(" "),
        Err(error) => error.to_string(),
    };
    assert_eq!(select("*"), "types api");
    assert_eq!(select("types:*.ts"), "types:a.ts types:b.ts");
    assert_eq!(
        select("tpyes"),
        "no task is called `tpyes`; did you mean `types`?"
    );
    assert_eq!(
        select("b.ts"),
        "no task is called `b.ts`; did you mean `types:b.ts`?"
    );
    assert_eq!(select("x*"), "no task matches `x*`");
}

#[test]
fn a_mistyped_need_is_one_error_with_a_near_match() {
    let found = error(
        "tasks:
  types: { goal: a, owns: src/ }
  api: { brief: '{{ needs.types.summary }}', owns: src/, needs: [tpyes] }",
        &[],
    );
    assert_eq!(
        (found.code, underlined(&found)),
        ("unknown-task", vec!["tpyes"])
    );
    assert_eq!(found.help.unwrap(), "did you mean `types`?");
}

#[test]
fn a_cycle_underlines_each_edge_and_offers_each_way_out() {
    let found = error(
        "tasks:
  a: { run: x, needs: [ok, b], owns: f }
  b: { run: x, needs: [\"c*\"], owns: f }
  c: { run: x, needs: [a], owns: f }
  ok: { run: x }",
        &[],
    );
    assert_eq!(
        found.message,
        "tasks need each other in a cycle: `a` → `b` → `c` → `a`"
    );
    assert_eq!(underlined(&found), ["b", "c*", "a"]);
    assert_eq!(found.help.unwrap().lines().count(), 4);
    assert_eq!(
        error("tasks:\n  a: { run: x, needs: a }", &[]).message,
        "`a` needs itself"
    );
}

#[test]
fn a_long_cycle_is_told_briefly() {
    let mut yaml = "tasks:\n".to_owned();
    for n in 0..300 {
        writeln!(yaml, "  t{n}: {{ run: x, needs: t{} }}", (n + 1) % 300).unwrap();
    }
    assert!(error(&yaml, &[]).message.ends_with("288 more → `t0`"));
}

#[test]
fn all_findings_of_both_layers_come_at_once() {
    let found = findings(
        "tasks:
  a: { goal: x, owns: src/, retrys: 2 }
  b: { goal: x, owns: src/b.rs, needs: nowhere }
  c: { brief: '{{ needs.a.summary }}', owns: '../c' }
  d: { run: x, needs: d }",
        &[],
    );
    let codes: Vec<_> = found.iter().map(|found| found.code).collect();
    for code in [
        "unknown-key",
        "unknown-task",
        "overlap",
        "undefined",
        "bad-pattern",
        "cycle",
    ] {
        assert!(codes.contains(&code), "{code} is not in {codes:?}");
    }
}

#[test]
fn a_shared_reader_cannot_come_after_a_writer() {
    let found = error(
        "tasks:
  w: { run: x, owns: f }
  between: { run: x, needs: w }
  r: { run: x, needs: between, isolation: shared }",
        &[],
    );
    assert_eq!(
        (found.code, underlined(&found)),
        ("shared-needs-writer", vec!["r", "w"])
    );
}

#[test]
fn a_task_with_its_own_branch_overlaps_nothing_and_is_ordered_only_with_readers() {
    let tasks = "tasks:
  look: { goal: Look }
  main: { goal: x, owns: src/ }
  fix: { goal: x, owns: src/, for_each: [1, 2], branch: 'fix/{{ item }}', needs: look }
";
    let loaded = graph(
        &format!("{tasks}  after: {{ goal: Look, needs: fix }}"),
        &[],
    );
    assert!(
        !loaded
            .graph
            .overlap(loaded.task("fix:1"), loaded.task("main"))
    );
    assert_eq!(
        loaded.graph[loaded.task("fix:2")].branch.as_deref(),
        Some("fix/2")
    );
    for (more, code) in [
        ("needs: fix", "branch-needs-writer"),
        ("needs: main, branch: b", "branch-needs-writer"),
        ("branch: fix/1", "branch-taken"),
        ("branch: fix", "branch-taken"),
        ("branch: fleet/work", "branch-taken"),
        ("branch: 'a b'", "bad-branch"),
        (
            "needs: look, branch: '{{ needs.look.summary }}'",
            "undefined",
        ),
    ] {
        assert_eq!(
            error(&format!("{tasks}  z: {{ goal: x, owns: z, {more} }}"), &[]).code,
            code,
            "{more}"
        );
    }
}

#[test]
fn a_required_ticket_cannot_come_out_empty() {
    let yaml = "require_ticket: true
tasks:
  a: { goal: x, owns: '{{ item.id }}', ticket: '{{ item.ticket }}', for_each: [{ id: a, ticket: T-1 }, { id: b, ticket: '' }] }";
    assert_eq!(error(yaml, &[]).message, "the `ticket` is empty, in `a:b`");
}
