use std::path::Path;

use proptest::prelude::{ProptestConfig, prop_assert_eq, proptest};
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::paths::PathFinder;
use super::{Item, NewFile, TaskList, Toolchain, starter, tasks, workflow_in};
use crate::graph::{DiskFiles, Files, Graph};

const FILES: [&str; 12] = [
    "Makefile",
    "README.md",
    "app/(shop)/[id]/page.tsx",
    "docs/My Notes.md",
    "docs/café.md",
    "src/a.ts",
    "src/auth/index.ts",
    "src/auth/login.ts",
    "src/b.js",
    "src/db/index.ts",
    "test",
    "tests/a.test.ts",
];

fn folder(files: &[(&str, &str)]) -> (TempDir, DiskFiles) {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let files = DiskFiles::new(dir.path());
    (dir, files)
}

fn project() -> (TempDir, DiskFiles) {
    folder(&FILES.map(|name| (name, "")))
}

#[track_caller]
fn load(text: &str, root: &Path, files: DiskFiles) -> Graph {
    let file = NewFile {
        path: root.join("fleet.yaml"),
        root: root.into(),
        repo: None,
    };
    let checked = file.check(text, &files);
    checked.unwrap_or_else(|findings| panic!("{findings:#?}\n{text}"))
}

fn titles(list: &TaskList) -> Vec<&str> {
    list.items.iter().map(|item| &*item.title).collect()
}

#[test]
fn every_kind_of_mark_is_taken_off() {
    let list = TaskList::from_lines(
        "# Plan\n\n\x1b[32mplain\x1b[0m\n- dash\n* star\n+ plus\n• dot\n1. one\n12) twelve\n(3) three\n- [ ] open\n\
         [] bare\n4. [ ] both\n- [x] done\n* [X] done\n---\n-\n<!-- note -->\n1.5 is a version\n\
         --force is a flag\n**bold** start\n[x](y) is a link\n",
    );
    assert_eq!(
        titles(&list).join("|"),
        "plain|dash|star|plus|dot|one|twelve|three|open|bare|both|1.5 is a version|\
         --force is a flag|**bold** start|[x](y) is a link"
    );
    assert_eq!(list.ticked, 2);
}

#[test]
fn what_is_nested_or_fenced_belongs_to_the_task_above() {
    let list = TaskList::from_lines(
        "Plan\n====\nBackend:\n\n  - First\n    - a detail\n\n      more\n  - Second\n```sh\n# kept\n\n- kept\n```\n\
         - [x] Old\n  - its detail\n  - [ ] Left over\n",
    );
    assert_eq!(titles(&list), ["First", "Second", "Left over"]);
    assert_eq!(list.items[0].details, "- a detail\n  more");
    assert_eq!(list.items[1].details, "```sh\n# kept\n\n- kept\n```");
    assert_eq!(list.captions, ["Plan", "Backend:"]);
    let ruled = TaskList::from_lines("Notes\n-----\nFirst\n---\nSecond");
    assert_eq!(titles(&ruled), ["First", "Second"]);
    assert_eq!(
        titles(&TaskList::from_lines("a\n   b\n\tc")),
        ["a", "b", "c"]
    );
}

#[test]
fn a_page_s_prose_and_furniture_are_no_tasks() {
    let page = "---\ntitle: Sprint\n---\n# Sprint\n\nWhat we agreed\non Monday.\n\n## Auth\n- First\n\
        ```html\n<!-- kept -->\n```\n- ~~Dropped~~\n- Remove <!-- this -->\n\n> Ask Ada\n\n\
        | Task | Who |\n|:--|---|\n| Second | Ada |\n<!--\n- Old\n-->\nLast.\n- Very last\n";
    for page in [page.to_owned(), page.replace('\n', "\r\n")] {
        let list = TaskList::from_lines(&page);
        assert_eq!(
            titles(&list).join("; "),
            "First; Remove <!-- this -->; Second | Ada; Last.; Very last"
        );
        assert_eq!(list.items[0].details, "```html\n<!-- kept -->\n```");
        assert_eq!(
            list.captions,
            ["What we agreed", "on Monday.", "> Ask Ada", "Task | Who"]
        );
        assert_eq!(list.ticked, 1);
    }
    for plain in ["First.\n- Second", "# To do\nFirst.\nSecond"] {
        assert_eq!(titles(&TaskList::from_lines(plain)), ["First.", "Second"]);
    }
}

#[test]
fn commas_inside_quotes_and_brackets_do_not_end_a_task() {
    let list =
        TaskList::from_phrases(r#"Say "a, b",  Fix src/{a,b}.ts, Don't (x, y),, 5" disks, last"#);
    assert_eq!(
        titles(&list),
        [
            r#"Say "a, b""#,
            "Fix src/{a,b}.ts",
            "Don't (x, y)",
            r#"5" disks"#,
            "last"
        ]
    );
}

#[test]
fn paths_are_told_from_other_words() {
    let (_dir, files) = project();
    let finder = PathFinder::new(files.paths().unwrap());
    for (text, wanted) in [
        ("Fix src/a.ts.", "src/a.ts"),
        (
            "See (./src/a.ts:12), **README.md** and Makefile's rule",
            "src/a.ts README.md Makefile",
        ),
        (
            "Move src/a.ts->lib/new.py; tidy src\\auth\\login.ts",
            "src/a.ts lib/new.py src/auth/login.ts",
        ),
        (
            "Split src/auth and `tests`, add tools/",
            "src/auth/ tests/ tools/",
        ),
        ("Add src/cache", "src/cache/ src/cache.* src/cache"),
        (
            "Speed up login.ts and db/index.ts",
            "src/auth/login.ts src/db/index.ts",
        ),
        ("Export from index.ts", "src/auth/index.ts src/db/index.ts"),
        (
            "Update the README, add CHANGELOG.md and .editorconfig",
            "README.md CHANGELOG.md .editorconfig",
        ),
        (
            "Type src/**/*.ts, *.js and src/{a,c}.ts",
            "src/**/*.ts **/*.js src/{a,c}.ts",
        ),
        ("Style app/(shop)/[id]/page.tsx", "app/(shop)/[id]/page.tsx"),
        (
            "Don't lose 'docs/My Notes.md' or docs/café.md",
            "docs/My Notes.md docs/café.md",
        ),
        ("Follow [the notes](docs/café.md)", "docs/café.md"),
        ("修复src/a.ts的错误，更新README.md", "src/a.ts README.md"),
        ("Fix docs/cafe\u{301}.md", "docs/café.md"),
        ("Add docs/説明.md", "docs/説明.md"),
        ("Fix src/a.ts,src/b.js", "src/a.ts src/b.js"),
        (
            "test the CI/CD and/or TCP/IP, e.g. on Node.js v1.2 by 1/2/2027",
            "",
        ),
        (
            "Serve /api/users from https://x.org/a.ts or github.com/a/b.ts",
            "",
        ),
        (
            "Leave ../up.ts, ~/home.ts, /etc/a.conf, .git/config and .ts files",
            "",
        ),
        (
            "at login.ts:4:7, at node_modules/x/a.js:28:1",
            "src/auth/login.ts",
        ),
        ("Keep {{ x }}, a*b, **very** *much* and me@mail.org", ""),
    ] {
        assert_eq!(finder.patterns(text).join(" "), wanted, "in: {text}");
    }
}

#[test]
fn tasks_that_name_one_path_keep_the_order_of_the_list() {
    let (dir, files) = project();
    let list = TaskList::from_phrases(
        "Fix src/a.ts, Fix src/b.js, Fix src/a.ts, Lint src/, Fix README.md, Test src/b.js",
    );
    let tasks = tasks(&list.items, files.paths().unwrap());
    let order = tasks
        .iter()
        .map(|task| format!("{}<{}", task.id, task.needs.join(",")));
    assert_eq!(
        order.collect::<Vec<_>>().join(" "),
        "fix-a-ts< fix-b-js< fix-a-ts-2<fix-a-ts lint-src<fix-b-js,fix-a-ts-2 fix-readme-md< test-b-js<fix-b-js,lint-src"
    );
    let text = starter(&Toolchain::default(), None, &tasks);
    assert!(!text.contains("on_overlap"));
    load(&text, dir.path(), files);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_valid_workflow_that_says_the_same(
        text in r##"(\{\{|\{%|\{#|%\}|\}\}| endraw |: | #|["'`\\*!&|>{}\[\],~-]| src/a\.ts | src/ | fleet\.(yaml|lock) |null|true|1\.10|0x1F|<<|review|\n|\n- |\n  |[ \t\x1b\u{85}\u{2028}]|é|日本|\PC){1,30}"##
    ) {
        let (dir, files) = project();
        let mut items = TaskList::from_lines(&text).items;
        items.push(Item { title: "Ticket".into(), details: text.trim().into(), ticket: Some(1) });
        let tasks = tasks(&items, files.paths().unwrap());
        let graph = load(&starter(&Toolchain::default(), None, &tasks), dir.path(), files);
        prop_assert_eq!(graph.task_count(), items.len());
        for (task, item) in tasks.iter().zip(&items) {
            let member = graph.members(graph.find(&task.id).unwrap())[0];
            let brief = graph.preview(member).brief.unwrap();
            for part in [&item.title, &item.details] {
                proptest::prop_assert!(brief.contains(part.trim()), "{part:?} is not in {brief:?}");
            }
        }
    }
}

#[test]
fn each_ecosystem_gets_its_commands_in_a_valid_starter() {
    let scripts = ("package.json", r#"{ "scripts": { "test": "vitest" } }"#);
    let unset = (
        "package.json",
        r#"{ "scripts": { "test": "echo no test specified" } }"#,
    );
    let extras = (
        "pyproject.toml",
        "[project]\n[project.optional-dependencies]\ngpu = []\ntest = [\n  \"pytest>=8\",\n]\n[tool.x]\ndev = 1",
    );
    let python_ignored = (".gitignore", ".venv\n__pycache__/\n*.egg-info");
    let cases: [(&[(&str, &str)], &str); 17] = [
        (&[], "||"),
        (
            &[
                scripts,
                ("package-lock.json", ""),
                (".gitignore", "/node_modules\r\n"),
            ],
            "npm ci|npm test|",
        ),
        (
            &[scripts, ("pnpm-lock.yaml", "")],
            "pnpm install --frozen-lockfile|pnpm test|node_modules/",
        ),
        (
            &[scripts, ("yarn.lock", ""), (".yarnrc.yml", "")],
            "yarn install --immutable|yarn test|node_modules/",
        ),
        (&[unset], "npm install --no-package-lock||node_modules/"),
        (
            &[("Cargo.toml", ""), (".gitignore", "/target")],
            "|cargo test --workspace|Cargo.lock",
        ),
        (
            &[("Cargo.toml", ""), ("Cargo.lock", ""), ("go.mod", "")],
            "|cargo test --workspace,go test ./...|target/",
        ),
        (
            &[
                ("uv.lock", ""),
                ("pyproject.toml", "pytest"),
                python_ignored,
            ],
            "uv sync --locked|uv run pytest|",
        ),
        (
            &[("uv.lock", ""), extras, python_ignored],
            "uv sync --locked --extra test|uv run pytest|",
        ),
        (
            &[extras, python_ignored],
            "python3 -m venv .venv && .venv/bin/pip install -e '.[test]' pytest|.venv/bin/python -m pytest|",
        ),
        (
            &[
                ("requirements.txt", ""),
                ("requirements-dev.txt", "pytest"),
                python_ignored,
            ],
            "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt -r requirements-dev.txt pytest|.venv/bin/python -m pytest|",
        ),
        (
            &[("requirements.txt", "flask")],
            "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt pytest||.venv/,**/__pycache__/,**/*.egg-info/",
        ),
        (
            &[("Gemfile", ""), ("Gemfile.lock", ""), ("spec/a.rb", "")],
            "bundle install|bundle exec rspec|",
        ),
        (
            &[
                ("build.gradle.kts", ""),
                ("gradlew", ""),
                ("tools/build/a.kt", ""),
            ],
            "|./gradlew test|.gradle/",
        ),
        (&[("App.sln", "")], "|dotnet test|**/bin/,**/obj/"),
        (&[("mix.exs", "")], "mix deps.get|mix test|deps/,_build/"),
        (&[("Makefile", "all:\ntest: all\n")], "|make test|"),
    ];
    for (present, wanted) in cases {
        let (dir, files) = folder(present);
        let found = Toolchain::of(&files).unwrap();
        let graph = load(&starter(&found, None, &[]), dir.path(), files);
        let warnings = graph.warnings(&DiskFiles::new(dir.path())).unwrap();
        assert!(warnings.is_empty(), "{warnings:?}");
        let workspace = &graph.workflow().workspace;
        let setup: Vec<_> = workspace.setup.iter().map(|step| &*step.run).collect();
        let verify = graph.preview(graph.tasks().next().unwrap()).verify;
        let discard: Vec<_> = workspace.discard.texts().collect();
        let said = [setup.join(","), verify.join(","), discard.join(",")];
        assert_eq!(said.join("|"), wanted);
    }
}

#[test]
fn the_starter_is_valid_with_its_examples_uncommented() {
    let (dir, files) = project();
    let text = starter(&Toolchain::default(), None, &[]);
    let is_example = |line: &str| {
        line.split_once("# ").is_some_and(|(_, rest)| {
            rest.starts_with(' ') || rest.ends_with(':') && !rest.contains(' ')
        })
    };
    let lines = text
        .lines()
        .map(|line| line.replacen("# ", "", is_example(line).into()) + "\n");
    let graph = load(&lines.collect::<String>(), dir.path(), files);
    assert_eq!(format!("{graph:?}").matches("tidy:").count(), 2);
    assert_eq!(
        (graph.group_count(), graph.workflow().workspace.setup.len()),
        (3, 1)
    );
}

#[test]
fn the_example_that_a_drafting_agent_sees_is_valid() {
    let (dir, files) = folder(&[("src/handlers/a.ts", "")]);
    let example = workflow_in(include_str!("draft/brief.md"));
    assert_eq!(load(&example, dir.path(), files).task_count(), 3);
}

#[test]
fn a_draft_is_the_last_block_with_tasks() {
    let draft = "tasks:\n  a:\n    brief: |\n      ```sh\n      ls\n      ```\n";
    let indented: String = draft.lines().map(|line| format!("   {line}\n")).collect();
    for answer in [
        draft.to_owned(),
        format!(
            "Was:\n```yaml\ntasks: {{}}\n```\nNow:\n```yml\n{draft}```\nRun:\n```sh\nfleet apply\n```"
        ),
        format!("````\n{draft}````").replace('\n', "\r\n"),
        format!("1. Here:\n   ```yaml\n{indented}   ```"),
        format!("```yaml\n{draft}"),
    ] {
        assert_eq!(workflow_in(&answer), draft, "in: {answer}");
    }
}
