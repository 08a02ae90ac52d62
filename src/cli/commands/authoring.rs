//! The commands for writing rules.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::explain::render_prints;
use crate::cli::render::terminal::{BOLD, DIM, GREEN, PLAIN, TerminalWriter, YELLOW};
use crate::diagnostic::{Error, Result, code, format_command, suggest_name};
use crate::rules::{get_json_schema, list_json_schemas};
use crate::tools::eval::{Evaluation, Expression, evaluate_on_file, evaluate_on_task};
use crate::tools::graph::draw_graph;
use crate::tools::scaffold::{Scaffold, ScaffoldReport, create_scaffold};

#[derive(Debug, Subcommand)]
pub(crate) enum AuthoringCommand {
    /// Make a small working route, gate or template, with its test
    New {
        #[command(subcommand)]
        what: NewCommand,
        /// Put the files in this rule set, such as a trial copy, and not in the project's
        #[arg(long, global = true, value_name = "DIR")]
        into: Option<PathBuf>,
    },
    /// Try a Rhai expression against a real task, or against a file as `doc`
    Eval {
        #[arg(value_name = "TASK|FILE")]
        target: String,
        #[arg(allow_hyphen_values = true)]
        expression: String,
        /// Take it as a MiniJinja template
        #[arg(long)]
        template: bool,
    },
    /// Draw the routes and their state as a Mermaid flowchart
    Graph {
        #[arg(value_name = "ROUTE[/SUBJECT]")]
        only: Option<String>,
    },
    /// Print the JSON Schema of a file, such as `route`, or of an answer, such as `output/next`
    Schema { name: Option<String> },
}

#[derive(Debug, Subcommand)]
pub(crate) enum NewCommand {
    /// A route with one phase and one gate
    Route { id: String },
    /// An overlay that adds a gate to a phase
    Gate {
        #[arg(value_name = "ROUTE/PHASE")]
        phase: String,
        /// The code of its findings, such as NO_TODO
        code: String,
    },
    /// A template of the pack's own kind, or the text that an output starts with
    Template {
        name: String,
        /// The output that is to start with it
        #[arg(long = "for", value_name = "ROUTE/ARTIFACT")]
        output: Option<String>,
    },
}

pub(crate) fn run(command: AuthoringCommand, global: &GlobalOptions) -> Result<Reply> {
    Ok(match command {
        AuthoringCommand::New { what: description, into } => {
            let scaffold = match &description {
                NewCommand::Route { id } => Scaffold::Route { id },
                NewCommand::Gate { phase, code } => Scaffold::Gate { phase, code },
                NewCommand::Template { name, output } => {
                    Scaffold::Template { name, output: output.as_deref() }
                }
            };
            let report = create_scaffold(
                &global.to_options(),
                into.as_deref(),
                scaffold,
                &global.to_actor(),
            )?;
            global.create_reply(&report, |writer, report| render_created(writer, report, into))
        }
        AuthoringCommand::Eval { target, expression, template } => {
            let evaluation =
                evaluate_target(&target, &Expression::new(&expression, template), global)?;
            let reply = global.create_reply(&evaluation, render_evaluation);
            // On stderr, so that a shell can capture the value alone.
            if global.json { reply } else { Reply { notes: format_details(&evaluation), ..reply } }
        }
        AuthoringCommand::Graph { only } => global
            .create_reply(&draw_graph(global.open_project()?, only.as_deref())?, |writer, item| {
                writer.write_raw(&item.mermaid)
            }),
        AuthoringCommand::Schema { name } => {
            let names = list_json_schemas();
            let fix =
                suggest_name(name.as_deref().unwrap_or_default(), names.iter().map(String::as_str));
            let message = name
                .as_ref()
                .map_or("no schema is named".into(), |item| format!("there is no schema `{item}`"));
            let schema = name
                .as_deref()
                .and_then(get_json_schema)
                .ok_or_else(|| Error::usage(message, fix))?;
            Reply::from_text(schema.into())
        }
    })
}

fn evaluate_target(
    target: &str,
    expression: &Expression,
    global: &GlobalOptions,
) -> Result<Evaluation> {
    let (path, is_agent) = (Path::new(target), global.to_actor().is_agent);
    let is_in_project = global.project.is_some() || global.to_options().root().is_ok();
    let project = (is_in_project || !path.is_file()).then(|| global.open_project()).transpose()?;
    match project {
        Some(project) if !path.is_file() || project.rules().parse_task(target).is_ok() => {
            evaluate_on_task(project, target, expression, is_agent)
        }
        _ if is_agent => Err(Error::refused(
            code::NOT_ALLOWED,
            "an agent may evaluate only against a task",
            "name a task",
        )),
        _ => evaluate_on_file(project.map(|project| project.rules()).as_deref(), path, expression),
    }
}

fn render_created(writer: &mut TerminalWriter, report: &ScaffoldReport, into: Option<PathBuf>) {
    report
        .created
        .iter()
        .for_each(|path| writer.write_line(0, &[(GREEN, "created "), (PLAIN, path)]));
    writer.write_findings(&report.findings, 0, usize::MAX);
    let into = into.map(|directory| directory.display().to_string());
    let rules = into.iter().flat_map(|directory| ["--rules", directory]);
    writer
        .write_commands(&[format_command(&["test"].into_iter().chain(rules).collect::<Vec<_>>())]);
}

fn render_evaluation(writer: &mut TerminalWriter, evaluation: &Evaluation) {
    let shown = match &evaluation.value {
        serde_json::Value::Null => "()".into(),
        serde_json::Value::String(text) if !text.trim().is_empty() => text.clone(),
        value => format!("{value:#}"),
    };
    shown.lines().for_each(|line| writer.write_line(0, &[(BOLD, line)]));

    for (verb, paths) in
        [("would write ", &evaluation.writes), ("would remove ", &evaluation.removes)]
    {
        paths.iter().for_each(|path| writer.write_line(2, &[(YELLOW, verb), (PLAIN, path)]));
    }
}

/// Returns what the script printed and read.
fn format_details(evaluation: &Evaluation) -> String {
    let mut writer = TerminalWriter::new(None);
    render_prints(&mut writer, &evaluation.printed, 2);
    // A lone name or property would only say its value again.
    let compact = evaluation.value.to_string();
    for read_value in evaluation.seen.iter().filter(|read_value| read_value.value != compact) {
        writer
            .write_line(2, &[(DIM, &format!("{} = {}", read_value.expression, read_value.value))]);
    }
    writer.finish()
}
