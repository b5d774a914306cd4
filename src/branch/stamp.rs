//! The trailers that mark fleet's commits, so that a branch says what is on it with no database.

use serde::Deserialize;
use serde::de::value::MapDeserializer;

use super::{Base, Branch, BranchError, Result};
use crate::git::{BranchName, LoggedCommit};
use crate::model::{CommitId, Digest, Receipt, TaskId};

const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Stamp {
    /// One task's work.
    Task(TaskId, Receipt),
    /// From here on these results are off the branch, or are the base's to account for.
    Rebuild(Vec<(TaskId, Digest)>),
    /// The lock file now covers all that came before.
    Lock,
}

impl Branch {
    /// What every commit of this workflow's has in its message.
    pub(super) fn mark(&self) -> String {
        format!("Fleet-Workflow: {}", self.workflow)
    }

    pub(super) fn message(&self, subject: &str, ticket: Option<&str>, stamp: &Stamp) -> String {
        let one_line = |text: &str| {
            text.split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .replace('\0', "")
        };
        let mut message = format!("{}\n\n", one_line(subject));
        let mut add = |name: &str, value: &str| message.extend([name, ": ", value, "\n"]);
        if let Some(ticket) = ticket {
            add("Ticket", &one_line(ticket));
        }
        add("Fleet-Workflow", self.workflow.as_str());
        match stamp {
            Stamp::Task(task, receipt) => {
                let rest = receipt
                    .fields()
                    .skip(1)
                    .map(|(name, digest)| format!("{name}={digest}"));
                add("Fleet-Task", task.as_str());
                add("Fleet-Key", &receipt.key.to_string());
                add("Fleet-Receipt", &rest.collect::<Vec<_>>().join(" "));
            }
            Stamp::Rebuild(retired) => {
                add("Fleet-Commit", "rebuild");
                for (task, made) in retired {
                    add("Fleet-Retires", &format!("{made} {task}"));
                }
            }
            Stamp::Lock => add("Fleet-Commit", "lock"),
        }
        let Base { commit, branch } = &self.base;
        let base = branch
            .as_ref()
            .map_or_else(|| commit.to_string(), |branch| format!("{commit} {branch}"));
        add("Fleet-Base", &base);
        add("Fleet-Format", &FORMAT.to_string());
        message
    }

    /// What a commit is and which base it was made on, or `None` for anyone else's commit.
    pub(super) fn stamp(&self, commit: &LoggedCommit) -> Result<Option<(Stamp, Base)>> {
        let trailers: Vec<(&str, &str)> = (commit.message.lines().skip(1))
            .filter_map(|line| line.strip_prefix("Fleet-")?.split_once(": "))
            .collect();
        let all = |name: &'static str| {
            trailers
                .iter()
                .filter(move |it| it.0 == name)
                .map(|it| it.1)
        };
        // A squash holds the trailers of many commits, and is none of them.
        if !all("Workflow").eq([self.workflow.as_str()]) {
            return Ok(None);
        }
        if all("Format").any(|format| format.parse().is_ok_and(|format: u32| format > FORMAT)) {
            let (branch, commit) = (self.name.clone(), commit.id.short().into());
            return Err(BranchError::Newer { branch, commit });
        }
        let read = || {
            let stamp = match all("Commit").next() {
                Some("lock") => Stamp::Lock,
                Some(_) => {
                    let retired = all("Retires").filter_map(|line| {
                        let (made, task) = line.split_once(' ')?;
                        Some((TaskId::new(task), made.parse().ok()?))
                    });
                    Stamp::Rebuild(retired.collect())
                }
                None => {
                    let rest = all("Receipt")
                        .next()?
                        .split(' ')
                        .filter_map(|field| field.split_once('='));
                    let fields = rest
                        .chain([("key", all("Key").next()?)])
                        .map(|(name, digest)| (name, serde_json::Value::from(digest)));
                    let receipt =
                        Receipt::deserialize(MapDeserializer::<_, serde_json::Error>::new(fields));
                    Stamp::Task(TaskId::new(all("Task").next()?), receipt.ok()?)
                }
            };
            let mut base = all("Base").next()?.split(' ');
            let commit = CommitId::new(base.next()?);
            Some((
                stamp,
                Base {
                    commit,
                    branch: base.next().map(BranchName::new),
                },
            ))
        };
        Ok(read())
    }
}
