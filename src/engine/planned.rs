//! A plan, with all that is needed to show it or to carry it out.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::staleness::StaleInputs;
use super::{Error, Project, Result, RunLock};
use crate::branch::{Branch, BranchError, BranchState};
use crate::git::CheckoutSnapshot;
use crate::graph::{
    Files, GraphError, Instructions, MissingTexts, RenderContext, TaskIx, TextSource,
};
use crate::model::{CommitId, TaskId};
use crate::plan::{
    Action, Estimate, ExpandedGroup, Facts, ItemsAnswer, ItemsQuery, Plan, PlanQuery, PlanRequest,
    PlannedTask, Planner, Reason, Selection,
};
use crate::store::WorkflowRow;
use crate::workflow::{Cli, Diagnostic, is_branch};

/// No workflow has more tasks. The cap keeps the counts of slots and threads from overflowing.
const MAX_CONCURRENCY: usize = 100_000;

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

/// Each `brief` is all that the agent would read, its role included.
pub type TaskInstructions = HashMap<TaskIx, Instructions>;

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
    pub(super) row: Option<WorkflowRow>,
    pub(super) inputs: StaleInputs,
    /// The user's checkout, if any task will work in a worktree beside it.
    pub(super) checkout_snapshot: Option<CheckoutSnapshot>,
}

impl Project {
    /// Takes the run lock, carries out the orders that wait, and plans. [`Self::preflight`] and
    /// [`Self::apply`] come next, unless the plan [is at rest](PreparedPlan::is_at_rest).
    pub fn plan_to_apply(&self, options: &PlanOptions) -> Result<(RunLock, PreparedPlan)> {
        self.require_outside_task()?;
        let lock = self.lock()?;
        self.take_orders(&lock)?;
        Ok((lock, self.plan(options)?))
    }

    /// A person who was asked about the plan may have changed their checkout meanwhile, and the run
    /// must not blame that on a task.
    pub fn look_at_checkout_again(&self, planned: &mut PreparedPlan) -> Result<()> {
        if let Some(snapshot) = &mut planned.checkout_snapshot {
            *snapshot = self.repo.checkout_snapshot()?;
        }
        Ok(())
    }

    /// Works out what `apply` would do. It changes nothing, and runs none of the workflow's commands.
    pub fn plan(&self, options: &PlanOptions) -> Result<PreparedPlan> {
        let scratch = self.in_scratch()?;
        let ((records, rows), damage) =
            self.read(|store| Ok((store.records(self.name())?, store.workflows()?)))?;
        let (branch_state, mut facts) = scratch.gather(records)?;
        let request = self.request(options, &facts)?;
        if let Some(file) = &branch_state.file {
            self.require_name_free(file, self.given_vars())?;
        }
        let mut inputs = StaleInputs::new(&scratch.branch, &branch_state, &facts)?;
        facts.stale_inputs =
            inputs.find(&self.graph, self.graph.tasks(), |id| facts.finished(id))?;
        let mut planner = Planner::new(&self.graph, request);
        let mut plan = loop {
            match planner.advance(&facts) {
                Ok(plan) => break plan,
                Err(PlanQuery::Texts(missing)) => self.supply_texts(missing)?,
                Err(PlanQuery::Items(query)) => {
                    planner.set_items(&mut facts, self.expand(*query, &mut inputs)?)
                }
            }
        };
        self.note_ages(&mut plan, &facts)?;
        self.require_usable_names(&plan, &branch_state)?;
        let landing = plan.landing().map(|it| &plan.graph[it]);
        for task in landing.filter(|it| facts.is_new_on_branch(it)) {
            self.require_own_branch(&task.id, task.branch.as_deref())?;
        }

        let obstacle = resolve_removals(&scratch.branch, &branch_state, &mut plan, &facts)?;
        let usual = self.workflow().concurrency.get();
        let concurrency = options.concurrency.unwrap_or(usual).min(MAX_CONCURRENCY);
        let checkout_snapshot = plan.uses_worktrees().then(|| self.repo.checkout_snapshot());
        let mut planned = PreparedPlan {
            checkout_snapshot: checkout_snapshot.transpose()?,
            estimate: Estimate::new(&plan, &facts, concurrency),
            warnings: self.graph.warnings(&*self.files)?.into_iter().collect(),
            row: rows.into_iter().find(|row| row.name == *self.name()),
            cli: options.cli,
            plan,
            branch_state,
            facts,
            obstacle,
            concurrency,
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

    fn request(&self, options: &PlanOptions, facts: &Facts) -> Result<PlanRequest> {
        let has_left = |name: &String| {
            facts.unmerged.contains(name.as_str())
                && Selection::named(&self.graph, std::slice::from_ref(name)).is_err()
        };
        let (left, force): (Vec<_>, Vec<_>) = options.force.iter().cloned().partition(has_left);
        let mut request = PlanRequest::new(&self.graph, &options.targets, &force, &options.keep)?;
        request.force.extend(left.into_iter().map(TaskId::new));
        match request.contradiction(&self.graph) {
            Some(task) => Err(Error::ForcedAndKept(task.clone())),
            None => Ok(request),
        }
    }

    /// The same project, with git's new objects going to a temporary folder.
    pub(super) fn in_scratch(&self) -> Result<Self> {
        let mut scratch = self.clone();
        scratch.repo = self.repo.scratch()?;
        scratch.branch.repo = scratch.repo.clone();
        Ok(scratch)
    }

    /// Loads the files and diffs that a template reads.
    pub(super) fn supply_texts(&self, MissingTexts(sources): MissingTexts) -> Result<()> {
        for source in sources {
            let text = match &source {
                TextSource::File(path) => self.files.text(path)?,
                TextSource::Diff { start, commit } => {
                    Some(self.repo.patch(start.as_str(), commit.as_str())?)
                }
                TextSource::BranchDiff(tip) => Some(self.branch.whole_diff(tip)?),
            };
            self.graph.supply(source, text);
        }
        Ok(())
    }

    pub(super) fn expand(
        &self,
        query: ItemsQuery,
        inputs: &mut StaleInputs,
    ) -> Result<ItemsAnswer> {
        let (mut graph, group) = (query.graph, query.group);
        while let Err(error) = graph.expand(group, &query.results, &*self.files) {
            match error {
                GraphError::Missing(missing) => self.supply_texts(missing)?,
                GraphError::Unreadable(error) => return Err(error.into()),
                bad_items => return Ok(Err(bad_items)),
            }
        }
        let items = graph[group].members.iter().copied();
        let stale_inputs = inputs.find(&graph, items, |id| query.finished.get(id))?;
        Ok(Ok(ExpandedGroup {
            graph,
            stale_inputs,
        }))
    }

    /// What each task would be given. Values from tasks that have yet to run are shown by name.
    pub fn instructions(&self, planned: &PreparedPlan) -> Result<TaskInstructions> {
        let (plan, graph) = (&planned.plan, &planned.plan.graph);
        let mut all = HashMap::new();
        for (task, listed) in plan.declared() {
            let context = RenderContext {
                results: &plan.dependencies.results,
                changed: Reason::changed_inputs(&listed.decision.reasons),
                whole_diff: None,
            };
            let can_render =
                !plan.needs_may_change(graph[task].group) && !graph.is_placeholder(task);
            let mut rendered = None;
            while can_render && rendered.is_none() {
                match graph.render(&[task], &context) {
                    Ok(instructions) => rendered = Some(instructions),
                    Err(missing) => self.supply_texts(missing)?,
                }
            }
            let rendered = rendered.and_then(Result::ok);
            let mut instructions = rendered.unwrap_or_else(|| graph.preview(task));
            let role = graph.spec(task).agent().and_then(|it| it.role.as_ref());
            if let (Some(role), Some(brief)) = (role, &mut instructions.brief) {
                *brief = format!("{}\n\n{brief}", role.trim_end());
            }
            all.insert(task, instructions);
        }
        Ok(all)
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
                if age > 0 {
                    decision.reasons.push(Reason::Aged(age));
                }
            }
        }
        Ok(())
    }

    /// How many commits the base has gained since `seen`, or 0 if git has pruned that commit.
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

/// Extends `plan.removed` with the later changes to shared files that block the removal. Gives the
/// conflict that is left, if any.
pub(super) fn resolve_removals(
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
                && record.is_none_or(|record| record.progress().is_none())
                && planned.decision.has(&Reason::Skipped)
                    == finished.is_some_and(|it| it.is_skipped())
                && finished.is_none_or(|it| it.inputs_recorded)
        };
        let is_left_open = self.row.as_ref().is_some_and(|row| !row.finished);
        !self.plan.has_work()
            && !self.branch_state.base_moved()
            && self.branch_state.adopted.is_none()
            && (!is_left_open || self.plan.request.targets.is_some())
            && self.plan.tasks.iter().all(is_recorded)
    }
}
