//! Holding the project lock, and committing an authorized change.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, MutexGuard, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::claim::end_lease;
use super::gate_commands::CommandSession;
use super::read_transaction::ViewKind;
use super::{LoadedRules, Project, RUN_VARIABLE, ReadTransaction, TASK_VARIABLE};
use crate::derive::{CommandSource, Deriver, State, SubjectContext, SubjectState, has_ledger_copy};
use crate::diagnostic::Finding;
use crate::ledger::Signer;
use crate::parallel::lock_mutex;
use crate::rules::PhaseId;
use crate::rules::RuleSet;
use crate::signing::AllowedSigners;
use crate::state::{Database, list_affected_paths};
use crate::store::{Lease, ProjectLock, Store};
use crate::transition::{
    Actor, AuthorizedTask, Change, LockedState, TaskIntent, TaskRequest, authorize,
};
use crate::vfs::View;
use crate::{Error, Result};

/// What a transition did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    /// The task, or the subject.
    pub id: String,
    pub written: Vec<String>,
    pub removed: Vec<String>,
    pub sent_back: Vec<String>,
    /// The task's state now, without the order among subjects.
    pub state: Option<State>,
    pub findings: Vec<Finding>,
}

impl Done {
    pub(super) fn new(label: &str, change: &Change) -> Self {
        let list_paths = |exists: bool| {
            let files = change.files().filter(|(_, bytes)| bytes.is_some() == exists);
            files.map(|(path, _)| path.to_string()).collect()
        };
        Self {
            id: label.into(),
            written: list_paths(true),
            removed: list_paths(false),
            sent_back: change.sent_back().into(),
            ..Self::default()
        }
    }

    /// `after` shows the project with the change.
    pub(super) fn with_state(self, task: &AuthorizedTask, after: &Deriver) -> Self {
        let context = after.create_context(&task.context.subject);
        Self {
            state: Some(context.state(task.phase).state),
            findings: context.derived().findings[task.phase].clone(),
            ..self
        }
    }
}

/// Excludes other writers, for one or more transactions.
pub(crate) struct WriteLock<'p> {
    project: &'p Project,
    loaded: Arc<LoadedRules>,
    actor: Actor,
    is_unattended: bool,
    signer: OnceLock<Option<Signer>>,
    commands: Option<Arc<CommandSession>>,
    /// Whether every stamp was checked under this lock, so that later transactions need not be.
    has_scanned: AtomicBool,
    /// `None` in memory.
    file_lock: Option<ProjectLock>,
    _queue_position: MutexGuard<'p, ()>,
}

impl<'p> WriteLock<'p> {
    pub(crate) fn acquire(project: &'p Project, actor: &Actor) -> Result<Self> {
        if project.is_dry_run() {
            return Err(Error::dry_run());
        }
        let name = actor.name.trim();
        if name.is_empty() {
            return Err(Error::usage("the worker has no name", "give one with `--as NAME`"));
        }
        let queue_position = lock_mutex(&project.write_queue);
        let file_lock =
            project.open_store()?.map(|store| ProjectLock::acquire(&store, name)).transpose()?;
        // Read here so that every front end obeys it. A simulation in memory records nothing.
        let is_set = |variable| file_lock.is_some() && std::env::var_os(variable).is_some();
        let loaded = project.load_rules()?;
        if loaded.rules.has_renames
            && let Some(store) = project.open_store()?
        {
            migrate_leases(&store, &loaded.rules)?;
        }
        Ok(Self {
            project,
            loaded,
            actor: Actor {
                name: name.into(),
                is_agent: actor.is_agent || is_set(TASK_VARIABLE),
                key: actor.key.clone(),
            },
            signer: OnceLock::new(),
            commands: None,
            is_unattended: is_set(RUN_VARIABLE),
            has_scanned: AtomicBool::new(false),
            file_lock,
            _queue_position: queue_position,
        })
    }

    pub(super) fn with_commands(self, commands: Arc<CommandSession>) -> Self {
        Self { commands: Some(commands), ..self }
    }

    /// Each commit needs its own transaction, because a transaction caches what it read.
    pub(crate) fn begin(&self) -> Result<Transaction<'_>> {
        let mut read = self.project.begin_read(&self.loaded)?;
        if self.has_scanned.load(Ordering::Relaxed) {
            read.kind = ViewKind::Revision(self.loaded.database.get_revision());
        }
        Ok(Transaction {
            lock: self,
            read,
            have_rules_changed: self.project.have_rules_changed(&self.loaded)?,
        })
    }
}

/// Hands open work on a renamed route or phase to its new id. The workspace keeps its path.
fn migrate_leases(store: &Store, rules: &RuleSet) -> Result<()> {
    for lease in store.leases().list()? {
        let Some(task) = rules.parse_recorded_task(&lease.task).map(|task| task.format(rules))
        else {
            continue;
        };
        if store.leases().get(&task)?.is_none() {
            let original_task = lease.original_task.clone().or(Some(lease.task.clone()));
            store.leases().put(&Lease { task, original_task, ..lease.clone() })?;
            store.leases().remove(&lease.task)?;
        }
    }
    Ok(())
}

pub(crate) struct Transaction<'t> {
    lock: &'t WriteLock<'t>,
    read: ReadTransaction<'t>,
    have_rules_changed: bool,
}

impl<'t> Deref for Transaction<'t> {
    type Target = ReadTransaction<'t>;

    fn deref(&self) -> &Self::Target {
        &self.read
    }
}

impl LockedState for Transaction<'_> {
    fn get_actor(&self) -> &Actor {
        &self.lock.actor
    }

    fn is_unattended(&self) -> bool {
        self.lock.is_unattended
    }

    fn have_rules_changed(&self) -> bool {
        self.have_rules_changed
    }

    fn get_signer(&self) -> Result<Option<Signer>> {
        let WriteLock { project, actor, signer, .. } = self.lock;
        // A project in memory records nothing.
        let (Some(root), Some(store), None) = (project.root(), &self.read.store, signer.get())
        else {
            return Ok(signer.get().cloned().flatten());
        };
        let signers = AllowedSigners::read(&*store.view())?;
        Ok(signer
            .get_or_init(|| {
                Some(signers?.into_signer(actor.name.clone(), actor.key.clone(), root.into()))
            })
            .clone())
    }

    fn get_command_source(&self) -> Option<Arc<dyn CommandSource>> {
        match &self.lock.file_lock {
            Some(_) => Some(self.lock.commands.clone()?),
            None => Some(lock_mutex(&self.lock.project.simulated_results).clone()),
        }
    }

    fn get_lease(&self, task: &str) -> Result<Option<Lease>> {
        self.read.get_lease(task)
    }

    fn get_subject_state(&self, context: &SubjectContext) -> SubjectState {
        self.read.get_subject_state(context)
    }
}

impl<'t> Transaction<'t> {
    pub(crate) fn authorize_task<'a>(
        &'a self,
        context: &'a SubjectContext<'a>,
        phase: PhaseId,
        intent: TaskIntent<'a>,
    ) -> Result<AuthorizedTask<'a>> {
        // Other events can be joined with a conflict copy later, but an action's effect stays.
        if matches!(intent, TaskIntent::RunAction | TaskIntent::ClaimCommand)
            && (matches!(self.read.kind, ViewKind::Revision(_)) || has_ledger_copy(context))
        {
            self.get_state();
        }
        authorize(self, TaskRequest { context, phase, intent })
    }

    /// Returns this transaction over another view, such as the project before work in place began.
    pub(crate) fn with_view(&self, view: Arc<dyn View>) -> Self {
        self.rebase(view, self.read.database, ViewKind::Hypothetical)
    }

    /// Like [`Self::with_view`], for a view whose changes were all reported to `database`.
    pub(crate) fn with_database<'a>(
        &'a self,
        view: Arc<dyn View>,
        database: &'a Database,
    ) -> Transaction<'a> {
        self.rebase(view, database, ViewKind::Revision(database.get_revision()))
    }

    fn rebase<'a>(
        &self,
        view: Arc<dyn View>,
        database: &'a Database,
        kind: ViewKind,
    ) -> Transaction<'a>
    where
        't: 'a,
    {
        let observer = self.lock.project.observer.clone();
        let read = ReadTransaction::new(
            self.read.loaded,
            database,
            view,
            kind,
            self.read.store.clone(),
            observer,
        );
        Transaction { lock: self.lock, read, have_rules_changed: self.have_rules_changed }
    }

    /// Returns an independent database that is up to date with this transaction's view.
    pub(crate) fn fork_database(&self) -> Database {
        self.get_state();
        self.read.database.fork()
    }

    /// Whether this attempt will be repeated, once a gate's command has run.
    pub(crate) fn awaits_command(&self) -> bool {
        self.lock.commands.as_ref().is_some_and(|commands| commands.has_pending())
    }

    /// `label` is the task or subject that the change is about.
    pub(crate) fn commit(&self, label: &str, change: &Change) -> Result<Done> {
        if self.awaits_command() {
            return Err(Error::Refused(Vec::new()));
        }
        if self.read.has_loaded_state() && matches!(self.read.kind, ViewKind::Disk) {
            self.lock.has_scanned.store(true, Ordering::Relaxed);
        }
        match &self.lock.file_lock {
            Some(file_lock) => {
                let writes = change.writes().map(|(path, bytes)| (&**path, bytes.is_some()));
                let affected = list_affected_paths(&*self.require_store()?.view(), writes);
                #[expect(clippy::disallowed_methods, reason = "this is the one write path")]
                let result = file_lock.commit(&change.to_batch(label));
                self.lock.loaded.database.invalidate(affected);
                result?;
            }
            None => self.lock.project.edit(&Vec::from_iter(
                change.writes().map(|(path, bytes)| (path.clone(), bytes.cloned())),
            )),
        }
        Ok(Done::new(label, change))
    }

    /// Commits a change to one task, and reports the state that the task then has by itself.
    pub(crate) fn commit_task(&self, task: &AuthorizedTask, change: &Change) -> Result<Done> {
        let done = self.commit(&task.context.task_id(task.phase), change)?;
        Ok(done.with_state(task, &self.deriver.with_view(self.lock.project.view()?)))
    }

    /// Commits a change that settles a task without its lease, and releases that lease.
    pub(crate) fn commit_and_release(
        &self,
        task: &AuthorizedTask,
        change: &Change,
    ) -> Result<Done> {
        let mut done = self.commit_task(task, change)?;
        if let Some(lease) = &task.lease {
            done.findings.extend(end_lease(self, lease, true)?.to_findings());
        }
        Ok(done)
    }
}
