//! Every phase of every subject, with the order among subjects applied.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use oxc_index::{IndexSlice, IndexVec, index_vec};
use serde::{Deserialize, Serialize};

use super::cache_file::CachedState;
use super::dependency_index::DependencyIndex;
use super::tables::{SubjectRow, Tables};
use super::{Database, Freshness, ReadSet};
use crate::derive::{Deriver, FormalWrite, PhaseState, PhaseStates, get_task_kind};
use crate::diagnostic::Finding;
use crate::rules::{ArtifactId, Phase, PhaseId, RouteId, RuleSet, Subject, TaskId, TaskKind};
use crate::vfs::{GlobSet, ProjectPath, Recorder, Variables, View};

/// A task by its position in a [`ProjectState`]. Cells sort in the order of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Cell {
    pub route: RouteId,
    pub row: usize,
    pub phase: PhaseId,
}

#[derive(Clone)]
pub(crate) struct ProjectState {
    pub rules: Arc<RuleSet>,
    /// The last writes of the formal files that subjects share.
    pub last_writes: Arc<HashMap<ProjectPath, Vec<FormalWrite>>>,
    pub(super) tables: Tables,
    /// For each route, the phase states of its rows, concatenated.
    states: IndexVec<RouteId, Vec<PhaseState>>,
    /// The legal tasks.
    ready: BTreeSet<Cell>,
    unfinished_counts: IndexVec<RouteId, usize>,
    /// For each phase, the subjects that have not finished it. Computed on demand.
    unfinished_rows: IndexVec<RouteId, IndexVec<PhaseId, OnceLock<Vec<usize>>>>,
    /// Why a phase is blocked from outside its subject.
    pub(super) blocks: BTreeMap<Cell, Vec<Finding>>,
    /// The shared formal files that are invalid, each with the phase that must be fixed first.
    pub(super) changed_formal_files: BTreeMap<ProjectPath, Cell>,
    /// The subjects that another file or subject blocks as a whole, by route and row.
    pub(super) subject_blocks: BTreeMap<(RouteId, usize), Finding>,
    /// False only if no row has [`Summary::has_links`].
    pub(super) has_links: bool,
    /// What was read to apply the order.
    pub(super) order_reads: Arc<ReadSet>,
    /// Built by the first update. It refers to rows by index, so new tables need a new one.
    pub(super) dependency_index: Arc<OnceLock<Mutex<DependencyIndex>>>,
}

impl ProjectState {
    pub(super) fn new(
        rules: Arc<RuleSet>,
        CachedState { tables, waiting_cells }: CachedState,
        view: &dyn View,
    ) -> Self {
        let routes = || rules.routes.iter().zip(&tables.routes);
        let mut state = Self {
            states: routes()
                .map(|(route, table)| {
                    vec![PhaseState::RETIRED; table.rows.len() * route.phases.len()]
                })
                .collect(),
            ready: BTreeSet::new(),
            unfinished_counts: index_vec![0; rules.routes.len()],
            unfinished_rows: routes()
                .map(|(route, _)| index_vec![OnceLock::new(); route.phases.len()])
                .collect(),
            blocks: BTreeMap::new(),
            last_writes: Arc::default(),
            changed_formal_files: BTreeMap::new(),
            subject_blocks: BTreeMap::new(),
            has_links: tables
                .routes
                .iter()
                .flat_map(|table| &table.rows)
                .any(|row| row.summary.depends_on_others()),
            order_reads: Arc::default(),
            dependency_index: Arc::default(),
            rules,
            tables,
        };
        for (route, table) in state.tables.routes.clone().iter_enumerated() {
            for (row, subject) in table.rows.iter().enumerate() {
                state.set_states(route, row, &subject.summary.phases);
            }
        }
        let view = Recorder::new(view);
        state.block_conflicting_subjects();
        state.check_shared_formal_files(&view);
        state.apply_order(waiting_cells, &view);
        Self { order_reads: ReadSet::new(&view.take_observations()).into(), ..state }
    }

    /// Derives every subject, with no cache.
    pub(crate) fn derive_uncached(rules: Arc<RuleSet>, deriver: &Deriver) -> Arc<Self> {
        Database::new(rules).get_state(deriver, Freshness::Detached(None))
    }

    pub(super) fn get_row(&self, route: RouteId, row: usize) -> &SubjectRow {
        &self.tables.routes[route].rows[row]
    }

    pub(crate) fn get_name(&self, route: RouteId, row: usize) -> &str {
        &self.get_row(route, row).name
    }

    /// A route's subjects are its first rows.
    pub(crate) fn count_subjects(&self, route: RouteId) -> usize {
        self.tables.routes[route].subject_count
    }

    pub(crate) fn count_all_subjects(&self) -> usize {
        self.tables.routes.iter().map(|table| table.subject_count).sum()
    }

    /// Returns the rows of the subjects, then those of missing subjects that are not retired.
    pub(crate) fn list_rows(&self, route: RouteId) -> impl Iterator<Item = usize> {
        let rows = self.tables.routes[route].rows.iter().enumerate();
        let is_blocked =
            move |row| self.list_row_cells(route, row).any(|cell| self.blocks.contains_key(&cell));
        rows.filter(move |(index, row)| !row.summary.phases.is_empty() || is_blocked(*index))
            .map(|(index, _)| index)
    }

    pub(crate) fn list_row_cells(
        &self,
        route: RouteId,
        row: usize,
    ) -> impl Iterator<Item = Cell> + use<> {
        self.rules.routes[route].phases.indices().map(move |phase| Cell { route, row, phase })
    }

    /// Returns every task, in the order of work.
    pub(crate) fn list_cells(&self) -> impl Iterator<Item = Cell> {
        let routes = self.rules.routes.indices();
        routes.flat_map(move |route| {
            self.list_rows(route).flat_map(move |row| self.list_row_cells(route, row))
        })
    }

    /// Returns the legal tasks, in the order of work.
    pub(crate) fn list_ready(&self) -> impl Iterator<Item = Cell> {
        self.ready.iter().copied()
    }

    /// Returns whether the state of `subject` depends on a conflict that its own derivation cannot see.
    pub(crate) fn has_conflict(&self, subject: &Subject) -> bool {
        !self.subject_blocks.is_empty()
            && self
                .find_row(subject)
                .is_some_and(|row| self.subject_blocks.contains_key(&(subject.route, row)))
    }

    pub(crate) fn find_row(&self, subject: &Subject) -> Option<usize> {
        self.tables.routes[subject.route].find_row(&subject.name)
    }

    pub(crate) fn find_cell(&self, task: &TaskId) -> Option<Cell> {
        Some(Cell {
            route: task.subject.route,
            row: self.find_row(&task.subject)?,
            phase: task.phase,
        })
    }

    /// Returns `None` if the rules or the project have no task called `name`.
    pub(crate) fn find_cell_by_name(&self, name: &str) -> Option<Cell> {
        self.find_cell(&self.rules.parse_task(name).ok()?)
    }

    pub(crate) fn get_task(&self, cell: Cell) -> TaskId {
        let name = self.get_name(cell.route, cell.row).into();
        TaskId { subject: Subject { route: cell.route, name }, phase: cell.phase }
    }

    pub(crate) fn format_task(&self, cell: Cell) -> String {
        self.rules.routes[cell.route]
            .format_task_id(self.get_name(cell.route, cell.row), cell.phase)
    }

    pub(crate) fn get_phase(&self, cell: Cell) -> &Phase {
        &self.rules.routes[cell.route].phases[cell.phase]
    }

    /// A phase that has exhausted its rounds is a decision.
    pub(crate) fn get_kind(&self, cell: Cell) -> TaskKind {
        get_task_kind(self.get_phase(cell), self.get_state(cell))
    }

    pub(crate) fn get_states(&self, route: RouteId, row: usize) -> &PhaseStates {
        let phase_count = self.rules.routes[route].phases.len();
        IndexSlice::new(&self.states[route][row * phase_count..][..phase_count])
    }

    pub(crate) fn get_state(&self, cell: Cell) -> PhaseState {
        self.get_states(cell.route, cell.row)[cell.phase]
    }

    /// Returns a row's states before the order among subjects is applied.
    pub(super) fn get_own_states(
        &self,
        route: RouteId,
        row: usize,
    ) -> IndexVec<PhaseId, PhaseState> {
        let mut states = self.get_row(route, row).summary.phases.clone();
        states.resize(self.rules.routes[route].phases.len(), PhaseState::RETIRED);
        states
    }

    /// The only writer of `states`, so that the ready set and the counts stay consistent with it.
    pub(super) fn set_states(&mut self, route: RouteId, row: usize, states: &PhaseStates) {
        let is_counted = |state: &Self| {
            row < state.count_subjects(route) && state.find_unfinished_phase(route, row).is_some()
        };
        self.unfinished_counts[route] -= usize::from(is_counted(self));
        for (phase, &new) in states.iter_enumerated() {
            let old =
                std::mem::replace(&mut self.states[route][row * states.len() + phase.index()], new);
            match (old.state.is_legal(), new.state.is_legal()) {
                (false, true) => _ = self.ready.insert(Cell { route, row, phase }),
                (true, false) => _ = self.ready.remove(&Cell { route, row, phase }),
                _ => {}
            }
            if old.state.is_finished() != new.state.is_finished() {
                self.unfinished_rows[route][phase].take();
            }
        }
        self.unfinished_counts[route] += usize::from(is_counted(self));
    }

    pub(super) fn set_state(&mut self, cell: Cell, state: PhaseState) {
        let mut states = self.get_states(cell.route, cell.row).to_vec();
        states[cell.phase] = state;
        self.set_states(cell.route, cell.row, &states);
    }

    pub(super) fn block_phase(&mut self, cell: Cell, finding: Finding) {
        self.set_state(cell, self.get_state(cell).into_blocked());
        self.blocks.entry(cell).or_default().push(finding);
    }

    pub(crate) fn is_route_finished(&self, route: RouteId) -> bool {
        self.unfinished_counts[route] == 0 && self.tables.routes[route].error.is_none()
    }

    pub(super) fn find_unfinished_phase(&self, route: RouteId, row: usize) -> Option<Cell> {
        let phase = self.get_states(route, row).position(|phase| !phase.state.is_finished())?;
        Some(Cell { route, row, phase })
    }

    pub(super) fn list_unfinished_rows(&self, route: RouteId, phase: PhaseId) -> &[usize] {
        let is_unfinished =
            |&row: &usize| !self.get_state(Cell { route, row, phase }).state.is_finished();
        self.unfinished_rows[route][phase]
            .get_or_init(|| (0..self.count_subjects(route)).filter(is_unfinished).collect())
    }

    /// Returns an artifact's pattern with a row's variables substituted.
    pub(super) fn bind_pattern(&self, route: RouteId, row: usize, artifact: ArtifactId) -> GlobSet {
        let rules = &self.rules.routes[route];
        // The name of an orphaned ledger need not fit the route's variables.
        let get_variables =
            |row| rules.parse_subject_name(self.get_name(route, row)).into_iter().flatten();
        let mut variables: Variables = get_variables(row).collect();
        if rules.artifacts[artifact].refers_to_previous && row > 0 {
            variables.extend(
                get_variables(row - 1).map(|(name, value)| (format!("previous.{name}"), value)),
            );
        }
        rules.artifacts[artifact].globs.bind(&variables)
    }
}
