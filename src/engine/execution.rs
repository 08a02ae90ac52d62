//! Starts a command of the rules, and reads what it reports.

use std::path::Path;

use crate::derive::{Abort, CommandResult, Invocation, REPORT_PLACEHOLDER};
use crate::diagnostic::{Error, IoContext, Result, code};
use crate::process::{self, ProcessOutcome, ProcessTag, Sandbox};
use crate::rules::{Config, ReportFormat, to_timeout};
use crate::store::WorkerLock;
use crate::text;
use crate::workspace::{Secrets, link_dependencies};

/// The result goes to the ledger, so it has no secret and no path of this machine.
pub(crate) fn execute_command(
    invocation: &Invocation,
    directory: &Path,
    tag: ProcessTag,
    secrets: &Secrets,
    mut sandbox: Option<Sandbox>,
) -> Result<CommandResult> {
    let Invocation { argv, timeout, report, .. } = invocation;
    let temporary = tempfile::tempdir().with_io_context("create", "a temporary directory")?;
    let report_path = temporary.path().join("report");
    let has_report_file = argv.iter().any(|word| word.contains(REPORT_PLACEHOLDER));
    let words =
        argv.iter().map(|word| word.replace(REPORT_PLACEHOLDER, &report_path.to_string_lossy()));
    let mut command = process::create_command(&Vec::from_iter(words), directory);

    if let Some(sandbox) = &mut sandbox {
        sandbox.grant_temporary_directory(&mut command, temporary.path());
    }
    for name in &secrets.withheld_variables {
        command.env_remove(name);
    }
    let splits_stdout =
        !has_report_file && report.is_some_and(|format| format != ReportFormat::Lines);
    let (outcome, output, stdout) =
        match process::run_command(command, tag, sandbox.as_ref(), None, *timeout, splits_stdout) {
            Ok(finished) => finished,
            Err(error) => {
                return Ok(CommandResult {
                    abort: Some(Abort::NotRun(format!("could not start: {error}"))),
                    ..CommandResult::default()
                });
            }
        };
    let prefixes = [directory.canonicalize(), std::path::absolute(directory)].into_iter().flatten();
    let prefixes = Vec::from_iter(
        prefixes.map(|path| format!("{}{}", path.display(), std::path::MAIN_SEPARATOR)),
    );
    let clean_text = |text: &str| {
        let text =
            prefixes.iter().fold(secrets.mask_text(text), |text, prefix| text.replace(prefix, ""));
        anstream::adapter::strip_str(
            &text.replace(&*report_path.to_string_lossy(), REPORT_PLACEHOLDER),
        )
        .to_string()
    };
    let (status, abort) = match outcome {
        ProcessOutcome::Exited(status) => (
            status.code(),
            status.code().is_none().then(|| Abort::Killed(format!("failed ({status})"))),
        ),
        ProcessOutcome::TimedOut => {
            (None, Some(Abort::Killed(format!("was killed after {} seconds", timeout.as_secs()))))
        }
        ProcessOutcome::Interrupted => (None, Some(Abort::NotRun("was interrupted".into()))),
    };
    let mut result = CommandResult {
        status: status.unwrap_or(-1),
        output: clean_text(&output),
        abort,
        ..CommandResult::default()
    };
    result.was_denied = sandbox.is_some() && result.status != 0 && reports_denial(&result.output);
    if let Some(format) = report.filter(|_| result.abort.is_none()) {
        // A tool that fails early writes no report.
        let file = has_report_file.then(|| {
            std::fs::read(&report_path)
                .ok()
                .and_then(|bytes| text::decode(&bytes))
                .unwrap_or_default()
        });
        result.read_report(
            format,
            &file.unwrap_or_else(|| if splits_stdout { stdout } else { result.output.clone() }),
        );
        let findings =
            result.findings.iter_mut().map(|finding| (&mut finding.path, &mut finding.message));
        for (path, message) in
            findings.chain(result.tests.iter_mut().map(|test| (&mut test.path, &mut test.message)))
        {
            *message = clean_text(message);
            *path = path
                .as_ref()
                .map(|path| clean_text(path).trim_start_matches("./").replace('\\', "/"));
        }
    }
    Ok(result)
}

/// Git reports a repository that it cannot read as missing.
fn reports_denial(output: &str) -> bool {
    regex::regex!(
        r"[:\]] Permission denied|Permission denied \(os error|EACCES|(?i:not a git repository)"
    )
    .is_match(output)
}

/// Makes a new worktree of the project at `root` usable, with `setup` or else with links.
pub(crate) fn set_up_worktree(
    root: &Path,
    worktree: &Path,
    config: &Config,
    lock: &WorkerLock,
    secrets: &Secrets,
) -> Result<()> {
    let (argv, timeout) = (config.worktrees.setup.clone(), to_timeout(config.worktrees.timeout));
    if argv.is_empty() {
        return link_dependencies(root, worktree, &config.sandbox.readable);
    }
    let invocation = Invocation { code: code::COMMAND_FAILED, argv, timeout, report: None };
    let result =
        lock.run_tagged(|tag| execute_command(&invocation, worktree, tag, secrets, None))??;
    if result.status == 0 && result.abort.is_none() {
        return Ok(());
    }
    Err(Error::refused(
        code::COMMAND_FAILED,
        result.describe_failure(&invocation.argv),
        "fix `setup` in `[worktrees]`, then run `gatefold run` again",
    ))
}
