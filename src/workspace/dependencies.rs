//! Makes the project's installed dependencies, which git ignores, usable in a worktree or a temporary directory.
//!
//! An editable install or a workspace package refers to the project's own code. Such a reference is
//! redirected, or else a test would run on the project's old files.

use std::io;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use crate::diagnostic::{IoContext, Result};
use crate::vfs::ProjectPath;

/// Tools write here, which they could not do through a link.
const CACHE_DIRECTORY: &str = ".cache";
/// A larger file is a program, and is linked.
const MAX_COPIED_BYTES: u64 = 256 << 10;

/// Returns whether the directory at `path`, within a directory of dependencies, is one in which
/// package managers put references to the project.
fn may_refer_to_project(path: &Path) -> bool {
    let pattern = regex::regex!(r"^(@[^/]+|\.?bin|lib(/python[^/]*(/site-packages)?)?)$");
    pattern.is_match(&path.to_string_lossy())
}

struct Mirror<'a> {
    root: &'a Path,
    worktree: &'a Path,
    /// The directory of dependencies, relative to both.
    directory: &'a Path,
    root_pattern: &'a Regex,
}

/// Mirrors each of `directories` that the project has and the worktree lacks.
pub(crate) fn link_dependencies(
    root: &Path,
    worktree: &Path,
    directories: &[String],
) -> Result<()> {
    let paths =
        directories.iter().filter_map(|path| ProjectPath::new(path).ok()).filter(|_| cfg!(unix));
    for path in paths.filter(|path| root.join(&**path).is_dir() && !worktree.join(&**path).exists())
    {
        let link_directory = || {
            let (root, worktree) = (&root.canonicalize()?, &worktree.canonicalize()?);
            let pattern = format!(r#"{}([/'"\s]|$)"#, regex::escape(&root.to_string_lossy()));
            let root_pattern = &Regex::new(&pattern).map_err(io::Error::other)?;
            let directory = Path::new(&*path);
            Mirror { root, worktree, directory, root_pattern }.link_entries(Path::new(""))
        };
        link_directory().with_io_context("link", &path)?;
    }
    Ok(())
}

impl Mirror<'_> {
    /// Creates a real directory, because a pattern such as `node_modules/` ignores no link.
    fn link_entries(&self, subdirectory: &Path) -> io::Result<()> {
        let parent = self.directory.join(subdirectory);
        std::fs::create_dir_all(self.worktree.join(&parent))?;
        for entry in self.root.join(&parent).read_dir()? {
            let entry = entry?;
            let (metadata, path) = (entry.metadata()?, subdirectory.join(entry.file_name()));
            let target = self.worktree.join(self.directory).join(&path);
            if metadata.is_file() && metadata.len() <= MAX_COPIED_BYTES {
                std::fs::write(&target, self.redirect_text(std::fs::read(entry.path())?))?;
                std::fs::set_permissions(&target, metadata.permissions())?;
            } else if metadata.is_dir() && may_refer_to_project(&path) {
                self.link_entries(&path)?;
            } else if entry.file_name() != CACHE_DIRECTORY {
                let source =
                    metadata.is_symlink().then(|| self.redirect_link(&entry.path(), &parent));
                #[cfg(unix)]
                std::os::unix::fs::symlink(source.flatten().unwrap_or(entry.path()), target)?;
            }
        }
        Ok(())
    }

    fn redirect_text(&self, bytes: Vec<u8>) -> Vec<u8> {
        if bytes.contains(&0) {
            return bytes;
        }
        let replace = |found: &regex::bytes::Captures| {
            [self.worktree.as_os_str().as_encoded_bytes(), &found[1]].concat()
        };
        self.root_pattern.replace_all(&bytes, replace).into_owned()
    }

    /// Returns the worktree's counterpart of the link's target, relative to `parent`.
    fn redirect_link(&self, link: &Path, parent: &Path) -> Option<PathBuf> {
        let target = link.canonicalize().ok()?;
        let path = target.strip_prefix(self.root).ok()?;
        let top = PathBuf::from_iter(parent.iter().map(|_| ".."));
        (path.starts_with(self.directory) || self.worktree.join(path).exists())
            .then(|| top.join(path))
    }
}
