//! What jobs tell the engine while they run.

use jiff::Timestamp;

use super::Run;
use super::jobs::JobId;
use crate::agent::AgentEvent;
use crate::graph::TaskIx;
use crate::job::JobEvent;
use crate::model::{EventKind, Stage, Step};
use crate::schedule::TaskMachine;

impl Run<'_> {
    /// What the work costs and what its agent notes go to a batch's leader, and so count once.
    pub(super) fn on_job_event(&mut self, job: JobId, news: JobEvent) {
        let running = self.jobs.get(job);
        if let JobEvent::Step(activity) = news {
            running.activity = Some(activity);
        }
        let (tasks, step, activity) = (running.tasks.clone(), running.step, running.activity);
        let leader = &tasks[..tasks.len().min(1)];
        match news {
            JobEvent::Step(step) => self.show(&tasks, activity, None, &EventKind::Step { step }),
            JobEvent::Agent(AgentEvent::Doing(text)) => {
                let event = EventKind::Doing { text: text.clone() };
                self.show(&tasks, activity, Some(&text), &event);
            }
            JobEvent::Agent(AgentEvent::Session(session)) if step == Stage::Work => {
                self.tell(leader, |machine| machine.conversing(session.clone()));
            }
            // A reviewer's conversation is never taken up again.
            JobEvent::Agent(AgentEvent::Session(_)) => {}
            JobEvent::Agent(AgentEvent::Spent(usage)) => {
                self.journal.spend(usage);
                self.tell(leader, |machine| machine.spent(usage));
                if self.is_over_budget() {
                    self.jobs.wind_down();
                }
            }
            JobEvent::Agent(AgentEvent::Steered(message)) => {
                self.tell(&tasks, |machine| machine.heard(&message))
            }
            JobEvent::Unheard(messages) => {
                self.tell(leader, |machine| {
                    machine.record.steers.extend(messages.clone())
                });
            }
            JobEvent::Noted(markers) => {
                self.tell(leader, |machine| machine.noted(&markers, Timestamp::now()))
            }
            JobEvent::Answered(answer, waiting) => {
                self.tell(&tasks, |machine| machine.answered(answer.clone()));
                self.jobs.acknowledge_later(waiting);
            }
            JobEvent::Captured(works) => {
                for (&task, work) in tasks.iter().zip(works) {
                    self.with_machine(task, |machine| machine.captured(work, step));
                }
            }
            JobEvent::Checked(check) => self.tell(&tasks, |machine| machine.checked(check.clone())),
            JobEvent::Gated { tasks, passed } => {
                self.journal.note(None, EventKind::Gated { tasks, passed });
            }
            JobEvent::Warning(message) => {
                self.tell(leader, |machine| machine.warned(message.clone()))
            }
        }
    }

    fn tell(&mut self, tasks: &[TaskIx], change: impl Fn(&mut TaskMachine)) {
        for &task in tasks {
            self.with_machine(task, &change);
        }
    }

    /// For what changes no record.
    fn show(
        &mut self,
        tasks: &[TaskIx],
        activity: Option<Step>,
        text: Option<&String>,
        event: &EventKind,
    ) {
        for &task in tasks {
            let id = &self.graph[task].id;
            self.journal.note_live(id, activity, text.cloned());
            self.journal.note(Some(id), event.clone());
        }
    }
}
