//! What decides whether work is good: its scope, its output and its commands.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use super::context::JobContext;
use super::{Attempt, JobError, JobEvent, Member};
use crate::agent;
use crate::git::{Change, TreeEntry};
use crate::model::{Answer, CheckResult, FailureKind, RepoPath, Step, listing};
use crate::worktree::{Capture, IgnoredFiles, Worktree};

impl JobContext<'_> {
    pub fn check_scope(
        &self,
        members: &[Member],
        capture: &Capture,
        changes: &[Change],
    ) -> Result<(), JobError> {
        let out_of_scope = |message: String| Err(JobError::failed(FailureKind::Scope, message));
        if !capture.nested.is_empty() {
            return out_of_scope(format!(
                "a nested git repository cannot land: {}; remove its `.git`, or undo the changes inside it",
                listing(&capture.nested)
            ));
        }
        let is_stray =
            |change: &&Change| !members.iter().any(|member| member.may_change(&change.path));
        let strays: Vec<&RepoPath> = changes
            .iter()
            .filter(is_stray)
            .map(|change| &change.path)
            .collect();
        if !strays.is_empty() {
            let owned: Vec<String> = members
                .iter()
                .flat_map(|member| member.scope.patterns())
                .collect();
            let rule = match owned[..] {
                [] => "it owns no files, so it may change none".into(),
                _ => format!("it owns only {}", listing(&owned)),
            };
            let names_a_folder = |pattern: &&String| {
                strays
                    .iter()
                    .any(|path| path.folders().any(|up| up == pattern.as_bytes()))
            };
            let hint = owned
                .iter()
                .find(names_a_folder)
                .map(|name| format!("; to own a new folder, write `{name}/`"));
            return out_of_scope(format!(
                "changed {}, outside its scope: {rule}{}",
                listing(&strays),
                hint.unwrap_or_default()
            ));
        }
        self.check_secrets(changes)
    }

    /// A secret that a file held before is not the task's doing.
    pub fn check_secrets(&self, changes: &[Change]) -> Result<(), JobError> {
        let masker = self.settings.log.masker();
        if masker.is_empty() {
            return Ok(());
        }
        let secrets_in = |side: &Option<TreeEntry>| -> Result<Vec<&str>, JobError> {
            match side.as_ref().filter(|entry| entry.is_blob()) {
                Some(entry) => Ok(masker.leaked(&self.resources.repo.read_blob(&entry.id)?)),
                None => Ok(Vec::new()),
            }
        };
        for change in changes {
            for name in secrets_in(&change.new)?
                .into_iter()
                .chain(masker.leaked(change.path.as_bytes()))
            {
                if !secrets_in(&change.old)?.contains(&name) {
                    let message = format!(
                        "`{}` holds the value of the secret `{name}`; take it out",
                        change.path
                    );
                    return Err(JobError::failed(FailureKind::Scope, message));
                }
            }
        }
        Ok(())
    }

    /// New files of the task's own that git ignores would pass its checks and then not land. One that
    /// it owns by name fails it. Any other may be a build product, and is only reported.
    pub fn check_ignored(
        &self,
        attempt: &Attempt,
        worktree: &Worktree,
        before: &[IgnoredFiles],
    ) -> Result<(), JobError> {
        for (member, before) in attempt.members.iter().zip(before) {
            let owns = member.scope.owns();
            let ignored = worktree.ignored_files(owns)?;
            let named: BTreeSet<RepoPath> = owns.literals().collect();
            let (certain, possible): (Vec<_>, Vec<_>) = ignored
                .written_since(before)
                .partition(|path| named.contains(*path));
            let explain = |files: &[&RepoPath]| {
                format!(
                    "{} would not land, being ignored by git; change .gitignore, or write somewhere else",
                    listing(files)
                )
            };
            if !certain.is_empty() {
                return Err(JobError::failed(FailureKind::Scope, explain(&certain)));
            }
            let is_product = |path: &RepoPath| {
                path.as_path()
                    .iter()
                    .any(|part| BUILD_FOLDERS.iter().any(|name| part == *name))
            };
            let sources: Vec<_> = possible
                .into_iter()
                .filter(|path| !is_product(path))
                .collect();
            if !sources.is_empty() {
                self.emit(JobEvent::Warning(explain(&sources)));
            }
        }
        Ok(())
    }

    pub async fn verify(
        &mut self,
        kind: FailureKind,
        commands: &[String],
        dir: &Path,
    ) -> Result<(), JobError> {
        let (step, name) = if kind == FailureKind::Gate {
            (Step::Gate, "gate")
        } else {
            (Step::Verify, "verify")
        };
        let deadline = self.deadline();
        for command in commands {
            self.emit(JobEvent::Step(step));
            let started = Instant::now();
            let ran = self.shell(kind, command, dir, deadline).await;
            if !matches!(ran, Err(JobError::Stopped)) {
                let millis = started.elapsed().as_millis() as u64;
                self.emit(JobEvent::Checked(CheckResult {
                    command: command.clone(),
                    passed: ran.is_ok(),
                    millis,
                }));
            }
            ran.map_err(|job_error| job_error.about(name))?;
        }
        Ok(())
    }

    /// Like [`Self::verify`], and the tree must be the same afterwards, or it is not the one checked.
    pub async fn verify_in(
        &mut self,
        worktree: &mut Worktree,
        kind: FailureKind,
        commands: &[String],
    ) -> Result<(), JobError> {
        if commands.is_empty() {
            return Ok(());
        }
        let dir = self.working_folder(worktree.path())?;
        worktree.begin_checks()?;
        let verified = self.verify(kind, commands, &dir).await;
        let mut changes = worktree.undo_checks()?;
        verified?;
        changes.retain(|change| change.old.is_some());
        if changes.is_empty() {
            return Ok(());
        }
        let files = listing(changes.iter().map(|change| &change.path));
        let message = format!(
            "the checks changed tracked files: {files}; a check must leave the work as it is, so make those changes part of the work"
        );
        Err(JobError::failed(kind, message))
    }
}

/// Where tools keep what they make, in every project alike.
const BUILD_FOLDERS: [&str; 6] = [
    "node_modules",
    "__pycache__",
    "target",
    ".venv",
    ".pytest_cache",
    ".mypy_cache",
];

/// Reads the structured result that the task asks for into `answer`.
pub(super) fn check_output(attempt: &Attempt, answer: &mut Answer) -> Result<(), JobError> {
    let wrong = |problem: String| JobError::failed(FailureKind::Output, problem);
    if attempt.is_final_review {
        let verdict = agent::verdict(&answer.summary).map_err(wrong)?;
        answer.output = serde_json::to_value(verdict).ok();
    } else if let Some(schema) = &attempt.spec.output {
        let output = agent::structured(&answer.summary).map_err(wrong)?;
        schema.check(&output).map_err(|problem| {
            wrong(format!(
                "the result does not fit the `output` schema: {problem}"
            ))
        })?;
        answer.output = Some(output);
    }
    Ok(())
}
