//! Sets up the OpenTelemetry SDK from the standard variables. Those not named here it reads itself.

use std::env;
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{
    ExporterBuildError, OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol, RetryPolicy, SpanExporter,
    WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider,
};

use super::transport::Transport;

/// Much shorter than the SDK's default, so that a silent collector is noticed before the run ends.
const SEND_EVERY: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error(
        "this run is not traced: fleet does not speak `{0}`; set OTEL_EXPORTER_OTLP_PROTOCOL to `http/protobuf`, and the endpoint to the collector's HTTP port (usually 4318)"
    )]
    Protocol(String),
    #[error("this run is not traced: {0}")]
    Settings(#[from] ExporterBuildError),
    #[error("the trace may be incomplete: {0}; check the `OTEL_EXPORTER_OTLP_*` variables")]
    Undelivered(String),
}

pub(super) struct Export {
    pub tracer: SdkTracer,
    provider: SdkTracerProvider,
    transport: Transport,
}

impl Export {
    pub fn from_env() -> Result<Option<Self>, TraceError> {
        if !is_wanted() {
            return Ok(None);
        }
        let protocol = otlp_setting("PROTOCOL").map(|it| it.to_lowercase());
        let protocol = match protocol.as_deref() {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("http/json") => Protocol::HttpJson,
            Some(other) => return Err(TraceError::Protocol(other.into())),
        };
        let timeout = otlp_setting("TIMEOUT").and_then(|millis| millis.parse().ok());
        let timeout = timeout.map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis);
        let transport = Transport::new(timeout);
        let exporter = SpanExporter::builder()
            .with_http()
            .with_protocol(protocol)
            .with_http_client(transport.clone())
            // The end of a run would have to wait out the pauses between tries.
            .with_retry_policy(RetryPolicy::disabled())
            .build()?;
        let mut batches = BatchConfigBuilder::default();
        if setting("OTEL_BSP_SCHEDULE_DELAY").is_none() {
            batches = batches.with_scheduled_delay(SEND_EVERY);
        }
        let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build());
        let provider = SdkTracerProvider::builder()
            .with_span_processor(processor.build())
            .with_resource(resource())
            .build();
        Ok(Some(Self {
            tracer: provider.tracer("fleet"),
            provider,
            transport,
        }))
    }

    pub fn finish(self) -> Result<(), TraceError> {
        let timeout = self.transport.shutdown_timeout();
        let ended = self.provider.shutdown_with_timeout(timeout);
        match self.transport.failure() {
            Some(failure) => Err(TraceError::Undelivered(failure)),
            None => {
                ended.map_err(|_| TraceError::Undelivered("the collector did not answer".into()))
            }
        }
    }
}

fn is_wanted() -> bool {
    if setting("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        return false;
    }
    let is_otlp = |name: &str| name.trim().eq_ignore_ascii_case("otlp");
    match setting("OTEL_TRACES_EXPORTER") {
        Some(list) => list.split(',').any(is_otlp),
        None => otlp_setting("ENDPOINT").is_some(),
    }
}

fn resource() -> Resource {
    let detected = EnvResourceDetector::new().detect();
    let listed = detected.get(&Key::new("service.name"));
    let name = setting("OTEL_SERVICE_NAME").map(Into::into).or(listed);
    Resource::builder()
        .with_service_name(name.unwrap_or("fleet".into()))
        .with_attribute(KeyValue::new("fleet.version", env!("CARGO_PKG_VERSION")))
        .build()
}

/// The setting for traces, or else the one for every signal.
fn otlp_setting(name: &str) -> Option<String> {
    setting(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| setting(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// The standard takes an empty variable as unset.
fn setting(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
