//! The state of a subject whose history cannot be used: it is damaged, or its subject is gone.

use oxc_index::index_vec;

use crate::derive::formal::{check_formal_files, list_formal_targets};
use crate::derive::{
    DerivedSubject, PhaseState, State, SubjectContext, SubjectSummary, find_owner,
    list_formal_writes,
};
use crate::diagnostic::{Finding, code, format_command};
use crate::ledger::Damage;

/// Derives a ledger whose subject no longer exists. The result has no phases if that is
/// allowed.
pub(crate) fn derive_orphaned(context: &SubjectContext) -> DerivedSubject {
    let (id, ledger) = (context.id(), context.ledger());
    if let Some(damage) = &ledger.damage {
        let owner = find_owner(context.deriver.rules, ledger);
        return match owner.filter(|owner| {
            owner.route == context.subject.route && context.deriver.has_subject(owner)
        }) {
            Some(owner) => {
                SubjectSummary { copy_of: Some(owner.name), ..SubjectSummary::default() }.into()
            }
            None => block_all_phases(context, report_damage(context, damage)),
        };
    }
    // The parent reports a list that fails.
    let is_unlisted = || {
        context.deriver.find_parent(&context.subject).is_some_and(|parent| {
            context.deriver.has_subject(&parent) && context.list_siblings().is_err()
        })
    };
    if context.route.may_leave || ledger.get_current_events().is_empty() || is_unlisted() {
        return derive_formal_files(context);
    }
    let (rename, retire) =
        (format_command(&["rename", &id, "NEW-NAME"]), format_command(&["retire", &id]));
    let fix = format!(
        "restore it, move its history to a new name with `{rename}`, or remove it with `{retire}`"
    );
    block_all_phases(
        context,
        Finding::new(
            code::SUBJECT_MISSING,
            format!("`{id}` has a ledger, but the subject no longer exists"),
            fix,
        )
        .with_path(&*context.ledger_path()),
    )
}

/// Checks only the formal files of a subject that is retired or unknown.
fn derive_formal_files(context: &SubjectContext) -> DerivedSubject {
    let mut derived = DerivedSubject::from(SubjectSummary {
        formal_targets: list_formal_targets(context, true),
        formal_writes: list_formal_writes(context, true),
        ..SubjectSummary::default()
    });
    for (phase, finding) in check_formal_files(context) {
        derived.summary.phases.resize(context.route.phases.len(), PhaseState::RETIRED);
        derived.findings.resize(context.route.phases.len(), Vec::new());
        derived.summary.phases[phase] =
            PhaseState { has_findings: true, ..PhaseState::RETIRED.into_blocked() };
        derived.findings[phase].push(finding);
    }
    derived
}

/// Blocks the legal phases, because one of them may be the removed phase under another id.
pub(super) fn block_for_orphaned_phase(derived: &mut DerivedSubject, finding: &Finding) {
    let (states, mut is_reported) = (&mut derived.summary.phases, false);
    for (phase, state) in states
        .iter_mut_enumerated()
        .filter(|(_, state)| state.state.is_legal() || state.state == State::Blocked)
    {
        *state = PhaseState { has_findings: true, ..state.into_blocked() };
        derived.findings[phase] = vec![finding.clone()];
        is_reported = true;
    }
    if let (Some(state), Some(findings), false) =
        (states.last_mut(), derived.findings.last_mut(), is_reported)
    {
        (state.has_findings, state.has_notice) = (true, true);
        findings.push(finding.clone());
    }
}

pub(crate) fn report_damage(context: &SubjectContext, damage: &Damage) -> Finding {
    let fix = if damage.is_newer_format {
        "upgrade gatefold".into()
    } else {
        format!(
            "run `{}`, or restore the file from git",
            format_command(&["repair", &context.id()])
        )
    };
    let message = format!("the ledger of `{}` cannot be trusted: {}", context.id(), damage.reason);
    Finding::new(code::LEDGER_DAMAGED, message, fix)
        .with_path(&*context.ledger_path())
        .with_line(Some(damage.line))
}

pub(super) fn block_all_phases(context: &SubjectContext, finding: Finding) -> DerivedSubject {
    let count = context.route.phases.len();
    let blocked =
        PhaseState { is_final: true, has_findings: true, ..PhaseState::new(State::Blocked) };
    let summary = SubjectSummary {
        phases: index_vec![blocked; count],
        formal_writes: list_formal_writes(context, true),
        ..SubjectSummary::default()
    };
    DerivedSubject { summary, findings: index_vec![vec![finding]; count] }
}
