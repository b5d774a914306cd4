//! `status --watch`: the dashboard on a terminal, and otherwise each change as it comes.

mod orders;
mod poller;
mod reader;
mod stream;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::raise;

use super::{CliError, CliResult, Context, Exit};
use crate::engine::RememberedArgs;
use crate::model::UserOrder;
use crate::view::Tone;
use crate::view::dashboard::DashboardUpdate::Notice;
use crate::view::dashboard::{
    Board, Dashboard, DashboardAction, DashboardUpdate, Focus, Screen, Tab,
};
use poller::Snapshot;

/// How often a log is read again and the screen redrawn. A failed redraw shows that the terminal is gone.
const TICK: Duration = Duration::from_millis(250);

/// The messages that the dashboard's thread waits for. Slow work is done on other threads.
enum DashboardInput {
    Terminal(Event),
    Signal(i32),
    Snapshot(Arc<Snapshot>, Board),
    Update(DashboardUpdate),
}

pub fn watch(context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let console = &context.console;
    if context.globals.json || !console.has_screen() || !console.is_interactive() {
        return stream::follow(context, &project);
    }
    let snapshot = Arc::new(Snapshot::of(Arc::new(project))?);
    let (sender, messages) = channel();
    poller::start(context.args()?, Arc::clone(&snapshot), sender.clone());
    let masker = snapshot.project.masker.clone();
    let mut watch = Watch {
        dashboard: Dashboard::new(snapshot.board(), masker, console.shows_colour()),
        snapshot,
        reader: reader::start(sender.clone()),
        read: None,
        fleet: context.fleet(),
        order_threads: Vec::new(),
        sender: sender.clone(),
    };
    let ended = listen(sender).and_then(|()| watch.run(&messages));
    // Quitting must not lose an order that is on its way.
    for thread in watch.order_threads {
        let _ = thread.join();
    }
    ended.map_err(|error| {
        let help = "`fleet status --watch | cat` prints each change instead";
        CliError::new(format!("cannot use this terminal: {error}"), help)
    })
}

/// Each source has its own thread: a read of the terminal may never return once that has gone.
fn listen(sender: Sender<DashboardInput>) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP])?;
    let of_signals = sender.clone();
    thread::spawn(move || {
        (signals.forever())
            .try_for_each(|signal| of_signals.send(DashboardInput::Signal(signal)).ok())
    });
    thread::spawn(move || {
        while let Ok(event) = event::read() {
            let _ = sender.send(DashboardInput::Terminal(event));
        }
        let _ = sender.send(DashboardInput::Signal(SIGHUP));
    });
    Ok(())
}

struct Watch {
    dashboard: Dashboard,
    snapshot: Arc<Snapshot>,
    reader: Sender<(Arc<Snapshot>, Focus)>,
    /// What the reader was last asked for with this snapshot, and when.
    read: Option<(Focus, Instant)>,
    /// How the person would call fleet on this workflow.
    fleet: String,
    order_threads: Vec<JoinHandle<()>>,
    sender: Sender<DashboardInput>,
}

impl Watch {
    fn run(&mut self, messages: &Receiver<DashboardInput>) -> io::Result<Exit> {
        let mut screen = Screen::take()?;
        loop {
            self.refresh_pane();
            screen.draw(&mut self.dashboard)?;
            let first = messages.recv_timeout(TICK).ok();
            for message in first.into_iter().chain(messages.try_iter()) {
                match self.handle(message) {
                    Some(DashboardAction::Quit) => return Ok(Exit::Done),
                    Some(DashboardAction::Interrupt) => return Ok(Exit::Interrupted),
                    Some(DashboardAction::Suspend) => {
                        drop(screen);
                        raise(SIGSTOP)?;
                        screen = Screen::take()?;
                    }
                    Some(DashboardAction::Check(order)) => self.propose(order),
                    Some(DashboardAction::Give(order)) => self.give(order),
                    None => {}
                }
            }
        }
    }

    fn propose(&mut self, order: UserOrder) {
        match orders::check(&self.snapshot, &order) {
            Ok(()) => self.dashboard.propose(order),
            Err(refusal) => self.dashboard.handle(Notice(Tone::Caution, refusal)),
        }
    }

    fn give(&mut self, order: UserOrder) {
        let (snapshot, sender) = (Arc::clone(&self.snapshot), self.sender.clone());
        let fleet = self.fleet.clone();
        self.order_threads.push(thread::spawn(move || {
            let notice = orders::give(&snapshot, &fleet, &order);
            let _ = sender.send(DashboardInput::Update(notice));
        }));
    }

    fn handle(&mut self, message: DashboardInput) -> Option<DashboardAction> {
        match message {
            DashboardInput::Terminal(event) => return self.dashboard.input(&event),
            DashboardInput::Signal(SIGTSTP) => return Some(DashboardAction::Suspend),
            DashboardInput::Signal(_) => return Some(DashboardAction::Interrupt),
            DashboardInput::Update(update) => self.dashboard.handle(update),
            DashboardInput::Snapshot(snapshot, board) => {
                let masker = snapshot.project.masker.clone();
                self.dashboard.handle(DashboardUpdate::Board(board, masker));
                (self.snapshot, self.read) = (snapshot, None);
            }
        }
        None
    }

    fn refresh_pane(&mut self) {
        let Some(focus) = self.dashboard.focus() else {
            return;
        };
        let may_grow = focus.tab == Tab::Log && self.snapshot.status.is_live;
        let is_fresh = |(read, when): &(Focus, Instant)| {
            *read == focus && !(may_grow && when.elapsed() >= TICK)
        };
        if !self.read.as_ref().is_some_and(is_fresh) {
            let _ = self.reader.send((self.snapshot.clone(), focus.clone()));
            self.read = Some((focus, Instant::now()));
        }
    }
}
