//! Rate limits, quotas, logins, budgets, time limits, and how many of an agent run at once.

use serde_json::{Value, json};

use crate::harness::{Project, wait_until};

/// A project whose agents are the stub, with `spend`, `say` and `tool` besides.
fn metered(workflow: &str) -> Project {
    let project = Project::new(&format!("agents: {{}}\n{workflow}"));
    project.program("opencode", include_str!("harness/metered"));
    project
}

fn seconds(event: &Value) -> f64 {
    let time: jiff::Timestamp = event["time"].as_str().unwrap().parse().unwrap();
    time.as_duration().as_secs_f64()
}

#[test]
fn a_rate_limit_holds_back_the_other_launches_and_costs_no_retry() {
    let project = Project::new(
        r#"
        concurrency: 1
        defaults: { retries: 0 }
        tasks:
          a:
            brief: |
              do: echo >> $PROBE/tries
              do: [ $(wc -l < $PROBE/tries) -gt 2 ] || { echo 'HTTP 429, retry in 400ms' >&2; exit 1; }
              do: echo A > a.txt
            owns: a.txt
          b: { brief: "do: echo 'HTTP 429 Too Many Requests' | tee b.txt /dev/stderr", owns: b.txt }
          c: { run: "true" }
        "#,
    );
    let ran = project.fleet("apply --yes --json").exits(0);
    assert_eq!(project.launches(), "a a a b");
    assert_eq!(project.task("a")["attempts"], 1);

    let (limits, mut launches) = (ran.events("requeued"), ran.events("started"));
    launches.retain(|launch| launch["task"] != "c");
    assert_eq!(limits.len(), 2);
    for limit in limits.iter().map(seconds) {
        let too_soon = |launch: &Value| (limit..limit + 0.35).contains(&seconds(launch));
        assert!(!launches.iter().any(too_soon), "{ran}");
    }
}

#[test]
fn while_a_cli_is_rate_limited_status_says_so_and_commands_go_on() {
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          a: { brief: "do: echo 'retry in 10m' >&2; exit 75" }
          b: { brief: "do: true" }
          c: { run: "true" }
        "#,
    );
    let run = project.start("apply --yes");
    wait_until("c to finish", || project.task("c")["state"] == "done");
    wait_until("b to be held back", || {
        project.task("b")["waits"] == "`stub` is rate limited"
    });
    project.fleet("cancel").exits(0);
    run.wait().exits(130);
    assert_eq!(project.launches(), "a");
}

#[test]
fn a_limit_that_never_passes_pauses_the_run() {
    let project =
        Project::new(r#"tasks: { a: { brief: "do: echo 'retry in 1ms' >&2; exit 75" } }"#);
    project
        .apply()
        .exits(3)
        .says("its rate limit does not pass");
}

#[test]
fn a_spent_quota_or_a_lost_login_pauses_and_apply_runs_only_the_rest() {
    for (error, said) in [
        ("insufficient_quota", "`stub` has no quota left"),
        ("401 Unauthorized", "`stub` is not logged in"),
    ] {
        let project = Project::new(&format!(
            r#"
            concurrency: 1
            tasks:
              a: {{ brief: "do: echo A > a.txt", owns: a.txt }}
              b:
                needs: a
                brief: "do: echo B >> b.txt; [ -e $PROBE/mended ] || {{ echo {error} >&2; exit 1; }}"
                owns: b.txt
                retries: 0
              c: {{ needs: a, brief: "do: true" }}
            "#
        ));
        project.apply().exits(3).says(said);
        assert_eq!(project.launches(), "a b");
        project.fleet("status").exits(0).says(said);

        project.signal("mended");
        project.apply().exits(0);
        assert_eq!(project.launches(), "b c");
        assert_eq!(project.landed("b.txt"), "B\nB");
    }
}

#[test]
fn the_estimate_is_what_the_work_to_be_done_again_cost_before() {
    let project = metered(
        r#"tasks:
  a: { brief: "do: spend 0.25; say Done", verify: "true" }
  b: { brief: "do: spend 2; say Done", verify: "test 1" }"#,
    );
    let estimate = |command| project.fleet(command).json()["estimate"].clone();
    assert_eq!(
        estimate("plan --json"),
        json!({ "millis": null, "usd": null })
    );
    project.apply().exits(0);
    assert_eq!(estimate("plan --json --force b")["usd"], 2.0);
    project.edit("test 1", "test 2");
    assert_eq!(estimate("plan --json"), json!({ "millis": 0, "usd": 0.0 }));
    project.fleet("plan --force a").says("$0.25, going by");
}

#[test]
fn a_budget_counts_failures_and_resumes_until_the_workflow_is_finished() {
    for (budget, raised) in [("usd: 0.75", "usd: 1"), ("tokens: 3000", "tokens: 4000")] {
        let project = metered(&format!(
            r#"budget: {{ {budget} }}
tasks:
  a: {{ brief: "do: spend 0.25; test -e $PROBE/mended && say Done" }}
  b: {{ needs: a, brief: "do: spend 0.25; say Done" }}"#
        ));
        project.apply().exits(1);
        assert_eq!(project.launches(), "a a");

        project.signal("mended");
        project
            .apply()
            .exits(3)
            .says("the budget is spent (3.0k tokens, $0.75)");
        project.apply().exits(3);
        assert_eq!(project.launches(), "a");
        assert_eq!(
            project.task("a")["usage"],
            json!({ "input_tokens": 2700, "output_tokens": 300, "usd": 0.75 })
        );

        // The last task reaches the new limit, and leaves nothing to pause for.
        project.edit(budget, raised).apply().exits(0);
        project.fleet("apply --yes --force b").exits(0);
        assert_eq!(project.launches(), "b b");
    }
}

#[test]
fn past_the_budget_a_running_agent_takes_no_further_step() {
    let project = metered(
        r#"budget: { usd: 1 }
tasks:
  a:
    brief: "do: echo A >> a.txt; spend 1; until [ -e $PROBE/raised ]; do tool; sleep 0.05; done"
    owns: a.txt
    retries: 0"#,
    );
    project.apply().exits(3).says("the budget is spent");
    assert_eq!(project.states(), "a=interrupted");

    project.signal("raised");
    project.edit("usd: 1", "usd: 2").apply().exits(0);
    assert_eq!(project.landed("a.txt"), "A\nA");
}

#[test]
fn what_an_agent_does_not_report_is_unknown_and_plan_says_so() {
    let project = metered(
        r#"budget: { usd: 1 }
tasks:
  priced: { brief: "do: spend 0.25; say Done" }
  unpriced: { brief: "do: spend 0; say Done" }
  plain: { brief: "do: true", agent: script }"#,
    );
    project.edit("agents: {}", "agents: { script: { command: [stub] } }");
    project
        .fleet("plan")
        .exits(0)
        .says("cannot see what `script` spends");
    project
        .apply()
        .exits(0)
        .says("$0.25, and more that some agents do not report")
        .never_says("$0.00");
    assert_eq!(
        project.task("unpriced")["usage"],
        json!({ "input_tokens": 900, "output_tokens": 100, "usd": null })
    );
    assert_eq!(
        project.task("plain")["usage"],
        json!({ "input_tokens": null, "output_tokens": null, "usd": null })
    );
}

#[test]
fn an_agent_runs_no_more_at_once_than_its_concurrency() {
    let project = Project::new(
        r#"
        agents:
          scarce: { command: [stub], concurrency: 1 }
          plenty: { command: [stub] }
        defaults: { agent: scarce, retries: 0 }
        tasks:
          a: { brief: &turn "do: mkdir $PROBE/turn; signal in; wait_for go; rmdir $PROBE/turn" }
          b: { brief: *turn }
          c: { brief: "do: signal c", agent: plenty }
        "#,
    );
    let run = project.start("apply --yes");
    project.wait_for("in");
    project.wait_for("c");
    assert_eq!(
        project.task("b")["waits"],
        "`scarce` runs at most 1 at once"
    );
    project.signal("go");
    run.wait().exits(0);
}

#[test]
fn a_silent_agent_is_nudged_and_goes_on_from_its_work() {
    let project = Project::new(
        r#"
        tasks:
          a:
            brief: "do: echo A >> a.txt; grep -q '^You were silent' $FLEET_BRIEF_FILE || wait_for never"
            owns: a.txt
            stall: 2s
            retries: 0
        "#,
    );
    project.apply().exits(0);
    assert_eq!(project.landed("a.txt"), "A\nA");
    assert_eq!(project.task("a")["attempts"], 1);
    project.fleet("logs a").says("is nudged");
}

#[test]
fn an_agent_that_stays_silent_or_runs_too_long_fails() {
    for (limit, said, launches) in [
        ("stall: 300ms, retries: 0", "the agent stalled", 3),
        ("timeout: 300ms", "timed out after 300ms", 2),
    ] {
        let project = Project::new(&format!(
            r#"tasks: {{ a: {{ brief: "do: wait_for never", {limit} }} }}"#
        ));
        let ran = project.fleet("apply --yes --json").exits(1).says(said);
        let nudges = project.fleet("logs a").stdout.matches("is nudged").count();
        assert_eq!(ran.events("started").len() + nudges, launches);
    }
}

#[test]
fn no_agent_starts_after_a_command_during_which_the_budget_ran_out() {
    let project = metered(
        r#"budget: { usd: 1 }
tasks:
  a: { brief: "do: wait_for began; spend 1; say Done" }
  b:
    run: touch $PROBE/began; until [ -e $PROBE/spent ]; do sleep 0.05; done; false
    fix: general-purpose
    owns: b.txt"#,
    );
    let run = project.start("apply --yes");
    wait_until("a to end", || project.task("a")["state"] == "done");
    project.signal("spent");
    run.wait().exits(3).says("the budget is spent");
    assert_eq!(project.launches(), "a");
}
