//! The trailers that mark fleet's commits, so that a branch says what is on it with no database.

use serde::Deserialize;
use serde::de::value::MapDeserializer;

use super::{Base, Branch, BranchError, Result};
use crate::git::{BranchName, LoggedCommit, MessageFilter};
use crate::model::{CommitId, Digest, Receipt, TaskId};

const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Trailers {
    /// One task's work.
    Task(TaskId, Receipt),
    /// A rebuild, with the results that it retires: those reverted, and those left to the base.
    Rebuild(Vec<(TaskId, Digest)>),
    /// The end of a run: the lock file covers every earlier commit.
    Lock,
}

/// The base and the workflow file that one of fleet's commits was made from.
pub(super) struct Provenance {
    pub base: Base,
    pub file: Option<String>,
}

/// The names and values of a message's `Fleet-` lines.
struct TrailerLines<'a>(Vec<(&'a str, &'a str)>);

impl Branch {
    /// The commits of `tip` that name this workflow in a trailer, less those that `not` has.
    pub(super) fn workflow_commits(
        &self,
        tip: &CommitId,
        not: &[&CommitId],
    ) -> Result<Vec<LoggedCommit>> {
        let line = format!("Fleet-Workflow: {}", self.workflow);
        Ok(self.repo.log(tip, not, MessageFilter::Containing(&line))?)
    }

    pub(super) fn message(
        &self,
        subject: &str,
        ticket: Option<&str>,
        trailers: &Trailers,
    ) -> String {
        let one_line = |text: &str| {
            let words: Vec<_> = text.split_whitespace().collect();
            words.join(" ").replace('\0', "")
        };
        let mut message = format!("{}\n\n", one_line(subject));
        let mut add = |name: &str, value: &str| message.extend([name, ": ", value, "\n"]);
        if let Some(ticket) = ticket {
            add("Ticket", &one_line(ticket));
        }
        add("Fleet-Workflow", self.workflow.as_str());
        if let Some(file) = &self.file {
            add("Fleet-File", &one_line(&file.to_string()));
        }
        match trailers {
            Trailers::Task(task, receipt) => {
                let rest = receipt.fields().skip(1);
                let rest = rest.map(|(name, digest)| format!("{name}={digest}"));
                add("Fleet-Task", task.as_str());
                add("Fleet-Key", &receipt.key.to_string());
                add("Fleet-Receipt", &rest.collect::<Vec<_>>().join(" "));
            }
            Trailers::Rebuild(retired) => {
                add("Fleet-Commit", "rebuild");
                for (task, diff) in retired {
                    add("Fleet-Retires", &format!("{diff} {task}"));
                }
            }
            Trailers::Lock => add("Fleet-Commit", "lock"),
        }
        let Base { commit, branch } = &self.base;
        match branch {
            Some(branch) => add("Fleet-Base", &format!("{commit} {branch}")),
            None => add("Fleet-Base", commit.as_str()),
        }
        add("Fleet-Format", &FORMAT.to_string());
        message
    }

    /// Parses a commit's trailers. `None` if fleet did not make the commit for this workflow.
    pub(super) fn trailers(&self, commit: &LoggedCommit) -> Result<Option<(Trailers, Provenance)>> {
        let lines = TrailerLines::of(&commit.message);
        // A squash holds the trailers of many commits, and is none of them.
        if !lines.all("Workflow").eq([self.workflow.as_str()]) {
            return Ok(None);
        }
        let format = lines.get("Format").and_then(|it| it.parse().ok());
        if format > Some(FORMAT) {
            let (branch, commit) = (self.name.clone(), commit.id.short().into());
            return Err(BranchError::Newer { branch, commit });
        }
        Ok(lines.trailers().zip(lines.provenance()))
    }
}

impl<'a> TrailerLines<'a> {
    fn of(message: &'a str) -> Self {
        let trailer = |line: &'a str| line.strip_prefix("Fleet-")?.split_once(": ");
        Self(message.lines().skip(1).filter_map(trailer).collect())
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |it| it.0 == name).map(|it| it.1)
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.all(name).next()
    }

    fn trailers(&self) -> Option<Trailers> {
        let retired = |line: &str| {
            let (diff, task) = line.split_once(' ')?;
            Some((TaskId::new(task), diff.parse().ok()?))
        };
        Some(match self.get("Commit") {
            Some("lock") => Trailers::Lock,
            Some(_) => Trailers::Rebuild(self.all("Retires").filter_map(retired).collect()),
            None => Trailers::Task(TaskId::new(self.get("Task")?), self.receipt()?),
        })
    }

    fn receipt(&self) -> Option<Receipt> {
        let fields = self
            .get("Receipt")?
            .split(' ')
            .filter_map(|it| it.split_once('='))
            .chain([("key", self.get("Key")?)])
            .map(|(name, digest)| (name, serde_json::Value::from(digest)));
        Receipt::deserialize(MapDeserializer::<_, serde_json::Error>::new(fields)).ok()
    }

    fn provenance(&self) -> Option<Provenance> {
        let mut words = self.get("Base")?.split(' ');
        let base = Base {
            commit: CommitId::new(words.next()?),
            branch: words.next().map(BranchName::new),
        };
        let file = self.get("File").map(String::from);
        Some(Provenance { base, file })
    }
}
