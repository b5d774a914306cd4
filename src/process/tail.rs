//! The end of an output of any length.

use std::collections::VecDeque;

use bstr::ByteVec;

#[derive(Debug)]
pub struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
    cut: bool,
}

impl Tail {
    /// The longest stdout of a command, or message of an agent, that is kept whole.
    pub const ANSWER_BYTES: usize = 2 << 20;
    /// What is kept of one that is longer. It can no longer be passed on whole, and each copy of
    /// it, in records, events and briefs, costs memory.
    pub const CUT_BYTES: usize = 64 << 10;

    pub fn new(limit: usize) -> Self {
        Self {
            bytes: VecDeque::new(),
            limit,
            cut: false,
        }
    }

    pub fn push(&mut self, more: &[u8]) {
        if !self.cut && self.bytes.len() + more.len() > self.limit {
            self.cut = true;
            self.limit = self.limit.min(Self::CUT_BYTES);
            self.bytes
                .drain(..self.bytes.len().saturating_sub(self.limit));
            self.bytes.shrink_to(self.limit);
        }
        let excess = (self.bytes.len() + more.len()).saturating_sub(self.limit);
        let from_old = excess.min(self.bytes.len());
        self.bytes.drain(..from_old);
        let more = &more[excess - from_old..];
        // A ring touches all of its capacity in time, so that must not double past the limit.
        if self.bytes.len() + more.len() > self.limit / 2 {
            self.bytes.reserve_exact(self.limit - self.bytes.len());
        }
        self.bytes.extend(more);
    }

    pub(super) fn last_line(&mut self) -> String {
        let text = self.bytes.make_contiguous().trim_ascii_end();
        let line = text.rsplit(|byte| matches!(byte, b'\n' | b'\r')).next();
        String::from_utf8_lossy(line.unwrap_or_default()).into_owned()
    }

    /// What was kept. If the start was dropped, it opens with a line that says so.
    pub fn into_text(self) -> String {
        let mut bytes = Vec::from(self.bytes);
        if self.cut {
            let line_end = bytes.iter().position(|&byte| byte == b'\n');
            let partial_line = line_end.filter(|&end| end < bytes.len() / 2);
            let notice = *b"[earlier output is in the log]\n";
            bytes.splice(..partial_line.map_or(0, |end| end + 1), notice);
        }
        bytes.into_string_lossy()
    }
}

impl Default for Tail {
    fn default() -> Self {
        Self::new(Self::ANSWER_BYTES)
    }
}
