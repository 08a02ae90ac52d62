//! A view that records each access, so that a cached result can be validated.

use std::sync::{Mutex, PoisonError};

use super::{Entry, Kind, Listing, Stamp, View};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Observation {
    pub path: String,
    pub stamp: Stamp,
    /// The path was a regular file.
    pub is_file: bool,
}

/// `V` is a reference or a shared pointer to the underlying view.
pub(crate) struct Recorder<V> {
    view: V,
    observations: Mutex<Vec<Observation>>,
}

impl<V> Recorder<V> {
    pub(crate) fn new(view: V) -> Self {
        Self { view, observations: Mutex::default() }
    }

    /// Removes and returns the observations, with no duplicates.
    pub(crate) fn take_observations(&self) -> Vec<Observation> {
        let mut observations =
            std::mem::take(&mut *self.observations.lock().unwrap_or_else(PoisonError::into_inner));
        observations.sort_by(|a, b| a.path.cmp(&b.path));
        observations.dedup();
        observations
    }

    pub(crate) fn extend(&self, observations: Vec<Observation>) {
        self.observations.lock().unwrap_or_else(PoisonError::into_inner).extend(observations);
    }

    fn record<T>(
        &self,
        path: &str,
        (value, stamp): (T, Stamp),
        is_file: fn(&T) -> bool,
    ) -> (T, Stamp) {
        let mut observations = self.observations.lock().unwrap_or_else(PoisonError::into_inner);
        observations.push(Observation { path: path.into(), stamp, is_file: is_file(&value) });
        (value, stamp)
    }
}

impl<V: std::ops::Deref<Target: View> + Send + Sync> View for Recorder<V> {
    fn read(&self, path: &str) -> (Entry, Stamp) {
        self.record(path, self.view.read(path), |entry| matches!(entry, Entry::File(_)))
    }

    fn list(&self, directory: &str) -> (Listing, Stamp) {
        self.record(directory, self.view.list(directory), |_| false)
    }

    fn probe(&self, path: &str) -> (Option<Kind>, Stamp) {
        self.record(path, self.view.probe(path), |kind| *kind == Some(Kind::File))
    }
}
