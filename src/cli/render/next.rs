//! `next` on one screen, ending with the command to type.

use super::terminal::{
    BOLD, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW, format_count, get_state_style,
};
use crate::cli::args::GlobalOptions;
use crate::diagnostic::format_command;
use crate::engine::{Next, OverallState, State, Task, TaskKind};

const MAX_SHOWN_FINDINGS: usize = 5;
const MAX_SHOWN_OUTPUTS: usize = 5;

pub(crate) fn format_kind(kind: TaskKind) -> &'static str {
    match kind {
        TaskKind::Work => "work",
        TaskKind::Decision => "decision",
        TaskKind::Action => "action",
        TaskKind::Command => "command",
    }
}

pub(crate) fn render_headline(writer: &mut TerminalWriter, task: &Task) {
    let role = task.role.as_ref().map_or(String::new(), |role| format!(" for {role}"));
    writer.write_line(
        0,
        &[
            (get_state_style(task.state), task.state.name()),
            (PLAIN, " "),
            (BOLD, &task.id),
            (DIM, &format!("  {}{role}", format_kind(task.kind))),
        ],
    );
    task.title.iter().for_each(|title| writer.write_text(2, title));
}

pub(crate) fn render_outputs(writer: &mut TerminalWriter, task: &Task) {
    for path in task.expected_outputs.iter().take(MAX_SHOWN_OUTPUTS) {
        writer.write_line(2, &[(DIM, "writes "), (PLAIN, path)]);
    }
    if let Some(more @ 1..) = task.expected_outputs.len().checked_sub(MAX_SHOWN_OUTPUTS) {
        writer.write_line(2, &[(DIM, &format!("… and {}", format_count(more, "more file")))]);
    }
}

pub(crate) fn render_task(writer: &mut TerminalWriter, task: &Task) {
    render_headline(writer, task);
    render_outputs(writer, task);
    task.question.iter().for_each(|question| writer.write_text(2, question));
    for option in task.options.iter().filter(|option| option.label.is_some()) {
        writer.write_line(
            4,
            &[
                (BOLD, &option.id),
                (PLAIN, &format!(": {}", option.label.as_deref().unwrap_or_default())),
            ],
        );
    }
    if task.for_another_worker {
        writer.write_line(
            2,
            &[
                (YELLOW, "for another worker"),
                (PLAIN, ": you did the work that it must be independent of"),
            ],
        );
    }
    if task.findings.is_empty() && task.state == State::Ready {
        writer.write_line(2, &[(DIM, "everything before it is done")]);
    }
    writer.write_findings(&task.findings, 2, MAX_SHOWN_FINDINGS);
}

/// `dry_run` holds the flags of a dry run, under which no command that writes would work.
pub(crate) fn render_next(
    writer: &mut TerminalWriter,
    next: &Next,
    offset: usize,
    dry_run: Option<&GlobalOptions>,
) {
    match (&next.task, &next.tasks, next.state) {
        (Some(_), Some(tasks), _) => {
            let row = |task: &Task| {
                let role = task.role.clone().unwrap_or_default();
                vec![
                    (get_state_style(task.state), task.state.name().into()),
                    (BOLD, task.id.clone()),
                    (DIM, format_kind(task.kind).into()),
                    (DIM, role),
                ]
            };
            writer.write_table(0, tasks.iter().map(row).collect());
            let shown = offset + tasks.len();
            if let Some(more @ 1..) = next.legal.checked_sub(shown) {
                writer.write_line(
                    0,
                    &[(
                        DIM,
                        &format!(
                            "… and {}: add `--offset {shown}`",
                            format_count(more, "more task")
                        ),
                    )],
                );
            }
        }
        (Some(first), None, _) => {
            render_task(writer, first);
            if next.legal > 1 {
                writer.write_line(
                    2,
                    &[(
                        DIM,
                        &format!(
                            "{} legal too: `gatefold next --all`{}",
                            format_count(next.legal - 1, "other task"),
                            if first.question.is_some() {
                                "; `gatefold cards` shows every decision"
                            } else {
                                ""
                            }
                        ),
                    )],
                );
            }
        }
        (None, _, OverallState::Blocked) => {
            writer.write_line(0, &[(RED, "blocked"), (PLAIN, " nothing can move")])
        }
        (None, _, OverallState::Done)
            if next.findings.iter().all(|finding| finding.task.is_some()) =>
        {
            writer.write_line(0, &[(GREEN, "done"), (PLAIN, " every phase is done or skipped")])
        }
        (None, _, OverallState::Done) => writer.write_text(0, "There is nothing to do yet."),
        (None, ..) => {
            writer.write_line(0, &[(YELLOW, "waiting"), (PLAIN, " no legal task is free")])
        }
    }
    for held in next.held.iter().take(MAX_SHOWN_FINDINGS) {
        writer.write_line(2, &[(DIM, &format!("{} holds {}", held.worker, held.task))]);
    }
    if !next.findings.is_empty() {
        writer.write_blank_line();
        writer.write_findings(
            &next.findings,
            0,
            if next.task.is_some() { 2 } else { MAX_SHOWN_FINDINGS },
        );
    }
    match dry_run.filter(|_| !next.commands.is_empty()) {
        Some(GlobalOptions { pack: Some(pack), .. }) => {
            let init = writer.format_command(&format_command(&["init", "--pack", pack]));
            writer.write_blank_line();
            writer.write_line(
                0,
                &[(DIM, &format!("This is a dry run. `{init}` installs the rules; then:"))],
            );
        }
        Some(_) => {
            writer.write_blank_line();
            writer.write_line(
                0,
                &[(
                    DIM,
                    "This is a dry run. Under these rules and settings, the command would be:",
                )],
            );
        }
        None => {}
    }
    if !next.commands.is_empty() {
        writer.write_commands(&next.commands);
    }
}
