//! The top-level keys that need more than reading: names, the workspace and the budget.

use std::path::PathBuf;

use unicode_normalization::char::is_combining_mark;

use super::keys::{Key, Node, entries, key};
use super::{Loader, canonical};
use crate::model::WorkflowName;
use crate::workflow::branch_name::{BRANCH_RULES, MAX_NAME_BYTES, is_branch};
use crate::workflow::file::{self, File};
use crate::workflow::forms::{Text, TextOr};
use crate::workflow::{Budget, Diagnostic, SetupStep, Workspace};

impl Loader<'_> {
    pub(super) fn name(&mut self, key: Key<Text>) -> WorkflowName {
        if let Some(name) = self.setting(key) {
            if is_branch(&name) && !name.contains('/') {
                return WorkflowName::new(name);
            }
            let error = Diagnostic::error("bad-name", format!("`{name}` cannot name a workflow"));
            let label = "this becomes part of a branch's name";
            let error = error.label(&self.top.field("name"), label);
            self.found.push(error.help(name_help(&name)));
        }
        let stem = self.location.file.file_stem().unwrap_or_default();
        match &*stem.to_string_lossy() {
            "fleet" => WorkflowName::new("work"),
            stem if is_branch(stem) => WorkflowName::new(stem),
            stem => WorkflowName::new(slug(stem)),
        }
    }

    pub(super) fn branch(&mut self, key: Key<Text>) -> Option<String> {
        let branch = self.setting(key)?;
        if is_branch(&branch) {
            return Some(branch);
        }
        let error = Diagnostic::error("bad-name", format!("`{branch}` cannot name a branch"));
        let error = error.label(&self.top.field("branch"), "here");
        self.report(Err(error.help(BRANCH_RULES)))
    }

    pub(super) fn workspace(&mut self, keys: Node<file::Workspace>) -> Workspace {
        let steps = entries(key!(keys, setup));
        Workspace {
            copy: self.patterns(key!(keys, copy)),
            setup: steps.filter_map(|step| self.setup_step(step)).collect(),
            discard: self.patterns(key!(keys, discard)),
            fresh: self.patterns(key!(keys, fresh)),
            root: key!(keys, root).and_then(|root| self.pool_root(root)),
        }
    }

    fn setup_step(&mut self, step: Node<TextOr<file::Setup>>) -> Option<SetupStep> {
        let (run, inputs) = match step.value {
            TextOr::Text(run) => (step.span.with(run), None),
            TextOr::Keys(keys) => {
                let run = step.span.field("run").with(&keys.run);
                (run, key!(step.span.with(keys), inputs))
            }
        };
        let inputs = inputs.map(|list| self.patterns(Some(list)));
        let run = self.command(run)?;
        Some(SetupStep { run, inputs })
    }

    fn pool_root(&mut self, node: Node<Text>) -> Option<PathBuf> {
        let written = PathBuf::from(self.setting(Some(node.clone()))?);
        let folder = match (written.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => canonical(&home.join(rest)),
            _ => canonical(&self.location.root.join(written)),
        };
        if !folder.starts_with(&self.location.root) {
            return Some(folder);
        }
        let label = "tools in them would find the checkout's files above them";
        let error = Diagnostic::error("bad-value", "the worktrees cannot live inside the checkout")
            .label(&node.span, label)
            .help("name a folder outside it, such as `~/worktrees`, or leave `root` out");
        self.report(Err(error))
    }

    pub(super) fn budget(&mut self, file: &File) -> Budget {
        let budget = file.budget.as_ref().map(|keys| keys.0).unwrap_or_default();
        if budget.usd.is_some_and(f64::is_sign_negative) {
            let error = Diagnostic::error("bad-value", "`usd` must be at least 0")
                .label(&self.top.field("budget").field("usd"), "too small")
                .help("raise it, or leave the key out");
            self.found.push(error);
        }
        budget
    }
}

/// A letter or a digit, or an accent or a vowel sign that goes with one.
pub fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || is_combining_mark(c)
}

pub(super) fn name_help(invalid: &str) -> String {
    let valid = slug(invalid);
    format!("use letters, digits, `-` and `_`, as in `{valid}`")
}

/// `text` as a name: its runs of letters and digits, with `-` between them.
fn slug(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(MAX_NAME_BYTES)];
    let words: Vec<_> = text
        .split(|c: char| !is_letter(c))
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "work".to_owned()
    } else {
        words.join("-")
    }
}
