//! Inlay hints with each gate's result on the sample project. A thread of their own computes them.

use std::sync::Arc;
use std::time::Duration;

use gen_lsp_types::{self as lsp, InlayHint};
use lsp_server::{ErrorCode, RequestId, Response};

use super::rule_root::FileRole;
use super::snapshot::Snapshot;
use crate::derive::GateOutcome;
use crate::tools::test::{SampleGate, SampleResults, TaskResult, evaluate_gates_on_samples};
use crate::vfs::ProjectPath;

/// A simulation starts only after this pause in typing, so that it leaves the CPU to the checks.
const SIMULATION_DELAY: Duration = Duration::from_millis(250);
const MAX_MESSAGE_CHARS: usize = 80;
const MAX_TOOLTIP_LINES: usize = 20;

pub(super) struct HintRequest {
    pub id: RequestId,
    pub snapshot: Arc<Snapshot>,
    pub path: ProjectPath,
    pub range: lsp::Range,
}

pub(super) fn answer_request(HintRequest { id, snapshot, path, range }: HintRequest) -> Response {
    if !matches!(snapshot.root.classify_file(&path), FileRole::Toml("route" | "overlay" | "group"))
    {
        return Response::new_ok(id, ());
    }
    let Some(results) = get_sample_results(&snapshot) else {
        return Response::new_err(
            id,
            ErrorCode::ContentModified as i32,
            "the rules changed".into(),
        );
    };
    let create_hint = |gate: &SampleGate| InlayHint {
        position: snapshot.locate_span(&gate.span).range.end,
        label: format_label(gate).into(),
        tooltip: Some(format_tooltip(gate, results))
            .filter(|text| !text.is_empty())
            .map(Into::into),
        padding_left: Some(true),
        padding_right: None,
        kind: None,
        text_edits: None,
        data: None,
    };
    let hints = results.gates.iter().filter(|gate| gate.span.source.path == *path).map(create_hint);
    let hints = hints.filter(|hint| (range.start..=range.end).contains(&hint.position));
    Response::new_ok(id, Vec::from_iter(hints))
}

/// Returns `None` once the snapshot is stale.
fn get_sample_results(snapshot: &Snapshot) -> Option<&SampleResults> {
    if snapshot.sample_results.get().is_none() && !snapshot.is_stale() {
        std::thread::sleep(SIMULATION_DELAY);
        let directory =
            (!snapshot.is_stale()).then(|| snapshot.open_directory(snapshot.view.clone()))?;
        let results = evaluate_gates_on_samples(&directory, || snapshot.is_stale())?;
        snapshot.sample_results.get_or_init(|| results);
    }
    snapshot.sample_results.get().filter(|_| !snapshot.is_stale())
}

fn describe_outcome(result: &TaskResult) -> &'static str {
    match result.outcome {
        GateOutcome::Passed => "passes",
        GateOutcome::Erred => "errs",
        _ if result.findings.iter().any(|finding| finding.is_error()) => "fails",
        _ => "warns",
    }
}

fn format_label(gate: &SampleGate) -> String {
    let task_count = gate.tasks.len();
    let failures =
        Vec::from_iter(gate.tasks.values().filter(|result| result.outcome != GateOutcome::Passed));
    let label = match failures.first() {
        None if task_count == 0 => return "sample: not reached".into(),
        None => format!("passes {task_count}/{task_count}"),
        Some(first) => {
            let message = first.findings.first().and_then(|finding| finding.message.lines().next());
            let mut chars = message.unwrap_or_default().chars();
            let mut message = String::from_iter(chars.by_ref().take(MAX_MESSAGE_CHARS));
            message.extend(chars.next().map(|_| '…'));
            format!("{} {}/{task_count}: {message}", describe_outcome(first), failures.len())
        }
    };
    format!("sample: {label}{}", if gate.has_command { " (command not run)" } else { "" })
}

fn format_tooltip(gate: &SampleGate, results: &SampleResults) -> String {
    let format_result = |(task, result): (&String, &TaskResult)| match result.findings.first() {
        None => format!("{task} passes"),
        Some(finding) if result.outcome == GateOutcome::Passed => {
            format!("{task} passes, after an earlier failure: {}", finding.message)
        }
        Some(finding) => format!("{task} {}: {}", describe_outcome(result), finding.message),
    };
    let stops = results.stops.iter().filter(|_| gate.tasks.is_empty()).map(|finding| {
        let location = finding.task.as_deref().or(finding.path.as_deref()).unwrap_or("its start");
        format!("The simulation stops at {location}: {}", finding.message)
    });
    Vec::from_iter(gate.tasks.iter().map(format_result).chain(stops).take(MAX_TOOLTIP_LINES))
        .join("\n")
}
