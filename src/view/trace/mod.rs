//! A run as an OpenTelemetry trace: a span for the run, one for each task, and one for each step.

mod export;
mod transport;

use std::collections::HashMap;
use std::env;
use std::time::{SystemTime, UNIX_EPOCH};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanBuilder, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;

use crate::model::{Event, EventKind, RunOutcome, Step, TaskId, TaskState, Usage};

use export::Export;
pub use export::TraceError;

const TRACEPARENT: &str = "traceparent";

/// It holds names, states and figures, and none of the text of briefs, answers or logs.
pub struct Trace {
    export: Export,
    run: Context,
    tasks: HashMap<TaskId, TaskSpan>,
}

struct TaskSpan {
    span: Context,
    step: Option<Context>,
    /// When the step's last command ended. The task may then have had to queue.
    step_done: Option<SystemTime>,
    usage: Usage,
    /// Set at the end, since setting a key again would send it twice.
    last_attempt: Vec<KeyValue>,
}

impl Trace {
    /// `None`, with no thread or socket made, unless the environment asks for a trace.
    pub fn start(workflow: &str) -> Result<Option<Self>, TraceError> {
        let Some(export) = Export::from_env()? else {
            return Ok(None);
        };
        let inherited: HashMap<String, String> = [TRACEPARENT, "tracestate"]
            .into_iter()
            .filter_map(|name| Some((name.into(), env::var(name.to_uppercase()).ok()?)))
            .collect();
        let parent = TraceContextPropagator::new().extract(&inherited);
        let span = SpanBuilder::from_name(format!("apply {workflow}"))
            .with_attributes([KeyValue::new("fleet.workflow", workflow.to_owned())]);
        Ok(Some(Self {
            run: open(&export.tracer, span, &parent),
            export,
            tasks: HashMap::new(),
        }))
    }

    /// What makes a child's spans part of the task's, or with no task of the run's.
    pub fn traceparent(&self, task: Option<&TaskId>) -> Option<String> {
        let task = task.and_then(|task| self.tasks.get(task));
        let mut carrier = HashMap::new();
        TraceContextPropagator::new()
            .inject_context(task.map_or(&self.run, |task| &task.span), &mut carrier);
        carrier.remove(TRACEPARENT)
    }

    pub fn event(&mut self, event: &Event) {
        let time = UNIX_EPOCH + event.time.as_duration().unsigned_abs();
        match &event.task {
            Some(task) => self.task_event(task, &event.kind, time),
            None => self.run_event(&event.kind, time),
        }
    }

    fn run_event(&self, kind: &EventKind, time: SystemTime) {
        let span = self.run.span();
        match kind {
            EventKind::RunStarted { branch, .. } => {
                span.set_attribute(KeyValue::new("fleet.branch", branch.clone()));
            }
            EventKind::Gated { passed, .. } => {
                let attributes = vec![KeyValue::new("fleet.passed", *passed)];
                span.add_event_with_timestamp("gate", time, attributes);
            }
            EventKind::RunEnded { outcome, usage } => {
                span.set_attributes(figures(*usage));
                span.set_attribute(KeyValue::new("fleet.outcome", word(outcome)));
                if matches!(outcome, RunOutcome::Failed | RunOutcome::Refused) {
                    span.set_status(Status::error(word(outcome)));
                }
            }
            _ => {}
        }
    }

    fn task_event(&mut self, id: &TaskId, kind: &EventKind, time: SystemTime) {
        let tracer = &self.export.tracer;
        // A task that was approved in an earlier run only lands, and one that is blocked never starts.
        let is_first_sign = matches!(
            kind,
            EventKind::Started { .. }
                | EventKind::Failed { .. }
                | EventKind::Blocked { .. }
                | EventKind::Step { step: Step::Land }
        );
        if is_first_sign && !self.tasks.contains_key(id) {
            let task = TaskSpan::open(tracer, id, &self.run, time);
            self.tasks.insert(id.clone(), task);
        }
        if let Some(task) = self.tasks.get_mut(id) {
            task.handle(tracer, kind, time);
        }
        if let Some(state) = kind.state()
            && (state.is_finished() || state.is_troubled())
            && let Some(task) = self.tasks.remove(id)
        {
            task.end(state, time);
        }
    }

    /// Sends what is left. It does not wait for a collector that is not answering.
    pub fn finish(self) -> Result<(), TraceError> {
        for task in self.tasks.into_values() {
            task.end(TaskState::Interrupted, SystemTime::now());
        }
        self.run.span().end();
        self.export.finish()
    }
}

impl TaskSpan {
    fn open(tracer: &SdkTracer, id: &TaskId, run: &Context, time: SystemTime) -> Self {
        let span = SpanBuilder::from_name(format!("task {}", id.group()))
            .with_start_time(time)
            .with_attributes([KeyValue::new("fleet.task", id.to_string())]);
        Self {
            span: open(tracer, span, run),
            step: None,
            step_done: None,
            usage: Usage::default(),
            last_attempt: Vec::new(),
        }
    }

    fn handle(&mut self, tracer: &SdkTracer, kind: &EventKind, time: SystemTime) {
        match kind {
            EventKind::Started { attempt, agent, .. } => {
                let agent = agent.clone().map(|name| KeyValue::new("fleet.agent", name));
                self.last_attempt = vec![KeyValue::new("fleet.attempts", i64::from(*attempt))];
                self.last_attempt.extend(agent);
            }
            EventKind::Step { step } => {
                self.end_step(time);
                let span = SpanBuilder::from_name(step.to_string()).with_start_time(time);
                self.step = Some(open(tracer, span, &self.span));
            }
            EventKind::Spent { usage } => self.usage += *usage,
            EventKind::Checked { passed, .. } => {
                self.step_done = Some(time);
                if let Some(step) = self.step.as_ref().filter(|_| !passed) {
                    step.span().set_status(Status::error("a command failed"));
                }
            }
            EventKind::Reviewed { .. } => self.end_step(time),
            EventKind::Retrying { failure } => {
                self.end_step(time);
                let cause = vec![KeyValue::new("error.type", word(&failure.kind))];
                self.span
                    .span()
                    .add_event_with_timestamp("retrying", time, cause);
            }
            EventKind::Requeued { .. } => {
                self.end_step(time);
                self.span
                    .span()
                    .add_event_with_timestamp("requeued", time, Vec::new());
            }
            EventKind::Failed { failure } => {
                let cause = KeyValue::new("error.type", word(&failure.kind));
                self.span.span().set_attribute(cause);
            }
            _ => {}
        }
    }

    fn end_step(&mut self, time: SystemTime) {
        let time = self.step_done.take().unwrap_or(time);
        if let Some(step) = self.step.take() {
            step.span().end_with_timestamp(time);
        }
    }

    fn end(mut self, state: TaskState, time: SystemTime) {
        self.end_step(time);
        let span = self.span.span();
        span.set_attributes(figures(self.usage).chain(self.last_attempt));
        span.set_attribute(KeyValue::new("fleet.state", state.as_str()));
        if matches!(state, TaskState::Failed | TaskState::Blocked) {
            span.set_status(Status::error(state.as_str()));
        }
        span.end_with_timestamp(time);
    }
}

fn open(tracer: &SdkTracer, span: SpanBuilder, parent: &Context) -> Context {
    parent.with_span(span.start_with_context(tracer, parent))
}

/// What is unknown is left out.
fn figures(usage: Usage) -> impl Iterator<Item = KeyValue> {
    let count = |key, tokens: Option<u64>| Some(KeyValue::new(key, i64::try_from(tokens?).ok()?));
    let figures = [
        count("fleet.usage.input_tokens", usage.input_tokens),
        count("fleet.usage.output_tokens", usage.output_tokens),
        usage.usd.map(|usd| KeyValue::new("fleet.usage.usd", usd)),
    ];
    figures.into_iter().flatten()
}

/// A variant's name, as `--json` spells it.
fn word(variant: &impl serde::Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}
