//! `fleet report`: the work as it stands, and earlier runs as they went.

use insta::assert_snapshot;
use regex::Regex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Project, wait_until};

const CHAIN: &str = r#"
    tasks:
      types:
        brief: "do: echo first > types.txt; echo 'Typed the models.'; echo 'DECISION: ids stay `string`'"
        owns: types.txt
        verify: test -s types.txt
      lint: { run: "true" }
      api:
        needs: [types, lint]
        brief: "do: echo api > api.txt; echo 'FOLLOW-UP: drop the v1 routes'"
        owns: api.txt
        verify: test -e "$PROBE/mended"
        retries: 0
"#;

/// What an agent says, its file's name, and its item all try to be more than text.
pub const HOSTILE: &str = r#"
    tasks:
      a:
        for_each: ["x|`y` <img src=x> @octocat"]
        brief: "do: cat said; cp said '<u>.txt'"
        owns: "*.txt"
"#;
pub const SAID: &str = "DECISION: ask @octocat, fixes #1, see ![x](http://example.com/x.png) <b>now</b>\n\
    ```\n# Owned\n</pre><script>alert(1)</script>\x1b[2J\n";

/// With times and commits made the same in every run.
fn steady(text: &str) -> String {
    let figures = Regex::new(r"\b(\d+\.\ds|\d+s|\d+m\d\ds)\b").unwrap();
    let commits = Regex::new(r" in [0-9a-f]{7,}").unwrap();
    let text = figures.replace_all(text, "TIME");
    commits.replace_all(&text, " in COMMIT").into()
}

fn page(project: &Project, arguments: &str) -> String {
    let ran = project.fleet(&format!("report --html ../probe/page {arguments}"));
    assert_eq!(ran.exits(0).stdout, "");
    project.probe("page")
}

fn task<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut tasks = report["tasks"].as_array().unwrap().iter();
    tasks.find(|task| task["id"] == id).unwrap()
}

#[test]
fn markdown_covers_the_results_of_every_run_that_made_them() {
    let project = Project::new(&CHAIN.replace(r#"run: "true""#, "run: 'true', needs: types"));
    project.apply().exits(1);
    let failed = project.fleet("report").exits(0).stdout;
    assert_snapshot!("failed", steady(&failed));

    project.signal("mended");
    project.apply().exits(0);
    let done = project.fleet("report").exits(0).says("over 2 runs");
    done.says("Typed the models.").never_says("Not finished");
}

#[test]
fn an_earlier_run_shows_what_happened_then() {
    let project = Project::new(CHAIN);
    project.apply().exits(1);
    project.signal("mended");
    project
        .edit("first", "second")
        .edit("Typed the", "Retyped the");
    project.edit("lint", "style").apply().exits(0);

    let runs = project.fleet("report --list --json").exits(0).json();
    assert_eq!(runs["runs"][0]["outcome"], "failed");
    assert_eq!(runs["runs"][1]["number"], 2);
    project.fleet("report --list").says("Failed").says("Done");

    let first = project.fleet("report --run 1 --json").exits(0).json();
    assert_eq!(first["needs"]["api"], json!(["types", "lint"]));
    assert_eq!(task(&first, "api")["state"], "failed");
    assert_eq!(task(&first, "api")["checks"][0]["passed"], false);
    assert_eq!(
        task(&first, "types")["decisions"],
        json!(["ids stay `string`"])
    );

    let (then, now) = (page(&project, "--run 1"), page(&project, ""));
    for text in [
        "<h2>Not finished",
        "+first",
        "echo first",
        "Typed the models.",
    ] {
        assert!(then.contains(text) && !now.contains(text), "{text}");
    }
    assert!(then.contains("+api") && now.contains("+second"));
    project
        .fleet("report --run 3")
        .exits(2)
        .says("the last is run 2");
}

#[test]
fn the_critical_path_goes_through_the_need_that_ended_last() {
    let project = Project::new(
        r#"
        tasks:
          quick: { run: "true" }
          cue: { needs: quick, brief: "do: signal cued" }
          slow: { for_each: [one], brief: "do: wait_for cued" }
          last: { needs: [quick, slow], run: "true" }
          end: { needs: [last], brief: "do: wait_for over" }
        "#,
    );
    let running = project.start("apply --yes");
    wait_until("cue", || project.task("cue")["state"] == "done");
    project.signal("over");
    running.wait().exits(0);
    let report = project.fleet("report --json").exits(0).json();
    assert_eq!(report["critical_path"], json!(["slow:one", "last", "end"]));
    assert_eq!(page(&project, "").matches("edge critical").count(), 2);
}

#[test]
fn a_live_run_and_a_killed_one_are_called_so() {
    let project = Project::new("tasks: { a: { brief: 'do: signal up; wait_for never' } }");
    let running = project.start("apply --yes");
    project.wait_for("up");
    project
        .fleet("report --run 1")
        .says(": running")
        .says("1 running");
    running.stop(Signal::KILL);
    project
        .fleet("report --run 1")
        .says(": killed")
        .says("1 interrupted");
}

#[test]
fn an_optional_failure_leaves_the_work_done() {
    let project = Project::new("tasks: { a: { run: 'false', optional: true } }");
    project.apply().exits(0).says("optional: ");
    project
        .fleet("report")
        .says("`work`: done")
        .says("(failed, optional)");
}

#[test]
fn before_any_run_it_says_so() {
    let project = Project::new(CHAIN);
    project.fleet("report").exits(0).says("3 pending");
    assert!(!page(&project, "").contains("<h2>Timeline"));
    project.fleet("report --run 1").exits(2).says("fleet apply");
    project
        .fleet("report --html no/such/file")
        .exits(2)
        .says("no/such/file");
}

#[test]
fn agents_and_items_cannot_write_markdown_or_html() {
    let project = Project::new(HOSTILE);
    project.write("said", SAID).commit("Add what it says");
    project.apply().exits(0).never_says("\x1b");
    assert_snapshot!(steady(&project.fleet("report").exits(0).stdout));

    let page = page(&project, "");
    assert!(page.contains("+&lt;/pre&gt;&lt;script&gt;alert(1)&lt;/script&gt;␛[2J"));
    for markup in [
        "<script", "<img", "<u>", "<b>now", "\x1b", "url(", "<link", "href=\"h",
    ] {
        assert!(!page.contains(markup), "the page has `{markup}`");
    }
}

#[test]
fn a_secret_is_masked_before_escaping_could_hide_it() {
    let project = Project::new(
        r#"tasks: { a: { brief: "do: echo \"DECISION: use $API_KEY\"; cp held a.txt", owns: a.txt } }"#,
    );
    let secret = "s3cret <&> @value";
    project.write("held", secret).commit("Add a file");
    project.apply().exits(0);
    let project = project.with_env("API_KEY", secret);
    assert!(!page(&project, "--run 1").contains("s3cret"));

    project.edit("cp held", "cp README.md").apply().exits(0);
    for arguments in ["", "--run 2", "--json"] {
        let ran = project.fleet(&format!("report {arguments}")).exits(0);
        ran.says("use ").never_says("s3cret");
    }
    assert!(!page(&project, "").contains("s3cret"));
}

#[test]
fn markdown_stays_within_what_a_pull_request_takes() {
    let items = format!("{:?}", (0..60).collect::<Vec<_>>());
    let project = Project::new(&format!(
        "tasks: {{ a: {{ for_each: {items}, batch: 60, brief: 'do: seq 1000' }} }}"
    ));
    project.apply().exits(0);
    let text = project
        .fleet("report")
        .says("| `a` | 60 done |")
        .says("more, which")
        .stdout;
    assert!(text.len() < 65_536);
    assert_eq!(
        text.matches("```text\n").count(),
        text.matches("\n```\n").count()
    );
}
