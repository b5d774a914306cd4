//! What jobs tell the engine while they run.

use jiff::Timestamp;

use super::Run;
use super::jobs::JobId;
use crate::agent::Update;
use crate::attempt::News;
use crate::graph::TaskIx;
use crate::model::{Activity, EventKind, Step};
use crate::schedule::Life;

impl Run<'_> {
    /// What the work costs and what its agent notes go to a batch's leader, and so count once.
    pub(super) fn hear(&mut self, job: JobId, news: News) {
        let flight = self.jobs.get(job);
        if let News::Step(activity) = news {
            flight.activity = Some(activity);
        }
        let (tasks, step, activity) = (flight.tasks.clone(), flight.step, flight.activity);
        let leader = &tasks[..tasks.len().min(1)];
        match news {
            News::Step(step) => self.show(&tasks, activity, None, &EventKind::Step { step }),
            News::Agent(Update::Doing(text)) => {
                let event = EventKind::Doing { text: text.clone() };
                self.show(&tasks, activity, Some(&text), &event);
            }
            News::Agent(Update::Session(session)) if step == Step::Work => {
                self.tell(leader, |life| life.conversing(session.clone()));
            }
            // A reviewer's conversation is never taken up again.
            News::Agent(Update::Session(_)) => {}
            News::Agent(Update::Spent(usage)) => {
                self.journal.spend(usage);
                self.tell(leader, |life| life.spent(usage));
                if self.is_over_budget() {
                    self.jobs.wind_down();
                }
            }
            News::Agent(Update::Steered(message)) => self.tell(&tasks, |life| life.heard(&message)),
            News::Unheard(messages) => {
                self.tell(leader, |life| life.record.steers.extend(messages.clone()));
            }
            News::Noted(markers) => {
                self.tell(leader, |life| life.noted(&markers, Timestamp::now()))
            }
            News::Answered(answer, waiting) => {
                self.tell(&tasks, |life| life.answered(answer.clone()));
                self.jobs.acknowledge_later(waiting);
            }
            News::Captured(works) => {
                for (&task, work) in tasks.iter().zip(works) {
                    self.with_life(task, |life| life.captured(work, step));
                }
            }
            News::Checked(check) => self.tell(&tasks, |life| life.checked(check.clone())),
            News::Gated { tasks, passed } => {
                self.journal.note(None, EventKind::Gated { tasks, passed });
            }
            News::Warning(message) => self.tell(leader, |life| life.warned(message.clone())),
        }
    }

    fn tell(&mut self, tasks: &[TaskIx], change: impl Fn(&mut Life)) {
        for &task in tasks {
            self.with_life(task, &change);
        }
    }

    /// For what changes no record.
    fn show(
        &mut self,
        tasks: &[TaskIx],
        activity: Option<Activity>,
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
