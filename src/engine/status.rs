//! Where every task stands, for any terminal, during a run or after it.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::waits::explain_waits;
use super::{Project, Result, RunLock};
use crate::git::BranchName;
use crate::graph::GroupIx;
use crate::model::{
    Answer, CapturedWork, CommitId, Event, LiveStep, PauseReason, StateKind, TaskId, TaskRecord,
    Usage, WorkflowName,
};
use crate::plan::Facts;
use crate::store::{RunId, RunRow};
use crate::worktree;

/// All of its text is masked.
pub struct Status {
    pub name: WorkflowName,
    pub branch: BranchName,
    /// The branch's tip, while it has anything unmerged.
    pub tip: Option<CommitId>,
    pub is_live: bool,
    /// The oldest first.
    pub runs: Vec<(RunId, RunRow)>,
    /// In dependency order.
    pub tasks: Vec<TaskStatus>,
}

pub struct TaskStatus {
    pub id: TaskId,
    /// The id, masked, so that it can be cut to fit.
    pub name: String,
    pub group: GroupIx,
    /// Its state has been brought up to date with git and with whether the run is live.
    pub record: TaskRecord,
    /// The answer of its unfinished work, or else of its result, if this machine has it.
    pub answer: Option<Answer>,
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
        self.tasks.iter().map(|it| it.record.history.usage).sum()
    }
}

impl TaskStatus {
    /// Whether the task is optional and was given up, so that its dependents need not wait.
    pub fn is_passed_over(&self) -> bool {
        self.is_optional && self.record.state().is_given_up()
    }

    /// Its unfinished work, or else its result's.
    pub fn work(&self) -> Option<&CapturedWork> {
        match self.record.progress() {
            Some(progress) => progress.work.as_ref(),
            None => self.record.finished.as_ref()?.work.as_ref(),
        }
    }

    pub fn summary(&self) -> Option<&str> {
        self.answer.as_ref().map(|answer| answer.summary.as_str())
    }

    pub fn files(&self) -> &[String] {
        self.work().map_or(&[], |work| &work.files)
    }

    /// Its commit, while that is on a branch.
    pub fn commit(&self) -> Option<&CommitId> {
        let commit = self.record.finished.as_ref()?.commit.as_ref();
        commit.filter(|_| self.record.state() == StateKind::Done)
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
        let (facts, tip) = self.current_facts(records, is_live)?;
        let worktrees = worktree::worktrees(&self.repo);
        let worktree_of = |id: &TaskId, record: &TaskRecord| {
            let holder = self.work_ref(id, record.progress()?.ref_number);
            let mut held = worktrees.iter().filter(|it| it.holder() == Some(&holder));
            held.find(|it| it.path().is_dir())
                .map(|it| it.path().into())
        };

        let mut tasks = Vec::new();
        for group in self.graph.groups() {
            for (id, own_branch) in self.members(group, &facts) {
                let record = facts.records.get(&id).cloned().unwrap_or_default();
                let is_busy =
                    is_live && matches!(record.state(), StateKind::Running | StateKind::Pending);
                tasks.push(TaskStatus {
                    group,
                    branch: self.branch_named(own_branch.as_deref()).name,
                    is_merged: facts.is_merged(&id),
                    worktree: worktree_of(&id, &record),
                    live: self.masker.masked(live.remove(&id).filter(|_| is_busy))?,
                    is_optional: self.graph[group].spec.optional,
                    waits: None,
                    name: self.masker.mask(id.as_str()).into(),
                    answer: self.masker.masked(answer_of(&record).cloned())?,
                    record: self.masker.masked(record)?,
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

    /// The records as git and the run lock correct them, and the branch's tip if it has anything unmerged.
    pub(super) fn current_facts(
        &self,
        records: BTreeMap<TaskId, TaskRecord>,
        is_live: bool,
    ) -> Result<(Facts, Option<CommitId>)> {
        let (mut facts, tip) = match self.in_scratch()?.gather(records.clone()) {
            Ok((branch_state, facts)) => (facts, Some(branch_state.head.commit)),
            // What the records say is worth showing even when the branch cannot be built on.
            Err(_) if !records.is_empty() => (Facts::unchecked(records), None),
            Err(error) => return Err(error),
        };
        facts.refresh_states(is_live);
        Ok((facts, tip.filter(|tip| *tip != self.branch.base.commit)))
    }

    /// A group's tasks and their own branches. Those made at run time are known by their records.
    fn members(&self, group: GroupIx, facts: &Facts) -> Vec<(TaskId, Option<String>)> {
        let group = &self.graph[group];
        let items: Vec<_> = facts
            .family(&group.id)
            .filter(|(id, _)| group.placeholder.is_some() && id.item().is_some())
            .map(|(id, record)| (id.clone(), record.branch.clone()))
            .collect();
        if !items.is_empty() {
            return items;
        }
        let tasks = group.members.iter().map(|&task| &self.graph[task]);
        tasks.map(|it| (it.id.clone(), it.branch.clone())).collect()
    }

    /// The tasks that a name on the command line means: one, a group's, or a wildcard's.
    pub fn select<'a>(&self, status: &'a Status, name: &str) -> Result<Vec<&'a TaskStatus>> {
        if let Some(task) = status.tasks.iter().find(|task| task.id.as_str() == name) {
            return Ok(vec![task]);
        }
        let needs = self.graph.select(&[name.into()])?;
        let ids: HashSet<&str> = needs.iter().map(|&it| self.graph.id(it).as_str()).collect();
        let is_named =
            |it: &&TaskStatus| ids.contains(it.id.as_str()) || ids.contains(it.id.group());
        Ok(status.tasks.iter().filter(is_named).collect())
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

fn answer_of(record: &TaskRecord) -> Option<&Answer> {
    match (record.progress(), &record.finished) {
        (Some(progress), _) => progress.answer.as_ref(),
        (None, Some(result)) if result.has_answer() && !result.is_skipped() => Some(&result.answer),
        (None, _) => None,
    }
}
