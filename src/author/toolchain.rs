//! How a repository is set up and tested, going by the files at its root.

use std::collections::HashMap;

use crate::graph::{Files, FilesError};
use crate::model::RepoPath;
use crate::pattern::PatternSet;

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
    /// What those commands leave behind that git does not ignore.
    pub litter: Vec<&'static str>,
}

impl Toolchain {
    pub fn of(files: &dyn Files) -> Result<Self, FilesError> {
        let mut texts = HashMap::new();
        for &name in REQUIREMENTS.iter().chain(&READ_FILES) {
            texts.insert(name, files.text(&RepoPath::new(name))?.unwrap_or_default());
        }
        let mut project_files = ProjectFiles {
            texts,
            paths: files.paths()?,
            found: Self::default(),
        };
        project_files.javascript();
        project_files.python();
        project_files.ruby();
        project_files.compiled();
        project_files.others();
        Ok(project_files.found)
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

struct ProjectFiles<'a> {
    /// Of [`REQUIREMENTS`] and [`READ_FILES`]. A file that is not there is empty.
    texts: HashMap<&'static str, String>,
    paths: &'a [RepoPath],
    found: Toolchain,
}

impl ProjectFiles<'_> {
    fn javascript(&mut self) {
        let Ok(package) = serde_json::from_str::<serde_json::Value>(&self.text("package.json"))
        else {
            return;
        };
        let yarn = match self.has(".yarnrc.yml") {
            true => "yarn install --immutable",
            false => "yarn install --frozen-lockfile",
        };
        let managers = [
            (
                "pnpm-lock.yaml",
                "pnpm install --frozen-lockfile",
                "pnpm test",
            ),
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
        self.leaves(&["node_modules/"]);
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
        let pytest = ".venv/bin/python -m pytest";
        let (install, inputs, test): (String, &[_], _) = if self.has("uv.lock") {
            let extras = test_extras(&project).map(|name| format!(" --extra {name}"));
            let install = format!("uv sync --locked{}", extras.collect::<String>());
            (install, &["uv.lock"], "uv run pytest")
        } else if self.has("poetry.lock") {
            (
                "poetry install".into(),
                &["poetry.lock"],
                "poetry run pytest",
            )
        } else if self.has("requirements.txt") {
            let lists = REQUIREMENTS.iter().filter(|list| self.has(list));
            let lists: Vec<_> = lists.map(|list| format!("-r {list}")).collect();
            (pip(&lists.join(" ")), &REQUIREMENTS, pytest)
        } else if self.has("setup.py") || project.contains("[project]") {
            let install = match &*test_extras(&project).collect::<Vec<_>>().join(",") {
                "" => pip("-e ."),
                extras => pip(&format!("-e '.[{extras}]'")),
            };
            (install, &["pyproject.toml", "setup.py"], pytest)
        } else {
            return;
        };
        self.install(install, inputs);
        self.leaves(&[".venv/", "**/__pycache__/", "**/*.egg-info/"]);
        self.found.tests.extend(uses_pytest.then_some(test));
    }

    fn ruby(&mut self) {
        if !self.has("Gemfile") {
            return;
        }
        self.install("bundle install", &["Gemfile", "Gemfile.lock"]);
        self.leaves(&["Gemfile.lock"]);
        if self.has("spec/") {
            self.found.tests.push("bundle exec rspec");
        } else if self.has("Rakefile") && self.has("test/") {
            self.found.tests.push("bundle exec rake test");
        }
    }

    /// Those whose test command fetches what it needs.
    fn compiled(&mut self) {
        let (maven, gradle) = (
            if self.has("mvnw") {
                "./mvnw -B test"
            } else {
                "mvn -B test"
            },
            if self.has("gradlew") {
                "./gradlew test"
            } else {
                "gradle test"
            },
        );
        let tools: [(_, _, &[_]); 6] = [
            (
                "Cargo.toml",
                "cargo test --workspace",
                &["target/", "Cargo.lock"],
            ),
            ("go.mod", "go test ./...", &[]),
            ("pom.xml", maven, &["**/target/"]),
            (
                "{build,settings}.gradle{,.kts}",
                gradle,
                &[".gradle/", "**/build/"],
            ),
            (
                "*.{sln,slnx,csproj,fsproj}",
                "dotnet test",
                &["**/bin/", "**/obj/"],
            ),
            ("Package.swift", "swift test", &[".build/"]),
        ];
        for (marker, test, litter) in tools {
            if self.has(marker) {
                self.found.tests.push(test);
                self.leaves(litter);
            }
        }
    }

    fn others(&mut self) {
        if self.has("mix.exs") {
            self.install("mix deps.get", &["mix.exs", "mix.lock"]);
            self.leaves(&["deps/", "_build/"]);
            self.found.tests.push("mix test");
        }
        if self.has("composer.json") {
            self.install("composer install", &["composer.json", "composer.lock"]);
            self.leaves(&["vendor/", "composer.lock"]);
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

    /// Nothing that the repository has a file in is litter: a task's change to it would be dropped.
    fn leaves(&mut self, patterns: &[&'static str]) {
        let ignored = self.text(".gitignore");
        let name = |pattern: &'_ str| pattern.trim().trim_matches(['/', '*']).to_owned();
        for pattern in patterns {
            let is_ignored = ignored.lines().any(|line| name(line) == name(pattern));
            if !is_ignored && !self.has(pattern) {
                self.found.litter.push(pattern);
            }
        }
    }

    fn has(&self, pattern: &str) -> bool {
        let set = PatternSet::parse([pattern]);
        set.is_ok_and(|set| set.select(self.paths).next().is_some())
    }

    fn text(&self, name: &str) -> String {
        self.texts[name].clone()
    }
}
