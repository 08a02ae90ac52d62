//! The content hashes of a project's files, and the engine's own writes to them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::diagnostic::code;
use crate::store::{SnapshotReason, Store, Version};
use crate::vfs::{Digest, GlobSet, ProjectPath, Stamp, View};
use crate::{Error, Result, parallel};

/// Below this file count, starting threads costs more than it saves.
const MIN_PARALLEL_FILES: usize = 512;

/// Returns the files that git tracks or would add.
pub(super) fn list_tracked_paths(view: &dyn View) -> Result<Vec<ProjectPath>> {
    GlobSet { respects_gitignore: true, ..GlobSet::from_directory("") }.list_paths(view).map_err(
        |error| {
            Error::refused(
                code::ARTIFACT_UNREADABLE,
                error.to_string(),
                "make it readable, or name it in `.gitignore`",
            )
        },
    )
}

/// Returns the engine's last write to each path from `index_offset` on. `None` is a removal.
pub(super) fn list_engine_writes(
    store: &Store,
    index_offset: u64,
) -> Result<HashMap<ProjectPath, Option<Version>>> {
    let mut writes = HashMap::new();
    for version in store.snapshots().list_versions(index_offset)? {
        match version.why {
            SnapshotReason::Replaced => writes.insert(version.path, None),
            SnapshotReason::Written => writes.insert(version.path.clone(), Some(version)),
            SnapshotReason::Evaluated | SnapshotReason::SetAside => continue,
        };
    }
    Ok(writes)
}

/// The hash of every tracked file at one moment, to detect what an unconfined agent writes.
#[derive(Default)]
pub(crate) struct FileManifest {
    files: BTreeMap<ProjectPath, (Stamp, Option<Digest>)>,
    /// The length of the snapshot index at that moment.
    index_offset: u64,
}

impl FileManifest {
    /// Hashes only the files whose stamps differ from `earlier`. The caller holds the project lock.
    pub(crate) fn record(store: &Store, earlier: &Self) -> Result<Self> {
        let view = store.view();
        let paths = list_tracked_paths(&*view)?;
        let entries =
            parallel::map(&paths, MIN_PARALLEL_FILES, |path| match earlier.files.get(path) {
                Some(entry @ (stamp, _)) if stamp.is_current(&*view, path) => *entry,
                _ => (view.probe(path).1, view.hash_entry(path)),
            });
        Ok(Self {
            files: paths.into_iter().zip(entries).collect(),
            index_offset: store.snapshots().get_index_length()?,
        })
    }

    /// Returns the files that differ in `later` other than by the engine's writes. The caller still
    /// holds the lock under which it recorded `later`.
    pub(crate) fn list_external_changes(&self, store: &Store, later: &Self) -> Result<Vec<String>> {
        let engine_writes = list_engine_writes(store, self.index_offset)?;
        let get_hash = |manifest: &Self, path: &ProjectPath| {
            manifest.files.get(path).and_then(|(_, hash)| *hash)
        };
        let is_external = |path: &&ProjectPath| {
            let expected = engine_writes
                .get(*path)
                .map_or(get_hash(self, path), |write| write.as_ref().map(|version| version.sha256));
            expected != get_hash(later, path)
        };
        let paths: BTreeSet<_> = self.files.keys().chain(later.files.keys()).collect();
        Ok(paths.into_iter().filter(is_external).map(ProjectPath::to_string).collect())
    }
}
