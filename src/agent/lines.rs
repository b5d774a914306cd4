//! Cuts a stream into lines, in bounded memory.

use std::io;

use bstr::ByteSlice;

pub enum OutputLine<'a> {
    /// With its newline, unless the stream ended first.
    Whole(&'a [u8]),
    /// A part of a line that is too long to hold.
    Overlong(&'a [u8]),
}

pub struct Lines {
    limit: usize,
    partial: Vec<u8>,
    overlong: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            partial: Vec::new(),
            overlong: false,
        }
    }

    pub fn push(
        &mut self,
        bytes: &[u8],
        mut each: impl FnMut(OutputLine<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        for piece in bytes.lines_with_terminator() {
            let ends_line = piece.ends_with(b"\n");
            if self.overlong || self.partial.len() + piece.len() > self.limit {
                each(OutputLine::Overlong(&std::mem::take(&mut self.partial)))?;
                each(OutputLine::Overlong(piece))?;
                self.overlong = !ends_line;
            } else if ends_line && self.partial.is_empty() {
                each(OutputLine::Whole(piece))?;
            } else {
                self.partial.extend_from_slice(piece);
                if ends_line {
                    each(OutputLine::Whole(&std::mem::take(&mut self.partial)))?;
                }
            }
        }
        Ok(())
    }

    /// The last line, if it has no newline.
    pub fn rest(&self) -> Option<OutputLine<'_>> {
        (!self.partial.is_empty()).then_some(OutputLine::Whole(&self.partial))
    }
}
