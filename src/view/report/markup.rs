//! What the page and its drawings share.

use std::fmt::{self, Display, Write};

use crate::view::Tone;
use crate::view::text::defused;

/// Of the monospaced fonts that browsers choose, at the drawings' size.
pub(super) const LETTER_WIDTH: f64 = 7.3;

/// Text, fit for an element or a quoted attribute.
pub(super) struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        defused(self.0).chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            c => f.write_char(c),
        })
    }
}

/// The style sheet's name for a tone.
pub(super) fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Strong => "strong",
        Tone::Faint => "faint",
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Caution => "caution",
        Tone::Active => "active",
    }
}

/// `write!` to a `String`, which cannot fail.
macro_rules! put {
    ($text:expr, $($format:tt)*) => {
        $text.push_str(&format!($($format)*))
    };
}

pub(super) use put;
