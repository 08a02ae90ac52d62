//! Runs an agent program for one attempt.

pub(crate) mod capture;
mod launch;
pub(crate) mod output;
mod own_sandbox;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use capture::{CapturedOutput, MAX_BYTES};
pub(super) use launch::Program;
use launch::{Launch, LaunchContext, SessionState};
use output::AgentOutput;

use super::attempt::{Attempt, AttemptOutcome, AttemptOutput, Execution};
use super::provider::{FailureKind, ProviderFailure};
use super::reply::{find_chatter, strip_reasoning, to_file_content};
use crate::diagnostic::{Error, Finding, IoContext, Result, code};
use crate::engine::{RUN_VARIABLE, TASK_VARIABLE};
use crate::process::{
    self, Child, PipeReader, ProcessOutcome, ProcessTag, Sandbox, format_last_lines,
};
use crate::rules::program::UsageScope;
use crate::store::Usage;
use crate::workspace::{CACHE_DIRECTORY, Delivery, find_local_top};

struct ProcessResult {
    outcome: ProcessOutcome,
    stdout: CapturedOutput,
    stderr: CapturedOutput,
    /// The line of stderr for which the program was ended.
    abort_line: Option<String>,
    /// What `reply_log` made it write.
    log: Option<Vec<u8>>,
}

pub(super) fn run_program(attempt: &Attempt) -> Result<Execution> {
    let (Attempt { runner, opened, worker_lock, .. }, agent) = (attempt, attempt.named.agent);
    let run_in =
        |directory: &Path| worker_lock.run_tagged(|tag| run_process(attempt, directory, tag))?;
    let workspace = std::path::absolute(&opened.workspace)
        .with_io_context("find", opened.workspace.display())?;
    let needs_fixed_path = attempt.session.is_some() && agent.session_by_directory == Some(true);
    let result = match find_local_top(&runner.root, &workspace).filter(|_| needs_fixed_path) {
        Some(top) => {
            let get_relative = |path: &Path, base: &Path| {
                path.strip_prefix(base).unwrap_or(path).to_string_lossy().replace('\\', "/")
            };
            worker_lock.run_at_fixed_path(&get_relative(top, &runner.root), |fixed_path| {
                run_in(&runner.root.join(fixed_path).join(get_relative(&workspace, top)))
            })
        }
        None => run_in(&workspace),
    }?;
    let output = AgentOutput::parse(agent, &result.stdout, &result.stderr, result.log.as_deref());
    let usage = match (attempt.session.zip(attempt.resumes), agent.usage.as_ref()) {
        (Some((session, _)), Some(selector)) if selector.covers == UsageScope::Session => session
            .get_usage()?
            .map_or_else(Usage::default, |earlier| output.usage.subtract(&earlier)),
        _ => output.usage,
    };
    if !output.denied_tools.is_empty() {
        let (name, tools) =
            (attempt.named.name, Vec::from_iter(output.denied_tools.iter().cloned()).join(", "));
        runner.warn(Finding::new(
            code::AGENT_UNFIT,
            format!("the program of the agent `{name}` denied it the use of {tools}"),
            "if the work needs that, list the tool in the phase's `tools`, or allow it in the agent's `command`",
        ));
    }
    let status = match result.outcome {
        ProcessOutcome::Exited(status) => status.to_string(),
        ProcessOutcome::TimedOut if result.abort_line.is_some() => "ended at a limit".into(),
        ProcessOutcome::TimedOut => "timed out".into(),
        ProcessOutcome::Interrupted => "interrupted".into(),
    };
    let may_have_spent =
        usage.count_tokens().is_some() || (agent.usage.is_some() && !output.has_usage_event);
    let outcome = classify_outcome(attempt, &result, output);
    Ok(Execution {
        status,
        usage,
        is_free: matches!(outcome, AttemptOutcome::ProviderFailed(_)) && !may_have_spent,
        outcome,
    })
}

/// Returns the program's own paths, after creating the directories among them. Under Landlock it
/// could not create them in a directory above the project.
fn prepare_state_paths(
    attempt: &Attempt,
    environment: &BTreeMap<String, OsString>,
) -> Vec<PathBuf> {
    let Some(paths) = &attempt.named.agent.state else { return Vec::new() };
    let prepare_path = |path: &str| {
        let resolved =
            match path.strip_prefix('$').map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
                Some((variable, rest)) => Path::new(environment.get(variable)?).join(rest),
                None => match path.strip_prefix("~/") {
                    Some(rest) => Path::new(environment.get("HOME")?).join(rest),
                    None => attempt.runner.root.join(path),
                },
            };
        if path.ends_with('/') {
            std::fs::create_dir_all(&resolved).ok()?;
        }
        resolved.canonicalize().ok()
    };
    paths.iter().map(String::as_str).chain([CACHE_DIRECTORY]).filter_map(prepare_path).collect()
}

fn create_sandbox(
    attempt: &Attempt,
    program: &Program,
    context: &LaunchContext,
) -> Result<Option<Sandbox>> {
    let Attempt { runner, job, .. } = attempt;
    let agent = attempt.named.agent;
    let is_needed = agent.wants_confinement() && (job.is_confined || agent.asks_before_commands());
    let Some(confinement) = runner.confinement.as_ref().filter(|_| is_needed) else {
        return Ok(None);
    };
    let mut sandbox = confinement.create_sandbox(
        context.directory,
        &program.resolve_command(context.project),
        &job.hidden_paths,
    )?;
    sandbox.writable_paths.extend(context.temp_directory.canonicalize());
    // A worktree does not contain the task package.
    let package_directory = attempt.opened.instructions.parent().filter(|_| job.uses_worktree);
    sandbox.readable_paths.extend(package_directory.and_then(|path| path.canonicalize().ok()));
    if agent.has_own_guards() {
        confinement.restrict_elsewhere(&mut sandbox);
    }
    Ok(Some(sandbox))
}

fn run_process(attempt: &Attempt, directory: &Path, tag: ProcessTag) -> Result<ProcessResult> {
    let Attempt { runner, job, opened, record, named, .. } = attempt;
    let (name, agent) = (named.name, named.agent);
    let temp_directory = tempfile::Builder::new()
        .prefix("gatefold-")
        .tempdir()
        .with_io_context("create", "a temporary directory")?;
    let session_directory =
        attempt.session.map(|session| session.directory.resolve_from(&runner.root));
    let context = LaunchContext {
        project: &runner.root,
        directory,
        temp_directory: temp_directory.path(),
        session: match (&session_directory, attempt.resumes) {
            (Some(directory), Some(id)) => SessionState::Resumed(directory, id),
            (Some(directory), None) => SessionState::New(directory),
            (None, _) => SessionState::None,
        },
        has_reply: opened.package.reply.is_some(),
    };
    let program = Program::new(*named, job.task.get_phase().tools.as_deref(), job.has_session)?;
    let sandbox = create_sandbox(attempt, &program, &context)?;
    let Launch { argv, environment, files } = program.build_launch(&context, sandbox.as_ref());
    let mut sandbox = sandbox.filter(|_| !program.uses_own_sandbox());
    if let Some(Sandbox { writable_paths, .. }) = &mut sandbox {
        writable_paths.extend(prepare_state_paths(attempt, &environment));
        writable_paths.extend(
            session_directory.iter().flat_map(|path| path.canonicalize()).chain(["/dev".into()]),
        );
    }
    for (file_name, text) in files {
        std::fs::write(temp_directory.path().join(&file_name), text)
            .with_io_context("write", file_name)?;
    }
    let brief = attempt.render_prompt(Delivery::Program)?;
    attempt.record_start(&brief, &argv, environment.keys().map(String::as_str).collect())?;

    let mut command =
        process::create_command_with_path(&argv, directory, environment.get("PATH").cloned());
    command
        .env_clear()
        .envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, temp_directory.path())))
        .envs(environment);
    command
        .env(TASK_VARIABLE, &opened.task.id)
        .env(RUN_VARIABLE, record.path())
        .env("GATEFOLD_AS", &opened.package.worker);
    let create_pipe = || std::io::pipe().with_io_context("make a pipe for", name);
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (create_pipe()?, create_pipe()?);
    let abort_line = Arc::new(OnceLock::new());
    let mut stderr_capture = record.create_capture("stderr.txt", Vec::new())?;
    if let Some(pattern) =
        agent.abort_on.as_ref().and_then(|pattern| regex::Regex::new(pattern).ok())
    {
        stderr_capture.watch_for(pattern, abort_line.clone());
    }
    let stdout = PipeReader::new(
        stdout,
        record.create_capture("stdout.txt", agent.noise.clone().unwrap_or_default())?,
    );
    let stderr = PipeReader::new(stderr, stderr_capture);
    command
        .stdin(process::feed_input(brief).with_io_context("make a pipe for", name)?)
        .stdout(stdout_writer)
        .stderr(stderr_writer);
    let child = Child::spawn(command, tag, sandbox.as_ref()).map_err(|error| {
        Error::refused(
            code::AGENT_FAILED,
            format!("`{}` could not start: {error}", argv[0]),
            format!("install it, or fix `command` in `[agents.{name}]`: a list of the program and each argument"),
        )
    })?;
    let has_expired = |elapsed| elapsed >= agent.timeout() || abort_line.get().is_some();
    let outcome = child.wait_until(has_expired).with_io_context("wait for", &argv[0])?;
    let [stdout, stderr] = [stdout, stderr].map(|reader| {
        reader.finish().and_then(|capture| capture.finish()).with_io_context("write", record.path())
    });
    let log = agent
        .reply_log
        .as_ref()
        .and_then(|_| std::fs::read(temp_directory.path().join("log.json")).ok());
    Ok(ProcessResult {
        outcome,
        stdout: stdout?,
        stderr: stderr?,
        abort_line: abort_line.get().cloned(),
        log,
    })
}

fn classify_outcome(
    attempt: &Attempt,
    result: &ProcessResult,
    output: AgentOutput,
) -> AttemptOutcome {
    let (ProcessResult { stdout, stderr, .. }, agent) = (result, attempt.named.agent);
    let blame_provider = |message: &str, evidence: &str| {
        ProviderFailure::classify(message, evidence).map(AttemptOutcome::ProviderFailed)
    };
    let status = match (result.outcome, &result.abort_line) {
        (ProcessOutcome::Interrupted, _) => return AttemptOutcome::Interrupted,
        (ProcessOutcome::Exited(status), _) => status,
        (ProcessOutcome::TimedOut, Some(line)) => {
            let failure = ProviderFailure::new(FailureKind::Limited, line.clone());
            return blame_provider(line, line).unwrap_or(AttemptOutcome::ProviderFailed(failure));
        }
        (ProcessOutcome::TimedOut, None) => return attempt.report_timeout(),
    };
    if let Some(notice) = output.reply.as_deref().and_then(ProviderFailure::from_reply) {
        return AttemptOutcome::ProviderFailed(notice);
    }
    if let Some((message, event)) = &output.failure {
        return blame_provider(message, event)
            .unwrap_or_else(|| attempt.report_failure(&format!("reported a failure: {message}")));
    }
    if output.is_truncated {
        return attempt.report_truncation();
    }
    if !status.success() {
        let tail = format_last_lines(if stderr.text.trim().is_empty() {
            &stdout.text
        } else {
            &stderr.text
        });
        return blame_provider(&tail, &tail)
            .unwrap_or_else(|| attempt.report_failure(&format!("failed ({status}){tail}")));
    }
    let files = match (&attempt.opened.package.reply, output.reply) {
        (None, _) => Vec::new(),
        (Some(_), Some(_)) if agent.reply_log.is_some() && result.log.is_none() => {
            return attempt.report_failure(
                "wrote no log, which is the only proof that its reply is complete",
            );
        }
        (Some(path), Some(reply)) => {
            let text = to_file_content(path, strip_reasoning(&reply));
            if let Some(line) = find_chatter(&text) {
                return attempt
                    .report_unusable(&format!("the line \"{line}\" is no part of `{path}`"));
            }
            vec![(path.clone(), Some(text))]
        }
        (Some(_), None) if stdout.is_truncated => {
            return attempt.report_failure(&format!(
                "printed more than {} MiB, and no final message was found in it",
                MAX_BYTES >> 20
            ));
        }
        (Some(_), None) => {
            return attempt
                .report_failure("gave no final message, and this phase's result is that message");
        }
    };
    let session_id = output.session.or_else(|| agent.session_id.is_none().then(String::new));
    AttemptOutcome::Finished(AttemptOutput { files, session_id, session_usage: output.usage })
}
