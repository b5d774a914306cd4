//! What a record takes down when a job starts, and while it runs.

use std::mem;

use super::TaskMachine;
use crate::agent::{AgentEvent, AnswerMarkers};
use crate::model::{
    AgentNote, Answer, CapturedWork, EventKind, Stage, StateKind, TaskId, Transition,
};
use crate::run::scheduler::next_agent;

impl TaskMachine<'_> {
    /// `batch` is every task of the job, its leader first. `brief` is what the job is given.
    pub fn start(&mut self, id: &TaskId, batch: &[TaskId], brief: Option<&String>) {
        let stage = self.progress().next;
        if stage <= Stage::Check {
            self.join_batch(id, batch);
        }
        let history = &self.record.history;
        let (mut attempt, mut last_brief) = (history.attempts, history.brief.clone());
        if stage == Stage::Work {
            self.counts.has_worked = true;
            (attempt, last_brief) = (attempt + 1, brief.cloned());
            let steers = mem::take(&mut self.record.steers);
            let progress = self.progress();
            progress.guidance.extend(steers.iter().cloned());
            progress.feedback.extend(steers);
            progress.answer = None;
        } else if self.record.state() == StateKind::Running {
            return;
        }
        let spec = &self.group.spec;
        let agent = next_agent(spec, self.progress()).map(|agent| agent.name.clone());
        self.transition(Transition::Start {
            attempt,
            agent,
            brief: last_brief,
        });
    }

    fn join_batch(&mut self, id: &TaskId, batch: &[TaskId]) {
        self.counts.is_in_batch = batch.len() > 1;
        let is_leader = self.counts.is_in_batch && batch[0] == *id;
        let led = if is_leader { batch } else { &[] };
        let progress = self.progress();
        // A conversation about other items cannot go on with these.
        if progress.batch != led {
            progress.session = None;
        }
        (progress.batch, progress.is_undivided) = (led.to_vec(), is_leader);
    }

    /// `stage` is where the job began.
    pub fn on_agent_event(&mut self, event: AgentEvent, stage: Stage) {
        match event {
            // A reviewer's conversation is never taken up again.
            AgentEvent::Session(session) if stage == Stage::Work => {
                self.progress().session = Some(session)
            }
            AgentEvent::Session(_) => {}
            AgentEvent::Doing(text) => self.emit(EventKind::Doing { text }),
            AgentEvent::Spent(usage) => self.emit(EventKind::Spent { usage }),
            AgentEvent::Steered(message) => {
                self.record.steers.retain(|steer| *steer != message);
                self.progress().guidance.push(message);
            }
        }
    }

    pub fn answered(&mut self, answer: Answer) {
        let summary = answer.summary.clone();
        self.emit(EventKind::Answered { summary });
        let progress = self.progress();
        progress.answer = Some(answer);
        progress.feedback.clear();
        progress.next = Stage::Capture;
    }

    /// Records the decisions and follow-ups that an earlier answer did not have.
    pub fn on_markers(&mut self, markers: AnswerMarkers) {
        let is_new = |text: &String, known: &[AgentNote]| known.iter().all(|it| it.text != *text);
        for text in markers.decisions {
            if is_new(&text, &self.record.history.decisions) {
                self.emit(EventKind::Decision { text });
            }
        }
        for text in markers.follow_ups {
            if is_new(&text, &self.record.history.follow_ups) {
                self.emit(EventKind::FollowUp { text });
            }
        }
    }

    /// `stage` is where the job began.
    pub fn work_saved(&mut self, work: Option<CapturedWork>, stage: Stage) {
        if let Some(work) = work.clone().filter(|_| stage == Stage::Work) {
            self.emit(EventKind::Captured {
                start: work.start,
                commit: work.commit,
                files: work.files,
            });
        }
        let progress = self.progress();
        (progress.work, progress.is_undivided) = (work, false);
        if progress.next == Stage::Capture {
            progress.next = Stage::Check;
        }
    }
}
