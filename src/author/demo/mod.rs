//! A small project with a workflow, to try fleet on.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Error, Result};
use crate::git::Repo;
use crate::workflow::Cli;

const FOLDER: &str = "fleet-demo";

const FILES: [(&str, &str); 6] = [
    // sh cannot read the line endings that `core.autocrlf` would give its scripts.
    (".gitattributes", "* text eol=lf\n"),
    ("README.md", include_str!("README.md")),
    ("check.sh", include_str!("check.sh")),
    ("formats/binary.examples", "1 1\n6 110\n42 101010\n"),
    (
        "formats/ordinal.examples",
        "1 1st\n12 12th\n23 23rd\n42 42nd\n",
    ),
    ("formats/roman.examples", "3 III\n4 IV\n1994 MCMXCIV\n"),
];

/// Makes the project as a repository of one commit, and gives its folder. Its agent is `cli`, or
/// else a script.
pub fn make_demo(cwd: &Path, folder: Option<&Path>, cli: Option<Cli>) -> Result<PathBuf> {
    Repo::require_recent_git()?;
    let folder = match folder {
        Some(folder) => empty_folder(cwd.join(folder))?,
        // Inside a repository, a new folder would litter the user's checkout.
        None if Repo::discover(cwd).is_ok() => temporary_folder()?,
        None => new_folder_in(cwd)?,
    };
    let (name, agent) = match cli {
        Some(cli) => (cli.as_str(), format!("cli: {cli}")),
        None => ("scripted", "command: [sh, scripted-agent.sh]".into()),
    };
    let workflow = format!(
        "name: numbers\n\nagents:\n  {name}:\n    {agent}\n\ndefaults:\n  agent: {name}\n\n{}",
        include_str!("tasks.yaml")
    );
    // The script holds the answers, so it is left out when a real agent runs.
    let script = cli
        .is_none()
        .then_some(("scripted-agent.sh", include_str!("scripted-agent.sh")));
    let files = FILES.into_iter().chain([("fleet.yaml", &*workflow)]);
    for (name, text) in files.chain(script) {
        let path = folder.join(name);
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, text))
            .map_err(Error::writing(&path))?;
    }
    Repo::init(&folder)?.commit_everything("Start with the examples and the workflow")?;
    Ok(folder)
}

fn empty_folder(folder: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
    let mut entries = fs::read_dir(&folder).map_err(Error::writing(&folder))?;
    match entries.next() {
        Some(_) => Err(Error::FolderInUse(folder)),
        None => Ok(folder),
    }
}

fn temporary_folder() -> Result<PathBuf> {
    let made = tempfile::TempDir::with_prefix(format!("{FOLDER}-"));
    Ok(made.map_err(Error::writing(&std::env::temp_dir()))?.keep())
}

/// `fleet-demo`, or if that is taken `fleet-demo-2`, and so on.
fn new_folder_in(parent: &Path) -> Result<PathBuf> {
    let (mut folder, mut number) = (parent.join(FOLDER), 1);
    while let Err(error) = fs::create_dir(&folder) {
        if error.kind() != ErrorKind::AlreadyExists {
            return Err(Error::writing(&folder)(error));
        }
        number += 1;
        folder = parent.join(format!("{FOLDER}-{number}"));
    }
    Ok(folder)
}
