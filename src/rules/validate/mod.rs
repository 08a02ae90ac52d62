//! Checks that make a rule set invalid when they fail.

mod bypass;
mod lock_diff;
pub(crate) mod locks;
pub(super) mod renames;
pub(crate) mod scopes;
pub(crate) mod scripts;
pub(crate) mod source_locks;
pub(crate) mod structure;
