//! The diffs that people are shown. All of them are masked.

use super::{Changes, Project, Result, TaskStatus};

impl Project {
    /// A task's changes as last captured.
    pub fn task_diff(&self, task: &TaskStatus) -> Result<String> {
        let mut saved = None;
        if let Some(progress) = &task.record.progress {
            saved = self.repo.saved_work(&self.line(&task.id, progress.line))?;
        }
        match (saved, task.work()) {
            (Some(saved), _) => self.patch(saved.start.as_str(), saved.commit.as_str()),
            (None, Some(work)) => self.patch(work.start.as_str(), work.commit.as_str()),
            (None, None) => Ok(String::new()),
        }
    }

    /// What a person judges a task by: its changes, or for the final review everyone's.
    pub fn diff_to_judge(&self, task: &TaskStatus) -> Result<String> {
        if self.graph[task.group].is_final_review() {
            self.whole_diff()
        } else {
            self.task_diff(task)
        }
    }

    /// All that the result branch would bring to the base, less the lock file.
    pub fn whole_diff(&self) -> Result<String> {
        let branch = self.in_scratch()?.branch;
        let patch = branch.whole_diff(&branch.survey()?.head.commit)?;
        Ok(self.masker.mask(&patch).into())
    }

    /// `None` once git has pruned the commits.
    pub fn diff_of(&self, Changes { from, to }: &Changes) -> Result<Option<String>> {
        if self.repo.resolve(from)?.is_none() || self.repo.resolve(to)?.is_none() {
            return Ok(None);
        }
        self.patch(from, to).map(Some)
    }

    fn patch(&self, from: &str, to: &str) -> Result<String> {
        Ok(self.masker.mask(&self.repo.patch(from, to)?).into())
    }
}
