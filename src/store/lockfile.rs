//! The lock file: which tasks a tree contains, in a form that travels with it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use serde::Deserialize;

use crate::model::{Receipt, TaskId, WorkflowName};

const VERSION: u32 = 1;
const HEADER: &str =
    "# Written by fleet: the tasks whose work is in this tree. Commit it; do not edit it.";
/// Without a last line, a file cut short would read as one that lists fewer tasks.
const FOOTER: &str = "# End of fleet's lock file.";

pub type Receipts = BTreeMap<TaskId, Receipt>;

/// Receipts by workflow name: one file with a templated `name` is many workflows.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LockFile(BTreeMap<WorkflowName, Receipts>);

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("it was written by a newer fleet (format {0})")]
    Newer(u64),
    #[error("it holds conflict markers (line {0})")]
    Conflict(usize),
    #[error("it has a second entry for one task (line {0})")]
    Repeated(usize),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl LockFile {
    pub fn parse(bytes: &[u8]) -> Result<Self, LockError> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            /// Checked before the rest is parsed, since another version may change the rest.
            #[serde(rename = "version")]
            _version: u32,
            workflows: BTreeMap<WorkflowName, Receipts>,
        }

        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let is_marker = |line: &str| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>");
        if let Some(line) = text.lines().position(is_marker) {
            return Err(LockError::Conflict(line + 1));
        }
        let version = text
            .lines()
            .find_map(|line| line.strip_prefix("version:")?.trim().parse().ok());
        match version {
            Some(version) if version == u64::from(VERSION) => {}
            Some(version) if version > u64::from(VERSION) => return Err(LockError::Newer(version)),
            _ => return Err(LockError::Damaged("it has no `version`".into())),
        }
        let file: File =
            serde_yaml::from_str(&text).map_err(|error| LockError::Damaged(error.to_string()))?;
        if !text.lines().rev().any(|line| line == FOOTER) {
            return Err(LockError::Damaged("its last line is missing".into()));
        }
        if let Some(line) = repeated_entry(&text) {
            return Err(LockError::Repeated(line));
        }
        Ok(Self(file.workflows))
    }

    /// Tells a lock file of fleet's from another tool's by its first line.
    pub fn has_header(bytes: &[u8]) -> bool {
        bytes.starts_with(HEADER.as_bytes())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn receipts(&self, workflow: &WorkflowName) -> &Receipts {
        static NONE: Receipts = Receipts::new();
        self.0.get(workflow).unwrap_or(&NONE)
    }

    pub fn workflows(&self) -> impl Iterator<Item = (&WorkflowName, &Receipts)> {
        self.0.iter()
    }

    #[must_use]
    pub fn with(mut self, workflow: &WorkflowName, receipts: Receipts) -> Self {
        self.0.insert(workflow.clone(), receipts);
        self.0.retain(|_, receipts| !receipts.is_empty());
        self
    }

    /// Merges entry by entry. Where both sides have a new result for a task, the base's stands.
    pub fn merge(fork: &Self, branch: &Self, base: &Self) -> Self {
        let mut merged = Self::default();
        let workflows: BTreeSet<_> = branch.0.keys().chain(base.0.keys()).collect();
        for workflow in workflows {
            let [fork, branch, base] = [fork, branch, base].map(|side| side.receipts(workflow));
            let entries = branch.keys().chain(base.keys()).filter_map(|task| {
                let receipt = merge_entry(fork.get(task), branch.get(task), base.get(task))?;
                Some((task.clone(), *receipt))
            });
            merged = merged.with(workflow, entries.collect());
        }
        merged
    }
}

fn merge_entry<'a>(
    fork: Option<&Receipt>,
    branch: Option<&'a Receipt>,
    base: Option<&'a Receipt>,
) -> Option<&'a Receipt> {
    let has_base_result = |side: Option<&Receipt>| {
        side.zip(base)
            .is_some_and(|(it, base)| it.same_result(base))
    };
    if branch == fork {
        base
    } else if base == fork {
        branch
    } else if has_base_result(fork) || has_base_result(branch) {
        // The base only refreshed its inputs digest, or merged the branch's own result.
        branch.or(base)
    } else {
        base.or(branch)
    }
}

/// The number of the first line that repeats a task, as keeping both sides of a conflict does. The
/// YAML parser would silently take the later entry.
fn repeated_entry(text: &str) -> Option<usize> {
    let mut tasks = BTreeSet::new();
    let is_repeated = |line: &str| match line.rsplit_once(": {") {
        Some((task, _)) => !tasks.insert(task.to_owned()),
        None => {
            tasks.clear();
            false
        }
    };
    text.lines().position(is_repeated).map(|index| index + 1)
}

/// One sorted line for each task, so that a pull request shows just the tasks that ran.
impl fmt::Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let none = if self.is_empty() { " {}" } else { "" };
        writeln!(f, "{HEADER}\nversion: {VERSION}\nworkflows:{none}")?;
        for (workflow, receipts) in &self.0 {
            write_key(f, "  ", workflow.as_str())?;
            f.write_char('\n')?;
            for (task, receipt) in receipts {
                write_key(f, "    ", task.as_str())?;
                let fields = receipt
                    .fields()
                    .map(|(name, digest)| format!("{name}: {digest}"));
                writeln!(f, " {{ {} }}", fields.collect::<Vec<_>>().join(", "))?;
            }
        }
        writeln!(f, "{FOOTER}")
    }
}

fn write_key(f: &mut fmt::Formatter<'_>, indent: &str, key: &str) -> fmt::Result {
    // YAML allows a key of over 1,024 characters only after a question mark.
    const LONGEST_IMPLICIT: usize = 1000;
    let mut quoted = String::new();
    for c in key.chars() {
        match c {
            '"' | '\\' => write!(quoted, "\\{c}")?,
            _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => quoted.push(c),
            _ => write!(quoted, "\\U{:08X}", u32::from(c))?,
        }
    }
    if quoted.len() > LONGEST_IMPLICIT {
        write!(f, "{indent}? \"{quoted}\"\n{indent}:")
    } else {
        write!(f, "{indent}\"{quoted}\":")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{ProptestConfig, proptest};
    use proptest::test_runner::RngSeed;

    use super::{LockError, LockFile};
    use crate::model::{Digest, Receipt, TaskId, WorkflowName};

    fn lock(tasks: &[(&str, &str)]) -> LockFile {
        let receipt = |diff: &str| Receipt {
            diff: Some(Digest::of(diff)),
            ..Receipt::new(Digest::of("key"))
        };
        let receipts = tasks
            .iter()
            .map(|(task, diff)| (TaskId::new(*task), receipt(diff)));
        LockFile::default().with(&WorkflowName::new("work"), receipts.collect())
    }

    #[test]
    fn the_released_format_still_reads() {
        let text = "# Written by fleet: the tasks whose work is in this tree. Commit it; do not edit it.\n\
            version: 1\nworkflows:\n  \"work\":\n    \"a:b c\": { key: 0000000000000012, made: 12345678901234e5 }\n\
            # End of fleet's lock file.\n";
        for saved in [
            text.to_owned(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        ] {
            assert_eq!(LockFile::parse(saved.as_bytes()).unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_file_cut_short_anywhere_is_refused() {
        let text = lock(&[("a", "1"), ("b", "2")]).to_string();
        for end in 0..text.len() - 1 {
            assert!(
                matches!(
                    LockFile::parse(&text.as_bytes()[..end]),
                    Err(LockError::Damaged(_))
                ),
                "{end}"
            );
        }
    }

    #[test]
    fn merging_takes_each_entry_from_the_side_that_changed_it() {
        let fork = lock(&[("ours", "0"), ("theirs", "0"), ("both", "0"), ("gone", "0")]);
        let branch = lock(&[("ours", "1"), ("theirs", "0"), ("both", "1"), ("new", "1")]);
        let base = lock(&[("ours", "0"), ("theirs", "2"), ("both", "2"), ("gone", "0")]);
        let merged = lock(&[("ours", "1"), ("theirs", "2"), ("both", "2"), ("new", "1")]);
        assert_eq!(LockFile::merge(&fork, &branch, &base), merged);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn any_id_comes_back_as_it_was(id in "(?s).{0,400}") {
            let lock = lock(&[(&id, "1")]);
            assert_eq!(LockFile::parse(lock.to_string().as_bytes()).unwrap(), lock);
        }
    }
}
