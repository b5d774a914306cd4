//! Which of an attempt's tasks its agent has finished. A batch has one answer, and each of its items
//! is judged by itself.

use super::{Attempt, Emptiness, Member};
use crate::agent::AnswerMarkers;
use crate::git::Change;
use crate::model::{Answer, Failure, FailureKind, Masker, RepoPath, WorkPurpose};
use crate::workflow::{Executor, Program, Protocol};

/// How much of an agent's last message goes into an error.
const QUOTED_CHARS: usize = 600;

impl Attempt {
    /// Whether the reason after `BLOCKED:` is about some items of a batch, and spares the others.
    pub(super) fn blocks_only_some(&self, reason: &str) -> bool {
        let named = self.members.iter().filter(|it| it.is_named_in(reason));
        self.is_agents_batch() && (1..self.members.len()).contains(&named.count())
    }

    fn is_agents_batch(&self) -> bool {
        self.spec.batch.is_some() && matches!(self.spec.executor, Executor::Agent(_))
    }

    /// A model that is asked only for an answer, and gives none, was cut off or refused a tool.
    fn lacks_answer(&self, answer: &Answer) -> bool {
        let Executor::Agent(agent) = &self.spec.executor else {
            return false;
        };
        let is_plain = matches!(
            agent.program,
            Program::Command {
                protocol: Protocol::Text,
                ..
            }
        );
        let is_asked = self.purpose == WorkPurpose::Work && !self.spec.is_writer();
        is_asked && !is_plain && answer.summary.is_empty()
    }

    /// For each member, why it is not finished, if it is not.
    pub(super) fn shortfalls(
        &self,
        changes: &[Change],
        answer: &Answer,
        masker: &Masker,
    ) -> Vec<Option<Failure>> {
        if self.lacks_answer(answer) {
            let silence = Failure::new(FailureKind::Output, "the agent ended without an answer");
            return vec![Some(silence); self.members.len()];
        }
        let may_be_blocked = self.is_agents_batch() && self.purpose == WorkPurpose::Work;
        let blocked = may_be_blocked.then(|| AnswerMarkers::read(&answer.summary).blocked);
        let (blocked, is_batch) = (blocked.flatten(), self.members.len() > 1);
        let changed = || changes.iter().map(|change| &change.path);
        let is_document = |path| self.members.iter().any(|it| it.save.as_ref() == Some(path));
        let is_untouched = changed().all(is_document);

        let shortfall = |member: &Member| {
            if let Some(reason) = blocked.as_ref().filter(|it| member.is_named_in(it)) {
                return Some(Failure::new(FailureKind::Blocked, reason));
            }
            // A batch's change to a shared file does not show which items it is for.
            let needs_own_change = is_batch && !member.scope.owns().is_empty();
            let is_proof = |path: &RepoPath| {
                member.scope.allows(path)
                    && member.save.as_ref() != Some(path)
                    && !(needs_own_change && member.scope.is_shared(path))
            };
            let is_excused = (answer.no_change.as_ref())
                .is_some_and(|reason| is_untouched || member.is_named_in(reason));
            let is_finished =
                self.emptiness == Emptiness::Allowed || is_excused || changed().any(is_proof);
            (!is_finished).then(|| unchanged(answer, masker))
        };
        self.members.iter().map(shortfall).collect()
    }
}

impl Member {
    /// Whether `text` has its item as a whole word or path.
    fn is_named_in(&self, text: &str) -> bool {
        let is_part = |it: char| it.is_alphanumeric() || matches!(it, '_' | '-' | '/');
        let item = self.line.task.item().unwrap_or(self.line.task.as_str());
        text.match_indices(item).any(|(at, _)| {
            let (before, after) = (&text[..at], &text[at + item.len()..]);
            let after = after.strip_prefix('.').unwrap_or(after);
            !before.ends_with(is_part) && !after.starts_with(is_part)
        })
    }
}

fn unchanged(answer: &Answer, masker: &Masker) -> Failure {
    // Masked first, since a secret that is cut would no longer be recognised.
    let summary = masker.mask(&answer.summary);
    let skipped = summary.chars().count().saturating_sub(QUOTED_CHARS);
    let last_words = match summary.chars().skip(skipped).collect::<String>() {
        words if words.is_empty() => "It said nothing.".into(),
        words => format!(
            "Its last message: {}{words}",
            if skipped > 0 { "…" } else { "" }
        ),
    };
    let message = format!("changed nothing, and gave no reason after `NO-CHANGE:`. {last_words}");
    Failure::new(FailureKind::Scope, message)
}
