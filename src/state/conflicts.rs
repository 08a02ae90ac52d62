//! Blocks a subject whose ledger has a conflict copy, or whose name collides with another's.

use std::collections::HashMap;

use super::ProjectState;
use crate::diagnostic::{Finding, code, format_command};
use crate::ledger;
use crate::rules::RouteId;

impl ProjectState {
    pub(super) fn block_conflicting_subjects(&mut self) {
        for route in self.rules.routes.indices() {
            for (row, finding) in
                [self.list_copied_ledgers(route), self.list_case_collisions(route)].concat()
            {
                if self.subject_blocks.insert((route, row), finding.clone()).is_none() {
                    self.list_row_cells(route, row)
                        .for_each(|cell| self.block_phase(cell, finding.clone()));
                }
                self.has_links = true;
            }
        }
    }

    fn list_copied_ledgers(&self, route: RouteId) -> Vec<(usize, Finding)> {
        let (rules, table) = (&self.rules.routes[route], &self.tables.routes[route]);
        let copies = table.rows[table.subject_count..].iter().filter_map(|copy| {
            let owner = copy.summary.copy_of.as_ref()?;
            let (id, path) =
                (rules.format_subject_id(owner), ledger::get_path(&rules.id, &copy.name));
            let message = format!("the ledger of `{id}` has a conflict copy, `{path}`");
            let fix = format!("join the two with `{}`", format_command(&["repair", &id]));
            Some((
                table.find_row(owner)?,
                Finding::new(code::LEDGER_DAMAGED, message, fix).with_path(&*path),
            ))
        });
        copies.collect()
    }

    /// On Windows and macOS, two such subjects would share one ledger. One with a receipt goes on.
    fn list_case_collisions(&self, route: RouteId) -> Vec<(usize, Finding)> {
        let table = &self.tables.routes[route];
        let rows = &table.rows[..table.subject_count];
        let mut groups: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, row) in
            rows.iter().enumerate().filter(|(_, row)| row.name.contains(char::is_uppercase))
        {
            groups.entry(row.name.to_lowercase()).or_default().push(index);
        }
        let mut collisions = Vec::new();
        for (lower_case, mut group) in groups {
            group.extend(
                table.find_row(&lower_case).filter(|row| *row < rows.len() && !group.contains(row)),
            );
            for &row in group
                .iter()
                .filter(|&&row| rows[row].summary.phases.iter().all(|phase| !phase.has_receipt))
            {
                let other = group.iter().find(|&&other| other != row);
                collisions.extend(other.map(|&other| {
                    (row, report_case_collision(&rows[row].name, &rows[other].name))
                }));
            }
        }
        collisions
    }
}

pub(crate) fn report_case_collision(name: &str, other: &str) -> Finding {
    let message = format!(
        "the subject `{name}` differs from `{other}` only in letter case, which Windows and macOS ignore"
    );
    Finding::new(code::SUBJECT_NAME_INVALID, message, "give it another name")
}
