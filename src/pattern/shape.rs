//! A shape: one brace-free alternative of a pattern, in the form that matching and the index use.

use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;

use super::automaton::Automaton;

// UTF-8 never uses these bytes, so they cannot be mistaken for a pattern's own text.
/// `*`.
pub const STAR: u8 = 0xFF;
/// `?`.
pub const ONE: u8 = 0xFE;
/// `**`, as a whole folder name. It is never the last name: `dir/` is held as `dir/**/*`.
pub const DEEP: u8 = 0xFD;

pub fn is_wild(byte: &u8) -> bool {
    *byte >= DEEP
}

/// Adds a `/` at both ends of a path, so that every name lies between two, as in a shape's text.
pub fn framed(path: &[u8]) -> Vec<u8> {
    [b"/", path, b"/"].concat()
}

#[derive(Debug, Clone)]
pub struct Shape {
    /// Framed, with a byte for each wildcard.
    text: Box<[u8]>,
    /// The lengths of the literal text before the first wildcard and after the last.
    ends: (usize, usize),
    /// How many names come before the first `**`, and how many after the last.
    anchored: (usize, usize),
    strategy: Strategy,
    automaton: OnceLock<Arc<Automaton>>,
}

/// How a shape is matched. Compiling a regex costs a thousand searches, so only `Mixed` uses one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Strategy {
    Literal,
    /// Each wildcard may cross folders, as in `src/**/*.rs`.
    Deep,
    /// Only `*`, as in `src/*.rs`.
    Flat,
    Mixed,
}

impl Shape {
    pub fn new(text: Vec<u8>) -> Self {
        let (mut deep, mut flat) = (true, true);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                ONE => (deep, flat) = (false, false),
                DEEP => flat = false,
                STAR => deep &= text[..at].ends_with(&[DEEP, b'/']),
                _ => {}
            }
        }
        let strategy = match (deep, flat) {
            (true, true) => Strategy::Literal,
            (true, false) => Strategy::Deep,
            (false, true) => Strategy::Flat,
            (false, false) => Strategy::Mixed,
        };
        let names = |part: Option<&[u8]>| slashes(part.unwrap_or_default()) - 1;
        let parts = || text.split(|&byte| byte == DEEP);
        Self {
            anchored: (names(parts().next()), names(parts().next_back())),
            ends: (head(&text).len(), tail(&text).len()),
            text: text.into(),
            strategy,
            automaton: OnceLock::new(),
        }
    }

    /// Everything in `folder`.
    pub fn below(folder: &[u8]) -> Self {
        Self::new([b"/", folder, &[b'/', DEEP, b'/', STAR, b'/']].concat())
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The literal text that every framed match starts with.
    pub fn head(&self) -> &[u8] {
        &self.text[..self.ends.0]
    }

    /// The literal text that every framed match ends with.
    pub fn tail(&self) -> &[u8] {
        &self.text[self.text.len() - self.ends.1..]
    }

    pub fn literal(&self) -> Option<&[u8]> {
        (self.strategy == Strategy::Literal).then(|| unframed(&self.text))
    }

    /// The file or folder that holds every match.
    pub fn root(&self) -> &[u8] {
        let end = self.head().rfind_byte(b'/').unwrap_or(0);
        self.text.get(1..end).unwrap_or_default()
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        unframed(&self.text).split(|&byte| byte == b'/')
    }

    /// The name that is `nth` from the start or the end of every match, unless a `**` can shift it.
    pub fn name_at(&self, nth: usize, from_end: bool) -> Option<&[u8]> {
        match from_end {
            false if nth < self.anchored.0 => self.names().nth(nth),
            true if nth < self.anchored.1 => self.names().nth_back(nth),
            _ => None,
        }
    }

    pub fn automaton(&self) -> &Automaton {
        self.automaton
            .get_or_init(|| Arc::new(Automaton::new(unframed(&self.text))))
    }

    pub fn matches(&self, framed: &[u8]) -> bool {
        match self.strategy {
            Strategy::Literal => *self.text == *framed,
            Strategy::Deep => self.has_literals_in(framed),
            Strategy::Flat => {
                self.has_literals_in(framed) && slashes(&self.text) == slashes(framed)
            }
            Strategy::Mixed => {
                self.has_literals_in(framed) && self.automaton().matches(unframed(framed))
            }
        }
    }

    /// A quick test that this shape matches every path that `other` does. `false` proves nothing.
    pub fn covers(&self, other: &Self) -> bool {
        // A `*` folder needs one folder in the path, but a `**` in `other` may match none.
        let needs_a_folder = || self.names().rev().skip(1).any(|name| name == [STAR]);
        self.text == other.text
            || self.strategy == Strategy::Deep
                && self.has_literals_in(&other.text)
                && !needs_a_folder()
    }

    /// Whether `framed` would match if every wildcard stood for any text at all.
    fn has_literals_in(&self, framed: &[u8]) -> bool {
        if !framed.starts_with(self.head()) || !framed.ends_with(self.tail()) {
            return false;
        }
        let (mut wildcard, mut reached) = (self.ends.0, self.ends.0);
        loop {
            // When `**` stands for no folder, the slashes on its two sides are the same one.
            reached -= usize::from(self.text[wildcard] == DEEP);
            let literal = head(&self.text[wildcard + 1..]);
            wildcard += 1 + literal.len();
            if wildcard == self.text.len() {
                return reached + literal.len() <= framed.len();
            }
            match framed[reached..].find(literal) {
                Some(at) => reached += at + literal.len(),
                None => return false,
            }
        }
    }
}

fn slashes(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'/').count()
}

fn unframed(text: &[u8]) -> &[u8] {
    &text[1..text.len() - 1]
}

/// The text before the first wildcard.
pub fn head(text: &[u8]) -> &[u8] {
    text.split(is_wild).next().unwrap_or_default()
}

/// The text after the last wildcard.
pub fn tail(text: &[u8]) -> &[u8] {
    text.rsplit(is_wild).next().unwrap_or_default()
}
