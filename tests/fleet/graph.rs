//! `fleet graph`, which needs no run.

use insta::assert_snapshot;
use serde_json::json;

use crate::harness::Project;

const WORKFLOW: &str = r#"
    tasks:
      types: { for_each: [user, order, cart], brief: Type it, owns: "{{ item }}.ts" }
      lint: { run: "true", optional: true }
      end: { needs: ["types:user"], brief: Use it, owns: end.ts, approve: true }
      notes: { needs: [end, types, lint], agent: judge, brief: List it }
"#;

#[test]
fn text_has_each_wave_and_what_each_task_needs() {
    assert_snapshot!(Project::new(WORKFLOW).fleet("graph").exits(0).stdout);
}

#[test]
fn mermaid_has_a_node_for_each_entry() {
    let project = Project::new(WORKFLOW);
    assert_snapshot!(project.fleet("graph --format mermaid").exits(0).stdout);
}

#[test]
fn dot_has_a_node_for_each_entry() {
    let project = Project::new(WORKFLOW);
    assert_snapshot!(project.fleet("graph --format dot").exits(0).stdout);
    assert!(!project.root.join(".git/fleet").exists());
}

#[test]
fn json_names_needs_as_the_file_does() {
    let graph = Project::new(WORKFLOW).fleet("graph --json").exits(0).json();
    assert_eq!(graph["nodes"][2]["needs"], json!(["types:user"]));
    assert_eq!(graph["nodes"][3]["wave"], 3);
}

#[test]
fn two_large_groups_are_two_nodes_and_one_edge() {
    let items = format!("{:?}", (0..500).collect::<Vec<_>>());
    let project = Project::new(&format!(
        "tasks:\n  a: {{ for_each: {items}, run: 'true' }}\n  b: {{ for_each: {items}, run: 'true', needs: a }}"
    ));
    let ran = project.fleet("graph --format mermaid").exits(0);
    assert_eq!(ran.says("500 items").stdout.lines().count(), 4);
}

#[test]
fn an_item_s_id_stays_a_label_and_a_secret_in_it_is_masked() {
    let project = Project::new(
        r#"
        tasks:
          a: { for_each: ['"] \N <b>&lt; `x` %% s3cret/value'], run: "true" }
          b: { needs: ['a:"] \N <b>&lt; `x` %% s3cret/value'], run: "true" }
        "#,
    )
    .with_env("API_KEY", "s3cret/value");
    let edge = |format: &str| {
        let ran = project.fleet(&format!("graph --format {format}")).exits(0);
        let text = ran.never_says("s3cret").stdout;
        text.lines()
            .find(|line| line.contains("->"))
            .unwrap()
            .to_owned()
    };
    assert_snapshot!(format!("{}\n{}", edge("mermaid"), edge("dot")));
}
