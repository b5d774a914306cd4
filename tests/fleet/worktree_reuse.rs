//! A worktree that has been used before holds what a new one would.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::harness::Project;

/// Few enough that files, links and folders often take each other's place.
const NAMES: [&str; 5] = ["a", "b", "c.txt", "[é] *", "-d"];
const MODES: [&str; 6] = ["644", "644", "644", "644", "755", "120000"];
const TEXTS: [&str; 5] = ["a", "..", "one\ntwo\n", "one\r\ntwo\n", "$Id$\n"];
const ATTRIBUTES: [&str; 4] = ["* eol=crlf", "*.txt filter=up", "* ident", "* -text"];

/// One line of a commit for `git fast-import`.
fn random_change(random: &mut Rng) -> String {
    let pick = |random: &mut Rng, from: &[&'static str]| from[random.usize(..from.len())];
    let depth = random.usize(..3);
    let mut path: Vec<&str> = (0..depth).map(|_| pick(random, &NAMES[..2])).collect();
    let (name, mode, text) = match random.usize(..8) {
        0 => (".gitattributes", "644", pick(random, &ATTRIBUTES)),
        _ => (
            pick(random, &NAMES),
            pick(random, &MODES),
            pick(random, &TEXTS),
        ),
    };
    path.push(name);
    let path = path.join("/");
    match random.usize(..4) {
        0 => format!("D {path}\n"),
        _ => format!("M {mode} inline {path}\ndata {}\n{text}\n", text.len()),
    }
}

fn contents(root: &Path) -> BTreeMap<PathBuf, String> {
    let walk = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    let describe = |entry: walkdir::DirEntry| {
        let (path, about) = (entry.path(), entry.metadata().unwrap());
        let content = if about.is_symlink() {
            format!("link to {:?}", fs::read_link(path).unwrap())
        } else if about.is_dir() {
            "folder".into()
        } else {
            let mode = about.permissions().mode() & 0o700;
            format!("{mode:o} {}", fs::read_to_string(path).unwrap())
        };
        (path.strip_prefix(root).unwrap().into(), content)
    };
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git");
    entries.map(Result::unwrap).map(describe).collect()
}

/// `FLEET_TEST_SEED` gives other trees.
#[test]
fn through_random_trees_it_equals_a_fresh_checkout() {
    const TREES: usize = 30;
    let seed = std::env::var("FLEET_TEST_SEED").map_or(2, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let (mut commits, mut workflow) = (String::new(), String::from("concurrency: 1\ntasks:\n"));
    for tree in 0..TREES {
        commits += "commit refs/heads/trees\ncommitter T <t@example.com> 0 +0000\ndata 0\n";
        for _ in 0..random.usize(1..5) {
            commits += &random_change(&mut random);
        }
        let at = format!("trees~{}", TREES - 1 - tree);
        let run = format!("cp -RP . $PROBE/seen-{tree}");
        writeln!(workflow, "  t{tree:02}: {{ at: '{at}', run: {run} }}").unwrap();
    }
    let project = Project::new(&workflow);
    project
        .write("../probe/commits", commits)
        .sh("git fast-import --quiet < $PROBE/commits
         git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'");
    project.apply().exits(0);
    assert_eq!(project.git("worktree list").lines().count(), 1 + 1);

    for tree in 0..TREES {
        let back = TREES - 1 - tree;
        project.git(&format!("worktree add -q ../fresh-{tree} trees~{back}"));
        assert_eq!(
            contents(&project.sandbox.join(format!("probe/seen-{tree}"))),
            contents(&project.sandbox.join(format!("fresh-{tree}"))),
            "tree {tree}"
        );
    }
}

#[test]
fn line_endings_that_a_task_did_away_with_do_not_land_with_the_next() {
    // Git is made to trust the file's time, as it does in any worktree older than a second.
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          age: { run: touch -t 200001010000 x.txt }
          a: { run: rm .gitattributes, owns: .gitattributes, needs: age }
          b: { run: echo two >> x.txt, owns: x.txt, needs: a }
        "#,
    );
    project
        .write(".gitattributes", "*.txt eol=crlf\n")
        .write("x.txt", "one\n");
    project.commit("Attributes").apply().exits(0);
    assert_eq!(project.landed("x.txt"), "one\ntwo");
}

#[test]
fn a_filter_that_is_installed_after_a_failure_applies_to_the_next_attempt() {
    let project = Project::new("tasks: { a: { run: grep ONE x.txt } }");
    project
        .write(".gitattributes", "*.txt filter=up\n")
        .write("x.txt", "one\n");
    project.commit("Filter").apply().exits(1);
    project.sh("git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'");
    project.apply().exits(0);
}

#[test]
fn files_that_a_new_rule_no_longer_ignores_are_not_the_next_tasks_work() {
    let project = Project::new(
        "tasks: { a: { run: mkdir logs; touch logs/a.log }, b: { run: echo B > b, owns: b } }",
    );
    project.write(".gitignore", "*.log\n").commit("Ignore");
    project.fleet("apply --yes a").exits(0);
    project.write("logs/.gitignore", "!*.log\n").commit("Keep");
    project.fleet("apply --yes b").exits(0);
}

/// The move makes the folder in the second of the last scan, and writes the index in a later one.
#[test]
fn a_file_in_a_folder_that_a_move_made_is_captured() {
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          first: { run: mkdir out; echo A > out/a, owns: out/a }
          earlier: { run: 'true', needs: first, at: main }
          second: { run: echo B > out/b, owns: out/b, needs: earlier }
        "#,
    );
    let ends_later = r#"[ -d "$GIT_WORK_TREE/out" ] || { $git "$@"; exec touch -t 203701010000 "$GIT_INDEX_FILE"; }"#;
    project.before_git("*read-tree*", ends_later);
    project.apply().exits(0);
    assert_eq!(project.landed("out/b"), "B");
}
