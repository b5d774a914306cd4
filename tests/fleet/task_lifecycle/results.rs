//! What a task hands on: its output, summary, files and diff; and tasks that hand on nothing.

use serde_json::json;

use super::project;

#[test]
fn an_output_of_the_wrong_shape_goes_back_with_what_is_wrong() {
    let project = project(
        r#"
        tasks:
          count:
            brief: |
              do: if told 'at `/''total`'; then printf 'Here:\n```json\n{"total": 2}\n```\n'; else echo '{"total": "two"}'; fi
            output: { type: object, required: [total], properties: { total: { type: integer } } }
          use: { needs: count, run: "echo {{ needs.count.output.total + 1 }} > n", owns: n }
        "#,
    );
    project
        .apply()
        .exits(0)
        .says("does not fit the `output` schema");
    assert_eq!(project.launches(), "count count");
    assert_eq!(project.task("count")["output"], json!({ "total": 2 }));
    assert_eq!(project.landed("n"), "3");
}

#[test]
fn no_agent_is_paid_to_read_a_diff_that_git_could_not_give() {
    let project = project(
        r#"
        tasks:
          a: { run: echo A > a, owns: a }
          judge: { needs: a, brief: "do: echo Fine\n{{ needs.a.diff }}" }
        "#,
    );
    let refusal = "[ -e $PROBE/mended ] || { echo out of order >&2; exit 9; }";
    project.before_git("*diff-tree*", refusal);
    project.apply().exits(1).says("out of order");
    assert_eq!(project.launches(), "");

    project.signal("mended");
    project.apply().exits(0);
    assert!(project.brief("judge").contains("+A"));
}

#[test]
fn a_dependent_sees_the_state_summary_files_and_diff_of_each_need() {
    let project = project(
        r#"
        tasks:
          one: { brief: "do: echo first > one; echo wrote one", owns: one }
          many: { for_each: [x, y], run: "echo said {{ item }}" }
          last:
            needs: [one, many]
            brief: |
              {{ needs.one.state }}/{{ needs.one.summary }}/{{ needs.one.files | join }}
              {% for each in needs.many %}<{{ each.item }}: {{ each.summary }}>{% endfor %}
              {{ needs.one.diff }}
        "#,
    );
    project.apply().exits(0);
    let brief = project.brief("last");
    assert!(
        brief.contains("done/wrote one/one\n<x: said x><y: said y>"),
        "{brief}"
    );
    assert!(
        brief.contains("+++ b/one\n@@ -0,0 +1 @@\n+first"),
        "{brief}"
    );
}

#[test]
fn a_value_arrives_unchanged_and_never_runs() {
    let value = "it's \"q\"\n$(touch $PROBE/ran) `touch $PROBE/ran` {{ y }} * \\n; -x";
    let project = project(
        r#"
        tasks:
          say: { run: cat "$PROBE/value", output: { type: string } }
          use:
            needs: say
            env: { VALUE: "{{ needs.say.output }}" }
            run: printf %s {{ needs.say.output }} > word; printf %s "$VALUE" > variable
            verify: test "$(cat word)" = {{ needs.say.output }}
            owns: [word, variable]
          tell: { needs: say, brief: "<{{ needs.say.output }}>" }
        "#,
    );
    project.write("../probe/value", json!(value).to_string());
    project.apply().exits(0);
    assert_eq!(
        [project.landed("word"), project.landed("variable")],
        [value; 2]
    );
    assert!(project.brief("tell").contains(&format!("<{value}>")));
    assert!(!project.sandbox.join("probe/ran").exists());
}

#[test]
fn save_lands_the_report_of_a_read_only_agent() {
    let project = project(
        r#"
        tasks:
          audit: { agent: judge, brief: "judge: printf '# Audit\\nAll well.\\n'", save: docs/audit.md }
          read: { needs: audit, run: grep -c well docs/audit.md }
        "#,
    );
    project.apply().exits(0);
    assert_eq!(project.landed("docs/audit.md"), "# Audit\nAll well.");
    assert_eq!(project.landed_tasks(), ["audit"]);
    assert_eq!(project.task("read")["summary"], "1");
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_saved_document_is_there_for_its_checks_and_must_say_something() {
    let project = project(
        r#"
        tasks:
          checked: { brief: "do: echo try $FLEET_ATTEMPT", save: out/checked, verify: grep 2 out/checked }
          silent: { brief: "do: true", save: out/silent }
          idle: { brief: "do: echo Done", owns: idle, save: out/idle, verify: "false" }
        "#,
    );
    project.apply().exits(1);
    assert_eq!(project.landed_files(), "out/checked");
    assert_eq!(project.landed("out/checked"), "try 2");
    project.fleet("show silent").says("it said nothing");
    project.fleet("show idle").says("changed nothing");
}

#[test]
fn a_persons_edit_to_a_saved_document_is_what_lands_and_is_passed_on() {
    let project = project(
        r#"
        tasks:
          design: { brief: "do: echo draft", save: design.md, approve: true }
          build: { needs: design, run: "echo {{ needs.design.summary }}" }
        "#,
    );
    project.apply().exits(3);
    let worktree = project.task("design")["worktree"].to_string();
    project.sh(&format!(
        "sed -i.old s/draft/mine/ {worktree}/design.md; rm {worktree}/*.old"
    ));
    project.apply().exits(3);
    project.fleet("diff design").says("+mine");

    project.fleet("approve design").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "design");
    assert_eq!(project.landed("design.md"), "mine");
    assert_eq!(project.task("build")["summary"], "mine");
}

#[test]
fn an_agent_that_goes_on_with_its_conversation_is_asked_for_its_whole_answer() {
    let project = project(
        r#"
        agents: { general-purpose: { cli: opencode } }
        tasks:
          a: { brief: "do: say try$FLEET_ATTEMPT", save: a, verify: grep try2 a }
        "#,
    );
    project.program("opencode", include_str!("../harness/metered"));
    project.apply().exits(0);
    assert!(project.brief("a").contains("give all of it again"));
}

#[test]
fn a_false_when_skips_a_task_and_its_dependents_still_run() {
    let project = project(
        r#"
        vars: { broken: false }
        tasks:
          look: { run: "echo {{ vars.broken | tojson }}", output: { type: boolean } }
          mend: { needs: look, when: needs.look.output, brief: "do: echo x > mended", owns: mended }
          tell: { needs: mend, run: "echo {{ needs.mend.state }} > told", owns: told }
        "#,
    );
    project.apply().exits(0).says("its `when` is false");
    assert_eq!(project.states(), "look=done mend=skipped tell=done");
    assert_eq!(
        (project.landed("told"), project.launches()),
        ("skipped".into(), String::new())
    );
    project.fleet("plan --check").exits(0).says("skipped");

    project.edit("broken: false", "broken: true");
    project.apply().exits(0);
    assert_eq!(project.landed("told"), "done");
    assert_eq!(project.landed_files(), "mended told");

    project.edit("broken: true", "broken: false");
    project.apply().exits(0);
    assert_eq!(project.landed_files(), "told");
}

#[test]
fn an_optional_task_that_fails_lands_nothing_and_blocks_nothing() {
    let project = project(
        r#"
        tasks:
          try: { run: "echo x > half; echo partial; test -e $PROBE/mended", owns: half, optional: true }
          go: { needs: try, run: "echo {{ needs.try.state }}:{{ needs.try.summary }} > went", owns: went }
        "#,
    );
    project.apply().exits(0);
    assert_eq!(project.states(), "try=failed go=done");
    assert_eq!(project.landed("went"), "failed:");
    assert_eq!(project.landed_files(), "went");

    project.signal("mended");
    project.apply().exits(0);
    assert_eq!(project.landed("went"), "done:partial");
}
