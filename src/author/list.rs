//! A task list as people write one: plain lines, Markdown, or phrases between commas.

use std::borrow::Cow;
use std::mem;

use anstream::adapter::strip_str;
use regex::regex;

/// How much further in than a task a line must start to belong to it.
const NESTING: usize = 2;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Item {
    /// One line.
    pub title: String,
    pub details: String,
    /// The number of the issue that it came from.
    pub ticket: Option<u64>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct TaskList {
    pub items: Vec<Item>,
    /// How many were left out because they are ticked or struck through.
    pub ticked: usize,
    /// Lines that were left out because they only go with the tasks: `Backend:` above bullets, a
    /// page's introduction, a table's head or a quoted note.
    pub captions: Vec<String>,
}

struct Line<'a> {
    whole: &'a str,
    indent: usize,
    is_marked: bool,
    is_ticked: bool,
    /// What follows the marks.
    text: &'a str,
}

impl<'a> Line<'a> {
    fn new(whole: &'a str) -> Self {
        let body = whole.trim_start();
        let margin = whole[..whole.len() - body.len()].chars();
        // A bullet or a number, then a checkbox. Any of them may be missing.
        let marks = regex!(
            r"(?x) ^ (?: (?: [-*+•◦‣–—] | \(?\d{1,4}[.)] ) (?: \s+ | $ ) | [•・] | \d{1,4}[、．）] )? \s*
            (?: (?<box> \[ (?: \s*[xX✓✔]\s* | \s* ) \] | [☐☑☒✅] ) (?: \s+ | $ ) )?"
        );
        let marks = marks.captures(body).expect("every mark is optional");
        let tick = marks.name("box").map_or("", |it| it.as_str());
        let text = body[marks[0].len()..].trim_end();
        let between = |mark| text.strip_prefix(mark)?.strip_suffix(mark);
        let is_struck = between("~~").is_some_and(|it| !it.is_empty() && !it.contains('~'));
        Self {
            whole,
            indent: margin.map(|c| if c == '\t' { 4 } else { 1 }).sum(),
            is_marked: !marks[0].is_empty(),
            is_ticked: is_struck || tick.contains(['x', 'X', '✓', '✔', '☑', '☒', '✅']),
            text: between("|").map_or(text, str::trim),
        }
    }

    fn is_fence(&self) -> bool {
        ["```", "~~~"].iter().any(|marks| {
            let rest = self.whole.trim_start().strip_prefix(marks);
            rest.is_some_and(|rest| !rest.trim_start_matches('`').contains('`'))
        })
    }

    /// A blank line, a heading, a comment, a rule or an empty bullet.
    fn has_no_content(&self) -> bool {
        self.whole.trim().starts_with('#') || self.text.chars().all(|c| "-=*_|: ".contains(c))
    }

    /// Whether this line makes `above` a heading. A shorter row of dashes only separates two tasks.
    fn underlines(&self, above: &str) -> bool {
        let row = self.whole.trim();
        let is_of = |mark| row.len() >= 3 && row.chars().all(|c| c == mark);
        let is_table_rule = row.contains('|') && row.contains('-') && self.has_no_content();
        is_table_rule || is_of('=') || is_of('-') && row.len() >= above.chars().count()
    }
}

impl TaskList {
    /// A task for each line. What is indented under a bullet, or fenced, is that task's details.
    pub fn from_lines(text: &str) -> Self {
        // A list that was piped from another tool may be in colour.
        let text = strip_str(text).to_string();
        let text = strip_hidden(&text);
        let mut list = Self::default();
        // Under a title, sentences that come before the first bullet introduce it.
        let mut may_be_introduction = text.trim_start().starts_with('#');
        let mut lines = text.lines().map(Line::new).peekable();
        // The indent of the bullet that is open, and whether it was left out.
        let mut open: Option<(usize, bool)> = None;
        let mut in_fence = false;
        while let Some(line) = lines.next() {
            let (indent, is_left_out) = open.unwrap_or_default();
            in_fence ^= line.is_fence();
            let is_fenced = in_fence || line.is_fence();
            let is_nested = open.is_some() && line.indent >= indent + NESTING;
            let is_left_to_do = is_left_out && line.whole.contains("[ ]");
            if is_fenced && !list.items.is_empty() || is_nested && !is_left_to_do {
                if let Some(item) = list.items.last_mut().filter(|_| !is_left_out) {
                    item.details.extend([line.whole.trim_end(), "\n"]);
                }
                continue;
            }
            in_fence = false;
            if line.has_no_content() || line.is_fence() {
                continue;
            }
            if line.is_marked
                && mem::take(&mut may_be_introduction)
                && list.items.last().is_some_and(|it| it.title.ends_with('.'))
            {
                let sentences = list.items.drain(..).map(|item| item.title);
                list.captions.extend(sentences);
            }
            open = line.is_marked.then_some((line.indent, line.is_ticked));
            while lines.next_if(|next| next.whole.trim().is_empty()).is_some() {}
            let is_caption = |next: &Line<'_>| {
                next.underlines(line.text) || next.is_marked && line.text.ends_with([':', '：'])
            };
            let is_note = line.text.starts_with("> ") || lines.peek().is_some_and(is_caption);
            if line.is_ticked {
                list.ticked += 1;
            } else if !line.is_marked && is_note {
                list.captions.push(line.text.into());
            } else {
                list.items.push(Item {
                    title: line.text.into(),
                    ..Item::default()
                });
            }
        }
        for item in &mut list.items {
            item.details = unindented(&item.details);
        }
        list
    }

    /// A task for each phrase. A comma within quotes or brackets does not end one.
    pub fn from_phrases(text: &str) -> Self {
        if text.trim().contains('\n') {
            return Self::from_lines(text);
        }
        let (mut lines, mut closer) = (String::new(), None);
        for (at, c) in text.char_indices() {
            let rest = &text[at + c.len_utf8()..];
            if closer == Some(c) {
                closer = None;
            } else if closer.is_none() && matches!(c, ',' | '，') {
                lines.push('\n');
                continue;
            } else if closer.is_none() {
                closer = closer_of(c).filter(|closer| rest.contains(*closer));
            }
            if !(c.is_whitespace() && lines.ends_with('\n')) {
                lines.push(c);
            }
        }
        Self::from_lines(&lines)
    }
}

/// Removes what a Markdown page does not show: front matter, and comments outside fenced code.
pub(super) fn strip_hidden(markdown: &str) -> Cow<'_, str> {
    let hidden = regex!(
        r"(?xmsR) \A --- \r?\n [\w-]+: .*? ^---$
        | (?<code> ^[\ \t]*``` .*? ^[\ \t]*``` )
        | ^[\ \t]* <!-- .*? --> (?: [\ \t]*\r?\n )?"
    );
    hidden.replace_all(markdown, "$code")
}

fn closer_of(opener: char) -> Option<char> {
    let mut pairs = "\"`“([{".chars().zip("\"`”)]}".chars());
    pairs.find_map(|(open, close)| (open == opener).then_some(close))
}

fn unindented(text: &str) -> String {
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let filled = text.lines().filter(|line| !line.is_empty());
    let common = filled.map(margin).min().unwrap_or_default();
    let lines = text.lines().map(|line| line.get(common..).unwrap_or(""));
    lines.collect::<Vec<_>>().join("\n").trim_end().into()
}
