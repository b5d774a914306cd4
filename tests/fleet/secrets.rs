//! Secrets are in nothing that fleet shows or keeps, and tasks still pass them on.

use bstr::ByteSlice;

use crate::harness::Project;

const TOKEN: &str = r#"open"sesame\4fQz9"#;
/// A part of it that no way of escaping changes.
const TELLTALE: &str = "4fQz9";
const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";

/// Asserts that `text` is in no command's output, no commit and no file but the test's own.
#[track_caller]
fn assert_nowhere(project: &Project, text: &str) {
    for command in [
        "status",
        "show a",
        "logs",
        "diff",
        "plan --briefs",
        "report",
    ] {
        project.fleet(command).exits(0).never_says(text);
        project.fleet(&format!("{command} --json")).never_says(text);
    }
    assert!(!project.git("log --all --format=%B").contains(text));
    for folder in [project.root.clone(), project.sandbox.join("home")] {
        for file in walkdir::WalkDir::new(folder)
            .into_iter()
            .map(Result::unwrap)
        {
            let bytes = std::fs::read(file.path()).unwrap_or_default();
            assert!(!bytes.contains_str(text), "{}", file.path().display());
        }
    }
}

#[test]
fn a_secret_is_kept_nowhere_and_still_reaches_the_next_task_after_a_resume() {
    let project = Project::new(
        r#"
        tasks:
          a:
            brief: |
              do: printf %s "$API_TOKEN" | cut -c -9 | tr -d '\n' >&2; sleep 0.1; printf %s "$API_TOKEN" | cut -c 10- >&2
              do: printf '"%s"\n' "$API_TOKEN" | sed 's/\\/\\\\/; s/n"s/n\\"s/' >&2
              do: printf 'DECISION: %s' "$API_TOKEN"
          b:
            needs: a
            goal: "Use {{ needs.a.summary }}"
            brief: "do: echo B > b.txt; test -e $PROBE/mended"
            owns: b.txt
            verify: printf %s {{ needs.a.summary }} | tee $PROBE/passed
        "#,
    )
    .with_env("API_TOKEN", TOKEN);
    project
        .fleet("apply --yes --json")
        .exits(1)
        .never_says(TELLTALE);
    // The two streams reach the log in any order.
    project.fleet("logs a").says("***\n").says("\"***\"\n");
    project.fleet(&format!("steer b 'Try {TOKEN}'")).exits(0);
    assert_nowhere(&project, TELLTALE);

    project.signal("mended");
    project.apply().exits(0).never_says(TELLTALE);
    assert_eq!(project.launches(), "a b b b");
    assert_eq!(project.probe("passed"), format!("DECISION: {TOKEN}"));
    assert!(project.brief("b").contains(&format!("Try {TOKEN}")));
    assert_nowhere(&project, TELLTALE);
}

#[test]
fn a_private_key_is_masked_when_its_lines_are_numbered_or_indented() {
    let key = format!("-----BEGIN KEY-----\n{KEY_LINE}\n-----END KEY-----");
    let project = Project::new(
        r#"
        secrets: SIGNING
        tasks:
          a: { run: 'echo "$SIGNING" | grep -n . >&2; echo "$SIGNING"' }
          b: { needs: a, brief: "{{ needs.a.summary }}\ndo: false", retries: 0 }
        "#,
    )
    .with_env("SIGNING", &key);
    project.apply().exits(1).never_says(KEY_LINE);
    assert!(project.brief("b").contains(&key));
    assert_nowhere(&project, KEY_LINE);
}

#[test]
fn a_message_that_is_cut_short_shows_no_part_of_a_secret() {
    let project = Project::new(
        r#"tasks: { a: { brief: 'do: printf "%s%0592d" "$API_TOKEN" 0', owns: a.txt, retries: 0 } }"#,
    )
    .with_env("API_TOKEN", TOKEN);
    project
        .apply()
        .exits(1)
        .says("changed nothing")
        .never_says(TELLTALE);
    assert_nowhere(&project, TELLTALE);
}

#[test]
fn a_secret_in_the_diff_fails_the_task_and_is_named() {
    let project = Project::new(
        r#"tasks: { a: { brief: 'do: printf %s "$API_TOKEN" > a.txt', owns: a.txt, retries: 0 } }"#,
    )
    .with_env("API_TOKEN", TOKEN);
    project
        .apply()
        .exits(1)
        .says("API_TOKEN")
        .says("a.txt")
        .never_says(TELLTALE);
    project.fleet("diff a").says("+***");
    assert_eq!(project.git("branch --list fleet/*"), "");
}

#[test]
fn a_secret_that_is_one_of_fleets_own_words_damages_nothing() {
    for word in ["finished", "approval", "interrupted", "attempts"] {
        let project = Project::new(
            r#"tasks:
  a: { brief: "do: printf '%s %s' $SORT_KEY $API_TOKEN" }
  b: { needs: a, brief: "do: echo b > b", owns: b, approve: true }"#,
        );
        let project = project
            .with_env("SORT_KEY", word)
            .with_env("API_TOKEN", TOKEN);
        project.apply().exits(3).never_says(TELLTALE);
        assert_eq!(project.task("a")["summary"], "*** ***");
        assert_nowhere(&project, TELLTALE);

        let other_terminal = project.at(&project.root).with_env("SORT_KEY", "");
        other_terminal.fleet("plan").exits(0).never_says("damaged");
        assert_eq!(other_terminal.states(), "a=done b=waiting");
    }
}
