//! Commands as gates. Derivation starts none: it finds a result in the ledger, or in a [`Proposal`].

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::changes::hash_own_changes;
use super::job::render_argv_in;
use super::script_inputs::collect_script_inputs;
use super::{SubjectContext, bind_reads, compute_recipe, hash_phase_content};
use crate::diagnostic::{Finding, code};
use crate::ledger::{CommandRun, EventBody, FileWrite};
use crate::process::format_last_lines;
use crate::rules::{CommandRule, Gate, PhaseId, ReportFormat, Subject};
use crate::script::{EvalError, RuleReads};
use crate::text::tool_report::{TestCase, ToolFinding, parse_report};
use crate::vfs::{Digest, View};

/// Stands for `report_path` in an argv, until the command runs.
pub(crate) const REPORT_PLACEHOLDER: &str = "{report_path}";

pub(crate) struct Invocation<'a> {
    pub code: &'a str,
    pub argv: Vec<String>,
    pub timeout: Duration,
    pub report: Option<ReportFormat>,
}

/// What a command did. Scripts see it as `result`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CommandResult {
    /// The exit status.
    pub status: i32,
    pub output: String,
    pub findings: Vec<ToolFinding>,
    pub tests: Vec<TestCase>,
    #[serde(skip)]
    pub abort: Option<Abort>,
    /// It was confined, and failed with a message about a denied path.
    #[serde(skip)]
    pub was_denied: bool,
}

/// Why a command has no exit status, as a predicate.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Abort {
    /// The work may be the cause.
    Killed(String),
    /// It says nothing about the work.
    NotRun(String),
}

pub(crate) trait CommandSource: Send + Sync {
    /// Returns `None` if the command has yet to run on the content of `context`.
    fn get_result(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        invocation: &Invocation,
    ) -> Option<CommandResult>;

    /// Returns a run that is taken on trust.
    fn find_run(&self, _key: Digest) -> Option<CommandRun> {
        None
    }
}

/// A task's result, which the view has and the ledger does not yet.
pub(crate) struct Proposal {
    pub subject: Subject,
    pub phase: PhaseId,
    pub writes: Vec<FileWrite>,
    /// The project without `writes`.
    pub before: Arc<dyn View>,
    pub commands: Option<Arc<dyn CommandSource>>,
}

pub(super) enum CommandState {
    Recorded(CommandRun),
    /// It is yet to be judged. The digest is its key.
    Finished(Digest, Vec<String>, CommandResult),
    Pending,
}

impl CommandResult {
    /// Fills in the findings and tests of the report `text`.
    pub(crate) fn read_report(&mut self, format: ReportFormat, text: &str) {
        match parse_report(format, text) {
            Ok(parsed) => (self.findings, self.tests) = parsed,
            // A tool that fails before it can report says why in its output.
            Err(_) if self.status != 0 || text.trim().is_empty() => {}
            Err(cause) => {
                self.abort =
                    Some(Abort::NotRun(format!("gave a report that does not parse: {cause}")))
            }
        }
    }

    /// Returns `argv` with how it ended and the end of its output.
    pub(crate) fn describe_failure(&self, argv: &[String]) -> String {
        let predicate = match &self.abort {
            Some(Abort::Killed(predicate) | Abort::NotRun(predicate)) => predicate.clone(),
            None => format!("failed (exit status: {})", self.status),
        };
        let cause = if self.was_denied { ", confined by `[sandbox]` of gatefold.toml" } else { "" };
        format!("`{}` {predicate}{cause}{}", argv.join(" "), format_last_lines(&self.output))
    }

    /// Returns the finding for a command that `[sandbox]` kept from a path.
    pub(crate) fn report_denial(&self, argv: &[String]) -> Finding {
        let fix = "under `[sandbox]` in gatefold.toml, list what it reads in `readable` and the directory that it writes in `writable`, as in `writable = [\"build/\"]`, or set `protect_project = false` if a command phase adds or removes other top-level entries; if it reads a hidden input or git's history of one, add that input to the phase's `hidden`; then run it again";
        Finding::new(code::COMMAND_FAILED, self.describe_failure(argv), fix)
    }
}

impl SubjectContext<'_> {
    pub(super) fn get_proposal(&self, phase: PhaseId) -> Option<&Proposal> {
        self.deriver
            .proposal
            .as_deref()
            .filter(|proposal| proposal.phase == phase && proposal.subject == self.subject)
    }
}

pub(super) fn get_command_state(
    context: &SubjectContext,
    phase: PhaseId,
    gate: &Gate,
    rule: &CommandRule,
) -> Result<CommandState, EvalError> {
    let scope = |name: &str| match context.resolve_name(name) {
        Err(_) if name == "report_path" => Ok(REPORT_PLACEHOLDER.into()),
        value => value,
    };
    let argv = render_argv_in(context, &rule.argv, &scope)?;
    let mut parts = collect_script_inputs(
        context,
        phase,
        &gate.check,
        context.get_settings()?,
        &RuleReads::new(),
    )?;
    let content = [hash_phase_content(context, phase)?, hash_own_changes(context, phase)];
    parts.extend(
        content.iter().map(Digest::to_string).chain([gate.code.clone()]).chain(argv.clone()),
    );
    let key = Digest::of_parts(parts);
    let Some(proposal) = context.get_proposal(phase) else {
        let mut runs =
            context.history().events.iter().rev().flat_map(|event| event.list_command_runs());
        return Ok(runs
            .find(|run| run.key == key)
            .cloned()
            .map_or(CommandState::Pending, CommandState::Recorded));
    };
    let Some(source) = &proposal.commands else { return Ok(CommandState::Pending) };
    if let Some(run) = source.find_run(key) {
        return Ok(CommandState::Recorded(run));
    }
    let invocation =
        Invocation { code: &gate.code, argv, timeout: rule.timeout, report: rule.report };
    Ok(match source.get_result(context, phase, &invocation) {
        Some(result) => CommandState::Finished(key, invocation.argv, result),
        None => CommandState::Pending,
    })
}

pub(crate) fn report_pending_command(gate: &Gate) -> Finding {
    let message = format!("the command of the gate `{}` has not run on this content", gate.code);
    Finding::new(code::COMMAND_PENDING, message, "run `gatefold advance`")
}

/// Returns the key of a command phase's own run: its argv and its inputs.
pub(crate) fn hash_own_run(context: &SubjectContext, phase: PhaseId) -> Result<Digest, EvalError> {
    let reads = bind_reads(context, phase)?.into_iter().map(|binding| binding.get_bound_hash());
    Ok(Digest::of_parts(reads.chain([compute_recipe(context, phase)?]).flatten()))
}

/// Returns how the phase's own command failed on the current inputs, if it has not passed since.
pub(crate) fn find_own_failure<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
) -> Result<&'c [Finding], EvalError> {
    let events = context
        .history()
        .list_events(phase)
        .map(|(_, event)| event)
        .take_while(|event| event.receipt().is_none());
    let checks = events.filter(|event| matches!(event.body, EventBody::Check { .. }));
    for run in checks
        .flat_map(|event| event.list_command_runs())
        .filter(|run| run.code == code::COMMAND_FAILED)
        .take(1)
    {
        if run.key == hash_own_run(context, phase)? {
            return Ok(&run.findings);
        }
    }
    Ok(&[])
}
