//! What can go wrong with the database.

use std::io;
use std::path::PathBuf;

use miette::Diagnostic;
use rusqlite::ErrorCode;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum StoreError {
    #[error("`{}` was written by a newer fleet (format {version})", path.display())]
    #[diagnostic(code(newer_state), help("upgrade fleet"))]
    Newer { path: PathBuf, version: u32 },

    #[error("fleet's database: {0}")]
    #[diagnostic(
        code(database),
        help("check that the repository's disk has room and can be written to")
    )]
    Sqlite(#[from] rusqlite::Error),

    #[error("fleet's database holds a row that cannot be read: {0}")]
    #[diagnostic(code(database))]
    Row(#[from] serde_json::Error),

    #[error("`{}`: {source}", path.display())]
    #[diagnostic(code(io))]
    Io { path: PathBuf, source: io::Error },

    #[error("fleet's database is damaged: {0}")]
    #[diagnostic(code(database))]
    Damaged(String),
}

impl StoreError {
    /// Whether the file's content is at fault, and not the disk or another process.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Row(_) | Self::Damaged(_) => true,
            Self::Sqlite(rusqlite::Error::SqliteFailure(failure, _)) => {
                // `Unknown` is SQLite's plain error, as for a table that is missing.
                matches!(
                    failure.code,
                    ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown
                )
            }
            Self::Sqlite(_) => true,
            Self::Newer { .. } | Self::Io { .. } => false,
        }
    }
}
