//! Accepting formal files as they are.

use super::change::ChangeBuilder;
use super::{AuthorizedTask, Change, find_output};
use crate::derive::{
    Member, OutputCheck, SubjectContext, check_merge_leftovers, check_outputs, evaluate_gates,
    list_formal_writes,
};
use crate::diagnostic::{Error, Finding, Result, code, format_command};
use crate::ledger::{EventBody, FileWrite};
use crate::rules::{Gate, PhaseId};

/// Returns the decision with `approvers` that `phase` follows, if any.
pub(crate) fn find_approval(context: &SubjectContext, phase: PhaseId) -> Option<PhaseId> {
    let phases = &context.route.phases;
    phases[phase]
        .ancestors
        .iter()
        .copied()
        .rfind(|&ancestor| phases[ancestor].get_quorum().is_some())
}

/// Accepts `writes` if they pass the plain gates that can already be run. Unless `is_reached`, the
/// phase's inputs are not final.
pub(crate) fn accept_formal_files<'t>(
    task: &AuthorizedTask<'t>,
    writes: Vec<FileWrite>,
    is_reached: bool,
) -> Result<Change<'t>> {
    let (context, phase) = (task.context, task.phase);
    let mut builder = ChangeBuilder::new(context.deriver, task);
    let mut findings = Vec::new();
    for (write, hash) in writes.iter().filter_map(|write| Some((write, write.after?))) {
        let Some(output) = find_output(context, phase, &write.path) else { continue };
        let artifact = &context.route.artifacts[output];
        findings.extend(check_merge_leftovers(
            &Member::read(&context.view, artifact, write.path.clone(), Vec::new()),
            false,
        ));
        findings.extend(check_approved(task, write));
        // No replay can recompute this content for the actions that will build on it.
        if artifact.is_shared || context.route.phases[phase].updates.contains(&output) {
            builder.retain_version(&context.view, &write.path, hash)?;
        }
    }
    if findings.is_empty() && writes.iter().any(|write| write.after.is_some()) {
        findings = check_plain_gates(context, phase, is_reached)?;
    }
    if findings.iter().any(Finding::is_error) {
        return Err(Error::Refused(findings));
    }
    builder.snapshot_files(writes.iter().map(|write| write.path.clone()));
    builder.append_event(&context.subject, Some(phase), EventBody::Accept { writes })?;
    builder.finish()
}

/// One person cannot put text in place of what the approvers saw. They may choose between branches.
fn check_approved(task: &AuthorizedTask, write: &FileWrite) -> Option<Finding> {
    let (context, path) = (task.context, &write.path);
    let approval = find_approval(context, task.phase)?;
    let own_writes = list_formal_writes(context, false);
    let tips = task.state.list_last_writes(path, &own_writes);
    tips.iter().all(|tip| tip.after != write.after).then_some(())?;
    let message = format!(
        "`{path}` holds text that the `approvers` of `{}` did not see",
        context.task_id(approval)
    );
    let fix = match tips.as_slice() {
        [] => "move it away, and let the action write it".into(),
        [_] => format!("put the change to them with `{}`, or run `{}`", format_command(&["amend", path]), format_command(&["restore", path])),
        _ => "take the file of one branch and adopt that; `gatefold advance` then repeats the other branch's action".into(),
    };
    Some(Finding::new(code::NOT_ALLOWED, message, fix).with_path(&**path))
}

fn check_plain_gates(
    context: &SubjectContext,
    phase: PhaseId,
    is_reached: bool,
) -> Result<Vec<Finding>> {
    let rules = &context.route.phases[phase];
    let OutputCheck { mut findings, mut invalid } = check_outputs(context, phase)?;
    findings.retain(|finding| finding.code != code::ARTIFACT_MISSING);
    invalid.extend(rules.reads.iter().chain(&rules.context).filter(|_| !is_reached));
    let is_plain = |gate: &Gate| gate.back_to.is_none() && !gate.handoff;
    findings.extend(
        evaluate_gates(context, phase, is_plain, &invalid, None)
            .into_iter()
            .flat_map(|result| result.findings),
    );
    Ok(findings)
}
