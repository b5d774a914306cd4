//! Line endings and filters. When their rules change, git leaves files as the old rules wrote them.
//! A task would see those, and land them so with its first edit.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::disk::remove;
use super::entry::PoolEntry;
use crate::git::{Repo, Result};
use crate::model::{Digest, RepoPath, TreeId};

const ATTRIBUTES: &str = ".gitattributes";

const SETTINGS: &str = r"^(core\.(autocrlf|eol|symlinks|attributesfile)$|filter\.)";

/// The digest of the conversion rules that are not in any tree: the config and `info/attributes`.
pub(super) fn digest_of_settings(repo: &Repo) -> Result<Digest> {
    let git = repo.git("config --get-regexp").arg(SETTINGS);
    let mut rules = git.answer()?.unwrap_or_default().into_bytes();
    rules.extend(fs::read(repo.common_dir().join("info/attributes")).unwrap_or_default());
    Ok(Digest::of(rules))
}

impl PoolEntry {
    /// Says whether the files were written under other settings. Settings bear on every file, as the
    /// top `.gitattributes` does.
    pub fn note_settings(&mut self, now: Digest) -> bool {
        let differ = self.record.conversions.is_some_and(|then| then != now);
        self.note_attributes(differ.then(|| RepoPath::new(ATTRIBUTES)));
        differ
    }

    pub fn note_attributes(&mut self, changed: impl IntoIterator<Item = RepoPath>) {
        let attributes = (changed.into_iter()).filter(|path| path.as_path().ends_with(ATTRIBUTES));
        (self.record.changed_attributes).extend(attributes.map(|path| path.as_bytes().into()));
    }

    /// Those of the `modified` files that are byte for byte what git would check out. Git calls a file
    /// modified, though nobody touched it, if it was committed against its attributes.
    pub fn unchanged_on_disk<'a>(&self, modified: Vec<&'a [u8]>) -> Result<BTreeSet<&'a [u8]>> {
        if modified.is_empty() {
            return Ok(BTreeSet::new());
        }
        let copies = self.dir.join("originals/");
        let git = self.git("checkout-index --force --prefix")?.arg(&copies);
        git.input_list(&modified).execute()?;
        let digest = |file: &Path| fs::File::open(file).and_then(Digest::of_reader).ok();
        let size = |file: &Path| fs::metadata(file).map(|about| about.len()).ok();
        let is_same = |path: &&[u8]| {
            let [copy, file] =
                [&copies, &self.record.path].map(|it| it.join(RepoPath::new(path).as_path()));
            size(&copy) == size(&file) && digest(&copy).is_some_and(|it| Some(it) == digest(&file))
        };
        let same = modified.into_iter().filter(is_same).collect();
        remove(&copies).map(|()| same)
    }

    /// Checks out again those files of `tree` whose rules have changed.
    pub fn reapply_attributes(&mut self, tree: &TreeId) -> Result<()> {
        let mut files = BTreeSet::new();
        for attributes in self.record.changed_attributes.iter().map(RepoPath::new) {
            let folder = attributes.folders().last().unwrap_or_default();
            let below = self.repo.files_at(tree, folder)?;
            let blobs = below.into_iter().filter(|(_, entry)| entry.is_blob());
            files.extend(blobs.map(|(path, _)| path));
        }
        if !files.is_empty() {
            // Git writes a file only if the index lacks an up-to-date entry for it.
            let paths = files.iter().map(RepoPath::as_bytes);
            let git = self.git("update-index --force-remove")?;
            git.input_list(paths).execute()?;
            self.read_tree(None, tree)?;
        }
        self.record.changed_attributes.clear();
        Ok(())
    }
}
