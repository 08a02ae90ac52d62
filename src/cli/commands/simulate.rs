//! `simulate`: each turn, and where the simulation stops.

use std::path::PathBuf;

use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::next;
use crate::cli::render::terminal::{
    BOLD, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW, format_count,
};
use crate::diagnostic::{Finding, Result};
use crate::engine::{OverallState, TaskKind};
use crate::tools::simulate::{Simulation, Turn, TurnOutcome, run_simulation};

const MAX_SHOWN_FINDINGS: usize = 5;
const MAX_SHOWN_STOPS: usize = 10;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Stop before this task; TASK@2 is its second attempt
    #[arg(long, value_name = "TASK")]
    until: Option<String>,
    /// Save the resulting project in this new directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn run_simulate(arguments: &Arguments, global: &GlobalOptions) -> Result<Reply> {
    let Arguments { until, out } = arguments;
    let simulation = run_simulation(&global.to_options(), until.as_deref(), out.as_deref())?;
    let failed = simulation.state == OverallState::Blocked
        || simulation
            .findings
            .iter()
            .any(|finding| finding.code == crate::diagnostic::code::NO_TASK);
    Ok(global.create_reply(&simulation, render_simulation).fail_if(failed))
}

fn render_simulation(writer: &mut TerminalWriter, simulation: &Simulation) {
    simulation.turns.iter().for_each(|shown| render_turn(writer, shown));
    for stop in simulation.stops.iter().take(MAX_SHOWN_STOPS) {
        writer.write_blank_line();
        writer.write_line(0, &[(YELLOW, "stops at "), (BOLD, &stop.task)]);
        writer.write_findings(&stop.findings, 2, MAX_SHOWN_FINDINGS);
    }
    if let Some(more @ 1..) = simulation.stops.len().checked_sub(MAX_SHOWN_STOPS) {
        writer.write_line(0, &[(DIM, &format!("… and at {}", format_count(more, "more task")))]);
    }
    writer.write_blank_line();
    writer.write_findings(&simulation.findings, 0, usize::MAX);
    writer.write_blank_line();
    let after = format!(" after {}", format_count(simulation.steps.len(), "step"));
    match (&simulation.task, simulation.state) {
        (Some(task), _) => writer.write_line(
            0,
            &[(YELLOW, "stopped"), (PLAIN, &after), (PLAIN, "; next is "), (BOLD, &task.id)],
        ),
        (None, OverallState::Done) => writer.write_line(0, &[(GREEN, "done"), (PLAIN, &after)]),
        (None, _) => writer.write_line(0, &[(RED, "blocked"), (PLAIN, &after)]),
    }
    if let Some(directory) = &simulation.out {
        writer.write_text(0, &format!("The resulting project is in {}", directory.display()));
    }
}

fn render_turn(writer: &mut TerminalWriter, turn: &Turn) {
    let outcome = match turn.outcome {
        TurnOutcome::Done => (GREEN, "done    "),
        TurnOutcome::Skipped => (DIM, "skipped "),
        TurnOutcome::Refused => (RED, "refused "),
    };
    let detail = match (&turn.option, turn.kind) {
        (Some(option), _) => format!("  {option}"),
        (None, TaskKind::Work) => String::new(),
        (None, TaskKind::Command) => "  command, not run".into(),
        (None, kind) => format!("  {}", next::format_kind(kind)),
    };
    writer.write_line(0, &[outcome, (BOLD, &turn.task), (DIM, &detail)]);
    for Finding { code, message, .. } in
        turn.findings.iter().filter(|finding| finding.is_error()).take(MAX_SHOWN_FINDINGS)
    {
        writer.write_line(8, &[(YELLOW, code), (PLAIN, " "), (PLAIN, message)]);
    }
    for task in &turn.sent_back {
        writer.write_line(8, &[(YELLOW, "sends back "), (BOLD, task)]);
    }
}
