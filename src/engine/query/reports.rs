//! The reports that the rules define.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::derive::{SubjectContext, resolve_summary_name};
use crate::diagnostic::{Error, Finding, Result, suggest_name};
use crate::engine::ReadTransaction;
use crate::parallel;
use crate::rules::{Report, RouteId, Subject, TaskKind};
use crate::script::{self, Array, Dynamic, EvalError, Map};
use crate::state::ProjectState;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportSummary {
    pub id: String,
    pub title: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RenderedReport {
    pub id: String,
    pub title: String,
    pub markdown: String,
    /// Why a subject is left out.
    pub findings: Vec<Finding>,
}

/// Routes that use one id make up one report.
pub(crate) fn list_reports(transaction: &ReadTransaction) -> Vec<ReportSummary> {
    let mut reports: Vec<ReportSummary> = Vec::new();
    for Report { id, title, .. } in
        transaction.rules().routes.iter().flat_map(|route| &route.reports)
    {
        if reports.iter().all(|known| known.id != *id) {
            reports.push(ReportSummary { id: id.clone(), title: title.clone() });
        }
    }
    reports
}

pub(crate) fn render_report(
    transaction: &ReadTransaction,
    id: &str,
    only: Option<&str>,
) -> Result<RenderedReport> {
    let (known, state) = (list_reports(transaction), transaction.get_state());
    let Some(ReportSummary { id, title }) = known.iter().find(|report| report.id == id).cloned()
    else {
        return Err(Error::usage(
            format!("the rules define no report `{id}`"),
            suggest_name(id, known.iter().map(|report| report.id.as_str())),
        ));
    };
    let selector = only.map(|text| state.parse_selector(&transaction.deriver, text)).transpose()?;
    let mut parts = Vec::new();
    for (route, rules) in transaction.rules().routes.iter_enumerated() {
        let is_selected = |&row: &usize| {
            selector.as_ref().is_none_or(|selector| {
                selector.matches_any_phase(rules, state.get_name(route, row))
            })
        };
        for report in rules.reports.iter().filter(|report| report.id == id) {
            parts.extend(
                (0..state.count_subjects(route))
                    .filter(is_selected)
                    .map(|row| (report, route, row)),
            );
        }
    }
    let (mut markdown, mut findings) = (format!("# {title}\n"), state.list_route_errors());
    for part in parallel::map(&parts, 4, |&(report, route, row)| {
        render_subject(transaction, &state, report, route, row)
    }) {
        match part {
            Ok(text) => markdown.extend(text.map(|text| format!("\n{}\n", text.trim()))),
            Err(error) => findings.push(*error),
        }
    }
    Ok(RenderedReport { id, title, markdown, findings })
}

fn create_context<'t>(
    transaction: &'t ReadTransaction,
    state: &ProjectState,
    route: RouteId,
    row: usize,
) -> SubjectContext<'t> {
    transaction.deriver.create_context(&Subject { route, name: state.get_name(route, row).into() })
}

fn render_subject(
    transaction: &ReadTransaction,
    state: &ProjectState,
    report: &Report,
    route: RouteId,
    row: usize,
) -> Result<Option<String>, EvalError> {
    let context = create_context(transaction, state, route, row);
    let scope = |name: &str| match name {
        "children" => {
            context.resolve_name(name).or_else(|_| describe_children(transaction, state, &context))
        }
        "personal_tasks" => {
            context.resolve_name(name).or_else(|_| Ok(list_personal_tasks(transaction, state)))
        }
        "phases" => Ok(describe_phases(state, &context, row).into()),
        _ => resolve_summary_name(&context, name),
    };
    let value = transaction
        .rules()
        .runtime
        .eval(&report.run, &scope)
        .map_err(|error| error.with_task(context.id()))?;
    let invalid = || {
        report.run.create_error(format!(
            "a report returned {}; expected a string or `()`",
            script::describe_type(&value)
        ))
    };
    (!value.is_unit()).then(|| script::try_to_string(&value).ok_or_else(invalid)).transpose()
}

/// Returns the legal tasks of the whole project that wait for a person.
fn list_personal_tasks(transaction: &ReadTransaction, state: &ProjectState) -> Dynamic {
    let cells = state.list_ready().filter(|&cell| {
        state.get_kind(cell) == TaskKind::Decision || state.get_phase(cell).is_personal()
    });
    script::from_data(Vec::from_iter(
        cells.map(|cell| super::next::describe_task(transaction, cell, None)),
    ))
}

fn describe_children(
    transaction: &ReadTransaction,
    state: &ProjectState,
    parent: &SubjectContext,
) -> Result<Dynamic, EvalError> {
    let mut children = Array::new();
    for &route in &parent.route.children {
        for row in state.list_child_rows(route, &parent.subject.name) {
            let context = create_context(transaction, state, route, row);
            let variables: Map =
                context.variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
            let fields = [
                ("route", context.route.id.as_str().into()),
                ("subject", context.subject.name.as_str().into()),
                ("vars", variables.into()),
                ("listing", context.resolve_name("listing")?),
                ("phases", describe_phases(state, &context, row).into()),
            ];
            children.push(
                Map::from_iter(fields.map(|(key, value): (_, Dynamic)| (key.into(), value))).into(),
            );
        }
    }
    Ok(children.into())
}

/// Adds to `phases` each state among the other subjects, and the evidence of each receipt.
fn describe_phases(state: &ProjectState, context: &SubjectContext, row: usize) -> Map {
    let (mut phases, history) = (context.build_phase_map(), context.history());
    for (phase, rules) in context.route.phases.iter_enumerated() {
        let writes = history.list_receipts(phase).flat_map(|entry| &entry.receipt.writes);
        let runs = history.get_receipt(phase).into_iter().flat_map(|entry| &entry.receipt.commands);
        let passed =
            runs.filter(|run| !run.findings.iter().any(Finding::is_error)).map(|run| &run.code);
        let waived = rules
            .gates
            .iter()
            .map(|gate| &gate.code)
            .filter(|code| history.list_waivers(phase, code).next().is_some());
        let fields = [
            ("state", json!(state.get_states(context.subject.route, row)[phase].state)),
            (
                "files",
                json!(std::collections::BTreeSet::from_iter(writes.map(|write| &write.path))),
            ),
            ("commands", json!(Vec::from_iter(passed))),
            ("waived", json!(Vec::from_iter(waived))),
        ];
        if let Some(mut answer) =
            phases.get_mut(rules.id.as_str()).and_then(|answer| answer.write_lock::<Map>())
        {
            answer.extend(fields.map(|(key, value)| (key.into(), script::from_data(value))));
        }
    }
    phases
}
