//! Opens the git revision that `--base` names.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::{Error, Result};
use crate::vfs::{Git, GitError, ObjectStore, View};

pub(crate) fn open_repository(root: &Path) -> Result<Arc<ObjectStore>> {
    ObjectStore::open(Git::new(root)).map_err(report_git_error)
}

pub(crate) fn report_git_error(cause: GitError) -> Error {
    Error::usage(
        format!("`--base` needs git: {cause}"),
        "run it in a git checkout, or omit `--base`",
    )
}

pub(crate) fn resolve_base(objects: &ObjectStore, base: &str) -> Result<String> {
    objects.git.resolve_commit(base).ok_or_else(|| {
        Error::usage(
            format!("git knows no commit `{base}`"),
            "check the name, and fetch it: in GitHub Actions, check out with `fetch-depth: 0`",
        )
    })
}

/// Returns the files where the branch left `base`.
pub(super) fn open_base(root: &Path, base: &str) -> Result<Arc<dyn View>> {
    let objects = open_repository(root)?;
    let commit = resolve_base(&objects, base)?;
    let tree = objects.open_tree(&objects.git.find_merge_base(&commit).unwrap_or(commit));
    Ok(Arc::new(
        tree.map_err(|cause| Error::usage(format!("`{base}` {cause}"), "fetch it in full"))?,
    ))
}
