//! Checks a submission as if it were committed: its outputs, its gates, and that it makes progress.

use std::sync::Arc;

use crate::derive::{
    GateOutcome, GateResult, State, SubjectContext, check_outputs, evaluate_gates, get_max_rounds,
    list_open_send_backs, report_pending_command,
};
use crate::diagnostic::{self, Finding, Severity, code};
use crate::ledger::{CommandRun, GateFailure};
use crate::rules::{Gate, PhaseId};
use crate::vfs::View;
use crate::{Error, Result};

/// Refuses with every finding at once, or returns the failures that reject earlier work and what the
/// gates' commands found. Those run last, and only on work that is otherwise acceptable. See
/// [`super::Submission`] for `before_views`.
pub(super) fn run_preflight(
    before: &SubjectContext,
    after: &SubjectContext,
    phase: PhaseId,
    retry_command: &str,
    mut findings: Vec<Finding>,
    before_views: &[Arc<dyn View>],
) -> Result<(Vec<GateFailure>, Vec<CommandRun>)> {
    let outputs = check_outputs(after, phase)?;
    findings.extend(outputs.findings);
    let mut failed: Vec<GateFailure> = Vec::new();
    let mut results = evaluate_gates(
        after,
        phase,
        |gate| !gate.handoff && gate.get_command().is_none(),
        &outputs.invalid,
        before_views.is_empty().then_some(before),
    );
    for view in before_views {
        let deriver = before.deriver.with_view(view.clone());
        let is_selected = |gate: &Gate| {
            let has_failed = results
                .iter()
                .any(|result| std::ptr::eq(result.gate, gate) && !result.findings.is_empty());
            !gate.handoff
                && gate.get_command().is_none()
                && after.uses_name(&gate.check, "before")
                && !has_failed
        };
        let more = evaluate_gates(
            after,
            phase,
            is_selected,
            &outputs.invalid,
            Some(&deriver.create_context(&before.subject)),
        );
        results.extend(more);
    }
    let is_refusal = |result: &GateResult| {
        result.findings.iter().any(Finding::is_error)
            && (result.gate.back_to.is_none() || result.outcome != GateOutcome::Failed)
    };
    if !findings.iter().any(Finding::is_error) && !results.iter().any(is_refusal) {
        results.extend(evaluate_gates(
            after,
            phase,
            |gate| gate.get_command().is_some(),
            &[],
            Some(before),
        ));
    }
    let runs = results.iter().filter_map(|result| result.run.clone()).collect();
    for result in results {
        let gate = result.gate;
        findings.extend(
            (result.is_pending && gate.severity == Severity::Error)
                .then(|| report_pending_command(gate)),
        );
        if gate.back_to.is_none() || result.outcome != GateOutcome::Failed {
            findings.extend(
                result.findings.into_iter().map(|finding| Finding { task: None, ..finding }),
            );
            continue;
        }
        let exhausted = is_last_round(before, phase, gate);
        let first = failed.len();
        for mut finding in result.findings.into_iter().filter(Finding::is_error) {
            let Some(task) = finding.task.take() else { continue };
            findings.extend(
                super::send_back::resolve_target(after, phase, &task).err().map(|error| *error),
            );
            match failed[first..].iter_mut().find(|failure| failure.task == task) {
                Some(failure) => failure.findings.push(finding),
                None => failed.push(GateFailure {
                    code: gate.code.clone(),
                    task,
                    findings: vec![finding],
                    exhausted,
                }),
            }
        }
    }
    failed.iter_mut().for_each(|failure| diagnostic::truncate_findings(&mut failure.findings));
    let count = findings.iter().filter(|finding| finding.is_error()).count();
    if count == 0 {
        return Ok((failed, runs));
    }
    let fix = format!("fix each, then run `{retry_command}` again");
    let message = format!(
        "`{}` was refused for {count} reason{}",
        after.task_id(phase),
        if count == 1 { "" } else { "s" }
    );
    findings.push(Finding::new(code::PREFLIGHT_FAILED, message, fix));
    Err(Error::Refused(findings))
}

pub(super) fn is_last_round(context: &SubjectContext, phase: PhaseId, gate: &Gate) -> bool {
    context.history().count_failures(phase, &gate.code) + 1 >= get_max_rounds(context, phase, gate)
}

/// A task that would be the next task again, unchanged, does not complete.
pub(super) fn require_progress(
    context: &SubjectContext,
    phase: PhaseId,
    sends_elsewhere: bool,
) -> Result<()> {
    let task = context.task_id(phase);
    if let Some(send_back) = list_open_send_backs(context, phase)?.first() {
        let remedy = diagnostic::format_command(&["reopen", &send_back.from]);
        let fix = format!(
            "change the work to answer the findings; or a person withdraws the verdict with `{remedy}`"
        );
        let blocked = Finding::new(
            code::NO_PROGRESS,
            format!("this is the content that `{}` rejected", send_back.from),
            fix,
        )
        .with_unattended_fix("change the work to answer the findings");
        return Err(Error::Refused(
            [blocked].into_iter().chain(send_back.findings.iter().cloned()).collect(),
        ));
    }
    let history = context.history();
    if history.is_pending_vote(phase, history.events.len() - 1) {
        return Ok(());
    }
    let state = context.state(phase);
    let mut findings = context.derived().findings[phase].clone();
    match state.state {
        State::Blocked if !state.is_final => Err(Error::Refused(findings)),
        State::Ready | State::Stale if !state.is_exhausted && !sends_elsewhere => {
            let message = format!("`{task}` would be the next task again");
            let fix = describe_skipped_target(context, phase)
                .unwrap_or_else(|| "fix what the other findings name".into());
            findings.insert(0, Finding::new(code::NO_PROGRESS, message, fix));
            Err(Error::Refused(findings))
        }
        _ => Ok(()),
    }
}

/// Work sent back to a phase that does not apply would be revised by nobody.
fn describe_skipped_target(context: &SubjectContext, phase: PhaseId) -> Option<String> {
    let failure = context.history().get_receipt(phase)?.receipt.failed.iter().find(|failure| {
        let target = context
            .deriver
            .resolve_task(&failure.task)
            .ok()
            .filter(|_| context.owns_task(&failure.task));
        target.is_some_and(|target| context.state(target.phase).state == State::Skipped)
    })?;
    let gates = &context.route.phases[phase].gates;
    let remedy = match gates.iter().find(|gate| gate.code == failure.code) {
        None => "choose another option".into(),
        Some(gate) if gate.waivable => {
            let waive = ["waive", &context.task_id(phase), &gate.code, "--reason", "REASON"];
            format!("pass the gate, or a person runs `{}`", diagnostic::format_command(&waive))
        }
        Some(_) => "pass the gate".into(),
    };
    Some(format!("`{}` does not apply, so nothing can go back to it: {remedy}", failure.task))
}
