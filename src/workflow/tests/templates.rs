//! Texts, patterns, expressions and the files behind them.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Repo, assert_says, fault, load, scope, task};
use crate::model::RepoPath;
use crate::workflow::{Diagnostic, ForEach, TemplateValues, to_value};

fn text(brief: &str, item: Value) -> Result<String, Diagnostic> {
    let workflow = load(&task(&format!("for_each: [x]\nbrief: {}", json!(brief))));
    let file = Arc::new(|path: &str| Ok(format!("<{path}>")));
    let scope = TemplateValues {
        file: Some(file),
        ..scope(&workflow, item)
    };
    workflow
        .renderer
        .text(workflow.tasks[0].brief.as_ref().unwrap(), &scope)
}

fn patterns(pattern: &str, item: Value) -> Result<Vec<String>, Diagnostic> {
    let workflow = load(&task(&format!(
        "for_each: [x]\ngoal: x\nowns: {}",
        json!(pattern)
    )));
    workflow
        .renderer
        .patterns(&workflow.tasks[0].owns[0], &scope(&workflow, item))
}

#[test]
fn values_are_printed_once_and_as_the_file_would_spell_them() {
    for (brief, item, expected) in [
        (
            "{{ item }}\n",
            json!("{{ 1 + 1 }} <b>"),
            "{{ 1 + 1 }} <b>\n",
        ),
        (
            "{{ item.a }}|{{ item.b }}|{{ item.c }}",
            json!({ "a": true, "b": null, "c": ["x"] }),
            "true||[\"x\"]",
        ),
        (
            "{{ item | stem }} {{ item | basename }} {{ item | dirname }}",
            json!("src/a.test.ts"),
            "a.test a.test.ts src",
        ),
        ("{{ item | dirname }} {{ file(item) }}", json!("a"), ". <a>"),
        (
            "{{ vars.x | default(1) }}{% if y is defined %}{{ y }}{% endif %}{# {{ z }} #}",
            json!(0),
            "1",
        ),
        (
            "{% macro m(a, b=2) %}{{ a }}{{ b }}{% endmacro %}{% for k, v in item | items %}{{ m(k, b=v) }}{{ loop.index }}{% endfor %}",
            json!({ "k": 7 }),
            "k71",
        ),
    ] {
        assert_eq!(text(brief, item).unwrap(), expected);
    }
}

#[test]
fn a_slip_in_a_template_is_found_at_load() {
    for (lines, code, underlined, help) in [
        (
            "goal: a {{ vars.nmae }}",
            "undefined",
            "vars.nmae",
            "`name`",
        ),
        ("goal: a {{ name }}", "undefined", "name", "`vars.name`"),
        (
            "goal: a {% if false %}{{ item }}{% endif %}",
            "undefined",
            "item",
            "`for_each`",
        ),
        (
            "goal: a {{ needs.my-task.summary }}",
            "undefined",
            "needs.my-task",
            "needs[\"my-task\"]",
        ),
        (
            "goal: a {{ needs.step-1.summary }}",
            "undefined",
            "needs.step-1",
            "needs[\"step-1\"]",
        ),
        (
            "goal: a\nowns: a{{ needs.b.files }}",
            "undefined",
            "needs.b.files",
            "patterns cannot",
        ),
        ("goal: a {{ 1 | setm }}", "template", "setm", "`stem`"),
        (
            "goal: a {% include vars.name %}",
            "template",
            "vars.name",
            "{% if",
        ),
        ("goal: a\nwhen: vars.name && true", "template", "&", "`and`"),
        (
            "template: migrat",
            "unknown-template",
            "migrat",
            "`migrate`",
        ),
    ] {
        let found = fault(&format!(
            "vars: {{ name: x }}\ntemplates: {{ migrate: x }}\n{}",
            task(lines)
        ));
        assert_says(&found, code, underlined, help);
    }
}

#[test]
fn a_missing_field_is_named_with_those_that_exist() {
    let found = text(
        "a {{ item.pkg.nmae | upper }}",
        json!({ "pkg": { "name": 1 } }),
    )
    .unwrap_err();
    assert_eq!(found.message, "`item.pkg.nmae` is not defined");
    assert_says(&found, "undefined", "item.pkg.nmae", "`name`");
    assert_says(
        &text("{{ item.name }}", json!([1])).unwrap_err(),
        "undefined",
        "item.name",
        "is a list",
    );
}

#[test]
fn runaway_templates_are_stopped() {
    for brief in [
        "{{ 'x' * 9000000 }}",
        "{% for a in range(9999) %}{% set b = 'x' * 1000000 ~ a %}{% endfor %}",
    ] {
        assert_eq!(text(brief, json!(0)).unwrap_err().code, "too-large");
    }
    let workflow = load("templates: { a: '{% include \"a\" %}' }\ntasks: { a: { template: a } }");
    let endless = workflow.renderer.text(
        workflow.tasks[0].brief.as_ref().unwrap(),
        &TemplateValues::default(),
    );
    assert!(endless.unwrap_err().message.contains("recursion"));
}

#[test]
fn a_value_in_a_pattern_is_a_literal_path() {
    assert_eq!(
        patterns("{{ item }}/*.ts", json!("!a*{b}")).unwrap(),
        ["\\!a\\*\\{b\\}/*.ts"]
    );
    assert_eq!(
        patterns("!src/{{ item }}", json!(["a", "b"])).unwrap(),
        ["!src/a", "!src/b"]
    );
    assert_eq!(
        patterns("{{ item | raw }}", json!(["*.a", "*.b"])).unwrap(),
        ["*.a", "*.b"]
    );
    assert!(patterns("src/{{ item }}", json!([])).unwrap().is_empty());
    assert_says(
        &patterns("src/{{ item }}", json!("")).unwrap_err(),
        "unsafe-value",
        "item",
        "give it a value",
    );
}

#[test]
fn what_a_template_uses_is_known_through_its_includes() {
    let repo = Repo::new();
    repo.write(
        "prompts/base.md",
        "{% block what %}{% endblock %} {% include 'rules' %}",
    );
    repo.write(
        "prompts/a.md",
        "{% extends 'prompts/base.md' %}{% block what %}{{ item.size }}{% endblock %}",
    );
    let workflow = repo
        .load(format!(
            "templates: {{ rules: \"{{{{ needs['my-b'].summary }}}}\" }}\n{}",
            task("for_each: [x]\ntemplate: prompts/a.md")
        ))
        .unwrap();
    assert_eq!(
        workflow.template_files(),
        ["prompts/a.md", "prompts/base.md"].map(RepoPath::new)
    );
    let brief = workflow.tasks[0].brief.as_ref().unwrap();
    assert_eq!(brief.uses().included.len(), 2);
    assert!(
        brief.uses().reaches(&["needs", "my-b", "summary"])
            && !brief.uses().reaches(&["needs", "my-b", "diff"])
    );

    let needs = Some(to_value(&json!({ "my-b": { "summary": "done" } })));
    let render = |item| {
        workflow.renderer.text(
            brief,
            &TemplateValues {
                needs: needs.clone(),
                ..scope(&workflow, item)
            },
        )
    };
    assert_eq!(render(json!({ "size": 3 })).unwrap(), "3 done");
    let labels = render(json!({})).unwrap_err().labels;
    assert_eq!(
        labels
            .iter()
            .map(|label| (&*label.file, label.underlined()))
            .collect::<Vec<_>>(),
        [
            ("prompts/a.md", "item.size"),
            ("fleet.yaml", "prompts/a.md")
        ]
    );
}

#[test]
fn templates_read_nothing_outside_the_repository() {
    let repo = Repo::new();
    let outside = repo.write("../outside.md", "private");
    repo.write(".git/config", "private");
    std::os::unix::fs::symlink(&outside, repo.root().join("link.md")).unwrap();
    for name in [
        "../outside.md",
        "link.md",
        ".git/config",
        outside.to_str().unwrap(),
    ] {
        for lines in [
            format!("template: {name}"),
            format!("brief: a {{% include '{name}' ignore missing %}}"),
        ] {
            assert_eq!(
                repo.load(task(&lines)).unwrap_err()[0].code,
                "template-outside"
            );
        }
    }
}

#[test]
fn expressions_give_conditions_and_lists() {
    let workflow = load(
        "vars: { n: 2, all: [a, b] }\ntasks:\n  a: { run: x, when: '{{ item.n > vars.n }}', for_each: { from: vars.all | reverse } }",
    );
    let (task, renderer) = (&workflow.tasks[0], &workflow.renderer);
    let holds = |item| renderer.condition(task.when.as_ref().unwrap(), &scope(&workflow, item));
    assert_eq!(
        [1, 3].map(|n| holds(json!({ "n": n })).unwrap()),
        [false, true]
    );
    assert_says(
        &holds(json!({ "m": 1 })).unwrap_err(),
        "undefined",
        "item.n",
        "`m`",
    );
    let Some(ForEach::From {
        expression,
        max: 50,
    }) = task.for_each.as_deref()
    else {
        panic!()
    };
    assert_eq!(
        renderer
            .list(expression, &scope(&workflow, json!(0)))
            .unwrap(),
        ["b", "a"]
    );
}
