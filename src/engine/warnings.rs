//! What is worth knowing before a plan is applied, and does not stop it.

use std::collections::BTreeSet;

use super::{Planned, Project, Result};
use crate::agent;
use crate::model::{listing, shell_word};
use crate::workflow::{Diagnostic, Isolation};

impl Project {
    pub(super) fn warnings(&self, planned: &Planned) -> Result<Vec<Diagnostic>> {
        let all = [
            self.unseen_changes(planned)?,
            self.newer_pushed_branch(planned)?,
            self.blind_budget(planned),
            superseded(planned),
        ];
        Ok(all.into_iter().flatten().collect())
    }

    fn unseen_changes(&self, Planned { plan, .. }: &Planned) -> Result<Option<Diagnostic>> {
        let mut specs = plan.active().map(|(task, _)| plan.graph.spec(task));
        if !specs.any(|spec| spec.isolation == Isolation::Worktree) {
            return Ok(None);
        }
        let workflow = self.workflow();
        let copied = workflow.workspace.copy.with_folders(|_| true);
        let mut unseen = self.repo.uncommitted()?;
        unseen.retain(|file| {
            Some(file) != workflow.path.as_ref()
                && !workflow.template_files().contains(file)
                && !copied.matches(file)
        });
        Ok((!unseen.is_empty()).then(|| {
            let message = format!(
                "tasks will not see your uncommitted changes to {}",
                listing(&unseen)
            );
            Diagnostic::warning("uncommitted-changes", message)
                .help("commit those that they need: work starts from the base commit")
        }))
    }

    fn newer_pushed_branch(&self, planned: &Planned) -> Result<Option<Diagnostic>> {
        let Some(local) = planned
            .survey
            .head
            .reference
            .as_ref()
            .filter(|_| planned.plan.has_work())
        else {
            return Ok(None);
        };
        let branch = &self.branch.name;
        let Some((remote, pushed)) = self.repo.pushed_tip(branch)? else {
            return Ok(None);
        };
        let is_newer = pushed != *local
            && self.repo.contains(&pushed, local)?
            && !self.repo.contains(&self.branch.base.commit, &pushed)?;
        Ok(is_newer.then(|| {
            let message = format!("`{remote}` has commits that `{branch}` does not, so some of this work may be done already");
            let help = format!("take them with `git branch -f {} {}`", shell_word(branch), shell_word(&remote));
            Diagnostic::warning("branch-behind", message).help(help)
        }))
    }

    fn blind_budget(&self, Planned { plan, cli, .. }: &Planned) -> Option<Diagnostic> {
        self.workflow().budget.usd?;
        let specs = || plan.active().map(|(task, _)| plan.graph.spec(task));
        let reviews = specs().filter_map(|spec| spec.review.as_ref());
        let reviewers = reviews.flat_map(|review| review.reassign.iter().chain([&review.agent]));
        let agents = specs().filter_map(|spec| spec.agent()).chain(reviewers);
        let blind: BTreeSet<&str> = agents
            .filter(|it| !agent::reports_dollars(it, *cli))
            .map(|it| it.name.as_str())
            .collect();
        (!blind.is_empty()).then(|| {
            let message = format!(
                "the dollar budget cannot see what {} spends: it reports no dollars",
                listing(blind)
            );
            Diagnostic::warning("blind-budget", message)
                .help("set `budget.tokens` too, or a `timeout`")
        })
    }
}

fn superseded(planned: &Planned) -> Option<Diagnostic> {
    let tasks = &planned.survey.superseded;
    (!tasks.is_empty()).then(|| {
        let message = format!(
            "the base has other results for {}, which replace the unmerged ones",
            listing(tasks)
        );
        Diagnostic::warning("superseded", message).help("the unmerged work stays under refs/fleet/")
    })
}
