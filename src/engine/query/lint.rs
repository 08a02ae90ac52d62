//! `lint`: every violation in a project at once.

use std::collections::HashMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::base::open_base;
use crate::derive::{Deriver, lint_phase};
use crate::diagnostic::{Finding, Result};
use crate::engine::ReadTransaction;
use crate::parallel;
use crate::rules::{Selector, Subject};

/// Below this subject count, starting threads costs more than it saves.
const MIN_PARALLEL_SUBJECTS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LintReport {
    /// Whether no finding is an error.
    pub ok: bool,
    pub subjects: usize,
    pub findings: Vec<Finding>,
}

/// With `base`, a git revision of the project at `root`, it leaves out the findings that were there too.
pub(crate) fn lint_project(
    transaction: &ReadTransaction,
    only: Option<&str>,
    base: Option<(&Path, &str)>,
) -> Result<LintReport> {
    let selector = only
        .map(|text| transaction.get_state().parse_selector(&transaction.deriver, text))
        .transpose()?;
    let (subjects, mut findings) =
        list_violations(&transaction.deriver.for_audit(), selector.as_ref());
    if let Some((root, base)) = base {
        let deriver = Deriver::new(transaction.rules(), open_base(root, base)?, None).for_audit();
        // An edit above a finding moves its line.
        let identify = |finding: &Finding| {
            (finding.code.clone(), finding.path.clone(), finding.message.clone())
        };
        let mut old_counts = HashMap::<_, usize>::new();
        for finding in list_violations(&deriver, selector.as_ref()).1 {
            *old_counts.entry(identify(&finding)).or_default() += 1;
        }
        findings.retain(|finding| {
            old_counts
                .get_mut(&identify(finding))
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_none()
        });
    }
    Ok(LintReport { ok: !findings.iter().any(Finding::is_error), subjects, findings })
}

/// Also returns the number of selected subjects.
fn list_violations(deriver: &Deriver, selector: Option<&Selector>) -> (usize, Vec<Finding>) {
    let (mut subjects, mut findings) = (Vec::new(), Vec::new());
    for (route, rules) in deriver.rules.routes.iter_enumerated() {
        if selector.is_none_or(|selector| selector.matches_route(rules)) {
            let list = deriver.list_subjects(route);
            let names = list.names.iter().filter(|name| {
                selector.is_none_or(|selector| selector.matches_any_phase(rules, name))
            });
            subjects.extend(names.map(|name| Subject { route, name: name.clone() }));
            findings.extend(list.error.clone());
        }
    }
    let lint_subject = |subject: &Subject| {
        let context = deriver.create_context(subject);
        let is_selected = |&phase: &_| {
            selector
                .is_none_or(|selector| selector.matches(context.route, &subject.name, Some(phase)))
        };
        Vec::from_iter(context.route.phases.indices().filter(is_selected).flat_map(|phase| {
            let (found, task) = (
                lint_phase(&context, phase).unwrap_or_else(|error| vec![*error]),
                context.task_id(phase),
            );
            found.into_iter().map(move |finding| finding.with_task(&task))
        }))
    };
    findings.extend(
        parallel::map(&subjects, MIN_PARALLEL_SUBJECTS, lint_subject).into_iter().flatten(),
    );
    // Several tasks may check one file. One task may well report a line twice.
    let mut first_tasks = HashMap::new();
    findings.retain(|Finding { code, path, line, message, task, .. }| {
        path.is_none()
            || first_tasks
                .entry((code.clone(), path.clone(), *line, message.clone()))
                .or_insert(task.clone())
                == task
    });
    (subjects.len(), findings)
}
