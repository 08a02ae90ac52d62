//! What each attempt of an agent consumed, in an append-only log.

use std::io::Write;
use std::ops::{Add, AddAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LOCAL_DIRECTORY, Store, get_local_path};
use crate::diagnostic::{IoContext, Result};
use crate::vfs::View;

const FILE: &str = "usage.jsonl";

/// The sum over some attempts. A figure is `null` if none of them reported it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Includes the cached tokens.
    pub input_tokens: Option<u64>,
    pub cached_input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// In the currency of `price`. Programs report US dollars.
    pub cost: Option<f64>,
    /// How many attempts the token counts omit.
    pub attempts_without_tokens: u64,
    /// How many attempts `cost` omits.
    pub attempts_without_cost: u64,
}

impl Usage {
    pub fn count_tokens(&self) -> Option<u64> {
        add_known(self.input_tokens, self.output_tokens, u64::saturating_add)
    }

    /// Returns what was added since `earlier`.
    pub(crate) fn subtract(&self, earlier: &Self) -> Self {
        let subtract = |get: fn(&Self) -> Option<u64>| get(self)?.checked_sub(get(earlier)?);
        Self {
            input_tokens: subtract(|usage| usage.input_tokens),
            cached_input_tokens: subtract(|usage| usage.cached_input_tokens),
            output_tokens: subtract(|usage| usage.output_tokens),
            cost: self.cost.zip(earlier.cost).map(|(total, earlier)| total - earlier),
            ..Self::default()
        }
    }
}

fn add_known<T: Copy>(left: Option<T>, right: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    left.into_iter().chain(right).reduce(add)
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let add_tokens = |left, right| add_known(left, right, u64::saturating_add);
        *self = Self {
            input_tokens: add_tokens(self.input_tokens, other.input_tokens),
            cached_input_tokens: add_tokens(self.cached_input_tokens, other.cached_input_tokens),
            output_tokens: add_tokens(self.output_tokens, other.output_tokens),
            cost: add_known(self.cost, other.cost, f64::add),
            attempts_without_tokens: self.attempts_without_tokens + other.attempts_without_tokens,
            attempts_without_cost: self.attempts_without_cost + other.attempts_without_cost,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UsageEntry {
    pub at: String,
    pub task: String,
    pub agent: String,
    pub seconds: f64,
    pub usage: Usage,
}

impl Store {
    pub(crate) fn append_usage(&self, entry: &UsageEntry) -> Result<()> {
        // The leading line end separates this entry from one that a crash left incomplete.
        let line = format!("\n{}", serde_json::to_string(entry).with_io_context("encode", FILE)?);
        let mut file = self.create_directory(LOCAL_DIRECTORY.into())?.open_for_append(FILE)?;
        file.write_all(line.as_bytes()).with_io_context("write", get_local_path(FILE))
    }

    /// Skips an entry that a crash left incomplete.
    pub(crate) fn list_usage(&self) -> Result<Vec<UsageEntry>> {
        let path = get_local_path(FILE);
        let bytes = self.disk.try_read(&path).with_io_context("read", path)?.unwrap_or_default();
        Ok(bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }
}
