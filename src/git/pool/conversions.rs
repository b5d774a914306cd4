//! Line endings and filters. When their rules change, git leaves files as the old rules wrote them.
//! A task would see those, and land them so with its first edit.

use std::collections::BTreeSet;
use std::fs;

use super::entry::PoolEntry;
use crate::git::{Repo, Result};
use crate::model::{Digest, RepoPath, TreeId};

const ATTRIBUTES: &str = ".gitattributes";

const SETTINGS: &str = r"^(core\.(autocrlf|eol|symlinks|attributesfile)$|filter\.)";

/// Of the rules that no tree holds.
pub(super) fn digest_of_settings(repo: &Repo) -> Result<Digest> {
    let git = repo.git("config").args(["--get-regexp", SETTINGS]);
    let mut rules = git.answer()?.unwrap_or_default().into_bytes();
    rules.extend(fs::read(repo.common_dir().join("info/attributes")).unwrap_or_default());
    Ok(Digest::of(rules))
}

impl PoolEntry {
    /// Says whether its files were written under other settings. Those bear on every file, as the
    /// topmost attributes do.
    pub fn note_settings(&mut self, now: Digest) -> bool {
        let differ = self.state.conversions.is_some_and(|then| then != now);
        self.note_attributes(differ.then(|| RepoPath::new(ATTRIBUTES)));
        differ
    }

    pub fn note_attributes(&mut self, changed: impl IntoIterator<Item = RepoPath>) {
        let attributes = (changed.into_iter()).filter(|path| path.as_path().ends_with(ATTRIBUTES));
        (self.state.changed_attributes).extend(attributes.map(|path| path.as_bytes().into()));
    }

    /// Checks out again those files of `tree` whose rules have changed.
    pub fn convert_again(&mut self, repo: &Repo, tree: &TreeId) -> Result<()> {
        let mut files = BTreeSet::new();
        for attributes in self.state.changed_attributes.iter().map(RepoPath::new) {
            let below = repo.files_at(tree, attributes.folders().last().unwrap_or_default())?;
            let blobs = below.into_iter().filter(|(_, entry)| entry.is_blob());
            files.extend(blobs.map(|(path, _)| path));
        }
        if !files.is_empty() {
            // Git writes only the files that the index does not vouch for.
            (self.git(repo, "update-index")?)
                .args(["--force-remove", "-z", "--stdin"])
                .input_list(files.iter().map(RepoPath::as_bytes))
                .run()?;
            self.read_tree(repo, None, tree)?;
        }
        self.state.changed_attributes.clear();
        Ok(())
    }
}
