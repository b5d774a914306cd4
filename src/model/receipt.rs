//! The digests by which a finished task is known to be up to date.

use serde::{Deserialize, Serialize};

use super::Digest;

/// The proof that a task is finished: digests only, so it can be shared in a lock file or a trailer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    /// What the task was asked to do.
    pub key: Digest,
    /// Its `verify` commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Digest>,
    /// The files that it reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Digest>,
    /// The results of the tasks that it needs. While this digest holds, `consumed` is not compared: a
    /// clone without those tasks' summaries could not work it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Digest>,
    /// What it used of the tasks that it needs: their diffs, and the part of their answers that
    /// reached its brief or command.
    #[serde(rename = "took", skip_serializing_if = "Option::is_none")]
    pub consumed: Option<Digest>,
    /// Its changes.
    #[serde(rename = "made", skip_serializing_if = "Option::is_none")]
    pub diff: Option<Digest>,
    /// Its answer, or `None` when it was skipped.
    #[serde(rename = "said", skip_serializing_if = "Option::is_none")]
    pub answer: Option<Digest>,
}

impl Receipt {
    pub fn new(key: Digest) -> Self {
        Self {
            key,
            checks: None,
            inputs: None,
            needs: None,
            consumed: None,
            diff: None,
            answer: None,
        }
    }

    /// The digests that it has, under the names that they are stored by.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Digest)> + use<> {
        let Self {
            key,
            checks,
            inputs,
            needs,
            consumed,
            diff,
            answer,
        } = *self;
        let names = ["key", "checks", "inputs", "needs", "took", "made", "said"];
        let digests = [Some(key), checks, inputs, needs, consumed, diff, answer];
        names
            .into_iter()
            .zip(digests)
            .filter_map(|(name, digest)| Some((name, digest?)))
    }

    /// Whether both are of the same result, whichever tree their inputs were last looked at in.
    pub fn same_result(&self, other: &Self) -> bool {
        *self
            == Self {
                inputs: self.inputs,
                ..*other
            }
    }
}
