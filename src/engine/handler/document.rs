//! `save`: a task's answer as a file of its work.

use super::Result;
use super::attempt::AttemptHandler;
use crate::branch::work_refs;
use crate::git::TreeEntry;
use crate::job::JobError;
use crate::model::{Answer, CommitId, FailureKind, TreeId, WorkPurpose};
use crate::workflow::Executor;

impl AttemptHandler {
    /// A result that is only checked or landed again keeps the document that it had.
    pub fn writes_document(&self) -> bool {
        self.rules.purpose == WorkPurpose::Work && self.rules.spec.save.is_some()
    }

    /// `tree` with the answer at each member's `save` path.
    pub fn with_document(&self, tree: &TreeId, answer: &Answer) -> Result<TreeId> {
        if answer.summary.is_empty() && matches!(self.rules.spec.executor, Executor::Agent(_)) {
            let message = "its last message is the document to save, and it said nothing";
            return Err(JobError::failed(FailureKind::Output, message));
        }
        let repo = &self.handler.project.repo;
        let document =
            TreeEntry::file(repo.write_blob(format!("{}\n", answer.summary).as_bytes())?);
        let paths = self
            .rules
            .members
            .iter()
            .filter_map(|it| it.scope.save.as_ref());
        let whole = repo.edit(tree, paths.map(|path| (path, Some(&document))))?;
        let changes = repo.diff(tree, &whole)?;
        if let Some(lost) = changes.iter().find(|change| change.new.is_none()) {
            let message = format!("`save` would replace `{}`; name another path", lost.path);
            return Err(JobError::failed(FailureKind::Setup, message));
        }
        self.check_secrets(&changes).map(|()| whole)
    }

    /// The answer as a person has rewritten it in the worktree, if they have.
    pub fn edited_document(&self) -> Result<Option<Answer>> {
        let (Some(answer), [member], true) = (
            &self.rules.answer,
            &self.rules.members[..],
            self.writes_document(),
        ) else {
            return Ok(None);
        };
        let repo = &self.handler.project.repo;
        let written = |start: &CommitId, commit: &CommitId| -> Result<Option<TreeEntry>> {
            let mut changes = repo.diff_commits(start, commit)?.into_iter();
            let change = changes.find(|change| Some(&change.path) == member.scope.save.as_ref());
            Ok(change
                .and_then(|change| change.new)
                .filter(TreeEntry::is_blob))
        };
        let found = work_refs::tip(repo, &member.work_ref)?
            .map_or(Ok(None), |it| written(&it.start, &it.commit))?;
        let known = member
            .recorded_work
            .as_ref()
            .map_or(Ok(None), |it| written(&it.start, &it.commit))?;
        let Some(edited) = found.filter(|found| Some(found) != known.as_ref()) else {
            return Ok(None);
        };
        let summary = String::from_utf8_lossy(&repo.read_blob(&edited.id)?)
            .trim_end()
            .into();
        Ok(Some(Answer {
            summary,
            ..answer.clone()
        }))
    }
}
