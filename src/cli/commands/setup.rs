//! `gatefold setup`.

use clap::Args;

use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::terminal::{BOLD, DIM, GREEN, PLAIN, RED, TerminalWriter, YELLOW};
use crate::diagnostic::{Error, Result};
use crate::hooks::AgentProgram;
use crate::hooks::setup::{self, SetupReport};

#[derive(Debug, Args)]
pub(crate) struct SetupArguments {
    agent: AgentProgram,
    /// Show the changes, and write nothing
    #[arg(long, alias = "dry-run")]
    preview: bool,
    /// Remove what `setup` installed
    #[arg(long)]
    undo: bool,
}

pub(crate) fn run_setup(
    &SetupArguments { agent, preview, undo }: &SetupArguments,
    global: &GlobalOptions,
) -> Result<Reply> {
    if global.to_options().is_dry_run() {
        return Err(Error::dry_run());
    }
    let setup = setup::Setup { program: agent, undo, preview };
    Ok(global
        .create_reply(&setup.run(&global.to_options().root()?, &global.to_actor())?, render_report))
}

fn render_report(writer: &mut TerminalWriter, report: &SetupReport) {
    for change in &report.changes {
        if !report.preview {
            writer
                .write_line(0, &[(GREEN, &format!("{}d ", change.action)), (PLAIN, &change.path)]);
            continue;
        }
        writer
            .write_line(0, &[(YELLOW, &format!("would {} ", change.action)), (BOLD, &change.path)]);
        for line in change.diff.lines() {
            let style = match line.chars().next() {
                Some('+') => GREEN,
                Some('-') => RED,
                _ => DIM,
            };
            writer.write_line(2, &[(style, line)]);
        }
        writer.write_blank_line();
    }
    if report.changes.is_empty() {
        writer.write_text(0, "There is nothing to change.");
    }
    report.notes.iter().for_each(|note| writer.write_line(0, &[(YELLOW, "note "), (PLAIN, note)]));
}
