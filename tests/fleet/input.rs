//! Workflows as people type, paste and save them, in a folder with a space and an accent.

use serde_json::{Value, json};

use crate::harness::Project;

/// Not a repository, on a machine with no git.
fn folder() -> Project {
    let project = Project::empty().with_env("PATH", "");
    project.write("mon projét/briefs/a.md", "");
    project.at(project.root.join("mon projét"))
}

fn repository() -> Project {
    let project = Project::empty();
    project.write("mon projét/README.md", "");
    let project = project.at(project.root.join("mon projét"));
    project.git("init -q -b main");
    project.commit("Start");
    project
}

fn findings(project: &Project, text: &str, code: i32) -> Vec<Value> {
    project.write("fleet.yaml", text);
    let found = project.fleet("validate --json").exits(code).json();
    found["diagnostics"].as_array().unwrap().clone()
}

#[test]
fn each_slip_gets_one_error_with_its_place_and_its_fix() {
    let project = folder();
    for (lines, place, message, fix) in [
        (
            "run: x\n    run: y",
            "4:5",
            "on lines 3 and 4",
            "remove one",
        ),
        (
            "run: x\n    depends_on: b\n  b: { run: y }",
            "4:5",
            "no key `depends_on`",
            "did you mean `needs`?",
        ),
        (
            "goal: {{ item }}",
            "3:11",
            "unquoted `{{`",
            r#"quotes: "{{ item }}""#,
        ),
        ("owns: **/x", "3:11", "unquoted `*`", r#"quotes: "**/x""#),
        (
            "goal: Fix: it",
            "3:11",
            "unquoted `: `",
            r#"quotes: "Fix: it""#,
        ),
        ("goal: x\n\towns: a", "4:1", "tabs", "indent with spaces"),
        (
            "goal:x\n    owns: a",
            "3:9",
            "a space after its `:`",
            "add one",
        ),
        (
            "goal:\u{a0}x\n    owns: a",
            "3:10",
            "no-break",
            "ordinary space",
        ),
        (
            "goal: x\n\u{a0}\u{a0}\u{a0}\u{a0}owns: a",
            "4:1",
            "no-break",
            "ordinary space",
        ),
        (
            "goal: a {{\u{a0}task }}",
            "3:15",
            "no-break",
            "ordinary space",
        ),
        ("goal: x\n```", "4:1", "code fence", "remove this line"),
        (
            "goal: x\n    owns: a.ts, b.ts",
            "4:11",
            "one pattern",
            "`[a, b]`",
        ),
        (
            "goal: x\n    owns: src/{a, b}.ts",
            "4:11",
            "one pattern",
            "`{a,b}`",
        ),
        (
            "goal: x\n    owns: [“src/”]",
            "4:12",
            "curly quotes",
            "straight quotes",
        ),
        ("run: “npm test”", "3:10", "curly quotes", "straight quotes"),
        (
            "template: briefs/a.md",
            "3:15",
            "is empty",
            "write the brief",
        ),
    ] {
        project.write("fleet.yaml", format!("tasks:\n  a:\n    {lines}\n"));
        (project.fleet("validate").exits(2))
            .says(&format!("[fleet.yaml:{place}]"))
            .says(message)
            .says(fix)
            .says("has 1 error.");
    }
}

#[test]
fn a_no_break_space_after_the_first_key_is_named() {
    let text = "# About\nname:\u{a0}a\n\n# Work\ntasks: { a: { run: x } }\n";
    let found = findings(&folder(), text, 2);
    assert!(found[0]["message"].to_string().contains("no-break"));
    assert_eq!(found[0]["labels"][0]["line"], 2);
}

#[test]
fn a_fault_under_a_mistyped_key_is_shown_where_it_is() {
    let found = findings(
        &folder(),
        "taks:\n  a:\n    run: x\n    depends_on: [b]\n",
        2,
    );
    let unknown = found
        .iter()
        .find(|it| it["code"] == "unknown-task")
        .unwrap();
    let label = &unknown["labels"][0];
    assert_eq!([&label["line"], &label["column"]], [4, 18]);
}

#[test]
fn what_only_looks_like_a_slip_is_taken_as_written() {
    let text = "tasks:\n  cafe\u{301}:\n    goal: “Fix\u{a0}it”\n    brief: |\n      \u{a0}a\n      b:c\n    \
        owns: 'a\\, b.txt'\n  परीक्षण: { run: 'echo a, b' }\n";
    assert_eq!(findings(&folder(), text, 0), [] as [Value; 0]);
}

#[test]
fn a_path_whose_accent_is_stored_another_way_is_pointed_out() {
    let project = folder();
    project.write("café.md", "");
    let found = findings(
        &project,
        "tasks: { a: { goal: x, owns: cafe\u{301}.md } }",
        0,
    );
    assert_eq!(found[0]["help"], "did you mean `café.md`?");
}

#[test]
fn a_file_saved_another_way_is_the_same_work() {
    let workflow = "agents: { general-purpose: { command: [stub] } }\ntasks:\n  a:\n    \
        template: mes briefs/é.md\n    owns: größe.txt\n  b:\n    run: |\n      echo é > b\n      echo >> b\n    owns: b\n";
    let brief = "Naïvely:\ndo: echo ß > größe.txt\n";
    let project = repository();
    project
        .write("fleet.yaml", workflow)
        .write("mes briefs/é.md", brief);
    project.apply().exits(0);
    assert_eq!(project.landed("größe.txt"), "ß");

    fn marked(text: &str) -> String {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    }
    let savers: [fn(&str) -> Vec<u8>; 4] = [
        |text| marked(text).into(),
        |text| text.replace('\n', "\r").into(),
        |text| {
            marked(text)
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            marked(text)
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    for save in savers {
        project
            .write("fleet.yaml", save(workflow))
            .write("mes briefs/é.md", save(brief));
        assert_eq!(project.actions(), "a=keep b=keep");
    }
}

#[test]
fn five_hundred_tasks_merge_one_chained_anchor() {
    let mut text =
        "x-a: &a { agent: explore, goal: Old }\nx-b: &b { <<: *a, goal: Look }\ntasks:\n"
            .to_owned();
    text.extend((0..500).map(|n| format!("  t{n}: {{ <<: *b }}\n")));
    let plan = repository()
        .write("fleet.yaml", text)
        .fleet("plan --json")
        .exits(0)
        .json();
    let tasks = plan["tasks"].as_array().unwrap();
    let has_both =
        |task: &&Value| task["agent"] == "explore" && task["brief"].to_string().contains("Look");
    assert_eq!(tasks.iter().filter(has_both).count(), 500);
}

#[test]
fn stars_match_dotfiles_and_brackets_are_only_brackets() {
    let project = Project::new(
        r#"
        tasks:
          types: { run: "mkdir src; touch src/a.ts src/.a.ts", owns: "src/**/*.ts" }
          page: { run: "mkdir -p 'app/(shop)/[id]'; touch 'app/(shop)/[id]/p'", owns: "app/(shop)/[id]/" }
          stray: { run: "mkdir -p 'app/(shop)/i'; touch 'app/(shop)/i/p'", owns: "app/(shop)/[i]/" }
        "#,
    );
    project.apply().exits(1).says("app/(shop)/i/p");
    assert_eq!(
        project.task("types")["files"],
        json!(["src/.a.ts", "src/a.ts"])
    );
    assert_eq!(project.task("page")["files"], json!(["app/(shop)/[id]/p"]));
    assert_eq!(project.task("stray")["state"], "failed");

    let rival = |path: &str| {
        format!(
            "tasks:\n  a: {{ run: x, owns: 'app/(shop)/[id]/' }}\n  b: {{ run: x, owns: '{path}' }}\n"
        )
    };
    let folder = folder();
    assert!(findings(&folder, &rival("app/(shop)/i/"), 0).is_empty());
    assert_eq!(
        findings(&folder, &rival("app/*/*/p"), 2)[0]["path"],
        "app/(shop)/[id]/p"
    );
}
