//! Brings an action's outputs up to date with an amended input, without applying it twice.

use std::collections::BTreeMap;

use crate::derive::{SubjectContext, diff_receipt};
use crate::diagnostic::{Error, Finding, Result, code, format_command};
use crate::ledger::{Amendment, FileWrite};
use crate::rules::{ArtifactId, Job, PhaseId};
use crate::script::Script;
use crate::text;
use crate::transition::change::encode_like;
use crate::transition::{FileChange, find_output, report_outside_contract, run_action};
use crate::vfs::{Bytes, Content, ProjectPath, View};

fn decode_file(bytes: Option<Bytes>) -> Option<String> {
    text::decode(&bytes?)
}

/// Returns whether `files` is what `context` already holds.
fn is_applied(context: &SubjectContext, files: &[FileChange]) -> bool {
    files.iter().all(|(path, bytes)| {
        context.view.hash_entry(path)
            == bytes.as_ref().map(|bytes| Content::new(path, bytes).digest)
    })
}

fn report_accumulation(context: &SubjectContext, phase: PhaseId) -> Error {
    let message = format!(
        "`{}` cannot update its output: running it again would repeat or undo something there, and the old passage cannot be identified",
        context.task_id(phase)
    );
    let fix = format!(
        "make the same edit in that output, run `{}`, and amend again",
        context.format_task_command("adopt", phase)
    );
    Error::refused(code::NOT_ALLOWED, message, fix)
}

/// Fails if the phase is an action that cannot simply run again later.
pub(super) fn require_repeatable(before: &SubjectContext, phase: PhaseId) -> Result<()> {
    let rules = &before.route.phases[phase];
    match &rules.job {
        Job::Action(script)
            if !rules.updates.is_empty()
                && !run_action(before, script).0.is_ok_and(|files| is_applied(before, &files)) =>
        {
            Err(report_accumulation(before, phase))
        }
        _ => Ok(()),
    }
}

/// Returns the files that change, each with its output.
pub(super) fn rerun_action(
    before: &SubjectContext,
    after: &SubjectContext,
    phase: PhaseId,
    script: &Script,
    amendment: &Amendment,
) -> Result<Vec<(ArtifactId, FileChange)>> {
    require_unchanged_inputs(before, phase)?;
    let (old_run, new_run) = (run_action(before, script).0, run_action(after, script).0?);
    let rules = &before.route.phases[phase];
    // Then an old result that differs comes from an older script or context, and holds nothing to keep.
    let owns_outputs = rules.updates.is_empty()
        && rules.writes.iter().all(|&output| !before.route.artifacts[output].is_shared_formal())
        && new_run.iter().all(|(path, _)| !was_edited_by_hand(before, phase, path));
    let files = match old_run {
        _ if owns_outputs => new_run,
        Ok(old_run) if is_applied(before, &old_run) => new_run,
        Ok(old_run) => replace_passages(before, after, phase, old_run, new_run, amendment)
            .ok_or_else(|| report_accumulation(before, phase))?,
        Err(_) if rules.updates.is_empty() => new_run,
        Err(_) => return Err(report_accumulation(before, phase)),
    };
    let to_output = |file: FileChange| match find_output(before, phase, &file.0) {
        Some(output) => Ok((output, file)),
        None => Err(Error::Refused(vec![report_outside_contract(
            before,
            phase,
            "",
            &file.0,
            "is not an output of this task",
        )])),
    };
    files
        .into_iter()
        .filter(|file| !is_applied(after, std::slice::from_ref(file)))
        .map(to_output)
        .collect()
}

/// Under a seal, another input may have changed too. It must not reach the output unnoticed.
fn require_unchanged_inputs(before: &SubjectContext, phase: PhaseId) -> Result<()> {
    let Some(entry) = before.history().get_receipt(phase) else { return Ok(()) };
    let open = super::list_open_inputs(before, phase);
    let is_closed = |path: &str| {
        let mut closed =
            before.route.phases[phase].reads.iter().filter(|input| !open.contains(input));
        closed.any(|&input| before.bind_globs(input).is_some_and(|globs| globs.is_match(path)))
    };
    let mut findings = diff_receipt(before, phase, entry)?.findings.into_iter();
    let Some(Finding { path: Some(path), message, .. }) =
        findings.find(|finding| finding.path.as_deref().is_some_and(|path| !is_closed(path)))
    else {
        return Ok(());
    };
    let fix = format!(
        "name that file too, or undo its change with `{}`",
        format_command(&["restore", &path])
    );
    Err(Error::Refused(vec![Finding::new(code::CANDIDATE_MISMATCH, message, fix).with_path(path)]))
}

/// For an action that builds on its output: replaces the old text of each changed input where the
/// action put it. Returns `None` unless both runs show that it only copies that text.
fn replace_passages(
    before: &SubjectContext,
    after: &SubjectContext,
    phase: PhaseId,
    old_run: Vec<FileChange>,
    new_run: Vec<FileChange>,
    amendment: &Amendment,
) -> Option<Vec<FileChange>> {
    let read_versions = |path: &ProjectPath| {
        Some([
            decode_file(before.view.read_bytes(path))?,
            decode_file(after.view.read_bytes(path))?,
        ])
    };
    let passages: Vec<_> = amendment
        .edits
        .iter()
        .chain(&amendment.writes)
        .filter_map(|edit| read_versions(&edit.path))
        .collect();
    let (mut old_run, mut files) = (BTreeMap::from_iter(old_run), Vec::new());
    for (path, new_bytes) in new_run {
        let old_bytes = old_run.remove(&path)?;
        if old_bytes == new_bytes {
            continue;
        }
        let (old_result, new_result, current) = (
            decode_file(old_bytes)?,
            decode_file(new_bytes)?,
            decode_file(before.view.read_bytes(&path))?,
        );
        let variants = passages
            .iter()
            .flat_map(|[old, new]| [(old.as_str(), new.as_str()), (old.trim(), new.trim())]);
        let copied =
            Vec::from_iter(variants.filter(|(old, new)| {
                !old.is_empty() && is_copied(&old_result, &new_result, old, new)
            }));
        let has_new_passage = copied.iter().any(|(old, new)| {
            current.matches(new).count() > current.matches(old).count() * old.matches(new).count()
        });
        // Once the passage was edited by hand, text that equals the old one may be another subject's.
        match (was_edited_by_hand(before, phase, &path), has_new_passage) {
            (true, true) => continue,
            (false, false) => {}
            _ => return None,
        }
        let (old, new) = copied.into_iter().find(|(old, _)| current.matches(old).count() == 1)?;
        files.push((
            path.clone(),
            Some(encode_like(&before.view, &path, &current.replacen(old, new, 1))),
        ));
    }
    old_run.is_empty().then_some(files)
}

/// Whether a person adopted an edit of `path` for `phase` since its receipt. A merge is no edit.
fn was_edited_by_hand(context: &SubjectContext, phase: PhaseId, path: &ProjectPath) -> bool {
    let history = context.history();
    let mut later = history
        .get_receipt(phase)
        .into_iter()
        .flat_map(|entry| history.list_writes_since(entry.index))
        .filter(|(.., write)| write.path == *path);
    let is_merge =
        |write: &FileWrite| write.follows.as_ref().is_some_and(|follows| follows.len() > 1);
    later.find(|(.., write)| !is_merge(write)).is_some_and(|(_, event, _)| event.is_adoption())
}

/// Returns whether `new_result` is `old_result` with one occurrence of `old` replaced by `new`.
fn is_copied(old_result: &str, new_result: &str, old: &str, new: &str) -> bool {
    old_result.match_indices(old).any(|(start, _)| {
        [&old_result[..start], new, &old_result[start + old.len()..]].concat() == new_result
    })
}
