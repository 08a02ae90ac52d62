//! What other rules would change in the current project.

mod renames;
mod rules;

pub(crate) use rules::{ChangeKind, RuleChange};
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostic::{Error, Finding, Result};
use crate::engine::query::state_diff::{
    StateChange, TaskStatuses, diff_states, list_task_statuses,
};
use crate::engine::{NextQuery, Options, Project, Rules, State};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ProjectDiff {
    pub changes: Vec<StateChange>,
    /// The reviews and decisions that are done now.
    pub approvals: Vec<Approval>,
    pub rules: Vec<RuleChange>,
    /// The next task now, and under the other rules.
    pub next_from: Option<String>,
    pub next_to: Option<String>,
    /// What would keep whole routes from being listed.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Approval {
    pub task: String,
    pub fate: ApprovalOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ApprovalOutcome {
    Survives,
    /// It waits for earlier work, and holds again if that leaves its inputs as they are.
    Suspended,
    Lost,
    /// The other rules do not ask for it.
    Dropped,
}

pub(crate) fn diff_project(options: &Options) -> Result<ProjectDiff> {
    if !options.is_dry_run() {
        let fix = "name the other rules with `--rules DIR`, `--pack NAME` or `--set KEY=VALUE`";
        return Err(Error::usage("there is nothing to compare with", fix));
    }
    let own = Options { project: options.project.clone(), rules: Rules::Own, set: Vec::new() };
    if own.root().is_err() {
        let message = format!("`{}` has no rules of its own to compare", options.root()?.display());
        return Err(Error::usage(
            message,
            "see its state under other rules with `gatefold status`",
        ));
    }
    compare_projects(&Project::open_in_memory(&own)?, &Project::open_in_memory(options)?)
}

/// The two have the same files, under different rules.
pub(crate) fn compare_projects(old: &Project, new: &Project) -> Result<ProjectDiff> {
    let (new_rules, after) = (new.rules(), list_task_statuses(new)?);
    let before = TaskStatuses::from_iter(
        list_task_statuses(old)?
            .into_iter()
            .map(|(task, status)| (renames::translate_task_id(&new_rules, &task), status)),
    );
    let approval = |task: &String| Approval {
        task: task.clone(),
        fate: match after.get(task).map(|status| status.state) {
            Some(State::Done) => ApprovalOutcome::Survives,
            Some(State::Waiting) => ApprovalOutcome::Suspended,
            Some(State::Skipped) | None => ApprovalOutcome::Dropped,
            Some(_) => ApprovalOutcome::Lost,
        },
    };
    let next = |project: &Project| {
        project.next(&NextQuery::default()).map(|item| item.task.map(|task| task.id))
    };
    Ok(ProjectDiff {
        changes: diff_states(&before, &after),
        approvals: before
            .iter()
            .filter(|(_, item)| item.is_approval)
            .map(|(id, _)| approval(id))
            .collect(),
        rules: rules::diff_rules(&old.rules(), &new_rules),
        next_from: next(old)?,
        next_to: next(new)?,
        findings: new.read(|transaction| Ok(transaction.get_state().list_route_errors()))?,
    })
}
