//! What a task's next job needs before it can start.

use std::sync::Arc;

use crate::graph::{Graph, TaskIx};
use crate::model::{Digest, Stage, TaskProgress, TaskRecord};
use crate::run::machine::AttemptCounts;
use crate::workflow::{Agent, TaskSpec};

/// Something that tasks take turns at.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Resource {
    Lock(String),
    /// One of the launches at once that an agent's `concurrency` allows.
    Agent {
        name: String,
        most: usize,
    },
    /// A CLI, which is closed to all while it is rate limited.
    Cli(String),
    /// A shared file.
    File(String),
    /// The paths of a started task that others overlap.
    PathsOf(TaskIx),
}

impl Resource {
    pub(super) fn capacity(&self) -> usize {
        match self {
            Self::Agent { most, .. } => *most,
            _ => 1,
        }
    }

    /// Why a task that is behind this has not started.
    pub fn explain(&self, graph: &Graph) -> String {
        match self {
            Self::Lock(name) => format!("another task holds the lock `{name}`"),
            Self::Agent { name, most } => format!("`{name}` runs at most {most} at once"),
            Self::Cli(cli) => format!("`{cli}` is rate limited"),
            Self::File(file) => format!("another task has `{file}` to itself"),
            Self::PathsOf(other) => format!("its files overlap those of `{}`", graph[*other].id),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct JobNeeds {
    pub remaining_path: u64,
    /// Held while the job runs.
    pub resources: Vec<Resource>,
    /// Must be open, and is not held.
    pub cli: Option<Resource>,
    /// Shared files that it has to itself until it lands.
    pub claims: Vec<Resource>,
    pub batch: Option<Batch>,
}

/// Queued tasks of one group with the same `kind_digest` can share an agent.
#[derive(Debug, Clone, Copy)]
pub struct Batch {
    pub kind_digest: Digest,
    pub most: usize,
}

impl JobNeeds {
    /// `cli` is the one that the task's [`next_agent`] runs on.
    pub fn of(
        graph: &Graph,
        task: TaskIx,
        record: &TaskRecord,
        counts: &AttemptCounts,
        cli: Option<String>,
        remaining_path: u64,
    ) -> Self {
        let (spec, progress) = (
            graph.spec(task),
            record.progress().expect("a queued task has work"),
        );
        let agent_limit = next_agent(spec, progress).and_then(|agent| {
            Some(Resource::Agent {
                name: agent.name.clone(),
                most: agent.concurrency?.get(),
            })
        });
        let locks = spec.locks.iter().cloned().map(Resource::Lock);
        let most = spec.batch.filter(|_| progress.next <= Stage::Check);
        let mut claims = progress.claims.clone();
        if most.is_some() && progress.next == Stage::Work {
            // Only a batch's first item would be redone after a lost race, so a batch avoids the race.
            claims.extend(graph[task].shares.literals().map(|path| path.to_string()));
            claims.sort();
            claims.dedup();
        }
        let goes_alone = counts.is_checked_alone || !progress.claims.is_empty();
        let batch = most.filter(|_| !goes_alone).map(|most| {
            let answer = (progress.next == Stage::Check).then_some(&progress.answer);
            let told = (&progress.feedback, &progress.guidance, &record.steers);
            let job = (progress.next, progress.purpose, progress.reassigned);
            let alike = (job, told, answer, &claims, &graph[task].branch);
            Batch {
                kind_digest: Digest::of(format!("{alike:?}")),
                most: most.get(),
            }
        });
        Self {
            remaining_path,
            resources: locks.chain(agent_limit).collect(),
            cli: cli.map(Resource::Cli),
            claims: claims.into_iter().map(Resource::File).collect(),
            batch,
        }
    }
}

/// The agent that a task's next job may call.
pub fn next_agent<'a>(spec: &'a TaskSpec, progress: &TaskProgress) -> Option<&'a Arc<Agent>> {
    let review = spec.review.as_ref();
    match progress.next {
        Stage::Review => review.map(|review| &review.agent),
        Stage::Work => review
            .and_then(|review| review.reassign.as_ref())
            .filter(|_| progress.reassigned)
            .or(spec.agent()),
        _ => None,
    }
}
