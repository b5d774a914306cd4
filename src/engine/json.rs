//! What `--json` prints. Fields may be added; none is renamed or removed.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    CleanedWorktree, DoctorFinding, PreparedPlan, Project, Result, RunSummary, Status, TaskStatus,
};
use crate::git::BranchName;
use crate::model::{
    AgentNote, CheckResult, CommitId, StateKind, Step, TaskId, Usage, Verdict, WaitReason,
    WorkflowName,
};
use crate::plan::{Action, Estimate, PlannedTask, Reason};
use crate::store::RunRow;
use crate::workflow::Diagnostic;

/// The output of a command that has one thing to say, under that thing's name.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SingleField<'a> {
    Diagnostics(&'a [Diagnostic]),
    Diff(&'a str),
    Runs(&'a [RunSummary]),
    Worktrees(&'a [CleanedWorktree]),
}

#[derive(Serialize)]
pub struct DoctorJson<'a> {
    pub ok: bool,
    pub findings: &'a [DoctorFinding],
}

#[derive(Serialize)]
pub struct LogLine<'a> {
    /// `None` for the gate.
    pub task: Option<&'a TaskId>,
    pub line: &'a str,
}

/// What a command adds to the events of a run.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum CommandEvent {
    Detached { pid: u32 },
    Merge { outcome: &'static str },
}

impl CommandEvent {
    /// With the fields that every event has.
    pub fn now(self) -> impl Serialize {
        #[derive(Serialize)]
        struct Line {
            time: Timestamp,
            #[serde(flatten)]
            event: CommandEvent,
            task: Option<TaskId>,
        }
        Line {
            time: Timestamp::now(),
            event: self,
            task: None,
        }
    }
}

#[derive(Serialize)]
pub struct PlanJson<'a> {
    pub name: &'a WorkflowName,
    pub base: &'a CommitId,
    pub base_branch: Option<&'a BranchName>,
    pub base_moved: bool,
    pub branch: &'a BranchName,
    pub most_launches: usize,
    pub estimate: EstimateJson,
    pub conflict: Option<String>,
    pub diagnostics: &'a [Diagnostic],
    pub waves: Vec<Vec<&'a TaskId>>,
    pub tasks: Vec<PlannedTaskJson<'a>>,
}

#[derive(Serialize)]
pub struct EstimateJson {
    pub millis: Option<u64>,
    pub usd: Option<f64>,
}

#[derive(Serialize)]
pub struct PlannedTaskJson<'a> {
    pub id: &'a TaskId,
    pub action: Action,
    pub reasons: &'a [Reason],
    pub agent: Option<&'a str>,
    pub owns: Vec<&'a str>,
    pub shares: Vec<&'a str>,
    pub needs: Vec<&'a TaskId>,
    pub brief: Option<String>,
    pub command: Option<String>,
    pub verify: Vec<String>,
}

impl<'a> PlanJson<'a> {
    pub fn of(project: &'a Project, planned: &'a PreparedPlan) -> Result<Self> {
        let (plan, graph) = (&planned.plan, &planned.plan.graph);
        let mut all_instructions = project.instructions(planned)?;
        let task_json = |listed: &'a PlannedTask| {
            let instructions = listed.task.and_then(|it| all_instructions.remove(&it));
            let instructions = instructions.unwrap_or_default();
            let agent = listed.task.and_then(|it| graph.spec(it).agent());
            let task = listed.task.map(|it| &graph[it]);
            let needs = task.iter().flat_map(|task| &graph[task.group].needs);
            PlannedTaskJson {
                id: &listed.id,
                action: listed.decision.action,
                reasons: &listed.decision.reasons,
                agent: agent.map(|agent| agent.name.as_str()),
                owns: task.iter().flat_map(|task| task.owns.texts()).collect(),
                shares: task.iter().flat_map(|task| task.shares.texts()).collect(),
                needs: needs.map(|&need| graph.id(need)).collect(),
                brief: instructions.brief,
                command: instructions.command,
                verify: instructions.verify,
            }
        };
        let Estimate { duration, usd, .. } = planned.estimate;
        let millis = duration.map(|time| time.as_millis() as u64);
        let ids = |wave: Vec<&'a PlannedTask>| wave.into_iter().map(|task| &task.id).collect();
        Ok(Self {
            name: project.name(),
            base: &project.branch.base.commit,
            base_branch: project.branch.base.branch.as_ref(),
            base_moved: planned.branch_state.base_moved(),
            branch: &project.branch.name,
            most_launches: plan.most_launches(),
            estimate: EstimateJson { millis, usd },
            conflict: planned.obstacle.as_ref().map(ToString::to_string),
            diagnostics: &planned.warnings,
            waves: plan.waves().into_iter().map(ids).collect(),
            tasks: plan.tasks.iter().map(task_json).collect(),
        })
    }
}

#[derive(PartialEq, Serialize)]
pub struct StatusJson<'a> {
    pub name: &'a WorkflowName,
    pub branch: &'a BranchName,
    pub tip: Option<&'a CommitId>,
    pub live: bool,
    pub last_run: Option<&'a RunRow>,
    pub usage: Usage,
    pub tasks: Vec<TaskJson<'a>>,
}

impl<'a> StatusJson<'a> {
    pub fn of(status: &'a Status) -> Self {
        Self {
            name: &status.name,
            branch: &status.branch,
            tip: status.tip.as_ref(),
            live: status.is_live,
            last_run: status.last_run(),
            usage: status.usage(),
            tasks: status.tasks.iter().map(TaskJson::of).collect(),
        }
    }
}

#[derive(PartialEq, Serialize)]
pub struct TaskJson<'a> {
    pub id: &'a TaskId,
    pub state: StateKind,
    pub attempts: u32,
    pub branch: &'a BranchName,
    pub commit: Option<&'a CommitId>,
    pub merged: bool,
    pub files: &'a [String],
    pub summary: Option<&'a str>,
    pub output: Option<&'a serde_json::Value>,
    pub error: Option<&'a str>,
    pub warnings: &'a [String],
    pub worktree: Option<String>,
    pub waits: Option<&'a str>,
    pub hold: Option<&'a WaitReason>,
    pub step: Option<Step>,
    pub activity: Option<&'a str>,
    pub decisions: Vec<&'a str>,
    pub follow_ups: Vec<&'a str>,
    pub usage: Usage,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
}

impl<'a> TaskJson<'a> {
    fn of(task: &'a TaskStatus) -> Self {
        let (record, history) = (&task.record, &task.record.history);
        let texts = |notes: &'a [AgentNote]| notes.iter().map(|it| it.text.as_str()).collect();
        let at_work = task.live.as_ref().filter(|live| live.step.is_some());
        Self {
            id: &task.id,
            state: record.state(),
            attempts: history.attempts,
            branch: &task.branch,
            commit: task.commit(),
            merged: task.is_merged,
            files: task.files(),
            summary: task.summary(),
            output: task.answer.as_ref().and_then(|it| it.output.as_ref()),
            error: record.error(),
            warnings: &history.warnings,
            worktree: task.worktree.as_ref().map(|it| it.to_string_lossy().into()),
            waits: task.waits.as_deref(),
            hold: record.wait_reason(),
            step: at_work.and_then(|live| live.step),
            activity: at_work.and_then(|live| live.text.as_deref()),
            decisions: texts(&history.decisions),
            follow_ups: texts(&history.follow_ups),
            usage: history.usage,
            started: history.started,
            ended: history.ended,
        }
    }
}

/// A task as `status` has it, and what only `show` adds.
#[derive(Serialize)]
pub struct TaskDetailJson<'a> {
    #[serde(flatten)]
    pub task: TaskJson<'a>,
    pub brief: Option<&'a str>,
    pub checks: &'a [CheckResult],
    pub reviews: &'a [Verdict],
    pub notes: NotesJson<'a>,
}

#[derive(Serialize)]
pub struct NotesJson<'a> {
    pub decisions: &'a [AgentNote],
    pub follow_ups: &'a [AgentNote],
}

impl<'a> TaskDetailJson<'a> {
    pub fn of(task: &'a TaskStatus) -> Self {
        let history = &task.record.history;
        Self {
            task: TaskJson::of(task),
            brief: history.brief.as_deref(),
            checks: &history.checks,
            reviews: &history.verdicts,
            notes: NotesJson {
                decisions: &history.decisions,
                follow_ups: &history.follow_ups,
            },
        }
    }
}
