//! Where a worker does a task: filling the workspace, and collecting what the worker changed.

mod before;
mod command_directory;
mod confinement;
mod dependencies;
mod file_access;
mod hidden;
mod in_place;
mod isolated;
mod leaks;
mod manifest;
mod merges;
mod package;
mod secrets;
mod tool_configuration;
mod worktree;

use std::sync::Arc;

pub(crate) use command_directory::CommandDirectory;
pub(crate) use confinement::{CACHE_DIRECTORY, Confinement, find_local_top};
pub(crate) use dependencies::link_dependencies;
pub use file_access::FileEdit;
pub(crate) use file_access::{VisibleFiles, decode_text, parse_task_path};
pub(crate) use hidden::list_hidden_paths;
pub(crate) use in_place::{
    abandon_changes, accept_command_changes, find_original_hash, list_displaced_originals,
    list_stale_verdicts, record_project, refresh_project, require_sole_writer, resume_project,
    snapshot_displaced_originals,
};
pub(crate) use isolated::{list_changed_files, list_withheld_outputs, populate_workspace};
pub(crate) use leaks::{find_leaks, mask_workspace, report_leak};
pub(crate) use manifest::FileManifest;
pub(crate) use package::{Delivery, Interface};
pub use package::{
    Opened, Package, PackageChanges, PackageGate, PackageOutput, PackageSendBack, PackageSource,
};
pub(crate) use secrets::Secrets;
pub(crate) use worktree::{
    create_worktree, get_worktree_root, list_worktree_changes, record_setup, remove_worktree,
    require_commit, synchronize_worktree,
};

use crate::derive::SubjectContext;
use crate::rules::PhaseId;
use crate::store::{Lease, SnapshotReason, Store};
use crate::transition::{Submission, report_not_open};
use crate::vfs::{Bytes, ProjectPath, View};
use crate::{Result, diagnostic};

/// What a worker did under a lease.
pub(crate) struct CollectedWork {
    pub submission: Submission,
    /// For a task in place: the project with the worker's changes to its outputs undone.
    pub view_before: Option<Arc<dyn View>>,
}

pub(crate) fn collect_work(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<CollectedWork> {
    let is_same_mode = !lease.has_other_mode(context.route.phases[phase].in_place);
    let initial_hashes = lease
        .initial_hashes
        .as_ref()
        .filter(|_| is_same_mode)
        .ok_or_else(|| report_not_open(&lease.task, &lease.worker))?;
    let mut work = if lease.worktree.is_some() {
        CollectedWork {
            submission: worktree::collect_worktree(store, context, phase, lease)?,
            view_before: None,
        }
    } else if context.route.phases[phase].in_place {
        in_place::collect_changes(store, context, phase, lease)?
    } else {
        CollectedWork {
            submission: isolated::collect_submission(store, context, phase, lease, initial_hashes)?,
            view_before: None,
        }
    };
    diagnostic::truncate_findings(&mut work.submission.violations);
    Ok(work)
}

/// Returns the files that the worker added or changed in the lease's worktree.
fn read_worktree_changes(store: &Store, lease: &Lease) -> Result<Vec<(ProjectPath, Bytes)>> {
    let changes = list_worktree_changes(store, lease, &|_| true)?.into_iter();
    Ok(changes.filter_map(|(path, bytes)| Some((path, bytes?))).collect())
}

/// Removes the directories of a lease whose work is committed.
pub(crate) fn discard_completed(store: &Store, lease: &Lease) -> Result<()> {
    worktree::copy_modes(store, lease)?;
    remove_worktree(store, lease)?;
    store.workspace(lease).discard()
}

/// Ends a lease after snapshotting everything that would be lost with it. Returns the paths that the
/// worker had changed in the workspace.
pub(crate) fn release_lease(store: &Store, lease: &Lease) -> Result<Vec<String>> {
    let workspace = store.workspace(lease);
    let scan = workspace.scan()?;
    let mut changed = list_changed_files(lease, scan.files);
    changed.extend(read_worktree_changes(store, lease)?);
    store.snapshots().save_files(&lease.task, SnapshotReason::SetAside, &changed)?;
    if lease.worktree.is_none() {
        snapshot_displaced_originals(store, lease, |_| true)?;
    }
    store.leases().remove(&lease.task)?;
    remove_worktree(store, lease)?;
    if scan.unsupported_entries.is_empty() {
        workspace.discard()?
    } else {
        workspace.move_aside()?
    }
    Ok(changed.keys().map(ProjectPath::to_string).collect())
}
