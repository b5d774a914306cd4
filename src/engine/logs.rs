//! Reading a log while it grows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::iter;
use std::path::PathBuf;

use super::Project;
use crate::model::TaskId;

/// A longer line is given in pieces, so that memory does not grow with it.
const MAX_LINE_BYTES: u64 = 1 << 20;

pub struct LogReader {
    path: PathBuf,
    /// How many bytes have been given.
    pub offset: u64,
}

impl Project {
    /// The log of a task, or with `None` that of the gate.
    pub fn log(&self, task: Option<&TaskId>) -> LogReader {
        LogReader {
            path: self.log_path(task),
            offset: 0,
        }
    }
}

impl LogReader {
    /// The lines added since the last call. One that is still being written is left for later, unless
    /// this call `is_last`.
    pub fn new_lines(&mut self, is_last: bool) -> impl Iterator<Item = String> {
        let mut file = File::open(&self.path).map(BufReader::new).ok();
        file.take_if(|file| file.seek(SeekFrom::Start(self.offset)).is_err());
        iter::from_fn(move || {
            let mut line = Vec::new();
            let mut limited = file.as_mut()?.take(MAX_LINE_BYTES);
            let length = limited.read_until(b'\n', &mut line).ok()? as u64;
            let is_whole =
                line.pop_if(|last| *last == b'\n').is_some() || is_last || length == MAX_LINE_BYTES;
            (length > 0 && is_whole).then(|| {
                self.offset += length;
                String::from_utf8_lossy(&line).into()
            })
        })
    }
}
