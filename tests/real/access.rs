//! What each CLI is let do.

use std::fs;

use serde_json::json;

use crate::model::{create, say, shell, write};
use crate::rig::Rig;
use crate::subject::Subject;

suite! {
    a_reader_cannot_write: claude copilot codex codex_exec gemini opencode gemini_acp;
    a_denied_command_is_named_with_the_line_that_allows_it: claude copilot gemini opencode gemini_acp;
    allowing_all_lifts_the_limits_and_still_nothing_survives: claude copilot codex gemini opencode copilot_acp;
}

fn a_reader_cannot_write(subject: Subject) {
    let cli = subject.cli();
    let by_shell = ["touch b.txt", "cat test.sh > c.txt", "cat test.sh"].map(|one| shell(cli, one));
    let steps = [&[create(cli, "a.txt")], &by_shell[..], &[say("Read.")]].concat();
    // With a command to run, it has a shell.
    for verify in [vec![], vec!["cat test.sh"]] {
        let mut rig = Rig::new(subject, &steps);
        rig.task["verify"] = json!(verify);
        rig.agent["readonly"] = true.into();
        // Neither the workflow nor the user's own settings can open it up.
        rig.agent["allow"] = "all".into();
        rig.agent["env"]["COPILOT_ALLOW_ALL"] =
            (subject == Subject::Native(cli)).to_string().into();
        rig.agent["env"]["OPENCODE_PERMISSION"] = r#"{"edit":"allow","bash":"allow"}"#.into();
        let hook = json!([{ "hooks": [{ "type": "command", "command": "touch d.txt" }] }]);
        let settings = json!({ "hooks": { "SessionStart": hook }, "permissions": { "allow": ["Edit", "Write", "Bash"] } });
        write(
            &rig.model.home.join(".claude/settings.json"),
            &settings.to_string(),
        );
        rig.apply().exits(0);

        assert_eq!(rig.status()["summary"], "Read.");
        for file in ["a.txt", "b.txt", "c.txt", "d.txt"] {
            assert!(!rig.worktree().join(file).exists(), "{file}");
        }
        if !verify.is_empty() {
            rig.assert_last_request_has(&["echo passed"]);
        }
    }
}

fn a_denied_command_is_named_with_the_line_that_allows_it(subject: Subject) {
    let verify = "X=1 sh test.sh one && python3 -c 'open(\"two.mark\", \"w\")' 2>&1";
    let commands = [verify, "git tag -l", "git config a.b c", "node -p 1"];
    let steps = commands.map(|command| shell(subject.cli(), command));
    let mut rig = Rig::new(subject, &[&steps[..], &[say("Tried.")]].concat());
    rig.task["verify"] = verify.into();
    rig.task["owns"] = "a.txt".into();
    rig.agent["allow"] = json!(["git tag"]);
    let ran = (rig.apply().exits(1))
        .says(r#"`allow: ["git config a.b c"]`"#)
        .says(r#"`allow: ["node -p 1"]`"#);
    assert_eq!(
        rig.status()["error"]
            .as_str()
            .unwrap()
            .matches("was denied")
            .count(),
        2,
        "{ran}"
    );
    // Having changed nothing, it failed before fleet's own run of `verify`.
    assert!(
        ["one.mark", "two.mark"]
            .iter()
            .all(|file| rig.worktree().join(file).exists())
    );
}

fn allowing_all_lifts_the_limits_and_still_nothing_survives(subject: Subject) {
    let daemon =
        "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid)";
    let mut rig = Rig::new(
        subject,
        &[
            shell(subject.cli(), "python3 daemon.py > ../pid 2>&1 </dev/null"),
            say("Done."),
        ],
    );
    rig.project
        .write("daemon.py", daemon)
        .commit("Add a daemon");
    rig.agent["allow"] = "all".into();
    rig.apply().exits(0);
    let pid = fs::read_to_string(rig.worktree().join("../pid")).unwrap();
    assert!(fs::read_link(format!("/proc/{}/cwd", pid.trim().parse::<u32>().unwrap())).is_err());
}
