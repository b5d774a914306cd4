//! What `plan` says of each task and why, and that `apply` then pays for just that.

use rustix::process::Signal;

use crate::harness::Project;

const CHAIN: &str = r#"
    tasks:
      a: { brief: "do: echo A > a.txt", owns: a.txt }
      b: { brief: "do: cat a.txt > b.txt", owns: b.txt, needs: a, verify: test -s b.txt }
      c: { brief: "do: echo C > c.txt", owns: c.txt }
"#;

/// A project whose workflow has run to its end.
pub fn applied(workflow: &str) -> Project {
    let project = Project::new(workflow);
    project.apply().exits(0);
    project.launches();
    project
}

/// Another checkout of the project, made with `git clone OPTIONS`.
pub fn clone(project: &Project, options: &str) -> Project {
    let root = project.sandbox.join("clone");
    project.sh(&format!(
        "rm -rf ../clone; git clone -q {options} \"file://$PWD\" ../clone"
    ));
    project.at(root)
}

#[test]
fn a_plan_shows_every_action_with_its_reason() {
    let project = Project::new(
        r#"
        defaults: { retries: 0 }
        tasks:
          kept: { run: echo k > k.txt, owns: k.txt }
          edited: { brief: "Be brief.\ndo: echo one > e.txt", owns: e.txt }
          after: { run: cat e.txt > after.txt, owns: after.txt, needs: edited }
          checked: { run: echo c > c.txt, owns: c.txt, verify: test -f c.txt }
          reading: { run: cat README.md > r.txt, owns: r.txt, inputs: README.md }
          failed: { brief: "do: echo f > f.txt; exit 1", owns: f.txt }
          old: { run: echo o > o.txt, owns: o.txt }
        "#,
    );
    project.apply().exits(1);
    project
        .edit("echo one", "echo two")
        .edit("test -f", "test -s");
    project.edit(
        "old: { run: echo o > o.txt, owns: o.txt }",
        "new: { run: echo n > n.txt, owns: n.txt }",
    );
    project.write("README.md", "Changed.\n").commit("Edit");

    let plan = project.fleet("plan").exits(0).stdout;
    let plan = plan.replace(&project.git("rev-parse --short=10 HEAD"), "COMMIT");
    insta::assert_snapshot!(plan.split(" About ").next().unwrap(), @"
    work: from main at COMMIT, onto fleet/work
    The base has moved: fleet/work is brought up to date first.

    wave 1
        kept     keep     up to date
      ~ edited   redo     what it is asked to do changed
              brief:
                Be brief.
            -   do: echo one > e.txt
            +   do: echo two > e.txt
      * checked  recheck  `verify` changed
      ~ reading  redo     inputs changed: `README.md`
      > failed   resume   failed; goes on from its saved work
      + new      run      never done

    wave 2
      ? after    maybe    is redone only if `edited` comes out different

    no longer in the workflow
      - old      drop     no longer in the workflow: its work comes off the branch

    Plan: 1 to run, 1 to resume, 2 to redo, 1 maybe, 1 to recheck, 1 to drop, 1 up to date. At most 2 agent launches.
    ");
    project.fleet("plan --check").exits(1);
    let json = project.fleet("plan --json").exits(0).json();
    assert_eq!(json["waves"][1], serde_json::json!(["after"]));
    assert_eq!(json["branch"], "fleet/work");
}

#[test]
fn editing_one_brief_of_twenty_runs_that_task_and_its_dependents() {
    let task = |n: u32| {
        let (needs, source) = if n == 7 {
            ("t3", "$(cat 3.txt)")
        } else {
            ("", "")
        };
        format!(
            "  t{n}: {{ brief: 'do: echo v{n}. {source} > {n}.txt', owns: {n}.txt, needs: [{needs}] }}\n"
        )
    };
    let project = applied(&format!(
        "tasks:\n{}",
        (0..20).map(task).collect::<String>()
    ));
    project.edit("v3.", "w3.");
    project
        .apply()
        .exits(0)
        .says("1 to redo, 1 maybe, 18 up to date");
    assert_eq!(project.launches(), "t3 t7");
    assert_eq!(project.landed("7.txt"), "v7. w3.");
}

#[test]
fn how_a_task_is_done_is_no_part_of_its_key() {
    let project = applied(CHAIN);
    project.edit(
        r#"a: { brief: "do: echo A > a.txt", owns: a.txt }"#,
        "# A comment.\n  a:\n    owns: [a.txt]\n    model: big\n    timeout: 5m\n    retries: 4\n    agent: other\n    brief: 'do: echo A > a.txt'",
    );
    project
        .edit("agents:\n", "agents:\n  other: { command: [stub] }\n")
        .edit("\n", "\r\n");
    project.fleet("plan --check").exits(0);
}

#[test]
fn what_a_task_is_asked_is_its_key() {
    let project = applied(CHAIN);
    for asked in [
        "owns: [c.txt, d.txt]",
        "owns: c.txt, env: { A: b }",
        "owns: c.txt, dir: sub",
        "owns: c.txt, output: { type: object }",
    ] {
        project.workflow(CHAIN).edit("owns: c.txt", asked);
        assert_eq!(project.actions(), "a=keep b=keep c=redo", "{asked}");
    }
}

#[test]
fn a_needed_task_that_comes_out_the_same_costs_its_dependents_nothing() {
    let project = applied(CHAIN);
    project.edit("echo A >", "echo  A >");
    assert_eq!(project.actions(), "a=redo b=maybe c=keep");
    project.apply().exits(0);
    assert_eq!(project.launches(), "a");
    assert_eq!(project.landed("b.txt"), "A");
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_changed_check_calls_the_agent_only_if_it_fails() {
    let project = applied(
        r#"
        tasks:
          a: { brief: "do: test -e a.txt && echo B >> a.txt || echo A > a.txt", owns: a.txt, verify: test -f a.txt }
        "#,
    );
    project.edit("test -f", "test -s");
    assert_eq!(project.actions(), "a=recheck");
    project.apply().exits(0);
    assert_eq!(project.launches(), "");
    project.edit("test -s", "grep -q B").apply().exits(0);
    assert_eq!(
        (project.launches(), project.landed("a.txt")),
        ("a".into(), "A\nB".into())
    );
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_deleted_branch_is_restored_with_no_agent() {
    let project = applied(CHAIN);
    project.git("branch -D fleet/work");
    project.git("gc -q --prune=now");
    assert_eq!(project.actions(), "a=restore b=restore c=restore");
    project.apply().exits(0).says("No agent is launched");
    assert_eq!(
        (project.launches(), project.landed("b.txt")),
        (String::new(), "A".into())
    );
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_task_that_left_the_file_is_dropped_and_an_item_that_left_its_group_is_not() {
    let project = applied(
        r#"
        tasks:
          each: { for_each: [x, y], run: "touch {{ item }}", owns: "{{ item }}" }
          old: { run: touch old, owns: old }
        "#,
    );
    project
        .edit("[x, y]", "[x]")
        .edit("old: { run: touch old, owns: old }", "");
    assert_eq!(project.actions(), "each:x=keep old=drop");
    project.apply().exits(0);
    assert_eq!(
        project.git("diff --name-only main fleet/work"),
        "fleet.lock\nx\ny"
    );
    assert!(!project.landed("fleet.lock").contains("\"old\""));
    project.fleet("plan --check").exits(0);
}

const DOCS: &str = r#"
    tasks:
      docs: { brief: "do: cat src/* > docs.txt # {{ task.changed | join(',') }}.", owns: docs.txt, inputs: src/ }
      format: { brief: "do: echo formatted >> src/a", owns: src/a, inputs: src/, needs: docs }
"#;

fn with_sources(workflow: &str) -> Project {
    let project = Project::new(workflow);
    project
        .write("src/a", "a\n")
        .write("src/b", "b\n")
        .commit("Add sources");
    project
}

#[test]
fn a_changed_input_is_named_in_the_plan_and_to_the_task() {
    let project = with_sources(DOCS);
    project.fleet("apply --yes --merge").exits(0);
    project.write("README.md", "No input.\n").commit("Edit");
    project.fleet("plan --check").exits(0);

    project
        .write("src/b", "B\n")
        .write("src/c", "c\n")
        .commit("Edit");
    clone(&project, "")
        .fleet("plan")
        .says("inputs changed: `src/b`, `src/c`");
    clone(&project, "--depth 1")
        .fleet("plan --check")
        .exits(1)
        .says("its inputs changed");
    project
        .apply()
        .exits(0)
        .says("inputs changed: `src/b`, `src/c`");
    assert!(project.brief("docs").contains("# src/b,src/c."));
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_workflows_own_changes_make_nothing_stale() {
    let project = with_sources(DOCS);
    project.apply().exits(0);
    project.fleet("plan --check").exits(0);
    project.write("other", "").commit("Move the base");
    project.fleet("plan --check").exits(0);
    project.fleet("merge --yes").exits(0);
    project.fleet("plan --check").exits(0);
    clone(&project, "--depth 1").fleet("plan --check").exits(0);
}

#[test]
fn a_workflows_own_changes_make_nothing_stale_after_a_kill() {
    let project = with_sources(&format!(
        "{DOCS}      last: {{ brief: 'do: signal started; wait_for go; touch last', owns: last, needs: format }}"
    ));
    let running = project.start("apply --yes");
    project.wait_for("started");
    running.stop(Signal::KILL);
    project.launches();
    assert_eq!(project.actions(), "docs=keep format=keep last=resume");
    assert_eq!(
        clone(&project, "").actions(),
        "docs=keep format=keep last=run"
    );

    project.write("src/b", "B\n").commit("Edit");
    assert_eq!(project.actions(), "docs=redo format=redo last=resume");
    project.git("reset -q --hard HEAD~");
    project.signal("go");
    project.apply().exits(0);
    assert_eq!(project.launches(), "last");
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_stale_task_stays_stale_through_runs_and_merges_that_leave_it_out() {
    let project = with_sources(&format!(
        "{DOCS}      other: {{ run: touch other, owns: other }}"
    ));
    project.fleet("apply --yes docs").exits(0);
    project.write("src/b", "B\n").commit("Edit");
    project.fleet("apply --yes other").exits(0);
    assert_eq!(project.actions(), "docs=redo format=run other=keep");
    project.fleet("merge --yes docs other").exits(0);
    assert_eq!(project.actions(), "docs=redo format=run other=keep");
    assert_eq!(
        clone(&project, "--depth 1").actions(),
        "docs=redo format=run other=keep"
    );
}

#[test]
fn a_command_that_only_reads_runs_again_when_any_file_changes() {
    let project = applied("tasks: { test: { run: 'true' } }");
    project.fleet("plan --check").exits(0);
    project.write("new", "").commit("Add");
    project.fleet("plan --check").exits(1).says("`new`");
}

#[test]
fn force_starts_from_clean_and_keep_takes_a_task_as_it_is() {
    let project = applied("tasks: { a: { brief: 'do: echo A >> a.txt', owns: a.txt } }");
    project
        .fleet("apply --yes --force a")
        .exits(0)
        .says("forced");
    assert_eq!(
        (project.launches(), project.landed("a.txt")),
        ("a".into(), "A".into())
    );

    project.edit("echo A", "echo B").commit("Reword");
    project
        .fleet("apply --yes --keep a")
        .exits(0)
        .says("taken as up to date");
    assert_eq!(
        (project.launches(), project.landed("a.txt")),
        (String::new(), "A".into())
    );
    project.fleet("plan --check").exits(0);
    clone(&project, "").fleet("plan --check").exits(0);
}

#[test]
fn keeping_merged_work_reaches_other_clones() {
    let project = applied(CHAIN);
    project.fleet("merge --yes").exits(0);
    project.edit("echo A", "echo  A").commit("Reword");
    project.fleet("apply --yes --keep a --merge").exits(0);
    assert_eq!(project.launches(), "");
    clone(&project, "--depth 1").fleet("plan --check").exits(0);
}

#[test]
fn a_task_cannot_be_both_forced_and_kept() {
    Project::new(CHAIN)
        .fleet("plan --force a --keep a")
        .exits(2)
        .says("`a`");
}

#[test]
fn a_target_runs_with_what_it_needs_and_no_more() {
    let project = Project::new(CHAIN);
    project.fleet("apply --yes b").exits(0);
    assert_eq!(project.launches(), "a b");
    project.fleet("plan --check b").exits(0);
    assert_eq!(project.actions(), "a=keep b=keep c=run");
    project.fleet("plan bb").exits(2).says("`b`");
}

#[test]
fn always_runs_at_every_apply() {
    let project = applied("tasks: { a: { brief: 'do: echo hello', always: true } }");
    project.apply().exits(0).says("runs at every apply");
    assert_eq!(project.launches(), "a");
}

#[test]
fn only_an_unfinished_run_remembers_its_vars() {
    let project = Project::new(
        r#"
        vars: { word: plain }
        tasks:
          a: { run: "echo {{ vars.word }} > a.txt", owns: a.txt, verify: test -e $PROBE/pass }
        "#,
    );
    project.fleet("apply --yes --var word=given").exits(1);
    project.signal("pass");
    project.apply().exits(0).says("word=given");
    assert_eq!(project.landed("a.txt"), "given");
    project.fleet("plan --check --var word=given").exits(0);
    assert_eq!(project.actions(), "a=redo");
}

#[test]
fn a_templated_name_keeps_runs_apart_in_one_lock_file() {
    let project = Project::new(
        r#"
        name: fix-{{ vars.issue }}
        vars: { issue: null }
        tasks:
          fix: { run: "touch {{ vars.issue }}", owns: "{{ vars.issue }}" }
        "#,
    );
    for command in ["apply", "merge"] {
        for issue in ["one", "two"] {
            project
                .fleet(&format!("{command} --yes --var issue={issue}"))
                .exits(0)
                .says(&format!("fleet/fix-{issue}"));
        }
    }
    let clone = clone(&project, "--depth 1");
    for (issue, code) in [("one", 0), ("two", 0), ("three", 1)] {
        clone
            .fleet(&format!("plan --check --var issue={issue}"))
            .exits(code);
    }
}

#[test]
fn two_workflows_keep_out_of_each_others_way() {
    let project = Project::new("tasks: { a: { run: touch a, owns: a } }");
    project
        .write(
            "ci/docs.yaml",
            "tasks: { a: { run: touch b, owns: b, inputs: ['**', '!a'] } }",
        )
        .commit("Add");
    for command in ["apply --yes", "merge --yes", "plan --check"] {
        project
            .fleet(&format!("{command} -f ci/docs.yaml"))
            .exits(0);
        project.fleet(command).exits(0);
    }
    assert_eq!(project.git("ls-files *.lock"), "ci/docs.lock\nfleet.lock");

    project.write(
        "other.yaml",
        "name: work\ntasks: { z: { run: touch z, owns: z } }",
    );
    project
        .fleet("plan -f other.yaml")
        .exits(2)
        .says("belongs to the workflow in `fleet.yaml`");
}

#[test]
fn a_name_that_another_file_has_on_the_branch_is_refused_without_a_database() {
    let project = applied("tasks: { a: { run: touch a, owns: a } }");
    let clone = clone(&project, "");
    clone.write(
        "other.yaml",
        "name: work\ntasks: { z: { run: touch z, owns: z } }",
    );
    clone
        .fleet("apply --yes -f other.yaml")
        .exits(2)
        .says("belongs to the workflow in `fleet.yaml`");
}

const REPORT: &str = r#"
    tasks:
      survey: { brief: "do: echo findings" }
      write: { brief: "do: echo {{ needs.survey.summary }} > notes.txt", owns: notes.txt, needs: survey }
"#;

#[test]
fn a_reader_runs_in_a_fresh_clone_only_for_a_task_that_will_run() {
    let project = applied(REPORT);
    project.fleet("merge --yes").exits(0);
    assert!(!project.read("fleet.lock").contains("findings"));
    let clone = clone(&project, "--depth 1");
    clone.fleet("plan --check").exits(0);
    clone.edit("> notes.txt", "more > notes.txt");
    clone.apply().exits(0).says("not on this machine");
    assert_eq!(
        (clone.launches(), clone.landed("notes.txt")),
        ("survey write".into(), "findings more".into())
    );
}

#[test]
fn a_report_has_an_age_and_makes_no_branch() {
    let project = applied("tasks: { survey: { brief: 'do: echo findings' } }");
    assert_eq!(project.git("branch --list fleet/*"), "");
    project.commit("One").commit("Two");
    project.fleet("plan --check").exits(0).says("2 commits old");
    project.apply().exits(0);
    assert_eq!(project.git("branch --list fleet/*"), "");
}

#[test]
fn plan_warns_of_what_tasks_will_not_see() {
    let project = Project::new(CHAIN);
    project
        .edit("echo A", "echo B")
        .fleet("plan")
        .never_says("uncommitted");
    project
        .write("draft.txt", "")
        .fleet("plan")
        .exits(0)
        .says("uncommitted changes to `draft.txt`");
}

#[test]
fn a_branch_that_blocks_the_result_branch_is_explained() {
    let project = Project::new(CHAIN);
    project.git("branch fleet");
    project
        .fleet("plan")
        .exits(2)
        .says("git branch -m fleet fleet-old");
    project.fleet("plan --branch result").exits(0);
    project.git("branch -m fleet fleet-old");
    project.fleet("plan").exits(0);
}

#[test]
fn plan_changes_nothing_and_runs_nothing() {
    let project = Project::new(
        r#"
        workspace: { setup: echo setup >> $PROBE/ran }
        gate: echo gate >> $PROBE/ran
        tasks:
          a: { run: echo run >> $PROBE/ran; sed s/1/one/ list > new; mv new list, owns: list, verify: echo verify >> $PROBE/ran }
          b: { brief: "do: touch b", owns: b, inputs: list }
        "#,
    );
    let everything = || {
        project
            .sh("cd ..; find . | sort; find . -type f | sort | xargs cat | git hash-object --stdin")
    };
    let changes_nothing = || {
        let before = everything();
        for options in ["", "--briefs --force b", "--json --keep a"] {
            project.fleet(&format!("plan {options}")).exits(0);
        }
        assert_eq!(everything(), before);
    };
    project.write("list", "1\n2\n3\n4\n5\n").commit("Add");
    changes_nothing();
    project.apply().exits(0);
    // Both sides have changed one file, so the plan has to merge it.
    project.write("list", "1\n2\n3\n4\nfive\n").commit("Edit");
    project.sh("touch README.md");
    changes_nothing();
}

const FAN_OUT: &str = r#"
    tasks:
      list: { brief: "do: echo '[1, 2]'", output: { type: array } }
      each: { brief: "do: touch {{ item }}.txt", owns: "{{ item }}.txt", needs: list, for_each: { from: needs.list.output } }
      index: { run: "echo {{ needs.each | map(attribute='item') | list }} > index", owns: index, needs: each }
"#;

#[test]
fn a_clone_lists_a_groups_items_again_only_when_it_has_to() {
    let project = applied(FAN_OUT);
    clone(&project, "").fleet("plan --check").exits(0);

    let forced = clone(&project, "");
    forced.fleet("apply --yes --force each:2").exits(0);
    assert_eq!(forced.launches(), "each:2 list");

    let reverted = clone(&project, "");
    reverted.fleet("revert each:1").exits(0);
    reverted.apply().exits(0).says("not all of its items");
    assert_eq!(reverted.launches(), "each:1 list");

    let edited = clone(&project, "");
    edited.edit("> index", "end > index").apply().exits(0);
    assert_eq!(
        (edited.launches(), edited.landed("index")),
        ("list".into(), "1 2 end".into())
    );
}

#[test]
fn dependents_follow_a_run_time_group_that_loses_an_item() {
    let project = applied(FAN_OUT);
    project.edit("[1, 2]", "[1]").apply().exits(0);
    assert_eq!(project.landed("index"), "1");
}

#[test]
fn a_clone_rechecks_a_task_whose_output_it_does_not_have() {
    let project = applied(
        "tasks: { a: { brief: 'do: touch a; echo [1]', owns: a, output: { type: array }, verify: test -e a } }",
    );
    let clone = clone(&project, "");
    clone
        .edit("test -e", "test -f")
        .apply()
        .exits(0)
        .says("recheck");
    assert_eq!(clone.launches(), "");
}

#[test]
fn keeping_a_task_that_never_finished_says_that_nothing_lands() {
    let project = Project::new(&CHAIN.replace("> c.txt", "> c.txt; exit 1"));
    project.apply().exits(1);
    project.fleet("plan --keep c").says("nothing lands for it");
    project.fleet("plan --keep a").never_says("nothing lands");
}

#[test]
fn a_plan_during_a_run_says_so() {
    let project = Project::new(&CHAIN.replace("echo C", "signal started; wait_for go; echo C"));
    let running = project.start("apply --yes");
    project.wait_for("started");
    project.fleet("plan").exits(0).says("under way");
    project.signal("go");
    running.wait().exits(0).never_says("under way");
    project.fleet("plan").never_says("under way");
}

#[test]
fn a_missing_var_is_not_also_reported_as_a_group_with_no_items() {
    Project::new(
        "vars: { dir: null }\ntasks: { t: { run: ls, for_each: { files: '{{ vars.dir }}/*' } } }",
    )
    .fleet("plan")
    .exits(2)
    .says("missing-var")
    .never_says("no-items");
}

#[test]
fn the_command_line_of_an_agent_that_fixes_a_command_lets_it_run_that() {
    Project::new("agents: { mender: { cli: claude } }\ntasks: { lint: { run: make lint, fix: mender, owns: src/ } }")
        .fleet("plan --briefs")
        .exits(0)
        .says("Bash(make lint");
}
