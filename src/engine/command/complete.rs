//! Submitting work: `submit` checks it, and `complete` also commits it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::run_command::commit_failure;
use crate::derive::{Invocation, State, SubjectContext, render_argv};
use crate::diagnostic::{Finding, NextAction, code};
use crate::engine::{Done, Transaction};
use crate::ledger::format_current_time;
use crate::rules::{Evidence, Job, PhaseId, TaskKind};
use crate::store::{Attempt, Lease, LeaseStage, Store};
use crate::transition::{
    AuthorizedTask, Change, FileChange, LeaseRequest, LockedState, Submission, TaskIntent,
    authorize,
};
use crate::workspace::{
    CollectedWork, Secrets, collect_work, discard_completed, find_leaks, list_withheld_outputs,
    synchronize_worktree,
};
use crate::{Error, Result, transition};

/// How many refusals a lease keeps.
const MAX_ATTEMPTS_KEPT: usize = 5;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Submitted {
    pub id: String,
    pub stage: LeaseStage,
    /// What completing would send back.
    pub sends_back: Vec<String>,
    /// Warnings, and what the result finds wrong with earlier work.
    pub findings: Vec<Finding>,
    pub commands: Vec<String>,
}

pub(crate) fn complete_task(
    transaction: &Transaction,
    name: &str,
    run: Option<String>,
) -> Result<Done> {
    let result = check_and_record(transaction, name, run, |task, change| {
        let (done, store) = (transaction.commit_task(task, change)?, transaction.require_store()?);
        // The work is committed. If this cleanup fails, the next claim of the task repeats it.
        let discarded = task.lease.iter().try_for_each(|lease| discard_completed(store, lease));
        discarded.and_then(|()| store.leases().remove(&done.id)).ok();
        Ok(done)
    });
    if let Err(Error::Refused(findings)) = &result {
        record_hidden_refusal(transaction, name, findings)?;
    }
    result
}

/// Records a refusal in the ledger if the files alone could pass for finished work.
fn record_hidden_refusal(
    transaction: &Transaction,
    name: &str,
    findings: &[Finding],
) -> Result<()> {
    const NOT_ABOUT_WORK: [&str; 4] =
        [code::TASK_NOT_LEGAL, code::TASK_NOT_OPEN, code::TASK_HELD, code::RULES_CHANGED];
    let Ok((context, phase)) = transaction.load_task(name) else { return Ok(()) };
    let (rules, history) = (&context.route.phases[phase], context.history());
    let needs_no_receipt = history.find_reopening(phase).is_none()
        && history.find_refusal(phase).is_none()
        && (rules.evidence == Evidence::Files || context.state(phase).state == State::Done);
    if !needs_no_receipt
        || findings.iter().any(|finding| NOT_ABOUT_WORK.contains(&finding.code.as_str()))
    {
        return Ok(());
    }
    let is_in_project = transaction
        .get_lease(&context.task_id(phase))?
        .is_some_and(|lease| lease.is_in_project(rules.in_place));
    // With no passing run, the phase is not done anyway.
    let is_from_repeatable_command = |finding: &Finding| {
        rules.gates.iter().any(|gate| {
            gate.code == finding.code
                && gate.get_command().is_some()
                && !context.uses_name(&gate.check, "before")
        })
    };
    let is_hidden = |finding: &&Finding| match is_in_project {
        true => {
            finding.code != code::PREFLIGHT_FAILED
                && !is_from_repeatable_command(finding)
                && context.derived().findings[phase]
                    .iter()
                    .all(|visible| visible.code != finding.code)
        }
        false => rules
            .gates
            .iter()
            .any(|gate| gate.code == finding.code && context.uses_name(&gate.check, "before")),
    };
    let causes: Vec<_> =
        findings.iter().filter(|finding| finding.is_error()).filter(is_hidden).cloned().collect();
    if !causes.is_empty()
        && let Ok(task) = transaction.authorize_task(&context, phase, TaskIntent::RecordRefusal)
    {
        transaction
            .commit(&context.task_id(phase), &transition::record_refusal(&task, &causes)?)?;
    }
    Ok(())
}

pub(crate) fn submit_task(transaction: &Transaction, name: &str) -> Result<Submitted> {
    check_and_record(transaction, name, None, |task, change| {
        let (id, preview) =
            (task.context.task_id(task.phase), change.preview(task.context.deriver));
        let findings =
            preview.create_context(&task.context.subject).derived().findings[task.phase].clone();
        let commands = vec![
            NextAction::Complete { task: &id, worker: &transaction.get_actor().name }.to_string(),
        ];
        Ok(Submitted {
            id,
            stage: LeaseStage::Validated,
            sends_back: change.sent_back().into(),
            findings,
            commands,
        })
    })
}

/// Checks whether an open task would complete now, and leaves its lease unchanged.
pub(crate) fn check_task(transaction: &Transaction, name: &str) -> Result<()> {
    let (context, phase) = transaction.load_task(name)?;
    let lease = authorize(transaction, LeaseRequest { task: &context.task_id(phase) })?;
    match prepare_completion(transaction, &context, phase, &lease, None, |_, _| Ok(())) {
        // This starts no command, and nothing else is wrong.
        Err(Error::Refused(findings))
            if findings.iter().any(|finding| finding.code == code::COMMAND_PENDING) =>
        {
            Ok(())
        }
        result => result,
    }
}

/// Records the result of the check in the lease, and calls `on_valid` if the work passed.
fn check_and_record<T>(
    transaction: &Transaction,
    name: &str,
    run: Option<String>,
    on_valid: impl FnOnce(&AuthorizedTask, &Change) -> Result<T>,
) -> Result<T> {
    let store = transaction.require_store()?;
    let (context, phase) = load_leased_task(transaction, name)?;
    let mut lease = authorize(transaction, LeaseRequest { task: &context.task_id(phase) })?.clone();
    let conflicts = synchronize_worktree(store, &context, phase, &mut lease)?;
    let result = if conflicts.is_empty() {
        prepare_completion(transaction, &context, phase, &lease, run, |task, change| {
            store.leases().put(&Lease { stage: LeaseStage::Validated, ..lease.clone() })?;
            on_valid(task, change)
        })
    } else {
        Err(Error::Refused(conflicts))
    };
    if let (Err(Error::Refused(findings)), true) =
        (&result, lease.is_open() && !transaction.awaits_command())
    {
        record_refusal(store, &lease, findings)?;
    }
    result
}

/// If the task was renamed or removed while it was open, the error says how to keep the work.
fn load_leased_task<'t>(
    transaction: &'t Transaction,
    name: &str,
) -> Result<(SubjectContext<'t>, PhaseId)> {
    // The task package may name it by a former id.
    let current =
        transaction.rules().parse_recorded_task(name).map(|task| task.format(transaction.rules()));
    transaction.load_task(current.as_deref().unwrap_or(name)).or_else(|error| {
        let Some(Lease { task, worker, .. }) = &transaction.get_lease(name)? else {
            return Err(error);
        };
        let message = format!("`{task}` is open, but its subject or phase no longer exists");
        let cancel = NextAction::Cancel { task, worker };
        let fix =
            format!("restore its name; or run `{cancel}`, which keeps the work for `restore`");
        Err(Error::usage(message, fix))
    })
}

/// Collects the work, authorizes its completion, and passes the resulting change to `on_valid`.
fn prepare_completion<T>(
    transaction: &Transaction,
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
    run: Option<String>,
    on_valid: impl FnOnce(&AuthorizedTask, &Change) -> Result<T>,
) -> Result<T> {
    let store = transaction.require_store()?;
    if lease.is_unattended {
        // First, because a gate's finding could quote the secret.
        let leaks = find_leaks(
            store,
            context,
            phase,
            lease,
            &Secrets::from_environment(&transaction.loaded.config)?,
        )?;
        if !leaks.is_empty() {
            return Err(Error::Refused(leaks));
        }
    }
    let CollectedWork { submission, view_before } = collect_work(store, context, phase, lease)?;
    let earlier = view_before.map(|view| transaction.with_view(view));
    let earlier_context =
        earlier.as_ref().map(|earlier| earlier.deriver.create_context(&context.subject));
    let (locked, before) =
        earlier.as_ref().zip(earlier_context.as_ref()).unwrap_or((transaction, context));
    let task = match locked.authorize_task(before, phase, TaskIntent::CompleteWork) {
        // A change outside the outputs may be what made the task illegal.
        Err(Error::Refused(mut findings)) if earlier.is_some() => {
            // The conflict's fix would accept the change that the violation's fix undoes.
            findings.retain(|finding| {
                finding.code != code::REVISION_CONFLICT
                    || submission.violations.iter().all(|violation| violation.path != finding.path)
            });
            return Err(Error::Refused([findings, submission.violations].concat()));
        }
        result => result?,
    };
    let submission = Submission { run, is_from_worktree: lease.worktree.is_some(), ..submission };
    on_valid(&task, &transition::complete(&task, submission)?)
}

/// Adds a refusal to those that the task package shows.
pub(super) fn record_refusal(store: &Store, lease: &Lease, findings: &[Finding]) -> Result<()> {
    let is_illegal = findings.first().is_some_and(|finding| finding.code == code::TASK_NOT_LEGAL);
    let mut lease = Lease {
        stage: if is_illegal { LeaseStage::Blocked } else { LeaseStage::Repairable },
        ..lease.clone()
    };
    let mut findings = findings.to_vec();
    for finding in findings.iter_mut().filter(|_| lease.is_unattended) {
        finding.unattended_fix.inspect(|fix| finding.fix = (*fix).into());
    }
    lease.attempts.push(Attempt { at: format_current_time(), by: lease.worker.clone(), findings });
    lease.attempts.drain(..lease.attempts.len().saturating_sub(MAX_ATTEMPTS_KEPT));
    store.leases().put(&lease)
}

pub(crate) fn submit_files(
    transaction: &Transaction,
    name: &str,
    files: Vec<FileChange>,
) -> Result<Done> {
    let (context, phase) = transaction.load_task(name)?;
    let is_simulated_command =
        transaction.store.is_none() && context.route.phases[phase].kind() == TaskKind::Command;
    let kind = if is_simulated_command { TaskKind::Command } else { TaskKind::Work };
    let task = transaction.authorize_task(&context, phase, TaskIntent::SubmitFiles(kind))?;
    if let (Job::Command { argv, timeout }, Some(source)) = (
        &context.route.phases[phase].job,
        transaction.get_command_source().filter(|_| is_simulated_command),
    ) {
        let invocation = Invocation {
            code: code::COMMAND_FAILED,
            argv: render_argv(&context, argv)?,
            timeout: *timeout,
            report: None,
        };
        if let Some(result) =
            source.get_result(&context, phase, &invocation).filter(|result| result.status != 0)
        {
            return commit_failure(transaction, &task, &invocation.argv, result, files);
        }
    }
    let removals = list_withheld_outputs(&context, phase).map(|path| (path.clone(), None));
    let files = Vec::from_iter(removals.chain(files).collect::<BTreeMap<_, _>>());
    transaction.commit_and_release(
        &task,
        &transition::complete(&task, Submission { files, ..Submission::default() })?,
    )
}
