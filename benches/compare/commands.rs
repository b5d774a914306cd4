//! Every everyday command, on a usual input and on one ten or more times the size.

use crate::sandbox::{Sandbox, lines, median, report, source_file};

pub fn run() {
    on(20, 20_000, 9);
    on(1000, 200_000, 3);
}

fn on(tasks: usize, files: usize, runs: usize) {
    println!("  {tasks} tasks, {files} files");
    let sandbox = Sandbox::with_files(files, 1);
    let writers = lines(tasks, |n| {
        format!(
            "  t{n}: {{ run: echo done >> {0}, owns: {0} }}",
            source_file(n * files / tasks)
        )
    });
    sandbox.write("fleet.yaml", &format!("tasks:\n{writers}"));
    sandbox.sh("git add -A; git commit -qm Workflow; git tag start");
    let repeated =
        |what: &str, arguments: &str| report(what, &median(runs, || sandbox.fleet(arguments)), "");
    let once = |arguments: &str| report(arguments, &sandbox.fleet(arguments), "");

    repeated("validate", "validate");
    repeated("plan, all to run", "plan");
    once("apply --yes");
    repeated("plan, up to date", "plan --check");
    repeated("apply, up to date", "apply --yes");
    for arguments in [
        "status",
        "status --json",
        "show t1",
        "logs",
        "diff",
        "graph",
        "report",
        "report --html ../report.html",
        "doctor",
    ] {
        repeated(arguments, arguments);
    }
    for arguments in ["revert t1", "apply --yes t1", "merge --yes", "clean"] {
        once(arguments);
    }
    let merged = sandbox.sh("git diff --name-only start main src");
    assert_eq!(merged.lines().count(), tasks, "not every task was merged");
}
