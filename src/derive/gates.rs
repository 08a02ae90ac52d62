//! The gate evaluator. A result other than `true` or a list with no errors never passes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::{Abort, CommandResult, CommandState, get_command_state};
use super::hidden_output::judge_result;
use super::{SubjectContext, hash_gate_inputs, hash_phase_content, is_untracked};
use crate::diagnostic::{self, Finding, Severity, code};
use crate::ledger::{CommandRun, Event};
use crate::rules::{ArtifactId, Gate, GateCommand, PhaseId};
use crate::script::bindings::text::Text;
use crate::script::{self, Dynamic, EvalError, Map, RuleReads, Scope, Template, record_rule_reads};
use crate::text::tool_report::ToolFinding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GateOutcome {
    Passed,
    Failed,
    Waived,
    Erred,
    NotRun,
}

pub(crate) struct GateResult<'r> {
    pub gate: &'r Gate,
    pub outcome: GateOutcome,
    /// Under `back_to`, each names the task that it sends back.
    pub findings: Vec<Finding>,
    /// The files of `rules/` that the gate read.
    pub rule_files: RuleReads,
    /// What its command found, for the ledger.
    pub run: Option<CommandRun>,
    /// Its command has not run on this content.
    pub is_pending: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ScriptFinding {
    message: Option<String>,
    fix: Option<String>,
    code: Option<String>,
    severity: Option<Severity>,
    path: Option<String>,
    line: Option<usize>,
    subject: Option<String>,
    back_to: Option<String>,
}

/// One evaluation of a gate. Any finding, also a warning, makes its `outcome` a failure.
#[derive(Clone, Copy)]
pub(crate) struct GateObservation<'a> {
    pub outcome: GateOutcome,
    pub findings: &'a [Finding],
}

impl SubjectContext<'_> {
    /// Passes the findings of a gate that ran to the observer.
    pub(crate) fn observe_gate(&self, phase: PhaseId, gate: &Gate, findings: &[Finding]) {
        let outcome = if findings.is_empty() { GateOutcome::Passed } else { GateOutcome::Failed };
        self.observe_outcome(phase, gate, outcome, findings);
    }

    fn observe_outcome(
        &self,
        phase: PhaseId,
        gate: &Gate,
        outcome: GateOutcome,
        findings: &[Finding],
    ) {
        if let Some(observer) = &self.deriver.observer {
            observer(self, phase, gate, GateObservation { outcome, findings });
        }
    }
}

/// Evaluates the gates of `phase` that `is_selected` accepts.
///
/// A gate is not run if it reads an `unusable` artifact, which has its own finding, or if it reads
/// `before` and that is `None`. `before` is the subject as it was before the task.
pub(crate) fn evaluate_gates<'r>(
    context: &SubjectContext<'r>,
    phase: PhaseId,
    is_selected: impl Fn(&Gate) -> bool,
    unusable: &[ArtifactId],
    before: Option<&SubjectContext>,
) -> Vec<GateResult<'r>> {
    let evaluate_gate = |gate: &'r Gate| {
        let mut result = GateResult {
            gate,
            outcome: GateOutcome::NotRun,
            findings: Vec::new(),
            rule_files: RuleReads::new(),
            run: None,
            is_pending: false,
        };
        let lacks_before = before.is_none() && context.uses_name(&gate.check, "before");
        // A command may read any file.
        let reads_unusable = match gate.get_command() {
            _ if unusable.is_empty() => false,
            Some(_) => unusable
                .iter()
                .any(|artifact| !context.route.phases[phase].context.contains(artifact)),
            None => context
                .list_used_artifacts(&gate.check)
                .iter()
                .any(|artifact| unusable.contains(artifact)),
        };
        if !lacks_before
            && !reads_unusable
            && let Err(mut error) = run_gate(context, phase, before, &mut result)
        {
            error.message = format!("the gate `{}` could not run: {}", gate.code, error.message);
            error.severity = gate.severity;
            (result.outcome, result.findings) = (GateOutcome::Erred, vec![*error]);
            context.observe_outcome(phase, gate, result.outcome, &result.findings);
        }
        result
    };
    context.route.phases[phase]
        .gates
        .iter()
        .filter(|gate| is_selected(gate))
        .map(evaluate_gate)
        .collect()
}

fn run_gate(
    context: &SubjectContext,
    phase: PhaseId,
    before: Option<&SubjectContext>,
    result: &mut GateResult,
) -> Result<(), EvalError> {
    let gate = result.gate;
    match &gate.command {
        None => run_check(context, phase, before, None, result)?,
        Some(GateCommand::Own) => result.findings = list_own_failures(context, phase, gate),
        Some(GateCommand::Separate(rule)) => {
            // A waiver spares the run. What the script would read of `rules/` is not known without one.
            if let Some(event) = find_waiver(context, phase, before, result)? {
                (result.outcome, result.findings) =
                    (GateOutcome::Waived, vec![report_waiver(context, phase, gate, event)]);
                return Ok(());
            }
            let run = match get_command_state(context, phase, gate, rule)? {
                CommandState::Pending => {
                    result.is_pending = true;
                    return Ok(());
                }
                CommandState::Recorded(run) => run,
                CommandState::Finished(key, argv, command) => {
                    let mut findings = judge_result(context, phase, &command, |command| {
                        run_check(context, phase, before, Some((&argv, command)), result)?;
                        Ok(std::mem::take(&mut result.findings))
                    })?;
                    diagnostic::truncate_findings(&mut findings);
                    result.rule_files.clear();
                    CommandRun { code: gate.code.clone(), key, findings }
                }
            };
            result.findings.clone_from(&run.findings);
            result.run = Some(run);
        }
    }
    if gate.back_to.is_none() && !context.deriver.is_audit {
        diagnostic::truncate_findings(&mut result.findings);
    }
    result.outcome = if !result.findings.iter().any(Finding::is_error) {
        GateOutcome::Passed
    } else if let Some(event) = find_waiver(context, phase, before, result)? {
        result.findings = vec![report_waiver(context, phase, gate, event)];
        GateOutcome::Waived
    } else {
        GateOutcome::Failed
    };
    Ok(())
}

/// Sets the findings of the gate's script. `command` is the gate's argv with its result.
fn run_check(
    context: &SubjectContext,
    phase: PhaseId,
    before: Option<&SubjectContext>,
    command: Option<(&[String], &CommandResult)>,
    result: &mut GateResult,
) -> Result<(), EvalError> {
    let gate = result.gate;
    let scope = |name: &str| match (name, before, command) {
        ("before", Some(before), _) => load_outputs(before, phase),
        ("result", _, Some((_, command))) => {
            context.resolve_name(name).or_else(|_| Ok(script::from_data(command)))
        }
        _ => context.resolve_name(name),
    };
    let value = match command {
        Some((argv, command @ CommandResult { abort: Some(Abort::NotRun(_)), .. })) => {
            return Err(Finding::new(
                code::COMMAND_FAILED,
                command.describe_failure(argv),
                "install the program, or correct the gate's command",
            )
            .into());
        }
        Some((_, CommandResult { abort: Some(_), .. })) => false.into(),
        Some((_, command)) if gate.get_command().is_some_and(|rule| !rule.has_check) => {
            (command.status == 0).into()
        }
        _ => {
            let value;
            (value, result.rule_files) =
                record_rule_reads(|| context.deriver.rules.runtime.eval(&gate.check, &scope));
            value?
        }
    };
    let mut script_findings =
        parse_gate_value(&value).map_err(|cause| gate.check.create_error(cause))?;
    if script_findings.is_empty() {
        context.observe_gate(phase, gate, &[]);
        return Ok(());
    }
    let mut defaults = create_default_finding(context, phase, gate, &scope, value.is_bool());
    if let Some((argv, command)) = command {
        if command.was_denied {
            return Err(command.report_denial(argv).into());
        }
        if gate.fix.is_none() && gate.back_to.is_none() {
            defaults.fix = "fix what it reports".into();
        }
        defaults.path = None;
        // With a message of its own, a gate may well fail on a command that succeeded.
        if value.is_bool()
            && (command.abort.is_some()
                || gate.message.is_none()
                || !gate.get_command().is_some_and(|rule| rule.has_check))
        {
            script_findings = list_command_findings(
                argv,
                command,
                gate.message.as_ref().map(|_| &defaults.message),
            );
        }
    }
    result.findings = script_findings
        .into_iter()
        .map(|finding| build_finding(context, gate, &defaults, finding))
        .collect::<Result<_, _>>()?;
    context.observe_gate(phase, gate, &result.findings);
    Ok(())
}

/// Returns what the command reported, or else the end of its output, after `message` if there is one.
fn list_command_findings(
    argv: &[String],
    command: &CommandResult,
    message: Option<&String>,
) -> Vec<ScriptFinding> {
    if command.findings.is_empty() || command.abort.is_some() {
        let prefix = message.map_or(String::new(), |message| format!("{message}: "));
        return vec![ScriptFinding {
            message: Some(prefix + &*command.describe_failure(argv)),
            ..ScriptFinding::default()
        }];
    }
    let to_finding = |ToolFinding { path, line, message }| ScriptFinding {
        message: Some(message),
        path,
        line,
        ..ScriptFinding::default()
    };
    command.findings.iter().cloned().map(to_finding).collect()
}

/// Returns how the command of a command phase failed, according to its latest receipt.
fn list_own_failures(context: &SubjectContext, phase: PhaseId, gate: &Gate) -> Vec<Finding> {
    let receipt =
        context.history().get_receipt(phase).filter(|_| context.get_proposal(phase).is_none());
    let failures = receipt
        .iter()
        .flat_map(|entry| &entry.receipt.failed)
        .filter(|failure| failure.code == gate.code);
    let findings = Vec::from_iter(failures.flat_map(|failure| failure.findings.clone()));
    context.observe_gate(phase, gate, &findings);
    findings
}

/// Returns the phase's outputs and change sets by name, which is the value of `before` in a gate.
pub(crate) fn load_outputs(context: &SubjectContext, phase: PhaseId) -> Result<Dynamic, EvalError> {
    let outputs =
        context.route.phases[phase].writes.iter().filter(|&&output| !is_untracked(context, output));
    let names = outputs
        .copied()
        .chain(context.route.list_change_sets(phase))
        .map(|output| context.route.artifacts[output].name.as_str());
    let values = names.map(|name| Ok((name.into(), context.resolve_name(name)?)));
    Ok(values.collect::<Result<Map, EvalError>>()?.into())
}

fn parse_gate_value(value: &Dynamic) -> Result<Vec<ScriptFinding>, String> {
    match (value.as_bool(), value.as_array_ref()) {
        (Ok(true), _) => Ok(Vec::new()),
        (Ok(false), _) => Ok(vec![ScriptFinding::default()]),
        (_, Ok(items)) => items.iter().map(parse_script_finding).collect(),
        _ => Err(format!(
            "it returned {}; expected true, false or a list of findings",
            script::describe_type(value)
        )),
    }
}

fn find_waiver<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
    before: Option<&SubjectContext>,
    result: &GateResult,
) -> Result<Option<&'c Event>, EvalError> {
    let gate = result.gate;
    for waiver in context.history().list_waivers(phase, &gate.code).filter(|_| gate.waivable) {
        let is_valid = waiver.content == hash_phase_content(context, phase)?
            && match waiver.reads {
                Some(reads) => {
                    reads == hash_gate_inputs(context, phase, gate, &result.rule_files, before)?
                }
                None => true,
            };
        if is_valid {
            return Ok(Some(waiver.event));
        }
    }
    Ok(None)
}

pub(super) fn report_waiver(
    context: &SubjectContext,
    phase: PhaseId,
    gate: &Gate,
    event: &Event,
) -> Finding {
    let reason = event.reason().map_or(String::new(), |reason| format!(": {reason}"));
    let message = format!("`{}` was waived by {}{reason}", gate.code, event.by);
    let fix =
        format!("to revoke the waiver, run `{}`", context.format_task_command("reopen", phase));
    Finding::new(code::WAIVED, message, fix).into_warning()
}

/// Returns the script's last line, if the script is true exactly when that line is.
fn find_condition(script: &str) -> Option<&str> {
    let mut lines =
        script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    let last = lines.next_back()?;
    (lines.all(|line| line.ends_with(';')) && !script.contains("return")).then_some(last)
}

/// Returns the finding whose fields apply where the script sets none. A script that `is_condition`
/// says what must hold, and any other lists what must not.
fn create_default_finding(
    context: &SubjectContext,
    phase: PhaseId,
    gate: &Gate,
    scope: Scope,
    is_condition: bool,
) -> Finding {
    let render = |template: &Template| match context.deriver.rules.runtime.render(template, scope) {
        Ok(text) => text.trim().to_owned(),
        Err(error) => {
            format!("{} (its template has an error: {})", template.text.trim(), error.message)
        }
    };
    let rules = &context.route.phases[phase];
    let used = context.list_used_artifacts(&gate.check);
    let main_artifact = used.iter().find(|index| rules.writes.contains(index)).or(used.first());
    let path = main_artifact.and_then(|&index| context.bind_globs(index)?.pattern.as_path()?.ok());
    let quoted =
        find_condition(&gate.check.text).filter(|_| is_condition).map(|line| format!("`{line}`"));
    let condition = gate.about.clone().or(quoted);
    let describe_failure = || match &condition {
        Some(condition) => format!("this does not hold: {condition}"),
        None => format!("the gate `{}` fails", gate.code),
    };
    let message = gate.message.as_ref().map_or_else(describe_failure, render);
    let fix =
        gate.fix.as_ref().map(render).unwrap_or_else(|| match (&gate.back_to, &path, &condition) {
            (Some(target), ..) => format!("revise the work of `{target}`"),
            (None, Some(path), Some(condition)) => {
                format!("change `{path}` so that this holds: {condition}")
            }
            (None, None, Some(condition)) => format!("make this hold: {condition}"),
            (None, Some(path), None) => {
                format!("change `{path}` so that the gate `{}` no longer reports this", gate.code)
            }
            (None, None, None) => {
                format!("change the work so that the gate `{}` no longer reports this", gate.code)
            }
        });
    Finding {
        severity: gate.severity,
        path: path.map(|path| path.to_string()),
        ..Finding::new(&gate.code, message, fix)
    }
}

fn build_finding(
    context: &SubjectContext,
    gate: &Gate,
    defaults: &Finding,
    script_findings: ScriptFinding,
) -> Result<Finding, EvalError> {
    let task = match (&gate.back_to, &script_findings.back_to) {
        (None, None) if script_findings.subject.is_none() => None,
        (None, _) => {
            return Err(gate
                .check
                .create_error("a finding names work to send back, but the gate has no `back_to`"));
        }
        (Some(_), Some(task)) if task.matches('/').count() > 1 => Some(task.clone()),
        (Some(target), chosen) => Some(format_target_id(
            context,
            chosen.as_ref().unwrap_or(target),
            script_findings.subject.as_deref(),
        )),
    };
    let defaults = defaults.clone();
    Ok(Finding {
        code: script_findings.code.unwrap_or(defaults.code),
        // A gate that only warns cannot be made to block by its findings.
        severity: script_findings
            .severity
            .filter(|_| gate.severity == Severity::Error)
            .unwrap_or(gate.severity),
        message: script_findings.message.unwrap_or(defaults.message),
        fix: script_findings.fix.filter(|fix| !fix.is_empty()).unwrap_or(defaults.fix),
        path: script_findings.path.filter(|path| !path.is_empty()).or(defaults.path),
        line: script_findings.line,
        task,
        excerpt: None,
        unattended_fix: None,
    })
}

/// Returns the task id for `target`, which is `phase` or `route/phase`. `subject` defaults to
/// this one.
pub(crate) fn format_target_id(
    context: &SubjectContext,
    target: &str,
    subject: Option<&str>,
) -> String {
    let (route, phase) = target.split_once('/').unwrap_or((&context.route.id, target));
    let rules = context.deriver.rules;
    match rules.find_route(route) {
        Some(index) if rules.routes[index].variables.is_empty() => format!("{route}/{phase}"),
        _ => format!("{route}/{}/{phase}", subject.unwrap_or(&context.subject.name)),
    }
}

fn parse_script_finding(item: &Dynamic) -> Result<ScriptFinding, String> {
    if let Some(message) = script::try_to_string(item) {
        let (path, line) =
            item.read_lock::<Text>().map(|text| text.get_location()).unwrap_or_default();
        return Ok(ScriptFinding {
            message: Some(message),
            path,
            line,
            ..ScriptFinding::default()
        });
    }
    if !item.is_map() {
        return Err(format!(
            "the script returned {} as a finding; expected a string or a map",
            script::describe_type(item)
        ));
    }
    serde_json::from_value(script::to_data(item)?)
        .map_err(|error| format!("the script returned an invalid finding: {error}"))
}
