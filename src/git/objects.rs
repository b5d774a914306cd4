//! Reading and writing objects through long-lived git processes.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use parking_lot::Mutex;

use super::server::Server;
use super::tree::Tree;
use super::{GitError, Repo, Result};
use crate::model::{CommitId, ObjectId, TreeId};

/// The cache of trees is emptied when it holds this many bytes.
const TREE_CACHE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Objects {
    reader: Mutex<Option<Server>>,
    writers: [Mutex<Option<Server>>; 3],
    trees: Mutex<TreeCache>,
}

#[derive(Default)]
struct TreeCache {
    trees: HashMap<TreeId, Arc<Tree>>,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Blob,
    Tree,
    Commit,
}

impl Repo {
    /// The id and content of whatever `revision` names.
    fn object(&self, revision: &str) -> Result<Option<(String, Vec<u8>)>> {
        if revision.contains(['\n', '\r']) {
            return Ok(None);
        }
        let start = || self.git("cat-file --batch");
        Server::with(&self.objects().reader, "cat-file", start, |server| {
            let header = server.ask(revision.as_bytes())?;
            // `<id> <type> <size>`, or the request followed by `missing` or `ambiguous`.
            let Some(Ok(size)) = header.rsplit(' ').next().map(str::parse::<usize>) else {
                return Ok(None);
            };
            let mut content = vec![0; size + 1];
            server.answers.read_exact(&mut content)?;
            content.pop();
            Ok(header.split(' ').next().map(|id| (id.into(), content)))
        })
    }

    fn content(&self, id: &str) -> Result<Vec<u8>> {
        let found = self.object(id)?.map(|(_, content)| content);
        found.ok_or_else(|| GitError::MissingObject(id.into()))
    }

    /// The commit that `revision` names, if any.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let found = self.object(&format!("{revision}^{{commit}}"))?;
        Ok(found.map(|(id, _)| CommitId::new(id)))
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        let content = self.content(commit.as_str())?;
        let id = content.get("tree ".len().."tree ".len() + commit.as_str().len());
        let id = id.ok_or_else(|| GitError::MissingObject(format!("{commit}^{{tree}}")))?;
        Ok(TreeId::new(String::from_utf8_lossy(id)))
    }

    pub fn read_blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        self.content(id.as_str())
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<ObjectId> {
        self.write_object(Kind::Blob, content).map(ObjectId::new)
    }

    pub(super) fn read_tree(&self, id: &TreeId) -> Result<Arc<Tree>> {
        if let Some(tree) = self.objects().trees.lock().trees.get(id) {
            return Ok(Arc::clone(tree));
        }
        let content = self.content(id.as_str())?;
        let bytes = content.len();
        let tree = Arc::new(Tree::parse(content, id.as_str().len() / 2));
        let mut cache = self.objects().trees.lock();
        if cache.bytes > TREE_CACHE_BYTES {
            *cache = TreeCache::default();
        }
        cache.bytes += bytes;
        cache.trees.insert(id.clone(), Arc::clone(&tree));
        Ok(tree)
    }

    pub(super) fn write_object(&self, kind: Kind, content: &[u8]) -> Result<String> {
        let name = ["blob", "tree", "commit"][kind as usize];
        // Since 2.40 git would refuse a tree for what it held before, such as a linked `.mailmap`.
        let words = "hash-object -w --literally --no-filters --stdin-paths -t";
        let start = || self.git(words).arg(name);
        let writer = &self.objects().writers[kind as usize];
        Server::with(writer, "hash-object", start, |server| {
            server.ask_by_path(content)
        })
    }
}
