//! How a repository is set up and tested, going by the files at its root.

use std::collections::HashMap;

use super::paths::matches_any;
use crate::graph::{Files, FilesError};
use crate::model::RepoPath;

const READ_FILES: [&str; 4] = ["package.json", "pyproject.toml", "Makefile", ".gitignore"];
const REQUIREMENTS: [&str; 4] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
];

#[derive(Debug, Default, PartialEq)]
pub struct Toolchain {
    /// Each command, and the files that it installs from.
    pub setup: Vec<(String, Vec<&'static str>)>,
    pub tests: Vec<&'static str>,
    /// Patterns for the files that those commands create and git does not ignore.
    pub artifacts: Vec<&'static str>,
}

impl Toolchain {
    pub fn of(files: &dyn Files) -> Result<Self, FilesError> {
        let mut texts = HashMap::new();
        for &name in REQUIREMENTS.iter().chain(&READ_FILES) {
            texts.insert(name, files.text(&RepoPath::new(name))?.unwrap_or_default());
        }
        let mut detector = Detector {
            texts: &texts,
            paths: files.paths()?,
            found: Self::default(),
        };
        detector.javascript();
        detector.python();
        detector.ruby();
        detector.compiled();
        detector.others();
        Ok(detector.found)
    }
}

/// The optional dependencies of a `pyproject.toml` that its tests are likely to need.
fn test_extras(project: &str) -> impl Iterator<Item = &str> {
    (project.lines().map(str::trim))
        .skip_while(|line| *line != "[project.optional-dependencies]")
        .skip(1)
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| Some(line.split_once('=')?.0.trim_end()))
        .filter(|name| ["dev", "test", "tests", "testing"].contains(name))
}

struct Detector<'a> {
    /// The contents of [`REQUIREMENTS`] and [`READ_FILES`]. A missing file is empty.
    texts: &'a HashMap<&'static str, String>,
    paths: &'a [RepoPath],
    found: Toolchain,
}

impl<'a> Detector<'a> {
    fn javascript(&mut self) {
        let Ok(package) = self.text("package.json").parse::<serde_json::Value>() else {
            return;
        };
        let pnpm = "pnpm install --frozen-lockfile";
        let yarn = match self.has(".yarnrc.yml") {
            true => "yarn install --immutable",
            false => "yarn install --frozen-lockfile",
        };
        let managers = [
            ("pnpm-lock.yaml", pnpm, "pnpm test"),
            ("yarn.lock", yarn, "yarn test"),
            ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
            ("bun.lockb", "bun install --frozen-lockfile", "bun run test"),
            ("package-lock.json", "npm ci", "npm test"),
            ("package.json", "npm install --no-package-lock", "npm test"),
        ];
        let Some((lock, install, test)) = managers.into_iter().find(|it| self.has(it.0)) else {
            return;
        };
        self.install(install, &[lock]);
        self.add_artifacts(&["node_modules/"]);
        // `npm init` writes a test script that only fails.
        let script = package["scripts"]["test"].as_str();
        if script.is_some_and(|script| !script.contains("no test specified")) {
            self.found.tests.push(test);
        }
    }

    fn python(&mut self) {
        let mut manifests = REQUIREMENTS.iter().chain(&["pyproject.toml"]);
        let uses_pytest = self.has("{pytest.ini,conftest.py,tests/conftest.py}")
            || manifests.any(|it| self.text(it).contains("pytest"));
        let project = self.text("pyproject.toml");
        let pip =
            |what: &str| format!("python3 -m venv .venv && .venv/bin/pip install {what} pytest");
        let mut test = ".venv/bin/python -m pytest";
        if self.has("uv.lock") {
            let extras: String = test_extras(project)
                .map(|it| format!(" --extra {it}"))
                .collect();
            self.install(format!("uv sync --locked{extras}"), &["uv.lock"]);
            test = "uv run pytest";
        } else if self.has("poetry.lock") {
            self.install("poetry install", &["poetry.lock"]);
            test = "poetry run pytest";
        } else if self.has("requirements.txt") {
            let lists = REQUIREMENTS.iter().filter(|list| self.has(list));
            let lists: Vec<_> = lists.map(|list| format!("-r {list}")).collect();
            self.install(pip(&lists.join(" ")), &REQUIREMENTS);
        } else if self.has("setup.py") || project.contains("[project]") {
            let install = match &*test_extras(project).collect::<Vec<_>>().join(",") {
                "" => pip("-e ."),
                extras => pip(&format!("-e '.[{extras}]'")),
            };
            self.install(install, &["pyproject.toml", "setup.py"]);
        } else {
            return;
        };
        self.add_artifacts(&[".venv/", "**/__pycache__/", "**/*.egg-info/"]);
        self.found.tests.extend(uses_pytest.then_some(test));
    }

    fn ruby(&mut self) {
        if !self.has("Gemfile") {
            return;
        }
        self.install("bundle install", &["Gemfile", "Gemfile.lock"]);
        self.add_artifacts(&["Gemfile.lock"]);
        if self.has("spec/") {
            self.found.tests.push("bundle exec rspec");
        } else if self.has("Rakefile") && self.has("test/") {
            self.found.tests.push("bundle exec rake test");
        }
    }

    /// These need no setup, because their test command fetches what it needs.
    fn compiled(&mut self) {
        if self.has("Cargo.toml") {
            self.test_with("cargo test --workspace", &["target/", "Cargo.lock"]);
        }
        if self.has("go.mod") {
            self.test_with("go test ./...", &[]);
        }
        if self.has("pom.xml") {
            let wrapper = self.has("mvnw").then_some("./mvnw -B test");
            self.test_with(wrapper.unwrap_or("mvn -B test"), &["**/target/"]);
        }
        if self.has("{build,settings}.gradle{,.kts}") {
            let wrapper = self.has("gradlew").then_some("./gradlew test");
            self.test_with(wrapper.unwrap_or("gradle test"), &[".gradle/", "**/build/"]);
        }
        if self.has("*.{sln,slnx,csproj,fsproj}") {
            self.test_with("dotnet test", &["**/bin/", "**/obj/"]);
        }
        if self.has("Package.swift") {
            self.test_with("swift test", &[".build/"]);
        }
    }

    fn others(&mut self) {
        if self.has("mix.exs") {
            self.install("mix deps.get", &["mix.exs", "mix.lock"]);
            self.test_with("mix test", &["deps/", "_build/"]);
        }
        if self.has("composer.json") {
            self.install("composer install", &["composer.json", "composer.lock"]);
            self.add_artifacts(&["vendor/", "composer.lock"]);
            if self.has("phpunit.xml{,.dist}") {
                self.found.tests.push("vendor/bin/phpunit");
            }
        }
        let makefile = self.text("Makefile");
        if self.found.tests.is_empty() && makefile.lines().any(|it| it.starts_with("test:")) {
            self.found.tests.push("make test");
        }
    }

    fn install(&mut self, command: impl Into<String>, inputs: &[&'static str]) {
        let present = inputs.iter().copied().filter(|input| self.has(input));
        self.found.setup.push((command.into(), present.collect()));
    }

    fn test_with(&mut self, command: &'static str, artifacts: &[&'static str]) {
        self.found.tests.push(command);
        self.add_artifacts(artifacts);
    }

    /// Skips a pattern that matches a committed file, since a task's change to it would be dropped.
    fn add_artifacts(&mut self, patterns: &[&'static str]) {
        let ignored = self.text(".gitignore");
        let name = |pattern: &'_ str| pattern.trim().trim_matches(['/', '*']).to_owned();
        for pattern in patterns {
            let is_ignored = ignored.lines().any(|line| name(line) == name(pattern));
            if !is_ignored && !self.has(pattern) {
                self.found.artifacts.push(pattern);
            }
        }
    }

    fn has(&self, pattern: &str) -> bool {
        matches_any(pattern, self.paths)
    }

    fn text(&self, name: &str) -> &'a str {
        &self.texts[name]
    }
}
