//! The commands that change nothing.

use serde_json::json;

use crate::cli::Reply;
use crate::cli::args::{GlobalOptions, ReadCommand};
use crate::cli::render::terminal::{BOLD, DIM, GREEN, PLAIN, TerminalWriter, YELLOW, format_count};
use crate::cli::render::{explain, next, status, usage};
use crate::diagnostic::Result;
use crate::engine::query::cards::list_batch_commands;
use crate::engine::{Card, Log, NextQuery, OverallState, Project, SettingsReport};
use crate::rules::{CheckReport, Merge};

/// How long a list is on a terminal, unless asked otherwise.
const DEFAULT_PAGE_SIZE: usize = 50;

pub(crate) fn run_read_command(command: ReadCommand, global: &GlobalOptions) -> Result<Reply> {
    let project = match command {
        ReadCommand::Next { .. } | ReadCommand::Status { .. } | ReadCommand::Cards { .. } => {
            Box::leak(Box::new(Project::open_with_cache(&global.to_options())?))
        }
        _ => global.open_project()?,
    };
    let get_limit = |limit: Option<usize>| limit.or((!global.json).then_some(DEFAULT_PAGE_SIZE));
    Ok(match command {
        ReadCommand::Next { only, all, role, limit, offset } => {
            let next = project.next(&NextQuery {
                all,
                role,
                offset,
                limit: get_limit(limit),
                worker: global.worker.clone(),
                only,
            })?;
            let reply = global.create_reply(&next, |writer, next| {
                next::render_next(writer, next, offset, project.is_dry_run().then_some(global))
            });
            reply.fail_if(next.state == OverallState::Blocked)
        }
        ReadCommand::Status { only, all } => global
            .create_reply(&project.status(only.as_deref())?, |writer, status| {
                status::render_status(writer, status, all)
            }),
        ReadCommand::Usage { only } => {
            global.create_reply(&project.usage(only.as_deref())?, usage::render_usage)
        }
        ReadCommand::Explain { task } => {
            let whole = project.explain(&task, global.worker.as_deref())?;
            let shown = if global.to_actor().is_agent { whole.without_hidden() } else { whole };
            global.create_reply(&shown, explain::render_explanation)
        }
        ReadCommand::Settings { of } => {
            let reports = project.settings(of.as_deref())?;
            global.create_reply(&json!({ "reports": reports }), |writer, _| {
                reports.iter().for_each(|report| render_settings(writer, report))
            })
        }
        ReadCommand::Cards { limit, offset } => {
            let mut cards = project.cards(offset, limit)?;
            if global.to_actor().is_agent {
                cards = cards.into_iter().map(Card::without_hidden).collect();
            }
            global.create_reply(&json!({ "cards": cards }), |writer, _| {
                cards.iter().for_each(|card| explain::render_card(writer, card));
                if let commands @ [_, ..] = &list_batch_commands(&cards)[..] {
                    writer.write_blank_line();
                    writer.write_text(0, "To answer several of these at once:");
                    writer.write_commands(commands);
                }
                match cards.len() {
                    0 => writer.write_text(0, "No decision awaits an answer."),
                    count if count == limit => writer.write_line(
                        0,
                        &[(DIM, &format!("There may be more: add `--offset {}`.", offset + limit))],
                    ),
                    _ => {}
                }
            })
        }
        ReadCommand::Log { only, limit } => global.create_reply(
            &project.log(only.as_deref(), get_limit(limit).unwrap_or(usize::MAX))?,
            render_log,
        ),
        ReadCommand::Report { name: None, .. } => {
            let reports = project.list_reports()?;
            global.create_reply(&json!({ "reports": reports }), |writer, _| {
                reports.iter().for_each(|report| {
                    writer
                        .write_line(0, &[(BOLD, &report.id), (DIM, &format!("  {}", report.title))])
                });
                if reports.is_empty() {
                    writer.write_text(0, "The rules define no report.");
                }
            })
        }
        ReadCommand::Report { name: Some(name), only } => {
            let report = project.report(&name, only.as_deref())?;
            let reply = global.create_reply(&report, |writer, report| {
                writer.write_raw(&report.markdown);
                writer.write_findings(&report.findings, 0, usize::MAX);
            });
            reply.fail_if(!report.findings.is_empty())
        }
        ReadCommand::Check => global.create_reply(&project.check()?, render_check_report),
    })
}

fn render_check_report(writer: &mut TerminalWriter, checked: &CheckReport) {
    writer.write_findings(&checked.findings, 0, usize::MAX);
    let counts = [(checked.routes, "route"), (checked.phases, "phase"), (checked.gates, "gate")];
    let counts = counts.map(|(count, noun)| format_count(count, noun)).join(", ");
    writer.write_line(0, &[(GREEN, "ok "), (PLAIN, &counts)]);
}

fn render_settings(writer: &mut TerminalWriter, report: &SettingsReport) {
    writer.write_blank_line();
    writer.write_line(0, &[(BOLD, &report.of)]);
    for setting in &report.settings {
        writer.write_line(
            2,
            &[
                (BOLD, &setting.key),
                (PLAIN, &format!(" = {}", setting.value)),
                (DIM, &format!("  from {}", setting.layer)),
            ],
        );
        let verb = if setting.merge == Merge::Replace { "overrides" } else { "combined with" };
        for offer in &setting.overrode {
            writer.write_line(4, &[(DIM, &format!("{verb} {} from {}", offer.value, offer.layer))]);
        }
        if let Some(conflict) = &setting.conflict {
            let layers: Vec<_> = conflict.values.iter().map(|offer| offer.layer.as_str()).collect();
            let outcome = conflict
                .settled_by
                .as_ref()
                .map_or("no layer settles it".into(), |layer| format!("{layer} settles it"));
            writer.write_line(
                4,
                &[
                    (YELLOW, "conflict"),
                    (PLAIN, &format!(" {} disagree; {outcome}", layers.join(" and "))),
                ],
            );
        }
    }
    if report.settings.is_empty() {
        writer.write_line(2, &[(DIM, "no settings")]);
    }
}

fn render_log(writer: &mut TerminalWriter, log: &Log) {
    if log.left_out > 0 {
        writer.write_line(
            0,
            &[(
                DIM,
                &format!(
                    "… {}; `--limit N` shows more",
                    format_count(log.left_out, "earlier event")
                ),
            )],
        );
    }
    for entry in &log.events {
        writer.write_line(
            0,
            &[
                (DIM, &entry.at),
                (PLAIN, "  "),
                (BOLD, &entry.id),
                (PLAIN, &format!("  {} ({})", entry.summary, entry.by)),
            ],
        );
        entry.reason.iter().for_each(|reason| writer.write_text(4, &format!("why: {reason}")));
        entry.writes.iter().for_each(|write| writer.write_line(4, &[(DIM, write)]));
    }
    if log.events.is_empty() {
        writer.write_text(0, "Nothing has been recorded yet.");
    }
    writer.write_findings(&log.findings, 0, DEFAULT_PAGE_SIZE);
}
