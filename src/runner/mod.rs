//! Takes legal tasks and hands each to an agent, until only a person can continue.

mod agents;
mod attempt;
mod budget;
mod job;
mod model;
mod notify;
mod pauses;
pub(crate) mod program;
mod provider;
mod record;
pub(crate) mod reply;
mod report;
mod schedule;
mod scope;
mod session;
mod supervision;
mod work_task;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use agents::Agents;
pub use budget::Budget;
use notify::RunNotice;
pub use report::{Progress, RunReport, RunState, TaskReport};
use scope::RunScope;
pub use scope::Shard;
use supervision::Supervision;

use crate::diagnostic::{Error, Finding, IoContext, Result, code};
use crate::engine::{Actor, Project, RulePin};
use crate::parallel::lock_mutex;
use crate::process;
use crate::store::Store;
use crate::workspace::{Confinement, FileManifest, Secrets};

/// Longer than the five hours for which subscriptions measure usage.
pub const DEFAULT_MAX_WAIT_SECONDS: u64 = 6 * 60 * 60;

#[derive(Clone, Debug)]
pub struct RunRequest {
    /// How many tasks go on at once.
    pub jobs: NonZeroUsize,
    /// How many tasks may be handed to agents.
    pub max_tasks: Option<usize>,
    pub budget: Budget,
    /// For how long an agent may stay limited before its tasks are left for another run.
    pub max_wait: Duration,
    /// Routes, or narrower selectors: `ROUTE[/SUBJECT[/PHASE]]`. Empty: all.
    pub routes: Vec<String>,
    pub shard: Option<Shard>,
    /// Each task in place gets a git worktree.
    pub worktrees: bool,
}

impl Default for RunRequest {
    fn default() -> Self {
        Self {
            jobs: NonZeroUsize::MIN,
            max_tasks: None,
            budget: Budget::default(),
            max_wait: Duration::from_secs(DEFAULT_MAX_WAIT_SECONDS),
            routes: Vec::new(),
            shard: None,
            worktrees: false,
        }
    }
}

struct Runner<'a> {
    project: &'a Project,
    request: &'a RunRequest,
    root: PathBuf,
    store: Store,
    /// Performs the actions and commands.
    actor: Actor,
    agents: Agents,
    secrets: Arc<Secrets>,
    /// `None` where Landlock is unavailable.
    confinement: Option<Confinement>,
    /// Held while work from a worktree is checked and committed, so that its base does not move under its commands.
    integration: Mutex<()>,
    /// The latest manifest of the project, for agents that are not confined.
    manifest: Mutex<Arc<FileManifest>>,
    /// Set when the rules changed while an agent could write them. Nothing more is committed then.
    rule_pin: Mutex<Option<RulePin>>,
    supervision: Mutex<Supervision>,
    notices: mpsc::Sender<RunNotice>,
    progress: &'a (dyn Fn(Progress) + Sync),
}

/// Makes Ctrl-C stop the agents and the run instead of the process, until the process exits.
pub fn catch_interrupts() -> Result<()> {
    process::catch_interrupts().with_io_context("catch", "Ctrl-C")
}

pub fn run(
    project: &Project,
    request: &RunRequest,
    actor: &Actor,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<RunReport> {
    if actor.is_agent {
        let fix = "do your own task, and leave the others to the run that started you";
        return Err(Error::refused(code::PERSON_REQUIRED, "an agent may not start a run", fix));
    }
    let root = project.root().filter(|_| !project.is_dry_run()).ok_or_else(Error::dry_run)?;
    let root = std::path::absolute(root).with_io_context("find", root.display())?;
    // The agents are fixed for the run. The rules are read again at every commit.
    let (started, store, loaded) = (Instant::now(), Store::open(&root)?, project.load_rules()?);
    let (scope, agents) = (RunScope::new(project, request)?, Agents::new(&loaded)?);
    let secrets = Secrets::from_environment(&loaded.config)?;
    secrets.check_commands(&loaded.config)?;
    request.worktrees.then(|| crate::workspace::require_commit(&root)).transpose()?;
    let (notices, notice_receiver) = mpsc::channel();
    let runner = Runner {
        project,
        request,
        root: root.clone(),
        store,
        actor: Actor::agent(&actor.name),
        secrets: secrets.into(),
        agents,
        confinement: Confinement::new(&root, &loaded.rules, &loaded.config)?,
        integration: Mutex::default(),
        manifest: Mutex::default(),
        rule_pin: Mutex::default(),
        supervision: Supervision::new(request.max_wait).into(),
        notices,
        progress,
    };
    runner.check_budget(&scope)?;
    runner.agents.list_warnings(&loaded.rules).into_iter().for_each(|warning| runner.warn(warning));
    let notify_argv = loaded.config.notify.clone();
    let notifier =
        std::thread::spawn(move || notify::deliver_notices(&notify_argv, &root, notice_receiver));
    let mut result = runner.run_to_report(&scope, started);
    runner.notify(RunNotice::from_result(&result));
    // Closes the channel, so that the notifier ends.
    drop(runner);
    if let (Ok(Some(warning)), Ok(report)) = (notifier.join(), &mut result) {
        progress(Progress::Warning(&warning));
        report.findings.push(warning);
    }
    result
}

impl Runner<'_> {
    fn run_to_report(&self, scope: &RunScope, started: Instant) -> Result<RunReport> {
        let mut report = RunReport::default();
        schedule::run_tasks(self, scope, &mut report)?;
        let supervision = lock_mutex(&self.supervision);
        (report.findings, report.usage) = (supervision.findings.clone(), supervision.usage);
        if lock_mutex(&self.rule_pin).is_some() {
            let message = "the rules or `gatefold.toml` changed while an agent could write to the project, so the run stopped";
            let fix = "undo the change unless it is yours, then run `gatefold run` again";
            report.findings.push(Finding::new(code::RULES_CHANGED, message, fix));
        }
        report.finalize(self.project, scope, supervision.is_capped, started.elapsed())?;
        Ok(report)
    }

    fn notify(&self, notice: RunNotice) {
        // The notifier outlives the runner.
        self.notices.send(notice).ok();
    }
}
