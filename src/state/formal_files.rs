//! Checks the formal files that several subjects write. Their chain of writes spans many ledgers, so
//! no one subject can check it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use oxc_index::IndexVec;

use super::forks::list_repeated_actions;
use super::tables::RouteTable;
use super::{Cell, ProjectState};
use crate::derive::{FormalTarget, FormalWrite, State, formal};
use crate::diagnostic::code;
use crate::rules::RouteId;
use crate::vfs::{ProjectPath, View};

#[derive(Default)]
struct SharedFormalFile<'a> {
    /// The first task that would write it.
    claimant: Option<Cell>,
    /// The first task whose pattern matches it.
    fallback: Option<Cell>,
    /// Each write, with its task.
    writes: Vec<(&'a FormalWrite, Cell)>,
}

impl ProjectState {
    pub(super) fn check_shared_formal_files(&mut self, view: &dyn View) {
        if !self.has_links {
            return;
        }
        let (tables, mut last_writes) = (self.tables.routes.clone(), HashMap::new());
        for (path, file) in self.collect_formal_files(&tables, view) {
            let tips = formal::find_last_writes(file.writes.iter().map(|(link, _)| *link));
            let last_write = file.writes.iter().rfind(|(link, _)| tips.last() == Some(link));
            let candidates = [last_write.map(|(_, cell)| *cell), file.claimant, file.fallback]
                .into_iter()
                .flatten();
            if let Some(cell) =
                candidates.min_by_key(|cell| !self.get_row(cell.route, cell.row).exists)
                && let Some(mut finding) =
                    formal::check_formal_file(&path, &tips, view.hash_entry(&path), &|| {
                        self.format_task(cell)
                    })
            {
                let repeated = list_repeated_actions(&file.writes, &tips);
                if !repeated.is_empty() {
                    // Git merges two insertions at different lines with no conflict.
                    let tasks = Vec::from_iter(repeated.iter().map(|cell| self.format_task(*cell)))
                        .join("`, `");
                    finding.message += &format!(", which both ran `{tasks}`");
                    finding.fix =
                        format!("remove the second copy of what `{tasks}` wrote; {}", finding.fix);
                }
                // The write that explains the file may be in a damaged ledger.
                let damaged = self.find_damaged_writer(&path);
                if damaged.is_none() {
                    self.block_phase(cell, finding);
                }
                self.changed_formal_files.insert(path.clone(), damaged.unwrap_or(cell));
            }
            last_writes.insert(path, tips.into_iter().cloned().collect());
        }
        self.last_writes = last_writes.into();
    }

    fn collect_formal_files<'t>(
        &self,
        tables: &'t IndexVec<RouteId, Arc<RouteTable>>,
        view: &dyn View,
    ) -> BTreeMap<ProjectPath, SharedFormalFile<'t>> {
        let (mut files, mut expanded_globs) =
            (BTreeMap::<_, SharedFormalFile>::new(), HashSet::new());
        for (route, table) in tables.iter_enumerated() {
            for (row, subject) in table.rows.iter().enumerate() {
                for link in &subject.summary.formal_writes {
                    let cell = Cell { route, row, phase: link.phase };
                    files.entry(link.path.clone()).or_default().writes.push((link, cell));
                }
                for FormalTarget { phase, artifact, path } in &subject.summary.formal_targets {
                    // The subject's own derivation reports a glob that cannot be listed.
                    let mut expand_glob = || {
                        let glob = self.bind_pattern(route, row, *artifact);
                        expanded_globs
                            .insert(glob.pattern.clone())
                            .then(|| glob.list_paths(view).ok())?
                    };
                    let cell = Cell { route, row, phase: *phase };
                    match path {
                        Some(path) => {
                            _ = files.entry(path.clone()).or_default().claimant.get_or_insert(cell)
                        }
                        None => {
                            for path in expand_glob().into_iter().flatten() {
                                files.entry(path).or_default().fallback.get_or_insert(cell);
                            }
                        }
                    }
                }
            }
        }
        files
    }

    /// Returns a subject that may have written the formal file, and whose ledger is damaged.
    fn find_damaged_writer(&self, path: &str) -> Option<Cell> {
        let is_damaged = |cell: &Cell| {
            let subject = self.get_row(cell.route, cell.row);
            subject
                .summary
                .phases
                .get(cell.phase)
                .is_some_and(|phase| phase.state == State::Blocked)
                && subject.unpack_findings()[cell.phase]
                    .iter()
                    .any(|finding| finding.code == code::LEDGER_DAMAGED)
        };
        self.list_cells().filter(|cell| cell.phase == 0).filter(is_damaged).find(|cell| {
            self.rules.routes[cell.route].artifacts.iter_enumerated().any(|(id, artifact)| {
                artifact.formal
                    && !artifact.writers.is_empty()
                    && self.bind_pattern(cell.route, cell.row, id).is_match(path)
            })
        })
    }
}
