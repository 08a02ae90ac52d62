//! Finished work that the branch broke by editing files, with no event to replay.

use std::collections::BTreeSet;

use super::Audit;
use crate::derive::{
    State, SubjectContext, check_outputs, evaluate_gates, is_reopening, is_untracked,
};
use crate::diagnostic::{Finding, Result, code, format_command, format_shell_command};
use crate::ledger::EventBody;
use crate::parallel;
use crate::rules::{ArtifactId, Evidence, Gate, PhaseId, RouteId, Subject, TaskId, TaskKind};
use crate::state::Cell;
use crate::vfs::{GlobSet, ProjectPath, View};

pub(super) fn find_regressions(audit: &Audit) -> Result<Vec<Finding>> {
    let state = audit.state;
    let has_before_gate = |cell: Cell| {
        SubjectContext::for_route(audit.deriver, cell.route).has_before_gate(cell.phase)
    };
    let before_phases: BTreeSet<_> =
        (state.rules.routes.indices().flat_map(|route| state.list_row_cells(route, 0)))
            .filter(|&cell| has_before_gate(cell))
            .map(|cell| (cell.route, cell.phase))
            .collect();
    let may_have_regressed = |&cell: &Cell| {
        let (rules, phase) = (state.get_phase(cell), state.get_state(cell));
        let is_suspect = !phase.state.is_finished()
            || phase.has_notice
            || (phase.state == State::Done && before_phases.contains(&(cell.route, cell.phase)));
        is_suspect
            && rules.kind() == TaskKind::Work
            && cell.row < state.count_subjects(cell.route)
            && (phase.has_receipt || rules.evidence == Evidence::Files)
    };
    let cells: Vec<_> = state.list_cells().filter(may_have_regressed).collect();
    let checked = parallel::map(&cells, 8, |&cell| check_task(audit, cell));
    let mut findings = Vec::new();
    // Confirmed outside the pool, because deriving the base uses it too.
    for (cell, (regressions, others)) in
        cells.into_iter().zip(checked.into_iter().collect::<Result<Vec<_>>>()?)
    {
        let is_confirmed =
            !regressions.is_empty() && was_done_at_base(audit, &state.get_task(cell));
        findings.extend(if is_confirmed { regressions } else { others });
    }
    for route in state.rules.routes.indices() {
        findings.extend(find_removed_subjects(audit, route));
    }
    Ok(findings)
}

fn was_done_at_base(audit: &Audit, task: &TaskId) -> bool {
    let context = audit.base_deriver.create_context(&task.subject);
    let state = context.state(task.phase);
    let depends_on_others =
        context.route.is_ordered() || context.derived().summary.depends_on_others();
    state.state == State::Done
        && (state.is_final || !depends_on_others || {
            let base = audit.get_base_state();
            base.find_cell(task).is_some_and(|cell| base.get_state(cell).state == State::Done)
        })
}

/// Returns the files of `globs` that the branch added, changed or removed.
pub(super) fn list_changed_files(audit: &Audit, globs: &GlobSet) -> Result<Vec<ProjectPath>> {
    let (tree, view) = (&audit.branch.fork_tree, &*audit.deriver.view);
    let paths = BTreeSet::from_iter([globs.list_paths(tree)?, globs.list_paths(view)?].concat());
    Ok(paths.into_iter().filter(|path| tree.differs_from(view, path)).collect())
}

/// Returns the errors that apply if the task was done at the base, and those that apply otherwise.
fn check_task(audit: &Audit, cell: Cell) -> Result<(Vec<Finding>, Vec<Finding>)> {
    let (TaskId { subject, phase }, state) =
        (audit.state.get_task(cell), audit.state.get_state(cell));
    let context = audit.deriver.create_context(&subject);
    if !audit.base_deriver.has_subject(&subject)
        || context.ledger().damage.is_some()
        || was_returned(audit, &context, phase)
    {
        return Ok(Default::default());
    }
    let (route, rules, history) = (context.route, &context.route.phases[phase], context.history());
    let is_replaced = |&output: &ArtifactId| {
        route.artifacts[output]
            .writers
            .iter()
            .any(|&writer| writer > phase && history.get_receipt(writer).is_some())
    };
    let (replaced, outputs): (Vec<_>, Vec<_>) = rules
        .writes
        .iter()
        .filter(|&&output| !is_untracked(&context, output))
        .partition(|output| is_replaced(output));
    let find_change = |artifacts: &[ArtifactId]| -> Result<Option<ProjectPath>> {
        let globs = artifacts.iter().filter_map(|&artifact| context.bind_globs(artifact));
        Ok(globs
            .map(|globs| list_changed_files(audit, &globs))
            .collect::<Result<Vec<_>>>()?
            .concat()
            .into_iter()
            .next())
    };
    let changed_output = find_change(&outputs)?;
    // A sealed or waiting phase does not answer for its inputs.
    let is_reached = !state.is_final && state.state != State::Waiting;
    let changed_input = || {
        find_change(&[rules.reads.as_slice(), &rules.context].concat())
            .map(|path| path.filter(|_| is_reached))
    };
    let Some(changed) = changed_output.clone().map_or_else(changed_input, |path| Ok(Some(path)))?
    else {
        return Ok(Default::default());
    };

    let base = audit.base_deriver.create_context(&subject);
    // The replay checks the `before` gates of a new receipt, and a person's amendment overrides them.
    let has_new_event = history.events.iter().any(|event| {
        audit.events.find(event.hash).is_some()
            && matches!(event.body, EventBody::Receipt(_) | EventBody::Amend(_))
            && (event.phase == rules.id || event.phase.is_empty())
    });
    let has_before = changed_output.is_some_and(|path| base.view.exists(&path))
        && !has_new_event
        && outputs.iter().any(|&output| route.artifacts[output].is_per_subject);
    let check = check_outputs(&context, phase)?;
    let is_plain = |gate: &Gate| !gate.handoff && gate.back_to.is_none() && !gate.is_progress;
    let results = evaluate_gates(
        &context,
        phase,
        is_plain,
        &[check.invalid, replaced].concat(),
        has_before.then_some(&base),
    );
    let mut causes =
        [check.findings, results.into_iter().flat_map(|result| result.findings).collect()].concat();
    causes.retain(Finding::is_error);

    let [reopen, adopt] = ["reopen", "adopt"].map(|verb| context.format_task_command(verb, phase));
    let restore = format_shell_command(&[
        "git",
        "checkout",
        audit.branch.base.get_short_since(),
        "--",
        &changed,
    ]);
    let (task, name) = (context.task_id(phase), &audit.branch.base.name);
    let to_regression = |cause: &Finding| Finding {
        code: code::REGRESSION.into(),
        message: format!("done in `{name}`, but now {}: {}", cause.code, cause.message),
        fix: format!(
            "undo the change with `{restore}`, or correct it; if it is intended, a person runs `{reopen}`"
        ),
        ..cause.clone().with_task(&task)
    };
    let to_refusal = |cause: &Finding| Finding {
        message: format!("compared with `{name}`, {}", cause.message),
        fix: format!("{}; if the change is intended, a person runs `{adopt}`", cause.fix),
        ..cause.clone().with_task(&task)
    };
    // Work that is done by its files was never submitted, so only this runs its `before` gates.
    let refusals = causes
        .iter()
        .filter(|_| state.state == State::Done && !state.has_receipt && !state.is_final)
        .map(to_refusal);
    Ok((causes.iter().map(to_regression).collect(), refusals.collect()))
}

/// Whether the branch reopened the phase or one that it follows, or sent it back, after its last receipt.
fn was_returned(audit: &Audit, context: &SubjectContext, phase: PhaseId) -> bool {
    let history = context.history();
    let since = history.get_receipt(phase).map(|entry| entry.index);
    let phases = context.route.phases[phase].ancestors.iter().chain([&phase]);
    phases.flat_map(|&phase| history.list_events(phase)).any(|(index, event)| {
        Some(index) > since
            && (is_reopening(event) || matches!(event.body, EventBody::SendBack(_)))
            && audit.events.find(event.hash).is_some()
    })
}

/// A subject that was done by its files alone leaves no ledger behind that would miss it.
fn find_removed_subjects(audit: &Audit, route: RouteId) -> Vec<Finding> {
    let rules = &audit.deriver.rules.routes[route];
    if rules.may_leave || rules.phases.iter().all(|phase| phase.evidence == Evidence::Receipt) {
        return Vec::new();
    }
    let (old, new) = (audit.base_deriver.list_subjects(route), audit.deriver.list_subjects(route));
    let hash_outputs = |context: &SubjectContext, phase: PhaseId| -> Vec<_> {
        rules.phases[phase]
            .writes
            .iter()
            .filter(|&&output| !is_untracked(context, output))
            .filter_map(|&output| context.get_files(output).ok()?.digest())
            .collect()
    };
    let added: Vec<_> = new
        .names
        .iter()
        .filter(|name| old.find_index(name).is_none())
        .map(|name| Subject { route, name: name.clone() })
        .collect();
    let report = |name: &String| {
        let subject = Subject { route, name: name.clone() };
        audit.deriver.create_context(&subject).ledger().events.is_empty().then_some(())?;
        let context = audit.base_deriver.create_context(&subject);
        let (phase, hashes) = rules
            .phases
            .indices()
            .map(|phase| (phase, hash_outputs(&context, phase)))
            .find(|(phase, hashes)| {
                !hashes.is_empty()
                    && was_done_at_base(audit, &TaskId { subject: subject.clone(), phase: *phase })
            })?;
        let was_moved = added
            .iter()
            .any(|other| hash_outputs(&audit.deriver.create_context(other), phase) == hashes);
        let message = format!("done in `{}`, but its subject was removed", audit.branch.base.name);
        let fix = format!(
            "restore its files; if that is intended, a person runs `{}`",
            format_command(&["retire", &context.id(), "--reason", "REASON"])
        );
        (!was_moved)
            .then(|| Finding::new(code::REGRESSION, message, fix).with_task(context.task_id(phase)))
    };
    old.names.iter().filter(|name| new.find_index(name).is_none()).filter_map(report).collect()
}

/// Returns every task of the subjects whose own files or ledger the branch changed, in the order of work.
pub(super) fn list_changed_cells(audit: &Audit) -> Result<Vec<Cell>> {
    let mut subjects: Vec<Subject> =
        audit.events.ledgers.iter().filter_map(|changed| changed.subject.clone()).collect();
    for (route, rules) in audit.deriver.rules.routes.iter_enumerated() {
        for artifact in rules.artifacts.iter().filter(|artifact| artifact.is_per_subject) {
            let captures =
                list_changed_files(audit, &artifact.globs)?.into_iter().filter_map(|path| {
                    artifact.pattern().capture(&path, artifact.globs.respects_gitignore)
                });
            subjects.extend(
                captures
                    .filter_map(|variables| rules.format_subject_name(&variables))
                    .map(|name| Subject { route, name }),
            );
        }
        let (old, new) =
            (audit.base_deriver.list_subjects(route), audit.deriver.list_subjects(route));
        subjects.extend(
            new.names
                .iter()
                .filter(|name| old.find_index(name).is_none())
                .map(|name| Subject { route, name: name.clone() }),
        );
    }
    let rows: BTreeSet<_> = subjects
        .iter()
        .filter_map(|subject| Some((subject.route, audit.state.find_row(subject)?)))
        .collect();
    Ok(rows.into_iter().flat_map(|(route, row)| audit.state.list_row_cells(route, row)).collect())
}
