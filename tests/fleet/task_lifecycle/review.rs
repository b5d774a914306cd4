//! A second agent's judgement, of one task's work and of the whole diff.

use super::project;
use crate::harness::Project;

/// Each attempt adds a line to `a`. `judge` is what the reviewer does.
fn reviewed(judge: &str, keys: &str) -> Project {
    project(&format!(
        r#"
        agents:
          general-purpose: {{ command: [stub] }}
          senior: {{ command: [stub, senior] }}
          judge: {{ command: [stub, judge], readonly: true }}
        tasks:
          a:
            brief: |
              do: echo junior >> a; echo added a line
              senior: echo senior >> a
            owns: a
            review:
              agent: judge
              brief: |
                judge: {judge}
              {keys}
          after: {{ needs: a, run: cat a }}
        "#
    ))
}

#[test]
fn findings_go_back_to_the_implementer_until_the_reviewer_passes() {
    let project = reviewed(
        "if [ $(wc -l < a) -ge 2 ]; then pass; else reject 'too short'; fi",
        "",
    );
    project.apply().exits(0).says("too short");
    assert_eq!(project.launches(), "a a judge a judge a");
    assert_eq!(project.landed("a"), "junior\njunior");
    assert!(project.brief("a").contains("- too short"));
    let brief = project.brief("judge a");
    for part in [
        "| do: echo junior",
        "| added a line",
        "| +junior\n| +junior",
    ] {
        assert!(brief.contains(part), "{brief}");
    }
}

#[test]
fn when_rounds_run_out_a_person_decides() {
    let project = reviewed("reject 'still wrong'", "rounds: 2");
    project.apply().exits(3).says("fleet approve a");
    assert_eq!(project.launches(), "a a judge a judge a");
    assert_eq!(project.states(), "a=waiting after=pending");
    project.fleet("plan").says("its review did not pass");
    project.fleet("show a").says("still wrong");
    project.apply().exits(3);
    assert_eq!(project.launches(), "");

    project.fleet("reject a 'Use more lines'").exits(0);
    project.apply().exits(3);
    assert_eq!(project.launches(), "a a judge a judge a");
    for told in ["a", "judge a"] {
        assert!(project.brief(told).contains("Use more lines"));
    }

    project.fleet("approve a").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "");
    assert_eq!(project.landed("a").lines().count(), 4);
}

#[test]
fn reassign_locks_the_first_agent_out_even_across_a_kill() {
    let judge = "if [ $(grep -c senior a) = 2 ]; then pass; else reject wrong; fi";
    let project = reviewed(judge, "reassign: senior");
    project.edit("senior: echo", "senior: signal senior; wait_for go; echo");
    project.apply_and_kill_at("senior");
    assert_eq!(project.launches(), "a judge a senior a");

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(project.launches(), "judge a judge a senior a senior a");
    assert_eq!(project.landed("a"), "junior\nsenior\nsenior");

    project.fleet("steer a More").exits(0);
    project.edit("= 2 ]", "= 3 ]").apply().exits(0);
    assert_eq!(project.launches(), "judge a senior a");
}

#[test]
fn a_reviewer_that_crashes_rambles_or_edits_never_passes_a_task() {
    for (judge, why) in [
        ("pass; exit 1", "no verdict"),
        ("echo Looks good to me, spec: true", "has no JSON"),
        (
            r#"echo '{"spec": "yes", "quality": true}'"#,
            "the verdict must be",
        ),
        ("echo mended >> a; pass", "it edited `a`"),
        (
            "echo x > new; git add new; git commit -qm x; pass",
            "it edited `new`",
        ),
    ] {
        let project = reviewed(judge, "rounds: 2");
        project.apply().exits(3).says(why);
        assert_eq!(project.launches(), "a judge a judge a");
        assert!(
            project
                .brief("judge a")
                .contains("the reviewer gave no verdict")
        );
        assert!(!project.has_result_branch());

        project.fleet("approve a").exits(0);
        project.apply().exits(0);
        assert_eq!(
            [project.landed_files(), project.landed("a")],
            ["a", "junior"]
        );
    }
}

#[test]
fn a_reviewer_that_gave_no_verdict_is_asked_again_by_the_next_apply() {
    let project = reviewed("[ -e $PROBE/mended ] && pass", "rounds: 1");
    project.apply().exits(3);
    project.launches();
    project.fleet("plan").says("its review is next");
    project.apply().exits(3);
    assert_eq!(project.launches(), "judge a");

    project.signal("mended");
    project.apply().exits(0);
    assert_eq!(project.launches(), "judge a");
}

#[test]
fn an_example_in_a_brief_that_the_reviewer_echoes_is_no_verdict() {
    let example = r#"{"spec": true, "quality": true}"#;
    let project = reviewed(
        &format!(
            "cat $FLEET_BRIEF_FILE\n{0}```json\n{0}{example}\n{0}```",
            " ".repeat(16)
        ),
        "rounds: 1",
    );
    project.apply().exits(3).says("has no JSON");
}

#[test]
fn a_kill_in_a_review_repeats_only_the_review_and_keeps_none_of_its_edits() {
    let judge = "[ -e $PROBE/go ] || echo meddled >> a; signal judging; wait_for go; pass";
    let project = reviewed(judge, "");
    project.apply_and_kill_at("judging");
    project.launches();
    project.fleet("plan").says("its review is next");

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(project.launches(), "judge a");
    assert_eq!(project.landed("a"), "junior");
}

#[test]
fn a_readers_answer_can_be_reviewed() {
    let project = project(
        r#"
        tasks:
          ask:
            brief: "do: echo answer $FLEET_ATTEMPT"
            review: { agent: judge, brief: "judge: if told '| answer '2; then pass; else reject vague; fi" }
        "#,
    );
    project.apply().exits(0);
    assert_eq!(project.task("ask")["summary"], "answer 2");
}

const WHOLE: &str = r#"
    review: { agent: judge, brief: "judge: if grep -q good a; then pass; else reject 'a is poor'; fi" }
    tasks:
      a: { goal: Write a, brief: "do: if told Improve' 'it; then echo good; else echo poor; fi > a", owns: a }
      b: { run: echo b > b, owns: b }
"#;

#[test]
fn the_last_review_sees_the_whole_diff_and_its_rejection_waits_for_a_person() {
    let project = project(WHOLE);
    project.apply().exits(3).says("a is poor");
    let brief = project.brief("judge review");
    for part in ["Write a", "| +poor", "| +b"] {
        assert!(brief.contains(part), "{brief}");
    }
    project.launches();
    project.fleet("merge --yes").exits(2).says("review");

    project.fleet("approve review").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "");
    project.fleet("merge --yes").exits(0);
}

#[test]
fn mended_work_gets_the_last_review_again() {
    let project = project(WHOLE);
    project.apply().exits(3);
    project.launches();
    project.fleet("reject review 'It is poor'").exits(0);
    assert_eq!(project.task("review")["state"], "failed");
    project.fleet("steer a 'Improve it'").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "a judge review");
    assert_eq!(project.landed("a"), "good");
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_last_reviewer_that_rambles_or_edits_fails_the_run() {
    for judge in ["echo Fine", "echo x > a; pass"] {
        let project = project(WHOLE);
        project.edit("judge: if", &format!("judge: {judge}; exit; if"));
        for _ in 0..2 {
            project.apply().exits(1);
            assert_eq!(project.task("review")["state"], "failed");
        }
        assert_eq!(project.landed("a"), "poor");
    }
}
