//! Applies known changes to a [`ProjectState`], deriving only the subjects that read them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ProjectState;
use super::cache_file::CachedState;
use super::dependency_index::{DependencyIndex, Dependent};
use super::read_set::StampChecker;
use super::scan::{RowBuilder, scan_tables};
use crate::derive::{Deriver, get_subject_name};
use crate::ledger;
use crate::parallel::lock_mutex;
use crate::rules::{RouteId, Subject};

impl ProjectState {
    /// `changed_paths` must cover every difference between `deriver`'s view and this state.
    pub(super) fn update(&mut self, deriver: &Deriver, changed_paths: &[String]) {
        let (view, index) = (&*deriver.view, self.dependency_index.clone());
        let mut index = lock_mutex(
            index.get_or_init(|| DependencyIndex::new(&self.rules, &self.tables).into()),
        );
        let mut dependents: BTreeSet<_> =
            changed_paths.iter().flat_map(|path| index.find_path_readers(path)).collect();
        if dependents.contains(&Dependent::SubjectList)
            || changed_paths.iter().any(|path| self.may_change_rows(deriver, path))
        {
            let tables = scan_tables(&self.tables, deriver).unwrap_or_else(|| self.tables.clone());
            *self = Self::new(self.rules.clone(), CachedState::unordered(tables), view);
            return;
        }
        for dependent in dependents.clone() {
            if let Dependent::SharedFiles(key) = dependent
                && self.tables.shared_reads.get(&key).is_some_and(|reads| !reads.is_current(view))
            {
                self.tables.shared_reads.remove(&key);
                dependents.extend(index.find_readers(key));
            }
        }
        let invalid_rows = dependents.into_iter().filter_map(|dependent| match dependent {
            Dependent::Row(route, row)
                if !self
                    .get_row(route, row)
                    .is_valid(&StampChecker::new(view, &[]), &self.tables.shared_reads) =>
            {
                Some((route, row))
            }
            _ => None,
        });
        let invalid_rows: Vec<_> = invalid_rows.collect();
        for same_route in invalid_rows.chunk_by(|a, b| a.0 == b.0) {
            self.replace_rows(deriver, same_route);
        }
        invalid_rows.iter().for_each(|&(route, row)| index.add_row(&self.tables, route, row));
        if !self.reorder_rows(&invalid_rows) {
            let (tables, dependency_index) = (self.tables.clone(), self.dependency_index.clone());
            let reordered = Self::new(self.rules.clone(), CachedState::unordered(tables), view);
            *self = reordered;
            self.dependency_index = dependency_index;
        }
    }

    /// Returns whether a change at `path` may add or remove a subject or another row.
    fn may_change_rows(&self, deriver: &Deriver, path: &str) -> bool {
        let below_ledgers = path
            .strip_prefix(ledger::DIRECTORY)
            .and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
        if let Some((route, file)) = below_ledgers
            && let Some(name) = file.strip_suffix(ledger::EXTENSION)
        {
            let Some(route) = self.rules.find_recorded_route(route) else { return true };
            let is_singleton = name == ledger::SINGLETON_FILE_STEM
                && self.rules.routes[route].variables.is_empty();
            return !is_singleton && !self.tables.routes[route].has_subject(name);
        }
        self.rules.routes.iter_enumerated().any(|(route, rules)| {
            let table = &self.tables.routes[route];
            let formal = rules
                .artifacts
                .iter()
                .filter(|artifact| artifact.formal && artifact.is_per_subject);
            let mut owners = formal.filter_map(|artifact| {
                rules.format_subject_name(
                    &artifact.pattern().capture(path, artifact.globs.respects_gitignore)?,
                )
            });
            table.error.is_some()
                || owners.any(|name| !table.has_subject(&name))
                || get_subject_name(rules, path).is_some_and(|name| {
                    table.has_subject(&name) != deriver.has_subject(&Subject { route, name })
                })
        })
    }

    /// `rows` all belong to one route.
    fn replace_rows(&mut self, deriver: &Deriver, rows: &[(RouteId, usize)]) {
        let route = rows[0].0;
        let table = Arc::make_mut(&mut self.tables.routes[route]);
        let subjects = rows.iter().map(|&(_, row)| {
            (Subject { route, name: table.rows[row].name.clone() }, table.rows[row].exists)
        });
        let derived = RowBuilder::new(deriver, &mut self.tables.shared_reads)
            .derive_rows(&Vec::from_iter(subjects));
        for (&(_, row), subject) in rows.iter().zip(derived) {
            self.has_links |= subject.summary.depends_on_others();
            table.rows[row] = subject;
        }
    }

    /// Applies `needs` and `serial` to `rows` and to the rows that wait for them. Returns false if
    /// the change can reach further, so that the whole order must be computed again.
    fn reorder_rows(&mut self, rows: &[(RouteId, usize)]) -> bool {
        let has_relatives = |&(route, _): &(RouteId, usize)| {
            self.rules.routes[route].parent.is_some()
                || !self.rules.routes[route].children.is_empty()
        };
        if self.has_links || rows.iter().any(has_relatives) {
            return false;
        }
        for &(route, first_row) in rows {
            let was_route_finished = self.is_route_finished(route);
            for row in first_row.. {
                let was_finished = self.find_serial_blocker(route, row).is_none();
                let mut states = self.get_own_states(route, row);
                if row < self.count_subjects(route) {
                    self.apply_order_to_phases(route, row, &[], &mut states);
                }
                self.set_states(route, row, &states);
                let is_next_affected =
                    self.rules.routes[route].serial && row + 1 < self.count_subjects(route);
                if !is_next_affected
                    || was_finished == self.find_serial_blocker(route, row).is_none()
                {
                    break;
                }
            }
            let is_needed = || self.rules.routes.iter().any(|other| other.needs.contains(&route));
            if was_route_finished != self.is_route_finished(route) && is_needed() {
                return false;
            }
        }
        true
    }
}
