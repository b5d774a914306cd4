//! The scripted model, and what makes each CLI talk to it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use fleet::workflow::Cli;
use serde_json::{Value, json};

/// A running `model.py`.
pub struct Model {
    pub url: String,
    /// Where its CLI keeps settings and conversations.
    pub home: PathBuf,
    requests: PathBuf,
    process: Child,
}

impl Model {
    /// Keeps its files in `folder`. `root_file` will hold the path of the worktree.
    pub fn start(folder: &Path, root_file: &Path, steps: &[Value]) -> Self {
        let (script, requests) = (folder.join("script.json"), folder.join("requests.jsonl"));
        write(&script, &json!(steps).to_string());
        let mut process = Command::new("python3")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/model.py"))
            .args([&script, &requests, root_file])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let url = lines.next().unwrap().unwrap();
        Self {
            url,
            home: folder.join("home"),
            requests,
            process,
        }
    }

    /// The body of each request so far.
    pub fn requests(&self) -> Vec<String> {
        let all = fs::read_to_string(&self.requests).unwrap();
        all.lines().map(str::to_owned).collect()
    }

    /// The body of each OTLP export so far.
    pub fn exports(&self) -> Vec<Vec<u8>> {
        let exports = self.requests().into_iter();
        exports
            .filter_map(|line| hex::decode(line.strip_prefix("otlp ")?).ok())
            .collect()
    }

    /// Writes the CLIs' settings into `home`, and gives the variables that they need.
    pub fn connect(&self) -> Vec<(&'static str, String)> {
        let (home, url, v1) = (&self.home, &self.url, format!("{}/v1", self.url));
        let codex = format!(
            r#"model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            features.plugins = false
            [model_providers.scripted]
            name = "scripted"
            base_url = "{v1}"
            env_key = "SCRIPTED_API_KEY"
            wire_api = "responses"
            "#
        );
        let gemini = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        });
        let opencode = json!({
            "share": "disabled",
            "enabled_providers": ["scripted"],
            "provider": { "scripted": {
                "npm": "@ai-sdk/openai-compatible",
                "options": { "baseURL": v1, "apiKey": "dummy" },
                "models": { "m1": { "cost": { "input": 3, "output": 15, "cache_read": 0.3 } } },
            } },
        });
        write(&home.join(".codex/config.toml"), &codex);
        write(&home.join(".gemini/settings.json"), &gemini.to_string());
        let variables = [
            ("HOME", home.to_str().unwrap()),
            ("XDG_CACHE_HOME", &shared_cache()),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("METADATA_SERVER_DETECTION", "none"),
            ("npm_config_offline", "true"),
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("COPILOT_PROVIDER_BASE_URL", &v1),
            ("COPILOT_PROVIDER_API_KEY", "dummy"),
            ("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "500000"),
            ("COPILOT_MODEL", model_of(Cli::Copilot)),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("SCRIPTED_API_KEY", "dummy"),
            ("GOOGLE_GEMINI_BASE_URL", url),
            ("GEMINI_API_KEY", "dummy"),
            ("OPENCODE_CONFIG_CONTENT", &opencode.to_string()),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ];
        variables
            .map(|(name, value)| (name, value.to_owned()))
            .into()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        self.process.wait().unwrap();
    }
}

/// One for all tests, so that copilot unpacks itself once.
pub fn shared_cache() -> String {
    format!("{}/.cache", std::env::var("HOME").unwrap())
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// The tools that a CLI offers depend on the model's name.
pub fn model_of(cli: Cli) -> &'static str {
    match cli {
        Cli::Claude => "claude-sonnet-4-5",
        Cli::Copilot => "gpt-4.1",
        Cli::Codex => "gpt-5.5",
        Cli::Gemini => "gemini-2.5-pro",
        Cli::Opencode => "scripted/m1",
    }
}

pub fn say(text: &str) -> Value {
    json!({ "say": text })
}

/// `kind` is `login`, `rate`, `quota` or `server`.
pub fn fail(kind: &str) -> Value {
    json!({ "fail": kind })
}

pub fn hang() -> Value {
    json!({ "hang": true })
}

/// Makes a file in the worktree that holds `hello` and a newline.
pub fn create(cli: Cli, name: &str) -> Value {
    let (path, text) = (format!("$ROOT/{name}"), "hello\n");
    let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch");
    json!({ "call": match cli {
        Cli::Claude => json!(["Write", { "file_path": path, "content": text }]),
        Cli::Copilot => json!(["create", { "path": path, "file_text": text }]),
        Cli::Codex => json!(["apply_patch", patch]),
        Cli::Gemini => json!(["write_file", { "file_path": path, "content": text }]),
        Cli::Opencode => json!(["write", { "filePath": path, "content": text }]),
    } })
}

pub fn shell(cli: Cli, command: &str) -> Value {
    let input = json!({ "command": command, "description": "Run it" });
    json!({ "call": match cli {
        Cli::Claude => json!(["Bash", input]),
        Cli::Copilot | Cli::Opencode => json!(["bash", input]),
        Cli::Codex => json!(["exec_command", { "cmd": command }]),
        Cli::Gemini => json!(["run_shell_command", input]),
    } })
}
