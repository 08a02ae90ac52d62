//! What a simulation reports for each task.

use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostic::Finding;
use crate::engine::TaskKind;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Turn {
    pub task: String,
    pub kind: TaskKind,
    pub outcome: TurnOutcome,
    pub option: Option<String>,
    pub sent_back: Vec<String>,
    /// Why it was refused, or why it sent work back.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TurnOutcome {
    Done,
    Skipped,
    Refused,
}

/// A legal task that the simulation could not complete.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct SimulationStop {
    pub task: String,
    pub findings: Vec<Finding>,
}
