//! Starting a job for tasks that the scheduler has given a place.

use std::sync::Arc;

use jiff::Timestamp;

use super::Run;
use super::jobs::Job;
use crate::agent::{Driver, MissingAgent};
use crate::graph::{Instructions, RenderContext, TaskIx};
use crate::model::{CommitId, PauseReason, Stage, TaskId};
use crate::schedule::{JobNeeds, next_agent};
use crate::workflow::{Agent, Diagnostics};

/// Whatever keeps a job from being made fails its tasks, and nothing else.
type LaunchError = Box<dyn std::error::Error>;

impl Run<'_> {
    fn next_agent(&self, task: TaskIx) -> Option<&Arc<Agent>> {
        next_agent(self.graph.spec(task), self.progress(task))
    }

    pub(super) fn queue(&mut self, task: TaskIx) {
        let id = &self.graph[task].id;
        let agent = self.next_agent(task);
        let driver = agent.and_then(|agent| self.driver(agent).ok());
        let demand = JobNeeds::of(
            &self.graph,
            task,
            &self.facts.records[id],
            &self.tries[&task],
            driver.as_ref().map(Driver::label),
            self.estimate.remaining_path(&self.graph, task),
        );
        self.journal.note_live(id, None, None);
        self.scheduler.queue(&self.graph, task, demand);
    }

    pub(super) fn launch(&mut self, tasks: Vec<TaskIx>, slot: usize) {
        if self.next_agent(tasks[0]).is_some() && self.is_over_budget() {
            self.pause(PauseReason::Budget {
                spent: self.journal.spent(),
            });
            self.scheduler.job_ended(&tasks);
            return tasks.into_iter().for_each(|task| self.scheduler.hold(task));
        }
        let step = self.progress(tasks[0]).next;
        match self.start_job(&tasks, slot) {
            Ok((job, cli)) => self.jobs.add(job, tasks, step, cli),
            Err(error) => {
                self.scheduler.job_ended(&tasks);
                for task in tasks {
                    self.fail_unstarted(task, error.to_string());
                }
            }
        }
    }

    /// Marks the tasks as running. Gives their job and the CLI that it calls.
    fn start_job(
        &mut self,
        tasks: &[TaskIx],
        slot: usize,
    ) -> Result<(Job, Option<String>), LaunchError> {
        let leader = tasks[0];
        let agent = self.next_agent(leader);
        let driver = agent.map(|agent| self.driver(agent)).transpose()?;
        let instructions = self.instructions(tasks)?;
        let onto = self.start_commit(leader, instructions.at.as_deref())?;

        let batch: Vec<TaskId> = tasks.iter().map(|&it| self.graph[it].id.clone()).collect();
        let Instructions { command, brief, .. } = &instructions;
        let brief = command.as_ref().or(brief.as_ref());
        for (&task, id) in tasks.iter().zip(&batch) {
            self.with_machine(task, |machine| {
                machine.start(id, &batch, brief, Timestamp::now())
            });
        }

        let cli = driver.as_ref().map(Driver::label);
        let settings = self.settings(leader, slot, &instructions);
        let job = match driver {
            Some(driver) if self.progress(leader).next == Stage::Review => {
                self.review(leader, driver, instructions, settings, onto)
            }
            driver => self.attempt(tasks, driver, instructions, settings, onto),
        };
        Ok((job, cli))
    }

    fn driver(&self, agent: &Agent) -> Result<Driver, MissingAgent> {
        match self.drivers.get(&agent.name) {
            Some(driver) => Ok(driver.clone()),
            // A task that was only to be restored may lose a race, and then need its agent.
            None => Driver::resolve(agent, self.cli, self.project.repo.root()),
        }
    }

    pub(super) fn is_over_budget(&self) -> bool {
        let (budget, spent) = (self.project.workflow().budget, self.journal.spent());
        let (usd, tokens) = (spent.usd.unwrap_or(0.0), spent.tokens().unwrap_or(0));
        budget.usd.is_some_and(|most| usd >= most)
            || budget.tokens.is_some_and(|most| tokens >= most)
    }

    fn instructions(&self, tasks: &[TaskIx]) -> Result<Instructions, LaunchError> {
        let mut whole_diff = None;
        if self.graph[self.graph[tasks[0]].group].is_final_review() {
            whole_diff = Some(self.project.branch.whole_diff(self.tip())?);
        }
        let changed = tasks.iter().flat_map(|&task| &self.progress(task).changed);
        let context = RenderContext {
            results: &self.dependencies.results,
            changed: &changed.cloned().collect::<Vec<_>>(),
            whole_diff: whole_diff.as_deref(),
        };
        let rendered = self.graph.render(tasks, &context);
        self.project.files.check()?;
        Ok(rendered.map_err(|findings| first_error(&findings))?)
    }

    fn start_commit(&self, task: TaskIx, at: Option<&str>) -> Result<CommitId, LaunchError> {
        let Some(revision) = at else {
            return Ok(self.heads[&self.graph[task].branch].commit.clone());
        };
        let unknown = format!(
            "`at` names `{revision}`, which is no commit in this repository; fetch it first"
        );
        Ok(self.project.repo.resolve(revision)?.ok_or(unknown)?)
    }
}

/// A template's error at run time, as a task's failure.
pub(super) fn first_error(findings: &Diagnostics) -> String {
    let Some(error) = findings.errors().next() else {
        return findings.to_string();
    };
    let mut message = error.to_string();
    if let Some(at) = error.labels.first() {
        message = format!("{}:{}:{}: {message}", at.file, at.line, at.column);
    }
    message.extend(error.help.iter().map(|help| format!("\n{help}")));
    message
}
