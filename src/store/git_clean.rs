//! Keeps `git clean -fdx` from deleting open work and snapshots.
//!
//! Git leaves a nested repository alone, so the local directory is made to look like one. The
//! enclosing repository must then ignore it from outside, or `git add` would fail on it.

use std::io::Write;

use super::{LOCAL_IGNORE_PATTERN, Store, get_local_path};
use crate::diagnostic::{IoContext, Result};
use crate::vfs::{Git, View};

const IGNORE_FILE: &str = ".gatefold/.gitignore";
const EXCLUDE_PATTERN: &str = "**/.gatefold/local/";

impl Store {
    pub(super) fn protect_local_directory(&self) -> Result<()> {
        if !self.disk.exists(IGNORE_FILE) {
            self.replace_file(IGNORE_FILE, b"/.gitignore\n/local/\n")?;
        }
        let local_ignore_file = get_local_path(".gitignore");
        if self
            .disk
            .read_bytes(&local_ignore_file)
            .is_some_and(|bytes| *bytes != LOCAL_IGNORE_PATTERN)
        {
            self.replace_file(&local_ignore_file, LOCAL_IGNORE_PATTERN)?;
        }
        // `git clean` deletes that file, but not the repository's own list of patterns.
        let marker = get_local_path(".git/excluded");
        if !self.disk.exists(&marker)
            && let Some(git) = self.disk.root_path().and_then(Git::discover)
        {
            // The project must work in a repository that git refuses, or that is read-only.
            add_exclude_pattern(&git).ok();
            self.replace_file(&marker, b"")?;
        }
        let head = get_local_path(".git/HEAD");
        if !self.disk.exists(&head) {
            // An archive or a sync tool may drop an empty directory.
            for directory in ["objects", "refs"] {
                self.replace_file(&get_local_path(&format!(".git/{directory}/.keep")), b"")?;
            }
            self.replace_file(&head, b"ref: refs/heads/main\n")?;
        }
        Ok(())
    }
}

fn add_exclude_pattern(git: &Git) -> Result<()> {
    let path = git
        .get_internal_path("info/exclude")
        .map_err(std::io::Error::other)
        .with_io_context("find", "info/exclude")?;
    if std::fs::read_to_string(&path)
        .is_ok_and(|text| text.lines().any(|line| line == EXCLUDE_PATTERN))
    {
        return Ok(());
    }
    let append = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        writeln!(
            std::fs::OpenOptions::new().create(true).append(true).open(&path)?,
            "\n{EXCLUDE_PATTERN}"
        )
    };
    append().with_io_context("write", path.display())
}
