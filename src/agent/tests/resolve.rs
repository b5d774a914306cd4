//! Finding an agent's program.

use std::fs;
use std::path::Path;

use super::write_program;
use crate::agent::{Driver, MissingAgent, command_line, reports_dollars};
use crate::workflow::{Agent, Allow, Cli, Program, Protocol};

fn agent(program: Program, bin: &Path) -> Agent {
    let env = [("PATH".into(), Some(bin.display().to_string()))].into();
    Agent {
        program,
        env,
        ..Agent::new("builder")
    }
}

#[test]
fn its_own_cli_comes_first_then_the_preferred_then_the_installed() {
    let bin = tempfile::tempdir().unwrap();
    let bin = bin.path();
    let resolve = |own, preferred| {
        Driver::resolve(&agent(Program::Cli(own), bin), preferred, bin).map(|driver| driver.label())
    };
    assert!(matches!(
        resolve(None, None),
        Err(MissingAgent::AnyCli { .. })
    ));
    for cli in ["codex", "gemini", "opencode"] {
        write_program(&bin.join(cli), "");
    }
    assert_eq!(
        resolve(Some(Cli::Opencode), Some(Cli::Gemini)).unwrap(),
        "opencode"
    );
    assert_eq!(resolve(None, Some(Cli::Gemini)).unwrap(), "gemini");
    assert_eq!(resolve(None, None).unwrap(), "codex");
    let missing = resolve(None, Some(Cli::Copilot)).unwrap_err().to_string();
    assert!(missing.contains("npm install -g @github/copilot"));
}

#[test]
fn a_program_of_the_repository_runs_from_the_worktree_that_has_it() {
    let (checkout, worktree) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (checkout, worktree) = (checkout.path(), worktree.path());
    let program = Program::Command {
        argv: vec!["./bot".into()],
        protocol: Protocol::Text,
    };
    let resolve = || Driver::resolve(&agent(program.clone(), worktree), None, checkout);
    assert!(matches!(resolve(), Err(MissingAgent::NoFile { .. })));
    fs::write(checkout.join("bot"), "").unwrap();
    assert!(matches!(resolve(), Err(MissingAgent::NotExecutable { .. })));
    write_program(&checkout.join("bot"), "");
    assert_eq!(
        resolve().unwrap().program_in(worktree),
        checkout.join("bot")
    );
    write_program(&worktree.join("bot"), "");
    assert_eq!(
        resolve().unwrap().program_in(worktree),
        worktree.join("bot")
    );
}

#[test]
fn a_command_line_can_be_shown_with_nothing_installed() {
    let mut agent = agent(Program::Cli(Some(Cli::Copilot)), Path::new("/nowhere"));
    (agent.model, agent.allow) = (Some("small".into()), Allow::Commands(vec!["make".into()]));
    let line = command_line(&agent, None, Some("big"), &["CI=1 npm test -- a.js".into()]);
    assert_eq!(
        line.join(" "),
        "copilot --output-format=json --no-ask-user -C WORKTREE --model=big --session-id=SESSION \
         --usage-output-file=SCRATCH/usage.json --allow-tool=write --excluded-tools=task \
         --allow-tool=shell(npm) --allow-tool=shell(npm test) --allow-tool=shell(make:*)"
    );
    assert!(!reports_dollars(&agent, Some(Cli::Claude)));
}
