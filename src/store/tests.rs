//! The first format of the database. What fails here needs a new version, and a migration.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{RunRow, Store, WorkflowRow};
use crate::model::{
    Digest, Event, FailureKind, LiveStep, PauseReason, RunOutcome, Stage, StateKind, Step,
    StoredState, TaskRecord, UserOrder, WaitReason, WorkPurpose,
};

/// Whether `new` says all that `old` does. A field that has a default may be added.
fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(key, old)| keeps(old, &new[key])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| keeps(old, new))
        }
        _ => old == new,
    }
}

#[track_caller]
fn still_reads<T: Serialize + DeserializeOwned>(name: &str) {
    let all: Value = include_str!("v1-rows.json").parse().unwrap();
    let store = Store::empty().unwrap();
    for old in all[name].as_array().unwrap() {
        let row: T = store.decode(&old.to_string()).expect(name);
        let new = store.encode(&row).unwrap().parse().unwrap();
        assert!(keeps(old, &new), "{old}\nis now written as\n{new}");
    }
}

#[test]
fn released_rows_lose_nothing_when_read_and_written_again() {
    still_reads::<WorkflowRow>("WorkflowRow");
    still_reads::<TaskRecord<StoredState>>("TaskRecord");
    still_reads::<LiveStep>("Live");
    still_reads::<RunRow>("Run");
    still_reads::<Event>("Event");
    still_reads::<UserOrder>("Order");
    still_reads::<WaitReason>("Hold");
    still_reads::<PauseReason>("Pause");
    still_reads::<StateKind>("TaskState");
    still_reads::<Step>("Activity");
    still_reads::<WorkPurpose>("Purpose");
    still_reads::<Stage>("Step");
    still_reads::<FailureKind>("FailureKind");
    still_reads::<RunOutcome>("RunEnd");
}

#[test]
fn a_released_migration_never_changes() {
    assert_eq!(
        Digest::of(include_str!("v1.sql")).to_string(),
        "4744ab05b60a9d97"
    );
}
