//! What a file is beyond its content, which a snapshot does not hold.

use serde::{Deserialize, Serialize};

use super::Store;
use crate::diagnostic::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FileMode {
    Executable,
    /// With its target.
    Symlink(String),
}

#[cfg(unix)]
impl Store {
    /// Returns `None` for a plain regular file, and for a missing one.
    pub(crate) fn get_file_mode(&self, path: &str) -> Option<FileMode> {
        use cap_std::fs::PermissionsExt;
        let metadata = self.dir().symlink_metadata(path).ok()?;
        if metadata.is_symlink() {
            let target = self.dir().read_link_contents(path).ok()?;
            return Some(FileMode::Symlink(target.to_string_lossy().into()));
        }
        (metadata.permissions().mode() & 0o100 != 0).then_some(FileMode::Executable)
    }

    /// Lets everyone who may read the file execute it.
    pub(crate) fn set_executable(&self, path: &str) -> Result<()> {
        use cap_std::fs::{Permissions, PermissionsExt};

        use crate::diagnostic::IoContext;
        let mode = self.dir().metadata(path).with_io_context("read", path)?.permissions().mode();
        let permissions = Permissions::from_mode(mode | (mode & 0o444) >> 2);
        self.dir().set_permissions(path, permissions).with_io_context("set the mode of", path)
    }
}

#[cfg(not(unix))]
impl Store {
    pub(crate) fn get_file_mode(&self, _path: &str) -> Option<FileMode> {
        None
    }

    pub(crate) fn set_executable(&self, _path: &str) -> Result<()> {
        Ok(())
    }
}
