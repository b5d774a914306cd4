//! Short fingerprints. They are stored in lock files, so how they are made must never change.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first 64 bits of a BLAKE3 hash. A digest is only ever compared with the same task's last
/// one, so that is plenty.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(u64);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Hasher::default().field(bytes).finish()
    }

    pub fn to_i64(self) -> i64 {
        self.0.cast_signed()
    }

    /// The digest of a stream, which is never held in memory whole.
    pub fn of_reader(reader: impl std::io::Read) -> std::io::Result<Self> {
        let mut hasher = Hasher::default();
        hasher.0.update_reader(reader)?;
        Ok(hasher.finish())
    }
}

/// Builds a [`Digest`] from a sequence of fields.
#[derive(Default)]
pub struct Hasher(blake3::Hasher);

impl Hasher {
    /// Adds a field with its length, so that `ab, c` and `a, bc` differ.
    pub fn field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.0.update(&(bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
        self
    }

    pub fn digest(&mut self, digest: Option<Digest>) -> &mut Self {
        match digest {
            Some(Digest(bits)) => self.field(bits.to_be_bytes()),
            None => self.field(""),
        }
    }

    pub fn finish(&self) -> Digest {
        let mut first = [0; 8];
        self.0.finalize_xof().fill(&mut first);
        Digest(u64::from_be_bytes(first))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a digest is 16 hexadecimal digits")]
pub struct NotADigest;

impl FromStr for Digest {
    type Err = NotADigest;

    fn from_str(hex: &str) -> Result<Self, NotADigest> {
        match u64::from_str_radix(hex, 16) {
            Ok(bits) if hex.len() == 16 => Ok(Self(bits)),
            _ => Err(NotADigest),
        }
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hex = String::deserialize(deserializer)?;
        hex.parse().map_err(serde::de::Error::custom)
    }
}
