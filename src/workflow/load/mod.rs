//! Finds a workflow, and turns its keys into a [`Workflow`], reporting all that is wrong at once.

mod agents;
mod combinations;
mod for_each;
mod keys;

mod settings;
mod tasks;
mod values;
mod vars;

pub use settings::is_letter;

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::keys::{entries, key};
use super::file::File;
use super::source::{MAX_FILE_BYTES, ReadError, Source, repo_path};
use super::template::Compiler;
use super::yaml::{self, RawScalars};
use super::{Agent, Diagnostic, Diagnostics, OutputSchema, Span, Vars, Workflow, schema, typos};
use crate::model::RepoPath;

const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::new(5).unwrap();

/// The workflow, if the file could be parsed, and every diagnostic about it.
type Loaded = (Option<Workflow>, Diagnostics);

/// Looks for `fleet.yaml` or `fleet.yml` from `cwd` up to `root`.
pub fn find(cwd: &Path, root: &Path) -> Option<PathBuf> {
    let (cwd, root) = (canonical(cwd), canonical(root));
    let folders = cwd
        .ancestors()
        .take_while(|folder| *folder == cwd || folder.starts_with(&root));
    let mut files =
        folders.flat_map(|folder| ["fleet.yaml", "fleet.yml"].map(|name| folder.join(name)));
    files.find(|file| file.is_file())
}

impl Workflow {
    /// Reads a workflow, and returns it with its errors and warnings. Broken keys are dropped and
    /// their tasks kept, so that later checks can report in the same pass. A workflow with errors
    /// must not be run. `overrides` are the `--var`s.
    pub fn read(file: &Path, root: &Path, overrides: &[(String, String)]) -> Loaded {
        let location = Location::new(file, root);
        location.read(Source::read(location.name(), file), overrides)
    }

    /// As [`read`](Self::read), for text that need not be on disk.
    pub fn read_source(
        text: &str,
        file: &Path,
        root: &Path,
        overrides: &[(String, String)],
    ) -> Loaded {
        let location = Location::new(file, root);
        location.read(Source::new(location.name(), text), overrides)
    }
}

/// An absolute path with the links resolved in as much of it as exists.
fn canonical(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = path.ancestors().find_map(|start| {
        let mut real = start.canonicalize().ok()?;
        for part in path.strip_prefix(start).ok()? {
            if part == ".." {
                real.pop();
            } else {
                real.push(part);
            }
        }
        Some(real)
    });
    real.unwrap_or(path)
}

struct Location {
    file: PathBuf,
    path: Option<RepoPath>,
    folder: PathBuf,
    root: PathBuf,
}

impl Location {
    fn new(file: &Path, root: &Path) -> Self {
        let folder = file.parent().filter(|folder| *folder != Path::new(""));
        let (folder, root) = (canonical(folder.unwrap_or(Path::new("."))), canonical(root));
        let path = repo_path(&folder.join(file.file_name().unwrap_or_default()), &root);
        Self {
            file: file.to_owned(),
            path,
            folder,
            root,
        }
    }

    /// The file's name in diagnostics.
    fn name(&self) -> String {
        self.path
            .as_ref()
            .map_or_else(|| self.file.display().to_string(), RepoPath::to_string)
    }

    fn read(
        &self,
        source: Result<Arc<Source>, ReadError>,
        overrides: &[(String, String)],
    ) -> Loaded {
        let source = match source {
            Ok(source) => source,
            Err(why) => return (None, self.unreadable(&why).into()),
        };
        let (workflow, found) = self.interpret(&source, overrides);
        // A pasting or spacing mistake causes many misleading errors, so only the cause is
        // reported.
        match found
            .iter()
            .find_map(|error| typos::root_cause(&source, error))
        {
            Some(cause) => (None, cause.into()),
            None => (workflow, found),
        }
    }

    fn interpret(&self, source: &Arc<Source>, overrides: &[(String, String)]) -> Loaded {
        let (top, mut found) = (Span::document(source), Diagnostics::default());
        let (document, scalars) = match yaml::parse(source, &mut found) {
            Ok(parsed) => parsed,
            Err(error) => return (None, error.into()),
        };
        let Some((file, incomplete)) = schema::read(document, &top, &mut found) else {
            return (None, found);
        };
        let loader = Loader {
            location: self,
            top,
            found,
            scalars,
            compiler: Compiler::new(self.root.clone(), self.folder.clone()),
            vars: Vars::default(),
            missing_vars: Vec::new(),
            agents: BTreeMap::new(),
            outputs: BTreeMap::new(),
        };
        let (workflow, found) = loader.workflow(&file, overrides, &incomplete);
        (Some(workflow), found)
    }

    fn unreadable(&self, why: &ReadError) -> Diagnostic {
        let message = format!("cannot read {}: {why}", self.name());
        match why {
            ReadError::Io(_) => Diagnostic::error("unreadable", message)
                .help("check the path; `fleet init` starts a new workflow"),
            ReadError::NotText(_) => {
                Diagnostic::error("unreadable", message).help("save it as UTF-8")
            }
            ReadError::TooLarge => Diagnostic::error("too-large", message).help(format!(
                "keep it under {} MiB with `for_each` and template files",
                MAX_FILE_BYTES >> 20
            )),
        }
    }
}

/// Converts a [`File`] to a [`Workflow`]. Each method reports a bad key, then treats it as absent.
struct Loader<'a> {
    location: &'a Location,
    top: Span,
    found: Diagnostics,
    scalars: RawScalars,
    compiler: Compiler,
    vars: Vars,
    /// Required vars that were given no value.
    missing_vars: Vec<String>,
    agents: BTreeMap<String, Arc<Agent>>,
    /// Compiled `output` schemas by their JSON, since many tasks may share one.
    outputs: BTreeMap<String, OutputSchema>,
}

impl Loader<'_> {
    fn workflow(
        mut self,
        file: &File,
        overrides: &[(String, String)],
        incomplete: &HashSet<String>,
    ) -> (Workflow, Diagnostics) {
        let top = self.top.with(file);
        self.read_vars(key!(top, vars), overrides);
        for (name, text) in file.templates.iter().flatten() {
            let node = self.top.field("templates").entry(name).with(text);
            self.compiler.define(name, &self.text(&node), node.span);
        }
        self.read_agents(file);
        let name = self.name(key!(top, name));
        let tasks = self.tasks(file, incomplete);
        let review = self.final_review(&top);
        let branch = self.branch(key!(top, branch));
        let gate = entries(key!(top, gate)).filter_map(|node| self.command(node));
        let gate = gate.collect();
        let workspace = key!(top, workspace).map(|keys| self.workspace(keys.span.with(&keys.0)));
        let base = self.setting(key!(top, base));

        self.found.sort();
        let workflow = Workflow {
            file: self.location.file.clone(),
            path: self.location.path.clone(),
            branch: branch.unwrap_or_else(|| format!("fleet/{name}")),
            name,
            description: key!(top, description).map(|node| self.text(&node).into()),
            secrets: self.texts(key!(top, secrets)),
            budget: self.budget(file),
            vars: self.vars,
            concurrency: file.concurrency.unwrap_or(DEFAULT_CONCURRENCY),
            schedule: file.schedule.unwrap_or_default(),
            on_overlap: file.on_overlap.unwrap_or_default(),
            base,
            gate,
            review,
            require_ticket: file.require_ticket.unwrap_or(false),
            lockfile: file.lockfile.unwrap_or(true),
            workspace: workspace.unwrap_or_default().into(),
            agents: self.agents,
            tasks,
            renderer: Arc::new(self.compiler.finish()),
        };
        (workflow, self.found)
    }
}
