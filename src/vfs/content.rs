//! Content hashes that are stable across checkouts and editors.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::text::{self, Document};

/// A SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex::serde::no_prefix")] [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes a sequence. Each part is length-prefixed, so `ab, c` differs from `a, bc`.
    pub fn of_parts<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// Returns the first 12 hex digits.
    pub fn to_short_hex(self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.to_short_hex())
    }
}

const TEXT_EXTENSIONS: &[&str] =
    &["md", "markdown", "mdx", "txt", "json", "yaml", "yml", "toml", "csv", "html"];
const BINARY_EXTENSIONS: &[&str] =
    &["bin", "dat", "docx", "epub", "gif", "jpeg", "jpg", "pdf", "png", "webp", "zip"];

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    extensions.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

/// A file's identity, and its text if it has one.
#[derive(Clone)]
pub(crate) struct Content {
    pub digest: Digest,
    pub document: Option<Arc<Document>>,
}

impl Content {
    pub(crate) fn new(path: &str, bytes: &[u8]) -> Self {
        let decoded =
            if has_extension(path, BINARY_EXTENSIONS) { None } else { text::decode(bytes) };
        match decoded.filter(|text| memchr::memchr(0, text.as_bytes()).is_none()) {
            Some(text) => Self {
                digest: Digest::of(&text),
                document: Some(Arc::new(Document::new(path, text))),
            },
            None => Self { digest: Digest::of(bytes), document: None },
        }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        self.document.as_deref().map(Document::text)
    }

    /// Whether `path` has a text extension, so that undecodable bytes are an error.
    pub(crate) fn must_be_text(path: &str) -> bool {
        has_extension(path, TEXT_EXTENSIONS)
    }
}

/// Returns the SHA-256, in hex, of the content that `bytes` point to, if they are a Git LFS pointer.
pub(crate) fn find_lfs_object_id(bytes: &[u8]) -> Option<&str> {
    let rest = std::str::from_utf8(bytes.strip_prefix(b"version https://git-lfs.")?).ok()?;
    let id = rest.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::{Content, Digest};

    #[test]
    fn text_keeps_its_identity_however_it_is_saved() {
        let utf16: Vec<u8> = "\u{feff}潮\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["潮\n".as_bytes(), "\u{feff}潮\r\n".as_bytes(), &utf16] {
            assert_eq!(Content::new("a.md", bytes).digest, Digest::of("潮\n"));
        }
    }

    #[test]
    fn other_files_are_hashed_as_they_are() {
        assert_eq!(Content::new("a.png", b"a\r\n").digest, Digest::of("a\r\n"));
        assert_eq!(Content::new("a", b"\0\r\n").digest, Digest::of("\0\r\n"));
    }
}
