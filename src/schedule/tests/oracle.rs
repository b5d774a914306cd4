//! What must hold in any run, worked out the slow way from the workflow and the moves alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::{Graph, GroupIx, Need, TaskIx};
use crate::workflow::Schedule;

#[derive(Debug, Clone, PartialEq)]
pub enum Stands {
    InHand,
    Queued(Wants),
    /// A batch's first task has its slot, and what it wants, for all.
    InJob(Option<(usize, Wants)>),
    /// It may still have its place.
    ToLand(bool),
    Held,
    /// Its dependents may run.
    Passed,
    Lost,
}

/// What a job needs, besides its task's locks.
#[derive(Debug, Clone, PartialEq)]
pub struct Wants {
    pub agent: Option<(String, Option<usize>)>,
    pub claims: BTreeSet<String>,
}

#[derive(Default)]
pub struct Oracle {
    /// A task that is not here has not been decided on.
    pub tasks: BTreeMap<TaskIx, Stands>,
    /// The agents whose CLIs are rate limited.
    pub closed: BTreeSet<String>,
    /// The shared files that the landing in flight changes.
    pub landing: BTreeSet<String>,
    /// Started and not stopped, each with the shared files that it has to itself.
    pub at_work: BTreeMap<TaskIx, BTreeSet<String>>,
    /// A task came back from waiting, perhaps after its wave.
    pub has_latecomer: bool,
}

impl Oracle {
    pub fn stop(&mut self, task: TaskIx, stands: Stands) {
        self.at_work.remove(&task);
        let before = self.tasks.insert(task, stands);
        assert!(
            !matches!(before, Some(Stands::Passed | Stands::Lost)),
            "it ends once"
        );
    }

    pub fn queued(&mut self, task: TaskIx, wants: Wants) {
        if let Some(held) = self
            .at_work
            .get_mut(&task)
            .filter(|it| !wants.claims.is_subset(it))
        {
            held.clear();
        }
        self.tasks.insert(task, Stands::Queued(wants));
    }

    pub fn check_decision(&mut self, graph: &Graph, task: TaskIx) {
        assert_eq!(self.tasks.insert(task, Stands::InHand), None);
        let group = graph[task].group;
        assert!(self.has_needs(graph, group), "it is early");
        if graph.workflow().schedule == Schedule::Waves && !self.has_latecomer {
            let is_earlier = |&other: &TaskIx| graph[graph[other].group].wave < graph[group].wave;
            assert!(
                !self.busy().any(|other| is_earlier(&other)),
                "a wave is cut short"
            );
        }
    }

    pub fn check_launch(&mut self, graph: &Graph, tasks: &[TaskIx], slot: usize) {
        let Stands::Queued(wants) = self.tasks[&tasks[0]].clone() else {
            panic!("it was not queued");
        };
        assert_eq!(self.obstacle(graph, tasks[0], &wants), None);
        assert!(slot < graph.workflow().concurrency.get());
        assert!(self.jobs().all(|(_, other, _)| other != slot));
        assert!(tasks.len() <= graph.spec(tasks[0]).batch.map_or(1, usize::from));
        for &task in tasks {
            assert_eq!(graph[task].group, graph[tasks[0]].group);
            assert!(!self.has_rival(graph, task), "two tasks own one path");
            let before = self.tasks.insert(task, Stands::InJob(None));
            assert_eq!(before, Some(Stands::Queued(wants.clone())));
            self.at_work.entry(task).or_default();
        }
        self.at_work
            .entry(tasks[0])
            .or_default()
            .extend(wants.claims.clone());
        self.tasks
            .insert(tasks[0], Stands::InJob(Some((slot, wants))));
    }

    /// The scheduler has no move left: nothing that could start is left waiting.
    pub fn check_rest(&self, graph: &Graph) {
        let kept = self
            .tasks
            .values()
            .filter(|it| **it == Stands::ToLand(true));
        let is_full = self.jobs().count() + kept.count() >= graph.workflow().concurrency.get();
        let is_eager = graph.workflow().schedule == Schedule::Eager;
        for task in graph.tasks() {
            match self.tasks.get(&task) {
                Some(Stands::Queued(wants)) if !is_full => {
                    let id = &graph[task].id;
                    assert!(
                        self.obstacle(graph, task, wants).is_some(),
                        "`{id}` could start"
                    );
                }
                None if is_eager || self.busy().next().is_none() => {
                    assert!(!self.has_needs(graph, graph[task].group), "it is ready");
                    assert!(!self.is_doomed(graph, graph[task].group), "it is blocked");
                }
                _ => {}
            }
        }
    }

    pub fn busy(&self) -> impl Iterator<Item = TaskIx> {
        let tasks = self.tasks.iter();
        tasks
            .filter(|(_, it)| !matches!(it, Stands::Held | Stands::Passed | Stands::Lost))
            .map(|(task, _)| *task)
    }

    fn jobs(&self) -> impl Iterator<Item = (TaskIx, usize, &Wants)> {
        self.tasks
            .iter()
            .filter_map(|(&task, stands)| match stands {
                Stands::InJob(Some((slot, wants))) => Some((task, *slot, wants)),
                _ => None,
            })
    }

    fn obstacle(&self, graph: &Graph, task: TaskIx, wants: &Wants) -> Option<&'static str> {
        let locks = &graph.spec(task).locks;
        let mut others_locks = self.jobs().flat_map(|(other, ..)| &graph.spec(other).locks);
        let is_anothers = |file: &String| {
            let mut holders = self.at_work.iter().filter(|(_, held)| held.contains(file));
            match holders.next() {
                Some((holder, _)) => *holder != task,
                None => self.landing.contains(file),
            }
        };
        let (agent, most) = wants.agent.clone().unwrap_or_default();
        let alike = self.jobs().filter(|(.., other)| other.agent == wants.agent);
        let obstacles = [
            ("lock", others_locks.any(|lock| locks.contains(lock))),
            ("agent", most.is_some_and(|most| alike.count() >= most)),
            ("cli", self.closed.contains(&agent)),
            ("file", wants.claims.iter().any(is_anothers)),
            ("paths", self.has_rival(graph, task)),
        ];
        obstacles
            .into_iter()
            .find_map(|(name, holds)| holds.then_some(name))
    }

    fn has_rival(&self, graph: &Graph, task: TaskIx) -> bool {
        let path = |task: TaskIx| graph[task].owns.texts().next();
        let mut others = self.at_work.keys().filter(|&&other| other != task);
        path(task).is_some() && others.any(|&other| path(other) == path(task))
    }

    fn has_needs(&self, graph: &Graph, group: GroupIx) -> bool {
        graph[group].needs.iter().all(|&need| {
            let mut members = graph.members(need).iter();
            members.all(|task| self.tasks.get(task) == Some(&Stands::Passed))
                && self.has_needs(graph, graph.group_of(need))
        })
    }

    /// Whether something that it needs, however indirectly, will not finish.
    pub fn is_doomed(&self, graph: &Graph, group: GroupIx) -> bool {
        let is_lost = |need: Need| {
            let mut members = graph.members(need).iter();
            members.any(|task| self.tasks.get(task) == Some(&Stands::Lost))
        };
        let mut needs = graph[group].needs.iter();
        needs.any(|&need| is_lost(need) || self.is_doomed(graph, graph.group_of(need)))
    }
}
