//! A plan, with all that is needed to show it or to carry it out.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::gather::Gathered;
use super::staleness::StaleInputs;
use super::{Error, Project, Result};
use crate::branch::{Branch, BranchError, BranchState};
use crate::git::CheckoutSnapshot;
use crate::graph::{Instructions, RenderContext, TaskIx};
use crate::model::{CapturedWork, CommitId, TaskId};
use crate::plan::{
    Action, Differ, Estimate, Facts, Plan, PlanRequest, PlannedTask, Reason, Selection,
};
use crate::store::WorkflowRow;
use crate::workflow::{Cli, Diagnostic, is_branch};

/// No workflow has more tasks. Places and threads are counted on from the concurrency.
const MOST_AT_ONCE: usize = 100_000;

/// What the command line asks of a plan.
#[derive(Debug, Clone, Default)]
pub struct PlanOptions {
    pub targets: Vec<String>,
    pub force: Vec<String>,
    pub keep: Vec<String>,
    pub concurrency: Option<usize>,
    /// For agents that name none.
    pub cli: Option<Cli>,
}

pub struct PreparedPlan {
    pub plan: Plan,
    pub estimate: Estimate,
    pub branch_state: BranchState,
    pub facts: Facts,
    /// The workflow's own come first.
    pub warnings: Vec<Diagnostic>,
    /// Why `apply` would pause before it changed anything.
    pub obstacle: Option<BranchError>,
    pub concurrency: usize,
    pub cli: Option<Cli>,
    pub(super) request: PlanRequest,
    pub(super) row: Option<WorkflowRow>,
    pub(super) inputs: StaleInputs,
    /// The user's checkout, if any task will work in a worktree beside it.
    pub(super) checkout_snapshot: Option<CheckoutSnapshot>,
}

impl Project {
    /// Works out what `apply` would do. It changes nothing, and runs none of the workflow's commands.
    pub fn plan(&self, choice: &PlanOptions) -> Result<PreparedPlan> {
        let scratch = self.in_scratch()?;
        let ((records, rows), damage) =
            self.read(|store| Ok((store.records(self.name())?, store.workflows()?)))?;
        let mut gathered = scratch.gather(records)?;
        let request = self.request(choice, &gathered.facts)?;
        if let Some(file) = &gathered.branch_state.file {
            self.require_name_free(file, self.given_vars())?;
        }
        let mut inputs = StaleInputs::new(&scratch.branch, &gathered)?;
        inputs.look(&self.graph, self.graph.tasks(), &mut gathered.facts)?;
        let Gathered {
            branch_state,
            mut facts,
        } = gathered;

        let differ = self.differ();
        let mut plan = loop {
            let plan = Plan::new(&self.graph, &facts, &request, &differ);
            let graph = &plan.graph;
            let is_made_now = |&task: &TaskIx| graph[graph[task].group].placeholder.is_some();
            if !inputs.look(graph, graph.tasks().filter(is_made_now), &mut facts)? {
                break plan;
            }
        };
        self.files.check()?;
        self.note_ages(&mut plan, &facts)?;
        self.require_usable_names(&plan, &branch_state)?;
        for task in plan.landing() {
            self.require_own_branch(&plan.graph[task], &facts)?;
        }

        let obstacle = clear_the_way(&scratch.branch, &branch_state, &mut plan, &facts)?;
        let usual = self.workflow().concurrency.get();
        let concurrency = choice.concurrency.unwrap_or(usual).min(MOST_AT_ONCE);
        let checkout_snapshot = plan.uses_worktrees().then(|| self.repo.checkout_snapshot());
        let mut planned = PreparedPlan {
            checkout_snapshot: checkout_snapshot.transpose()?,
            estimate: Estimate::new(&plan, &facts, concurrency),
            warnings: self.graph.warnings().iter().cloned().collect(),
            row: rows.into_iter().find(|row| row.name == *self.name()),
            cli: choice.cli,
            plan,
            branch_state,
            facts,
            obstacle,
            concurrency,
            request,
            inputs,
        };
        planned.warnings.extend(damage.map(|error| {
            Diagnostic::warning("damaged-state", error.to_string()).help(
                "fleet goes by git alone; `fleet apply` sets the file aside and starts another",
            )
        }));
        planned.warnings.extend(self.warnings(&planned)?);
        Ok(planned)
    }

    fn request(&self, choice: &PlanOptions, facts: &Facts) -> Result<PlanRequest> {
        let has_left = |name: &String| {
            facts.unmerged.contains(name.as_str())
                && Selection::named(&self.graph, std::slice::from_ref(name)).is_err()
        };
        let (left, force): (Vec<_>, Vec<_>) = choice.force.iter().cloned().partition(has_left);
        let mut request = PlanRequest::new(&self.graph, &choice.targets, &force, &choice.keep)?;
        request.force.extend(left.into_iter().map(TaskId::new));
        match request.contradiction(&self.graph) {
            Some(task) => Err(Error::ForcedAndKept(task.clone())),
            None => Ok(request),
        }
    }

    /// The same project, with git's new objects going to a temporary folder.
    pub(super) fn in_scratch(&self) -> Result<Self> {
        let repo = self.repo.scratch()?;
        Ok(Self {
            branch: Branch {
                repo: repo.clone(),
                ..self.branch.clone()
            },
            repo,
            graph: self.graph.clone(),
            masker: self.masker.clone(),
            args: self.args.clone(),
            files: self.files.clone(),
        })
    }

    pub(super) fn differ(&self) -> Differ {
        let (repo, files) = (self.repo.clone(), self.files.clone());
        Arc::new(move |work: &CapturedWork| {
            files.noting(repo.patch(work.start.as_str(), work.commit.as_str()))
        })
    }

    fn note_ages(&self, plan: &mut Plan, facts: &Facts) -> Result<()> {
        let mut ages: HashMap<&CommitId, usize> = HashMap::new();
        for PlannedTask { id, task, decision } in &mut plan.tasks {
            let spec = task.map(|task| plan.graph.spec(task));
            let is_report = spec.is_some_and(|spec| !spec.is_writer() && spec.agent().is_some());
            if is_report
                && decision.action == Action::Keep
                && let Some(seen) = facts.finished(id).and_then(|it| it.seen.as_ref())
            {
                let age = match ages.entry(seen) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(unknown) => *unknown.insert(self.commits_since(seen)?),
                };
                decision
                    .reasons
                    .extend((age > 0).then_some(Reason::Aged(age)));
            }
        }
        Ok(())
    }

    /// How many the base has gained. None, if git has since collected `seen`.
    fn commits_since(&self, seen: &CommitId) -> Result<usize> {
        let base = &self.branch.base.commit;
        if seen == base || self.repo.resolve(seen.as_str())?.is_none() {
            return Ok(0);
        }
        Ok(self.repo.distance(seen, base)?)
    }

    fn require_usable_names(&self, plan: &Plan, branch_state: &BranchState) -> Result<()> {
        let own_branch = |task: TaskIx| plan.graph[task].branch.as_deref();
        let mut names: BTreeSet<Option<&str>> = plan.landing().map(own_branch).collect();
        if branch_state.head.reference.is_some() {
            names.remove(&None);
        }
        for name in names {
            let branch = self.branch_named(name).name;
            if !is_branch(branch.as_str()) {
                return Err(Error::BadBranch(branch));
            }
            if let Some(other) = self.repo.branch_in_the_way(&branch)? {
                return Err(Error::BranchInTheWay { branch, other });
            }
        }
        Ok(())
    }
}

/// Adds to what `plan` removes the later changes to shared files, without which the rest could not
/// come off. Gives the conflict that is left, if any.
pub(super) fn clear_the_way(
    branch: &Branch,
    branch_state: &BranchState,
    plan: &mut Plan,
    facts: &Facts,
) -> Result<Option<BranchError>> {
    let landed = branch_state.unmerged.iter().map(|it| &it.task);
    loop {
        match branch.plan_rebuild(branch_state, plan.removed.clone()) {
            Err(BranchError::Conflict { ref files, .. })
                if plan.remove_later_sharers(facts, landed.clone(), files) => {}
            Err(conflict @ BranchError::Conflict { .. }) => return Ok(Some(conflict)),
            other => return Ok(other.map(|_| None)?),
        }
    }
}

impl PreparedPlan {
    /// What a task would be given. Values from tasks that have yet to run are shown by name.
    pub fn instructions(&self, task: TaskIx, reasons: &[Reason]) -> Instructions {
        let Plan {
            graph,
            dependencies,
            ..
        } = &self.plan;
        let context = RenderContext {
            results: &dependencies.results,
            changed: Reason::changed_inputs(reasons),
            whole_diff: None,
        };
        let is_known = !self.plan.waits(graph[task].group) && !graph.is_placeholder(task);
        let rendered = is_known
            .then(|| graph.render(&[task], &context).ok())
            .flatten();
        rendered.unwrap_or_else(|| graph.preview(task))
    }

    /// All that a task's agent would read.
    pub fn brief(&self, task: TaskIx, instructions: &Instructions) -> String {
        let agent = self.plan.graph.spec(task).agent();
        let role = agent.and_then(|agent| agent.role.as_deref());
        let parts = [role.map(str::trim_end), instructions.brief.as_deref()];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }

    /// Tasks outside the targets whose work comes off the branch with that of a task they need.
    pub fn removed_besides(&self) -> Vec<&TaskId> {
        let Plan { tasks, removed, .. } = &self.plan;
        let listed: HashSet<&str> = tasks.iter().map(|it| it.id.as_str()).collect();
        let is_listed = |id: &TaskId| listed.contains(id.as_str()) || listed.contains(id.group());
        removed.iter().filter(|id| !is_listed(id)).collect()
    }

    /// Whether `apply` would do nothing at all, not even to its own records.
    pub fn is_at_rest(&self) -> bool {
        let is_recorded = |planned: &PlannedTask| {
            let record = self.facts.records.get(&planned.id);
            let finished = record.and_then(|record| record.finished.as_ref());
            !planned.decision.has(&Reason::Kept)
                && record.is_none_or(|record| record.progress.is_none())
                && planned.decision.has(&Reason::Skipped)
                    == finished.is_some_and(|it| it.is_skipped())
                && finished.is_none_or(|it| it.inputs_recorded)
        };
        let is_left_open = self.row.as_ref().is_some_and(|row| !row.finished);
        !self.plan.has_work()
            && !self.branch_state.base_moved()
            && self.branch_state.adopted.is_none()
            && (!is_left_open || self.request.targets.is_some())
            && self.plan.tasks.iter().all(is_recorded)
    }
}
