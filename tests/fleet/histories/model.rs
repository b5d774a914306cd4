//! What a workflow asks for and what may be charged for it, worked out without fleet.

use std::collections::{BTreeMap, BTreeSet};

/// Each task, after those that it needs.
pub const TASKS: [(&str, &[&str]); 12] = [
    ("source", &[]),
    ("reviewed", &["source"]),
    ("report", &["reviewed"]),
    ("notes", &["report"]),
    ("approved", &[]),
    ("switched", &[]),
    ("list", &[]),
    ("each", &["list"]),
    ("index", &["each"]),
    ("gated", &["list"]),
    ("left", &[]),
    ("right", &[]),
];
pub const READERS: [&str; 2] = ["report", "list"];
/// Each adds its name to `shared.txt`.
pub const SHARERS: [&str; 2] = ["left", "right"];

#[derive(Default)]
pub struct Model {
    /// What each task is told to write.
    pub versions: BTreeMap<&'static str, u32>,
    /// Changes a task's brief, and not what comes of it.
    pub wordings: BTreeMap<&'static str, u32>,
    pub check: u32,
    pub input: u32,
    pub is_dropped: bool,
    pub is_switched_off: bool,
    /// The tasks that have been given a reason to run since the last complete run.
    pub owed: BTreeSet<&'static str>,
}

impl Model {
    pub fn workflow(&self) -> String {
        let brief = |task: &str, script: &str| {
            let (version, wording) = (self.version(task), self.wordings.get(task).unwrap_or(&0));
            let guard = format!("test ! -e $PROBE/trouble.{task} || . $PROBE/trouble.{task}");
            format!(
                "brief: {:?}",
                format!("do: {guard}; v={version}; {script} # {wording}")
            )
        };
        let mut tasks = vec![
            format!(
                "source: {{ owns: source.txt, inputs: input.txt, {} }}",
                brief("source", "echo $v $(cat input.txt) > source.txt")
            ),
            format!(
                "reviewed: {{ owns: reviewed.txt, needs: source, verify: test -s reviewed.txt -a {}, review: {{ agent: approver, rounds: 1 }}, {} }}",
                self.check,
                brief("reviewed", "echo $v $(cat source.txt) > reviewed.txt")
            ),
            format!(
                "report: {{ needs: reviewed, {} }}",
                brief("report", "echo $v $(cat reviewed.txt)")
            ),
            format!(
                "notes: {{ owns: notes.txt, needs: report, {} }}",
                brief("notes", "echo $v {{ needs.report.summary }} > notes.txt")
            ),
            format!(
                "switched: {{ owns: switched.txt, when: vars.enabled, {} }}",
                brief("switched", "echo $v > switched.txt")
            ),
            format!(
                "list: {{ output: {{ type: array }}, {} }}",
                brief("list", "echo \"[9, $v]\"")
            ),
            format!(
                "each: {{ owns: 'each/{{{{ item }}}}', needs: list, for_each: {{ from: needs.list.output }}, {} }}",
                brief("each", "mkdir -p each; echo $v > each/{{ item }}")
            ),
            format!(
                "index: {{ owns: index.txt, needs: each, {} }}",
                brief(
                    "index",
                    "echo $v {{ needs.each | map(attribute='item') | sort | join(' ') }} > index.txt"
                )
            ),
            format!(
                "gated: {{ owns: gated.txt, needs: list, when: 1 not in needs.list.output, {} }}",
                brief("gated", "echo $v > gated.txt")
            ),
        ];
        for task in SHARERS {
            let add = format!("grep -qs {task} shared.txt || echo {task} >> shared.txt");
            tasks.push(format!(
                "{task}: {{ owns: {task}.txt, shares: shared.txt, {} }}",
                brief(task, &format!("echo $v > {task}.txt; {add}"))
            ));
        }
        if !self.is_dropped {
            tasks.push(format!(
                "approved: {{ owns: approved.txt, approve: true, {} }}",
                brief("approved", "echo $v > approved.txt")
            ));
        }
        format!(
            r#"vars: {{ enabled: {} }}
agents:
  general-purpose: {{ command: [stub] }}
  approver: {{ command: [sh, -c, 'cat >/dev/null; ! grep -q spoilt reviewed.txt && ok=true; printf "$0" ${{ok-false}}', '{{"spec": true, "quality": %s}}'], readonly: true }}
gate: "! cat *.txt | grep spoilt"
defaults: {{ retries: 0 }}
tasks:
  {}
"#,
            !self.is_switched_off,
            tasks.join("\n  ")
        )
    }

    fn version(&self, task: &str) -> u32 {
        self.versions.get(task).copied().unwrap_or(0)
    }

    /// The files that running everything from nothing would give.
    pub fn files(&self) -> BTreeMap<String, String> {
        let version = |task| self.version(task).to_string();
        let source = format!("{} {}", version("source"), self.input);
        let reviewed = format!("{} {source}", version("reviewed"));
        let notes = format!("{} {} {reviewed}", version("notes"), version("report"));
        let mut files = BTreeMap::from([
            ("source.txt".into(), source),
            ("reviewed.txt".into(), reviewed),
            ("notes.txt".into(), notes),
            (
                "index.txt".into(),
                format!("{} {} 9", version("index"), version("list")),
            ),
            ("each/9".into(), version("each")),
            (format!("each/{}", version("list")), version("each")),
        ]);
        for task in ["approved", "switched", "gated", "left", "right"] {
            files.insert(format!("{task}.txt"), version(task));
        }
        for path in self.unwanted_files() {
            files.remove(path);
        }
        files
    }

    /// The files of tasks that are not to run, which only a merge can have left.
    pub fn unwanted_files(&self) -> impl Iterator<Item = &'static str> {
        let files = [
            self.is_dropped.then_some("approved.txt"),
            self.is_switched_off.then_some("switched.txt"),
            (self.version("list") == 1).then_some("gated.txt"),
        ];
        files.into_iter().flatten()
    }

    pub fn may_run(&self, task: &str) -> bool {
        let is_sharer_owed = SHARERS.iter().any(|it| self.owed.contains(it));
        self.owed.contains(task)
            || (SHARERS.contains(&task) && is_sharer_owed)
            || needs(task).iter().any(|need| self.may_run(need))
    }
}

fn needs(task: &str) -> &'static [&'static str] {
    TASKS.iter().find(|(id, _)| *id == task).unwrap().1
}
