//! `plan`: a subject's tasks under a plan, with what was injected.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::diff;
use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::terminal::{
    BOLD, CYAN, Cell, DIM, GREEN, PLAIN, TerminalWriter, YELLOW, format_count,
};
use crate::diagnostic::{Error, Result, format_command};
use crate::plan::{self, CompiledPlan, NodeOrigin, PlanNode, Proposal};

const MAX_PROPOSAL_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    #[arg(value_name = "ROUTE/SUBJECT")]
    subject: String,
    /// The proposal, in JSON, TOML or YAML; `-` reads JSON or YAML from a pipe [default: show the present plan]
    file: Option<PathBuf>,
    /// Compile the proposal, and record nothing
    #[arg(long, requires = "file")]
    check: bool,
}

pub(crate) fn run_plan(
    Arguments { subject, file, check }: &Arguments,
    global: &GlobalOptions,
) -> Result<Reply> {
    let Some(file) = file else {
        return Ok(global.create_reply(
            &plan::show(global.open_project()?, subject)?,
            |writer, compiled| {
                render_plan(writer, compiled);
                render_plan_schema(writer, compiled);
            },
        ));
    };
    let (name, text) = (file.to_string_lossy(), read_proposal(file)?);
    let proposal =
        Proposal { name: if name == "-" { "standard input" } else { &name }, text: &text };
    let compiled = match check {
        true => plan::check(global.open_project()?, subject, proposal)?,
        false => plan::propose(global.open_for_writing()?, subject, proposal, &global.to_actor())?,
    };
    Ok(global.create_reply(&compiled, render_plan))
}

fn read_proposal(file: &Path) -> Result<String> {
    let report_error = |cause: String| {
        Error::usage(
            format!("cannot read the plan `{}`: {cause}", file.display()),
            "name its file, or pipe it in",
        )
    };
    let source: Box<dyn Read> = match file.to_str() {
        Some("-") if std::io::stdin().is_terminal() => {
            return Err(report_error("nothing is piped in".into()));
        }
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(file).map_err(|error| report_error(error.to_string()))?),
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_PROPOSAL_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|item| report_error(item.to_string()))?;
    if bytes.len() as u64 > MAX_PROPOSAL_BYTES {
        return Err(report_error("it is larger than 1 MiB".into()));
    }
    crate::text::decode(&bytes).ok_or_else(|| report_error("it is not UTF-8".into()))
}

fn render_plan(writer: &mut TerminalWriter, compiled: &CompiledPlan) {
    let state = match (&compiled.plan, compiled.recorded) {
        (None, _) => (DIM, "no plan for "),
        (Some(_), true) => (GREEN, "plan recorded for "),
        (Some(_), false) => (YELLOW, "plan checked, and not recorded, for "),
    };
    writer.write_line(0, &[state, (BOLD, &compiled.subject)]);
    if let Some(plan) = &compiled.plan {
        writer.write_text(2, &format!("why: {}", plan.reason.trim()));
        plan.settings
            .iter()
            .for_each(|(key, value)| writer.write_text(2, &format!("{key} = {value}")));
        plan.rounds.iter().for_each(|(phase, count)| {
            writer.write_text(2, &format!("rounds of {phase}: {count}"))
        });
    }
    let budget = compiled.budget.map_or(String::new(), |budget| format!(" of {budget}"));
    writer.write_text(2, &format!("cost: {}{budget}", compiled.cost));
    writer.write_blank_line();
    writer.write_table(
        2,
        compiled.graph.iter().map(|node| format_row(node, compiled.plan.is_some())).collect(),
    );
    if compiled.plan.is_some() {
        let gates = compiled.injected.values().map(Vec::len).sum();
        writer.write_blank_line();
        writer.write_text(
            0,
            &format!(
                "Injected {} with {}.",
                format_count(compiled.injected.len(), "phase"),
                format_count(gates, "gate")
            ),
        );
    }
    writer.write_findings(&compiled.findings, 0, usize::MAX);
    if !compiled.changes.is_empty() {
        writer.write_blank_line();
        diff::render_state_changes(writer, &compiled.changes);
    }
}

fn format_row(node: &PlanNode, has_plan: bool) -> Vec<Cell> {
    let (style, origin) = match node.origin {
        NodeOrigin::Planned => (CYAN, "planned"),
        NodeOrigin::Injected if has_plan => (YELLOW, "injected"),
        NodeOrigin::Injected => (PLAIN, "on"),
        NodeOrigin::Skipped => (DIM, "skipped"),
        NodeOrigin::Off => (DIM, "off"),
    };
    let formal = node.formal.iter().map(|path| format!("writes {path}"));
    let condition = node.conditional.then(|| "if its condition holds".into());
    let details: Vec<String> = node.gates.iter().cloned().chain(formal).chain(condition).collect();
    vec![(style, origin.into()), (BOLD, node.phase.clone()), (DIM, details.join(", "))]
}

/// Describes the plan schema for a person.
fn render_plan_schema(writer: &mut TerminalWriter, compiled: &CompiledPlan) {
    let range = |schema: &Value| match (&schema["enum"], &schema["items"]["enum"]) {
        (values @ Value::Array(_), _) => format!("one of {values}"),
        (_, items @ Value::Array(_)) => format!("any of {items}"),
        _ if schema["type"] == "boolean" => "true or false".into(),
        _ => format!("{} to {}", schema["minimum"], schema["maximum"]),
    };
    let mut rows = Vec::new();
    for table in ["settings", "rounds"] {
        for (key, schema) in
            compiled.schema["properties"][table]["properties"].as_object().into_iter().flatten()
        {
            let about = schema["description"].as_str().unwrap_or_default();
            rows.push(vec![
                (BOLD, format!("{table}.{key}")),
                (PLAIN, range(schema)),
                (DIM, about.into()),
            ]);
        }
    }
    writer.write_blank_line();
    writer.write_text(
        0,
        "A plan has a `reason`. It may order phases in `steps`, `skip` optional ones, and set:",
    );
    writer.write_table(
        2,
        if rows.is_empty() { vec![vec![(DIM, "nothing else".into())]] } else { rows },
    );
    writer.write_commands(&[format_command(&["plan", &compiled.subject, "FILE"])]);
}
