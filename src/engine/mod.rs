//! The library's entry point: [`Project`], and the answers that every front end renders.

pub(crate) mod command;
pub(crate) mod execution;
mod facade;
pub(crate) mod gate_commands;
mod loaded_rules;
mod options;
mod project;
pub(crate) mod query;
mod read_transaction;
mod transaction;

pub use command::advance::Advanced;
pub use command::amend::{Amended, Occurrence, Replaced};
pub use command::claim::{Cancelled, Issued};
pub use command::complete::Submitted;
pub use command::decide::Answer;
pub use command::init::{Initialized, init};
pub use command::proceed::Proceeded;
pub use command::restore::Restored;
pub use command::subject::Repaired;
pub(crate) use loaded_rules::LoadedRules;
pub use options::{Options, Rules};
pub use project::Project;
pub(crate) use project::{LazyProject, RulePin};
pub use query::cards::{Card, CardOption, Proposal};
pub use query::explain::{ArtifactReport, Explanation, GateReport, ReadValue};
pub use query::grid::{Grid, PhaseOutline, RouteGrid};
pub use query::lint::LintReport;
pub use query::log::{Log, LogEntry};
pub use query::next::{HeldTask, Next, NextQuery, OverallState};
pub use query::reports::{RenderedReport, ReportSummary};
pub use query::settings::SettingsReport;
pub use query::status::{PhaseStatus, Status, SubjectStatus};
pub use query::usage::{UsageEstimate, UsageReport, UsageSum};
pub use query::verification::{Base, Verification};
pub(crate) use read_transaction::ReadTransaction;
pub use transaction::Done;
pub(crate) use transaction::{Transaction, WriteLock};

pub use crate::derive::{GateOutcome, Risk, State};
pub use crate::rules::{CheckReport, TaskId, TaskKind};
pub use crate::state::Task;
pub use crate::store::{LeaseStage, SnapshotReason, Usage, Version};
pub use crate::transition::{Actor, FileChange};
pub use crate::vfs::ProjectPath;
pub use crate::workspace::{
    FileEdit, Opened, Package, PackageChanges, PackageGate, PackageOutput, PackageSendBack,
    PackageSource,
};

/// Set to the task's id for an agent that `run` starts. Such a process is never a person.
pub(crate) const TASK_VARIABLE: &str = "GATEFOLD_TASK";
/// Set to the path of the run's record for an agent that `run` starts.
pub(crate) const RUN_VARIABLE: &str = "GATEFOLD_RUN";
