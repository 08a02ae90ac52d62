//! Atomic write-back.
//!
//! Old and new contents are staged and synced, then the journal records them, then each file is
//! renamed into place. Rollback also uses only renames, so it works on a full disk.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{SnapshotReason, Store, get_local_path, ignore_not_found};
use crate::diagnostic::{Error, Finding, IoContext, Result, code};
use crate::vfs::{Bytes, Digest, Entry, Overlay, ProjectPath, View, parent};

const STAGING_DIRECTORY: &str = "journal";
const RECORD_PATH: &str = "journal/record.json";
/// Changes before each write-back touches the project, so that a reader can tell that it overlapped one.
const GENERATION_FILE: &str = "generation";

/// One write-back. Replacing the last ledger commits it.
#[derive(Default)]
pub(crate) struct WriteBatch {
    pub files: Vec<(ProjectPath, Option<Bytes>)>,
    pub ledgers: Vec<(ProjectPath, Bytes)>,
    /// Files to snapshot without changing them.
    pub snapshot_paths: Vec<ProjectPath>,
    /// The task id that labels the snapshots.
    pub task: String,
}

#[derive(Default, Serialize, Deserialize)]
struct JournalRecord {
    steps: Vec<Step>,
    /// The directories that it makes, outermost first.
    directories: BTreeSet<String>,
    /// The ledger, and the line in it, that mean the write-back happened.
    commit: Option<(ProjectPath, String)>,
    /// The length of the snapshot index before this write-back appended to it.
    #[serde(default)]
    index_length: Option<u64>,
}

/// Digests here are of the exact bytes.
#[derive(Serialize, Deserialize)]
struct Step {
    path: ProjectPath,
    before: Option<Digest>,
    after: Option<Digest>,
}

fn get_staged_path(side: &str, index: usize) -> String {
    get_local_path(&format!("{STAGING_DIRECTORY}/{side}-{index}"))
}

/// Every fallible step runs through this function, so that tests can inject a failure.
fn run_step<T>(action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    #[cfg(test)]
    tests::maybe_fail()?;
    action()
}

pub(crate) struct Journal<'a> {
    pub(super) store: &'a Store,
}

impl Journal<'_> {
    pub(super) fn commit(&self, batch: &WriteBatch) -> Result<()> {
        match self.apply(batch) {
            // The commit holds even if cleanup fails; the next writer cleans up.
            Ok(()) => drop(self.discard_journal()),
            Err(error) => {
                let committed =
                    self.read_record()?.map_or(Ok(false), |record| self.is_committed(&record))?;
                // If this fails too, readers still see the rollback, and the next writer repeats it.
                self.recover().ok();
                if !committed {
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn apply(&self, batch: &WriteBatch) -> Result<()> {
        let (mut journal, mut unsynced) = (JournalRecord::default(), Vec::new());
        let mut snapshots = self.store.snapshots().start_batch(&batch.task);
        for path in &batch.snapshot_paths {
            if let Some(bytes) = self.store.disk.try_read(path).with_io_context("snapshot", path)? {
                run_step(|| snapshots.add_file(path, &bytes, SnapshotReason::Evaluated))
                    .with_io_context("snapshot", path)?;
            }
        }
        let ledgers = batch.ledgers.iter().map(|(path, bytes)| (path, Some(bytes), true));
        for (path, new, is_ledger) in
            batch.files.iter().map(|(path, bytes)| (path, bytes.as_ref(), false)).chain(ledgers)
        {
            // A task in place has already written its files, so they need not be replaceable.
            if let Some(bytes) = new.filter(|bytes| {
                !is_ledger && self.store.disk.read_bytes(path).as_ref() == Some(bytes)
            }) {
                run_step(|| snapshots.add_file(path, bytes, SnapshotReason::Written))
                    .with_io_context("snapshot", path)?;
                continue;
            }
            let old = self.read_replaceable_file(path)?;
            if !is_ledger {
                let versions = [
                    (old.as_ref().map(|(bytes, _)| bytes), SnapshotReason::Replaced),
                    (new.map(|bytes| &**bytes), SnapshotReason::Written),
                ];
                for (bytes, cause) in versions {
                    bytes
                        .map(|bytes| run_step(|| snapshots.add_file(path, bytes, cause)))
                        .transpose()
                        .with_io_context("snapshot", path)?;
                }
            }
            if old.as_ref().map(|(bytes, _)| bytes) == new.map(|bytes| &**bytes) {
                continue;
            }
            let index = journal.steps.len();
            for (side, bytes) in
                [("old", old.as_ref().map(|(bytes, _)| bytes)), ("new", new.map(|bytes| &**bytes))]
            {
                let Some(bytes) = bytes else { continue };
                let file = run_step(|| self.store.write_file(&get_staged_path(side, index), bytes))
                    .with_io_context("stage", path)?;
                old.as_ref()
                    .map(|(_, permissions)| file.set_permissions(permissions.clone()))
                    .transpose()
                    .with_io_context("stage", path)?;
                unsynced.push(get_staged_path(side, index));
            }
            let ancestors = path.match_indices('/').map(|(end, _)| &path[..end]);
            journal.directories.extend(
                ancestors
                    .filter(|directory| old.is_none() && !self.store.disk.exists(directory))
                    .map(String::from),
            );
            journal.steps.push(Step {
                path: path.clone(),
                before: old.map(|(bytes, _)| Digest::of(bytes)),
                after: new.map(|bytes| Digest::of(&**bytes)),
            });
        }

        journal.commit = batch.ledgers.last().map(|(path, bytes)| {
            let line =
                bytes.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
            (path.clone(), String::from_utf8_lossy(line).into_owned())
        });
        if journal.steps.is_empty() {
            return run_step(|| snapshots.finish()).with_io_context("write", "the snapshot index");
        }
        journal.index_length = Some(self.store.snapshots().get_index_length()?);
        self.write_record(&journal, unsynced).with_io_context("write", "the journal")?;
        run_step(|| snapshots.finish()).with_io_context("write", "the snapshot index")?;
        self.replace_all(&journal)?;
        if journal.commit.is_none() {
            self.discard_journal().with_io_context("remove", "the journal")?;
        }
        Ok(())
    }

    /// Returns the content and permissions of `path`, or an error if it cannot be replaced.
    fn read_replaceable_file(
        &self,
        path: &str,
    ) -> Result<Option<(Vec<u8>, cap_std::fs::Permissions)>> {
        let stored = self.store.disk.resolve_stored_path(path);
        let refuse = |cause: &str| {
            let fix = "move it away, so that a regular file can be written there";
            let finding =
                Finding::new(code::OUTPUT_OUTSIDE_CONTRACT, format!("`{path}` {cause}"), fix);
            Err(Error::Refused(vec![finding.with_path(path)]))
        };
        let bytes = match self.store.disk.read(path).0 {
            _ if self
                .store
                .dir()
                .symlink_metadata(&*stored)
                .is_ok_and(|found| found.is_symlink()) =>
            {
                return refuse("is a symlink in the project");
            }
            Entry::Missing => return Ok(None),
            Entry::Unreadable(cause) => return refuse(&cause.to_string()),
            Entry::File(bytes) => Arc::unwrap_or_clone(bytes),
        };
        let permissions =
            self.store.dir().metadata(&*stored).with_io_context("replace", path)?.permissions();
        if permissions.readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"))
                .with_io_context("replace", path);
        }
        Ok(Some((bytes, permissions)))
    }

    fn write_record(&self, journal: &JournalRecord, mut unsynced: Vec<String>) -> io::Result<()> {
        let temporary_path = get_local_path(&format!("{RECORD_PATH}.new"));
        run_step(|| self.store.write_file(&temporary_path, &serde_json::to_vec(journal)?))?;
        unsynced.push(temporary_path.clone());
        run_step(|| self.store.sync_paths(&unsynced))?;
        run_step(|| {
            self.store.dir().rename(&temporary_path, self.store.dir(), get_local_path(RECORD_PATH))
        })?;
        run_step(|| {
            self.store
                .sync_paths(&[get_local_path(STAGING_DIRECTORY), super::LOCAL_DIRECTORY.into()])
        })?;
        let generation =
            format!("{} {}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        run_step(|| self.store.write_file(&get_local_path(GENERATION_FILE), generation.as_bytes()))
            .map(drop)
    }

    fn replace_all(&self, journal: &JournalRecord) -> Result<()> {
        for directory in &journal.directories {
            run_step(|| {
                self.store.dir().create_dir_all(&*self.store.disk.resolve_stored_path(directory))
            })
            .with_io_context("create", directory)?;
        }
        let mut changed: BTreeSet<&str> =
            journal.directories.iter().map(|directory| parent(directory)).collect();
        for (index, Step { path, after, .. }) in journal.steps.iter().enumerate() {
            // Sync everything else before the ledger commits.
            if index + 1 == journal.steps.len() {
                self.sync_directories(std::mem::take(&mut changed))?;
            }
            run_step(|| self.move_into_place(after.map(|_| get_staged_path("new", index)), path))
                .with_io_context("replace", path)?;
            changed.insert(parent(path));
        }
        self.sync_directories(changed)
    }

    fn move_into_place(&self, from: Option<String>, path: &str) -> io::Result<()> {
        let path = self.store.disk.resolve_stored_path(path);
        match from {
            Some(from) => self.store.dir().rename(from, self.store.dir(), &*path),
            None => self.store.dir().remove_file(&*path),
        }
    }

    fn sync_directories(&self, directories: BTreeSet<&str>) -> Result<()> {
        let directories: Vec<_> = directories
            .into_iter()
            .map(|directory| self.store.disk.resolve_stored_path(directory).into_owned())
            .collect();
        run_step(|| self.store.sync_paths(&directories))
            .with_io_context("sync", directories.join("`, `"))
    }

    fn read_record(&self) -> Result<Option<JournalRecord>> {
        let fix = format!(
            "a write was interrupted: compare the originals in `{}` with the project, then move that directory away",
            get_local_path(STAGING_DIRECTORY)
        );
        self.store.read_json(&get_local_path(RECORD_PATH), &fix)
    }

    fn read_uncommitted_record(&self) -> Result<Option<JournalRecord>> {
        Ok(match self.read_record()? {
            Some(record) if !self.is_committed(&record)? => Some(record),
            _ => None,
        })
    }

    fn is_committed(&self, journal: &JournalRecord) -> Result<bool> {
        let Some((path, line)) = &journal.commit else { return Ok(false) };
        let ledger = self.store.disk.try_read(path).with_io_context("read", path)?;
        Ok(ledger.is_some_and(|bytes| memchr::memmem::rfind(&bytes, line.as_bytes()).is_some()))
    }

    fn hash_bytes(&self, path: &str) -> Result<Option<Digest>> {
        Ok(self
            .store
            .disk
            .try_read(path)
            .with_io_context("read", path)?
            .map(|bytes| Digest::of(&*bytes)))
    }

    /// Rolls back an uncommitted write-back. Skips any file that was edited since.
    pub(super) fn recover(&self) -> Result<()> {
        if let Some(journal) = self.read_uncommitted_record()? {
            let (mut changed, mut is_fully_undone) = (BTreeSet::new(), true);
            for (index, Step { path, before, after }) in journal.steps.iter().enumerate().rev() {
                let current = self.hash_bytes(path)?;
                is_fully_undone &= current == *after || current == *before;
                if current == *after {
                    let undo =
                        || {
                            ignore_not_found(self.move_into_place(
                                before.map(|_| get_staged_path("old", index)),
                                path,
                            ))
                        };
                    run_step(undo).with_io_context("restore", path)?;
                    changed.insert(parent(path));
                }
            }
            changed.retain(|directory| self.store.disk.exists(directory));
            self.sync_directories(changed)?;
            // The index must not claim writes that never happened, unless it is the only way to an original.
            if let Some(length) = journal.index_length.filter(|_| is_fully_undone) {
                run_step(|| self.store.snapshots().truncate_index(length))
                    .with_io_context("truncate", "the snapshot index")?;
            }
            for directory in journal.directories.iter().rev() {
                // Fails, as intended, if the directory now has other files.
                self.store.dir().remove_dir(&*self.store.disk.resolve_stored_path(directory)).ok();
            }
        }
        self.discard_journal().with_io_context("remove", "the journal")
    }

    fn discard_journal(&self) -> io::Result<()> {
        run_step(|| ignore_not_found(self.store.dir().remove_file(get_local_path(RECORD_PATH))))?;
        run_step(|| {
            ignore_not_found(self.store.dir().remove_dir_all(get_local_path(STAGING_DIRECTORY)))
        })
        .map(drop)
    }

    /// Returns the project as it will be after rollback, or `None` if no write-back is unfinished.
    pub(crate) fn create_rollback_view(&self) -> Result<Option<Arc<dyn View>>> {
        let Some(journal) = self.read_uncommitted_record()? else { return Ok(None) };
        let mut overlay = Overlay::new(self.store.disk.clone());
        for (index, Step { path, before, after }) in journal.steps.iter().enumerate() {
            // A live writer may replace a file at any moment, so those it has not reached are pinned too.
            let old = self
                .store
                .disk
                .read_bytes(&get_staged_path("old", index))
                .filter(|bytes| Some(Digest::of(&**bytes)) == *before);
            let current = self.hash_bytes(path)?;
            if (current == *after || current == *before) && old.is_some() == before.is_some() {
                overlay.set(path.clone(), old);
            }
        }
        // If it committed meanwhile, its staged files may be gone, and the disk is authoritative.
        Ok((!self.is_committed(&journal)?).then(|| Arc::new(overlay) as _))
    }

    pub(crate) fn read_generation(&self) -> Result<Option<Bytes>> {
        self.store
            .disk
            .try_read(&get_local_path(GENERATION_FILE))
            .with_io_context("read", get_local_path(GENERATION_FILE))
    }
}

#[cfg(test)]
mod tests;
