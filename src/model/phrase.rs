//! Pieces of messages.

use std::fmt::Display;

const MOST_LISTED: usize = 8;

/// "`a`, `b` and 3 more".
pub fn listing(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let named: Vec<String> = items
        .by_ref()
        .take(MOST_LISTED)
        .map(|item| format!("`{item}`"))
        .collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// `title`, and below it a line for each item.
pub fn bulleted(title: impl Display, items: &[String]) -> String {
    let items: String = items.iter().map(|item| format!("\n- {item}")).collect();
    format!("{title}{items}")
}

/// "1 task", "2 tasks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` as one word of a command that a message suggests.
pub fn shell_word(text: impl Display) -> String {
    let text = text.to_string();
    shlex::try_quote(&text).map_or_else(|_| text.clone(), String::from)
}
