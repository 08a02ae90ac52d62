//! Accepting one task's files as they are.

use crate::derive::{
    SubjectContext, SubjectState, TaskId, formal, list_formal_writes, list_output_members,
};
use crate::diagnostic::code;
use crate::engine::{Done, Transaction};
use crate::ledger::FileWrite;
use crate::rules::{Job, PhaseId, TaskKind};
use crate::transition::{
    Submission, TaskIntent, find_approval, find_output, record_retirement, run_action,
};
use crate::vfs::{ProjectPath, View};
use crate::{Error, Result, transition};
use indexmap::IndexSet;

pub(crate) fn adopt_task(transaction: &Transaction, name: &str) -> Result<Done> {
    let task = transaction.rules().parse_task(name)?;
    let (context, phase) = (transaction.deriver.create_context(&task.subject), task.phase);
    if !transaction.deriver.has_subject(&task.subject) {
        return adopt_unowned_files(transaction, &context, phase);
    }
    let state = transaction.get_subject_state(&context);
    let mut paths = list_changed_files(&context, phase, &state.findings[phase]);
    if paths.is_empty()
        && context.route.phases[phase].kind() == TaskKind::Action
        && state.phases[phase].has_receipt
    {
        // A person may also vouch for files that no replay can recompute.
        let outputs = context.route.phases[phase]
            .writes
            .iter()
            .filter(|&&output| context.route.artifacts[output].formal);
        paths.extend(
            outputs
                .flat_map(|&output| list_output_members(&context, output))
                .filter(|member| member.exists())
                .map(|member| member.path.clone()),
        );
    }
    let writes = list_accepting_writes(&context, &state, paths);
    if writes.is_empty() {
        let task = transaction.authorize_task(&context, phase, TaskIntent::Adopt)?;
        return transaction
            .commit_and_release(&task, &transition::complete(&task, Submission::default())?);
    }
    let task = transaction.authorize_task(&context, phase, TaskIntent::AcceptFormalFiles)?;
    let (rules, state) = (&context.route.phases[phase], &task.state);
    let is_reached = !state.ordered_after_others.contains(&phase)
        && rules.ancestors.iter().all(|&ancestor| state.phases[ancestor].state.is_finished());
    let mut change = transition::accept_formal_files(&task, writes.clone(), is_reached)?;
    let (has_chosen_side, discarded) =
        list_discarded_actions(transaction, &context, state, &writes);
    for other in discarded {
        let preview = change.preview(&transaction.deriver);
        let other_context = preview.create_context(&other.subject);
        let reopening =
            transaction.authorize_task(&other_context, other.phase, TaskIntent::Reopen)?;
        change.merge(transition::reopen_phase(&reopening, "a merge discarded what it wrote")?);
    }
    // After a merge of two of its results, no receipt matches the action's merged inputs.
    let history = context.history();
    let needs_receipt = history.get_receipt(phase).is_none_or(|entry| {
        history.find_active_seal(phase).is_none()
            && history.list_concurrent_receipts(phase, entry).next().is_some()
    });
    if let Job::Action(script) = &rules.job
        && is_reached
        && needs_receipt
        && !has_chosen_side
        && find_approval(&context, phase).is_none()
    {
        // The script runs only to learn which rule files the receipt must bind.
        let submission = Submission {
            applied_writes: writes,
            rule_files: run_action(&context, script).1,
            ..Submission::default()
        };
        match transition::complete(&task, submission) {
            Err(Error::Refused(_)) => {}
            change => return transaction.commit_and_release(&task, &change?),
        }
    }
    // Only the files are accepted. If the action has not run, it still must, and will replace them.
    transaction.commit_and_release(&task, &change)
}

/// Returns whether `writes` keep one branch's version of a file, and the actions whose writes that
/// discards.
fn list_discarded_actions(
    transaction: &Transaction,
    context: &SubjectContext,
    state: &SubjectState,
    writes: &[FileWrite],
) -> (bool, IndexSet<TaskId>) {
    let (own_writes, mut has_chosen_side, mut discarded) =
        (list_formal_writes(context, false), false, IndexSet::new());
    for write in writes {
        let tips = state.list_last_writes(&write.path, &own_writes);
        let (kept, others): (Vec<_>, Vec<_>) =
            tips.into_iter().partition(|tip| tip.after == write.after);
        if kept.is_empty() || others.is_empty() {
            continue;
        }
        has_chosen_side = true;
        let project = transaction.get_state();
        let writers = project.list_discarded_writers(&write.path, &kept, &others);
        discarded.extend(writers.into_iter().map(|cell| project.get_task(cell)));
    }
    (has_chosen_side, discarded)
}

/// Accepts the formal files of a subject that is retired or never existed.
fn adopt_unowned_files(
    transaction: &Transaction,
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Done> {
    let project = transaction.get_state();
    let findings = project
        .find_row(&context.subject)
        .map(|row| project.get_findings(context.subject.route, row).swap_remove(phase));
    let paths = list_changed_files(context, phase, &findings.unwrap_or_default());
    if paths.is_empty() {
        transaction.deriver.require_subject(&context.subject)?;
    }
    let task = transaction.authorize_task(context, phase, TaskIntent::AcceptFormalFiles)?;
    let state = SubjectState { last_writes: project.last_writes.clone(), ..task.state.clone() };
    let mut change = transition::accept_formal_files(
        &task,
        list_accepting_writes(context, &state, paths),
        false,
    )?;
    if context.history().events.is_empty() {
        let preview = change.preview(&transaction.deriver);
        let authorized = transition::authorize(transaction, transition::ProjectIntent::Retire)?;
        change.merge(record_retirement(
            &preview.create_context(&context.subject),
            &authorized,
            "",
        )?);
    }
    transaction.commit(&context.task_id(phase), &change)
}

fn list_changed_files(
    context: &SubjectContext,
    phase: PhaseId,
    findings: &[crate::diagnostic::Finding],
) -> Vec<ProjectPath> {
    let changed = findings.iter().filter(|finding| finding.code == code::FORMAL_FILE_CHANGED);
    let paths = changed.filter_map(|finding| ProjectPath::new(finding.path.as_ref()?).ok());
    paths.filter(|path| find_output(context, phase, path).is_some()).collect()
}

/// Returns the writes that would make the formal files at `paths` valid as they are.
fn list_accepting_writes(
    context: &SubjectContext,
    state: &SubjectState,
    paths: Vec<ProjectPath>,
) -> Vec<FileWrite> {
    let own_writes = list_formal_writes(context, false);
    let to_write = |path: ProjectPath| {
        let tips = state.list_last_writes(&path, &own_writes);
        let (before, after) =
            (tips.last().and_then(|tip| tip.after), context.view.hash_entry(&path));
        FileWrite {
            follows: Some(formal::list_followed_events(&tips)),
            ..FileWrite::new(path, before, after)
        }
    };
    paths.into_iter().map(to_write).collect()
}
