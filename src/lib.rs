//! Gatefold reads a rule set and a project directory, and answers: what is the next legal task, and why?
//! It then holds the worker to that task's contract, and lets only checked work become fact.
//!
//! [`Project`] is the entry point; its result types are in [`engine`].
//!
//! ```
//! use gatefold::engine::{NextQuery, Options, Rules};
//!
//! let project = gatefold::Project::open(&Options {
//!     project: Some("samples/triadic".into()),
//!     rules: Rules::Pack("triadic".into()),
//!     ..Options::default()
//! })?;
//! let next = project.next(&NextQuery::default())?;
//! assert_eq!(next.task.map(|task| task.route).as_deref(), Some("session"));
//! # Ok::<(), gatefold::Error>(())
//! ```

#![warn(unreachable_pub)]

mod board;
pub mod cli;
mod derive;
pub mod diagnostic;
pub mod engine;
#[cfg(test)]
mod fuzz_tests;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hooks;
mod ledger;
mod lsp;
mod mcp;
mod parallel;
pub mod plan;
mod process;
mod rules;
pub mod runner;
mod scheduler;
mod script;
mod signing;
mod state;
mod store;
#[cfg(test)]
mod test_support;
mod text;
mod tools;
mod transition;
pub mod verify;
mod vfs;
mod workspace;

pub use diagnostic::{Error, Finding, Result};
pub use engine::{Actor, Project};
pub use script::Metered;
