//! One task in full, and decision cards.

use super::next::render_headline;
use super::terminal::{BOLD, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW, format_count};
use crate::engine::query::cards::CardOption;
use crate::engine::{ArtifactReport, Card, Explanation, GateOutcome, GateReport, Proposal, Risk};
use crate::script::PrintedLine;

const MAX_SHOWN_FINDINGS: usize = 20;
const MAX_SHOWN_LINES: usize = 12;

fn render_heading(writer: &mut TerminalWriter, title: &str, has_content: bool) {
    if has_content {
        writer.write_blank_line();
        writer.write_line(0, &[(BOLD, title)]);
    }
}

pub(crate) fn render_explanation(writer: &mut TerminalWriter, explained: &Explanation) {
    render_headline(writer, &explained.task);
    if explained.sealed {
        writer.write_line(2, &[(DIM, "sealed: only `reopen` or a send-back changes it")]);
    }
    for read_value in &explained.conditions {
        writer.write_line(
            2,
            &[(PLAIN, &read_value.expression), (DIM, &format!("  → {}", read_value.value))],
        );
    }
    writer.write_findings(&explained.task.findings, 2, MAX_SHOWN_FINDINGS);

    render_heading(writer, "Files", !explained.artifacts.is_empty());
    let row = |artifact: &ArtifactReport| {
        let count = match artifact.files {
            0 => "absent".into(),
            1 => String::new(),
            count => format_count(count, "file"),
        };
        vec![
            (DIM, artifact.role.clone()),
            (PLAIN, artifact.name.clone()),
            (PLAIN, artifact.path.clone()),
            (DIM, count),
        ]
    };
    writer.write_table(2, explained.artifacts.iter().map(row).collect());

    render_heading(writer, "Gates", !explained.gates.is_empty());
    explained.gates.iter().for_each(|report| render_gate(writer, report));
    explained.card.iter().for_each(|shown| render_card(writer, shown));

    render_heading(
        writer,
        "Way forward",
        !explained.way_forward.is_empty() && explained.card.is_none(),
    );
    explained
        .way_forward
        .iter()
        .filter(|_| explained.card.is_none())
        .for_each(|step| writer.write_text(2, step));
}

pub(crate) fn render_gate(writer: &mut TerminalWriter, gate: &GateReport) {
    let (style, outcome) = match gate.outcome {
        GateOutcome::Passed => (GREEN, "passed "),
        GateOutcome::Failed => (RED, "failed "),
        GateOutcome::Erred => (RED, "erred  "),
        GateOutcome::Waived => (YELLOW, "waived "),
        GateOutcome::NotRun => (DIM, "not run"),
    };
    writer.write_line(
        2,
        &[
            (style, outcome),
            (PLAIN, " "),
            (BOLD, &gate.code),
            (DIM, &format!("  {}:{}", gate.file, gate.line)),
            (DIM, if gate.locked { "  locked" } else { "" }),
        ],
    );
    gate.about.iter().for_each(|about| writer.write_text(10, about));
    if gate.about.is_none() || !gate.check.contains('\n') {
        gate.check
            .lines()
            .take(MAX_SHOWN_LINES)
            .for_each(|line| writer.write_line(10, &[(DIM, line)]));
    }
    for read_value in &gate.values {
        writer.write_line(
            10,
            &[(PLAIN, &read_value.expression), (DIM, " = "), (BOLD, &read_value.value)],
        );
    }
    render_prints(writer, &gate.printed, 10);
}

pub(crate) fn render_prints(writer: &mut TerminalWriter, printed: &[PrintedLine], indent: usize) {
    for PrintedLine { path, line, text } in printed {
        writer.write_line(indent, &[(DIM, &format!("{path}:{line}: ")), (PLAIN, text)]);
    }
}

pub(crate) fn render_card(writer: &mut TerminalWriter, card: &Card) {
    let (style, risk) = match card.risk {
        Risk::Low => (GREEN, "low"),
        Risk::Medium => (YELLOW, "medium"),
        Risk::High => (RED, "high"),
    };
    writer.write_blank_line();
    writer.write_line(
        0,
        &[
            (BOLD, &format!("Card {}", card.id)),
            (DIM, &format!("  {}  ", card.task)),
            (style, &format!("{risk} risk")),
        ],
    );
    writer.write_text(2, &card.question);
    card.proposal.iter().for_each(|file| render_proposal(writer, file));
    if card.files_left_out > 0 {
        writer.write_line(
            2,
            &[(DIM, &format!("… and {}", format_count(card.files_left_out, "more file")))],
        );
    }
    writer.write_blank_line();
    for option in &card.options {
        let label = option.label.as_ref().map_or(String::new(), |label| format!("{label}; "));
        writer.write_line(
            2,
            &[
                (BOLD, &option.id),
                (DIM, if option.recommended { " (recommended)" } else { "" }),
                (PLAIN, &format!(": {label}{}", option.effect)),
            ],
        );
    }
    let format_option = |option: &CardOption| {
        let note = if card.needs_note || option.needs_note { " --note REASON" } else { "" };
        format!("{}{note}", option.command)
    };
    writer.write_commands(&Vec::from_iter(card.options.iter().map(format_option)));
}

fn render_proposal(writer: &mut TerminalWriter, file: &Proposal) {
    let (suffix, body) = match file.diff.as_deref() {
        Some("") => (", as last approved", ""),
        Some(diff) => (", changed since it was last approved", diff),
        None => ("", file.text.as_str()),
    };
    writer.write_blank_line();
    writer.write_line(
        2,
        &[(BOLD, &file.path), (DIM, &format!("  {}{suffix}", format_count(file.words, "word")))],
    );
    for line in body.lines().take(MAX_SHOWN_LINES) {
        let style = match line.chars().next().filter(|_| file.diff.is_some()) {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => PLAIN,
        };
        writer.write_line(2, &[(DIM, "│ "), (style, line)]);
    }
    if let Some(more @ 1..) = body.lines().count().checked_sub(MAX_SHOWN_LINES) {
        writer.write_line(2, &[(DIM, &format!("│ … and {}", format_count(more, "more line")))]);
    }
}
