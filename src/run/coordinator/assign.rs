//! Making jobs out of records.

use std::sync::Arc;
use std::time::Duration;

use super::Coordinator;
use crate::agent::steering_prompt;
use crate::graph::{Graph, Instructions, TaskIx};
use crate::job::{AgentCall, Attempt, CheckoutRequest, JobKind, JobRequest, WorkStep};
use crate::model::{CommitId, TaskId, TaskProgress, TaskRecord, WorkPurpose, WorkRef, listing};
use crate::run::scheduler::next_agent;
use crate::run::{AttemptRules, AttemptTask, JobRole, ReviewSubject};
use crate::workflow::{Executor, Isolation, TaskSpec};

const GATE_TIMEOUT: Duration = Duration::from_hours(1);

const GUIDANCE_TITLE: &str = "What you have been told since";

impl Coordinator {
    fn job_request(
        &self,
        name: &str,
        attempt: u32,
        slot: usize,
        start: CommitId,
        kind: JobKind,
    ) -> JobRequest {
        let (workflow, mut env) = (self.graph.workflow(), self.settings.env.clone());
        env.insert("FLEET_TASK".into(), name.into());
        env.insert("FLEET_ATTEMPT".into(), attempt.to_string());
        env.insert("FLEET_SLOT".into(), slot.to_string());
        let workspace = Arc::clone(&workflow.workspace);
        JobRequest {
            workflow: workflow.name.clone(),
            name: TaskId::new(name),
            checkout: CheckoutRequest {
                start,
                tree: None,
                holder: None,
                workspace,
            },
            env,
            dir: None,
            timeout: GATE_TIMEOUT,
            stall: None,
            kind,
        }
    }

    /// For a job that is no task's. `slot` counts on from the tasks' last slot.
    pub(super) fn run_request(
        &self,
        name: &str,
        slot: usize,
        start: CommitId,
        kind: JobKind,
    ) -> JobRequest {
        self.job_request(name, 1, self.scheduler.slots() + slot, start, kind)
    }

    pub(super) fn gate_request(&self, start: CommitId) -> JobRequest {
        let commands = self.graph.workflow().gate.clone();
        self.run_request("gate", 0, start, JobKind::Check { commands })
    }

    pub(super) fn task_request(
        &self,
        task: TaskIx,
        slot: usize,
        instructions: Instructions,
        kind: JobKind,
    ) -> JobRequest {
        let (node, spec) = (&self.graph[task], self.graph.spec(task));
        let attempt = self.facts.records[&node.id].history.attempts.max(1);
        let start = self.heads[&node.branch].commit.clone();
        let mut request = self.job_request(node.id.as_str(), attempt, slot, start, kind);
        request.checkout.holder = Some(self.work_ref(&node.id, self.progress(task)));
        request.env.extend(instructions.env);
        JobRequest {
            dir: instructions.dir,
            timeout: spec.timeout,
            stall: spec.stall,
            ..request
        }
    }

    pub(super) fn work_ref(&self, task: &TaskId, progress: &TaskProgress) -> WorkRef {
        let workflow = self.graph.workflow().name.clone();
        WorkRef {
            workflow,
            task: task.clone(),
            number: progress.ref_number,
        }
    }

    pub(super) fn attempt_task(&self, graph: &Graph, task: TaskIx) -> Option<AttemptTask> {
        let progress = self.record(&graph[task].id)?.progress()?;
        let work_ref = self.work_ref(&graph[task].id, progress);
        Some(AttemptTask {
            work_ref,
            scope: graph.scope(task),
            recorded_work: progress.work.clone(),
        })
    }

    fn agent_call(&self, task: TaskIx, brief: String) -> Option<AgentCall> {
        let agent = next_agent(self.graph.spec(task), self.progress(task))?;
        Some(AgentCall::new(
            Arc::clone(agent),
            self.settings.default_cli,
            brief,
        ))
    }

    pub(super) fn attempt(
        &self,
        tasks: &[TaskIx],
        instructions: &Instructions,
    ) -> (JobKind, JobRole) {
        let (spec, progress) = (self.graph.spec(tasks[0]), self.progress(tasks[0]));
        let attempt = Attempt {
            work: progress
                .answer
                .is_none()
                .then(|| self.work_step(tasks, instructions)),
            verify: instructions.verify.clone(),
            owns: tasks
                .iter()
                .map(|&task| self.graph[task].owns.clone())
                .collect(),
            is_in_checkout: spec.isolation == Isolation::Shared,
        };
        let is_new_work = progress.purpose == WorkPurpose::Work && progress.earlier_diff.is_none();
        let rules = AttemptRules {
            members: tasks
                .iter()
                .filter_map(|&task| self.attempt_task(&self.graph, task))
                .collect(),
            spec: Arc::clone(spec),
            purpose: progress.purpose,
            at: instructions.at.clone(),
            answer: progress.answer.clone(),
            must_change: spec.is_writer() && is_new_work && !spec.allow_empty,
            is_final_review: self.graph[self.graph[tasks[0]].group].is_final_review(),
        };
        (JobKind::Attempt(Box::new(attempt)), JobRole::Attempt(rules))
    }

    fn work_step(&self, tasks: &[TaskIx], instructions: &Instructions) -> WorkStep {
        let (spec, progress) = (self.graph.spec(tasks[0]), self.progress(tasks[0]));
        let record = &self.facts.records[&self.graph[tasks[0]].id];
        let call = instructions.brief.clone().and_then(|mut brief| {
            let guidance = progress
                .guidance
                .iter()
                .filter(|it| !progress.feedback.contains(it));
            add_section(&mut brief, GUIDANCE_TITLE, guidance);
            let decisions = record.history.decisions.iter().map(|note| &note.text);
            add_section(&mut brief, "Decisions from earlier attempts", decisions);
            Some(AgentCall {
                model: spec.model.clone().filter(|_| !progress.reassigned),
                feedback: feedback(spec, record, progress),
                session: progress.session.clone(),
                allowed: instructions.judging_commands(),
                ..self.agent_call(tasks[0], brief)?
            })
        });
        let items = tasks.iter().filter(|_| spec.is_agents_batch());
        WorkStep {
            command: instructions.command.clone(),
            agent: call,
            notes: Vec::new(),
            has_output: spec.output.is_some(),
            batch: items.map(|&task| self.graph[task].id.clone()).collect(),
        }
    }

    pub(super) fn review(&self, task: TaskIx, instructions: &Instructions) -> (JobKind, JobRole) {
        let progress = self.progress(task);
        // A fixer's brief is about a failure that there may never have been.
        let mut brief = match &instructions.command {
            Some(command) => format!("Run this command, and make it pass:\n\n{command}"),
            None => instructions.brief.clone().unwrap_or_default(),
        };
        // Without this, the reviewer would fault the work for doing what a person asked.
        add_section(&mut brief, GUIDANCE_TITLE, progress.guidance.iter());
        let mut call = self
            .agent_call(task, brief)
            .expect("a review has a reviewer");
        let earlier = progress.no_verdict.iter();
        call.feedback.extend(
            earlier.map(|why| format!("This work has been put to review before, and {why}")),
        );
        let subject = ReviewSubject {
            summary: progress.answer.clone().unwrap_or_default().summary,
            work: progress.work.clone(),
            at: instructions.at.clone(),
            instructions: instructions.review_brief.clone(),
        };
        (JobKind::Review(Box::new(call)), JobRole::Review(subject))
    }
}

/// An agent that is called again is always told why.
fn feedback(spec: &TaskSpec, record: &TaskRecord, progress: &TaskProgress) -> Vec<String> {
    let has_begun = record.history.attempts > 1 || progress.session.is_some();
    if has_begun && progress.feedback.is_empty() && matches!(spec.executor, Executor::Agent(_)) {
        return vec![match &progress.claims[..] {
            [] => "You were interrupted. What you had done is in the working folder: go on from there.".into(),
            files => format!("Your work is in the working folder. See that your change to {} is there too.", listing(files)),
        }];
    }
    let as_prompt = |text: &String| match progress.guidance.contains(text) {
        true => steering_prompt(text),
        false => text.clone(),
    };
    let mut feedback: Vec<String> = progress.feedback.iter().map(as_prompt).collect();
    // A model that goes on with a conversation reports only what is new in it.
    if progress.session.is_some() && !feedback.is_empty() {
        let whole = "Your last message replaces the one before, \
                     so give all of it again, brought up to date.";
        feedback.push(whole.into());
    }
    feedback
}

fn add_section<'a>(brief: &mut String, title: &str, items: impl Iterator<Item = &'a String>) {
    let list: String = items.map(|item| format!("- {item}\n")).collect();
    if !list.is_empty() {
        *brief = format!("{}\n\n## {title}\n\n{list}", brief.trim_end());
    }
}
