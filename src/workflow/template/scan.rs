//! Scans a template for facts that minijinja's stable API does not give: where each name is used,
//! which templates are included, and where values are printed.

use std::ops::Range;

use self::Token::{End, Mark, Name, Number, Text};
use super::engine::Syntax;

/// minijinja recurses, with no limit of its own, along a chain of operators or of `elif`s.
pub const MAX_CHAIN: usize = 500;

fn is_keyword(name: &str) -> bool {
    let is_operator = matches!(name, "and" | "or" | "not" | "in" | "is" | "if" | "else");
    let is_constant = matches!(name, "true" | "false" | "none" | "True" | "False" | "None");
    is_operator || is_constant || name == "recursive"
}

#[derive(Debug, Default)]
pub struct Outline {
    pub references: Vec<Reference>,
    /// The names that `for`, `set`, `macro` and the like bind, anywhere in the template.
    pub bound: Vec<String>,
    pub filters: Vec<(String, Range<usize>)>,
    pub includes: Vec<Include>,
    /// The source without its tags, and with a NUL for each value that is printed without `| raw`.
    pub skeleton: String,
    /// The bytes of the tag for each NUL in `skeleton`.
    pub prints: Vec<Range<usize>>,
    /// Where the template first exceeds [`MAX_CHAIN`]. It could then overflow minijinja's stack.
    pub overlong: Option<Range<usize>>,
    elifs: usize,
}

/// A name and the fields that follow it.
#[derive(Debug)]
pub struct Reference {
    pub path: Vec<String>,
    pub bytes: Range<usize>,
    /// The text that a `-` joins to the last field: `-task` in `needs.my-task`.
    pub dash_suffix: String,
    /// Followed by `is defined` or `| default`, so it may be missing.
    pub guarded: bool,
}

#[derive(Debug)]
pub struct Include {
    /// `None` when the name is worked out while rendering.
    pub name: Option<String>,
    pub bytes: Range<usize>,
    pub ignore_missing: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(&'a str),
    Number(&'a str),
    Mark(char),
    /// Outside the tag.
    End,
}

type Tokens<'a> = [(Token<'a>, Range<usize>)];

fn token_at<'a>(tokens: &Tokens<'a>, at: usize) -> Token<'a> {
    tokens.get(at).map_or(End, |(token, _)| *token)
}

impl Outline {
    pub fn of_expression(source: &str) -> Self {
        let mut outline = Self::default();
        let (tokens, _) = tokens(source, 0, "\0");
        outline.measure(&tokens);
        outline.read_expression(source, &tokens);
        outline
    }

    pub fn of_template(source: &str, syntax: Syntax) -> Self {
        let mut outline = Self::default();
        let mut at = 0;
        while let Some((open, kind)) = next_tag(source, at, syntax) {
            let text = &source[at..open];
            let trims = source[open + 2..].starts_with('-');
            outline
                .skeleton
                .push_str(if trims { text.trim_end() } else { text });
            let inside = open + 2 + usize::from(source[open + 2..].starts_with(['-', '+']));
            at = match kind {
                b'#' => source[inside..]
                    .find("#}")
                    .map_or(source.len(), |end| inside + end + 2),
                b'{' => outline.read_print(source, open, inside),
                _ => outline.read_statement(source, inside),
            };
            if source[..at].ends_with("-}}") || source[..at].ends_with("-%}") {
                at = source.len() - source[at..].trim_start().len();
            }
        }
        outline.skeleton.push_str(&source[at..]);
        outline
    }

    /// The bytes from the first reference to the last.
    pub fn extent(&self) -> Range<usize> {
        let ends = self.references.first().zip(self.references.last());
        ends.map_or(0..0, |(first, last)| first.bytes.start..last.bytes.end)
    }

    fn measure(&mut self, tokens: &Tokens) {
        let mut operators = tokens.iter().filter(|(token, _)| match token {
            Mark(mark) => !",:)]}".contains(*mark),
            Name(name) => is_keyword(name),
            _ => false,
        });
        if let Some((_, bytes)) = operators.nth(MAX_CHAIN) {
            self.overlong.get_or_insert(bytes.clone());
        }
    }

    fn read_print(&mut self, source: &str, open: usize, inside: usize) -> usize {
        let (tokens, end) = tokens(source, inside, "}}");
        self.measure(&tokens);
        self.read_expression(source, &tokens);
        let is_raw = |pair: &Tokens| pair[0].0 == Mark('|') && pair[1].0 == Name("raw");
        if tokens.windows(2).any(is_raw) {
            self.skeleton.push_str("raw");
        } else {
            self.skeleton.push('\0');
            self.prints.push(open..end);
        }
        end
    }

    fn read_statement(&mut self, source: &str, inside: usize) -> usize {
        let (tokens, end) = tokens(source, inside, "%}");
        self.measure(&tokens);
        let [(Name(keyword), _), rest @ ..] = &tokens[..] else {
            return end;
        };
        self.elifs += usize::from(*keyword == "elif");
        if self.elifs > MAX_CHAIN {
            self.overlong.get_or_insert(inside..end);
        }
        let until = |stop: Token| rest.iter().take_while(|(token, _)| *token != stop).count();
        let expression_from = match *keyword {
            "raw" => return self.skip_raw(source, end),
            "for" => until(Name("in")),
            "set" | "macro" => until(Mark('=')),
            "block" | "endblock" | "filter" => rest.len().min(1),
            "include" | "extends" | "import" | "from" => {
                self.includes.extend(include(rest));
                rest.len()
            }
            _ => 0,
        };
        // Listing too many names is harmless: minijinja still reports an undefined one when
        // rendering.
        let binding = match *keyword {
            "macro" | "call" | "with" => rest,
            _ => &rest[..expression_from],
        };
        for (token, _) in binding {
            if let Name(name) = token {
                self.bound.push((*name).to_owned());
            }
        }
        self.read_expression(source, &rest[expression_from..]);
        end
    }

    fn skip_raw(&mut self, source: &str, start: usize) -> usize {
        for (along, _) in source[start..].match_indices("{%") {
            let after = source[start + along + 2..]
                .trim_start_matches(['-', '+'])
                .trim_start();
            if after.starts_with("endraw") {
                self.skeleton.push_str(&source[start..start + along]);
                return tokens(source, start + along + 2, "%}").1;
            }
        }
        source.len()
    }

    fn read_expression(&mut self, source: &str, tokens: &Tokens) {
        let token = |at: usize| token_at(tokens, at);
        for (at, (first, bytes)) in tokens.iter().enumerate() {
            let Name(name) = *first else { continue };
            match (token(at.wrapping_sub(2)), token(at.wrapping_sub(1))) {
                (_, Mark('|')) => self.filters.push((name.to_owned(), bytes.clone())),
                // A field, a test, a keyword or the name of an argument.
                (_, Mark('.') | Name("is")) | (Name("is"), Name("not")) => {}
                _ if is_keyword(name) => {}
                _ if token(at + 1) == Mark('=') && token(at + 2) != Mark('=') => {}
                _ => self.references.push(reference(source, name, &tokens[at..])),
            }
        }
    }
}

fn reference(source: &str, name: &str, tokens: &Tokens) -> Reference {
    let (mut path, mut at) = (vec![name.to_owned()], 1);
    let three_from = |at: usize| [at, at + 1, at + 2].map(|at| token_at(tokens, at));
    loop {
        let (field, length) = match three_from(at) {
            [Mark('.'), Name(field) | Number(field), _] => (field, 2),
            [Mark('['), Text(key) | Number(key), Mark(']')] if !key.contains('\\') => (key, 3),
            _ => break,
        };
        path.push(field.to_owned());
        at += length;
    }
    let bytes = tokens[0].1.start..tokens[at - 1].1.end;
    let guarded = matches!(
        three_from(at),
        [Mark('|'), Name("default" | "d"), _]
            | [Name("is"), Name("defined" | "undefined"), _]
            | [Name("is"), Name("not"), Name("defined" | "undefined")]
    );
    let mut after = source[bytes.end..].split(|c| !is_in_name(c) && c != '-');
    let dash_suffix = after.next().unwrap_or("").trim_end_matches('-').to_owned();
    Reference {
        path,
        bytes,
        dash_suffix,
        guarded,
    }
}

fn include(tokens: &Tokens) -> Option<Include> {
    let (name, last) = match (token_at(tokens, 0), token_at(tokens, 1)) {
        (Text(name), End | Name("ignore" | "with" | "without" | "as" | "import")) => {
            (Some(name.to_owned()), &tokens[0])
        }
        _ => (None, tokens.last()?),
    };
    Some(Include {
        name,
        bytes: tokens[0].1.start..last.1.end,
        ignore_missing: tokens.iter().any(|(token, _)| *token == Name("missing")),
    })
}

/// Where the next tag opens, and the character after its `{`.
pub fn next_tag(source: &str, from: usize, syntax: Syntax) -> Option<(usize, u8)> {
    source[from..].match_indices('{').find_map(|(along, _)| {
        let kind = *source.as_bytes().get(from + along + 1)?;
        (matches!(kind, b'{' | b'%') || syntax == Syntax::Text && kind == b'#')
            .then_some((from + along, kind))
    })
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The tokens from `at` up to `closer`, and the offset after that.
fn tokens<'a>(
    source: &'a str,
    mut at: usize,
    closer: &str,
) -> (Vec<(Token<'a>, Range<usize>)>, usize) {
    let (mut found, mut braces) = (Vec::new(), 0_usize);
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        if braces == 0 && rest.starts_with(closer) {
            if matches!(found.last(), Some((Mark('-' | '+'), _))) {
                found.pop();
            }
            return (found, at + closer.len());
        }
        let word = || rest.split(|c| !is_in_name(c)).next().unwrap_or(rest);
        let (token, length) = match first {
            '"' | '\'' => {
                let mut escaped = false;
                let end = rest[1..].find(|c| {
                    let closes = c == first && !escaped;
                    escaped = c == '\\' && !escaped;
                    closes
                });
                let Some(end) = end else { break };
                (Text(&rest[1..=end]), end + 2)
            }
            '0'..='9' => (Number(word()), word().len()),
            _ if is_in_name(first) => (Name(word()), word().len()),
            _ => (Mark(first), first.len_utf8()),
        };
        braces = (braces + usize::from(first == '{')).saturating_sub(usize::from(first == '}'));
        if !first.is_whitespace() {
            found.push((token, at..at + length));
        }
        at += length;
    }
    (found, source.len())
}
