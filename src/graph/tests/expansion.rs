use serde_json::json;

use super::{Loaded, error, graph};
use crate::graph::GraphError;
use crate::model::{RepoPath, StateKind};

#[test]
fn items_come_from_lists_files_and_vars() {
    let loaded = graph(
        r#"vars: { names: [p, q] }
tasks:
  list: { run: x, for_each: [a, 2, { id: c, size: 1 }, "d\ne"] }
  files: { run: x, for_each: { files: ["**/*.{ts,lock}", "!**/*.test.ts"] } }
  some: { run: x, for_each: { files: src/, containing: "^old" } }
  from: { run: x, for_each: { from: vars.names } }"#,
        &[
            "src/a.ts=old",
            "src/b.ts=bold",
            "src/a.test.ts",
            "fleet.lock",
            ".gitignore=/out",
            "out/c.ts",
        ],
    );
    let expected = [
        "list:a",
        "list:2",
        "list:c",
        "list:d\\ne",
        "files:src/a.ts",
        "files:src/b.ts",
        "some:src/a.ts",
        "from:p",
        "from:q",
    ];
    assert_eq!(loaded.ids(), expected);
}

#[test]
fn an_item_is_a_literal_path() {
    let loaded = graph(
        "tasks:\n  a: { run: x, for_each: ['*.{a,b}'], owns: '{{ item }}' }",
        &[],
    );
    let allows = |path| {
        loaded
            .graph
            .scope(loaded.task("a"))
            .allows(&RepoPath::new(path), &loaded.files())
            .unwrap()
    };
    assert!(allows("*.{a,b}") && !allows("x.a"));
}

#[test]
fn too_many_tasks_are_refused_before_any_is_made() {
    let yaml = "tasks:\n  a: { run: x, owns: '../never-rendered-{{ item }}', for_each: { from: 'range(60000)', max: 60000 } }
  b: { run: x, for_each: { from: 'range(60000)', max: 60000 } }";
    assert_eq!(error(yaml, &[]).code, "too-many-tasks");
}

fn scouted() -> Loaded {
    graph(
        "tasks:
  scout: { goal: Find, output: { type: object, properties: { files: { type: array } } } }
  docs: { goal: x, owns: docs/ }
  other: { goal: x, owns: other/ }
  fix: { goal: 'Fix {{ item }}', needs: scout, for_each: { from: needs.scout.output.files, max: 3 }, owns: '{{ item }}' }
  last: { goal: x, needs: fix, owns: src/ }",
        &[],
    )
}

fn expand(loaded: &mut Loaded) -> Result<(), GraphError> {
    let group = loaded.group("fix");
    let files = loaded.files();
    loaded.graph.expand(group, &loaded.results, &files)
}

#[test]
fn a_run_replaces_the_placeholder_and_marks_the_overlaps_that_it_brings() {
    let mut loaded = scouted();
    let (placeholder, before) = (loaded.task("fix"), loaded.graph.clone());
    assert!(loaded.graph.is_placeholder(placeholder));
    loaded.output("scout", json!({ "files": ["src/a.rs", "docs/a.md"] }));
    expand(&mut loaded).unwrap();

    assert_eq!(
        loaded.ids(),
        [
            "scout",
            "docs",
            "other",
            "fix:src/a.rs",
            "fix:docs/a.md",
            "last"
        ]
    );
    let contended = loaded
        .ids()
        .into_iter()
        .filter(|id| loaded.graph[loaded.task(id)].contended);
    assert_eq!(contended.collect::<Vec<_>>(), ["docs", "fix:docs/a.md"]);
    assert!(
        loaded
            .graph
            .overlap(loaded.task("docs"), loaded.task("fix:docs/a.md"))
    );
    assert_eq!(
        loaded.graph[loaded.group("fix")].placeholder,
        Some(placeholder)
    );
    assert_eq!(before[loaded.group("fix")].members, [placeholder]);

    loaded.output("scout", json!({ "files": ["src/b.rs"] }));
    expand(&mut loaded).unwrap();
    assert!(
        loaded.graph.find("fix:src/b.rs").is_some() && loaded.graph.find("fix:src/a.rs").is_none()
    );
}

#[test]
fn a_skipped_scout_gives_no_items() {
    let mut loaded = scouted();
    loaded.end("scout", StateKind::Skipped, "", None);
    expand(&mut loaded).unwrap();
    assert!(loaded.graph[loaded.group("fix")].members.is_empty());
}

#[test]
fn bad_items_get_a_clear_message_and_change_nothing() {
    let mut loaded = scouted();
    let count = loaded.graph.task_count();
    for (files, message) in [
        (json!("a"), "must give a list"),
        (json!(["a", "a"]), "`fix` has the item `a` twice"),
        (
            json!(["a", "../b"]),
            "a pattern cannot hold `..`, in `fix:../b`",
        ),
        (json!(["a\nb"]), "item 1 of `fix` has a line break"),
        (json!([{ "name": "a" }]), "is an object with no `id`"),
        (json!([null]), "is null"),
        (json!([1, 2, 3, 4]), "gave 4 items, and its `max` is 3"),
    ] {
        loaded.output("scout", json!({ "files": files }));
        let error = expand(&mut loaded).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
        assert_eq!(
            matches!(error, GraphError::TooManyItems { .. }),
            message.contains("max")
        );
        assert!(loaded.graph.is_placeholder(loaded.task("fix")));
        assert_eq!(loaded.graph.task_count(), count);
    }
}

#[test]
fn paths_stay_inside_the_repository() {
    for key in [
        "save: ../x",
        "save: .git/config",
        "save: docs/",
        "save: fleet.lock",
        "dir: a/../..",
    ] {
        assert_eq!(
            error(&format!("tasks:\n  a: {{ goal: Look, {key} }}"), &[]).code,
            "bad-path",
            "{key}"
        );
    }
}
