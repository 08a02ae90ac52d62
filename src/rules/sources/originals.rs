//! `.sources/NAME.json`: a source's files as they were fetched.
//!
//! They are the base of a three-way merge, and what locked rules are compared with. The project
//! commits them, so both work in a fresh clone and with no network.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::pack_lock::{LockedSource, PackLock, hash_content};
use crate::diagnostic::{IoContext, Result};
use crate::rules::RuleDirectory;
use crate::vfs::{Bytes, Content};

/// Contents, by path in the rule set.
pub(crate) type FileContents = BTreeMap<String, Bytes>;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredFile {
    Text(String),
    Binary { hex: String },
}

impl StoredFile {
    fn new(path: &str, bytes: &[u8]) -> Self {
        match Content::new(path, bytes).text() {
            Some(text) => Self::Text(text.into()),
            None => Self::Binary { hex: hex::encode(bytes) },
        }
    }

    fn into_bytes(self) -> Option<Bytes> {
        match self {
            Self::Text(text) => Some(Bytes::new(text.into())),
            Self::Binary { hex } => hex::decode(hex).ok().map(Bytes::new),
        }
    }
}

pub(crate) fn get_path(source_name: &str) -> String {
    format!(".sources/{source_name}.json")
}

/// Returns the stored files that have the hash which `lock` records. Any other counts as missing.
pub(crate) fn read_originals(directory: &RuleDirectory, lock: &PackLock) -> FileContents {
    let read_source = |source: &LockedSource| {
        let bytes = directory.read_bytes(&get_path(&source.name))?;
        let files: BTreeMap<String, StoredFile> = serde_json::from_slice(&bytes).ok()?;
        let files = files.into_iter().filter_map(|(path, file)| Some((path, file.into_bytes()?)));
        let is_intact = |(path, bytes): &(String, Bytes)| {
            source.files.get(path) == Some(&hash_content(path, bytes))
        };
        Some(Vec::from_iter(files.filter(is_intact)))
    };
    lock.sources.iter().filter_map(read_source).flatten().collect()
}

/// `read_file` returns the original at a path of `source`, if it is known.
pub(crate) fn encode_originals(
    source: &LockedSource,
    read_file: impl Fn(&str) -> Option<Bytes>,
) -> Result<Bytes> {
    let files = source
        .files
        .keys()
        .filter_map(|path| Some((path, StoredFile::new(path, &read_file(path)?))));
    let json = serde_json::to_string_pretty(&BTreeMap::from_iter(files));
    Ok(Bytes::new((json.with_io_context("encode", get_path(&source.name))? + "\n").into()))
}
