//! Finds secrets that a worker added to its files. Text that was there before is never touched.

use super::in_place::compare_project;
use super::{Secrets, list_changed_files};
use crate::Result;
use crate::derive::SubjectContext;
use crate::diagnostic::{Finding, code};
use crate::rules::PhaseId;
use crate::store::{Lease, PACKAGE_DIRECTORY, Store};
use crate::vfs::{Bytes, ProjectPath, View, join};

/// Returns a finding for each file in which a secret occurs more often than it did in the project.
pub(crate) fn find_leaks(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
    secrets: &Secrets,
) -> Result<Vec<Finding>> {
    let mut leaks = Vec::new();
    if secrets.is_empty() || !lease.is_open() {
        return Ok(leaks);
    }
    let mut check_file = |path: &ProjectPath, old: Option<Bytes>, new: Option<Bytes>| {
        if let Some(mask) =
            new.and_then(|new| secrets.find_added(old.as_deref().map_or(&[], Vec::as_slice), &new))
        {
            let message = format!("`{path}` adds the value of {mask}, a variable in `env`");
            leaks.push(
                Finding::new(code::SECRET_LEAKED, message, "remove that value from the file")
                    .with_path(&**path),
            );
        }
    };
    if lease.is_in_project(context.route.phases[phase].in_place) {
        for file in compare_project(store, context, phase, lease)?.1 {
            check_file(&file.path, file.read_original(store)?, context.view.read_bytes(&file.path));
        }
    } else {
        let changed = list_changed_files(lease, store.workspace(lease).scan()?.files);
        for (path, bytes) in changed.into_iter().chain(super::read_worktree_changes(store, lease)?)
        {
            check_file(&path, context.view.read_bytes(&path), Some(bytes));
        }
    }
    Ok(leaks)
}

/// Masks the secrets that the worker added to its workspace, so that no snapshot can hold them.
/// Returns a finding for each masked file. No project file is written.
pub(crate) fn mask_workspace(
    store: &Store,
    project: &dyn View,
    lease: &Lease,
    secrets: &Secrets,
) -> Result<Vec<Finding>> {
    let (workspace, worktree, mut leaks) =
        (store.workspace(lease), super::worktree::open_worktree(store, lease)?, Vec::new());
    let changed = list_changed_files(lease, workspace.scan()?.files);
    for (path, new) in changed.into_iter().chain(super::read_worktree_changes(store, lease)?) {
        let old = project.read_bytes(&path);
        if let Some(masked) = secrets.mask_added(old.as_deref().map_or(&[], Vec::as_slice), &new) {
            worktree
                .as_ref()
                .map_or_else(|| store.workspace(lease), Store::as_workspace)
                .put(&path, &masked)?;
            leaks.push(report_leak(&path));
        }
    }
    for name in workspace.list_package_files() {
        let Some(new) = workspace.read_package_file(&name)? else { continue };
        // A file under `theirs/` is a copy of a project file, whose own text is kept.
        let old = name.strip_prefix("theirs/").and_then(|path| project.read_bytes(path));
        if let Some(masked) = secrets.mask_added(old.as_deref().map_or(&[], Vec::as_slice), &new) {
            workspace.put(&join(PACKAGE_DIRECTORY, &name), &masked)?;
        }
    }
    Ok(leaks)
}

/// Reports a workspace file in which a secret was masked.
pub(crate) fn report_leak(path: &str) -> Finding {
    let message = format!(
        "`{path}` contained the value of a variable in `env`, which was replaced by `[NAME]`"
    );
    Finding::new(
        code::SECRET_LEAKED,
        message,
        "rewrite that passage so that it does not need the value",
    )
    .with_path(path)
}
