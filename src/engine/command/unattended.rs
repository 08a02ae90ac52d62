//! What `run` does to a lease on its agent's behalf, between `open` and `complete`.

use super::claim::{OpenMode, compute_expiry};
use super::complete::record_refusal;
use crate::derive::SubjectContext;
use crate::diagnostic::Finding;
use crate::engine::Transaction;
use crate::rules::PhaseId;
use crate::store::{Lease, LeaseStage, SnapshotReason};
use crate::transition::{Authorized, LeaseRequest, LockedState, authorize};
use crate::workspace::{
    Opened, Secrets, collect_work, find_leaks, list_changed_files, mask_workspace, record_setup,
    resume_project,
};
use crate::{Error, Result};

/// Returns `None` if the actor does not hold the task.
fn find_own_lease<'t>(
    transaction: &'t Transaction,
    task: &str,
) -> Result<Option<Authorized<'t, Lease>>> {
    let is_own = transaction
        .get_lease(task)?
        .is_some_and(|lease| lease.worker == transaction.get_actor().name);
    is_own.then(|| authorize(transaction, LeaseRequest { task })).transpose()
}

/// Returns the task's subject and phase if it is open in place, and still exists.
pub(super) fn load_open_in_place<'t>(
    transaction: &'t Transaction,
    lease: &Lease,
) -> Option<(SubjectContext<'t>, PhaseId)> {
    transaction.load_task(&lease.task).ok().filter(|(context, phase)| {
        lease.is_open() && lease.is_in_project(context.route.phases[*phase].in_place)
    })
}

/// Opens a task for its agent, with renewed inputs. Also returns whether its worktree is yet to be set up.
pub(crate) fn open_for_agent(
    transaction: &Transaction,
    root: &std::path::Path,
    task: &str,
    mode: OpenMode,
) -> Result<(Opened, bool)> {
    let opened = super::claim::open_task(transaction, root, Some(task), None, true, mode)?;
    let worktree = transaction.get_lease(task)?.and_then(|lease| lease.worktree);
    Ok((opened, worktree.is_some_and(|state| state.setup_files.is_none())))
}

pub(crate) fn finish_setup(transaction: &Transaction, task: &str) -> Result<()> {
    let (mut lease, (context, phase)) =
        (authorize(transaction, LeaseRequest { task })?.clone(), transaction.load_task(task)?);
    record_setup(transaction.require_store()?, &context, phase, &mut lease)
}

/// Records that an agent is working on the task, and renews its lease.
pub(crate) fn mark_running(transaction: &Transaction, task: &str) -> Result<()> {
    let lease = authorize(transaction, LeaseRequest { task })?;
    let expires = compute_expiry(transaction);
    transaction.require_store()?.leases().put(&Lease {
        stage: LeaseStage::Running,
        is_unattended: true,
        expires,
        ..lease.clone()
    })
}

/// Writes text that an agent returned to the output at `path`, or removes that output. What the agent
/// wrote there before is set aside.
pub(crate) fn write_reply(
    transaction: &Transaction,
    task: &str,
    path: &str,
    text: Option<&str>,
) -> Result<()> {
    let (lease, store) =
        (authorize(transaction, LeaseRequest { task })?, transaction.require_store()?);
    let workspace = store.workspace(&lease);
    let changed = list_changed_files(&lease, workspace.scan()?.files);
    store.snapshots().save_files(task, SnapshotReason::SetAside, changed.get_key_value(path))?;
    text.map_or_else(|| workspace.remove(path), |text| workspace.put(path, text.as_bytes()))
}

/// Returns a finding for each file to which the agent added a secret, and masks it in a workspace.
pub(crate) fn check_secrets(
    transaction: &Transaction,
    task: &str,
    secrets: &Secrets,
) -> Result<Vec<Finding>> {
    let store = transaction.require_store()?;
    let Some(lease) = find_own_lease(transaction, task)?.filter(|lease| lease.is_open()) else {
        return Ok(Vec::new());
    };
    let mut leaks = mask_workspace(store, &*transaction.deriver.view, &lease, secrets)?;
    if let Some((context, phase)) = load_open_in_place(transaction, &lease) {
        leaks.extend(find_leaks(store, &context, phase, &lease, secrets)?);
    }
    Ok(leaks)
}

/// Records a refusal that did not come from `complete`.
pub(crate) fn refuse_work(
    transaction: &Transaction,
    task: &str,
    findings: &[Finding],
) -> Result<()> {
    let lease = authorize(transaction, LeaseRequest { task })?;
    record_refusal(transaction.require_store()?, &lease, findings)
}

/// Lets the lease expire now. Its holder can continue until another worker takes the task over.
/// A task in place stays held while the project contains a change that its worker must undo.
pub(crate) fn suspend_lease(
    transaction: &Transaction,
    task: &str,
    secrets: &Secrets,
) -> Result<()> {
    let store = transaction.require_store()?;
    let Some(lease) = find_own_lease(transaction, task)? else { return Ok(()) };
    if let Some((context, phase)) = load_open_in_place(transaction, &lease)
        // Leaks first, because collecting the work makes snapshots.
        && !(find_leaks(store, &context, phase, &lease, secrets)?.is_empty()
            && collect_work(store, &context, phase, &lease)?.submission.violations.is_empty())
    {
        return Ok(());
    }
    store.leases().put(&Lease { expires: Lease::SUSPENDED, ..lease.clone() })
}

/// Refuses if the project has a change that may be a person's, which the agent would undo.
pub(crate) fn resume_lease(transaction: &Transaction, task: &str, secrets: &Secrets) -> Result<()> {
    let store = transaction.require_store()?;
    let Some(lease) = find_own_lease(transaction, task)? else { return Ok(()) };
    let Some((context, phase)) = load_open_in_place(transaction, &lease) else { return Ok(()) };
    if lease.expires == Lease::SUSPENDED {
        let mut lease = lease.clone();
        resume_project(store, &context, phase, &mut lease)?;
        return store.leases().put(&lease);
    }
    if !find_leaks(store, &context, phase, &lease, secrets)?.is_empty() {
        return Ok(());
    }
    let reported = lease.list_reported_paths();
    let mut changes = collect_work(store, &context, phase, &lease)?.submission.violations;
    changes.retain(|finding| finding.path.as_deref().is_some_and(|path| !reported.contains(path)));
    for finding in &mut changes {
        finding.message += ", by the agent of a run that ended early or by a person since";
    }
    if changes.is_empty() { Ok(()) } else { Err(Error::Refused(changes)) }
}
