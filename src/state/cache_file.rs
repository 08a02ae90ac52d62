//! Persists the tables between processes. A missing, damaged or outdated file is ignored.
//!
//! The file is a sequence of frames, each with its length and checksum. The first has everything but
//! the rows. The others hold a few rows each, so that all cores decode them, with no copy of the
//! whole file in memory.

use std::fs::File;
use std::hash::Hash;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::tables::{SubjectRow, Tables};
use super::{Cell, ProjectState};
use crate::parallel::{self, lock_mutex};
use crate::rules::{RouteId, RuleSet};
use crate::store::Store;

const FILE: &str = "states";
const ROWS_PER_FRAME: usize = 32;
/// Below this frame count, starting threads costs more than it saves.
const MIN_PARALLEL_FRAMES: usize = 16;
/// A damaged length must not decide how much is allocated.
const MAX_RESERVED_BYTES: u64 = 1 << 20;
/// Below this size, starting a thread costs more than it saves.
const MIN_PRELOADED_BYTES: u64 = 128 << 10;

pub(crate) struct CacheFile<'a> {
    pub store: &'a Store,
    pub key: u128,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct CachedState {
    pub tables: Tables,
    /// The phases that wait for other subjects. `None` if the order also blocks a phase.
    pub waiting_cells: Option<Vec<Cell>>,
}

impl CachedState {
    /// For `tables` whose order among subjects is not computed yet.
    pub(super) fn unordered(tables: Tables) -> Self {
        Self { tables, waiting_cells: None }
    }
}

/// The decoded file, whichever key it was saved under.
pub(crate) struct CacheContent(u128, CachedState);

/// Each frame of rows, by its route and its offset from the end of the first frame.
type FrameIndex = Vec<(RouteId, u64)>;

fn encode_frame(value: &impl Serialize) -> Option<Vec<u8>> {
    let body = postcard::to_vec(value).ok()?;
    Some([&(body.len() as u64).to_le_bytes()[..], &xxh3_64(&body).to_le_bytes(), &body].concat())
}

/// Also returns the offset of the frame's end.
fn read_frame<T: DeserializeOwned>(file: &Mutex<File>, offset: u64) -> Option<(T, u64)> {
    let (mut file, mut header, mut body) = (lock_mutex(file), [[0; 8]; 2], Vec::new());
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.read_exact(header.as_flattened_mut()).ok()?;
    let [length, checksum] = header.map(u64::from_le_bytes);
    body.reserve_exact(length.min(MAX_RESERVED_BYTES) as usize);
    file.by_ref().take(length).read_to_end(&mut body).ok()?;
    drop(file);
    let value = (xxh3_64(&body) == checksum).then(|| postcard::from_bytes(&body).ok())??;
    Some((value, offset + (size_of_val(&header) + body.len()) as u64))
}

impl CacheContent {
    fn read(store: &Store) -> Option<Self> {
        let file = Mutex::new(store.open_cache(FILE)?);
        let ((key, mut state, index), start): ((_, CachedState, FrameIndex), _) =
            read_frame(&file, 0)?;
        let frames = parallel::map(&index, MIN_PARALLEL_FRAMES, |(_, offset)| {
            read_frame::<Vec<Arc<SubjectRow>>>(&file, start + offset)
        });
        for ((route, _), frame) in index.into_iter().zip(frames) {
            let table = Arc::get_mut(state.tables.routes.get_mut(route)?)?;
            table.rows.reserve_exact(table.subject_count.saturating_sub(table.rows.len()));
            table.rows.extend(frame?.0);
        }
        Some(Self(key, state))
    }

    /// Reads a large file on another thread while `work` runs.
    pub(crate) fn read_during<T>(store: &Store, work: impl FnOnce() -> T) -> (Option<Self>, T) {
        if store.get_cache_size(FILE) < MIN_PRELOADED_BYTES {
            return (None, work());
        }
        let (content, result) = parallel::run_beside(|| Self::read(store), work);
        (content.flatten(), result)
    }

    pub(super) fn into_state(self, key: u128) -> Option<CachedState> {
        (self.0 == key).then_some(self.1)
    }
}

impl CacheFile<'_> {
    /// The key differs with the rules, the project's path and the running executable.
    pub(crate) fn compute_key(rules: &RuleSet, root: &Path) -> u128 {
        let executable = std::env::current_exe().and_then(std::fs::metadata);
        let executable = executable.map(|file| (file.len(), file.modified().ok()));
        let mut hasher = Xxh3::new();
        (rules.fingerprint, root, env!("CARGO_PKG_VERSION"), executable.ok()).hash(&mut hasher);
        hasher.digest128()
    }

    pub(super) fn load(&self) -> Option<CachedState> {
        CacheContent::read(self.store)?.into_state(self.key)
    }

    pub(super) fn save(&self, state: &ProjectState) {
        self.encode_state(state).inspect(|bytes| self.store.write_cache(FILE, bytes));
    }

    fn encode_state(&self, state: &ProjectState) -> Option<Vec<u8>> {
        let chunks =
            Vec::from_iter(state.tables.routes.iter_enumerated().flat_map(|(route, table)| {
                table.rows.chunks(ROWS_PER_FRAME).map(move |rows| (route, rows))
            }));
        let frames = parallel::map(&chunks, MIN_PARALLEL_FRAMES, |(_, rows)| encode_frame(rows));
        let mut frames: Vec<_> = frames.into_iter().collect::<Option<_>>()?;
        let (mut index, mut offset) = (FrameIndex::new(), 0);
        for ((route, _), frame) in chunks.iter().zip(&frames) {
            index.push((*route, offset));
            offset += frame.len() as u64;
        }
        let cached =
            CachedState { tables: state.tables.clone(), waiting_cells: state.list_waiting_cells() };
        frames.insert(0, encode_frame(&(self.key, cached, index))?);
        Some(frames.concat())
    }
}
