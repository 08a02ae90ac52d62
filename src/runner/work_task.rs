//! One work task: opens it, runs its agent and submits the result, until it passes or is given up.

use std::io::ErrorKind;
use std::sync::Arc;

use super::agents::NamedAgent;
use super::attempt::{Attempt, AttemptOutcome};
use super::job::Job;

use super::record::{RunEvent, RunRecord};
use super::session::Session;
use super::{Progress, Runner, TaskReport};
use crate::diagnostic::{self, Error, Finding, Result, code};

use crate::engine::command::claim::OpenMode;
use crate::engine::command::unattended;
use crate::engine::{Actor, Opened};
use crate::parallel::lock_mutex;

use crate::scheduler::TaskOutcome;
use crate::store::{Store, WorkerLock};
use crate::workspace::{FileManifest, report_leak};

use crate::engine::execution::set_up_worktree;
use crate::rules::Config;

/// How many conflicts with other worktrees do not count against an agent's `attempts`.
const MAX_FREE_CONFLICTS: u32 = 5;

/// The errors that a path which a model chose can cause.
const BAD_PATH_ERRORS: [ErrorKind; 4] = [
    ErrorKind::InvalidFilename,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::AlreadyExists,
];

struct WorkTask<'a> {
    runner: &'a Runner<'a>,
    job: &'a Job,
    named: NamedAgent<'a>,
    worker: Actor,
    worker_lock: WorkerLock,
    /// `None` if the phase has no session, or the agent keeps none.
    session: Option<Session>,
    /// The revision of the task that the session holds.
    session_revision: Option<String>,
}

enum SubmitOutcome {
    Completed(Vec<String>),
    /// Another attempt may do better.
    Refused(Vec<Finding>),
    /// The provider failed, which uses no attempt.
    Postponed,
    Interrupted,
}

pub(super) fn perform(runner: &Runner, job: &Job, report: &mut TaskReport) -> Result<TaskOutcome> {
    let phase = job.task.get_phase();
    let Some(named) = job.agent.as_ref().and_then(|name| runner.agents.get(name)) else {
        let role =
            phase.role.as_ref().map_or(String::new(), |role| format!(" or `[agents.{role}]`"));
        let finding = Finding::new(
            code::AGENT_UNFIT,
            format!("`{}` needs an agent, and gatefold.toml names none for it", job.task.name),
            format!(
                r#"add `[agents.default]`{role}, with a `command` such as `["claude"]`, or with `base_url` and `model`"#
            ),
        );
        let failure = if runner.agents.is_empty() { Error::Invalid } else { Error::Refused };
        return Err(failure(vec![finding]));
    };
    named.check_fit(phase, job.has_session)?;
    let Some(worker_lock) = runner.store.run_log().try_lock_worker(&job.worker)? else {
        return Ok(TaskOutcome::Deferred);
    };
    worker_lock.recover()?;
    let is_fallback =
        runner.agents.list_candidates(phase).first().is_some_and(|own| own.name != named.name);
    let session = (job.has_session && named.keeps_sessions())
        .then(|| Session::open(&worker_lock.directory, named, is_fallback))
        .transpose()?;
    let mut work = WorkTask {
        runner,
        job,
        named,
        worker: Actor::agent(&job.worker),
        worker_lock,
        session,
        session_revision: None,
    };
    if phase.in_place {
        runner.project.write(&work.worker, |transaction| {
            unattended::resume_lease(transaction, &job.task.name, &runner.secrets)
        })?;
    }
    // A crashed run may have left secrets in the workspace.
    work.mask_secrets()?;
    let outcome = work.run_attempts(report);
    if !matches!(outcome, Ok(TaskOutcome::Completed)) {
        runner.project.write(&work.worker, |transaction| {
            unattended::suspend_lease(transaction, &job.task.name, &runner.secrets)
        })?;
    }
    outcome
}

impl WorkTask<'_> {
    fn run_attempts(&mut self, report: &mut TaskReport) -> Result<TaskOutcome> {
        let (project, id) = (self.runner.project, &self.job.task.name);
        let (mut last_refusal, mut conflict_count) = (Vec::new(), 0);
        while !self.runner.is_stopped() {
            if self.runner.is_budget_spent() {
                lock_mutex(&self.runner.supervision).is_capped = true;
                break;
            }
            // The agent's command was built for the phase as it was when the task was queued.
            let loaded = project.load_rules()?;
            if !Arc::ptr_eq(&loaded.rules, &self.job.task.rules) {
                return Ok(TaskOutcome::Retry);
            }
            let opened = self.open_task(&loaded.config)?;
            let resumes = self.session.as_ref().map_or(Ok(None), Session::get_id)?;
            project.write(&self.worker, |transaction| unattended::mark_running(transaction, id))?;
            let record = RunRecord::new(&self.runner.store, id, self.runner.secrets.clone())?;
            let follows = report.run.replace(record.path().into());
            report.attempts += 1;
            (self.runner.progress)(Progress::Started {
                task: id,
                agent: self.named.name,
                attempt: report.attempts,
            });
            let attempt = Attempt {
                runner: self.runner,
                job: self.job,
                named: self.named,
                opened: &opened,
                worker_lock: &self.worker_lock,
                record: &record,
                session: self.session.as_ref(),
                resumes: resumes.as_deref(),
                is_follow_up: resumes.is_some()
                    && self.session_revision.as_ref() == Some(&opened.package.revision),
                package_budget: loaded.config.package_budget(),
                number: report.attempts,
                follows: follows.as_deref(),
            };
            let outcome = self.run_monitored(&attempt).and_then(|(attempt_outcome, leaks)| {
                self.submit_result(&opened, &record, attempt_outcome, leaks)
            });
            if let Ok(SubmitOutcome::Refused(findings)) | Err(Error::Refused(findings)) = &outcome {
                record.append_event(RunEvent::Refused { findings })?;
            }
            let findings = match outcome? {
                SubmitOutcome::Completed(sent_back) => {
                    report.sent_back = sent_back;
                    return Ok(TaskOutcome::Completed);
                }
                SubmitOutcome::Postponed => {
                    report.attempts -= 1;
                    return Ok(TaskOutcome::Postponed);
                }
                SubmitOutcome::Interrupted => break,
                SubmitOutcome::Refused(findings) => findings,
            };
            // Another worker caused a conflict, so it does not count as a repeated failure.
            let is_conflict = findings[0].code == code::REVISION_CONFLICT;
            conflict_count += u32::from(
                is_conflict && self.job.uses_worktree && conflict_count < MAX_FREE_CONFLICTS,
            );
            if (is_same_refusal(&findings, &last_refusal) && !is_conflict)
                || report.attempts - conflict_count >= self.named.agent.attempts()
            {
                return Err(Error::Refused(findings));
            }
            (self.runner.progress)(Progress::Refused {
                task: id,
                findings: &self.runner.prepare_findings(&findings),
            });
            last_refusal = findings;
        }
        Ok(TaskOutcome::Deferred)
    }

    fn open_task(&self, config: &Config) -> Result<Opened> {
        let (Runner { project, root, secrets, .. }, id) = (self.runner, &self.job.task.name);
        let worktree = self.job.uses_worktree.then_some(&self.job.instruction_paths[..]);
        let can_merge = !self.named.is_model()
            && self.job.task.get_phase().tools.as_ref().is_none_or(|tools| !tools.is_empty());
        let (opened, needs_setup) = project.write(&self.worker, |transaction| {
            unattended::open_for_agent(transaction, root, id, OpenMode::Run { worktree, can_merge })
        })?;
        if worktree.is_some() && opened.workspace == *root {
            let message = format!("`{id}` is open in the project itself");
            return Err(Error::refused(
                code::NOT_ALLOWED,
                message,
                "finish it with a run that has no `--worktrees`, or cancel it",
            ));
        }
        if needs_setup {
            set_up_worktree(root, &opened.workspace, config, &self.worker_lock, secrets)?;
            project.write(&self.worker, |transaction| unattended::finish_setup(transaction, id))?;
        }
        Ok(opened)
    }

    /// Runs the agent, then checks for writes outside its workspace. Also returns the leaked
    /// secrets.
    fn run_monitored(&self, attempt: &Attempt) -> Result<(AttemptOutcome, Vec<Finding>)> {
        let is_watched = !self.job.is_confined && !self.job.writes_project;
        let before = is_watched
            .then(|| self.runner.project.write(&self.worker, |_| self.record_manifest()))
            .transpose()?;
        let attempt_outcome = attempt.run();
        let leaks = self.mask_secrets()?;
        let Some(before) = before else { return Ok((attempt_outcome?, leaks)) };
        let report_change = |path: String| {
            let message = format!("`{path}` changed in the project while the agent worked");
            let fix = "undo that change, unless it is yours, then run `gatefold run` again";
            Finding::new(code::OUTPUT_OUTSIDE_CONTRACT, message, fix).with_path(path)
        };
        let changed = self.runner.project.write(&self.worker, |_| {
            before.list_external_changes(&self.runner.store, &*self.record_manifest()?)
        })?;
        let mut findings: Vec<_> = changed.into_iter().map(report_change).collect();
        diagnostic::truncate_findings(&mut findings);
        if findings.is_empty() {
            Ok((attempt_outcome?, leaks))
        } else {
            Err(Error::Refused(findings))
        }
    }

    fn record_manifest(&self) -> Result<Arc<FileManifest>> {
        let mut last = lock_mutex(&self.runner.manifest);
        *last = FileManifest::record(&Store::open(&self.runner.root)?, &last)?.into();
        Ok(last.clone())
    }

    /// Runs before the engine reads the work, so that no snapshot or finding can contain a secret.
    fn mask_secrets(&self) -> Result<Vec<Finding>> {
        let secrets = &self.runner.secrets;
        if secrets.is_empty() {
            return Ok(Vec::new());
        }
        self.session.iter().try_for_each(|session| {
            session.directory.rewrite_files(|bytes| secrets.mask_bytes(bytes))
        })?;
        self.runner.project.write(&self.worker, |transaction| {
            unattended::check_secrets(transaction, &self.job.task.name, secrets)
        })
    }

    fn submit_result(
        &mut self,
        opened: &Opened,
        record: &RunRecord,
        attempt_outcome: AttemptOutcome,
        mut leaks: Vec<Finding>,
    ) -> Result<SubmitOutcome> {
        let (project, id) = (self.runner.project, &self.job.task.name);
        self.session_revision = None;
        let output = match attempt_outcome {
            AttemptOutcome::Finished(output) => output,
            AttemptOutcome::Interrupted => return Ok(SubmitOutcome::Interrupted),
            AttemptOutcome::ProviderFailed(_) => return Ok(SubmitOutcome::Postponed),
            AttemptOutcome::Unusable(finding) => {
                return self.refuse_work([vec![finding], leaks].concat());
            }
            AttemptOutcome::Failed(failure) => {
                // The agent may have lost or outgrown the session, and would then fail on it for ever.
                self.session
                    .iter()
                    .filter(|_| failure.code == code::AGENT_FAILED)
                    .try_for_each(Session::reset)?;
                return Ok(SubmitOutcome::Refused([vec![failure], leaks].concat()));
            }
        };
        // Only a finished attempt joins the session, so one that hung cannot corrupt the next.
        if let Some((session, session_id)) = self.session.as_ref().zip(output.session_id) {
            session.save(&session_id, &output.session_usage)?;
            self.session_revision = Some(opened.package.revision.clone());
        }
        for (path, text) in output.files {
            let text = text.map(|text| self.runner.secrets.mask_text(&text));
            leaks.extend(
                text.iter()
                    .filter(|text| self.runner.secrets.has_mask(text))
                    .map(|_| report_leak(&path)),
            );
            match project.write(&self.worker, |transaction| {
                unattended::write_reply(transaction, id, &path, text.as_deref())
            }) {
                Err(Error::Io { source, .. }) if BAD_PATH_ERRORS.contains(&source.kind()) => {
                    let finding = Finding::new(
                        code::OUTPUT_OUTSIDE_CONTRACT,
                        format!("`{path}` cannot be written: {source}"),
                        "give it another path",
                    );
                    return self.refuse_work(vec![finding]);
                }
                result => result?,
            }
        }
        if !leaks.is_empty() {
            return self.refuse_work(leaks);
        }
        let _integration = self.job.uses_worktree.then(|| lock_mutex(&self.runner.integration));
        match project.complete(id, Some(record.path().into()), &self.worker) {
            Ok(done) => {
                // The work is committed, even if the disk has no room to record this.
                record
                    .append_event(RunEvent::Completed {
                        written: &done.written,
                        sent_back: &done.sent_back,
                    })
                    .ok();
                Ok(SubmitOutcome::Completed(done.sent_back))
            }
            Err(Error::Refused(findings)) if is_repairable(&findings) => {
                Ok(SubmitOutcome::Refused(findings))
            }
            Err(error) => Err(error),
        }
    }

    /// Stores `findings` in the lease, so that the next attempt is sent them.
    fn refuse_work(&self, findings: Vec<Finding>) -> Result<SubmitOutcome> {
        self.runner.project.write(&self.worker, |transaction| {
            unattended::refuse_work(transaction, &self.job.task.name, &findings)
        })?;
        Ok(SubmitOutcome::Refused(findings))
    }
}

/// Ignores the durations and the temporary directories that a command prints.
fn is_same_refusal(findings: &[Finding], earlier: &[Finding]) -> bool {
    let noise = regex::regex!(r"duration_ms\W+[\d.]+|\b[\d.]+ ?m?s\b|checks/\d+-\d+");
    let normalize = |finding: &Finding| Finding {
        message: noise.replace_all(&finding.message, "").into(),
        ..finding.clone()
    };
    findings.iter().map(normalize).eq(earlier.iter().map(normalize))
}

fn is_repairable(findings: &[Finding]) -> bool {
    let unfixable_codes = [
        code::TASK_NOT_LEGAL,
        code::TASK_HELD,
        code::TASK_NOT_OPEN,
        code::NOT_INDEPENDENT,
        code::PROJECT_LOCKED,
        code::RULES_CHANGED,
    ];
    // An agent in place can undo its own change, also one that made the task illegal.
    findings.iter().any(|finding| finding.code == code::OUTPUT_OUTSIDE_CONTRACT)
        || findings.first().is_some_and(|finding| !unfixable_codes.contains(&finding.code.as_str()))
}

impl Runner<'_> {
    /// Masks secrets, and removes the `PREFLIGHT_FAILED` summary.
    pub(super) fn prepare_findings(&self, findings: &[Finding]) -> Vec<Finding> {
        let mask = |finding: &Finding| Finding {
            message: self.secrets.mask_text(&finding.message),
            fix: self.secrets.mask_text(&finding.fix),
            ..finding.clone()
        };
        findings.iter().filter(|finding| finding.code != code::PREFLIGHT_FAILED).map(mask).collect()
    }
}
