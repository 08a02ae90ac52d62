//! Findings as SARIF 2.1.0, with what GitHub's code scanning asks for.

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::locations::{Level, LocatedFinding};
use crate::diagnostic::code;

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) fn render_sarif(findings: &[LocatedFinding]) -> String {
    let mut rules = IndexMap::new();
    let result = |found: &LocatedFinding| {
        let LocatedFinding { finding, path, line, .. } = found;
        let entry = rules.entry(finding.code.clone());
        let index = entry.index();
        entry.or_insert_with(|| describe_rule(found));
        json!({
            "ruleId": finding.code,
            "ruleIndex": index,
            "level": format_level(found),
            "message": { "text": escape_message(&found.to_text()) },
            "locations": [{ "physicalLocation": {
                "artifactLocation": {
                    "uri": utf8_percent_encode(path, ESCAPED_IN_PATH).to_string(),
                    "uriBaseId": "%SRCROOT%",
                },
                "region": { "startLine": line },
            } }],
        })
    };
    let results: Vec<_> = findings.iter().map(result).collect();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "Gatefold",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_values().collect::<Vec<_>>(),
            } },
            "results": results,
        }],
    });
    format!("{log}\n")
}

fn format_level(found: &LocatedFinding) -> &'static str {
    match found.level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Note => "note",
    }
}

fn describe_rule(found: &LocatedFinding) -> Value {
    let code = &found.finding.code;
    let about = match found.gate.and_then(|gate| gate.about.as_ref()) {
        Some(about) => about.clone(),
        None => {
            describe_code(code).map_or_else(|| format!("The check `{code}` fails."), String::from)
        }
    };
    let help = match found.level {
        Level::Note => {
            "This fails nothing. It depends on someone's judgement, so a reviewer should agree to it."
        }
        _ => {
            "Each result names its fix. `gatefold explain TASK` shows the gates and the values that they saw."
        }
    };
    json!({
        "id": code,
        "shortDescription": { "text": escape_message(&about) },
        "fullDescription": { "text": escape_message(&about) },
        "help": { "text": help },
        "defaultConfiguration": { "level": format_level(found) },
    })
}

/// The built-in codes that `verify` commonly reports.
fn describe_code(code: &str) -> Option<&'static str> {
    Some(match code {
        code::ARTIFACT_MISSING => "A required file is missing.",
        code::ARTIFACT_EMPTY => "A required file is empty.",
        code::ARTIFACT_UNREADABLE => "A file cannot be read or parsed.",
        code::SCHEMA_INVALID => "A file does not satisfy its schema.",
        code::RECEIPT_MISSING => "A phase was never completed.",
        code::CANDIDATE_MISMATCH => "An input is not what was reviewed, approved or built on.",
        code::OUTPUT_CHANGED => "An output was changed outside the engine.",
        code::NOT_INDEPENDENT => "A worker reviewed their own work.",
        code::GATE_ERROR => "A gate could not run.",
        code::FORMAL_FILE_CHANGED => "A formal file was changed outside the engine.",
        code::SUBJECT_MISSING => "A subject that has a ledger no longer exists.",
        code::LEDGER_DAMAGED => "An event was edited or removed.",
        code::WAIT_CYCLE => "Tasks wait for each other.",
        code::RULES_INVALID => "The rules have an error.",
        code::BAD_USAGE | code::IO_ERROR => "Gatefold could not verify the project.",
        code::RULES_CHANGED => "The rules or settings were changed.",
        code::DECIDED => "A decision was answered.",
        code::ADOPTED => "Files were accepted without their task being done.",
        code::WAIVED => "A gate was waived.",
        code::SKIPPED => "A phase was skipped.",
        code::HISTORY_CHANGED => "Work was reopened, or a ledger renamed, retired or repaired.",
        code::SEAL_UNCHECKED => "An event cannot be replayed.",
        code::EVENT_INVALID => "The engine would not have written an event.",
        code::TASK_NOT_LEGAL => "A task was done before the work that it waits for.",
        code::SENT_BACK => "Work was rejected.",
        code::REGRESSION => "Work that is done in the base now fails.",
        code::TASK_INCOMPLETE => "A required task is unfinished.",
        code::SIGNATURE_INVALID => "A person's event lacks their signature.",
        code::LEDGER_ORPHANED => "A history belongs to a route or phase that the rules lack.",
        code::SUBJECT_NAME_INVALID => "A subject's name cannot be a file name on every platform.",
        code::PLANNED => "An execution plan was recorded.",
        code::AMENDED => "Finished work was edited by a person.",
        code::UNRECORDED_CHANGE => "A source file was changed outside any task.",
        code::COMMAND_PENDING => "A gate's command has not run on this content.",
        code::REVIEWED => "A review was completed.",
        code::COMMAND_REPORTED => "A command is recorded as passed, and was not run again.",
        _ => return None,
    })
}

/// In a SARIF message, braces mark placeholders and `[text](target)` is a link.
fn escape_message(text: &str) -> String {
    let text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
    } else {
        text
    }
}
