//! From a workflow to a graph, with every finding on the way.

use std::sync::Arc;

use super::key::WritablePaths;
use super::scope::ProtectedPaths;
use super::{Files, Graph, GraphError, Group, GroupIx, Need};
use crate::workflow::{Diagnostics, OnOverlap, Workflow, to_value};

impl Graph {
    /// `found` is what reading the workflow found. On an error in it or here, the result holds
    /// all findings, warnings included.
    pub fn build(
        workflow: Workflow,
        mut found: Diagnostics,
        files: &dyn Files,
    ) -> Result<Self, GraphError> {
        let mut graph = Self::without_tasks(workflow);
        graph.add_first_tasks(&mut found, files)?;
        let unresolved = graph.link(&mut found);
        let written = WritablePaths::default();
        for group in graph.declared() {
            let misnamed = graph.check_names(group, &unresolved);
            if misnamed.is_empty()
                && let Err(error) = graph.compute_keys(group, &written, files)
            {
                error.add_to(&mut found)?;
            }
            found.extend(misnamed);
        }
        graph.check_needs(&mut found);
        graph.check_branches(&mut found);
        match graph.workflow.on_overlap {
            OnOverlap::Error => graph.check_overlap(&unresolved, &mut found, files)?,
            OnOverlap::Serialize => graph.mark_contended(&graph.tasks().collect::<Vec<_>>()),
        }
        graph.build_warnings = Arc::new(found);
        if graph.build_warnings.has_errors() {
            Err(GraphError::Invalid(graph.warnings(files)?))
        } else {
            Ok(graph)
        }
    }

    fn without_tasks(workflow: Workflow) -> Self {
        let vars = to_value(&workflow.vars);
        let specs = workflow.tasks.iter().chain(&workflow.review).enumerate();
        let groups: Vec<_> = specs
            .map(|(index, spec)| Group {
                id: spec.id.clone(),
                spec: Arc::clone(spec),
                members: Vec::new(),
                needs: Vec::new(),
                wave: 0,
                placeholder: None,
                final_review: index == workflow.tasks.len(),
                vars: if Arc::ptr_eq(&spec.vars, &workflow.vars) {
                    vars.clone()
                } else {
                    to_value(&spec.vars)
                },
                summarised: Vec::new(),
            })
            .collect();
        let ids = groups.iter().zip((0..).map(GroupIx));
        let ids = ids.map(|(group, ix)| (group.id.clone(), Need::Group(ix)));
        Self {
            ids: Arc::new(ids.collect()),
            groups: Arc::new(groups),
            protected: Arc::new(ProtectedPaths::of(&workflow)),
            texts: Default::default(),
            workflow: Arc::new(workflow),
            tasks: Arc::default(),
            order: Arc::default(),
            overlaps: Arc::default(),
            build_warnings: Arc::default(),
        }
    }
}
