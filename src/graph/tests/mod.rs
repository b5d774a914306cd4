mod briefs;
mod expansion;
mod keys;
mod needs;
mod overlap;
mod warnings;

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{
    DiskFiles, Files, Graph, GraphError, GroupIx, Instructions, MissingTexts, Need, NeedResult,
    NeedResults, RenderContext, TaskIx, TextSource,
};
use crate::model::{Answer, CommitId, StateKind};
use crate::workflow::{Diagnostic, Diagnostics, Workflow};

impl Graph {
    /// The `fleet.yaml` in `root`, laid over the files there.
    pub(crate) fn of_folder(root: &Path) -> Result<Self, Diagnostics> {
        match Workflow::read(&root.join("fleet.yaml"), root, &[]) {
            (Some(workflow), found) => {
                Self::build(workflow, found, &DiskFiles::new(root)).map_err(|error| match error {
                    GraphError::Invalid(found) => found,
                    other => panic!("{other}"),
                })
            }
            (None, found) => Err(found),
        }
    }
}

/// Loads `yaml` as the `fleet.yaml` of a folder that holds `files`, each a path or `path=content`.
/// The folder lives as long as the graph is in use.
fn try_graph(yaml: &str, files: &[&str]) -> Result<Loaded, Diagnostics> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let files = files
        .iter()
        .map(|file| file.split_once('=').unwrap_or((file, "")));
    for (path, content) in files.chain([("fleet.yaml", yaml)]) {
        fs::create_dir_all(root.join(Path::new(path).parent().unwrap())).unwrap();
        fs::write(root.join(path), content).unwrap();
    }
    let graph = Graph::of_folder(root)?;
    Ok(Loaded {
        graph,
        results: NeedResults::default(),
        folder,
    })
}

#[track_caller]
fn graph(yaml: &str, files: &[&str]) -> Loaded {
    try_graph(yaml, files).unwrap_or_else(|found| panic!("{:#?}", messages(&found)))
}

#[track_caller]
fn findings(yaml: &str, files: &[&str]) -> Diagnostics {
    try_graph(yaml, files)
        .err()
        .expect("the workflow is refused")
}

/// The one error in a workflow.
#[track_caller]
fn error(yaml: &str, files: &[&str]) -> Diagnostic {
    let found = findings(yaml, files);
    let errors: Vec<_> = found.iter().filter(|found| found.is_error()).collect();
    assert_eq!(errors.len(), 1, "{:#?}", messages(&found));
    errors[0].clone()
}

fn messages(found: &Diagnostics) -> Vec<String> {
    found
        .iter()
        .map(|found| format!("{}: {}", found.code, found.message))
        .collect()
}

fn underlined(found: &Diagnostic) -> Vec<&str> {
    found
        .labels
        .iter()
        .map(|label| label.underlined().trim_matches('"'))
        .collect()
}

struct Loaded {
    graph: Graph,
    results: NeedResults,
    folder: tempfile::TempDir,
}

impl Loaded {
    fn task(&self, id: &str) -> TaskIx {
        self.graph.members(self.graph.find(id).unwrap())[0]
    }

    fn files(&self) -> DiskFiles {
        DiskFiles::new(self.folder.path())
    }

    /// Supplies the texts that `render` asks for, as the engine does.
    fn loading<T>(&self, render: impl Fn(&Graph) -> Result<T, MissingTexts>) -> T {
        render(&self.graph).unwrap_or_else(|MissingTexts(sources)| {
            for source in sources {
                let text = match &source {
                    TextSource::File(path) => self.files().text(path).unwrap(),
                    TextSource::Diff { commit, .. } | TextSource::BranchDiff(commit) => {
                        Some(format!("the diff of {commit}"))
                    }
                };
                self.graph.supply(source, text);
            }
            self.loading(render)
        })
    }

    fn group(&self, id: &str) -> GroupIx {
        self.graph.group_of(self.graph.find(id).unwrap())
    }

    fn ids(&self) -> Vec<&str> {
        self.graph
            .tasks()
            .map(|task| self.graph[task].id.as_str())
            .collect()
    }

    fn named(&self, needs: &[Need]) -> Vec<&str> {
        needs
            .iter()
            .map(|&need| self.graph.id(need).as_str())
            .collect()
    }

    fn end(&mut self, id: &str, state: StateKind, summary: &str, output: Option<Value>) {
        let answer = Answer {
            summary: summary.into(),
            output,
            no_change: None,
        };
        let diff = TextSource::Diff {
            start: CommitId::new(""),
            commit: CommitId::new(id),
        };
        let outcome = NeedResult {
            state,
            answer,
            files: vec!["f.rs".into()],
            diff: Some(diff),
        };
        let task = self.task(id);
        self.results.set(&self.graph, task, outcome);
    }

    fn say(&mut self, id: &str, summary: &str) {
        self.end(id, StateKind::Done, summary, None);
    }

    fn output(&mut self, id: &str, output: Value) {
        self.end(id, StateKind::Done, "", Some(output));
    }

    #[track_caller]
    fn render(&self, ids: &[&str]) -> Instructions {
        let tasks: Vec<_> = ids.iter().map(|id| self.task(id)).collect();
        let context = RenderContext {
            results: &self.results,
            changed: &[],
            whole_diff: Some("+the whole diff"),
        };
        self.loading(|graph| graph.render(&tasks, &context))
            .unwrap_or_else(|found| panic!("{:#?}", messages(&found)))
    }

    #[track_caller]
    fn brief(&self, id: &str) -> String {
        self.render(&[id]).brief.unwrap()
    }
}
