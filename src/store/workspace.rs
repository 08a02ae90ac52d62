//! The directory where one task is worked on. It mirrors the project's paths.

use std::collections::BTreeMap;

use super::lease::to_file_name;
use super::{Lease, Store, get_local_path, ignore_not_found};
use crate::diagnostic::{IoContext, Result};
use crate::vfs::{Bytes, Digest, Disk, Kind, ProjectPath, Tree, View, join, parent};

/// Contains the task package. No artifact path can be in it, so there are no collisions.
pub(crate) const PACKAGE_DIRECTORY: &str = ".gatefold";
pub(crate) const DIFF_FILE: &str = "changes.diff";
/// The entries that the engine writes there. Any other entry is the worker's.
const PACKAGE_ENTRIES: &[&str] = &["task.json", "task.md", "theirs", DIFF_FILE];
/// Metadata files that file managers create.
const IGNORED_FILE_NAMES: &[&str] = &[".DS_Store", "Thumbs.db", "desktop.ini"];

pub(crate) struct Workspace<'a> {
    store: &'a Store,
    /// Within the project.
    pub path: String,
}

#[derive(Default)]
pub(crate) struct WorkspaceScan {
    pub files: BTreeMap<ProjectPath, Bytes>,
    /// Each path that cannot be read as a file, with a predicate that says why.
    pub unsupported_entries: Vec<(String, String)>,
}

impl Store {
    /// Each worker has their own, so one whose lease was taken over cannot write to the next one's.
    pub(crate) fn workspace(&self, lease: &Lease) -> Workspace<'_> {
        let mut name = to_file_name(lease.original_task.as_ref().unwrap_or(&lease.task));
        if lease.has_own_workspace {
            name = format!("{name}-{}", &Digest::of(&lease.worker).to_short_hex()[..6]);
        }
        Workspace { store: self, path: get_local_path(&format!("work/{name}")) }
    }
}

impl Store {
    /// Returns the directory of the lease's git worktree.
    pub(crate) fn worktree(&self, lease: &Lease) -> Workspace<'_> {
        Workspace {
            store: self,
            path: self.workspace(lease).path.replacen("/work/", "/worktrees/", 1),
        }
    }

    /// Returns a new directory for a gate's command.
    pub(crate) fn create_scratch(&self) -> Result<Workspace<'_>> {
        let name =
            format!("checks/{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        let scratch = Workspace { store: self, path: get_local_path(&name) };
        // Tools that obey `.gitignore` look no higher than this, so they do not skip the whole directory.
        scratch.create_directory(".git").map(|()| scratch)
    }

    /// Returns this store's whole directory. Its writes bypass the journal.
    pub(crate) fn as_workspace(&self) -> Workspace<'_> {
        Workspace { store: self, path: String::new() }
    }
}

impl<'a> Workspace<'a> {
    pub(super) fn at(store: &'a Store, path: String) -> Self {
        Self { store, path }
    }

    pub(crate) fn remove_directory(&self, directory: &str) -> Result<()> {
        Workspace { store: self.store, path: join(&self.path, directory) }.discard()
    }

    pub(crate) fn exists(&self) -> bool {
        self.store.disk.exists(&self.path)
    }

    pub(crate) fn put(&self, path: &str, bytes: &[u8]) -> Result<()> {
        // Writing through a link that the worker left would change the file that it points to.
        self.remove(path)?;
        let path = join(&self.path, path);
        self.store.write_file(&path, bytes).map(drop).with_io_context("write", path)
    }

    /// So that a worker can write an output with no `mkdir` first.
    pub(crate) fn create_directory(&self, directory: &str) -> Result<()> {
        let path = join(&self.path, directory);
        self.store.dir().create_dir_all(&path).with_io_context("create", path)
    }

    pub(crate) fn remove(&self, path: &str) -> Result<()> {
        let path = join(&self.path, path);
        ignore_not_found(self.store.dir().remove_file(&*self.store.disk.resolve_stored_path(&path)))
            .map(drop)
            .with_io_context("remove", path)
    }

    pub(crate) fn discard(&self) -> Result<()> {
        ignore_not_found(self.store.dir().remove_dir_all(&self.path))
            .map(drop)
            .with_io_context("remove", &self.path)
    }

    /// Calls `run` while the directory is not at its path.
    pub(crate) fn run_while_moved<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let moved = Workspace { store: self.store, path: format!("{}.moved", self.path) };
        moved.discard()?;
        self.store.rename(&self.path, &moved.path)?;
        let result = run();
        self.store.rename(&moved.path, &self.path).and(result)
    }

    /// Renames the directory, for when it contains an entry that cannot be snapshotted.
    pub(crate) fn move_aside(&self) -> Result<()> {
        let backup_path = format!("{}.{}", self.path, jiff::Timestamp::now().as_nanosecond());
        self.store.rename(&self.path, &backup_path)
    }

    pub(crate) fn scan(&self) -> Result<WorkspaceScan> {
        let mut scanned = WorkspaceScan::default();
        let Some(root) = ignore_not_found(self.store.dir().open_dir(&self.path))
            .with_io_context("open", &self.path)?
        else {
            return Ok(scanned);
        };
        let view = Disk::from_dir(root);
        let is_excluded = |path: &str, name: &str| {
            IGNORED_FILE_NAMES.contains(&name)
                || (parent(path) == PACKAGE_DIRECTORY && PACKAGE_ENTRIES.contains(&name))
        };
        let Tree { entries, errors } = Tree::list(&view, "", is_excluded);
        scanned
            .unsupported_entries
            .extend(errors.into_iter().map(|error| (error.directory, error.cause.to_string())));
        for (path, kind) in entries {
            let reason = match (kind, ProjectPath::new(&path)) {
                (_, Err(_)) => "has a name that is not a valid project path".into(),
                (Kind::File, Ok(file)) => match view.try_read(&path) {
                    Ok(Some(bytes)) => {
                        scanned.files.insert(file, bytes);
                        continue;
                    }
                    Ok(None) => "has a name that is not Unicode".into(),
                    Err(error) => error.to_string(),
                },
                _ => "is a symlink or a special file, or exists in two Unicode forms".into(),
            };
            scanned.unsupported_entries.push((path, reason));
        }
        scanned.unsupported_entries.sort();
        Ok(scanned)
    }

    /// Returns the path of each regular file in the package directory, relative to it.
    pub(crate) fn list_package_files(&self) -> Vec<String> {
        let directory = join(&self.path, PACKAGE_DIRECTORY);
        let entries = Tree::list(&*self.store.disk, &directory, |_, _| false).entries.into_iter();
        entries.filter(|(_, kind)| *kind == Kind::File).map(|(path, _)| path).collect()
    }

    /// Returns a file of the task package, by its name in the package directory.
    pub(crate) fn read_package_file(&self, name: &str) -> Result<Option<Bytes>> {
        let path = format!("{}/{PACKAGE_DIRECTORY}/{name}", self.path);
        self.store.disk.try_read(&path).with_io_context("read", path)
    }
}
