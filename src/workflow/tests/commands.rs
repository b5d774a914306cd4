//! Values stay text, as a real shell sees them.

use std::process::Command;

use proptest::prelude::{any, prop_oneof};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection, sample};
use serde_json::{Value, json};

use super::{Repo, assert_says, fault, load, scope};
use crate::workflow::Diagnostic;

fn with_command(command: &str) -> String {
    json!({ "tasks": { "a": { "for_each": ["x"], "goal": "x", "verify": command } } }).to_string()
}

fn render(command: &str, item: Value) -> Result<String, Diagnostic> {
    let workflow = load(&with_command(command));
    workflow
        .renderer
        .command(&workflow.tasks[0].verify[0], &scope(&workflow, item))
}

/// What `command` prints, having made no file.
fn run(shell: &str, command: &str) -> String {
    let repo = Repo::new();
    let mut sh = Command::new(shell);
    let output = sh
        .args(["-ec", command])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir(repo.root())
        .output()
        .unwrap();
    assert!(output.status.success(), "{command}\n{output:?}");
    assert_eq!(repo.root().read_dir().unwrap().count(), 0, "{command}");
    String::from_utf8(output.stdout).unwrap()
}

/// Commands that print their value between the two texts.
const SAFE: [(&str, &str, &str); 10] = [
    ("printf '<%s>' {{ item }}", "<", ">"),
    ("printf '<%s>' --name={{ item }}.rs", "<--name=", ".rs>"),
    ("printf '<%s>' \"it's \"{{ item }}' \"'", "<it's ", " \">"),
    ("v={{ item }}; printf '<%s>' \"$v\"", "<", ">"),
    ("v=a; printf '<%s>' ${#v}$v{{ item }}", "<1a", ">"),
    ("printf %s \"$(printf '<%s>' {{ item }})\"", "<", ">"),
    (
        "printf %s \"$(case a in (a) printf '<%s>' {{ item }};; esac)\"",
        "<",
        ">",
    ),
    (
        "cat <<-'END' # it's\n\t\"\n\tEND\nprintf '<%s>' {{ item }}",
        "\"\n<",
        ">",
    ),
    ("printf '<%s>' {{ item }}>&1", "<", ">"),
    ("sh -c 'printf \"<%s>\" \"$1\"' sh {{ item }}", "<", ">"),
];

#[test]
fn a_value_with_quotes_line_breaks_and_code_arrives_unchanged() {
    for value in [
        "it's \"a\"\n$(touch x) `touch y` {{ y }} \\",
        "",
        "2",
        "*",
        "~",
        "a b",
        "!x^'",
    ] {
        for (command, before, after) in SAFE {
            let command = render(command, json!(value)).unwrap();
            for shell in ["/bin/sh", "/bin/bash"] {
                assert_eq!(
                    run(shell, &command),
                    format!("{before}{value}{after}"),
                    "{command}"
                );
            }
        }
    }
}

#[test]
fn any_value_arrives_unchanged() {
    let parts = [
        "'",
        "\"",
        "\\",
        "\n",
        " ",
        "$(touch x)",
        "`",
        "$v",
        "{{",
        "{a,b}",
        "#",
        ";",
        ">x",
        "*",
        "END",
        ")",
        "^",
        "!",
    ];
    let part = prop_oneof![
        sample::select(parts.map(String::from).to_vec()),
        "[^\\x00]{1,3}"
    ];
    let config = Config {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let cases = (collection::vec(part, 0..8), any::<sample::Index>());
    let outcome = TestRunner::new(config).run(&cases, |(parts, pick)| {
        let (value, (command, before, after)) = (parts.concat(), pick.get(&SAFE));
        assert_eq!(
            run("/bin/sh", &render(command, json!(value)).unwrap()),
            format!("{before}{value}{after}")
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn lists_raw_values_and_filters_make_the_words_that_they_should() {
    for (command, item, expected) in [
        ("eslint {{ item }}", json!("src/a.ts"), "eslint src/a.ts"),
        (
            "ls {{ item }}",
            json!(["a b", 1, true, ""]),
            "ls 'a b' 1 true ''",
        ),
        ("ls {{ item }}", json!([]), "ls "),
        ("{{ item | raw }} x", json!("npm test &&"), "npm test && x"),
        ("echo {{ item | tojson }}", json!("a;b"), "echo '\"a;b\"'"),
        ("echo {{ item | safe }}", json!("a;b"), "echo 'a;b'"),
        ("echo {{ '-v' if item }}", json!(false), "echo "),
        (
            "{% set x %}a {{ item }}{% endset %}echo {{ x }}",
            json!(";"),
            "echo 'a ;'",
        ),
        ("echo ${#x} $# {#", json!(0), "echo ${#x} $# {#"),
        (
            "docker ps -f '{% raw %}{{.Id}}{% endraw %}' {{ item }}",
            json!("a"),
            "docker ps -f '{{.Id}}' a",
        ),
        ("./bin/{{ item }} run", json!("a b"), "./bin/'a b' run"),
    ] {
        assert_eq!(render(command, item).unwrap(), expected);
    }
    assert_says(
        &render("ls src/{{ item }}", json!(["a", "b"])).unwrap_err(),
        "unsafe-value",
        "item",
        "join",
    );
    assert_eq!(
        render("ls {{ item }}", json!("a\0b")).unwrap_err().code,
        "template"
    );
}

#[test]
fn a_placement_that_could_run_a_value_is_refused_at_load() {
    for (command, help) in [
        ("echo \"a {{ item }}\"", "outside"),
        ("echo 'a {{ item }}'", "outside"),
        ("echo $'a {{ item }}'", "outside"),
        (
            "echo \"$(case a in a) echo \"{{ item }}\";; esac)\"",
            "outside",
        ),
        ("cat <<END\n{{ item }}\nEND", "variable"),
        ("cat <<END\na\\\nEND\n{{ item }}\nEND", "variable"),
        ("echo `cat {{ item }}`", "$("),
        ("true # {{ item }}", "remove"),
        ("echo $((1 + {{ item }}))", "int"),
        ("echo ${v:-{{ item }}}", "variable"),
        ("echo \\{{ item }}", "backslash"),
        ("echo ${{ item }}", "remove the `$`"),
        ("true && A=1 {{ item }}", "{{ item | raw }}"),
        ("eval echo {{ item }}", "argument"),
        ("xargs bash -ec {{ item }}", "argument"),
        ("{% if false %}echo '{{ item }}'{% endif %}", "outside"),
    ] {
        assert_says(
            &fault(&with_command(command)),
            "unsafe-value",
            "{{ item }}",
            help,
        );
    }
}

#[test]
fn a_quote_that_only_rendering_opens_is_caught_then() {
    let found = render("echo {{ \"'\" | raw }} {{ item }}'", json!("a")).unwrap_err();
    assert_says(&found, "unsafe-value", "item", "outside");
}
