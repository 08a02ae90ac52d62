//! An open project: where its files are, which rules apply, and how to read and write consistently.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::read_transaction::ViewKind;
use super::{LoadedRules, Options, ReadTransaction, Transaction, WriteLock};
use crate::Result;
use crate::derive::GateObserver;
use crate::diagnostic::IoContext;
use crate::parallel::lock_mutex;
use crate::rules::{Config, RuleSet};
use crate::state::{CacheContent, Database, ProjectState, list_affected_paths};
use crate::store::{ProjectLock, Store};
use crate::transition::{Actor, FileChange};
use crate::vfs::{Bytes, Overlay, ProjectPath, View};

/// How often a read restarts because a commit overlapped it, before it takes the lock instead.
const OPTIMISTIC_READ_ATTEMPTS: usize = 10;

pub(super) enum Backend {
    Disk {
        root: PathBuf,
        options: Options,
    },
    /// Changes accumulate in the overlay, and never reach the view beneath it.
    Memory(Mutex<Arc<Overlay>>),
}

/// A project under a rule set. Every call sees the files and the rules as they are at that time.
/// Keep it open between calls: it derives again only what has changed.
pub struct Project {
    pub(super) backend: Backend,
    loaded: Mutex<Arc<LoadedRules>>,
    /// While positive, the rules are not reloaded.
    pin_count: Arc<AtomicUsize>,
    pub(super) observer: Option<GateObserver>,
    /// Orders this process's writers. Polling the file lock could starve one of them.
    pub(super) write_queue: Mutex<()>,
    pub(super) simulated_results: Mutex<Arc<super::gate_commands::SimulatedResults>>,
}

impl Project {
    pub fn open(options: &Options) -> Result<Self> {
        let root = options.root()?;
        let loaded = LoadedRules::load(options, &root, &Store::open(&root)?)?;
        Ok(Self::new(Backend::Disk { root, options: options.clone() }, loaded))
    }

    /// Like [`Self::open`], for a caller that is about to ask for the state of every subject.
    pub(crate) fn open_with_cache(options: &Options) -> Result<Self> {
        let root = options.root()?;
        let store = Store::open(&root)?;
        let (content, loaded) =
            CacheContent::read_during(&store, || LoadedRules::load(options, &root, &store));
        let loaded = loaded?;
        if let Some((content, key)) = content.zip(loaded.cache_key) {
            loaded.database.preload(content, key);
        }
        Ok(Self::new(Backend::Disk { root, options: options.clone() }, loaded))
    }

    /// Opens the directory that `options` names without ever writing to it, not even a cache.
    /// Every request that needs no workspace works on the copy in memory.
    pub fn open_in_memory(options: &Options) -> Result<Self> {
        let view = options.create_memoized_view()?;
        let config = Config::read(&*view)?;
        let rules =
            RuleSet::load(options.rules.open_directory(view.clone())?, &config, &options.set)?;
        rules.validate_rules()?;
        Ok(Self::in_memory(rules.into(), config, view))
    }

    /// Returns a copy in memory. Nothing done to it reaches this project, whose files must not
    /// change while the copy is in use.
    pub fn sandbox(&self) -> Result<Self> {
        let loaded = self.load_rules()?;
        let (overlay, database) = match &self.backend {
            Backend::Memory(overlay) => {
                let overlay = lock_mutex(overlay);
                (overlay.clone(), loaded.database.fork())
            }
            Backend::Disk { .. } => {
                (Overlay::new(self.view()?).into(), Database::new(loaded.rules.clone()))
            }
        };
        let loaded = LoadedRules::in_memory(loaded.rules.clone(), loaded.config.clone(), database);
        Ok(Self {
            observer: self.observer.clone(),
            ..Self::new(Backend::Memory(overlay.into()), loaded)
        })
    }

    /// Returns `None` for a project in memory.
    pub fn root(&self) -> Option<&Path> {
        match &self.backend {
            Backend::Disk { root, .. } => Some(root),
            Backend::Memory(_) => None,
        }
    }

    pub fn is_dry_run(&self) -> bool {
        matches!(&self.backend, Backend::Disk { options, .. } if options.is_dry_run())
    }

    fn new(backend: Backend, loaded: LoadedRules) -> Self {
        Self {
            backend,
            loaded: Mutex::new(loaded.into()),
            pin_count: Arc::default(),
            observer: None,
            write_queue: Mutex::default(),
            simulated_results: Mutex::default(),
        }
    }

    pub(crate) fn in_memory(rules: Arc<RuleSet>, config: Config, view: Arc<dyn View>) -> Self {
        let loaded = LoadedRules::in_memory(rules.clone(), config, Database::new(rules));
        Self::new(Backend::Memory(Mutex::new(Overlay::new(view).into())), loaded)
    }

    pub(crate) fn with_observer(self, observer: GateObserver) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Returns the rules as they were last loaded.
    pub(crate) fn rules(&self) -> Arc<RuleSet> {
        lock_mutex(&self.loaded).rules.clone()
    }

    /// Returns the current rules, reloading them if their files changed and they are not pinned.
    pub(crate) fn load_rules(&self) -> Result<Arc<LoadedRules>> {
        let mut loaded = lock_mutex(&self.loaded);
        if let Backend::Disk { root, options } = &self.backend
            && self.pin_count.load(Ordering::SeqCst) == 0
        {
            let store = Store::open(root)?;
            if !loaded.is_current(options, &store) {
                *loaded = LoadedRules::load(options, root, &store)?.into();
            }
        }
        Ok(loaded.clone())
    }

    pub(super) fn have_rules_changed(&self, loaded: &LoadedRules) -> Result<bool> {
        let Backend::Disk { root, options } = &self.backend else { return Ok(false) };
        Ok(!loaded.is_current(options, &Store::open(root)?))
    }

    /// Keeps the current rules until the pin is dropped. If their files change meanwhile, writes
    /// are refused instead of being checked against the change.
    pub(crate) fn pin_rules(&self) -> RulePin {
        let loaded = lock_mutex(&self.loaded);
        self.pin_count.fetch_add(1, Ordering::SeqCst);
        RulePin { pin_count: self.pin_count.clone(), loaded: loaded.clone() }
    }

    /// Returns the files as they are now, with any unfinished write-back undone.
    pub(crate) fn view(&self) -> Result<Arc<dyn View>> {
        let loaded = lock_mutex(&self.loaded).clone();
        Ok(self.begin_read(&loaded)?.deriver.view)
    }

    /// Changes files of a project in memory as an editor would, with no check. Does nothing on disk.
    pub fn edit(&self, files: &[FileChange]) {
        if let Backend::Memory(overlay) = &self.backend {
            let (loaded, mut overlay) = (lock_mutex(&self.loaded).clone(), lock_mutex(overlay));
            let writes = files.iter().map(|(path, bytes)| (&**path, bytes.is_some()));
            loaded.database.invalidate(list_affected_paths(&**overlay, writes));
            let overlay = Arc::make_mut(&mut overlay);
            files.iter().for_each(|(path, bytes)| overlay.set(path.clone(), bytes.clone()));
        }
    }

    /// Returns what a project in memory has changed. A project on disk has no pending changes.
    pub fn list_changes(&self) -> Vec<FileChange> {
        match &self.backend {
            Backend::Memory(overlay) => Vec::from_iter(lock_mutex(overlay).changes().clone()),
            Backend::Disk { .. } => Vec::new(),
        }
    }

    /// Returns `None` if the file does not exist.
    pub fn read_file(&self, path: &ProjectPath) -> Result<Option<Bytes>> {
        self.view()?.try_read(path).with_io_context("read", path)
    }

    /// Answers from one consistent state of the files.
    pub(crate) fn read<T>(&self, answer: impl Fn(&ReadTransaction) -> Result<T>) -> Result<T> {
        let loaded = self.load_rules()?;
        let Some(store) = self.open_store()? else { return answer(&self.begin_read(&loaded)?) };
        for _ in 0..OPTIMISTIC_READ_ATTEMPTS {
            let generation = store.journal().read_generation()?;
            let result = answer(&self.begin_read(&loaded)?);
            if store.journal().read_generation()? == generation {
                return result;
            }
        }
        let _shared_lock = ProjectLock::acquire_shared(&store)?;
        answer(&self.begin_read(&loaded)?)
    }

    /// Returns the state as of the last scan and this process's commits, without checking any stamp.
    /// It is exact in memory. On disk it is only a hint for scheduling.
    pub(crate) fn get_known_state(&self) -> Result<Arc<ProjectState>> {
        let loaded = self.load_rules()?;
        Ok(match self.open_store()? {
            Some(store) => {
                let kind = ViewKind::Revision(loaded.database.get_revision());
                ReadTransaction::new(
                    &loaded,
                    &loaded.database,
                    store.view(),
                    kind,
                    Some(store),
                    None,
                )
                .get_state()
            }
            None => self.begin_read(&loaded)?.get_state(),
        })
    }

    /// Runs one request that writes, under the project lock.
    pub(crate) fn write<T>(
        &self,
        actor: &Actor,
        request: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        request(&WriteLock::acquire(self, actor)?.begin()?)
    }

    pub(super) fn open_store(&self) -> Result<Option<Store>> {
        self.root().map(Store::open).transpose()
    }

    pub(super) fn begin_read<'a>(&self, loaded: &'a LoadedRules) -> Result<ReadTransaction<'a>> {
        let (view, kind, store): (Arc<dyn View>, _, _) = match &self.backend {
            Backend::Memory(overlay) => {
                let overlay = lock_mutex(overlay);
                (overlay.clone(), ViewKind::Revision(loaded.database.get_revision()), None)
            }
            Backend::Disk { root, .. } => {
                let store = Store::open(root)?;
                match store.journal().create_rollback_view()? {
                    Some(rolled_back) => (rolled_back, ViewKind::Hypothetical, Some(store)),
                    None => (store.view(), ViewKind::Disk, Some(store)),
                }
            }
        };
        Ok(ReadTransaction::new(loaded, &loaded.database, view, kind, store, self.observer.clone()))
    }
}

pub(crate) struct RulePin {
    pin_count: Arc<AtomicUsize>,
    loaded: Arc<LoadedRules>,
}

impl RulePin {
    pub(crate) fn have_rules_changed(&self, project: &Project) -> Result<bool> {
        project.have_rules_changed(&self.loaded)
    }
}

impl Drop for RulePin {
    fn drop(&mut self) {
        self.pin_count.fetch_sub(1, Ordering::SeqCst);
    }
}

/// A server's project. It is opened by the first request that finds valid rules, and stays open.
pub(crate) struct LazyProject {
    pub options: Options,
    project: OnceLock<Project>,
}

impl LazyProject {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, project: OnceLock::new() }
    }

    pub(crate) fn get(&self) -> Result<&Project> {
        match self.project.get() {
            Some(project) => Ok(project),
            None => {
                Project::open(&self.options).map(|project| self.project.get_or_init(|| project))
            }
        }
    }
}
