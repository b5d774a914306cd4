//! A plan, with all that is needed to show it or to carry it out.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::gather::Gathered;
use super::staleness::InputWatch;
use super::{Error, Project, Result};
use crate::branch::{Branch, BranchError, Survey};
use crate::graph::{Context, Instructions, TaskIx};
use crate::model::{TaskId, Work};
use crate::plan::{Action, Differ, Facts, Forecast, Plan, Reason, Request};
use crate::store::WorkflowRow;
use crate::workflow::{Cli, Diagnostic, is_branch};

/// What the command line asks of a plan.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    pub targets: Vec<String>,
    pub force: Vec<String>,
    pub keep: Vec<String>,
    pub concurrency: Option<usize>,
    /// For agents that name none.
    pub cli: Option<Cli>,
}

pub struct Planned {
    pub plan: Plan,
    pub forecast: Forecast,
    pub survey: Survey,
    pub facts: Facts,
    /// The workflow's own come first.
    pub warnings: Vec<Diagnostic>,
    /// Why `apply` would pause before it changed anything.
    pub obstacle: Option<BranchError>,
    pub concurrency: usize,
    pub cli: Option<Cli>,
    pub(super) request: Request,
    pub(super) row: Option<WorkflowRow>,
    pub(super) inputs: InputWatch,
}

impl Project {
    /// Works out what `apply` would do. It changes nothing, and runs none of the workflow's commands.
    pub fn plan(&self, choice: &Choice) -> Result<Planned> {
        let request = Request::new(&self.graph, &choice.targets, &choice.force, &choice.keep)?;
        if let Some(task) = request.contradiction(&self.graph) {
            return Err(Error::ForcedAndKept(task.clone()));
        }
        let scratch = self.in_scratch()?;
        let ((records, rows), damage) =
            self.read(|store| Ok((store.records(self.name())?, store.workflows()?)))?;
        let mut gathered = scratch.gather(records)?;
        if let Some(file) = &gathered.survey.file {
            self.require_name_free(file, self.given_vars())?;
        }
        let mut inputs = InputWatch::new(&scratch.branch, &gathered)?;
        inputs.look(&self.graph, self.graph.tasks(), &mut gathered.facts)?;
        let Gathered { survey, mut facts } = gathered;

        let differ = self.differ();
        let mut plan = loop {
            let plan = Plan::new(&self.graph, &facts, &request, &differ);
            let made_now = plan
                .graph
                .tasks()
                .filter(|&task| plan.graph[plan.graph[task].group].placeholder.is_some());
            if !inputs.look(&plan.graph, made_now, &mut facts)? {
                break plan;
            }
        };
        self.files.check()?;
        self.note_ages(&mut plan, &facts)?;
        self.require_usable_names(&plan, &survey)?;

        let obstacle = match scratch.branch.rebuilt(&survey, plan.removed.clone()) {
            Err(conflict @ BranchError::Conflict { .. }) => Some(conflict),
            other => other.map(|_| None)?,
        };
        let concurrency = choice
            .concurrency
            .unwrap_or(self.workflow().concurrency.get());
        let mut planned = Planned {
            forecast: Forecast::new(&plan, &facts, concurrency),
            warnings: self.graph.warnings().iter().cloned().collect(),
            row: rows.into_iter().find(|row| row.name == *self.name()),
            cli: choice.cli,
            plan,
            survey,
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
            place: self.place.clone(),
            files: self.files.clone(),
        })
    }

    pub(super) fn differ(&self) -> Differ {
        let repo = self.repo.clone();
        Arc::new(move |work: &Work| {
            let patch = repo.patch(work.start.as_str(), work.commit.as_str());
            patch.unwrap_or_else(|error| format!("(the diff could not be read: {error})"))
        })
    }

    fn note_ages(&self, plan: &mut Plan, facts: &Facts) -> Result<()> {
        let mut ages = std::collections::HashMap::new();
        for planned in plan
            .tasks
            .iter_mut()
            .filter(|it| it.decision.action == Action::Keep)
        {
            let is_report = planned
                .task
                .map(|task| plan.graph.spec(task))
                .is_some_and(|spec| !spec.is_writer() && spec.agent().is_some());
            let Some(seen) = facts
                .finished(&planned.id)
                .and_then(|it| it.seen.as_ref())
                .filter(|_| is_report)
            else {
                continue;
            };
            if !ages.contains_key(seen) {
                let exists =
                    *seen != self.branch.base.commit && self.repo.resolve(seen.as_str())?.is_some();
                ages.insert(
                    seen,
                    if exists {
                        self.repo.distance(seen, &self.branch.base.commit)?
                    } else {
                        0
                    },
                );
            }
            planned
                .decision
                .reasons
                .extend((ages[seen] > 0).then(|| Reason::Aged(ages[seen])));
        }
        Ok(())
    }

    fn require_usable_names(&self, plan: &Plan, survey: &Survey) -> Result<()> {
        let names: BTreeSet<Option<&str>> = plan
            .landing()
            .map(|task| plan.graph[task].branch.as_deref())
            .collect();
        for name in names
            .into_iter()
            .filter(|own| own.is_some() || survey.head.reference.is_none())
        {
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

impl Planned {
    /// What a task would be given. Values from tasks that have yet to run are shown by name.
    pub fn instructions(&self, task: TaskIx, reasons: &[Reason]) -> Instructions {
        let Plan { graph, flow, .. } = &self.plan;
        let context = Context {
            results: &flow.results,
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
        let role = self
            .plan
            .graph
            .spec(task)
            .agent()
            .and_then(|agent| agent.role.as_deref());
        role.map(str::trim_end)
            .into_iter()
            .chain(instructions.brief.as_deref())
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    /// Tasks outside the targets whose work comes off the branch with that of a task they need.
    pub fn removed_besides(&self) -> Vec<&TaskId> {
        let listed: BTreeSet<&TaskId> = self.plan.tasks.iter().map(|it| &it.id).collect();
        let is_listed =
            |id: &&TaskId| listed.contains(id) || listed.contains(&TaskId::new(id.group()));
        self.plan
            .removed
            .iter()
            .filter(|id| !is_listed(id))
            .collect()
    }

    /// Whether `apply` would do nothing at all, not even to its own records.
    pub fn is_at_rest(&self) -> bool {
        let is_recorded = |planned: &crate::plan::PlannedTask| {
            let record = self.facts.records.get(&planned.id);
            let finished = record.and_then(|record| record.finished.as_ref());
            !planned.decision.has(&Reason::Kept)
                && record.is_none_or(|record| record.progress.is_none())
                && planned.decision.has(&Reason::Skipped)
                    == finished.is_some_and(|it| it.is_skipped())
                && finished.is_none_or(|it| it.settled)
        };
        !self.plan.has_work()
            && !self.survey.base_moved()
            && self.survey.adopted.is_none()
            && self
                .row
                .as_ref()
                .is_none_or(|row| row.finished || self.request.targets.is_some())
            && self.plan.tasks.iter().all(is_recorded)
    }
}
