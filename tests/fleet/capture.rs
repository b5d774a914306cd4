//! What an agent does to its worktree: all of it is recorded, and none of it harms the next task.

use crate::harness::Project;

/// `a` runs `script` and may change anything. `next` then lists what it finds in the same worktree.
fn doing(script: &str) -> Project {
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          a: { run: sh -e $PROBE/script, owns: '**' }
          next: { run: 'git status --porcelain > $PROBE/status; echo N > next', owns: next, needs: a }
        "#,
    );
    project.write("../probe/script", script);
    project
}

fn lands_cleanly(project: &Project) {
    project.apply().exits(0);
    assert_eq!(project.probe("status"), "");
    assert_eq!(project.task("next")["files"], serde_json::json!(["next"]));
}

fn listing(project: &Project, paths: &str) -> String {
    project.git(&format!(
        "ls-tree -r '--format=%(objectmode) %(path)' fleet/work {paths}"
    ))
}

#[test]
fn uncommitted_files_are_in_a_ref_however_the_agent_ends() {
    let project = Project::new(
        r#"
        defaults: { retries: 0 }
        tasks:
          passes: { brief: "do: echo one > new1; echo uno >> README.md", owns: [new1, README.md] }
          fails: { brief: "do: echo two > new2; exit 1", owns: new2 }
          hangs: { brief: "do: echo three > new3; wait_for ever", owns: new3, timeout: 2s }
          strays: { brief: "do: echo four > elsewhere", owns: new4 }
        "#,
    );
    project.apply().exits(1).says("timed out");
    for text in ["one", "uno", "two", "three", "four"] {
        assert!(project.is_saved(text), "{text}");
    }
}

#[test]
fn a_persons_edits_to_a_failed_task_land_or_are_saved_first() {
    let project = Project::new(
        "tasks:\n  a: { brief: 'do: echo wrong > a', owns: a, verify: grep -q right a, retries: 0 }",
    );
    let edit = |text: &str| {
        let task = project.task("a");
        project
            .at(task["worktree"].as_str().unwrap())
            .write("a", text);
    };
    project.apply().exits(1);
    edit("abandoned");
    project.fleet("apply --yes --force a").exits(1);
    assert!(project.is_saved("abandoned"));
    assert_eq!(project.launches(), "a a");

    edit("right");
    project.apply().exits(0);
    assert_eq!(project.landed("a"), "right");
    assert_eq!(project.launches(), "");
}

#[test]
fn an_edit_just_after_a_capture_is_saved_before_the_worktree_moves_on() {
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          a: { run: echo A >> README.md, owns: README.md, branch: apart }
          next: { run: cp README.md $PROBE/seen, owns: next }
        "#,
    );
    let edit = "mkdir $PROBE/once 2>/dev/null && echo Late >> $GIT_WORK_TREE/README.md";
    project.before_git("*write-tree*", edit);
    project.apply().exits(0);
    assert!(project.is_saved("Late"));
    assert_eq!(project.probe("seen"), "A project.\n");
}

#[test]
fn modes_links_and_swaps_of_files_and_folders_land_as_they_are() {
    let project = doing(
        "chmod +x t/tool; ln -s ../README.md t/link; ln -s nowhere t/dangling
         rm t/file; mkdir t/file; echo x > t/file/inner
         rm -r t/folder; echo x > t/folder
         rm -r t/linked; ln -s file t/linked
         mkdir t/empty",
    );
    for path in ["tool", "file", "folder/inner", "linked/inner"] {
        project.write(&format!("t/{path}"), path);
    }
    lands_cleanly(project.commit("Files"));
    assert_eq!(
        listing(&project, "t"),
        "120000 t/dangling\n100644 t/file/inner\n100644 t/folder\n120000 t/link\n120000 t/linked\n100755 t/tool"
    );
}

#[test]
fn odd_file_names_land_unchanged() {
    let project = doing(
        r#"mkdir t; cd t; for name in ' a b ' -rf '*' ':(top)x' 'é' '"q"' "$(printf 'x\ny')"; do echo > "./$name"; done"#,
    );
    lands_cleanly(&project);
    assert_eq!(
        project.sh("git ls-tree -rz --name-only fleet/work t | tr '\\0' '|'"),
        "t/ a b |t/\"q\"|t/*|t/-rf|t/:(top)x|t/x\ny|t/é|"
    );
}

/// macOS refuses such names.
#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_lands_unchanged() {
    let project = doing(r#"mkdir t; echo > "t/$(printf 'caf\351')""#);
    lands_cleanly(&project);
    assert_eq!(listing(&project, "t"), r#"100644 "t/caf\351""#);
}

#[test]
fn an_edit_that_git_was_told_to_overlook_is_captured() {
    let project = doing(
        "git update-index --assume-unchanged README.md
         cp -p README.md $PROBE/old; echo 'B project.' > README.md; touch -r $PROBE/old README.md",
    );
    project.sh("git config core.ignoreStat true; git config status.showUntrackedFiles no");
    lands_cleanly(&project);
    assert_eq!(project.landed("README.md"), "B project.");
}

#[test]
fn the_files_land_whatever_the_agent_committed_or_staged() {
    let project = doing(
        "echo 1 > committed; git add .; git commit -qm one
         echo 2 > staged; git add staged; echo 3 > staged; git rm -q --cached README.md",
    );
    lands_cleanly(&project);
    let files = ["committed", "staged", "README.md"].map(|file| project.landed(file));
    assert_eq!(files, ["1", "3", "A project."]);
    assert_eq!(project.git("rev-list --count main..fleet/work"), "3");
}

#[test]
fn a_commit_that_the_agent_walked_away_from_is_in_a_ref() {
    let project = doing(
        "start=$(git rev-parse HEAD); echo forsaken > f; git add f; git commit -qm f
         git checkout -q $start; echo kept > g",
    );
    lands_cleanly(&project);
    assert_eq!(listing(&project, "f g"), "100644 g");
    assert!(project.is_saved("forsaken"));
}

#[test]
fn a_branch_that_the_agent_checked_out_is_let_go_of() {
    for branch in ["-b fleet/work", "-b topic", "--orphan topic"] {
        let project = doing(&format!("git checkout -q {branch}; echo A > a"));
        lands_cleanly(&project);
        assert_eq!(
            project
                .git("worktree list --porcelain")
                .matches("branch ")
                .count(),
            1
        );
    }
}

#[test]
fn a_half_done_rebase_is_not_left_for_the_next_task() {
    let project = doing(
        "echo mine > README.md; git commit -qam mine; ! git rebase theirs; echo settled > README.md",
    );
    project.sh("git checkout -qb theirs; echo theirs > README.md; git commit -qam theirs; git checkout -q main");
    project.edit("echo N", "! git rebase --abort && echo N");
    lands_cleanly(&project);
    assert_eq!(project.landed("README.md"), "settled");
    assert!(project.is_saved("mine"));
}

#[test]
fn a_lock_that_the_agents_git_left_does_not_block_its_retry() {
    let project = Project::new(
        r#"
        tasks:
          a:
            run: echo A > a; git add a; touch $(git rev-parse --git-dir)/index.lock; [ $FLEET_ATTEMPT = 2 ]
            owns: a
            retries: 1
        "#,
    );
    project.apply().exits(0);
}

#[test]
fn without_its_git_file_a_worktree_leads_to_no_repository_further_up() {
    for harm in ["rm .git", "rm .git; git init -q", "echo junk > .git"] {
        let project = doing(&format!("{harm}; echo A > a"));
        project.sh("git init -q ~");
        let look = || project.sh("find ~/.git -type f | sort");
        let before = look();
        lands_cleanly(&project);
        assert_eq!((project.landed("a"), look()), ("A".into(), before));
    }
}

/// Root may write anywhere, so this has teeth only for other users.
#[test]
fn read_only_and_unreadable_files_are_captured_and_cleared_away() {
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          a: { run: 'mkdir -p a/ro; echo one > a/ro/f; chmod 555 a/ro', owns: a/, branch: side-a }
          b: { run: 'mkdir -p b/no; echo two > b/no/f; chmod 0 b/no/f b/no', owns: b/, branch: side-b }
          c: { run: 'echo three > c; mkdir -p cache/x; chmod 555 cache', owns: c, branch: side-c }
        "#,
    );
    project.apply().exits(0);
    let files = ["side-a:a/ro/f", "side-b:b/no/f", "side-c:c"];
    assert_eq!(
        project.git(&format!("show {}", files.join(" "))),
        "one\ntwo\nthree"
    );
    project.fleet("clean").exits(0).says("Removed 1 worktree");
}

#[test]
fn a_nested_repository_fails_the_task_and_is_never_removed() {
    for name in ["vendor", "README.md"] {
        let project = doing(&format!(
            "rm -f {name}; git init -q {name}; cd {name}; echo precious > f; git add f; git commit -qm f"
        ));
        project.apply().exits(1).says("nested git repository");
        let worktree = project.at(project.task("a")["worktree"].as_str().unwrap());
        project.fleet("clean --all").exits(0).says("Kept");
        project.workflow("tasks:\n  b: { run: echo B > b, owns: b }");
        project.apply().exits(0);
        assert_eq!(worktree.read(&format!("{name}/f")), "precious\n");
    }
}

#[test]
fn a_file_that_git_refuses_stays_where_the_person_is_told_to_mend_it() {
    let project = Project::new(
        "tasks: { a: { run: 'test -e a || { echo A > a; echo abc > x.ps1; }', owns: [a, x.ps1] } }",
    );
    project.write(".gitattributes", "*.ps1 working-tree-encoding=UTF-16\n");
    let failed = project.commit("Encoding").apply().exits(1);
    let worktree = project.sh("echo ~/.local/state/fleet/worktrees/*/fleet-1");
    failed.says("x.ps1").says(&format!("files in `{worktree}`"));
    project.at(worktree).write("x.ps1", b"\xff\xfeA\0");
    project.apply().exits(0);
    assert_eq!(project.landed("x.ps1"), "A");
}

#[test]
fn a_new_file_that_git_ignores_is_not_dropped_in_silence() {
    let project = Project::new(
        r#"
        tasks:
          named: { run: 'echo x > gen.ts; echo x > other', owns: [gen.ts, other] }
          below: { run: 'mkdir src; echo x > src/gen.ts; echo x > src/ok.ts', owns: src/ }
        "#,
    );
    project.write(".gitignore", "gen.ts\n").commit("Ignore");
    project.apply().exits(1).says("src/gen.ts` would not land");
    assert_eq!(project.states(), "named=failed below=done");
}

#[test]
fn straying_into_the_checkout_or_the_stash_is_reported_and_left_alone() {
    let project = Project::new(
        r#"
        tasks:
          a: { brief: "do: git stash pop -q; echo oops > $PROBE/../repo/stray", owns: README.md }
        "#,
    );
    project.sh("echo stashed > README.md; git stash -q");
    (project.apply().exits(0))
        .says("your checkout (`stray`) changed")
        .says("the stash changed");
    assert_eq!(project.read("stray"), "oops\n");
    assert_eq!(project.landed("README.md"), "stashed");
    assert!(!project.brief("a").contains(project.root.to_str().unwrap()));
}
