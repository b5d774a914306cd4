//! The top-level keys that need more than reading: names, the workspace and the budget.

use std::path::{Path, PathBuf};

use unicode_normalization::char::is_combining_mark;

use super::{Loader, canonical};
use crate::model::WorkflowName;
use crate::workflow::branch_name::{BRANCH_RULES, MAX_NAME_BYTES, is_branch};
use crate::workflow::file::{self, File};
use crate::workflow::forms::{Text, TextOr};
use crate::workflow::{Budget, Diagnostic, Diagnostics, SetupStep, Span, Workspace};

impl Loader<'_> {
    pub(super) fn name(&mut self, written: Option<&Text>) -> WorkflowName {
        let span = self.top.field("name");
        match self.setting(written, &span) {
            Some(name) if is_branch(&name) && !name.contains('/') => {
                return WorkflowName::new(name);
            }
            Some(name) => self.found.push(
                Diagnostic::error("bad-name", format!("`{name}` cannot name a workflow"))
                    .label(&span, "this becomes part of a branch's name")
                    .help(format!(
                        "use letters, digits, `-` and `_`, as in `{}`",
                        slug(&name)
                    )),
            ),
            None => {}
        }
        match &*self
            .location
            .file
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
        {
            "fleet" => WorkflowName::new("work"),
            stem if is_branch(stem) => WorkflowName::new(stem),
            stem => WorkflowName::new(slug(stem)),
        }
    }

    pub(super) fn branch(&mut self, written: Option<&Text>, name: &WorkflowName) -> String {
        let span = self.top.field("branch");
        match self.setting(written, &span) {
            Some(branch) if is_branch(&branch) => return branch,
            Some(branch) => self.found.push(
                Diagnostic::error("bad-name", format!("`{branch}` cannot name a branch"))
                    .label(&span, "here")
                    .help(BRANCH_RULES),
            ),
            None => {}
        }
        format!("fleet/{name}")
    }

    pub(super) fn workspace(&mut self, keys: &file::Workspace) -> Workspace {
        let span = self.top.field("workspace");
        let (steps, root) = (span.field("setup"), span.field("root"));
        let steps = keys.setup.iter().flat_map(|list| list.at(&steps));
        Workspace {
            copy: self.patterns(keys.copy.as_ref(), &span.field("copy")),
            setup: steps
                .filter_map(|(step, span)| self.setup_step(step, span))
                .collect(),
            discard: self.patterns(keys.discard.as_ref(), &span.field("discard")),
            fresh: self.patterns(keys.fresh.as_ref(), &span.field("fresh")),
            root: self
                .setting(keys.root.as_ref(), &root)
                .and_then(|folder| self.pool_root(&folder, &root)),
        }
    }

    fn setup_step(&mut self, step: &TextOr<file::Setup>, span: Span) -> Option<SetupStep> {
        match step {
            TextOr::Text(run) => Some(SetupStep {
                run: self.command(run, span)?,
                inputs: None,
            }),
            TextOr::Keys(keys) => {
                let inputs = keys
                    .inputs
                    .as_ref()
                    .map(|list| self.patterns(Some(list), &span.field("inputs")));
                Some(SetupStep {
                    run: self.command(&keys.run, span.field("run"))?,
                    inputs,
                })
            }
        }
    }

    fn pool_root(&mut self, written: &str, span: &Span) -> Option<PathBuf> {
        let at_home = Path::new(written)
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir());
        let folder = at_home.map_or_else(
            || self.location.root.join(written),
            |(rest, home)| home.join(rest),
        );
        let folder = canonical(&folder);
        if folder.starts_with(&self.location.root) {
            self.found.push(
                Diagnostic::error("bad-value", "the worktrees cannot live inside the checkout")
                    .label(
                        span,
                        "tools in them would find the checkout's files above them",
                    )
                    .help("name a folder outside it, such as `~/worktrees`, or leave `root` out"),
            );
            return None;
        }
        Some(folder)
    }
}

pub(super) fn budget(file: &File, top: &Span, found: &mut Diagnostics) -> Budget {
    let budget = file.budget.as_ref().map(|keys| keys.0).unwrap_or_default();
    if budget.usd.is_some_and(f64::is_sign_negative) {
        let error = Diagnostic::error("bad-value", "`usd` must be at least 0");
        found.push(
            error
                .label(&top.field("budget").field("usd"), "too small")
                .help("raise it, or leave the key out"),
        );
    }
    budget
}

/// A letter or a digit, or an accent or a vowel sign that goes with one.
pub fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || is_combining_mark(c)
}

/// `text` as a name: its runs of letters and digits, with `-` between them.
pub(super) fn slug(text: &str) -> String {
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
