//! Making jobs out of records. A job gets all that it needs, as it can ask for nothing later.

use std::sync::Arc;
use std::time::Duration;

use super::Run;
use super::jobs::Job;
use crate::agent::{Driver, framed};
use crate::engine::preflight::REPOSITORY_VARIABLE;
use crate::graph::{Graph, Instructions, TaskIx};
use crate::job::{Attempt, CommandSettings, Emptiness, Member, Review};
use crate::model::{CommitId, TaskId, TaskProgress, TaskRecord, WorkPurpose, listing};
use crate::process::{Env, Log};
use crate::workflow::{Executor, TaskSpec};

const GATE_TIMEOUT: Duration = Duration::from_hours(1);

impl Run<'_> {
    pub(super) fn settings(
        &self,
        task: TaskIx,
        slot: usize,
        instructions: &Instructions,
    ) -> CommandSettings {
        let (id, spec) = (&self.graph[task].id, self.graph.spec(task));
        let mut env = self.env(id.as_str(), self.facts.records[id].attempts.max(1), slot);
        for (name, value) in &instructions.env {
            env.set(name, value);
        }
        CommandSettings {
            env,
            log: Log::new(self.project.log_path(Some(id)), self.project.masker.clone()),
            scratch: self.resources.pool.scratch(self.project.name(), id),
            dir: instructions.dir.clone(),
            timeout: spec.timeout,
            stall: spec.stall,
        }
    }

    pub(super) fn gate_settings(&self) -> CommandSettings {
        self.settings_beside_tasks("gate", 0)
    }

    /// For commands that are no task's. `place` counts on from the tasks' last slot.
    pub(super) fn settings_beside_tasks(&self, name: &str, place: usize) -> CommandSettings {
        CommandSettings {
            env: self.env(name, 1, self.scheduler.slots() + place),
            log: Log::new(self.project.log_path(None), self.project.masker.clone()),
            scratch: self
                .resources
                .pool
                .scratch(self.project.name(), &TaskId::new(".gate")),
            dir: None,
            timeout: GATE_TIMEOUT,
            stall: None,
        }
    }

    fn env(&self, task: &str, attempt: u32, slot: usize) -> Env {
        let mut env = Env::new();
        env.set("FLEET_TASK", task)
            .set("FLEET_ATTEMPT", attempt.to_string())
            .set("FLEET_SLOT", slot.to_string())
            .set(REPOSITORY_VARIABLE, self.project.repository_mark());
        env
    }

    pub(super) fn member(&self, graph: &Graph, task: TaskIx) -> Option<Member> {
        let progress = self.facts.records.get(&graph[task].id)?.progress.as_ref()?;
        Some(Member {
            line: self.project.line(&graph[task].id, progress.line),
            scope: graph.scope(task),
            save: graph[task].save.clone(),
            seed: progress.work.clone(),
        })
    }

    pub(super) fn attempt(
        &self,
        tasks: &[TaskIx],
        driver: Option<Driver>,
        mut instructions: Instructions,
        settings: CommandSettings,
        onto: CommitId,
    ) -> Job {
        let (leader, spec) = (&self.graph[tasks[0]], self.graph.spec(tasks[0]));
        let record = &self.facts.records[&leader.id];
        let progress = record.in_progress();
        if let Some(brief) = &mut instructions.brief {
            let told = (progress.guidance.iter()).filter(|it| !progress.feedback.contains(it));
            add_section(brief, "What you have been told since", told);
            let decisions = record.decisions.iter().map(|note| &note.text);
            add_section(brief, "Decisions from earlier attempts", decisions);
        }
        Job::Attempt(Box::new(Attempt {
            members: tasks
                .iter()
                .filter_map(|&task| self.member(&self.graph, task))
                .collect(),
            spec: Arc::clone(spec),
            instructions,
            settings,
            purpose: progress.purpose,
            onto,
            answer: progress.answer.clone(),
            driver,
            model: spec.model.clone().filter(|_| !progress.reassigned),
            session: progress.session.clone(),
            feedback: feedback(spec, record),
            emptiness: emptiness(spec, progress),
            is_final_review: self.graph[leader.group].is_final_review(),
        }))
    }

    pub(super) fn review(
        &self,
        task: TaskIx,
        driver: Driver,
        instructions: Instructions,
        settings: CommandSettings,
        tip: CommitId,
    ) -> Job {
        let progress = self.progress(task);
        // A fixer's brief is about a failure that there may never have been.
        let mut brief = match instructions.command {
            Some(command) => format!("Run this command, and make it pass:\n\n{command}"),
            None => instructions.brief.unwrap_or_default(),
        };
        // Or the reviewer would fault the work for doing what a person asked.
        let told = progress.guidance.iter();
        add_section(&mut brief, "What you have been told since", told);
        let answer = progress.answer.as_ref();
        Job::Review(Box::new(Review {
            line: self.project.line(&self.graph[task].id, progress.line),
            settings,
            driver,
            brief,
            summary: answer.map(|it| it.summary.clone()).unwrap_or_default(),
            guidance: instructions.review_brief,
            no_verdict: progress.no_verdict.clone(),
            work: progress.work.clone(),
            tip,
        }))
    }
}

/// An agent that is called again is always told why.
fn feedback(spec: &TaskSpec, record: &TaskRecord) -> Vec<String> {
    let progress = record.in_progress();
    let has_begun = record.attempts > 1 || progress.session.is_some();
    if has_begun && progress.feedback.is_empty() && matches!(spec.executor, Executor::Agent(_)) {
        return vec![where_it_stands(&progress.claims)];
    }
    let as_heard = |text: &String| match progress.guidance.contains(text) {
        true => framed(text),
        false => text.clone(),
    };
    let mut feedback: Vec<String> = progress.feedback.iter().map(as_heard).collect();
    // A model that goes on with a conversation reports only what is new in it.
    if progress.session.is_some() && !feedback.is_empty() {
        let whole = "Your last message replaces the one before, \
                     so give all of it again, brought up to date.";
        feedback.push(whole.into());
    }
    feedback
}

fn where_it_stands(claims: &[String]) -> String {
    if claims.is_empty() {
        "You were interrupted. What you had done is in the working folder: go on from there.".into()
    } else {
        let files = listing(claims);
        format!("Your work is in the working folder. See that your change to {files} is there too.")
    }
}

fn emptiness(spec: &TaskSpec, progress: &TaskProgress) -> Emptiness {
    let is_new_work = progress.purpose == WorkPurpose::Work && progress.earlier_diff.is_none();
    if spec.is_writer() && is_new_work && !spec.allow_empty {
        Emptiness::NeedsReason
    } else {
        Emptiness::Allowed
    }
}

fn add_section<'a>(brief: &mut String, title: &str, items: impl Iterator<Item = &'a String>) {
    let list: String = items.map(|item| format!("- {item}\n")).collect();
    if !list.is_empty() {
        *brief = format!("{}\n\n## {title}\n\n{list}", brief.trim_end());
    }
}
