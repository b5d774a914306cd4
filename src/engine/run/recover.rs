//! The start of a run: saving what the last one left, and bringing the branch to where it should be.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::jobs::Job;
use crate::branch::BranchError;
use crate::engine::Result;
use crate::graph::Graph;
use crate::job::{self, Prewarm};
use crate::model::{EventKind, Stage, TaskId, TaskRecord, TaskState, WaitReason};
use crate::plan::{Action, Plan, PlannedTask, Reason};
use crate::workflow::Isolation;

impl Run<'_> {
    pub(super) fn recover(&mut self, plan: &Plan) -> Result<()> {
        let (graph, branch) = (&plan.graph, &self.project.branch);
        let tasks = plan.active().map(|(task, _)| graph[task].id.clone());
        self.journal.note_start(EventKind::RunStarted {
            name: branch.workflow.clone(),
            branch: branch.name.to_string(),
            tasks: tasks.collect(),
            estimate_ms: self.estimate.duration.map(|time| time.as_millis() as u64),
            needs: graph.needs_by_id(),
        });
        let mut readers = graph.tasks().filter(|&task| graph[task].inputs.is_some());
        self.has_finished_readers = readers.any(|it| self.facts.finished(&graph[it].id).is_some());
        self.rescue_worktrees(graph)?;
        for PlannedTask { id, decision, .. } in &plan.tasks {
            if decision.action != Action::Keep {
                self.announced.insert(id.clone());
                let record = self.record(id);
                record.state = TaskState::Pending;
                record.error = None;
                record.forced |= decision.has(&Reason::Forced);
            }
        }
        // From here on the branch changes, and `--force` must be on record by then.
        self.journal.commit(&self.facts)?;

        let is_rebuilt = self.rebuild(None, plan.removed.clone())?;
        for dropped in plan.tasks.iter().filter(|it| it.task.is_none()) {
            self.facts.note_taken_off(&dropped.id);
            let record = self.record(&dropped.id);
            (record.progress, record.hold) = (None, None);
        }
        let gate = &self.project.workflow().gate;
        // A rebuild makes a tree that the gate has not seen, and a run may end before it has passed.
        let is_unproven =
            (is_rebuilt || self.journal.follows_unfinished) && self.has_work_on_branch();
        if !gate.is_empty() && (is_unproven || plan.landing().next().is_some()) {
            self.is_start_unproven = true;
            self.jobs.add_chore(Job::CheckStart {
                settings: self.gate_settings(),
                gate: gate.clone(),
                start: self.tip().clone(),
            });
        }
        self.start_prewarm(plan);
        Ok(())
    }

    /// Where a later wave is wider than the first, its worktrees are made while the first runs.
    fn start_prewarm(&mut self, plan: &Plan) {
        let mut widths: BTreeMap<usize, usize> = BTreeMap::new();
        for (task, action) in plan.active() {
            let group = &plan.graph[plan.graph[task].group];
            let is_sure = action != Action::Maybe
                && group.spec.isolation == Isolation::Worktree
                && group.spec.batch.is_none();
            *widths.entry(group.wave).or_default() += usize::from(is_sure);
        }
        let mut widths = widths
            .into_values()
            .map(|width| width.min(self.scheduler.slots()));
        let first = widths.next().unwrap_or(0);
        if let Some(wanted) = widths.max().filter(|&widest| widest > first) {
            self.jobs.add_chore(Job::Spares(Box::new(Prewarm {
                wanted,
                start: self.tip().clone(),
                settings: self.settings_beside_tasks("setup", 1),
            })));
        }
    }

    /// Captures the worktrees of unfinished tasks before any is leased to another.
    fn rescue_worktrees(&mut self, graph: &Graph) -> Result<()> {
        let (mut unfinished, mut intact) = (Vec::new(), BTreeSet::new());
        for (id, record) in &self.facts.records {
            let (Some(progress), Some(task)) = (&record.progress, graph.task_named(id)) else {
                continue;
            };
            unfinished.push(id.clone());
            // A batch that was cut short has all its items' work in the first one's worktree.
            let batch = match record.state {
                TaskState::Running => &progress.batch[..],
                _ => &[],
            };
            if graph.spec(task).isolation == Isolation::Shared
                || self.recover_worktree(id, progress.line)
            {
                intact.extend(batch.iter().chain([id]).cloned());
            }
            if batch.len() > 1 {
                let member = |id| self.member(graph, graph.task_named(id)?);
                let members: Vec<_> = batch.iter().filter_map(member).collect();
                job::split(&self.project.repo, &members)?;
            }
        }
        for id in &unfinished {
            take_up(self.record(id), intact.contains(id));
            self.notice_edits(id)?;
        }
        Ok(())
    }

    /// Says whether the line's worktree is still there. One that cannot be captured fails its own
    /// task when that takes it up, and no other.
    pub(super) fn recover_worktree(&self, task: &TaskId, line: i64) -> bool {
        self.resources
            .pool
            .recover(&self.project.line(task, line), &self.resources.saver)
            .unwrap_or(true)
    }

    /// Work that a person has edited since it was checked is checked, reviewed and approved again.
    pub(super) fn notice_edits(&mut self, id: &TaskId) -> Result<()> {
        let (repo, progress) = (&self.project.repo, self.facts.records[id].in_progress());
        if progress.next <= Stage::Check {
            return Ok(());
        }
        let saved = crate::branch::work_refs::tip(repo, &self.project.line(id, progress.line))?;
        let is_edited = match (saved, &progress.work) {
            (Some(saved), Some(checked)) => saved.commit != checked.commit,
            (Some(saved), None) => saved.tree != repo.tree_of(&saved.start)?,
            (None, _) => false,
        };
        if is_edited {
            self.record(id).check_again();
        }
        Ok(())
    }

    /// Puts a branch on the present base, without the unmerged work of `removed`. Says whether
    /// that changed it.
    pub(super) fn rebuild(
        &mut self,
        own: Option<String>,
        mut removed: BTreeSet<TaskId>,
    ) -> Result<bool> {
        let branch = self.project.branch_named(own.as_deref());
        let branch_state = branch.state()?;
        let on_branch: BTreeSet<&TaskId> =
            branch_state.unmerged.iter().map(|it| &it.task).collect();
        removed.retain(|task| on_branch.contains(task));
        // What comes off must be on record first, to be put back from.
        removed.iter().for_each(|task| self.journal.touch(task));
        self.journal.commit(&self.facts)?;
        let mut head = branch.commit_rebuild(
            &branch_state,
            branch.plan_rebuild(&branch_state, removed.clone())?,
        )?;
        let is_changed = head != branch_state.head;
        if is_changed {
            for task in &removed {
                self.facts.note_taken_off(task);
            }
            let (commit, removed) = (head.commit.clone(), removed.into_iter().collect());
            (self.journal).note(None, EventKind::Rebuilt { commit, removed });
        } else if branch_state.adopted.is_some() {
            head = branch
                .advance(&head, head.commit.clone())?
                .ok_or(BranchError::Moved(branch.name))?;
        }
        self.heads.insert(own, head);
        Ok(is_changed)
    }

    pub(super) fn has_work_on_branch(&self) -> bool {
        let mut unmerged = self.facts.unmerged.iter();
        unmerged.any(|id| (self.facts.records.get(id)).is_none_or(|it| it.branch.is_none()))
    }
}

/// Makes a record that an earlier run left unfinished fit to go on from.
fn take_up(record: &mut TaskRecord, has_worktree: bool) {
    if record.state == TaskState::Running {
        record.state = TaskState::Interrupted;
    }
    // Whether it applies now is found out by trying.
    if let Some(WaitReason::Conflict { .. }) = record.hold {
        record.hold = None;
    }
    if let Some(progress) = &mut record.progress
        && progress.next == Stage::Capture
    {
        progress.next = if has_worktree {
            Stage::Check
        } else {
            Stage::Work
        };
    }
}
