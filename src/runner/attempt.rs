//! One attempt of an agent at a task, whether it is a program or a model.

use jiff::Timestamp;

use super::agents::NamedAgent;
use super::budget::price_usage;
use super::job::Job;
use super::provider::{FailureKind, ProviderFailure};
use super::record::{RunEvent, RunRecord};
use super::session::Session;
use super::{Runner, model, program};
use crate::diagnostic::{Finding, Result, code};
use crate::engine::Opened;
use crate::store::{Usage, UsageEntry, WorkerLock};
use crate::workspace::Delivery;

pub(crate) struct Attempt<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) job: &'a Job,
    pub named: NamedAgent<'a>,
    pub opened: &'a Opened,
    pub worker_lock: &'a WorkerLock,
    pub record: &'a RunRecord,
    pub session: Option<&'a Session>,
    /// The id of the session that it continues.
    pub resumes: Option<&'a str>,
    /// The session already holds this revision of the task.
    pub is_follow_up: bool,
    pub package_budget: usize,
    pub number: u32,
    pub follows: Option<&'a str>,
}

pub(crate) struct Execution {
    /// How it ended, for the record.
    pub status: String,
    pub outcome: AttemptOutcome,
    pub usage: Usage,
    /// The provider refused it before any token was used, as far as is known.
    pub is_free: bool,
}

pub(crate) enum AttemptOutcome {
    Finished(AttemptOutput),
    /// The agent answered, but its answer cannot be used. The next attempt is told why.
    Unusable(Finding),
    Failed(Finding),
    ProviderFailed(ProviderFailure),
    Interrupted,
}

/// The path of an output that the agent returned, and its text. `None` removes it.
pub(crate) type ReturnedFile = (String, Option<String>);

pub(crate) struct AttemptOutput {
    pub files: Vec<ReturnedFile>,
    /// The id under which the session can be resumed.
    pub session_id: Option<String>,
    pub session_usage: Usage,
}

impl Attempt<'_> {
    /// Runs the agent, and records what it consumed.
    pub(crate) fn run(&self) -> Result<AttemptOutcome> {
        let (NamedAgent { name, agent }, start) = (self.named, Timestamp::now());
        let Execution { status, outcome, usage, is_free } = if self.named.is_model() {
            model::run_model(self)
        } else {
            program::run_program(self)
        }?;
        let (seconds, usage) =
            (Timestamp::now().duration_since(start).as_secs_f64(), price_usage(usage, agent.price));
        let outcome = match outcome {
            AttemptOutcome::ProviderFailed(failure)
                if failure.kind == FailureKind::Unstable
                    && !self.runner.tolerate_server_error(&self.opened.task.id) =>
            {
                self.report_failure(&format!("keeps meeting a server error: {}", failure.message))
            }
            outcome => outcome,
        };
        if !is_free {
            let (at, task) = (format!("{:.0}", Timestamp::now()), self.opened.task.id.clone());
            let entry = UsageEntry { at, task, agent: name.into(), seconds, usage };
            self.runner.record_usage(
                &entry,
                matches!(outcome, AttemptOutcome::Finished(_) | AttemptOutcome::Unusable(_)),
            )?;
        }
        let mut session = None;
        match &outcome {
            AttemptOutcome::ProviderFailed(failure) => self.runner.record_provider_failure(
                self.named,
                self.job.task.get_phase(),
                failure.clone(),
                start,
            ),
            AttemptOutcome::Finished(output) => {
                session = output.session_id.as_deref();
                self.runner.record_response(name, start);
            }
            AttemptOutcome::Unusable(_) => self.runner.record_response(name, start),
            AttemptOutcome::Failed(_) | AttemptOutcome::Interrupted => {}
        }
        self.record.append_event(RunEvent::Ended { how: &status, seconds, session, usage })?;
        Ok(outcome)
    }

    pub(super) fn render_prompt(&self, delivery: Delivery) -> Result<String> {
        match self.is_follow_up {
            true => Ok(self.opened.render_follow_up(delivery)),
            false => self.opened.render_brief(delivery, self.package_budget),
        }
    }

    pub(super) fn record_start(&self, prompt: &str, argv: &[String], env: Vec<&str>) -> Result<()> {
        self.record.write_file("task.md", prompt)?;
        self.record.append_event(RunEvent::Started {
            task: &self.opened.task.id,
            worker: &self.opened.package.worker,
            agent: self.named.name,
            attempt: self.number,
            follows: self.follows,
            argv,
            env,
            resumes: self.resumes,
            confined: self.job.is_confined,
        })
    }

    pub(super) fn report_failure(&self, cause: &str) -> AttemptOutcome {
        let name = self.named.name;
        let mut fix = format!(
            "fix what the run's record shows, or `[agents.{name}]`, then run `gatefold run` again"
        );
        if self.job.is_confined
            && self.named.agent.command.iter().any(|word| word.contains("{project}"))
        {
            fix += "; if it needs more of the project than its script, list that in `readable` under `[sandbox]`";
        }
        AttemptOutcome::Failed(Finding::new(
            code::AGENT_FAILED,
            format!("the agent `{name}` {cause}"),
            fix,
        ))
    }

    pub(super) fn report_timeout(&self) -> AttemptOutcome {
        let NamedAgent { name, agent } = self.named;
        AttemptOutcome::Failed(Finding::new(
            code::FRAMEWORK_TIMEOUT,
            format!("the agent `{name}` was killed after {} seconds", agent.timeout().as_secs()),
            format!(
                "look for the cause in the run's record; if it needs longer, raise `timeout` in `[agents.{name}]`"
            ),
        ))
    }

    pub(super) fn report_unusable(&self, cause: &str) -> AttemptOutcome {
        let message = format!(
            "the answer of the agent `{}` cannot be used, because {cause}",
            self.named.name
        );
        AttemptOutcome::Unusable(Finding::new(
            code::AGENT_FAILED,
            message,
            "answer in the form that the task asks for",
        ))
    }

    pub(super) fn report_truncation(&self) -> AttemptOutcome {
        AttemptOutcome::Unusable(Finding::new(
            code::AGENT_FAILED,
            format!(
                "the reply of the agent `{}` was cut short, so it was not used",
                self.named.name
            ),
            "send a complete reply within the model's output limit, or raise that limit",
        ))
    }
}
