//! OpenTelemetry, with a collector on loopback.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use bstr::ByteSlice;
use serde_json::Value;

use crate::harness::Project;

const WORKFLOW: &str = r#"
    gate: printf %s "$TRACEPARENT" > $PROBE/gate
    tasks:
      a:
        brief: 'do: printf %s "$TRACEPARENT" > $PROBE/a; echo $FLEET_ATTEMPT > a.txt; echo private'
        owns: a.txt
        verify: grep -q 2 a.txt
      b: { run: "false", optional: true }
"#;
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

struct Export {
    head: String,
    body: Vec<u8>,
}

/// A port at which nothing answers, unless it is given to [`collect`].
fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn collect(listener: TcpListener) -> Receiver<Export> {
    let (sender, exports) = channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let _ = sender.send(read_export(&stream));
            let _ = stream
                .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });
    exports
}

fn read_export(stream: &TcpStream) -> Export {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    Export {
        head: head.join("\n"),
        body,
    }
}

fn attribute<'a>(holder: &'a Value, key: &str) -> &'a Value {
    let mut attributes = holder["attributes"].as_array().unwrap().iter();
    &attributes.find(|it| it["key"] == key).unwrap()["value"]["stringValue"]
}

#[test]
fn a_run_is_one_trace_of_tasks_and_steps_inside_its_callers() {
    let (listener, url) = listen();
    let exports = collect(listener);
    let project = Project::new(WORKFLOW)
        .with_env(
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
            &format!("{url}/own/path"),
        )
        .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .with_env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20x")
        .with_env("OTEL_SERVICE_NAME", "nightly")
        .with_env("OTEL_RESOURCE_ATTRIBUTES", "team=core")
        .with_env("TRACEPARENT", &format!("00-{TRACE}-{CALLER}-01"));
    project.apply().exits(0).never_says("warning");

    let mut spans = Vec::new();
    for Export { head, body } in exports.try_iter() {
        assert!(head.starts_with("POST /own/path ") && head.contains("authorization: Bearer x"));
        assert!(!body.contains_str("private"));
        let sent = &serde_json::from_slice::<Value>(&body).unwrap()["resourceSpans"][0];
        assert_eq!(attribute(&sent["resource"], "service.name"), "nightly");
        assert_eq!(attribute(&sent["resource"], "team"), "core");
        spans.extend(sent["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    }
    assert!(spans.iter().all(|span| span["traceId"] == TRACE));
    let named = |name: &str| spans.iter().find(|span| span["name"] == name).unwrap();
    let (run, a, b) = (named("apply work"), named("task a"), named("task b"));
    assert_eq!(run["parentSpanId"], CALLER);
    assert_eq!(
        [&a["parentSpanId"], &b["parentSpanId"]],
        [&run["spanId"]; 2]
    );
    assert_eq!(
        [attribute(a, "fleet.state"), attribute(b, "error.type")],
        ["done", "command"]
    );
    assert_eq!(b["status"]["code"], 2);
    let attributes = a["attributes"].as_array().unwrap().iter();
    let attempts = attributes.filter(|it| it["key"] == "fleet.attempts");
    let attempts: Vec<_> = attempts.map(|it| &it["value"]["intValue"]).collect();
    assert_eq!(attempts, ["2"]);

    let steps = spans
        .iter()
        .filter(|span| span["parentSpanId"] == a["spanId"]);
    let steps: Vec<&str> = steps.map(|span| span["name"].as_str().unwrap()).collect();
    let attempt = "lease agent capture verify";
    assert_eq!(
        steps.join(" "),
        format!("{attempt} {attempt} land lease gate")
    );
    for (child, span) in [("a", a), ("gate", run)] {
        assert_eq!(
            project.probe(child),
            format!("00-{TRACE}-{}-01", span["spanId"].as_str().unwrap())
        );
    }
}

#[test]
fn an_endpoint_alone_is_enough() {
    let (listener, url) = listen();
    let exports = collect(listener);
    let project = Project::new(WORKFLOW).with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
    project.apply().exits(0);
    let Export { head, body } = exports.try_iter().last().unwrap();
    assert!(head.starts_with("POST /v1/traces ") && head.contains("application/x-protobuf"));
    assert!(body.contains_str("apply work") && !body.contains_str("unknown_service"));
}

#[test]
fn when_it_is_off_nothing_connects() {
    for (name, value, is_warned) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", false),
        ("OTEL_SDK_DISABLED", "TRUE", false),
        ("OTEL_TRACES_EXPORTER", "none", false),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", true),
    ] {
        let (listener, url) = listen();
        let project = Project::new("tasks: { a: { run: 'test -z \"$TRACEPARENT\"' } }")
            .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &url)
            .with_env(name, value);
        assert_eq!(
            project.apply().exits(0).stderr.contains("not traced"),
            is_warned
        );
        listener.set_nonblocking(true).unwrap();
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

#[test]
fn a_collector_that_hangs_or_hangs_up_neither_fails_nor_holds_the_run() {
    for hangs_up in [false, true] {
        let (listener, url) = listen();
        if hangs_up {
            let listener = listener.try_clone().unwrap();
            thread::spawn(move || listener.incoming().for_each(drop));
        }
        let project = Project::new("tasks: { a: { run: 'true' } }")
            .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &url)
            .with_env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
        project
            .start("apply --yes")
            .wait()
            .exits(0)
            .says("the trace may be incomplete");
    }
}
