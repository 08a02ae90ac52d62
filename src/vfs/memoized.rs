//! A view that reads each path from its base at most once, so its results never change.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use super::{Entry, Kind, Listing, Stamp, View, join};

type ResultCache<T> = RwLock<HashMap<String, T>>;

pub(crate) struct MemoizedView {
    base: Arc<dyn View>,
    root: String,
    entries: ResultCache<Entry>,
    listings: ResultCache<Listing>,
    kinds: ResultCache<Option<Kind>>,
}

const CONSTANT_STAMP: Stamp = Stamp(2);

impl MemoizedView {
    /// The directory `root` of `base`.
    pub(crate) fn new(base: Arc<dyn View>, root: &str) -> Self {
        let (entries, listings, kinds) = Default::default();
        Self { base, root: root.into(), entries, listings, kinds }
    }

    fn get_or_load<T: Clone>(
        &self,
        cache: &ResultCache<T>,
        path: &str,
        load: impl FnOnce(&str) -> (T, Stamp),
    ) -> (T, Stamp) {
        let cached = cache.read().unwrap_or_else(PoisonError::into_inner).get(path).cloned();
        let result = cached.unwrap_or_else(|| {
            let (result, _) = load(join(&self.root, path).trim_end_matches('/'));
            let mut cache = cache.write().unwrap_or_else(PoisonError::into_inner);
            cache.entry(path.into()).or_insert(result).clone()
        });
        (result, CONSTANT_STAMP)
    }
}

impl View for MemoizedView {
    fn read(&self, path: &str) -> (Entry, Stamp) {
        self.get_or_load(&self.entries, path, |path| self.base.read(path))
    }

    fn list(&self, directory: &str) -> (Listing, Stamp) {
        self.get_or_load(&self.listings, directory, |directory| self.base.list(directory))
    }

    fn probe(&self, path: &str) -> (Option<Kind>, Stamp) {
        self.get_or_load(&self.kinds, path, |path| self.base.probe(path))
    }
}
