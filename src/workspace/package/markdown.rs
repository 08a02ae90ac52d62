//! The task package as a worker reads it, within a size budget.

use std::fmt::Write;

use indexmap::IndexMap;

use super::schema_text::{LEGEND, format_schema};
use super::{Package, PackageOutput};
use crate::diagnostic::{Finding, Severity, code};
use crate::text::data::Format;

/// Reserved for the note on what was omitted.
const RESERVED_BYTES: usize = 400;
/// Where an agent that `run` starts writes its outputs.
pub(super) const RUN_OUTPUT_LOCATION: &str = "below the current directory";

/// Through what the work is handed in.
#[derive(Clone, Copy)]
pub(crate) enum Interface {
    CommandLine,
    /// The tools of the MCP server.
    Tools,
    Run,
}

/// Returns the text, and the titles of the parts that did not fit.
pub(crate) fn render_markdown(
    package: &Package,
    budget: usize,
    interface: Interface,
) -> (String, Vec<String>) {
    let (location, reply_path) = match interface {
        Interface::Run => (RUN_OUTPUT_LOCATION, package.reply.as_deref()),
        _ if package.in_place => ("in the project itself", None),
        _ => ("in this workspace", None),
    };
    let parts = vec![
        (0, "Task", format_heading(package)),
        (2, "Instructions", package.prompt.clone().unwrap_or_default()),
        (1, "What to change", format_requests(package)),
        (1, "What is wrong now", format_findings(package)),
        (5, "The review", format_evidence(package)),
        (6, "Changes", format_changes(package)),
        (7, "Sources", format_sources(package)),
        (0, "Outputs", format_outputs(package, location, reply_path)),
        (4, "Schemas", format_schemas(package)),
        (3, "Gates", format_gates(package)),
        (6, "Settings", format_settings(package)),
        (8, "Earlier attempts", format_attempts(package)),
        (0, "Finishing", format_finishing(package, interface)),
    ];
    fit_to_budget(
        &package.task.id,
        parts,
        budget,
        "`.gatefold/task.json`, in the task's workspace,",
    )
}

/// `parts` are in reading order, each with its rank. The lowest ranks get their share of `budget`
/// first.
pub(crate) fn fit_to_budget(
    id: &str,
    mut parts: Vec<(u8, &str, String)>,
    budget: usize,
    json_location: &str,
) -> (String, Vec<String>) {
    let mut by_rank: Vec<_> = parts.iter_mut().filter(|(_, _, body)| !body.is_empty()).collect();
    by_rank.sort_by_key(|(rank, ..)| *rank);
    let (mut capacity, mut omitted) = (budget.saturating_sub(RESERVED_BYTES), Vec::new());
    for (_, title, body) in by_rank {
        match capacity.checked_sub(title.len() + body.len() + 8) {
            Some(left) => capacity = left,
            None => {
                omitted.push(title.to_lowercase());
                body.clear();
            }
        }
    }
    let mut text = format!("# {}\n", collapse_whitespace(id));
    for (_, title, body) in parts.iter().filter(|(_, _, body)| !body.is_empty()) {
        let title = if *title == "Task" { String::new() } else { format!("## {title}\n\n") };
        write!(text, "\n{title}{}\n", body.trim_end()).ok();
    }
    if !omitted.is_empty() {
        write!(
            text,
            "\n## Left out\n\nThere was no room for: {}. {json_location} has it all.\n",
            omitted.join(", ")
        )
        .ok();
    }
    (text, omitted)
}

fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A fence that the text cannot close, so that it stays quoted.
pub(crate) fn wrap_in_fence(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

pub(crate) fn format_bullets(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| format!("- {}\n", collapse_whitespace(&line))).collect()
}

fn format_heading(package: &Package) -> String {
    let facts = [
        package.task.title.clone(),
        package.task.role.as_ref().map(|role| format!("Role: {role}")),
        package.needs_person.then(|| "Only a person may do this task".into()),
        (!package.independent_of.is_empty()).then(|| {
            format!("Its worker must not have done `{}`", package.independent_of.join("`, `"))
        }),
        Some(format!("Revision: {}", &package.revision[..12])),
    ];
    format_bullets(facts.into_iter().flatten())
}

/// Returns what a person or a review asks for, which is the purpose of the task and no error.
pub(crate) fn format_requests(package: &Package) -> String {
    let reason = package
        .reopen_reason
        .iter()
        .map(|reason| format_item("A person reopened this task", reason));
    let findings = package.sent_back.iter().flat_map(|send_back| {
        send_back.findings.iter().map(move |finding| (&send_back.from, finding))
    });
    let requests = findings.map(|(sender, finding)| {
        let (summary, output) = finding.message.split_once('\n').unwrap_or((&finding.message, ""));
        let fix = Some(&finding.fix)
            .filter(|fix| !names_command(fix))
            .map_or(String::new(), |fix| format!(". To do: {fix}"));
        format_with_quote(
            &format!(
                "From `{sender}`{}: {}{fix}",
                format_location(finding),
                summary.trim_end_matches('.')
            ),
            output,
        )
    });
    reason.chain(requests).collect()
}

fn format_item(label: &str, text: &str) -> String {
    match text.trim().contains('\n') {
        true => format_with_quote(&format!("{label}:"), text),
        false => format_with_quote(&format!("{label}: {text}"), ""),
    }
}

fn format_with_quote(line: &str, quote: &str) -> String {
    let quote = if quote.trim().is_empty() {
        String::new()
    } else {
        format!("\n{}\n", wrap_in_fence("text", quote))
    };
    format_bullets([line.to_owned()].into_iter()) + &*quote
}

/// Such a fix is for whoever takes or manages the task, not for its worker.
fn names_command(fix: &str) -> bool {
    fix.contains("`gatefold ")
}

fn format_location(finding: &Finding) -> String {
    finding
        .path
        .as_ref()
        .zip(finding.line)
        .map_or(String::new(), |(path, line)| format!(" ({path}:{line})"))
}

pub(crate) fn format_findings(package: &Package) -> String {
    // These only say that the outputs are not written yet, or that the task was reopened.
    const NOT_FAULTS: [&str; 3] =
        [code::ARTIFACT_MISSING, code::RECEIPT_MISSING, code::PREFLIGHT_FAILED];
    let is_request = |finding: &Finding| {
        package.sent_back.iter().any(|send_back| send_back.findings.contains(finding))
            || (finding.code == code::RECEIPT_PREDATES_TASK
                && package
                    .reopen_reason
                    .as_ref()
                    .is_some_and(|reason| finding.message.ends_with(reason)))
    };
    let faults = package
        .task
        .findings
        .iter()
        .filter(|finding| !NOT_FAULTS.contains(&finding.code.as_str()) && !is_request(finding));
    let strip_command = |finding: &Finding| Finding {
        fix: if names_command(&finding.fix) { String::new() } else { finding.fix.clone() },
        ..finding.clone()
    };
    faults.map(|finding| format_finding(&strip_command(finding))).collect()
}

/// Returns a bullet. A command's output, which follows the first line of the message, keeps its lines.
pub(crate) fn format_finding(finding: &Finding) -> String {
    let (summary, output) = finding.message.split_once('\n').unwrap_or((&finding.message, ""));
    let severity = if finding.is_error() { "" } else { "Warning " };
    let fix = if finding.fix.is_empty() { String::new() } else { format!(" Fix: {}", finding.fix) };
    format_with_quote(
        &format!(
            "{severity}{}{}: {}.{fix}",
            finding.code,
            format_location(finding),
            summary.trim_end_matches('.')
        ),
        output,
    )
}

pub(crate) fn format_changes(package: &Package) -> String {
    package
        .changes
        .iter()
        .map(|changes| {
            format!(
                "What `{}` changed:\n\n{}\n",
                changes.phase,
                wrap_in_fence("diff", &changes.diff)
            )
        })
        .collect()
}

pub(crate) fn format_evidence(package: &Package) -> String {
    let mut files: Vec<_> = package
        .sent_back
        .iter()
        .flat_map(|send_back| send_back.evidence.iter().map(|file| (&send_back.from, file)))
        .collect();
    files.dedup();
    files
        .iter()
        .map(|(from, (path, text))| {
            format!("`{path}`, from `{from}`:\n\n{}\n", wrap_in_fence("", text))
        })
        .collect()
}

pub(crate) fn format_sources(package: &Package) -> String {
    let groups = package.sources.chunk_by(|a, b| a.pattern.is_some() && a.pattern == b.pattern);
    format_bullets(groups.map(|group| {
        let source = &group[0];
        if let Some(pattern) = &source.pattern {
            return format!(
                "`{pattern}` ({}): {} file(s) to search, not to read whole",
                source.artifact,
                group.len()
            );
        }
        let note =
            if source.is_previous_version { ", the previous version: revise it" } else { "" };
        format!("`{}` ({}{note})", source.path, source.artifact)
    }))
}

/// Omits the output at `reply_path`, which the worker does not write itself.
pub(crate) fn format_outputs(
    package: &Package,
    location: &str,
    reply_path: Option<&str>,
) -> String {
    let outputs = package.outputs.iter().filter(|output| Some(output.path.as_str()) != reply_path);
    let paths = outputs.map(|output| {
        format!("`{}`{}", output.path, if output.required { "" } else { " (optional)" })
    });
    match format_bullets(paths) {
        list if list.is_empty() => "Change no file.".into(),
        list => format!("Write these {location}, and change no other file.\n\n{list}"),
    }
}

/// Returns the conditions that the engine itself puts on the outputs.
fn list_output_conditions(package: &Package) -> Vec<String> {
    let describe_output = |same: &[PackageOutput]| {
        let output = &same[0];
        // A schema says as much.
        if output.schema.is_some()
            && !output.has_template
            && !output.is_pattern
            && output.part.is_none()
        {
            return None;
        }
        let format = match Format::from_path(&output.path) {
            Format::Json => "JSON",
            Format::Toml => "TOML",
            Format::Yaml => "YAML",
            Format::FrontMatter => "",
        };
        let conditions = [
            (output.required && output.is_pattern).then(|| "matches at least one file".into()),
            output.part.as_ref().filter(|_| output.required).map(|part| format!("has `{part}`")),
            (output.required && !output.may_be_empty).then(|| "is not empty".into()),
            (output.required && output.has_template).then(|| "differs from its template".into()),
            (!format.is_empty()).then(|| format!("is valid {format}")),
        ];
        let conditions: Vec<String> = conditions.into_iter().flatten().collect();
        (!conditions.is_empty()).then(|| (format_artifact(same), conditions.join(", and ")))
    };
    let general = [
        (!package.outputs.is_empty())
            .then_some("No output is wrapped in a code fence, or has conflict markers"),
        (!package.sent_back.is_empty())
            .then_some("The work differs from the version that was sent back"),
    ];
    let mut names = IndexMap::<String, Vec<String>>::new();
    for (name, conditions) in
        package.outputs.chunk_by(|a, b| a.artifact == b.artifact).filter_map(describe_output)
    {
        names.entry(conditions).or_default().push(name);
    }
    let outputs = names.iter().map(|(conditions, names)| {
        format!(
            "{}{} {conditions}",
            if names.len() > 1 { "Each of " } else { "" },
            names.join(", ")
        )
    });
    outputs.chain(general.into_iter().flatten().map(String::from)).collect()
}

/// Names an artifact without its path, so that a phase's tasks share the text.
fn format_artifact(same: &[PackageOutput]) -> String {
    let PackageOutput { path, is_pattern, .. } = &same[0];
    let name = path.rsplit('/').next().filter(|_| !is_pattern).unwrap_or(path);
    if same.len() > 1 { format!("Each `{}` file", same[0].artifact) } else { format!("`{name}`") }
}

pub(crate) fn format_schemas(package: &Package) -> String {
    let outputs = package.outputs.chunk_by(|a, b| a.artifact == b.artifact);
    let format_entry = |same: &[PackageOutput]| {
        let schema = wrap_in_fence("", &format_schema(same[0].schema.as_ref()?));
        let scope = match (&same[0].part, Format::from_path(&same[0].path)) {
            (_, Format::FrontMatter) => ", in its front matter".into(),
            (Some(key), _) => format!(", under `{key}`"),
            _ => String::new(),
        };
        Some(format!("{}{scope}:\n{schema}", format_artifact(same)))
    };
    let entries: String = outputs.filter_map(format_entry).collect();
    if entries.is_empty() { entries } else { entries + LEGEND }
}

pub(crate) fn format_gates(package: &Package) -> String {
    let gates = package.gates.iter().map(|gate| {
        let rule = gate.about.clone().unwrap_or_else(|| format!("`{}`", gate.check));
        let effect = match (&gate.back_to, gate.severity) {
            (Some(target), _) => {
                format!(" (if not, this task still completes, and `{target}` is sent back)")
            }
            (None, Severity::Warning) => " (advice only)".into(),
            (None, Severity::Error) => String::new(),
        };
        format!("{}: {rule}{effect}", gate.code)
    });
    format_bullets(gates.chain(list_output_conditions(package)))
}

pub(crate) fn format_settings(package: &Package) -> String {
    let settings =
        package.settings.iter().filter(|setting| package.read_settings.contains(&setting.key));
    format_bullets(settings.map(|setting| {
        let mut line = format!("`{}` = {}", setting.key, setting.value);
        let overridden = setting.overrode.iter().filter(|offer| {
            offer.value != setting.value && setting.merge == crate::rules::Merge::Replace
        });
        let overridden: Vec<_> =
            overridden.map(|offer| format!("{} from {}", offer.value, offer.layer)).collect();
        if !overridden.is_empty() {
            write!(line, " (from {}; overrides {})", setting.layer, overridden.join(", ")).ok();
        }
        if let Some(conflict) = &setting.conflict {
            let layers: Vec<_> = conflict.values.iter().map(|offer| offer.layer.as_str()).collect();
            write!(line, " (conflict: {} disagree)", layers.join(" and ")).ok();
        }
        line
    }))
}

fn format_attempts(package: &Package) -> String {
    let attempt = |attempt: &crate::store::Attempt| {
        format!(
            "Refused at {}:\n\n{}\n",
            attempt.at,
            String::from_iter(attempt.findings.iter().map(format_finding))
        )
    };
    package.attempts.iter().map(attempt).collect()
}

pub(super) fn format_finishing(package: &Package, interface: Interface) -> String {
    match (interface, &package.reply) {
        (Interface::CommandLine, _) => {
            let Package { check_command, finish_command, .. } = package;
            wrap_in_fence("sh", &format!("{check_command}  # check\n{finish_command}"))
        }
        (Interface::Tools, _) => "Call the tool `complete`: with `check_only` to check, as often as you like, and with `next` to finish and open your next task.".into(),
        (Interface::Run, Some(path)) => format!("Your final message is saved as `{path}`. Send the whole of it in that one message, and nothing else."),
        (Interface::Run, None) => "Nobody can answer a question, so decide for yourself. Stop when the outputs are written. They are checked and submitted for you, so run no `gatefold` command.".into(),
    }
}
