//! Runs the scheduler's tasks on threads, within the run's limits.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use jiff::Timestamp;

use super::job::{Job, JobResult};
use super::notify::RunNotice;
use super::scope::RunScope;
use super::supervision::Selection;
use super::{Progress, RunReport, Runner, TaskReport};
use crate::Result;
use crate::derive::requires_person;
use crate::diagnostic::{Finding, IoContext, code, format_command};
use crate::engine::LoadedRules;
use crate::engine::command::advance::is_automatic;
use crate::parallel::{STACK_BYTES, lock_mutex};
use crate::rules::{TaskKind, Who};
use crate::scheduler::{Dispatch, Executor, Policy, ReadyTask, Scheduler, TaskOutcome, Wakeup};
use crate::state::{Cell, ProjectState};
use crate::store::LeaseStage;

/// How often one task may complete in a run, beyond what the gates' rounds allow.
const MAX_EXTRA_COMPLETIONS: u32 = 10;

const MAX_FAILURES_IN_A_ROW: u32 = 3;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

type FinishedJob = (Job, thread::Result<Result<(JobResult, TaskReport)>>);

struct AgentExecutor<'threads, 'a, 'r> {
    runner: &'a Runner<'r>,
    scope: &'a RunScope,
    threads: &'threads thread::Scope<'threads, 'a>,
    channel: (mpsc::Sender<FinishedJob>, mpsc::Receiver<FinishedJob>),
    report: &'a mut RunReport,
    loaded: Arc<LoadedRules>,
    /// Queued tasks that were already examined for conflicts.
    prepared: HashMap<String, Job>,
    running: Vec<Job>,
    completion_counts: HashMap<String, u32>,
    /// How many more tasks may be given to agents.
    remaining_tasks: usize,
    /// The reports of the tasks that wait for their agent.
    postponed: HashMap<String, TaskReport>,
    /// When the first agent that a queued task waits for may be tried again.
    resume_time: Option<Timestamp>,
    failures_in_a_row: u32,
    /// The tasks for a person that `notify` was told of.
    announced: HashSet<String>,
    unannounced: Vec<String>,
    next_status_time: Instant,
    after_merge: IndexSet<String>,
}

pub(super) fn run_tasks(runner: &Runner, scope: &RunScope, report: &mut RunReport) -> Result<()> {
    // On an error, the scope still waits for the running tasks, so their work is not lost.
    thread::scope(|threads| {
        let mut executor = AgentExecutor {
            runner,
            scope,
            threads,
            channel: mpsc::channel(),
            report,
            loaded: runner.project.load_rules()?,
            prepared: HashMap::new(),
            running: Vec::new(),
            completion_counts: HashMap::new(),
            remaining_tasks: runner.request.max_tasks.unwrap_or(usize::MAX),
            postponed: HashMap::new(),
            resume_time: None,
            failures_in_a_row: 0,
            announced: HashSet::new(),
            unannounced: Vec::new(),
            next_status_time: Instant::now(),
            after_merge: IndexSet::new(),
        };
        Scheduler::new(Policy::FollowSubject).run(&mut executor)?;
        executor.report.after_merge = Vec::from_iter(executor.after_merge);
        executor.report.attempts +=
            executor.postponed.values().map(|task| task.attempts).sum::<u32>();
        Ok(())
    })
}

impl<'a> AgentExecutor<'_, 'a, '_> {
    fn is_over_limit(&self, task: &ReadyTask) -> bool {
        task.kind == TaskKind::Work && (self.remaining_tasks == 0 || self.runner.is_budget_spent())
    }

    fn select_agent(&self, task: &ReadyTask) -> Selection<'a> {
        match task.kind {
            TaskKind::Work => self.runner.select_agent(task.get_phase()),
            _ => Selection::Ready(None),
        }
    }

    /// Counting what is left visits every task, so it takes at most a twentieth of the run's time.
    fn report_status(&mut self) -> Result<()> {
        let start = Instant::now();
        if start >= self.next_status_time {
            let state = self.runner.project.get_known_state()?;
            let (remaining, usage) = (
                self.scope.list_unfinished(&state).count(),
                lock_mutex(&self.runner.supervision).usage,
            );
            (self.runner.progress)(Progress::Status {
                completed: self.report.completed.len(),
                remaining,
                usage,
            });
            self.next_status_time = start + start.elapsed() * 20;
        }
        Ok(())
    }

    /// Stops the run if its agents fail on one task after another, whatever the cause.
    fn count_failure(&mut self, report: &TaskReport) {
        let failure = report.findings.first().filter(|finding| {
            [code::AGENT_FAILED, code::FRAMEWORK_TIMEOUT].contains(&finding.code.as_str())
        });
        self.failures_in_a_row = failure.map_or(0, |_| self.failures_in_a_row + 1);
        if self.failures_in_a_row == MAX_FAILURES_IN_A_ROW {
            self.runner.stop(Finding::new(
                code::AGENT_FAILED,
                format!("agents failed on {MAX_FAILURES_IN_A_ROW} tasks in a row, so the run stopped"),
                "fix the cause that those tasks show, or select other tasks, then run `gatefold run` again",
            ));
        }
    }

    /// Reports a task that keeps being reopened.
    fn check_completion_count(&self, task: &ReadyTask) -> Option<Finding> {
        let count = *self.completion_counts.get(&task.name)?;
        let gates =
            task.rules.routes.iter().flat_map(|route| &route.phases).flat_map(|phase| &phase.gates);
        let limit = gates
            .filter(|gate| gate.back_to.is_some())
            .fold(MAX_EXTRA_COMPLETIONS, |sum, gate| sum.saturating_add(gate.rounds));
        (count >= limit).then(|| {
            let message = format!("it was completed {limit} times in this run, and is ready again");
            let fix =
                format!("see what reopens it with `{}`", format_command(&["explain", &task.name]));
            Finding::new(code::NO_PROGRESS, message, fix)
        })
    }

    fn record_result(&mut self, result: JobResult, report: TaskReport) -> TaskOutcome {
        if let JobResult::Finished(TaskOutcome::Postponed) = result {
            self.postponed.insert(report.id.clone(), report);
            return TaskOutcome::Postponed;
        }
        self.report.attempts += report.attempts;
        if report.attempts > 0 {
            self.count_failure(&report);
        }
        match result {
            JobResult::Finished(TaskOutcome::Completed) => {
                (self.runner.progress)(Progress::Completed(&report));
                *self.completion_counts.entry(report.id.clone()).or_default() += 1;
                self.report.completed.push(report);
                TaskOutcome::Completed
            }
            JobResult::Finished(outcome) => outcome,
            JobResult::GivenUp => {
                (self.runner.progress)(Progress::GivenUp(&report));
                self.report.given_up.push(report);
                TaskOutcome::Deferred
            }
        }
    }
}

impl Executor for AgentExecutor<'_, '_, '_> {
    fn get_state(&mut self, rescan: bool) -> Result<Arc<ProjectState>> {
        let project = self.runner.project;
        self.loaded = project.load_rules()?;
        if rescan {
            project.read(|transaction| Ok(transaction.get_state()))
        } else {
            project.get_known_state()
        }
    }

    fn accepts(&mut self, state: &ProjectState, cell: Cell) -> bool {
        if !self.scope.contains(state, cell) {
            return false;
        }
        let is_agent_work =
            state.get_kind(cell) == TaskKind::Work && state.get_phase(cell).who != Who::Person;
        let is_runnable =
            is_agent_work || is_automatic(&self.loaded, state, cell, &self.runner.actor);
        let awaits_person = requires_person(state.get_phase(cell), state.get_state(cell));
        if awaits_person && !is_runnable && self.announced.insert(state.format_task(cell)) {
            self.unannounced.push(state.format_task(cell));
        }
        if is_runnable && self.scope.awaits_merge(state, cell) {
            self.after_merge.insert(state.format_task(cell));
            return false;
        }
        is_runnable
    }

    fn list_resumable(&mut self, state: &ProjectState) -> Result<Vec<Cell>> {
        let mut leases = self.runner.store.leases().list()?;
        leases.retain(|lease| {
            !self.runner.request.worktrees
                && lease.worktree.is_none()
                && lease.is_open()
                && !matches!(lease.stage, LeaseStage::Validated | LeaseStage::Blocked)
        });
        let cells = leases.iter().filter_map(|lease| state.find_cell_by_name(&lease.task));
        Ok(cells
            .filter(|&cell| {
                state.get_phase(cell).in_place && cell.row < state.count_subjects(cell.route)
            })
            .collect())
    }

    fn has_capacity(&self) -> bool {
        self.running.len() < self.runner.request.jobs.get()
            && !self.runner.is_stopped()
            && lock_mutex(&self.runner.rule_pin).is_none()
    }

    fn can_start(&mut self, task: &ReadyTask) -> bool {
        if self.is_over_limit(task) {
            // A running task that never reaches its agent gives its share back.
            return self.running.iter().all(|job| job.task.kind != TaskKind::Work);
        }
        let named = match self.select_agent(task) {
            Selection::Ready(named) => named,
            Selection::Unavailable(_) => return true,
            Selection::PausedUntil(time) => {
                self.resume_time = Some(self.resume_time.map_or(time, |earlier| earlier.min(time)));
                return false;
            }
        };
        let job = self
            .prepared
            .entry(task.name.clone())
            .or_insert_with(|| Job::new(self.runner, task, named));
        if job.agent.as_deref() != named.map(|named| named.name) {
            *job = Job::new(self.runner, task, named);
        }
        !self.running.iter().any(|running| running.conflicts_with(job))
    }

    fn start(&mut self, task: &ReadyTask) -> Result<Dispatch> {
        self.report_status()?;
        let prepared = self.prepared.remove(&task.name);
        if self.is_over_limit(task) {
            lock_mutex(&self.runner.supervision).is_capped = true;
            return Ok(Dispatch::Finished(TaskOutcome::Deferred));
        }
        if let Selection::Unavailable(finding) = self.select_agent(task) {
            self.runner.add_finding(&finding);
            return Ok(Dispatch::Finished(TaskOutcome::Deferred));
        }
        // The agent's pause ended after `can_start` found it unavailable.
        let Some(job) = prepared else { return Ok(Dispatch::Finished(TaskOutcome::Postponed)) };
        if let Some(finding) = self.check_completion_count(task) {
            let report =
                TaskReport { findings: vec![finding], ..TaskReport::new(&task.name, task.kind) };
            return Ok(Dispatch::Finished(self.record_result(JobResult::GivenUp, report)));
        }
        let (runner, sender) = (self.runner, self.channel.0.clone());
        let report = self
            .postponed
            .remove(&task.name)
            .unwrap_or_else(|| TaskReport::new(&task.name, task.kind));
        self.remaining_tasks -= usize::from(task.kind == TaskKind::Work);
        self.running.push(job.clone());
        let perform = move || {
            let result = catch_unwind(AssertUnwindSafe(|| job.perform(runner, report)));
            // The receiver is gone only if the run has already failed.
            sender.send((job, result)).ok();
        };
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(self.threads, perform)
            .with_io_context("start", &task.name)?;
        Ok(Dispatch::Running)
    }

    fn wait(&mut self) -> Result<Wakeup> {
        if !self.unannounced.is_empty() {
            self.runner
                .notify(RunNotice::Decision { tasks: std::mem::take(&mut self.unannounced) });
        }
        self.report_status()?;
        let resume_time = self.resume_time.take();
        let (job, result) = loop {
            match resume_time.filter(|_| self.has_capacity()) {
                None if self.running.is_empty() => return Ok(Wakeup::Idle),
                Some(time) if time <= Timestamp::now() => return Ok(Wakeup::Resumed),
                _ => {}
            }
            if let Ok(finished) = self.channel.1.recv_timeout(POLL_INTERVAL) {
                break finished;
            }
        };
        let (result, report) = result.unwrap_or_else(|panic| resume_unwind(panic))?;
        self.running.retain(|running| running.task.name != job.task.name);
        let is_postponed = matches!(result, JobResult::Finished(TaskOutcome::Postponed));
        if job.task.kind == TaskKind::Work && (report.attempts == 0 || is_postponed) {
            self.remaining_tasks = self.remaining_tasks.saturating_add(1);
        }
        Ok(Wakeup::Finished(job.task, self.record_result(result, report)))
    }
}
