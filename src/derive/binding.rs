//! Binds results to content, and checks whether a receipt is still valid.

use std::collections::BTreeMap;

use super::inclusion::check_inclusion;
use super::script_inputs::is_recipe_unchanged;
use super::{FileSet, Member, ReceiptEntry, SubjectContext, format_decide_command, is_untracked};
use crate::diagnostic::{Finding, NextAction, code, format_command};
use crate::ledger::{Binding, EventBody, SendBack};
use crate::rules::{ArtifactId, Job, PhaseId};
use crate::script::EvalError;
use crate::script::bindings::text::Text;
use crate::text::markdown::clear_boxes;
use crate::vfs::{Digest, ProjectPath, View};

/// The members of a larger glob go to a manifest, which keeps ledger size linear.
const MAX_NAMED_MEMBERS: usize = 32;

/// The differences between a receipt and the current files.
#[derive(Default)]
pub(crate) struct ReceiptDiff {
    pub findings: Vec<Finding>,
    /// The artifacts that a later phase of the subject has rewritten.
    pub superseded: Vec<ArtifactId>,
    /// An editable output was changed by hand.
    pub is_edited: bool,
}

pub(crate) fn bind_artifact(
    context: &SubjectContext,
    artifact_id: ArtifactId,
) -> Result<Binding, EvalError> {
    let (artifact, files) =
        (&context.route.artifacts[artifact_id], context.get_files(artifact_id)?);
    let is_named = files.members.len() <= MAX_NAMED_MEMBERS
        || (artifact.list.is_some() && !artifact.is_searchable);
    Ok(Binding {
        artifact: artifact.name.clone(),
        path: files.globs.pattern.to_string(),
        sha256: files.digest(),
        part: hash_part(context, artifact_id, files),
        files: if is_named { list_members(files) } else { BTreeMap::new() },
        manifest: Vec::new(),
    })
}

/// Returns the hash of each existing member of a glob or a list.
pub(crate) fn list_members(files: &FileSet) -> BTreeMap<ProjectPath, Digest> {
    let members = files.members.iter().filter(|_| files.is_collection);
    members.filter_map(|member| Some((member.path.clone(), member.hash?))).collect()
}

pub(crate) fn bind_outputs(
    context: &SubjectContext,
    indexes: &[ArtifactId],
) -> Result<Vec<Binding>, EvalError> {
    indexes
        .iter()
        .filter(|&&artifact_id| !is_untracked(context, artifact_id))
        .map(|&artifact_id| bind_artifact(context, artifact_id))
        .collect()
}

/// Unlike an output, an input is bound even if it is untracked.
pub(crate) fn bind_reads(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Vec<Binding>, EvalError> {
    context.route.phases[phase]
        .reads
        .iter()
        .map(|&artifact_id| bind_artifact(context, artifact_id))
        .collect()
}

/// Returns the hash to bind in place of the whole content, if the artifact needs one.
fn hash_part(context: &SubjectContext, artifact_id: ArtifactId, files: &FileSet) -> Option<Digest> {
    let (artifact, part) = (&context.route.artifacts[artifact_id], context.get_part(artifact_id));
    if artifact.changes.is_some() {
        // This also covers the files that were removed.
        let format_change = |member: &Member| {
            let hashes = [member.before.as_ref().and_then(|before| before.hash), member.hash];
            format!(
                "{} {}",
                member.path,
                hashes.map(|hash| hash.map_or(String::new(), |hash| hash.to_string())).join(" ")
            )
        };
        return Some(Digest::of_parts(files.members.iter().map(format_change)));
    }
    (part.is_some() || artifact.ignores_checkboxes).then_some(())?;
    let format_text = |text: Text| {
        let content = if text.exists() { text.as_str().ok()?.trim() } else { "\0absent" };
        Some(match (artifact.ignores_checkboxes, text.get_checked()) {
            (true, _) => clear_boxes(content),
            (false, Some(is_checked)) => format!("{is_checked} {content}"),
            (false, None) => content.into(),
        })
    };
    if !files.is_collection {
        return Some(Digest::of_parts([format_text(files.to_text(part.as_ref()))?]));
    }
    let prefix = files.globs.pattern.literal_prefix();
    let format_member = |member: &Member| {
        let name = member.path.strip_prefix(&prefix).unwrap_or(&member.path);
        let text =
            format_text(member.to_part(part.as_ref())).or(member.hash.map(|hash| hash.to_string()));
        [name.into(), text.unwrap_or_default()]
    };
    Some(Digest::of_parts(files.members.iter().flat_map(format_member)))
}

/// Returns one hash of the phase's bound inputs and outputs.
pub(crate) fn hash_phase_content(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Digest, EvalError> {
    let mut bindings = bind_reads(context, phase)?;
    bindings.extend(bind_outputs(context, &context.route.phases[phase].writes)?);
    Ok(Digest::of_parts(bindings.iter().filter_map(|binding| binding.get_bound_hash())))
}

/// The binding for an artifact. Either its name or its path may have changed since.
pub(crate) fn find_binding<'b>(
    context: &SubjectContext,
    bindings: &'b [Binding],
    artifact_id: ArtifactId,
) -> Option<&'b Binding> {
    bindings
        .iter()
        .find(|binding| binding.artifact == context.route.artifacts[artifact_id].name)
        .or_else(|| {
            let path = context.bind_globs(artifact_id)?.pattern.to_string();
            bindings.iter().find(|binding| binding.path == path)
        })
}

/// Returns the artifact's hashes with this subject's later writes undone, or `None` if there
/// were none.
fn undo_later_writes<'f>(
    context: &'f SubjectContext,
    files: &'f FileSet,
    phase: PhaseId,
    since: usize,
) -> Option<BTreeMap<&'f str, Digest>> {
    let mut previous_hashes: Option<BTreeMap<&str, Digest>> = None;
    for (writer, event, write) in context.history().list_writes_since(since) {
        let adopted = matches!(event.body, EventBody::Accept { .. }) && write.after.is_some();
        let later = writer > phase || (writer == phase && adopted);
        let glob = files.globs.pattern.is_glob();
        if later
            && if glob {
                files.globs.is_match(&write.path)
            } else {
                files.find_member(&write.path).is_some()
            }
        {
            let current = || {
                files
                    .members
                    .iter()
                    .filter_map(|member| Some((&*member.path, member.hash?)))
                    .collect()
            };
            let previous_hashes = previous_hashes.get_or_insert_with(current);
            if previous_hashes.get(&*write.path).copied() == write.after {
                match write.before {
                    Some(before) => previous_hashes.insert(&write.path, before),
                    None => previous_hashes.remove(&*write.path),
                };
            }
        }
    }
    previous_hashes
}

/// Returns the path that differs from `bindings` and how, or `None` if the artifact is
/// unchanged.
pub(super) fn detect_change(
    context: &SubjectContext,
    artifact_id: ArtifactId,
    phase: PhaseId,
    entry: ReceiptEntry,
    bindings: &[Binding],
    diff: &mut ReceiptDiff,
) -> Result<Option<(String, &'static str)>, EvalError> {
    let (files, recorded) =
        (context.get_files(artifact_id)?, find_binding(context, bindings, artifact_id));
    let recorded_hash = recorded.and_then(|binding| binding.sha256);
    let part = recorded.and_then(|binding| binding.part);
    if files.digest() == recorded_hash && part.is_none()
        || part.is_some() && part == hash_part(context, artifact_id, files)
    {
        return Ok(None);
    }
    let previous_hashes = undo_later_writes(context, files, phase, entry.index);
    if previous_hashes.as_ref().is_some_and(|previous_hashes| {
        files.hash_members(previous_hashes.iter().map(|(path, digest)| (*path, *digest)))
            == recorded_hash
    }) {
        diff.superseded.push(artifact_id);
        return Ok(None);
    }
    Ok(Some(recorded.map_or((files.globs.pattern.to_string(), "became an input"), |binding| {
        describe_difference(&context.view, files, binding)
    })))
}

/// An input that can no longer be listed counts as changed.
pub(super) fn has_input_changed(
    context: &SubjectContext,
    artifact_id: ArtifactId,
    phase: PhaseId,
    entry: ReceiptEntry,
) -> bool {
    let change = detect_change(
        context,
        artifact_id,
        phase,
        entry,
        &entry.receipt.reads,
        &mut ReceiptDiff::default(),
    );
    !matches!(change, Ok(None))
}

pub(crate) fn diff_receipt(
    context: &SubjectContext,
    phase: PhaseId,
    entry: ReceiptEntry,
) -> Result<ReceiptDiff, EvalError> {
    let (rules, mut diff) = (&context.route.phases[phase], ReceiptDiff::default());
    let (id, redo) = (&rules.id, || format_start_command(context, phase));
    let is_inclusion = entry.is_inclusion(rules);
    diff.findings.extend(is_inclusion.then(|| check_inclusion(context, phase, entry)).flatten());
    for &artifact_id in rules.reads.iter().filter(|_| !is_inclusion) {
        if let Some((path, change_kind)) =
            detect_change(context, artifact_id, phase, entry, &entry.receipt.reads, &mut diff)?
        {
            let fix = format!("do it again with `{}`, or undo the change", redo());
            diff.findings.push(
                Finding::new(
                    code::CANDIDATE_MISMATCH,
                    format!("`{path}` {change_kind} after `{id}` was done"),
                    fix,
                )
                .with_path(path),
            );
        }
    }
    let is_bound = |output: &&ArtifactId| {
        !is_untracked(context, **output) && !rules.included_outputs.contains(output)
    };
    for &artifact_id in rules.writes.iter().filter(is_bound) {
        let artifact = &context.route.artifacts[artifact_id];
        let Some((path, change_kind)) =
            detect_change(context, artifact_id, phase, entry, &entry.receipt.outputs, &mut diff)?
        else {
            continue;
        };
        let files = context.get_files(artifact_id)?;
        let rewritten = |(writer, _, write): (PhaseId, _, &crate::ledger::FileWrite)| {
            writer < phase && files.globs.is_match(&write.path)
        };
        if context.history().list_writes_since(entry.index).any(rewritten) {
            let message = format!("an earlier phase rewrote `{path}` after `{id}` was done");
            diff.findings.push(
                Finding::new(
                    code::CANDIDATE_MISMATCH,
                    message,
                    format!("do it again with `{}`", redo()),
                )
                .with_path(path),
            );
        } else if artifact.editable {
            diff.is_edited = true;
        } else if artifact.is_shared_formal() {
            // Another subject made the next write in the chain. Running again would apply the
            // change twice, and the two subjects would alternate forever.
            diff.superseded.push(artifact_id);
        } else {
            let fix = format!(
                "do it again with `{}`, restore the file with `{}`, or a person accepts the edit with `{}`",
                redo(),
                format_command(&["restore", &path]),
                format_command(&["amend", &path])
            );
            diff.findings.push(
                Finding::new(
                    code::OUTPUT_CHANGED,
                    format!("`{path}` {change_kind} after `{id}` wrote it"),
                    fix,
                )
                .with_path(path),
            );
        }
    }
    if let Some(path) = super::formal::find_discarded_write(context, entry) {
        let message = format!("`{path}` holds what `{id}` wrote on another branch");
        diff.findings.push(
            Finding::new(code::OUTPUT_CHANGED, message, format!("do it again with `{}`", redo()))
                .with_path(&**path),
        );
    }
    for &artifact_id in &rules.context {
        let globs = context.bind_globs(artifact_id);
        let mut later =
            context.history().list_writes_since(entry.index).filter(|(writer, ..)| *writer > phase);
        if globs.is_some_and(|globs| later.any(|(.., write)| globs.is_match(&write.path))) {
            diff.superseded.push(artifact_id);
        }
    }
    // Options and arguments may be computed from files, so they cannot be recomputed once those
    // are overwritten.
    let reproducible =
        diff.superseded.is_empty() || matches!(rules.job, Job::Work | Job::Action(_));
    if reproducible && !is_inclusion && !is_recipe_unchanged(context, phase, entry.receipt)? {
        let description = match rules.job {
            Job::Work => "a decision that it follows",
            Job::Decision(_) => "its question, or a setting that the question reads,",
            Job::Action(_) => {
                "its script, or a rule file, setting or answer that the script reads,"
            }
            Job::Command { .. } => "its command",
        };
        let message = format!("{description} changed after `{id}` was done");
        diff.findings.push(Finding::new(
            code::CANDIDATE_MISMATCH,
            message,
            format!("do it again with `{}`", redo()),
        ));
    }
    if let Some(quorum) = rules.get_quorum()
        && !context.history().meets_quorum(phase, entry.index, quorum)
    {
        let message = format!(
            "`{id}` now needs the same answer from {} of {}",
            quorum.count,
            quorum.approvers.join(", ")
        );
        diff.findings.push(Finding::new(
            code::CANDIDATE_MISMATCH,
            message,
            format!("they answer with `{}`", redo()),
        ));
    }
    Ok(diff)
}

/// Returns the command that starts the phase.
pub(crate) fn format_start_command(context: &SubjectContext, phase: PhaseId) -> String {
    match context.route.phases[phase].job {
        Job::Work => NextAction::Open { task: &context.task_id(phase), worker: None }.to_string(),
        Job::Decision(_) => format_decide_command(context, phase, "OPTION", false),
        Job::Action(_) | Job::Command { .. } => NextAction::Advance.to_string(),
    }
}

/// Returns the send-backs whose rejected hashes equal the phase's current outputs.
pub(crate) fn list_open_send_backs<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
) -> Result<Vec<&'c SendBack>, EvalError> {
    let (history, mut open) = (context.history(), Vec::<&SendBack>::new());
    for (artifact_id, send_back) in history.list_send_backs(phase) {
        let mut same = is_send_back_active(context, send_back)
            && open
                .iter()
                .all(|later| (&later.from, &later.code) != (&send_back.from, &send_back.code));
        let mut compared = false;
        for output in context.route.list_results(phase) {
            if let Some(rejected) =
                find_binding(context, &send_back.rejected, output).filter(|_| same)
            {
                let files = context.get_files(output)?;
                same = match rejected.part {
                    Some(part) => hash_part(context, output, files) == Some(part),
                    None => files.digest() == rejected.sha256,
                };
                compared = true;
            }
        }
        // With no file to compare, any later receipt answers the send-back.
        if same
            && (compared
                || history.get_receipt(phase).is_none_or(|entry| entry.index < artifact_id))
        {
            open.push(send_back);
        }
    }
    Ok(open)
}

/// Whether a later phase sent work back to an ancestor of `phase`. Outputs with no receipt may
/// then belong to the rejected work.
pub(crate) fn was_sent_back_past(context: &SubjectContext, phase: PhaseId) -> bool {
    let phases = &context.route.phases;
    let passes = |send_back: &SendBack| {
        phases.indices().any(|sender| {
            phases[sender].ancestors.contains(&phase) && send_back.from == context.task_id(sender)
        })
    };
    let mut targets = phases[phase].ancestors.iter();
    targets.any(|&target| {
        context.history().list_send_backs(target).any(|(_, send_back)| passes(send_back))
    })
}

/// A send-back ends if its gate is removed from the rules.
fn is_send_back_active(context: &SubjectContext, send_back: &SendBack) -> bool {
    context.deriver.rules.parse_task(&send_back.from).is_ok_and(|sender| {
        send_back.code == code::SENT_BACK
            || sender
                .get_phase(context.deriver.rules)
                .gates
                .iter()
                .any(|gate| gate.code == send_back.code)
    })
}

/// The first member that differs from `recorded`, or else the pattern.
pub(crate) fn describe_difference(
    view: &dyn View,
    files: &FileSet,
    recorded: &Binding,
) -> (String, &'static str) {
    let change_kind =
        |recorded_hash: Option<Digest>, current: Option<Digest>| match (recorded_hash, current) {
            (None, _) => "was added",
            (_, None) => "was removed",
            _ => "changed",
        };
    let find_member = || {
        let (old, new) =
            (recorded.read_members(view).filter(|_| files.is_collection)?, list_members(files));
        let paths = files.members.iter().map(|member| &member.path).chain(old.keys());
        let mut versions = paths.map(|path| (path, old.get(path).copied(), new.get(path).copied()));
        versions
            .find(|(_, old, new)| old != new)
            .map(|(path, old, new)| (path.to_string(), change_kind(old, new)))
    };
    find_member().unwrap_or_else(|| {
        (files.globs.pattern.to_string(), change_kind(recorded.sha256, files.digest()))
    })
}
