//! Plans for small workflows, from facts that are written out. No git is involved.

use std::collections::BTreeMap;
use std::fs;

use super::{
    Action, DependencyResults, Facts, GitResult, Plan, PlanQuery, PlanRequest, Planner, Reason,
};
use crate::graph::{Graph, TextSource};
use crate::model::{
    Answer, CapturedWork, CommitId, Digest, Receipt, Stage, StateKind, TaskId, TaskProgress,
    TaskRecord, Transition,
};

const CHAIN: &str = "tasks:
  a: { brief: A, owns: a, verify: check }
  b: { needs: a, brief: B, owns: b }
  c: { brief: C, owns: c }";

fn graph(yaml: &str) -> Graph {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("fleet.yaml"), yaml).unwrap();
    Graph::of_folder(folder.path()).unwrap()
}

fn commit() -> CommitId {
    CommitId::new("0".repeat(40))
}

/// The facts after a run that landed every task of `yaml`.
fn after_a_run(yaml: &str) -> Facts {
    let (graph, mut facts, mut dependencies) =
        (graph(yaml), Facts::default(), DependencyResults::default());
    for task in graph.tasks() {
        let (node, needs) = (
            &graph[task],
            dependencies.needs_digest(&graph, &facts, graph[task].group),
        );
        let consumed = dependencies.consumed(&graph, &needs, task).unwrap();
        let receipt = Receipt {
            checks: node.checks,
            needs: needs.digest,
            consumed,
            ..Receipt::new(node.key)
        };
        let changes = Digest::of(node.id.as_str());
        let progress = TaskProgress {
            key_text: node.key_text.clone(),
            needs: needs.by_need.clone(),
            answer: Some(Answer::default()),
            work: Some(CapturedWork {
                start: commit(),
                commit: commit(),
                files: Vec::new(),
                changes,
            }),
            ..TaskProgress::new(1, receipt)
        };
        let record = facts.records.entry(node.id.clone()).or_default();
        record.transition(Transition::Open(Box::new(progress)));
        record.transition(Transition::Finish(Some(commit())));
        facts.note_landed(&node.id, Some(changes));
        dependencies.add(&graph, &facts, task, StateKind::Done);
    }
    facts
}

/// `[targets, force, keep]`, each a list of names with spaces between them.
fn plan_with(yaml: &str, facts: &Facts, selection: [&str; 3]) -> Plan {
    let [targets, force, keep] =
        selection.map(|it| Vec::from_iter(it.split_whitespace().map(String::from)));
    let graph = graph(yaml);
    let request = PlanRequest::new(&graph, &targets, &force, &keep).unwrap();
    Planner::new(&graph, request)
        .advance(facts)
        .ok()
        .expect("planning needs no query")
}

fn plan(yaml: &str, facts: &Facts) -> Plan {
    plan_with(yaml, facts, [""; 3])
}

/// As in `a=Run b=Keep`.
fn actions(plan: &Plan) -> String {
    let mut pairs = Vec::from_iter(
        plan.tasks
            .iter()
            .map(|it| format!("{}={:?}", it.id, it.decision.action)),
    );
    pairs.sort();
    pairs.join(" ")
}

fn reasons<'a>(plan: &'a Plan, id: &str) -> &'a [Reason] {
    &plan
        .tasks
        .iter()
        .find(|it| it.id.as_str() == id)
        .unwrap()
        .decision
        .reasons
}

fn removed(plan: &Plan) -> Vec<&str> {
    plan.removed.iter().map(TaskId::as_str).collect()
}

fn record<'a>(facts: &'a mut Facts, id: &str) -> &'a mut TaskRecord {
    facts.records.entry(TaskId::new(id)).or_default()
}

#[test]
fn all_is_run_once_and_then_kept() {
    assert_eq!(
        actions(&plan(CHAIN, &Facts::default())),
        "a=Run b=Run c=Run"
    );
    let again = plan(CHAIN, &after_a_run(CHAIN));
    assert_eq!(actions(&again), "a=Keep b=Keep c=Keep");
    assert!(!again.has_work());
}

#[test]
fn a_new_brief_redoes_its_task_and_takes_its_dependents_off_the_branch() {
    let plan = plan(
        &CHAIN.replace("brief: A", "brief: Other"),
        &after_a_run(CHAIN),
    );
    assert_eq!(actions(&plan), "a=Redo b=Maybe c=Keep");
    assert_eq!(removed(&plan), ["a", "b"]);
    let (before, after) = plan.tasks[0].decision.request_change().unwrap();
    assert!(before.contains("  A\n") && after.contains("  Other\n"));
}

#[test]
fn a_new_check_is_tried_on_the_work_that_is_there() {
    let plan = plan(&CHAIN.replace("check", "other"), &after_a_run(CHAIN));
    assert_eq!(actions(&plan), "a=Recheck b=Maybe c=Keep");
    assert_eq!(removed(&plan), [""; 0]);
}

#[test]
fn a_need_that_came_out_different_is_named() {
    let mut facts = after_a_run(CHAIN);
    let other = Some(Digest::of("other"));
    record(&mut facts, "a")
        .finished
        .as_mut()
        .unwrap()
        .receipt
        .diff = other;
    facts.note_landed(&TaskId::new("a"), other);
    let plan = plan(CHAIN, &facts);
    assert_eq!(actions(&plan), "a=Keep b=Redo c=Keep");
    assert_eq!(
        reasons(&plan, "b"),
        [Reason::NeedsChanged(vec!["a".into()])]
    );
}

#[test]
fn stale_inputs_redo_their_reader() {
    let mut facts = after_a_run(CHAIN);
    facts
        .stale_inputs
        .insert(TaskId::new("c"), vec!["spec.md".into()]);
    let plan = plan(CHAIN, &facts);
    assert_eq!(actions(&plan), "a=Keep b=Keep c=Redo");
    assert_eq!(Reason::changed_inputs(reasons(&plan, "c")), ["spec.md"]);
}

#[test]
fn a_result_that_left_the_branch_is_restored_and_a_task_that_left_the_file_is_dropped() {
    let mut facts = after_a_run(CHAIN);
    facts.note_taken_off(&TaskId::new("b"));
    let plan = plan(CHAIN.rsplit_once('\n').unwrap().0, &facts);
    assert_eq!(actions(&plan), "a=Keep b=Restore c=Drop");
    assert_eq!(removed(&plan), ["c"]);
}

#[test]
fn targets_bring_their_needs_and_force_and_keep_overrule_the_facts() {
    assert_eq!(
        actions(&plan_with(CHAIN, &Facts::default(), ["b", "", ""])),
        "a=Run b=Run"
    );
    let (edited, facts) = (
        CHAIN.replace("brief: A", "brief: Other"),
        after_a_run(CHAIN),
    );
    assert_eq!(
        actions(&plan_with(&edited, &facts, ["", "c", "a"])),
        "a=Keep b=Keep c=Redo"
    );
}

#[test]
fn unfinished_work_is_resumed_only_while_it_is_what_is_asked() {
    let (graph, mut facts) = (graph(CHAIN), Facts::default());
    let key = graph[graph.task_named(&TaskId::new("c")).unwrap()].key;
    let progress = TaskProgress {
        next: Stage::Check,
        ..TaskProgress::new(1, Receipt::new(key))
    };
    let c = record(&mut facts, "c");
    c.transition(Transition::Open(Box::new(progress)));
    c.transition(Transition::Interrupt);
    c.history.started = Some(jiff::Timestamp::UNIX_EPOCH);
    assert_eq!(actions(&plan(CHAIN, &facts)), "a=Run b=Run c=Resume");
    assert_eq!(
        actions(&plan(&CHAIN.replace("brief: C", "brief: D"), &facts)),
        "a=Run b=Run c=Run"
    );
}

#[test]
fn git_alone_tells_a_clone_what_is_finished() {
    let git_result = |(id, record): (TaskId, TaskRecord)| {
        (
            id,
            GitResult {
                receipt: record.finished.unwrap().receipt,
                commit: Some(commit()),
                in_lock_file: true,
            },
        )
    };
    let in_git = after_a_run(CHAIN)
        .records
        .into_iter()
        .map(git_result)
        .collect();
    let facts = Facts::reconcile(BTreeMap::new(), &in_git, BTreeMap::new(), |_| None);
    assert_eq!(actions(&plan(CHAIN, &facts)), "a=Keep b=Keep c=Keep");
}

#[test]
fn planning_asks_for_a_diff_that_it_needs_and_goes_on_with_the_answer() {
    let yaml = "tasks:
  a: { brief: A, owns: a }
  b: { needs: a, when: \"'TODO' in needs.a.diff\", brief: B }";
    let facts = after_a_run(yaml.rsplit_once('\n').unwrap().0);
    for (diff, action) in [("+TODO", Action::Run), ("+done", Action::Keep)] {
        let graph = graph(yaml);
        let mut planner = Planner::new(&graph, PlanRequest::default());
        let Err(PlanQuery::Texts(missing)) = planner.advance(&facts) else {
            panic!("the diff is not asked for");
        };
        let source = TextSource::Diff {
            start: commit(),
            commit: commit(),
        };
        assert_eq!(Vec::from_iter(missing.0), std::slice::from_ref(&source));
        graph.supply(source, Some(diff.into()));
        assert_eq!(
            planner.advance(&facts).ok().unwrap().tasks[1]
                .decision
                .action,
            action
        );
    }
}
