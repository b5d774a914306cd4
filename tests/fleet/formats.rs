//! What fleet leaves in a repository, as released. Other clones and later versions read all of
//! this, so a change needs a new version of the format. The lock file and the database are pinned
//! by their own tests, and `upgrade` tests that what a release wrote can still be used.

use insta::assert_snapshot;
use regex::Regex;
use serde_json::{Value, json};

use crate::harness::Project;

const WORKFLOW: &str = r#"
    workspace: { copy: .env, discard: tmp/, setup: [{ run: "true", inputs: README.md }] }
    concurrency: 1
    tasks:
      a: { goal: Write a, brief: "do: echo A > a; echo Wrote it.", owns: a, ticket: T-1 }
      B:
        for_each: [x/y z]
        brief: "do: cat a > b"
        owns: b
        inputs: README.md
        needs: a
        verify: test -s b
"#;

fn applied() -> Project {
    let project = Project::new(WORKFLOW);
    project.write(".env", "A=b\n").apply().exits(0);
    project
}

fn without_commit_ids(text: &str) -> String {
    let id = Regex::new("[0-9a-f]{40}").unwrap();
    id.replace_all(text, "COMMIT").into_owned()
}

#[test]
fn trailers() {
    let project = applied();
    project.fleet("revert --yes B").exits(0);
    let log = project.git("log --reverse --format=%B main..fleet/work");
    assert_snapshot!(without_commit_ids(&log), @r"
    Write a

    Ticket: T-1
    Fleet-Workflow: work
    Fleet-File: fleet.yaml
    Fleet-Task: a
    Fleet-Key: 5ddbe941d7534963
    Fleet-Receipt: made=e75a0c3751cd05ae said=9c61c7fcd3df90f3
    Fleet-Base: COMMIT main
    Fleet-Format: 1

    do: cat a > b

    Fleet-Workflow: work
    Fleet-File: fleet.yaml
    Fleet-Task: B:x/y z
    Fleet-Key: 24efd6ad379b25bb
    Fleet-Receipt: checks=3895d044b9558c22 needs=a2cb8627703449c2 took=fefeac88cd5d5094 made=3d27baeda3e2ca54 said=e572dff82304700b
    Fleet-Base: COMMIT main
    Fleet-Format: 1

    Record the finished tasks of work

    Fleet-Workflow: work
    Fleet-File: fleet.yaml
    Fleet-Commit: lock
    Fleet-Base: COMMIT main
    Fleet-Format: 1

    Take B:x/y z off fleet/work

    Fleet-Workflow: work
    Fleet-File: fleet.yaml
    Fleet-Commit: rebuild
    Fleet-Retires: 3d27baeda3e2ca54 B:x/y z
    Fleet-Base: COMMIT main
    Fleet-Format: 1
    ");
}

#[test]
fn a_commit_from_a_newer_fleet_is_refused() {
    let project = applied();
    project.sh(
        "git switch -q fleet/work
         git log -1 --format=%B | sed 's/^Fleet-Format: 1/Fleet-Format: 2/' | git commit -q --amend -F -
         git switch -q main",
    );
    let refs = project.git("for-each-ref");
    for command in ["plan", "apply --yes", "merge --yes"] {
        project.fleet(command).exits(2).says("newer fleet");
    }
    assert_eq!(project.git("for-each-ref"), refs);
}

#[test]
fn refs() {
    let format = "--format='%(refname): %(subject), on %(parent)'";
    let refs = applied().git(&format!("for-each-ref {format} refs/fleet/"));
    let refs = Regex::new(r"/\d+:").unwrap().replace_all(&refs, "/N:");
    assert_snapshot!(without_commit_ids(&refs), @r"
    refs/fleet/v1/work/work/B_x_y_z+7c23d86c476092e6/N: Work on B:x/y z, on COMMIT
    refs/fleet/v1/work/work/a/N: Work on a, on COMMIT
    ");
}

#[test]
fn a_worktrees_record() {
    let project = applied();
    let path = ".git/fleet/pool/1/state-v1.json";
    let mut record: Value = without_commit_ids(&project.read(path)).parse().unwrap();
    for time in ["moved_at", "set_up_at"] {
        assert!(record[time]["secs_since_epoch"].is_u64(), "{time}");
    }
    assert!(record["holder"]["number"].take().is_i64());
    let released = json!({
        "root": null,
        "registered_as": "fleet-1",
        "head": "COMMIT",
        "tree": "COMMIT",
        "holder": { "workflow": "work", "task": "B:x/y z", "number": null },
        "writing": true,
        "kept": false,
        "set_aside": false,
        "holds_commits": false,
        "submodules": [],
        "copied": [b".env"],
        "discard": ["tmp/"],
        "setup": { "true": "d87185fb42f81626" },
    });
    for (key, value) in released.as_object().unwrap() {
        assert_eq!(record.get(key), Some(value), "{key}");
    }
    assert!(record["path"].as_str().unwrap().ends_with("/fleet-1"));
}

#[test]
fn a_worktree_from_a_newer_fleet_is_left_alone() {
    let project = applied();
    let worktree = "$HOME/.local/state/fleet/worktrees/*/fleet-1";
    project.sh(&format!(
        "cd .git/fleet/pool/1; mv state-v1.json state-v2.json; cd {worktree}; echo unsaved > a"
    ));
    project.fleet("apply --yes --force a").exits(0);
    project.fleet("clean").exits(0);
    assert_eq!(project.sh(&format!("cat {worktree}/a")), "unsaved");
}
