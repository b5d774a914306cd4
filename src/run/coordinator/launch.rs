//! Queuing a task for a job, and starting that job when the scheduler gives it a slot.

use super::{Awaited, Coordinator};
use crate::graph::{Instructions, MissingTexts, RenderContext, TaskIx, TextSource};
use crate::model::{PauseReason, Stage, TaskId, Usage};
use crate::run::scheduler::{JobNeeds, next_agent};
use crate::workflow::{Diagnostic, Diagnostics};

impl Coordinator {
    /// The program of the agent that the task's next job may call.
    pub(super) fn next_program(&self, task: TaskIx) -> Option<String> {
        let agent = &next_agent(self.graph.spec(task), self.progress(task))?.name;
        Some(self.settings.programs.get(agent).unwrap_or(agent).clone())
    }

    pub(super) fn queue(&mut self, task: TaskIx) {
        let (record, counts) = (
            &self.facts.records[&self.graph[task].id],
            &self.tasks[&task].counts,
        );
        let path = self.estimate.remaining_path(&self.graph, task);
        let needs = JobNeeds::of(
            &self.graph,
            task,
            record,
            counts,
            self.next_program(task),
            path,
        );
        self.emit_queued(task, None);
        self.scheduler.queue(&self.graph, task, needs);
    }

    pub(super) fn launch(&mut self, tasks: Vec<TaskIx>, slot: usize) {
        if self.next_program(tasks[0]).is_some() && self.is_over_budget() {
            self.pause(PauseReason::Budget {
                spent: self.spent_in_all(),
            });
            self.scheduler.job_ended(&tasks);
            return tasks.into_iter().for_each(|task| self.scheduler.hold(task));
        }
        match self.instructions(&tasks) {
            Ok(Ok(instructions)) => self.start_tasks(tasks, slot, instructions),
            Ok(Err(findings)) => {
                self.scheduler.job_ended(&tasks);
                let message = findings
                    .errors()
                    .next()
                    .map_or_else(|| findings.to_string(), describe_error);
                tasks
                    .into_iter()
                    .for_each(|task| self.fail_unstarted(task, message.clone()));
            }
            Err(missing) => {
                self.scheduler.job_ended(&tasks);
                tasks.iter().for_each(|&task| self.queue(task));
                self.request_git(missing.into(), Awaited::Texts(tasks));
            }
        }
    }

    fn start_tasks(&mut self, tasks: Vec<TaskIx>, slot: usize, instructions: Instructions) {
        let stage = self.progress(tasks[0]).next;
        let batch: Vec<TaskId> = tasks.iter().map(|&it| self.graph[it].id.clone()).collect();
        let brief = instructions
            .command
            .as_ref()
            .or(instructions.brief.as_ref());
        for (&task, id) in tasks.iter().zip(&batch) {
            self.with_machine(task, |machine| machine.start(id, &batch, brief));
        }
        let (kind, role) = match stage {
            Stage::Review => self.review(tasks[0], &instructions),
            _ => self.attempt(&tasks, &instructions),
        };
        let request = self.task_request(tasks[0], slot, instructions, kind);
        self.start_job(request, role, tasks);
    }

    fn instructions(
        &self,
        tasks: &[TaskIx],
    ) -> Result<Result<Instructions, Diagnostics>, MissingTexts> {
        let is_final_review = self.graph[self.graph[tasks[0]].group].is_final_review();
        let whole_diff = is_final_review
            .then(|| {
                self.graph
                    .supplied_text(&TextSource::BranchDiff(self.tip().clone()))
            })
            .transpose()?;
        let changed = tasks.iter().flat_map(|&task| &self.progress(task).changed);
        let context = RenderContext {
            results: &self.dependencies.results,
            changed: &changed.cloned().collect::<Vec<_>>(),
            whole_diff: whole_diff.as_deref(),
        };
        self.graph.render(tasks, &context)
    }

    /// What counts against the budget.
    fn spent_in_all(&self) -> Usage {
        self.settings.spent_earlier.unwrap_or_default() + self.spent
    }

    pub(super) fn is_over_budget(&self) -> bool {
        let (budget, spent) = (self.graph.workflow().budget, self.spent_in_all());
        let (usd, tokens) = (spent.usd.unwrap_or(0.0), spent.tokens().unwrap_or(0));
        budget.usd.is_some_and(|most| usd >= most)
            || budget.tokens.is_some_and(|most| tokens >= most)
    }
}

/// A template's error at run time, as a task's failure.
pub(super) fn describe_error(error: &Diagnostic) -> String {
    let mut message = error.to_string();
    if let Some(at) = error.labels.first() {
        message = format!("{}:{}:{}: {message}", at.file, at.line, at.column);
    }
    message.extend(error.help.iter().map(|help| format!("\n{help}")));
    message
}
