//! The files that Gatefold keeps beside the rules: `pack.lock`, the originals and the editor schemas.

use std::path::Path;

use super::merge::FileChanges;
use super::target::Target;
use crate::diagnostic::Result;
use crate::rules::sources::originals::{self, FileContents};
use crate::rules::sources::pack_lock::{self, PackLock, hash_content};
use crate::rules::sources::starter;
use crate::rules::{DIRECTORY, RuleDirectory};
use crate::store::Store;
use crate::vfs::{Bytes, Digest, Git, ObjectStore, join};

/// Returns the recorded version of each source file, where it can be found.
pub(super) fn collect_originals(
    root: &Path,
    store: &Store,
    directory: &RuleDirectory,
    recorded: &PackLock,
) -> Result<FileContents> {
    let mut originals = originals::read_originals(directory, recorded);
    for (path, hash) in recorded.collect_hashes() {
        if originals.contains_key(path) {
            continue;
        }
        // Format 1 stored no originals.
        let original = match directory
            .read_bytes(path)
            .filter(|bytes| hash_content(path, bytes) == hash)
        {
            Some(bytes) => Some(bytes),
            None => find_in_snapshots(store, hash)?.or_else(|| find_in_history(root, path, hash)),
        };
        originals.extend(original.map(|bytes| (path.to_owned(), bytes)));
    }
    Ok(originals)
}

fn find_in_snapshots(store: &Store, hash: Digest) -> Result<Option<Bytes>> {
    let version =
        store.snapshots().list_versions(0)?.into_iter().find(|version| version.sha256 == hash);
    version.map_or(Ok(None), |version| store.snapshots().read_blob(version.blob))
}

fn find_in_history(root: &Path, path: &str, hash: Digest) -> Option<Bytes> {
    let objects = ObjectStore::open(Git::discover(root)?).ok()?;
    let versions = objects.list_versions(&["HEAD"], &join(DIRECTORY, path), "").ok()?;
    let mut contents = versions.filter_map(|version| version.bytes.ok());
    contents.find(|bytes| hash_content(path, bytes) == hash).map(Bytes::new)
}

/// Returns the changes that bring these files in line with `target`.
pub(super) fn list_changes(
    directory: &RuleDirectory,
    recorded: &PackLock,
    target: &Target,
    recorded_originals: &FileContents,
) -> Result<FileChanges> {
    let mut changes = FileChanges::new();
    changes.extend(recorded.sources.iter().map(|source| (originals::get_path(&source.name), None)));
    for source in &target.lock.sources {
        let read_file =
            |path: &str| target.fetched_files.get(path).or(recorded_originals.get(path)).cloned();
        changes.insert(
            originals::get_path(&source.name),
            Some(originals::encode_originals(source, read_file)?),
        );
    }
    let lock_bytes =
        (!target.lock.sources.is_empty()).then(|| target.lock.to_bytes()).transpose()?;
    changes.insert(pack_lock::FILE.into(), lock_bytes);
    changes.extend(starter::list_editor_schemas().map(|(path, bytes)| (path, Some(bytes))));
    changes.retain(|path, bytes| {
        directory.hash_file(path) != bytes.as_ref().map(|bytes| hash_content(path, bytes))
    });
    Ok(changes)
}
