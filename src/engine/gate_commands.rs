//! Runs the commands of gates between two attempts at a write, so that none holds the project lock.

use std::collections::HashMap;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;

use super::command::command_isolation::has_run_work;
use super::execution::execute_command;
use super::{Project, Transaction, WriteLock};
use crate::derive::{CommandResult, CommandSource, Invocation, SubjectContext};
use crate::diagnostic::{Error, Result, code};
use crate::parallel::lock_mutex;
use crate::process::{ProcessTag, Sandbox};
use crate::rules::{PhaseId, ReportFormat};
use crate::store::Store;
use crate::text::tool_report::list_failures;
use crate::transition::{Actor, LeaseRequest, authorize};
use crate::vfs::Digest;
use crate::workspace::{CommandDirectory, Secrets, accept_command_changes};

/// How often one gate's command runs for one request, if the files keep changing under it.
const MAX_RUNS: usize = 3;

struct PendingCommand {
    task: String,
    code: String,
    argv: Vec<String>,
    timeout: Duration,
    report: Option<ReportFormat>,
    directory: Result<CommandDirectory>,
    /// Whether some work of the subject was done in a run.
    has_run_work: bool,
}

/// The commands that one request needs, by a hash of the argv and of every file that they are about.
pub(crate) struct CommandSession {
    store: Store,
    results: Mutex<HashMap<Digest, CommandResult>>,
    pending: Mutex<IndexMap<Digest, PendingCommand>>,
}

impl CommandSource for CommandSession {
    fn get_result(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        invocation: &Invocation,
    ) -> Option<CommandResult> {
        let Invocation { code, argv, timeout, report } = invocation;
        let (rules, task) = (&context.route.phases[phase], context.task_id(phase));
        let digests = rules
            .reads
            .iter()
            .chain(&rules.writes)
            .map(|&artifact| context.get_files(artifact).ok()?.digest());
        let content =
            digests.map(|digest| digest.map_or(String::new(), |digest| digest.to_string()));
        let key =
            Digest::of_parts(content.chain([format!("{task} {report:?}")]).chain(argv.clone()));
        if let Some(result) = lock_mutex(&self.results).get(&key) {
            return Some(result.clone());
        }
        let directory = CommandDirectory::select(&self.store, context, phase, argv);
        let command = PendingCommand {
            task,
            code: (*code).into(),
            argv: argv.clone(),
            timeout: *timeout,
            report: *report,
            directory,
            has_run_work: has_run_work(context),
        };
        lock_mutex(&self.pending).entry(key).or_insert(command);
        None
    }
}

impl CommandSession {
    pub(super) fn has_pending(&self) -> bool {
        !lock_mutex(&self.pending).is_empty()
    }

    fn run_command(
        &self,
        project: &Project,
        actor: &Actor,
        key: Digest,
        command: PendingCommand,
    ) -> Result<()> {
        let PendingCommand { task, code, argv, timeout, report, directory, has_run_work } = command;
        let (invocation, loaded) =
            (Invocation { code: &code, argv, timeout, report }, project.load_rules()?);
        let may_run_agent_code = actor.is_agent || has_run_work;
        let secrets = Secrets::for_command(&loaded.config, may_run_agent_code)?;
        let mut directory = directory?;
        let confinement = match may_run_agent_code {
            true => loaded.find_command_confinement(self.store.get_root())?,
            false => None,
        };
        let worker_paths = directory.take_worker_paths();
        let result = directory.enter(&self.store, &loaded.config.sandbox.readable, |path| {
            let sandbox = confinement
                .map(|confinement| confinement.create_command_sandbox(path, &invocation.argv));
            execute_command(
                &invocation,
                path,
                ProcessTag::new(),
                &secrets,
                sandbox.transpose()?.and_then(Sandbox::into_effective),
            )
        })?;
        lock_mutex(&self.results).insert(key, result);
        let Some(worker_paths) = worker_paths else { return Ok(()) };
        project.write(actor, |transaction| {
            let (context, phase) = transaction.load_task(&task)?;
            let lease = authorize(transaction, LeaseRequest { task: &task })?.clone();
            accept_command_changes(&self.store, &context, phase, lease, &worker_paths)
        })
    }
}

/// The results that a simulation supplies, by gate code. A command with none succeeds.
#[derive(Default)]
pub(crate) struct SimulatedResults {
    pub by_code: HashMap<String, CommandResult>,
    pub default: CommandResult,
}

impl CommandSource for SimulatedResults {
    fn get_result(
        &self,
        _: &SubjectContext,
        _: PhaseId,
        invocation: &Invocation,
    ) -> Option<CommandResult> {
        let mut result = self.by_code.get(invocation.code).unwrap_or(&self.default).clone();
        if let Some(format) =
            invocation.report.filter(|_| result.findings.is_empty() && result.tests.is_empty())
        {
            result.read_report(format, &result.output.clone());
        } else if result.findings.is_empty() {
            result.findings = list_failures(&result.tests);
        }
        Some(result)
    }
}

impl Project {
    /// Like [`Self::write`], for a request that may evaluate gates. An attempt that needs a command
    /// commits nothing, and is repeated once the command has run.
    pub(crate) fn write_checked<T>(
        &self,
        actor: &Actor,
        request: impl Fn(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let Some(store) = self.open_store()? else {
            return self.write(actor, request);
        };
        let session = Arc::new(CommandSession {
            store,
            results: Mutex::default(),
            pending: Mutex::default(),
        });
        let mut run_counts = HashMap::new();
        loop {
            let result =
                request(&WriteLock::acquire(self, actor)?.with_commands(session.clone()).begin()?);
            let pending = std::mem::take(&mut *lock_mutex(&session.pending));
            if pending.is_empty() {
                return result;
            }
            for (key, command) in pending {
                let count = run_counts
                    .entry((command.task.clone(), command.argv.clone(), command.code.clone()))
                    .or_insert(0);
                *count += 1;
                if *count > MAX_RUNS {
                    let message = format!(
                        "the files of `{}` changed each time that `{}` ran",
                        command.task,
                        command.argv.join(" ")
                    );
                    return Err(Error::refused(
                        code::REVISION_CONFLICT,
                        message,
                        "name the files that the command writes in `.gitignore`, and try again",
                    ));
                }
                session.run_command(self, actor, key, command)?;
            }
        }
    }

    /// Sets what commands give from now on, in a project in memory.
    pub(crate) fn simulate_commands(&self, results: SimulatedResults) {
        *lock_mutex(&self.simulated_results) = results.into();
    }
}
