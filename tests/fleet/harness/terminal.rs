//! A real terminal, from a tmux server of the test's own.

use std::path::PathBuf;

use super::{Project, Ran, wait_until};

pub struct Terminal<'a> {
    project: &'a Project,
    tmux: PathBuf,
}

impl<'a> Terminal<'a> {
    /// 80 by 24, with a shell that has `fleet` on its PATH.
    pub fn open(project: &'a Project) -> Self {
        let tmux = which::which("tmux").expect("scripts/test-displays names its package");
        let stty = which::which("stty").unwrap();
        for program in [&stty, &PathBuf::from(env!("CARGO_BIN_EXE_fleet"))] {
            let link = project
                .sandbox
                .join("bin")
                .join(program.file_name().unwrap());
            std::os::unix::fs::symlink(program, link).unwrap();
        }
        let terminal = Self { project, tmux };
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x80",
            "-y24",
            "env",
            "PS1=ready> ",
            "sh",
        ]);
        terminal.shows("ready>");
        terminal
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = self.project.command(&self.tmux);
        let socket = self.project.sandbox.join("tmux");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(socket);
        Ran::of(command.args(arguments))
    }

    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        self.run(arguments).exits(0).stdout
    }

    /// Each is text, or tmux's name for a key.
    pub fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys"], keys].concat());
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.press(&[line, "Enter"])
    }

    /// The screen, after all that has scrolled off it.
    pub fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S-"])
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        wait_until(text, || self.text().contains(text));
        self
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.run(&["capture-pane", "-p"]).stdout);
        }
        self.run(&["kill-server"]);
    }
}
