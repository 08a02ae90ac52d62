//! Local records of agent runs, and one lock for each worker.

use std::fs::{File, TryLockError};
use std::path::Path;

use cap_std::fs::OpenOptions;

use super::lease::to_file_name;
use super::{Store, Workspace, get_local_path, ignore_not_found};
use crate::diagnostic::{IoContext, Result};
use crate::process::ProcessTag;
use crate::vfs::{Tree, View, join};

/// A directory in the local store.
#[derive(Clone)]
pub(crate) struct LocalDirectory {
    store: Store,
    /// Within the project.
    pub path: String,
}

/// An exclusive lock on the directory of a worker's session. It is released when the process exits.
pub(crate) struct WorkerLock {
    pub directory: LocalDirectory,
    lock: File,
}

pub(crate) struct RunLog<'a> {
    pub(super) store: &'a Store,
}

fn get_command_directory(task: &str) -> String {
    get_local_path(&format!("commands/{}", to_file_name(task)))
}

impl Store {
    pub(super) fn create_directory(&self, path: String) -> Result<LocalDirectory> {
        self.create_local_directory()?;
        self.dir().create_dir_all(&path).with_io_context("create", &path)?;
        Ok(LocalDirectory { store: self.clone(), path })
    }
}

impl RunLog<'_> {
    /// An empty directory, whose name sorts by time.
    pub(crate) fn create_record(&self, task: &str) -> Result<LocalDirectory> {
        let now = format!("{:.6}", jiff::Timestamp::now()).replace(['-', ':'], "");
        self.store.create_directory(get_local_path(&format!("runs/{now}-{}", to_file_name(task))))
    }

    /// Returns `None` while another process holds the lock.
    pub(crate) fn try_lock_worker(&self, worker: &str) -> Result<Option<WorkerLock>> {
        let directory = self
            .store
            .create_directory(get_local_path(&format!("agents/{}", to_file_name(worker))))?;
        let lock = directory.open_for_append("lock")?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(WorkerLock { directory, lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_io_context("lock", &directory.path),
        }
    }

    /// Marks the task's command as running until the lock is dropped. The caller has checked that it is
    /// not running, so this waits only for a concurrent [`Self::is_command_running`].
    pub(crate) fn lock_command(&self, task: &str) -> Result<WorkerLock> {
        let directory = self.store.create_directory(get_command_directory(task))?;
        let lock = directory.open_for_append("lock")?;
        lock.lock().with_io_context("lock", &directory.path)?;
        Ok(WorkerLock { directory, lock })
    }

    pub(super) fn is_command_running(&self, task: &str) -> Result<bool> {
        let path = join(&get_command_directory(task), "lock");
        let Some(file) =
            ignore_not_found(self.store.dir().open(&path)).with_io_context("open", &path)?
        else {
            return Ok(false);
        };
        match file.into_std().try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error).with_io_context("lock", path),
        }
    }
}

impl Drop for WorkerLock {
    /// A child that is being started shares the open file for a moment, so closing it is not enough.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

impl LocalDirectory {
    pub(crate) fn create_child(&self, name: &str) -> Result<Self> {
        self.store.create_directory(join(&self.path, name))
    }

    pub(crate) fn resolve_from(&self, root: &Path) -> std::path::PathBuf {
        root.join(&self.path)
    }

    pub(crate) fn open_for_append(&self, name: &str) -> Result<File> {
        let path = join(&self.path, name);
        let file = self
            .store
            .dir()
            .open_with(&path, OpenOptions::new().create(true).read(true).append(true));
        Ok(file.with_io_context("open", path)?.into_std())
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = join(&self.path, name);
        ignore_not_found(self.store.dir().read(&path)).with_io_context("read", path)
    }

    pub(crate) fn read_json<T: serde::de::DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<T>> {
        self.store.read_json(&join(&self.path, name), "delete the file")
    }

    pub(crate) fn write_json(&self, name: &str, value: &impl serde::Serialize) -> Result<()> {
        self.store.write_json(&join(&self.path, name), value)
    }

    pub(crate) fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.store.replace_file(&join(&self.path, name), bytes)
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        let path = join(&self.path, name);
        ignore_not_found(self.store.dir().remove_file(&path))
            .map(drop)
            .with_io_context("remove", path)
    }

    /// Replaces each file beneath it for which `change` gives other bytes.
    pub(crate) fn rewrite_files(&self, change: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<()> {
        let disk = &*self.store.disk;
        for name in Tree::list(disk, &self.path, |_, _| false).into_paths()? {
            if let Some(bytes) =
                disk.read_bytes(&join(&self.path, &name)).and_then(|bytes| change(&bytes))
            {
                self.put(&name, &bytes)?;
            }
        }
        Ok(())
    }
}

/// Stores the tag of the processes that run under a [`WorkerLock`].
const PROCESS_FILE: &str = "running.json";

/// Stores the path of the directory that [`WorkerLock::run_at_fixed_path`] has moved.
const MOVED_FILE: &str = "moved.json";

impl WorkerLock {
    /// Terminates the processes that a crashed holder of this lock left running, and undoes its move.
    pub(crate) fn recover(&self) -> Result<()> {
        let tag: Option<ProcessTag> = self.directory.read_json(PROCESS_FILE)?;
        tag.inspect(|tag| tag.terminate_all(None));
        self.directory.remove(PROCESS_FILE).and_then(|()| self.undo_move())
    }

    fn get_fixed_path(&self) -> String {
        self.directory.path.replacen("/agents/", "/work/", 1)
    }

    /// Calls `run` while `directory` is at a path that depends on the worker alone, which it passes.
    pub(crate) fn run_at_fixed_path<T>(
        &self,
        directory: &str,
        run: impl FnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        let (store, fixed_path) = (&self.directory.store, self.get_fixed_path());
        self.directory.write_json(MOVED_FILE, &directory)?;
        store.rename(directory, &fixed_path)?;
        let result = run(&fixed_path);
        self.undo_move().and(result)
    }

    fn undo_move(&self) -> Result<()> {
        let (store, fixed_path) = (&self.directory.store, self.get_fixed_path());
        let origin: Option<String> = self.directory.read_json(MOVED_FILE)?;
        if let Some(origin) = origin.filter(|_| store.disk.exists(&fixed_path)) {
            if store.disk.exists(&origin) {
                Workspace::at(store, fixed_path).move_aside()?;
            } else {
                store.rename(&fixed_path, &origin)?;
            }
        }
        self.directory.remove(MOVED_FILE)
    }

    /// Records the tag while `run` runs, for [`Self::recover`].
    pub(crate) fn run_tagged<T>(&self, run: impl FnOnce(ProcessTag) -> T) -> Result<T> {
        let tag = ProcessTag::new();
        self.directory.write_json(PROCESS_FILE, &tag)?;
        let result = run(tag);
        self.directory.remove(PROCESS_FILE).map(|()| result)
    }
}
