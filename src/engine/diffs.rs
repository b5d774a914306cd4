//! The diffs that people are shown. All of them are masked.

use super::{Error, Project, Result, TaskStatus};
use crate::branch::work_refs;
use crate::model::{CommitId, RevisionRange};

impl Project {
    /// The changes of each task, as last captured or, if another clone did the work, as merged.
    pub fn tasks_diff(&self, tasks: &[&TaskStatus]) -> Result<String> {
        let mut merged = None;
        let mut patch = String::new();
        for task in tasks {
            let (from, to) = match (self.captured(task)?, &task.record.finished) {
                (Some(captured), _) => captured,
                (None, Some(finished))
                    if let (Some(diff), None) = (finished.receipt.diff, task.record.progress()) =>
                {
                    let merged = match &mut merged {
                        Some(merged) => merged,
                        None => merged.insert(self.branch.commits_in_base()?),
                    };
                    let commits = merged.remove(&(task.id.clone(), diff));
                    commits.ok_or_else(|| Error::NoCommitToShow(task.id.clone()))?
                }
                (None, _) => continue,
            };
            patch += &self.patch(from.as_str(), to.as_str())?;
        }
        Ok(patch)
    }

    /// The commit that the task's work started from, and its latest capture.
    fn captured(&self, task: &TaskStatus) -> Result<Option<(CommitId, CommitId)>> {
        if let Some(progress) = task.record.progress()
            && let Some(saved) =
                work_refs::tip(&self.repo, &self.work_ref(&task.id, progress.ref_number))?
        {
            return Ok(Some((saved.start, saved.commit)));
        }
        Ok(task.work().map(|it| (it.start.clone(), it.commit.clone())))
    }

    /// What a person judges a task by: its changes, or for the final review everyone's.
    pub fn diff_to_judge(&self, task: &TaskStatus) -> Result<String> {
        if self.graph[task.group].is_final_review() {
            self.whole_diff()
        } else {
            self.tasks_diff(&[task])
        }
    }

    /// All that the result branch would bring to the base, less the lock file.
    pub fn whole_diff(&self) -> Result<String> {
        let branch = self.in_scratch()?.branch;
        let patch = branch.whole_diff(&branch.state()?.head.commit)?;
        Ok(self.masker.mask(&patch).into())
    }

    /// `None` once git has pruned the commits.
    pub fn diff_of(&self, RevisionRange { from, to }: &RevisionRange) -> Result<Option<String>> {
        if self.repo.resolve(from)?.is_none() || self.repo.resolve(to)?.is_none() {
            return Ok(None);
        }
        self.patch(from, to).map(Some)
    }

    fn patch(&self, from: &str, to: &str) -> Result<String> {
        Ok(self.masker.mask(&self.repo.patch(from, to)?).into())
    }
}
