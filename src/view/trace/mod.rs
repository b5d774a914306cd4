//! A run as an OpenTelemetry trace: a span for the run, one for each task, and one for each step.

mod export;
mod transport;

use std::collections::HashMap;
use std::env;
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanBuilder, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;

use crate::model::{Event, EventKind, RunOutcome, StateKind, Step, TaskId, TaskTimeline, Usage};

use export::Export;
pub use export::TraceError;

const TRACEPARENT: &str = "traceparent";

/// A trace holds names, states and numbers, but no text of briefs, answers or logs.
pub struct Trace {
    export: Export,
    run: Context,
    tasks: HashMap<TaskId, TaskSpan>,
}

struct TaskSpan {
    span: Context,
    timeline: TaskTimeline,
}

impl Trace {
    /// `None`, with no thread or socket made, unless the environment asks for a trace.
    pub fn start(workflow: &str) -> Result<Option<Self>, TraceError> {
        let Some(export) = Export::from_env()? else {
            return Ok(None);
        };
        let variable = |name: &str| Some((name.into(), env::var(name.to_uppercase()).ok()?));
        let inherited = [TRACEPARENT, "tracestate"].into_iter().filter_map(variable);
        let inherited: HashMap<String, String> = inherited.collect();
        let parent = TraceContextPropagator::new().extract(&inherited);
        let span = SpanBuilder::from_name(format!("apply {workflow}"))
            .with_attributes([KeyValue::new("fleet.workflow", workflow.to_owned())]);
        Ok(Some(Self {
            run: open(&export.tracer, span, &parent),
            export,
            tasks: HashMap::new(),
        }))
    }

    /// The `traceparent` that nests a child process's spans under the task, or else under the run.
    pub fn traceparent(&self, task: Option<&TaskId>) -> Option<String> {
        let task = task.and_then(|task| self.tasks.get(task));
        let mut carrier = HashMap::new();
        TraceContextPropagator::new()
            .inject_context(task.map_or(&self.run, |task| &task.span), &mut carrier);
        carrier.remove(TRACEPARENT)
    }

    pub fn event(&mut self, event: &Event) {
        match &event.task {
            Some(task) => self.task_event(task, &event.kind, event.time),
            None => self.run_event(&event.kind, system_time(event.time)),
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
                span.set_attributes(usage_attributes(*usage));
                span.set_attribute(KeyValue::new("fleet.outcome", json_name(outcome)));
                if matches!(outcome, RunOutcome::Failed | RunOutcome::Refused) {
                    span.set_status(Status::error(json_name(outcome)));
                }
            }
            _ => {}
        }
    }

    fn task_event(&mut self, id: &TaskId, kind: &EventKind, time: Timestamp) {
        let tracer = &self.export.tracer;
        // Not every task starts: it may be blocked, or only land after an earlier run's approval.
        let opens_span = matches!(
            kind,
            EventKind::Started { .. }
                | EventKind::Failed { .. }
                | EventKind::Blocked { .. }
                | EventKind::Step { step: Step::Land }
        );
        if opens_span {
            let open = || TaskSpan::open(tracer, id, &self.run, system_time(time));
            self.tasks.entry(id.clone()).or_insert_with(open);
        }
        if let Some(task) = self.tasks.get_mut(id) {
            task.handle(tracer, kind, time);
        }
        if let Some(state) = kind.state()
            && (state.is_finished() || state.is_troubled())
            && let Some(task) = self.tasks.remove(id)
        {
            task.end(tracer, state, time);
        }
    }

    /// Sends what is left. It does not wait for a collector that is not answering.
    pub fn finish(self) -> Result<(), TraceError> {
        let tracer = &self.export.tracer;
        for task in self.tasks.into_values() {
            task.end(tracer, StateKind::Interrupted, Timestamp::now());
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
            timeline: TaskTimeline::default(),
        }
    }

    fn handle(&mut self, tracer: &SdkTracer, kind: &EventKind, time: Timestamp) {
        self.timeline.apply(time, kind);
        // After a gate, the timeline adds a second `land` span, which is no step of its own.
        self.timeline.spans.truncate(1);
        self.send_ended_steps(tracer);
        let span = self.span.span();
        let cause = |kind| KeyValue::new("error.type", json_name(kind));
        let add_event =
            |name, causes| span.add_event_with_timestamp(name, system_time(time), causes);
        match kind {
            EventKind::Retrying { failure } => add_event("retrying", vec![cause(&failure.kind)]),
            EventKind::Requeued { .. } => add_event("requeued", Vec::new()),
            EventKind::Failed { failure } => span.set_attribute(cause(&failure.kind)),
            _ => {}
        }
    }

    fn send_ended_steps(&mut self, tracer: &SdkTracer) {
        for ended in self.timeline.spans.drain(..) {
            let Some(step) = ended.step else { continue };
            let span =
                SpanBuilder::from_name(step.to_string()).with_start_time(system_time(ended.from));
            let step = open(tracer, span, &self.span);
            if ended.has_failed_check {
                step.span().set_status(Status::error("a command failed"));
            }
            step.span().end_with_timestamp(system_time(ended.to));
        }
    }

    fn end(mut self, tracer: &SdkTracer, state: StateKind, time: Timestamp) {
        self.timeline.close_span(time);
        self.send_ended_steps(tracer);
        let (span, TaskTimeline { history, agent, .. }) = (self.span.span(), self.timeline);
        let attempts = (history.attempts > 0)
            .then(|| KeyValue::new("fleet.attempts", i64::from(history.attempts)));
        let agent = agent.map(|name| KeyValue::new("fleet.agent", name));
        span.set_attributes(usage_attributes(history.usage).chain(attempts).chain(agent));
        span.set_attribute(KeyValue::new("fleet.state", state.as_str()));
        if matches!(state, StateKind::Failed | StateKind::Blocked) {
            span.set_status(Status::error(state.as_str()));
        }
        span.end_with_timestamp(system_time(time));
    }
}

fn open(tracer: &SdkTracer, span: SpanBuilder, parent: &Context) -> Context {
    parent.with_span(span.start_with_context(tracer, parent))
}

fn system_time(time: Timestamp) -> SystemTime {
    UNIX_EPOCH + time.as_duration().unsigned_abs()
}

/// Usage as span attributes. Unreported values are left out.
fn usage_attributes(usage: Usage) -> impl Iterator<Item = KeyValue> {
    let count = |key, tokens: Option<u64>| Some(KeyValue::new(key, i64::try_from(tokens?).ok()?));
    let attributes = [
        count("fleet.usage.input_tokens", usage.input_tokens),
        count("fleet.usage.output_tokens", usage.output_tokens),
        usage.usd.map(|usd| KeyValue::new("fleet.usage.usd", usd)),
    ];
    attributes.into_iter().flatten()
}

/// A variant's name, as `--json` spells it.
fn json_name(variant: &impl serde::Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}
