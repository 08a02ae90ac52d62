//! Helpers for parallel work.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Scripts recurse on the thread's stack, up to their own limits.
pub(crate) const STACK_BYTES: usize = 64 << 20;

/// A slow item holds up only the rest of its batch.
const MAX_BATCH_ITEMS: usize = 32;

fn get_pool() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    POOL.get_or_init(|| ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().ok()).as_ref()
}

/// Runs `background` on the pool while this thread runs `work`. Without a pool, only `work` runs.
pub(crate) fn run_beside<T: Send, U>(
    background: impl FnOnce() -> T + Send,
    work: impl FnOnce() -> U,
) -> (Option<T>, U) {
    let Some(pool) = get_pool() else { return (None, work()) };
    let mut result = None;
    let work_result = pool.in_place_scope(|scope| {
        scope.spawn(|_| result = Some(background()));
        work()
    });
    (result, work_result)
}

/// Maps `items` in order. Starts no thread for fewer than `min_parallel_items`.
pub(crate) fn map<T: Sync, U: Send>(
    items: &[T],
    min_parallel_items: usize,
    map_item: impl Fn(&T) -> U + Sync + Send,
) -> Vec<U> {
    match (items.len() >= min_parallel_items).then(get_pool).flatten() {
        Some(pool) => {
            pool.install(|| items.par_iter().with_max_len(MAX_BATCH_ITEMS).map(map_item).collect())
        }
        None => items.iter().map(map_item).collect(),
    }
}

/// Locks `mutex`, also if a thread panicked while holding it.
pub(crate) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Slot<Value> = Arc<OnceLock<Value>>;

/// Holds one computed value for each key, for the version that was last asked for.
pub(crate) struct VersionCache<Key, Version, Value>(Mutex<HashMap<Key, (Version, Slot<Value>)>>);

impl<Key, Version, Value> Default for VersionCache<Key, Version, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Hash + Eq, Version: Copy + Eq, Value: Clone> VersionCache<Key, Version, Value> {
    pub(crate) fn get_or_compute(
        &self,
        key: Key,
        version: Version,
        compute: impl FnOnce() -> Value,
    ) -> Value {
        let slot = {
            let mut slots = lock_mutex(&self.0);
            let entry = slots.entry(key).or_insert_with(|| (version, Arc::default()));
            if entry.0 != version {
                *entry = (version, Arc::default());
            }
            entry.1.clone()
        };
        slot.get_or_init(compute).clone()
    }
}
