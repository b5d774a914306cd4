//! Each workflow in examples/, run on a small project. Scripts stand in for the agents and for the
//! projects' build tools; the workflows are otherwise as they are written.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::project;
use crate::harness::Project;

const BUILT_IN: [&str; 4] = ["general-purpose", "explore", "plan", "code-review"];

/// `agent` is the script of every agent. It has the agent's name in `$1`, and the item in `$item`.
fn example(name: &str, files: &[(&str, &str)], agent: &str) -> Project {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("examples/{name}.yaml"));
    let text = fs::read_to_string(path).unwrap();
    let project = project("tasks: {}");
    for (path, content) in files {
        project.write(path, content);
    }
    project.write("fleet.yaml", &text).commit("Add the project");
    project.fleet("validate").exits(0);

    let mut workflow: Value = serde_yaml::from_str(&text).unwrap();
    let declared = workflow["agents"].as_object().cloned().unwrap_or_default();
    for name in declared.keys().map(String::as_str).chain(BUILT_IN) {
        let agent = &mut workflow["agents"][name];
        agent["command"] = json!(["agent", name]);
        // Only a CLI has a list of allowed commands.
        agent.as_object_mut().unwrap().remove("allow");
    }
    project.write("fleet.yaml", serde_yaml::to_string(&workflow).unwrap());
    project.commit("Script the agents");
    let opening = r#"echo "$1/$FLEET_TASK" >> "$PROBE/launches"; item=${FLEET_TASK#*:}; brief=$(cat)
        told() { case $brief in *"$1"*) ;; *) false;; esac; }"#;
    tool(&project, "agent", &format!("{opening}\n{agent}"));
    project
}

fn tool(project: &Project, name: &str, script: &str) {
    project.program(name, &format!("#!/bin/sh\nset -e\n{script}\n"));
}

#[test]
fn test_each_file_tests_every_module_and_follows_a_change() {
    let files = [
        ("src/shop/__init__.py", ""),
        ("src/shop/cart.py", "def add\n"),
        ("src/shop/tax.py", "def rate\n"),
        ("uv.lock", ""),
    ];
    let agent = r#"mkdir -p tests; sed 's/def /def test_/' $item > tests/test_${item##*/}"#;
    let project = example("test-each-file", &files, agent);
    tool(
        &project,
        "uv",
        r#"[ $1 = sync ] || cat ${4:-tests/*} | grep -c 'def test_'"#,
    );
    project.apply().exits(0);
    assert_eq!(project.landed("tests/test_cart.py"), "def test_add");
    assert_eq!(project.task("suite")["summary"], "2");

    project.fleet("merge --yes").exits(0);
    project.launches();
    project
        .write("src/shop/tax.py", "def rate\ndef exempt\n")
        .commit("Add exemptions");
    project.apply().exits(0);
    assert_eq!(project.launches(), "tester/test:src/shop/tax.py");
    assert_eq!(project.task("suite")["summary"], "3");
}

#[test]
fn typed_migration_converts_each_layer_on_top_of_the_one_below() {
    let files = [
        ("src/models/user.js", ""),
        ("src/models/order.js", ""),
        (
            "src/services/billing.js",
            "src/models/user\nsrc/models/order\n",
        ),
        ("src/routes/pay.js", "src/services/billing\n"),
        ("tsconfig.json", "allowJs\n"),
        ("package-lock.json", ""),
    ];
    let agent = "if [ $item = strict ]; then : > tsconfig.json; else mv $item ${item%.js}.ts; fi";
    let project = example("typed-migration", &files, agent);
    tool(&project, "npm", "");
    // A typed file may import only typed files, and any other needs `allowJs`.
    let tsc = "for import in $(cat src/*/*.ts); do test -e $import.ts; done
        grep -q allowJs tsconfig.json || ! ls src/*/*.js";
    tool(&project, "npx", tsc);
    project.apply().exits(0).never_says("retrying");
    assert_eq!(
        project.landed_files(),
        "package-lock.json src/models/order.ts src/models/user.ts src/routes/pay.ts \
         src/services/billing.ts tsconfig.json"
    );
    assert_eq!(project.landed("tsconfig.json"), "");

    project.fleet("merge --yes").exits(0);
    project.fleet("plan --check").exits(0);
}

#[test]
fn rename_takes_forty_files_in_four_batches_and_compiles_at_the_end() {
    let paths = Vec::from_iter((0..40).map(|number| format!("src/m{number}.rs")));
    let mut files = Vec::from_iter(paths.iter().map(|path| (path.as_str(), "use Account;\n")));
    files.extend([
        ("src/other.rs", "use Accounting;\n"),
        ("tests/all.rs", "use Account;\n"),
    ]);
    let agent = r#"files=$(echo "$brief" | sed -n 's/^- src/src/p')
        if [ $item = build ]; then told tests/all.rs; files=tests/all.rs; fi
        for file in $files; do echo 'use Customer;' > $file; done"#;
    let project = example("rename", &files, agent);
    tool(&project, "cargo", "! grep -rw Account src tests");
    project.apply().exits(0);
    assert_eq!(project.launches().split(' ').count(), 4 + 1);
    assert_eq!(project.landed_tasks().len(), 40 + 1);
    assert_eq!(
        project.git("grep -l Account fleet/work -- src tests"),
        "fleet/work:src/other.rs"
    );
}

#[test]
fn feature_builds_on_an_approved_contract_and_ends_with_the_leads_review() {
    let files = [
        ("api/orders", ""),
        ("web/orders", ""),
        ("CHANGELOG.md", ""),
        ("package-lock.json", ""),
    ];
    let agent = r#"case $item in
        contract) echo 'GET /orders.csv';;
        api|web) cp docs/design/export.md $item/export; echo $item >> CHANGELOG.md;;
        docs) mkdir docs/guide; echo Export > docs/guide/export.md;;
        tests) mkdir e2e; echo 'cmp api/export web/export' > e2e/export;;
        review) told 'You are the tech lead'; told +++\ b/e2e/export; pass;;
        esac"#;
    let project = example("feature", &files, agent);
    tool(&project, "npm", r#"[ "$*" != 'run e2e' ] || sh e2e/export"#);
    project.apply().exits(3);
    assert_eq!(project.launches(), "lead/contract");

    project.fleet("approve contract").exits(0);
    project.apply().exits(0).says("passes with");
    assert_eq!(project.landed("web/export"), "GET /orders.csv");
    assert_eq!(
        project.sh("git show fleet/work:CHANGELOG.md | sort | words"),
        "api web"
    );
    assert_eq!(project.landed_tasks().len(), 5);
    assert_eq!(project.task("review")["output"]["spec"], true);
}

#[test]
fn specialists_feed_one_report_even_when_one_of_them_fails() {
    let agent = r#"case $item in
        security) echo '[{"file": "src/db", "problem": "SQL from strings", "severity": "high"}]';;
        performance) echo '[]';;
        reliability) echo 'I ran out of time';;
        report) echo "$brief" | grep -e '^- high' -e '^###' -e 'audit failed';;
        esac"#;
    let project = example("specialists", &[("src/db", "")], agent);
    project.apply().exits(0);
    assert_eq!(
        project.landed("docs/audit.md"),
        "### security\n- high, src/db: SQL from strings\n### performance\n### reliability\n\
         This audit failed. Say so in the report."
    );
    assert_eq!(project.landed_tasks(), ["report"]);
}

#[test]
fn scout_hands_out_the_work_and_entries_with_one_file_take_turns() {
    let files = [
        ("db/a_test.go", "sleep\nport\nrest\n"),
        ("web/b_test.go", "port\nrest\n"),
    ];
    let agent = r#"case $item in
        scout) echo '[{"id": "sleep", "cause": "It sleeps.", "files": ["db/a_test.go"]},
            {"id": "port", "cause": "A fixed port.", "files": ["web/b_test.go", "db/a_test.go"]}]';;
        *) for file in $(grep -l $item */*_test.go); do
            rest=$(grep -v $item $file); echo "$rest" > $file; done;;
        esac"#;
    let project = example("scout", &files, agent);
    tool(
        &project,
        "go",
        "if [ $4 = ./... ]; then ! grep -v rest */*_test.go; else ls $4; fi",
    );
    project.apply().exits(0);
    assert_eq!(
        project.states(),
        "scout=done fix:port=done fix:sleep=done suite=done"
    );
    assert_eq!(files.map(|(path, _)| project.landed(path)), ["rest"; 2]);
}

#[test]
fn one_at_a_time_reviews_every_step_and_hands_a_rejected_one_over() {
    let agent = r#"case $1/$item in
        reviewer/review) told +++\ b/src/settings; pass;;
        reviewer/*) if [ -e tests/$item ]; then pass; else reject "$item has no test"; fi;;
        builder/middleware) echo code > src/$item;;
        builder/*) echo code > src/$item; echo test > tests/$item;;
        senior/*) told "$item has no test"; echo test > tests/$item;;
        esac"#;
    let project = example(
        "one-at-a-time",
        &[("src/lib", ""), ("tests/lib", "")],
        agent,
    );
    tool(&project, "cargo", "");
    project.apply().exits(0);
    assert_eq!(
        project.sh("words < $PROBE/launches"),
        "builder/bucket reviewer/bucket builder/middleware reviewer/middleware senior/middleware \
         reviewer/middleware builder/settings reviewer/settings reviewer/review"
    );
    assert_eq!(project.landed_tasks(), ["bucket", "middleware", "settings"]);
    assert_eq!(project.landed("tests/middleware"), "test");
}

#[test]
fn review_pull_requests_looks_at_each_head_and_again_only_after_a_push() {
    let agent = r#"told "+$(cat change)"
        if grep -q bug change; then verdict=request-changes; else verdict=approve; fi
        echo "{\"verdict\": \"$verdict\", \"comments\": []}""#;
    let project = example("review-pull-requests", &[], agent);
    project.sh("git clone -q . ../origin; git remote add origin ../origin");
    let push = |number: u32, text: &str| {
        project.sh(&format!(
            "cd ../origin; git switch -qd main; echo {text} > change; git add change
             git commit -qm Change; git update-ref refs/pull/{number}/head HEAD"
        ))
    };
    let verdicts = || {
        project.fleet("apply --yes --var 'pulls=[7, 8]'").exits(0);
        ["judge:7", "judge:8"].map(|id| project.task(id)["output"]["verdict"].clone())
    };
    push(7, "fine");
    push(8, "bug");
    assert_eq!(verdicts(), ["approve", "request-changes"]);

    project.launches();
    push(8, "mended");
    assert_eq!(verdicts(), ["approve", "approve"]);
    assert_eq!(project.launches(), "code-review/judge:8");
    assert!(!project.has_result_branch());
}

#[test]
fn tickets_become_three_reviewed_branches() {
    let files = [
        ("src/cart", ""),
        ("test/cart", ""),
        ("package-lock.json", ""),
    ];
    let agent = "if [ $1 = code-review ]; then told +$item; pass; else echo $item | tee src/cart > test/cart; fi";
    let project = example("tickets", &files, agent);
    tool(&project, "npm", "cmp src/cart test/cart");
    project.apply().exits(0);
    for number in [101, 117, 120] {
        let branch = format!("fix/shop-{number}");
        assert_eq!(
            project.git(&format!("show {branch}:src/cart")),
            format!("SHOP-{number}")
        );
        assert_eq!(
            project.git(&format!("rev-list --count main..{branch}")),
            "1"
        );
    }
    assert_eq!(
        project.git("log -1 --format=%s fix/shop-117"),
        "Refuse a quantity below one"
    );
    assert_eq!(project.launches().matches("code-review").count(), 3);
}
