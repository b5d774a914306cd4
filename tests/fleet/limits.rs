//! Past each stated limit, `apply` refuses with the limit and a way out, and calls no agent.

use crate::harness::Project;

#[track_caller]
fn refused(project: &Project, message: &str) {
    project.apply().exits(2).says(message).says("help: ");
    assert_eq!(project.launches(), "");
    assert!(!project.root.join(".git/fleet").exists());
}

fn with_task(keys: &str) -> Project {
    Project::new(&format!("tasks:\n  a: {{ {keys} }}"))
}

#[test]
fn a_workflow_or_a_template_over_16_mib() {
    let project = with_task("template: big.md");
    let big = "#".repeat((16 << 20) + 1);
    refused(project.write("big.md", &big), "larger than 16 MiB");
    refused(project.write("fleet.yaml", &big), "larger than 16 MiB");
}

#[test]
fn more_than_100_000_tasks() {
    let project = with_task("goal: x, for_each: { files: '**' }");
    let items: Vec<u32> = (0..1001).collect();
    let mut text = format!("defaults: {{ goal: x, for_each: {items:?} }}\ntasks:\n");
    text.extend((0..100).map(|n| format!("  t{n}: {{}}\n")));
    refused(project.workflow(&text), "more than 100000 tasks");

    // What comes after the task that passes the limit is not read.
    let mut text = "tasks:\n".to_owned();
    text.extend((0..100_001).map(|n| format!("  t{n}: {{ goal: Do one thing of many }}\n")));
    refused(project.workflow(&(text + "]")), "more than 100000 tasks");
}

#[test]
fn a_brief_over_8_mib() {
    let project = with_task("brief: \"{{ 'x' * 8388609 }}\"");
    refused(&project, "more than 8 MiB");
    let halves =
        "tasks:\n  a: { brief: \"{{ 'x' * 5000000 }}\", done_when: \"{{ 'x' * 5000000 }}\" }";
    // A brief is put together only when its task starts.
    project.workflow(halves).apply().exits(1).says("over 8 MiB");
    assert_eq!(project.launches(), "");
}

#[test]
fn an_alias_bomb_or_deep_nesting() {
    let mut bomb = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    bomb.extend((1..12).map(level));
    let project = Project::new(&bomb);
    refused(&project, "counting all that its aliases repeat");
    let deep = format!("x-a: {}", "[".repeat(100_000));
    refused(project.workflow(&deep), "more than 64 deep");
}

#[test]
fn a_template_that_takes_too_many_steps_or_includes_itself() {
    let loops = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    let project = with_task(&format!("brief: '{loops}'"));
    refused(&project, "more than 2000000 steps");
    let two = format!("tasks:\n  a: {{ brief: '{loops}' }}\n  b: {{ brief: '{loops}' }}");
    project.workflow(&two).apply().exits(2).says("has 1 error");
    project.write("self.md", "{% include 'self.md' %}");
    refused(
        project.workflow("tasks: { a: { template: self.md } }"),
        "self.md",
    );
}

#[test]
fn a_chain_in_a_template_that_would_overflow_the_stack() {
    let project = with_task("goal: x");
    for (start, link, end) in [
        ("brief: '{{ 1", " + 1", " }}'"),
        ("brief: '{{ 1", " | abs", " }}'"),
        ("brief: '{% if 0 %}", "{% elif 0 %}", "{% endif %}'"),
        ("when: '1", " and 1", "'"),
    ] {
        let chain = |links| {
            format!(
                "tasks:\n  a: {{ goal: x, {start}{}{end} }}",
                link.repeat(links)
            )
        };
        project.workflow(&chain(500)).fleet("plan").exits(0);
        refused(project.workflow(&chain(20_000)), "over 500 operators");
    }
}

#[test]
fn a_pattern_that_is_too_long_or_too_complex() {
    let project = with_task("goal: x");
    for (pattern, message) in [
        ("a".repeat(4097), "longer than 4096 bytes"),
        ("{a,b}".repeat(11), "over 1024 choices"),
        (format!("*a{}", "?".repeat(30)), "too complex"),
    ] {
        let text =
            format!("tasks:\n  a: {{ goal: x, owns: '{pattern}' }}\n  b: {{ goal: x, owns: b* }}");
        refused(project.workflow(&text), message);
    }
}

#[test]
fn a_duration_over_30_days() {
    refused(&with_task("goal: x, timeout: 1M"), "at most 30 days");
}

#[test]
fn a_git_older_than_2_39() {
    let project = with_task("goal: x");
    project.before_git("*version", "echo git version 2.38.1; exit");
    project.apply().exits(2).says("2.38.1").says("2.39");
    assert_eq!(project.launches(), "");
}
