//! What a record takes down when a job starts, and while it runs.

use std::mem;

use jiff::Timestamp;

use super::TaskMachine;
use crate::agent::AnswerMarkers;
use crate::model::{
    AgentNote, AgentSession, Answer, CapturedWork, CheckResult, EventKind, Stage, TaskId,
    TaskState, Usage,
};
use crate::schedule::next_agent;

impl TaskMachine<'_> {
    /// `batch` is every task of the job, its leader first. `brief` is what the job is given.
    pub fn start(&mut self, id: &TaskId, batch: &[TaskId], brief: Option<&String>, now: Timestamp) {
        let step = self.progress().next;
        if step <= Stage::Check {
            self.join(id, batch);
            self.record.checks.clear();
        }
        if step == Stage::Work {
            self.tries.has_worked = true;
            self.record.attempts += 1;
            self.record.brief = brief.cloned();
            let steers = mem::take(&mut self.record.steers);
            let progress = self.progress();
            progress.guidance.extend(steers.iter().cloned());
            progress.feedback.extend(steers);
            progress.answer = None;
        }
        self.record.started.get_or_insert(now);
        let before = mem::replace(&mut self.record.state, TaskState::Running);
        if step == Stage::Work || before != TaskState::Running {
            let agent = next_agent(&self.group.spec, self.record.in_progress());
            self.events.push(EventKind::Started {
                attempt: self.record.attempts,
                agent: agent.map(|agent| agent.name.clone()),
                brief: self.record.brief.clone(),
            });
        }
    }

    fn join(&mut self, id: &TaskId, batch: &[TaskId]) {
        self.tries.is_in_batch = batch.len() > 1;
        let is_leader = self.tries.is_in_batch && batch[0] == *id;
        let led = if is_leader { batch } else { &[] };
        let progress = self.progress();
        // A conversation about other items cannot go on with these.
        if progress.batch != led {
            progress.session = None;
        }
        progress.batch = led.to_vec();
    }

    pub fn conversing(&mut self, session: AgentSession) {
        self.progress().session = Some(session);
    }

    pub fn spent(&mut self, usage: Usage) {
        self.record.usage += usage;
        self.events.push(EventKind::Spent { usage });
    }

    /// The running agent has had this message from `steer`.
    pub fn heard(&mut self, message: &str) {
        self.record.steers.retain(|steer| steer != message);
        self.progress().guidance.push(message.into());
    }

    pub fn answered(&mut self, answer: Answer) {
        let summary = answer.summary.clone();
        self.events.push(EventKind::Answered { summary });
        let progress = self.progress();
        progress.answer = Some(answer);
        progress.feedback.clear();
        progress.next = Stage::Capture;
    }

    pub fn noted(&mut self, markers: &AnswerMarkers, now: Timestamp) {
        for text in add_new(&mut self.record.decisions, &markers.decisions, now) {
            self.events.push(EventKind::Decision { text });
        }
        for text in add_new(&mut self.record.follow_ups, &markers.follow_ups, now) {
            self.events.push(EventKind::FollowUp { text });
        }
    }

    /// `step` is where the job began.
    pub fn captured(&mut self, work: Option<CapturedWork>, step: Stage) {
        if let (Some(work), Stage::Work) = (&work, step) {
            self.events.push(EventKind::Captured {
                start: work.start.clone(),
                commit: work.commit.clone(),
                files: work.files.clone(),
            });
        }
        let progress = self.progress();
        progress.work = work;
        if progress.next == Stage::Capture {
            progress.next = Stage::Check;
        }
    }

    pub fn checked(&mut self, check: CheckResult) {
        self.events.push(EventKind::Checked {
            command: check.command.clone(),
            passed: check.passed,
        });
        self.record.checks.push(check);
    }

    pub fn warned(&mut self, message: String) {
        if !self.record.warnings.contains(&message) {
            self.record.warnings.push(message.clone());
        }
        self.events.push(EventKind::Warning { message });
    }
}

/// Gives those of `texts` that were not among `notes` yet.
fn add_new(notes: &mut Vec<AgentNote>, texts: &[String], time: Timestamp) -> Vec<String> {
    let known = notes.len();
    for text in texts {
        if notes.iter().all(|note| note.text != *text) {
            let text = text.clone();
            notes.push(AgentNote { time, text });
        }
    }
    notes[known..].iter().map(|it| it.text.clone()).collect()
}
