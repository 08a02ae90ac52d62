//! One module for each group of subcommands.

pub(crate) mod authoring;
pub(crate) mod board;
pub(crate) mod diff;
pub(crate) mod help;
pub(crate) mod hook;
pub(crate) mod plan;
pub(crate) mod read;
pub(crate) mod run;
pub(crate) mod setup;
pub(crate) mod simulate;
pub(crate) mod test;
pub(crate) mod upgrade;
pub(crate) mod verify;
pub(crate) mod write;
