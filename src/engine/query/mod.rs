//! The commands that only read. Each answers from one [`super::ReadTransaction`].

pub(crate) mod base;
pub(crate) mod cards;
pub(crate) mod explain;
pub(crate) mod files;
pub(crate) mod grid;
pub(crate) mod lint;
pub(crate) mod log;
mod name_mismatch;
pub(crate) mod next;
pub(crate) mod reports;
pub(crate) mod settings;
pub(crate) mod state_diff;
pub(crate) mod status;
pub(crate) mod usage;
pub(crate) mod verification;
pub(crate) mod versions;
