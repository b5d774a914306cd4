//! Names that are safe as a file and as part of a git ref.

use super::Digest;

const LONGEST_READABLE_PART: usize = 60;

/// A name for `text` that no other text gets, even where file names ignore case.
pub fn slug(text: &str) -> String {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    let start: String = text.chars().take(LONGEST_READABLE_PART).collect();
    let readable = start.replace(|c: char| !plain(c.to_ascii_lowercase()), "_");
    if readable == text && text.chars().all(plain) {
        readable
    } else {
        format!("{readable}+{}", Digest::of(text))
    }
}
