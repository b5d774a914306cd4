//! Files as people save and type them.

use serde_json::json;

use super::{Repo, assert_says, fault, findings, load, task};
use crate::workflow::{Executor, TemplateValues};

#[test]
fn byte_order_marks_line_endings_and_utf16_change_nothing() {
    let clean = "tasks:\n  a:\n    brief: |\n      Größe\n      ändern\n  b:\n    template: b.md\n";
    let savers: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    for save in savers {
        let repo = Repo::new();
        repo.write("b.md", save("Größe\nändern\n"));
        let workflow = repo.load(save(clean)).unwrap();
        for task in &workflow.tasks {
            let brief = workflow
                .renderer
                .text(task.brief.as_ref().unwrap(), &TemplateValues::default());
            assert_eq!(brief.unwrap(), "Größe\nändern\n");
        }
    }
}

#[test]
fn another_encoding_is_refused_with_its_line() {
    let found = Repo::new()
        .load(b"tasks:\n  a: { goal: caf\xe9 }\n")
        .unwrap_err();
    assert_eq!(
        found[0].message,
        "cannot read fleet.yaml: line 2 is not UTF-8 text"
    );
}

#[test]
fn common_slips_get_their_place_and_their_fix() {
    for (lines, underlined, help) in [
        ("goal: {{ item }}", "{{ item }}", r#""{{ item }}""#),
        (
            "goal: {{ item }} needs types",
            "{{ item }} needs types",
            r#""{{ item }} needs types""#,
        ),
        ("owns: [{{ item }}]", "{{ item }}", r#""{{ item }}""#),
        (
            "owns: [a, src/{{ item }}.ts, b]",
            "src/{{ item }}.ts",
            r#""src/{{ item }}.ts""#,
        ),
        ("owns: [app/[id]/]", "app/[id]/", r#""app/[id]/""#),
        ("owns: **/x", "**/x", r#""**/x""#),
        ("owns: [src/, **/x]", "**/x", r#""**/x""#),
        ("owns:\n  - *.ts", "*.ts", r#""*.ts""#),
        (
            "owns:\n  - src/\n  - !src/gen/",
            "!src/gen/",
            r#""!src/gen/""#,
        ),
        ("owns: [src/, !**/*.md]", "!**/*.md", r#""!**/*.md""#),
        (
            "run: ! grep -r TODO",
            "! grep -r TODO",
            r#""! grep -r TODO""#,
        ),
        ("goal: Größe: fix it", "Größe: fix it", r#""Größe: fix it""#),
        ("run: \"$CC\" -o a", "\"$CC\" -o a", r#"'"$CC" -o a'"#),
        ("goal: `a` is slow", "`a` is slow", "\"`a` is slow\""),
        ("goal: a\n\trun: b", "\t", "spaces"),
    ] {
        assert_says(&fault(&task(lines)), "yaml", underlined, help);
    }
    assert_says(&fault("tasks:\n\ta: {}\n"), "yaml", "\t", "spaces");
    assert_says(
        &fault("tasks: {}\n---\ntasks: {}\n"),
        "yaml",
        "---",
        "remove",
    );
    assert_says(
        &fault(&task("run: a\nverify:\n  - echo a: b")),
        "bad-value",
        "echo a: b",
        "quotes",
    );
}

#[test]
fn a_duplicate_key_names_both_lines() {
    let found = fault("tasks:\n  a: { run: x }\n  b: { run: y }\n  a: { run: z }\n");
    assert_eq!(found.message, "`a` is set twice, on lines 2 and 4");
    assert_eq!(
        found
            .labels
            .iter()
            .map(|label| label.line)
            .collect::<Vec<_>>(),
        [4, 2]
    );
}

#[test]
fn an_issue_number_that_starts_a_comment_is_pointed_out() {
    let found = findings(&task("goal: Fix issue #12 today"));
    assert_says(
        &found[0],
        "cut-by-comment",
        "#12 today",
        "\"Fix issue #12 today\"",
    );
    assert!(findings(&task("goal: \"Fix issue #12\" # 13")).is_empty());
}

#[test]
fn numbers_and_booleans_keep_their_spelling_where_text_is_meant() {
    let workflow = load(
        "vars: { python: 3.10, n: 3, sha: 12e3456, id: 12e3, phone: +1555 }\ntasks:\n  01: { run: true }\n  \
         2: { run: x, needs: 01, ticket: 1.10, env: { PORT: 8080, MASK: 0x1F, ON: True } }\n",
    );
    assert_eq!(
        json!(workflow.vars),
        json!({ "python": "3.10", "n": 3, "sha": "12e3456", "id": "12e3", "phone": "+1555" })
    );
    let [one, two] = &workflow.tasks[..] else {
        panic!()
    };
    assert!(matches!(&one.executor, Executor::Command { run, .. } if run.source() == "true"));
    assert_eq!(
        [one.id.as_str(), two.id.as_str(), &two.needs[0]],
        ["01", "2", "01"]
    );
    assert_eq!(two.ticket.as_ref().unwrap().source(), "1.10");
    assert_eq!(
        two.env
            .values()
            .map(|value| value.source())
            .collect::<Vec<_>>(),
        ["0x1F", "True", "8080"]
    );
}

#[test]
fn empty_sections_are_as_good_as_absent() {
    let workflow = load(
        "vars:\nagents:\n  mine:\ntemplates:\nworkspace:\ndefaults:\ngate:\ntasks:\n  a:\n    run: x\n    needs:\n    env:\n",
    );
    assert!(workflow.agents.contains_key("mine") && workflow.tasks[0].needs.is_empty());
    assert_eq!(findings("tasks:\n")[0].code, "no-tasks");
    assert_eq!(fault("# nothing yet\n").code, "bad-value");
}

#[test]
fn five_hundred_tasks_can_merge_one_chained_anchor() {
    let mut text =
        "x-a: &a { retries: 7, timeout: 1m }\nx-b: &b { <<: *a, timeout: 2m, run: make }\ntasks:\n"
            .to_owned();
    text.extend((0..500).map(|n| format!("  t{n}: {{ <<: *b, owns: f{n} }}\n")));
    let workflow = load(&text);
    assert_eq!(workflow.tasks.len(), 500);
    assert!(
        workflow
            .tasks
            .iter()
            .all(|task| (task.retries, task.timeout.as_secs()) == (7, 120))
    );
    assert_says(
        &fault(&text.replace("1m", "1m, stall: soon")),
        "bad-value",
        "soon",
        "10m",
    );
}

#[test]
fn an_anchor_name_cannot_be_used_twice() {
    let text =
        "x-1: &a { run: one }\nx-2: &a { run: two }\nx-3: &b { run: three }\ntasks: { t: *a }\n";
    assert_says(&fault(text), "duplicate-key", "&a", "name of its own");
    load("tasks:\n  a: { run: x 2>&1 }\n  b: { run: y 2>&1 }\n");
}

#[test]
fn files_past_the_limits_are_refused() {
    let mut bomb = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    bomb.extend(
        (1..12).map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))),
    );
    let long_text = format!(
        "x-a: &a {}\nx-b: [{}]\n",
        "x".repeat(1 << 20),
        "*a, ".repeat(100)
    );
    let deep =
        ["[", "{a: ", "- ", "[\"]\", "].map(|opener| format!("x-a:\n  {}", opener.repeat(200_000)));
    let huge = format!("# {}", "x".repeat(16 << 20));
    for text in [bomb, long_text, huge, "x-a: &a [*a]".to_owned()]
        .into_iter()
        .chain(deep)
    {
        let found = Repo::new().load(&text).map(drop).unwrap_err();
        assert_eq!(
            found[0].code,
            "too-large",
            "{}: {}",
            &text[..10],
            found[0].message
        );
    }
}

#[test]
fn places_hold_through_every_style_of_scalar() {
    for lines in [
        "goal: ü {{ itme }}",
        "goal: 'it''s ü {{ itme }}'",
        r#"goal: "a\n\"b\" \u00fc\t{{ itme }}""#,
        "goal: |\n  one ü\n\n    two {{ itme }}",
        "goal: >- # note\n  one\n  two {{ itme }}",
        "goal: one\n  two {{ itme }}",
        "verify: [\n  a,\n]\ngoal: b {{ itme }}",
        "verify: [ # it's\na, ']',\n]\ngoal: b {{ itme }}",
        "ticket: \"one\ntwo\"\nbrief: |\n  [ \" '\ngoal: &g 'b {{ itme }}' # c",
    ] {
        assert_says(
            &fault(&task(&format!("for_each: [x]\n{lines}"))),
            "undefined",
            "itme",
            "`item`",
        );
    }
    let label = fault("tasks:\n  ü: { gaol: x }\n").labels.remove(0);
    assert_eq!(
        json!(label),
        json!({ "file": "fleet.yaml", "line": 2, "column": 8, "text": "unknown key" })
    );
}
