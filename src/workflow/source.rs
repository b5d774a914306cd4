//! The text of a workflow or template file, with its encoding and line endings normalized.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use miette::NamedSource;
use parking_lot::Mutex;

use super::span::PathSegment;
use super::yaml::SpanIndex;
use crate::model::RepoPath;

pub const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("line {0} is not UTF-8 text")]
    NotText(usize),
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and normalizes line endings to `\n`.
pub fn read_text(from: impl Read) -> Result<String, ReadError> {
    let mut bytes = Vec::new();
    let mut limited = from.take(MAX_FILE_BYTES as u64 + 1);
    if limited.read_to_end(&mut bytes)? > MAX_FILE_BYTES {
        return Err(ReadError::TooLarge);
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = normalized(&text);
    match text.find(if malformed { '\u{fffd}' } else { '\0' }) {
        Some(at) => Err(ReadError::NotText(text[..at].matches('\n').count() + 1)),
        None => Ok(text),
    }
}

/// `path` relative to the repository's `root`, if it is inside.
pub fn repo_path(path: &Path, root: &Path) -> Option<RepoPath> {
    let path = path.strip_prefix(root).ok()?;
    Some(RepoPath::new(path.as_os_str().as_encoded_bytes()))
}

fn normalized(text: &str) -> String {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[derive(Default)]
pub struct Source {
    name: String,
    text: String,
    // These are built on first use, since only diagnostics need them.
    index: OnceLock<SpanIndex>,
    line_starts: OnceLock<Vec<usize>>,
    printable: OnceLock<NamedSource<String>>,
    /// Keys that were corrected so that checking could go on: the corrected path, and the key as
    /// written.
    mistyped: Mutex<BTreeMap<Vec<PathSegment>, PathSegment>>,
}

impl Source {
    pub fn new(name: String, text: &str) -> Result<Arc<Self>, ReadError> {
        if text.len() > MAX_FILE_BYTES {
            return Err(ReadError::TooLarge);
        }
        Ok(Arc::new(Self {
            name,
            text: normalized(text),
            ..Self::default()
        }))
    }

    pub fn read(name: String, path: &Path) -> Result<Arc<Self>, ReadError> {
        Self::new(name, &read_text(File::open(path)?)?)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn index(&self) -> &SpanIndex {
        self.index.get_or_init(|| SpanIndex::of(&self.text))
    }

    /// Records that the key at the end of `path` was corrected to `meant`.
    pub fn record_typo(&self, path: &[PathSegment], meant: &str) {
        if let Some((typed, above)) = path.split_last() {
            let corrected = [above, &[PathSegment::from_key(meant)]].concat();
            self.mistyped.lock().insert(corrected, typed.clone());
        }
    }

    /// `path` with each corrected key put back as the file has it.
    pub fn written_path(&self, path: &[PathSegment]) -> Vec<PathSegment> {
        let mistyped = self.mistyped.lock();
        let written = |last: usize| mistyped.get(&path[..=last]).unwrap_or(&path[last]);
        (0..path.len()).map(written).cloned().collect()
    }

    /// The text for miette's excerpts. Control characters are masked so that an excerpt cannot send
    /// escape sequences to the terminal. Every byte keeps its offset.
    pub fn printable(&self) -> &NamedSource<String> {
        self.printable.get_or_init(|| {
            let mut printable = String::with_capacity(self.text.len());
            for c in self.text.chars() {
                if c.is_control() && !matches!(c, '\n' | '\t') {
                    printable.extend(std::iter::repeat_n('?', c.len_utf8()));
                } else {
                    printable.push(c);
                }
            }
            NamedSource::new(&self.name, printable)
        })
    }

    /// The 1-based number and the byte range of the line that holds `offset`, without its line
    /// break.
    pub fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            let later = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(later).collect()
        });
        let number = starts.partition_point(|start| *start <= offset);
        let end = starts.get(number).map_or(self.text.len(), |next| next - 1);
        (number, starts[number - 1]..end)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
