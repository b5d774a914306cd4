//! A task's log file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Tail;
use crate::model::{MaskStream, Masker};

/// How much of the end of the output an error message gets.
const TAIL_BYTES: usize = 4096;

/// A file that is only appended to, with secrets masked. The first write creates it.
#[derive(Debug, Clone)]
pub struct Log(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    path: PathBuf,
    masker: Masker,
    open: Mutex<Option<Open>>,
    held_back: Mutex<Option<String>>,
}

#[derive(Debug)]
struct Open {
    file: File,
    mid_line: bool,
}

impl Log {
    pub fn new(path: impl Into<PathBuf>, masker: Masker) -> Self {
        Self(Arc::new(Shared {
            path: path.into(),
            masker,
            open: Mutex::default(),
            held_back: Mutex::default(),
        }))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn masker(&self) -> &Masker {
        &self.0.masker
    }

    /// The log beside this one whose name ends in `extension`.
    pub fn sibling(&self, extension: &str) -> Self {
        let path = self.path().with_added_extension(extension);
        Self::new(path, self.masker().clone())
    }

    /// Writes `text` on a line of its own.
    pub fn note(&self, text: &str) -> io::Result<()> {
        let masked = self.masker().mask(text);
        let line = masked.trim_end_matches('\n');
        self.with_file(|open| {
            let break_before = if open.mid_line { "\n" } else { "" };
            open.append(format!("{break_before}{line}\n").as_bytes())
        })
    }

    /// A note that is written only before whatever comes next.
    pub fn note_with_next(&self, text: String) {
        *self.0.held_back.lock() = Some(text);
    }

    /// A writer for one stream of a child's output.
    pub fn stream(&self) -> LogStream {
        LogStream {
            log: self.clone(),
            mask: self.masker().stream(),
            tail: Tail::new(TAIL_BYTES),
        }
    }

    fn with_file(&self, write: impl FnOnce(&mut Open) -> io::Result<()>) -> io::Result<()> {
        let held_back = self.0.held_back.lock().take();
        held_back.map_or(Ok(()), |text| self.note(&text))?;
        let mut slot = self.0.open.lock();
        let written = match &mut *slot {
            Some(open) => write(open),
            None => Open::create(self.path()).and_then(|open| write(slot.insert(open))),
        };
        written.map_err(|error| {
            let path = self.path().display();
            io::Error::new(error.kind(), format!("cannot write `{path}`: {error}"))
        })
    }
}

impl Open {
    fn create(path: &Path) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        let file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(path)?;
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        Ok(Self {
            file,
            mid_line: last != [b'\n'],
        })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.mid_line = !bytes.ends_with(b"\n");
        self.file.write_all(bytes)
    }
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
        self.log.with_file(|open| open.append(masked))
    }
}
