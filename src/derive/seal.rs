//! Files that change under a seal.
//!
//! When a seal is lifted from some phase on, the earlier phases stay sealed, but only for the content that they were sealed with. Otherwise text
//! edited under a seal would reach the reopened phases with its old approvals.

use super::binding::{ReceiptDiff, detect_change, has_input_changed};
use super::history::ReceiptEntry;
use super::{SubjectContext, find_binding, is_untracked};
use crate::diagnostic::{Finding, code, format_command};
use crate::ledger::Binding;
use crate::rules::{ArtifactId, PhaseId, TaskKind};

/// Returns the phases that the ledger still seals, but that must be evaluated again.
pub(crate) fn find_broken_seals(context: &SubjectContext) -> Vec<PhaseId> {
    let (phases, history) = (&context.route.phases, context.history());
    let (intact, lifted): (Vec<_>, Vec<_>) = phases
        .indices()
        .filter(|&phase| phases[phase].seal && history.get_receipt(phase).is_some())
        .partition(|&phase| history.find_active_seal(phase).is_some());
    let follows =
        |later: PhaseId, phase: PhaseId| later == phase || phases[later].ancestors.contains(&phase);
    let is_only_under_lifted_seal = |phase: PhaseId| {
        history.find_active_seal(phase).is_some()
            && !intact.iter().any(|&seal| follows(seal, phase))
    };
    let mut changed_phases = Vec::new();
    for seal in lifted {
        let Some((sealed_at, _)) = history.find_last_seal(seal) else { continue };
        for phase in phases.indices().filter(|&phase| follows(seal, phase)) {
            if history.find_active_seal(phase).is_none() {
                changed_phases.extend(find_writers_of_changed_inputs(context, phase, sealed_at));
            } else if history.get_receipt(phase).is_some_and(|entry| entry.index > sealed_at) {
                changed_phases.push(phase);
            }
        }
    }
    changed_phases.retain(|&phase| is_only_under_lifted_seal(phase));
    let excepted =
        Vec::from_iter(phases.indices().filter_map(|phase| find_excepted_change(context, phase)));
    phases
        .indices()
        .filter(|&phase| {
            (changed_phases.iter().any(|&from| follows(phase, from))
                && is_only_under_lifted_seal(phase))
                || excepted.iter().any(|&from| follows(phase, from))
        })
        .collect()
}

/// If a sealed phase reads an input of `seal_except` that changed, or was done again for that reason,
/// returns the phase that the seal is lifted from: the first that writes the input, or else `phase`.
fn find_excepted_change(context: &SubjectContext, phase: PhaseId) -> Option<PhaseId> {
    let (route, history) = (context.route, context.history());
    route.has_seal_exceptions().then_some(())?;
    let ((sealed_at, skipped), entry) =
        (history.find_last_seal(phase)?, history.get_receipt(phase)?);
    (!skipped.contains(&route.phases[phase].id)).then_some(())?;
    let sealing = &route.phases[route.find_phase(&history.events[sealed_at].phase)?];
    let changed = route.phases[phase].reads.iter().filter(|&&input| {
        sealing.seal_except.contains(&input)
            && (entry.index > sealed_at || has_input_changed(context, input, phase, entry))
    });
    changed
        .map(|&input| {
            route.artifacts[input].writers.first().map_or(phase, |&writer| writer.min(phase))
        })
        .min()
}

/// The subject's own phases whose outputs are no longer what `reader` was sealed with.
fn find_writers_of_changed_inputs(
    context: &SubjectContext,
    reader: PhaseId,
    sealed_at: usize,
) -> Vec<PhaseId> {
    let entry = context.history().list_receipts(reader).find(|entry| entry.index <= sealed_at);
    let writer_if_changed = |&index: &ArtifactId| {
        let artifact = &context.route.artifacts[index];
        let writer = *artifact.writers.iter().rfind(|&&writer| writer < reader)?;
        // A formal file has its own check, and the engine itself rewrites a projection.
        let is_tracked =
            artifact.is_per_subject && !artifact.formal && artifact.projected_sections.is_empty();
        (is_tracked && has_input_changed(context, index, reader, entry?)).then_some(writer)
    };
    context.route.phases[reader].reads.iter().filter_map(writer_if_changed).collect()
}

/// Returns the sealed phase that last bound the `output` of `phase`, its receipt, and the bindings that
/// have it. An editable output may have been edited before a later phase read it.
pub(crate) fn find_sealed_binding<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
    output: ArtifactId,
) -> Option<(PhaseId, ReceiptEntry<'c>, &'c Vec<Binding>)> {
    let (phases, history) = (&context.route.phases, context.history());
    let binders =
        phases.indices().filter(|&other| other == phase || phases[other].reads.contains(&output));
    let entries = binders.filter_map(|other| {
        let entry =
            history.get_receipt(other).filter(|_| history.find_active_seal(other).is_some())?;
        let bindings = if other == phase { &entry.receipt.outputs } else { &entry.receipt.reads };
        find_binding(context, bindings, output).map(|_| (other, entry, bindings))
    });
    entries.max_by_key(|(_, entry, _)| entry.index)
}

/// Whether a phase that was reopened since had read this editable output, as it is now, when `phase` was sealed.
fn was_edited_before_seal(context: &SubjectContext, phase: PhaseId, output: ArtifactId) -> bool {
    let (route, history) = (context.route, context.history());
    let Some((sealed_at, _)) =
        history.find_last_seal(phase).filter(|_| route.artifacts[output].editable)
    else {
        return false;
    };
    route
        .phases
        .indices()
        .filter(|&reader| {
            route.phases[reader].reads.contains(&output)
                && history.find_active_seal(reader).is_none()
        })
        .any(|reader| {
            let entry = history.list_receipts(reader).find(|entry| entry.index <= sealed_at);
            entry.is_some_and(|entry| !has_input_changed(context, output, reader, entry))
        })
}

/// Returns a finding for each output of a sealed phase that differs from what was last bound.
pub(super) fn report_sealed_edits(context: &SubjectContext, phase: PhaseId) -> Vec<Finding> {
    let (route, history) = (context.route, context.history());
    // Approvers answered for the exact text.
    let is_approved = |output: ArtifactId| {
        route
            .phases
            .iter()
            .any(|rules| rules.get_quorum().is_some() && rules.reads.contains(&output))
    };
    // Generated on the way to the seal, so an edit affects nothing.
    let is_intermediate = |output: ArtifactId| {
        let rules = &route.phases[phase];
        rules.kind() == TaskKind::Action
            && !rules.seal
            && !route.artifacts[output].editable
            && !is_approved(output)
    };
    let is_watched = |&&output: &&ArtifactId| {
        let artifact = &route.artifacts[output];
        let is_rewritten =
            |&writer: &PhaseId| writer > phase && history.get_receipt(writer).is_some();
        let is_projected = route
            .projections
            .iter()
            .any(|projection| projection.artifact == output && projection.section.is_none());
        artifact.is_per_subject
            && !(artifact.formal
                || artifact.has_other_writers()
                || artifact.globs.respects_gitignore)
            && !(is_projected
                || is_untracked(context, output)
                || route.phases[phase].included_outputs.contains(&output)
                || artifact.writers.iter().any(is_rewritten))
    };
    let report_edit = |&output: &ArtifactId| {
        let (binder, entry, bindings) = find_sealed_binding(context, phase, output)?;
        (!was_edited_before_seal(context, phase, output)).then_some(())?;
        let (path, change) =
            detect_change(context, output, binder, entry, bindings, &mut ReceiptDiff::default())
                .ok()??;
        let (amend, restore) =
            (format_command(&["amend", &path]), format_command(&["restore", &path]));
        let fix = match change {
            "was added" => format!("a person accepts it with `{amend}`; or remove it"),
            _ => {
                format!(
                    "a person accepts the change with `{amend}`, adding `--minor` if the meaning is the same; or undoes it with `{restore}`"
                )
            }
        };
        let message = format!("`{path}` {change} after `{}` was sealed", route.phases[phase].id);
        let finding = Finding::new(code::OUTPUT_CHANGED, message, fix).with_path(path);
        Some(if is_approved(output) { finding } else { finding.into_warning() })
    };
    route.phases[phase]
        .writes
        .iter()
        .filter(|_| !context.deriver.is_replay)
        .filter(|&&output| context.deriver.is_audit || !is_intermediate(output))
        .filter(is_watched)
        .filter_map(report_edit)
        .collect()
}
