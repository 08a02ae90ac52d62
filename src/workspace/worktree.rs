//! A git worktree in which a task that is `in_place` is worked on, apart from the project.
//!
//! It follows the project's files, committed or not. The lease's originals are the project as the
//! worktree last saw it, so they are the base of each three-way merge.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::hidden::{is_hidden, list_hidden_paths};
use super::in_place::{copy_files, list_watched_paths, load_originals, save_originals};
use super::manifest::list_tracked_paths;
use crate::derive::SubjectContext;
use crate::diagnostic::{Error, Finding, Result, code};
use crate::rules::PhaseId;
use crate::store::{
    FileMode, Lease, PACKAGE_DIRECTORY, SnapshotReason, Store, Workspace, WorktreeState,
};
use crate::transition::{Submission, find_output, report_outside_contract};
use crate::vfs::{Bytes, Git, GitError, ProjectPath};

/// For the commits that only the engine's own bookkeeping has.
pub(super) const IDENTITY: [&str; 4] =
    ["-c", "user.name=gatefold", "-c", "user.email=gatefold@localhost"];
const NO_HOOKS: [&str; 2] = ["-c", "core.hooksPath=/dev/null"];

fn report_git_error(cause: GitError) -> Error {
    Error::refused(
        code::COMMAND_FAILED,
        format!("a worktree cannot be used: {cause}"),
        "fix what git reports, or omit `--worktrees`",
    )
}

pub(crate) fn require_commit(root: &Path) -> Result<()> {
    Git::discover(root).and_then(|git| git.resolve_commit("HEAD")).map(drop).ok_or_else(|| {
        Error::usage(
            "`--worktrees` needs a git repository that has a commit",
            "commit the project, or omit `--worktrees`",
        )
    })
}

/// Returns the project's directory within the lease's worktree.
pub(crate) fn get_worktree_root(store: &Store, lease: &Lease) -> Option<PathBuf> {
    let prefix = lease.worktree.as_ref()?.prefix.trim_end_matches('/');
    let top = store.get_root().join(store.worktree(lease).path);
    Some(if prefix.is_empty() { top } else { top.join(prefix) })
}

/// A store of its own confines every write to the worktree, whatever links the worker made.
pub(super) fn open_worktree(store: &Store, lease: &Lease) -> Result<Option<Store>> {
    get_worktree_root(store, lease)
        .filter(|root| root.exists())
        .map(|root| Store::open(&root))
        .transpose()
}

fn is_withheld(context: &SubjectContext, phase: PhaseId, lease: &Lease, path: &str) -> bool {
    let mut withheld_paths = lease.worktree.iter().flat_map(|state| &state.withheld_paths);
    is_hidden(context, phase, path)
        || withheld_paths.any(|withheld| Path::new(path).starts_with(withheld))
}

/// Makes `path` in `target` what it is in `source`.
pub(super) fn copy_file(source: &Store, target: &Store, path: &str) -> Result<()> {
    let Some(bytes) = source.view().read_bytes(path) else {
        return target.as_workspace().remove(path);
    };
    target.as_workspace().put(path, &bytes)?;
    if source.get_file_mode(path) == Some(FileMode::Executable) {
        target.set_executable(path)
    } else {
        Ok(())
    }
}

/// Keeps the file's executable bit.
pub(super) fn replace_content(worktree: &Store, path: &str, bytes: &[u8]) -> Result<()> {
    let is_executable = worktree.get_file_mode(path) == Some(FileMode::Executable);
    worktree.as_workspace().put(path, bytes)?;
    if is_executable { worktree.set_executable(path) } else { Ok(()) }
}

/// Checks out `HEAD`, and returns the project's prefix. With `drops_history`, the worktree becomes a
/// repository of its own, because the project's commits contain the hidden inputs.
fn check_out_head(store: &Store, directory: &Workspace, drops_history: bool) -> Result<String> {
    let git = Git::new(store.get_root());
    let run_git =
        |arguments: &[&str]| git.run(&[&NO_HOOKS, arguments].concat()).map_err(report_git_error);
    let has_commit = require_commit(store.get_root()).is_ok();
    directory.discard()?;
    if has_commit {
        run_git(&["worktree", "add", "--force", "--detach", &directory.path, "HEAD"])?;
    }
    if drops_history || !has_commit {
        if has_commit {
            // Git forgets a worktree that it finds missing, and the files are kept.
            directory
                .run_while_moved(|| run_git(&["worktree", "remove", "--force", &directory.path]))?;
            directory.remove(".git")?;
        }
        run_git(&["init", "--quiet", "--template=", &directory.path])?;
        let exclude = Git::discover(store.get_root())
            .and_then(|git| git.get_internal_path("info/exclude").ok());
        if let Some(patterns) = exclude.and_then(|path| std::fs::read(path).ok()) {
            directory.put(".git/info/exclude", &patterns)?;
        }
    }
    if has_commit { git.get_prefix().map_err(report_git_error) } else { Ok(String::new()) }
}

pub(crate) fn create_worktree(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
    withheld_paths: &[String],
) -> Result<()> {
    let directory = store.worktree(lease);
    let prefix = check_out_head(store, &directory, !list_hidden_paths(context, phase)?.is_empty())?;
    directory.create_directory(&prefix)?;
    // Old versions of hidden inputs may be among the engine's files.
    directory.remove_directory(&format!("{prefix}.gatefold"))?;
    let withheld_paths = withheld_paths.iter().cloned().collect();
    lease.worktree = Some(WorktreeState { prefix, setup_files: None, withheld_paths });
    let root = get_worktree_root(store, lease).unwrap_or_default();
    let (worktree, view) = (Store::open(&root)?, &*context.deriver.view);
    let originals = copy_files(store, view, list_watched_paths(context, phase)?)?;
    for path in
        BTreeSet::from_iter(list_tracked_paths(&*worktree.view())?.iter().chain(originals.keys()))
    {
        if is_withheld(context, phase, lease, path) {
            worktree.as_workspace().remove(path)?;
        } else if worktree.view().hash_entry(path)
            != originals.get(path).map(|original| original.hash)
        {
            copy_file(store, &worktree, path)?;
        }
    }
    // So that `git diff` and `git stash` there concern the worker's changes alone.
    let commit = [
        "commit",
        "--quiet",
        "--allow-empty",
        "--no-gpg-sign",
        "--message",
        "The project when the task began",
    ];
    let git = Git::new(&root);
    git.run(&["add", "--all", "--force"])
        .and_then(|_| git.run(&[&NO_HOOKS[..], &IDENTITY, &commit].concat()))
        .map_err(report_git_error)?;
    save_originals(store, lease, &originals)
}

/// Records what the set-up command changed, which is not the worker's change.
pub(crate) fn record_setup(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
) -> Result<()> {
    let changes =
        list_worktree_changes(store, lease, &|path| is_withheld(context, phase, lease, path))?
            .into_iter();
    let hashes = changes.map(|(path, bytes)| {
        (path.clone(), bytes.map(|bytes| crate::vfs::Content::new(&path, &bytes).digest))
    });
    let files = Some(hashes.collect());
    lease.worktree.iter_mut().for_each(|state| state.setup_files.clone_from(&files));
    store.leases().put(lease)
}

/// Returns what the worker changed. The absence of a file that `is_withheld` accepts is no change.
pub(crate) fn list_worktree_changes(
    store: &Store,
    lease: &Lease,
    is_withheld: &dyn Fn(&str) -> bool,
) -> Result<BTreeMap<ProjectPath, Option<Bytes>>> {
    let Some(worktree) = open_worktree(store, lease)? else { return Ok(BTreeMap::new()) };
    let (view, originals) = (worktree.view(), load_originals(lease));
    let setup_files = lease.worktree.as_ref().and_then(|state| state.setup_files.as_ref());
    let paths = Vec::from_iter(BTreeSet::from_iter(
        list_tracked_paths(&*view)?.into_iter().chain(originals.keys().cloned()),
    ));
    let hashes = crate::parallel::map(&paths, 64, |path| view.hash_entry(path));
    let is_changed = |(path, hash): &(ProjectPath, _)| {
        *hash != originals.get(path).map(|original| original.hash)
            && setup_files.and_then(|files| files.get(path)) != Some(hash)
            && !(hash.is_none() && is_withheld(path))
    };
    Ok(paths
        .into_iter()
        .zip(hashes)
        .filter(is_changed)
        .map(|(path, _)| (path.clone(), view.read_bytes(&path)))
        .collect())
}

/// Brings the project's newer changes into the lease's worktree, if it has one, and saves the lease.
/// Returns a finding for each that conflicts with the worker's.
pub(crate) fn synchronize_worktree(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
) -> Result<Vec<Finding>> {
    let Some(worktree) = open_worktree(store, lease)? else { return Ok(Vec::new()) };
    let (old, new) = (
        load_originals(lease),
        copy_files(store, &*context.deriver.view, list_watched_paths(context, phase)?)?,
    );
    let mut conflicts = Vec::new();
    for path in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let [base, theirs] =
            [&old, &new].map(|originals| originals.get(path).map(|original| original.hash));
        let is_hidden = is_withheld(context, phase, lease, path);
        if base == theirs && !is_hidden {
            continue;
        }
        match worktree.view().hash_entry(path) {
            // A command that was killed may have left it there.
            ours if is_hidden && (ours == base || ours == theirs) => {
                worktree.as_workspace().remove(path)?
            }
            ours if is_hidden || ours == theirs => {}
            ours if ours == base => copy_file(store, &worktree, path)?,
            _ => {
                let base = old
                    .get(path)
                    .and_then(|original| original.blob)
                    .map_or(Ok(None), |blob| store.snapshots().read_blob(blob))?;
                conflicts.extend(merge_file(store, &worktree, lease, path, base)?);
            }
        }
    }
    save_originals(store, lease, &new)?;
    store.leases().put(lease).map(|()| conflicts)
}

fn merge_file(
    store: &Store,
    worktree: &Store,
    lease: &Lease,
    path: &ProjectPath,
    base: Option<Bytes>,
) -> Result<Option<Finding>> {
    let (ours, theirs) = (worktree.view().read_bytes(path), store.view().read_bytes(path));
    store.snapshots().save_files(
        &lease.task,
        SnapshotReason::SetAside,
        ours.as_ref().map(|bytes| (path, bytes)),
    )?;
    let merged = match (&ours, &theirs) {
        (Some(ours), Some(theirs)) => Git::new(store.get_root())
            .merge_texts([ours, base.as_deref().map_or(&[], Vec::as_slice), theirs])
            .map_err(report_git_error)?,
        _ => None,
    };
    let fix = match (&merged, theirs) {
        (Some((_, true)), _) => None,
        (Some(_), _) => Some("resolve the conflict markers in it, keeping both changes".into()),
        (None, Some(theirs)) => {
            let (workspace, name) =
                (store.workspace(lease), format!("{PACKAGE_DIRECTORY}/theirs/{path}"));
            workspace.put(&name, &theirs)?;
            Some(format!(
                "reconcile yours with `{}`",
                store.get_root().join(&workspace.path).join(name).display()
            ))
        }
        (None, None) => {
            Some("the project removed it: remove yours too, unless the task needs it".into())
        }
    };
    if let Some((bytes, _)) = merged {
        replace_content(worktree, path, &bytes)?;
    }
    let message = format!("`{path}` also changed in the project, and the two changes conflict");
    Ok(fix
        .map(|fix: String| Finding::new(code::REVISION_CONFLICT, message, fix).with_path(&**path)))
}

pub(super) fn collect_worktree(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<Submission> {
    let (mut submission, is_hidden) =
        (Submission::default(), |path: &str| is_withheld(context, phase, lease, path));
    let worktree = open_worktree(store, lease)?
        .ok_or_else(|| crate::transition::report_not_open(&lease.task, &lease.worker))?;
    let report = |path: &str, problem: &str| {
        report_outside_contract(context, phase, &lease.worker, path, problem)
            .with_unattended_fix("undo that change")
    };
    for (path, bytes) in list_worktree_changes(store, lease, &is_hidden)? {
        if is_hidden(&path) || find_output(context, phase, &path).is_none() {
            submission.violations.push(report(&path, "is not an output of this task"));
        } else if matches!(worktree.get_file_mode(&path), Some(FileMode::Symlink(_)))
            || (bytes.is_none() && worktree.view().exists(&path))
        {
            submission.violations.push(report(&path, "is not a regular, readable file"));
        } else {
            submission.files.push((path, bytes));
        }
    }
    if let Some(WorktreeState { prefix, .. }) =
        lease.worktree.as_ref().filter(|state| !state.prefix.is_empty())
    {
        let status = Git::new(worktree.get_root())
            .run(&["status", "--porcelain", "-z", "--no-renames"])
            .map_err(report_git_error)?;
        let outside = status
            .split_terminator('\0')
            .filter_map(|entry| entry.get(3..))
            .filter(|path| !path.starts_with(prefix));
        submission
            .violations
            .extend(outside.map(|path| report(path, "is outside the project's directory")));
    }
    Ok(submission)
}

/// Gives the project's files the executable bits that they have in the worktree. The journal holds only content.
pub(super) fn copy_modes(store: &Store, lease: &Lease) -> Result<()> {
    let Some(worktree) = open_worktree(store, lease)? else { return Ok(()) };
    for path in list_tracked_paths(&*worktree.view())? {
        if worktree.get_file_mode(&path) == Some(FileMode::Executable)
            && store.view().exists(&path)
            && store.get_file_mode(&path).is_none()
        {
            store.set_executable(&path)?;
        }
    }
    Ok(())
}

pub(crate) fn remove_worktree(store: &Store, lease: &Lease) -> Result<()> {
    if lease.worktree.is_some() {
        let directory = store.worktree(lease);
        // If git no longer knows it, only the directory is left to remove.
        Git::new(store.get_root()).run(&["worktree", "remove", "--force", &directory.path]).ok();
        directory.discard()?;
    }
    Ok(())
}
