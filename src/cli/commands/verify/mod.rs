//! `verify` and `lint`, for people and for CI.

mod annotations;
mod locations;
mod sarif;

use clap::{Args, ValueEnum};
use locations::Locator;
use serde::Serialize;

use crate::cli::args::GlobalOptions;
use crate::cli::render::terminal::{BOLD, DIM, GREEN, PLAIN, RED, TerminalWriter, format_count};
use crate::cli::{Reply, render_error};
use crate::diagnostic::{Finding, Result};
use crate::engine::{LintReport, Project, Verification};
use crate::verify::Branch;

#[derive(Debug, Args)]
pub(crate) struct VerifyArguments {
    /// Replay the branch under the rules, settings and signers of this git commit
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Fail unless these tasks are done or skipped; may be given again
    #[arg(long = "require", value_name = "SELECTOR")]
    required: Vec<String>,
    /// Fail unless every subject whose files the branch changed is finished
    #[arg(long, requires = "base")]
    require_changed: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = OutputFormat::Text)]
    format: OutputFormat,
}

#[derive(Debug, Args)]
pub(crate) struct LintArguments {
    #[arg(value_name = "SELECTOR")]
    only: Option<String>,
    /// Leave out the findings that this git commit has too
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = OutputFormat::Text)]
    format: OutputFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum OutputFormat {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

fn verify_project(
    arguments: &VerifyArguments,
    global: &GlobalOptions,
) -> Result<(&'static Project, Verification)> {
    match &arguments.base {
        Some(base) => {
            let branch: &Branch = Box::leak(Box::new(Branch::open(&global.to_options(), base)?));
            Ok((
                &branch.project,
                branch.verify_with(&arguments.required, arguments.require_changed)?,
            ))
        }
        None => global
            .open_project()
            .and_then(|project| Ok((project, project.verify_with(&arguments.required)?))),
    }
}

/// An answer that every format can show.
trait CheckResult: Serialize {
    /// Whether it passed, its findings, and the notes for a reviewer.
    fn get_findings(&self) -> (bool, &[Finding], &[Finding]);
    fn render(&self, writer: &mut TerminalWriter);
}

impl CheckResult for Verification {
    fn get_findings(&self) -> (bool, &[Finding], &[Finding]) {
        (self.ok, &self.findings, self.base.as_ref().map_or(&[], |base| &base.review))
    }

    fn render(&self, writer: &mut TerminalWriter) {
        render_verification(writer, self);
    }
}

impl CheckResult for LintReport {
    fn get_findings(&self) -> (bool, &[Finding], &[Finding]) {
        (self.ok, &self.findings, &[])
    }

    fn render(&self, writer: &mut TerminalWriter) {
        writer.write_findings(&self.findings, 0, usize::MAX);
        writer.write_blank_line();
        let error_count = self.findings.iter().filter(|finding| finding.is_error()).count();
        let counts = [
            (error_count, "error"),
            (self.findings.len() - error_count, "warning"),
            (self.subjects, "subject"),
        ];
        let [errors, warnings, subjects] = counts.map(|(count, noun)| format_count(count, noun));
        writer.write_line(
            0,
            &[
                if self.ok { (GREEN, "ok") } else { (RED, "failed") },
                (PLAIN, &format!(" {errors} and {warnings} in {subjects}")),
            ],
        );
    }
}

pub(crate) fn run_verify(arguments: VerifyArguments, global: &GlobalOptions) -> Result<Reply> {
    create_reply(verify_project(&arguments, global), arguments.format, global)
}

pub(crate) fn run_lint(arguments: LintArguments, global: &GlobalOptions) -> Result<Reply> {
    let lint = |project: &'static Project| {
        Ok((project, project.lint(arguments.only.as_deref(), arguments.base.as_deref())?))
    };
    create_reply(global.open_project().and_then(lint), arguments.format, global)
}

fn create_reply(
    result: Result<(&Project, impl CheckResult)>,
    format: OutputFormat,
    global: &GlobalOptions,
) -> Result<Reply> {
    let render = match format {
        OutputFormat::Sarif => sarif::render_sarif,
        OutputFormat::Github if !global.json => annotations::render_annotations,
        OutputFormat::Json if !global.json => {
            return Ok(match result {
                Ok((_, answer)) => Reply::from_json(&answer).fail_if(!answer.get_findings().0),
                Err(error) => render_error(error, true),
            });
        }
        _ => {
            let (_, answer) = result?;
            return Ok(global
                .create_reply(&answer, |writer, answer| answer.render(writer))
                .fail_if(!answer.get_findings().0));
        }
    };
    let create_report = |project, status, findings: &[Finding], review: &[Finding]| {
        let locator = Locator::new(global.to_options().root().ok(), project);
        Reply { status, ..Reply::from_text(render(&locator.locate_findings(findings, review))) }
    };
    Ok(match result {
        Ok((project, answer)) => {
            let (ok, findings, review) = answer.get_findings();
            create_report(Some(project), (!ok).into(), findings, review)
        }
        // Rules that do not load are findings too, and belong in the same report.
        Err(error) => create_report(None, error.exit_status(), &error.into_findings(), &[]),
    })
}

fn render_verification(writer: &mut TerminalWriter, verification: &Verification) {
    let Verification { ok, subjects, findings, base } = verification;
    let mut under = String::new();
    if let Some(base) = base {
        under = format!(" under the rules of {}", base.name);
        if !base.review.is_empty() {
            writer.write_line(0, &[(BOLD, "For the reviewer")]);
            for item in &base.review {
                let task = item.task.as_ref().map_or(String::new(), |task| format!("[{task}] "));
                writer.write_line(
                    2,
                    &[(BOLD, &item.code), (PLAIN, " "), (DIM, &task), (PLAIN, &item.message)],
                );
            }
            writer.write_blank_line();
        }
    }
    writer.write_findings(findings, 0, usize::MAX);
    if *ok {
        writer.write_line(
            0,
            &[
                (GREEN, "verified"),
                (PLAIN, &format!(" {}{under}", format_count(*subjects, "subject"))),
            ],
        );
    } else if base.is_some() {
        writer.write_blank_line();
        writer.write_line(0, &[(RED, "failed"), (PLAIN, &under)]);
    }
}
