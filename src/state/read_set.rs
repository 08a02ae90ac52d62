//! The paths that a derivation read, packed so that loading them takes two allocations.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::parallel;
use crate::vfs::{Observation, Stamp, View};

/// Below this, starting threads costs more than it saves.
pub(super) const MIN_PARALLEL_CHECKS: usize = 512;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ReadSet {
    paths: String,
    stamps: Vec<Stamp>,
}

impl ReadSet {
    pub(crate) fn new<'a>(observations: impl IntoIterator<Item = &'a Observation>) -> Self {
        let mut seen = Self::default();
        for Observation { path, stamp, .. } in observations {
            seen.paths.extend([path, "\0"]);
            seen.stamps.push(*stamp);
        }
        seen
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        memchr::memchr_iter(0, self.paths.as_bytes())
            .map(move |end| &self.paths[std::mem::replace(&mut start, end + 1)..end])
    }

    pub(crate) fn count_paths(&self) -> usize {
        self.stamps.len()
    }

    pub(crate) fn is_current(&self, view: &dyn View) -> bool {
        StampChecker::new(view, &[]).check_reads(self)
    }
}

/// Returns the hashes of the observations that occur in more than one of `read_sets`.
pub(crate) fn list_repeated_reads<'a>(read_sets: impl Iterator<Item = &'a ReadSet>) -> Vec<u64> {
    let observations = read_sets.flat_map(|reads| reads.paths().zip(&reads.stamps));
    let mut hashes = Vec::from_iter(observations.map(|(path, stamp)| stamp.hash_with_path(path)));
    hashes.sort_unstable();
    hashes.chunk_by(u64::eq).filter_map(|equal| equal.get(1).copied()).collect()
}

/// Checks read sets against one view. A path that many subjects read usually costs one `stat`.
pub(crate) struct StampChecker<'a> {
    view: &'a dyn View,
    /// For each repeated observation, whether it has been confirmed.
    confirmed: HashMap<u64, AtomicBool>,
}

impl<'a> StampChecker<'a> {
    /// A path that is not among the `repeated_reads` is checked each time.
    pub(crate) fn new(view: &'a dyn View, repeated_reads: &[u64]) -> Self {
        let confirmed = repeated_reads.iter().map(|&hash| (hash, false.into())).collect();
        Self { view, confirmed }
    }

    fn check_stamp(&self, path: &str, stamp: Stamp) -> bool {
        let flag = self.confirmed.get(&stamp.hash_with_path(path));
        if flag.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return true;
        }
        let is_current = stamp.is_current(self.view, path);
        flag.inspect(|flag| flag.store(is_current, Ordering::Relaxed));
        is_current
    }

    pub(crate) fn check_reads(&self, reads: &ReadSet) -> bool {
        let mut observations = reads.paths().zip(&reads.stamps);
        let holds = |(path, stamp): &(&str, &Stamp)| self.check_stamp(path, **stamp);
        if reads.stamps.len() < MIN_PARALLEL_CHECKS {
            return observations.all(|seen| holds(&seen));
        }
        !parallel::map(&observations.collect::<Vec<_>>(), MIN_PARALLEL_CHECKS, holds)
            .contains(&false)
    }
}
