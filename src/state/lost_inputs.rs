//! Blocks a phase whose input is missing or invalid when no other subject will write it.

use super::{Cell, ProjectState};
use crate::derive::{PhaseStates, State, Wait, WaitTarget, formal};
use crate::diagnostic::{Finding, code, format_command};
use crate::rules::{Artifact, ArtifactId, ArtifactWriter, RouteId};
use crate::vfs::View;

impl ProjectState {
    /// Returns whether a phase was blocked.
    pub(super) fn block_lost_inputs(&mut self, view: &dyn View) -> bool {
        let mut lost = Vec::new();
        for (route, table) in self.tables.routes.iter_enumerated().filter(|_| self.has_links) {
            for (row, subject) in table.rows.iter().enumerate() {
                lost.extend(self.list_lost_inputs(
                    route,
                    row,
                    &subject.summary.waits,
                    self.get_states(route, row),
                    view,
                ));
            }
        }
        let has_changed = !lost.is_empty();
        lost.into_iter().for_each(|(cell, finding)| self.block_phase(cell, finding));
        has_changed
    }

    pub(super) fn list_lost_inputs(
        &self,
        route: RouteId,
        row: usize,
        waits: &[Wait],
        states: &PhaseStates,
        view: &dyn View,
    ) -> Vec<(Cell, Finding)> {
        let check_input = |wait: &Wait| {
            let WaitTarget::File { artifact, path, is_missing: missing, .. } = &wait.target else {
                return None;
            };
            let reader = Cell { route, row, phase: wait.phase };
            let input = Input { state: self, reader, artifact: *artifact, path: path.as_deref() };
            Some((
                reader,
                if *missing {
                    input.report_missing()
                } else {
                    input.report_unowned_formal_file(view)
                }?,
            ))
        };
        waits
            .iter()
            .filter(|wait| states[wait.phase].is_provisional())
            .filter_map(check_input)
            .collect()
    }
}

/// An input that other subjects may write.
struct Input<'a> {
    state: &'a ProjectState,
    reader: Cell,
    artifact: ArtifactId,
    /// `None` for a glob.
    path: Option<&'a str>,
}

impl Input<'_> {
    fn get_output(&self, writer: ArtifactWriter) -> &Artifact {
        &self.state.rules.routes[writer.route].artifacts[writer.artifact]
    }

    fn list_writers(&self) -> impl Iterator<Item = ArtifactWriter> {
        let writers = self.state.list_writers(self.reader, self.artifact);
        writers.filter(|&writer| {
            self.path.is_none_or(|path| self.get_output(writer).globs.is_match(path))
        })
    }

    fn list_owners(&self) -> impl Iterator<Item = Cell> {
        self.list_writers()
            .filter_map(|writer| self.state.find_owner(self.reader, writer, self.path?))
    }

    fn report_missing(&self) -> Option<Finding> {
        let Self { state, reader, artifact, path } = *self;
        let is_skipped = |owner: Cell| {
            owner.row < state.count_subjects(owner.route)
                && state.get_state(owner).state == State::Skipped
        };
        let first_owner = self.list_owners().next();
        // The outputs of a skipped phase are optional.
        if first_owner.is_some() && self.list_owners().all(is_skipped) {
            return None;
        }
        let path = path.map_or_else(
            || state.bind_pattern(reader.route, reader.row, artifact).pattern.to_string(),
            String::from,
        );
        let fix = match (first_owner, self.list_writers().next()) {
            (Some(owner), _) => format!(
                "have it written again: `{}`",
                format_command(&["reopen", &state.format_task(owner)])
            ),
            (None, Some(writer))
                if writer.route == reader.route && !self.get_output(writer).is_per_subject =>
            {
                "make the artifact `optional`: it is read before any subject writes it".into()
            }
            (None, Some(writer)) => format!(
                "add the subject of `{}` that writes it",
                state.rules.routes[writer.route].id
            ),
            (None, None) => format!("write `{path}`"),
        };
        let message = format!("`{path}` is missing, and no unfinished task writes it");
        Some(Finding::new(code::ARTIFACT_MISSING, message, fix).with_path(path))
    }

    /// Reports a formal file of another route whose subject does not exist.
    fn report_unowned_formal_file(&self, view: &dyn View) -> Option<Finding> {
        let is_foreign = |writer: ArtifactWriter| {
            writer.route != self.reader.route
                && self.get_output(writer).formal
                && self.get_output(writer).is_per_subject
        };
        let path = self.path?;
        let is_unowned = self.list_writers().next().is_some()
            && self.list_writers().all(is_foreign)
            && self.list_owners().next().is_none();
        let finding = formal::check_formal_file(
            path,
            &[],
            is_unowned.then(|| view.hash_entry(path))?,
            &String::new,
        )?;
        Some(Finding {
            fix: "move it away, and add the subject whose action writes it".into(),
            ..finding
        })
    }
}
