//! `run`: progress on stderr as it goes, and a summary at the end.

use std::io::Write;
use std::num::NonZeroUsize;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::next;
use crate::cli::render::terminal::{
    BOLD, CYAN, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW, format_count,
};
use crate::cli::render::usage::{format_duration, format_usage};
use crate::diagnostic::{Finding, Result, format_command};
use crate::engine::TaskKind;
use crate::runner::{self, Budget, Progress, RunReport, RunRequest, RunState, Shard, TaskReport};

const MAX_SHOWN_TASKS: usize = 5;
const MAX_SHOWN_FINDINGS: usize = 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Only these tasks: ROUTE[/SUBJECT[/PHASE]], where `*` matches within a segment
    #[arg(value_name = "SELECTOR")]
    selectors: Vec<String>,
    /// How many tasks go on at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Hand at most this many tasks to agents
    #[arg(long, value_name = "N")]
    max_tasks: Option<usize>,
    /// Start no attempt once this many tokens, input and output, are used
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Start no attempt once the cost has reached this
    #[arg(long, value_name = "X", value_parser = parse_cost)]
    max_cost: Option<f64>,
    /// Wait at most this long for a rate or usage limit to end
    #[arg(long, value_name = "SECONDS", default_value_t = runner::DEFAULT_MAX_WAIT_SECONDS)]
    max_wait: u64,
    /// Only this route; may be given again
    #[arg(long = "route", value_name = "ROUTE")]
    routes: Vec<String>,
    /// Only the I-th of N parts of the subjects, for one of N machines
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Give each task in place its own git worktree
    #[arg(long)]
    worktrees: bool,
}

fn parse_cost(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|cost: &f64| cost.is_finite() && *cost >= 0.0)
        .ok_or("write a number such as 2.50")
}

pub(crate) fn run_agents(arguments: Arguments, global: &GlobalOptions) -> Result<Reply> {
    let project = global.open_for_writing()?;
    let request = RunRequest {
        jobs: arguments.jobs,
        max_tasks: arguments.max_tasks,
        budget: Budget { max_tokens: arguments.max_tokens, max_cost: arguments.max_cost },
        max_wait: Duration::from_secs(arguments.max_wait),
        routes: [arguments.selectors, arguments.routes].concat(),
        shard: arguments.shard,
        worktrees: arguments.worktrees,
    };
    runner::catch_interrupts()?;
    // It draws nothing unless stderr is a terminal.
    let status_line = if global.json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
    status_line.set_style(
        ProgressStyle::with_template("{elapsed_precise} {wide_msg}")
            .unwrap_or_else(|_| status_line.style()),
    );
    status_line.enable_steady_tick(Duration::from_millis(500));
    let report = runner::run(project, &request, &global.to_actor(), &|progress| match progress {
        Progress::Status { completed, remaining, usage } => {
            let usage = format_usage(&usage).map_or(String::new(), |usage| format!(", {usage}"));
            status_line.set_message(format!("{completed} done, {remaining} left{usage}"));
        }
        _ if global.json => {}
        _ => {
            let mut writer = TerminalWriter::new(None);
            render_progress(&mut writer, progress);
            // The run continues even if stderr is closed.
            status_line
                .suspend(|| anstream::stderr().lock().write_all(writer.finish().as_bytes()).ok());
        }
    });
    status_line.finish_and_clear();
    let report = report?;
    Ok(global.create_reply(&report, render_summary).fail_if(report.state.is_failure()))
}

fn format_effort(task: &TaskReport) -> String {
    match task.attempts {
        0 | 1 => format!("  {}", format_duration(task.seconds)),
        attempts => format!("  {}, {attempts} attempts", format_duration(task.seconds)),
    }
}

fn render_progress(writer: &mut TerminalWriter, progress: Progress) {
    match progress {
        Progress::Warning(finding) => writer.write_findings(std::slice::from_ref(finding), 0, 1),
        Progress::Started { task, agent, attempt } => {
            let again = if attempt > 1 { format!(", attempt {attempt}") } else { String::new() };
            writer.write_line(
                0,
                &[(CYAN, "started "), (PLAIN, task), (DIM, &format!("  agent {agent}{again}"))],
            );
        }
        Progress::Status { .. } => {}
        Progress::Paused { agent, until, reason } => {
            writer.write_line(
                0,
                &[(YELLOW, "paused "), (PLAIN, &format!("agent {agent} until {until}"))],
            );
            writer.write_line(2, &[(DIM, reason.lines().last().unwrap_or_default())]);
        }
        Progress::Refused { task, findings } => {
            writer.write_line(0, &[(YELLOW, "refused "), (PLAIN, task)]);
            writer.write_findings(findings, 2, MAX_SHOWN_TASKS);
        }
        Progress::Completed(task) => {
            let verb = if task.kind == TaskKind::Work { "completed " } else { "ran " };
            writer.write_line(0, &[(GREEN, verb), (BOLD, &task.id), (DIM, &format_effort(task))]);
            task.sent_back
                .iter()
                .for_each(|task| writer.write_line(2, &[(YELLOW, "sent back "), (PLAIN, task)]));
        }
        Progress::GivenUp(task) => {
            let codes: indexmap::IndexSet<_> =
                task.findings.iter().map(|finding| finding.code.as_str()).collect();
            writer.write_line(
                0,
                &[
                    (RED, "gave up "),
                    (BOLD, &task.id),
                    (DIM, &format_effort(task)),
                    (PLAIN, &format!("  {}", Vec::from_iter(codes).join(", "))),
                ],
            );
        }
    }
}

fn render_omitted_count(writer: &mut TerminalWriter, count: usize) {
    if count > MAX_SHOWN_TASKS {
        writer.write_line(
            0,
            &[(DIM, &format!("… and {}", format_count(count - MAX_SHOWN_TASKS, "more task")))],
        );
    }
}

fn render_summary(writer: &mut TerminalWriter, report: &RunReport) {
    let (style, word, meaning) = match report.state {
        RunState::Done => (GREEN, "done", "every task of this run is done or skipped".into()),
        RunState::Person => (YELLOW, "stopped", "only a person can continue".into()),
        RunState::Waiting => {
            (YELLOW, "waiting", "what is left is held, or waits for work outside this run".into())
        }
        RunState::Capped => {
            (YELLOW, "stopped", "the limit on tasks, tokens or cost is reached".into())
        }
        RunState::Blocked => (RED, "blocked", "something must be fixed first".into()),
        RunState::GaveUp => (
            RED,
            "gave up",
            format!(
                "on {}; the work is kept for the next run",
                format_count(report.given_up.len(), "task")
            ),
        ),
        RunState::Interrupted => (RED, "interrupted", "the work is kept for the next run".into()),
    };
    writer.write_line(0, &[(style, word), (PLAIN, " "), (PLAIN, &meaning)]);
    let (tasks, attempts) = (
        format_count(report.completed.len(), "task"),
        format_count(report.attempts as usize, "attempt"),
    );
    writer.write_line(
        2,
        &[(
            DIM,
            &format!(
                "{tasks} completed in {}, with {attempts} by agents",
                format_duration(report.seconds)
            ),
        )],
    );
    format_usage(&report.usage).inspect(|usage| writer.write_line(2, &[(DIM, usage)]));
    for held in report.held.iter().take(MAX_SHOWN_TASKS) {
        writer.write_line(2, &[(DIM, &format!("{} holds {}", held.worker, held.task))]);
    }
    for task in report.given_up.iter().take(MAX_SHOWN_TASKS) {
        writer.write_blank_line();
        writer.write_line(0, &[(BOLD, &task.id), (DIM, &format_effort(task))]);
        writer.write_findings(&task.findings, 2, MAX_SHOWN_FINDINGS);
        task.run.iter().for_each(|run| writer.write_line(2, &[(DIM, "record "), (PLAIN, run)]));
    }
    render_omitted_count(writer, report.given_up.len());
    let is_reported = |finding: &&Finding| {
        report.given_up.iter().any(|task| finding.task.as_ref() == Some(&task.id))
    };
    let blocked: Vec<_> = report
        .findings
        .iter()
        .filter(|finding| finding.is_error() && !is_reported(finding))
        .cloned()
        .collect();
    if !blocked.is_empty() {
        writer.write_blank_line();
        writer.write_findings(&blocked, 0, MAX_SHOWN_FINDINGS);
    }
    if let Some(first) = report.after_merge.first() {
        writer.write_blank_line();
        let count = format_count(report.after_merge.len(), "task");
        writer.write_text(0, &format!("Files that all shards share are left alone ({count}, such as {first}). Merge the branches, then run without `--shard`."));
    }
    for task in report.for_person.iter().take(MAX_SHOWN_TASKS) {
        writer.write_blank_line();
        next::render_task(writer, task);
        writer.write_commands(&task.commands);
    }
    render_omitted_count(writer, report.person_count);
    if report.state == RunState::Waiting && report.after_merge.is_empty() {
        writer.write_commands(&[format_command(&["next"])]);
    }
}
