//! One task of a run: what it cannot run beside, and how its result maps to an outcome.

use std::time::Instant;

use super::agents::NamedAgent;
use super::notify::RunNotice;
use super::{Runner, TaskReport, work_task};
use crate::derive::list_expected_outputs;
use crate::diagnostic::code;
use crate::engine::ReadTransaction;
use crate::engine::command::advance::advance_task;
use crate::parallel::lock_mutex;
use crate::process::is_interrupted;
use crate::rules::TaskKind;
use crate::scheduler::{ReadyTask, TaskOutcome};
use crate::vfs::{Glob, GlobSet, ProjectPath};
use crate::workspace::list_hidden_paths;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Job {
    pub task: ReadyTask,
    /// The name of the agent that does it, if it is work and one is configured.
    pub agent: Option<String>,
    /// The same in every run, so that the next run finds its own lease. A session's tasks share it.
    pub worker: String,
    pub has_session: bool,
    pub uses_worktree: bool,
    /// Its agent cannot touch the project.
    pub is_confined: bool,
    /// It writes to the project directory itself.
    pub writes_project: bool,
    pub hidden_paths: Vec<ProjectPath>,
    /// The project's files from which its agent would take instructions.
    pub instruction_paths: Vec<String>,
    outputs: Vec<String>,
}

pub(crate) enum JobResult {
    Finished(TaskOutcome),
    GivenUp,
}

impl Job {
    pub(super) fn new(runner: &Runner, task: &ReadyTask, named: Option<NamedAgent>) -> Self {
        let mut job = Self {
            task: task.clone(),
            agent: named.map(|named| named.name.into()),
            worker: format!("agent:{}", task.name),
            has_session: false,
            uses_worktree: false,
            is_confined: false,
            writes_project: false,
            hidden_paths: Vec::new(),
            instruction_paths: Vec::new(),
            outputs: Vec::new(),
        };
        // Opening the task fails for the same reason, and reports it for this task alone.
        job = runner
            .project
            .read(|transaction| job.clone().with_details(runner, transaction, named))
            .unwrap_or(job);
        job.writes_project =
            (task.get_phase().in_place && !job.uses_worktree) || task.kind == TaskKind::Command;
        job.is_confined = !job.writes_project
            && named.is_some_and(|named| {
                named.is_model()
                    || (runner.confinement.is_some() && named.agent.wants_confinement())
            });
        job
    }

    fn with_details(
        mut self,
        runner: &Runner,
        transaction: &ReadTransaction,
        named: Option<NamedAgent>,
    ) -> Result<Self> {
        let (context, phase) = transaction.load_task(&self.task.name)?;
        let rules = &context.route.phases[phase];
        let label = rules.session.as_ref().map(|label| context.render(label)).transpose()?;
        if let Some(label) = label.as_deref().map(str::trim).filter(|label| !label.is_empty()) {
            (self.has_session, self.worker) = (true, format!("session:{label}"));
        }
        self.hidden_paths = list_hidden_paths(&context, phase)?;
        if let Some(agent) = named.map(|named| named.agent).filter(|_| rules.in_place) {
            for pattern in
                agent.instructions.iter().flatten().filter_map(|pattern| Glob::parse(pattern).ok())
            {
                let paths = GlobSet { respects_gitignore: true, ..GlobSet::new(pattern) }
                    .list_paths(&*transaction.deriver.view)?;
                self.instruction_paths.extend(paths.iter().map(ProjectPath::to_string));
            }
            // Only a worktree can keep a file of the project from work in place.
            let must_withhold = agent.wants_confinement()
                && !(self.hidden_paths.is_empty() && self.instruction_paths.is_empty());
            let lease = transaction
                .get_lease(&self.task.name)?
                .filter(|lease| lease.is_open() && lease.worker == self.worker);
            self.uses_worktree = runner.request.worktrees
                || lease.map_or(must_withhold, |lease| lease.worktree.is_some());
        }

        // Worktrees merge their changes to a source tree.
        let outputs = list_expected_outputs(&context, phase).into_iter();
        let exclusive = outputs.filter(|(output, _)| {
            !(self.uses_worktree && context.route.artifacts[*output].is_untracked())
        });
        self.outputs = exclusive.map(|(_, path)| path).collect();
        Ok(self)
    }

    /// Any change to the project while it runs is attributed to it.
    fn is_watched(&self) -> bool {
        self.writes_project || (self.task.kind == TaskKind::Work && !self.is_confined)
    }

    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        self.worker == other.worker
            || (self.writes_project && other.is_watched())
            || (self.is_watched() && other.writes_project)
            || self.outputs.iter().any(|path| other.outputs.contains(path))
    }

    /// `report` has the attempts from before the task was postponed.
    pub(super) fn perform(
        &self,
        runner: &Runner,
        mut report: TaskReport,
    ) -> Result<(JobResult, TaskReport)> {
        let start = Instant::now();
        let result = self.run_pinned(runner, || match self.task.kind {
            TaskKind::Work => work_task::perform(runner, self, &mut report),
            kind => {
                let _integration =
                    (kind == TaskKind::Command).then(|| lock_mutex(&runner.integration));
                advance_task(runner.project, &self.task.name, &runner.actor).map(|done| {
                    report.sent_back = done.sent_back;
                    // Work whose command failed is now a task for an agent.
                    let is_work_again = self.task.get_phase().kind() == TaskKind::Work
                        && done.state.is_some_and(|state| state.is_legal());
                    if is_work_again { TaskOutcome::Retry } else { TaskOutcome::Completed }
                })
            }
        });
        // What made the task illegal under its agent may be a new task.
        let not_legal =
            if report.attempts > 0 { TaskOutcome::Retry } else { TaskOutcome::NotLegal };
        let result = match result {
            Err(Error::Refused(findings)) => {
                match findings.first().map(|first| first.code.as_str()) {
                    Some(code::TASK_NOT_LEGAL)
                        if findings
                            .iter()
                            .all(|finding| finding.code != code::OUTPUT_OUTSIDE_CONTRACT) =>
                    {
                        JobResult::Finished(not_legal)
                    }
                    Some(code::TASK_HELD) => JobResult::Finished(TaskOutcome::Deferred),
                    Some(code::PERSON_REQUIRED) => {
                        runner.notify(RunNotice::Decision { tasks: vec![self.task.name.clone()] });
                        JobResult::Finished(TaskOutcome::Deferred)
                    }
                    _ if is_interrupted() => JobResult::Finished(TaskOutcome::Deferred),
                    _ => {
                        report.findings = runner.prepare_findings(&findings);
                        JobResult::GivenUp
                    }
                }
            }
            // Its subject was removed after it was queued.
            Err(Error::Invalid(findings))
                if findings.iter().all(|finding| finding.code == code::BAD_USAGE) =>
            {
                JobResult::Finished(not_legal)
            }
            other => JobResult::Finished(other?),
        };
        Ok((
            result,
            TaskReport { seconds: report.seconds + start.elapsed().as_secs_f64(), ..report },
        ))
    }

    /// An agent or a command that can write to the project could also weaken the rules, so they stay
    /// pinned while it works, and for the rest of the run if they changed.
    fn run_pinned(
        &self,
        runner: &Runner,
        perform: impl FnOnce() -> Result<TaskOutcome>,
    ) -> Result<TaskOutcome> {
        runner.project.load_rules()?;
        let pin = self.is_watched().then(|| runner.project.pin_rules());
        let outcome = perform();
        if let Some(pin) = pin
            && pin.have_rules_changed(runner.project)?
        {
            *lock_mutex(&runner.rule_pin) = Some(pin);
        }
        outcome
    }
}
