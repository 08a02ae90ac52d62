//! The state of the whole project, kept up to date incrementally.
//!
//! Each subject is derived alone into a row, with the paths that it read. [`ProjectState`] applies
//! the order among subjects to the rows, and [`Database`] decides which rows to derive again.

mod cache_file;
mod conflicts;
mod database;
mod dependency_index;
mod forks;
mod formal_files;
mod lost_inputs;
mod ordering;
mod problems;
mod project_state;
mod read_set;
mod relatives;
mod scan;
mod selection;
mod tables;
mod task;
#[cfg(test)]
mod tests;
mod update;

pub(crate) use cache_file::{CacheContent, CacheFile};
pub(crate) use conflicts::report_case_collision;
pub(crate) use database::{Database, Freshness};
pub(crate) use dependency_index::list_affected_paths;
pub(crate) use project_state::{Cell, ProjectState};
pub(crate) use read_set::ReadSet;
pub(crate) use selection::report_empty_selection;
pub use task::Task;
