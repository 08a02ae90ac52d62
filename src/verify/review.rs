//! What a branch's reviewer should look at, because no gate can confirm it.

use std::collections::{BTreeSet, HashMap};

use super::ledgers::EventId;
use super::regression::list_changed_files;
use super::{Audit, Branch};
use crate::diagnostic::{Finding, Result, code, format_command, format_shell_command};
use crate::engine::LogEntry;
use crate::ledger::{EventBody, Via};
use crate::rules::{DIRECTORY, TaskKind, config};
use crate::text;
use crate::vfs::{ProjectPath, Tree, View, join};

pub(super) fn list_rule_paths(view: &dyn View) -> Vec<String> {
    // A directory that cannot be listed is an error in the rules.
    let entries = Tree::list(view, DIRECTORY, |_, name| name.starts_with('.')).entries;
    entries
        .into_iter()
        .map(|(path, _)| join(DIRECTORY, &path))
        .chain([config::FILE.into()])
        .collect()
}

pub(super) fn diff_rules(branch: &Branch) -> Vec<Finding> {
    let (old_view, new_view) = (&branch.fork_tree, &*branch.current_view);
    let paths: BTreeSet<_> = [old_view, new_view].into_iter().flat_map(list_rule_paths).collect();
    let describe = |path: String| {
        let (change_kind, line) = match (old_view.read_bytes(&path), new_view.read_bytes(&path)) {
            (None, _) => ("added", None),
            (_, None) => ("removed", None),
            (Some(old), Some(new)) => ("changed", find_first_changed_line(&old, &new)),
        };
        let diff =
            format_shell_command(&["git", "diff", branch.base.get_short_since(), "--", &path]);
        let fix = format!("read `{diff}`: once merged, it applies to all later work");
        Finding::new(code::RULES_CHANGED, format!("`{path}` was {change_kind}"), fix)
            .with_path(path)
            .with_line(line)
            .into_warning()
    };
    paths.into_iter().filter(|path| old_view.differs_from(new_view, path)).map(describe).collect()
}

fn find_first_changed_line(old: &[u8], new: &[u8]) -> Option<usize> {
    let (old, new) = (text::decode(old)?, text::decode(new)?);
    let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
    Some((same + 1).min(new.lines().count().max(1)))
}

/// Returns a warning for each new event that rests on someone's judgement or word.
pub(super) fn list_judgements(audit: &Audit) -> Vec<Finding> {
    let report = |&id: &EventId| {
        let (code, event) = (classify_event(audit, id)?, audit.events.get(id));
        let LogEntry { id: task, by, summary, reason, .. } = LogEntry::new(event);
        let is_signed = audit.branch.signers.is_some() && event.signature.is_some();
        let (mark, duty) = if is_signed {
            (", signed", String::new())
        } else {
            ("", format!("that {by} did this, and "))
        };
        let message = format!(
            "{summary} ({by}{mark}){}",
            reason.map_or(String::new(), |reason| format!(": {reason}"))
        );
        let fix = format!("check {duty}that you agree: `{}`", format_command(&["log", &task]));
        Some(audit.events.locate(id, Finding::new(code, message, fix).into_warning()))
    };
    audit.events.ids.iter().filter_map(report).collect()
}

fn classify_event(audit: &Audit, id: EventId) -> Option<&'static str> {
    let event = audit.events.get(id);
    let route = audit.events.ledgers[id.ledger]
        .subject
        .as_ref()
        .map(|subject| &audit.deriver.rules.routes[subject.route]);
    let phase = route.and_then(|route| Some(&route.phases[route.find_phase(&event.phase)?]));
    Some(match &event.body {
        EventBody::Receipt(receipt) if receipt.option.is_some() => code::DECIDED,
        EventBody::Receipt(receipt) if receipt.via == Via::Adoption => code::ADOPTED,
        EventBody::Receipt(receipt)
            if phase?.kind() == TaskKind::Command && receipt.failed.is_empty() =>
        {
            code::COMMAND_REPORTED
        }
        EventBody::Receipt(receipt)
            if phase?.kind() == TaskKind::Work
                && phase?.is_review()
                && !route?.has_change_set(route?.find_phase(&event.phase)?)
                && receipt.failed.is_empty() =>
        {
            code::REVIEWED
        }
        _ if event.list_command_runs().any(|run| !run.findings.iter().any(Finding::is_error))
            && !matches!(event.body, EventBody::Amend(_)) =>
        {
            code::COMMAND_REPORTED
        }
        EventBody::Receipt(receipt) if phase?.is_personal() && receipt.writes.is_empty() => {
            code::ADOPTED
        }
        EventBody::Retry { .. } => code::DECIDED,
        EventBody::Accept { .. } => code::ADOPTED,
        EventBody::Amend(_) => code::AMENDED,
        EventBody::Waive { .. } => code::WAIVED,
        EventBody::Skip { .. } => code::SKIPPED,
        EventBody::Plan { .. } => code::PLANNED,
        EventBody::Reopen { .. }
        | EventBody::Rename { .. }
        | EventBody::Retire { to: None, .. }
        | EventBody::Repair { .. } => code::HISTORY_CHANGED,
        EventBody::Receipt(_)
        | EventBody::SendBack(_)
        | EventBody::Withdraw { .. }
        | EventBody::Refusal { .. }
        | EventBody::Check { .. }
        | EventBody::Seal { .. }
        | EventBody::Retire { .. } => return None,
    })
}

/// Where the rules judge change sets, returns a warning for each source file that their writes do not lead to from the base.
pub(super) fn list_unrecorded_changes(audit: &Audit) -> Result<Vec<Finding>> {
    let mut paths = BTreeSet::new();
    for route in &audit.deriver.rules.routes {
        let phases = route.artifacts.iter().filter_map(|artifact| artifact.changes);
        let outputs = BTreeSet::from_iter(phases.flat_map(|phase| &route.phases[phase].writes));
        for tree in outputs
            .into_iter()
            .map(|&output| &route.artifacts[output])
            .filter(|output| output.is_untracked())
        {
            paths.extend(list_changed_files(audit, &tree.globs)?);
        }
    }
    let mut successors = HashMap::<_, Vec<_>>::new();
    for write in audit.events.ids.iter().flat_map(|&id| audit.events.get(id).writes()) {
        successors.entry((write.path.clone(), write.before)).or_default().push(write.after);
    }
    let mut is_recorded = |path: &ProjectPath| {
        let (current, mut reached) =
            (audit.deriver.view.hash_entry(path), vec![audit.branch.fork_tree.hash_entry(path)]);
        while let Some(hash) = reached.pop() {
            if hash == current {
                return true;
            }
            reached.extend(successors.remove(&(path.clone(), hash)).into_iter().flatten());
        }
        false
    };
    paths.retain(|path| !is_recorded(path));
    let report = |path: ProjectPath| {
        let diff = format_shell_command(&[
            "git",
            "diff",
            audit.branch.base.get_short_since(),
            "--",
            &path,
        ]);
        Finding::new(
            code::UNRECORDED_CHANGE,
            format!("`{path}` has a change that no task made"),
            format!("read `{diff}`"),
        )
        .with_path(&*path)
        .into_warning()
    };
    Ok(paths.into_iter().map(report).collect())
}

/// Returns a warning for each error that the project has under the branch's own rules, and not under the base's.
pub(super) fn list_consequences(own: Vec<Finding>, base: &[Finding]) -> Vec<Finding> {
    let known: BTreeSet<_> = base.iter().map(|finding| (&finding.code, &finding.task)).collect();
    let report = |finding: Finding| {
        let message = format!(
            "once these rules are merged, `verify` fails with {}: {}",
            finding.code, finding.message
        );
        Finding { code: code::RULES_CHANGED.into(), message, ..finding }.into_warning()
    };
    own.into_iter()
        .filter(|finding| finding.is_error() && !known.contains(&(&finding.code, &finding.task)))
        .map(report)
        .collect()
}
