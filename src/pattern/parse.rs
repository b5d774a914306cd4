//! Parses a pattern, expanding its braces into shapes.

use std::str::Chars;
use std::sync::Arc;

use bstr::ByteSlice;

use super::shape::{DEEP, ONE, STAR, Shape};
use crate::model::RepoPath;

const MAX_BYTES: usize = 4096;
const MAX_CHOICES: usize = 1024;
const MAX_NESTING: usize = 16;

/// One line of a pattern list.
#[derive(Debug, Clone)]
pub struct Pattern {
    text: Arc<str>,
    excludes: bool,
    pub(super) shapes: Arc<[Shape]>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("the pattern is empty")]
    Empty,
    #[error("a pattern cannot hold `..`")]
    Parent,
    #[error("a pattern cannot name `.git`")]
    Git,
    #[error("a pattern cannot hold a NUL character")]
    Nul,
    #[error("a `{{` in the pattern is never closed")]
    UnclosedBrace,
    #[error("a `}}` in the pattern closes nothing")]
    UnopenedBrace,
    #[error("a `\\` in the pattern has nothing to escape")]
    Backslash,
    #[error("the pattern is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error("the pattern has over {MAX_CHOICES} choices, or braces over {MAX_NESTING} deep")]
    TooManyChoices,
}

impl PatternError {
    pub fn help(&self) -> &'static str {
        match self {
            Self::Empty => "name a file or a folder, or write `**` for everything",
            Self::Parent => "write the path from the repository's root",
            Self::Git => "git's own files are out of every task's reach: remove the pattern",
            Self::Nul => "no path can hold one: remove it",
            Self::UnclosedBrace => "add the `}`, or write `\\{` for the character itself",
            Self::UnopenedBrace => "add the `{`, or write `\\}` for the character itself",
            Self::Backslash => "put `/` between folders, or write `\\\\` for the character itself",
            Self::TooLong | Self::TooManyChoices => "use a wildcard, or several shorter patterns",
        }
    }
}

/// The pattern that matches `path` and nothing else.
pub fn escape(path: &str) -> String {
    let mut escaped = String::with_capacity(path.len());
    for c in path.chars() {
        if matches!(c, '\\' | '*' | '?' | '{' | '}' | ',' | '!') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

impl Pattern {
    pub fn parse(written: &str) -> Result<Self, PatternError> {
        let body = written.strip_prefix('!').unwrap_or(written);
        let excludes = body.len() < written.len();
        if body.trim().is_empty() {
            return Err(PatternError::Empty);
        }
        if body.len() > MAX_BYTES {
            return Err(PatternError::TooLong);
        }
        let body = from_root(body);
        let (choices, _) = read_choices(&mut body.chars(), 0)?;
        let mut shapes = Vec::with_capacity(choices.len());
        for choice in choices {
            add_shapes(&choice, &mut shapes)?;
        }
        if shapes.is_empty() {
            return Err(PatternError::Empty);
        }
        let text = match (excludes, body.starts_with('!')) {
            (true, _) => format!("!{body}").into(),
            (false, true) => format!("\\{body}").into(),
            (false, false) => body.into(),
        };
        let shapes = shapes.into();
        Ok(Self {
            text,
            excludes,
            shapes,
        })
    }

    /// The pattern as written, less a leading `./` or `/`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the pattern starts with `!`, and so takes paths out of its list.
    pub fn excludes(&self) -> bool {
        self.excludes
    }

    /// The paths that the pattern names with no wildcard.
    pub fn literals(&self) -> impl Iterator<Item = RepoPath> {
        let literals = self.shapes.iter().filter_map(Shape::literal);
        literals.map(RepoPath::new)
    }

    /// For each choice, the file or folder outside which it matches nothing. Empty means anywhere.
    pub fn prefixes(&self) -> impl Iterator<Item = RepoPath> {
        self.shapes.iter().map(|shape| RepoPath::new(shape.root()))
    }

    /// The same pattern, in which a literal that names a folder also stands for all below it.
    #[must_use]
    pub fn with_folders(mut self, is_dir: impl Fn(&RepoPath) -> bool) -> Self {
        let folders: Vec<_> = self.literals().filter(is_dir).collect();
        if !folders.is_empty() {
            // The name itself stays, since a submodule is a folder that git changes as one path.
            let below = folders.iter().map(|folder| Shape::below(folder.as_bytes()));
            self.shapes = self.shapes.iter().cloned().chain(below).collect();
        }
        self
    }
}

fn from_root(mut body: &str) -> &str {
    while let Some(rest) = body.strip_prefix("./").or_else(|| body.strip_prefix('/')) {
        body = rest;
    }
    if matches!(body, "" | ".") { "**" } else { body }
}

/// Reads to the end of the text or of the current choice. Returns every expansion of the text read,
/// and the character that ended it.
fn read_choices(
    chars: &mut Chars<'_>,
    depth: usize,
) -> Result<(Vec<Vec<u8>>, Option<char>), PatternError> {
    let capacity = if depth == 0 { chars.as_str().len() } else { 0 };
    let mut expansions = vec![Vec::with_capacity(capacity)];
    let mut buffer = [0; 4];
    while let Some(c) = chars.next() {
        let bytes: &[u8] = match c {
            '\0' => return Err(PatternError::Nul),
            '*' => &[STAR],
            '?' => &[ONE],
            ',' | '}' if depth > 0 => return Ok((expansions, Some(c))),
            '}' => return Err(PatternError::UnopenedBrace),
            '{' => {
                expansions = product(&expansions, &read_braces(chars, depth + 1)?)?;
                continue;
            }
            // A backslash before a letter is most likely a Windows path, which would name the wrong
            // file.
            '\\' => match chars.next() {
                Some(c) if !c.is_alphanumeric() && c != '\0' => {
                    c.encode_utf8(&mut buffer).as_bytes()
                }
                _ => return Err(PatternError::Backslash),
            },
            c => c.encode_utf8(&mut buffer).as_bytes(),
        };
        for expansion in &mut expansions {
            expansion.extend_from_slice(bytes);
        }
    }
    Ok((expansions, None))
}

fn read_braces(chars: &mut Chars<'_>, depth: usize) -> Result<Vec<Vec<u8>>, PatternError> {
    let mut all = Vec::new();
    while depth <= MAX_NESTING && all.len() <= MAX_CHOICES {
        let (choices, end) = read_choices(chars, depth)?;
        all.extend(choices);
        match end {
            Some(',') => {}
            Some(_) => return Ok(all),
            None => return Err(PatternError::UnclosedBrace),
        }
    }
    Err(PatternError::TooManyChoices)
}

fn product(heads: &[Vec<u8>], tails: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, PatternError> {
    if heads.len() * tails.len() > MAX_CHOICES {
        return Err(PatternError::TooManyChoices);
    }
    let pairs = heads
        .iter()
        .flat_map(|head| tails.iter().map(move |tail| [&head[..], tail].concat()));
    Ok(pairs.collect())
}

/// Adds the shapes of one brace-free expansion.
fn add_shapes(expansion: &[u8], shapes: &mut Vec<Shape>) -> Result<(), PatternError> {
    let mut text = Vec::with_capacity(expansion.len() + 5);
    text.push(b'/');
    let mut is_folder = false;
    for name in expansion.split_str("/") {
        is_folder = matches!(name, b"" | b".") || name.iter().all(|&b| b == STAR) && name.len() > 1;
        match name {
            b"" | b"." => {}
            b".." => return Err(PatternError::Parent),
            _ if name.eq_ignore_ascii_case(b".git") => return Err(PatternError::Git),
            _ if is_folder => push_deep(&mut text),
            _ => {
                text.extend_from_slice(name);
                text.push(b'/');
            }
        }
    }
    if is_folder {
        push_deep(&mut text);
        text.extend([STAR, b'/']);
    }
    // An empty choice, as in `{a,}`, names nothing rather than everything.
    if expansion.is_empty() {
        Ok(())
    } else {
        split_inner_deep(text, shapes)
    }
}

fn push_deep(text: &mut Vec<u8>) {
    if !text.ends_with(&[DEEP, b'/']) {
        text.extend([DEEP, b'/']);
    }
}

/// `a**b` crosses folders too: it is `a*b` or `a*/**/*b`.
fn split_inner_deep(text: Vec<u8>, shapes: &mut Vec<Shape>) -> Result<(), PatternError> {
    let mut pending = Vec::new();
    let mut next = Some(text);
    while let Some(text) = next {
        if shapes.len() + pending.len() >= MAX_CHOICES {
            return Err(PatternError::TooManyChoices);
        }
        if let Some(at) = text.windows(2).position(|pair| pair == [STAR, STAR]) {
            let stars = text[at..].iter().take_while(|&&b| b == STAR).count();
            let (head, tail) = (&text[..at], &text[at + stars..]);
            pending.push([head, &[STAR, b'/', DEEP, b'/', STAR], tail].concat());
            pending.push([head, &[STAR], tail].concat());
        } else {
            shapes.push(Shape::new(text));
        }
        next = pending.pop();
    }
    Ok(())
}
