//! `status --watch`: the dashboard on a terminal, and otherwise each change as it comes.

mod lookout;
mod orders;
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

use super::Context;
use super::exit::{Exit, Outcome, Trouble};
use crate::engine::Memory;
use crate::model::Order;
use crate::view::Tone;
use crate::view::dashboard::{Board, Dashboard, Focus, News, Request, Screen, Tab};
use lookout::Sight;

/// How often a log is read again. Drawing as often is how a terminal that has gone is noticed.
const TICK: Duration = Duration::from_millis(250);

/// All that the dashboard's thread waits for. Whatever may be slow is done on another.
enum Message {
    Input(Event),
    Signal(i32),
    Seen(Arc<Sight>, Board),
    News(News),
}

pub fn watch(context: &mut Context) -> Outcome {
    let project = context.project(Memory::LastRun)?;
    let console = &context.console;
    if context.globals.json || !console.has_screen() || !console.is_interactive() {
        return stream::follow(context, &project);
    }
    let sight = Arc::new(Sight::of(Arc::new(project))?);
    let (sender, messages) = channel();
    lookout::start(context.place()?, Arc::clone(&sight), sender.clone());
    let masker = sight.project.masker.clone();
    let mut watch = Watch {
        dashboard: Dashboard::new(sight.board(), masker, console.shows_colour()),
        sight,
        reader: reader::start(sender.clone()),
        read: None,
        fleet: context.fleet(),
        givers: Vec::new(),
        sender: sender.clone(),
    };
    let ended = listen(sender).and_then(|()| watch.attend(&messages));
    // Quitting must not lose an order that is on its way.
    for giver in watch.givers {
        let _ = giver.join();
    }
    ended.map_err(|error| {
        Trouble::new(
            format!("cannot use this terminal: {error}"),
            "`fleet status --watch | cat` prints each change instead",
        )
    })
}

/// Each source has its own thread: a read of the terminal may never return once that has gone.
fn listen(sender: Sender<Message>) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP])?;
    let of_signals = sender.clone();
    thread::spawn(move || {
        (signals.forever()).try_for_each(|signal| of_signals.send(Message::Signal(signal)).ok())
    });
    thread::spawn(move || {
        while let Ok(event) = event::read() {
            let _ = sender.send(Message::Input(event));
        }
        let _ = sender.send(Message::Signal(SIGHUP));
    });
    Ok(())
}

struct Watch {
    dashboard: Dashboard,
    sight: Arc<Sight>,
    reader: Sender<(Arc<Sight>, Focus)>,
    /// What the reader was last asked for with this sight, and when.
    read: Option<(Focus, Instant)>,
    /// How the person would call fleet on this workflow.
    fleet: String,
    givers: Vec<JoinHandle<()>>,
    sender: Sender<Message>,
}

impl Watch {
    fn attend(&mut self, messages: &Receiver<Message>) -> io::Result<Exit> {
        let mut screen = Screen::take()?;
        loop {
            self.refresh_pane();
            screen.draw(&mut self.dashboard)?;
            let first = messages.recv_timeout(TICK).ok();
            for message in first.into_iter().chain(messages.try_iter()) {
                match self.hear(message) {
                    Some(Request::Quit) => return Ok(Exit::Done),
                    Some(Request::Interrupt) => return Ok(Exit::Interrupted),
                    Some(Request::Suspend) => {
                        drop(screen);
                        raise(SIGSTOP)?;
                        screen = Screen::take()?;
                    }
                    Some(Request::Check(order)) => match orders::check(&self.sight, &order) {
                        Ok(()) => self.dashboard.propose(order),
                        Err(refusal) => self.dashboard.hear(News::Notice(Tone::Caution, refusal)),
                    },
                    Some(Request::Give(order)) => self.give(order),
                    None => {}
                }
            }
        }
    }

    fn give(&mut self, order: Order) {
        let (sight, sender) = (Arc::clone(&self.sight), self.sender.clone());
        let fleet = self.fleet.clone();
        self.givers.push(thread::spawn(move || {
            let _ = sender.send(Message::News(orders::give(&sight, &fleet, &order)));
        }));
    }

    fn hear(&mut self, message: Message) -> Option<Request> {
        match message {
            Message::Input(event) => return self.dashboard.input(&event),
            Message::Signal(SIGTSTP) => return Some(Request::Suspend),
            Message::Signal(_) => return Some(Request::Interrupt),
            Message::News(news) => self.dashboard.hear(news),
            Message::Seen(sight, board) => {
                let masker = sight.project.masker.clone();
                self.dashboard.hear(News::Board(board, masker));
                (self.sight, self.read) = (sight, None);
            }
        }
        None
    }

    fn refresh_pane(&mut self) {
        let Some(focus) = self.dashboard.focus() else {
            return;
        };
        let may_grow = focus.tab == Tab::Log && self.sight.status.is_live;
        let is_fresh = |(read, when): &(Focus, Instant)| {
            *read == focus && !(may_grow && when.elapsed() >= TICK)
        };
        if !self.read.as_ref().is_some_and(is_fresh) {
            let _ = self.reader.send((Arc::clone(&self.sight), focus.clone()));
            self.read = Some((focus, Instant::now()));
        }
    }
}
