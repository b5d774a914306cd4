//! What a task's own `branch` and a shared checkout rule out.

use std::collections::BTreeMap;

use super::{Graph, GroupIx, TaskIx};
use crate::workflow::{BRANCH_RULES, Diagnostic, Diagnostics, Isolation, Span, is_branch};

impl Graph {
    /// Finds needs for work that the task could never see.
    pub(super) fn check_needs(&self, found: &mut Diagnostics) {
        // For each group: itself if it is a writer, or else a writer that it comes after.
        let mut writers: Vec<Option<GroupIx>> = vec![None; self.groups.len()];
        for ix in self.groups() {
            let group = &self[ix];
            let mut needed = self.needed_groups(ix);
            let earlier = needed.clone().find_map(|need| writers[need.index()]);
            writers[ix.index()] = group.spec.is_writer().then_some(ix).or(earlier);
            if let (Isolation::Shared, Some(writer)) = (group.spec.isolation, earlier) {
                let (id, writer) = (&group.id, &self[writer]);
                let message = format!(
                    "`{id}` runs in your checkout, where it would not see the work of `{}`",
                    writer.id
                );
                let help = format!("set `isolation: worktree` on `{id}`, or let it need no writer");
                let error = Diagnostic::error("shared-needs-writer", message)
                    .label(&group.spec.span, "has `isolation: shared`")
                    .label(&writer.spec.span, "it comes after this writer");
                found.push(error.help(help));
            }
            if group.spec.is_writer() {
                found.extend(needed.find_map(|need| self.across_branches(ix, need)));
            }
        }
    }

    fn across_branches(&self, writer: GroupIx, need: GroupIx) -> Option<Diagnostic> {
        let (writer, need) = (&self[writer].spec, &self[need].spec);
        let branch = writer.branch.as_ref().or(need.branch.as_ref());
        let span = branch.filter(|_| need.is_writer())?.span();
        let (id, need) = (&writer.id, &need.id);
        let message = format!("`{id}` needs `{need}`, but their work goes to different branches");
        let note = "this branch starts from the base, and holds one task's work";
        let error = Diagnostic::error("branch-needs-writer", message)
            .label(&writer.span, format!("would not see the work of `{need}`"))
            .label(span, note);
        Some(error.help("remove the need or the `branch`, or make the two one task"))
    }

    /// Each task's own branch starts from the base, so nothing else can land there.
    pub(super) fn check_branches(&self, found: &mut Diagnostics) {
        let mut taken = BTreeMap::from([(self.workflow.branch.as_str(), None)]);
        for group in self.groups() {
            let Some(template) = &self[group].spec.branch else {
                continue;
            };
            let members = self[group].members.iter();
            let mut named = members.filter_map(|&task| Some((task, self[task].branch.as_deref()?)));
            found.extend(named.find_map(|(task, branch)| {
                let fault = self.branch_fault(task, branch, template.span(), &taken);
                taken.insert(branch, Some(task));
                fault
            }));
        }
    }

    fn branch_fault(
        &self,
        task: TaskIx,
        branch: &str,
        span: &Span,
        taken: &BTreeMap<&str, Option<TaskIx>>,
    ) -> Option<Diagnostic> {
        let error = |code, fault: &str| {
            let message = format!("the branch of `{}`, {branch:?}, {fault}", self[task].id);
            Diagnostic::error(code, message).label(span, "named here")
        };
        if !is_branch(branch) {
            return Some(error("bad-branch", "is not a name that git takes").help(BRANCH_RULES));
        }
        if self.workflow.base.as_deref() == Some(branch) {
            return Some(error("branch-taken", "is the base").help("name a new branch"));
        }
        // Git keeps branches as files, so `a` and `a/b` cannot both exist.
        let folder = format!("{branch}/");
        let next = taken.range(folder.as_str()..).next();
        let below = next.filter(|(name, _)| name.starts_with(&folder));
        let folders = branch.match_indices('/').map(|(slash, _)| &branch[..slash]);
        let mut above = folders.chain([branch]);
        let (name, holder) = above.find_map(|name| taken.get_key_value(name)).or(below)?;
        let whose = holder.map_or("the workflow".to_owned(), |holder| {
            format!("`{}`", self[holder].id)
        });
        let fault = if *name == branch {
            format!("is also the branch of {whose}")
        } else {
            format!("cannot exist beside {name:?}, the branch of {whose}")
        };
        let help = "give each task a branch of its own; in a group, put `{{ item }}` in the name";
        Some(error("branch-taken", &fault).help(help))
    }
}
