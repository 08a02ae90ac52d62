//! Views of a project directory, the paths within it, and content hashes.
//!
//! All higher layers read files through a [`View`], so the same derivation runs on a disk, on a
//! submission overlaid on it, or on a simulation.

mod content;
mod disk;
mod git;
mod gitignore;
mod glob;
mod glob_walk;
mod memoized;
mod names;
mod overlay;
mod path;
mod read_error;
mod recorder;
mod tree;

use std::sync::Arc;

pub(crate) use content::{Content, Digest, find_lfs_object_id};
pub(crate) use disk::Disk;
#[cfg(any(test, fuzzing))]
pub(crate) use git::parse_tree;
pub(crate) use git::{Git, GitError, GitTree, ObjectStore};
pub(crate) use glob::{Glob, Variables};
pub(crate) use glob_walk::GlobSet;
pub(crate) use memoized::MemoizedView;
pub(crate) use names::{find_conflict_original, find_portability_problem};
pub(crate) use overlay::Overlay;
pub use path::ProjectPath;
pub(crate) use path::{compare_naturally, to_nfc};
pub(crate) use read_error::ReadError;
pub(crate) use recorder::{Observation, Recorder};
use serde::{Deserialize, Serialize};
pub(crate) use tree::{ListError, Tree};

/// The largest file that is read.
pub(crate) const MAX_FILE_BYTES: u64 = 256 << 20;

pub(crate) type Bytes = Arc<Vec<u8>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Missing,
    File(Bytes),
    Unreadable(ReadError),
}

impl Entry {
    pub fn into_bytes(self) -> Option<Bytes> {
        match self {
            Self::File(bytes) => Some(bytes),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
    /// A symlink in a listing; or a pipe, a device, or an inaccessible path.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    pub name: String,
    pub kind: Kind,
}

/// A directory's children, or why it cannot be listed. A missing directory has none.
pub(crate) type Listing = Result<Vec<Child>, ReadError>;

/// Changes whenever a file's content or a directory's listing does. It avoids reads, and never
/// affects a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(#[serde(with = "postcard::fixint::le")] u64);

impl Stamp {
    /// The file changed so recently that another change could share its clock tick.
    pub const UNTRUSTED: Self = Self(0);
    pub const MISSING: Self = Self(1);

    pub fn of(parts: &[u64]) -> Self {
        let mix =
            |seed, part: &u64| xxhash_rust::xxh3::xxh3_64_with_seed(&part.to_le_bytes(), seed);
        Self(parts.iter().fold(0, mix).max(2))
    }

    pub fn hash_with_path(self, path: &str) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(path.as_bytes(), self.0)
    }

    /// Whether `path` still has this stamp in `view`.
    pub fn is_current(self, view: &dyn View, path: &str) -> bool {
        self != Self::UNTRUSTED && view.probe(path).1 == self
    }
}

/// A directory that can be read. Paths are relative, in NFC, with `/`; the root is `""`.
pub trait View: Send + Sync {
    fn read(&self, path: &str) -> (Entry, Stamp);
    fn list(&self, directory: &str) -> (Listing, Stamp);
    fn probe(&self, path: &str) -> (Option<Kind>, Stamp);

    fn read_bytes(&self, path: &str) -> Option<Bytes> {
        self.read(path).0.into_bytes()
    }

    fn hash_content(&self, path: &str) -> Option<Digest> {
        self.read_bytes(path).map(|bytes| Content::new(path, &bytes).digest)
    }

    /// Like [`Self::hash_content`], but an unreadable path has a hash too, so that it differs from
    /// a missing one.
    fn hash_entry(&self, path: &str) -> Option<Digest> {
        match self.read(path).0 {
            Entry::Missing => None,
            Entry::File(bytes) => Some(Content::new(path, &bytes).digest),
            Entry::Unreadable(error) => Some(error.to_digest()),
        }
    }

    /// Returns `None` for a missing file, and an error for an unreadable one.
    fn try_read(&self, path: &str) -> Result<Option<Bytes>, ReadError> {
        match self.read(path).0 {
            Entry::Missing => Ok(None),
            Entry::File(bytes) => Ok(Some(bytes)),
            Entry::Unreadable(error) => Err(error),
        }
    }

    /// May be false for a directory, if only a listing could tell.
    fn is_known_directory(&self, path: &str) -> bool {
        self.probe(path).0 == Some(Kind::Directory)
    }

    fn exists(&self, path: &str) -> bool {
        self.probe(path).0.is_some()
    }
}

/// `directory/name`, where the root is `""`.
pub(crate) fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.into() } else { [directory, name].join("/") }
}

/// The directory that holds `path`.
pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}
