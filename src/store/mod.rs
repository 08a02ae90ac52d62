//! The only writer of a project's files: lock, journal, snapshots, leases and workspaces.
//!
//! Every path is opened beneath the project's directory, so no link can lead a write out of it.

mod abandoned;
mod claimant;
mod file_mode;
mod git_clean;
mod journal;
mod lease;
mod lock;
mod runs;
mod snapshot;
mod usage;
mod workspace;

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

pub(crate) use abandoned::{AbandonedWork, Original};
use cap_std::fs::{Dir, OpenOptions};
pub(crate) use claimant::ClaimantStore;
pub(crate) use file_mode::FileMode;
pub(crate) use journal::{Journal, WriteBatch};
pub use lease::{Attempt, LeaseStage};
pub(crate) use lease::{Baseline, GitPosition, Lease, LeaseStore, OutputCopies, WorktreeState};
pub(crate) use lock::{LOCK_POLL_INTERVAL, ProjectLock};
pub(crate) use runs::{LocalDirectory, RunLog, WorkerLock};
use serde::Serialize;
pub(crate) use snapshot::SnapshotStore;
pub use snapshot::{SnapshotReason, Version};
pub use usage::Usage;
pub(crate) use usage::UsageEntry;
pub(crate) use workspace::{DIFF_FILE, PACKAGE_DIRECTORY, Workspace};

use crate::Error;
use crate::diagnostic::{Finding, IoContext, Result, code};
use crate::vfs::{Bytes, Disk, ProjectPath, View, parent};

pub(crate) const LOCAL_DIRECTORY: &str = ".gatefold/local";

/// Anchored, because search tools would apply a plain `*` to every file in a workspace.
const LOCAL_IGNORE_PATTERN: &[u8] = b"/*\n";

#[derive(Clone)]
pub(crate) struct Store {
    disk: Arc<Disk>,
}

fn get_local_path(name: &str) -> String {
    format!("{LOCAL_DIRECTORY}/{name}")
}

/// Maps a "not found" error to `None`.
fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

impl Store {
    pub(crate) fn new(disk: Arc<Disk>) -> Self {
        Self { disk }
    }

    pub(crate) fn open(root: &Path) -> Result<Self> {
        Ok(Self::new(Disk::open(root).with_io_context("open", root.display())?.into()))
    }

    pub(crate) fn journal(&self) -> Journal<'_> {
        Journal { store: self }
    }

    pub(crate) fn leases(&self) -> LeaseStore<'_> {
        LeaseStore { store: self }
    }

    pub(crate) fn snapshots(&self) -> SnapshotStore<'_> {
        SnapshotStore { store: self }
    }

    pub(crate) fn run_log(&self) -> RunLog<'_> {
        RunLog { store: self }
    }

    pub(crate) fn claimants(&self) -> ClaimantStore<'_> {
        ClaimantStore { store: self }
    }

    /// Returns `None` only if the file does not exist. `fix` applies if it is unreadable or malformed.
    fn read_json<T: serde::de::DeserializeOwned>(
        &self,
        path: &str,
        fix: &str,
    ) -> Result<Option<T>> {
        let report_damage = |cause: String| {
            let finding = Finding::new(code::LOCAL_STATE_DAMAGED, format!("`{path}` {cause}"), fix);
            Error::Refused(vec![finding.with_path(path)])
        };
        let bytes = self.disk.try_read(path).map_err(|error| report_damage(error.to_string()))?;
        let parsed = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        parsed.map_err(|error| report_damage(format!("does not parse: {error}")))
    }

    fn write_json(&self, path: &str, value: &impl Serialize) -> Result<()> {
        self.replace_file(path, &serde_json::to_vec(value).with_io_context("encode", path)?)
    }

    /// Returns the paths of the JSON files in `directory`.
    fn list_json_files(&self, directory: &str) -> Result<Vec<String>> {
        let children = self.disk.list(directory).0.with_io_context("list", directory)?;
        let files = children.iter().filter(|child| child.name.ends_with(".json"));
        Ok(files.map(|child| crate::vfs::join(directory, &child.name)).collect())
    }

    pub(crate) fn get_root(&self) -> &Path {
        self.disk.root_path().unwrap_or(Path::new(""))
    }

    pub(crate) fn view(&self) -> Arc<dyn View> {
        self.disk.clone()
    }

    /// Returns the project as it will be once any unfinished write-back is undone.
    pub(crate) fn create_consistent_view(&self) -> Result<Arc<dyn View>> {
        Ok(self.journal().create_rollback_view()?.unwrap_or_else(|| self.view()))
    }

    fn dir(&self) -> &Dir {
        self.disk.dir()
    }

    /// Creates the local directory with a `.gitignore` that ignores all of it.
    fn create_local_directory(&self) -> Result<()> {
        let ignore = get_local_path(".gitignore");
        if self.disk.exists(&ignore) {
            return Ok(());
        }
        self.replace_file(&ignore, LOCAL_IGNORE_PATTERN)?;
        // Some file systems have no permissions to set.
        #[cfg(unix)]
        self.make_private().ok();
        Ok(())
    }

    /// Snapshots and workspaces contain copies of files that other users may not read. A group with
    /// write permission keeps its access.
    #[cfg(unix)]
    fn make_private(&self) -> io::Result<()> {
        use cap_std::fs::{Permissions, PermissionsExt};
        let mode = self.dir().metadata(LOCAL_DIRECTORY)?.permissions().mode();
        let denied_bits = if mode & 0o020 == 0 { 0o077 } else { 0o007 };
        self.dir().set_permissions(LOCAL_DIRECTORY, Permissions::from_mode(mode & !denied_bits))
    }

    fn write_file(&self, path: &str, bytes: &[u8]) -> io::Result<cap_std::fs::File> {
        let mut file = match self.dir().create(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.dir().create_dir_all(parent(path))?;
                self.dir().create(path)?
            }
            other => other?,
        };
        file.write_all(bytes).map(|()| file)
    }

    /// Readers see the old file or the new one. It is not synced: only a commit needs that.
    fn replace_file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let temporary =
            format!("{path}.{}-{:?}.tmp", std::process::id(), std::thread::current().id());
        let result = self
            .write_file(&temporary, bytes)
            .and_then(|_| self.dir().rename(&temporary, self.dir(), path));
        if result.is_err() {
            self.dir().remove_file(&temporary).ok();
        }
        result.with_io_context("write", path)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.dir().rename(from, self.dir(), to).with_io_context("move", from)
    }

    fn sync_paths(&self, paths: &[String]) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if paths.len() > 64 {
            return Ok(rustix::fs::syncfs(self.dir().open(".")?)?);
        }
        // Windows syncs only what is open for writing, and no directory.
        let mut options = cap_std::fs::OpenOptions::new();
        options.read(true).write(cfg!(windows));
        let mut syncable = paths.iter().filter(|path| !(cfg!(windows) && self.dir().is_dir(path)));
        syncable.try_for_each(|path| self.dir().open_with(path, &options)?.sync_all())
    }

    pub(crate) fn remove_empty_directories_above(&self, path: &str) {
        let mut directory = parent(path);
        while !directory.is_empty() && self.dir().remove_dir(directory).is_ok() {
            directory = parent(directory);
        }
    }

    /// Adds all of these files or none, and replaces nothing. It needs no lock, and so no project.
    pub(crate) fn create_files(&self, files: &[(ProjectPath, Bytes)]) -> Result<()> {
        let mut created_paths = Vec::new();
        let result = files.iter().try_for_each(|(path, bytes)| {
            let mut create = || {
                self.dir().create_dir_all(parent(path))?;
                let mut file = self
                    .dir()
                    .open_with(&**path, OpenOptions::new().write(true).create_new(true))?;
                created_paths.push(path);
                file.write_all(bytes)
            };
            create().with_io_context("create", path)
        });
        for path in created_paths.into_iter().filter(|_| result.is_err()) {
            self.dir().remove_file(&**path).ok();
        }
        result
    }

    pub(crate) fn read_cache(&self, name: &str) -> Option<Vec<u8>> {
        self.disk.read_bytes(&get_local_path(&format!("cache/{name}"))).map(Arc::unwrap_or_clone)
    }

    pub(crate) fn open_cache(&self, name: &str) -> Option<std::fs::File> {
        // A pipe has no size, and opening it would wait for a writer.
        let open = || self.dir().open(get_local_path(&format!("cache/{name}"))).ok();
        Some((self.get_cache_size(name) > 0).then(open)??.into_std())
    }

    /// Returns 0 for a missing entry.
    pub(crate) fn get_cache_size(&self, name: &str) -> u64 {
        let path = self.get_root().join(get_local_path(&format!("cache/{name}")));
        path.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Ignores errors, because queries must work in a read-only directory.
    pub(crate) fn write_cache(&self, name: &str, bytes: &[u8]) {
        self.create_local_directory()
            .and_then(|()| self.replace_file(&get_local_path(&format!("cache/{name}")), bytes))
            .ok();
    }
}
