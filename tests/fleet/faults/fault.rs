//! The kinds of fault, and how each is brought about.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use fleet::model::Digest;

/// The calls of fleet's that are counted, to strike at one of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Point {
    /// The start of a git process.
    Git,
    /// A write to a pipe: a request to a long-lived git, or a word with a child or its guard.
    Request,
    /// A write or a rename: every page of every checkpoint, the pool's records and the logs.
    Write,
    /// No call, but a share of the time that an undisturbed run takes.
    Time,
}

impl Point {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// What a fault may cost beyond the turn of an agent that was at work.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Cost {
    Nothing,
    /// An answer that could not be written down is asked for again.
    Answer,
    /// Unfinished tasks may start again, and what they had written is still in a ref.
    Progress,
    /// What was only in a worktree is gone too.
    UncapturedFiles,
}

#[derive(Debug)]
pub struct Fault {
    pub name: &'static str,
    pub point: Point,
    /// See `FAULT_DO` in `inject.c`.
    pub action: &'static str,
    /// A script that does further harm once fleet has ended.
    pub aftermath: &'static str,
    pub cost: Cost,
}

const KILL: &str = "kill";

const fn fault(name: &'static str, point: Point, action: &'static str) -> Fault {
    Fault {
        name,
        point,
        action,
        aftermath: "",
        cost: Cost::Nothing,
    }
}

const fn kill_then(name: &'static str, cost: Cost, aftermath: &'static str) -> Fault {
    Fault {
        aftermath,
        cost,
        ..fault(name, Point::Git, KILL)
    }
}

pub const FAULTS: [Fault; 14] = [
    fault("kill-before-git", Point::Git, KILL),
    // The pause lets the next run start while this git is still to do its work.
    fault(
        "kill-during-git",
        Point::Git,
        r#"kill -9 $PPID; sleep 0.3; exec "$@""#,
    ),
    fault("kill-after-git", Point::Git, r#""$@"; kill -9 $PPID"#),
    fault("kill-at-request", Point::Request, KILL),
    fault("kill-at-write", Point::Write, KILL),
    fault("kill-at-random", Point::Time, KILL),
    fault("git-fails", Point::Git, "echo fatal: no >&2; exit 128"),
    fault("git-works-and-fails", Point::Git, r#""$@"; kill -9 $$"#),
    fault("git-servers-die", Point::Request, "kill servers"),
    Fault { cost: Cost::Answer, ..fault("disk-fills", Point::Write, "fill") },
    kill_then(
        "stale-locks",
        Cost::Nothing,
        "mkdir -p .git/refs/heads/fleet
         for file in .git/index .git/config .git/packed-refs .git/refs/heads/fleet/work \
             $(find .git -type f \\( -path '*/refs/fleet/*' -o -path '*/worktrees/*/HEAD' -o -name index \\))
         do touch -t 202001010000 $file.lock; done",
    ),
    kill_then(
        "pool-deleted",
        Cost::UncapturedFiles,
        // A child of the killed run may still be writing there.
        "[ ! -e ~/.local ] || mv ~/.local ~/deleted",
    ),
    kill_then(
        "database-deleted",
        Cost::Progress,
        "rm -f .git/fleet/state.db*",
    ),
    kill_then(
        "database-damaged",
        Cost::Progress,
        "for file in .git/fleet/state.db*; do [ ! -e $file ] || seq 3000 1<>$file; done",
    ),
];

/// Makes `command` meet `action` at the `nth` call, or with 0 only list calls of every kind in `mark`.
pub fn inject(command: &mut Command, point: Point, nth: u64, action: &str, mark: &Path) {
    command
        .env("LD_PRELOAD", &*LIBRARY)
        .env("FAULT_AT", point.name())
        .env("FAULT_N", nth.to_string())
        .env("FAULT_DO", action)
        .env("FAULT_MARK", mark);
}

/// Built with the C compiler that SQLite needs anyway.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = include_str!("inject.c");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let library = folder.join(format!("inject-{}.so", Digest::of(source)));
    if !library.exists() {
        let draft = tempfile::tempdir_in(folder).unwrap();
        std::fs::write(draft.path().join("inject.c"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.args("-Wall -Werror -shared -fPIC inject.c -ldl".split(' '));
        assert!(cc.current_dir(&draft).status().unwrap().success());
        std::fs::rename(draft.path().join("a.out"), &library).unwrap();
    }
    library
});
