//! `gatefold help`: the commands by who uses them, and what each finding code means.

use clap::CommandFactory;
use serde::Serialize;

use crate::cli::Reply;
use crate::cli::args::{Cli, GlobalOptions};
use crate::cli::render::terminal::{BOLD, DIM, PLAIN};
use crate::diagnostic::{Error, Result, code, suggest_name};
use crate::rules::{Gate, RuleSet};

/// The manual's page is the only source of these texts.
const CODES_PAGE: &str = include_str!("../../../docs/codes.md");

const COMMAND_GROUPS: [(&str, &str); 6] = [
    ("Following the work", "next status explain log report board usage help"),
    (
        "Doing a task, as a person or an agent",
        "start issue open submit complete cancel skip advance plan",
    ),
    (
        "Deciding and correcting, as a person",
        "cards decide amend replace reopen waive adopt restore repair rename retire",
    ),
    ("Running agents", "run setup mcp hook"),
    ("Writing rules", "new check eval test lint simulate diff graph settings schema lsp"),
    ("Setting up a project and its CI", "init packs add upgrade remove verify completions"),
];

#[derive(Serialize)]
struct Explanation {
    title: String,
    /// Each has a label and a text.
    entries: Vec<(&'static str, String)>,
}

/// Returns the grammar with a top-level help that lists the commands in groups. It is built only
/// when help is shown.
pub(crate) fn create_grouped_command() -> clap::Command {
    let (command, mut list) = (Cli::command(), String::new());
    let (heading, literal) =
        (command.get_styles().get_header(), command.get_styles().get_literal());
    for (title, names) in COMMAND_GROUPS {
        list += &*format!("{heading}{title}:{heading:#}\n");
        for subcommand in names.split(' ').filter_map(|name| command.find_subcommand(name)) {
            let (name, about) = (subcommand.get_name(), subcommand.get_about().unwrap_or_default());
            list += &*format!("  {literal}{name:13}{literal:#}{about}\n");
        }
        list.push('\n');
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}"))
}

/// `topic` is a command with any subcommands, or a finding code.
pub(crate) fn run_help(topic: &[String], global: &GlobalOptions) -> Result<Reply> {
    let mut root = create_grouped_command();
    root.build();
    if let Some(command) = topic.iter().try_fold(&root, |parent, name| parent.find_subcommand(name))
    {
        return Ok(Reply::from_text(command.clone().render_long_help().ansi().to_string()));
    }
    let name = topic.join(" ");
    let code = name.to_uppercase().replace('-', "_");
    let explanations = match explain_engine_code(&code) {
        Some(explanation) => vec![explanation],
        None => {
            let rules = match global.to_options().root() {
                Ok(_) => Some(global.open_project()?.load_rules()?.rules.clone()),
                Err(_) => None,
            };
            let gates = Vec::from_iter(rules.iter().flat_map(|rules| list_gates(rules)));
            let matches = gates.iter().filter(|(_, gate)| gate.code.eq_ignore_ascii_case(&code));
            let explanations =
                Vec::from_iter(matches.map(|(phase, gate)| explain_gate(phase, gate)));
            if explanations.is_empty() {
                let known = gates
                    .iter()
                    .map(|(_, gate)| gate.code.as_str())
                    .chain(code::ALL.iter().copied());
                let known = known.chain(root.get_subcommands().map(clap::Command::get_name));
                return Err(Error::usage(
                    format!("`{name}` is no command, and no code of the engine or of a gate here"),
                    suggest_name(&name, known),
                ));
            }
            explanations
        }
    };
    Ok(global.create_reply(&explanations, |writer, explanations| {
        for Explanation { title, entries } in explanations {
            writer.write_blank_line();
            writer.write_line(0, &[(BOLD, title)]);
            for (label, text) in entries {
                writer.write_line(2, &[(DIM, &format!("{label:9}")), (PLAIN, text)]);
            }
        }
    }))
}

fn explain_engine_code(code: &str) -> Option<Explanation> {
    let start = format!("| `{code}` | ");
    let row = CODES_PAGE.lines().find_map(|line| line.strip_prefix(&start)?.strip_suffix(" |"))?;
    let row = regex::regex!(r"\[([^\]]+)\]\([^)]+\)").replace_all(row, "$1");
    let entries = ["Problem", "Example", "Fix"].into_iter().zip(row.split(" | ").map(String::from));
    Some(Explanation { title: code.into(), entries: entries.collect() })
}

/// Returns each gate with its `route/phase`.
fn list_gates(rules: &RuleSet) -> impl Iterator<Item = (String, &Gate)> {
    let phases =
        rules.routes.iter().flat_map(|route| route.phases.iter().map(move |phase| (route, phase)));
    phases.flat_map(|(route, phase)| {
        phase.gates.iter().map(move |gate| (format!("{}/{}", route.id, phase.id), gate))
    })
}

fn explain_gate(phase: &str, gate: &Gate) -> Explanation {
    let is_scripted =
        gate.command.is_none() || gate.get_command().is_some_and(|rule| rule.has_check);
    let entries = [
        ("Requires", gate.about.clone()),
        ("Check", is_scripted.then(|| gate.check.text.trim().into())),
        ("Message", gate.message.as_ref().map(|template| template.text.clone())),
        ("Fix", gate.fix.as_ref().map(|template| template.text.clone())),
        ("Reopens", gate.back_to.clone()),
        ("Rule", Some(gate.span.to_string())),
    ];
    Explanation {
        title: format!("{}, a gate of {phase}", gate.code),
        entries: entries.into_iter().filter_map(|(label, text)| Some((label, text?))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{COMMAND_GROUPS, Cli, CommandFactory, code, explain_engine_code};

    #[test]
    fn every_code_has_a_problem_an_example_and_a_fix() {
        for code in code::ALL {
            assert_eq!(
                explain_engine_code(code).map(|found| found.entries.len()),
                Some(3),
                "{code}"
            );
        }
    }

    #[test]
    fn every_command_is_in_a_group() {
        let grouped =
            BTreeSet::from_iter(COMMAND_GROUPS.iter().flat_map(|(_, names)| names.split(' ')));
        let command = Cli::command();
        assert_eq!(grouped, command.get_subcommands().map(clap::Command::get_name).collect());
    }
}
