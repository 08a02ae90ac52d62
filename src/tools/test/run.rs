//! One scenario, step by step, up to its first failure.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::expect::{Comparison, Mismatch};
use super::harness::Harness;
use super::names::NameResolver;
use super::request::{StepResponse, perform_step};
use super::scenario::{Scenario, Step};
use crate::derive::Deriver;
use crate::diagnostic::{Finding, Result};
use crate::engine::query::explain::report_gates;
use crate::engine::{GateOutcome, GateReport, NextQuery};
use crate::rules::Spanned;
use crate::rules::syntax::raw::SpannedString;
use crate::script::{PrintedLine, capture_prints};
use crate::tools::simulate::simulator::{Goal, Simulator};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct ScenarioFailure {
    pub file: String,
    pub line: usize,
    pub name: String,
    /// From 1, which is the scenario itself.
    pub step: usize,
    /// Empty where the step could not be carried out; then the findings say why.
    pub mismatches: Vec<Mismatch>,
    pub findings: Vec<Finding>,
    /// The gates concerned, with the values that they saw.
    pub gates: Vec<GateReport>,
    /// What a unit test, or the action of a step, showed with `print` and `debug`.
    pub printed: Vec<PrintedLine>,
}

pub(crate) fn run_scenario(scenario: &Scenario, harness: &Harness) -> Option<ScenarioFailure> {
    let mut simulator = None;
    scenario.steps.iter().zip(1..).find_map(|(step, number)| {
        let failure =
            run_step(scenario, step, harness, &mut simulator).unwrap_or_else(|error| {
                Some(ScenarioFailure {
                    findings: error.into_findings(),
                    ..ScenarioFailure::default()
                })
            })?;
        let (file, name) = (scenario.span.source.path.clone(), scenario.name.clone());
        Some(ScenarioFailure { file, line: step.span.line(), name, step: number, ..failure })
    })
}

fn run_step(
    scenario: &Scenario,
    step: &Spanned<Step>,
    harness: &Harness,
    current: &mut Option<Simulator>,
) -> Result<Option<ScenarioFailure>> {
    let names = NameResolver::new(harness.rules.clone(), step.subject.as_ref())?;
    let goal = get_goal(step, &names)?;
    let (simulator, reached) = match current.take() {
        None => harness.get_timeline(&scenario.start)?.seek(goal.as_ref())?,
        Some(mut simulator) => {
            if !step.settings.is_empty() {
                let (view, config) =
                    (simulator.project.view()?, simulator.project.load_rules()?.config.clone());
                simulator.project = harness.create_project(view, config, &step.settings)?;
            }
            simulator.reset_history();
            let reached = goal.as_ref().map_or(Ok(true), |goal| simulator.run(goal))?;
            (simulator, reached)
        }
    };
    let simulator = current.insert(simulator);
    if let Some((key, text)) = get_goal_key(step).filter(|_| !reached) {
        return report_unreached(simulator, key, text).map(Some);
    }
    let (response, mut printed) =
        capture_prints(|| perform_step(simulator, step, &names, &*harness.tests));
    let response = response?;
    let comparison = Comparison::new(step, &response, &simulator.project, &names)?;
    if comparison.mismatches.is_empty() {
        return Ok(None);
    }
    let gates = report_related_gates(simulator, step, &response, &comparison, &names)?;
    let Comparison { mismatches, mut findings, .. } = comparison;
    if step.play {
        findings.extend(list_stop_findings(simulator)?);
    }
    // A request evaluates a gate several times, and the gates' reports have their own lines.
    let mut shown = HashSet::<_>::from_iter(gates.iter().flat_map(|gate| gate.printed.clone()));
    printed.retain(|line| shown.insert(line.clone()));
    Ok(Some(ScenarioFailure { mismatches, findings, gates, printed, ..ScenarioFailure::default() }))
}

fn get_goal_key(step: &Step) -> Option<(&'static str, &SpannedString)> {
    let keys = [("until", &step.until), ("try", &step.attempt), ("through", &step.through)];
    keys.into_iter().find_map(|(key, text)| Some((key, text.as_ref()?)))
}

fn get_goal(step: &Step, names: &NameResolver) -> Result<Option<Goal>> {
    let Some((_, text)) = get_goal_key(step) else { return Ok(step.play.then_some(Goal::End)) };
    let (name, time) = Goal::split_attempt(text);
    let goal = if step.through.is_some() { Goal::Through } else { Goal::Until };
    Ok(Some(goal(names.resolve_task(name, &text.span)?, time)))
}

fn list_stop_findings(simulator: &Simulator) -> Result<impl Iterator<Item = Finding> + use<>> {
    Ok(simulator.list_stops()?.into_iter().flat_map(|stop| {
        stop.findings.into_iter().map(move |finding| finding.with_task(&stop.task))
    }))
}

fn report_unreached(
    simulator: &Simulator,
    key: &str,
    text: &SpannedString,
) -> Result<ScenarioFailure> {
    let next = simulator.project.next(&NextQuery::default())?;
    let actual = match next.task {
        Some(task) => format!("it stops at {}", task.id),
        None if next.findings.iter().any(Finding::is_error) => "it is blocked".into(),
        None => "it ends before that".into(),
    };
    let expected = format!("the simulation reaches {}", text.value);
    Ok(ScenarioFailure {
        mismatches: vec![Mismatch { key: key.into(), line: text.span.line(), expected, actual }],
        findings: list_stop_findings(simulator)?.chain(next.findings).collect(),
        ..ScenarioFailure::default()
    })
}

/// The gates that the step names, and those that fail in the tasks that it is about.
fn report_related_gates(
    simulator: &Simulator,
    step: &Step,
    response: &StepResponse,
    comparison: &Comparison,
    names: &NameResolver,
) -> Result<Vec<GateReport>> {
    let lists = [&step.refused, &step.findings, &step.absent];
    let named: Vec<&String> = lists.into_iter().flatten().flat_map(|list| list.iter()).collect();
    let (rules, view) = (&*simulator.project.rules(), simulator.project.view()?);
    let mut tasks: Vec<_> =
        response.task.iter().chain(&comparison.related_tasks).cloned().collect();
    for subject in names.subject.iter().filter(|_| response.task.is_none()) {
        let phases = rules.routes[subject.route].phases.iter_enumerated();
        let naming =
            phases.filter(|(_, phase)| phase.gates.iter().any(|g| named.contains(&&g.code)));
        tasks.extend(
            naming.map(|(phase, _)| crate::derive::TaskId { subject: subject.clone(), phase }),
        );
    }
    let mut reports: Vec<GateReport> = Vec::new();
    for task in &tasks {
        let submitted_view =
            response.submitted_view.clone().filter(|_| response.task.as_ref() == Some(task));
        let deriver = Deriver::new(rules, submitted_view.unwrap_or(view.clone()), None);
        for report in report_gates(&deriver.create_context(&task.subject), task.phase, false) {
            let matters = named.contains(&&report.code)
                || matches!(report.outcome, GateOutcome::Failed | GateOutcome::Erred)
                || (named.is_empty() && !response.refused && report.outcome != GateOutcome::NotRun);
            let is_new = reports.iter().all(|r| (&r.code, r.line) != (&report.code, report.line));
            reports.extend((matters && is_new).then_some(report));
        }
    }
    Ok(reports)
}
