//! Reading commits.

use bstr::ByteSlice;

use super::{Repo, Result};
use crate::model::{CommitId, RepoPath};

#[derive(Debug, Clone)]
pub struct LoggedCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    pub message: String,
}

/// Which commits to list, by their message.
#[derive(Debug, Clone, Copy)]
pub enum MessageFilter<'a> {
    Any,
    Containing(&'a str),
}

impl Repo {
    /// The commits that `tip` has and none of `not` has, parents first, read in one pass.
    pub fn log(
        &self,
        tip: &CommitId,
        not: &[&CommitId],
        filter: MessageFilter,
    ) -> Result<Vec<LoggedCommit>> {
        let mut git = self
            .git("rev-list --topo-order --reverse --no-commit-header --encoding=UTF-8")
            .arg("--format=%x00%H %P%n%B");
        if let MessageFilter::Containing(text) = filter {
            git = git.arg("--fixed-strings").arg(format!("--grep={text}"));
        }
        let excluded = not.iter().map(|commit| format!("^{commit}"));
        let listing = git.arg(tip.as_str()).args(excluded).arg("--").run()?;
        let commit = |record: &[u8]| {
            let record = record.to_str_lossy();
            let (ids, message) = record.split_once('\n')?;
            let mut ids = ids.split_whitespace();
            Some(LoggedCommit {
                id: CommitId::new(ids.next()?),
                parents: ids.map(CommitId::new).collect(),
                message: message.into(),
            })
        };
        Ok(listing.split_str("\0").filter_map(commit).collect())
    }

    /// Up to `most` commits of `range` that changed `path`, newest first.
    pub fn commits_changing(
        &self,
        range: &str,
        path: &RepoPath,
        most: usize,
    ) -> Result<Vec<CommitId>> {
        let git = self.git("rev-list").arg(format!("--max-count={most}"));
        let ids = git.args([range, "--"]).arg(path.as_path()).line()?;
        Ok(ids.lines().map(CommitId::new).collect())
    }

    /// How many commits `to` has that `from` has not.
    pub fn distance(&self, from: &CommitId, to: &CommitId) -> Result<usize> {
        let range = format!("{from}..{to}");
        let ids = self.git("rev-list").args([&range, "--"]).line()?;
        Ok(ids.lines().count())
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        let git = self.git("merge-base").args([a.as_str(), b.as_str()]);
        Ok(git.answer()?.map(CommitId::new))
    }

    /// Whether `ancestor` is `commit` or comes before it.
    pub fn contains(&self, commit: &CommitId, ancestor: &CommitId) -> Result<bool> {
        let commits = [ancestor.as_str(), commit.as_str()];
        let git = self.git("merge-base --is-ancestor").args(commits);
        Ok(git.answer()?.is_some())
    }
}
