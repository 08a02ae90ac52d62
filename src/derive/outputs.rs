//! A phase's outputs: which paths are expected, and whether the files are valid.

use super::artifact_validation::{is_applicable, validate_artifact};
use super::{Member, SubjectContext, format_start_command, is_required, is_untracked};
use crate::diagnostic::Finding;
use crate::rules::{ArtifactId, Evidence, Job, PhaseId};
use crate::script::EvalError;

#[derive(Default)]
pub(crate) struct OutputCheck {
    pub findings: Vec<Finding>,
    /// The artifacts that have a finding. No gate that reads one is evaluated.
    pub invalid: Vec<ArtifactId>,
}

pub(crate) fn check_outputs(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<OutputCheck, EvalError> {
    let rules = &context.route.phases[phase];
    let format_fix_suffix = || match rules.job {
        Job::Work if rules.evidence == Evidence::Files => String::new(),
        Job::Work => format!(
            " in the workspace that `{}` creates",
            context.format_task_command("open", phase)
        ),
        _ => format!(" by running `{}`", format_start_command(context, phase)),
    };
    let mut check = OutputCheck::default();
    for &artifact in rules.writes.iter().filter(|&&artifact| !is_untracked(context, artifact)) {
        if rules.included_outputs.contains(&artifact) {
            // After its submission, the included phase answers for it.
            let is_submitted = context.get_proposal(phase).is_some()
                && context.list_task_outputs(phase).contains(&artifact)
                && context.get_files(artifact)?.digest().is_some();
            if !is_submitted {
                check.invalid.push(artifact);
                continue;
            }
        }
        let findings = validate_artifact(
            context,
            artifact,
            is_required(context, artifact)?,
            &format_fix_suffix,
        )?;
        check.invalid.extend((!findings.is_empty()).then_some(artifact));
        check.findings.extend(findings);
    }
    Ok(check)
}

/// Returns the paths that a task must or may write. A glob is returned as its pattern.
pub(crate) fn list_expected_outputs(
    context: &SubjectContext,
    phase: PhaseId,
) -> Vec<(ArtifactId, String)> {
    let mut outputs = Vec::new();
    for index in context
        .list_task_outputs(phase)
        .into_iter()
        .filter(|&index| is_applicable(context, index).unwrap_or(true))
    {
        match context.route.artifacts[index]
            .list
            .as_ref()
            .and_then(|_| context.get_files(index).ok())
        {
            Some(files) if !files.members.is_empty() => {
                outputs.extend(files.members.iter().map(|m| (index, m.path.to_string())))
            }
            _ => outputs
                .extend(context.bind_globs(index).map(|globs| (index, globs.pattern.to_string()))),
        }
    }
    outputs
}

/// Returns no members for a list that is computed from another output, which does not exist yet.
/// [`check_outputs`] reports the error if the list still fails when the work is submitted.
pub(crate) fn list_output_members<'c>(
    context: &'c SubjectContext,
    output: ArtifactId,
) -> &'c [Member] {
    context.get_files(output).map_or(&[], |files| &files.members)
}
