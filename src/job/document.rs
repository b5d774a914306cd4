//! `save`: a task's answer as a file of its work.

use super::carry::share_out;
use super::context::JobContext;
use super::{Attempt, JobError};
use crate::branch::work_refs;
use crate::git::{Repo, Result as GitResult, TreeEntry};
use crate::model::{Answer, CapturedWork, CommitId, FailureKind, TreeId, WorkPurpose};
use crate::workflow::Executor;

impl Attempt {
    /// A result that is only checked or landed again keeps the document that it had.
    pub(super) fn writes_document(&self) -> bool {
        self.purpose == WorkPurpose::Work && self.spec.save.is_some()
    }

    /// Gives `tree` with the answer at each member's `save` path, and the members' work in it.
    pub(super) fn add_document(
        &self,
        context: &JobContext,
        tree: &TreeId,
        answer: &Answer,
    ) -> Result<(TreeId, Vec<Option<CapturedWork>>), JobError> {
        if answer.summary.is_empty() && matches!(self.spec.executor, Executor::Agent(_)) {
            let message = "its last message is the document to save, and it said nothing";
            return Err(JobError::failed(FailureKind::Output, message));
        }
        let repo = &context.resources.repo;
        let document =
            TreeEntry::file(repo.write_blob(format!("{}\n", answer.summary).as_bytes())?);
        let paths = (self.members.iter()).filter_map(|member| member.save.as_ref());
        let whole = repo.edit(tree, paths.map(|path| (path, Some(&document))))?;
        let changes = repo.diff(tree, &whole)?;
        if let Some(lost) = changes.iter().find(|change| change.new.is_none()) {
            let message = format!("`save` would replace `{}`; name another path", lost.path);
            return Err(JobError::failed(FailureKind::Setup, message));
        }
        context.check_secrets(&changes)?;
        let works = share_out(repo, &self.members, &self.onto, &whole)?;
        Ok((whole, works))
    }

    /// The answer as a person has rewritten it in the worktree, if they have.
    pub(super) fn edited_document(&self, repo: &Repo) -> GitResult<Option<Answer>> {
        let (Some(answer), [member], true) =
            (&self.answer, &self.members[..], self.writes_document())
        else {
            return Ok(None);
        };
        let written = |start: &CommitId, commit: &CommitId| -> GitResult<Option<TreeEntry>> {
            let mut changes = repo.diff_commits(start, commit)?.into_iter();
            let change = changes.find(|change| Some(&change.path) == member.save.as_ref());
            Ok(change
                .and_then(|change| change.new)
                .filter(TreeEntry::is_blob))
        };
        let found = work_refs::tip(repo, &member.line)?;
        let found = found.map_or(Ok(None), |it| written(&it.start, &it.commit))?;
        let known = (member.seed.as_ref()).map_or(Ok(None), |it| written(&it.start, &it.commit))?;
        let Some(edited) = found.filter(|found| Some(found) != known.as_ref()) else {
            return Ok(None);
        };
        let text = repo.read_blob(&edited.id)?;
        Ok(Some(Answer {
            summary: String::from_utf8_lossy(&text).trim_end().into(),
            ..answer.clone()
        }))
    }
}
