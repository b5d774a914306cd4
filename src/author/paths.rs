//! Finding the paths that a sentence names.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use regex::{Regex, regex};
use unicode_normalization::UnicodeNormalization;

use crate::model::RepoPath;
use crate::pattern::{PatternSet, escape};
use crate::workflow::is_letter;

/// A word names a new file if it has one of these extensions, or one that the repository uses.
const EXTENSIONS: [&str; 7] = ["md", "txt", "json", "toml", "yaml", "yml", "sh"];

pub(super) struct PathFinder<'a> {
    paths: &'a [RepoPath],
    /// Each file by its last name.
    by_name: HashMap<&'a [u8], Vec<&'a RepoPath>>,
    extensions: HashSet<&'a [u8]>,
}

impl<'a> PathFinder<'a> {
    pub fn new(paths: &'a [RepoPath]) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        let mut extensions: HashSet<_> = EXTENSIONS.map(str::as_bytes).into();
        for path in paths {
            let name = last_name(path.as_bytes());
            by_name.entry(name).or_default().push(path);
            extensions.extend(name.rsplit_once_str(".").map(|(_, extension)| extension));
        }
        Self {
            paths,
            by_name,
            extensions,
        }
    }

    /// A pattern for each path that `text` names, in order.
    pub fn patterns(&self, text: &str) -> Vec<String> {
        let mut found = indexmap::IndexSet::new();
        // Git's paths usually have composed accents, so the text is composed to match.
        let text: String = text.nfc().collect();
        // Quoted text, or a word.
        let pieces = regex!(r#"`[^`\n]+`|"[^"\n]+"|“[^”\n]+”|\B'[^'\n]+'\B|[^\s`"“”]+"#);
        for piece in pieces.find_iter(&text).map(|piece| piece.as_str()) {
            let inside = piece.trim_matches(['`', '"', '“', '”', '\'']);
            if inside != piece && self.exists(inside) {
                found.insert(self.literal(inside));
                continue;
            }
            for word in inside.split_whitespace().filter(|it| !it.contains("://")) {
                let whole = self.in_word(word, false);
                if whole.is_empty() && word_break().is_match(word) {
                    let parts = word_break().split(word);
                    found.extend(parts.flat_map(|part| self.in_word(part, true)));
                }
                found.extend(whole);
            }
        }
        found.retain(|pattern| PatternSet::parse([pattern]).is_ok());
        found.into_iter().collect()
    }

    fn in_word(&self, word: &str, is_part: bool) -> Vec<String> {
        // A suffix that points into a file: `:12`, `#L3-L9`, `::name` or `'s`.
        let suffix = regex!(r"(:\d[\d:-]*|#[\w-]+|::\S+|['’]s)$");
        let pointer = suffix.find(unwrap_word(word)).map_or("", |it| it.as_str());
        let has_line = pointer.ends_with(|c: char| c.is_ascii_digit());
        let word = suffix.replace(unwrap_word(word), "").replace('\\', "/");
        let word = unwrap_word(&word);
        let path = word.strip_prefix("./").unwrap_or(word);
        let (first, has_slash) = (path.split('/').next().unwrap_or(""), word.contains('/'));
        let rooted = path.trim_start_matches('/');
        // `test` and `build` are more often verbs than files, and `/api/users` is a route.
        let is_plain = !has_slash && path.chars().all(|c| c.is_lowercase());
        if is_plain || path.starts_with(['~', '!', '@', '-', '$']) || path.contains("..") {
            return Vec::new();
        }
        let decomposed: String = rooted.nfd().collect();
        if self.is_file(&decomposed) {
            return vec![escape(&decomposed)];
        }
        if self.is_file(rooted) || has_slash && self.exists(rooted) {
            return vec![self.literal(rooted)];
        }
        let starts_in_repo = has_slash && self.exists(first);
        if path.contains(['*', '{']) {
            return self.glob(path, starts_in_repo).into_iter().collect();
        }
        if let Some(files) = self.ending_in(path).filter(|_| !starts_in_repo) {
            return files;
        }
        // A missing file with a line number is from elsewhere, such as a stack trace.
        if has_line {
            return Vec::new();
        }
        let is_odd = |c: char| !is_letter(c) && !"/._-+@$[]()".contains(c);
        let is_host = has_slash && first.rfind('.').is_some_and(|dot| dot > 0);
        if first.is_empty() || is_host && !starts_in_repo || path.contains(is_odd) {
            return Vec::new();
        }
        if word_break().is_match(path)
            && !is_part
            && !(starts_in_repo && self.has_known_extension(path))
        {
            return Vec::new();
        }
        let name = last_name(path.as_bytes());
        let is_new = match name.rsplit_once_str(".") {
            Some((_, [first, ..])) if has_slash => first.is_ascii_alphabetic(),
            // `Node.js` is not a file.
            Some(([first, ..], b"js")) if first.is_ascii_uppercase() => false,
            Some(([], _)) => path.len() > 3 && !self.has_known_extension(path),
            Some(_) => self.has_known_extension(path),
            // A new name with no extension could become a folder or a file.
            None if starts_in_repo && !name.is_empty() => {
                return vec![format!("{path}/"), format!("{path}.*"), path.into()];
            }
            None => has_slash && name.is_empty(),
        };
        is_new.then(|| escape(path)).into_iter().collect()
    }

    fn glob(&self, pattern: &str, starts_in_repo: bool) -> Option<String> {
        if starts_in_repo {
            return Some(pattern.into());
        }
        // People who write `*.ts` mean it at any depth.
        let anywhere = pattern.starts_with("*.").then(|| format!("**/{pattern}"));
        Some(anywhere.unwrap_or(pattern.into()))
            .filter(|_| pattern.contains(['.', '/']) && pattern.contains(char::is_alphanumeric))
            .filter(|pattern| matches_any(pattern, self.paths))
    }

    /// Every file that a partial path could mean. `README` means `README.md`.
    fn ending_in(&self, path: &str) -> Option<Vec<String>> {
        let titled = format!("{path}.md");
        if path.chars().all(char::is_uppercase) && self.is_file(&titled) {
            return Some(vec![titled]);
        }
        let ending = format!("/{path}");
        let same_name = self.by_name.get(last_name(path.as_bytes()))?.iter();
        let files: Vec<_> = same_name
            .filter_map(|file| file.as_bytes().to_str().ok())
            .filter(|file| file.ends_with(&ending) && path.contains(['.', '/']))
            .map(escape)
            .collect();
        (!files.is_empty()).then_some(files)
    }

    fn has_known_extension(&self, path: &str) -> bool {
        path.rsplit_once('.').is_some_and(|(_, extension)| {
            extension.starts_with(char::is_alphabetic)
                && self.extensions.contains(extension.as_bytes())
        })
    }

    fn is_file(&self, path: &str) -> bool {
        self.paths.binary_search(&RepoPath::new(path)).is_ok()
    }

    fn exists(&self, path: &str) -> bool {
        let (paths, folder) = (self.paths, as_folder(path));
        let first = paths.partition_point(|file| file.as_bytes() < folder.as_bytes());
        let is_below = |file: &RepoPath| file.as_bytes().starts_with(folder.as_bytes());
        self.is_file(path) || paths.get(first).is_some_and(is_below)
    }

    /// The pattern for a file or folder that exists.
    fn literal(&self, path: &str) -> String {
        if self.is_file(path) {
            escape(path)
        } else {
            escape(&as_folder(path))
        }
    }
}

/// Scripts that put no space between a path and the next word, and marks that often stand for one.
fn word_break() -> &'static Regex {
    regex!(
        r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}，：；（）,;—→]+|\]\(|->"
    )
}

pub(super) fn matches_any(pattern: &str, paths: &[RepoPath]) -> bool {
    PatternSet::parse([pattern]).is_ok_and(|set| set.select(paths).next().is_some())
}

fn as_folder(path: &str) -> String {
    format!("{}/", path.trim_end_matches('/'))
}

fn last_name(path: &[u8]) -> &[u8] {
    path.rsplit_str("/").next().unwrap_or(path)
}

/// `word` without the punctuation and emphasis of the sentence around it.
fn unwrap_word(word: &str) -> &str {
    let is_mark = |c| ".,;:!?'’>»。、，".contains(c);
    let mut word = (word.trim_start_matches(['\'', '‘', '<', '«'])).trim_end_matches(is_mark);
    if let Some(bold) = word.strip_prefix("**").and_then(|it| it.strip_suffix("**")) {
        word = bold;
    }
    for (opener, closer) in [('(', ')'), ('[', ']')] {
        let (opened, closed) = (word.matches(opener).count(), word.matches(closer).count());
        let is_wrapped = word.starts_with(opener) && word.ends_with(closer);
        if opened > closed || is_wrapped {
            word = word.strip_prefix(opener).unwrap_or(word);
        }
        if closed > opened || is_wrapped {
            word = word.strip_suffix(closer).unwrap_or(word);
        }
    }
    word.trim_end_matches(is_mark)
}
