//! Where every task stands, for any terminal, during a run or after it.

use std::collections::HashSet;
use std::path::PathBuf;

use super::waits::explain_waits;
use super::{Project, Result, RunLock};
use crate::git::BranchName;
use crate::graph::GroupIx;
use crate::model::{
    Answer, CapturedWork, CommitId, Event, PauseReason, TaskId, TaskRecord, TaskState, Usage,
    WorkflowName,
};
use crate::plan::Facts;
use crate::store::{LiveStep, RunId, RunRow};
use crate::worktree::{self};

/// All of its text is masked.
pub struct Status {
    pub name: WorkflowName,
    pub branch: BranchName,
    /// The branch's tip, while it has anything unmerged.
    pub tip: Option<CommitId>,
    pub is_live: bool,
    /// The oldest first.
    pub runs: Vec<(RunId, RunRow)>,
    /// Those that it needs come before each task.
    pub tasks: Vec<TaskStatus>,
}

pub struct TaskStatus {
    pub id: TaskId,
    /// The id, masked, so that it can be cut to fit.
    pub name: String,
    pub group: GroupIx,
    /// Its `state` has been brought up to date with git and with whether the run is live.
    pub record: TaskRecord,
    pub branch: BranchName,
    pub is_merged: bool,
    is_optional: bool,
    /// While its unfinished work is in one.
    pub worktree: Option<PathBuf>,
    pub live: Option<LiveStep>,
    /// Why it has not started, or what it waits for.
    pub waits: Option<String>,
}

impl Status {
    pub fn last_run(&self) -> Option<&RunRow> {
        self.runs.last().map(|(_, run)| run)
    }

    /// An `apply` is live before its run starts and after it ends too, while it asks a question.
    pub fn is_running(&self) -> bool {
        self.is_live && self.last_run().is_some_and(|run| run.outcome.is_none())
    }

    /// Why the last run paused.
    pub fn pause(&self) -> Option<&PauseReason> {
        self.last_run()?.pause.as_ref()
    }

    pub fn usage(&self) -> Usage {
        self.tasks.iter().map(|task| task.record.usage).sum()
    }
}

impl TaskStatus {
    /// Whether it has been given up, and that holds nothing up.
    pub fn is_passed_over(&self) -> bool {
        self.is_optional && self.record.state.is_given_up()
    }

    /// Its unfinished work, or else its result's.
    pub fn work(&self) -> Option<&CapturedWork> {
        match &self.record.progress {
            Some(progress) => progress.work.as_ref(),
            None => self.record.finished.as_ref()?.work.as_ref(),
        }
    }

    pub fn answer(&self) -> Option<&Answer> {
        match &self.record.progress {
            Some(progress) => progress.answer.as_ref(),
            None => self
                .record
                .finished
                .as_ref()
                .filter(|it| it.has_answer() && !it.is_skipped())
                .map(|it| &it.answer),
        }
    }

    pub fn summary(&self) -> Option<&str> {
        self.answer().map(|answer| answer.summary.as_str())
    }

    pub fn files(&self) -> &[String] {
        self.work().map_or(&[], |work| &work.files)
    }

    /// Its commit, while that is on a branch.
    pub fn commit(&self) -> Option<&CommitId> {
        let commit = self.record.finished.as_ref()?.commit.as_ref();
        commit.filter(|_| self.record.state == TaskState::Done)
    }
}

impl Project {
    pub fn status(&self) -> Result<Status> {
        self.status_when(self.is_live())
    }

    /// The status as seen by whoever holds the run lock, and is not running anything.
    pub fn status_holding(&self, _lock: &RunLock) -> Result<Status> {
        self.status_when(false)
    }

    fn status_when(&self, is_live: bool) -> Result<Status> {
        let name = self.name();
        let ((records, mut live, runs), _) =
            self.read(|store| Ok((store.records(name)?, store.live(name)?, store.runs(name)?)))?;
        // What the records say is worth showing even when the branch cannot be built on.
        let (facts, tip) = match self.in_scratch()?.gather(records.clone()) {
            Ok(it) => (
                it.facts,
                Some(it.branch_state.head.commit).filter(|tip| *tip != self.branch.base.commit),
            ),
            Err(_) if !records.is_empty() => (Facts::unchecked(records), None),
            Err(error) => return Err(error),
        };
        let worktrees = worktree::worktrees(&self.repo);
        let held = worktrees.iter().filter(|it| it.path().is_dir());
        let held: Vec<_> = held
            .filter_map(|it| Some((it.holder()?, it.path())))
            .collect();

        let mut tasks = Vec::new();
        for group in self.graph.groups() {
            for (id, own_branch) in self.members(group, &facts) {
                let mut record = facts.records.get(&id).cloned().unwrap_or_default();
                record.state = present_state(&facts, &id, &record, is_live);
                let line = record.progress.as_ref().map(|it| self.line(&id, it.line));
                tasks.push(TaskStatus {
                    group,
                    branch: self.branch_named(own_branch.as_deref()).name,
                    is_merged: facts.is_merged(&id),
                    worktree: held
                        .iter()
                        .find(|(holder, _)| Some(*holder) == line.as_ref())
                        .map(|(_, path)| path.into()),
                    live: live.remove(&id).filter(|_| {
                        is_live && matches!(record.state, TaskState::Running | TaskState::Pending)
                    }),
                    is_optional: self.graph[group].spec.optional,
                    waits: None,
                    name: self.masker.mask(id.as_str()).into(),
                    record: self.masker.masked(record),
                    id,
                });
            }
        }
        let mut status = Status {
            name: name.clone(),
            branch: self.branch.name.clone(),
            tip,
            is_live,
            runs,
            tasks,
        };
        explain_waits(&self.graph, &mut status);
        Ok(status)
    }

    /// A group's tasks and their own branches. Those made at run time are known by their records.
    fn members(&self, group: GroupIx, facts: &Facts) -> Vec<(TaskId, Option<String>)> {
        let group = &self.graph[group];
        let items = facts
            .family(&group.id)
            .filter(|(id, _)| group.placeholder.is_some() && id.item().is_some());
        let items: Vec<_> = items
            .map(|(id, record)| (id.clone(), record.branch.clone()))
            .collect();
        if !items.is_empty() {
            return items;
        }
        group
            .members
            .iter()
            .map(|&task| (self.graph[task].id.clone(), self.graph[task].branch.clone()))
            .collect()
    }

    /// The tasks that a name on the command line means: one, a group's, or a wildcard's.
    pub fn select<'a>(&self, status: &'a Status, name: &str) -> Result<Vec<&'a TaskStatus>> {
        if let Some(task) = status.tasks.iter().find(|task| task.id.as_str() == name) {
            return Ok(vec![task]);
        }
        let needs = self.graph.select(&[name.into()])?;
        let ids: HashSet<&str> = needs
            .into_iter()
            .map(|need| self.graph.id(need).as_str())
            .collect();
        Ok(status
            .tasks
            .iter()
            .filter(|task| ids.contains(task.id.as_str()) || ids.contains(task.id.group()))
            .collect())
    }

    /// The oldest first.
    pub fn runs(&self) -> Result<Vec<(RunId, RunRow)>> {
        Ok(self.read(|store| store.runs(self.name()))?.0)
    }

    /// What happened in a run, in order.
    pub fn events(&self, run: RunId) -> Result<Vec<Event>> {
        Ok(self.read(|store| store.events(run))?.0)
    }
}

fn present_state(facts: &Facts, id: &TaskId, record: &TaskRecord, is_live: bool) -> TaskState {
    use TaskState::{Done, Interrupted, Pending, Running, Skipped};
    let result = (record.finished.as_ref()).filter(|_| !facts.is_off_branch(id));
    match (record.state, result) {
        (Running, _) if !is_live => Interrupted,
        (Pending, _) if record.progress.is_some() => Pending,
        // The live run is yet to decide whether this machine's own result stands.
        (Pending, Some(own)) if is_live && !own.key_text.is_empty() => Pending,
        // Otherwise, a result that git shows outranks a record that never heard of it.
        (Pending | Done | Skipped, Some(result)) if result.is_skipped() => Skipped,
        (Pending | Done | Skipped, Some(_)) => Done,
        (Done | Skipped, None) => Pending,
        (state, _) => state,
    }
}
