//! What the targets share: a repository that is only in memory.

use std::path::Path;
use std::sync::LazyLock;

use fleet::graph::{Files, FilesError, Graph, GraphError};
use fleet::model::RepoPath;
use fleet::workflow::{Diagnostics, Workflow};

pub struct Repository;

impl Files for Repository {
    fn paths(&self) -> Result<&[RepoPath], FilesError> {
        static PATHS: LazyLock<[RepoPath; 4]> = LazyLock::new(|| {
            ["README.md", "app/[id]/é.tsx", "src/a.ts", "src/b/a.ts"].map(RepoPath::new)
        });
        Ok(&*PATHS)
    }

    fn names_in(&self, folder: &RepoPath) -> Result<Vec<Vec<u8>>, FilesError> {
        let name_below = |path: &RepoPath| {
            let below = path.as_path().strip_prefix(folder.as_path()).ok()?;
            Some(below.iter().next()?.as_encoded_bytes().to_vec())
        };
        Ok(self.paths()?.iter().filter_map(name_below).collect())
    }

    fn is_dir(&self, path: &RepoPath) -> Result<bool, FilesError> {
        let mut folders = self.paths()?.iter().flat_map(RepoPath::folders);
        Ok(folders.any(|folder| folder == path.as_bytes()))
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, FilesError> {
        Ok(self.paths()?.contains(path).then(|| b"text".into()))
    }
}

pub fn load(text: &str) -> Result<Graph, Diagnostics> {
    let root = Path::new("/nonexistent");
    match Workflow::read_source(text, &root.join("fleet.yaml"), root, &[]) {
        (Some(workflow), found) => {
            Graph::build(workflow, found, &Repository).map_err(|error| match error {
                GraphError::Invalid(found) => found,
                other => panic!("{other}"),
            })
        }
        (None, found) => Err(found),
    }
}
