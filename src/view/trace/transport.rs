//! Sends spans to the collector, and tracks whether it answers so that a run need not wait for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use parking_lot::Mutex;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

/// How long a request may go unanswered before the end of a run stops waiting for it.
const MAX_WAIT: Duration = Duration::from_secs(3);
/// The same for a collector that has never answered.
const FIRST_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub(super) struct Transport {
    agent: Agent,
    health: Arc<Mutex<Health>>,
}

#[derive(Debug, Default)]
struct Health {
    has_answered: bool,
    /// When the first unanswered request was sent. A timeout does not reset it.
    silent_since: Option<Instant>,
    failure: Option<String>,
}

impl Transport {
    pub fn new(timeout: Duration) -> Self {
        #[expect(
            deprecated,
            reason = "it has no post-quantum key exchange; the provider that has is a large C build"
        )]
        let crypto = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto.into());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(timeout));
        Self {
            agent: config.build().into(),
            health: Arc::default(),
        }
    }

    /// How long to wait, from now, for the last spans to be taken.
    pub fn shutdown_timeout(&self) -> Duration {
        let health = self.health.lock();
        let silent_for = health.silent_since.map(|since| since.elapsed());
        let limit = if health.has_answered {
            MAX_WAIT
        } else {
            FIRST_WAIT
        };
        limit.saturating_sub(silent_for.unwrap_or_default())
    }

    /// Why some spans were lost.
    pub fn failure(&self) -> Option<String> {
        self.health.lock().failure.clone()
    }

    fn post(&self, request: Request<Bytes>) -> Result<Response<Bytes>, ureq::Error> {
        let (head, body) = request.into_parts();
        let response = self.agent.run(Request::from_parts(head, &body[..]))?;
        let (head, mut body) = response.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}

#[async_trait::async_trait]
impl HttpClient for Transport {
    /// Blocking is safe here, because the exporter has a thread of its own.
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        (self.health.lock().silent_since).get_or_insert_with(Instant::now);
        let result = self.post(request);
        let mut health = self.health.lock();
        if !matches!(result, Err(ureq::Error::Timeout(_))) {
            health.silent_since = None;
        }
        match &result {
            Ok(_) => health.has_answered = true,
            Err(error) => health.failure = Some(format!("sending it failed ({error})")),
        }
        Ok(result?)
    }
}
