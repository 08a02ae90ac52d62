//! Simulates a project in memory.

pub(crate) mod fixtures;
mod save;
pub(crate) mod simulator;
mod step;

use std::path::{Path, PathBuf};

use fixtures::Fixtures;
use schemars::JsonSchema;
use serde::Serialize;
use simulator::{Goal, Simulator};
pub(crate) use step::{SimulationStop, Turn, TurnOutcome};

use crate::diagnostic::{Finding, Result, code};
use crate::engine::{NextQuery, Options, OverallState, Project, Task};
use crate::vfs::{Tree, View, join};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Simulation {
    /// The project's state at the end, as in `next`.
    pub state: OverallState,
    /// The ids of the tasks done, in order.
    pub steps: Vec<String>,
    /// Every turn, refusals too.
    pub turns: Vec<Turn>,
    /// The next task at the end.
    pub task: Option<Task>,
    pub stops: Vec<SimulationStop>,
    /// What is blocked at the end, and the fixtures that match no task.
    pub findings: Vec<Finding>,
    /// Where the resulting project was saved.
    pub out: Option<PathBuf>,
}

/// `until` is a task to stop before. `out` is a new or empty directory for the resulting project.
pub(crate) fn run_simulation(
    options: &Options,
    until: Option<&str>,
    out: Option<&Path>,
) -> Result<Simulation> {
    out.map(save::require_empty).transpose()?;
    let project = Project::open_in_memory(options)?;
    let fixtures = project.read(|transaction| Fixtures::read(&transaction.deriver))?;
    let goal = match until.map(Goal::split_attempt) {
        Some((id, time)) => {
            Goal::Until(project.read(|transaction| transaction.deriver.rules.parse_task(id))?, time)
        }
        None => Goal::End,
    };
    let mut simulator = Simulator::new(project, fixtures);
    let reached = simulator.run(&goal)?;
    let next = simulator.project.next(&NextQuery::default())?;
    let mut findings = next.findings;
    findings.extend(until.filter(|_| !reached).map(|task| {
        let fix = "check its name, and supply what the tasks before it need";
        Finding::new(
            code::NO_TASK,
            format!("the simulation ended before reaching the `--until` task `{task}`"),
            fix,
        )
    }));
    findings.extend(simulator.fixtures.unused.iter().cloned());
    let done = simulator.turns.iter().filter(|turn| turn.outcome != TurnOutcome::Refused);
    Ok(Simulation {
        state: next.state,
        steps: done.map(|turn| turn.task.clone()).collect(),
        turns: simulator.turns.iter().map(|turn| Turn::clone(turn)).collect(),
        task: next.task,
        stops: simulator.list_stops()?,
        findings,
        out: out.map(|directory| save::save_project(&simulator.project, directory)).transpose()?,
    })
}

/// Returns every file by its path relative to `directory`, except `.git` and `excluded`. It ignores
/// `.gitignore`.
fn list_files(view: &dyn View, directory: &str, excluded: &[&str]) -> Result<Vec<String>> {
    let is_excluded = |path: &str, name: &str| {
        name == ".git" || excluded.contains(&join(directory, path).as_str())
    };
    Ok(Tree::list(view, directory, is_excluded).into_paths()?)
}
