//! What can end a child early: a person, the deadline or its own silence.

use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::clock::{awake_now, sleep_until_awake};

/// What a running job can be told.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Control {
    Stop,
    Steer(String),
    /// An agent may finish its answer, but take no further step. Commands go on.
    WindDown,
}

pub type Controls = UnboundedReceiver<Control>;

#[derive(Debug, PartialEq, Eq)]
pub enum Alarm {
    Control(Control),
    TimedOut,
    Stalled,
}

pub struct Watch<'a> {
    controls: &'a mut Controls,
    deadline: Option<Instant>,
    stall: Option<Duration>,
    last_heard: Instant,
}

impl<'a> Watch<'a> {
    /// `deadline` is by [`awake_now`].
    pub fn new(controls: &'a mut Controls, deadline: Instant, stall: Option<Duration>) -> Self {
        Self {
            controls,
            deadline: Some(deadline),
            stall,
            last_heard: awake_now(),
        }
    }

    /// Notes that the child printed something, which restarts the stall timer.
    pub fn heard(&mut self) {
        self.last_heard = awake_now();
    }

    /// Leaves only the controls, for a child that is already ending.
    pub fn disarm(&mut self) {
        self.deadline = None;
    }

    /// Waits for the next alarm. Cancel safe.
    pub async fn alarm(&mut self) -> Alarm {
        let stalls = self.stall.and_then(|it| self.last_heard.checked_add(it));
        let deadline = self.deadline;
        let timer = async {
            let (time, alarm) = match (deadline, stalls) {
                (None, _) => return pending().await,
                (Some(deadline), Some(stalls)) if stalls < deadline => (stalls, Alarm::Stalled),
                (Some(deadline), _) => (deadline, Alarm::TimedOut),
            };
            sleep_until_awake(time).await;
            alarm
        };
        tokio::select! {
            biased;
            Some(control) = self.controls.recv() => Alarm::Control(control),
            alarm = timer => alarm,
        }
    }
}
