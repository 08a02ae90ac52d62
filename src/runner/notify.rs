//! Starts the `notify` command for each event of a run.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde::Serialize;

use super::{RunReport, RunState};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::process::{self, CallControl, ProcessOutcome, ProcessTag, format_last_lines};
use crate::store::Usage;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(super) enum RunNotice {
    Decision {
        tasks: Vec<String>,
    },
    Pause {
        agent: String,
        until: String,
        reason: String,
    },
    End {
        state: RunState,
        completed: usize,
        given_up: usize,
        for_person: usize,
        usage: Usage,
        findings: Vec<Finding>,
    },
}

impl RunNotice {
    pub(super) fn from_result(result: &Result<RunReport>) -> Self {
        let failed = |error: &Error| {
            let findings = match error {
                Error::Refused(findings) | Error::Invalid(findings) => findings.clone(),
                Error::Io { .. } => vec![Finding::new(
                    code::IO_ERROR,
                    error.to_string(),
                    "run `gatefold run` again",
                )],
            };
            RunReport { state: RunState::Blocked, findings, ..RunReport::default() }
        };
        let report = result.as_ref().map_or_else(failed, Clone::clone);
        Self::End {
            state: report.state,
            completed: report.completed.len(),
            given_up: report.given_up.len(),
            for_person: report.person_count,
            usage: report.usage,
            findings: report.findings,
        }
    }

    fn format_message(&self) -> String {
        match self {
            Self::Decision { tasks } => match &tasks[..] {
                [first, rest @ ..] if !rest.is_empty() => {
                    format!("{first} and {} more await a person", rest.len())
                }
                tasks => format!("{} awaits a person", tasks.concat()),
            },
            Self::Pause { agent, until, .. } => {
                format!("the agent {agent} is paused until {until}")
            }
            Self::End { state, completed, given_up, .. } => {
                let state = serde_json::json!(state);
                format!(
                    "the run ended ({}): {completed} completed, {given_up} given up",
                    state.as_str().unwrap_or_default()
                )
            }
        }
    }
}

/// Delivers `notices` in order, until the channel closes. Returns a warning for the first failure.
pub(super) fn deliver_notices(
    argv: &[String],
    root: &Path,
    notices: mpsc::Receiver<RunNotice>,
) -> Option<Finding> {
    let mut argv =
        Vec::from_iter(argv.iter().map(|word| word.replace("{project}", &root.to_string_lossy())));
    process::resolve_program(&mut argv, root);
    let deliver = |notice: RunNotice| {
        let mut event = serde_json::json!(notice);
        event["message"] = notice.format_message().into();
        event["project"] = root.to_string_lossy().into();
        let command = process::create_command(&argv, root);
        let run = || {
            process::run_command(
                command,
                ProcessTag::new(),
                None,
                Some(format!("{event}\n")),
                TIMEOUT,
                false,
            )
        };
        // The end of an interrupted run is announced too.
        match Arc::new(CallControl::default()).run(run) {
            Ok((ProcessOutcome::Exited(status), ..)) if status.success() => None,
            Ok((ProcessOutcome::Exited(status), output, _)) => {
                Some(format!("failed ({status}){}", format_last_lines(&output)))
            }
            Ok(_) => Some(format!("was killed after {} seconds", TIMEOUT.as_secs())),
            Err(error) => Some(format!("could not start: {error}")),
        }
    };
    let failures =
        Vec::from_iter(notices.into_iter().filter(|_| !argv.is_empty()).filter_map(deliver));
    let message = format!("the `notify` command {}", failures.first()?);
    Some(
        Finding::new(code::COMMAND_FAILED, message, "fix `notify` in gatefold.toml").into_warning(),
    )
}
