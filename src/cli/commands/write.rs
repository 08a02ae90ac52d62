//! The commands that change a project.

use serde_json::json;

use crate::cli::Reply;
use crate::cli::args::{GlobalOptions, PrivilegedCommand, WorkCommand};
use crate::cli::render::amend::{render_amended, render_replaced};
use crate::cli::render::next;
use crate::cli::render::terminal::{BOLD, DIM, GREEN, PLAIN, TerminalWriter, YELLOW, format_count};
use crate::diagnostic::{Error, Finding, Result, code, format_command};
use crate::engine::{self, Advanced, Answer, Done, Opened, Proceeded, SnapshotReason, Version};

const MAX_SHOWN_ITEMS: usize = 20;

fn render_next_command(writer: &mut TerminalWriter) {
    writer.write_commands(&[format_command(&["next"])]);
}

fn render_summary(writer: &mut TerminalWriter, verb: &str, done: &Done) {
    writer.write_line(0, &[(GREEN, verb), (PLAIN, " "), (BOLD, &done.id)]);
    for (label, paths) in [("wrote ", &done.written), ("removed ", &done.removed)] {
        paths
            .iter()
            .take(MAX_SHOWN_ITEMS)
            .for_each(|path| writer.write_line(2, &[(DIM, label), (PLAIN, path)]));
        if paths.len() > MAX_SHOWN_ITEMS {
            writer.write_line(
                2,
                &[(
                    DIM,
                    &format!("… and {}", format_count(paths.len() - MAX_SHOWN_ITEMS, "more file")),
                )],
            );
        }
    }
    done.sent_back
        .iter()
        .for_each(|task| writer.write_line(2, &[(YELLOW, "sent back "), (PLAIN, task)]));
    writer.write_findings(&done.findings, 2, MAX_SHOWN_ITEMS);
}

fn reply_done(global: &GlobalOptions, verb: &str, done: &Done) -> Reply {
    global.create_reply(done, |writer, done| {
        render_summary(writer, verb, done);
        render_next_command(writer);
    })
}

fn render_withdrawn(writer: &mut TerminalWriter, tasks: &[String]) {
    for task in tasks {
        writer.write_line(0, &[(GREEN, "no longer sent back"), (PLAIN, " "), (BOLD, task)]);
    }
}

fn reply_advanced(
    global: &GlobalOptions,
    verb: &str,
    empty_message: &str,
    advanced: &Advanced,
) -> Reply {
    global.create_reply(advanced, |writer, Advanced { completed, findings, withdrawn }| {
        render_withdrawn(writer, withdrawn);
        completed.iter().take(MAX_SHOWN_ITEMS).for_each(|done| render_summary(writer, verb, done));
        match completed.len() {
            0 if findings.is_empty() && withdrawn.is_empty() => writer.write_text(0, empty_message),
            count if count > MAX_SHOWN_ITEMS => writer.write_line(
                0,
                &[(DIM, &format!("… and {}", format_count(count - MAX_SHOWN_ITEMS, "more task")))],
            ),
            _ => {}
        }
        writer.write_findings(findings, 0, MAX_SHOWN_ITEMS);
        render_next_command(writer);
    })
}

pub(crate) fn run_init(global: &GlobalOptions) -> Result<Reply> {
    if global.rules.is_some() || !global.set.is_empty() {
        return Err(Error::dry_run());
    }
    let initialized =
        engine::init(global.project.as_deref().unwrap_or(".".as_ref()), global.pack.as_deref())?;
    Ok(global.create_reply(&initialized, |writer, initialized| {
        writer.write_findings(&initialized.findings, 0, usize::MAX);
        writer.write_line(
            0,
            &[
                (GREEN, "created"),
                (
                    PLAIN,
                    &format!(
                        " {}; the rules are in gatefold/",
                        format_count(initialized.created.len(), "file")
                    ),
                ),
            ],
        );
        render_next_command(writer);
    }))
}

pub(crate) fn run_work_command(command: WorkCommand, global: &GlobalOptions) -> Result<Reply> {
    let (project, actor) = (global.open_for_writing()?, &global.to_actor());
    Ok(match command {
        WorkCommand::Start { route, name } => {
            reply_done(global, "started", &project.start(&route, &name, actor)?)
        }
        WorkCommand::Issue { task, role } => global.create_reply(
            &project.issue(task.as_deref(), role.as_deref(), actor)?,
            |writer, issued| {
                writer.write_line(
                    0,
                    &[
                        (GREEN, "issued"),
                        (PLAIN, " "),
                        (BOLD, &issued.task.id),
                        (DIM, &format!("  to {}", issued.worker)),
                    ],
                );
                writer.write_commands(&issued.task.commands);
            },
        ),
        WorkCommand::Open { task, role, refresh } => global.create_reply(
            &project.open_task(task.as_deref(), role.as_deref(), refresh, actor)?,
            render_opened,
        ),
        WorkCommand::Submit { task } => {
            global.create_reply(&project.submit(&task, actor)?, |writer, submitted| {
                writer.write_line(0, &[(GREEN, "validated"), (PLAIN, " "), (BOLD, &submitted.id)]);
                submitted.sends_back.iter().for_each(|task| {
                    writer.write_line(2, &[(YELLOW, "will send back "), (PLAIN, task)])
                });
                writer.write_findings(&submitted.findings, 2, MAX_SHOWN_ITEMS);
                writer.write_commands(&submitted.commands);
            })
        }
        WorkCommand::Complete { task, next: true, role } => {
            crate::runner::catch_interrupts()?;
            global.create_reply(
                &project.complete_and_proceed(&task, role.as_deref(), actor)?,
                render_proceeded,
            )
        }
        WorkCommand::Complete { task, .. } => {
            reply_done(global, "completed", &project.complete(&task, None, actor)?)
        }
        WorkCommand::Cancel { task } => {
            global.create_reply(&project.cancel(&task, actor)?, |writer, cancelled| {
                writer.write_line(0, &[(GREEN, "cancelled"), (PLAIN, " "), (BOLD, &cancelled.id)]);
                for path in &cancelled.set_aside {
                    writer.write_text(
                        2,
                        &format!("kept {path}: `{}`", format_command(&["restore", path, "--list"])),
                    );
                }
                for path in cancelled.left_in_project.iter().take(MAX_SHOWN_ITEMS) {
                    writer.write_line(2, &[(YELLOW, "still changed "), (PLAIN, path)]);
                }
            })
        }
        WorkCommand::Skip { task, reason } => {
            reply_done(global, "skipped", &project.skip(&task, &reason, actor)?)
        }
        WorkCommand::Advance { task } => {
            // A command has a process group of its own, which Ctrl-C would not reach.
            crate::runner::catch_interrupts()?;
            let advanced = project.advance_or_explain(task.as_deref(), actor)?;
            reply_advanced(global, "ran", "No action or command is legal.", &advanced).fail_if(
                advanced.findings.iter().any(Finding::is_error) || crate::process::is_interrupted(),
            )
        }
    })
}

fn render_proceeded(
    writer: &mut TerminalWriter,
    Proceeded { done, advanced, opened, next }: &Proceeded,
) {
    render_summary(writer, "completed", done);
    advanced
        .completed
        .iter()
        .take(MAX_SHOWN_ITEMS)
        .for_each(|done| render_summary(writer, "ran", done));
    render_withdrawn(writer, &advanced.withdrawn);
    writer.write_findings(&advanced.findings, 0, MAX_SHOWN_ITEMS);
    writer.write_blank_line();
    match (opened, next) {
        (Some(opened), _) => render_opened(writer, opened),
        (None, Some(next)) => next::render_next(writer, next, 0, None),
        (None, None) => render_next_command(writer),
    }
}

fn render_opened(writer: &mut TerminalWriter, opened: &Opened) {
    writer.write_line(
        0,
        &[
            (GREEN, "opened"),
            (PLAIN, " "),
            (BOLD, &opened.task.id),
            (DIM, &format!("  for {}", opened.package.worker)),
        ],
    );
    writer.write_line(2, &[(DIM, "work in "), (PLAIN, &opened.workspace.to_string_lossy())]);
    writer.write_line(2, &[(DIM, "read "), (PLAIN, &opened.instructions.to_string_lossy())]);
    next::render_outputs(writer, &opened.task);
    opened.notes.iter().for_each(|note| writer.write_line(2, &[(YELLOW, "note "), (PLAIN, note)]));
    writer.write_commands(std::slice::from_ref(&opened.package.finish_command));
}

pub(crate) fn run_privileged_command(
    command: PrivilegedCommand,
    global: &GlobalOptions,
) -> Result<Reply> {
    let (project, actor) = (global.open_for_writing()?, &global.to_actor());
    Ok(match command {
        PrivilegedCommand::Decide { task, option, note, card } if card.len() > 1 => {
            let answer = Answer { option, note, card: None };
            reply_advanced(
                global,
                "decided",
                "No decision awaits an answer.",
                &project.decide_batch(&task, &card, &answer, actor)?,
            )
        }
        PrivilegedCommand::Decide { task, option, note, mut card } => {
            let done = project.decide(&task, &Answer { option, note, card: card.pop() }, actor)?;
            let is_pending =
                done.findings.iter().any(|finding| finding.code == code::APPROVAL_PENDING);
            reply_done(global, if is_pending { "answered" } else { "decided" }, &done)
        }
        PrivilegedCommand::Adopt { task: Some(task), .. } => {
            reply_done(global, "adopted", &project.adopt(&task, actor)?)
        }
        PrivilegedCommand::Adopt { task: None, .. } => reply_advanced(
            global,
            "adopted",
            "There is nothing to adopt.",
            &project.adopt_all(actor)?,
        ),
        PrivilegedCommand::Amend { paths, minor } => {
            global.create_reply(&project.amend(&paths, minor, actor)?, |writer, amended| {
                writer
                    .write_line(0, &[(GREEN, "amended"), (PLAIN, " "), (BOLD, &paths.join(", "))]);
                render_amended(writer, amended);
            })
        }
        PrivilegedCommand::Replace { old, new, confirm } => {
            let replaced = match &confirm {
                Some(id) => project.replace(&old, &new, id, actor)?,
                None => project.preview_replacement(&old, &new)?,
            };
            global.create_reply(&replaced, render_replaced)
        }
        PrivilegedCommand::Reopen { task, reason } => {
            reply_done(global, "reopened", &project.reopen(&task, &reason, actor)?)
        }
        PrivilegedCommand::Waive { task, codes, reason } => {
            reply_done(global, "waived", &project.waive(&task, &codes, &reason, actor)?)
        }
        PrivilegedCommand::Rename { subject, new_name } => {
            reply_done(global, "renamed to", &project.rename(&subject, &new_name, actor)?)
        }
        PrivilegedCommand::Retire { subject, reason } => {
            reply_done(global, "retired", &project.retire(&subject, &reason, actor)?)
        }
        PrivilegedCommand::Restore { path: Some(path), hash, to, list: false } => global
            .create_reply(
                &project.restore(&path, hash.as_deref(), to.as_deref(), actor)?,
                |writer, restored| {
                    writer.write_line(
                        0,
                        &[
                            (GREEN, "restored"),
                            (PLAIN, " "),
                            (BOLD, &restored.path),
                            (DIM, &format!("  {}", &restored.sha256[..12])),
                        ],
                    );
                },
            ),
        PrivilegedCommand::Restore { path, .. } => {
            let kept = project.versions(path.as_deref())?;
            global.create_reply(&json!({ "versions": kept }), |writer, _| {
                render_versions(writer, &kept)
            })
        }
        PrivilegedCommand::Repair { only } => {
            let repaired = project.repair(only.as_deref(), actor)?;
            global.create_reply(&json!({ "repaired": repaired }), |writer, _| {
                for subject in &repaired {
                    render_summary(
                        writer,
                        "repaired",
                        &Done {
                            id: subject.id.clone(),
                            written: subject.written.clone(),
                            ..Done::default()
                        },
                    );
                    subject.reopened.iter().for_each(|phase| {
                        writer.write_line(2, &[(YELLOW, "reopened "), (PLAIN, phase)])
                    });
                }
                if repaired.is_empty() {
                    writer.write_text(0, "There is nothing to repair.");
                }
            })
        }
    })
}

fn render_versions(writer: &mut TerminalWriter, versions: &[Version]) {
    const MAX_LISTED_VERSIONS: usize = 100;
    let row = |version: &Version| {
        let reason = match version.why {
            SnapshotReason::Written => "written by",
            SnapshotReason::Replaced => "replaced by",
            SnapshotReason::Evaluated => "seen by",
            SnapshotReason::SetAside => "set aside from",
        };
        vec![
            (DIM, version.at.clone()),
            (PLAIN, version.path.to_string()),
            (BOLD, version.sha256.to_short_hex()),
            (DIM, format!("{reason} {}", version.task)),
        ]
    };
    let first = versions.len().saturating_sub(MAX_LISTED_VERSIONS);
    if first > 0 {
        writer.write_line(
            0,
            &[(
                DIM,
                &format!(
                    "… {}; name a path, or add `--json`",
                    format_count(first, "earlier version")
                ),
            )],
        );
    }
    writer.write_table(0, versions[first..].iter().map(row).collect());
    if versions.is_empty() {
        writer.write_text(0, "No version is kept.")
    } else {
        writer.write_commands(&["gatefold restore PATH HASH".into()])
    }
}
