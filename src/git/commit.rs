//! Making commits: the user's, for branches, and fleet's own, for safe keeping.

use std::fmt::Write;
use std::time::Duration;

use jiff::Timestamp;

use super::command::{Git, text};
use super::objects::Kind;
use super::{GitError, Repo, Result};
use crate::model::{CommitId, TreeId};

/// Long enough to type a passphrase or touch a key.
const SIGNER_TIMEOUT: Duration = Duration::from_secs(30);

impl Repo {
    /// A commit with the user's identity, signed if they sign.
    pub fn commit(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        let git = self.git("commit-tree").args(parents).arg(tree.as_str());
        let git = git.input(message);
        let id = if self.signs()? { sign(git) } else { git.line() };
        id.map(CommitId::new)
    }

    /// A commit that needs no identity, signer or hook, so that saving work cannot fail for them.
    pub fn private_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let mut content = format!("tree {tree}\n");
        for parent in parents {
            let _ = writeln!(content, "parent {parent}");
        }
        let now = Timestamp::now().as_second();
        let who = format!("fleet <fleet@fleet.invalid> {now} +0000");
        let _ = writeln!(content, "author {who}\ncommitter {who}\n\n{message}");
        self.write_object(Kind::Commit, content.as_bytes())
            .map(CommitId::new)
    }

    /// Finds out now, before any agent is paid, whether [`Self::commit`] will work.
    pub fn check_committing(&self, on: &CommitId) -> Result<()> {
        for ident in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            let exit = self.git("var").arg(ident).output()?;
            if exit.code() != Some(0) && text(&exit.output.stderr).contains("ident") {
                return Err(GitError::NoIdentity);
            }
            exit.success()?;
        }
        if self.signs()? {
            self.scratch()?
                .commit(&self.tree_of(on)?, &[], "Check the signer")?;
        }
        Ok(())
    }
}

fn sign(git: Git) -> Result<String> {
    let Some(exit) = git.arg("-S").foreground().output_within(SIGNER_TIMEOUT)? else {
        let seconds = SIGNER_TIMEOUT.as_secs();
        let message = format!("the signer did not answer within {seconds}s");
        return Err(GitError::Signer(message));
    };
    let stderr = text(&exit.output.stderr);
    let id = exit.success().map_err(|_| GitError::Signer(stderr))?;
    Ok(text(&id))
}
