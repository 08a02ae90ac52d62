//! What a hook tells an agent. Each line is bounded, so the whole stays under the programs' limits.

use std::path::Path;

use super::terminal::{escape_controls, format_count};
use crate::diagnostic::{Finding, Result, format_command};
use crate::engine::query::next::check_eligibility;
use crate::engine::{Actor, NextQuery, Options, OverallState, Project, TaskKind};
use crate::hooks::protocol::HookResponse;
use crate::hooks::stop_policy::UnfinishedTask;
use crate::hooks::tool_policy::PolicyDecision;

const MAX_SHOWN_ITEMS: usize = 3;
const MAX_LINE_CHARS: usize = 600;

/// Escapes line ends, so that a project's text cannot imitate a line of ours.
fn join_lines(lines: impl IntoIterator<Item = String>) -> String {
    let bounded = |line: String| {
        let line = escape_controls(&line);
        match line.char_indices().nth(MAX_LINE_CHARS) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line.into_owned(),
        }
    };
    lines.into_iter().map(bounded).collect::<Vec<_>>().join("\n")
}

fn format_findings(findings: &[Finding]) -> Vec<String> {
    let line = |finding: &Finding| {
        let location = match (&finding.path, finding.line) {
            (Some(path), Some(line)) => format!(" ({path}:{line})"),
            _ => String::new(),
        };
        format!("- {}{location}: {}. Fix: {}", finding.code, finding.message, finding.fix)
    };
    let more = findings.len().saturating_sub(MAX_SHOWN_ITEMS);
    let more = (more > 0).then(|| format!("- and {}", format_count(more, "more finding")));
    findings.iter().take(MAX_SHOWN_ITEMS).map(line).chain(more).collect()
}

pub(crate) fn format_decision(decision: PolicyDecision) -> HookResponse {
    match decision {
        PolicyDecision::Ask(cause) => {
            HookResponse::Ask(join_lines([format!("Gatefold: {cause}. Allow it?")]))
        }
        PolicyDecision::Deny(Finding { message, fix, .. }) => HookResponse::Deny(join_lines([
            format!("Gatefold: {message}."),
            format!("Instead: {fix}."),
        ])),
    }
}

pub(crate) fn format_unfinished_task(
    UnfinishedTask { task, worker, findings }: &UnfinishedTask,
) -> String {
    let command = |verb| format_command(&[verb, task, "--as", worker]);
    let (state, step) = match findings.is_empty() {
        true => ("it passes its checks.", "Run"),
        false => ("it would be refused:", "Fix that, then run"),
    };
    let mut lines = vec![format!("Gatefold: `{task}` is still open, and {state}")];
    lines.extend(format_findings(findings));
    lines.push(format!("{step} `{}`.", command("complete")));
    lines.push(format!(
        "If you cannot, or must ask the person first, say so and stop; `{}` gives the task up.",
        command("cancel")
    ));
    join_lines(lines)
}

pub(crate) fn format_briefing(root: &Path, worker: &str) -> String {
    let mut lines = vec![format!(
        "This is a Gatefold project: work is done through its tasks. Your worker name is `{worker}`."
    )];
    match describe_state(root, worker) {
        Ok(state) => lines.extend(state),
        Err(error) => {
            lines.push(
                "No task can proceed until this is fixed; `gatefold check` shows it all:".into(),
            );
            lines.extend(format_findings(&error.into_findings()));
        }
    }
    join_lines(lines)
}

fn describe_state(root: &Path, worker: &str) -> Result<Vec<String>> {
    let project = Project::open(&Options::at(root))?;
    let next = project.next(&NextQuery { worker: Some(worker.into()), ..NextQuery::default() })?;
    let refusals = next.task.as_ref().map(|task| {
        project.read(|transaction| check_eligibility(transaction, &task.id, &Actor::agent(worker)))
    });
    let refusals = refusals.transpose()?.unwrap_or_default();
    let mut lines = vec![match (&next.task, next.state) {
        (Some(task), _) if task.kind == TaskKind::Decision => format!(
            "Next: `{}`, which a person decides. `gatefold cards` shows the question.",
            task.id
        ),
        (Some(task), _) if let Some(refusal) = refusals.first() => {
            format!("Next: `{}`, which is not for you: {}.", task.id, refusal.message)
        }
        (Some(task), _) => format!(
            "Next: `{}` ({}). Begin with `{}`.",
            task.id,
            task.state.name(),
            task.commands.first().map_or("gatefold next", String::as_str)
        ),
        (None, OverallState::Blocked) => "No task can proceed.".into(),
        (None, OverallState::Done) => "There is nothing to do.".into(),
        (None, _) => "No legal task is free.".into(),
    }];
    if next.legal > 1 {
        lines.push(format!(
            "{} legal too: `gatefold next --all`.",
            format_count(next.legal - 1, "other task")
        ));
    }
    let held = next.held.iter().take(MAX_SHOWN_ITEMS);
    lines.extend(held.map(|held| format!("{} holds `{}`.", held.worker, held.task)));
    if next.held.len() > MAX_SHOWN_ITEMS {
        lines.push(format!(
            "{} held.",
            format_count(next.held.len() - MAX_SHOWN_ITEMS, "more task")
        ));
    }
    lines.extend(format_findings(&next.findings));
    Ok(lines)
}
