//! A workspace directory that mirrors the project's paths and holds only the task's files.

use std::collections::{BTreeMap, BTreeSet};

use super::before::{copy_outputs, list_before_views};
use crate::Result;
use crate::derive::{
    Member, SubjectContext, is_required, list_expected_outputs, list_open_send_backs,
    list_output_members, render_template,
};
use crate::diagnostic::Finding;
use crate::rules::PhaseId;
use crate::store::{Lease, PACKAGE_DIRECTORY, SnapshotReason, Store, Workspace};
use crate::transition::{Submission, find_output, read_with_adopted_edit, report_outside_contract};
use crate::vfs::{Bytes, Content, Digest, ProjectPath, View, parent};

type Files = BTreeMap<ProjectPath, Bytes>;

/// Returns those of `files` that differ from what the workspace was populated with.
pub(crate) fn list_changed_files(lease: &Lease, mut files: Files) -> Files {
    files.retain(|path, bytes| !is_initial_content(lease, path, bytes));
    files
}

fn is_initial_content(lease: &Lease, path: &ProjectPath, bytes: &[u8]) -> bool {
    lease.initial_hashes.as_ref().and_then(|hashes| hashes.get(path))
        == Some(&Content::new(path, bytes).digest)
}

/// Returns the old outputs that a review starts without, so that an old verdict cannot be submitted
/// for new text.
pub(crate) fn list_withheld_outputs<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
) -> impl Iterator<Item = &'c ProjectPath> {
    let rules = &context.route.phases[phase];
    let results = context.list_task_outputs(phase).into_iter().filter(move |output| {
        rules.is_review()
            && !context.route.has_change_set(phase)
            && context.route.artifacts[*output].is_per_subject
            && !rules.updates.contains(output)
    });
    results
        .flat_map(|output| list_output_members(context, output))
        .filter(|member| member.exists())
        .map(|member| &member.path)
}

/// Fills the workspace. It keeps the outputs that the worker changed, unless the phase is a review
/// and `have_inputs_changed`, and sets aside everything else. Unless `can_merge`, that includes an
/// output that also changed in the project. Returns notes for the worker.
pub(crate) fn populate_workspace(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &mut Lease,
    have_inputs_changed: bool,
    can_merge: bool,
) -> Result<Vec<String>> {
    let (workspace, initial_files) =
        (store.workspace(lease), collect_initial_files(context, phase)?);
    let scan = workspace.scan()?;
    let existing: Vec<_> = scan.files.keys().cloned().collect();
    let is_output = |path: &ProjectPath| find_output(context, phase, path).is_some();
    let is_verdict_stale = have_inputs_changed && context.route.phases[phase].is_review();
    let has_changed_in_project = |path: &ProjectPath| {
        context.view.exists(path)
            && initial_files.get(path).is_some_and(|bytes| !is_initial_content(lease, path, bytes))
    };
    let (kept, set_aside): (Files, Files) = list_changed_files(lease, scan.files)
        .into_iter()
        .filter(|(path, bytes)| lease.is_open() || initial_files.get(path) != Some(bytes))
        .partition(|(path, _)| {
            is_output(path) && !is_verdict_stale && (can_merge || !has_changed_in_project(path))
        });
    store.snapshots().save_files(&lease.task, SnapshotReason::SetAside, &set_aside)?;

    let mut notes = Vec::new();
    for path in set_aside.keys() {
        let cause = match is_output(path) {
            false => "is not an output",
            true if is_verdict_stale => "reviews inputs that have changed",
            true => "also changed in the project",
        };
        notes.push(format!("`{path}` {cause}, and was set aside; `gatefold restore` lists it"));
    }
    for path in existing.iter().filter(|path| !kept.contains_key(*path)) {
        workspace.remove(path)?;
    }
    notes.extend(
        scan.unsupported_entries
            .iter()
            .map(|(path, problem)| format!("`{path}` {problem}; remove or replace it")),
    );
    for (path, bytes) in &initial_files {
        let is_obstructed = scan
            .unsupported_entries
            .iter()
            .any(|(entry, _)| **path == *entry || path.starts_with(&format!("{entry}/")));
        if is_obstructed {
            continue;
        } else if !kept.contains_key(path) {
            workspace.put(path, bytes)?;
        } else if has_changed_in_project(path)
            || workspace.read_package_file(&format!("theirs/{path}"))?.is_some()
        {
            // The note is repeated, because the attempt that first got it may never have run.
            let theirs = format!("{PACKAGE_DIRECTORY}/theirs/{path}");
            workspace.put(&theirs, bytes)?;
            notes.push(format!("`{path}` also changed in the project: merge `{theirs}` into yours before you complete"));
        }
    }
    create_output_directories(&workspace, context, phase)?;
    if !lease.is_open() {
        lease.output_copies = copy_outputs(store, context, phase)?;
    }
    lease.initial_hashes = Some(
        initial_files
            .iter()
            .map(|(path, bytes)| (path.clone(), Content::new(path, bytes).digest))
            .collect(),
    );
    Ok(notes)
}

/// Returns the visible inputs, the reviews that sent the work back, and the outputs or their templates.
fn collect_initial_files(context: &SubjectContext, phase: PhaseId) -> Result<Files> {
    let (rules, mut files, mut hidden) = (&context.route.phases[phase], Files::new(), Vec::new());
    // The task's findings report a file that cannot be read.
    let mut copy_file = |path: &ProjectPath| {
        files.extend(context.view.read_bytes(path).map(|bytes| (path.clone(), bytes)))
    };
    for input in rules.reads.iter().chain(&rules.context) {
        let paths = context.get_files(*input)?.list_existing().map(|member| &member.path);
        if rules.hidden.contains(input) {
            hidden.extend(paths)
        } else {
            paths.for_each(&mut copy_file)
        }
    }
    list_open_send_backs(context, phase)?
        .iter()
        .flat_map(|send_back| &send_back.evidence)
        .for_each(&mut copy_file);

    let withheld: Vec<_> = list_withheld_outputs(context, phase).collect();
    for output in context.list_task_outputs(phase) {
        // `when` may read an output that does not exist yet.
        let template = render_template(context, output)?
            .filter(|_| matches!(is_required(context, output), Ok(true)));
        let template = template.map(|text| Bytes::new(text.into()));
        for Member { path, .. } in list_output_members(context, output) {
            match read_with_adopted_edit(context, phase, path)
                .or_else(|| context.view.read_bytes(path))
                .filter(|_| !withheld.contains(&path))
                .or_else(|| template.clone())
            {
                Some(bytes) => files.insert(path.clone(), bytes),
                None => files.remove(path),
            };
        }
    }
    // A glob among the inputs may also match a hidden file.
    files.retain(|path, _| !hidden.contains(&path) || find_output(context, phase, path).is_some());
    Ok(files)
}

fn create_output_directories(
    workspace: &Workspace,
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<()> {
    workspace.create_directory(PACKAGE_DIRECTORY)?;
    for (output, path) in list_expected_outputs(context, phase) {
        let glob = context
            .bind_globs(output)
            .filter(|glob| glob.pattern.to_string() == path && glob.pattern.as_path().is_none());
        workspace.create_directory(
            &glob.map_or_else(|| parent(&path).to_owned(), |glob| glob.pattern.literal_prefix()),
        )?;
    }
    Ok(())
}

pub(super) fn collect_submission(
    store: &Store,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
    initial_hashes: &BTreeMap<ProjectPath, Digest>,
) -> Result<Submission> {
    let (scan, mut submission) = (store.workspace(lease).scan()?, Submission::default());
    let report = |path: &str, problem: &str| {
        report_outside_contract(context, phase, &lease.worker, path, problem)
    };
    for (path, problem) in &scan.unsupported_entries {
        let fix = "remove it, or replace it with a regular file".into();
        submission.violations.push(Finding { fix, unattended_fix: None, ..report(path, problem) });
    }
    let known: BTreeSet<_> = initial_hashes.keys().chain(lease.baseline.targets.keys()).collect();
    for path in known.into_iter().filter(|path| !scan.files.contains_key(*path)) {
        if find_output(context, phase, path).is_some() {
            submission.files.push((path.clone(), None));
        } else if initial_hashes.contains_key(path) {
            submission.violations.push(report(path, "is an input, and was removed"));
        }
    }
    for (path, bytes) in scan.files {
        if find_output(context, phase, &path).is_some() {
            submission.files.push((path, Some(bytes)));
        } else if !initial_hashes.contains_key(&path) {
            submission.violations.push(report(&path, "is not an output of this task"));
        } else if !is_initial_content(lease, &path, &bytes) {
            submission.violations.push(report(&path, "is an input, and was changed"));
        }
    }
    Ok(Submission { before_views: list_before_views(store, context, lease)?, ..submission })
}
