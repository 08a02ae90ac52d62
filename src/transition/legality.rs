//! Whether a task's state allows a request.

use super::intent::LegalityRule;
use crate::derive::{
    PhaseState, State, SubjectContext, SubjectState, format_decide_command, format_start_command,
    get_task_kind,
};
use crate::diagnostic::{Finding, code};
use crate::rules::{Phase, PhaseId, TaskKind};
use crate::{Error, Result};

pub(super) fn check_legality(
    context: &SubjectContext,
    phase: PhaseId,
    subject: &SubjectState,
    rule: LegalityRule,
    is_open_by_actor: bool,
) -> Result<()> {
    let (rules, state) = (&context.route.phases[phase], subject.phases[phase]);
    let expected_kind = match rule {
        LegalityRule::AnyState => return Ok(()),
        // Unfinished work in place is visible in the project, so the state says nothing about it yet.
        LegalityRule::Claimable if rules.in_place && is_open_by_actor => return Ok(()),
        LegalityRule::Adoptable if lacks_receipt(rules, state) => return Ok(()),
        LegalityRule::Skippable if state.state == State::Blocked && !state.is_final => {
            return Ok(());
        }
        LegalityRule::Skippable | LegalityRule::Checkable => None,
        LegalityRule::Claimable | LegalityRule::Adoptable => Some(TaskKind::Work),
        LegalityRule::Legal(kind) => Some(kind),
    };
    if !(state.state.is_legal() || state.state == State::Blocked && state.is_openable) {
        return Err(report_illegal_state(context, phase, subject, is_open_by_actor));
    }
    // Work whose commands have yet to run may also be done again.
    match get_task_kind(rules, PhaseState { awaits_command: false, ..state }) {
        kind if expected_kind.is_some_and(|expected| expected != kind) => {
            Err(report_wrong_kind(context, phase, subject, kind))
        }
        _ => Ok(()),
    }
}

/// Returns whether the phase is unsealed work that has been reached and has no receipt.
pub(crate) fn lacks_receipt(rules: &Phase, state: PhaseState) -> bool {
    matches!(state.state, State::Ready | State::Done)
        && !state.is_final
        && !state.has_receipt
        && rules.kind() == TaskKind::Work
}

fn report_illegal_state(
    context: &SubjectContext,
    phase: PhaseId,
    subject: &SubjectState,
    is_open_by_actor: bool,
) -> Error {
    let state = subject.phases[phase].state;
    let fix = if state.is_finished() {
        format!("to do it again, a person runs `{}`", context.format_task_command("reopen", phase))
    } else if is_open_by_actor && state == State::Waiting {
        "your work is kept: do what `gatefold next` offers first, then complete this task".into()
    } else {
        format!("see the next steps with `{}`", context.format_task_command("explain", phase))
    };
    let ancestors = &context.route.phases[phase].ancestors;
    let unfinished =
        ancestors.iter().find(|&&ancestor| !subject.phases[ancestor].state.is_finished());
    let cause = match unfinished {
        Some(&ancestor) if state == State::Waiting => {
            format!(" for `{}`", context.route.phases[ancestor].id)
        }
        _ => String::new(),
    };
    let message = format!("`{}` is {}{cause}", context.task_id(phase), state.name());
    let causes =
        [&phase].into_iter().chain(unfinished).flat_map(|&phase| subject.findings[phase].clone());
    Error::Refused(
        [Finding::new(code::TASK_NOT_LEGAL, message, fix)].into_iter().chain(causes).collect(),
    )
}

fn report_wrong_kind(
    context: &SubjectContext,
    phase: PhaseId,
    subject: &SubjectState,
    kind: TaskKind,
) -> Error {
    let (noun, command) = match kind {
        TaskKind::Work => ("work", format_start_command(context, phase)),
        TaskKind::Decision => {
            ("a decision", format_decide_command(context, phase, "OPTION", false))
        }
        TaskKind::Action => ("an action", format_start_command(context, phase)),
        TaskKind::Command => ("a command", format_start_command(context, phase)),
    };
    let refusal = Finding::new(
        code::TASK_NOT_LEGAL,
        format!("`{}` is {noun}", context.task_id(phase)),
        format!("run `{command}`"),
    );
    let exhausted =
        subject.findings[phase].iter().filter(|finding| finding.code == code::ROUNDS_EXHAUSTED);
    Error::Refused([refusal].into_iter().chain(exhausted.cloned()).collect())
}
