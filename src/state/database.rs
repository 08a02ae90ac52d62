//! Holds the latest [`ProjectState`] of one rule set, for as long as the project is open.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::cache_file::{CacheContent, CachedState};
use super::scan::scan_tables;
use super::{CacheFile, ProjectState};
use crate::derive::Deriver;
use crate::parallel::lock_mutex;
use crate::rules::RuleSet;

/// What a caller knows about how its view relates to the database.
pub(crate) enum Freshness<'a> {
    /// Any file may have changed, so every stamp is checked.
    Unknown(Option<CacheFile<'a>>),
    /// The view has changed only as [`Database::invalidate`] reported, up to this revision.
    Revision(u64),
    /// The view is hypothetical, so its state is not stored.
    Detached(Option<CacheFile<'a>>),
}

pub(crate) struct Database {
    rules: Arc<RuleSet>,
    /// Counts calls of [`Self::invalidate`]. It changes only while `latest` is locked.
    revision: AtomicU64,
    latest: Mutex<Latest>,
    /// The cache file's state, if it was read ahead of the first scan.
    preloaded: Mutex<Option<CachedState>>,
}

#[derive(Clone, Default)]
struct Latest {
    state: Option<Arc<ProjectState>>,
    /// The paths that changed since `state` was derived.
    changed_paths: Vec<String>,
}

impl Database {
    pub(crate) fn new(rules: Arc<RuleSet>) -> Self {
        Self {
            rules,
            revision: AtomicU64::new(0),
            latest: Mutex::default(),
            preloaded: Mutex::default(),
        }
    }

    /// Spares the first scan from reading the cache file, if `content` was saved under `key`.
    pub(crate) fn preload(&self, content: CacheContent, key: u128) {
        *lock_mutex(&self.preloaded) = content.into_state(key);
    }

    /// Returns an independent database that shares the derived rows.
    pub(crate) fn fork(&self) -> Self {
        Self { latest: lock_mutex(&self.latest).clone().into(), ..Self::new(self.rules.clone()) }
    }

    pub(crate) fn get_revision(&self) -> u64 {
        self.revision.load(Ordering::SeqCst)
    }

    /// `paths` are files whose content changed, and directories whose listing changed.
    pub(crate) fn invalidate(&self, paths: Vec<String>) {
        let mut latest = lock_mutex(&self.latest);
        if latest.state.is_some() {
            latest.changed_paths.extend(paths);
        }
        self.revision.fetch_add(1, Ordering::SeqCst);
    }

    pub(crate) fn get_state(&self, deriver: &Deriver, freshness: Freshness) -> Arc<ProjectState> {
        let mut latest = lock_mutex(&self.latest);
        let cache_file = match freshness {
            Freshness::Unknown(cache_file) => cache_file,
            Freshness::Revision(revision) if revision == self.get_revision() => {
                if let Latest { state: Some(state), changed_paths } = &mut *latest {
                    if !changed_paths.is_empty() {
                        Arc::make_mut(state).update(deriver, &std::mem::take(changed_paths));
                    }
                    return state.clone();
                }
                None
            }
            Freshness::Revision(_) => return self.scan(deriver, latest.state.as_ref(), None).0,
            Freshness::Detached(cache_file) => {
                return self.scan(deriver, latest.state.as_ref(), cache_file.as_ref()).0;
            }
        };
        let (state, has_new_rows) = self.scan(deriver, latest.state.as_ref(), cache_file.as_ref());
        cache_file.filter(|_| has_new_rows).inspect(|cache_file| cache_file.save(&state));
        *latest = Latest { state: Some(state.clone()), changed_paths: Vec::new() };
        state
    }

    /// Also returns whether the tables changed.
    fn scan(
        &self,
        deriver: &Deriver,
        known: Option<&Arc<ProjectState>>,
        cache_file: Option<&CacheFile>,
    ) -> (Arc<ProjectState>, bool) {
        let old = match known {
            Some(state) => CachedState::unordered(state.tables.clone()),
            None => {
                let preloaded = lock_mutex(&self.preloaded).take();
                preloaded.or_else(|| cache_file?.load()).unwrap_or_default()
            }
        };
        let build_state =
            |cached| Arc::new(ProjectState::new(self.rules.clone(), cached, &*deriver.view));
        match (scan_tables(&old.tables, deriver), known) {
            (Some(tables), _) => (build_state(CachedState::unordered(tables)), true),
            (None, Some(state)) if state.order_reads.is_current(&*deriver.view) => {
                (state.clone(), false)
            }
            (None, _) => (build_state(old), false),
        }
    }
}
