//! What `--json` prints. Fields may be added; none is renamed or removed.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::Outline;
use crate::engine::{PreparedPlan, Project, Status, TaskStatus};
use crate::model::{AgentNote, TaskId};
use crate::plan::{Action, PlannedTask, Reason};
use crate::workflow::Diagnostic;

pub fn diagnostics(findings: &[Diagnostic]) -> Value {
    json!({ "diagnostics": findings })
}

/// What a command adds to the events of `apply`, with the one field that it has besides.
pub fn command_event(event: &str, field: &str, value: impl Serialize) -> Value {
    json!({ "time": Timestamp::now(), "event": event, "task": null, field: value })
}

/// A struct, as a plan may have very many.
#[derive(Serialize)]
struct TaskPlan<'a> {
    id: &'a TaskId,
    action: Action,
    reasons: &'a [Reason],
    agent: Option<&'a str>,
    owns: Vec<&'a str>,
    shares: Vec<&'a str>,
    needs: Vec<&'a TaskId>,
    brief: Option<String>,
    command: Option<String>,
    verify: Vec<String>,
}

pub fn plan<'a>(project: &'a Project, planned: &'a PreparedPlan) -> impl Serialize {
    #[derive(Serialize)]
    struct WholePlan<'a> {
        #[serde(flatten)]
        about: Value,
        waves: Vec<Vec<&'a TaskId>>,
        tasks: Vec<TaskPlan<'a>>,
    }

    let plan = &planned.plan;
    let millis = (planned.estimate.duration).map(|time| time.as_millis() as u64);
    WholePlan {
        about: json!({
            "name": project.name(),
            "base": project.branch.base.commit,
            "base_branch": project.branch.base.branch,
            "base_moved": planned.branch_state.base_moved(),
            "branch": project.branch.name,
            "most_launches": plan.most_launches(),
            "estimate": { "millis": millis, "usd": planned.estimate.usd },
            "conflict": planned.obstacle.as_ref().map(ToString::to_string),
            "diagnostics": planned.warnings,
        }),
        waves: plan
            .waves()
            .into_iter()
            .map(|wave| wave.into_iter().map(|task| &task.id).collect())
            .collect(),
        tasks: plan
            .tasks
            .iter()
            .map(|task| task_plan(planned, task))
            .collect(),
    }
}

fn task_plan<'a>(planned: &'a PreparedPlan, listed: &'a PlannedTask) -> TaskPlan<'a> {
    let graph = &planned.plan.graph;
    let instructions = listed
        .task
        .map(|task| planned.instructions(task, &listed.decision.reasons))
        .unwrap_or_default();
    let agent = listed.task.and_then(|task| graph.spec(task).agent());
    let task = listed.task.map(|task| &graph[task]);
    TaskPlan {
        id: &listed.id,
        action: listed.decision.action,
        reasons: &listed.decision.reasons,
        agent: agent.map(|agent| agent.name.as_str()),
        owns: task.iter().flat_map(|task| task.owns.texts()).collect(),
        shares: task.iter().flat_map(|task| task.shares.texts()).collect(),
        needs: task
            .iter()
            .flat_map(|task| &graph[task.group].needs)
            .map(|&need| graph.id(need))
            .collect(),
        brief: listed
            .task
            .filter(|_| agent.is_some())
            .map(|task| planned.brief(task, &instructions)),
        command: instructions.command,
        verify: instructions.verify,
    }
}

pub fn graph(outline: &Outline) -> Value {
    let nodes = outline.nodes.iter().map(|node| {
        json!({
            "id": node.id,
            "wave": node.wave,
            "group": node.is_group,
            "caption": node.caption,
            "needs": outline.needs_of(node),
        })
    });
    json!({ "nodes": nodes.collect::<Value>() })
}

pub fn status(status: &Status) -> Value {
    let run = status.last_run();
    json!({
        "name": status.name,
        "branch": status.branch,
        "tip": status.tip,
        "live": status.is_live,
        "last_run": run,
        "usage": status.usage(),
        "tasks": status.tasks.iter().map(task).collect::<Value>(),
    })
}

fn task(task: &TaskStatus) -> Value {
    let record = &task.record;
    let texts = |notes: &[AgentNote]| Value::from_iter(notes.iter().map(|note| note.text.as_str()));
    let at_work = task.live.as_ref().filter(|live| live.step.is_some());
    json!({
        "id": task.id,
        "state": record.state,
        "attempts": record.attempts,
        "branch": task.branch,
        "commit": task.commit(),
        "merged": task.is_merged,
        "files": task.files(),
        "summary": task.summary(),
        "output": task.answer().and_then(|answer| answer.output.as_ref()),
        "error": record.error,
        "warnings": record.warnings,
        "worktree": task.worktree.as_ref().map(|path| path.to_string_lossy()),
        "waits": task.waits,
        "hold": record.hold,
        "step": at_work.and_then(|live| live.step),
        "activity": at_work.and_then(|live| live.text.as_ref()),
        "decisions": texts(&record.decisions),
        "follow_ups": texts(&record.follow_ups),
        "usage": record.usage,
        "started": record.started,
        "ended": record.ended,
    })
}

/// A task as `status` has it, and what only `show` adds.
pub fn task_in_full(status: &TaskStatus) -> Value {
    let record = &status.record;
    let mut value = task(status);
    value["brief"] = json!(record.brief);
    value["checks"] = json!(record.checks);
    value["reviews"] = json!(record.verdicts);
    value["notes"] = json!({ "decisions": record.decisions, "follow_ups": record.follow_ups });
    value
}
