//! Escaping untrusted text for Markdown.
//!
//! GitHub looks for mentions, issue numbers and addresses after it has undone escapes, so no
//! backslash stops them. Only code is left alone: whatever could mean something is set as code.

use regex::regex;

use crate::view::text::{defused, join, one_line, wrapped};

/// About what GitHub shows of a fenced block without scrolling sideways.
const BLOCK_WIDTH: usize = 100;

pub(super) fn code(text: &str) -> String {
    let text = one_line(text);
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let is_edge = |c| c == '`' || c == ' ';
    let is_padded = text.is_empty() || text.starts_with(is_edge) || text.ends_with(is_edge);
    let pad = if is_padded { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// In a table, a bar ends the cell even inside code.
pub(super) fn code_in_table(text: &str) -> String {
    code(text).replace('|', "\\|")
}

/// `text` as one line of prose. It must follow fleet's own words, or "1." would start a list.
pub(super) fn sentence(text: &str) -> String {
    let quoted = regex!(r"^(\(?)`([^`]+)`(\)?[,.;:]?)$");
    let plain = regex!(r#"^[("']?[\p{L}\p{N}][\p{L}\p{N}\p{M}'’-]*[)"'%]?[,.;:!?]?$"#);
    let issue = regex!(r"(?i)gh-\d");
    let escape = |word: &str| match quoted.captures(word) {
        Some(parts) => format!("{}{}{}", &parts[1], code(&parts[2]), &parts[3]),
        None if plain.is_match(word) && !issue.is_match(word) => word.into(),
        None => code(word),
    };
    let line = join(text.split_whitespace(), " ");
    // Spaces between backticks do not end a word.
    let words = regex!(r"(?:`[^`]*`|\S)+").find_iter(&line);
    join(words.map(|word| escape(word.as_str())), " ")
}

pub(super) fn block(text: &str) -> String {
    let fence = "`".repeat(longest_ticks(text).max(2) + 1);
    let text = defused(text.trim_end());
    let lines = wrapped(&text, BLOCK_WIDTH).join("\n");
    format!("{fence}text\n{lines}\n{fence}\n")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::{block, code, code_in_table, sentence};

    #[test]
    fn plain_words_and_quoted_names_read_as_they_were_written() {
        let text = "Kept `npm test` (it's well-known), and 50% of (`a`).";
        assert_eq!(sentence(text), text);
    }

    #[test]
    fn whatever_github_would_act_on_is_code() {
        assert_eq!(
            sentence("fixes #1 GH-2 @a\n# b ![c](d) <e> www.f.io *g* `h`@i :x: `"),
            "fixes `#1` `GH-2` `@a` `#` b `![c](d)` `<e>` `www.f.io` `*g*` `` `h`@i `` `:x:` `` ` ``"
        );
    }

    #[test]
    fn no_text_closes_its_own_code() {
        assert_eq!(code("a``b\nc"), "```a``b␊c```");
        assert_eq!(code_in_table("a|b"), "`a\\|b`");
        assert_eq!(block("````\n\x1b"), "`````text\n````\n␛\n`````\n");
    }
}
