//! What the engine does by itself: actions, commands, and decisions that the proxy policy covers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::decide::{decide_by_proxy, find_proxy};
use super::run_command::{run_checks, run_command};
use crate::diagnostic::{Finding, code};
use crate::engine::{
    Done, LoadedRules, NextQuery, OverallState, Project, ReadTransaction, Transaction, WriteLock,
};
use crate::rules::{Job, TaskId, TaskKind, Who};
use crate::scheduler::{Dispatch, Executor, Policy, ReadyTask, Scheduler, TaskOutcome};
use crate::state::{Cell, ProjectState};
use crate::store::LOCK_POLL_INTERVAL;
use crate::transition::{
    Actor, LockedState, ProjectIntent, Submission, TaskIntent, authorize, run_action,
};
use crate::{Error, Result, process, transition};

/// How long consecutive actions share the lock, and so one check of every file's stamp.
const BATCH_DURATION: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Advanced {
    pub completed: Vec<Done>,
    /// Why the others did not complete.
    pub findings: Vec<Finding>,
    /// The tasks that are no longer sent back, because the gate of the sending action passes again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<String>,
}

impl Advanced {
    /// A command that failed is reported as such, even where it sent work back.
    fn add(&mut self, mut done: Done, is_command: bool) {
        let errors = done.findings.extract_if(.., |finding| is_command && finding.is_error());
        self.findings.extend(errors.map(|finding| finding.with_task(&done.id)));
        self.completed.push(done);
    }
}

/// Stands in for the command of a task, in a project in memory.
pub(crate) type CommandSimulator<'a> = &'a dyn Fn(&ReadyTask) -> Result<Done>;

pub(crate) fn advance_all(
    project: &Project,
    actor: &Actor,
    is_selected: &dyn Fn(&TaskId) -> bool,
    simulator: Option<CommandSimulator>,
) -> Result<Advanced> {
    let lock = WriteLock::acquire(project, actor)?;
    let actor = {
        let transaction = lock.begin()?;
        authorize(&transaction, ProjectIntent::Advance)?;
        transaction.get_actor().clone()
    };
    drop(lock);
    let mut executor = AdvanceExecutor {
        project,
        loaded: project.load_rules()?,
        actor,
        is_selected,
        simulator,
        batch: None,
        report: Advanced::default(),
    };
    Scheduler::new(Policy::Rounds).run(&mut executor)?;
    Ok(executor.report)
}

pub(crate) fn advance_task(project: &Project, name: &str, actor: &Actor) -> Result<Done> {
    let rules = project.load_rules()?.rules.clone();
    let phase = rules.parse_task(name)?.get_phase(&rules);
    let needs_checks = |transaction: &ReadTransaction| {
        let (context, index) = transaction.load_task(name)?;
        // A command that failed may pass at another try.
        let has_failed = |finding: &Finding| {
            phase.gates.iter().any(|gate| gate.code == finding.code && gate.get_command().is_some())
        };
        Ok(context.state(index).awaits_command
            || (phase.kind() == TaskKind::Work
                && context.derived().findings[index].iter().any(has_failed)))
    };
    if phase.has_command_gate() && project.read(needs_checks)? {
        run_checks(project, name, actor)
    } else if phase.kind() == TaskKind::Command {
        run_command(project, name, actor)
    } else {
        project.write_checked(actor, |transaction| perform_under_lock(transaction, name))
    }
}

pub(crate) fn advance_or_explain(
    project: &Project,
    name: Option<&str>,
    actor: &Actor,
) -> Result<Advanced> {
    let mut advanced = match name {
        // One task gets its own refusal, which says why it cannot run.
        Some(name)
            if project
                .read(|transaction| Ok(transaction.deriver.resolve_task(name).is_ok()))? =>
        {
            let mut advanced = Advanced::default();
            let is_command =
                project.rules().parse_task(name)?.get_phase(&project.rules()).runs_commands();
            advanced.add(advance_task(project, name, actor)?, is_command);
            advanced
        }
        Some(text) => {
            let selector = project.read(|transaction| {
                transaction.get_state().parse_selector(&transaction.deriver, text)
            })?;
            // The ids in a task belong to the rules that were loaded last.
            let is_selected = |task: &TaskId| {
                selector.matches(
                    &project.rules().routes[task.subject.route],
                    &task.subject.name,
                    Some(task.phase),
                )
            };
            advance_all(project, actor, &is_selected, None)?
        }
        None => advance_all(project, actor, &|_| true, None)?,
    };
    if advanced.completed.is_empty() && advanced.findings.is_empty() {
        let next =
            project.next(&NextQuery { only: name.map(String::from), ..NextQuery::default() })?;
        if next.state == OverallState::Blocked {
            advanced.findings = next.findings;
        }
    }
    Ok(advanced)
}

/// Returns whether the engine can do a ready task for `actor` with no worker.
pub(crate) fn is_automatic(
    loaded: &LoadedRules,
    state: &ProjectState,
    cell: Cell,
    actor: &Actor,
) -> bool {
    match state.get_kind(cell) {
        TaskKind::Command if state.get_state(cell).awaits_command => true,
        TaskKind::Action | TaskKind::Command => {
            !actor.is_agent || state.get_phase(cell).who != Who::Person
        }
        TaskKind::Decision => {
            let task = loaded.rules.parse_task(&state.format_task(cell));
            !state.get_state(cell).is_exhausted
                && task.is_ok_and(|task| find_proxy(&loaded.rules, &task).is_some())
        }
        TaskKind::Work => false,
    }
}

fn list_rework(state: &ProjectState) -> impl Iterator<Item = Cell> {
    state.list_ready().filter(|&cell| state.get_state(cell).is_rework)
}

/// Withdraws the lapsed send-backs of ready tasks, and returns those tasks.
pub(crate) fn withdraw_lapsed(lock: &WriteLock) -> Result<Vec<String>> {
    let mut withdrawn = Vec::new();
    // Each withdrawal can make another task ready.
    'rescan: loop {
        let transaction = lock.begin()?;
        let authorized = authorize(&transaction, ProjectIntent::Advance)?;
        let state = transaction.get_state();
        for cell in list_rework(&state) {
            let context = transaction.deriver.create_context(&state.get_task(cell).subject);
            let change = transition::withdraw_lapsed_send_backs(&authorized, &context, cell.phase)?;
            if let Some(change) = change {
                withdrawn.push(transaction.commit(&state.format_task(cell), &change)?.id);
                continue 'rescan;
            }
        }
        return Ok(withdrawn);
    }
}

/// Runs an action, or answers a decision by proxy.
fn perform_under_lock(transaction: &Transaction, name: &str) -> Result<Done> {
    let (context, phase) = transaction.load_task(name)?;
    let job = &context.route.phases[phase].job;
    let proxy =
        find_proxy(transaction.rules(), &TaskId { subject: context.subject.clone(), phase });
    if let (Job::Decision(_), Some(proxy)) = (job, proxy) {
        return decide_by_proxy(transaction, &context, phase, proxy);
    }
    let task = transaction.authorize_task(&context, phase, TaskIntent::RunAction)?;
    let Job::Action(script) = job else {
        return Err(Error::usage(format!("`{name}` is not an action"), "see `gatefold next`"));
    };
    let (files, rule_files) = run_action(&context, script);
    let submission = Submission { files: files?, rule_files, ..Submission::default() };
    transaction.commit_task(&task, &transition::complete(&task, submission)?)
}

struct AdvanceExecutor<'a> {
    project: &'a Project,
    loaded: Arc<LoadedRules>,
    actor: Actor,
    is_selected: &'a dyn Fn(&TaskId) -> bool,
    simulator: Option<CommandSimulator<'a>>,
    /// The lock that consecutive actions share, and when it was taken.
    batch: Option<(WriteLock<'a>, Instant)>,
    report: Advanced,
}

impl AdvanceExecutor<'_> {
    fn perform_in_batch(&mut self, name: &str) -> Result<Done> {
        if let Some((lock, start)) = self.batch.take() {
            let result = lock.begin().and_then(|transaction| {
                (!transaction.have_rules_changed())
                    .then(|| perform_under_lock(&transaction, name))
                    .transpose()
            });
            if let Some(result) = result.transpose() {
                if start.elapsed() < BATCH_DURATION {
                    self.batch = Some((lock, start));
                } else {
                    // Lets a writer that polls for the lock take it.
                    drop(lock);
                    std::thread::sleep(LOCK_POLL_INTERVAL * 3);
                }
                return result;
            }
        }
        let lock = WriteLock::acquire(self.project, &self.actor)?;
        let result = perform_under_lock(&lock.begin()?, name);
        self.batch = Some((lock, Instant::now()));
        result
    }
}

impl Executor for AdvanceExecutor<'_> {
    fn get_state(&mut self, _rescan: bool) -> Result<Arc<ProjectState>> {
        self.loaded = self.project.load_rules()?;
        let state = match &self.batch {
            Some((lock, _)) => lock.begin()?.get_state(),
            None => self.project.read(|transaction| Ok(transaction.get_state()))?,
        };
        if list_rework(&state).next().is_none() {
            return Ok(state);
        }
        drop(state);
        self.batch = None;
        let lock = WriteLock::acquire(self.project, &self.actor)?;
        self.report.withdrawn.extend(withdraw_lapsed(&lock)?);
        Ok(lock.begin()?.get_state())
    }

    fn accepts(&mut self, state: &ProjectState, cell: Cell) -> bool {
        let can_run = state.get_kind(cell) != TaskKind::Command
            || self.project.root().is_some()
            || self.simulator.is_some();
        can_run
            && is_automatic(&self.loaded, state, cell, &self.actor)
            && (self.is_selected)(&state.get_task(cell))
    }

    fn start(&mut self, task: &ReadyTask) -> Result<Dispatch> {
        if process::is_interrupted() {
            return Ok(Dispatch::Stop);
        }
        let runs_commands = task.get_phase().runs_commands();
        let result = if runs_commands {
            self.batch = None;
            match self.simulator {
                Some(simulate) => simulate(task),
                None => advance_task(self.project, &task.name, &self.actor),
            }
        } else {
            self.perform_in_batch(&task.name)
        };
        let findings = match result {
            Ok(done) => {
                self.report.add(done, runs_commands);
                return Ok(Dispatch::Finished(TaskOutcome::Completed));
            }
            Err(Error::Refused(findings)) => findings,
            Err(error) => return Err(error),
        };
        let has_code = |code: &str| findings.iter().any(|finding| finding.code == code);
        // Another process, or an earlier task, made it illegal before anything ran.
        if has_code(code::TASK_NOT_LEGAL) && !has_code(code::REVISION_CONFLICT) {
            return Ok(Dispatch::Finished(TaskOutcome::NotLegal));
        }
        let is_held = has_code(code::TASK_HELD);
        let findings = findings.into_iter().map(|finding| finding.with_task(&task.name));
        self.report
            .findings
            .extend(findings.map(|finding| if is_held { finding.into_warning() } else { finding }));
        Ok(Dispatch::Finished(TaskOutcome::Deferred))
    }
}
