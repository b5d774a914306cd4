use serde_json::json;

use super::{Loaded, graph};
use crate::model::{Digest, RepoPath};

fn key(yaml: &str, files: &[&str]) -> Digest {
    let loaded = graph(yaml, files);
    loaded.graph[loaded.task("t")].key
}

/// These are in users' lock files. If one changes, all their finished work runs again.
#[test]
fn keys_are_a_stored_format() {
    let loaded = graph(
        "vars: { mode: strict }
tasks:
  agent:
    goal: Type {{ item }}
    brief: Use {{ vars.mode }} mode.
    for_each: [a.ts]
    owns: [tests/, '{{ item }}']
    shares: index.ts
    done_when: It compiles
    do_not_touch: The API
    output: { type: object }
    env: { CI: '1' }
    dir: web
    verify: tsc {{ item }}
  command: { run: make, at: main }
  later: { needs: command, brief: '{{ needs.command.summary }} {{ vars.mode }}', save: notes.md }",
        &[],
    );
    let told = |id| {
        let task = &loaded.graph[loaded.task(id)];
        format!(
            "{} {:?}\n{}",
            task.key,
            task.checks.map(|checks| checks.to_string()),
            task.key_text
        )
    };
    insta::assert_snapshot!(["agent", "command", "later"].map(told).join("\n"), @r#"
    da75b0a8ae85f3bb Some("703ff249c2142d16")
    goal:
      Type a.ts
    brief:
      Use strict mode.
    done_when:
      It compiles
    do_not_touch:
      The API
    dir:
      web
    env CI:
      1
    owns:
      a.ts
      tests/
    shares:
      index.ts
    output:
      {
        "type": "object"
      }

    40fbae35c2e0c746 None
    run:
      make
    at:
      main

    6b0fffa62f7a15d0 None
    brief:
      {{ needs.command.summary }} {{ vars.mode }}
      with vars.mode: "strict"
    save:
      notes.md
    "#);
}

#[test]
fn how_a_task_is_done_is_not_in_its_key() {
    let plain = "tasks:\n  t:\n    brief: \"Do it,\\nwell\"\n    owns: [a, src]\n    output: { type: object, title: x }\n";
    let expected = key(plain, &[]);
    for more in [
        "verify: make",
        "agent: task",
        "model: big",
        "timeout: 5m",
        "retries: 3",
        "description: x",
        "ticket: T-1",
        "# a comment",
    ] {
        assert_eq!(
            key(&format!("{plain}    {more}\n"), &[]),
            expected,
            "{more}"
        );
    }
    let reordered = "tasks:\r\n  t:\r\n    output: { title: x, type: object }\r\n    owns: [./src, a]\r\n    template: t.md\r\n";
    assert_eq!(
        key(reordered, &["src/lib.rs", "t.md=Do it,\r\nwell\r\n"]),
        expected
    );
}

/// A new task key that says what is asked, and is left out of the key, leaves its task falsely up to
/// date. So each one must be put in one of these lists, and in the test for that list.
#[test]
fn every_task_key_is_known_to_be_in_the_key_or_not() {
    let what = "goal brief template run owns shares done_when do_not_touch output save for_each at dir env vars";
    let how = "fix agent model inputs needs verify review approve batch when optional allow_empty always \
        retries timeout stall locks branch isolation ticket description";
    let schema = crate::workflow::schema();
    let keys = schema["definitions"]["Task"]["properties"]
        .as_object()
        .unwrap();
    let is_listed = |key: &&String| what.split(' ').chain(how.split(' ')).any(|it| it == *key);
    assert_eq!(keys.keys().find(|key| !is_listed(key)), None);
}

#[test]
fn all_that_was_asked_is_in_the_key() {
    let variants = [
        "",
        "goal: g",
        "owns: a",
        "shares: a",
        "save: a",
        "done_when: g",
        "do_not_touch: g",
        "output: { type: object }",
        "env: { A: b }",
        "env: { A: c }",
        "dir: a",
        "at: a",
    ];
    let keys = variants.map(|more| key(&format!("tasks:\n  t:\n    brief: b\n    {more}\n"), &[]));
    assert_eq!(
        keys.iter().collect::<std::collections::BTreeSet<_>>().len(),
        variants.len()
    );
}

#[test]
fn an_items_key_does_not_depend_on_its_batch_or_its_neighbours() {
    let yaml = |more| {
        format!("tasks:\n  t: {{ brief: 'Do {{{{ items }}}} {{{{ task.changed }}}}', {more} }}")
    };
    assert_eq!(
        key(&yaml("for_each: [a], batch: 2"), &[]),
        key(&yaml("for_each: [a, b, c], batch: 9"), &[])
    );
}

#[test]
fn a_brief_that_uses_needs_is_keyed_by_its_sources_and_the_values_that_it_reads() {
    let yaml = |vars: &str, part: &str| {
        format!("vars: {vars}
templates: {{ part: {part} }}
tasks:
  a: {{ run: x }}
  t: {{ needs: a, brief: '{{{{ needs.a.summary }}}} {{{{ vars.used }}}} {{{{ file(\"style.md\") }}}} {{% include \"part\" %}}' }}")
    };
    let expected = key(&yaml("{ used: 1, unused: 1 }", "x"), &["style.md=1"]);
    assert_eq!(
        key(&yaml("{ used: 1, unused: 2 }", "x"), &["style.md=1"]),
        expected
    );
    assert_ne!(
        key(&yaml("{ used: 2, unused: 1 }", "x"), &["style.md=1"]),
        expected
    );
    assert_ne!(
        key(&yaml("{ used: 1, unused: 1 }", "y"), &["style.md=1"]),
        expected
    );
    assert_ne!(
        key(&yaml("{ used: 1, unused: 1 }", "x"), &["style.md=2"]),
        expected
    );
}

#[test]
fn a_file_that_the_run_changes_is_an_input_and_not_part_of_the_key() {
    let yaml = "tasks:
  w: { run: x, owns: src/ }
  t: { needs: w, brief: '{{ file(\"src/a.rs\") }} {{ file(\"style.md\") }}' }";
    let loaded = graph(yaml, &["src/a.rs=before", "style.md=1"]);
    let task = &loaded.graph[loaded.task("t")];
    assert_eq!(
        task.inputs.as_ref().unwrap().literals().collect::<Vec<_>>(),
        [RepoPath::new("src/a.rs")]
    );
    assert!(loaded.brief("t").starts_with("before 1"));
    assert_eq!(key(yaml, &["src/a.rs=after", "style.md=1"]), task.key);
    assert_ne!(key(yaml, &["src/a.rs=before", "style.md=2"]), task.key);
}

#[test]
fn only_what_reaches_a_task_counts_as_taken() {
    let mut loaded = graph(
        "tasks:
  a: { goal: Look, output: { type: object } }
  field: { needs: a, brief: '{{ needs.a.output.x }}' }
  appended: { needs: a, goal: Look }
  command: { needs: a, run: make }",
        &[],
    );
    let mut taken = |summary, output| {
        loaded.end("a", crate::model::StateKind::Done, summary, Some(output));
        let Loaded { results, .. } = &loaded;
        ["field", "appended", "command"]
            .map(|id| loaded.loading(|graph| graph.consumed(loaded.task(id), results)))
    };
    let first = taken("one", json!({ "x": 1, "y": 1 }));
    let same = |other: [_; 3]| [0, 1, 2].map(|n| first[n] == other[n]);
    assert_eq!(first[2], None);
    assert_eq!(
        same(taken("one", json!({ "x": 1, "y": 2 }))),
        [true, true, true]
    );
    assert_eq!(
        same(taken("one", json!({ "x": 2, "y": 1 }))),
        [false, true, true]
    );
    assert_eq!(
        same(taken("two", json!({ "x": 1, "y": 1 }))),
        [true, false, true]
    );
    let reads = ["field", "appended", "command"].map(|id| {
        loaded
            .graph
            .reads_answer(loaded.group(id), loaded.graph.find("a").unwrap())
    });
    assert_eq!(reads, [true, true, false]);
}
