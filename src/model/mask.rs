//! Keeps the values of secret environment variables out of all that is stored or shown.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MASK: &str = "***";
const REFERENCE: &str = "***$";
const SECRET_ENDINGS: [&str; 4] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"];
/// Shorter values, such as `true`, turn up in innocent text.
const MIN_CHARS: usize = 8;
/// A line of a longer secret is one by itself when it is this much base64, which is no common word.
const MIN_KEY_LINE_CHARS: usize = 24;

/// The fields whose strings fleet itself makes: names of variants, times, commit ids and digests. A
/// variable such as `SORT_KEY=interrupted` equals one only by chance, and must not damage it.
const OWN_FIELDS: &str = "action cause delivery event health kind next on order outcome purpose severity state step \
    ended last_run since started time commit from seen start tip to \
    adds_to approved changes checks inputs key made needs reviewed said took";

#[derive(Clone, Default)]
pub struct Masker(Option<Arc<Secrets>>);

struct Secrets {
    /// In the order of the finder's patterns.
    spellings: Vec<Spelling>,
    finder: AhoCorasick,
}

struct Spelling {
    name: String,
    text: String,
}

impl Masker {
    /// Masks the variables of `env` that are named like secrets, or listed in `extra_names`.
    pub fn new(env: impl Iterator<Item = (String, String)>, extra_names: &[String]) -> Self {
        let mut all = Vec::new();
        for (name, value) in env {
            let upper = name.to_ascii_uppercase();
            let is_secret = extra_names.contains(&name)
                || SECRET_ENDINGS.iter().any(|ending| upper.ends_with(ending));
            // A value read from a file ends in a newline, which is not always printed with it.
            let value = value.trim();
            if is_secret && value.chars().count() >= MIN_CHARS {
                all.extend(spellings(value).into_iter().map(|text| Spelling {
                    name: name.clone(),
                    text,
                }));
            }
        }
        if all.is_empty() {
            return Self(None);
        }
        let finder = AhoCorasick::new(all.iter().map(|spelling| &spelling.text))
            .expect("an environment is far smaller than the automaton's limits");
        Self(Some(Arc::new(Secrets {
            spellings: all,
            finder,
        })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.find(text.as_bytes());
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for range in found {
            masked.push_str(&text[done..range.start]);
            masked.push_str(MASK);
            done = range.end;
        }
        masked.push_str(&text[done..]);
        Cow::Owned(masked)
    }

    /// Masks the texts in the JSON of one of fleet's types, and leaves its structure as it is.
    pub fn mask_fields(&self, value: &mut Value) {
        rewrite_fields(value, "", &|text| self.mask(text));
    }

    /// Masks all the text in `value`. On an error, nothing of it may be shown.
    pub fn masked<T: Serialize + DeserializeOwned>(&self, value: T) -> serde_json::Result<T> {
        if self.is_empty() || self.leaked(&serde_json::to_vec(&value)?).is_empty() {
            return Ok(value);
        }
        let mut json = serde_json::to_value(&value)?;
        self.mask_fields(&mut json);
        serde_json::from_value(json)
    }

    /// Replaces each secret in `value` with a reference to its variable. Unlike a mask that can be
    /// undone, so what one task passes to another survives being stored.
    pub fn seal_json(&self, value: &mut Value) {
        rewrite_fields(value, "", &|text| {
            let sealed = self
                .references()
                .fold(Cow::Borrowed(text), |text, (secret, reference)| {
                    replace(text, secret, &reference)
                });
            match sealed {
                Cow::Borrowed(text) => self.mask(text),
                Cow::Owned(text) => Cow::Owned(self.mask(&text).into_owned()),
            }
        });
    }

    /// Undoes [`Self::seal_json`], for the variables that are set now.
    pub fn unseal_json(&self, value: &mut Value) {
        rewrite(value, &|text| {
            self.references()
                .fold(Cow::Borrowed(text), |text, (secret, reference)| {
                    replace(text, &reference, secret)
                })
        });
    }

    /// Whether `text` holds a reference that [`Self::unseal_json`] could undo.
    pub fn is_sealed(&self, text: &str) -> bool {
        self.0.is_some() && text.contains(REFERENCE)
    }

    /// Each spelling of each secret, with what stands for it when sealed.
    fn references(&self) -> impl Iterator<Item = (&str, String)> {
        let spellings = self
            .0
            .iter()
            .flat_map(|secrets| secrets.spellings.chunk_by(|a, b| a.name == b.name));
        spellings
            .flat_map(|of_one| of_one.iter().enumerate())
            .map(|(number, spelling)| {
                (
                    spelling.text.as_str(),
                    format!("{REFERENCE}{}#{number}***", spelling.name),
                )
            })
    }

    /// The names of the secrets whose values are in `bytes`, sorted.
    pub fn leaked(&self, bytes: &[u8]) -> Vec<&str> {
        let Some(secrets) = &self.0 else {
            return Vec::new();
        };
        let names: BTreeSet<&str> = (secrets.finder.find_overlapping_iter(bytes))
            .map(|found| secrets.spellings[found.pattern()].name.as_str())
            .collect();
        names.into_iter().collect()
    }

    /// A masker for output that arrives in pieces.
    pub fn stream(&self) -> MaskStream {
        MaskStream {
            masker: self.clone(),
            held: Vec::new(),
            covered: 0,
        }
    }

    /// Where secrets are, in order. Those that overlap make one range, so no part of either shows.
    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let Some(secrets) = &self.0 else {
            return ranges;
        };
        // Matches come in the order of their ends.
        for found in secrets.finder.find_overlapping_iter(bytes) {
            let mut range = found.range();
            while let Some(earlier) = ranges.pop_if(|earlier| earlier.end > range.start) {
                range.start = range.start.min(earlier.start);
            }
            ranges.push(range);
        }
        ranges
    }

    /// Where a secret may start that `bytes` holds only the beginning of.
    fn unfinished_from(&self, bytes: &[u8]) -> usize {
        let spellings = self.0.iter().flat_map(|secrets| &secrets.spellings);
        spellings
            .filter_map(|spelling| {
                let text = spelling.text.as_bytes();
                let earliest = bytes.len().saturating_sub(text.len() - 1);
                (earliest..bytes.len()).find(|&start| text.starts_with(&bytes[start..]))
            })
            .min()
            .unwrap_or(bytes.len())
    }
}

fn replace<'a>(text: Cow<'a, str>, from: &str, to: &str) -> Cow<'a, str> {
    if text.contains(from) {
        Cow::Owned(text.replace(from, to))
    } else {
        text
    }
}

type Rewrite<'f> = &'f dyn for<'a> Fn(&'a str) -> Cow<'a, str>;

/// Passes through `change` all of `value` that a person, an agent or a command may have written.
/// `field` is the name that `value` stands under.
fn rewrite_fields(value: &mut Value, field: &str, change: Rewrite) {
    match value {
        _ if field == "output" => rewrite(value, change),
        Value::String(_) if !OWN_FIELDS.split(' ').any(|own| own == field) => {
            rewrite(value, change)
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| rewrite_fields(item, "", change)),
        // Its keys are the ids of tasks.
        Value::Object(needs) if field == "needs" => {
            for (id, mut need) in std::mem::take(needs) {
                rewrite_fields(&mut need, field, change);
                needs.insert(change(&id).into_owned(), need);
            }
        }
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(name, it)| rewrite_fields(it, name, change)),
        _ => {}
    }
}

/// Passes every string, key and number in `value` through `change`.
fn rewrite(value: &mut Value, change: Rewrite) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Number(number) => {
            if let Cow::Owned(changed) = change(&number.to_string()) {
                *value = Value::String(changed);
            }
        }
        Value::String(text) => {
            if let Cow::Owned(changed) = change(text) {
                *text = changed;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                rewrite(&mut field, change);
                fields.insert(change(&key).into_owned(), field);
            }
        }
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

/// Masks a secret however the writes cut it, holding back only what could be the start of one.
pub struct MaskStream {
    masker: Masker,
    held: Vec<u8>,
    /// How much of `held` a mask that is already out stands for.
    covered: usize,
}

impl MaskStream {
    /// Takes the next piece, and gives what is now safe to write.
    pub fn push<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        if self.masker.0.is_none() {
            return Cow::Borrowed(piece);
        }
        self.held.extend_from_slice(piece);
        Cow::Owned(self.release(self.masker.unfinished_from(&self.held)))
    }

    /// Gives what was held back, at the end of the output.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut safe = Vec::with_capacity(end);
        let mut done = self.covered;
        let found = self.masker.find(&self.held);
        for range in found.into_iter().take_while(|range| range.start < end) {
            if range.start >= done {
                safe.extend_from_slice(&self.held[done..range.start]);
                safe.extend_from_slice(MASK.as_bytes());
            }
            done = done.max(range.end);
        }
        safe.extend_from_slice(&self.held[done.min(end)..end]);
        self.covered = done.saturating_sub(end);
        self.held.drain(..end);
        safe
    }
}

/// A value as it is, as JSON encoders write it, and as that looks inside another JSON string.
fn spellings(value: &str) -> Vec<String> {
    let plain = json_escaped(value);
    let ascii = unicode_escaped(&plain, |c| !c.is_ascii());
    let once = [
        // As PHP, Go and Python write it.
        ascii.replace('/', "\\/"),
        unicode_escaped(&plain, |c| matches!(c, '<' | '>' | '&')),
        ascii,
        plain,
    ];
    let twice = once.each_ref().map(|text| json_escaped(text));
    // A terminal turns each newline into two characters.
    let raw = [value.to_owned(), value.replace('\n', "\r\n")];
    // Tools number or indent the lines of a private key, and so break up the whole.
    let lines = value
        .lines()
        .map(str::trim)
        .filter(|line| is_key_line(line));
    let mut all: Vec<String> = raw.into_iter().chain(once).chain(twice).collect();
    all.extend(lines.map(String::from));
    // The whole is sealed before any part of it.
    all.sort_by_cached_key(|text| (Reverse(text.len()), text.clone()));
    all.dedup();
    // A sealed reference holds a spelling's number, so further spellings go at the end.
    for text in shell_spellings(value).flat_map(|text| [json_escaped(&text), text]) {
        if !all.contains(&text) {
            all.push(text);
        }
    }
    all
}

/// A value as it looks inside a quoted word of a command. The quotes change partway through a word,
/// at places that depend on what else the word holds.
fn shell_spellings(value: &str) -> impl Iterator<Item = String> {
    const NEIGHBOURS: [&str; 4] = ["", " ", "$", "'"];
    let pairs = NEIGHBOURS
        .into_iter()
        .flat_map(|before| NEIGHBOURS.map(|after| (before, after)));
    pairs
        .filter_map(move |(before, after)| {
            let word = super::shell_word(format_args!("{before}x{value}x{after}"));
            Some(
                word.split_once('x')?
                    .1
                    .rsplit_once('x')?
                    .0
                    .trim_matches(['\'', '"'])
                    .to_owned(),
            )
        })
        .filter(|text| text.len() >= MIN_CHARS)
}

fn is_key_line(line: &str) -> bool {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    line.len() >= MIN_KEY_LINE_CHARS && line.chars().all(is_base64)
}

fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn unicode_escaped(text: &str, is_escaped: fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if is_escaped(c) {
            let mut units = [0; 2];
            let units = c.encode_utf16(&mut units).iter();
            escaped.extend(units.map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::test_runner::{Config, RngSeed};
    use proptest::{prop_assert_eq, proptest};
    use serde_json::json;

    use super::Masker;

    fn masker(env: &[(&str, &str)]) -> Masker {
        let env = env.iter().map(|&(name, value)| (name.into(), value.into()));
        Masker::new(env, &["DATABASE_URL".to_owned()])
    }

    #[test]
    fn a_secret_is_masked_in_any_quoted_word() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |most| -> String {
            let length = rng.usize(..most);
            (0..length)
                .map(|_| {
                    rng.choice(['a', ' ', '\'', '"', '$', '!', '^', '\\', '`', 'é'])
                        .unwrap()
                })
                .collect()
        };
        for _ in 0..2000 {
            let secret = format!("open{}sesame{}now", text(4), text(4));
            let word = crate::model::shell_word(format_args!("{}{secret}{}", text(4), text(4)));
            let masked = masker(&[("API_KEY", &secret)]).mask(&word).into_owned();
            assert!(!masked.contains("sesame"), "{secret} in {masked}");
        }
    }

    #[test]
    fn only_long_values_of_secret_names_are_masked() {
        let masker = masker(&[
            ("API_KEY", "12345678\n"),
            ("github_token", "ghp_abcdef"),
            ("DATABASE_URL", "postgres://x"),
            ("SHORT_TOKEN", "1234abc"),
            ("MONKEY", "a banana tree"),
        ]);
        assert_eq!(
            masker.mask("12345678 ghp_abcdef postgres://x 1234abc a banana tree"),
            "*** *** *** 1234abc a banana tree"
        );
    }

    #[test]
    fn escaped_secrets_are_masked() {
        let masker = masker(&[("A_SECRET", "p\"w/é<\\😀\nend")]);
        for spelling in [
            r#"p\"w/é<\\😀\nend"#,
            r#"p\"w/\u00e9<\\\ud83d\ude00\nend"#,
            r#"p\"w\/\u00e9<\\\ud83d\ude00\nend"#,
            r#"p\"w/é\u003c\\😀\nend"#,
            r#"p\\\"w/é<\\\\😀\\nend"#,
        ] {
            assert_eq!(masker.mask(spelling), "***", "{spelling}");
        }
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_of_either() {
        let masker = masker(&[("A_KEY", "abcdefgh"), ("B_KEY", "efghijkl")]);
        assert_eq!(masker.mask("<abcdefghijkl>"), "<***>");
        assert_eq!(masker.leaked(b"\xffabcdefghijkl"), ["A_KEY", "B_KEY"]);
        assert!(masker.leaked(b"abcdefg").is_empty());
    }

    #[test]
    fn json_is_masked_in_keys_strings_and_numbers() {
        let mut value = json!({ "12345678": ["x12345678", 12_345_678, 7] });
        let mut answer = json!({ "output": value.take() });
        masker(&[("PIN_KEY", "12345678")]).mask_fields(&mut answer);
        let value = answer["output"].take();
        assert_eq!(value, json!({ "***": ["x***", "***", 7] }));
    }

    #[test]
    fn a_stream_holds_back_only_the_start_of_a_secret() {
        let mut stream = masker(&[("A_KEY", "abcdefgh")]).stream();
        assert_eq!(*stream.push(b"plain\n"), *b"plain\n");
        assert_eq!(*stream.push(b"x abcd"), *b"x ");
        assert_eq!(*stream.push(b"efgh ab"), *b"*** ");
        assert_eq!(stream.finish(), b"ab");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn a_stream_gives_the_same_however_it_is_cut(
            pieces in vec("(a|b|aaaa|abab|c){0,5}", 0..20),
        ) {
            let masker =
                masker(&[("A_KEY", "aaaaaaaa"), ("B_KEY", "abababab"), ("C_KEY", "baaaaaaaaab")]);
            let mut stream = masker.stream();
            let mut streamed = Vec::new();
            for piece in &pieces {
                streamed.extend_from_slice(&stream.push(piece.as_bytes()));
            }
            streamed.extend(stream.finish());
            let whole = pieces.concat();
            prop_assert_eq!(String::from_utf8(streamed).unwrap(), masker.mask(&whole));
        }
    }
}
