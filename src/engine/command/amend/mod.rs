//! `amend`: accepting a person's edit of finished work, in every subject that it affects.

mod replace;
mod source;

pub use replace::{Occurrence, Replaced};
pub(crate) use replace::{find_replacements, replace_text};

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use oxc_index::IndexVec;
use schemars::JsonSchema;
use serde::Serialize;

use crate::derive::{Member, State};
use crate::diagnostic::{Finding, code, format_command};
use crate::engine::Transaction;
use crate::engine::query::versions::{
    find_recorded_hash, find_version, list_subjects_using, parse_project_path,
};
use crate::rules::{RouteId, RuleSet};
use crate::transition::{
    AmendRequest, Authorized, Change, FileChange, ProjectIntent, amend_subject, authorize,
};
use crate::vfs::{Bytes, Digest, Overlay, ProjectPath, View};
use crate::{Error, Result, text};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Amended {
    /// The files that were written to keep them in step with the edits.
    pub written: Vec<String>,
    /// The tasks that stay done for the new text.
    pub kept: Vec<String>,
    /// The tasks that must be done again.
    pub reopened: Vec<String>,
    /// The tasks that are no longer sent back, because the gate of the sending action passes again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<String>,
}

/// The manual changes, and the project without them.
struct Edits {
    original: Overlay,
    /// The new content of the files that are not formal.
    sources: IndexMap<ProjectPath, Option<Bytes>>,
    /// The formal files that were edited. Their actions must reproduce them.
    formal: Vec<ProjectPath>,
}

pub(crate) fn amend_files(
    transaction: &Transaction,
    root: Option<&Path>,
    paths: &[String],
    is_minor: bool,
) -> Result<Amended> {
    let authorized = authorize(transaction, ProjectIntent::Amend)?;
    let edits = collect_edits(transaction, root, paths)?;
    let (change, report) = build_amendment(transaction, &authorized, &edits, is_minor)?;
    if change.writes().next().is_none() {
        let message = format!("no finished task wrote or read `{}`", paths.join("`, `"));
        return Err(Error::refused(
            code::NOT_ALLOWED,
            message,
            "if other files were edited with it, amend them all in one command; otherwise see `gatefold next`",
        ));
    }
    transaction.commit("amend", &change).map(|_| report)
}

fn build_amendment<'t>(
    transaction: &Transaction,
    authorized: &Authorized<'t, ProjectIntent>,
    edits: &Edits,
    is_minor: bool,
) -> Result<(Change<'t>, Amended)> {
    let original = transaction.with_view(Arc::new(edits.original.clone()));
    let mut files: Vec<FileChange> = Vec::from_iter(edits.sources.clone());
    let (mut total, mut report) = (Change::from_files(authorized, []), Amended::default());
    let (state, mut visited) = (transaction.get_state(), HashSet::new());
    let (ranks, mut carried) = (rank_routes(transaction.rules()), Vec::new());
    // In the order of work, so that a subject also sees what the actions of earlier ones change.
    let list_pending = |path: &ProjectPath| {
        let subjects = list_subjects_using(transaction, path)
            .into_iter()
            .filter(|subject| transaction.deriver.has_subject(subject));
        Vec::from_iter(subjects.map(|subject| {
            ((ranks[subject.route], subject.route, state.find_row(&subject)), subject)
        }))
    };
    let mut pending: BTreeMap<_, _> =
        files.iter().flat_map(|(path, _)| list_pending(path)).collect();
    // The project after the earlier routes' changes, which may have removed subjects of this route.
    let mut route_preview = None;
    while let Some((_, subject)) = pending.pop_first() {
        route_preview.take_if(|(route, _)| *route != subject.route);
        let (_, preview) = route_preview.get_or_insert_with(|| {
            (subject.route, total.preview(&transaction.deriver).reset_subject_lists())
        });
        if !preview.has_subject(&subject) || !visited.insert(subject.clone()) {
            continue;
        }
        let before = original.deriver.create_context(&subject);
        let state = original.get_subject_state(&before);
        require_valid_formal_files(state.findings.iter().flatten())?;
        let request = AmendRequest { before: &before, state: &state, edits: &files, is_minor };
        let Some((change, amendment)) = amend_subject(authorized, &request)? else { continue };
        let format_task = |phase: &String| format!("{}/{phase}", before.id());
        let phases = before.route.phases.iter_enumerated();
        let receipted = phases.filter(|(_, rules)| amendment.receipts.contains_key(&rules.id));
        carried.push((subject.clone(), Vec::from_iter(receipted.map(|(phase, _)| phase))));
        report.reopened.extend(amendment.reopened.iter().map(format_task));
        for write in &amendment.writes {
            let written = change
                .files()
                .find(|(path, _)| **path == write.path)
                .map(|(path, bytes)| (path.clone(), bytes.cloned()));
            if let Some(index) = edits.sources.get_index_of(&write.path) {
                // An action may have regenerated an edited file. Later subjects must not write the edit back.
                if let Some(written) = written {
                    files[index] = written;
                }
                continue;
            }
            if files.iter().any(|(path, _)| *path == write.path) {
                let message = format!("the edit makes several subjects write `{}`", write.path);
                return Err(Error::refused(
                    code::NOT_ALLOWED,
                    message,
                    "amend one subject's files at a time, or reopen the tasks",
                ));
            }
            files.extend(written);
            pending.extend(list_pending(&write.path));
        }
        total.merge(change);
    }

    let reverted = list_reverted_files(transaction, edits, &files, &report)?;
    total.merge(Change::from_files(authorized, reverted));
    // A phase whose receipt was carried over may still follow one that now fails a gate.
    let after = total.preview(&transaction.deriver);
    for (subject, phases) in carried {
        let context = after.create_context(&subject);
        for phase in phases {
            match context.state(phase).state {
                State::Done => report.kept.push(context.task_id(phase)),
                state if state.is_legal() => report.reopened.push(context.task_id(phase)),
                _ => {}
            }
        }
    }
    let view = &transaction.deriver.view;
    let changed = total.files().filter(|(path, bytes)| view.read_bytes(path).as_ref() != *bytes);
    report.written = changed.map(|(path, _)| path.to_string()).collect();
    Ok((total, report))
}

/// Returns for each route how many others it reads from, directly or not.
fn rank_routes(rules: &RuleSet) -> IndexVec<RouteId, usize> {
    let count_sources = |route: RouteId| {
        let mut sources = IndexSet::from([route]);
        let mut next = 0;
        while let Some(reader) = sources.get_index(next).map(|&reader| &rules.routes[reader]) {
            next += 1;
            let inputs = reader.phases.iter().flat_map(|phase| &phase.reads);
            sources.extend(
                inputs
                    .flat_map(|&input| &reader.artifacts[input].other_writers)
                    .map(|writer| writer.route),
            );
        }
        sources.len()
    };
    rules.routes.indices().map(count_sources).collect()
}

fn collect_edits(
    transaction: &Transaction,
    root: Option<&Path>,
    paths: &[String],
) -> Result<Edits> {
    let view = &transaction.deriver.view;
    let mut edits = Edits {
        original: Overlay::new(view.clone()),
        sources: IndexMap::new(),
        formal: Vec::new(),
    };
    let mut pending =
        paths.iter().map(|path| parse_project_path(path)).collect::<Result<IndexSet<_>>>()?;
    let mut next = 0;
    while let Some(path) = pending.get_index(next).cloned() {
        next += 1;
        let recorded = require_edited(transaction, &path)?;
        let is_recorded = |hash| Some(hash) == recorded;
        match (recorded, find_version(transaction, root, &path, &is_recorded)?) {
            (Some(hash), None) => edits.original.set_unavailable(&path, hash),
            (_, bytes) => edits.original.set(path.clone(), bytes),
        }
        let related = source::list_related_edits(transaction, &path);
        if transaction.rules().is_formal(&path) {
            edits.formal.push(path.clone());
            if related.is_empty() {
                let (source, bytes) = source::trace_edit(transaction, &edits.original, &path)?;
                edits.sources.insert(source, Some(bytes));
            }
        } else {
            edits.sources.insert(path.clone(), view.read_bytes(&path));
        }
        pending.extend(related);
    }
    Ok(edits)
}

/// Returns the hash that the ledgers record for `path`, which must differ from the file's.
fn require_edited(transaction: &Transaction, path: &ProjectPath) -> Result<Option<Digest>> {
    let cause = match find_recorded_hash(transaction, path) {
        Some(recorded) if recorded != hash_as_bound(transaction, path) => return Ok(recorded),
        Some(_) => format!("`{path}` has no edit that the ledger does not know of"),
        None => format!("no finished task wrote or read `{path}`"),
    };
    let fix = "edit a finished file first; give its path from the project's directory";
    Err(Error::Refused(vec![Finding::new(code::NOT_ALLOWED, cause, fix).with_path(&**path)]))
}

/// Returns the file's hash as a receipt would bind it.
fn hash_as_bound(transaction: &Transaction, path: &ProjectPath) -> Option<Digest> {
    let mut artifacts = transaction.rules().routes.iter().flat_map(|route| &route.artifacts);
    let artifact = artifacts.find(|artifact| artifact.globs.is_match(path))?;
    Member::read(&*transaction.deriver.view, artifact, path.clone(), Vec::new()).hash
}

/// An action that is blocked by another change would silently be left out of the amendment.
fn require_valid_formal_files<'f>(mut findings: impl Iterator<Item = &'f Finding>) -> Result<()> {
    findings
        .find(|finding| finding.code == code::FORMAL_FILE_CHANGED)
        .map_or(Ok(()), |finding| Err(Error::Refused(vec![finding.clone()])))
}

/// Returns the edited formal files whose action must wait for a reopened task. The edit is in their
/// source, and they go back to their recorded content until then.
fn list_reverted_files(
    transaction: &Transaction,
    edits: &Edits,
    files: &[FileChange],
    report: &Amended,
) -> Result<Vec<FileChange>> {
    let mut reverted = Vec::new();
    for path in &edits.formal {
        let written = files.iter().find(|(written, _)| written == path);
        // The source keeps the edit exactly, and the action may tidy its white space.
        let is_reproduced = |bytes: &Option<Bytes>| {
            let edited = transaction.deriver.view.read_bytes(path);
            let [written_text, edited_text] =
                [bytes, &edited].map(|bytes| text::decode(bytes.as_deref()?));
            *bytes == edited
                || written_text
                    .zip(edited_text)
                    .is_some_and(|(a, b)| a.split_whitespace().eq(b.split_whitespace()))
        };
        match (written, edits.original.read_bytes(path)) {
            (Some((_, bytes)), _) if is_reproduced(bytes) => {}
            (None, Some(original)) if !report.reopened.is_empty() => {
                reverted.push((path.clone(), Some(original)))
            }
            _ => {
                let message = format!("the action that wrote `{path}` does not reproduce its edit");
                let fix = format!(
                    "undo the edit with `{}`, which keeps a copy; then edit the file that it is made from, and amend that",
                    format_command(&["restore", path])
                );
                return Err(Error::Refused(vec![
                    Finding::new(code::NOT_ALLOWED, message, fix).with_path(&**path),
                ]));
            }
        }
    }
    Ok(reverted)
}
