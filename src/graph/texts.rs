//! The texts that templates read from the repository: files of the base, and diffs.
//!
//! Rendering does no I/O. A function that needs a text which has not been supplied returns
//! [`MissingTexts`], and its caller loads those and calls it again.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Files, FilesError, Graph};
use crate::model::{CommitId, RepoPath};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TextSource {
    File(RepoPath),
    /// A task's changes.
    Diff {
        start: CommitId,
        commit: CommitId,
    },
    /// All that the result branch has changed, at this tip.
    BranchDiff(CommitId),
}

#[derive(Debug, Clone, PartialEq)]
pub struct MissingTexts(pub BTreeSet<TextSource>);

#[derive(Clone, Default)]
pub(super) struct Texts {
    /// Shared by all clones of a graph, since commits never change. `None` is a file that the base lacks.
    supplied: Arc<Mutex<HashMap<TextSource, Option<Arc<str>>>>>,
    /// What the present call of [`Graph::with_texts`] has asked for and not found.
    missing: Arc<Mutex<BTreeSet<TextSource>>>,
}

impl Texts {
    /// A missing text reads as empty, so that one rendering finds all the texts that it lacks.
    pub fn get(&self, source: &TextSource) -> Option<Arc<str>> {
        let supplied = self.supplied.lock().get(source).cloned();
        supplied.unwrap_or_else(|| {
            self.missing.lock().insert(source.clone());
            Some(Arc::default())
        })
    }
}

impl Graph {
    pub fn supply(&self, source: TextSource, text: Option<String>) {
        let text = text.map(Arc::from);
        self.texts.supplied.lock().insert(source, text);
    }

    pub fn supplied_text(&self, source: &TextSource) -> Result<Arc<str>, MissingTexts> {
        self.with_texts(|graph| graph.texts.get(source).unwrap_or_default())
    }

    /// Gives what `render` gives, unless that rests on a text which has not been supplied.
    pub(super) fn with_texts<T>(&self, render: impl FnOnce(&Self) -> T) -> Result<T, MissingTexts> {
        let mut graph = self.clone();
        graph.texts.missing = Arc::default();
        let rendered = render(&graph);
        let missing = mem::take(&mut *graph.texts.missing.lock());
        if !missing.is_empty() {
            return Err(MissingTexts(missing));
        }
        Ok(rendered)
    }

    /// For templates that see no results, and so can lack only files.
    pub(super) fn with_files<T>(
        &self,
        files: &dyn Files,
        mut render: impl FnMut(&Self) -> T,
    ) -> Result<T, FilesError> {
        loop {
            let sources = match self.with_texts(&mut render) {
                Ok(rendered) => return Ok(rendered),
                Err(MissingTexts(sources)) => sources,
            };
            for source in sources {
                let TextSource::File(path) = &source else {
                    unreachable!("only a result has a diff");
                };
                let text = files.text(path)?;
                self.supply(source, text);
            }
        }
    }
}
