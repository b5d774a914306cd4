//! What decides whether work is fit to be verified: its scope, its secrets, its output, and whether
//! there is any.

use std::collections::BTreeSet;

use super::Result;
use super::attempt::AttemptHandler;
use super::saved_work::owner_of;
use crate::agent::{self, AnswerMarkers};
use crate::git::{Change, TreeEntry};
use crate::job::{JobError, JobProgress};
use crate::model::{Answer, Failure, FailureKind, RepoPath, WorkPurpose, listing};
use crate::run::{AttemptTask, JobUpdate};
use crate::workflow::{Executor, Program, Protocol};
use crate::worktree::Capture;

/// Where tools keep what they make, in every project alike.
const BUILD_FOLDERS: [&str; 6] = [
    "node_modules",
    "__pycache__",
    "target",
    ".venv",
    ".pytest_cache",
    ".mypy_cache",
];

/// How much of an agent's last message goes into an error.
const QUOTED_CHARS: usize = 600;

fn out_of_scope(message: String) -> Result<()> {
    Err(JobError::failed(FailureKind::Scope, message))
}

impl AttemptHandler {
    pub fn check_scope(&self, capture: &Capture, changes: &[Change]) -> Result<()> {
        if !capture.nested.is_empty() {
            let nested = listing(&capture.nested);
            return out_of_scope(format!(
                "a nested git repository cannot land: {nested}; remove its `.git`, or undo the changes inside it"
            ));
        }
        let (members, mut outside) = (&self.rules.members, Vec::new());
        for Change { path, .. } in changes {
            outside.extend(
                owner_of(&self.handler.project, members, path)?
                    .is_none()
                    .then_some(path),
            );
        }
        if outside.is_empty() {
            return self.check_secrets(changes);
        }
        let owned: Vec<&str> = members.iter().flat_map(|it| it.scope.patterns()).collect();
        let rule = match owned[..] {
            [] => "it owns no files, so it may change none".into(),
            _ => format!("it owns only {}", listing(&owned)),
        };
        let mut folders = outside.iter().flat_map(|path| path.folders());
        let folder = folders.find_map(|folder| owned.iter().find(|it| it.as_bytes() == folder));
        let hint = folder.map(|name| format!("; to own a new folder, write `{name}/`"));
        out_of_scope(format!(
            "changed {}, outside its scope: {rule}{}",
            listing(&outside),
            hint.unwrap_or_default()
        ))
    }

    /// A secret that a file held before is not the task's doing.
    pub fn check_secrets(&self, changes: &[Change]) -> Result<()> {
        let (repo, masker) = (&self.handler.project.repo, &self.handler.project.masker);
        let secrets_in = |side: &Option<TreeEntry>| -> Result<Vec<&str>> {
            match side
                .as_ref()
                .filter(|entry| entry.is_blob() && !masker.is_empty())
            {
                Some(entry) => Ok(masker.leaked(&repo.read_blob(&entry.id)?)),
                None => Ok(Vec::new()),
            }
        };
        for Change { path, old, new } in changes {
            for name in secrets_in(new)?
                .into_iter()
                .chain(masker.leaked(path.as_bytes()))
            {
                if !secrets_in(old)?.contains(&name) {
                    return out_of_scope(format!(
                        "`{path}` holds the value of the secret `{name}`; take it out"
                    ));
                }
            }
        }
        Ok(())
    }

    /// New files of the task's own that git ignores would pass its checks and then not land. One that
    /// it owns by name fails it. Any other may be a build product, and is only reported.
    pub fn check_ignored(&self, ignored: &[RepoPath]) -> Result<()> {
        let explain = |files: &[&RepoPath]| {
            let files = listing(files);
            format!(
                "{files} would not land, being ignored by git; change .gitignore, or write somewhere else"
            )
        };
        let is_product = |path: &RepoPath| {
            BUILD_FOLDERS
                .iter()
                .any(|name| path.as_path().iter().any(|part| part == *name))
        };
        for AttemptTask { scope, .. } in &self.rules.members {
            let literals: BTreeSet<RepoPath> = scope.owns.literals().collect();
            let owned = ignored.iter().filter(|path| scope.owns.matches(path));
            let (named, mut others): (Vec<_>, Vec<_>) =
                owned.partition(|it| literals.contains(*it));
            others.retain(|path| !is_product(path));
            if !named.is_empty() {
                return out_of_scope(explain(&named));
            } else if !others.is_empty() {
                self.handler
                    .update(JobUpdate::Progress(JobProgress::Warning(explain(&others))));
            }
        }
        Ok(())
    }

    /// Reads the structured result that the task asks for into `answer`.
    pub fn read_output(&self, answer: &mut Answer) -> Result<()> {
        let wrong = |problem: String| JobError::failed(FailureKind::Output, problem);
        if self.rules.is_final_review {
            let verdict = agent::verdict(&answer.summary).map_err(wrong)?;
            answer.output = serde_json::to_value(verdict).ok();
        } else if let Some(schema) = &self.rules.spec.output {
            let output = agent::structured(&answer.summary).map_err(wrong)?;
            let misfit = |problem| {
                wrong(format!(
                    "the result does not fit the `output` schema: {problem}"
                ))
            };
            schema.check(&output).map_err(misfit)?;
            answer.output = Some(output);
        }
        Ok(())
    }

    /// For each member, why it is not finished, if it is not. A batch has one answer, and each of its
    /// items is judged by itself.
    pub fn shortfalls(&self, changes: &[Change], answer: &Answer) -> Vec<Option<Failure>> {
        let (rules, members) = (&self.rules, &self.rules.members);
        if self.lacks_answer(answer) {
            let silence = Failure::new(FailureKind::Output, "the agent ended without an answer");
            return vec![Some(silence); members.len()];
        }
        let may_be_blocked = rules.spec.is_agents_batch() && rules.purpose == WorkPurpose::Work;
        let blocked = may_be_blocked
            .then(|| AnswerMarkers::read(&answer.summary).blocked)
            .flatten();
        let changed = || changes.iter().map(|change| &change.path);
        let is_document = |path| {
            members
                .iter()
                .any(|it| it.scope.save.as_ref() == Some(path))
        };
        let is_untouched = changed().all(is_document);

        let shortfall = |AttemptTask {
                             work_ref, scope, ..
                         }: &AttemptTask| {
            if let Some(reason) = blocked.as_ref().filter(|it| work_ref.task.is_named_in(it)) {
                return Some(Failure::new(FailureKind::Blocked, reason));
            }
            // A batch's change to a shared file does not show which items it is for.
            let needs_own_change = members.len() > 1 && !scope.owns.is_empty();
            let is_proof = |path: &RepoPath| {
                scope.covers(path)
                    && scope.save.as_ref() != Some(path)
                    && !(needs_own_change && scope.is_shared(path))
            };
            let is_excused = answer
                .no_change
                .as_ref()
                .is_some_and(|reason| is_untouched || work_ref.task.is_named_in(reason));
            (rules.must_change && !is_excused && !changed().any(is_proof))
                .then(|| self.unchanged(answer))
        };
        members.iter().map(shortfall).collect()
    }

    /// A model that is asked only for an answer, and gives none, was cut off or refused a tool.
    fn lacks_answer(&self, answer: &Answer) -> bool {
        let Executor::Agent(agent) = &self.rules.spec.executor else {
            return false;
        };
        let is_plain = matches!(
            agent.program,
            Program::Command {
                protocol: Protocol::Text,
                ..
            }
        );
        let is_asked = self.rules.purpose == WorkPurpose::Work && !self.rules.spec.is_writer();
        is_asked && !is_plain && answer.summary.is_empty()
    }

    fn unchanged(&self, answer: &Answer) -> Failure {
        // Masked first, since a secret that is cut would no longer be recognised.
        let summary = self.handler.project.masker.mask(&answer.summary);
        let skipped = summary.chars().count().saturating_sub(QUOTED_CHARS);
        let last_words = match summary.chars().skip(skipped).collect::<String>() {
            words if words.is_empty() => "It said nothing.".into(),
            words if skipped > 0 => format!("Its last message: …{words}"),
            words => format!("Its last message: {words}"),
        };
        let message =
            format!("changed nothing, and gave no reason after `NO-CHANGE:`. {last_words}");
        Failure::new(FailureKind::Scope, message)
    }
}
