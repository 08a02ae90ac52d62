//! The member list of a large glob, stored beside the ledgers so that receipts stay small.
//!
//! A list is split into chunks at positions that depend on the paths alone. Similar lists therefore
//! share most chunks, and branches never conflict in them.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Binding;
use crate::vfs::{Bytes, Digest, ProjectPath, View};

const DIRECTORY: &str = ".gatefold/manifests";
const AVERAGE_CHUNK_MEMBERS: u64 = 128;

fn get_chunk_path(hash: Digest) -> ProjectPath {
    ProjectPath::new_unchecked(format!("{DIRECTORY}/{hash}.jsonl"))
}

impl Binding {
    /// Moves `files` to a manifest, and returns the files of its chunks.
    pub(crate) fn extract_manifest(&mut self) -> Vec<(ProjectPath, Bytes)> {
        let (members, mut chunks) = (Vec::from_iter(std::mem::take(&mut self.files)), Vec::new());
        let is_boundary = |(path, _): &(ProjectPath, Digest)| {
            xxhash_rust::xxh3::xxh3_64(path.as_bytes()).is_multiple_of(AVERAGE_CHUNK_MEMBERS)
        };
        for chunk in members.split_inclusive(is_boundary) {
            let mut text = String::new();
            for member in chunk {
                writeln!(text, "{}", serde_json::json!(member)).ok();
            }
            let hash = Digest::of(&text);
            self.manifest.push(hash);
            chunks.push((get_chunk_path(hash), Bytes::new(text.into())));
        }
        chunks
    }

    /// Returns the members of a glob or a list, or `None` if they were not recorded or a chunk of
    /// the manifest is missing.
    pub(crate) fn read_members(&self, view: &dyn View) -> Option<BTreeMap<ProjectPath, Digest>> {
        let mut members = self.files.clone();
        for &hash in &self.manifest {
            let text = crate::text::decode(&view.read_bytes(&get_chunk_path(hash))?)?;
            (Digest::of(&text) == hash).then_some(())?;
            for line in text.lines() {
                members.extend([serde_json::from_str::<(ProjectPath, Digest)>(line).ok()?]);
            }
        }
        (!members.is_empty() || self.sha256.is_none()).then_some(members)
    }
}
