mod commands;
mod keys;
mod schema;
mod templates;
mod typing;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Diagnostic, Diagnostics, TemplateValues, Workflow, to_value};

impl Workflow {
    /// Reads a workflow that must have no errors.
    fn load(file: &Path, root: &Path, overrides: &[(String, String)]) -> Result<Self, Diagnostics> {
        let (workflow, found) = Self::read(file, root, overrides);
        workflow.filter(|_| !found.has_errors()).ok_or(found)
    }
}

/// A folder that stands for a repository, with room beside it.
struct Repo(TempDir);

impl Repo {
    fn new() -> Self {
        let repo = Self(TempDir::new().unwrap());
        fs::create_dir(repo.root()).unwrap();
        repo
    }

    fn root(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("repo")
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn load(&self, bytes: impl AsRef<[u8]>) -> Result<Workflow, Diagnostics> {
        Workflow::load(&self.write("fleet.yaml", bytes), &self.root(), &[])
    }
}

#[track_caller]
fn load(text: &str) -> Workflow {
    Repo::new().load(text).unwrap()
}

fn findings(text: &str) -> Diagnostics {
    let repo = Repo::new();
    Workflow::read(&repo.write("fleet.yaml", text), &repo.root(), &[]).1
}

/// The one error that `text` has.
#[track_caller]
fn fault(text: &str) -> Diagnostic {
    let found = Repo::new().load(text).map(drop).expect_err(text);
    assert_eq!(found.len(), 1, "{text}\n{found:#?}");
    found[0].clone()
}

/// Checks a finding's code, the text that it underlines and a part of its help.
#[track_caller]
fn assert_says(found: &Diagnostic, code: &str, underlined: &str, help: &str) {
    assert_eq!(
        (found.code, found.labels[0].underlined()),
        (code, underlined),
        "{found:#?}"
    );
    assert!(found.help.as_ref().unwrap().contains(help), "{found:#?}");
}

/// A workflow whose one task, `a`, has these lines.
fn task(lines: &str) -> String {
    format!("tasks:\n  a:\n    {}\n", lines.replace('\n', "\n    "))
}

fn scope(workflow: &Workflow, item: serde_json::Value) -> TemplateValues {
    TemplateValues {
        vars: Some(to_value(&workflow.vars)),
        item: Some(to_value(&item)),
        ..TemplateValues::default()
    }
}
