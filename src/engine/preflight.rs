//! What must hold before any agent is paid.

use std::collections::HashMap;
use std::env;

use super::{Error, PreparedPlan, Project, Result};
use crate::agent::Driver;
use crate::git::Repo;
use crate::graph::Task;
use crate::model::Digest;
use crate::plan::{Action, Facts};
use crate::worktree::Pool;

/// Tells a task's children which repository they are in, without giving away the checkout's path.
pub(super) const REPOSITORY_VARIABLE: &str = "FLEET_REPOSITORY";

/// Proof that the checks passed, with what they found.
pub struct Preflight {
    /// By the agent's name.
    pub(super) drivers: HashMap<String, Driver>,
}

impl Project {
    pub(super) fn repository_mark(&self) -> String {
        Digest::of(self.repo.common_dir().as_os_str().as_encoded_bytes()).to_string()
    }

    pub fn require_outside_task(&self) -> Result<()> {
        let is_inside =
            env::var(REPOSITORY_VARIABLE).is_ok_and(|mark| mark == self.repository_mark());
        if is_inside {
            Err(Error::Nested)
        } else {
            Ok(())
        }
    }

    /// A task's `branch` must be new, or its own.
    pub(super) fn require_own_branch(&self, task: &Task, facts: &Facts) -> Result<()> {
        let Some(name) = &task.branch else {
            return Ok(());
        };
        let branch = self.branch_named(Some(name));
        let record = facts.records.get(&task.id);
        let has_landed_there = facts.merged.contains_key(&task.id)
            || record.is_some_and(|it| it.finished.is_some() && it.branch == task.branch);
        if !has_landed_there && branch.is_someone_elses()? {
            return Err(Error::BranchNotOwn {
                task: task.id.clone(),
                branch: branch.name,
            });
        }
        Ok(())
    }

    pub fn preflight(&self, planned: &mut PreparedPlan) -> Result<Preflight> {
        Repo::require_recent_git()?;
        let plan = &planned.plan;
        let mut drivers = HashMap::new();
        for (task, _) in plan
            .active()
            .filter(|(_, action)| *action != Action::Restore)
        {
            let spec = plan.graph.spec(task);
            for agent in spec.agents() {
                if !drivers.contains_key(&agent.name) {
                    drivers.insert(
                        agent.name.clone(),
                        Driver::resolve(agent, planned.cli, self.repo.root())?,
                    );
                }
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
        for own in plan
            .landing()
            .filter_map(|it| plan.graph[it].branch.as_deref())
        {
            self.branch_named(Some(own)).require_not_in_use()?;
        }
        planned
            .obstacle
            .take()
            .map_or(Ok(Preflight { drivers }), |conflict| Err(conflict.into()))
    }
}
