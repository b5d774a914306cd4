//! Answering the coordinator's requests for what takes git.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use parking_lot::Mutex;

use crate::branch::{BranchError, work_refs};
use crate::engine::handler::split_batch;
use crate::engine::staleness::StaleInputs;
use crate::engine::{Error, Project, Result, saving_handler};
use crate::git::CheckoutSnapshot;
use crate::job::{Ack, Worker};
use crate::model::{TaskId, listing};
use crate::plan::PlanQuery;
use crate::run::{GitAnswer, GitRequest, Input, UnfinishedWork};

pub(super) struct GitRequests {
    pub project: Arc<Project>,
    pub worker: Arc<dyn Worker>,
    pub inputs: Mutex<StaleInputs>,
    /// The user's checkout as the run found it.
    pub checkout: Option<CheckoutSnapshot>,
    pub inbox: Sender<Input>,
}

impl GitRequests {
    pub fn answer(&self, request: GitRequest) -> Result<GitAnswer> {
        let (project, repo) = (&self.project, &self.project.repo);
        Ok(match request {
            GitRequest::Plan(PlanQuery::Texts(missing)) => project
                .supply_texts(missing)
                .map(|()| GitAnswer::TextsSupplied)?,
            GitRequest::Plan(PlanQuery::Items(query)) => {
                GitAnswer::Items(project.expand(*query, &mut self.inputs.lock())?)
            }
            GitRequest::Recover(unfinished) => self.recover(&unfinished)?,
            GitRequest::Rebuild {
                branch,
                removed,
                new_owner,
            } => {
                match new_owner.map_or(Ok(()), |task| {
                    project.require_own_branch(&task, branch.as_deref())
                }) {
                    Err(error @ Error::BranchNotOwn { .. }) => {
                        GitAnswer::ForeignBranch(error.to_string())
                    }
                    checked => checked.and_then(|()| self.rebuild(branch.as_deref(), removed))?,
                }
            }
            GitRequest::ChangedSince { work, tip } => {
                let changed = repo.disturbed(
                    &repo.diff_commits(&work.start, &work.commit)?,
                    &repo.tree_of(&tip)?,
                )?;
                GitAnswer::Changed(changed.iter().map(ToString::to_string).collect())
            }
            GitRequest::Close {
                graph,
                mut facts,
                head,
            } => {
                let changed = head.map(|head| project.close_branch(&graph, &mut facts, &head));
                for warning in self.changes_to_checkout() {
                    let _ = self.inbox.send(Input::Warning(warning));
                }
                let changed = changed.transpose()?.into_iter().flatten();
                GitAnswer::Closed(
                    changed
                        .filter_map(|id| Some((id.clone(), facts.finished(&id)?.clone())))
                        .collect(),
                )
            }
        })
    }

    fn recover(&self, unfinished: &[UnfinishedWork]) -> Result<GitAnswer> {
        let repo = &self.project.repo;
        let (mut intact, mut edited) = (BTreeSet::new(), BTreeSet::new());
        for UnfinishedWork {
            work_ref,
            in_worktree,
            batch,
            ..
        } in unfinished
        {
            let log = self.project.log_path(Some(&work_ref.task));
            let on_event = saving_handler(repo, log, |_| Ok(Ack::default()));
            // A worktree that cannot be captured fails its own task when that goes on, and no other.
            if !in_worktree || self.worker.recover(work_ref, on_event).unwrap_or(true) {
                intact.extend(
                    batch
                        .iter()
                        .map(|it| &it.work_ref)
                        .chain([work_ref])
                        .map(|it| it.task.clone()),
                );
            }
            split_batch(&self.project, batch)?;
        }
        for work in unfinished.iter().filter(|it| it.is_checked) {
            let is_edited = match (work_refs::tip(repo, &work.work_ref)?, &work.recorded) {
                (Some(saved), Some(recorded)) => saved.commit != *recorded,
                (Some(saved), None) => saved.tree != repo.tree_of(&saved.start)?,
                (None, _) => false,
            };
            edited.extend(is_edited.then(|| work.work_ref.task.clone()));
        }
        Ok(GitAnswer::Recovered { intact, edited })
    }

    fn rebuild(&self, own: Option<&str>, mut removed: BTreeSet<TaskId>) -> Result<GitAnswer> {
        let branch = self.project.branch_named(own);
        let state = branch.state()?;
        let on_branch: BTreeSet<&TaskId> = state.unmerged.iter().map(|it| &it.task).collect();
        removed.retain(|task| on_branch.contains(task));
        let mut head =
            branch.commit_rebuild(&state, branch.plan_rebuild(&state, removed.clone())?)?;
        let removed = (head != state.head).then_some(removed);
        if removed.is_none() && state.adopted.is_some() {
            head = branch
                .advance(&head, head.commit.clone())?
                .ok_or(BranchError::Moved(branch.name))?;
        }
        Ok(GitAnswer::Rebuilt { head, removed })
    }

    /// Worktrees share the stash and the configuration, and nothing keeps an agent inside one.
    fn changes_to_checkout(&self) -> Vec<String> {
        let Some(before) = &self.checkout else {
            return Vec::new();
        };
        let after = match self.project.repo.checkout_snapshot() {
            Ok(after) => after,
            Err(error) => {
                return vec![format!(
                    "could not tell whether your checkout changed during the run: {error}"
                )];
            }
        };
        let files = after.files_changed_since(before);
        let changed = [
            (!files.is_empty()).then(|| format!("your checkout ({})", listing(&files))),
            after
                .stash_changed_since(before)
                .then(|| "the stash".into()),
            after
                .config_changed_since(before)
                .then(|| "the repository's config".into()),
        ];
        let warning = |what| {
            format!(
                "{what} changed during the run; if that was not you, \
             a task strayed from its worktree; fleet reverted nothing"
            )
        };
        changed.into_iter().flatten().map(warning).collect()
    }
}
