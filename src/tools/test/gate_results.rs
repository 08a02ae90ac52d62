//! What each gate gives while the sample projects are simulated.

use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

use super::harness::{Harness, SAMPLE};
use super::scenario::ScenarioSetup;
use crate::derive::{GateObservation, GateObserver, GateOutcome};
use crate::diagnostic::{Error, Finding, Result, Span};
use crate::parallel::lock_mutex;
use crate::rules::{Gate, RuleDirectory, Spanned};
use crate::tools::simulate::fixtures::PLAY_FILE;
use crate::vfs::{Kind, View, join, parent};

#[derive(Default)]
pub(crate) struct SampleResults {
    /// A gate of a group or an overlay is listed once for all its phases.
    pub gates: Vec<SampleGate>,
    /// Why the simulation did not go further.
    pub stops: Vec<Finding>,
}

pub(crate) struct SampleGate {
    /// Of its code.
    pub span: Span,
    pub has_command: bool,
    /// By the id of the task.
    pub tasks: IndexMap<String, TaskResult>,
}

pub(crate) struct TaskResult {
    /// That of the last evaluation.
    pub outcome: GateOutcome,
    /// The findings of the last evaluation that did not pass.
    pub findings: Vec<Finding>,
}

/// The path, the line and the code of a gate.
type GateKey = (String, usize, String);

fn identify_gate(gate: &Gate) -> GateKey {
    (gate.span.source.path.clone(), gate.span.line(), gate.code.clone())
}

/// The results of each gate, by the id of the task.
type Observations = IndexMap<GateKey, IndexMap<String, TaskResult>>;

fn create_observer(observations: Arc<Mutex<Observations>>) -> GateObserver {
    Arc::new(move |context, phase, gate, GateObservation { outcome, findings }| {
        let mut observations = lock_mutex(&observations);
        let result =
            observations.entry(identify_gate(gate)).or_default().entry(context.task_id(phase));
        let result = result.or_insert(TaskResult { outcome, findings: Vec::new() });
        result.outcome = outcome;
        if outcome != GateOutcome::Passed {
            result.findings = findings.to_vec();
        }
    })
}

/// Returns no gates if the rules are invalid or have no sample, and `None` once `is_cancelled`.
pub(crate) fn evaluate_gates_on_samples(
    directory: &RuleDirectory,
    is_cancelled: impl Fn() -> bool,
) -> Option<SampleResults> {
    let observations = Arc::new(Mutex::default());
    let Ok(harness) = Harness::new(directory.clone(), &[], create_observer(observations.clone()))
    else {
        return Some(SampleResults::default());
    };
    let (samples, mut gates, mut stops) =
        (list_samples(&*harness.tests), IndexMap::new(), Vec::new());
    let phases = harness.rules.routes.iter().flat_map(|route| &route.phases);
    for gate in phases.flat_map(|phase| &phase.gates).filter(|_| !samples.is_empty()) {
        let (span, has_command) = (gate.span.clone(), gate.command.is_some());
        gates.insert(identify_gate(gate), SampleGate { span, has_command, tasks: IndexMap::new() });
    }
    for sample in &samples {
        stops.extend(
            simulate_sample(&harness, sample, &is_cancelled).unwrap_or_else(Error::into_findings),
        );
        let suffix = if samples.len() > 1 { format!(" in {sample}") } else { String::new() };
        for (key, tasks) in lock_mutex(&observations).drain(..) {
            let tasks = tasks.into_iter().map(|(task, result)| (task + suffix.as_str(), result));
            gates.entry(key).and_modify(|gate| gate.tasks.extend(tasks));
        }
    }
    (!is_cancelled()).then(|| SampleResults { gates: gates.into_values().collect(), stops })
}

/// Another directory in `tests/` may hold only files that scenarios copy.
fn list_samples(tests: &dyn View) -> Vec<String> {
    let children = tests.list("").0.into_iter().flatten();
    let names = children.filter(|child| child.kind == Kind::Directory).map(|child| child.name);
    let mut names = Vec::from_iter(
        names.filter(|name| name == SAMPLE || tests.exists(&join(name, parent(PLAY_FILE)))),
    );
    names.sort();
    names
}

/// Returns the findings of the tasks that the simulation could not complete.
fn simulate_sample(
    harness: &Harness,
    name: &str,
    is_cancelled: impl Fn() -> bool,
) -> Result<Vec<Finding>> {
    let sample = Some(Spanned { value: name.into(), span: Span::default() });
    let mut simulator =
        harness.create_simulator(&ScenarioSetup { sample, ..ScenarioSetup::default() })?;
    while !is_cancelled() && simulator.get_state()?.due.is_some() {
        simulator.step()?;
    }
    let stops = simulator.list_stops()?.into_iter();
    Ok(stops
        .filter_map(|stop| Some(stop.findings.into_iter().next()?.with_task(stop.task)))
        .collect())
}
