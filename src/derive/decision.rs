//! What a person is asked at a phase, and the card id that binds the answer to the content.

use super::job::render_question;
use super::{PhaseState, Question, Risk, SubjectContext, compute_recipe, hash_phase_content};
use crate::diagnostic::NextAction;
use crate::rules::{Choice, Job, PhaseId, TaskKind};
use crate::script::EvalError;
use crate::vfs::Digest;

pub(crate) const RETRY: &str = "retry";
pub(crate) const WAIVE: &str = "waive";

pub(crate) fn get_task_kind(rules: &crate::rules::Phase, state: PhaseState) -> TaskKind {
    match state {
        PhaseState { is_exhausted: true, .. } => TaskKind::Decision,
        PhaseState { awaits_command: true, .. } => TaskKind::Command,
        _ => rules.kind(),
    }
}

/// Whether an agent may not even skip it.
pub(crate) fn requires_person(rules: &crate::rules::Phase, state: PhaseState) -> bool {
    rules.who == crate::rules::Who::Person || get_task_kind(rules, state) == TaskKind::Decision
}

/// The gates that are out of rounds.
pub(crate) fn list_exhausted_gates<'a>(
    context: &'a SubjectContext,
    phase: PhaseId,
) -> impl Iterator<Item = &'a crate::rules::Gate> {
    let failed =
        context.history().get_receipt(phase).map_or(&[][..], |entry| &entry.receipt.failed);
    let gates = context.route.phases[phase].gates.iter();
    gates.filter(move |gate| {
        failed.iter().any(|failure| failure.exhausted && failure.code == gate.code)
    })
}

/// What a person is asked at this phase, if anything.
pub(crate) fn get_question(
    context: &SubjectContext,
    phase: PhaseId,
    state: PhaseState,
) -> Result<Option<Question>, EvalError> {
    if !state.is_exhausted {
        let Job::Decision(decision) = &context.route.phases[phase].job else { return Ok(None) };
        return render_question(context, decision).map(Some);
    }
    let gates: Vec<_> = list_exhausted_gates(context, phase).collect();
    let codes: Vec<_> = gates.iter().map(|gate| gate.code.as_str()).collect();
    let back_to = gates.first().and_then(|gate| gate.back_to.clone());
    let mut options = vec![Choice {
        id: RETRY.into(),
        label: Some("send it back again, with a fresh count".into()),
        back_to,
        recommended: false,
        note: false,
    }];
    if gates.iter().all(|gate| gate.waivable) {
        options.push(Choice {
            id: WAIVE.into(),
            label: Some("accept this content as it is".into()),
            back_to: None,
            recommended: false,
            note: false,
        });
    }
    let text =
        format!("`{}` is out of rounds. Try again, or let the work pass?", codes.join("`, `"));
    Ok(Some(Question { text, options, risk: Risk::High, needs_note: false }))
}

/// The id changes when the content or the question changes, and when the decision is answered.
pub(crate) fn compute_card_id(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<String, EvalError> {
    let latest_event = context.history().find_latest_event(phase).map(|event| event.hash);
    let parts = [
        Some(Digest::of(context.task_id(phase))),
        Some(hash_phase_content(context, phase)?),
        compute_recipe(context, phase)?,
        latest_event,
    ];
    Ok(Digest::of_parts(parts.into_iter().flatten()).to_short_hex())
}

/// Returns `decide` with the current card, or `explain`, which shows why there is no card.
pub(crate) fn format_decide_command(
    context: &SubjectContext,
    phase: PhaseId,
    option: &str,
    needs_note: bool,
) -> String {
    match compute_card_id(context, phase) {
        Ok(card) => {
            NextAction::Decide { task: &context.task_id(phase), option, card: &card, needs_note }
                .to_string()
        }
        Err(_) => context.format_task_command("explain", phase),
    }
}
