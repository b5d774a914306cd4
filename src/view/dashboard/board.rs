//! The part of a status that the dashboard lists.

use jiff::Timestamp;

use crate::engine::{Project, Status, TaskStatus};
use crate::model::{StateKind, TaskId};
use crate::view::Tone;
use crate::view::event::{describe_pause, run_state};
use crate::view::figures::{duration, short_cost};
use crate::view::status::{note, time_taken};
use crate::view::text::{headline, one_line};

/// Notes are cut to this width, which is more than any screen shows.
const MAX_NOTE: usize = 400;

/// All of its text is masked and defused.
pub struct Board {
    pub(super) name: String,
    pub(super) run_state: (Tone, String),
    /// The branch, and the run's time and cost.
    pub(super) facts: Vec<String>,
    pub(super) pause: Option<String>,
    /// Sorted by wave.
    pub(super) cards: Vec<TaskCard>,
}

pub(super) struct TaskCard {
    pub id: TaskId,
    /// The id as it is shown.
    pub name: String,
    /// From 1.
    pub wave: usize,
    pub state: StateKind,
    pub time: String,
    pub cost: String,
    pub note: String,
}

impl Board {
    pub fn of(project: &Project, status: &Status) -> Self {
        let safe = |text: &str| one_line(&project.masker.mask(text));
        let card = |task: &TaskStatus| TaskCard {
            id: task.id.clone(),
            name: one_line(&task.name),
            wave: project.graph[task.group].wave + 1,
            state: task.record.state(),
            time: time_taken(task).map(duration).unwrap_or_default(),
            cost: short_cost(task.record.history.usage),
            note: headline(&project.masker.mask(&note(task)), MAX_NOTE),
        };
        let mut cards: Vec<TaskCard> = status.tasks.iter().map(card).collect();
        cards.sort_by_key(|card| card.wave);

        let run = status.last_run();
        let (tone, word) = match run {
            _ if status.is_running() => run_state(None, true),
            Some(run) => run_state(run.outcome, false),
            None => (Tone::Faint, "no run yet"),
        };
        let time = run.and_then(|run| {
            let until = run.ended.or(status.is_live.then(Timestamp::now))?;
            Some(until.duration_since(run.started).unsigned_abs())
        });
        let facts = [
            time.map(duration).unwrap_or_default(),
            short_cost(status.usage()),
            safe(&status.branch.to_string()),
        ];
        let pause = run.and_then(|run| run.pause.as_ref()).map(describe_pause);
        Self {
            name: safe(status.name.as_str()),
            run_state: (tone, word.to_lowercase()),
            facts: facts.into_iter().filter(|it| !it.is_empty()).collect(),
            pause: pause.map(|(why, help)| safe(&format!("{why}; {help}"))),
            cards,
        }
    }
}
