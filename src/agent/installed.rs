//! Which CLIs this machine has, and what `doctor` needs to know about each.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::runtime;
use tokio::time::timeout;

use crate::process::Env;
use crate::workflow::Cli;

/// Some CLIs unpack themselves at their first start.
const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

/// The CLIs on `PATH`, in fleet's order of preference.
pub fn installed() -> Vec<(Cli, PathBuf)> {
    let path_of = |cli: Cli| find(cli.as_str(), std::env::var_os("PATH"), Path::new("."));
    let found = Cli::ALL.into_iter().map(|cli| Some((cli, path_of(cli)?)));
    found.flatten().collect()
}

/// The executable `name`: on `search_path`, or from `root` if it has a slash.
pub(super) fn find(name: &str, search_path: Option<OsString>, root: &Path) -> Option<PathBuf> {
    let found = which::which_in(name, search_path, root).ok()?;
    std::path::absolute(found).ok()
}

/// The version number that `program --version` prints.
pub fn version(program: &Path) -> io::Result<String> {
    let mut command = Command::new(program);
    command
        .arg("--version")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let output = runtime.block_on(async { timeout(VERSION_TIMEOUT, command.output()).await });
    let output = output.map_err(|_| io::Error::other("`--version` gave no answer"))??;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let number = stdout
        .split_whitespace()
        .map(|word| word.trim_matches(['v', '.']))
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    if let Some(number) = number
        && output.status.success()
    {
        return Ok(number.to_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let reason = stderr.trim().lines().next();
    let reason = reason.unwrap_or("it printed no version");
    Err(io::Error::other(format!("`--version` failed: {reason}")))
}

pub fn install_command(cli: Cli) -> &'static str {
    match cli {
        Cli::Claude => "npm install -g @anthropic-ai/claude-code",
        Cli::Copilot => "npm install -g @github/copilot",
        Cli::Codex => "npm install -g @openai/codex",
        Cli::Gemini => "npm install -g @google/gemini-cli",
        Cli::Opencode => "npm install -g opencode-ai",
    }
}

/// The variables of `env` that the CLI uses in place of a stored login.
pub fn api_keys_set(cli: Cli, env: &Env) -> Vec<&'static str> {
    let names: &[&str] = match cli {
        Cli::Claude => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        Cli::Copilot => &["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"],
        Cli::Codex => &[super::codex::API_KEY_VAR],
        // For these two, the login that was chosen outranks the environment.
        Cli::Gemini | Cli::Opencode => &[],
    };
    let is_set = |name: &&str| env.get(name).is_some_and(|value| !value.is_empty());
    names.iter().copied().filter(is_set).collect()
}
