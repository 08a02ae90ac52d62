//! Finds content by its hash: in the working tree, in git's history, or among what replays computed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use crate::ledger::{self, Ledger};
use crate::parallel::lock_mutex;
use crate::verify::Audit;
use crate::vfs::{Bytes, Content, Digest, GlobSet, ProjectPath, Tree, View, join};

pub(super) struct ContentFinder<'a> {
    audit: &'a Audit<'a>,
    computed: Mutex<HashMap<Digest, Bytes>>,
    /// Each path's committed versions.
    histories: Mutex<HashMap<ProjectPath, Arc<Vec<Bytes>>>>,
    /// The files that differ from the base's, which includes every file that was moved.
    changed_files: OnceLock<HashMap<Digest, ProjectPath>>,
    /// The result of each formal write in any ledger, by its event and by its content.
    formal_writes: OnceLock<FormalIndex>,
}

#[derive(Default)]
pub(super) struct FormalIndex {
    pub by_event: HashMap<Digest, Vec<(ProjectPath, Option<Digest>)>>,
    pub contents: std::collections::HashSet<Digest>,
}

impl<'a> ContentFinder<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        let (computed, histories, changed_files, formal_writes) = Default::default();
        Self { audit, computed, histories, changed_files, formal_writes }
    }

    pub(super) fn add_computed(&self, path: &str, bytes: &Bytes) {
        lock_mutex(&self.computed).insert(Content::new(path, bytes).digest, bytes.clone());
    }

    /// Looks where it costs no search. `is_match` checks a candidate.
    pub(super) fn find_nearby(
        &self,
        path: &str,
        hash: Digest,
        is_match: &dyn Fn(&Bytes) -> bool,
    ) -> Option<Bytes> {
        let (view, computed) =
            (&*self.audit.deriver.view, lock_mutex(&self.computed).get(&hash).cloned());
        let read = |view: &dyn View, path: &str| view.read_bytes(path).filter(is_match);
        (computed.filter(is_match))
            .or_else(|| read(view, path))
            .or_else(|| read(view, &ledger::get_version_path(hash)))
            .or_else(|| read(&self.audit.branch.fork_tree, path))
    }

    /// Searches the history of each of `paths`, then the working tree.
    pub(super) fn search(
        &self,
        paths: &[&ProjectPath],
        hash: Digest,
        is_match: &dyn Fn(&Bytes) -> bool,
    ) -> Option<Bytes> {
        let version_path = ledger::get_version_path(hash);
        let mut paths = paths.iter().copied().chain([&version_path]);
        let committed = paths
            .find_map(|path| self.list_history(path).iter().find(|bytes| is_match(bytes)).cloned());
        committed.or_else(|| {
            self.audit
                .deriver
                .view
                .read_bytes(self.get_changed_files().get(&hash)?)
                .filter(is_match)
        })
    }

    /// After a rebase, what the branch read may be in the base's history alone. A version that git
    /// cannot give is reported as missing content.
    fn list_history(&self, path: &ProjectPath) -> Arc<Vec<Bytes>> {
        if let Some(versions) = lock_mutex(&self.histories).get(path) {
            return versions.clone();
        }
        let branch = self.audit.branch;
        let versions = branch
            .objects
            .list_versions(&["HEAD", &branch.base.commit], path, path)
            .into_iter()
            .flatten();
        let versions: Arc<Vec<_>> = Arc::new(
            versions.filter_map(|version| Some(Bytes::new(version.bytes.ok()?))).collect(),
        );
        lock_mutex(&self.histories).insert(path.clone(), versions.clone());
        versions
    }

    fn get_changed_files(&self) -> &HashMap<Digest, ProjectPath> {
        self.changed_files.get_or_init(|| {
            let (view, tree) = (&*self.audit.deriver.view, &self.audit.branch.fork_tree);
            let paths = GlobSet { respects_gitignore: true, ..GlobSet::from_directory("") }
                .list_paths(view)
                .into_iter()
                .flatten();
            paths
                .filter(|path| tree.differs_from(view, path))
                .filter_map(|path| Some((view.hash_content(&path)?, path)))
                .collect()
        })
    }

    /// Reads every ledger, so it serves only where the changed ones give no answer.
    pub(super) fn get_formal_writes(&self) -> &FormalIndex {
        self.formal_writes.get_or_init(|| {
            let (view, mut index) = (&*self.audit.deriver.view, FormalIndex::default());
            for (path, _) in Tree::list(view, ledger::DIRECTORY, |_, _| false).entries {
                for event in Ledger::read(view, &join(ledger::DIRECTORY, &path)).events {
                    // A new event counts only through its replay.
                    for write in event.writes().iter().filter(|write| {
                        write.follows.is_some() && self.audit.events.find(event.hash).is_none()
                    }) {
                        index
                            .by_event
                            .entry(event.hash)
                            .or_default()
                            .push((write.path.clone(), write.after));
                        index.contents.extend(write.after);
                    }
                }
            }
            index
        })
    }
}
