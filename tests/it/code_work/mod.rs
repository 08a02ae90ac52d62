//! The mechanisms for work on source code, each with a small route of its own.

mod changes;
mod children;
mod commands;
mod merges;
mod reports;
