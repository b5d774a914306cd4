//! A repository as fleet 0.1.0 left it, with a task in every state, can be read and finished.
//!
//! `scripts/make-upgrade-fixture` made it, and has its workflow. It stands for what users have on
//! disk: when a test here fails, write a migration, and leave the fixture as it is.

use std::fs;
use std::process::Command;

use serde_json::Value;
use walkdir::WalkDir;

use crate::harness::{Project, Ran};

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fleet/fixtures/0.1.0.tar.gz"
);
const MADE_IN: &str = "/tmp/fleet-fixture";
const SECRET: &str = "not-a-real-token";

/// The fixture in a sandbox of its own. From here on, its agents and checks succeed.
fn left_by_the_release() -> Project {
    let project = Project::empty().with_env("DEPLOY_TOKEN", SECRET);
    let mut tar = Command::new("tar");
    Ran::of(tar.args(["-xzmof", FIXTURE, "-C"]).arg(&project.sandbox)).exits(0);

    // The database has paths too, of agents' conversations. Those are compared and never opened.
    let with_paths = [".git", "gitdir", "state-v1.json", "transcript.txt"];
    for file in WalkDir::new(&project.sandbox) {
        let file = file.unwrap();
        if file.file_type().is_file() && with_paths.iter().any(|it| file.file_name() == *it) {
            let text = fs::read_to_string(file.path()).unwrap();
            let here = project.sandbox.to_str().unwrap();
            fs::write(file.path(), text.replace(MADE_IN, here)).unwrap();
        }
    }
    project.program("opencode", include_str!("harness/metered"));
    project.signal("upgraded");
    project
}

fn json_lines(text: &str) -> Value {
    let parsed = text.lines().map(|line| line.parse::<Value>().unwrap());
    parsed.collect()
}

/// Lists where `now` has lost or changed something of `then`. Only added fields are let through.
fn differences(at: &str, then: &Value, now: Option<&Value>) -> Vec<String> {
    match (then, now) {
        (Value::Object(then), Some(Value::Object(now))) => then
            .iter()
            .flat_map(|(key, then)| differences(&format!("{at}.{key}"), then, now.get(key)))
            .collect(),
        (Value::Array(then), Some(Value::Array(now))) if then.len() == now.len() => {
            let pairs = then.iter().zip(now).enumerate();
            pairs
                .flat_map(|(index, (then, now))| {
                    let name = then["id"].as_str().map_or(index.to_string(), String::from);
                    differences(&format!("{at}[{name}]"), then, Some(now))
                })
                .collect()
        }
        (_, Some(now)) if now == then => Vec::new(),
        (_, Some(now)) => vec![format!("{at} was {then}, and is {now}")],
        (_, None) => vec![format!("{at} is gone")],
    }
}

/// Removes from an output of 0.1.0 what that release got wrong, so that it may be put right.
fn forget_mistakes(command: &str, output: &mut Value) {
    if let Some(task) = output.as_object_mut() {
        // It listed only the last of a task's checks.
        if command.starts_with("report --run") {
            task.shift_remove("checks");
        }
        // It gave no summary where it should have given a masked one.
        if task.get("id").is_some_and(|id| id == "secret")
            && task.get("summary").is_some_and(Value::is_null)
        {
            task.shift_remove("summary");
        }
    }
    let parts: Vec<&mut Value> = match output {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    for part in parts {
        forget_mistakes(command, part);
    }
}

#[test]
fn read_only_commands_give_all_that_the_release_gave() {
    let project = left_by_the_release();
    let refs = project.git("for-each-ref");
    let transcript = format!("\n{}", project.read("../transcript.txt"));
    let (mut count, mut faults) = (0, Vec::new());
    for entry in transcript.split("\n$ fleet ").skip(1) {
        let (command, printed) = entry.split_once('\n').unwrap();
        let mut then = json_lines(printed);
        forget_mistakes(command, &mut then);
        let now = project.fleet(command).exits(0).never_says(SECRET);
        let at = format!("`{command}`: ");
        faults.extend(differences(&at, &then, Some(&json_lines(&now.stdout))));
        count += 1;
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(count, 30);
    assert_eq!(project.git("for-each-ref"), refs);
    assert_eq!(project.launches(), "");
}

#[test]
fn people_are_shown_where_each_task_stands() {
    let project = left_by_the_release();
    assert_eq!(
        project.states(),
        "merged=done unmerged=done command=done scout=done item:one=done item:two=done \
         skipped=skipped own-branch=done secret=done approval=waiting out-of-rounds=waiting \
         question=waiting file=done conflict=waiting failed-check=failed failed-agent=failed \
         blocked-by-need=blocked blocked=blocked cancelled=cancelled interrupted=interrupted \
         killed-working=interrupted killed-verifying=interrupted pending=pending"
    );
    for (command, text) in [
        ("status", "clash/below"),
        ("plan", "Which colour?"),
        ("show out-of-rounds", "Too short."),
        ("report", "Copy, do not link."),
        ("report --run 2", "Sort the index."),
        ("logs killed-verifying", "Answered."),
        ("diff approval", "+approval"),
    ] {
        project.fleet(command).exits(0).says(text);
    }
}

fn answer_waiting_tasks(project: &Project) {
    for order in [
        "approve approval",
        "approve out-of-rounds",
        "steer question 'Make it blue.'",
        "steer conflict 'Put it elsewhere.'",
    ] {
        project.fleet(order).exits(0);
    }
}

/// Merges a workflow that has been run to its end, and checks that nothing of the old runs was lost.
fn assert_nothing_was_lost(project: &Project) {
    for (task, told) in [
        ("pending", "A steer that was recorded."),
        ("pending", &format!("The token is {SECRET}.")),
        ("pending", "Did two."),
        ("killed-working", "An order that was never taken."),
        ("question", "Make it blue."),
        ("conflict", "Put it elsewhere."),
    ] {
        let brief = project.brief(task);
        assert!(brief.contains(told), "`{task}` was told only:\n{brief}");
    }

    project.fleet("merge --yes").exits(0);
    let files = project.git("grep -e '' -- . :!fleet.* :!README.md :!.gitignore");
    insta::allow_duplicates! {
        insta::assert_snapshot!(files, @r"
        approval:approval
        blocked:blocked
        blocked-by-need:blocked-by-need
        cancelled:cancelled began
        cancelled:and ended
        clash:file
        command:command
        elsewhere:conflict
        failed-agent:tried
        failed-agent:tried
        failed-check:failed-check
        failed-check:failed-check
        index:unmerged
        interrupted:interrupted began
        interrupted:and ended
        item-one:one
        item-two:two
        killed-verifying:killed-verifying
        killed-working:killed-working began
        killed-working:and ended
        merged:merged
        out-of-rounds:out-of-rounds
        pending:pending
        question:asked
        question:answered
        unmerged:merged
        ");
    }
    assert_eq!(project.git("show topic:own-branch"), "own-branch");
    assert_eq!(project.git("status --porcelain"), "");

    // 0.1.0 spent $1.375, and the answer to the question costs $0.125.
    assert_eq!(project.fleet("status --json").json()["usage"]["usd"], 1.5);
    project.fleet("plan --check").exits(0);
    project.fleet("clean").exits(0);
    assert_eq!(project.git("worktree list").lines().count(), 1);
    project.git("fsck --strict");
}

#[test]
fn apply_resumes_what_was_stopped_and_what_waited_still_waits() {
    let project = left_by_the_release();
    project.apply().exits(3).never_says(SECRET);
    assert_eq!(
        project.launches(),
        "blocked blocked-by-need cancelled failed-agent interrupted killed-working pending"
    );
    for task in ["approval", "out-of-rounds", "question", "conflict"] {
        assert_eq!(project.task(task)["state"], "waiting", "{task}");
    }

    answer_waiting_tasks(&project);
    project.apply().exits(0);
    assert_eq!(project.launches(), "conflict question");
    assert_nothing_was_lost(&project);
}

#[test]
fn orders_can_be_given_before_any_new_run() {
    let project = left_by_the_release();
    answer_waiting_tasks(&project);
    project.apply().exits(0).never_says(SECRET);
    assert_eq!(
        project.launches(),
        "blocked blocked-by-need cancelled conflict failed-agent interrupted killed-working \
         pending question"
    );
    assert_nothing_was_lost(&project);
}

#[test]
fn clean_saves_the_edits_that_were_only_in_a_worktree() {
    let project = left_by_the_release();
    assert!(!project.is_saved("killed-working began"));
    project.fleet("clean --all").exits(0);
    assert_eq!(project.git("worktree list").lines().count(), 1);
    assert!(project.is_saved("killed-working began"));
}

#[test]
fn a_clone_knows_finished_work_from_the_lock_file_and_the_trailers() {
    let project = left_by_the_release();
    project.git("clone -q . ../clone");
    let actions = project.at(project.sandbox.join("clone")).actions();
    // `file` landed in the run that was killed, so no lock file lists it.
    for task in ["merged", "unmerged", "command", "own-branch", "file"] {
        let is_kept = actions.split(' ').any(|it| it == format!("{task}=keep"));
        assert!(is_kept, "`{task}` is not kept: {actions}");
    }
}
