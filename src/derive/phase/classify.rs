//! Classifies a phase with valid inputs by its receipt, its outputs and its gates.

use super::PhaseWalk;
use crate::derive::binding::{diff_receipt, was_sent_back_past};
use crate::derive::{
    GateOutcome, RETRY, State, Wait, WaitTarget, check_outputs, evaluate_gates, find_own_failure,
    format_decide_command, format_start_command, is_untracked, list_open_send_backs,
    report_pending_command, report_pending_votes,
};
use crate::diagnostic::{self, Finding, Severity, code};
use crate::ledger::GateFailure;
use crate::rules::{ArtifactId, Evidence, Gate, Job};
use crate::script::EvalError;

struct ReceiptCheck {
    /// The phase was reopened or sent back, and has not been redone.
    is_returned: bool,
    /// The receipt holds for the current content, or `evidence = "files"` needs none.
    is_valid: bool,
    /// The artifacts that a later phase of this subject overwrote. They are not checked again.
    superseded: Vec<ArtifactId>,
    /// The content is as a person amended it.
    is_amended: bool,
}

impl<'w> PhaseWalk<'w, '_> {
    pub(super) fn classify_phase(&mut self) -> Result<State, EvalError> {
        let receipt = self.check_receipt()?;
        let unusable = self.check_outputs(&receipt)?;
        let has_gate_error = self.check_gates(&receipt, &unusable);
        self.report_missing_receipt(&receipt)?;
        if matches!(self.rules.job, Job::Command { .. }) && !receipt.is_valid {
            self.findings.extend_from_slice(find_own_failure(self.context, self.phase)?);
        }
        let mut errors = self.findings.iter().filter(|finding| finding.is_error()).peekable();
        let is_progress = |finding: &Finding| {
            self.rules.gates.iter().any(|gate| gate.is_progress && gate.code == finding.code)
        };
        self.flags.is_rework |= errors.peek().is_some() && errors.all(is_progress);
        if !receipt.is_valid || !self.list_failures().is_empty() {
            let votes = report_pending_votes(self.context, self.phase)?;
            // Those who answered for the current content need not answer again.
            let stale = self.findings.iter_mut().filter(|finding| {
                [code::RECEIPT_PREDATES_TASK, code::CANDIDATE_MISMATCH]
                    .contains(&finding.code.as_str())
            });
            stale
                .zip(votes.first().into_iter().cycle())
                .for_each(|(finding, vote)| finding.fix.clone_from(&vote.fix));
            self.findings.extend(votes);
        }

        let failures = self.list_failures();
        let was_answer_a_rejection = failures.iter().any(|failure| failure.code == code::SENT_BACK);
        // Only a receipt ends a run of failures, so an action that needs none still records its pass.
        let must_record_pass = !failures.is_empty()
            && self.rules.evidence == Evidence::Files
            && matches!(self.rules.job, Job::Action(_));
        Ok(if has_gate_error {
            self.allow_opening();
            State::Blocked
        } else if self.flags.is_exhausted {
            State::Ready
        } else if receipt.is_valid
            && !was_answer_a_rejection
            && !must_record_pass
            && !self.findings.iter().any(Finding::is_error)
        {
            State::Done
        } else if self.entry.is_some() || receipt.is_returned {
            for failure in failures.iter().filter(|_| !receipt.is_returned) {
                if !self.context.owns_task(&failure.task) {
                    self.waits.push(Wait {
                        phase: self.phase,
                        target: WaitTarget::Task(failure.task.clone()),
                    });
                }
            }
            State::Stale
        } else {
            State::Ready
        })
    }

    /// Returns what the latest receipt rejected in earlier work.
    fn list_failures(&self) -> &'w [GateFailure] {
        self.entry
            .filter(|entry| !entry.is_inclusion(self.rules))
            .map_or(&[], |entry| &entry.receipt.failed)
    }

    fn check_receipt(&mut self) -> Result<ReceiptCheck, EvalError> {
        let (context, phase) = (self.context, self.phase);
        let (is_returned, has_failures) =
            (self.report_returns()?, !self.list_failures().is_empty());
        self.flags.is_rework = has_failures
            || is_returned
            || context.history().was_returned_since(phase, self.entry.map(|entry| entry.index));
        let Some(entry) = self.entry else {
            let is_valid = !is_returned
                && self.rules.evidence == Evidence::Files
                && !was_sent_back_past(context, phase);
            return Ok(ReceiptCheck {
                is_returned,
                is_valid,
                superseded: Vec::new(),
                is_amended: false,
            });
        };
        let diff = diff_receipt(context, phase, entry)?;
        let is_valid = !is_returned && diff.findings.is_empty();
        self.findings.extend(diff.findings);
        let superseded =
            if is_valid && !diff.is_edited && !has_failures { diff.superseded } else { Vec::new() };
        Ok(ReceiptCheck {
            is_returned,
            is_valid,
            superseded,
            is_amended: is_valid && !diff.is_edited && entry.is_amended(),
        })
    }

    /// Reports the reopening, the send-backs and the refusal that are unanswered. Returns whether there are any.
    fn report_returns(&mut self) -> Result<bool, EvalError> {
        let (context, phase, initial_count) = (self.context, self.phase, self.findings.len());
        // Reopening a skipped phase only makes it ready.
        let was_skipped = self.entry.is_none() && self.rules.evidence == Evidence::Receipt;
        if let Some(event) = context.history().find_reopening(phase).filter(|_| !was_skipped) {
            let reason = event.reason().map_or(String::new(), |reason| format!(": {reason}"));
            let message = format!("{} reopened `{}`{reason}", event.by, self.rules.id);
            let fix = format!("do it again with `{}`", format_start_command(context, phase));
            self.findings.push(Finding::new(code::RECEIPT_PREDATES_TASK, message, fix));
        }
        for send_back in list_open_send_backs(context, phase)? {
            self.findings.extend(send_back.findings.iter().cloned());
        }
        self.findings.extend(context.history().find_refusal(phase).into_iter().flatten().cloned());
        Ok(self.findings.len() > initial_count)
    }

    /// Returns the artifacts that gates must not read.
    fn check_outputs(&mut self, receipt: &ReceiptCheck) -> Result<Vec<ArtifactId>, EvalError> {
        if !receipt.superseded.iter().all(|artifact| self.rules.context.contains(artifact)) {
            return Ok([&receipt.superseded[..], &self.rules.included_outputs].concat());
        }
        let outputs = check_outputs(self.context, self.phase)?;
        // The engine has yet to produce these outputs, so their current content is irrelevant.
        if !matches!(self.rules.job, Job::Work) && !receipt.is_valid {
            return Ok(self.rules.writes.clone());
        }
        self.findings.extend(outputs.findings);
        Ok([outputs.invalid, receipt.superseded.clone()].concat())
    }

    /// Returns whether a blocking gate raised an error.
    fn check_gates(&mut self, receipt: &ReceiptCheck, unusable: &[ArtifactId]) -> bool {
        let (context, is_work) = (self.context, matches!(self.rules.job, Job::Work));
        // An old verdict does not apply to new text, and an answer cannot be checked before it exists.
        // Nor is there a result yet for a command to run on, or a change to judge.
        let is_own_change =
            |artifact: &ArtifactId| context.route.artifacts[*artifact].changes == Some(self.phase);
        let needs_receipt = |gate: &Gate| {
            gate.back_to.is_some()
                || (!is_work && context.uses_name(&gate.check, "phases"))
                || gate.get_command().is_some()
                || context.list_used_artifacts(&gate.check).iter().any(is_own_change)
        };
        let is_selected = |gate: &Gate| {
            !gate.handoff
                && !(gate.skips_amended && receipt.is_amended)
                && (receipt.is_valid || !needs_receipt(gate))
        };
        let (mut has_error, mut pending) = (false, Vec::new());
        for result in evaluate_gates(context, self.phase, is_selected, unusable, None) {
            has_error |= result.outcome == GateOutcome::Erred
                && result.findings.iter().any(Finding::is_error);
            if result.is_pending && result.gate.severity == Severity::Error {
                pending.push(report_pending_command(result.gate));
            }
            if result.outcome == GateOutcome::Failed {
                self.check_rounds(result.gate);
            }
            let mut findings: Vec<_> = result
                .findings
                .into_iter()
                .map(|finding| Finding { task: None, ..finding })
                .collect();
            diagnostic::truncate_findings(&mut findings);
            self.flags.has_notice |=
                result.gate.is_notice && findings.iter().any(|finding| !finding.is_error());
            self.findings.extend(findings);
        }
        if receipt.is_valid && !pending.is_empty() && !self.findings.iter().any(Finding::is_error) {
            self.flags.awaits_command = true;
            self.findings.extend(pending);
        }
        has_error
    }

    fn check_rounds(&mut self, gate: &Gate) {
        let is_last_round = |failure: &GateFailure| failure.exhausted && failure.code == gate.code;
        if !self.list_failures().iter().any(is_last_round) {
            return;
        }
        let failure_count = self.context.history().count_failures(self.phase, &gate.code);
        if failure_count > 0 {
            self.flags.is_exhausted = true;
            let retry = format_decide_command(self.context, self.phase, RETRY, false);
            let alternative =
                if gate.waivable { ", or the same with `waive --note REASON`" } else { "" };
            self.findings.push(Finding::new(
                code::ROUNDS_EXHAUSTED,
                format!("`{}` has failed {failure_count} times in a row", gate.code),
                format!("a person decides: `{retry}`{alternative}"),
            ));
        }
    }

    fn report_missing_receipt(&mut self, receipt: &ReceiptCheck) -> Result<(), EvalError> {
        let (context, phase) = (self.context, self.phase);
        let needs_receipt = self.entry.is_none() && !receipt.is_valid && !receipt.is_returned;
        if needs_receipt && matches!(self.rules.job, Job::Work) && self.has_output()? {
            let message =
                format!("the outputs of `{}` exist, but it has no receipt", self.rules.id);
            let [open, complete, adopt] =
                ["open", "complete", "adopt"].map(|verb| context.format_task_command(verb, phase));
            let fix =
                format!("submit them with `{open}` and `{complete}`; or a person runs `{adopt}`");
            self.findings.push(Finding::new(code::RECEIPT_MISSING, message, fix));
        }
        Ok(())
    }

    /// Returns whether a file exists that only this phase would have created.
    fn has_output(&self) -> Result<bool, EvalError> {
        for &output in &self.rules.writes {
            let artifact = &self.context.route.artifacts[output];
            let is_created_here = artifact.is_per_subject
                && artifact.writers.iter().find(|&&writer| {
                    self.earlier.get(writer).is_none_or(|earlier| earlier.state != State::Skipped)
                }) == Some(&self.phase)
                && !self.rules.updates.contains(&output);
            if is_created_here
                && !is_untracked(self.context, output)
                && self.context.get_files(output)?.digest().is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A gate's error may come from the phase's own output, so a worker may still open the task.
    fn allow_opening(&mut self) {
        self.flags.is_openable =
            matches!(self.rules.job, Job::Work) && !self.rules.writes.is_empty();
        for finding in self.findings.iter_mut().filter(|_| self.flags.is_openable) {
            if finding.code == code::GATE_ERROR {
                let open = self.context.format_task_command("open", self.phase);
                finding.fix =
                    format!("fix the rule, or write the output that it expects: `{open}`");
            }
        }
    }
}
