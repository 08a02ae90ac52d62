//! How the states of all tasks differ between two versions of a project.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::derive::State;
use crate::diagnostic::{Finding, Result};
use crate::engine::Project;
use crate::rules::TaskKind;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct StateChange {
    pub task: String,
    /// `null` for a task that this side does not have.
    pub from: Option<State>,
    pub to: Option<State>,
    /// The task's findings afterwards.
    pub findings: Vec<Finding>,
}

pub(crate) struct TaskStatus {
    pub state: State,
    findings: Vec<Finding>,
    pub is_approval: bool,
}

/// Every task by its id, in the order of work.
pub(crate) type TaskStatuses = IndexMap<String, TaskStatus>;

pub(crate) fn list_task_statuses(project: &Project) -> Result<TaskStatuses> {
    project.read(|transaction| {
        let (project, mut statuses) = (transaction.get_state(), TaskStatuses::new());
        let cells: Vec<_> = project.list_cells().collect();
        for row in cells.chunk_by(|a, b| (a.route, a.row) == (b.route, b.row)) {
            for (&cell, findings) in row.iter().zip(project.get_findings(row[0].route, row[0].row))
            {
                let (rules, state) = (project.get_phase(cell), project.get_state(cell).state);
                let is_approval = (rules.is_review() || rules.kind() == TaskKind::Decision)
                    && state == State::Done;
                statuses
                    .insert(project.format_task(cell), TaskStatus { state, findings, is_approval });
            }
        }
        Ok(statuses)
    })
}

pub(crate) fn diff_states(before: &TaskStatuses, after: &TaskStatuses) -> Vec<StateChange> {
    let removed = before.keys().filter(|task| !after.contains_key(*task));
    let change = |task: &String| StateChange {
        task: task.clone(),
        from: before.get(task).map(|status| status.state),
        to: after.get(task).map(|status| status.state),
        findings: after.get(task).map_or(Vec::new(), |status| status.findings.clone()),
    };
    after.keys().chain(removed).map(change).filter(|change| change.from != change.to).collect()
}
