//! Parses a request, calls the library, and renders the answer. No policy lives here.

mod args;
mod commands;
mod render;
#[cfg(test)]
mod schema_tests;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use args::{Cli, Command, GlobalOptions};
use clap::{CommandFactory, Parser};
use render::terminal::TerminalWriter;
use serde::Serialize;
use serde_json::json;

use crate::diagnostic::{Error, Finding, Result};
use crate::engine::{Actor, Options, Project, Rules, TASK_VARIABLE};
use crate::rules::Pack;

/// What a command prints, and its exit status.
#[derive(Default)]
pub struct Reply {
    output: String,
    /// For stderr.
    notes: String,
    status: u8,
}

impl Reply {
    fn from_text(output: String) -> Self {
        Self { output, ..Self::default() }
    }

    fn from_json(answer: &impl Serialize) -> Self {
        match serde_json::to_string(answer) {
            Ok(json) => Self::from_text(json + "\n"),
            Err(error) => {
                let message = format!(
                    "the command succeeded, but its answer cannot be encoded as JSON: {error}"
                );
                let fix = "move the project to a path that is valid UTF-8, or omit `--json`";
                let findings = [Finding::new(crate::diagnostic::code::IO_ERROR, message, fix)];
                Self {
                    output: format!("{}\n", json!({ "findings": findings })),
                    status: 3,
                    ..Self::default()
                }
            }
        }
    }

    fn fail_if(self, failed: bool) -> Self {
        Self { status: self.status.max(failed.into()), ..self }
    }
}

impl GlobalOptions {
    fn to_options(&self) -> Options {
        let rules = match (&self.rules, &self.pack) {
            (Some(directory), _) => Rules::Folder(directory.clone()),
            (None, Some(name)) => Rules::Pack(name.clone()),
            (None, None) => Rules::Own,
        };
        Options { project: self.project.clone(), rules, set: self.set.clone() }
    }

    /// The process is about to end, so freeing a large cache would only cost time.
    fn open_project(&self) -> Result<&'static Project> {
        Ok(Box::leak(Box::new(Project::open(&self.to_options())?)))
    }

    fn open_for_writing(&self) -> Result<&'static Project> {
        if self.to_options().is_dry_run() { Err(Error::dry_run()) } else { self.open_project() }
    }

    fn to_actor(&self) -> Actor {
        let name = self.worker.clone().unwrap_or_else(Actor::default_name);
        Actor { name, is_agent: std::env::var_os(TASK_VARIABLE).is_some(), key: self.key.clone() }
    }

    /// Formats `answer` as JSON, or with `render`.
    fn create_reply<T: Serialize>(
        &self,
        answer: &T,
        render: impl FnOnce(&mut TerminalWriter, &T),
    ) -> Reply {
        if self.json {
            return Reply::from_json(answer);
        }
        let mut writer = TerminalWriter::new(self.project.as_deref());
        render(&mut writer, answer);
        Reply::from_text(writer.finish())
    }
}

pub fn main() -> ExitCode {
    let (wants_json, result) = match Cli::try_parse() {
        Ok(Cli { command, global }) => (global.json, dispatch_command(command, &global)),
        Err(error) if let Some(status) = commands::hook::report_usage_error(&error) => {
            return status;
        }
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            let text = error.to_string();
            let message =
                text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            (true, Err(Error::usage(message, "see `gatefold --help`")))
        }
        // The same error, with the commands in groups if it shows the help.
        Err(error) => {
            commands::help::create_grouped_command().try_get_matches().err().unwrap_or(error).exit()
        }
    };
    print_reply(result, wants_json)
}

fn print_reply(result: Result<Reply>, wants_json: bool) -> ExitCode {
    let (Reply { output, notes, status }, failed) = match result {
        Ok(reply) => (reply, false),
        Err(error) => (render_error(error, wants_json), true),
    };
    anstream::eprint!("{notes}");
    let printed = if wants_json {
        std::io::stdout().write_all(output.as_bytes())
    } else if failed {
        anstream::stderr().write_all(output.as_bytes())
    } else if anstream::stdout().current_choice() == anstream::ColorChoice::Never {
        // Stripping as it writes would take a system call for each line.
        std::io::stdout().write_all(anstream::adapter::strip_str(&output).to_string().as_bytes())
    } else {
        anstream::stdout().write_all(output.as_bytes())
    };
    match printed {
        // A reader that stops early, such as `head`, has what it wanted.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => ExitCode::from(3),
        _ => ExitCode::from(status),
    }
}

fn render_error(error: Error, as_json: bool) -> Reply {
    let may_be_confined =
        matches!(error, Error::Io { .. }) && std::env::var_os(TASK_VARIABLE).is_some();
    let (status, mut findings) = (error.exit_status(), error.into_findings());
    for finding in findings.iter_mut().filter(|_| may_be_confined) {
        finding.fix += "; a confined agent cannot reach the project, so write the outputs and end, and the run submits them";
    }
    if as_json {
        return Reply {
            output: format!("{}\n", json!({ "findings": findings })),
            status,
            ..Reply::default()
        };
    }
    let mut writer = TerminalWriter::new(None);
    writer.write_findings(&findings, 0, usize::MAX);
    Reply { output: writer.finish(), status, ..Reply::default() }
}

fn dispatch_command(command: Command, global: &GlobalOptions) -> Result<Reply> {
    match command {
        Command::Read(command) => commands::read::run_read_command(command, global),
        Command::Verify(request) => commands::verify::run_verify(request, global),
        Command::Lint(request) => commands::verify::run_lint(request, global),
        Command::Work(command) => commands::write::run_work_command(command, global),
        Command::Run(args) => commands::run::run_agents(args, global),
        Command::Power(command) => commands::write::run_privileged_command(command, global),
        Command::Simulate(arguments) => commands::simulate::run_simulate(&arguments, global),
        Command::Test(arguments) => commands::test::run_test(&arguments, global),
        Command::Diff => commands::diff::run(global),
        Command::Plan(arguments) => commands::plan::run_plan(&arguments, global),
        Command::Board(request) => commands::board::run(request, global),
        Command::Init => commands::write::run_init(global),
        Command::Setup(arguments) => commands::setup::run_setup(&arguments, global),
        Command::Hook(arguments) => Ok(commands::hook::run(&arguments, global)),
        Command::Mcp => crate::mcp::serve_stdio(global.to_options(), global.to_actor().name)
            .map(|()| Reply::default()),
        Command::Lsp => {
            crate::lsp::serve_stdio().map(|is_clean| Reply::default().fail_if(!is_clean))
        }
        Command::Source(command) => commands::upgrade::run_source_command(&command, global),
        Command::Author(command) => commands::authoring::run(command, global),
        Command::Help { topic } => commands::help::run_help(&topic, global),
        Command::Packs => {
            let packs = Pack::list_all();
            let listed: Vec<_> = packs
                .iter()
                .map(|pack| json!({ "name": pack.name, "about": pack.about }))
                .collect();
            Ok(global.create_reply(&json!({ "packs": listed }), |writer, _| {
                writer.write_table(
                    0,
                    packs
                        .iter()
                        .map(|pack| {
                            vec![
                                (render::terminal::BOLD, pack.name.clone()),
                                (render::terminal::PLAIN, pack.about.clone()),
                            ]
                        })
                        .collect(),
                );
            }))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "gatefold", &mut script);
            let script = String::from_utf8_lossy(&script);
            Ok(global
                .create_reply(&json!({ "script": script }), |writer, _| writer.write_raw(&script)))
        }
    }
}
