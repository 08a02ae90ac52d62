//! A view with in-memory changes over a base view.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use imbl::{HashMap, OrdMap};

use super::{
    Bytes, Child, Digest, Entry, Kind, Listing, ProjectPath, ReadError, Stamp, View, parent,
};

/// Cloning is O(1), because each step of a simulation clones it.
#[derive(Clone)]
pub(crate) struct Overlay {
    base: Option<Arc<dyn View>>,
    /// `None` is a removal.
    files: OrdMap<ProjectPath, Option<Bytes>>,
    /// For each changed file, and each directory above one.
    records: HashMap<String, ChangeRecord>,
}

#[derive(Clone, Default)]
struct ChangeRecord {
    /// When the file, or the directory's listing, last changed.
    version: u64,
    /// As in `files`, which is slower to search. `None` for a directory.
    file: Option<Option<Bytes>>,
    /// The hash of a file whose content is not known.
    unavailable_hash: Option<Digest>,
}

impl ChangeRecord {
    fn combine_stamp(&self, base: Stamp) -> Stamp {
        match self.file {
            Some(_) => Stamp::of(&[self.version]),
            None if base == Stamp::UNTRUSTED => base,
            None => Stamp::of(&[self.version, base.0]),
        }
    }
}

impl Overlay {
    pub(crate) fn new(base: Arc<dyn View>) -> Self {
        Self { base: Some(base), ..Self::empty() }
    }

    /// A directory that exists only in memory.
    pub(crate) fn empty() -> Self {
        Self { base: None, files: OrdMap::new(), records: HashMap::new() }
    }

    pub(crate) fn set(&mut self, path: ProjectPath, bytes: Option<Bytes>) {
        static CLOCK: AtomicU64 = AtomicU64::new(1);
        let version = CLOCK.fetch_add(1, Ordering::Relaxed);
        let mut changes_listing =
            bytes.is_none() || !matches!(self.files.get(&path), Some(Some(_)));
        let mut directory: &str = &path;
        while !directory.is_empty() {
            directory = parent(directory);
            let existed = changes_listing && bytes.is_some() && self.is_known_directory(directory);
            let record = self.records.entry(directory.into()).or_default();
            if changes_listing {
                record.version = version;
            }
            // A new file in an existing directory changes no ancestor's listing.
            changes_listing &= !existed;
        }
        self.records.insert(
            path.to_string(),
            ChangeRecord { version, file: Some(bytes.clone()), unavailable_hash: None },
        );
        self.files.insert(path, bytes);
    }

    /// Adds a file of which only the hash is known. Reading it is an error.
    pub(crate) fn set_unavailable(&mut self, path: &ProjectPath, hash: Digest) {
        self.set(path.clone(), Some(Bytes::default()));
        self.records.entry(path.to_string()).or_default().unavailable_hash = Some(hash);
    }

    pub(crate) fn changes(&self) -> &OrdMap<ProjectPath, Option<Bytes>> {
        &self.files
    }

    /// Returns the changes below `directory`, with paths relative to it.
    fn list_changes_below(&self, directory: &str) -> impl Iterator<Item = (&str, &Option<Bytes>)> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let from = self.files.range::<_, str>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.map_while(move |(path, bytes)| Some((path.strip_prefix(&prefix)?, bytes)))
    }

    fn probe_base(&self, path: &str) -> (Option<Kind>, Stamp) {
        self.base.as_ref().map_or((None, Stamp::MISSING), |base| base.probe(path))
    }

    /// Whether the overlay removed the last file of `directory`, which then no longer exists, as in
    /// git.
    fn is_emptied(&self, directory: &str) -> bool {
        self.records.contains_key(directory)
            && self.list(directory).0.is_ok_and(|children| children.is_empty())
    }
}

impl View for Overlay {
    fn read(&self, path: &str) -> (Entry, Stamp) {
        let record = self.records.get(path);
        let (entry, stamp) = match (record.and_then(|record| record.file.as_ref()), &self.base) {
            _ if let Some(hash) = record.and_then(|record| record.unavailable_hash) => {
                (Entry::Unreadable(ReadError::Unavailable(hash)), Stamp::MISSING)
            }
            (Some(Some(bytes)), _) => (Entry::File(bytes.clone()), Stamp::MISSING),
            (None, Some(base)) => base.read(path),
            _ => (Entry::Missing, Stamp::MISSING),
        };
        (entry, record.map_or(stamp, |record| record.combine_stamp(stamp)))
    }

    fn list(&self, directory: &str) -> (Listing, Stamp) {
        let (listing, stamp) = self
            .base
            .as_ref()
            .map_or((Ok(Vec::new()), Stamp::MISSING), |base| base.list(directory));
        let Some(record) = self.records.get(directory) else { return (listing, stamp) };
        let listing = listing.map(|children| {
            let mut kinds: BTreeMap<String, Kind> =
                children.into_iter().map(|c| (c.name, c.kind)).collect();
            for (path, bytes) in self.list_changes_below(directory) {
                match (path.split_once('/'), bytes) {
                    (Some((name, _)), Some(_)) => kinds.insert(name.into(), Kind::Directory),
                    (Some((name, _)), None) if self.is_emptied(&super::join(directory, name)) => {
                        kinds.remove(name)
                    }
                    (Some(_), None) => None,
                    (None, Some(_)) => kinds.insert(path.into(), Kind::File),
                    (None, None) => kinds.remove(path),
                };
            }
            kinds.into_iter().map(|(name, kind)| Child { name, kind }).collect()
        });
        (listing, record.combine_stamp(stamp))
    }

    fn is_known_directory(&self, path: &str) -> bool {
        match self.records.get(path) {
            None => self.base.as_ref().is_some_and(|base| base.is_known_directory(path)),
            Some(record) => {
                record.file.is_none()
                    && self.list_changes_below(path).any(|(_, bytes)| bytes.is_some())
            }
        }
    }

    fn probe(&self, path: &str) -> (Option<Kind>, Stamp) {
        let Some(record) = self.records.get(path) else { return self.probe_base(path) };
        let (kind, stamp) = match &record.file {
            Some(bytes) => (bytes.as_ref().map(|_| Kind::File), Stamp::MISSING),
            None => {
                let holds_files = self.list_changes_below(path).any(|(_, bytes)| bytes.is_some())
                    || !self.is_emptied(path);
                (holds_files.then_some(Kind::Directory), self.probe_base(path).1)
            }
        };
        (kind, record.combine_stamp(stamp))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::{Overlay, ProjectPath, View};

    const FILES: [&str; 5] = ["x", "a/x", "a/y", "a/b/x", "c/d/x"];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_unchanged_stamp_implies_unchanged_content(
            steps in proptest::collection::vec((0..FILES.len(), any::<Option<u8>>(), 0..6), 1..14),
        ) {
            let mut view = Overlay::empty();
            for (file, byte, layering) in steps {
                if layering == 0 {
                    view = Overlay::new(Arc::new(view));
                }
                let before = view.clone();
                view.set(ProjectPath::new(FILES[file]).unwrap(), byte.map(|byte| vec![byte].into()));
                for path in FILES.into_iter().chain(["", "a", "a/b", "c", "c/d"]) {
                    let seen = |view: &Overlay| (view.probe(path).0, view.list(path).0, view.read_bytes(path));
                    prop_assert!(before.probe(path).1 != view.probe(path).1 || seen(&before) == seen(&view));
                }
            }
        }
    }
}
