//! Taking a task and giving it up: `issue`, `open` and `cancel`.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::unattended::load_open_in_place;
use crate::derive::SubjectContext;
use crate::diagnostic::{Finding, IoContext, NextAction, code, format_command};
use crate::engine::query::next::{find_next, list_held};
use crate::engine::{NextQuery, Transaction};
use crate::rules::{Phase, PhaseId, TaskKind};
use crate::state::Task;
use crate::store::{DIFF_FILE, Lease, LeaseStage, PACKAGE_DIRECTORY};
use crate::transition::{
    AuthorizedTask, Change, LeaseRequest, LockedState, TaskIntent, authorize,
    check_worker_eligible, have_inputs_changed, is_lease_spent, record_baseline,
};
use crate::vfs::{join, to_nfc};
use crate::workspace::{
    Interface, Opened, Package, Secrets, abandon_changes, create_worktree, get_worktree_root,
    list_stale_verdicts, mask_workspace, populate_workspace, record_project, refresh_project,
    release_lease, require_sole_writer, synchronize_worktree,
};
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Issued {
    pub task: Task,
    pub worker: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Cancelled {
    pub id: String,
    /// The work that was in the workspace, which `restore` can bring back.
    pub set_aside: Vec<String>,
    /// The files that work in place changed. They stay changed in the project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_in_project: Vec<String>,
}

/// Who hands the work in.
#[derive(Clone, Copy)]
pub(crate) enum OpenMode<'a> {
    Worker,
    /// A run does. With `worktree`, a task in place gets one, which also lacks these paths.
    Run {
        worktree: Option<&'a [String]>,
        /// The agent has the tools to merge another version into an output.
        can_merge: bool,
    },
}

pub(crate) fn issue_task(
    transaction: &Transaction,
    name: Option<&str>,
    role: Option<&str>,
) -> Result<Issued> {
    let (context, phase) = transaction.load_task(&choose_task(transaction, name, role)?)?;
    let task = transaction.authorize_task(&context, phase, TaskIntent::ClaimWork)?;
    let lease = claim_lease(transaction, &task)?;
    transaction.require_store()?.leases().put(&lease)?;
    Ok(Issued { task: describe_task(&task, &lease), worker: lease.worker })
}

pub(crate) fn open_task(
    transaction: &Transaction,
    root: &Path,
    name: Option<&str>,
    role: Option<&str>,
    refresh: bool,
    mode: OpenMode,
) -> Result<Opened> {
    let (worktree, interface) = match mode {
        OpenMode::Run { worktree, .. } => (worktree, Interface::Run),
        OpenMode::Worker if transaction.get_actor().is_agent => (None, Interface::Tools),
        OpenMode::Worker => (None, Interface::CommandLine),
    };
    let store = transaction.require_store()?;
    let own_task = if name.is_none() { find_own_task(transaction, role, refresh)? } else { None };
    let (context, phase) =
        transaction.load_task(&choose_task(transaction, own_task.as_deref().or(name), role)?)?;
    let task = transaction.authorize_task(&context, phase, TaskIntent::ClaimWork)?;
    let mut lease = claim_lease(transaction, &task)?;
    let (workspace, is_in_place) = (store.workspace(&lease), context.route.phases[phase].in_place);

    let was_restarted = task.lease.as_ref().is_some_and(|old| old.has_other_mode(is_in_place));
    lease.was_in_place = Some(is_in_place);

    // Work that is found under a lease that was never opened is for unknown inputs.
    let are_inputs_new =
        !lease.is_open() || (refresh && have_inputs_changed(&context, phase, &lease.baseline)?);
    if refresh {
        lease.baseline = record_baseline(&context, phase)?;
    }
    let lacks_worktree = get_worktree_root(store, &lease)
        .map_or(worktree.is_some() && is_in_place && !lease.is_open(), |root| !root.exists());
    let withheld_paths = worktree.unwrap_or_default();
    let mut notes = if lacks_worktree {
        create_worktree(store, &context, phase, &mut lease, withheld_paths).map(|()| Vec::new())?
    } else if let Some(state) = &mut lease.worktree {
        state.withheld_paths.extend(withheld_paths.iter().cloned());
        let conflicts = synchronize_worktree(store, &context, phase, &mut lease)?;
        conflicts.iter().map(|conflict| format!("{}: {}", conflict.message, conflict.fix)).collect()
    } else if is_in_place {
        open_in_place(transaction, &task, &mut lease, refresh, are_inputs_new)?
    } else if refresh || !lease.is_open() || !workspace.exists() {
        let can_merge = !matches!(mode, OpenMode::Run { can_merge: false, .. });
        populate_workspace(store, &context, phase, &mut lease, are_inputs_new, can_merge)?
    } else if have_inputs_changed(&context, phase, &lease.baseline)? {
        let refresh = NextAction::Refresh { task: &lease.task, worker: &lease.worker };
        vec![format!("an input changed since the task was issued; run `{refresh}`")]
    } else {
        Vec::new()
    };
    notes.extend(was_restarted.then(|| {
        "the phase's `in_place` changed, so the task starts again; `gatefold restore PATH --list` shows the earlier work".into()
    }));

    let description = describe_task(&task, &lease);
    let package = Package::new(
        &context,
        phase,
        description.clone(),
        &lease,
        transaction.loaded.config.package_budget(),
        interface,
    )?;
    let json = serde_json::to_vec_pretty(&package).with_io_context("encode", "task.json")?;
    workspace.put(&join(PACKAGE_DIRECTORY, "task.json"), &json)?;
    workspace.put(&join(PACKAGE_DIRECTORY, "task.md"), package.markdown.as_bytes())?;
    if !package.changes.is_empty() {
        let diff: String = package.changes.iter().map(|changes| changes.diff.as_str()).collect();
        workspace.put(&join(PACKAGE_DIRECTORY, DIFF_FILE), diff.as_bytes())?;
    }
    if lease.stage == LeaseStage::Issued {
        lease.stage = LeaseStage::Opened;
    }
    store.leases().put(&lease)?;
    let directory = root.join(&workspace.path);
    let instructions = directory.join(PACKAGE_DIRECTORY).join("task.md");
    Ok(Opened {
        task: description,
        workspace: get_worktree_root(store, &lease).unwrap_or(if is_in_place {
            root.into()
        } else {
            directory
        }),
        instructions,
        package,
        notes,
    })
}

fn open_in_place(
    transaction: &Transaction,
    task: &AuthorizedTask,
    lease: &mut Lease,
    refresh: bool,
    are_inputs_new: bool,
) -> Result<Vec<String>> {
    let (store, context, phase, mut notes) =
        (transaction.require_store()?, task.context, task.phase, Vec::new());
    if !lease.is_open() {
        require_sole_writer(store, context, phase, lease)?;
        record_project(store, context, phase, lease)?;
    } else if refresh && !transaction.get_actor().is_agent {
        // An agent's refresh would accept its own edit of an input.
        notes = refresh_project(store, context, phase, lease)?;
    }
    let results = if are_inputs_new {
        list_stale_verdicts(store, context, phase, lease)?
    } else {
        Vec::new()
    };
    if !results.is_empty() {
        notes.extend(results.iter().map(|(path, _)| {
            format!(
                "`{path}` held an earlier verdict, and was set aside; `gatefold restore` lists it"
            )
        }));
        transaction.commit(&lease.task, &Change::from_files(task, results))?;
    }
    Ok(notes)
}

pub(crate) fn cancel_task(transaction: &Transaction, name: &str) -> Result<Cancelled> {
    let lease = authorize(transaction, LeaseRequest { task: &to_nfc(name) })?;
    end_lease(transaction, &lease, !transaction.get_actor().is_agent)
}

/// Ends a lease whose work was not committed. See [`abandon_changes`] for `accepts_violations`.
pub(crate) fn end_lease(
    transaction: &Transaction,
    lease: &Lease,
    accepts_violations: bool,
) -> Result<Cancelled> {
    let store = transaction.require_store()?;
    if lease.is_unattended {
        // The run that started the agent may have been killed before it could do this.
        let secrets = Secrets::from_environment(&transaction.loaded.config)?;
        mask_workspace(store, &*transaction.deriver.view, lease, &secrets)?;
    }
    let left_in_project = match load_open_in_place(transaction, lease) {
        Some((context, phase)) => {
            abandon_changes(store, &context, phase, lease, accepts_violations)?
        }
        None => Vec::new(),
    };
    Ok(Cancelled {
        id: lease.task.clone(),
        set_aside: release_lease(store, lease)?,
        left_in_project,
    })
}

impl Cancelled {
    /// Returns a warning for each file that was set aside.
    pub(crate) fn to_findings(&self) -> impl Iterator<Item = Finding> {
        self.set_aside.iter().map(|path| {
            let message = format!("`{}` was open, and its work on `{path}` was set aside", self.id);
            let fix = format!("`{}` lists it", format_command(&["restore", path, "--list"]));
            Finding::new(code::WORK_SET_ASIDE, message, fix).with_path(path).into_warning()
        })
    }
}

fn describe_task(task: &AuthorizedTask, lease: &Lease) -> Task {
    let findings = task.state.findings[task.phase].clone();
    Task::new(
        task.context,
        task.phase,
        task.state.phases[task.phase],
        findings,
        Some(&lease.worker),
    )
}

pub(super) fn compute_expiry(transaction: &Transaction) -> i64 {
    jiff::Timestamp::now().as_second() + transaction.loaded.config.lease_seconds()
}

/// Returns the worker's own lease, renewed, or a new one in place of any other. The caller saves it.
fn claim_lease(transaction: &Transaction, task: &AuthorizedTask) -> Result<Lease> {
    let (worker, expires) = (&transaction.get_actor().name, compute_expiry(transaction));
    match &task.lease {
        Some(old)
            if old.worker == *worker
                && !old.is_command
                && !old.has_other_mode(task.context.route.phases[task.phase].in_place)
                && !is_lease_spent(task.context, task.phase, old) =>
        {
            return Ok(Lease { expires, ..old.clone() });
        }
        Some(old) => _ = end_lease(transaction, old, false)?,
        None => {}
    }
    Ok(Lease::new(
        task.context.task_id(task.phase),
        worker.clone(),
        expires,
        record_baseline(task.context, task.phase)?,
    ))
}

/// Returns a task that this worker was issued and has not opened; with `refresh`, any that they hold.
fn find_own_task(
    transaction: &Transaction,
    role: Option<&str>,
    refresh: bool,
) -> Result<Option<String>> {
    let is_candidate = |worker: &str, stage: LeaseStage| {
        worker == transaction.get_actor().name && (refresh || stage == LeaseStage::Issued)
    };
    let state = transaction.get_state();
    let has_role = |name: &String| {
        state
            .find_cell_by_name(name)
            .is_some_and(|cell| role.is_none() || state.get_phase(cell).role.as_deref() == role)
    };
    let held =
        list_held(transaction)?.into_iter().filter(|held| is_candidate(&held.worker, held.stage));
    Ok(held.map(|held| held.task).find(has_role))
}

/// Returns the first free work that the actor may do, or else why the actor may not do the first.
pub(super) fn find_free_work(
    transaction: &Transaction,
    is_selected: &dyn Fn(&Phase) -> bool,
    is_excluded: &dyn Fn(&SubjectContext, PhaseId) -> bool,
) -> Result<Result<String, Option<Error>>> {
    let (state, held, actor) =
        (transaction.get_state(), list_held(transaction)?, transaction.get_actor());
    let mut first_refusal = None;
    for cell in state.list_ready().filter(|&cell| state.get_kind(cell) == TaskKind::Work) {
        let name = state.format_task(cell);
        if is_selected(state.get_phase(cell)) && held.iter().all(|held| held.task != name) {
            let context = transaction.deriver.create_context(&state.get_task(cell).subject);
            match check_worker_eligible(&context, cell.phase, &actor.name, actor.is_agent) {
                Ok(()) if is_excluded(&context, cell.phase) => {}
                Ok(()) => return Ok(Ok(name)),
                Err(error) => _ = first_refusal.get_or_insert(error),
            }
        }
    }
    Ok(Err(first_refusal))
}

/// Returns `name`, or else the first free work that the actor may do.
fn choose_task(
    transaction: &Transaction,
    name: Option<&str>,
    role: Option<&str>,
) -> Result<String> {
    if let Some(name) = name {
        return Ok(name.into());
    }
    let is_selected = |phase: &Phase| role.is_none() || phase.role.as_deref() == role;
    let first_refusal = match find_free_work(transaction, &is_selected, &|_, _| false)? {
        Ok(name) => return Ok(name),
        Err(refusal) => refusal,
    };
    let actor = transaction.get_actor();
    let next = find_next(transaction, &NextQuery::default())?;
    let fix = next
        .commands
        .first()
        .map_or("see `gatefold next`".into(), |command| format!("run `{command}`"));
    let no_task = Finding::new(
        code::NO_TASK,
        format!("there is no free work that {} may do", actor.name),
        fix,
    );
    Err(Error::Refused(
        [vec![no_task], first_refusal.map_or(next.findings, Error::into_findings)].concat(),
    ))
}
