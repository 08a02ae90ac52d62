//! The one loop that takes ready tasks and passes them to an [`Executor`].
//!
//! It only chooses the order. Whether a task may be done is decided when its write is authorized.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use crate::Result;
use crate::rules::{Phase, RuleSet, TaskId, TaskKind};
use crate::state::{Cell, ProjectState};

/// How many queued tasks are considered when the first ones cannot start yet.
const LOOKAHEAD: usize = 64;

#[derive(Clone)]
pub(crate) struct ReadyTask {
    /// Unlike `id`, this stays valid when the rules are reloaded.
    pub name: String,
    pub id: TaskId,
    pub kind: TaskKind,
    pub is_exhausted: bool,
    /// The rule set that `id` refers to.
    pub rules: Arc<RuleSet>,
}

impl ReadyTask {
    pub(crate) fn new(state: &ProjectState, cell: Cell) -> Self {
        Self {
            name: state.format_task(cell),
            id: state.get_task(cell),
            kind: state.get_kind(cell),
            is_exhausted: state.get_state(cell).is_exhausted,
            rules: state.rules.clone(),
        }
    }

    pub(crate) fn get_phase(&self) -> &Phase {
        self.id.get_phase(&self.rules)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TaskOutcome {
    Completed,
    /// Not completed, but something changed. It is scheduled again if it is still ready.
    Retry,
    /// Not completed, through no fault of its own. It keeps its turn.
    Postponed,
    /// No longer legal. It is scheduled again only if other work makes it ready.
    NotLegal,
    /// Not possible now. Only [`Policy::Earliest`] tries it again.
    Deferred,
}

pub(crate) enum Dispatch {
    Finished(TaskOutcome),
    /// [`Executor::wait`] returns its outcome.
    Running,
    /// Start nothing more.
    Stop,
}

pub(crate) enum Wakeup {
    Finished(ReadyTask, TaskOutcome),
    /// [`Executor::can_start`] may answer differently now.
    Resumed,
    /// There is nothing to wait for.
    Idle,
}

pub(crate) trait Executor {
    /// With `rescan`, the state includes changes that the engine did not make.
    fn get_state(&mut self, rescan: bool) -> Result<Arc<ProjectState>>;

    fn start(&mut self, task: &ReadyTask) -> Result<Dispatch>;

    /// Returns whether this executor handles the task at all.
    fn accepts(&mut self, _state: &ProjectState, _cell: Cell) -> bool {
        true
    }

    /// Returns tasks that are under way whatever their state is. Each excludes the rest of its subject.
    fn list_resumable(&mut self, _state: &ProjectState) -> Result<Vec<Cell>> {
        Ok(Vec::new())
    }

    fn has_capacity(&self) -> bool {
        true
    }

    /// Returns whether the task can run beside those that are running.
    fn can_start(&mut self, _task: &ReadyTask) -> bool {
        true
    }

    /// Waits until a running task finishes, or a queued one may be able to start.
    fn wait(&mut self) -> Result<Wakeup> {
        Ok(Wakeup::Idle)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Policy {
    /// Every ready task in order, then those that became ready. Each completes at most once.
    Rounds,
    /// Like `Rounds`, but a subject's next tasks go first, and a task may complete again.
    FollowSubject,
    /// Always the first ready task. A deferred one is tried again after another has completed.
    Earliest,
}

#[derive(Clone)]
pub(crate) struct Scheduler {
    policy: Policy,
    queue: VecDeque<ReadyTask>,
    /// Tasks that must not be queued again.
    excluded: HashSet<String>,
    /// For [`Policy::Earliest`]: each deferred task, with `completed_count` at that time.
    deferred: HashMap<String, usize>,
    completed_count: usize,
    needs_refill: bool,
}

impl Scheduler {
    pub(crate) fn new(policy: Policy) -> Self {
        Self {
            policy,
            queue: VecDeque::new(),
            excluded: HashSet::new(),
            deferred: HashMap::new(),
            completed_count: 0,
            needs_refill: true,
        }
    }

    /// Runs until no task can start and none is running.
    pub(crate) fn run(&mut self, executor: &mut impl Executor) -> Result<()> {
        let mut is_stopped = false;
        loop {
            let next = if !is_stopped && executor.has_capacity() {
                self.take_next(executor)?
            } else {
                None
            };
            let (task, outcome) = match next {
                Some(task) => match executor.start(&task)? {
                    Dispatch::Finished(outcome) => (task, outcome),
                    Dispatch::Running => continue,
                    Dispatch::Stop => {
                        is_stopped = true;
                        continue;
                    }
                },
                None => match executor.wait()? {
                    Wakeup::Finished(task, outcome) => (task, outcome),
                    Wakeup::Resumed => {
                        self.needs_refill = true;
                        continue;
                    }
                    Wakeup::Idle => return Ok(()),
                },
            };
            self.record_outcome(executor, &task, outcome)?;
        }
    }

    /// Returns the task that [`Policy::Earliest`] would start next.
    pub(crate) fn find_earliest(&self, state: &ProjectState) -> Option<ReadyTask> {
        let get_deferral = |cell: &Cell| self.deferred.get(&state.format_task(*cell)).copied();
        let untried = state.list_ready().find(|cell| get_deferral(cell).is_none());
        let cell = untried.or_else(|| {
            state.list_ready().find(|cell| get_deferral(cell) < Some(self.completed_count))
        })?;
        Some(ReadyTask::new(state, cell))
    }

    fn take_next(&mut self, executor: &mut impl Executor) -> Result<Option<ReadyTask>> {
        if self.policy == Policy::Earliest {
            return Ok(self.find_earliest(&*executor.get_state(false)?));
        }
        loop {
            if let Some(index) =
                self.queue.iter().take(LOOKAHEAD).position(|task| executor.can_start(task))
            {
                return Ok(self.queue.remove(index));
            }
            if self.queue.len() >= LOOKAHEAD || !std::mem::take(&mut self.needs_refill) {
                return Ok(None);
            }
            let state = executor.get_state(true)?;
            let resumable = executor.list_resumable(&state)?;
            let is_free = |cell: &Cell| {
                resumable.iter().all(|open| (open.route, open.row) != (cell.route, cell.row))
            };
            let cells = resumable.iter().copied().chain(state.list_ready().filter(is_free));
            let tasks = self.select_new_tasks(executor, &state, cells);
            self.queue.extend(tasks);
        }
    }

    fn select_new_tasks(
        &mut self,
        executor: &mut impl Executor,
        state: &ProjectState,
        cells: impl Iterator<Item = Cell>,
    ) -> Vec<ReadyTask> {
        let accepted = cells.filter(|&cell| executor.accepts(state, cell));
        accepted
            .map(|cell| ReadyTask::new(state, cell))
            .filter(|task| self.excluded.insert(task.name.clone()))
            .collect()
    }

    fn record_outcome(
        &mut self,
        executor: &mut impl Executor,
        task: &ReadyTask,
        outcome: TaskOutcome,
    ) -> Result<()> {
        match outcome {
            TaskOutcome::Completed => {
                self.completed_count += 1;
                self.deferred.remove(&task.name);
                if self.policy == Policy::FollowSubject {
                    self.excluded.remove(&task.name);
                    self.queue_subject(executor, task)?;
                }
            }
            TaskOutcome::Retry | TaskOutcome::NotLegal => _ = self.excluded.remove(&task.name),
            TaskOutcome::Postponed => self.queue.push_front(task.clone()),
            TaskOutcome::Deferred => {
                _ = self.deferred.insert(task.name.clone(), self.completed_count)
            }
        }
        self.needs_refill |= matches!(outcome, TaskOutcome::Completed | TaskOutcome::Retry);
        Ok(())
    }

    /// Puts the ready tasks of `completed`'s subject at the front of the queue.
    fn queue_subject(&mut self, executor: &mut impl Executor, completed: &ReadyTask) -> Result<()> {
        let state = executor.get_state(false)?;
        let cells = state
            .find_cell_by_name(&completed.name)
            .into_iter()
            .flat_map(|cell| state.list_row_cells(cell.route, cell.row));
        let ready = cells.filter(|&cell| state.get_state(cell).state.is_legal());
        for task in self.select_new_tasks(executor, &state, ready).into_iter().rev() {
            self.queue.push_front(task);
        }
        Ok(())
    }
}
