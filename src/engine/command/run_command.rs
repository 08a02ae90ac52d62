//! Running a command phase. It holds a lease, and not the project lock, while the command runs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::command_isolation::{CommandIsolation, find_isolation, has_run_work};
use crate::derive::{
    Abort, CommandResult, Invocation, SubjectContext, list_output_members, render_argv,
};
use crate::diagnostic::{Finding, code};
use crate::engine::execution::execute_command;
use crate::engine::{Done, Project, Transaction};
use crate::process;
use crate::rules::{Job, PhaseId};
use crate::store::{Lease, LeaseStage, SnapshotReason, Store, WorkerLock};
use crate::transition::{
    Actor, AuthorizedTask, FileChange, LockedState, Submission, TaskIntent, find_output,
    overlay_files, record_baseline,
};
use crate::vfs::{Bytes, ProjectPath, View};
use crate::workspace::{Secrets, release_lease};
use crate::{Error, Result, transition};

struct ClaimedCommand {
    task: String,
    argv: Vec<String>,
    timeout: Duration,
    /// The outputs before the command ran.
    originals: BTreeMap<ProjectPath, Bytes>,
    isolation: Option<CommandIsolation>,
    has_run_work: bool,
    /// Keeps the lease alive.
    lock: WorkerLock,
}

pub(crate) fn run_command(project: &Project, name: &str, actor: &Actor) -> Result<Done> {
    let store = project.open_store()?.ok_or_else(|| {
        Error::usage("no command runs in memory", "submit the task's files to simulate its success")
    })?;
    let claimed = project.write(actor, |transaction| claim_command(transaction, name))?;
    let execution = execute_claimed(project, &store, &claimed)?;
    project.write_checked(actor, |transaction| {
        let result = complete_command(transaction, &claimed, &execution);
        if !transaction.awaits_command() {
            // If this fails, the lease still expires when `claimed` is dropped.
            transaction.require_store()?.leases().remove(&claimed.task).ok();
        }
        result
    })
}

fn execute_claimed(
    project: &Project,
    store: &Store,
    claimed: &ClaimedCommand,
) -> Result<CommandResult> {
    let (loaded, root) = (project.load_rules()?, store.get_root());
    let secrets = Secrets::for_command(&loaded.config, claimed.has_run_work)?;
    let invocation = Invocation {
        code: code::COMMAND_FAILED,
        argv: claimed.argv.clone(),
        timeout: claimed.timeout,
        report: None,
    };
    let execute = |sandbox| {
        claimed.lock.run_tagged(|tag| execute_command(&invocation, root, tag, &secrets, sandbox))?
    };
    match &claimed.isolation {
        Some(isolation) if let Some(confinement) = loaded.find_command_confinement(root)? => {
            isolation.run_confined(&confinement, store, &claimed.argv, execute)
        }
        _ => execute(None),
    }
}

fn claim_command(transaction: &Transaction, name: &str) -> Result<ClaimedCommand> {
    let (store, (context, phase)) = (transaction.require_store()?, transaction.load_task(name)?);
    let authorized = transaction.authorize_task(&context, phase, TaskIntent::ClaimCommand)?;
    let Job::Command { argv, timeout } = &context.route.phases[phase].job else {
        return Err(Error::usage(format!("`{name}` is not a command"), "see `gatefold next`"));
    };
    let (task, argv) = (context.task_id(phase), render_argv(&context, argv)?);
    if let Some(expired) = &authorized.lease {
        release_lease(store, expired)?;
    }
    let lock = store.run_log().lock_command(&task)?;
    lock.recover()?;
    let originals = read_outputs(&context, phase);
    store.snapshots().save_files(&task, SnapshotReason::Evaluated, &originals)?;
    let lease = Lease::new(
        task.clone(),
        transaction.get_actor().name.clone(),
        i64::MAX,
        record_baseline(&context, phase)?,
    );
    let isolation = find_isolation(&context, phase, &argv)?;
    let has_run_work = has_run_work(&context);
    store.leases().put(&Lease { stage: LeaseStage::Running, is_command: true, ..lease })?;
    Ok(ClaimedCommand { task, argv, timeout: *timeout, originals, isolation, has_run_work, lock })
}

/// An unreadable output is left out here, and reported by the preflight.
fn read_outputs(context: &SubjectContext, phase: PhaseId) -> BTreeMap<ProjectPath, Bytes> {
    let members = context.route.phases[phase]
        .writes
        .iter()
        .flat_map(|&output| list_output_members(context, output));
    members
        .filter_map(|member| Some((member.path.clone(), context.view.read_bytes(&member.path)?)))
        .collect()
}

/// Returns the outputs that differ from `old`: as they are, and as they were.
fn list_changed_outputs(
    context: &SubjectContext,
    phase: PhaseId,
    old: &BTreeMap<ProjectPath, Bytes>,
) -> (Vec<FileChange>, Vec<FileChange>) {
    let new = read_outputs(context, phase);
    let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    // A file that a list no longer names was not removed.
    let is_changed = |path: &&ProjectPath| {
        old.get(*path) != new.get(*path) && (new.contains_key(*path) || !context.view.exists(path))
    };
    let changed: Vec<_> = paths
        .into_iter()
        .filter(is_changed)
        .filter(|path| find_output(context, phase, path).is_some())
        .collect();
    let select_changed = |files: &BTreeMap<ProjectPath, Bytes>| {
        changed.iter().map(|&path| (path.clone(), files.get(path).cloned())).collect::<Vec<_>>()
    };
    (select_changed(&new), select_changed(old))
}

fn complete_command(
    transaction: &Transaction,
    claimed: &ClaimedCommand,
    result: &CommandResult,
) -> Result<Done> {
    let (context, phase) = transaction.load_task(&claimed.task)?;
    let (submitted, undone) = list_changed_outputs(&context, phase, &claimed.originals);
    let earlier = transaction.with_view(overlay_files(&transaction.deriver.view, undone));
    let before = earlier.deriver.create_context(&context.subject);
    let has_failed = result.status != 0 || result.abort.is_some();
    let task = match earlier.authorize_task(&before, phase, TaskIntent::CompleteCommand) {
        Err(Error::Refused(_)) if has_failed => {
            return Err(Error::Refused(vec![report_failure(&claimed.argv, result)]));
        }
        task => task.map_err(report_discarded_result)?,
    };
    if has_failed {
        return commit_failure(transaction, &task, &claimed.argv, result.clone(), submitted);
    }
    let submission = Submission { files: submitted, ..Submission::default() };
    transaction.commit_task(&task, &transition::complete(&task, submission)?)
}

fn report_failure(argv: &[String], result: &CommandResult) -> Finding {
    let fix = match &result.abort {
        _ if result.was_denied => return result.report_denial(argv),
        Some(Abort::Killed(_)) => {
            "make it faster or raise the phase's `timeout`, then run `gatefold advance` again"
        }
        _ => {
            "fix what it reports, reopening the earlier task if need be, then run `gatefold advance` again"
        }
    };
    Finding::new(code::COMMAND_FAILED, result.describe_failure(argv), fix)
}

/// Sends work back if the phase has `back_to`, and the work may be the cause. Otherwise it records the failure, and refuses.
pub(super) fn commit_failure(
    transaction: &Transaction,
    task: &AuthorizedTask,
    argv: &[String],
    result: CommandResult,
    files: Vec<FileChange>,
) -> Result<Done> {
    let result = result.withhold_hidden(task.context, task.phase)?;
    let finding = report_failure(argv, &result);
    if task.context.route.phases[task.phase].find_own_gate().is_some()
        && !matches!(result.abort, Some(Abort::NotRun(_)))
        && !result.was_denied
    {
        let submission =
            Submission { files, failure: Some(finding.clone()), ..Submission::default() };
        let mut done = transaction.commit_task(task, &transition::complete(task, submission)?)?;
        if done.findings.iter().all(|known| known.code != finding.code) {
            done.findings.push(Finding { fix: "see `gatefold next`".into(), ..finding });
        }
        return Ok(done);
    }
    if !process::is_interrupted() {
        transaction.commit(
            &task.context.task_id(task.phase),
            &transition::record_command_failure(task, &finding)?,
        )?;
    }
    Err(Error::Refused(vec![finding]))
}

/// Runs the commands of a phase's gates on the files as they are. A failure is recorded too.
pub(crate) fn run_checks(project: &Project, name: &str, actor: &Actor) -> Result<Done> {
    project.write_checked(actor, |transaction| {
        let (context, phase) = transaction.load_task(name)?;
        let task = transaction.authorize_task(&context, phase, TaskIntent::RunChecks)?;
        transaction.commit_task(&task, &transition::record_checks(&task)?)
    })
}

fn report_discarded_result(mut error: Error) -> Error {
    if let Error::Refused(findings) = &mut error
        && findings.iter().any(|finding| finding.code == code::TASK_NOT_LEGAL)
    {
        let message = "the command ran, but its task stopped being legal meanwhile, so no receipt was recorded";
        findings.push(Finding::new(
            code::REVISION_CONFLICT,
            message,
            "run `gatefold advance` when the task is legal again",
        ));
    }
    error
}
