//! Formats results for a terminal or a hook.

pub(crate) mod amend;
pub(crate) mod explain;
pub(crate) mod hook;
pub(crate) mod next;
pub(crate) mod sources;
pub(crate) mod status;
pub(crate) mod terminal;
pub(crate) mod usage;
