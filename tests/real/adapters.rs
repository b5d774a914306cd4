//! What every CLI must do when fleet drives it.

use std::fs;
use std::time::Duration;

use fleet::agent::{Ending, Markers};
use fleet::process::Control;
use fleet::workflow::{Allow, Cli};
use serde_json::json;

use crate::model::{create, fail, hang, say, shell, write};
use crate::world::Subject::{self, Acp, Native};
use crate::world::{BRIEF, World};

/// Makes a module for each function, with a test for each of the named subjects.
macro_rules! suite {
    ($($behaviour:ident: $($subject:ident)+;)+) => {
        $(mod $behaviour {
            $(#[test]
            fn $subject() {
                super::$behaviour(crate::world::Subject::named(stringify!($subject)));
            })+
        })+
    };
}

suite! {
    edits_checks_and_goes_on_in_the_same_conversation:
        claude copilot codex codex_exec gemini opencode copilot_acp gemini_acp;
    a_lost_session_starts_over_with_the_whole_brief:
        claude copilot codex codex_exec gemini opencode copilot_acp;
    a_reader_cannot_write: claude copilot codex codex_exec gemini opencode gemini_acp;
    runs_only_what_is_allowed: claude copilot gemini opencode gemini_acp;
    allowing_all_lifts_the_limits: claude copilot codex gemini opencode copilot_acp;
    works_in_a_subfolder_and_edits_above_it: claude copilot codex gemini opencode;
    is_steered: claude copilot codex codex_exec gemini opencode copilot_acp gemini_acp;
    a_stopped_turn_is_paid_for_once_and_can_go_on:
        claude copilot codex codex_exec gemini opencode copilot_acp;
    silence_gets_a_nudge: claude copilot codex gemini opencode;
    limits_end_the_call_at_their_first_sign: claude copilot codex codex_exec gemini opencode;
    a_lost_login_is_known: copilot_acp gemini_acp;
    having_no_credentials_is_a_lost_login: claude codex codex_exec gemini gemini_acp;
    a_passing_server_error_fails_nothing: claude copilot codex gemini opencode;
    nothing_that_its_tools_start_survives: claude copilot codex gemini opencode;
    takes_a_profile_and_refuses_an_unknown_one: claude copilot codex opencode;
    its_spans_join_the_trace: claude codex codex_exec;
    its_question_tool_gives_a_question: claude;
}

fn assert_paid_for(world: &World, answers: u64) {
    let spent = world.spent;
    assert_eq!(
        (spent.input_tokens, spent.output_tokens),
        (Some(1000 * answers), Some(50 * answers))
    );
    let reports_dollars = fleet::agent::reports_dollars(&world.agent, None);
    let micro_dollars = spent.usd.map(|usd| (usd * 1e6).round() as u64);
    assert_eq!(micro_dollars, reports_dollars.then_some(3210 * answers));
}

fn edits_checks_and_goes_on_in_the_same_conversation(subject: Subject) {
    let cli = subject.cli();
    let mut world = World::new(subject, |root| {
        let mut edit = create(cli, &root.join("a.txt"));
        edit["say"] = "I will edit.".into();
        let second = create(cli, &root.join("b.txt"));
        vec![
            edit,
            shell(cli, "sh test.sh"),
            say("Added a rate limit: 429."),
            second,
            say("Mended."),
        ]
    });
    world.agent.role = Some("You are a zookeeper.".into());
    world.set_env("CLAUDECODE", "1");
    world.record("edit");
    let reply = world.call(None);
    assert_eq!(
        (reply.end, &*reply.message),
        (Ending::Answered, "Added a rate limit: 429.")
    );
    assert_eq!(reply.denied, [""; 0]);
    assert_eq!(
        fs::read_to_string(world.root.join("a.txt")).unwrap(),
        "hello\n"
    );
    assert!(world.has("tested") && world.last_request().contains("You are a zookeeper."));
    assert_paid_for(&world, 3);

    world.brief = "This is not sent again.".into();
    let reply = world.call(Some("The check failed."));
    assert_eq!((reply.end, &*reply.message), (Ending::Answered, "Mended."));
    let request = world.last_request();
    assert!(request.contains(BRIEF) && request.contains("The check failed.") && world.has("b.txt"));
    assert!(!request.contains(&world.brief));
    assert_paid_for(&world, 5);
    assert_eq!(world.untracked(), "a.txt\nb.txt\ntest.sh\ntested\n");
    let codex_settings = fs::read_to_string(world.home.join(".codex/config.toml")).unwrap();
    assert!(!codex_settings.contains("trust"), "{codex_settings}");
}

fn a_lost_session_starts_over_with_the_whole_brief(subject: Subject) {
    let mut world = World::new(subject, |_| vec![say("Done.")]);
    world.call(None);
    let session = world.session.as_mut().unwrap();
    let last = session.id.len() - 6;
    session.id.replace_range(last.., "abcdef");
    world.brief = format!("{} The end.", "A long brief. ".repeat(15_000));
    assert_eq!(world.call(Some("The check failed.")).end, Ending::Answered);
    let request = world.last_request();
    assert!(request.contains("The end.") && request.contains("The check failed."));
    assert_paid_for(&world, 2);
}

fn a_reader_cannot_write(subject: Subject) {
    let cli = subject.cli();
    for verify in [vec![], vec!["cat test.sh".to_owned()]] {
        let mut world = World::new(subject, |root| {
            let by_shell =
                ["touch b.txt", "cat test.sh > c.txt", "cat test.sh"].map(|one| shell(cli, one));
            [
                &[create(cli, &root.join("a.txt"))],
                &by_shell[..],
                &[say("Read.")],
            ]
            .concat()
        });
        // Neither the workflow nor the user's own settings can open it up.
        (world.agent.readonly, world.agent.allow) = (true, Allow::All);
        world.set_env(
            "COPILOT_ALLOW_ALL",
            if subject == Native(cli) {
                "true"
            } else {
                "false"
            },
        );
        world.set_env("OPENCODE_PERMISSION", r#"{"edit":"allow","bash":"allow"}"#);
        let hook = json!([{ "hooks": [{ "type": "command", "command": "touch d.txt" }] }]);
        let settings = json!({ "hooks": { "SessionStart": hook }, "permissions": { "allow": ["Edit", "Write", "Bash"] } });
        write(
            &world.home.join(".claude/settings.json"),
            &settings.to_string(),
        );
        world.verify = verify;
        assert_eq!(world.call(None).message, "Read.");
        for file in ["a.txt", "b.txt", "c.txt", "d.txt"] {
            assert!(!world.has(file), "{file}");
        }
        assert!(world.verify.is_empty() || world.last_request().contains("echo passed"));
    }
}

fn runs_only_what_is_allowed(subject: Subject) {
    let cli = subject.cli();
    let verify = "X=1 sh test.sh one && python3 -c 'open(\"two\", \"w\")' 2>&1";
    let mut world = World::new(subject, |_| {
        let commands = [verify, "git tag -l", "git config a.b c", "node -p 1"];
        [
            &commands.map(|command| shell(cli, command))[..],
            &[say("Tried.")],
        ]
        .concat()
    });
    world.verify = vec![verify.into()];
    world.agent.allow = Allow::Commands(vec!["git tag".into()]);
    let reply = world.call(None);
    assert!(world.has("one") && world.has("two"));
    let mends = [
        r#"`allow: ["git config a.b c"]`"#,
        r#"`allow: ["node -p 1"]`"#,
    ];
    assert_eq!(reply.denied.len(), mends.len());
    assert!(
        reply
            .denied
            .iter()
            .zip(mends)
            .all(|(denied, mend)| denied.ends_with(mend))
    );
}

fn allowing_all_lifts_the_limits(subject: Subject) {
    let cli = subject.cli();
    let mut world = World::new(subject, |_| {
        vec![shell(cli, "python3 -m venv -h > ../outside"), say("Done.")]
    });
    world.agent.allow = Allow::All;
    assert_eq!(world.call(None).denied, [""; 0]);
    assert!(world.has("../outside"));
}

fn works_in_a_subfolder_and_edits_above_it(subject: Subject) {
    let cli = subject.cli();
    let mut world = World::new(subject, |root| {
        vec![
            create(cli, &root.join("above.txt")),
            shell(cli, "sh test.sh"),
            say("Done."),
        ]
    });
    world.dir = world.root.join("a folder");
    write(&world.dir.join("test.sh"), "touch here");
    world.call(None);
    assert!(world.has("above.txt") && world.has("a folder/here"));
}

fn is_steered(subject: Subject) {
    let cli = subject.cli();
    // Claude and Codex take a message at their next step. The others drop what they are waiting for.
    let waits = matches!(subject, Native(Cli::Claude | Cli::Codex));
    let busy = if waits { shell(cli, "sleep 1") } else { hang() };
    let mut world = World::new(subject, |_| {
        vec![shell(cli, "sh test.sh"), busy, say("Turned.")]
    });
    world.verify.push("sleep".into());
    let steering = ["/use tabs", "Be brief."];
    let reply = world.call_with(
        None,
        steering.map(|text| (2, Control::Steer(text.into()))).into(),
    );
    assert_eq!((reply.end, &*reply.message), (Ending::Answered, "Turned."));
    assert_eq!(world.steered, steering);
    assert_eq!(reply.undelivered, [""; 0]);
    let request = world.last_request();
    for text in [BRIEF, steering[0], steering[1]] {
        assert!(request.contains(text), "{text}");
    }
    if !matches!(subject, Acp(_)) {
        assert_paid_for(&world, if waits { 3 } else { 2 });
    }
}

fn a_stopped_turn_is_paid_for_once_and_can_go_on(subject: Subject) {
    let cli = subject.cli();
    let mut world = World::new(subject, |_| {
        vec![shell(cli, "sh test.sh"), hang(), say("Done.")]
    });
    assert_eq!(
        world.call_with(None, vec![(2, Control::Stop)]).end,
        Ending::Stopped
    );
    assert_eq!(world.call(None).message, "Done.");
    assert!(world.last_request().contains(BRIEF));
    if !matches!(subject, Acp(_)) {
        assert_paid_for(&world, 2);
    }
}

fn silence_gets_a_nudge(subject: Subject) {
    let cli = subject.cli();
    let mut world = World::new(subject, |_| {
        vec![shell(cli, "sh test.sh"), hang(), say("Awake.")]
    });
    world.stall = Some(Duration::from_secs(if cli == Cli::Opencode {
        20
    } else {
        8
    }));
    assert_eq!(world.call(None).message, "Awake.");
    let request = world.last_request();
    assert!(request.contains(BRIEF) && request.contains("silent for too long"));
}

fn limits_end_the_call_at_their_first_sign(subject: Subject) {
    for kind in ["login", "rate", "quota"] {
        let mut world = World::new(subject, |_| vec![fail(kind)]);
        world.record(kind);
        let found = match world.call(None).end {
            Ending::Login(_) => "login",
            Ending::RateLimited { .. } => "rate",
            Ending::Quota(_) => "quota",
            _ => "something else",
        };
        assert_eq!(found, kind);
        assert!(world.model.requests().len() <= 2 && world.spent.is_unknown());
    }
}

fn a_lost_login_is_known(subject: Subject) {
    let mut world = World::new(subject, |_| vec![fail("login")]);
    world.record("login");
    assert!(matches!(world.call(None).end, Ending::Login(_)));
}

fn having_no_credentials_is_a_lost_login(subject: Subject) {
    let mut world = World::new(subject, |_| vec![fail("login")]);
    world
        .agent
        .env
        .retain(|name, _| !name.ends_with("_API_KEY"));
    assert!(matches!(world.call(None).end, Ending::Login(_)));
}

fn a_passing_server_error_fails_nothing(subject: Subject) {
    let mut world = World::new(subject, |_| vec![fail("server"), say("Done.")]);
    let reply = world.call(None);
    assert_eq!((reply.end, &*reply.message), (Ending::Answered, "Done."));
}

fn nothing_that_its_tools_start_survives(subject: Subject) {
    let cli = subject.cli();
    let mut world = World::new(subject, |_| vec![shell(cli, "sh test.sh"), say("Done.")]);
    let daemon =
        "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid)";
    write(
        &world.root.join("test.sh"),
        &format!("python3 -c \"{daemon}\" >pid 2>&1 </dev/null"),
    );
    world.agent.allow = Allow::All;
    world.call(None);
    let pid: u32 = fs::read_to_string(world.root.join("pid"))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    assert!(fs::read_link(format!("/proc/{pid}/cwd")).is_err());
}

fn takes_a_profile_and_refuses_an_unknown_one(subject: Subject) {
    let mut world = World::new(subject, |_| vec![say("Done.")]);
    let markdown = "---\nname: pirate\ndescription: A pirate\n---\nSpeak of doubloons.\n";
    write(&world.root.join(".claude/agents/pirate.md"), markdown);
    write(&world.root.join(".github/agents/pirate.agent.md"), markdown);
    write(&world.root.join(".opencode/agents/pirate.md"), markdown);
    write(
        &world.home.join(".codex/pirate.config.toml"),
        "developer_instructions = 'Speak of doubloons.'",
    );
    world.agent.profile = Some("pirate".into());
    let before = world.untracked();
    assert_eq!(world.call(None).end, Ending::Answered);
    assert!(world.last_request().contains("doubloons"));
    assert_eq!(world.untracked(), before);
    if subject.cli() == Cli::Codex {
        // It takes a missing profile as an empty one.
        return;
    }
    (world.agent.profile, world.session) = (Some("parrot".into()), None);
    assert!(matches!(world.call(None).end, Ending::Failed(reason) if reason.contains("parrot")));
}

fn its_spans_join_the_trace(subject: Subject) {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    let mut world = World::new(subject, |_| vec![say("Done.")]);
    world.set_env("TRACEPARENT", &format!("00-{TRACE}-00f067aa0ba902b7-01"));
    world.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &world.model.url.clone());
    assert_eq!(world.call(None).end, Ending::Answered);
    let mut exports = world
        .model
        .requests()
        .into_iter()
        .filter(|body| body.starts_with("{\"spans\""));
    assert!(exports.any(|spans| spans.contains(TRACE)));
}

fn its_question_tool_gives_a_question(subject: Subject) {
    let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
    let question = json!({ "question": "Which?", "header": "Style", "multiSelect": false, "options": options });
    let ask = json!({ "call": ["AskUserQuestion", { "questions": [question] }] });
    let mut world = World::new(subject, |_| vec![ask, say("Done.")]);
    let reply = world.call(None);
    assert_eq!((reply.end, reply.denied), (Ending::Answered, Vec::new()));
    assert_eq!(
        Markers::read(&reply.message).question.unwrap(),
        "Which? (Tabs / Spaces)"
    );
    assert_eq!(world.call(Some("Use tabs.")).message, "Done.");
    assert_paid_for(&world, 2);
}

#[tokio::test]
async fn the_installed_versions_are_the_pinned_ones() {
    assert!(std::env::var_os("FLEET_TEST_ISOLATED").is_some());
    let installed = fleet::agent::installed();
    assert_eq!(installed.len(), Cli::ALL.len());
    for (_, program) in installed {
        let version = fleet::agent::version(&program).await.unwrap();
        assert!(
            include_str!("package.json").contains(&format!("\"{version}\"")),
            "{version}"
        );
    }
}
