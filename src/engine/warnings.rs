//! What is worth knowing before a plan is applied, and does not stop it.

use std::collections::BTreeSet;

use super::{PreparedPlan, Project, Result};
use crate::agent;
use crate::graph::{DiskFiles, Files};
use crate::model::{Receipt, RepoPath, TaskId, listing, shell_word};
use crate::store::LockFile;
use crate::workflow::Diagnostic;

impl Project {
    pub(super) fn warnings(&self, planned: &PreparedPlan) -> Result<Vec<Diagnostic>> {
        let all = [
            self.uncommitted_changes(planned),
            self.diverged_branch(planned),
            self.record_left_behind(planned)?,
            self.blind_budget(planned),
            superseded(planned),
        ];
        let mut warnings = self.graph.empty_groups(planned.facts.records.keys());
        warnings.extend(all.into_iter().flatten());
        Ok(warnings)
    }

    fn uncommitted_changes(&self, planned: &PreparedPlan) -> Option<Diagnostic> {
        let workflow = self.workflow();
        let copied = workflow.workspace.copy.with_folders(|_| true);
        let is_unseen = |&file: &&RepoPath| {
            Some(file) != workflow.path.as_ref()
                && !workflow.template_files().contains(file)
                && !copied.matches(file)
        };
        let uncommitted = planned.checkout_snapshot.as_ref()?.uncommitted();
        let unseen: Vec<&RepoPath> = uncommitted.filter(is_unseen).collect();
        (!unseen.is_empty()).then(|| {
            let files = listing(unseen);
            let message = format!("tasks will not see your uncommitted changes to {files}");
            Diagnostic::warning("uncommitted-changes", message)
                .help("commit those that they need: work starts from the base commit")
        })
    }

    fn diverged_branch(&self, planned: &PreparedPlan) -> Option<Diagnostic> {
        let remote = planned.branch_state.diverged.as_ref()?;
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

    /// Warns if the workflow seems renamed or moved, which hides the lock file's record of its merged work.
    fn record_left_behind(&self, planned: &PreparedPlan) -> Result<Option<Diagnostic>> {
        // With `--var`, another name is most likely another run of one templated workflow.
        let is_new = planned.branch_state.receipts.is_empty() && self.given_vars().is_empty();
        let lock_path = self.branch.lock_path.as_ref();
        let Some(own) = lock_path.filter(|_| is_new && planned.plan.has_work()) else {
            return Ok(None);
        };
        let is_asked_here = |(id, receipt): (&TaskId, &Receipt)| {
            let task = self.graph.task_named(id);
            receipt.diff.is_some() && task.is_some_and(|task| self.graph[task].key == receipt.key)
        };
        // Lock files are read from the checkout, since a partial clone would have to fetch them.
        let disk = DiskFiles::new(self.repo.root());
        let is_orphan = |path: &RepoPath| {
            let workflow = |kind| self.repo.root().join(path.as_path()).with_extension(kind);
            path.as_bytes().ends_with(b".lock")
                && !workflow("yaml").exists()
                && !workflow("yml").exists()
        };
        let paths = self.files.paths()?;
        for path in paths.iter().filter(|it| *it == own || is_orphan(it)) {
            let bytes = disk.read(path)?.filter(|bytes| LockFile::has_header(bytes));
            let Some(Ok(lock)) = bytes.map(|bytes| LockFile::parse(&bytes)) else {
                continue;
            };
            let mut others = lock
                .workflows()
                .filter(|(name, _)| (*name, path) != (self.name(), own));
            let Some((name, _)) = others.find(|(_, receipts)| receipts.iter().any(is_asked_here))
            else {
                continue;
            };
            let steps = [
                (name != self.name()).then(|| format!("set `name: {name}`")),
                (path != own)
                    .then(|| format!("commit `git mv {} {}`", shell_word(path), shell_word(own))),
            ];
            let steps: Vec<String> = steps.into_iter().flatten().collect();
            let message =
                format!("`{path}` lists tasks of this workflow as done, under the name `{name}`");
            let help = format!(
                "if the workflow was renamed or moved, {}, or they are done again",
                steps.join(" and ")
            );
            let warning = Diagnostic::warning("record-left-behind", message);
            return Ok(Some(warning.help(help)));
        }
        Ok(None)
    }

    fn blind_budget(&self, PreparedPlan { plan, cli, .. }: &PreparedPlan) -> Option<Diagnostic> {
        self.workflow().budget.usd?;
        let specs = plan.active().map(|(task, _)| plan.graph.spec(task));
        let blind: BTreeSet<&str> = specs
            .flat_map(|spec| spec.agents())
            .filter(|it| !agent::reports_dollars(it, *cli))
            .map(|it| it.name.as_str())
            .collect();
        (!blind.is_empty()).then(|| {
            let agents = listing(blind);
            let message =
                format!("the dollar budget cannot see what {agents} spends: it reports no dollars");
            Diagnostic::warning("blind-budget", message)
                .help("set `budget.tokens` too, or a `timeout`")
        })
    }
}

fn superseded(planned: &PreparedPlan) -> Option<Diagnostic> {
    let tasks = &planned.branch_state.superseded;
    (!tasks.is_empty()).then(|| {
        let tasks = listing(tasks);
        let message =
            format!("the base has other results for {tasks}, which replace the unmerged ones");
        Diagnostic::warning("superseded", message).help("the unmerged work stays under refs/fleet/")
    })
}
