//! Repositories as people have them: their shapes, their settings and their hooks.

use std::io::Write;

use crate::harness::{Project, Ran};

const TWO_TASKS: &str = r#"
    tasks:
      a: { brief: "do: cat README.md > a; git status --porcelain > $PROBE/status", owns: a }
      b: { run: 'mkdir -p deep; cat a > deep/b', owns: deep/b, needs: a, verify: test -e deep/b }
"#;

/// Runs both tasks, which must find `readme`, and merges them.
fn works(project: &Project, readme: &str) {
    project
        .apply()
        .exits(0)
        .never_says("changed during the run");
    assert_eq!(project.landed("deep/b"), readme);
    assert_eq!(project.probe("status"), "?? a\n");
    project.fleet("merge --yes").exits(0);
    project.fleet("plan --check").exits(0);
    project.fleet("clean").exits(0).says("Removed 1 worktree");
    project.git("fsck --strict");
}

fn made_with(options: &str) -> Project {
    let project = Project::empty();
    project.git(&format!("init -b main {options}"));
    project.write("README.md", "A project.\n");
    project.workflow(TWO_TASKS).commit("Start");
    project
}

/// The major and minor version.
fn git_version() -> (u32, u32) {
    let version = Project::empty().git("version");
    let mut numbers = version.split([' ', '.']).flat_map(str::parse);
    (numbers.next().unwrap(), numbers.next().unwrap())
}

#[test]
fn tasks_start_at_the_head_that_fleet_is_run_from() {
    for (arrange, folder) in [
        ("git checkout -qb feature", "repo"),
        ("git checkout -q --detach", "repo"),
        ("git worktree add -q ../linked", "linked"),
        (
            "git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked",
            "linked",
        ),
        (
            "git clone -q --separate-git-dir ../apart . ../clone",
            "clone",
        ),
    ] {
        let project = Project::new(TWO_TASKS);
        project.sh(arrange);
        let checkout = project.at(project.sandbox.join(folder));
        checkout.write("README.md", "Unpushed.").write("sub/x", "");
        checkout.commit("More");
        works(&checkout.at(checkout.root.join("sub")), "Unpushed.");
    }
}

#[test]
fn a_repository_with_no_commit_is_told_to_make_one() {
    let project = Project::empty();
    project.workflow(TWO_TASKS);
    project.apply().exits(2).says("git init");
    project.git("init -q");
    project.apply().exits(2).says("no commit yet");
}

#[test]
fn sha256_repositories_work() {
    works(&made_with("--object-format=sha256"), "A project.");
}

#[test]
fn reftable_repositories_work_where_git_has_them() {
    if git_version() < (2, 45) {
        // Not `eprintln!`, whose output is hidden when a test passes.
        let notice = b"SKIPPED: the test of reftable repositories needs git 2.45\n";
        return std::io::stderr().write_all(notice).unwrap();
    }
    let project = made_with("--ref-format=reftable");
    project.git("checkout -qb fleet/work");
    project.fleet("apply --yes --base main").says("checked out");
    assert_eq!(project.launches(), "");
    project.git("checkout -q main");
    works(&project, "A project.");
    project.write("README.md", "Again.\n").commit("Again");
    project.fleet("apply --yes --force a").exits(0);
    project.git("revert --no-commit HEAD");
    project
        .fleet("merge --yes")
        .exits(2)
        .says("git revert --abort");
}

#[test]
fn sparse_shallow_and_partial_clones_give_tasks_every_file() {
    for options in [
        "--sparse",
        "--depth=1",
        "--filter=tree:0",
        "--sparse --filter=blob:none",
    ] {
        let origin = Project::new(TWO_TASKS);
        origin.edit("cat README.md", "cat far/away");
        origin.write("far/away", "Far away.").commit("More");
        origin.git("config uploadpack.allowFilter true");
        origin.sh(&format!("git clone -q {options} file://$PWD ../clone"));
        let clone = origin.at(origin.sandbox.join("clone"));
        works(&clone, "Far away.");
        assert_eq!(clone.root.join("far").exists(), !options.contains("sparse"));
    }
}

#[test]
fn folders_may_have_spaces_accents_and_quotes() {
    let project = Project::new(TWO_TASKS);
    let (root, state) = (
        project.sandbox.join("mon café; 100% \"l'un\"?"),
        project.sandbox.join("état d'un"),
    );
    std::fs::rename(&project.root, &root).unwrap();
    let project = project
        .at(root)
        .with_env("XDG_STATE_HOME", state.to_str().unwrap());
    works(&project, "A project.");
}

/// macOS refuses such names.
#[cfg(target_os = "linux")]
#[test]
fn the_checkouts_path_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let project = Project::new(TWO_TASKS);
    let root = project
        .sandbox
        .join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::rename(&project.root, &root).unwrap();
    works(&project.at(root), "A project.");
}

#[test]
fn no_hook_runs_and_no_setting_or_variable_gets_in_the_way() {
    let project = Project::new(TWO_TASKS);
    project.sh(
        r#"for hook in pre-commit commit-msg post-checkout post-merge reference-transaction; do
               printf '#!/bin/sh\necho $0 >> $PROBE/hooks; exit 1\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook
           done
           for setting in color.ui=always core.splitIndex=true diff.noprefix=true feature.manyFiles=true \
               log.showSignature=true merge.ff=false core.logAllRefUpdates=false status.branch=true
           do git config ${setting%=*} ${setting#*=}; done"#,
    );
    let project =
        (project.with_env("GIT_OPTIONAL_LOCKS", "0")).with_env("GIT_ICASE_PATHSPECS", "1");
    let mut apply = project.fleet_command("apply --yes");
    apply.env("GIT_TRACE", "1");
    Ran::of(
        apply
            .env("GIT_INDEX_FILE", ".git/index")
            .env("GIT_DIR", ".git"),
    )
    .exits(0);
    project.fleet("merge --yes").exits(0);
    assert_eq!(project.read("deep/b"), "A project.\n");
    assert_eq!(project.probe("hooks"), "");
}

#[test]
fn a_branchs_merge_options_do_not_keep_the_work_out() {
    let project = Project::new(TWO_TASKS);
    project.git("config branch.main.mergeOptions '--no-ff --no-commit --strategy=ours'");
    project.apply().exits(0);
    project.fleet("merge --yes").exits(0);
    assert_eq!(project.git("diff --name-only HEAD fleet/work"), "");
}

#[test]
fn a_missing_identity_or_a_broken_signer_is_found_before_an_agent_is_paid() {
    for (harm, said) in [
        (
            "rm ~/.gitconfig; git config user.useConfigOnly true",
            "user.email",
        ),
        (
            "git config commit.gpgsign true; git config gpg.program false",
            "sign",
        ),
    ] {
        let project = Project::new(TWO_TASKS);
        project.sh(harm);
        project.apply().exits(2).says(said);
        assert_eq!(project.launches(), "");
    }
}

#[test]
fn work_is_saved_when_committing_breaks_during_the_run() {
    for harm in [
        "git config --global --remove-section user; git config --global user.useConfigOnly true",
        "git config --global gpg.program false",
    ] {
        let project = Project::new(TWO_TASKS);
        let signer =
            "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed";
        project.program("gpg", signer);
        project.sh("git config commit.gpgsign true; cp ~/.gitconfig ~/sound");
        project.edit("cat README.md > a", &format!("echo precious > a; {harm}"));
        project.apply().exits(3);
        assert!(project.is_saved("precious"), "{harm}");

        project.sh("mv ~/sound ~/.gitconfig");
        project.apply().exits(0);
        assert_eq!(project.launches(), "a");
    }
}

#[test]
fn filters_apply_on_the_way_out_and_on_the_way_in() {
    let project =
        Project::new("tasks:\n  a: { run: 'cp x.up $PROBE/seen; echo NEW > y.up', owns: y.up }");
    project.sh("git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'");
    project
        .write(".gitattributes", "*.up filter=up\n")
        .write("x.up", "OLD\n");
    project.commit("Filter").apply().exits(0);
    assert_eq!(
        (project.probe("seen"), project.landed("y.up")),
        ("OLD\n".into(), "new".into())
    );
}

#[test]
fn a_failing_checkout_filter_stops_the_task_and_deletes_nothing() {
    let project = Project::new(TWO_TASKS);
    project.sh(
        "git config filter.f.clean cat; git config filter.f.required true
         git config filter.f.smudge 'test ! -e $PROBE/broken && cat'",
    );
    project.write(".gitattributes", "*.f filter=f\n");
    // In a new worktree, and then in one that is moved.
    for content in ["one", "two"] {
        project.write("x.f", content).commit("Filtered");
        project.signal("broken");
        project
            .fleet("apply --yes --force a")
            .exits(1)
            .says("filter");
        assert_eq!(project.launches(), "");

        project.sh("rm $PROBE/broken");
        project.apply().exits(0);
        assert_eq!(
            (project.landed("x.f"), project.launches()),
            (content.into(), "a".into())
        );
    }
}

#[test]
fn line_endings_are_converted_as_git_would() {
    let project = Project::new(
        r#"tasks: { a: { run: 'cp README.md $PROBE/seen; printf "a\r\nb\n" > a', owns: a } }"#,
    );
    project.sh("git config core.autocrlf true; git config core.safecrlf true");
    project.apply().exits(0);
    assert_eq!(
        (project.probe("seen"), project.landed("a")),
        ("A project.\r\n".into(), "a\nb".into())
    );
}

#[test]
fn a_file_that_was_committed_against_its_attributes_is_no_tasks_change() {
    let project = Project::new(TWO_TASKS);
    project.write("mixed.bat", "one\r\ntwo\n");
    project.write("dos.txt", "one\r\n").commit("DOS");
    project.write(".gitattributes", "*.txt text\n*.bat eol=crlf\n");
    project.sh("git add .gitattributes; git commit -qm Attributes");
    project.apply().exits(0);
    assert_eq!(
        project.git("diff --name-only main fleet/work"),
        "a\ndeep/b\nfleet.lock"
    );
}

#[test]
fn trees_that_git_checks_out_and_would_no_longer_write_take_work() {
    let project = Project::new("tasks: { a: { run: echo A > a, owns: a } }");
    project.sh(r#"ln -s README.md .mailmap; git add .mailmap
           tree=$(git ls-tree $(git write-tree) | sed 's/^100644/100664/' | git mktree)
           git reset -q --hard $(git commit-tree -p HEAD -m Old $tree)"#);
    project.apply().exits(0);
    assert_eq!(project.task("a")["files"], serde_json::json!(["a"]));
    project.fleet("merge --yes").exits(0);
}

#[test]
fn a_conflict_in_a_binary_file_is_left_to_the_person_as_a_merge() {
    let project = Project::new(r"tasks: { a: { run: printf '\0a' > logo, owns: logo } }");
    project.write("logo", "\0").commit("Add a logo");
    project.apply().exits(0);
    project.write("logo", "\0b").commit("Change the logo");
    project.fleet("merge --yes").exits(3).says("`logo`");
    project.git("merge --abort");
}

#[test]
fn work_never_follows_a_rename_to_a_path_that_is_not_its_own() {
    let project = Project::new("tasks: { a: { run: echo more >> README.md, owns: README.md } }");
    project.apply().exits(0);
    project.git("mv README.md OTHER.md");
    project
        .commit("Rename")
        .apply()
        .exits(3)
        .says("`README.md`");
}

#[test]
fn a_diff_that_is_passed_on_does_not_depend_on_how_ids_are_shortened() {
    let project = Project::new(
        "tasks:\n  a: { run: echo A > a, owns: a }\n  b: { brief: 'Read {{ needs.a.diff }}', needs: a }",
    );
    project.git("config core.abbrev 20");
    project.apply().exits(0);
    assert!(
        project
            .brief("b")
            .contains("index 000000000000..f70f10e4db19\n")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn worktrees_tell_case_apart_even_if_the_checkout_is_said_not_to() {
    let project = Project::new("tasks: { a: { run: mv README.md readme.md, owns: '*.md' } }");
    project.git("config core.ignoreCase true");
    project.apply().exits(0);
    assert_eq!(project.landed("readme.md"), "A project.");
}

#[test]
fn a_script_lands_executable_even_if_the_checkout_is_said_to_have_no_modes() {
    let project =
        Project::new("tasks: { a: { run: echo true > s; chmod +x s, owns: s, verify: ./s } }");
    project.git("config core.fileMode false");
    project.apply().exits(0);
    assert!(project.git("ls-tree fleet/work s").starts_with("100755"));
    project.fleet("merge --yes").exits(0);
}

#[test]
fn nothing_lands_on_a_branch_that_a_rebase_will_update() {
    let project = Project::new(TWO_TASKS);
    project.apply().exits(0);
    project.sh(
        "git switch -qc top fleet/work; touch more; git add more; git commit -qm More
         ! git rebase -qf --update-refs --exec false main",
    );
    let apply = project.fleet("apply --yes --base main --force a");
    apply.says("being rebased");
}

/// This shows most with `TMPDIR` on a file system that ignores case.
#[test]
fn a_rename_that_changes_only_case_is_merged() {
    let project = Project::new(TWO_TASKS);
    project.apply().exits(0);
    project.sh(
        "git switch -q fleet/work; git mv README.md readme.md; git commit -qm Rename
         git switch -q main",
    );
    project.fleet("merge --yes").exits(0);
    assert_eq!(project.sh("ls | grep -i readme"), "readme.md");
}
