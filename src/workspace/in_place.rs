//! Work in the project itself. Its changes are found by comparison with a copy made at `open`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::manifest::{list_engine_writes, list_tracked_paths};
use super::{CollectedWork, list_withheld_outputs};
use crate::derive::{SubjectContext, is_untracked, list_output_members};
use crate::diagnostic::{Finding, NextAction, code, format_command, format_shell_command};
use crate::ledger::FileWrite;
use crate::rules::PhaseId;
use crate::store::{AbandonedWork, FileMode, Lease, Original, SnapshotReason, Store};
use crate::transition::{
    FileChange, Submission, find_output, overlay_files, report_outside_contract,
};
use crate::vfs::{Bytes, Content, Digest, Entry, GlobSet, ProjectPath, View};
use crate::{Result, parallel};

use super::merges::{MergedFile, find_git_position, list_merged_files};

/// Below this file count, starting threads costs more than it saves.
const MIN_PARALLEL_FILES: usize = 64;

pub(super) type Originals = BTreeMap<ProjectPath, Original>;

pub(super) struct ChangedFile {
    pub path: ProjectPath,
    original: Option<Original>,
    hash: Option<Digest>,
}

impl ChangedFile {
    pub(super) fn read_original(&self, store: &Store) -> Result<Option<Bytes>> {
        self.original
            .and_then(|original| original.blob)
            .map_or(Ok(None), |blob| store.snapshots().read_blob(blob))
    }
}

/// Returns the tracked files and the phase's declared outputs.
pub(super) fn list_watched_paths(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Vec<ProjectPath>> {
    let mut paths = list_tracked_paths(&*context.deriver.view)?;
    let outputs =
        context.route.phases[phase].writes.iter().filter(|&&output| !is_untracked(context, output));
    paths.extend(
        outputs
            .flat_map(|&output| list_output_members(context, output))
            .map(|member| member.path.clone()),
    );
    Ok(paths)
}

pub(super) fn copy_files(
    store: &Store,
    view: &dyn View,
    paths: Vec<ProjectPath>,
) -> Result<Originals> {
    let copies = parallel::map(&paths, MIN_PARALLEL_FILES, |path| match view.read(path).0 {
        Entry::Missing => Ok(None),
        Entry::Unreadable(error) => Ok(Some(Original { hash: error.to_digest(), blob: None })),
        Entry::File(bytes) => store.snapshots().put_blob(&bytes).map(|blob| {
            Some(Original { hash: Content::new(path, &bytes).digest, blob: Some(blob) })
        }),
    });
    let entries = paths.into_iter().zip(copies);
    entries.filter_map(|(path, copy)| Some(copy.transpose()?.map(|copy| (path, copy)))).collect()
}

pub(super) fn load_originals(lease: &Lease) -> Originals {
    let to_original = |(path, hash): (&ProjectPath, &Digest)| {
        (path.clone(), Original { hash: *hash, blob: lease.originals.get(path).copied() })
    };
    lease.initial_hashes.iter().flatten().map(to_original).collect()
}

pub(super) fn save_originals(
    store: &Store,
    lease: &mut Lease,
    originals: &Originals,
) -> Result<()> {
    lease.initial_hashes =
        Some(originals.iter().map(|(path, original)| (path.clone(), original.hash)).collect());
    lease.originals = originals
        .iter()
        .filter_map(|(path, original)| Some((path.clone(), original.blob?)))
        .collect();
    lease.index_offset = Some(store.snapshots().get_index_length()?);
    lease.git_position = lease.worktree.is_none().then(|| find_git_position(store)).flatten();
    Ok(())
}

/// Copies every watched file, so that whatever the worker changes can be restored.
pub(crate) fn record_project(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
) -> Result<()> {
    let view = &*context.deriver.view;
    let paths = list_watched_paths(context, phase)?;
    let modes = parallel::map(&paths, MIN_PARALLEL_FILES, |path| {
        Some((path.clone(), store.get_file_mode(path)?))
    });
    lease.modes = modes.into_iter().flatten().collect();
    let mut originals = copy_files(store, view, paths)?;
    let abandoned = store
        .get_abandoned_work(&lease.task)?
        .filter(|work| work.latest_event == lease.baseline.latest_event);
    for (path, (original, hash)) in abandoned.into_iter().flat_map(|work| work.files) {
        if view.hash_entry(&path) == hash {
            match original {
                Some(original) => originals.insert(path, original),
                None => originals.remove(&path),
            };
        }
    }
    save_originals(store, lease, &originals)
}

/// Records the changes of a lease that ends, so that the task's next worker answers for them. That
/// includes a reported change outside the outputs, unless `accepts_violations`. Returns every
/// changed path.
pub(crate) fn abandon_changes(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
    accepts_violations: bool,
) -> Result<Vec<String>> {
    let changed = compare_project(store, context, phase, lease)?.1;
    let reported = lease.list_reported_paths();
    let inherited = changed.iter().filter(|file| {
        find_output(context, phase, &file.path).is_some()
            || (!accepts_violations && reported.contains(&*file.path))
    });
    let files = inherited.map(|file| (file.path.clone(), (file.original, file.hash))).collect();
    store.put_abandoned_work(
        &lease.task,
        &AbandonedWork { latest_event: lease.baseline.latest_event, files },
    )?;
    Ok(changed.iter().map(|file| file.path.to_string()).collect())
}

/// Takes the visible bound inputs as they are now. Returns notes for the worker.
pub(crate) fn refresh_project(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
) -> Result<Vec<String>> {
    let changed = accept_changes(store, context, phase, lease, |path| {
        is_visible_input(context, phase, path)
    })?;
    let describe = |path: &ProjectPath| {
        format!(
            "the input `{path}` changed; `{}` lists its earlier version",
            format_command(&["restore", path, "--list"])
        )
    };
    Ok(changed.iter().map(describe).collect())
}

/// Takes the changed files that `is_accepted` selects as the originals, and returns their paths.
fn accept_changes(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
    is_accepted: impl Fn(&ProjectPath) -> bool,
) -> Result<Vec<ProjectPath>> {
    let (mut originals, changed) = compare_project(store, context, phase, lease)?;
    let changed: Vec<_> = changed.into_iter().map(|file| file.path).filter(is_accepted).collect();
    snapshot_displaced_originals(store, lease, |_| true)?;
    for path in &changed {
        originals.remove(path);
    }
    originals.extend(copy_files(store, &*context.deriver.view, changed.clone())?);
    save_originals(store, lease, &originals).map(|()| changed)
}

pub(super) fn list_changed_paths(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<HashSet<ProjectPath>> {
    Ok(compare_project(store, context, phase, lease)?.1.into_iter().map(|file| file.path).collect())
}

/// A cache or a report that a gate's command wrote is not the worker's change. `worker_paths` had
/// changed before the command ran.
pub(crate) fn accept_command_changes(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    mut lease: Lease,
    worker_paths: &HashSet<ProjectPath>,
) -> Result<()> {
    accept_changes(store, context, phase, &mut lease, |path| {
        !worker_paths.contains(path) && !context.is_declared(phase, path)
    })?;
    store.leases().put(&lease)
}

fn is_visible_input(context: &SubjectContext, phase: PhaseId, path: &ProjectPath) -> bool {
    let rules = &context.route.phases[phase];
    let is_match = |&input: &_| context.bind_globs(input).is_some_and(|globs| globs.is_match(path));
    rules.reads.iter().any(is_match)
        && !rules.hidden.iter().any(is_match)
        && find_output(context, phase, path).is_none()
}

/// What changed outside the outputs while the lease was suspended is not the worker's change.
pub(crate) fn resume_project(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
) -> Result<()> {
    let is_output = |path: &ProjectPath| find_output(context, phase, path).is_some();
    let (mut originals, mut paths) =
        (compare_project(store, context, phase, lease)?.0, list_watched_paths(context, phase)?);
    originals.retain(|path, _| is_output(path));
    paths.retain(|path| !is_output(path));
    originals.extend(copy_files(store, &*context.deriver.view, paths)?);
    save_originals(store, lease, &originals)
}

/// Returns the writes that take a review's verdict files out of the project. A file that no review
/// produced goes back to its original content instead.
pub(crate) fn list_stale_verdicts(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<Vec<FileChange>> {
    let is_single_file = |path: &&ProjectPath| {
        find_output(context, phase, path)
            .is_some_and(|output| !context.route.artifacts[output].is_collection)
    };
    let mut writes = Vec::new();
    for path in list_withheld_outputs(context, phase).filter(is_single_file) {
        let blob =
            lease.originals.get(path).filter(|_| context.history().get_receipt(phase).is_none());
        let content = blob.map_or(Ok(None), |blob| store.snapshots().read_blob(*blob))?;
        if content != context.view.read_bytes(path) {
            writes.push((path.clone(), content));
        }
    }
    Ok(writes)
}

/// Returns what each file would hold if the worker had changed nothing, and the files that differ.
pub(super) fn compare_project(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<(Originals, Vec<ChangedFile>)> {
    let (view, paths) = (&*context.deriver.view, list_watched_paths(context, phase)?);
    let hashes = parallel::map(&paths, MIN_PARALLEL_FILES, |path| view.hash_entry(path));
    let current: BTreeMap<_, _> =
        paths.into_iter().zip(hashes).filter_map(|(path, hash)| Some((path, hash?))).collect();
    let mut originals = load_originals(lease);
    let merged = lease.git_position.as_ref().and_then(|since| list_merged_files(store, since));
    let mut merged_paths = HashSet::new();
    for MergedFile { path, old_hash, bytes } in merged.into_iter().flatten() {
        let hash = bytes.as_ref().map(|bytes| Content::new(&path, bytes).digest);
        let is_current = hash == current.get(&path).copied();
        if is_current || originals.get(&path).map(|original| original.hash) == old_hash {
            merged_paths.extend(is_current.then(|| path.clone()));
            match hash.zip(bytes) {
                Some((hash, bytes)) => originals.insert(
                    path,
                    Original { hash, blob: Some(store.snapshots().put_blob(&bytes)?) },
                ),
                None => originals.remove(&path),
            };
        }
    }
    // Other tasks may have completed in the meantime.
    for (path, write) in list_engine_writes(store, lease.index_offset.unwrap_or(0))? {
        let written =
            write.map(|version| Original { hash: version.sha256, blob: Some(version.blob) });
        let is_watched = originals.contains_key(&path) || current.contains_key(&path);
        // With no offset, the write may predate the lease, so it counts only if it explains the file.
        let is_current = written.map(|file| file.hash) == current.get(&path).copied();
        let is_since_open = lease.index_offset.is_some() || is_current;
        // Another task's change to a shared source tree is no part of this one's change set.
        let is_other_tasks_change = is_current && context.route.has_change_set(phase);
        if is_watched
            && is_since_open
            && !merged_paths.contains(&path)
            && (find_output(context, phase, &path).is_none() || is_other_tasks_change)
        {
            match written {
                Some(written) => originals.insert(path, written),
                None => originals.remove(&path),
            };
        }
    }
    let paths: BTreeSet<_> = originals.keys().chain(current.keys()).collect();
    let files = paths.into_iter().map(|path| ChangedFile {
        path: path.clone(),
        original: originals.get(path).copied(),
        hash: current.get(path).copied(),
    });
    let changed =
        files.filter(|file| file.original.map(|original| original.hash) != file.hash).collect();
    Ok((originals, changed))
}

/// Returns the hash that `path` would have if the worker had not changed it; `None` if they have not.
pub(crate) fn find_original_hash(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
    path: &ProjectPath,
) -> Result<Option<Digest>> {
    let changed = compare_project(store, context, phase, lease)?.1;
    Ok(changed.iter().find(|file| file.path == *path).and_then(|file| Some(file.original?.hash)))
}

pub(super) fn collect_changes(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<CollectedWork> {
    let (mut submission, mut undone) = (Submission::default(), Vec::new());
    let changed = compare_project(store, context, phase, lease)?.1;
    let changed_paths: HashSet<_> = changed.iter().map(|file| &file.path).collect();
    snapshot_displaced_originals(store, lease, |path| changed_paths.contains(path))?;
    let (concurrent_outputs, mut outside) =
        (list_concurrent_outputs(store, context, lease)?, BTreeMap::new());
    for file in &changed {
        let path = file.path.clone();
        if find_output(context, phase, &path).is_none() {
            if !concurrent_outputs.iter().any(|(_, globs)| globs.is_match(&path)) {
                let is_input = is_visible_input(context, phase, &path);
                submission.violations.push(report_outside_change(lease, file, is_input));
                outside.extend(context.view.read_bytes(&path).map(|bytes| (path, bytes)));
            }
            continue;
        }
        let (original, bytes) = (file.read_original(store)?, context.view.read_bytes(&path));
        if file.hash.is_some() && bytes.is_none() {
            let problem = "is not a regular, readable file inside the project";
            submission.violations.push(report_outside_contract(
                context,
                phase,
                &lease.worker,
                &path,
                problem,
            ));
        } else if file.original.is_none() || original.is_some() {
            undone.push((path.clone(), original));
            submission.files.push((path, bytes));
        } else {
            let before = file.original.map(|original| original.hash);
            submission.applied_writes.push(FileWrite::new(path, before, file.hash));
        }
    }
    // The fix removes this text, which may be a person's.
    store.snapshots().save_files(&lease.task, SnapshotReason::SetAside, &outside)?;
    Ok(CollectedWork {
        submission,
        view_before: Some(overlay_files(&context.deriver.view, undone)),
    })
}

/// Two open tasks that may write the same files could not tell whose change is whose.
pub(crate) fn require_sole_writer(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<()> {
    if !context.route.has_change_set(phase) {
        return Ok(());
    }
    let own = Vec::from_iter(
        context.route.phases[phase].writes.iter().filter_map(|&output| context.bind_globs(output)),
    );
    let overlaps =
        |(_, other): &(String, GlobSet)| own.iter().any(|globs| globs.pattern == other.pattern);
    let Some((task, _)) =
        list_concurrent_outputs(store, context, lease)?.into_iter().find(overlaps)
    else {
        return Ok(());
    };
    let message = format!(
        "`{task}` is open in the project, and may change the same files as `{}`",
        lease.task
    );
    Err(crate::Error::refused(
        code::TASK_HELD,
        message,
        "complete or cancel it first; or use `gatefold run --worktrees`",
    ))
}

/// Returns the outputs of the other tasks that are writing to the project, each with its task.
fn list_concurrent_outputs(
    store: &Store,
    context: &SubjectContext,
    own: &Lease,
) -> Result<Vec<(String, GlobSet)>> {
    let mut outputs = Vec::new();
    for lease in store.leases().list()?.iter().filter(|lease| lease.task != own.task) {
        let Ok(task) = context.deriver.rules.parse_task(&lease.task) else { continue };
        let rules = task.get_phase(context.deriver.rules);
        if (lease.is_command || (lease.is_in_project(rules.in_place) && lease.is_open()))
            && lease.is_live()
        {
            let other = context.deriver.create_context(&task.subject);
            outputs.extend(
                rules
                    .writes
                    .iter()
                    .filter_map(|&output| Some((lease.task.clone(), other.bind_globs(output)?))),
            );
        }
    }
    Ok(outputs)
}

fn report_outside_change(lease: &Lease, file: &ChangedFile, is_input: bool) -> Finding {
    let (Lease { task, worker, .. }, ChangedFile { path, original, hash }) = (lease, file);
    let operand = if path.starts_with('-') { format!("./{path}") } else { path.to_string() };
    let restore = match (lease.modes.get(path), original) {
        (Some(FileMode::Symlink(target)), _) => {
            Some(format_shell_command(&["ln", "-sfn", "--", target, &operand]))
        }
        (_, Some(Original { hash, blob: Some(_) })) => {
            Some(format_command(&["restore", &operand, &hash.to_short_hex()]))
        }
        _ => None,
    };
    let (change, undo) = match (original, hash) {
        (None, _) => ("added", "remove it"),
        (_, None) => ("removed", "undo that change"),
        _ => ("changed", "undo that change"),
    };
    let restore =
        restore.map_or(String::new(), |command| format!(", or a person runs `{command}`"));
    let accept = if is_input {
        format!("`{}`", NextAction::Refresh { task, worker })
    } else {
        format!("`{}` and the task is opened again", NextAction::Cancel { task, worker })
    };
    let fix = format!("{undo}{restore}; if a person made the change, they run {accept}");
    let message = format!("`{path}` is not an output of this task, and was {change}");
    Finding::new(code::OUTPUT_OUTSIDE_CONTRACT, message, fix)
        .with_path(&**path)
        .with_unattended_fix("undo that change in the project")
}

/// Returns the originals that differ from the project and that the snapshot index does not list yet.
pub(crate) fn list_displaced_originals(
    store: &Store,
    lease: &Lease,
    is_selected: impl Fn(&ProjectPath) -> bool,
) -> Result<BTreeMap<ProjectPath, Bytes>> {
    let (view, mut displaced) = (store.view(), BTreeMap::new());
    // Release 0.1.0 indexed the originals at `open`.
    let Some(index_offset) = lease.index_offset else { return Ok(displaced) };
    let versions = store.snapshots().list_versions(index_offset)?;
    let indexed: HashSet<_> =
        versions.iter().map(|version| (&version.path, version.blob)).collect();
    for (path, &blob) in lease.originals.iter().filter(|(path, _)| is_selected(path)) {
        if !indexed.contains(&(path, blob))
            && view.read_bytes(path).is_none_or(|bytes| Digest::of(&*bytes) != blob)
        {
            displaced.extend(store.snapshots().read_blob(blob)?.map(|bytes| (path.clone(), bytes)));
        }
    }
    Ok(displaced)
}

/// Makes the displaced originals available to `restore`.
pub(crate) fn snapshot_displaced_originals(
    store: &Store,
    lease: &Lease,
    is_selected: impl Fn(&ProjectPath) -> bool,
) -> Result<()> {
    store.snapshots().save_files(
        &lease.task,
        SnapshotReason::Evaluated,
        &list_displaced_originals(store, lease, is_selected)?,
    )
}
