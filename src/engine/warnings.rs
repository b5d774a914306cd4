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
            self.diverged_branch(planned),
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

    fn diverged_branch(&self, planned: &Planned) -> Option<Diagnostic> {
        let remote = planned.survey.diverged.as_ref()?;
        let branch = &self.branch.name;
        let message = format!(
            "`{remote}` and `{branch}` each have work that the other lacks, and fleet goes by `{branch}`"
        );
        let help = format!(
            "to go by the pushed one, run `git branch -f {} {}`: this machine's saved results are then landed on it",
            shell_word(branch),
            shell_word(remote)
        );
        Some(Diagnostic::warning("branch-diverged", message).help(help))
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
