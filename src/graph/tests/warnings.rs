use super::graph;

#[track_caller]
fn helps(tasks: &str, code: &str) -> Vec<String> {
    let files = [
        "src/models/user.ts",
        "src/part_a.ts",
        "src/step1.ts",
        "src/a.ts",
        "README.md",
    ];
    let loaded = graph(&format!("tasks:\n  {tasks}"), &files);
    let warnings = loaded.graph.warnings(&loaded.files()).unwrap().into_iter();
    warnings
        .inspect(|warning| assert_eq!(warning.code, code))
        .filter_map(|warning| warning.help.clone())
        .collect()
}

#[test]
fn a_pattern_that_looks_mistyped_gets_the_one_that_was_meant() {
    for (typed, meant) in [
        ("scr/**", "src/**"),
        ("src/modles/*.ts", "src/models/*.ts"),
        ("src/model/", "src/models/"),
        ("Readme.md", "README.md"),
        ("*.ts", "**/*.ts"),
    ] {
        let found = helps(
            &format!("t: {{ run: x, owns: '{typed}' }}"),
            "matches-nothing",
        );
        assert_eq!(found, [format!("did you mean `{meant}`?")]);
    }
    assert_eq!(
        helps("t: { run: x, owns: '!src/' }", "matches-nothing").len(),
        1
    );
}

#[test]
fn a_new_file_is_not_taken_for_a_typo() {
    let owns = "[src/part_b.ts, src/step2.ts, src/b.ts, src/models/user.js, docs/, '*.md']";
    assert!(helps(&format!("t: {{ run: x, owns: {owns} }}"), "").is_empty());
    assert!(helps("t: { run: x, owns: [src/models/, src/model/] }", "").is_empty());
}

#[test]
fn a_reader_that_is_asked_to_edit_is_pointed_out() {
    assert_eq!(
        helps("t: { goal: Fix the parser }", "reader-edits").len(),
        1
    );
    assert!(helps("t: { goal: Write a summary of the parser }", "").is_empty());
}

#[test]
fn an_input_that_an_unordered_task_writes_is_pointed_out() {
    let tasks =
        "w: { run: x, owns: src/ }\n  all: { run: x }\n  r: { goal: Look, inputs: '**/*.ts'";
    assert_eq!(
        helps(&format!("{tasks} }}"), "unordered-input"),
        ["add `w` to the `needs` of `r`, or narrow its `inputs`"]
    );
    assert!(helps(&format!("{tasks}, needs: w }}"), "").is_empty());
}
