//! Why a task has not started, or what it waits for.

use std::collections::{HashMap, HashSet};

use super::{Status, TaskStatus};
use crate::graph::{Graph, GroupIx};
use crate::model::{StateKind, listing};
use crate::workflow::Schedule;

/// Fills in each task's `waits`.
pub(super) fn explain_waits(graph: &Graph, status: &mut Status) {
    let (unmet, is_running) = (unmet_needs(graph, &status.tasks), status.is_running());
    let wave = wave_under_way(graph, &status.tasks);
    let not_started = |group: GroupIx| match (unmet.get(&group), wave) {
        (Some(needs), _) => format!("needs {needs}"),
        (None, Some(wave)) if wave < graph[group].wave => {
            format!("waits for wave {} to finish", wave + 1)
        }
        (None, _) if is_running => "not part of this run".into(),
        (None, _) => "waits for `fleet apply`".into(),
    };
    for task in &mut status.tasks {
        let queued = task.live.as_ref().filter(|live| live.step.is_none());
        task.waits = match (task.record.state(), queued) {
            (StateKind::Waiting, _) => task.record.wait_reason().map(ToString::to_string),
            (_, Some(live)) => live.text.clone().or(Some("waits for a free place".into())),
            (StateKind::Pending, None) => Some(not_started(task.group)),
            _ => None,
        };
    }
}

/// For each group that needs something unfinished, a listing of that.
fn unmet_needs(graph: &Graph, tasks: &[TaskStatus]) -> HashMap<GroupIx, String> {
    let open: HashSet<&str> = tasks
        .iter()
        .filter(|task| !task.record.state().is_finished() && !task.is_passed_over())
        .flat_map(|task| [task.id.as_str(), task.id.group()])
        .collect();
    let unmet = |group: GroupIx| {
        let needs = graph[group].needs.iter().map(|&need| graph.id(need));
        let unmet = listing(needs.filter(|id| open.contains(id.as_str())));
        (!unmet.is_empty()).then_some((group, unmet))
    };
    graph.groups().filter_map(unmet).collect()
}

/// `None` unless tasks go wave by wave.
fn wave_under_way(graph: &Graph, tasks: &[TaskStatus]) -> Option<usize> {
    let running = (tasks.iter()).filter(|task| task.record.state() == StateKind::Running);
    let wave = running.map(|task| graph[task.group].wave).min();
    wave.filter(|_| graph.workflow().schedule == Schedule::Waves)
}
