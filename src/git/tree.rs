//! Looking into trees, comparing them and editing them, at a cost that follows what differs.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;

use super::command::items;
use super::objects::Kind;
use super::{Repo, Result};
use crate::model::{CapturedWork, CommitId, Hasher, ObjectId, RepoPath, TreeId};

const FOLDER: u32 = 0o40000;
const FILE: u32 = 0o100644;
const EXECUTABLE: u32 = 0o100755;
const SUBMODULE: u32 = 0o160000;
const PERMISSIONS: u32 = 0o7777;
const OWNER_EXECUTES: u32 = 0o100;

/// What a tree holds under a name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: u32,
    pub id: ObjectId,
}

impl TreeEntry {
    pub fn file(id: ObjectId) -> Self {
        Self { mode: FILE, id }
    }

    pub fn is_folder(&self) -> bool {
        self.mode == FOLDER
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    /// Whether it has content: a file or a symbolic link.
    pub fn is_blob(&self) -> bool {
        !self.is_folder() && !self.is_submodule()
    }

    fn subtree(&self) -> Option<TreeId> {
        self.is_folder().then(|| TreeId::new(self.id.as_str()))
    }
}

/// A file that differs between two trees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: RepoPath,
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

impl CapturedWork {
    pub fn of(start: CommitId, commit: CommitId, changes: &[Change]) -> Self {
        let mut hasher = Hasher::default();
        for Change { path, new, .. } in changes {
            let (mode, id) = new.as_ref().map_or((0, ""), |it| (it.mode, it.id.as_str()));
            hasher
                .field(path.as_bytes())
                .field(mode.to_be_bytes())
                .field(id);
        }
        let files = changes.iter().map(|it| it.path.to_string()).collect();
        Self {
            start,
            commit,
            files,
            changes: hasher.finish(),
        }
    }
}

/// A tree object as git stores it: rows of `<octal mode> <name>\0<binary id>`.
#[derive(Default)]
pub(super) struct Tree {
    content: Vec<u8>,
    /// Where each row starts, and last where the final one ends.
    bounds: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
struct TreeRow<'a>(&'a [u8]);

impl<'a> TreeRow<'a> {
    fn parts(self) -> (&'a [u8], &'a [u8], &'a [u8]) {
        let (mode, rest) = self.0.split_once_str(" ").unwrap_or_default();
        let (name, id) = rest.split_once_str("\0").unwrap_or_default();
        (mode, name, id)
    }

    fn name(self) -> &'a [u8] {
        self.parts().1
    }

    /// As git reads it: of a file's permissions, which old trees hold, only one bit counts.
    fn mode(self) -> u32 {
        match octal(self.parts().0) {
            mode if mode & !PERMISSIONS != FILE & !PERMISSIONS => mode,
            mode if mode & OWNER_EXECUTES == 0 => FILE,
            _ => EXECUTABLE,
        }
    }

    fn entry(self) -> TreeEntry {
        TreeEntry {
            mode: self.mode(),
            id: ObjectId::new(hex::encode(self.parts().2)),
        }
    }

    fn key(self) -> impl Iterator<Item = &'a u8> {
        let (mode, name, _) = self.parts();
        sort_key(name, octal(mode) == FOLDER)
    }
}

/// Git sorts a folder as if its name ended with a slash.
fn sort_key(name: &[u8], folder: bool) -> impl Iterator<Item = &u8> {
    name.iter().chain(folder.then_some(&b'/'))
}

fn octal(digits: &[u8]) -> u32 {
    digits
        .iter()
        .fold(0, |value, digit| (value << 3) | u32::from(digit & 7))
}

impl Tree {
    pub fn parse(content: Vec<u8>, id_bytes: usize) -> Self {
        let mut bounds = vec![0];
        let mut start = 0;
        while let Some(nul) = content[start..].find_byte(0) {
            start = content.len().min(start + nul + 1 + id_bytes);
            bounds.push(start);
        }
        Self { content, bounds }
    }

    fn rows(&self) -> impl Iterator<Item = TreeRow<'_>> {
        self.bounds
            .windows(2)
            .map(|row| TreeRow(&self.content[row[0]..row[1]]))
    }

    fn get(&self, name: &[u8]) -> Option<TreeEntry> {
        let (_, starts) = self.bounds.split_last()?;
        let index = [false, true].into_iter().find_map(|folder| {
            let key_at = |start: usize| TreeRow(&self.content[start..]).key();
            let order = |&start: &usize| key_at(start).cmp(sort_key(name, folder));
            starts.binary_search_by(order).ok()
        })?;
        Some(TreeRow(&self.content[starts[index]..self.bounds[index + 1]]).entry())
    }
}

fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() {
        name.into()
    } else {
        [folder, b"/", name].concat()
    }
}

/// A path below some folder, and what it should become.
type Edit<'a> = (&'a [u8], Option<&'a TreeEntry>);

impl Repo {
    fn tree_or_empty(&self, id: Option<&TreeId>) -> Result<Arc<Tree>> {
        id.map_or_else(|| Ok(Arc::default()), |id| self.read_tree(id))
    }

    /// The file or folder at `path`.
    pub fn entry(&self, tree: &TreeId, path: &[u8]) -> Result<Option<TreeEntry>> {
        let mut found = Some(TreeEntry {
            mode: FOLDER,
            id: ObjectId::new(tree.as_str()),
        });
        for name in path.split_str("/").filter(|name| !name.is_empty()) {
            let Some(folder) = found.and_then(|entry| entry.subtree()) else {
                return Ok(None);
            };
            found = self.read_tree(&folder)?.get(name);
        }
        Ok(found)
    }

    pub fn names_in(&self, tree: &TreeId, folder: &[u8]) -> Result<Vec<Vec<u8>>> {
        let folder = self.entry(tree, folder)?.and_then(|entry| entry.subtree());
        let folder = self.tree_or_empty(folder.as_ref())?;
        Ok(folder.rows().map(|row| row.name().into()).collect())
    }

    pub fn read_file(&self, tree: &TreeId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(tree, path.as_bytes())?;
        let file = entry.filter(TreeEntry::is_blob);
        file.map(|file| self.read_blob(&file.id)).transpose()
    }

    /// Every file of a tree, sorted.
    pub fn all_files(&self, tree: &TreeId) -> Result<Vec<(RepoPath, TreeEntry)>> {
        let listing = self.git("ls-tree -r -z").arg(tree.as_str()).run()?;
        let row = |row: &[u8]| {
            let (about, path) = row.split_once_str("\t")?;
            let mut about = about.split_str(" ");
            let mode = octal(about.next()?);
            let id = ObjectId::new(about.nth(1)?.to_str_lossy());
            Some((RepoPath::new(path), TreeEntry { mode, id }))
        };
        Ok(items(&listing).filter_map(row).collect())
    }

    /// The file at `path`, or the files below it, sorted.
    pub fn files_at(&self, tree: &TreeId, path: &[u8]) -> Result<Vec<(RepoPath, TreeEntry)>> {
        let mut added = Vec::new();
        self.compare(path, None, self.entry(tree, path)?, &mut added)?;
        let file = |change: Change| Some((change.path, change.new?));
        Ok(added.into_iter().filter_map(file).collect())
    }

    /// The files that differ, sorted.
    pub fn diff(&self, old: &TreeId, new: &TreeId) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let (old, new) = (self.entry(old, b"")?, self.entry(new, b"")?);
        self.compare(b"", old, new, &mut changes)?;
        Ok(changes)
    }

    pub fn diff_commits(&self, old: &CommitId, new: &CommitId) -> Result<Vec<Change>> {
        self.diff(&self.tree_of(old)?, &self.tree_of(new)?)
    }

    /// `old` and `new` are both folders or both files, where they exist.
    fn compare(
        &self,
        path: &[u8],
        old: Option<TreeEntry>,
        new: Option<TreeEntry>,
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let subtrees = [&old, &new].map(|side| side.as_ref().and_then(TreeEntry::subtree));
        if subtrees == [None, None] {
            let path = RepoPath::new(path);
            changes.push(Change { path, old, new });
            return Ok(());
        }
        let old = self.tree_or_empty(subtrees[0].as_ref())?;
        let new = self.tree_or_empty(subtrees[1].as_ref())?;
        let (mut old, mut new) = (old.rows().peekable(), new.rows().peekable());
        loop {
            let order = match (old.peek(), new.peek()) {
                (None, None) => return Ok(()),
                (Some(a), Some(b)) if a == b => Ordering::Equal,
                (Some(a), Some(b)) => a.key().cmp(b.key()),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            let a = old.next_if(|_| order.is_le());
            let b = new.next_if(|_| order.is_ge());
            if let Some(row) = a.or(b).filter(|_| a != b) {
                let path = join(path, row.name());
                self.compare(&path, a.map(TreeRow::entry), b.map(TreeRow::entry), changes)?;
            }
        }
    }

    /// `tree` with each path set to its entry or removed. A file replaces a folder of the same name
    /// and the other way round, so callers check for that first.
    pub fn edit<'a>(
        &self,
        tree: &TreeId,
        edits: impl IntoIterator<Item = (&'a RepoPath, Option<&'a TreeEntry>)>,
    ) -> Result<TreeId> {
        let edits = Vec::from_iter(edits.into_iter().map(|(path, to)| (path.as_bytes(), to)));
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        let content = self.edited(Some(tree), edits)?;
        self.write_object(Kind::Tree, &content).map(TreeId::new)
    }

    fn edited(&self, tree: Option<&TreeId>, edits: Vec<Edit>) -> Result<Vec<u8>> {
        let tree = self.tree_or_empty(tree)?;
        let mut here: BTreeMap<&[u8], Option<TreeEntry>> = BTreeMap::new();
        let mut below: BTreeMap<&[u8], Vec<Edit>> = BTreeMap::new();
        for (path, to) in edits {
            if let Some((folder, rest)) = path.split_once_str("/") {
                below.entry(folder).or_default().push((rest, to));
            } else {
                here.insert(path, to.cloned());
            }
        }
        for (name, edits) in below {
            let folder = tree.get(name).and_then(|entry| entry.subtree());
            let content = self.edited(folder.as_ref(), edits)?;
            if !content.is_empty() {
                let id = ObjectId::new(self.write_object(Kind::Tree, &content)?);
                here.insert(name, Some(TreeEntry { mode: FOLDER, id }));
            } else if folder.is_some() {
                here.entry(name).or_default();
            }
        }
        let written: Vec<Vec<u8>> = (here.iter())
            .filter_map(|(name, entry)| {
                let TreeEntry { mode, id } = entry.as_ref()?;
                let id = hex::decode(id.as_str()).expect("git prints ids in hexadecimal");
                Some([format!("{mode:o} ").as_bytes(), name, b"\0", &id].concat())
            })
            .collect();
        let kept = tree.rows().filter(|row| !here.contains_key(row.name()));
        let mut rows: Vec<TreeRow> = kept.chain(written.iter().map(|row| TreeRow(row))).collect();
        rows.sort_by(|a, b| a.key().cmp(b.key()));
        Ok(bstr::concat(rows.iter().map(|row| row.0)))
    }

    /// A unified diff that neither the user's settings nor the repository's size alters: a task whose
    /// brief holds one is redone when it differs.
    pub fn patch(&self, old: &str, new: &str) -> Result<String> {
        let settings = [
            "core.quotePath=false",
            "core.abbrev=12",
            "diff.suppressBlankEmpty=false",
        ];
        let patch = self
            .git("diff-tree -r -p -M")
            // It would read the whole index, which has no say in a diff of two trees.
            .env("GIT_INDEX_FILE", self.state_dir().join("no-index"))
            .args([old, new, "--"]);
        let patch = patch.settings(settings).run()?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }
}
