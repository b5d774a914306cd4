//! Small workflows that use every key which bears on order.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::graph::Graph;

/// The task that run-time groups take their items from.
pub const SCOUT: &str = "scout";

pub fn items(rng: &mut Rng) -> Vec<&'static str> {
    ["a", "b", "c", "d", "e", "f", "g"][..rng.usize(..=7)].to_vec()
}

pub fn random(rng: &mut Rng) -> (String, Graph) {
    let mut tasks = json!({ SCOUT: { "brief": "Look", "output": { "type": "array" } } });
    let mut needable = Vec::new();
    for number in 0..rng.usize(2..8) {
        let id = format!("t{number}");
        let task = task(rng, &id, &needable);
        let item = task["for_each"][0].as_str();
        needable.extend(item.map(|item| format!("{id}:{item}")));
        needable.push(id.clone());
        tasks[id] = task;
    }
    let workflow = json!({
        "concurrency": rng.usize(1..6),
        "schedule": if rng.u8(..3) == 0 { "waves" } else { "eager" },
        "gate": Vec::from_iter(rng.bool().then_some("test")),
        "budget": { "tokens": if rng.u8(..4) == 0 { 8 } else { 1000 } },
        "on_overlap": "serialize",
        "agents": {
            "general-purpose": { "cli": "claude" },
            "scarce": { "cli": "codex", "concurrency": rng.usize(1..3) },
        },
        "tasks": tasks,
    });
    let yaml = serde_yaml::to_string(&workflow).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("fleet.yaml"), &yaml).unwrap();
    let graph = Graph::of_folder(folder.path());
    let graph = graph.unwrap_or_else(|found| panic!("{found:?}\n{yaml}"));
    (yaml, graph)
}

fn task(rng: &mut Rng, id: &str, needable: &[String]) -> Value {
    let mut needs: Vec<&str> = needable.iter().map(String::as_str).collect();
    needs.retain(|_| rng.u8(..5) == 0);
    let mut task = json!({ "brief": "Work", "retries": rng.u8(..3) });
    match rng.u8(..4) {
        0 => {}
        1 => {
            needs.push(SCOUT);
            task["for_each"] = json!({ "from": "needs.scout.output" });
        }
        _ => task["for_each"] = json!(items(rng)),
    }
    task["needs"] = json!(needs);
    let is_group = !task["for_each"].is_null();
    let item = if is_group { "{{ item }}" } else { "a" };
    let owns = match rng.u8(..6) {
        0 => None,
        1 => Some("contested/a".into()),
        2 => Some(format!("contested/{item}")),
        _ => Some(format!("{id}/{item}")),
    };
    let review = json!({ "rounds": rng.u8(1..3), "reassign": rng.bool().then_some("scarce") });
    let keys = [
        ("owns", 1, owns.is_some(), json!(owns)),
        ("shares", 2, owns.is_some(), json!(["index", "lockfile"])),
        ("approve", 5, owns.is_some(), json!(true)),
        ("review", 4, true, review),
        ("batch", 3, is_group, json!(rng.u8(2..5))),
        ("verify", 2, true, json!(format!("check {item}"))),
        ("locks", 4, true, json!(["db", "port"][..rng.usize(1..3)])),
        ("agent", 3, true, json!("scarce")),
        ("optional", 6, true, json!(true)),
    ];
    for (key, one_in, applies, value) in keys {
        if applies && rng.u8(..one_in) == 0 {
            task[key] = value;
        }
    }
    task
}
