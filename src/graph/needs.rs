//! Looking up ids, in `needs` and on the command line.

use std::collections::HashMap;
use std::sync::Arc;

use super::order::TopologicalOrder;
use super::{Graph, Group, GroupIx, Need, cycle};
use crate::model::TaskId;
use crate::workflow::{Diagnostic, Diagnostics, Spanned, nearest};

/// Each near match compares all ids, so a file with more faults than this gets no more of them.
const MAX_SUGGESTIONS: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no task {} `{id}`{}", if id.contains('*') { "matches" } else { "is called" },
    near.as_ref().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default())]
pub struct UnknownTask {
    pub id: String,
    pub near: Option<String>,
}

/// Groups whose `needs` have an error, each with the group that it probably meant or the first of
/// its cycle. Later checks skip these, so that one mistake gives one diagnostic.
#[derive(Default)]
pub struct UnresolvedNeeds(HashMap<GroupIx, GroupIx>);

impl UnresolvedNeeds {
    pub fn covers(&self, group: GroupIx) -> bool {
        self.0.contains_key(&group)
    }

    /// Whether mending the error will probably put these two in order.
    pub fn may_order(&self, a: GroupIx, b: GroupIx) -> bool {
        let root = |group| self.0.get(&group).copied().unwrap_or(group);
        a != b && root(a) == root(b)
    }
}

/// One group's need of another, and the entry of its `needs` that says so.
pub struct Edge {
    pub need: Need,
    pub entry: usize,
}

impl Graph {
    /// The tasks that these ids or wildcards name, each once.
    pub fn select(&self, targets: &[String]) -> Result<Vec<Need>, UnknownTask> {
        let sorted = self.sorted_ids();
        let mut all = Vec::new();
        for target in targets {
            let named = self.named(target, &sorted);
            if named.is_empty() {
                let (id, near) = (target.clone(), self.near(target).map(String::from));
                return Err(UnknownTask { id, near });
            }
            all.extend(named);
        }
        Ok(self.normalize(all))
    }

    /// Looks up every group's needs, and puts the groups in order.
    pub(super) fn link(&mut self, found: &mut Diagnostics) -> UnresolvedNeeds {
        let mut unresolved = UnresolvedNeeds::default();
        let mut ids = self.groups.iter().flat_map(|group| &group.spec.needs);
        let has_wildcard = ids.any(|id| id.contains('*'));
        let sorted = if has_wildcard {
            self.sorted_ids()
        } else {
            Vec::new()
        };
        let edges_of = |group| self.edges(group, &sorted, &mut unresolved, found);
        let mut edges: Vec<_> = self.declared().map(edges_of).collect();
        for cycle in cycle::break_cycles(self, &mut edges, found) {
            unresolved.0.extend(cycle.iter().map(|&it| (it, cycle[0])));
        }
        for (group, edges) in self.declared().zip(edges) {
            let needs = self.normalize(edges.into_iter().map(|edge| edge.need).collect());
            self.group_mut(group).needs = needs;
        }
        self.order = Arc::new(TopologicalOrder::new(self));
        for group in self.declared() {
            let (wave, summarised) = (self.order.wave(group), self.summarised_needs(group));
            let group = self.group_mut(group);
            (group.wave, group.summarised) = (wave, summarised);
        }
        unresolved
    }

    fn edges(
        &self,
        group: GroupIx,
        sorted: &[(&str, Need)],
        unresolved: &mut UnresolvedNeeds,
        found: &mut Diagnostics,
    ) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (entry, id) in self[group].spec.needs.iter().enumerate() {
            let mut named = self.named(id, sorted);
            if id.contains('*') && self.find(id).is_none() {
                named.retain(|&need| {
                    self.group_of(need) != group && !self[self.group_of(need)].final_review
                });
            }
            if named.is_empty() && id.value != "*" {
                let near = (found.len() < MAX_SUGGESTIONS).then(|| self.near(id));
                let near = near.flatten().filter(|it| *it != self[group].id.as_str());
                let meant = near.and_then(|near| self.find(near));
                let meant = meant.map_or(group, |need| self.group_of(need));
                unresolved.0.insert(group, meant);
                found.push(self.unknown_need(id, near));
            }
            edges.extend(named.into_iter().map(|need| Edge { need, entry }));
        }
        edges
    }

    fn unknown_need(&self, id: &Spanned<String>, near: Option<&str>) -> Diagnostic {
        let group = id.split_once(':').and_then(|(group, _)| self.find(group));
        let help = match (group.map(|need| &self[self.group_of(need)]), near) {
            (Some(group), _) if group.placeholder.is_some() => {
                let id = &group.id;
                format!("the items of `{id}` are known only in a run, so need all of `{id}`")
            }
            (_, Some(near)) => format!("did you mean `{near}`?"),
            (Some(Group { id, .. }), None) => {
                format!("`{id}` has no such item; `{id}` alone means all that it has")
            }
            (None, None) => "name a task under `tasks`, or remove this".to_owned(),
        };
        let unknown = UnknownTask {
            id: id.value.clone(),
            near: None,
        };
        Diagnostic::error("unknown-task", unknown.to_string())
            .label(&id.span, "needed here")
            .help(help)
    }

    fn sorted_ids(&self) -> Vec<(&str, Need)> {
        let mut ids = Vec::from_iter(self.ids.iter().map(|(id, &need)| (id.as_str(), need)));
        ids.sort_unstable();
        ids
    }

    /// A wildcard names items only if it has a `:` itself.
    fn named(&self, id: &str, sorted: &[(&str, Need)]) -> Vec<Need> {
        let (None, Some((start, rest))) = (self.find(id), id.split_once('*')) else {
            return self.find(id).into_iter().collect();
        };
        let first = sorted.partition_point(|&(known, _)| known < start);
        let rests = sorted[first..]
            .iter()
            .map_while(|&(known, need)| Some((known.strip_prefix(start)?, need)));
        let is_named = |&(known, need): &(&str, Need)| {
            matches!(need, Need::Task(_)) == id.contains(':') && ends_like(known, rest)
        };
        rests.filter(is_named).map(|(_, need)| need).collect()
    }

    fn near(&self, id: &str) -> Option<&str> {
        let groups = self.groups.iter().map(|group| group.id.as_str());
        let members = self.groups.iter().flat_map(|group| &group.members);
        let members = members.map(|&task| &self[task].id);
        let by_item = members.clone().find(|known| known.item() == Some(id));
        let by_spelling = || nearest(id, groups.chain(members.map(TaskId::as_str)));
        by_item.map(TaskId::as_str).or_else(by_spelling)
    }

    /// Sorts needs, and drops repeats and any task whose whole group is among them.
    fn normalize(&self, mut needs: Vec<Need>) -> Vec<Need> {
        needs.sort_unstable();
        needs.dedup();
        let mut tasks =
            needs.split_off(needs.partition_point(|need| matches!(need, Need::Group(_))));
        let has_group = |task| needs.binary_search(&Need::Group(self.group_of(task)));
        tasks.retain(|&task| has_group(task).is_err());
        needs.append(&mut tasks);
        needs
    }
}

/// Whether `text` matches `*` followed by `pattern`.
fn ends_like(text: &str, pattern: &str) -> bool {
    let mut parts = pattern.split('*');
    let rest = text.strip_suffix(parts.next_back().unwrap_or_default());
    rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
