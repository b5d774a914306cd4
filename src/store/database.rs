//! Opening the database, and its tables.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, StoreError};
use crate::model::Masker;

const FILE: &str = "state.db";
const LOCK_FILE: &str = "state.lock";
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Each entry takes the database from the version that is its index to the next. Released entries
/// never change.
const MIGRATIONS: [&str; 1] = [include_str!("v1.sql")];

/// The database of one repository, shared by its workflows.
pub struct Store {
    pub(super) connection: Connection,
    pub(super) masker: Masker,
    /// Keeps writers out while the file is read as one that cannot change.
    _read_lock: Option<File>,
}

impl Store {
    /// Opens the database in `dir` for writing, and makes it if need be.
    pub fn open(dir: &Path) -> Result<Self> {
        let io = |source| StoreError::Io {
            path: dir.into(),
            source,
        };
        fs::create_dir_all(dir).map_err(io)?;
        // Switching to WAL ignores the busy timeout, so processes that start together take turns.
        let lock = File::create(dir.join(LOCK_FILE)).map_err(io)?;
        lock.lock().map_err(io)?;
        let path = dir.join(FILE);
        let mut store = Self::new(Connection::open(&path)?)?;
        let version = store.version(&path)?;
        // A checkpoint then outlives any crash of fleet. A power cut may cost the last few, and git
        // still says what has landed.
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL";
        store.connection.execute_batch(settings)?;
        store.migrate(version)?;
        Ok(store)
    }

    /// Opens the database without changing or making any file. With none, it reads as empty.
    ///
    /// [`Self::open`] may have to wait until it is dropped, so keep it only for a query.
    pub fn peek(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        if !path.exists() {
            return Self::empty();
        }
        // Even a reader makes WAL files. With none there, no one is writing and none is needed.
        let lock = File::open(dir.join(LOCK_FILE)).and_then(|it| it.lock_shared().map(|()| it));
        let at_rest = !sibling(&path, "-wal").exists();
        let escaped: String = (path.as_os_str().as_encoded_bytes().iter())
            .map(|byte| format!("%{byte:02x}"))
            .collect();
        let uri = format!("file:{escaped}?immutable={}", u8::from(at_rest));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let store = Self {
            _read_lock: lock.ok().filter(|_| at_rest),
            ..Self::new(Connection::open_with_flags(uri, flags)?)?
        };
        // A run that was killed before it made the tables has recorded nothing.
        if store.version(&path)? == 0 {
            return Self::empty();
        }
        Ok(store)
    }

    pub fn empty() -> Result<Self> {
        let mut store = Self::new(Connection::open_in_memory()?)?;
        store.migrate(0)?;
        Ok(store)
    }

    fn new(connection: Connection) -> Result<Self> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(Self {
            connection,
            masker: Masker::default(),
            _read_lock: None,
        })
    }

    /// Keeps these secrets out of all that is written from now on.
    #[must_use]
    pub fn masking(self, masker: Masker) -> Self {
        Self { masker, ..self }
    }

    fn version(&self, path: &Path) -> Result<u32> {
        let version = self
            .connection
            .pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version as usize > MIGRATIONS.len() {
            let path = path.into();
            return Err(StoreError::Newer { path, version });
        }
        Ok(version)
    }

    fn migrate(&mut self, from: u32) -> Result<()> {
        for (version, migration) in (1u32..).zip(MIGRATIONS).skip(from as usize) {
            let transaction = self.connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", version)?;
            transaction.commit()?;
        }
        Ok(())
    }

    /// Looks through the whole file, so that damage is met before a run and not during one.
    pub fn check(&self) -> Result<()> {
        let sql = "PRAGMA quick_check(1)";
        let verdict: String = self.connection.query_row(sql, [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(StoreError::Damaged(verdict));
        }
        Ok(())
    }

    /// Moves a damaged database out of the way, and says where to.
    pub fn set_aside(dir: &Path) -> Result<PathBuf> {
        let path = dir.join(FILE);
        let aside = dir.join(format!("damaged-{}.db", Timestamp::now().as_millisecond()));
        for suffix in ["-wal", "-shm", ""] {
            let from = sibling(&path, suffix);
            if from.exists() {
                let moved = fs::rename(&from, sibling(&aside, suffix));
                moved.map_err(|source| StoreError::Io { path: from, source })?;
            }
        }
        Ok(aside)
    }

    pub(super) fn encode(&self, value: &impl Serialize) -> Result<String> {
        let json = serde_json::to_string(value)?;
        if self.masker.leaked(json.as_bytes()).is_empty() {
            return Ok(json);
        }
        let mut value = serde_json::to_value(value)?;
        self.masker.seal_json(&mut value);
        Ok(value.to_string())
    }

    pub(super) fn decode<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
        if !self.masker.is_sealed(json) {
            return Ok(serde_json::from_str(json)?);
        }
        let mut value = serde_json::from_str(json)?;
        self.masker.unseal_json(&mut value);
        Ok(serde_json::from_value(value)?)
    }
}

fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
