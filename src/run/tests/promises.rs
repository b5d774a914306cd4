//! What must hold across runs and kills. It goes by what jobs did and by the events that were stored.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::oracle::tasks_of;
use super::simulation::Happenings;
use crate::graph::{Graph, GroupIx, TaskIx};
use crate::job::JobKind;
use crate::model::{CapturedWork, Digest, Event, EventKind, TaskId};
use crate::plan::Facts;
use crate::run::{JobRole, JobWithRole};

#[derive(Default)]
pub struct Promises(HashMap<TaskId, TaskTruth>);

#[derive(Default)]
pub struct TaskTruth {
    /// Its agent has answered since a person last rejected its work.
    pub has_answer: bool,
    /// Its answer is on record, and nothing has been found wrong with its work.
    pub is_paid_for: bool,
    pub work: Option<CapturedWork>,
    /// For each shared file that it changed, the version that it started from.
    pub based_on: BTreeMap<String, usize>,
    steers: BTreeSet<String>,
    heard: BTreeSet<String>,
    reviewed: Option<Digest>,
    approved: Option<Digest>,
    is_rejected: bool,
    /// It is optional, and was given up.
    was_passed_over: bool,
}

impl TaskTruth {
    fn judged(&self) -> Option<Digest> {
        Some(
            self.work
                .as_ref()
                .map_or(Digest::of(""), |work| work.changes),
        )
    }

    fn unheard(&self) -> impl Iterator<Item = &String> {
        self.steers.difference(&self.heard)
    }
}

impl Promises {
    pub fn of(&mut self, task: &TaskId) -> &mut TaskTruth {
        self.0.entry(task.clone()).or_default()
    }

    pub fn hears(&mut self, task: &TaskId, message: &str) {
        self.of(task).heard.insert(message.into());
    }

    pub fn on_event(&mut self, graph: &Graph, event: Event) {
        let Some(id) = event.task else { return };
        let truth = self.of(&id);
        match event.kind {
            EventKind::Steered { message } => drop(truth.steers.insert(message)),
            EventKind::Approved => truth.approved = truth.judged(),
            EventKind::Rejected { .. } => {
                (truth.is_rejected, truth.is_paid_for, truth.has_answer) = (true, false, false)
            }
            EventKind::Reviewed { verdict } if verdict.passes() => truth.reviewed = truth.judged(),
            EventKind::Reviewed { .. } => (truth.is_rejected, truth.is_paid_for) = (true, false),
            EventKind::Waiting { .. } => truth.is_rejected = false,
            EventKind::Failed { .. } | EventKind::Blocked { .. } | EventKind::Cancelled => {
                truth.was_passed_over = true
            }
            EventKind::Done { .. } => self.check_consent(graph, graph.task_named(&id).unwrap()),
            _ => {}
        }
    }

    /// A task that ran without an optional need is rightly done again when that need has a result.
    fn may_be_redone(&self, graph: &Graph, group: GroupIx) -> bool {
        graph[group].needs.iter().any(|&need| {
            let is_passed_over = |&task: &TaskIx| {
                graph.spec(task).optional
                    && self
                        .0
                        .get(&graph[task].id)
                        .is_some_and(|it| it.was_passed_over)
            };
            graph.members(need).iter().any(is_passed_over)
                || self.may_be_redone(graph, graph.group_of(need))
        })
    }

    pub fn check_start(
        &mut self,
        graph: &Graph,
        assignment: &JobWithRole,
        happenings: &mut Happenings,
    ) {
        let call = match &assignment.request.kind {
            JobKind::Attempt(attempt) => attempt.work.as_ref().and_then(|work| work.agent.as_ref()),
            _ => None,
        };
        for id in tasks_of(assignment) {
            let task = graph.task_named(&id).unwrap();
            if let JobRole::Landing(_) = assignment.role {
                self.check_consent(graph, task);
            }
            let may_be_redone = self.may_be_redone(graph, graph[task].group);
            let truth = self.of(&id);
            let Some(call) = call else {
                assert!(truth.has_answer, "`{id}` is judged with no work done");
                continue;
            };
            let is_steered = truth.unheard().next().is_some();
            assert!(
                !truth.is_paid_for || is_steered || may_be_redone,
                "`{id}` is paid for twice"
            );
            let told = format!("{} {:?}", call.brief, call.feedback);
            truth
                .heard
                .extend(truth.steers.iter().filter(|it| told.contains(*it)).cloned());
            truth.is_paid_for = false;
            let successor = graph
                .spec(task)
                .review
                .as_ref()
                .and_then(|it| it.reassign.as_ref());
            if let Some(successor) = successor.filter(|_| truth.is_rejected && !may_be_redone) {
                happenings.insert("reassigned");
                assert_eq!(call.agent.name, successor.name);
            }
        }
    }

    fn check_consent(&mut self, graph: &Graph, task: TaskIx) {
        let (id, spec) = (&graph[task].id, graph.spec(task));
        let truth = self.of(id);
        let is_approved = truth.approved == truth.judged();
        assert!(truth.has_answer, "`{id}` has no work");
        assert!(!spec.approve || is_approved, "`{id}` is not approved");
        assert!(
            spec.review.is_none() || is_approved || truth.reviewed == truth.judged(),
            "`{id}` is not reviewed"
        );
    }

    /// A run says that it is done.
    pub fn check_all_done(&mut self, graph: &Graph, facts: &Facts) {
        for task in graph
            .tasks()
            .filter(|&it| !graph.is_placeholder(it) && !graph.spec(it).optional)
        {
            let id = &graph[task].id;
            let truth = self.of(id);
            assert!(facts.finished(id).is_some(), "`{id}` has no result");
            assert_eq!(
                facts.diff.get(id),
                truth.work.as_ref().map(|it| &it.changes),
                "the branch lacks `{id}`"
            );
            assert_eq!(truth.unheard().next(), None, "`{id}` was never told");
        }
    }
}
