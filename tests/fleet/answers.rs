//! What an agent's last message can say, and output that is not as it should be.

use serde_json::json;

use crate::harness::Project;

#[test]
fn a_question_waits_for_steer_to_answer_it() {
    let project = Project::new(
        r#"
        tasks:
          a:
            brief: "do: if grep -qx Tabs $FLEET_BRIEF_FILE; then echo A > a.txt; else echo 'QUESTION: which?'; fi"
            owns: a.txt
            retries: 0
          b: { needs: a, run: "true" }
        "#,
    );
    project
        .apply()
        .exits(3)
        .says("which?")
        .says("fleet steer a");
    assert_eq!(project.states(), "a=waiting b=pending");
    project.apply().exits(3);
    assert_eq!(project.launches(), "a");

    project
        .fleet("approve a")
        .exits(2)
        .says("waits for an answer");
    project.fleet("steer a Tabs").exits(0);
    project.apply().exits(0);
    assert_eq!(project.landed("a.txt"), "A");
}

#[test]
fn a_blocked_agent_is_not_retried_and_is_reminded_next_time() {
    let project = Project::new(
        r#"
        tasks:
          a: { brief: "do: echo \"BLOCKED: port $((5000 + 432)) is closed\"", retries: 3 }
          b: { needs: a, run: "true" }
        "#,
    );
    project.apply().exits(1).says("port 5432 is closed");
    assert_eq!(project.states(), "a=blocked b=blocked");
    assert_eq!(project.launches(), "a");
    project.apply().exits(1);
    assert!(project.brief("a").contains("port 5432 is closed"));
}

#[test]
fn no_change_needs_a_reason_and_passing_checks() {
    let project = Project::new(
        r#"
        defaults: { retries: 0 }
        tasks:
          reasoned: { brief: "do: echo 'NO-CHANGE: it is done'", owns: a.txt, verify: "true" }
          bare: { brief: "do: echo NO-CHANGE:", owns: b.txt }
          wrong: { brief: "do: echo 'NO-CHANGE: it is done'", owns: c.txt, verify: "false" }
        "#,
    );
    project.apply().exits(1);
    assert_eq!(project.states(), "reasoned=done bare=failed wrong=failed");
}

#[test]
fn decisions_reach_later_attempts_and_follow_ups_are_listed_at_the_end() {
    let project = Project::new(
        r#"
        tasks:
          a:
            brief: |
              do: echo $FLEET_ATTEMPT > a.txt
              do: echo "DECISION: choice $FLEET_ATTEMPT"; echo 'FOLLOW-UP: add a test'
            owns: a.txt
            verify: grep -q 3 a.txt
        "#,
    );
    project.apply().exits(1);
    project
        .apply()
        .exits(0)
        .says("Follow-ups\n  a: add a test\n");
    assert!(project.brief("a").contains("- choice 1\n- choice 2\n"));
    let task = project.task("a");
    assert_eq!(
        task["decisions"],
        json!(["choice 1", "choice 2", "choice 3"])
    );
    assert_eq!(task["follow_ups"], json!(["add a test"]));
    let shown = project.fleet("show a --json").json();
    assert!(shown["notes"]["decisions"][0]["time"].is_string());
    project.fleet("show a").says("choice 1").says("a.txt");
}

#[test]
fn each_clis_recorded_stream_lands_with_exact_usage_whatever_else_is_in_it() {
    let clis = ["claude", "copilot", "codex", "gemini", "opencode"];
    let agents = clis
        .map(|cli| format!("{cli}: {{ cli: {cli} }}"))
        .join(", ");
    let tasks = clis.map(|cli| format!("{cli}: {{ agent: {cli}, goal: Edit, owns: {cli} }}"));
    let project = Project::new(&format!(
        "agents: {{ {agents} }}\ntasks: {{ {} }}",
        tasks.join(", ")
    ));
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/src/agent/tests/recorded");
    for cli in clis {
        let player = include_str!("../../src/agent/tests/player.sh");
        let script =
            format!("#!/bin/sh\ntouch {cli}\nRECORDING='{recorded}/{cli}/edit.txt'\n{player}");
        project.program(cli, &script);
    }
    project
        .apply()
        .exits(0)
        .says("more that some agents do not report");
    assert_eq!(project.landed_tasks().len(), 5);
    for cli in clis {
        let task = project.task(cli);
        assert_eq!(task["summary"], "Added a rate limit: 429.");
        assert_eq!(
            (&task["attempts"], &task["usage"]["input_tokens"]),
            (&json!(1), &json!(3000))
        );
        project.fleet(&format!("logs {cli}")).says("Not JSON");
    }
}

#[test]
fn a_cut_off_event_gives_unknown_usage() {
    let project =
        Project::new("agents: {}\ntasks: { a: { brief: 'do: say Done; spend 1 | head -c 70' } }");
    project.program("opencode", include_str!("harness/metered"));
    project.apply().exits(0);
    let task = project.task("a");
    assert_eq!(task["summary"], "Done");
    assert_eq!(
        task["usage"],
        json!({ "input_tokens": null, "output_tokens": null, "usd": null })
    );
}

#[test]
fn a_huge_line_is_logged_whole() {
    let project = Project::new(
        r#"tasks: { a: { brief: "do: yes xxxxxxxxxx | head -n 500000 | tr -d '\\n' >&2; echo Done" } }"#,
    );
    let ran = project.apply().exits(0);
    assert!(ran.stdout.len() + ran.stderr.len() < 5000);
    let logged = project.fleet("logs a").exits(0).stdout;
    assert_eq!(
        logged.bytes().filter(|&byte| byte == b'x').count(),
        5_000_000
    );
}

#[test]
fn memory_does_not_grow_with_what_an_agent_prints() {
    let project = Project::new(
        r#"
        agents: { plain: { command: [stub] }, streaming: { cli: opencode } }
        defaults:
          locks: one-at-a-time
          brief: |
            do: ps -o rss= -p $PPID > $PROBE/{{ task.id }}
            do: yes "$(printf %0999d 0)" | head -c 50000000; yes "$(printf %0999d 0)" | tr -d '\n' | head -c 100000000
            do: ps -o rss= -p $PPID >> $PROBE/{{ task.id }}; ps -o comm= -p $PPID > $PROBE/measured; printf '\n'; say Done || true
        tasks: { plain: { agent: plain }, streaming: { agent: streaming } }
        "#,
    );
    project.program("opencode", include_str!("harness/metered"));
    project.apply().exits(0);
    assert!(project.probe("measured").contains("fleet"));
    for task in ["plain", "streaming"] {
        let sizes = project.probe(task);
        let kilobytes: Vec<i64> = sizes.lines().map(|it| it.trim().parse().unwrap()).collect();
        assert!(kilobytes[1] - kilobytes[0] < 40_000, "{task}: {sizes}");
    }
}

#[test]
fn of_an_answer_too_long_to_keep_only_the_end_is_stored() {
    let project = Project::new("tasks: { a: { brief: 'do: seq 400000; echo DECISION: stop' } }");
    project.apply().exits(0);
    let task = project.task("a");
    let summary = task["summary"].as_str().unwrap();
    assert!(summary.starts_with("[earlier output is in the log]\n39") && summary.len() < 66_000);
    assert_eq!(task["decisions"], json!(["stop"]));
}

#[test]
fn broken_text_and_escapes_are_shown_and_never_obeyed() {
    let project = Project::new(
        r#"
        tasks:
          a:
            brief: |
              do: printf 'DECISION: caf\351 \033]0;title\007\033[2Jend\n' | tee /dev/stderr
            verify: printf '\033[2J'; false
            retries: 0
        "#,
    )
    .with_env("CLICOLOR_FORCE", "1");
    for command in ["apply --yes", "status", "show a", "logs", "status --json"] {
        let ran = project
            .fleet(command)
            .never_says("\x1b[2J")
            .never_says("\x1b]")
            .never_says("\x07");
        assert!(
            command == "status" || ran.to_string().contains("caf\u{fffd}"),
            "{ran}"
        );
    }
}

#[test]
fn agents_start_when_fleet_itself_runs_inside_one() {
    let project = Project::new(
        "agents: {}\ntasks: { a: { brief: 'do: test -z \"$CLAUDECODE\" && say Done' } }",
    )
    .with_env("CLAUDECODE", "1");
    project.program("opencode", include_str!("harness/metered"));
    project.apply().exits(0);
    assert_eq!(project.launches(), "a");
}

#[test]
fn a_reader_whose_cli_ends_without_a_word_has_not_answered() {
    let project = Project::new(
        "agents: { general-purpose: { cli: opencode } }\ntasks:\n  look: { brief: 'do: tool' }",
    );
    project.program("opencode", include_str!("harness/metered"));
    project.apply().exits(1).says("ended without an answer");
    assert_eq!(project.launches(), "look look");
}
