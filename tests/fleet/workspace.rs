//! `workspace`: making a worktree ready to build, and keeping it so between tasks.

use crate::harness::Project;

fn ignoring(patterns: &str, workflow: &str) -> Project {
    let project = Project::new(workflow);
    project.write(".gitignore", patterns).commit("Ignore");
    project
}

#[test]
fn copies_and_setup_come_before_the_agent_and_the_gate() {
    let project = ignoring(
        ".env\nready\nconf/\n",
        r#"
        workspace: { copy: [.env, conf/], setup: cat .env conf/deep/x > ready }
        gate: grep -q two ready && rm ready
        tasks:
          a: { brief: "do: cp ready a; rm ready .env", owns: a }
        "#,
    );
    project.write(".env", "one\n").write("conf/deep/x", "two\n");
    project.apply().exits(0);
    assert_eq!(project.landed("a"), "one\ntwo");
}

#[test]
fn a_copied_file_is_in_no_ref_even_when_the_agent_commits_it() {
    let project = ignoring(
        ".env\n",
        r#"
        workspace: { copy: .env }
        tasks:
          a: { run: ': > .gitignore; echo 1 > a; git add -A; git commit -qm all; echo 2 > a', owns: [a, .gitignore] }
        "#,
    );
    project.write(".env", "hush\n");
    project.apply().exits(0);
    project.fleet("clean").exits(0);
    let everything = project.git("log --all -m -p");
    assert!(everything.contains("\n+1\n") && !everything.contains("hush"));
}

#[test]
fn a_failed_setup_launches_no_agent() {
    for (setup, said) in [
        ("echo broken; exit 7", "broken"),
        ("touch made", "workspace.discard"),
    ] {
        let project = Project::new(&format!(
            "workspace: {{ setup: {setup} }}\ntasks:\n  a: {{ brief: 'do: echo A > a', owns: a }}"
        ));
        project.apply().exits(1).says(said);
        assert_eq!(project.launches(), "");
    }
}

#[test]
fn setup_with_inputs_runs_again_only_when_they_differ() {
    let project = Project::new(
        r#"
        concurrency: 1
        workspace:
          setup: [{ run: cat README.md >> $PROBE/setups, inputs: README.md }]
        tasks:
          a: { run: echo A > a, owns: a }
          b: { run: echo Changed. > README.md, owns: README.md, needs: a }
          c: { run: echo C > c, owns: c, needs: b }
        "#,
    );
    project.apply().exits(0);
    project.fleet("apply --yes --force c").exits(0);
    assert_eq!(project.probe("setups"), "A project.\nChanged.\n");
}

#[test]
fn discarded_changes_neither_land_nor_become_another_workflows_work() {
    let project = Project::new(
        r#"
        workspace: { discard: [README.md, tmp/] }
        tasks:
          a: { run: 'echo A > a; echo noise >> README.md; mkdir tmp; touch tmp/x', owns: a }
        "#,
    );
    project.apply().exits(0);
    assert_eq!(
        project.git("diff --name-only main fleet/work"),
        "a\nfleet.lock"
    );

    project.write("other.yaml", "tasks:\n  b: { run: echo B > b, owns: b }");
    project.fleet("-f other.yaml apply --yes").exits(0);
    assert_eq!(project.git("worktree list").lines().count(), 2);
}

#[test]
fn ignored_files_stay_warm_unless_they_are_fresh() {
    let project = ignoring(
        "dist/\ncache/\ndeps/\n",
        r#"
        concurrency: 1
        workspace:
          fresh: '**/dist/'
          setup: [{ run: 'mkdir -p deps/dist; touch deps/dist/lib', inputs: README.md }]
        tasks:
          a: { run: 'echo A > a; mkdir -p web/dist cache; until [ -n "$(find web/dist/out -newer a)" ]; do touch web/dist/out cache/x; done', owns: a }
          b: { run: 'find . -type f -path "./*/*" | sort > b', owns: b, needs: a }
        "#,
    );
    project.apply().exits(0);
    assert_eq!(project.landed("b"), "./cache/x\n./deps/dist/lib");
}

#[test]
fn whose_a_fresh_file_is_does_not_depend_on_its_time() {
    let project = ignoring(
        "dist/\n",
        r#"
        concurrency: 1
        workspace:
          fresh: dist/
          setup: [{ run: 'mkdir -p dist; echo lib > dist/lib; echo >> $PROBE/setups', inputs: README.md }]
        tasks:
          adds: { run: 'echo out > dist/out; touch -t 200001010000 dist/out; touch -t 203701010000 dist/lib' }
          edits: { run: 'cat dist/* $PROBE/setups > $PROBE/first; echo bad > dist/lib', needs: adds }
          last: { run: 'cat dist/* $PROBE/setups > $PROBE/second', needs: edits }
        "#,
    );
    project.apply().exits(0);
    assert_eq!(project.probe("first"), "lib\n\n");
    assert_eq!(project.probe("second"), "lib\n\n\n");
}

#[test]
fn files_that_only_the_last_task_ignored_are_not_the_next_ones_work() {
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          a: { run: 'echo out > .gitignore; git init -q out/clone; touch out/file', owns: .gitignore, branch: side-a }
          b: { run: echo B > b, owns: b, branch: side-b }
        "#,
    );
    project.apply().exits(0);
}

#[test]
fn a_package_in_the_checkout_is_not_found_by_looking_upwards() {
    let project = ignoring(
        "node_modules\n",
        r#"
        tasks:
          a: { run: 'while [ "$PWD" != / ]; do [ ! -e node_modules/only-here ]; cd ..; done' }
        "#,
    );
    project.write("node_modules/only-here", "");
    project.apply().exits(0);
}

#[test]
fn worktrees_live_under_root_which_must_be_outside_the_checkout() {
    let project =
        Project::new("workspace: { root: ../trees }\ntasks:\n  a: { run: pwd > $PROBE/where }");
    project.write("../trees/mine", "mine");
    project.apply().exits(0);
    let trees = project.sandbox.join("trees");
    assert!(project.probe("where").starts_with(trees.to_str().unwrap()));
    project.fleet("clean").exits(0);
    assert_eq!(project.sh("ls ../trees"), "mine");

    project.sh("ln -s repo ../alias");
    for inside in ["trees", "../alias/trees", "../missing/../repo/trees"] {
        project.git("checkout fleet.yaml");
        project.edit("../trees", inside);
        (project.fleet("apply --yes --force a").exits(2)).says("inside the checkout");
    }
}
