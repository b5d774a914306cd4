//! Puts the terminal in full-screen mode, and restores it however the dashboard ends.

use std::io::{self, Stdout, stdout};
use std::mem::ManuallyDrop;
use std::panic;
use std::sync::atomic::{AtomicBool, Ordering};

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};

use super::Dashboard;

static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

/// ratatui's own clean-up is never run: it panics when the terminal has gone.
pub struct Screen(ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>);

impl Screen {
    pub fn take() -> io::Result<Self> {
        let terminal = Terminal::new(CrosstermBackend::new(stdout()))?;
        let screen = Self(ManuallyDrop::new(terminal));
        // A panic's message would otherwise vanish with the alternate screen.
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore_terminal();
            report(panic);
        }));
        IS_ACTIVE.store(true, Ordering::SeqCst);
        enable_raw_mode()?;
        let clear = Clear(ClearType::All);
        execute!(stdout(), EnterAlternateScreen, clear, EnableBracketedPaste)?;
        Ok(screen)
    }

    /// Fails once the terminal has gone, or another thread's panic has restored it.
    pub fn draw(&mut self, dashboard: &mut Dashboard) -> io::Result<()> {
        if !IS_ACTIVE.load(Ordering::SeqCst) {
            return Err(io::ErrorKind::NotConnected.into());
        }
        self.0.draw(|frame| dashboard.draw(frame)).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore_terminal();
    }
}

fn restore_terminal() {
    if IS_ACTIVE.swap(false, Ordering::SeqCst) {
        let _ = disable_raw_mode();
        let _ = execute!(stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show);
    }
}
