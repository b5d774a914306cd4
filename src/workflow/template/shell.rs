//! A partial `sh` lexer that finds where a quoted value would not stay one literal word.

use bstr::ByteSlice;

use self::WordRole::{Argument, Command, EvalArgument, Script, ShellOption};
use crate::workflow::{Diagnostic, Span};

/// Marks a value's position in the command.
const VALUE: u8 = 0;
const MAX_NESTING: usize = 64;
/// Reserved words that are followed by a command's name.
const COMMAND_PREFIXES: [&str; 10] = [
    "if", "then", "else", "elif", "while", "until", "do", "!", "{", "time",
];
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// A whole word.
    Alone,
    /// Part of a word, beside plain text.
    Joined,
    /// Beside text that an unquoted value would combine with, as in `$NAME{{ x }}` or `{{ n }}>`.
    NeedsQuotes,
    Unsafe(Hazard),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hazard {
    Quotes,
    HereDocument,
    Backticks,
    Comment,
    Arithmetic,
    Expansion,
    AfterBackslash,
    AfterDollar,
    CommandName,
    Script,
    /// Shells disagree about the text before the value, or that text is nested too deeply to
    /// follow.
    Unclear,
}

impl Placement {
    /// The error for an unsafe value, whose tag reads `tag`.
    pub fn error(self, span: &Span, tag: &str) -> Option<Diagnostic> {
        let Self::Unsafe(hazard) = self else {
            return None;
        };
        let inner = tag
            .trim_start_matches(['{', '-', '+'])
            .trim_end_matches(['}', '-', '+'])
            .trim();
        let raw =
            format!("if the value is shell code that you trust, write `{{{{ {inner} | raw }}}}`");
        let by_variable =
            |usage| format!("set a variable first, `value={tag}`, and write `{usage}` here");
        let (place, help) = match hazard {
            Hazard::Quotes => (
                "inside quotes",
                format!(
                    "fleet quotes each value itself, so leave it outside them: `{tag}`, or `\"before \"{tag}\" after\"`"
                ),
            ),
            Hazard::HereDocument => ("in a here-document", by_variable("$value")),
            Hazard::Backticks => ("inside backticks", format!("write `$(command {tag})`")),
            Hazard::Comment => (
                "in a comment",
                "remove it: a line break in the value would end the comment".to_owned(),
            ),
            Hazard::Arithmetic => (
                "in arithmetic",
                format!("do the sum in the template, or write `{{{{ {inner} | int | raw }}}}`"),
            ),
            Hazard::Expansion => ("inside `${..}`", by_variable("$value")),
            Hazard::AfterBackslash => ("after a backslash", "remove the backslash".to_owned()),
            Hazard::AfterDollar => ("after a `$`", format!("remove the `$`: `{tag}`")),
            Hazard::CommandName => ("as the command to run", raw),
            Hazard::Script => (
                "as a script to run",
                format!("pass it as an argument, `sh -c 'echo \"$1\"' sh {tag}`; or, {raw}"),
            ),
            Hazard::Unclear => (
                "after text that shells read differently",
                "move it to the start of the command, as a variable's value".to_owned(),
            ),
        };
        let message = format!("a value cannot stay plain text {place}");
        let error = Diagnostic::error("unsafe-value", message);
        Some(error.label(span, "this value").help(help))
    }
}

/// The placement of each value in `command`, where a NUL marks a value.
pub fn placements(command: &str) -> Vec<Placement> {
    let mut lexer = Lexer {
        text: command.as_bytes(),
        ..Lexer::default()
    };
    lexer.commands(false);
    lexer.give_up();
    lexer.found
}

#[derive(Default)]
struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    /// The hazard of the enclosing construct, which applies to every value inside it.
    enclosing: Option<Hazard>,
    /// The here-documents that start after this line.
    pending: Vec<HereDocument>,
    found: Vec<Placement>,
}

struct HereDocument {
    delimiter: Vec<u8>,
    strips_tabs: bool,
    expands: bool,
}

/// What the next word of a simple command is.
#[derive(Clone, Copy, PartialEq)]
enum WordRole {
    Command,
    Argument,
    /// An argument that follows a shell's name, where `-c` announces a script.
    ShellOption,
    Script,
    /// `eval`'s arguments.
    EvalArgument,
}

impl<'a> Lexer<'a> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.text[self.at..].starts_with(expected.as_bytes());
        self.at += if found { expected.len() } else { 0 };
        found
    }

    /// Consumes one byte. A value there is recorded as unsafe because of `hazard`.
    fn take(&mut self, hazard: Hazard) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        if byte == VALUE {
            self.found
                .push(Placement::Unsafe(self.enclosing.unwrap_or(hazard)));
        }
        Some(byte)
    }

    fn give_up(&mut self) {
        while self.take(Hazard::Unclear).is_some() {}
    }

    fn line(&mut self, hazard: Hazard) -> &'a [u8] {
        let start = self.at;
        while self.peek().is_some_and(|byte| byte != b'\n') {
            self.take(hazard);
        }
        &self.text[start..self.at]
    }

    /// Reads commands to the end, or to the `)` that closes a substitution.
    fn commands(&mut self, in_substitution: bool) {
        let (mut role, mut is_target) = (Command, false);
        // How many subshells were open at each open `case`, whose patterns end in a lone `)`.
        let (mut subshells, mut cases) = (0_usize, Vec::new());
        while let Some(byte) = self.peek() {
            if self.eat(" ") || self.eat("\t") || self.eat("\\\n") {
                continue;
            }
            match byte {
                b'#' => drop(self.line(Hazard::Comment)),
                b'\n' | b';' | b'&' | b'|' => {
                    self.at += 1;
                    (role, is_target) = (Command, false);
                    if byte == b'\n' {
                        self.here_documents();
                    }
                }
                b'(' if self.eat("((") => self.bracketed("((", false),
                b'(' => {
                    let is_array = self.text[..self.at].ends_with(b"=");
                    self.at += 1;
                    subshells += 1;
                    is_target = false;
                    role = if is_array { Argument } else { Command };
                }
                b')' => {
                    self.at += 1;
                    if cases.last() == Some(&subshells) {
                        role = Command;
                    } else if subshells > 0 {
                        subshells -= 1;
                        role = if cases.last() == Some(&subshells) {
                            Command
                        } else {
                            Argument
                        };
                    } else if in_substitution {
                        return;
                    }
                }
                b'<' if !self.text[self.at..].starts_with(b"<<<") && self.eat("<<") => {
                    self.delimiter()
                }
                b'<' | b'>' => {
                    let operators = ["<<<", ">&", "<&", ">|", "<", ">"];
                    is_target = operators.into_iter().any(|operator| self.eat(operator));
                }
                _ if std::mem::take(&mut is_target) => drop(self.word(Argument)),
                _ => {
                    let word = self.word(role);
                    match (role, word) {
                        (Command, b"case") => cases.push(subshells),
                        (Command, b"esac") => drop(cases.pop()),
                        _ => {}
                    }
                    if !(word.iter().all(u8::is_ascii_digit)
                        && matches!(self.peek(), Some(b'<' | b'>')))
                    {
                        role = role_after(role, word);
                    }
                }
            }
        }
    }

    fn word(&mut self, role: WordRole) -> &'a [u8] {
        let (start, mut own) = (self.at, Vec::new());
        while let Some(byte) = self.peek().filter(|byte| !ends_a_word(*byte)) {
            self.at += 1;
            match byte {
                VALUE => {
                    own.push(self.found.len());
                    self.found.push(Placement::NeedsQuotes);
                }
                b'\'' => while self.take(Hazard::Quotes).is_some_and(|byte| byte != b'\'') {},
                _ => self.special(byte, false),
            }
        }
        let word = &self.text[start..self.at];
        let is_plain = |byte: &u8| {
            *byte == VALUE || byte.is_ascii_alphanumeric() || b"_-./:@+=".contains(byte)
        };
        let names_a_command = role == Command && !is_assignment(word);
        let placement = match self.enclosing {
            Some(hazard) => Placement::Unsafe(hazard),
            // `./{{ script }}` names a file on purpose.
            None if names_a_command && !word.contains(&b'/') => {
                Placement::Unsafe(Hazard::CommandName)
            }
            None if matches!(role, Script | EvalArgument) => Placement::Unsafe(Hazard::Script),
            None if names_a_command || matches!(self.peek(), Some(b'<' | b'>' | b'(')) => {
                Placement::NeedsQuotes
            }
            None if word.len() == 1 => Placement::Alone,
            None if word.iter().all(is_plain) => Placement::Joined,
            None => Placement::NeedsQuotes,
        };
        own.into_iter()
            .for_each(|value| self.found[value] = placement);
        word
    }

    /// Reads the escape, quote or expansion that `byte`, just consumed, opens, if any.
    fn special(&mut self, byte: u8, in_quotes: bool) {
        if self.depth == MAX_NESTING {
            return self.give_up();
        }
        self.depth += 1;
        match byte {
            b'\\' => drop(self.take(Hazard::AfterBackslash)),
            b'"' => {
                while let Some(byte) = self.take(Hazard::Quotes).filter(|byte| *byte != b'"') {
                    self.special(byte, true);
                }
            }
            b'`' => {
                while let Some(byte) = self.take(Hazard::Backticks).filter(|byte| *byte != b'`') {
                    if byte == b'\\' {
                        self.take(Hazard::Backticks);
                    }
                }
            }
            b'$' => self.dollar(in_quotes),
            _ => {}
        }
        self.depth -= 1;
    }

    fn dollar(&mut self, in_quotes: bool) {
        while self.eat("\\\n") {}
        if let Some(opener) = ["((", "[", "{"].into_iter().find(|opener| self.eat(opener)) {
            self.bracketed(opener, in_quotes);
        } else if self.eat("(") {
            // A line break inside `$(..)` does not start the outer line's here-documents.
            let outer = std::mem::take(&mut self.pending);
            self.commands(true);
            if !std::mem::replace(&mut self.pending, outer).is_empty() {
                self.give_up();
            }
        } else if self.peek() == Some(VALUE) {
            self.take(Hazard::AfterDollar);
        } else if !in_quotes && self.eat("'") {
            // `\'` ends `$'..'` for dash, but not for bash.
            while let Some(byte) = self.take(Hazard::Quotes).filter(|byte| *byte != b'\'') {
                if byte == b'\\' && self.take(Hazard::Quotes) == Some(b'\'') {
                    self.give_up();
                }
            }
        } else {
            self.eat("$");
        }
    }

    /// Reads to the end of what `opener`, just consumed, opens. Every value inside is unsafe.
    fn bracketed(&mut self, opener: &str, in_quotes: bool) {
        let (hazard, open, close) = match opener {
            "{" => (Hazard::Expansion, b'{', b'}'),
            "[" => (Hazard::Arithmetic, b'[', b']'),
            _ => (Hazard::Arithmetic, b'(', b')'),
        };
        let mut open_now = opener.len();
        let outer = self.enclosing.replace(hazard);
        while open_now > 0
            && let Some(byte) = self.take(hazard)
        {
            match byte {
                _ if byte == open => open_now += 1,
                _ if byte == close => open_now -= 1,
                b'\'' if in_quotes => self.give_up(),
                b'\'' => while self.take(hazard).is_some_and(|byte| byte != b'\'') {},
                _ => self.special(byte, in_quotes),
            }
        }
        self.enclosing = outer;
    }

    fn delimiter(&mut self) {
        let strips_tabs = self.eat("-");
        while self.eat(" ") || self.eat("\t") {}
        let outer = self.enclosing.replace(Hazard::HereDocument);
        let word = self.word(Argument);
        self.enclosing = outer;
        let mut delimiter = word.to_vec();
        delimiter.retain(|byte| !b"'\"\\".contains(byte));
        let expands = delimiter.len() == word.len();
        self.pending.push(HereDocument {
            delimiter,
            strips_tabs,
            expands,
        });
    }

    fn here_documents(&mut self) {
        for here in std::mem::take(&mut self.pending) {
            let mut is_continued = false;
            loop {
                let line = self.line(Hazard::HereDocument);
                let text = line.trim_start_with(|c| here.strips_tabs && c == '\t');
                if !self.eat("\n") || !is_continued && text == here.delimiter {
                    break;
                }
                let backslashes = line.iter().rev().take_while(|byte| **byte == b'\\').count();
                is_continued = here.expands && backslashes % 2 == 1;
            }
        }
    }
}

fn ends_a_word(byte: u8) -> bool {
    b" \t\n;&|()<>".contains(&byte)
}

fn is_assignment(word: &[u8]) -> bool {
    let value = word.trim_start_with(|c| c.is_ascii_alphanumeric() || c == '_');
    value.len() < word.len() && (value.starts_with(b"=") || value.starts_with(b"+="))
}

fn role_after(role: WordRole, word: &[u8]) -> WordRole {
    let is = |names: &[&str], word: &[u8]| names.iter().any(|name| name.as_bytes() == word);
    let program = word.rsplit(|byte| *byte == b'/').next().unwrap_or(word);
    match role {
        Command if is(&COMMAND_PREFIXES, word) || is_assignment(word) || word == b"exec" => Command,
        Command if word == b"eval" => EvalArgument,
        Command if word == b"trap" => Script,
        EvalArgument => EvalArgument,
        ShellOption
            if word.starts_with(b"-") && !word.starts_with(b"--") && word.contains(&b'c') =>
        {
            Script
        }
        ShellOption if word.starts_with(b"-") || word == b"pipefail" => ShellOption,
        // A shell's name also counts as an argument, for `xargs sh -c` and `env bash -c`.
        Command | Argument if is(&SHELLS, program) => ShellOption,
        _ => Argument,
    }
}
