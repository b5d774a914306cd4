//! Carrying out the scheduler's moves, each checked by the oracle first.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Job, Simulation};
use crate::graph::{NeedResult, NeedResults, TaskIx};
use crate::model::{Answer, Receipt, Stage, TaskProgress, TaskState};
use crate::schedule::tests::oracle::{Stands, Wants};
use crate::schedule::tests::workflows::{SCOUT, items};
use crate::schedule::{JobNeeds, LandRequest, NextAction, Resource, SchedulerStep, next_agent};

impl Simulation {
    pub(super) fn make(&mut self, next: SchedulerStep) {
        match next {
            SchedulerStep::Decide(task) => self.decide(task),
            SchedulerStep::Launch { tasks, slot } => self.launch(tasks, slot),
            SchedulerStep::Land(tasks) => self.land(tasks),
            SchedulerStep::Park { task, behind } => {
                if let Some(Stands::ToLand(has_place)) = self.oracle.tasks.get_mut(&task) {
                    self.happenings.insert("behind claim");
                    *has_place = false;
                }
                self.happenings.insert(match behind {
                    Resource::Lock(_) => "behind lock",
                    Resource::Agent { .. } => "behind agent",
                    Resource::Cli(_) => "behind cli",
                    Resource::File(_) => "behind file",
                    Resource::PathsOf(_) => "behind paths",
                });
            }
            SchedulerStep::Block { task, .. } => {
                self.happenings.insert("blocked");
                assert!(self.oracle.is_doomed(&self.graph, self.graph[task].group));
                assert_eq!(self.oracle.tasks.insert(task, Stands::Lost), None);
            }
            SchedulerStep::HoldBack(task) => {
                self.happenings.insert("held back");
                let members = self.graph[self.graph[task].group].members.iter();
                let failed = members.filter(|it| self.records[it].error.is_some());
                assert!(failed.count() >= 3);
                self.give_up(task);
            }
        }
    }

    fn decide(&mut self, task: TaskIx) {
        self.oracle.check_decision(&self.graph, task);
        if self.graph.is_placeholder(task) {
            return self.expand(task);
        }
        let record = self.records.entry(task).or_default();
        if record.state == TaskState::Done {
            return self.follow(task, &NextAction::Done);
        }
        record.state = TaskState::Pending;
        let fresh = TaskProgress::new(1, Receipt::new(self.graph[task].key));
        record.progress.get_or_insert(fresh);
        self.step(task, |machine| machine.advance());
    }

    fn expand(&mut self, placeholder: TaskIx) {
        self.happenings.insert("expanded");
        let outcome = NeedResult {
            state: TaskState::Done,
            answer: Answer {
                output: Some(items(&mut self.rng).into()),
                ..Answer::default()
            },
            files: Vec::new(),
            diff: Arc::new(String::new),
        };
        let mut results = NeedResults::default();
        let scout = self.graph.members(self.graph.find(SCOUT).unwrap())[0];
        results.set(&self.graph, scout, outcome);
        let group = self.graph[placeholder].group;
        self.graph.expand(group, &results).unwrap();
        self.oracle.tasks.remove(&placeholder);
        self.scheduler.expanded(&self.graph, placeholder);
    }

    fn launch(&mut self, tasks: Vec<TaskIx>, slot: usize) {
        self.oracle.check_launch(&self.graph, &tasks, slot);
        self.happenings.extend((tasks.len() > 1).then_some("batch"));
        let (spec, step) = (
            self.graph.spec(tasks[0]).clone(),
            self.progress(tasks[0]).next,
        );
        let agent = next_agent(&spec, self.progress(tasks[0])).map(|it| it.name.clone());
        let ids: Vec<_> = tasks.iter().map(|&it| self.graph[it].id.clone()).collect();
        for (&task, id) in tasks.iter().zip(&ids) {
            assert_eq!(self.progress(task).next, step);
            assert_eq!(
                self.truth(task).is_paid_for,
                step != Stage::Work,
                "at {step:?}"
            );
            let successor = spec.review.as_ref().and_then(|it| it.reassign.as_ref());
            if step == Stage::Work && self.truth(task).is_rejected && successor.is_some() {
                self.happenings.insert("reassigned");
                assert_eq!(agent.as_ref(), successor.map(|it| &it.name));
            }
            self.machine(task, |machine| {
                machine.start(id, &ids, None, Timestamp::UNIX_EPOCH)
            });
        }
        self.add_job(tasks, step, agent);
    }

    fn land(&mut self, tasks: Vec<TaskIx>) {
        assert!(self.jobs.iter().all(|job| job.step != Stage::Land));
        self.happenings
            .extend((tasks.len() > 1).then_some("landed together"));
        for &task in &tasks {
            assert!(matches!(self.oracle.tasks[&task], Stands::ToLand(_)));
            let shared = self.shared(task);
            let at_work = &self.oracle.at_work;
            if at_work.get(&task).is_none_or(BTreeSet::is_empty) {
                let mut claimed = at_work.values().flatten();
                assert!(
                    !claimed.any(|it| shared.contains(it)),
                    "it lands on a claimed file"
                );
            }
            let is_free = |file: &String| at_work.values().all(|held| !held.contains(file));
            self.oracle
                .landing
                .extend(shared.into_iter().filter(is_free));
        }
        self.add_job(tasks, Stage::Land, None);
    }

    fn add_job(&mut self, tasks: Vec<TaskIx>, step: Stage, agent: Option<String>) {
        let versions = self.versions.clone();
        self.jobs.push(Job {
            tasks,
            step,
            agent,
            versions,
        });
    }

    pub(super) fn follow(&mut self, task: TaskIx, next: &NextAction) {
        let group = self.graph[task].group;
        match next {
            NextAction::Job => self.queue(task),
            NextAction::Land => {
                let (shared, keep_place) = (self.shared(task), self.rng.bool());
                let stands = Stands::ToLand(keep_place);
                self.oracle.tasks.insert(task, stands);
                let branch = task.index().is_multiple_of(5).then(|| "own".into());
                let request = LandRequest {
                    task,
                    branch,
                    shared,
                };
                self.scheduler.ready_to_land(request, keep_place);
            }
            NextAction::Person => {
                self.oracle.stop(task, Stands::Held);
                self.scheduler.hold(task);
            }
            NextAction::Done => {
                self.check_consent(task);
                self.scheduler.tally(group, true);
                self.oracle.stop(task, Stands::Passed);
                self.scheduler.finish(&self.graph, task);
            }
            NextAction::Failed => {
                self.scheduler.tally(group, false);
                self.give_up(task);
            }
            NextAction::Stopped => self.give_up(task),
            NextAction::Reconsider | NextAction::Paused(_) => {
                unreachable!("no job here ends that way")
            }
        }
    }

    fn check_consent(&mut self, task: TaskIx) {
        let finished = self.records[&task].finished.as_ref().unwrap();
        let changes = finished.work.as_ref().map(|work| work.changes);
        let subject = Some(changes.unwrap_or(finished.answer.digest()));
        let (spec, truth) = (self.graph.spec(task), &self.truths[&task]);
        assert!(
            !spec.approve || truth.approved == subject,
            "it is not approved"
        );
        let is_passed = truth.reviewed == subject || truth.approved == subject;
        assert!(spec.review.is_none() || is_passed, "it is not reviewed");
    }

    fn queue(&mut self, task: TaskIx) {
        let agent = next_agent(self.graph.spec(task), self.progress(task)).cloned();
        let cli = agent.as_ref().map(|agent| agent.name.clone());
        let (record, tries) = (&self.records[&task], &self.tries[&task]);
        self.happenings
            .extend(tries.is_singled_out.then_some("singled out"));
        let demand = JobNeeds::of(&self.graph, task, record, tries, cli, self.rng.u64(..3));
        let file = |claim: &Resource| match claim {
            Resource::File(file) => file.clone(),
            other => panic!("{other:?} is no file"),
        };
        let wants = Wants {
            agent: agent.map(|it| (it.name.clone(), it.concurrency.map(usize::from))),
            claims: demand.claims.iter().map(file).collect(),
        };
        self.oracle.queued(task, wants);
        self.scheduler.queue(&self.graph, task, demand);
    }

    fn give_up(&mut self, task: TaskIx) {
        if self.graph.spec(task).optional {
            self.oracle.stop(task, Stands::Passed);
            self.scheduler.finish(&self.graph, task);
        } else {
            self.oracle.stop(task, Stands::Lost);
            self.scheduler.fail(&self.graph, task);
        }
    }
}
