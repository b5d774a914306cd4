//! The one file that `init` and `draft` add to a checkout.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{Error, Result};
use crate::engine::WorkflowArgs;
use crate::git::{GitError, Repo};
use crate::graph::{Files, Graph, GraphError};
use crate::workflow::{self, Workflow};

/// The schema is saved in the git folder, so that it adds no file to the checkout.
const SCHEMA_FILE: &str = "fleet.schema.json";

/// The path of a workflow file that does not exist yet.
pub struct NewFile {
    pub path: PathBuf,
    /// The repository's root, or outside one the current folder.
    pub root: PathBuf,
    pub repo: Option<Repo>,
}

impl NewFile {
    /// The file that `-f` names, or else `fleet.yaml` at the root.
    pub fn at(args: &WorkflowArgs) -> Result<Self> {
        let repo = match Repo::discover(&args.cwd) {
            Err(GitError::NoRepository(_) | GitError::Spawn(_)) => None,
            found => Some(found?),
        };
        let root = repo.as_ref().map_or(&*args.cwd, Repo::root).to_owned();
        let path = match &args.file {
            Some(file) => args.cwd.join(file),
            None => workflow::find(&args.cwd, &root).unwrap_or_else(|| root.join("fleet.yaml")),
        };
        if path.symlink_metadata().is_ok() {
            return Err(Error::FileExists(path));
        }
        Ok(Self { path, root, repo })
    }

    /// Validates `text` as `plan` would if it were saved at this path.
    pub fn check(&self, text: &str, files: &dyn Files) -> std::result::Result<Graph, GraphError> {
        match Workflow::read_source(text, &self.path, &self.root, &[]) {
            (Some(workflow), found) => Graph::build(workflow, found, files),
            (None, found) => Err(GraphError::Invalid(found)),
        }
    }

    /// Writes `text`, below the line that leads editors to the schema.
    pub fn write(&self, text: &str) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.root);
        fs::create_dir_all(folder).map_err(Error::writing(folder))?;
        let text = self.schema_line(folder).unwrap_or_default() + text;
        let mut file = File::create_new(&self.path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::FileExists(self.path.clone()),
            _ => Error::writing(&self.path)(error),
        })?;
        file.write_all(text.as_bytes()).map_err(|error| {
            let _ = fs::remove_file(&self.path);
            Error::writing(&self.path)(error)
        })
    }

    /// Saves the schema. It is optional, so a failure only leaves the line out.
    fn schema_line(&self, folder: &Path) -> Option<String> {
        let schema = self.repo.as_ref()?.common_dir().join(SCHEMA_FILE);
        fs::write(&schema, format!("{:#}\n", workflow::schema())).ok()?;
        let folder = folder.canonicalize().ok()?;
        let (up, below) = (folder.ancestors().enumerate())
            .find_map(|(up, ancestor)| Some((up, schema.strip_prefix(ancestor).ok()?)))?;
        // The language server reads the path only as far as a space.
        let below = below
            .to_str()
            .filter(|it| !it.contains(char::is_whitespace))?;
        let up = if up == 0 { "./" } else { &"../".repeat(up) };
        Some(format!(
            "# yaml-language-server: $schema={up}{below}\n\
             # In another clone, `fleet schema > .git/{SCHEMA_FILE}` makes that file for your editor.\n"
        ))
    }
}
