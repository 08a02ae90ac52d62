//! What one subject waits for in others: `needs`, `serial`, their outputs, and work that it sent back.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use oxc_index::IndexVec;

use super::{Cell, ProjectState};
use crate::derive::{
    PhaseStates, State, SubjectContext, SubjectState, SubjectSummary, Wait, WaitTarget,
};
use crate::diagnostic::{Finding, code, format_command};
use crate::rules::{ArtifactId, ArtifactWriter, PhaseId, RouteId, RuleSet};
use crate::vfs::{ProjectPath, View};

pub(crate) enum BlockingDependency {
    Route(RouteId),
    Task(Cell),
    FormalFile(ProjectPath),
}

impl ProjectState {
    /// `waiting_cells` is the result of an earlier call on the same tables.
    pub(super) fn apply_order(&mut self, waiting_cells: Option<Vec<Cell>>, view: &dyn View) {
        match waiting_cells.filter(|_| !self.has_blocks()) {
            Some(cells) => {
                for same_row in cells.chunk_by(|a, b| (a.route, a.row) == (b.route, b.row)) {
                    let Cell { route, row, .. } = same_row[0];
                    let mut states = self.get_states(route, row).to_vec();
                    same_row
                        .iter()
                        .for_each(|cell| states[cell.phase] = states[cell.phase].into_waiting());
                    self.set_states(route, row, &states);
                }
            }
            // A state only moves to `waiting` or `blocked` here, so the loop terminates.
            None => while self.apply_order_to_all() || self.block_lost_inputs(view) {},
        }
    }

    fn has_blocks(&self) -> bool {
        !self.blocks.is_empty() || !self.changed_formal_files.is_empty()
    }

    /// Returns the phases that the order made wait, or `None` if that also depends on file contents.
    pub(super) fn list_waiting_cells(&self) -> Option<Vec<Cell>> {
        let was_held = |cell: &Cell| {
            self.get_state(*cell) != self.get_row(cell.route, cell.row).summary.phases[cell.phase]
        };
        (!self.has_blocks()).then(|| self.list_cells().filter(was_held).collect())
    }

    /// One pass over all subjects. Returns whether a state changed.
    fn apply_order_to_all(&mut self) -> bool {
        let mut has_changed = false;
        for route in self.rules.routes.indices() {
            for row in 0..self.count_subjects(route) {
                let waits = &self.get_row(route, row).summary.waits;
                let is_blocked =
                    || self.list_row_cells(route, row).any(|cell| self.blocks.contains_key(&cell));
                if self.rules.routes[route].is_ordered()
                    || !waits.is_empty()
                    || (!self.blocks.is_empty() && is_blocked())
                {
                    let mut states = self.get_states(route, row).to_vec();
                    if self.apply_order_to_phases(route, row, waits, &mut states) {
                        self.set_states(route, row, &states);
                        has_changed = true;
                    }
                }
            }
        }
        has_changed
    }

    /// Sets each of one subject's `states` that has a blocking dependency to `waiting`. Returns whether
    /// a state changed.
    pub(super) fn apply_order_to_phases(
        &self,
        route: RouteId,
        row: usize,
        waits: &[Wait],
        states: &mut PhaseStates,
    ) -> bool {
        let mut has_changed = false;
        for cell in self.list_row_cells(route, row) {
            if states[cell.phase].is_provisional()
                && (self.find_unfinished_ancestor(cell, states).is_some()
                    || self.find_dependency(cell, waits, states).is_some())
            {
                states[cell.phase] = states[cell.phase].into_waiting();
                has_changed = true;
            }
        }
        has_changed
    }

    /// Applies the order to a fresh derivation of one subject, with the other subjects as they are here.
    pub(crate) fn order_subject(&self, context: &SubjectContext) -> SubjectState {
        let (route, derived) = (context.subject.route, context.derived());
        let mut subject = SubjectState { last_writes: self.last_writes.clone(), ..derived.into() };
        let Some(row) = self.find_row(&context.subject) else { return subject };
        let (waits, states) = (&derived.summary.waits, &mut subject.phases);
        let own_files = self
            .changed_formal_files
            .values()
            .filter(|cell| (cell.route, cell.row) == (route, row));
        let mut blocks: BTreeMap<_, _> =
            own_files.filter_map(|cell| Some((*cell, self.blocks.get(cell)?.clone()))).collect();
        if let Some(finding) = self.subject_blocks.get(&(route, row)) {
            blocks
                .extend(self.list_row_cells(route, row).map(|cell| (cell, vec![finding.clone()])));
        }
        loop {
            blocks.keys().for_each(|cell| states[cell.phase] = states[cell.phase].into_blocked());
            while self.apply_order_to_phases(route, row, waits, states) {}
            let lost = self.list_lost_inputs(route, row, waits, states, &context.view);
            if lost.is_empty() {
                break;
            }
            lost.into_iter()
                .for_each(|(cell, finding)| blocks.entry(cell).or_default().push(finding));
        }
        for cell in self.list_row_cells(route, row) {
            if let Some(BlockingDependency::Route(_) | BlockingDependency::Task(_)) =
                self.find_dependency(cell, waits, states)
            {
                subject.ordered_after_others.push(cell.phase);
            }
        }
        self.explain_order(route, row, &derived.summary, states, &blocks, &mut subject.findings);
        subject
    }

    /// Returns the findings of each phase of a row.
    pub(crate) fn get_findings(
        &self,
        route: RouteId,
        row: usize,
    ) -> IndexVec<PhaseId, Vec<Finding>> {
        let subject = self.get_row(route, row);
        let mut findings = subject.unpack_findings();
        findings.resize(self.rules.routes[route].phases.len(), Vec::new());
        self.explain_order(
            route,
            row,
            &subject.summary,
            self.get_states(route, row),
            &self.blocks,
            &mut findings,
        );
        findings
    }

    /// Replaces the `findings` of each phase whose state the order changed.
    fn explain_order(
        &self,
        route: RouteId,
        row: usize,
        own: &SubjectSummary,
        states: &PhaseStates,
        blocks: &BTreeMap<Cell, Vec<Finding>>,
        findings: &mut IndexVec<PhaseId, Vec<Finding>>,
    ) {
        for (phase, findings) in findings.iter_mut_enumerated() {
            let cell = Cell { route, row, phase };
            if let Some(causes) = blocks.get(&cell) {
                findings.clone_from(causes);
            } else if own.phases.get(phase).is_some_and(|own| own.state != states[phase].state) {
                findings.clear();
                if self.find_unfinished_ancestor(cell, states).is_none()
                    && let Some(dependency) = self.find_dependency(cell, &own.waits, states)
                {
                    let fix = format!(
                        "see the next steps with `{}`",
                        format_command(&["explain", &self.format_task(cell)])
                    );
                    findings.push(
                        Finding::new(code::WAITING, self.describe_dependency(&dependency), fix)
                            .into_warning(),
                    );
                }
            }
        }
    }

    fn find_unfinished_ancestor(&self, cell: Cell, states: &PhaseStates) -> Option<Cell> {
        let phase = *self
            .get_phase(cell)
            .ancestors
            .iter()
            .find(|&&ancestor| !states[ancestor].state.is_finished())?;
        Some(Cell { phase, ..cell })
    }

    /// Returns the first unfinished route that `route` needs.
    fn find_unmet_need(&self, route: RouteId) -> Option<RouteId> {
        self.rules.routes[route].needs.iter().find_map(|&needed| {
            match self.is_route_finished(needed) {
                false => Some(needed),
                // A route with no subjects has nothing that could wait, so its own needs apply.
                true if self.count_subjects(needed) == 0 => self.find_unmet_need(needed),
                true => None,
            }
        })
    }

    pub(super) fn find_blocking_dependency(&self, cell: Cell) -> Option<BlockingDependency> {
        let waits = &self.get_row(cell.route, cell.row).summary.waits;
        self.find_dependency(cell, waits, self.get_states(cell.route, cell.row))
    }

    /// `waits` and `states` are those of `cell`'s subject.
    fn find_dependency(
        &self,
        cell: Cell,
        waits: &[Wait],
        states: &PhaseStates,
    ) -> Option<BlockingDependency> {
        let previous = self.find_previous_row(cell);
        let find_awaited = |wait: &Wait| match &wait.target {
            WaitTarget::Sibling(_) => None,
            WaitTarget::Task(name) => {
                let target = self.find_cell_by_name(name)?;
                let is_own = (target.route, target.row) == (cell.route, cell.row);
                let state = if is_own { states[target.phase] } else { self.get_state(target) };
                (!state.state.is_finished()).then_some(BlockingDependency::Task(target))
            }
            WaitTarget::File { artifact, path, is_missing: missing, is_bound: bound } => {
                self.find_file_dependency(cell, *artifact, path.as_deref(), *missing, *bound)
            }
        };
        (self.find_unmet_need(cell.route).map(BlockingDependency::Route))
            .or_else(|| {
                self.find_serial_blocker(cell.route, previous?).map(BlockingDependency::Task)
            })
            .or_else(|| {
                self.list_awaited_relatives(cell, waits, states[cell.phase].state)
                    .next()
                    .map(BlockingDependency::Task)
            })
            .or_else(|| waits.iter().filter(|wait| wait.phase == cell.phase).find_map(find_awaited))
    }

    /// The parameters are those of [`WaitTarget::File`].
    fn find_file_dependency(
        &self,
        reader: Cell,
        artifact: ArtifactId,
        path: Option<&str>,
        is_missing: bool,
        is_bound: bool,
    ) -> Option<BlockingDependency> {
        let input = LazyCell::new(|| self.bind_pattern(reader.route, reader.row, artifact));
        let is_read = |file: &str| path.map_or_else(|| input.is_match(file), |path| path == file);
        if let Some(changed) = self.changed_formal_files.keys().find(|changed| is_read(changed)) {
            return Some(BlockingDependency::FormalFile(changed.clone()));
        }
        self.list_writers(reader, artifact).filter(|_| is_bound || is_missing).find_map(|writer| {
            if self.tables.routes[writer.route].error.is_some() {
                return Some(BlockingDependency::Route(writer.route));
            }
            let output = &self.rules.routes[writer.route].artifacts[writer.artifact];
            if let (Some(path), true) = (path, output.is_per_subject) {
                let owner = self.find_owner(reader, writer, path)?;
                return (!self.get_state(owner).state.is_finished())
                    .then_some(BlockingDependency::Task(owner));
            }
            // A file that every subject writes is never finished, so it is awaited only until it exists.
            let rows = (output.is_per_subject || is_missing)
                .then(|| self.list_unfinished_rows(writer.route, writer.phase))?;
            let writes_input = |&&row: &&usize| {
                let output = self.bind_pattern(writer.route, row, writer.artifact);
                match (path, output.pattern.as_path()) {
                    (Some(path), _) => output.is_match(path),
                    (None, Some(file)) => file.is_ok_and(|file| input.is_match(&file)),
                    (None, None) => output.pattern.overlaps(&input.pattern),
                }
            };
            let mut earlier_rows =
                rows.iter().take_while(|&&row| writer.route != reader.route || row < reader.row);
            let row = *earlier_rows.find(writes_input)?;
            Some(BlockingDependency::Task(Cell { route: writer.route, row, phase: writer.phase }))
        })
    }

    /// Omits the routes that need the reader's route, because they run after it.
    pub(super) fn list_writers(
        &self,
        reader: Cell,
        artifact: ArtifactId,
    ) -> impl Iterator<Item = ArtifactWriter> {
        fn needs_route(rules: &RuleSet, route: RouteId, other: RouteId) -> bool {
            rules.routes[route]
                .needs
                .iter()
                .any(|&needed| needed == other || needs_route(rules, needed, other))
        }
        let writers =
            self.rules.routes[reader.route].artifacts[artifact].other_writers.iter().copied();
        writers.filter(move |writer| !needs_route(&self.rules, writer.route, reader.route))
    }

    /// Returns the other subject's task that writes `path`.
    pub(super) fn find_owner(
        &self,
        reader: Cell,
        writer: ArtifactWriter,
        path: &str,
    ) -> Option<Cell> {
        let route = &self.rules.routes[writer.route];
        let output = &route.artifacts[writer.artifact].globs;
        let variables = output
            .pattern
            .capture(path, output.respects_gitignore)
            .filter(|_| !output.is_excluded(path))?;
        let row =
            self.tables.routes[writer.route].find_row(&route.format_subject_name(&variables)?)?;
        ((writer.route, row) != (reader.route, reader.row)).then_some(Cell {
            route: writer.route,
            row,
            phase: writer.phase,
        })
    }

    pub(super) fn describe_dependency(&self, dependency: &BlockingDependency) -> String {
        match dependency {
            BlockingDependency::Route(route) => {
                format!("it waits for the route `{}`", self.rules.routes[*route].id)
            }
            BlockingDependency::Task(cell) => format!("it waits for `{}`", self.format_task(*cell)),
            BlockingDependency::FormalFile(path) => {
                format!("it waits until the formal file `{path}` is valid")
            }
        }
    }

    /// Returns an unfinished task of each other subject that `cell` would wait for, if it were not final.
    /// `waits` come from a derivation in which it is not.
    pub(crate) fn list_unfinished_prerequisites(&self, cell: Cell, waits: &[Wait]) -> Vec<Cell> {
        let rules = &self.rules.routes[cell.route];
        let needed = rules.needs.iter().filter(|&&route| !self.is_route_finished(route));
        let rows =
            needed.flat_map(|&route| (0..self.count_subjects(route)).map(move |row| (route, row)));
        let previous =
            self.find_previous_row(cell).filter(|_| cell.row < self.count_subjects(cell.route));
        let writers = waits.iter().filter(|wait| wait.phase == cell.phase).filter_map(|wait| {
            let WaitTarget::File { artifact, path, is_missing, is_bound } = &wait.target else {
                return None;
            };
            match self.find_file_dependency(
                cell,
                *artifact,
                path.as_deref(),
                *is_missing,
                *is_bound,
            )? {
                BlockingDependency::Task(writer) => Some(writer),
                _ => None,
            }
        });
        let rows = rows
            .chain(previous.filter(|_| rules.serial_until.is_none()).map(|row| (cell.route, row)));
        let last_unfinished = |(route, row)| {
            self.list_row_cells(route, row)
                .filter(|&cell| !self.get_state(cell).state.is_finished())
        };
        rows.flat_map(last_unfinished)
            .chain(
                previous
                    .and_then(|row| self.find_serial_blocker(cell.route, row))
                    .filter(|_| rules.serial_until.is_some()),
            )
            .chain(writers)
            .chain(self.list_awaited_relatives(cell, waits, State::Ready))
            .collect()
    }

    /// Returns the task that must move first. `None` for a cycle, or a route that cannot be listed.
    pub(crate) fn find_root_cause(&self, mut cell: Cell) -> Option<Cell> {
        let mut visited = HashSet::new();
        while self.get_state(cell).state == State::Waiting {
            visited.insert(cell).then_some(())?;
            let ancestor =
                self.find_unfinished_ancestor(cell, self.get_states(cell.route, cell.row));
            cell = match ancestor
                .map(BlockingDependency::Task)
                .or_else(|| self.find_blocking_dependency(cell))?
            {
                BlockingDependency::Task(awaited) => awaited,
                BlockingDependency::FormalFile(path) => *self.changed_formal_files.get(&path)?,
                BlockingDependency::Route(route) => (0..self.count_subjects(route))
                    .find_map(|row| self.find_unfinished_phase(route, row))?,
            };
        }
        Some(cell)
    }
}
