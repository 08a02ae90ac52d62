//! Reads the entries of a ZIP archive, up to a limit on their total size.

use std::io::{Cursor, Read};

use percent_encoding::percent_decode_str;
use zip::ZipArchive;

use super::decode_as;

/// Counts only the entries that are read, so images cost nothing.
pub(super) const MAX_EXPANDED_BYTES: u64 = 64 << 20;
/// Starts an OLE compound file.
const COMPOUND_FILE_SIGNATURE: &[u8] = b"\xd0\xcf\x11\xe0";

pub(super) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    remaining_bytes: u64,
}

impl<'a> Archive<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self, String> {
        if bytes.starts_with(COMPOUND_FILE_SIGNATURE) {
            return Err("is password-protected, or is in the older `.doc` format".into());
        }
        let zip = ZipArchive::new(Cursor::new(bytes))
            .map_err(|error| format!("is not a complete ZIP archive: {error}"))?;
        Ok(Self { zip, remaining_bytes: MAX_EXPANDED_BYTES })
    }

    pub(super) fn contains(&self, path: &str) -> bool {
        self.zip.index_for_name_raw(path.as_bytes()).is_some()
    }

    /// Reads an entry as UTF-8, or as UTF-16 with a byte-order mark.
    pub(super) fn read_text(&mut self, path: &str) -> Result<String, String> {
        decode_as(&self.read_bytes(path)?, "utf-8")
            .map_err(|cause| format!("has an entry `{path}` that {cause}"))
    }

    pub(super) fn read_bytes(&mut self, path: &str) -> Result<Vec<u8>, String> {
        let describe = |error: &dyn std::fmt::Display| {
            format!("has an entry `{path}` that cannot be read: {error}")
        };
        let index = self.zip.index_for_name_raw(path.as_bytes());
        let index = index.ok_or_else(|| format!("has no entry `{path}`"))?;
        let entry = self.zip.by_index(index).map_err(|error| describe(&error))?;
        let (declared_size, mut bytes) = (entry.size(), Vec::new());
        if declared_size <= self.remaining_bytes {
            // The declared size may be false.
            let mut reader = entry.take(self.remaining_bytes + 1);
            reader.read_to_end(&mut bytes).map_err(|error| describe(&error))?;
        }
        let size = declared_size.max(bytes.len() as u64);
        self.remaining_bytes = self.remaining_bytes.checked_sub(size).ok_or_else(|| {
            format!("expands past the limit of {} MiB at `{path}`", MAX_EXPANDED_BYTES >> 20)
        })?;
        Ok(bytes)
    }
}

/// Returns the path of the entry that the URL `reference` names in the entry `base`.
pub(super) fn resolve_reference(base: &str, reference: &str) -> String {
    let reference = percent_decode_str(reference).decode_utf8_lossy();
    let mut segments: Vec<_> = base.split('/').filter(|_| !reference.starts_with('/')).collect();
    segments.pop();
    for segment in reference.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    segments.join("/")
}
