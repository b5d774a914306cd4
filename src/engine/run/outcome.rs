//! What jobs tell the engine, and where that takes their tasks.

use std::time::Duration;

use jiff::Timestamp;

use super::jobs::{Flight, JobId, Report};
use super::{Ending, Message, Run};
use crate::agent::Update;
use crate::attempt::{Fate, Halt, LandingReport, News};
use crate::graph::TaskIx;
use crate::model::{EventKind, Failure, FailureKind, Note, Pause, RepoPath, Step, TaskState};
use crate::plan::with_dependents;
use crate::schedule::Resource;
use crate::schedule::life::{Life, Next};

/// A rate limit that names no time is waited out for this long, and twice that each time again.
const FIRST_BACK_OFF: Duration = Duration::from_secs(2);
/// A limit that outlasts this many waits, or one wait this long, is a spent quota by another name.
const MOST_BACK_OFFS: u32 = 8;
const LONGEST_BACK_OFF: Duration = Duration::from_mins(15);

impl Run<'_> {
    pub(super) fn with_life<T>(&mut self, task: TaskIx, change: impl FnOnce(&mut Life) -> T) -> T {
        let id = &self.graph[task].id;
        let mut life = Life {
            record: self.facts.records.entry(id.clone()).or_default(),
            spec: self.graph.spec(task),
            is_final_review: self.graph[self.graph[task].group].is_final_review(),
            retries_used: &mut self.tries.entry(task).or_default().retries,
            events: Vec::new(),
        };
        let result = change(&mut life);
        self.journal.touch(id);
        life.events
            .into_iter()
            .for_each(|event| self.journal.note(Some(id), event));
        result
    }

    pub(super) fn hear(&mut self, job: JobId, mut news: News) {
        let flight = self.jobs.get(job);
        if let News::Step(activity) = news {
            flight.activity = Some(activity);
        }
        let (tasks, step, activity) = (flight.tasks.clone(), flight.step, flight.activity);
        if let News::Gated { tasks, passed } = news {
            return self.journal.note(None, EventKind::Gated { tasks, passed });
        }
        for (place, &task) in tasks.iter().enumerate() {
            let id = self.graph[task].id.clone();
            match &mut news {
                News::Step(step) => {
                    self.journal.note_live(&id, activity, None);
                    self.journal
                        .note(Some(&id), EventKind::Step { step: *step });
                }
                News::Agent(Update::Doing(text)) => {
                    self.journal.note_live(&id, activity, Some(text.clone()));
                    self.journal
                        .note(Some(&id), EventKind::Doing { text: text.clone() });
                }
                News::Answered(answer, _) => {
                    let summary = answer.summary.clone();
                    self.journal
                        .note(Some(&id), EventKind::Answered { summary });
                    if let Some(progress) = &mut self.record(&id).progress {
                        progress.answer = Some(answer.clone());
                        progress.feedback.clear();
                        progress.next = Step::Capture;
                    }
                }
                News::Captured(works) => {
                    let work = works[place].take();
                    if let Some(work) = work.as_ref().filter(|_| step == Step::Work) {
                        self.journal.note(
                            Some(&id),
                            EventKind::Captured {
                                start: work.start.clone(),
                                commit: work.commit.clone(),
                                files: work.files.clone(),
                            },
                        );
                    }
                    if let Some(progress) = &mut self.record(&id).progress {
                        progress.work = work;
                        progress.next = if progress.next == Step::Capture {
                            Step::Check
                        } else {
                            progress.next
                        };
                    }
                }
                News::Checked(check) => {
                    self.record(&id).checks.push(check.clone());
                    self.journal.note(
                        Some(&id),
                        EventKind::Checked {
                            command: check.command.clone(),
                            passed: check.passed,
                        },
                    );
                }
                News::Agent(Update::Steered(message)) => {
                    let record = self.record(&id);
                    record.steers.retain(|steer| steer != message);
                    record
                        .progress
                        .iter_mut()
                        .for_each(|progress| progress.guidance.push(message.clone()));
                }
                _ if place == 0 => self.hear_leader(task, step, &news),
                _ => {}
            }
        }
        if let News::Answered(_, waiting) = news {
            self.jobs.acknowledge_later(waiting);
        }
    }

    /// What is counted once for a whole batch.
    fn hear_leader(&mut self, task: TaskIx, step: Step, news: &News) {
        let id = self.graph[task].id.clone();
        let mut events = Vec::new();
        let record = self.record(&id);
        match news {
            News::Agent(Update::Session(session)) if step == Step::Work => {
                record
                    .progress
                    .iter_mut()
                    .for_each(|progress| progress.session = Some(session.clone()));
            }
            News::Agent(Update::Spent(usage)) => {
                record.usage += *usage;
                self.journal.spend(*usage);
                events.push(EventKind::Spent { usage: *usage });
            }
            News::Unheard(messages) => record.steers.extend(messages.iter().cloned()),
            News::Noted(markers) => {
                let add = |notes: &mut Vec<Note>, texts: &[String]| -> Vec<String> {
                    let new: Vec<String> = texts
                        .iter()
                        .filter(|text| notes.iter().all(|note| note.text != **text))
                        .cloned()
                        .collect();
                    notes.extend(new.iter().map(|text| Note {
                        time: Timestamp::now(),
                        text: text.clone(),
                    }));
                    new
                };
                events.extend(
                    add(&mut record.decisions, &markers.decisions)
                        .into_iter()
                        .map(|text| EventKind::Decision { text }),
                );
                events.extend(
                    add(&mut record.follow_ups, &markers.follow_ups)
                        .into_iter()
                        .map(|text| EventKind::FollowUp { text }),
                );
            }
            News::Warning(message) => {
                record
                    .warnings
                    .extend((!record.warnings.contains(message)).then(|| message.clone()));
                events.push(EventKind::Warning {
                    message: message.clone(),
                });
            }
            _ => {}
        }
        events
            .into_iter()
            .for_each(|event| self.journal.note(Some(&id), event));
    }

    pub(super) fn job_ended(&mut self, job: JobId, report: Report) {
        let Flight {
            tasks,
            step,
            cli,
            began,
            ..
        } = self.jobs.remove(job);
        if tasks.is_empty() {
            return self.start_checked(report);
        }
        if step == Step::Land {
            self.scheduler.landing_ended(&tasks);
            return self.landed(&tasks, report);
        }
        self.scheduler.job_ended(&tasks);
        if let Some(cli) = cli {
            self.pace(cli, &report);
        }
        let is_run_going = self.ending.is_none();
        for (place, &task) in tasks.iter().enumerate() {
            let shared = self.shared_files(task);
            let next = self.with_life(task, |life| {
                life.record.busy_ms += began.elapsed().as_millis() as u64 / tasks.len() as u64;
                let is_cancelled = life.record.state == TaskState::Cancelled;
                match &report {
                    _ if is_cancelled => Next::Stopped,
                    Report::Passed(passed) => match passed.members[place].clone() {
                        Ok(work) => life.passed(passed.answer.clone(), work, passed.seen.clone()),
                        Err(failure) => life.halted(Halt::Failed(failure), step, shared),
                    },
                    Report::Verdict(verdict) => life.reviewed(verdict.clone()),
                    // Another item of its batch was cancelled.
                    Report::Halted(Halt::Stopped) if is_run_going => Next::Job,
                    Report::Halted(halt) => life.halted(halt.clone(), step, shared),
                    Report::Landed(_) | Report::StartChecked(_) => unreachable!("handled above"),
                }
            });
            self.follow(task, next);
        }
    }

    fn start_checked(&mut self, report: Report) {
        self.is_start_unproven = false;
        match report {
            Report::StartChecked(Some(failure)) | Report::Halted(Halt::Failed(failure)) => {
                let message = format!(
                    "the gate fails before any task has run, so it could judge no work: {}",
                    failure.message
                );
                self.journal.note(
                    None,
                    EventKind::Failed {
                        failure: Failure::new(FailureKind::Gate, message),
                    },
                );
                self.ending.get_or_insert(Ending::Refused);
            }
            Report::Halted(Halt::Paused(pause)) => self.pause(pause),
            _ => {}
        }
    }

    fn landed(&mut self, tasks: &[TaskIx], report: Report) {
        let own = self.graph[tasks[0]].branch.clone();
        let (fates, halt) = match report {
            Report::Landed(LandingReport { head, fates, halt }) => {
                self.heads.insert(own, head);
                (fates, halt)
            }
            Report::Halted(halt) => (Vec::new(), Some(halt)),
            _ => unreachable!("a landing reports as one"),
        };
        let mut fates = fates.into_iter();
        for &task in tasks {
            let fate = fates.next();
            if let Some(Fate::Landed(_)) = fate {
                self.facts.note_landed(
                    &self.graph[task].id,
                    self.progress(task).final_receipt().made,
                );
            }
            let earlier = self
                .facts
                .finished(&self.graph[task].id)
                .map(|it| (it.receipt.made, it.files().to_vec()));
            let next = self.with_life(task, |life| match (fate, halt.clone()) {
                (Some(fate), _) => life.landing_ended(fate),
                (None, halt) => life.halted(halt.unwrap_or(Halt::Stopped), Step::Land, Vec::new()),
            });
            if next == Next::Done {
                self.unsettle_readers(task, earlier.unwrap_or_default());
            }
            self.follow(task, next);
        }
        for task in std::mem::take(&mut self.postponed) {
            self.decide(task);
        }
    }

    /// A finished task is stale when one that it needs, however indirectly, changes what it reads.
    fn unsettle_readers(
        &mut self,
        task: TaskIx,
        (made_before, mut files): (Option<crate::model::Digest>, Vec<String>),
    ) {
        let id = &self.graph[task].id;
        let Some(now) = self
            .facts
            .finished(id)
            .filter(|now| now.receipt.made != made_before && self.has_finished_readers)
        else {
            return;
        };
        files.extend_from_slice(now.files());
        files.sort();
        files.dedup();
        for dependent in with_dependents(&self.graph, &self.facts, [id.clone()])
            .into_iter()
            .filter(|it| it != id)
            .collect::<Vec<_>>()
        {
            let inputs = crate::engine::gather::task_named(&self.graph, &dependent)
                .and_then(|it| self.graph[it].inputs.clone());
            let Some(inputs) = inputs.filter(|_| self.facts.finished(&dependent).is_some()) else {
                continue;
            };
            for file in files
                .iter()
                .filter(|file| inputs.matches(&RepoPath::new(file)))
            {
                let changed = &mut self.record(&dependent).changed_inputs;
                changed.extend((!changed.contains(file)).then(|| file.clone()));
            }
        }
    }

    fn shared_files(&self, task: TaskIx) -> Vec<String> {
        if self.graph[task].shares.is_empty() {
            return Vec::new();
        }
        let scope = self.graph.scope(task);
        let files = self.progress(task).work.iter().flat_map(|work| &work.files);
        files
            .filter(|file| scope.is_shared(&RepoPath::new(file)))
            .cloned()
            .collect()
    }

    /// Closes a CLI to all tasks for a while when one of them is rate limited.
    fn pace(&mut self, cli: String, report: &Report) {
        let (times, is_closed) = self.limited.entry(cli.clone()).or_default();
        let Report::Halted(Halt::RateLimited(asked)) = report else {
            *times = 0;
            return;
        };
        if *is_closed {
            return;
        }
        let delay = asked.unwrap_or(FIRST_BACK_OFF * 2u32.pow(*times));
        *times += 1;
        if *times > MOST_BACK_OFFS || delay > LONGEST_BACK_OFF {
            return self.pause(Pause::Quota {
                cli,
                message: "its rate limit does not pass".into(),
            });
        }
        *is_closed = true;
        self.scheduler.close(&cli);
        let engine = self.sender.clone();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let _ = engine.send(Message::Reopen(cli));
        });
    }

    pub(super) fn reopen(&mut self, cli: &str) {
        self.limited.entry(cli.into()).or_default().1 = false;
        self.scheduler.reopen(cli);
    }

    /// Tells the scheduler what a task needs next.
    pub(super) fn follow(&mut self, task: TaskIx, next: Next) {
        let (id, group) = (self.graph[task].id.clone(), self.graph[task].group);
        if matches!(next, Next::Done | Next::Failed) {
            self.record(&id).ended = Some(Timestamp::now());
            if self.tries.get(&task).is_some_and(|tries| tries.is_first) || next == Next::Done {
                self.scheduler.tally(group, next == Next::Done);
            }
        }
        match next {
            Next::Job => {
                self.journal.note_live(&id, None, None);
                let demand = self.demand(task);
                self.scheduler.queue(&self.graph, task, demand);
            }
            Next::Land => {
                self.journal
                    .note_live(&id, Some(crate::model::Activity::Land), None);
                let keep_place = self.project.workflow().gate.is_empty()
                    && !self.graph.dependents(group).is_empty();
                self.scheduler.ready_to_land(
                    task,
                    self.graph[task].branch.clone(),
                    self.shared_files(task),
                    keep_place,
                );
            }
            Next::Person => {
                self.unanswered.insert(task);
                self.scheduler.hold(task);
            }
            Next::Reconsider => self.decide(task),
            Next::Done => {
                self.facts.stale_inputs.remove(&id);
                self.flow
                    .note(&self.graph, &self.facts, task, TaskState::Done);
                self.scheduler.finish(&self.graph, task);
            }
            Next::Failed => self.gave_up(task),
            Next::Stopped if self.ending.is_none() => self.gave_up(task),
            Next::Stopped => self.scheduler.hold(task),
            Next::Paused(pause) => {
                self.pause(pause);
                self.scheduler.hold(task);
            }
        }
    }

    /// The task will not finish in this run.
    pub(super) fn gave_up(&mut self, task: TaskIx) {
        if self.graph.spec(task).optional {
            self.flow
                .note(&self.graph, &self.facts, task, TaskState::Failed);
            return self.scheduler.finish(&self.graph, task);
        }
        if self.fail_fast {
            self.ending.get_or_insert(Ending::FailedFast);
        }
        self.scheduler.fail(&self.graph, task);
    }

    pub(super) fn blocked(&mut self, task: TaskIx, cause: TaskIx) {
        if self.request.covers(&self.graph, task) {
            let cause = &self.graph[cause].id;
            self.block(
                task,
                format!(
                    "it needs `{cause}`, which is {}",
                    self.facts.records[cause].state
                )
                .replace("is failed", "failed"),
            );
        }
    }

    pub(super) fn held_back(&mut self, task: TaskIx) {
        let group = &self.graph[self.graph[task].group].id;
        self.block(
            task,
            format!("held back, because the first tasks of `{group}` all failed"),
        );
        self.gave_up(task);
    }

    fn block(&mut self, task: TaskIx, reason: String) {
        self.with_life(task, |life| {
            life.give_up(Failure::new(FailureKind::Blocked, reason))
        });
    }

    pub(super) fn parked(&mut self, task: TaskIx, behind: &Resource) {
        let reason = match behind {
            Resource::Lock(name) => format!("another task holds the lock `{name}`"),
            Resource::Agent { name, most } => format!("`{name}` runs at most {most} at once"),
            Resource::Cli(cli) => format!("`{cli}` is rate limited"),
            Resource::File(file) => format!("another task has `{file}` to itself"),
            Resource::PathsOf(other) => {
                format!("its files overlap those of `{}`", self.graph[*other].id)
            }
        };
        self.journal
            .note_live(&self.graph[task].id, None, Some(reason));
    }
}
