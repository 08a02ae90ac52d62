//! Says why an event does not replay, and how to get past that.

use std::collections::BTreeSet;

use crate::diagnostic::{Finding, code, format_command, format_shell_command};
use crate::engine::LogEntry;
use crate::ledger::{self, Event, EventBody};
use crate::rules::{PhaseId, TaskId};
use crate::transition::find_approval;
use crate::verify::Audit;
use crate::verify::ledgers::EventId;
use crate::vfs::{Digest, ProjectPath, View};

#[derive(Default)]
pub(super) struct Failure {
    /// The first phase that had to be finished at the event, and was not.
    pub unfinished_phase: Option<PhaseId>,
    pub findings: Vec<Finding>,
    /// The versions that were not found, each with its path at the time.
    pub missing: Vec<(ProjectPath, Digest)>,
}

/// Returns the task that the event belongs to today. An amendment belongs to the phase that it edited.
fn format_task(audit: &Audit, id: EventId) -> String {
    let event = audit.events.get(id);
    let phase = event
        .writes()
        .iter()
        .find_map(|write| write.phase.as_deref())
        .or(event.list_phases().next())
        .unwrap_or_default();
    let subject = audit.events.ledgers[id.ledger].subject.as_ref();
    subject.map_or_else(
        || LogEntry::new(event).id,
        |subject| {
            format!(
                "{}/{phase}",
                audit.deriver.rules.routes[subject.route].format_subject_id(&subject.name)
            )
        },
    )
}

/// An event whose phase was reopened still matters to the formal file that was made from it.
pub(super) fn report_void_event(audit: &Audit, id: EventId, finding: &Finding) -> Finding {
    let task = format_task(audit, id);
    Finding {
        fix: format!("`{task}` relied on it: finish the reopened tasks, as `gatefold next` says"),
        ..finding.clone()
    }
}

pub(super) fn report_failure(
    audit: &Audit,
    id: EventId,
    Failure { mut findings, missing, unfinished_phase }: Failure,
) -> Vec<Finding> {
    let (task, event) = (format_task(audit, id), audit.events.get(id));
    // Reopening a later phase would leave the unfinished one under its seal, or an amendment in force
    // that rests on this event.
    let rules = audit.deriver.rules;
    let later_ids =
        audit.events.ids.iter().filter(|later| later.ledger == id.ledger && later.index > id.index);
    let amendments =
        later_ids.filter(|&&later| matches!(audit.events.get(later).body, EventBody::Amend(_)));
    let amended_phases = amendments
        .filter_map(|&later| Some(rules.parse_task(&format_task(audit, later)).ok()?.phase));
    let parsed = rules.parse_task(&task).ok().map(|task| TaskId {
        phase: amended_phases.fold(unfinished_phase.unwrap_or(task.phase), Ord::min),
        ..task
    });
    let first_task = parsed.as_ref().map_or(task.clone(), |task| task.format(audit.deriver.rules));
    let state = parsed
        .as_ref()
        .and_then(|task| audit.state.find_cell(task))
        .map(|cell| audit.state.get_state(cell));
    let redo = match state {
        Some(state) if !state.state.is_finished() => {
            "finish the subject's tasks again under the base's rules, as `gatefold next` says"
                .into()
        }
        _ => format!(
            "run `{}` and do it again under the base's rules",
            format_command(&["reopen", &first_task])
        ),
    };
    let redo = parsed.and_then(|task| format_undo(audit, id, &task, &redo)).unwrap_or(redo);
    let needs_content = findings.iter().any(|finding| {
        [code::SEAL_UNCHECKED, code::GATE_ERROR, code::CANDIDATE_MISMATCH]
            .contains(&finding.code.as_str())
    });
    let is_mentioned = |(path, _): &&(ProjectPath, Digest)| {
        findings.iter().any(|finding| finding.message.contains(&**path))
    };
    if let Some((path, hash)) =
        missing.iter().find(is_mentioned).or(missing.first()).filter(|_| needs_content)
    {
        let restore = format_command(&[
            "restore",
            path,
            &hash.to_short_hex(),
            "--to",
            &ledger::get_version_path(*hash),
        ]);
        let fetch = if audit.branch.objects.git.is_shallow().is_ok_and(|is_shallow| is_shallow) {
            "fetch the whole history with `git fetch --unshallow`; or "
        } else {
            ""
        };
        let message = format!(
            "the `{}` event cannot be replayed: it is bound to the version {} of `{path}`, which neither the files nor git have",
            event.kind(),
            hash.to_short_hex()
        );
        let fix = format!(
            "{fetch}where the work was done, run `{restore}` and commit the result; or {redo}"
        );
        return vec![
            Finding::new(code::SEAL_UNCHECKED, message, fix).with_path(&**path).with_task(task),
        ];
    }
    findings.retain(|finding| finding.is_error() && finding.code != code::PREFLIGHT_FAILED);
    // The finding that names the cause replaces the one that only names the unfinished task.
    if findings.len() > 1 && findings[0].code == code::TASK_NOT_LEGAL {
        findings.remove(0);
    }
    let reword = |finding: Finding| {
        let message =
            format!("the base's rules refuse this `{}` event: {}", event.kind(), finding.message);
        audit
            .events
            .locate(
                id,
                Finding {
                    message,
                    fix: format!("{redo}; or merge the change to the rules first"),
                    ..finding
                },
            )
            .with_task(&task)
    };
    findings.into_iter().map(reword).collect()
}

fn list_formal_paths(event: &Event) -> impl Iterator<Item = &str> {
    event.writes().iter().filter(|write| write.follows.is_some()).map(|write| &*write.path)
}

/// An action that builds on its output leaves the refused text there when it runs again. If one at or
/// after `task` ran on the branch, returns how to undo that and then `redo`.
fn format_undo(audit: &Audit, id: EventId, task: &TaskId, redo: &str) -> Option<String> {
    let context = audit.deriver.create_context(&task.subject);
    let own_events = audit
        .events
        .ids
        .iter()
        .filter(|other| other.ledger == id.ledger)
        .map(|&other| audit.events.get(other));
    let (phase, paths) = own_events.rev().find_map(|event| {
        let phase = context
            .route
            .find_phase(&event.phase)
            .filter(|&phase| context.route.is_at_or_after(phase, task.phase))?;
        let is_updated = |path: &&str| context.updates_file(phase, path);
        let paths = BTreeSet::from_iter(list_formal_paths(event).filter(is_updated));
        (!paths.is_empty()).then_some((phase, paths))
    })?;
    Some(match find_approval(&context, phase) {
        None => format!(
            "remove what `{}` added to `{}`, have a person run `{}`, then {redo}",
            context.task_id(phase),
            Vec::from_iter(paths).join("`, `"),
            context.format_task_command("adopt", phase)
        ),
        Some(_) => format!(
            "commit, revert the branch's writes with `{}`, and submit that work again",
            format_revert(audit, paths)
        ),
    })
}

/// Returns the command that reverts `paths`, the ledgers that wrote them, and their other formal files.
fn format_revert<'a>(audit: &'a Audit, mut paths: BTreeSet<&'a str>) -> String {
    let events = &audit.events;
    let writers = events
        .ids
        .iter()
        .filter(|&&id| list_formal_paths(events.get(id)).any(|path| paths.contains(path)));
    let ledgers: BTreeSet<_> = writers.map(|writer| writer.ledger).collect();
    for &id in events.ids.iter().filter(|id| ledgers.contains(&id.ledger)) {
        paths.extend(list_formal_paths(events.get(id)).chain([&*events.ledgers[id.ledger].path]));
    }
    paths.retain(|path| audit.deriver.view.exists(path) || audit.branch.fork_tree.exists(path));
    let command = [
        "git",
        "restore",
        "--source",
        audit.branch.base.get_short_since(),
        "--staged",
        "--worktree",
        "--",
    ];
    format_shell_command(&Vec::from_iter(command.into_iter().chain(paths)))
}
