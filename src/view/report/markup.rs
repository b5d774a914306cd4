//! What the page and its drawings share.

use std::fmt::Display;

use crate::view::Tone;
use crate::view::text::defused;

/// The width of a character in browsers' monospaced fonts, at the drawings' font size.
pub(super) const LETTER_WIDTH: f64 = 7.3;

/// `text` as it is written in an element or a quoted attribute.
pub(super) fn escape(text: impl Display) -> String {
    defused(&text.to_string())
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// The style sheet has a class for each tone, which is its name in lower case.
pub(super) fn class(tone: Tone) -> String {
    format!("{tone:?}").to_lowercase()
}
