//! Takes a project's legal tasks in order, with fixtures instead of workers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::fixtures::{Fixtures, OUTPUTS_DIRECTORY, PLAY_FILE};
use super::step::{SimulationStop, Turn, TurnOutcome};
use crate::derive::{SubjectContext, TaskId};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::engine::{Actor, Answer, Done, FileChange, Project, State, TaskKind};
use crate::scheduler::{Dispatch, Executor, Policy, ReadyTask, Scheduler, TaskOutcome};
use crate::state::ProjectState;
use crate::transition::find_output;
use crate::vfs::ProjectPath;

/// A task that has had this many turns is in an endless loop.
const MAX_TURNS: usize = 25;

/// A task as it is to be done now. One that is out of rounds is a decision, whatever its phase is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DueTask {
    pub task: TaskId,
    exhausted: bool,
}

/// The state of a simulation between two turns.
pub(crate) struct SimulationState {
    /// The next task. `None` at the end.
    pub due: Option<DueTask>,
    state: Arc<ProjectState>,
}

/// Where a simulation stops. A number is the task's 1-based attempt.
#[derive(Clone, Debug)]
pub(crate) enum Goal {
    Until(TaskId, Option<usize>),
    Through(TaskId, Option<usize>),
    End,
}

pub(crate) struct Simulator {
    pub project: Project,
    pub fixtures: Arc<Fixtures>,
    pub turns: Vec<Arc<Turn>>,
    attempt_counts: HashMap<DueTask, usize>,
    scheduler: Scheduler,
    /// Why each deferred task could not be done.
    deferred: HashMap<TaskId, Arc<SimulationStop>>,
}

impl SimulationState {
    pub(crate) fn get_state(&self, task: &TaskId) -> Option<State> {
        Some(self.state.get_state(self.state.find_cell(task)?).state)
    }

    /// Returns every task with its state, in the order of work.
    pub(crate) fn list_states(&self) -> impl Iterator<Item = (TaskId, State)> {
        self.state
            .list_cells()
            .map(|cell| (self.state.get_task(cell), self.state.get_state(cell).state))
    }
}

impl Goal {
    /// Reads `TASK` or `TASK@TIME`.
    pub(crate) fn split_attempt(text: &str) -> (&str, Option<usize>) {
        let timed =
            text.rsplit_once('@').and_then(|(task, attempt)| Some((task, attempt.parse().ok()?)));
        timed.map_or((text, None), |(task, attempt)| (task, Some(attempt)))
    }

    /// Whether the due task could do the work of the task to stop at.
    pub(crate) fn is_included(&self, simulator: &Simulator, snapshot: &SimulationState) -> bool {
        let (Self::Until(target, _), Some(DueTask { task, .. })) = (self, &snapshot.due) else {
            return false;
        };
        task.subject == target.subject
            && task.get_phase(&simulator.project.rules()).includes.contains(&target.phase)
    }

    pub(crate) fn is_met(&self, simulator: &Simulator, snapshot: &SimulationState) -> bool {
        let attempt_counts = |task: &TaskId| {
            simulator.get_attempt_count(&DueTask { task: task.clone(), exhausted: false })
        };
        match self {
            Self::End => snapshot.due.is_none(),
            Self::Until(task, attempt) => {
                let is_due = snapshot.due.as_ref().is_some_and(|due| due.task == *task);
                (is_due || snapshot.get_state(task) == Some(State::Blocked))
                    && attempt_counts(task) + 1 >= attempt.unwrap_or(1)
            }
            Self::Through(task, attempt) => {
                let just_done = simulator.turns.last().is_some_and(|turn| {
                    turn.outcome != TurnOutcome::Refused
                        && turn.task == task.format(&simulator.project.rules())
                });
                (just_done || snapshot.get_state(task).is_some_and(State::is_finished))
                    && attempt_counts(task) >= attempt.unwrap_or(0)
            }
        }
    }
}

impl From<&ReadyTask> for DueTask {
    fn from(task: &ReadyTask) -> Self {
        Self { task: task.id.clone(), exhausted: task.is_exhausted }
    }
}

struct SimulationExecutor<'a> {
    simulator: &'a mut Simulator,
    goal: &'a Goal,
    remaining_steps: usize,
}

impl Executor for SimulationExecutor<'_> {
    fn get_state(&mut self, _rescan: bool) -> Result<Arc<ProjectState>> {
        self.simulator.project.get_known_state()
    }

    fn has_capacity(&self) -> bool {
        self.remaining_steps > 0
    }

    fn start(&mut self, task: &ReadyTask) -> Result<Dispatch> {
        // The snapshot is dropped before the write, so that the state is updated without a copy.
        let state = self.get_state(false)?;
        if self.goal.is_met(self.simulator, &SimulationState { due: Some(task.into()), state }) {
            return Ok(Dispatch::Stop);
        }
        self.remaining_steps -= 1;
        let target = if let Goal::Until(target, _) = self.goal { Some(target) } else { None };
        self.simulator.attempt_task(&task.into(), target).map(Dispatch::Finished)
    }
}

impl Simulator {
    pub(crate) fn new(project: Project, fixtures: Fixtures) -> Self {
        let (turns, attempt_counts, deferred) = Default::default();
        Self {
            project,
            fixtures: fixtures.into(),
            turns,
            attempt_counts,
            deferred,
            scheduler: Scheduler::new(Policy::Earliest),
        }
    }

    pub(crate) fn fork(&self) -> Result<Self> {
        Ok(Self {
            project: self.project.sandbox()?,
            fixtures: self.fixtures.clone(),
            turns: self.turns.clone(),
            attempt_counts: self.attempt_counts.clone(),
            deferred: self.deferred.clone(),
            scheduler: self.scheduler.clone(),
        })
    }

    /// Clears the turns and the deferred tasks. Each task keeps its attempt count.
    pub(crate) fn reset_history(&mut self) {
        self.turns.clear();
        self.deferred.clear();
        self.scheduler = Scheduler::new(Policy::Earliest);
    }

    /// Returns whether `goal` was met before the simulation ended.
    pub(crate) fn run(&mut self, goal: &Goal) -> Result<bool> {
        self.run_scheduler(goal, usize::MAX)?;
        Ok(goal.is_met(self, &self.get_state()?))
    }

    /// Attempts the next task.
    pub(crate) fn step(&mut self) -> Result<()> {
        self.run_scheduler(&Goal::End, 1)
    }

    fn run_scheduler(&mut self, goal: &Goal, max_steps: usize) -> Result<()> {
        let mut scheduler =
            std::mem::replace(&mut self.scheduler, Scheduler::new(Policy::Earliest));
        let result = scheduler.run(&mut SimulationExecutor {
            simulator: self,
            goal,
            remaining_steps: max_steps,
        });
        self.scheduler = scheduler;
        result
    }

    pub(crate) fn get_state(&self) -> Result<SimulationState> {
        let state = self.project.get_known_state()?;
        Ok(SimulationState {
            due: self.scheduler.find_earliest(&state).as_ref().map(DueTask::from),
            state,
        })
    }

    /// Returns the legal tasks that were deferred, in the order of work.
    pub(crate) fn list_stops(&self) -> Result<Vec<SimulationStop>> {
        let state = self.project.get_known_state()?;
        let stops = state.list_ready().filter_map(|cell| self.deferred.get(&state.get_task(cell)));
        Ok(stops.map(|stop| SimulationStop::clone(stop)).collect())
    }

    pub(crate) fn get_due_task(&self, task: &TaskId) -> Result<DueTask> {
        let exhausted =
            self.with_context(task, |context| context.state(task.phase).is_exhausted)?;
        Ok(DueTask { task: task.clone(), exhausted })
    }

    pub(crate) fn get_kind(&self, due: &DueTask) -> TaskKind {
        if due.exhausted {
            TaskKind::Decision
        } else {
            due.task.get_phase(&self.project.rules()).kind()
        }
    }

    pub(crate) fn with_context<T>(
        &self,
        task: &TaskId,
        answer: impl Fn(&SubjectContext) -> T,
    ) -> Result<T> {
        self.project
            .read(|transaction| Ok(answer(&transaction.deriver.create_context(&task.subject))))
    }

    fn get_attempt_count(&self, due: &DueTask) -> usize {
        self.attempt_counts.get(due).copied().unwrap_or(0)
    }

    /// An attempt that completed counts for the phases that it included too.
    pub(crate) fn count_attempt(&mut self, due: &DueTask) {
        *self.attempt_counts.entry(due.clone()).or_default() += 1;
        if due.task.get_phase(&self.project.rules()).includes.is_empty() {
            return;
        }
        let included = self.with_context(&due.task, |context| {
            let receipt = context.history().get_receipt(due.task.phase);
            Vec::from_iter(
                receipt
                    .iter()
                    .flat_map(|entry| &entry.receipt.included)
                    .filter_map(|id| context.route.find_phase(id)),
            )
        });
        let count = self.get_attempt_count(due);
        for phase in included.into_iter().flatten() {
            let own = self
                .attempt_counts
                .entry(DueTask { task: TaskId { phase, ..due.task.clone() }, exhausted: false })
                .or_default();
            *own = count.max(*own);
        }
    }

    /// Each phase has a worker of its own, so that they are independent.
    pub(crate) fn get_worker(&self, task: &TaskId) -> Actor {
        Actor::person(&task.get_phase(&self.project.rules()).id)
    }

    pub(crate) fn get_answer(&self, due: &DueTask) -> Result<Option<Answer>> {
        let attempt = self.get_attempt_count(due) + 1;
        self.with_context(&due.task, |context| {
            self.fixtures.get_answer(context, due.task.phase, attempt)
        })
    }

    /// Returns the files that the task would submit now, and whether any is a fixture.
    pub(crate) fn get_outputs(&self, due: &DueTask) -> Result<(Vec<FileChange>, bool)> {
        let phase = due.task.phase;
        self.with_context(&due.task, |context| {
            let supplied =
                self.fixtures.get_outputs(context, phase, self.get_attempt_count(due) + 1);
            let (any, mut files) = (!supplied.is_empty(), BTreeMap::new());
            // A review opens without its old verdict, but one that was never submitted is not old.
            if context.route.phases[phase].is_review()
                && context.history().get_receipt(phase).is_none()
            {
                let written = context.route.phases[phase].writes.iter();
                for member in
                    written.flat_map(|&i| context.get_files(i)).flat_map(|set| set.list_existing())
                {
                    let bytes = context.deriver.view.read_bytes(&member.path);
                    files.extend(bytes.map(|bytes| (member.path.clone(), bytes)));
                }
            }
            files.extend(supplied);
            (files.into_iter().map(|(path, bytes)| (path, Some(bytes))).collect(), any)
        })
    }

    /// Makes commands give what the fixtures have for the task's next attempt.
    pub(crate) fn supply_results(&self, due: &DueTask) -> Result<()> {
        let attempt = self.get_attempt_count(due) + 1;
        let results = self.with_context(&due.task, |context| {
            self.fixtures.get_results(context, due.task.phase, attempt)
        })?;
        self.project.simulate_commands(results);
        Ok(())
    }

    /// Attempts a task, or defers it. `target` is left its own task, even if this one includes it.
    fn attempt_task(&mut self, due: &DueTask, target: Option<&TaskId>) -> Result<TaskOutcome> {
        let (task, kind) = (&due.task, self.get_kind(due));
        let (id, worker) = (task.format(&self.project.rules()), self.get_worker(task));
        if self.get_attempt_count(due) >= MAX_TURNS {
            let message = format!("`{id}` has had {MAX_TURNS} turns, and is ready again");
            let fix = "supply an answer or an output that ends the round";
            return Ok(self.defer_task(task, vec![Finding::new(code::NO_PROGRESS, message, fix)]));
        }
        let reason = self.with_context(task, |context| {
            self.fixtures.get_skip_reason(context, task.phase).cloned()
        })?;
        self.supply_results(due)?;
        let (mut option, mut supplied) = (None, true);
        let result = match (&reason, kind) {
            (Some(reason), _) => self.project.skip(&id, reason, &worker),
            (None, TaskKind::Action) => self.project.advance_task(&id, &worker),
            (None, TaskKind::Decision) => match self.get_answer(due)? {
                Some(answer) => {
                    option = Some(answer.option.clone());
                    self.project.decide(&id, &answer, &worker)
                }
                None => {
                    supplied = false;
                    // The proxy policy may have an answer.
                    self.project.advance_task(&id, &worker)
                }
            },
            (None, TaskKind::Work | TaskKind::Command) => {
                let (mut files, any) = self.get_outputs(due)?;
                if let Some(target) = target.filter(|target| target.subject == task.subject) {
                    files = self.with_context(task, |context| {
                        let later = context.route.phases[task.phase]
                            .includes
                            .iter()
                            .filter(|&&included| included >= target.phase);
                        let is_left = |path: &ProjectPath| {
                            later
                                .clone()
                                .any(|&included| find_output(context, included, path).is_some())
                        };
                        files.iter().filter(|(path, _)| !is_left(path)).cloned().collect()
                    })?;
                }
                supplied = any;
                self.project.complete_from_files(&id, files, &worker)
            }
        };
        let turn = |outcome, sent_back, findings| {
            Arc::new(Turn { task: id.clone(), kind, outcome, option, sent_back, findings })
        };
        match result {
            Ok(done) => {
                let outcome =
                    if reason.is_some() { TurnOutcome::Skipped } else { TurnOutcome::Done };
                let findings = self.list_rejections(&done)?;
                self.turns.push(turn(outcome, done.sent_back, findings));
                self.count_attempt(due);
                self.deferred.remove(task);
                Ok(TaskOutcome::Completed)
            }
            Err(error @ Error::Io { .. }) => Err(error),
            Err(error) => {
                let mut findings = error.into_findings();
                findings.retain(|finding| finding.code != code::PREFLIGHT_FAILED);
                let is_repeat =
                    self.deferred.get(task).is_some_and(|stop| stop.findings == findings);
                if supplied && !is_repeat {
                    self.turns.push(turn(TurnOutcome::Refused, Vec::new(), findings.clone()));
                    self.count_attempt(due);
                }
                let attempt = self.get_attempt_count(due);
                Ok(if !supplied {
                    self.defer_task(task, self.report_missing_fixture(due, findings)?)
                } else if is_repeat
                    || reason.is_some()
                    || !self.with_context(task, |context| {
                        self.fixtures.has_more(context, task.phase, attempt)
                    })?
                {
                    self.defer_task(task, findings)
                } else {
                    TaskOutcome::Retry
                })
            }
        }
    }

    fn defer_task(&mut self, task: &TaskId, findings: Vec<Finding>) -> TaskOutcome {
        let stop = SimulationStop { task: task.format(&self.project.rules()), findings };
        self.deferred.insert(task.clone(), stop.into());
        TaskOutcome::Deferred
    }

    /// Why a completed task sent work back, or ran out of rounds.
    pub(crate) fn list_rejections(&self, done: &Done) -> Result<Vec<Finding>> {
        if done.state.is_none_or(State::is_finished) {
            return Ok(Vec::new());
        }
        self.project.read(|transaction| {
            let task = transaction.deriver.rules.parse_task(&done.id)?;
            let context = transaction.deriver.create_context(&task.subject);
            let receipt = context.history().get_receipt(task.phase);
            let failures = receipt.iter().flat_map(|entry| &entry.receipt.failed);
            Ok(failures.flat_map(|failure| failure.findings.clone()).collect())
        })
    }

    /// Reports which fixture the task needs, and why the existing files are not enough.
    fn report_missing_fixture(
        &self,
        due: &DueTask,
        mut findings: Vec<Finding>,
    ) -> Result<Vec<Finding>> {
        let (id, phase) = (due.task.format(&self.project.rules()), due.task.phase);
        let gap = if self.get_kind(due) == TaskKind::Decision {
            findings.clear();
            let fix = format!("add `{id:?} = \"OPTION\"` under `[answers]` in `{PLAY_FILE}`");
            Finding::new(code::NOT_SUPPLIED, "the simulation has no answer", fix)
        } else {
            findings.retain(|finding| finding.code != code::ARTIFACT_MISSING);
            let paths = self.with_context(&due.task, |context| {
                let output_globs = context.route.phases[phase]
                    .writes
                    .iter()
                    .filter_map(|&i| context.bind_globs(i));
                output_globs
                    .map(|globs| format!("`{OUTPUTS_DIRECTORY}/{}`", globs.pattern))
                    .collect::<Vec<_>>()
            })?;
            if paths.is_empty() {
                return Ok(findings);
            }
            let fix = format!("add {}", paths.join(", "));
            Finding::new(code::NOT_SUPPLIED, "the simulation has no output", fix)
        };
        findings.insert(0, gap.into_warning());
        Ok(findings)
    }
}
