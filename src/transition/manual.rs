//! Moving a phase without doing its work: skip, reopen, retry, waive, and a recorded refusal.

use indexmap::IndexSet;

use super::change::{ChangeBuilder, require_valid_ledger};
use super::{AuthorizedTask, Change, FileChange};
use crate::derive::{
    GateOutcome, GateResult, State, SubjectContext, check_outputs, evaluate_gates,
    format_start_command, hash_gate_inputs, hash_phase_content, may_skip,
};
use crate::diagnostic::{Error, Finding, Result, code, suggest_name};
use crate::ledger::{EventBody, GateFailure};
use crate::rules::{Evidence, PhaseId};

pub(crate) fn skip_phase<'t>(task: &AuthorizedTask<'t>, reason: &str) -> Result<Change<'t>> {
    let (context, phase) = (task.context, task.phase);
    let rules = &context.route.phases[phase];
    if !may_skip(context, phase)? {
        let cause = rules
            .skip
            .as_ref()
            .map_or("it is mandatory".into(), |skip| format!("`{}` is false", skip.text.trim()));
        let message = format!("`{}` may not be skipped: {cause}", context.task_id(phase));
        return Err(Error::refused(
            code::NOT_ALLOWED,
            message,
            format!("do it with `{}`", format_start_command(context, phase)),
        ));
    }
    let mut builder = ChangeBuilder::new(context.deriver, task);
    builder.append_event(
        &context.subject,
        Some(phase),
        EventBody::Skip { reason: reason.into() },
    )?;
    builder.finish()
}

pub(crate) fn reopen_phase<'t>(task: &AuthorizedTask<'t>, reason: &str) -> Result<Change<'t>> {
    let (context, phase) = (task.context, task.phase);
    require_valid_ledger(context)?;
    let state = context.state(phase);
    let skipped_by_choice = state.state == State::Skipped && (state.has_findings || state.is_final);
    let begun =
        context.history().events.iter().any(|event| event.phase == context.route.phases[phase].id);
    // With no receipt to show it, the phase may have been done before its files changed.
    let needs_no_receipt =
        context.route.phases[phase].evidence == Evidence::Files && state.state != State::Waiting;
    if !(begun || skipped_by_choice || needs_no_receipt || state.state == State::Done) {
        let message = format!(
            "`{}` has not been done, so there is nothing to reopen",
            context.task_id(phase)
        );
        return Err(Error::refused(
            code::NOT_ALLOWED,
            message,
            format!("see its state with `{}`", context.format_task_command("explain", phase)),
        ));
    }
    let mut builder = ChangeBuilder::new(context.deriver, task);
    builder.withdraw_send_backs(context, phase, None)?;
    builder.append_event(
        &context.subject,
        Some(phase),
        EventBody::Reopen { reason: reason.into() },
    )?;
    builder.finish()
}

/// Records that the phase is not done, whatever its files say, until it has a new receipt.
pub(crate) fn record_refusal<'t>(
    task: &AuthorizedTask<'t>,
    causes: &[Finding],
) -> Result<Change<'t>> {
    let (context, phase) = (task.context, task.phase);
    let [open, adopt] = ["open", "adopt"].map(|verb| context.format_task_command(verb, phase));
    let fix = format!(
        "fix that and complete the task, after `{open}` if need be; or a person runs `{adopt}`"
    );
    let to_record = |cause: &Finding| Finding {
        message: format!("`complete` was refused: {}", cause.message),
        fix: fix.clone(),
        ..cause.clone()
    };
    let mut builder = ChangeBuilder::new(context.deriver, task);
    builder.append_event(
        &context.subject,
        Some(phase),
        EventBody::Refusal { findings: causes.iter().map(to_record).collect() },
    )?;
    Ok(builder.into_change())
}

/// Returns the failures of the phase's last receipt, which are not sent back while its rounds are
/// exhausted.
fn list_withheld_failures<'a>(context: &'a SubjectContext, phase: PhaseId) -> &'a [GateFailure] {
    let receipt =
        context.history().get_receipt(phase).filter(|_| context.state(phase).is_exhausted);
    receipt.map_or(&[], |entry| &entry.receipt.failed)
}

pub(crate) fn retry_phase<'t>(
    task: &AuthorizedTask<'t>,
    note: Option<String>,
) -> Result<Change<'t>> {
    let (context, phase) = (task.context, task.phase);
    let mut builder = ChangeBuilder::new(context.deriver, task);
    builder.send_back(context, phase, list_withheld_failures(context, phase))?;
    builder.append_event(&context.subject, Some(phase), EventBody::Retry { note })?;
    builder.finish()
}

/// Waives the named gates, or the only one that fails, for the content that the phase would have with `files`.
pub(crate) fn waive_phase_gates<'t>(
    task: &AuthorizedTask<'t>,
    codes: &[String],
    reason: &str,
    files: Vec<FileChange>,
) -> Result<Change<'t>> {
    let (before, phase) = (task.context, task.phase);
    let mut proposed = ChangeBuilder::new(before.deriver, task);
    let writes = super::complete::stage_files(task, &mut proposed, files);
    // A receipt's own failure is what a waiver of a finished phase is about.
    let has_own_gate = before.route.phases[phase].find_own_gate().is_some();
    let preview = if has_own_gate {
        proposed.preview()
    } else {
        proposed.propose(&before.subject, phase, writes)
    };
    let after = preview.create_context(&before.subject);
    let mut failing = evaluate_gates(
        &after,
        phase,
        |_| true,
        &check_outputs(&after, phase)?.invalid,
        Some(before),
    );
    failing.retain(|result| result.outcome == GateOutcome::Failed);
    let waived = select_waived_gates(&before.task_id(phase), codes, &failing)?;

    let mut builder = ChangeBuilder::new(before.deriver, task);
    let is_waived =
        |failure: &&GateFailure| waived.iter().any(|result| result.gate.code == failure.code);
    let remaining: Vec<_> = list_withheld_failures(before, phase)
        .iter()
        .filter(|failure| !is_waived(failure))
        .cloned()
        .collect();
    if !remaining.iter().any(|failure| failure.exhausted) {
        builder.send_back(before, phase, &remaining)?;
    }
    for GateResult { gate, rule_files, .. } in waived {
        builder.withdraw_send_backs(before, phase, Some(&gate.code))?;
        let waiver = EventBody::Waive {
            code: gate.code.clone(),
            reason: reason.into(),
            content: hash_phase_content(&after, phase)?,
            reads: Some(hash_gate_inputs(&after, phase, gate, rule_files, Some(before))?),
        };
        builder.append_event(&before.subject, Some(phase), waiver)?;
    }
    builder.finish()
}

fn select_waived_gates<'a, 'r>(
    task: &str,
    codes: &[String],
    failing: &'a [GateResult<'r>],
) -> Result<Vec<&'a GateResult<'r>>> {
    let list_codes = || failing.iter().map(|result| result.gate.code.as_str());
    let codes: IndexSet<&str> = match (codes, failing) {
        (_, []) => {
            return Err(Error::refused(
                code::NOT_ALLOWED,
                format!("no gate of `{task}` is failing"),
                "only a failing gate can be waived",
            ));
        }
        ([], [_]) => list_codes().collect(),
        ([], _) => {
            return Err(Error::usage(
                format!("several gates of `{task}` are failing"),
                suggest_name("", list_codes()),
            ));
        }
        (codes, _) => codes.iter().map(String::as_str).collect(),
    };
    let mut waived = Vec::new();
    for code in codes {
        // Several gates may share a code, and each reads its own inputs.
        let results: Vec<_> = failing.iter().filter(|result| result.gate.code == code).collect();
        match results.first() {
            None => {
                return Err(Error::refused(
                    code::NOT_ALLOWED,
                    format!("`{code}` is not a failing gate of `{task}`"),
                    suggest_name(code, list_codes()),
                ));
            }
            Some(result) if !result.gate.waivable => {
                return Err(Error::refused(
                    code::NOT_ALLOWED,
                    format!("`{code}` has `waive = false`"),
                    "change the work until it passes",
                ));
            }
            Some(_) => waived.extend(results),
        }
    }
    Ok(waived)
}
