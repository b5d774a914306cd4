//! What must hold before any agent is paid.

use std::collections::HashSet;
use std::env;

use super::{Error, PreparedPlan, Project, Result};
use crate::agent::Driver;
use crate::git::Repo;
use crate::graph::TaskIx;
use crate::model::{Digest, TaskId};
use crate::plan::Action;
use crate::worktree::Pool;

/// Tells a task's children which repository they are in, without giving away the checkout's path.
pub(super) const REPOSITORY_VARIABLE: &str = "FLEET_REPOSITORY";

/// Proof that the checks passed.
pub struct Preflight(());

impl Project {
    pub(super) fn repository_mark(&self) -> String {
        Digest::of(self.repo.common_dir().as_os_str().as_encoded_bytes()).to_string()
    }

    pub(super) fn require_outside_task(&self) -> Result<()> {
        match env::var(REPOSITORY_VARIABLE) {
            Ok(mark) if mark == self.repository_mark() => Err(Error::Nested),
            _ => Ok(()),
        }
    }

    /// The `branch` of a task that has never landed on it must be new, or fleet's.
    pub(super) fn require_own_branch(&self, task: &TaskId, name: Option<&str>) -> Result<()> {
        let branch = self.branch_named(name);
        if branch.is_foreign()? {
            let (task, branch) = (task.clone(), branch.name);
            return Err(Error::BranchNotOwn { task, branch });
        }
        Ok(())
    }

    pub fn preflight(&self, planned: &mut PreparedPlan) -> Result<Preflight> {
        Repo::require_recent_git()?;
        let plan = &planned.plan;
        let working = plan.active().filter(|(_, it)| *it != Action::Restore);
        let mut found = HashSet::new();
        for agent in working.flat_map(|(task, _)| plan.graph.spec(task).agents()) {
            if found.insert(&agent.name) {
                Driver::resolve(agent, planned.cli, self.repo.root())?;
            }
        }
        if plan.uses_worktrees() {
            Pool::home(&self.repo, self.workflow().workspace.root.as_deref())?;
        }
        if plan.landing().next().is_some()
            || !plan.removed.is_empty()
            || planned.branch_state.base_moved()
        {
            self.repo.check_committing(&self.branch.base.commit)?;
            self.branch.require_not_in_use()?;
        }
        let own_branch = |task: TaskIx| plan.graph[task].branch.as_deref();
        for own in plan.landing().filter_map(own_branch) {
            self.branch_named(Some(own)).require_not_in_use()?;
        }
        match planned.obstacle.take() {
            Some(conflict) => Err(conflict.into()),
            None => Ok(Preflight(())),
        }
    }
}
