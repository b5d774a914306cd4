//! Starting a job for tasks that the scheduler has given a place.

use std::sync::Arc;

use jiff::Timestamp;

use super::Run;
use super::jobs::Job;
use crate::agent::Driver;
use crate::graph::{Context, Instructions, TaskIx};
use crate::model::{CommitId, Pause, Step, TaskId};
use crate::schedule::{Demand, next_agent};
use crate::workflow::{Agent, Diagnostics};

impl Run<'_> {
    fn next_agent(&self, task: TaskIx) -> Option<&Arc<Agent>> {
        next_agent(self.graph.spec(task), self.progress(task))
    }

    pub(super) fn queue(&mut self, task: TaskIx) {
        let id = &self.graph[task].id;
        let agent = self.next_agent(task);
        let cli = agent.and_then(|it| self.drivers.get(&it.name));
        let demand = Demand::of(
            &self.graph,
            task,
            &self.facts.records[id],
            &self.tries[&task],
            cli.map(Driver::label),
            self.forecast.remaining_path(&self.graph, task),
        );
        self.journal.note_live(id, None, None);
        self.scheduler.queue(&self.graph, task, demand);
    }

    pub(super) fn launch(&mut self, tasks: Vec<TaskIx>, slot: usize) {
        if self.next_agent(tasks[0]).is_some() && self.is_over_budget() {
            self.pause(Pause::Budget {
                spent: self.journal.spent(),
            });
            self.scheduler.job_ended(&tasks);
            return tasks.into_iter().for_each(|task| self.scheduler.hold(task));
        }
        let step = self.progress(tasks[0]).next;
        match self.start_job(&tasks, slot) {
            Ok((job, cli)) => self.jobs.add(job, tasks, step, cli),
            Err(message) => {
                self.scheduler.job_ended(&tasks);
                for task in tasks {
                    self.fail_unstarted(task, message.clone());
                }
            }
        }
    }

    /// Marks the tasks as running. Gives their job and the CLI that it calls.
    fn start_job(
        &mut self,
        tasks: &[TaskIx],
        slot: usize,
    ) -> Result<(Job, Option<String>), String> {
        let leader = tasks[0];
        let agent = self.next_agent(leader);
        let driver = agent.map(|agent| self.driver(agent)).transpose()?;
        let instructions = self.instructions(tasks)?;
        let onto = self.start_commit(leader, &instructions)?;

        let batch: Vec<TaskId> = tasks.iter().map(|&it| self.graph[it].id.clone()).collect();
        let brief = instructions
            .command
            .as_ref()
            .or(instructions.brief.as_ref());
        for (&task, id) in tasks.iter().zip(&batch) {
            self.with_life(task, |life| life.start(id, &batch, brief, Timestamp::now()));
        }

        let cli = driver.as_ref().map(Driver::label);
        let errand = self.errand(leader, slot, &instructions);
        let job = match driver {
            Some(driver) if self.progress(leader).next == Step::Review => {
                self.review(leader, driver, instructions, errand, onto)
            }
            driver => self.attempt(tasks, driver, instructions, errand, onto),
        };
        Ok((job, cli))
    }

    fn driver(&self, agent: &Agent) -> Result<Driver, String> {
        // A task that was only to be restored may lose a race for a shared file, and need its agent.
        let resolve = || {
            Driver::resolve(agent, None, self.project.repo.root())
                .map_err(|error| error.to_string())
        };
        self.drivers
            .get(&agent.name)
            .cloned()
            .map_or_else(resolve, Ok)
    }

    pub(super) fn is_over_budget(&self) -> bool {
        let (budget, spent) = (self.project.workflow().budget, self.journal.spent());
        budget
            .usd
            .is_some_and(|most| spent.usd.unwrap_or(0.0) >= most)
            || budget
                .tokens
                .is_some_and(|most| spent.tokens().unwrap_or(0) >= most)
    }

    fn instructions(&self, tasks: &[TaskIx]) -> Result<Instructions, String> {
        let branch = &self.project.branch;
        let whole_diff = self.graph[self.graph[tasks[0]].group]
            .is_final_review()
            .then(|| branch.whole_diff(&self.heads[&None].commit));
        let whole_diff = whole_diff.transpose().map_err(|error| error.to_string())?;
        let changed: Vec<String> = tasks
            .iter()
            .flat_map(|&task| &self.progress(task).changed)
            .cloned()
            .collect();
        let context = Context {
            results: &self.flow.results,
            changed: &changed,
            whole_diff: whole_diff.as_deref(),
        };
        let instructions = self
            .graph
            .render(tasks, &context)
            .map_err(|findings| first_error(&findings));
        self.project
            .files
            .check()
            .map_err(|error| error.to_string())
            .and(instructions)
    }

    fn start_commit(&self, task: TaskIx, instructions: &Instructions) -> Result<CommitId, String> {
        let Some(revision) = &instructions.at else {
            return Ok(self.heads[&self.graph[task].branch].commit.clone());
        };
        let found = self
            .project
            .repo
            .resolve(revision)
            .map_err(|error| error.to_string())?;
        found.ok_or_else(|| {
            format!(
                "`at` names `{revision}`, which is no commit in this repository; fetch it first"
            )
        })
    }
}

/// A template's error at run time, as a task's failure.
pub(super) fn first_error(findings: &Diagnostics) -> String {
    let Some(error) = findings.iter().find(|finding| finding.is_error()) else {
        return findings.to_string();
    };
    let place = error
        .labels
        .first()
        .map(|label| format!("{}:{}:{}: ", label.file, label.line, label.column));
    let help = error.help.as_ref().map(|help| format!("\n{help}"));
    format!(
        "{}{error}{}",
        place.unwrap_or_default(),
        help.unwrap_or_default()
    )
}
