//! A real repository, the model of it, and what must hold between the two.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::model::{Model, READERS, SHARERS, TASKS};
use super::{Edit, Step, Way};
use crate::harness::{Project, Ran};

pub struct World {
    project: Project,
    model: Model,
    /// A file for each commit that a person has made and not thrown away.
    peoples_files: BTreeSet<String>,
    /// Unmerged results are kept twice, and only the loss of both is a reason to pay again.
    is_branch_lost: bool,
    is_database_lost: bool,
    /// A reader's answer is in the database alone.
    are_answers_lost: bool,
    transcript: Vec<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let model = Model {
            owed: TASKS.map(|(id, _)| id).into(),
            ..Model::default()
        };
        let project = Project::new(&model.workflow());
        project.write("input.txt", "0\n").commit("Add the input");
        Self {
            project,
            model,
            peoples_files: BTreeSet::new(),
            is_branch_lost: false,
            is_database_lost: false,
            are_answers_lost: false,
            transcript: vec![format!("seed {seed}")],
        }
    }

    pub fn take(&mut self, step: Step) {
        self.transcript.push(format!("== {step:?}"));
        match step {
            Step::Edit(edit) => self.edit(edit),
            Step::CommitToBase => {
                let file = self.new_file();
                self.project.write(&file, "mine\n").commit("Add my file");
            }
            Step::CommitToBranch => self.commit_to_branch(),
            Step::ChangeInput => {
                self.model.input += 1;
                self.model.owed.insert("source");
                self.project
                    .write("input.txt", format!("{}\n", self.model.input))
                    .commit("Change the input");
            }
            Step::Apply => self.finish(""),
            Step::ApplyWithoutApproving => drop(self.apply("")),
            Step::Fail(task) => self.apply_with_trouble(task, "exit 1"),
            Step::Spoil(task) => self.spoil(task),
            Step::Kill(task) => self.apply_with_trouble(task, "kill -9 $(cat $PROBE/pid); exit 1"),
            Step::Force(task) if self.has(task) => {
                self.model.owed.insert(group_of(task));
                self.finish(&format!("--force {task}"));
            }
            Step::Target(task) if self.has(task) => drop(self.apply(task)),
            Step::Revert(task) if self.has(task) => self.revert(task),
            Step::Force(_) | Step::Target(_) | Step::Revert(_) => {}
            Step::Merge {
                way,
                deletes_branch,
            } => self.merge(way, deletes_branch),
            Step::DeleteBranch => self.delete_branch(),
            Step::DeleteDatabase => {
                self.project.sh("rm -f .git/fleet/*.db*");
                self.note_database_lost();
            }
            Step::CloneAfresh => self.clone_afresh(),
        }
        if self.is_branch_lost && self.is_database_lost {
            self.model.owed.extend(TASKS.map(|(id, _)| id));
        }
    }

    fn has(&self, task: &str) -> bool {
        task != "approved" || !self.model.is_dropped
    }

    fn edit(&mut self, edit: Edit) {
        let model = &mut self.model;
        match edit {
            Edit::Result(task, version) => {
                model.versions.insert(task, version);
                model.owed.insert(task);
            }
            Edit::Wording(task) => {
                *model.wordings.entry(task).or_default() += 1;
                model.owed.insert(task);
            }
            Edit::Check => model.check += 1,
            Edit::DropOrAdd => {
                model.is_dropped ^= true;
                model.owed.insert("approved");
            }
            Edit::Switch => {
                model.is_switched_off ^= true;
                model.owed.insert("switched");
            }
        }
        self.project.workflow(&model.workflow());
    }

    fn fleet(&mut self, arguments: &str) -> Ran {
        let script = format!("echo $$ > $PROBE/pid; exec \"$0\" {arguments}");
        let ran =
            Ran::of(
                self.project
                    .command("sh")
                    .args(["-c", &script, env!("CARGO_BIN_EXE_fleet")]),
            );
        self.transcript
            .push(format!("$ fleet {arguments}\n{}{}", ran.stdout, ran.stderr));
        ran
    }

    /// One task at a time, so that no other is being launched when fleet is killed.
    fn apply_with_trouble(&mut self, task: &str, script: &str) {
        let file = self.project.sandbox.join(format!("probe/trouble.{task}"));
        fs::write(&file, script).unwrap();
        self.apply("-j 1");
        fs::remove_file(file).unwrap();
    }

    fn spoil(&mut self, task: &'static str) {
        self.model.owed.insert(task);
        let file = self.project.sandbox.join(format!("probe/trouble.{task}"));
        fs::write(&file, format!("echo spoilt > {task}.txt; exit")).unwrap();
        let ran = self.apply(&format!("--force {task}"));
        fs::remove_file(file).unwrap();
        assert_ne!(ran.code, Some(0));
        assert_eq!(self.project.git("log -Sspoilt --branches -- *.txt"), "");
        if task == "reviewed" {
            self.fleet("reject reviewed Again").exits(0);
        }
    }

    /// Applies once, and holds what is launched against the plan and the model.
    fn apply(&mut self, arguments: &str) -> Ran {
        let plan = self
            .project
            .fleet(&format!("plan --json {arguments}"))
            .exits(0)
            .json();
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let tasks = plan["tasks"].as_array().unwrap().iter();
        let actions: BTreeMap<_, _> = tasks
            .map(|task| (text(&task["id"]), text(&task["action"])))
            .collect();
        let ran = self.fleet(&format!("apply --yes {arguments}"));
        assert!(matches!(ran.code, None | Some(0 | 1 | 3)), "apply refused");

        let launches = self.project.launches();
        let launched: Vec<&str> = launches.split_whitespace().collect();
        for same in launched.chunk_by(PartialEq::eq) {
            let lost_races = ran.stdout.matches(&format!("requeued {}", same[0])).count();
            assert!(
                lost_races <= 1 && same.len() <= 1 + lost_races,
                "launched twice: {launches}"
            );
        }
        for task in &launched {
            let group = group_of(task);
            let action = actions
                .get(*task)
                .or(actions.get(group))
                .map(String::as_str);
            let may_lose_race = action == Some("restore") && SHARERS.contains(task);
            assert!(
                matches!(action, Some("run" | "resume" | "redo" | "maybe")) || may_lose_race,
                "`{task}` ran, and the plan said {action:?}"
            );
            let is_for_its_answer = self.are_answers_lost && READERS.contains(&group);
            assert!(
                self.model.may_run(group) || is_for_its_answer,
                "`{task}` was paid for twice"
            );
        }
        // What `each` and `gated` come to is not known until `list` has run.
        for (task, action) in actions
            .iter()
            .filter(|(task, _)| !["each", "gated"].contains(&task.as_str()))
        {
            let is_due = ran.code == Some(0) && matches!(action.as_str(), "run" | "redo");
            assert!(
                !is_due || launched.contains(&task.as_str()),
                "`{task}` was to {action}, and did not"
            );
        }
        ran
    }

    /// Applies until all is done, and holds the result against the model.
    fn finish(&mut self, arguments: &str) {
        let mut ran = self.apply(arguments);
        if ran.code == Some(3) {
            self.fleet("approve approved").exits(0);
            ran = self.apply("");
        }
        ran.exits(0);
        self.model.owed.clear();
        self.is_branch_lost = false;
        self.check_files();
        self.check_nothing_to_do();
    }

    fn check_files(&self) {
        let in_base = self.files_of("main");
        let is_live = self
            .project
            .fleet("diff")
            .exits(0)
            .stdout
            .contains("diff --git");
        let files = if is_live {
            self.files_of("fleet/work")
        } else {
            in_base.clone()
        };
        for (path, content) in self.model.files() {
            assert_eq!(files.get(&path), Some(&content), "{path}");
        }
        let holder = if is_live { "fleet/work" } else { "main" };
        let lines = self
            .project
            .sh(&format!("git show {holder}:shared.txt | sort"));
        assert_eq!(lines, SHARERS.join("\n"));
        for path in self.model.unwanted_files() {
            assert_eq!(files.get(path), in_base.get(path), "{path}");
        }
        for path in &self.peoples_files {
            assert!(
                files.contains_key(path),
                "a person's commit of {path} was lost"
            );
        }
    }

    fn check_nothing_to_do(&mut self) {
        let refs = self.project.git("for-each-ref");
        self.fleet("apply --yes").exits(0).says("Nothing to do");
        assert_eq!(self.project.launches(), "");
        assert_eq!(self.project.git("for-each-ref"), refs);
    }

    /// Each file's last line.
    fn files_of(&self, revision: &str) -> BTreeMap<String, String> {
        let lines = self.project.git(&format!("grep . {revision}"));
        let file = |line: &str| {
            let (path, content) = line.split_once(':')?.1.split_once(':')?;
            Some((path.into(), content.into()))
        };
        lines.lines().filter_map(file).collect()
    }

    fn revert(&mut self, task: &'static str) {
        let ran = self.fleet(&format!("revert {task}"));
        if ran.code == Some(0) {
            self.model.owed.insert(group_of(task));
        } else if ran.code == Some(3) {
            ran.says("later commits changed: `shared.txt`");
        } else {
            ran.exits(2).says("no unmerged work");
        }
    }

    fn new_file(&mut self) -> String {
        let file = format!("person-{}.txt", self.transcript.len());
        self.peoples_files.insert(file.clone());
        file
    }

    fn succeeds(&self, script: &str) -> bool {
        Ran::of(self.project.command("sh").args(["-ec", script])).code == Some(0)
    }

    /// Makes a local branch of a pushed one, as checking it out would.
    fn has_branch(&self) -> bool {
        self.succeeds("git rev-parse --verify refs/heads/fleet/work || git branch fleet/work origin/fleet/work")
    }

    fn commit_to_branch(&mut self) {
        if self.has_branch() {
            let file = self.new_file();
            self.project.sh(&format!(
                "git worktree add -q ../side fleet/work; cd ../side; echo mine > {file}; git add {file}
                 git commit -qm 'Add my file'; git worktree remove ."
            ));
        }
    }

    fn merge(&mut self, way: Way, deletes_branch: bool) {
        if !self.has_branch() {
            return;
        }
        self.project
            .sh("git diff --quiet || git commit -qam 'Edit the workflow'");
        let had_work = self.project.fleet("plan --check").code != Some(0);
        let is_merged = match way {
            Way::Fleet => self.merge_with_fleet(""),
            Way::FleetChosen(task) => self.has(task) && self.merge_with_fleet(task),
            // With git, a branch that is behind its base may conflict, and is then left unmerged.
            Way::Merge => self.succeeds("git merge --no-edit fleet/work || { git merge --abort; false; }"),
            Way::Squash => self.succeeds(
                "git merge --squash fleet/work || { git reset --hard; false; }; git commit --allow-empty -m Squash",
            ),
            Way::Rebase => self.succeeds(
                "git checkout --detach fleet/work; git rebase --force-rebase main || { git rebase --abort; git checkout main; false; }
                 git checkout -B main",
            ),
        };
        self.transcript.push(format!("merged: {is_merged}"));
        if is_merged && deletes_branch && !matches!(way, Way::FleetChosen(_)) {
            self.project.git("branch -D fleet/work");
        }
        if !had_work {
            self.fleet("plan --check").exits(0);
        }
    }

    fn merge_with_fleet(&mut self, targets: &str) -> bool {
        let ran = self.fleet(&format!("merge --yes {targets}"));
        let is_merged = ran.code == Some(0);
        if ran.code == Some(3) {
            ran.says("builds on other changes");
        } else if !is_merged {
            ran.exits(2).says("not finished");
        }
        assert_eq!(self.project.git("status --porcelain"), "");
        is_merged
    }

    fn delete_branch(&mut self) {
        self.project.sh("git update-ref -d refs/heads/fleet/work; git update-ref -d refs/remotes/origin/fleet/work");
        let in_base = self.files_of("main");
        self.peoples_files.retain(|file| in_base.contains_key(file));
        self.is_branch_lost = true;
    }

    fn note_database_lost(&mut self) {
        self.is_database_lost = true;
        self.are_answers_lost = true;
    }

    fn clone_afresh(&mut self) {
        self.has_branch();
        let clone = format!("clone-{}", self.transcript.len());
        self.project.sh(&format!(
            "git diff --quiet || git commit -qam 'Edit the workflow'; git clone -q . ../{clone}"
        ));
        self.project = self.project.at(self.project.sandbox.join(clone));
        self.note_database_lost();
    }
}

fn group_of(task: &str) -> &str {
    task.split(':').next().unwrap()
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let graph = self
                .project
                .git("log --graph --format='%h%d %s' --branches --remotes");
            eprintln!("{}\n{graph}\n", self.transcript.join("\n"));
        }
    }
}
