//! Recording what commands found, where that gives no receipt.

use super::change::ChangeBuilder;
use super::{AuthorizedTask, Change};
use crate::derive::{
    GateOutcome, bind_reads, check_outputs, evaluate_gates, find_own_failure, hash_own_run,
    report_pending_command,
};
use crate::diagnostic::{Error, Finding, Result};
use crate::ledger::{CommandRun, EventBody};

/// Judges the files as they are with the commands of the phase's gates.
pub(crate) fn record_checks<'t>(task: &AuthorizedTask<'t>) -> Result<Change<'t>> {
    let (context, phase) = (task.context, task.phase);
    let mut builder = ChangeBuilder::new(context.deriver, task);
    let outputs = check_outputs(context, phase)?;
    let (mut errors, deriver) =
        (outputs.findings, builder.propose(&context.subject, phase, Vec::new()));
    let (proposed, mut commands) = (deriver.create_context(&context.subject), Vec::new());
    for result in evaluate_gates(
        &proposed,
        phase,
        |gate| gate.get_command().is_some(),
        &outputs.invalid,
        None,
    ) {
        errors.extend(result.is_pending.then(|| report_pending_command(result.gate)));
        errors.extend(
            result
                .findings
                .into_iter()
                .filter(|finding| result.outcome == GateOutcome::Erred && finding.is_error()),
        );
        commands.extend(result.run);
    }
    if !errors.is_empty() {
        return Err(Error::Refused(errors));
    }
    let mut reads = if context.history().get_receipt(phase).is_none() {
        bind_reads(context, phase)?
    } else {
        Vec::new()
    };
    builder.add_manifests(context, &mut reads)?;
    builder.append_event(&context.subject, Some(phase), EventBody::Check { commands, reads })?;
    builder.finish()
}

/// Records that a command phase failed, unless it is known to fail on these inputs.
pub(crate) fn record_command_failure<'t>(
    task: &AuthorizedTask<'t>,
    finding: &Finding,
) -> Result<Change<'t>> {
    let (context, phase) = (task.context, task.phase);
    let mut builder = ChangeBuilder::new(context.deriver, task);
    if find_own_failure(context, phase)?.is_empty() {
        let run = CommandRun {
            code: finding.code.clone(),
            key: hash_own_run(context, phase)?,
            findings: vec![finding.clone()],
        };
        builder.append_event(
            &context.subject,
            Some(phase),
            EventBody::Check { commands: vec![run], reads: Vec::new() },
        )?;
    }
    Ok(builder.into_change())
}
