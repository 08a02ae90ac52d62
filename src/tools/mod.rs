//! Commands for the authors of rule sets.

pub(crate) mod diff;
pub(crate) mod eval;
pub(crate) mod graph;
pub(crate) mod scaffold;
pub(crate) mod simulate;
pub(crate) mod test;
pub(crate) mod upgrade;
