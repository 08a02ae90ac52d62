//! Collects the findings that concern the whole project.

use super::{Cell, ProjectState};
use crate::derive::PhaseState;
use crate::diagnostic::{Finding, code};

impl ProjectState {
    /// Returns why whole routes cannot be derived.
    pub(crate) fn list_route_errors(&self) -> Vec<Finding> {
        let errors = self.tables.routes.iter().filter_map(|table| table.error.as_ref());
        errors.chain(&self.tables.orphaned_routes.findings).map(Into::into).collect()
    }

    /// Returns the route errors, then the errors of the phases that `is_selected` accepts, each once
    /// and with its task. Subjects past `limit` findings are only counted.
    pub(crate) fn list_problems(
        &self,
        is_selected: impl Fn(PhaseState) -> bool,
        limit: Option<usize>,
    ) -> Vec<Finding> {
        self.collect_problems(
            self.list_cells().filter(|cell| is_selected(self.get_state(*cell))).collect(),
            limit,
        )
    }

    /// Like [`Self::list_problems`], for `cells` in the order of work. A finished phase contributes
    /// its notices.
    pub(crate) fn collect_problems(&self, cells: Vec<Cell>, limit: Option<usize>) -> Vec<Finding> {
        let (mut problems, mut omitted_count) = (self.list_route_errors(), 0);
        let route_error_count = problems.len();
        for same_row in cells.chunk_by(|a, b| (a.route, a.row) == (b.route, b.row)) {
            if limit.is_some_and(|limit| problems.len() >= limit) {
                omitted_count += 1;
                continue;
            }
            let (mut findings, row_start) =
                (self.get_findings(same_row[0].route, same_row[0].row), problems.len());
            for cell in same_row {
                let is_shown = |finding: &Finding| {
                    let mut gates = self.get_phase(*cell).gates.iter();
                    let is_notice =
                        gates.clone().any(|gate| gate.is_notice && gate.code == finding.code);
                    (finding.is_error() || is_notice || finding.code == code::OUTPUT_CHANGED)
                        && !gates.any(|gate| gate.is_progress && gate.code == finding.code)
                };
                for finding in
                    std::mem::take(&mut findings[cell.phase]).into_iter().filter(is_shown)
                {
                    let is_duplicate = |known: &Finding| {
                        (&known.code, &known.message, known.line)
                            == (&finding.code, &finding.message, finding.line)
                    };
                    if !problems[..route_error_count]
                        .iter()
                        .chain(&problems[row_start..])
                        .any(is_duplicate)
                    {
                        problems.push(finding.with_task(self.format_task(*cell)));
                    }
                }
            }
        }
        if let Some(last) = problems.last().filter(|_| omitted_count > 0) {
            let message = format!("and {omitted_count} more subjects have findings");
            let more = Finding::new(&last.code, message, "run `gatefold verify` to see them all");
            problems.push(Finding { severity: last.severity, ..more });
        }
        problems
    }

    pub(crate) fn report_wait_cycle(&self, cell: Cell) -> Finding {
        let task = self.format_task(cell);
        let dependency = self
            .find_blocking_dependency(cell)
            .map(|dependency| self.describe_dependency(&dependency));
        let cause = dependency.map_or(String::new(), |dependency| format!("; {dependency}"));
        let message = format!("tasks wait for each other, so `{task}` can never start{cause}");
        let fix = "remove one dependency, or move that input from `reads` to `context`";
        Finding::new(code::WAIT_CYCLE, message, fix).with_task(task)
    }
}
