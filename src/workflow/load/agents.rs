//! `agents`, and the built-in ones.

use std::sync::Arc;

use super::Loader;
use super::keys::{Key, Node, key};
use crate::workflow::file::{self, File};
use crate::workflow::forms::{List, Text};
use crate::workflow::suggest::suggestion;
use crate::workflow::{Agent, Allow, Cli, Diagnostic, Program};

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
            let built_in = self.agents.remove(name).map(Arc::unwrap_or_clone);
            let mut agent = built_in.unwrap_or_else(|| Agent::new(name));
            if let Some(keys) = keys {
                let span = self.top.field("agents").entry(name);
                self.configure(&mut agent, &span.with(&keys.0));
            }
            self.agents.insert(name.clone(), Arc::new(agent));
        }
    }

    fn configure(&mut self, agent: &mut Agent, keys: &Node<file::Agent>) {
        agent.program = self.program(keys);
        agent.model = self.setting(key!(keys, model));
        agent.args = self.texts(key!(keys, args));
        agent.profile = self.setting(key!(keys, profile));
        if let role @ Some(_) = key!(keys, role) {
            agent.role = self.setting(role).filter(|role| !role.is_empty());
        }
        agent.readonly = keys.readonly.unwrap_or(agent.readonly);
        agent.concurrency = keys.concurrency;
        agent.allow = match self.texts(key!(keys, allow)) {
            commands if commands == ["all"] => Allow::All,
            commands => Allow::Commands(commands),
        };
        agent.env = self.env(key!(keys, env), |this, key| {
            let text = key.and_then(|node| Some(node.span.with(node.value.as_ref()?)));
            Some(this.setting(text))
        });
    }

    fn program(&mut self, keys: &Node<file::Agent>) -> Program {
        let command = key!(keys, command);
        let message = "`protocol` is only for an agent with a `command`";
        let help = "add `command`, or remove `protocol`";
        self.require(&key!(keys, protocol), command.is_some(), message, help);

        let message = "an agent has either `cli` or `command`";
        let help = "remove one; `args` adds arguments to a CLI";
        self.exclusive(&command, &key!(keys, cli), message, help);

        let message = "`profile` is only for a CLI";
        let help = "put what it stands for in `command`";
        self.exclusive(&key!(keys, profile), &command, message, help);

        let argv = match &keys.command {
            None => return Program::Cli(keys.cli),
            Some(List::One(Text::Plain(line))) if !self.location.root.join(line).is_file() => {
                shlex::split(line)
                    .filter(|_| !line.contains(['|', '&', ';', '<', '>', '$', '`']))
                    .unwrap_or_default()
            }
            Some(_) => self.texts(command),
        };
        if argv.first().is_none_or(String::is_empty) {
            self.found.push(
                Diagnostic::error("bad-value", "`command` must be a program and its arguments")
                    .label(&keys.span.field("command"), "no shell reads this")
                    .help("write a list: `[program, argument]`, or `[sh, -c, \"script\"]` for a shell"),
            );
            return Program::Cli(None);
        }
        let protocol = keys.protocol.unwrap_or_default();
        Program::Command { argv, protocol }
    }

    pub(super) fn agent(&mut self, key: Key<Text>) -> Option<Arc<Agent>> {
        let node = key?;
        let name = self.text(&node);
        if let Some(agent) = self.agents.get(&*name) {
            return Some(agent.clone());
        }
        let help = match name.parse::<Cli>() {
            Ok(cli) => format!(
                "`{cli}` is a CLI; declare an agent that uses it: `agents: {{ {cli}: {{ cli: {cli} }} }}`"
            ),
            Err(_) => suggestion(&name, self.agents.keys().map(String::as_str)).unwrap_or_default(),
        };
        let error = Diagnostic::error("unknown-agent", format!("there is no agent `{name}`"))
            .label(&node.span, "not under `agents`, and not built in");
        self.report(Err(error.help(help)))
    }

    /// The agent that `name` stands for, or the default one, made read-only.
    pub(super) fn reviewer(&mut self, name: Key<Text>) -> Arc<Agent> {
        let named = self.agent(name);
        let mut agent = named.unwrap_or_else(|| self.agents[DEFAULT_REVIEWER].clone());
        if !agent.readonly {
            Arc::make_mut(&mut agent).readonly = true;
        }
        agent
    }
}
