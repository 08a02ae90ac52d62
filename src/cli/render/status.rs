//! `status` as a table for each route, with what matters most first where there is too much to show.

use unicode_width::UnicodeWidthStr;

use super::terminal::{BOLD, Cell, DIM, PLAIN, TerminalWriter, format_count, get_state_style};
use crate::diagnostic::{Finding, code};
use crate::engine::{State, Status, SubjectStatus};

const MAX_SHOWN_ROWS: usize = 60;
const MAX_SHOWN_FINDINGS: usize = 20;
/// In a wider table, phases are shown as symbols instead of words.
const MAX_TABLE_WIDTH: usize = 110;

const STATE_SYMBOLS: [(State, &str); 6] = [
    (State::Done, "✓"),
    (State::Skipped, "-"),
    (State::Ready, ">"),
    (State::Stale, "~"),
    (State::Blocked, "!"),
    (State::Waiting, "·"),
];

pub(crate) fn render_status(writer: &mut TerminalWriter, status: &Status, all: bool) {
    writer.write_findings(&status.findings, 0, usize::MAX);
    match status.subjects.as_slice() {
        [] => {
            writer.write_text(0, "There are no subjects yet. `gatefold next` says how to add one.")
        }
        [only] => render_subject(writer, only),
        subjects => subjects
            .chunk_by(|a, b| a.route == b.route)
            .for_each(|route| render_route_table(writer, route, all)),
    }
    if !status.held.is_empty() {
        writer.write_blank_line();
        status.held.iter().for_each(|held| {
            writer.write_line(0, &[(DIM, &format!("{} holds {}", held.worker, held.task))])
        });
    }
}

fn format_subject_id(subject: &SubjectStatus) -> String {
    subject
        .subject
        .as_ref()
        .map_or(subject.route.clone(), |name| format!("{}/{name}", subject.route))
}

fn render_subject(writer: &mut TerminalWriter, subject: &SubjectStatus) {
    writer.write_line(0, &[(BOLD, &format_subject_id(subject))]);
    let mut shown: &[Finding] = &[];
    for phase in &subject.phases {
        writer.write_line(
            2,
            &[
                (get_state_style(phase.state), &format!("{:9}", phase.state.name())),
                (PLAIN, &phase.id),
            ],
        );
        if phase.findings != shown {
            writer.write_findings(&phase.findings, 11, MAX_SHOWN_FINDINGS);
        }
        shown = &phase.findings;
    }
}

/// Returns the most urgent state among the subject's phases.
fn get_overall_state(subject: &SubjectStatus) -> State {
    let any = |state: &State| subject.phases.iter().any(|phase| phase.state == *state);
    [State::Blocked, State::Stale, State::Ready, State::Waiting]
        .into_iter()
        .find(any)
        .unwrap_or(State::Done)
}

fn render_route_table(writer: &mut TerminalWriter, subjects: &[SubjectStatus], all: bool) {
    const URGENCY: [State; 5] =
        [State::Blocked, State::Stale, State::Ready, State::Waiting, State::Done];
    let counts = URGENCY.map(|state| {
        (subjects.iter().filter(|subject| get_overall_state(subject) == state).count(), state)
    });
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| format!("{count} {}", state.name()))
        .collect();
    writer.write_blank_line();
    writer.write_line(
        0,
        &[
            (BOLD, &subjects[0].route),
            (DIM, &format!("  {}: {}", format_count(subjects.len(), "subject"), counts.join(", "))),
        ],
    );

    let mut shown: Vec<(usize, &SubjectStatus)> = subjects.iter().enumerate().collect();
    if !all && shown.len() > MAX_SHOWN_ROWS {
        shown.sort_by_key(|(_, subject)| {
            URGENCY.iter().position(|state| *state == get_overall_state(subject))
        });
        shown.truncate(MAX_SHOWN_ROWS);
        shown.sort_by_key(|(index, _)| *index);
    }
    let phases = &subjects[0].phases;
    let name = |subject: &SubjectStatus| (PLAIN, subject.subject.clone().unwrap_or_default());
    if phases.iter().map(|phase| phase.id.width().max(7) + 2).sum::<usize>() <= MAX_TABLE_WIDTH {
        let header = [(PLAIN, String::new())]
            .into_iter()
            .chain(phases.iter().map(|phase| (DIM, phase.id.clone())));
        let row = |subject: &SubjectStatus| -> Vec<Cell> {
            [name(subject)]
                .into_iter()
                .chain(
                    subject
                        .phases
                        .iter()
                        .map(|phase| (get_state_style(phase.state), phase.state.name().into())),
                )
                .collect()
        };
        writer.write_table(
            2,
            [header.collect()]
                .into_iter()
                .chain(shown.iter().map(|(_, subject)| row(subject)))
                .collect(),
        );
    } else {
        writer.write_table(
            2,
            shown
                .iter()
                .map(|(_, subject)| {
                    [name(subject)].into_iter().chain(format_symbols(subject)).collect()
                })
                .collect(),
        );
        writer.write_line(
            2,
            &[(
                DIM,
                &STATE_SYMBOLS
                    .map(|(state, symbol)| format!("{symbol} {}", state.name()))
                    .join("  "),
            )],
        );
    }
    if shown.len() < subjects.len() {
        writer.write_line(
            2,
            &[(
                DIM,
                &format!(
                    "… and {}: add `--all`",
                    format_count(subjects.len() - shown.len(), "more subject")
                ),
            )],
        );
    }

    let findings: Vec<Finding> =
        shown.iter().flat_map(|(_, subject)| select_findings(subject, all)).collect();
    if !findings.is_empty() {
        writer.write_blank_line();
        writer.write_findings(
            &findings,
            2,
            if all { usize::MAX } else { MAX_SHOWN_FINDINGS.max(shown.len()) },
        );
    }
}

fn format_symbols(subject: &SubjectStatus) -> [Cell; 2] {
    let symbol = |state: State| {
        STATE_SYMBOLS.iter().find(|(known, _)| *known == state).map_or("", |(_, symbol)| symbol)
    };
    let state = get_overall_state(subject);
    let current = subject.phases.iter().find(|phase| phase.state == state && state != State::Done);
    let words =
        current.map_or(state.name().into(), |phase| format!("{} at {}", state.name(), phase.id));
    [
        (get_state_style(state), subject.phases.iter().map(|phase| symbol(phase.state)).collect()),
        (get_state_style(state), words),
    ]
}

/// Unless `all`, returns the first finding of each phase, except those that the table already
/// implies.
fn select_findings(subject: &SubjectStatus, all: bool) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for phase in &subject.phases {
        let is_redundant = |finding: &Finding| match finding.code.as_str() {
            code::ARTIFACT_MISSING => phase.state == State::Ready,
            other => [code::WAITING, code::SKIPPED].contains(&other),
        };
        let is_selected = |finding: &&Finding| {
            all || (!is_redundant(finding) && (finding.is_error() || finding.code == code::WAIVED))
        };
        for finding in
            phase.findings.iter().filter(is_selected).take(if all { usize::MAX } else { 1 })
        {
            if findings
                .last()
                .is_none_or(|last| (&last.message, last.line) != (&finding.message, finding.line))
            {
                findings.push(finding.clone().with_task(format!(
                    "{}/{}",
                    format_subject_id(subject),
                    phase.id
                )));
            }
        }
    }
    findings
}
