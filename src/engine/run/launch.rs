//! Making jobs out of records.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::jobs::Job;
use super::{Ending, Run};
use crate::agent::Driver;
use crate::attempt::{Attempt, Emptiness, Errand, Landing, Member, Review};
use crate::branch::Candidate;
use crate::engine::preflight::REPOSITORY_VARIABLE;
use crate::graph::{Context, Graph, Instructions, TaskIx};
use crate::model::{
    CommitId, Digest, EventKind, Pause, Progress, Purpose, Step, TaskId, TaskRecord, TaskState,
};
use crate::process::{Env, Log};
use crate::schedule::{Batch, Demand, Resource};
use crate::workflow::{Agent, Diagnostics, Doer};

const GATE_TIMEOUT: Duration = Duration::from_hours(1);

impl Run<'_> {
    pub(super) fn progress(&self, task: TaskIx) -> &Progress {
        let record = &self.facts.records[&self.graph[task].id];
        record
            .progress
            .as_ref()
            .expect("a task in hand has work in progress")
    }

    /// The agent that the task's next job may call.
    fn next_agent(&self, task: TaskIx) -> Option<&Arc<Agent>> {
        let (spec, progress) = (self.graph.spec(task), self.progress(task));
        match progress.next {
            Step::Review => spec.review.as_ref().map(|review| &review.agent),
            Step::Work if progress.reassigned => spec
                .review
                .as_ref()
                .and_then(|review| review.reassign.as_ref())
                .or(spec.agent()),
            Step::Work => spec.agent(),
            _ => None,
        }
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

    pub(super) fn demand(&self, task: TaskIx) -> Demand {
        let (spec, progress) = (self.graph.spec(task), self.progress(task));
        let mut resources: Vec<Resource> = spec.locks.iter().cloned().map(Resource::Lock).collect();
        if let Some(agent) = self.next_agent(task) {
            resources.extend(agent.concurrency.map(|most| Resource::Agent {
                name: agent.name.clone(),
                most: most.get(),
            }));
            resources.extend(
                self.drivers
                    .get(&agent.name)
                    .map(|driver| Resource::Cli(driver.label())),
            );
        }
        let record = &self.facts.records[&self.graph[task].id];
        let batch = spec
            .batch
            .filter(|_| progress.next <= Step::Check && progress.claims.is_empty())
            .map(|most| {
                let answer = progress
                    .answer
                    .as_ref()
                    .filter(|_| progress.next == Step::Check);
                let alike = (
                    progress.next,
                    progress.purpose,
                    &progress.feedback,
                    &record.steers,
                    progress.reassigned,
                    answer,
                );
                let branch = &self.graph[task].branch;
                Batch {
                    likeness: Digest::of(format!("{alike:?}{branch:?}")),
                    most: most.get(),
                }
            });
        Demand {
            remaining_path: self.forecast.remaining_path(&self.graph, task),
            resources,
            claims: progress.claims.clone(),
            batch,
        }
    }

    pub(super) fn launch(&mut self, tasks: Vec<TaskIx>, slot: usize) {
        let (agent, step) = (
            self.next_agent(tasks[0]).cloned(),
            self.progress(tasks[0]).next,
        );
        if agent.is_some() && self.is_over_budget() {
            self.pause(Pause::Budget {
                spent: self.journal.spent(),
            });
            self.scheduler.job_ended(&tasks);
            return tasks.into_iter().for_each(|task| self.scheduler.hold(task));
        }
        let driver = agent.as_deref().map(|agent| self.driver(agent)).transpose();
        let cli = driver.iter().flatten().next().map(Driver::label);
        let job = driver.and_then(|driver| {
            let instructions = self.instructions(&tasks)?;
            let onto = self.start_commit(tasks[0], &instructions)?;
            self.mark_started(&tasks, &instructions, agent.as_deref());
            let errand = self.errand(tasks[0], slot, &instructions);
            Ok(match driver {
                Some(driver) if step == Step::Review => {
                    self.review(tasks[0], driver, instructions, errand, onto)
                }
                driver => self.attempt(&tasks, driver, instructions, errand, onto),
            })
        });
        match job {
            Ok(job) => self.jobs.add(job, tasks, step, cli),
            Err(message) => {
                self.scheduler.job_ended(&tasks);
                tasks
                    .into_iter()
                    .for_each(|task| self.fail_unstarted(task, message.clone()));
            }
        }
    }

    fn is_over_budget(&self) -> bool {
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

    fn mark_started(
        &mut self,
        tasks: &[TaskIx],
        instructions: &Instructions,
        agent: Option<&Agent>,
    ) {
        let batch: Vec<_> = tasks
            .iter()
            .map(|&task| self.graph[task].id.clone())
            .collect();
        for id in &batch {
            let record = self.record(id);
            let TaskRecord {
                progress: Some(progress),
                attempts,
                steers,
                ..
            } = record
            else {
                continue;
            };
            let step = progress.next;
            if step == Step::Work {
                *attempts += 1;
                progress.guidance.extend(steers.iter().cloned());
                progress.feedback.append(steers);
                progress.answer = None;
                record.brief = instructions.command.clone().or(instructions.brief.clone());
            }
            if step <= Step::Check {
                let led = if *id == batch[0] && batch.len() > 1 {
                    batch.clone()
                } else {
                    Vec::new()
                };
                // A conversation about other items cannot go on with these.
                if step == Step::Work && progress.batch != led {
                    progress.session = None;
                }
                progress.batch = led;
                record.checks.clear();
            }
            let was_running =
                std::mem::replace(&mut record.state, TaskState::Running) == TaskState::Running;
            record.started.get_or_insert_with(Timestamp::now);
            let started = EventKind::Started {
                attempt: record.attempts,
                agent: agent.map(|agent| agent.name.clone()),
                brief: record.brief.clone(),
            };
            if step == Step::Work || !was_running {
                self.journal.note(Some(id), started);
            }
        }
    }

    fn errand(&self, task: TaskIx, slot: usize, instructions: &Instructions) -> Errand {
        let (id, spec) = (&self.graph[task].id, self.graph.spec(task));
        let mut env = self.env(slot);
        env.set("FLEET_TASK", id.as_str()).set(
            "FLEET_ATTEMPT",
            self.facts.records[id].attempts.max(1).to_string(),
        );
        for (name, value) in &instructions.env {
            env.set(name, value);
        }
        Errand {
            env,
            log: Log::new(self.project.log_path(Some(id)), self.project.masker.clone()),
            scratch: self.site.pool.scratch(self.project.name(), id),
            dir: instructions.dir.clone(),
            timeout: spec.timeout,
            stall: spec.stall,
        }
    }

    fn env(&self, slot: usize) -> Env {
        let mut env = Env::new();
        env.set("FLEET_SLOT", slot.to_string())
            .set(REPOSITORY_VARIABLE, self.project.repository_mark());
        env
    }

    pub(super) fn gate_errand(&self) -> Errand {
        let mut env = self.env(self.scheduler.slots());
        env.set("FLEET_TASK", "gate").set("FLEET_ATTEMPT", "1");
        Errand {
            env,
            log: Log::new(self.project.log_path(None), self.project.masker.clone()),
            scratch: self
                .site
                .pool
                .scratch(self.project.name(), &TaskId::new(".gate")),
            dir: None,
            timeout: GATE_TIMEOUT,
            stall: None,
        }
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

    fn attempt(
        &self,
        tasks: &[TaskIx],
        driver: Option<Driver>,
        mut instructions: Instructions,
        errand: Errand,
        onto: CommitId,
    ) -> Job {
        let (spec, progress) = (self.graph.spec(tasks[0]), self.progress(tasks[0]));
        let record = &self.facts.records[&self.graph[tasks[0]].id];
        if let Some(brief) = &mut instructions.brief {
            let told = progress
                .guidance
                .iter()
                .filter(|message| !progress.feedback.contains(message));
            add_section(brief, "What you have been told since", told);
            add_section(
                brief,
                "Decisions from earlier attempts",
                record.decisions.iter().map(|note| &note.text),
            );
        }
        let mut feedback = progress.feedback.clone();
        let has_begun = record.attempts > 1 || progress.session.is_some();
        if feedback.is_empty()
            && has_begun
            && progress.claims.is_empty()
            && matches!(spec.doer, Doer::Agent(_))
        {
            feedback.push("You were interrupted. What you had done is in the working folder: go on from there.".into());
        }
        let may_be_empty = spec.allow_empty
            || !spec.is_writer()
            || progress.adds_to.is_some()
            || progress.purpose != Purpose::Work;
        Job::Attempt(Box::new(Attempt {
            members: tasks
                .iter()
                .filter_map(|&task| self.member(&self.graph, task))
                .collect(),
            spec: Arc::clone(spec),
            instructions,
            errand,
            purpose: progress.purpose,
            onto,
            answer: progress.answer.clone(),
            driver,
            model: spec.model.clone().filter(|_| !progress.reassigned),
            session: progress.session.clone(),
            feedback,
            emptiness: if may_be_empty {
                Emptiness::Allowed
            } else {
                Emptiness::NeedsReason
            },
            is_final_review: self.graph[self.graph[tasks[0]].group].is_final_review(),
        }))
    }

    fn review(
        &self,
        task: TaskIx,
        driver: Driver,
        instructions: Instructions,
        errand: Errand,
        tip: CommitId,
    ) -> Job {
        let progress = self.progress(task);
        Job::Review(Box::new(Review {
            line: self.project.line(&self.graph[task].id, progress.line),
            errand,
            driver,
            brief: instructions
                .brief
                .or(instructions.command)
                .unwrap_or_default(),
            summary: progress
                .answer
                .as_ref()
                .map(|answer| answer.summary.clone())
                .unwrap_or_default(),
            guidance: instructions.review_brief,
            work: progress.work.clone(),
            tip,
        }))
    }

    /// Work that has been paid for still lands while a run winds down, unless that takes long or
    /// is what stopped the run.
    pub(super) fn may_land(&self) -> bool {
        match &self.ending {
            Some(Ending::Paused(Pause::Obstacle { .. }) | Ending::Refused) => false,
            Some(Ending::Interrupted) => self.project.workflow().gate.is_empty(),
            _ => true,
        }
    }

    pub(super) fn land(&mut self, tasks: Vec<TaskIx>) {
        if !self.may_land() {
            self.scheduler.landing_ended(&tasks);
            return tasks.into_iter().for_each(|task| self.scheduler.hold(task));
        }
        let candidate = |&task: &TaskIx| {
            let progress = self.progress(task);
            Candidate {
                task: self.graph[task].id.clone(),
                subject: self
                    .project
                    .masker
                    .mask(&self.graph.subject(task, &self.flow.results))
                    .into(),
                ticket: self.graph[task].ticket.clone(),
                receipt: progress.final_receipt(),
                work: progress.work.clone().expect("only work lands"),
            }
        };
        let own = &self.graph[tasks[0]].branch;
        let landing = Landing {
            branch: self.project.branch_named(own.as_deref()),
            head: self.heads[own].clone(),
            candidates: tasks.iter().map(candidate).collect(),
            gate: self.project.workflow().gate.clone(),
            errand: self.gate_errand(),
        };
        self.jobs
            .add(Job::Landing(Box::new(landing)), tasks, Step::Land, None);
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

fn add_section<'a>(brief: &mut String, title: &str, items: impl Iterator<Item = &'a String>) {
    let list: String = items.map(|item| format!("- {item}\n")).collect();
    if !list.is_empty() {
        *brief = format!("{}\n\n## {title}\n\n{list}", brief.trim_end());
    }
}
