//! What an agent may do, in terms that each CLI's permission rules can be made from.

use std::fmt;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::Value;

use super::regex;
use crate::workflow::Allow;

/// Words that may come before a command.
const KEYWORDS: [&str; 9] = [
    "!", "{", "do", "elif", "else", "if", "then", "until", "while",
];
/// Parts of a compound command that run nothing.
const CLOSING_KEYWORDS: [&str; 4] = ["}", "done", "esac", "fi"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AccessLevel {
    #[default]
    Read,
    Edit,
    All,
}

#[derive(Debug, Clone, Default)]
pub struct Access {
    pub level: AccessLevel,
    /// The allowed commands, as they were written.
    scripts: Vec<String>,
    /// The simple commands in `scripts`. Each may be run with more arguments.
    pub commands: Vec<String>,
}

impl Access {
    /// `readonly` outranks `allow: all`, as a shell with no limits can write.
    pub fn new(readonly: bool, allow: &Allow, verify: &[String]) -> Self {
        let (level, listed) = match allow {
            Allow::All => (AccessLevel::All, &[][..]),
            Allow::Commands(listed) => (AccessLevel::Edit, &listed[..]),
        };
        let level = if readonly { AccessLevel::Read } else { level };
        // `git *` and `git:*`, as the CLIs spell it, mean what `git` does here.
        let listed = listed.iter().map(|script| {
            let stem = script.strip_suffix(" *").or(script.strip_suffix(":*"));
            stem.unwrap_or(script)
        });
        let scripts: Vec<String> = (verify.iter().map(String::as_str).chain(listed))
            .map(|script| script.trim().to_owned())
            .collect();
        let simple = scripts.iter().flat_map(|script| simple_commands(script));
        // Some CLIs match a command with its redirections, and some without.
        let commands: IndexSet<&str> = simple
            .flat_map(|one| [one, without_redirections(one)])
            .collect();
        let commands = commands.into_iter().map(str::to_owned).collect();
        Self {
            level,
            scripts,
            commands,
        }
    }

    /// Whether the agent may run `script`. Used for CLIs that ask fleet for permission.
    pub fn permits(&self, script: &str) -> bool {
        let commands = simple_commands(script);
        self.level == AccessLevel::All
            || self.scripts.iter().any(|allowed| allowed == script.trim())
            || (!commands.is_empty() && commands.iter().all(|one| self.permits_simple(one)))
    }

    fn permits_simple(&self, command: &str) -> bool {
        let allowed = self.commands.iter();
        let mut rests = allowed.filter_map(|allowed| command.strip_prefix(allowed));
        rests.any(|rest| {
            let rest = rest.trim_end_matches(" 2>&1");
            // Only plain arguments may be added: nothing that expands or redirects.
            rest.is_empty() || rest.starts_with(' ') && !rest.contains(['$', '`', '<', '>', '\n'])
        })
    }

    /// Says what was denied, and how to allow it.
    pub fn explain(&self, call: &ToolCall, agent: &str) -> String {
        let (name, mut missing) = match call {
            ToolCall::Command(script) => (script, simple_commands(script)),
            ToolCall::Other(description) => (description, Vec::new()),
        };
        missing.retain(|command| !self.permits_simple(command));
        let allow = match self.level {
            _ if !missing.is_empty() => {
                let quoted = missing.into_iter().map(|one| Value::from(one).to_string());
                format!("[{}]", quoted.collect::<Vec<_>>().join(", "))
            }
            AccessLevel::Edit => "all".to_owned(),
            AccessLevel::Read => {
                return format!("`{name}` was denied, as agent `{agent}` is read-only here");
            }
            AccessLevel::All => return format!("`{name}` was denied by the CLI's own settings"),
        };
        format!("`{name}` was denied; to permit it, give agent `{agent}` `allow: {allow}`")
    }
}

/// A tool call, as the transcript and a denial name it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolCall {
    Command(String),
    /// The tool's name and what it acts on.
    Other(String),
}

impl ToolCall {
    pub fn new(name: &str, input: &Value) -> Self {
        const SUBJECTS: [&str; 9] = [
            "file_path",
            "filePath",
            "pattern",
            "path",
            "dir_path",
            "url",
            "query",
            "description",
            "prompt",
        ];
        let subject = SUBJECTS.iter().find_map(|key| input[key].as_str());
        match (input["command"].as_str(), subject) {
            (Some(command), _) => Self::Command(command.to_owned()),
            (None, Some(subject)) => Self::Other(format!("{name} {subject}")),
            (None, None) => Self::Other(name.to_owned()),
        }
    }
}

impl fmt::Display for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(command) => write!(f, "$ {command}"),
            Self::Other(description) => f.write_str(description),
        }
    }
}

/// Cuts a script at its operators. The CLIs judge each part of a compound command by itself.
fn simple_commands(script: &str) -> Vec<&str> {
    let bytes = script.as_bytes();
    let mut parts = Vec::new();
    let (mut start, mut at, mut quote) = (0, 0, None);
    let mut starts_word = true;
    while let Some(&byte) = bytes.get(at) {
        let before = at.checked_sub(1).map(|before| bytes[before]);
        match (quote, byte) {
            (None | Some(b'"'), b'\\') => at += 1,
            (Some(open), _) if open == byte => quote = None,
            (Some(_), _) => {}
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'#') if starts_word => {
                parts.push(&script[start..at]);
                at += script[at..].find('\n').unwrap_or(script.len() - at);
                start = script.len().min(at + 1);
            }
            (None, b'&') if matches!(before, Some(b'>' | b'<')) => {}
            (None, b';' | b'&' | b'|' | b'\n' | b'(' | b')') => {
                parts.push(&script[start..at]);
                start = at + 1;
            }
            (None, _) => {}
        }
        // An escaped blank is part of a word, and so in some shells is a parenthesis.
        starts_word = b" \t\n;&|".contains(&byte) || starts_word && byte == b'#';
        at += 1;
    }
    parts.push(&script[start..]);
    let commands = parts.into_iter().map(without_keywords);
    commands
        .filter(|command| !command.is_empty() && !CLOSING_KEYWORDS.contains(command))
        .collect()
}

fn without_redirections(command: &str) -> &str {
    static TRAILING: LazyLock<Regex> = LazyLock::new(|| regex(r#"(\s+\d?(>>?|<)&?\s*[^\s'"]+)+$"#));
    let found = TRAILING.find(command);
    found.map_or(command, |found| &command[..found.start()])
}

fn without_keywords(part: &str) -> &str {
    let mut command = part.trim();
    loop {
        let (first, rest) = command.split_once(' ').unwrap_or((command, ""));
        if !KEYWORDS.contains(&first) {
            return command;
        }
        command = rest.trim_start();
    }
}

#[cfg(test)]
mod tests {
    use super::{Access, AccessLevel, Allow, ToolCall, simple_commands};

    fn access(verify: &str, allow: &str) -> Access {
        Access::new(
            false,
            &Allow::Commands(vec![allow.into()]),
            &[verify.into()],
        )
    }

    #[test]
    fn a_compound_command_is_cut_at_its_operators_only() {
        let script =
            "(cd web && npm test 2>&1) | grep 'a|b' # it's\nif ! x \"é;\\\"\"; then\ny\\;; fi";
        let expected = [
            "cd web",
            "npm test 2>&1",
            "grep 'a|b'",
            "x \"é;\\\"\"",
            "y\\;",
        ];
        assert_eq!(simple_commands(script), expected);
    }

    #[test]
    fn allowed_commands_take_more_arguments_and_nothing_else() {
        let access = access("test -z \"$(gofmt -l .)\" && go test", "git log *");
        for script in [
            "test -z \"$(gofmt -l .)\" && go test",
            "go test ./a 2>&1; git log -3",
        ] {
            assert!(access.permits(script), "{script}");
        }
        for script in [
            "",
            "go testify",
            "git push",
            "go test && rm a",
            "go test $(rm a)",
            "go test \"`rm a`\"",
            "git log > a",
            "git log #'\nrm a #'",
            "git log a\\ #; rm a",
            "git log @(go test)#; rm a",
        ] {
            assert!(!access.permits(script), "{script}");
        }
    }

    #[test]
    fn a_denial_names_only_what_is_missing() {
        let denial = ToolCall::Command("go test && make \"a\"".into());
        assert_eq!(
            access("go test", "ls").explain(&denial, "builder"),
            r#"`go test && make "a"` was denied; to permit it, give agent `builder` `allow: ["make \"a\""]`"#
        );
    }

    #[test]
    fn a_command_is_allowed_without_its_redirections_too() {
        let access = access("make >out 2>&1", "echo 'a > b'");
        assert_eq!(access.commands, ["make >out 2>&1", "make", "echo 'a > b'"]);
    }

    #[test]
    fn readonly_outranks_allowing_all() {
        let access = Access::new(true, &Allow::All, &[]);
        assert_eq!(access.level, AccessLevel::Read);
        assert!(!access.permits("touch a"));
    }
}
