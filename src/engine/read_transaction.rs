//! One consistent view of a project's files, and the state derived from it.

use std::sync::{Arc, OnceLock};

use super::LoadedRules;
use crate::derive::{Deriver, GateObserver, SubjectContext, SubjectState};
use crate::rules::{PhaseId, RuleSet};
use crate::state::{CacheFile, Database, Freshness, ProjectState};
use crate::store::{Lease, Store};
use crate::vfs::View;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum ViewKind {
    /// The disk, which anyone may have changed.
    Disk,
    /// A view that has changed only through the engine, up to this revision of the database.
    Revision(u64),
    /// The project with changes applied or undone.
    Hypothetical,
}

pub(crate) struct ReadTransaction<'a> {
    pub deriver: Deriver<'a>,
    pub loaded: &'a LoadedRules,
    /// `None` in memory.
    pub store: Option<Store>,
    pub(super) database: &'a Database,
    pub(super) kind: ViewKind,
    state: OnceLock<Arc<ProjectState>>,
}

impl<'a> ReadTransaction<'a> {
    pub(super) fn new(
        loaded: &'a LoadedRules,
        database: &'a Database,
        view: Arc<dyn View>,
        kind: ViewKind,
        store: Option<Store>,
        observer: Option<GateObserver>,
    ) -> Self {
        Self {
            deriver: Deriver::new(&loaded.rules, view, observer),
            loaded,
            store,
            database,
            kind,
            state: OnceLock::new(),
        }
    }

    pub(crate) fn rules(&self) -> &'a RuleSet {
        &self.loaded.rules
    }

    pub(crate) fn get_state(&self) -> Arc<ProjectState> {
        let load_state = || {
            let cache_file = self
                .store
                .as_ref()
                .zip(self.loaded.cache_key)
                .map(|(store, key)| CacheFile { store, key });
            let freshness = match self.kind {
                ViewKind::Disk => Freshness::Unknown(cache_file),
                ViewKind::Revision(revision) => Freshness::Revision(revision),
                ViewKind::Hypothetical => Freshness::Detached(cache_file),
            };
            self.database.get_state(&self.deriver, freshness)
        };
        self.state.get_or_init(load_state).clone()
    }

    pub(super) fn has_loaded_state(&self) -> bool {
        self.state.get().is_some()
    }

    /// Looks at other subjects only if they can affect this one.
    pub(crate) fn get_subject_state(&self, context: &SubjectContext) -> SubjectState {
        let has_conflict =
            self.state.get().is_some_and(|state| state.has_conflict(&context.subject));
        if has_conflict
            || context.route.is_ordered()
            || context.derived().summary.depends_on_others()
        {
            self.get_state().order_subject(context)
        } else {
            context.derived().into()
        }
    }

    /// Returns the subject and phase of the task called `name`, whose subject must exist.
    pub(crate) fn load_task(&self, name: &str) -> Result<(SubjectContext<'_>, PhaseId)> {
        let task = self.deriver.resolve_task(name)?;
        Ok((self.deriver.create_context(&task.subject), task.phase))
    }

    /// Includes expired leases. A project in memory has none.
    pub(crate) fn list_leases(&self) -> Result<Vec<Lease>> {
        self.store.as_ref().map_or(Ok(Vec::new()), |store| store.leases().list())
    }

    pub(crate) fn get_lease(&self, task: &str) -> Result<Option<Lease>> {
        self.store.as_ref().map_or(Ok(None), |store| store.leases().get(task))
    }

    pub(crate) fn require_store(&self) -> Result<&Store> {
        self.store.as_ref().ok_or_else(|| {
            Error::usage(
                "a project in memory has no workspaces or snapshots",
                "submit the files directly",
            )
        })
    }
}
