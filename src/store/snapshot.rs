//! Every version of a file that the engine wrote, replaced or set aside. Nothing here is ever removed.

use std::io::{self, Read, Seek, Write};

use cap_std::fs::OpenOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Store, get_local_path, ignore_not_found};
use crate::diagnostic::{IoContext, Result};
use crate::ledger::format_current_time;
use crate::vfs::{Bytes, Content, Digest, ProjectPath, View};

const INDEX_PATH: &str = "snapshots/index.jsonl";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SnapshotReason {
    Written,
    /// It was there before a write or a removal.
    Replaced,
    /// A decision or an adoption was based on it, or a task began with it.
    #[serde(rename = "judged")]
    Evaluated,
    /// It was in a workspace that was cancelled or refreshed.
    SetAside,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    #[schemars(with = "String")]
    pub path: ProjectPath,
    /// Its content identity.
    #[schemars(with = "String")]
    pub sha256: Digest,
    /// The hash of its exact bytes, which names the stored copy.
    #[schemars(with = "String")]
    pub blob: Digest,
    pub why: SnapshotReason,
    pub task: String,
    pub at: String,
}

impl Version {
    /// `blob` is the hash of `bytes`.
    pub(crate) fn new(
        path: &ProjectPath,
        bytes: &[u8],
        blob: Digest,
        reason: SnapshotReason,
        task: &str,
    ) -> Self {
        let (sha256, at) = (Content::new(path, bytes).digest, format_current_time());
        Self { path: path.clone(), sha256, blob, why: reason, task: task.into(), at }
    }
}

fn get_blob_path(blob: Digest) -> String {
    get_local_path(&format!("snapshots/{blob}"))
}

/// A batch of snapshots, with one addition to the index.
pub(super) struct SnapshotBatch<'a> {
    store: &'a Store,
    task: &'a str,
    /// Starts with a line end, in case a crash left a partial last line in the index.
    lines: Vec<u8>,
    unsynced: Vec<String>,
}

impl SnapshotBatch<'_> {
    pub(crate) fn add_file(
        &mut self,
        path: &ProjectPath,
        bytes: &[u8],
        reason: SnapshotReason,
    ) -> io::Result<()> {
        let blob = Digest::of(bytes);
        if self.store.disk.read_bytes(&get_blob_path(blob)).is_none_or(|stored| *stored != bytes) {
            self.store.write_file(&get_blob_path(blob), bytes)?;
            self.unsynced.push(get_blob_path(blob));
        }
        let version = Version::new(path, bytes, blob, reason, self.task);
        self.lines.push(b'\n');
        Ok(serde_json::to_writer(&mut self.lines, &version)?)
    }

    /// Appends to the index, and syncs it with the new blobs.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        if !self.lines.is_empty() {
            self.store
                .dir()
                .open_with(
                    get_local_path(INDEX_PATH),
                    OpenOptions::new().create(true).append(true),
                )?
                .write_all(&self.lines)?;
            self.unsynced.extend([get_local_path(INDEX_PATH), get_local_path("snapshots")]);
        }
        self.store.sync_paths(&self.unsynced)
    }
}

pub(crate) struct SnapshotStore<'a> {
    pub(super) store: &'a Store,
}

impl<'a> SnapshotStore<'a> {
    pub(super) fn start_batch(&self, task: &'a str) -> SnapshotBatch<'a> {
        SnapshotBatch { store: self.store, task, lines: Vec::new(), unsynced: Vec::new() }
    }

    pub(crate) fn save_files<'f>(
        &self,
        task: &'a str,
        reason: SnapshotReason,
        files: impl IntoIterator<Item = (&'f ProjectPath, &'f Bytes)>,
    ) -> Result<()> {
        let mut batch = self.start_batch(task);
        for (path, bytes) in files {
            batch.add_file(path, bytes, reason).with_io_context("snapshot", path)?;
        }
        batch.finish().with_io_context("write", get_local_path(INDEX_PATH))
    }

    /// Stores `bytes` with no index entry and no sync, for a copy that is usually never needed.
    pub(crate) fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        let blob = Digest::of(bytes);
        let stored = self.store.dir().metadata(get_blob_path(blob));
        if !stored.is_ok_and(|stored| stored.len() == bytes.len() as u64) {
            self.store.replace_file(&get_blob_path(blob), bytes)?;
        }
        Ok(blob)
    }

    /// Returns `None` if the blob is missing or does not match its hash.
    pub(crate) fn read_blob(&self, blob: Digest) -> Result<Option<Bytes>> {
        let bytes = self
            .store
            .disk
            .try_read(&get_blob_path(blob))
            .with_io_context("read", get_blob_path(blob))?;
        Ok(bytes.filter(|bytes| Digest::of(&**bytes) == blob))
    }

    /// Returns the index entries from byte `offset` on, oldest first.
    pub(crate) fn list_versions(&self, offset: u64) -> Result<Vec<Version>> {
        let read_tail = || {
            let (mut file, mut bytes) =
                (self.store.dir().open(get_local_path(INDEX_PATH))?, Vec::new());
            file.seek(io::SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        let Some(index) =
            ignore_not_found(read_tail()).with_io_context("read", get_local_path(INDEX_PATH))?
        else {
            return Ok(Vec::new());
        };
        // A crash can leave a partial line.
        Ok(index
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }

    pub(crate) fn get_index_length(&self) -> Result<u64> {
        let metadata = ignore_not_found(self.store.dir().metadata(get_local_path(INDEX_PATH)))
            .with_io_context("read", get_local_path(INDEX_PATH))?;
        Ok(metadata.map_or(0, |metadata| metadata.len()))
    }

    pub(super) fn truncate_index(&self, length: u64) -> io::Result<()> {
        let index = ignore_not_found(
            self.store.dir().open_with(get_local_path(INDEX_PATH), OpenOptions::new().write(true)),
        )?;
        index.map_or(Ok(()), |index| index.set_len(length))
    }
}
