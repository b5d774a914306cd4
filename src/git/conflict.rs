//! Leaving a merge in the user's checkout, for them to resolve.

use std::fs;

use super::command::items;
use super::error::At;
use super::{Repo, Result};
use crate::model::{CommitId, RepoPath, TreeId};

/// The other side of a merge.
pub struct MergeSource<'a> {
    /// The second parent of the commit that the person will make.
    pub commit: &'a CommitId,
    /// The name of this side in conflict markers.
    pub label: &'a str,
    /// The merge base. The merge applies the difference from this tree to `theirs`.
    pub common: &'a TreeId,
    pub theirs: &'a TreeId,
    pub message: &'a str,
}

impl Repo {
    /// The files that differ between the index and HEAD.
    pub fn staged(&self) -> Result<Vec<RepoPath>> {
        let listing = self
            .git("diff-index --cached --name-only -z HEAD --")
            .run()?;
        Ok(items(&listing).map(RepoPath::new).collect())
    }

    /// Leaves the checkout as `git merge --no-commit` would. That command cannot be given a merge
    /// base, and when it is refused it resets the checkout, which loses edits to `assume-unchanged` files.
    pub fn begin_merge(&self, incoming: &MergeSource) -> Result<()> {
        let common = self.private_commit(incoming.common, &[], "common")?;
        let theirs = self.private_commit(incoming.theirs, &[&common], "theirs")?;
        // Without a refresh, a file that was only touched counts as edited. The command exits 1 if
        // a file really is edited, which is no error here.
        self.changing("update-index -q --refresh")?.answer()?;
        self.changing("merge-recursive --no-renames")?
            .env(&format!("GITHEAD_{theirs}"), incoming.label)
            .args([common.as_str(), "--", "HEAD", theirs.as_str()])
            .answer()?;
        let head = format!("{}\n", incoming.commit);
        for (name, content) in [
            ("MERGE_MSG", incoming.message),
            ("MERGE_MODE", "no-ff"),
            ("MERGE_HEAD", &head),
        ] {
            let file = self.git_dir().join(name);
            fs::write(&file, content).at(&file)?;
        }
        Ok(())
    }
}
