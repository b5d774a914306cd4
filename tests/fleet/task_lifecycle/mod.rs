//! A task's life: order, results, fan-out, reviews, approval, the gate and shared files.

mod approval;
mod batches;
mod commands;
mod examples;
mod fan_out;
mod gate;
mod order;
mod own_branches;
mod results;
mod review;
mod settings;
mod shares;
mod terminal;

use std::fs::File;

use rustix::process::Signal;

use crate::harness::{Project, Running, wait_until};

/// A project with these programs: `pass` and `reject FINDING` give a reviewer's verdict,
/// `until_signal NAME` is the stub's `wait_for` for commands, and `words` joins lines.
fn project(workflow: &str) -> Project {
    let project = Project::new(workflow);
    let script = |name, body| project.program(name, &format!("#!/bin/sh\n{body}\n"));
    script(
        "pass",
        r#"echo '{"spec": true, "quality": true, "findings": []}'"#,
    );
    script(
        "reject",
        r#"printf '{"spec": true, "quality": false, "findings": ["%s"]}' "$1""#,
    );
    script(
        "until_signal",
        r#"until [ -e "$PROBE/$1" ]; do [ -d "$PROBE" ] || exit 1; sleep 0.02; done"#,
    );
    script("words", "echo $(cat)");
    project
}

impl Project {
    /// Applies until a task signals `point`, and kills fleet there.
    fn apply_and_kill_at(&self, point: &str) {
        let run = self.start("apply --yes");
        self.wait_for(point);
        self.kill(run);
    }

    /// Also waits for the run's children to be gone, so that none acts on a later signal.
    fn kill(&self, run: Running) {
        run.stop(Signal::KILL);
        let guard = self
            .root
            .join(self.sh("find .git/fleet -name '*.children'"));
        File::open(guard).unwrap().lock().unwrap();
    }

    /// Waits until a field of a task's status has this value.
    #[track_caller]
    fn wait_for_status(&self, id: &str, field: &str, value: &str) {
        wait_until(value, || self.task(id)[field] == value);
    }

    /// The result branch's files, less those that every project has.
    fn landed_files(&self) -> String {
        let files = self.git("ls-tree -r --name-only fleet/work");
        let is_new = |file: &&str| !matches!(*file, "README.md" | "fleet.yaml" | "fleet.lock");
        Vec::from_iter(files.lines().filter(is_new)).join(" ")
    }

    fn has_result_branch(&self) -> bool {
        !self.git("branch --list fleet/work").is_empty()
    }
}
