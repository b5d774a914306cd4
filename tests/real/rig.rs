//! A workflow of one task, `t`, whose agent is a real CLI with a home and a model of its own.

use std::path::PathBuf;

use fleet::workflow::Cli;
use serde_json::{Value, json};

use crate::harness::{Project, Ran, Running, wait_until};
use crate::model::Model;
use crate::record::Recorder;
use crate::subject::Subject;

pub const BRIEF: &str = "Greet the aardvark.";

/// Tells each model where its task's worktree is.
pub const SETUP: &str = r#"printf %s "$PWD" > "$PROBE/root.$FLEET_TASK""#;

/// `agent`, `task` and `budget` are written to the workflow at each `apply`.
pub struct Rig {
    pub project: Project,
    pub model: Model,
    pub agent: Value,
    pub task: Value,
    pub budget: Value,
    subject: Subject,
}

/// A project in which the real CLIs can be found. Files whose names end in `.mark` are ignored.
pub fn project() -> Project {
    let is_isolated = std::env::var_os("FLEET_TEST_ISOLATED").is_some();
    assert!(
        is_isolated,
        "run this with scripts/test-real-clis, which keeps the CLIs off the network"
    );
    let project = Project::new("");
    let path = format!(
        "{}/bin:{}",
        project.sandbox.display(),
        std::env::var("PATH").unwrap()
    );
    project
        .write(".gitignore", "*.mark\n")
        .write(
            "test.sh",
            "echo passed $((6 * 7)); touch \"${1-tested}.mark\"\n",
        )
        .commit("Add a test");
    project
        .with_env("PATH", &path)
        .with_env("TMPDIR", &std::env::var("TMPDIR").unwrap())
}

/// An agent for `task`, and the model that it talks to.
pub fn cast(project: &Project, task: &str, subject: Subject, steps: &[Value]) -> (Value, Model) {
    let root_file = project.sandbox.join(format!("probe/root.{task}"));
    let model = Model::start(&project.sandbox.join(task), &root_file, steps);
    let mut agent = subject.agent();
    agent["env"] = model.connect().into_iter().collect();
    (agent, model)
}

impl Rig {
    pub fn new(subject: Subject, steps: &[Value]) -> Self {
        let project = project();
        let (agent, model) = cast(&project, "t", subject, steps);
        Self {
            project,
            model,
            agent,
            task: json!({ "brief": BRIEF, "verify": "sh test.sh", "retries": 0 }),
            budget: json!({}),
            subject,
        }
    }

    /// Starts `fleet apply`, which is killed if the test ends first.
    pub fn start(&self) -> Running {
        let workflow = json!({
            "agents": { "general-purpose": self.agent },
            "workspace": { "setup": SETUP },
            "budget": self.budget,
            "tasks": { "t": self.task },
        });
        self.project.write("fleet.yaml", workflow.to_string());
        self.project.start("apply --yes")
    }

    pub fn apply(&self) -> Ran {
        self.start().wait()
    }

    /// Records the agent's first process under `name`, if recordings were asked for.
    pub fn record(&self, name: &str) -> Option<Recorder> {
        Recorder::if_asked(&self.project, self.subject, name)
    }

    pub fn status(&self) -> Value {
        self.project.task("t")
    }

    pub fn worktree(&self) -> PathBuf {
        self.project.probe("root.t").into()
    }

    pub fn wait_for_requests(&self, count: usize) {
        wait_until("the model to be asked", || {
            self.model.requests().len() >= count
        });
    }

    #[track_caller]
    pub fn assert_last_request_has(&self, texts: &[&str]) {
        let request = self.model.requests().pop().expect("the model was asked");
        for text in texts {
            assert!(request.contains(text), "the model was not told `{text}`");
        }
    }

    #[track_caller]
    pub fn assert_paid_for(&self, answers: usize) {
        assert_usage(&self.status()["usage"], self.subject, answers);
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.project.fleet("logs"));
        }
    }
}

#[track_caller]
pub fn assert_usage(usage: &Value, subject: Subject, answers: usize) {
    assert_eq!(
        [&usage["input_tokens"], &usage["output_tokens"]],
        [1000 * answers, 50 * answers]
    );
    let has_price = matches!(subject, Subject::Native(Cli::Claude | Cli::Opencode));
    let micro_dollars = usage["usd"]
        .as_f64()
        .map(|usd| (usd * 1e6).round() as usize);
    assert_eq!(micro_dollars, has_price.then_some(3210 * answers));
}
