//! A run's progress events and its final report.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::scope::RunScope;
use crate::derive::{State, requires_person};
use crate::diagnostic::{Finding, Result};
use crate::engine::query::next::{describe_task, find_next};
use crate::engine::{
    HeldTask, NextQuery, OverallState, Project, ReadTransaction, Task, TaskKind, Usage,
};
use crate::state::Cell;

/// How many of a person's tasks a report describes.
const MAX_DESCRIBED_TASKS: usize = 50;

pub enum Progress<'a> {
    Warning(&'a Finding),
    Started {
        task: &'a str,
        agent: &'a str,
        attempt: u32,
    },
    /// The agent will try again.
    Refused {
        task: &'a str,
        findings: &'a [Finding],
    },
    Completed(&'a TaskReport),
    GivenUp(&'a TaskReport),
    /// The agent's provider refused it. `until` is a local time.
    Paused {
        agent: &'a str,
        until: &'a str,
        reason: &'a str,
    },
    /// `remaining` counts the unfinished tasks of the run, for agents or not.
    Status {
        completed: usize,
        remaining: usize,
        usage: Usage,
    },
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunState {
    #[default]
    Done,
    /// Only a person can continue.
    Person,
    /// What is left is held by others, or waits for work outside this run.
    Waiting,
    /// The limit on tasks, tokens or cost was reached.
    Capped,
    Blocked,
    GaveUp,
    Interrupted,
}

impl RunState {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Blocked | Self::GaveUp | Self::Interrupted)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TaskReport {
    pub id: String,
    pub kind: TaskKind,
    /// How often an agent was started for it.
    pub attempts: u32,
    pub seconds: f64,
    /// The record of the last attempt.
    pub run: Option<String>,
    pub sent_back: Vec<String>,
    /// Why it was given up.
    pub findings: Vec<Finding>,
}

impl TaskReport {
    pub(super) fn new(id: &str, kind: TaskKind) -> Self {
        Self {
            id: id.into(),
            kind,
            attempts: 0,
            seconds: 0.0,
            run: None,
            sent_back: Vec::new(),
            findings: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct RunReport {
    pub state: RunState,
    pub seconds: f64,
    /// How often an agent was started.
    pub attempts: u32,
    pub usage: Usage,
    pub completed: Vec<TaskReport>,
    pub given_up: Vec<TaskReport>,
    /// The first of the tasks that await a person, and how many there are.
    pub for_person: Vec<Task>,
    pub person_count: usize,
    pub held: Vec<HeldTask>,
    /// A shard's tasks that write what other shards would write too.
    pub after_merge: Vec<String>,
    /// Warnings, why tasks were given up, and what is blocked.
    pub findings: Vec<Finding>,
}

/// What is left of a run's tasks.
struct RunSummary {
    /// The first of the legal tasks that only a person may do.
    for_person: Vec<Task>,
    person_count: usize,
    blocked: Vec<Finding>,
    held: Vec<HeldTask>,
    finished: bool,
}

fn summarize_remaining(transaction: &ReadTransaction, scope: &RunScope) -> Result<RunSummary> {
    let (state, next) = (transaction.get_state(), find_next(transaction, &NextQuery::default())?);
    let is_in_scope =
        |name: &str| state.find_cell_by_name(name).is_some_and(|cell| scope.contains(&state, cell));
    let finished = scope.list_unfinished(&state).next().is_none();
    let needs_person = |&cell: &Cell| {
        scope.contains(&state, cell)
            && requires_person(state.get_phase(cell), state.get_state(cell))
    };
    let for_person: Vec<_> = state.list_ready().filter(needs_person).collect();
    let mut blocked = state.list_problems(|phase| phase.state == State::Blocked, None);
    blocked.retain(|finding| finding.task.as_deref().is_none_or(is_in_scope));
    if blocked.is_empty() && !finished && next.state == OverallState::Blocked {
        blocked = next.findings;
    }
    Ok(RunSummary {
        person_count: for_person.len(),
        for_person: for_person
            .iter()
            .take(MAX_DESCRIBED_TASKS)
            .map(|&cell| describe_task(transaction, cell, None))
            .collect(),
        blocked,
        held: next.held.into_iter().filter(|held| is_in_scope(&held.task)).collect(),
        finished,
    })
}

impl RunReport {
    pub(super) fn finalize(
        &mut self,
        project: &Project,
        scope: &RunScope,
        is_capped: bool,
        elapsed: Duration,
    ) -> Result<()> {
        let summary = project.read(|transaction| summarize_remaining(transaction, scope))?;
        self.state = match () {
            () if crate::process::is_interrupted() && !summary.finished => RunState::Interrupted,
            () if !self.given_up.is_empty() => RunState::GaveUp,
            () if !summary.blocked.is_empty() || self.findings.iter().any(Finding::is_error) => {
                RunState::Blocked
            }
            () if summary.finished => RunState::Done,
            () if is_capped => RunState::Capped,
            () if summary.person_count > 0 => RunState::Person,
            () => RunState::Waiting,
        };
        for task in &self.given_up {
            self.findings
                .extend(task.findings.iter().map(|finding| finding.clone().with_task(&task.id)));
        }
        self.findings.extend(summary.blocked);
        (self.for_person, self.person_count) = (summary.for_person, summary.person_count);
        (self.held, self.seconds) = (summary.held, elapsed.as_secs_f64());
        Ok(())
    }
}
