//! From a task list to tasks that cannot collide.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;

use indexmap::IndexSet;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use super::list::Item;
use super::paths::PathFinder;
use crate::model::RepoPath;
use crate::pattern::{PatternSet, candidates};
use crate::workflow::is_letter;

const WORDS_IN_ID: usize = 4;
const MAX_WORD_IN_ID: usize = 16;
const STOP_WORDS: [&str; 10] = [
    "a", "an", "and", "for", "in", "of", "on", "the", "to", "with",
];

/// A task, which serializes as its entry in the workflow file.
#[derive(Debug, Serialize)]
pub struct Task {
    #[serde(skip)]
    pub id: String,
    /// The task's text names no path, so it owns every file.
    #[serde(skip)]
    pub is_unplaced: bool,
    goal: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    brief: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<String>,
    pub owns: Vec<String>,
    /// The earlier tasks that name one of its paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
}

pub fn tasks(items: &[Item], files: &[RepoPath]) -> Vec<Task> {
    let finder = PathFinder::new(files);
    let named: Vec<_> = (items.iter())
        .map(|item| finder.patterns(&format!("{}\n{}", item.title, item.details)))
        .collect();
    let ids = ids(items);
    let needs = needs(&named);
    let task = |(index, item): (usize, &Item)| Task {
        id: ids[index].clone(),
        is_unplaced: named[index].is_empty(),
        goal: verbatim(&item.title),
        brief: verbatim(&item.details),
        ticket: item.ticket.map(|number| format!("#{number}")),
        owns: match &named[index][..] {
            [] => vec!["**".into()],
            owns => owns.iter().map(|pattern| verbatim(pattern)).collect(),
        },
        needs: needs[index].iter().map(|&need| ids[need].clone()).collect(),
    };
    items.iter().enumerate().map(task).collect()
}

/// Ids come from titles and not from positions, so that reordering a list renames nothing.
fn ids(items: &[Item]) -> Vec<String> {
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let id = |item: &Item| {
        let stem = stem(item);
        let count: &mut usize = repeats.entry(stem.clone()).or_insert(1);
        let mut id = stem.clone();
        while !taken.insert(id.clone()) {
            *count += 1;
            id = format!("{stem}-{count}");
        }
        id
    };
    items.iter().map(id).collect()
}

fn stem(item: &Item) -> String {
    if let Some(number) = item.ticket {
        return format!("issue-{number}");
    }
    let title = item.title.to_lowercase().nfc().collect::<String>();
    let words: Vec<String> = (title.split_whitespace())
        .filter(|word| !STOP_WORDS.contains(word))
        // Only the last component of a path is kept, as it is the most specific.
        .filter_map(|word| word.rsplit('/').find(|name| !name.is_empty()))
        .flat_map(|name| name.split(|c| !is_letter(c)))
        .filter(|word| word.starts_with(char::is_alphanumeric))
        .map(|word| word.chars().take(MAX_WORD_IN_ID).collect())
        .take(WORDS_IN_ID)
        .collect();
    if words.is_empty() {
        "task".into()
    } else {
        words.join("-")
    }
}

/// For each task, the last earlier owner of each overlapping pattern. Older owners are implied.
fn needs(named: &[Vec<String>]) -> Vec<BTreeSet<usize>> {
    let patterns: IndexSet<&String> = named.iter().flatten().collect();
    let sets: Vec<_> = (patterns.iter())
        .map(|pattern| PatternSet::parse([pattern]).unwrap_or_default())
        .collect();
    let mut overlapping: Vec<_> = (0..sets.len()).map(|own| BTreeSet::from([own])).collect();
    candidates(&sets, &sets, |left, right| {
        for (&a, &b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            if a != b && !matches!(sets[a].overlap(&sets[b], &PatternSet::default()), Ok(None)) {
                overlapping[a].insert(b);
            }
        }
        ControlFlow::Continue(())
    });
    let mut last_owner = vec![None; sets.len()];
    let needs = |(task, owns): (usize, &Vec<String>)| {
        let owned = || owns.iter().filter_map(|it| patterns.get_index_of(it));
        let contested = owned().flat_map(|pattern| &overlapping[pattern]);
        let needs = contested.filter_map(|&it| last_owner[it]).collect();
        owned().for_each(|pattern| last_owner[pattern] = Some(task));
        needs
    };
    named.iter().enumerate().map(needs).collect()
}

/// The template that renders as `text`.
fn verbatim(text: &str) -> String {
    if !["{{", "{%", "{#"].iter().any(|tag| text.contains(tag)) {
        return text.into();
    }
    let text = text.replace("endraw", "end{% endraw %}{% raw %}raw");
    format!("{{% raw %}}{text}{{% endraw %}}")
}
