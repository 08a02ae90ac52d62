//! Sending work back, within a subject or to another.

use std::collections::HashSet;

use super::change::ChangeBuilder;
use super::{Authorized, Change, ProjectIntent, overlay_files, run_action};
use crate::derive::{
    GateOutcome, SubjectContext, TaskId, bind_artifact, bind_outputs, evaluate_gates,
    list_open_send_backs,
};
use crate::diagnostic::{Result, code};
use crate::ledger::{EventBody, GateFailure, SendBack};
use crate::rules::{ArtifactId, Job, PhaseId};
use crate::script::EvalError;

/// The task that `sender` names, if work can go back to it.
pub(crate) fn resolve_target(
    context: &SubjectContext,
    sender: PhaseId,
    id: &str,
) -> Result<TaskId, EvalError> {
    let rules = &context.route.phases[sender];
    let report_error = |cause: String| {
        let message = format!("work cannot go back to `{id}`: {cause}");
        Box::new(rules.span.create_finding(
            code::GATE_ERROR,
            message,
            "name a task that exists, and comes before this one",
        ))
    };
    let target = context
        .deriver
        .resolve_task(id)
        .map_err(|error| report_error(error.into_findings().remove(0).message))?;
    if target.subject == context.subject && !rules.ancestors.contains(&target.phase) {
        return Err(report_error(format!("`{}` does not follow it", rules.id)));
    }
    Ok(target)
}

/// Returns the change that withdraws the lapsed send-backs to `phase`, or `None` if it has none.
pub(crate) fn withdraw_lapsed_send_backs<'t>(
    authorized: &Authorized<'t, ProjectIntent>,
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Option<Change<'t>>> {
    let mut send_backs = list_open_send_backs(context, phase)?;
    send_backs.retain(|send_back| has_lapsed(context, send_back));
    if send_backs.is_empty() {
        return Ok(None);
    }
    let mut builder = ChangeBuilder::new(context.deriver, authorized);
    for SendBack { from, code, .. } in send_backs {
        let body = EventBody::Withdraw { from: from.clone(), code: Some(code.clone()) };
        builder.append_event(&context.subject, Some(phase), body)?;
    }
    builder.finish().map(Some)
}

/// Whether the sender is an action that would now pass the gate. It waits for the task that it sent
/// back, so it cannot record that itself, and runs here on an overlay.
fn has_lapsed(context: &SubjectContext, send_back: &SendBack) -> bool {
    let deriver = context.deriver;
    let Ok(sender) = deriver.resolve_task(&send_back.from) else { return false };
    let Job::Action(script) = &sender.get_phase(deriver.rules).job else { return false };
    let Ok(files) = run_action(&deriver.create_context(&sender.subject), script).0 else {
        return false;
    };
    let preview = deriver.with_view(overlay_files(&deriver.view, files));
    let after = preview.create_context(&sender.subject);
    let results =
        evaluate_gates(&after, sender.phase, |gate| gate.code == send_back.code, &[], None);
    !results.is_empty() && results.iter().all(|result| result.outcome == GateOutcome::Passed)
}

impl ChangeBuilder<'_, '_> {
    /// Records, in each target's own ledger, what was rejected.
    pub(super) fn send_back(
        &mut self,
        context: &SubjectContext,
        sender: PhaseId,
        failed: &[GateFailure],
    ) -> Result<()> {
        if failed.is_empty() {
            return Ok(());
        }
        let rules = &context.route.phases[sender];
        let paths = |indexes: &[ArtifactId]| -> Result<Vec<_>> {
            let mut paths = Vec::new();
            for &index in indexes {
                paths.extend(
                    context.get_files(index)?.members.iter().map(|member| member.path.clone()),
                );
            }
            Ok(paths)
        };
        // A change set stands for its files, so that other work in the same tree ends no send-back.
        let (change_sets, inputs): (Vec<_>, Vec<_>) = rules
            .reads
            .iter()
            .partition(|&&input| context.route.artifacts[input].changes.is_some());
        let read: HashSet<_> = paths(&inputs)?.into_iter().collect();
        for failure in failed {
            let target = resolve_target(context, sender, &failure.task)?;
            let returned = context.deriver.create_context(&target.subject);
            let outputs = &target.get_phase(context.deriver.rules).writes;
            let was_read = |index: &ArtifactId| {
                returned
                    .get_files(*index)
                    .is_ok_and(|files| files.members.iter().any(|m| read.contains(&m.path)))
            };
            let is_rejected = |&input: &ArtifactId| {
                target.subject == context.subject
                    && context.route.artifacts[input].changes == Some(target.phase)
            };
            let checked: Vec<ArtifactId> = outputs
                .iter()
                .copied()
                .filter(was_read)
                .chain(change_sets.iter().copied().filter(is_rejected))
                .collect();
            let rejected = if checked.is_empty() {
                bind_outputs(&returned, outputs)?
            } else {
                checked
                    .into_iter()
                    .map(|index| bind_artifact(&returned, index))
                    .collect::<Result<_, _>>()?
            };
            let send_back = SendBack {
                from: context.task_id(sender),
                code: failure.code.clone(),
                rejected,
                findings: failure.findings.clone(),
                evidence: paths(&Vec::from_iter(
                    rules
                        .writes
                        .iter()
                        .copied()
                        .filter(|&output| !context.route.artifacts[output].is_untracked()),
                ))?,
            };
            self.append_event(&target.subject, Some(target.phase), EventBody::SendBack(send_back))?;
            self.record_sent_back(&failure.task);
        }
        Ok(())
    }

    /// Ends what `sender` has sent back: under one gate, or all of it.
    pub(super) fn withdraw_send_backs(
        &mut self,
        context: &SubjectContext,
        sender: PhaseId,
        code: Option<&str>,
    ) -> Result<()> {
        let failures =
            context.history().list_receipts(sender).flat_map(|entry| &entry.receipt.failed);
        let mut tasks: Vec<_> =
            failures.filter(|f| code.is_none_or(|code| f.code == code)).map(|f| &f.task).collect();
        tasks.sort();
        tasks.dedup();
        for target in tasks.into_iter().filter_map(|task| context.deriver.resolve_task(task).ok()) {
            let body =
                EventBody::Withdraw { from: context.task_id(sender), code: code.map(String::from) };
            self.append_event(&target.subject, Some(target.phase), body)?;
        }
        Ok(())
    }
}
