//! The start of a run: saving what the last one left, and bringing the branch to where it should be.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::jobs::Job;
use crate::attempt::{self, Spares};
use crate::branch::BranchError;
use crate::engine::Result;
use crate::engine::gather::task_named;
use crate::graph::{Graph, TaskIx};
use crate::model::{EventKind, Hold, Step, TaskId, TaskState};
use crate::plan::{Action, Plan, Reason};
use crate::workflow::Isolation;

impl Run<'_> {
    pub(super) fn recover(&mut self, plan: &Plan) -> Result<()> {
        let branch = &self.project.branch;
        self.journal.note_start(EventKind::RunStarted {
            name: branch.workflow.clone(),
            branch: branch.name.to_string(),
            tasks: plan
                .active()
                .map(|(task, _)| plan.graph[task].id.clone())
                .collect(),
            estimate_ms: self.forecast.duration.map(|time| time.as_millis() as u64),
            needs: plan.graph.needs_by_id(),
        });
        self.has_finished_readers = plan
            .graph
            .tasks()
            .map(|task| &plan.graph[task])
            .any(|task| task.inputs.is_some() && self.facts.finished(&task.id).is_some());
        self.rescue_worktrees(&plan.graph)?;
        for planned in plan
            .tasks
            .iter()
            .filter(|it| it.decision.action != Action::Keep)
        {
            self.announced.insert(planned.id.clone());
            let record = self.record(&planned.id);
            record.state = TaskState::Pending;
            record.error = None;
            record.forced |= planned.decision.has(&Reason::Forced);
        }
        // From here on the branch changes, and `--force` must be on record by then.
        self.journal.commit(&self.facts)?;

        let is_rebuilt = self.rebuild(None, plan.removed.clone())?;
        for planned in plan.tasks.iter().filter(|it| it.task.is_none()) {
            self.facts.note_taken_off(&planned.id);
            self.record(&planned.id).progress = None;
        }
        if let Some(seen) = self.surroundings.take() {
            self.surroundings = Some(seen.renewed(&self.project.repo)?);
        }
        let gate = &self.project.workflow().gate;
        // A rebuild makes a tree that the gate has not seen, and a run may end before it has passed.
        let is_unproven =
            (is_rebuilt || self.journal.follows_unfinished) && self.has_work_on_branch();
        if !gate.is_empty() && (is_unproven || plan.landing().next().is_some()) {
            self.is_start_unproven = true;
            let job = Job::CheckStart {
                errand: self.gate_errand(),
                gate: gate.clone(),
                start: self.heads[&None].commit.clone(),
            };
            self.jobs.add(job, Vec::new(), Step::Check, None);
        }
        self.prepare_spares(plan);
        Ok(())
    }

    /// Where a later wave is wider than the first, its worktrees are made while the first runs.
    fn prepare_spares(&mut self, plan: &Plan) {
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
            let (start, errand) = (
                self.heads[&None].commit.clone(),
                self.errand_beside_tasks("setup", 1),
            );
            self.jobs.add(
                Job::Spares(Box::new(Spares {
                    wanted,
                    start,
                    errand,
                })),
                Vec::new(),
                Step::Check,
                None,
            );
        }
    }

    /// Captures the worktrees of unfinished tasks before any is leased to another.
    fn rescue_worktrees(&mut self, graph: &Graph) -> Result<()> {
        let unfinished = self
            .facts
            .records
            .iter()
            .filter(|(_, record)| record.progress.is_some());
        let unfinished: Vec<TaskIx> = unfinished
            .filter_map(|(id, _)| task_named(graph, id))
            .collect();
        let mut intact = BTreeSet::new();
        for &task in &unfinished {
            let (id, record) = (&graph[task].id, &self.facts.records[&graph[task].id]);
            let Some(progress) = &record.progress else {
                continue;
            };
            let batch = if record.state == TaskState::Running {
                &progress.batch[..]
            } else {
                &[]
            };
            let found =
                graph.spec(task).isolation == Isolation::Shared || self.rescue(id, progress.line);
            intact.extend(batch.iter().chain([id]).filter(|_| found).cloned());
            if batch.len() > 1 {
                let members = batch
                    .iter()
                    .filter_map(|id| self.member(graph, task_named(graph, id)?));
                attempt::split(&self.project.repo, &members.collect::<Vec<_>>())?;
            }
        }
        for id in unfinished.iter().map(|&task| &graph[task].id) {
            let record = self.record(id);
            if record.state == TaskState::Running {
                record.state = TaskState::Interrupted;
            }
            // Whether it applies now is found out by trying.
            record
                .hold
                .take_if(|hold| matches!(hold, Hold::Conflict { .. }));
            if let Some(progress) = record
                .progress
                .as_mut()
                .filter(|it| it.next == Step::Capture)
            {
                progress.next = if intact.contains(id) {
                    Step::Check
                } else {
                    Step::Work
                };
            }
            self.notice_edits(id)?;
        }
        Ok(())
    }

    /// Says whether the line's worktree is still there. One that cannot be captured fails its own
    /// task when that takes it up, and no other.
    pub(super) fn rescue(&self, task: &TaskId, line: i64) -> bool {
        self.site
            .pool
            .rescue(&self.project.line(task, line))
            .unwrap_or(true)
    }

    /// Work that a person has edited since it was checked is checked, reviewed and approved again.
    pub(super) fn notice_edits(&mut self, id: &TaskId) -> Result<()> {
        let Some(progress) = self.facts.records[id]
            .progress
            .as_ref()
            .filter(|it| it.next > Step::Check)
        else {
            return Ok(());
        };
        let saved = self
            .project
            .repo
            .saved_work(&self.project.line(id, progress.line))?;
        let checked = progress.work.as_ref().map(|work| &work.commit);
        let is_edited = match saved {
            Some(saved) if checked.is_none() => {
                saved.tree != self.project.repo.tree_of(&saved.start)?
            }
            Some(saved) => Some(&saved.commit) != checked,
            None => false,
        };
        if is_edited {
            let record = self.record(id);
            record.hold = None;
            record
                .progress
                .iter_mut()
                .for_each(|progress| progress.next = Step::Check);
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
        let survey = branch.survey()?;
        let on_branch: BTreeSet<&TaskId> = survey.unmerged.iter().map(|it| &it.task).collect();
        removed.retain(|task| on_branch.contains(task));
        // What comes off must be on record first, to be put back from.
        removed.iter().for_each(|task| self.journal.touch(task));
        self.journal.commit(&self.facts)?;
        let mut head = branch.rebuild(&survey, branch.rebuilt(&survey, removed.clone())?)?;
        let is_changed = head != survey.head;
        if is_changed {
            removed
                .iter()
                .for_each(|task| self.facts.note_taken_off(task));
            self.journal.note(
                None,
                EventKind::Rebuilt {
                    commit: head.commit.clone(),
                    removed: removed.into_iter().collect(),
                },
            );
        } else if survey.adopted.is_some() {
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
