//! Two clones that share a result branch, and are seldom both up to date.

use crate::harness::Project;
use crate::planning::{applied, clone};
use crate::rebuilding::commit_to_branch;

const WORKFLOW: &str = r#"
    tasks:
      a: { brief: "do: echo A > a.txt", owns: a.txt }
      b: { brief: "do: echo B > b.txt", owns: b.txt }
      c: { brief: "do: echo C > c.txt", owns: c.txt }
"#;

/// Runs the first `git` command that `advice` suggests after `lead`.
fn follow(project: &Project, advice: &str, lead: &str) {
    let (_, rest) = advice.split_once(lead).expect(advice);
    let (_, command) = rest.split_once("`git ").expect(advice);
    project.sh(&format!("git {}", command.split('`').next().unwrap()));
}

#[test]
fn a_base_that_has_not_been_pulled_takes_nothing_off_the_branch() {
    for (before, fetch) in [
        ("true", "fetch -q"),
        ("git commit -q --allow-empty -m Mine", "fetch -q"),
        ("true", "fetch -q origin fleet/work"),
        ("git pull -q; git reset -q --hard HEAD~", "fetch -q"),
    ] {
        let project = Project::new(WORKFLOW);
        let teammate = clone(&project, "");
        project.write("news", "news\n").commit("News");
        project.apply().exits(0);
        project.launches();
        teammate.sh(before);
        teammate.git(fetch);
        for command in ["plan", "apply --yes", "merge --yes"] {
            teammate.fleet(command).exits(2).says("`git pull`");
        }
        teammate.git("pull -q --no-rebase --no-edit");
        teammate.fleet("apply --yes --merge").exits(0);
        assert_eq!(teammate.sh("cat news a.txt"), "news\nA");
        assert_eq!(teammate.launches(), "");
    }
}

#[test]
fn what_a_forced_push_removed_from_the_base_leaves_the_branch_in_any_clone() {
    for has_seen_it in [true, false] {
        let project = Project::new(WORKFLOW);
        project.write("mistake", "").commit("Add a mistake");
        project.apply().exits(0);
        project.launches();
        let mut teammate = clone(&project, "");
        project.sh("git rm -q mistake; git commit -q --amend --allow-empty -m Amended");
        if has_seen_it {
            teammate.sh("git fetch -q; git reset -q --hard origin/main");
        } else {
            teammate = clone(&project, "");
            follow(&teammate, &teammate.apply().exits(2).stderr, "rewritten");
        }
        teammate.fleet("apply --yes --merge").exits(0);
        assert_eq!(teammate.git("ls-files mistake a.txt"), "a.txt");
        assert_eq!(teammate.launches(), "");
    }
}

#[test]
fn what_was_pushed_on_top_of_the_local_branch_is_not_paid_for_again_or_left_out() {
    const REBASE: &str =
        "git commit -q --allow-empty -m Move; git rebase -q main fleet/work; git switch -q main";
    for meanwhile in ["true", REBASE] {
        let project = Project::new(WORKFLOW);
        project.fleet("apply --yes a").exits(0);
        let teammate = clone(&project, "");
        teammate.fleet("apply --yes a").exits(0);
        project.sh(meanwhile);
        project.apply().exits(0);
        commit_to_branch(&project, "echo reviewed >> a.txt");
        project.launches();

        teammate.git("pull -q");
        teammate.fleet("plan --check").exits(0).says("is adopted");
        teammate.fleet("merge --yes").exits(0);
        assert_eq!(teammate.sh("cat a.txt b.txt"), "A\nreviewed\nB");
        teammate.apply().exits(0);
        assert_eq!(teammate.launches(), "");
    }
}

#[test]
fn a_local_branch_left_from_merged_work_gives_way_to_the_next_pushed_one() {
    let project = Project::new(WORKFLOW);
    let teammate = clone(&project, "");
    teammate.apply().exits(0);
    project.sh(
        "git fetch -q ../clone fleet/work; git merge -q --squash FETCH_HEAD; git commit -qm Squash",
    );
    project
        .edit("echo B", "echo Z")
        .commit("Edit")
        .apply()
        .exits(0);
    project.launches();

    teammate.git("pull -q");
    teammate.apply().exits(0);
    assert_eq!(
        (teammate.launches(), teammate.landed("b.txt")),
        (String::new(), "Z".into())
    );
}

#[test]
fn a_pushed_branch_that_this_clone_has_moved_on_from_stays_behind() {
    let teammate = clone(&applied(WORKFLOW), "");
    teammate.apply().exits(0);
    teammate.fleet("revert a b c").exits(0);
    assert_eq!(teammate.actions(), "a=run b=run c=run");
    teammate.fleet("apply --yes a").exits(0);
    teammate.fleet("plan").never_says("origin/");
    assert_eq!(teammate.actions(), "a=keep b=run c=run");
}

#[test]
fn branches_that_have_diverged_are_pointed_out_and_joined_with_no_agent() {
    let project = Project::new(WORKFLOW);
    let teammate = clone(&project, "");
    project.fleet("apply --yes a b").exits(0);
    teammate.fleet("apply --yes c").exits(0);
    project.launches();

    teammate.git("fetch -q");
    follow(&teammate, &teammate.fleet("plan").stderr, "the other lacks");
    assert_eq!(teammate.actions(), "a=keep b=keep c=restore");
    teammate.apply().exits(0).never_says("the other lacks");
    assert_eq!(teammate.launches(), "");
}

#[test]
fn pushed_work_from_another_base_is_refused_with_a_way_out_that_works() {
    let teammate = clone(&applied(WORKFLOW), "");
    teammate.git("switch -qc feature");
    teammate
        .commit("Feature")
        .apply()
        .exits(2)
        .says("--branch NAME")
        .never_says("-D");
    teammate.fleet("apply --yes --branch mine").exits(0);
}

#[test]
fn a_merge_says_when_it_leaves_out_what_was_pushed() {
    let project = applied(WORKFLOW);
    let teammate = clone(&project, "");
    teammate.edit("echo A", "echo Z").apply().exits(0);
    commit_to_branch(&project, "touch reviewed");
    teammate.git("fetch -q");
    teammate
        .fleet("merge --yes")
        .exits(0)
        .says("`origin/fleet/work` has other work");
}
