//! Asking the engine for what takes git, and going on when it answers.

use super::{Coordinator, RunPhase};
use crate::graph::TaskIx;
use crate::model::{CommitId, EventKind, PauseReason};
use crate::plan::{Plan, PlanQuery};
use crate::run::{Effect, GitAnswer, GitRequest};

/// What goes on once a [`GitRequest`] is answered.
pub(super) enum Awaited {
    Recovery(Box<Plan>),
    FirstRebuild(Box<Plan>),
    /// The decision on this task.
    Decision(TaskIx),
    /// The decision on this task, which asked how this tip differs. A landing may have ended since.
    Changes(TaskIx, CommitId),
    /// The texts that the templates of these tasks read.
    Texts(Vec<TaskIx>),
    /// Whether a person has edited the work that they have answered for.
    Edits(TaskIx),
    Close,
}

impl From<PlanQuery> for GitRequest {
    fn from(query: PlanQuery) -> Self {
        Self::Plan(query)
    }
}

impl Coordinator {
    pub(super) fn request_git(&mut self, request: GitRequest, awaited: Awaited) {
        self.awaited = Some(awaited);
        self.effects.push(Effect::Git(request));
    }

    pub(super) fn on_git_answer(&mut self, answer: Result<GitAnswer, PauseReason>) {
        let awaited = self.awaited.take().expect("each answer follows a request");
        match answer {
            Ok(answer) => self.go_on(awaited, answer),
            Err(reason) => self.on_git_failure(awaited, reason),
        }
    }

    fn go_on(&mut self, awaited: Awaited, answer: GitAnswer) {
        match (awaited, answer) {
            (Awaited::Recovery(plan), GitAnswer::Recovered { intact, edited }) => {
                self.on_recovered(plan, &intact, &edited)
            }
            (Awaited::Edits(task), GitAnswer::Recovered { edited, .. }) => {
                self.resume(task, !edited.is_empty())
            }
            (awaited, GitAnswer::Rebuilt { head, removed }) => {
                let is_changed = removed.is_some();
                if let Some(removed) = removed {
                    removed
                        .iter()
                        .for_each(|task| self.facts.note_taken_off(task));
                    let (commit, removed) = (head.commit.clone(), removed.into_iter().collect());
                    self.emit(None, EventKind::Rebuilt { commit, removed });
                }
                match awaited {
                    Awaited::Decision(task) => {
                        self.heads.insert(self.graph[task].branch.clone(), head);
                        self.task_run(task).is_branch_ready = true;
                        self.undecided.push_front(task);
                    }
                    Awaited::FirstRebuild(plan) => self.on_first_rebuild(&plan, head, is_changed),
                    _ => unreachable!("no other step rebuilds a branch"),
                }
            }
            (Awaited::Decision(task), GitAnswer::ForeignBranch(message)) => {
                self.fail_unstarted(task, message)
            }
            (Awaited::Decision(task), GitAnswer::Items(items)) => self.on_items(task, items),
            (Awaited::Changes(task, tip), GitAnswer::Changed(files)) => {
                self.task_run(task).changed_shared = Some((tip, files));
                self.undecided.push_front(task);
            }
            // The tasks are back in line already.
            (Awaited::Texts(_), GitAnswer::TextsSupplied) => {}
            (Awaited::Close, GitAnswer::Closed(results)) => {
                for (id, result) in results {
                    self.record_mut(&id).finished = Some(result);
                }
                self.end();
            }
            _ => unreachable!("the engine answers the request that was made"),
        }
    }

    fn on_git_failure(&mut self, awaited: Awaited, reason: PauseReason) {
        if let (Awaited::Texts(tasks), PauseReason::Obstacle { message, .. }, None) =
            (&awaited, &reason, &self.stop_reason)
        {
            // A text that cannot be read fails only the tasks that read it.
            self.undecided.retain(|task| !tasks.contains(task));
            let open: Vec<TaskIx> = tasks
                .iter()
                .copied()
                .filter(|&it| !self.scheduler.has_ended(it))
                .collect();
            return open
                .into_iter()
                .for_each(|task| self.fail_unstarted(task, message.clone()));
        }
        self.pause(reason);
        match awaited {
            Awaited::Recovery(_) | Awaited::FirstRebuild(_) => self.phase = RunPhase::Running,
            Awaited::Decision(task) | Awaited::Changes(task, _) => self.scheduler.hold(task),
            Awaited::Texts(tasks) => self.undecided.retain(|task| !tasks.contains(task)),
            Awaited::Edits(_) => {}
            Awaited::Close => self.end(),
        }
    }
}
