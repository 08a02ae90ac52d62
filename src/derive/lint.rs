//! Every schema and script gate of one subject whose files exist, whatever the order of its phases.

use super::artifact_validation::validate_artifact;
use super::skip::evaluate_skip;
use super::{GateOutcome, State, SubjectContext, evaluate_gates, is_required, is_untracked};
use crate::diagnostic::{Finding, Severity, code};
use crate::rules::{ArtifactId, Gate, PhaseId};
use crate::script::EvalError;

pub(crate) fn lint_phase(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Vec<Finding>, EvalError> {
    let (rules, state) = (&context.route.phases[phase], context.state(phase));
    let exists = |artifact: &ArtifactId| {
        context.get_files(*artifact).is_ok_and(|files| files.list_existing().next().is_some())
    };
    let is_skipped = match evaluate_skip(context, phase) {
        // A condition may read a file that an earlier phase is yet to write.
        Err(_) if state.state == State::Waiting => true,
        skip => skip?.is_some(),
    };
    // Sealed work is history, and today's rules and files do not judge it.
    if is_skipped || state.is_final {
        return Ok(Vec::new());
    }
    let (mut findings, mut unusable) = (Vec::new(), Vec::new());
    for artifact in rules.artifacts().filter(|&artifact| !is_untracked(context, artifact)) {
        let found = is_required(context, artifact).and_then(|is_required| {
            validate_artifact(context, artifact, is_required, &String::new)
        });
        let found = match found {
            Err(_) if state.state == State::Waiting => {
                unusable.push(artifact);
                continue;
            }
            found => found?,
        };
        unusable.extend((!found.is_empty()).then_some(artifact));
        findings.extend(found.into_iter().filter(|finding| {
            ![code::ARTIFACT_MISSING, code::ARTIFACT_EMPTY].contains(&&*finding.code)
        }));
    }
    // Its gates presume that the subject's children are finished.
    let mut children = context
        .route
        .children
        .iter()
        .filter_map(|&child| context.deriver.rules.routes[child].parent.as_ref()?.before);
    if children.any(|awaited| context.route.is_at_or_after(phase, awaited)) {
        return Ok(findings);
    }
    let has_begun = rules.writes.is_empty()
        || rules.writes.iter().any(|output| exists(output) && !unusable.contains(output));
    let is_selected = |gate: &Gate| {
        // A finished phase has passed its errors, or is exempt from them.
        let is_open = if state.state == State::Done {
            gate.severity == Severity::Warning
        } else {
            has_begun || gate.handoff || reads_only_name(context, gate)
        };
        let needs_history = state.state == State::Waiting
            && context.uses_name(&gate.check, "phases")
            && gate.handoff;
        is_open
            && !needs_history
            && !gate.is_progress
            && gate.command.is_none()
            && match &context.list_used_artifacts(&gate.check)[..] {
                // Anything else that it reads, such as an answer, may come from an unfinished phase.
                [] => {
                    state.state != State::Waiting
                        || list_free_names(context, gate)
                            .all(|name| name == "settings" || is_name_part(context, name))
                }
                artifacts => artifacts.iter().any(exists),
            }
    };
    let results = evaluate_gates(context, phase, is_selected, &unusable, None).into_iter();
    findings.extend(
        results
            .filter(|result| result.outcome != GateOutcome::Waived)
            .flat_map(|result| result.findings),
    );
    Ok(findings)
}

fn list_free_names<'a>(context: &SubjectContext, gate: &'a Gate) -> impl Iterator<Item = &'a str> {
    let compiled = context.deriver.rules.runtime.compile(&gate.check).ok();
    compiled.into_iter().flat_map(|script| &script.free_variables).map(|(name, _)| name.as_str())
}

fn is_name_part(context: &SubjectContext, variable: &str) -> bool {
    variable == "subject" || context.route.variables.iter().any(|known| known == variable)
}

/// Whether `gate` judges only the subject's name, so that no work can change its result.
fn reads_only_name(context: &SubjectContext, gate: &Gate) -> bool {
    list_free_names(context, gate).next().is_some()
        && list_free_names(context, gate).all(|name| is_name_part(context, name))
}
