//! Who may do a task, and which files it may change.

use std::collections::HashMap;

use crate::derive::{State, SubjectContext, check_worker_known};
use crate::diagnostic::{Error, Finding, NextAction, Result, code, format_command};
use crate::ledger::Quorum;
use crate::rules::{ArtifactId, PhaseId, TaskKind, Who};
use crate::vfs::{ProjectPath, View, join};

pub(crate) fn check_worker_eligible(
    context: &SubjectContext,
    phase: PhaseId,
    worker: &str,
    is_agent: bool,
) -> Result<()> {
    let (rules, task) = (&context.route.phases[phase], context.task_id(phase));
    if rules.who == Who::Person && is_agent {
        return Err(Error::refused(
            code::PERSON_REQUIRED,
            format!("only a person may do `{task}`"),
            "leave it to a person",
        ));
    }
    check_approver(context, phase, worker)?;
    for other in context.route.list_independent_phases(phase) {
        let id = &context.route.phases[other].id;
        // Asked last, since a state costs a derivation of the subject.
        let is_skipped = || context.state(other).state == State::Skipped;
        if rules.independent_of.contains(&other)
            && let Some(finding) = check_worker_known(context, phase, other)
            && (rules.ancestors.contains(&other) || context.state(other).state == State::Done)
            && !is_skipped()
        {
            return Err(Error::Refused(vec![finding]));
        }
        // A revision keeps much of the text before it, so every earlier worker counts.
        if has_done_phase(context, other, worker) && !is_skipped() {
            let fix = match rules.kind() {
                TaskKind::Work => format!(
                    "another worker runs `{}`",
                    format_command(&["open", &task, "--as", "NAME"])
                ),
                _ => "someone else does it, with `--as NAME`".into(),
            };
            return Err(Error::refused(
                code::NOT_INDEPENDENT,
                format!("{worker} did `{id}`, and so may not do `{task}`"),
                fix,
            ));
        }
    }
    Ok(())
}

/// Whether `worker` did a phase of this subject whose `session` label differs from that of `phase`.
pub(crate) fn has_other_session(context: &SubjectContext, phase: PhaseId, worker: &str) -> bool {
    let phases = &context.route.phases;
    let render_label = |phase: PhaseId| context.render(phases[phase].session.as_ref()?).ok();
    let Some(label) = render_label(phase) else { return false };
    phases.indices().any(|other| {
        has_done_phase(context, other, worker)
            && render_label(other).is_some_and(|other_label| other_label != label)
    })
}

fn has_done_phase(context: &SubjectContext, phase: PhaseId, worker: &str) -> bool {
    let mut receipts = context.history().list_receipts(phase);
    receipts.any(|entry| entry.event.by.to_lowercase() == worker.to_lowercase())
}

pub(crate) fn check_approver(context: &SubjectContext, phase: PhaseId, name: &str) -> Result<()> {
    match context.route.phases[phase].get_quorum() {
        Some(Quorum { approvers, .. }) if !approvers.iter().any(|approver| approver == name) => {
            Err(Error::refused(
                code::NOT_ALLOWED,
                format!("{name} is not among the `approvers` of `{}`", context.task_id(phase)),
                format!("one of these answers it, with `--as NAME`: {}", approvers.join(", ")),
            ))
        }
        _ => Ok(()),
    }
}

/// The output whose pattern covers `path`. A formal file is covered only by a formal output.
pub(crate) fn find_output(
    context: &SubjectContext,
    phase: PhaseId,
    path: &ProjectPath,
) -> Option<ArtifactId> {
    let formal = context.deriver.rules.is_formal(path);
    let covers = |index: &ArtifactId| {
        (context.route.artifacts[*index].formal || !formal)
            && context.bind_globs(*index).is_some_and(|globs| globs.is_match(path))
    };
    let outputs = context.list_task_outputs(phase).into_iter().filter(|output| covers(output));
    outputs
        .min_by_key(|&index| context.route.artifacts[index].is_collection)
        .filter(|_| !path.is_reserved())
}

/// `predicate` completes "`path` …".
pub(crate) fn report_outside_contract(
    context: &SubjectContext,
    phase: PhaseId,
    worker: &str,
    path: &str,
    predicate: &str,
) -> Finding {
    let rules = &context.route.phases[phase];
    let fix = match rules.job {
        crate::rules::Job::Work if rules.in_place => "undo that change in the project".into(),
        crate::rules::Job::Work => format!(
            "undo it; `{}` does so, and keeps your outputs",
            NextAction::Refresh { task: &context.task_id(phase), worker }
        ),
        _ => "write only the artifacts in the phase's `writes`".into(),
    };
    let finding = Finding::new(code::OUTPUT_OUTSIDE_CONTRACT, format!("`{path}` {predicate}"), fix)
        .with_path(path);
    if rules.in_place {
        finding
    } else {
        finding.with_unattended_fix("that was undone for you; change only the outputs")
    }
}

/// Finds names that differ only in letter case, which collide on Windows and macOS.
pub(crate) struct CaseCollisionFinder<'a> {
    view: &'a dyn View,
    /// For each directory, its names by their lower-case form.
    directories: HashMap<String, HashMap<String, Vec<String>>>,
}

impl<'a> CaseCollisionFinder<'a> {
    pub(crate) fn new(view: &'a dyn View) -> Self {
        Self { view, directories: HashMap::new() }
    }

    /// Looks only below `fixed`, the part of the path that the worker did not choose.
    pub(crate) fn find_collision(&mut self, path: &str, fixed: &str) -> Option<String> {
        let mut directory = fixed.to_owned();
        for name in path.strip_prefix(fixed)?.split('/').filter(|name| !name.is_empty()) {
            let names = self.directories.entry(directory.clone()).or_insert_with(|| {
                let mut names: HashMap<String, Vec<String>> = HashMap::new();
                for child in self.view.list(&directory).0.unwrap_or_default() {
                    names.entry(child.name.to_lowercase()).or_default().push(child.name);
                }
                names
            });
            if let Some(colliding_name) =
                names.get(&name.to_lowercase())?.iter().find(|other| *other != name)
            {
                return Some(join(&directory, colliding_name));
            }
            directory = join(&directory, name);
        }
        None
    }
}
