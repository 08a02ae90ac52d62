//! `test`: each failure, then the gates that are not covered, then the count.

use std::fs;
use std::path::PathBuf;

use crate::cli::args::GlobalOptions;
use crate::cli::render::explain;
use crate::cli::render::terminal::{
    BOLD, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW, format_count,
};
use crate::cli::{Reply, print_reply};
use crate::diagnostic::{IoContext, Result};
use crate::tools::test::{
    GateCoverage, ScenarioFailure, TestQuery, TestReport, hash_rule_set, run_tests,
};

const MAX_SHOWN_FINDINGS: usize = 8;
const WATCH_INTERVAL: std::time::Duration = std::time::Duration::from_millis(200);

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Only the scenarios whose file or name contains this
    filter: Option<String>,
    /// Also fail unless every gate was seen both passing and failing
    #[arg(long)]
    require_coverage: bool,
    /// Empty, delete and edit each file after the phases that use it, and fail if nothing notices
    #[arg(long)]
    mutate: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run again whenever a file of the rule set changes
    #[arg(long)]
    watch: bool,
}

pub(crate) fn run_test(arguments: &Arguments, global: &GlobalOptions) -> Result<Reply> {
    if !arguments.watch {
        return run_once(arguments, global);
    }
    let mut tested_hash = None;
    loop {
        let hash = Some(hash_rule_set(&global.to_options())?);
        if hash != std::mem::replace(&mut tested_hash, hash) {
            // A failure does not end the loop.
            _ = print_reply(run_once(arguments, global), global.json);
            eprintln!("Waiting for a change. Press Ctrl-C to stop.");
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
}

fn run_once(arguments: &Arguments, global: &GlobalOptions) -> Result<Reply> {
    let &Arguments { ref filter, require_coverage, mutate, ref junit, .. } = arguments;
    let query = TestQuery { filter: filter.clone(), require_coverage, mutate };
    let report = run_tests(&global.to_options(), &query)?;
    if let Some(file) = junit {
        let directory = file.parent().unwrap_or(file);
        let written =
            fs::create_dir_all(directory).and_then(|()| fs::write(file, report.to_junit()));
        written.with_io_context("write", file.display())?;
    }
    Ok(global
        .create_reply(&report, |writer, report| render_report(writer, report, &query))
        .fail_if(!report.ok))
}

fn render_report(writer: &mut TerminalWriter, report: &TestReport, query: &TestQuery) {
    report.failures.iter().for_each(|failed| render_failure(writer, failed));
    // A filtered run is not expected to cover the rules.
    let whole = query.filter.is_none() && !report.scenarios.is_empty();
    if !report.uncovered.is_empty() && (whole || query.require_coverage) {
        writer.write_blank_line();
        writer.write_line(0, &[(BOLD, "Gates not covered")]);
        writer.write_table(2, report.uncovered.iter().map(format_uncovered_gate).collect());
    }
    writer.write_blank_line();
    writer.write_findings(&report.findings, 0, usize::MAX);
    writer.write_blank_line();
    let mut counts = format!(
        " {} passed, {} failed; {} of {} covered",
        report.passed,
        report.failed,
        report.gates_covered,
        format_count(report.gates, "gate")
    );
    if let Some(mutations) = &report.mutations {
        let noticed = mutations.iter().filter(|mutation| mutation.noticed).count();
        counts.push_str(&format!(
            "; {noticed} of {} noticed",
            format_count(mutations.len(), "mutation")
        ));
    }
    writer.write_line(
        0,
        &[if report.ok { (GREEN, "ok") } else { (RED, "FAILED") }, (PLAIN, &counts)],
    );
}

fn format_uncovered_gate(gate: &GateCoverage) -> Vec<crate::cli::render::terminal::Cell> {
    let gap = match (gate.seen_passing, gate.seen_failing) {
        (true, _) => "never failed",
        (_, true) => "never passed",
        _ => "never ran",
    };
    vec![
        (BOLD, gate.code.clone()),
        (YELLOW, gap.into()),
        (PLAIN, gate.phases[0].clone()),
        (DIM, format!("{}:{}", gate.file, gate.line)),
    ]
}

fn render_failure(writer: &mut TerminalWriter, failure: &ScenarioFailure) {
    let step = if failure.step > 1 { format!(", step {}", failure.step) } else { String::new() };
    let location = format!("  {}:{}{step}", failure.file, failure.line);
    writer.write_blank_line();
    writer.write_line(0, &[(RED, "FAILED "), (BOLD, &failure.name), (DIM, &location)]);
    for mismatch in &failure.mismatches {
        writer.write_line(2, &[(BOLD, &mismatch.key), (DIM, &format!("  line {}", mismatch.line))]);
        writer.write_line(4, &[(DIM, "expected "), (GREEN, &mismatch.expected)]);
        writer.write_line(4, &[(DIM, "actual   "), (YELLOW, &mismatch.actual)]);
    }
    writer.write_findings(&failure.findings, 2, MAX_SHOWN_FINDINGS);
    explain::render_prints(writer, &failure.printed, 2);
    failure.gates.iter().for_each(|gate| explain::render_gate(writer, gate));
}
