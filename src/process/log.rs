//! A task's log: the masked stream that a job writes, and the files that it ends up in.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Tail;
use crate::model::{MaskStream, Masker};

/// How much of the end of the output an error message gets.
const TAIL_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LogKind {
    /// What `fleet logs` shows.
    Text,
    /// An agent's own stream of events.
    Raw,
}

type Sink = dyn Fn(LogKind, &[u8]) -> io::Result<()> + Send + Sync;

/// Masks secrets in what is written to it, and passes the rest on to a sink.
#[derive(Clone)]
pub struct Log {
    sink: Arc<Sink>,
    kind: LogKind,
    masker: Masker,
    position: Arc<Mutex<Position>>,
}

#[derive(Default)]
struct Position {
    is_mid_line: bool,
    /// A note that is written only if something follows it.
    heading: Option<String>,
}

impl Log {
    pub fn new(
        masker: Masker,
        sink: impl Fn(LogKind, &[u8]) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            sink: Arc::new(sink),
            kind: LogKind::Text,
            masker,
            position: Arc::default(),
        }
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// The log of [`LogKind::Raw`] beside this one.
    pub fn raw(&self) -> Self {
        Self {
            kind: LogKind::Raw,
            position: Arc::default(),
            ..self.clone()
        }
    }

    /// Writes `text` on a line of its own.
    pub fn note(&self, text: &str) -> io::Result<()> {
        self.write_heading()?;
        let is_mid_line = self.position.lock().is_mid_line;
        let break_before = if is_mid_line { "\n" } else { "" };
        let masked = self.masker.mask(text);
        self.append(format!("{break_before}{}\n", masked.trim_end_matches('\n')).as_bytes())
    }

    /// A note that is written only before whatever comes next.
    pub fn note_with_next(&self, text: String) {
        self.position.lock().heading = Some(text);
    }

    /// A writer for one stream of a child's output.
    pub fn stream(&self) -> LogStream {
        LogStream {
            log: self.clone(),
            mask: self.masker().stream(),
            tail: Tail::new(TAIL_BYTES),
        }
    }

    fn write_heading(&self) -> io::Result<()> {
        let heading = self.position.lock().heading.take();
        heading.map_or(Ok(()), |text| self.note(&text))
    }

    fn append(&self, masked: &[u8]) -> io::Result<()> {
        self.write_heading()?;
        self.position.lock().is_mid_line = !masked.ends_with(b"\n");
        (self.sink)(self.kind, masked)
    }
}

/// The files of a log, which are only appended to. The first write creates each.
pub struct LogFile {
    path: PathBuf,
    /// By [`LogKind`].
    files: Mutex<[Option<File>; 2]>,
}

impl LogFile {
    pub fn new(path: PathBuf) -> Self {
        let files = Mutex::default();
        Self { path, files }
    }

    pub fn append(&self, kind: LogKind, bytes: &[u8]) -> io::Result<()> {
        let path = || match kind {
            LogKind::Text => self.path.clone(),
            LogKind::Raw => self.path.with_added_extension("jsonl"),
        };
        let written = match &mut self.files.lock()[kind as usize] {
            Some(file) => file.write_all(bytes),
            unopened => {
                open_at_new_line(&path()).and_then(|file| unopened.insert(file).write_all(bytes))
            }
        };
        written.map_err(|error| {
            let message = format!("cannot write `{}`: {error}", path().display());
            io::Error::new(error.kind(), message)
        })
    }
}

fn open_at_new_line(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(path)?;
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

/// Each stream is masked by itself, so that another's output cannot hide a secret by splitting it.
pub struct LogStream {
    log: Log,
    mask: MaskStream,
    tail: Tail,
}

impl LogStream {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let masked = self.mask.push(bytes);
        self.append(&masked)
    }

    /// Writes what masking held back, and gives the end of the stream.
    ///
    /// That is masked too: once cut, a secret could no longer be recognised.
    pub fn finish(&mut self) -> io::Result<String> {
        let rest = self.mask.finish();
        self.append(&rest)?;
        Ok(std::mem::replace(&mut self.tail, Tail::new(TAIL_BYTES)).into_text())
    }

    /// The last line that is not blank, masked.
    pub fn last_line(&mut self) -> String {
        self.tail.last_line()
    }

    fn append(&mut self, masked: &[u8]) -> io::Result<()> {
        if masked.is_empty() {
            return Ok(());
        }
        self.tail.push(masked);
        self.log.append(masked)
    }
}
