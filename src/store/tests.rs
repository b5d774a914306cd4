//! The first format of the database. What fails here needs a new version, and a migration.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Live, Run, Store, WorkflowRow};
use crate::model::{
    Activity, Digest, Event, FailureKind, Hold, Order, Pause, Purpose, RunEnd, Step, TaskRecord,
    TaskState,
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
    still_reads::<TaskRecord>("TaskRecord");
    still_reads::<Live>("Live");
    still_reads::<Run>("Run");
    still_reads::<Event>("Event");
    still_reads::<Order>("Order");
    still_reads::<Hold>("Hold");
    still_reads::<Pause>("Pause");
    still_reads::<TaskState>("TaskState");
    still_reads::<Activity>("Activity");
    still_reads::<Purpose>("Purpose");
    still_reads::<Step>("Step");
    still_reads::<FailureKind>("FailureKind");
    still_reads::<RunEnd>("RunEnd");
}

#[test]
fn a_released_migration_never_changes() {
    assert_eq!(
        Digest::of(include_str!("v1.sql")).to_string(),
        "4744ab05b60a9d97"
    );
}
