//! What a task was issued against, and whether the project still matches it.

use std::collections::BTreeMap;

use crate::derive::{
    SubjectContext, bind_reads, compute_recipe, describe_difference, find_binding, list_members,
    list_output_members,
};
use crate::diagnostic::{self, Finding, NextAction, code};
use crate::rules::{PhaseId, TaskKind};
use crate::store::{Baseline, Lease};
use crate::{Error, Result};

pub(crate) fn record_baseline(context: &SubjectContext, phase: PhaseId) -> Result<Baseline> {
    let rules = &context.route.phases[phase];
    // Work in place and commands change their outputs in the project itself.
    let has_workspace = rules.kind() == TaskKind::Work && !rules.in_place;
    let mut targets = BTreeMap::new();
    for &output in rules.writes.iter().filter(|_| has_workspace) {
        let members = list_output_members(context, output).iter();
        targets.extend(
            members.filter_map(|member| Some((member.path.clone(), member.content()?.digest))),
        );
    }
    let latest_event = context.history().find_latest_event(phase).map(|event| event.hash);
    let mut reads = bind_reads(context, phase)?;
    for (&input, binding) in rules.reads.iter().zip(&mut reads) {
        binding.files = list_members(context.get_files(input)?);
    }
    Ok(Baseline { reads, targets, recipe: compute_recipe(context, phase)?, latest_event })
}

pub(super) fn check_baseline(
    context: &SubjectContext,
    phase: PhaseId,
    lease: &Lease,
) -> Result<()> {
    let (old, new) = (&lease.baseline, record_baseline(context, phase)?);
    let mut changes = list_changed_inputs(context, phase, old, &new)?;
    let added = new.targets.keys().filter(|path| !old.targets.contains_key(*path));
    for path in old
        .targets
        .keys()
        .chain(added)
        .filter(|path| old.targets.get(*path) != new.targets.get(*path))
    {
        changes.push((format!("`{path}` changed in the project"), Some(path.to_string())));
    }
    if old.latest_event != new.latest_event && changes.is_empty() {
        changes.push((format!("`{}` was completed, skipped or reopened", lease.task), None));
    }
    let mut conflicts: Vec<_> =
        changes.into_iter().map(|(change, path)| report_conflict(lease, &change, path)).collect();
    diagnostic::truncate_findings(&mut conflicts);
    if conflicts.is_empty() { Ok(()) } else { Err(Error::Refused(conflicts)) }
}

/// Returns whether anything that the worker was given to read differs from `old`.
pub(crate) fn have_inputs_changed(
    context: &SubjectContext,
    phase: PhaseId,
    old: &Baseline,
) -> Result<bool> {
    let new = record_baseline(context, phase)?;
    let mut updated = context.route.phases[phase]
        .updates
        .iter()
        .flat_map(|&output| list_output_members(context, output));
    Ok(!list_changed_inputs(context, phase, old, &new)?.is_empty()
        || updated.any(|member| old.targets.get(&member.path) != new.targets.get(&member.path)))
}

/// Returns a description of each change, with its path if it has one.
fn list_changed_inputs(
    context: &SubjectContext,
    phase: PhaseId,
    old: &Baseline,
    new: &Baseline,
) -> Result<Vec<(String, Option<String>)>> {
    let (rules, mut changes) = (&context.route.phases[phase], Vec::new());
    for (&input, current) in rules.reads.iter().zip(&new.reads) {
        let (path, change) = match find_binding(context, &old.reads, input) {
            Some(recorded) if recorded.get_bound_hash() == current.get_bound_hash() => {
                continue;
            }
            Some(recorded) => {
                describe_difference(&context.view, context.get_files(input)?, recorded)
            }
            None => (current.path.clone(), "became an input"),
        };
        changes.push((format!("the input `{path}` {change}"), Some(path)));
    }
    if old.recipe != new.recipe {
        let is_command = rules.kind() == TaskKind::Command;
        changes.push((
            if is_command { "its argv changed" } else { "a decision that it follows changed" }
                .into(),
            None,
        ));
    }
    Ok(changes)
}

fn report_conflict(
    Lease { task, worker, is_command, .. }: &Lease,
    change: &str,
    path: Option<String>,
) -> Finding {
    if *is_command {
        let advice = if path.is_some() {
            "; if the command itself writes to an input, exclude those files from the input"
        } else {
            ""
        };
        let (message, fix) = (
            format!("{change} while the command ran"),
            format!("run `gatefold advance` again{advice}"),
        );
        return Finding { path, ..Finding::new(code::REVISION_CONFLICT, message, fix) };
    }
    let fix = format!(
        "run `{}`, check your work against the change, then complete again",
        NextAction::Refresh { task, worker }
    );
    let message = format!("{change} since the task was issued");
    Finding { path, ..Finding::new(code::REVISION_CONFLICT, message, fix) }
        .with_unattended_fix("the workspace now has the change; check your work against it")
}
