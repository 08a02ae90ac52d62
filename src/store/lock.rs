//! The project lock: one writer at a time. The system releases it when its holder exits.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use cap_std::fs::OpenOptions;

use super::{Store, WriteBatch, get_local_path};
use crate::diagnostic::{IoContext, code};
use crate::vfs::{Bytes, ProjectPath};
use crate::{Error, Result};

const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
pub(crate) const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(3);
/// Never removed, or two writers could each lock their own file.
const LOCK_FILE: &str = "lock";
const HOLDER_FILE: &str = "lock-holder";

/// The only way to the journal. Released when dropped.
pub(crate) struct ProjectLock {
    store: Store,
    file: File,
}

impl ProjectLock {
    /// Takes the lock, and rolls back any write-back that a crashed writer left unfinished.
    pub(crate) fn acquire(store: &Store, worker: &str) -> Result<Self> {
        store.create_local_directory()?;
        let file =
            wait_for_lock(store, OpenOptions::new().create(true).write(true), File::try_lock)?;
        let holder = format!("{worker} (process {})", std::process::id());
        store
            .write_file(&get_local_path(HOLDER_FILE), holder.as_bytes())
            .with_io_context("write", get_local_path(HOLDER_FILE))?;
        store.journal().recover()?;
        store.protect_local_directory()?;
        Ok(Self { store: store.clone(), file })
    }

    /// Keeps writers out until the returned file is dropped, and writes nothing.
    pub(crate) fn acquire_shared(store: &Store) -> Result<File> {
        wait_for_lock(store, OpenOptions::new().read(true), File::try_lock_shared)
    }

    /// Commits files and ledgers. `clippy.toml` allows only `Transaction::commit` to call this.
    pub(crate) fn commit(&self, batch: &WriteBatch) -> Result<()> {
        self.store.journal().commit(batch)
    }

    /// Commits files that record no work: rules, an agent program's settings, or a copy of a project.
    pub(crate) fn write_scaffolding(
        &self,
        label: &str,
        files: &[(ProjectPath, Option<Bytes>)],
    ) -> Result<()> {
        self.store.journal().commit(&WriteBatch {
            files: files.into(),
            task: label.into(),
            ..WriteBatch::default()
        })
    }

    /// Removes the directories above `path` that are empty. A failure only leaves one behind.
    pub(crate) fn remove_empty_ancestors(&self, path: &ProjectPath) {
        for (end, _) in path.rmatch_indices('/') {
            if self.store.dir().remove_dir(&path[..end]).is_err() {
                break;
            }
        }
    }
}

impl Drop for ProjectLock {
    /// A child process that is being spawned shares the open file, so closing it is not enough.
    fn drop(&mut self) {
        self.file.unlock().ok();
    }
}

fn wait_for_lock(
    store: &Store,
    options: &OpenOptions,
    try_lock: fn(&File) -> Result<(), TryLockError>,
) -> Result<File> {
    let (path, start) = (get_local_path(LOCK_FILE), Instant::now());
    let file = store.dir().open_with(&path, options).with_io_context("open", &path)?.into_std();
    loop {
        match try_lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).with_io_context("lock", &path),
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_TIMEOUT => {
                std::thread::sleep(LOCK_POLL_INTERVAL)
            }
            Err(TryLockError::WouldBlock) => {
                let holder = store.dir().read_to_string(get_local_path(HOLDER_FILE));
                let message = format!(
                    "the project is locked by {}",
                    holder.as_deref().unwrap_or("another process")
                );
                let fix = "try again; if that process hangs, terminate it";
                return Err(Error::refused(code::PROJECT_LOCKED, message, fix));
            }
        }
    }
}
