//! `diff`: the rules that differ, the tasks that would move, and the approvals.

use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::terminal::{
    BOLD, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW, format_count, get_state_style,
};
use crate::diagnostic::Result;
use crate::engine::State;
use crate::engine::query::state_diff::StateChange;
use crate::tools::diff::{ApprovalOutcome, ChangeKind, ProjectDiff, diff_project};

const MAX_SHOWN_TASKS: usize = 50;
const MAX_SHOWN_FINDINGS: usize = 3;

pub(crate) fn run(global: &GlobalOptions) -> Result<Reply> {
    Ok(global.create_reply(&diff_project(&global.to_options())?, render_diff))
}

fn render_heading(writer: &mut TerminalWriter, title: &str) {
    writer.write_blank_line();
    writer.write_line(0, &[(BOLD, title)]);
}

pub(crate) fn render_diff(writer: &mut TerminalWriter, diff: &ProjectDiff) {
    render_heading(
        writer,
        if diff.rules.is_empty() { "The rules require the same." } else { "Rules" },
    );
    for rule in &diff.rules {
        let change = match rule.change {
            ChangeKind::Added => (GREEN, "added   "),
            ChangeKind::Removed => (RED, "removed "),
            ChangeKind::Changed => (YELLOW, "changed "),
        };
        writer.write_line(2, &[change, (PLAIN, &rule.kind), (PLAIN, " "), (BOLD, &rule.id)]);
        rule.details.iter().for_each(|detail| writer.write_text(10, detail));
    }
    render_heading(
        writer,
        if diff.changes.is_empty() { "No task would change its state." } else { "Tasks" },
    );
    render_state_changes(writer, &diff.changes);
    writer.write_findings(&diff.findings, 2, usize::MAX);
    if !diff.approvals.is_empty() {
        render_approvals(writer, diff);
    }
    if diff.next_from != diff.next_to {
        let [from, to] =
            [&diff.next_from, &diff.next_to].map(|item| item.as_deref().unwrap_or("none"));
        writer.write_blank_line();
        writer.write_line(0, &[(PLAIN, "next: "), (PLAIN, from), (PLAIN, " → "), (BOLD, to)]);
    }
}

pub(crate) fn render_state_changes(writer: &mut TerminalWriter, changes: &[StateChange]) {
    let shown = |state: Option<State>| {
        state.map_or((DIM, "absent"), |item| (get_state_style(item), item.name()))
    };
    for change in changes.iter().take(MAX_SHOWN_TASKS) {
        let (from, to) = (shown(change.from), shown(change.to));
        writer.write_line(2, &[(BOLD, &change.task), (PLAIN, "  "), from, (PLAIN, " → "), to]);
        for finding in change.findings.iter().take(MAX_SHOWN_FINDINGS) {
            writer
                .write_line(4, &[(YELLOW, &finding.code), (PLAIN, " "), (PLAIN, &finding.message)]);
        }
    }
    render_omitted_count(writer, changes.len());
}

fn render_omitted_count(writer: &mut TerminalWriter, count: usize) {
    if let Some(more @ 1..) = count.checked_sub(MAX_SHOWN_TASKS) {
        writer.write_line(
            2,
            &[(DIM, &format!("… and {}; `--json` has all", format_count(more, "more task")))],
        );
    }
}

fn render_approvals(writer: &mut TerminalWriter, diff: &ProjectDiff) {
    let with = |outcome| diff.approvals.iter().filter(move |approval| approval.fate == outcome);
    let (surviving, all) = (with(ApprovalOutcome::Survives).count(), diff.approvals.len());
    render_heading(writer, &format!("Approvals: {surviving} of {all} would survive"));
    let outcomes = [
        (ApprovalOutcome::Lost, (RED, "lost      "), ""),
        (
            ApprovalOutcome::Suspended,
            (YELLOW, "suspended "),
            "  holds again if its inputs stay the same",
        ),
        (ApprovalOutcome::Dropped, (YELLOW, "dropped   "), "  no longer asked for"),
        (ApprovalOutcome::Survives, (GREEN, "survives  "), ""),
    ];
    let rows = outcomes
        .into_iter()
        .flat_map(|(outcome, label, note)| with(outcome).map(move |item| (label, item, note)));
    for (label, approval, note) in rows.take(MAX_SHOWN_TASKS) {
        writer.write_line(2, &[label, (PLAIN, &approval.task), (DIM, note)]);
    }
    render_omitted_count(writer, all);
}
