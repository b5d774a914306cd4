//! `agents`, and the built-in ones.

use std::sync::Arc;

use super::Loader;
use crate::workflow::file::{self, File};
use crate::workflow::forms::{List, Text};
use crate::workflow::suggest::suggestion;
use crate::workflow::{Agent, Allow, Cli, Diagnostic, Program, Span};

pub const DEFAULT_AGENT: &str = "general-purpose";
const DEFAULT_REVIEWER: &str = "code-review";

/// The name, `readonly` and `role` of each built-in agent.
const BUILT_IN: [(&str, bool, &str); 6] = [
    (
        DEFAULT_AGENT,
        false,
        "You are a software engineer. Read the code around your change first, follow its conventions, \
        and make the smallest change that does the whole job.",
    ),
    (
        "task",
        false,
        "You run commands and report briefly. If they succeed, say so in a line. If one fails, give the command \
        and the part of its output that shows why. Fix nothing unless you are asked to.",
    ),
    (
        "explore",
        true,
        "You answer questions about this repository by searching and reading it. Give the answer first, \
        then the files and lines that show it. Say what you looked for and did not find.",
    ),
    (
        "plan",
        true,
        "You plan a change and do not make it. Read the code that it touches, then give the steps in order, \
        each with its files and how to check it. Name the risks, and what you had to assume.",
    ),
    (
        DEFAULT_REVIEWER,
        true,
        "You review code. Report what would make it wrong: unmet requirements, bugs, missed cases, \
        and tests that prove nothing. Check each finding against the code, and give its file, its line and a fix. \
        Leave matters of taste alone.",
    ),
    (
        "security-review",
        true,
        "You review code for security. Follow untrusted input to where it is used, and look for \
        injection, missing authorization, exposed secrets and unsafe defaults. Report only what you can show to be \
        reachable, each with its file, its line, its impact and a fix.",
    ),
];

impl Loader<'_> {
    pub(super) fn read_agents(&mut self, file: &File) {
        for (name, readonly, role) in BUILT_IN {
            let agent = Agent {
                readonly,
                role: Some(role.to_owned()),
                ..Agent::new(name)
            };
            self.agents.insert(name.to_owned(), Arc::new(agent));
        }
        for (name, keys) in file.agents.iter().flatten() {
            // An entry starts from the built-in agent, so that setting `model` keeps `explore`
            // read-only.
            let mut agent = self
                .agents
                .remove(name)
                .map_or_else(|| Agent::new(name), Arc::unwrap_or_clone);
            if let Some(keys) = keys {
                self.configure(&mut agent, &keys.0, &self.top.field("agents").entry(name));
            }
            self.agents.insert(name.clone(), Arc::new(agent));
        }
    }

    fn configure(&mut self, agent: &mut Agent, keys: &file::Agent, span: &Span) {
        agent.program = self.program(keys, span);
        agent.model = self.setting(keys.model.as_ref(), &span.field("model"));
        agent.args = self.texts(keys.args.as_ref(), &span.field("args"));
        agent.profile = self.setting(keys.profile.as_ref(), &span.field("profile"));
        if keys.role.is_some() {
            agent.role = self
                .setting(keys.role.as_ref(), &span.field("role"))
                .filter(|role| !role.is_empty());
        }
        agent.readonly = keys.readonly.unwrap_or(agent.readonly);
        agent.concurrency = keys.concurrency;
        let allowed = self.texts(keys.allow.as_ref(), &span.field("allow"));
        agent.allow = if allowed == ["all"] {
            Allow::All
        } else {
            Allow::Commands(allowed)
        };
        for (name, value) in keys.env.iter().flatten() {
            let span = span.field("env").entry(name);
            if self.check_env_name(name, &span) {
                agent
                    .env
                    .insert(name.clone(), self.setting(value.as_ref(), &span));
            }
        }
    }

    fn program(&mut self, keys: &file::Agent, span: &Span) -> Program {
        let place = span.field("command");
        let Some(command) = &keys.command else {
            if keys.protocol.is_some() {
                self.missing_key(
                    "`protocol` is only for an agent with a `command`",
                    &span.field("protocol"),
                    "add `command`, or remove `protocol`",
                );
            }
            return Program::Cli(keys.cli);
        };
        if keys.cli.is_some() {
            self.conflict(
                "an agent has either `cli` or `command`",
                [&place, &span.field("cli")],
                "remove one; `args` adds arguments to a CLI",
            );
        }
        if keys.profile.is_some() {
            self.conflict(
                "`profile` is only for a CLI",
                [&span.field("profile"), &place],
                "put what it stands for in `command`",
            );
        }
        let argv = match command {
            List::One(Text::Plain(line)) if !self.location.root.join(line).is_file() => {
                shlex::split(line)
                    .filter(|_| !line.contains(['|', '&', ';', '<', '>', '$', '`']))
                    .unwrap_or_default()
            }
            list => self.texts(Some(list), &place),
        };
        if argv.first().is_none_or(String::is_empty) {
            self.found.push(
                Diagnostic::error("bad-value", "`command` must be a program and its arguments")
                    .label(&place, "no shell reads this")
                    .help("write a list: `[program, argument]`, or `[sh, -c, \"script\"]` for a shell"),
            );
            return Program::Cli(None);
        }
        Program::Command {
            argv,
            protocol: keys.protocol.unwrap_or_default(),
        }
    }

    pub(super) fn agent(&mut self, name: &Text, span: &Span) -> Option<Arc<Agent>> {
        let name = self.text(name, span);
        if let Some(agent) = self.agents.get(&*name) {
            return Some(agent.clone());
        }
        let help = match name.parse::<Cli>() {
            Ok(cli) => format!(
                "`{cli}` is a CLI; declare an agent that uses it: `agents: {{ {cli}: {{ cli: {cli} }} }}`"
            ),
            Err(_) => suggestion(&name, self.agents.keys().map(String::as_str)).unwrap_or_default(),
        };
        let error = Diagnostic::error("unknown-agent", format!("there is no agent `{name}`"));
        self.found.push(
            error
                .label(span, "not under `agents`, and not built in")
                .help(help),
        );
        None
    }

    /// The agent that `name` stands for, or the default one, made read-only.
    pub(super) fn reviewer(&mut self, name: Option<&Text>, span: &Span) -> Arc<Agent> {
        let named = name.and_then(|name| self.agent(name, span));
        let mut agent = named.unwrap_or_else(|| self.agents[DEFAULT_REVIEWER].clone());
        if !agent.readonly {
            Arc::make_mut(&mut agent).readonly = true;
        }
        agent
    }
}
