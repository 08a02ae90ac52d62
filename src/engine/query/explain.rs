//! Why a task has its state, and the steps that lead to it being done.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cards::build_card;
use super::next::{describe_task, list_held};
use crate::derive::{
    GateOutcome, GateResult, State, SubjectContext, check_outputs, evaluate_gates,
    find_broken_seals,
};
use crate::diagnostic::{Finding, Severity};
use crate::engine::{Card, ReadTransaction};
use crate::rules::{ArtifactId, Gate, Phase, PhaseId};
use crate::script::bindings::text::Text;
use crate::script::{self, Dynamic, PrintedLine, Runtime, Scope, Script};
use crate::state::{Cell, Task};
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub task: Task,
    pub sealed: bool,
    pub artifacts: Vec<ArtifactReport>,
    pub conditions: Vec<ReadValue>,
    pub gates: Vec<GateReport>,
    pub card: Option<Card>,
    /// The steps, in order. Only the first is certain, as each may change the next.
    pub way_forward: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ArtifactReport {
    pub name: String,
    /// `reads`, `hidden`, `context` or `writes`.
    pub role: String,
    pub path: String,
    /// How many of its files exist.
    pub files: usize,
    #[serde(skip)]
    has_hidden_file: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GateReport {
    pub code: String,
    pub outcome: GateOutcome,
    pub severity: Severity,
    pub about: Option<String>,
    pub check: String,
    pub back_to: Option<String>,
    /// Where the gate is declared.
    pub file: String,
    pub line: usize,
    /// No overlay may remove or replace it.
    pub locked: bool,
    pub values: Vec<ReadValue>,
    /// What its script showed with `print` and `debug`.
    #[serde(default)]
    pub printed: Vec<PrintedLine>,
    pub findings: Vec<Finding>,
}

/// An expression and its value.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReadValue {
    pub expression: String,
    pub value: String,
}

pub(crate) fn explain_task(
    transaction: &ReadTransaction,
    name: &str,
    worker: Option<&str>,
) -> Result<Explanation> {
    let (task, project) = (transaction.rules().parse_task(name)?, transaction.get_state());
    let Some(cell) = project
        .find_cell(&task)
        .filter(|cell| project.list_rows(cell.route).any(|row| row == cell.row))
    else {
        transaction.deriver.require_subject(&task.subject)?;
        return Err(Error::usage(format!("`{name}` is not a task"), "see `gatefold status`"));
    };
    let (context, phase) = (transaction.deriver.create_context(&task.subject), task.phase);
    let (rules, state) = (project.get_phase(cell), project.get_state(cell));
    let is_waiting = state.state == State::Waiting;
    Ok(Explanation {
        task: describe_task(transaction, cell, worker),
        sealed: context.history().find_active_seal(phase).is_some()
            && !find_broken_seals(&context).contains(&phase),
        artifacts: rules
            .artifacts()
            .map(|artifact| report_artifact(&context, rules, artifact))
            .collect(),
        conditions: if is_waiting { Vec::new() } else { report_conditions(&context, rules) },
        gates: report_gates(&context, phase, is_waiting),
        card: if state.state.is_legal() {
            build_card(transaction, &context, phase, state)?
        } else {
            None
        },
        way_forward: list_next_steps(transaction, cell, worker)?,
    })
}

fn report_artifact(context: &SubjectContext, phase: &Phase, id: ArtifactId) -> ArtifactReport {
    let artifact = &context.route.artifacts[id];
    let roles = [("writes", &phase.writes), ("hidden", &phase.hidden), ("reads", &phase.reads)];
    ArtifactReport {
        name: artifact.name.clone(),
        role: roles
            .iter()
            .find(|(_, ids)| ids.contains(&id))
            .map_or("context", |(role, _)| role)
            .into(),
        path: context
            .bind_globs(id)
            .map_or_else(|| artifact.pattern().to_string(), |glob| glob.pattern.to_string()),
        // The task's findings report a list that fails.
        has_hidden_file: context.has_hidden_file(id),
        files: context.get_files(id).map_or(0, |files| files.list_existing().count()),
    }
}

fn report_conditions(context: &SubjectContext, phase: &Phase) -> Vec<ReadValue> {
    let conditions = phase
        .when
        .iter()
        .map(|when| ("when", when))
        .chain(phase.skip.iter().map(|skip| ("skip", skip)));
    let evaluate = |(key, script): (&str, &Script)| ReadValue {
        expression: format!("{key} = {}", script.text.trim()),
        value: context
            .eval(script)
            .map_or_else(|error| error.message, |value| format_value(&value)),
    };
    conditions.map(evaluate).collect()
}

fn list_next_steps(
    transaction: &ReadTransaction,
    cell: Cell,
    worker: Option<&str>,
) -> Result<Vec<String>> {
    let state = transaction.get_state();
    if state.get_state(cell).state.is_finished() {
        return Ok(Vec::new());
    }
    let Some(root) = state.find_root_cause(cell) else {
        let cause = state.list_route_errors().into_iter().next();
        return Ok(vec![cause.unwrap_or_else(|| state.report_wait_cycle(cell)).fix]);
    };
    let first = describe_task(transaction, root, worker);
    let mut steps = match list_held(transaction)?.into_iter().find(|held| held.task == first.id) {
        Some(held) => vec![held.command],
        None if first.state == State::Blocked => first
            .findings
            .into_iter()
            .filter(Finding::is_error)
            .map(|finding| finding.fix)
            .collect(),
        None => vec![first.commands.join("  or  ")],
    };
    steps.dedup();
    let path = state
        .get_phase(cell)
        .ancestors
        .iter()
        .chain([&cell.phase])
        .map(|&phase| Cell { phase, ..cell });
    let remaining =
        path.filter(|&later| later != root && !state.get_state(later).state.is_finished());
    steps.extend(remaining.map(|later| format!("then `{}`", state.format_task(later))));
    Ok(steps)
}

/// Evaluates a phase's gates on the current files, with the values that they read. While the phase
/// `is_waiting`, gates that read an artifact are not run.
pub(crate) fn report_gates(
    context: &SubjectContext,
    phase: PhaseId,
    is_waiting: bool,
) -> Vec<GateReport> {
    let rules = &context.route.phases[phase];
    let unusable = match check_outputs(context, phase) {
        _ if is_waiting => rules.artifacts().collect(),
        Ok(outputs) => outputs.invalid,
        Err(_) => rules.writes.clone(),
    };
    let to_report = |GateResult { gate, outcome, findings, .. }, printed| GateReport {
        printed,
        code: gate.code.clone(),
        outcome,
        severity: gate.severity,
        about: gate.about.clone(),
        check: gate.format_rule(),
        back_to: gate.back_to.clone(),
        file: gate.span.source.path.clone(),
        line: gate.span.line(),
        locked: gate.locked || rules.locked,
        values: if outcome == GateOutcome::NotRun || gate.command.is_some() {
            Vec::new()
        } else {
            ReadValue::collect(&context.deriver.rules.runtime, &gate.check, &|name| {
                context.resolve_name(name)
            })
        },
        findings,
    };
    let report_gate = |gate: &Gate| {
        let is_selected = |other: &_| std::ptr::eq(other, gate);
        let (mut results, printed) =
            script::capture_prints(|| evaluate_gates(context, phase, is_selected, &unusable, None));
        Some(to_report(results.pop()?, printed))
    };
    rules.gates.iter().filter_map(report_gate).collect()
}

impl Explanation {
    /// Removes the content of every file that some phase hides, so that any agent may see the rest.
    pub fn without_hidden(mut self) -> Self {
        for hidden in self.artifacts.iter().filter(|artifact| artifact.has_hidden_file) {
            for gate in &mut self.gates {
                gate.printed.clear();
                gate.values
                    .retain(|seen| seen.expression.split(['.', '[']).next() != Some(&hidden.name));
            }
        }
        Self { card: self.card.map(Card::without_hidden), ..self }
    }
}

impl ReadValue {
    /// What `script` reads from its scope.
    pub(crate) fn collect(runtime: &Runtime, script: &Script, scope: Scope) -> Vec<Self> {
        let mut values = Vec::<Self>::new();
        for access in runtime.compile(script).map_or(&[][..], |compiled| &compiled.accesses) {
            let expression = access.keys.iter().fold(access.name.clone(), |path, key| {
                if key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                    format!("{path}.{key}")
                } else {
                    format!("{path}[{key:?}]")
                }
            });
            if values.iter().all(|seen| seen.expression != expression) {
                let value =
                    runtime.eval(&Script::new(expression.clone(), access.span.clone()), scope);
                let value = value.map_or_else(|error| error.message, |value| format_value(&value));
                values.push(Self { expression, value });
            }
        }
        values
    }
}

/// A value on one short line.
fn format_value(value: &Dynamic) -> String {
    const MAX_VALUE_CHARS: usize = 100;
    let shown = match (value.read_lock::<Text>(), value.as_array_ref()) {
        (Some(text), _) if !text.exists() => format!("{} (absent)", text.path()),
        (Some(text), _) => format!("{} ({} words)", text.path(), text.count_words().unwrap_or(0)),
        (_, Ok(items)) if items.first().is_some_and(Dynamic::is::<Text>) => {
            format!("{} texts", items.len())
        }
        _ => script::to_data(value).map_or_else(|cause| cause, |data| data.to_string()),
    };
    match shown.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}…", &shown[..end]),
        None => shown,
    }
}
