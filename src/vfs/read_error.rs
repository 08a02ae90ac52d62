//! Why a path exists but cannot be read.

use super::{Digest, MAX_FILE_BYTES};

/// The message is a predicate; the caller prepends the path.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("is a directory")]
    Directory,
    #[error("is not a regular file")]
    SpecialFile,
    #[error("exceeds the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("is behind a symlink that is absolute or points outside the project")]
    EscapingSymlink,
    #[error("is behind a symlink loop")]
    SymlinkLoop,
    #[error("is in a submodule")]
    Submodule,
    #[error("is a Git LFS pointer whose content was not fetched")]
    LfsPointer,
    #[error("is in a git object that this clone lacks")]
    NotFetched,
    /// Only the file's hash is known. It stands in for content that is no longer there.
    #[error("is not available in the version {}", .0.to_short_hex())]
    Unavailable(Digest),
    #[error("cannot be read: {0}")]
    Io(String),
}

impl ReadError {
    /// The content hash of an unreadable path. Leases store it, so these tags never change.
    pub fn to_digest(&self) -> Digest {
        let tag = match self {
            Self::Directory => "is a directory",
            Self::SpecialFile => "is not a regular file",
            Self::TooLarge => "is over the limit of 256 MiB",
            Self::EscapingSymlink => "is behind a link that leaves the project",
            Self::Unavailable(hash) => return *hash,
            _ => "cannot be read",
        };
        Digest::of_parts(["unreadable", tag])
    }
}

impl From<ReadError> for std::io::Error {
    fn from(error: ReadError) -> Self {
        Self::other(format!("it {error}"))
    }
}
