//! One test binary, with a file for each feature.

// A helper that fails should end its test.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agents;
mod authoring;
mod board;
mod ci;
#[cfg(unix)]
mod code_work;
mod decisions;
mod export;
mod faults;
mod fixes;
mod formal;
mod git;
mod histories;
mod layers;
mod lifecycle;
mod limits;
mod lsp;
mod mechanisms;
mod novel;
mod openspec;
mod plans;
mod post;
#[cfg(unix)]
mod runner;
mod schemas;
mod sharing;
mod sources;
#[cfg(unix)]
mod spec_kit;
mod states;
mod stored;
mod support;
mod task_text;
mod testing;
mod triadic;
mod variants;
mod verification;
mod write_path;
