//! Rejections that the branch does not know of, dropped, or published past.

use std::collections::HashSet;

use super::ledgers::{ChangedLedger, EventId, NewEvents};
use super::{Audit, Branch, report_git_error, report_unreadable_base};
use crate::derive::State;
use crate::diagnostic::{Finding, Result, code, format_shell_command};
use crate::engine::LogEntry;
use crate::ledger::{self, Binding, Event, EventBody, FileWrite, Ledger, SendBack, are_concurrent};
use crate::rules::TaskId;
use crate::vfs::{Digest, View};

/// The merge will conflict in this ledger, and its resolution must be verified.
pub(super) fn check_base_rejections(
    branch: &Branch,
    changed: &ChangedLedger,
    tip: &Ledger,
) -> Option<Finding> {
    let kept: HashSet<_> = changed.ledger.events.iter().map(|event| event.hash).collect();
    let rejection =
        tip.events.iter().find(|event| is_rejection(event) && !kept.contains(&event.hash))?;
    let (name, LogEntry { id, summary, .. }) = (&branch.base.name, LogEntry::new(rejection));
    let message =
        format!("in `{name}`, `{id}` was {summary}; this branch worked on it without knowing");
    let fix =
        format!("run `{}`, then `gatefold repair`", format_shell_command(&["git", "merge", name]));
    Some(Finding::new(code::SENT_BACK, message, fix).with_path(&*changed.path).with_task(id))
}

fn is_rejection(event: &Event) -> bool {
    matches!(event.body, EventBody::SendBack(_))
}

/// Returns an error for each ledger that lacks a rejection which a commit of the branch has. `known`
/// are the events of the base.
pub(super) fn find_dropped_rejections(
    branch: &Branch,
    events: &NewEvents,
    known: &HashSet<Digest>,
) -> Result<Vec<Finding>> {
    let (exclusion, mut findings) = (format!("^{}", branch.base.commit), Vec::new());
    if branch.objects.git.resolve_commit("HEAD").is_none() {
        return Ok(findings);
    }
    let (view, mut reported) = (&*branch.current_view, HashSet::new());
    let versions =
        branch.objects.list_versions(&["HEAD", &exclusion], ledger::DIRECTORY, ledger::EXTENSION);
    for version in versions.map_err(report_git_error)? {
        let path = &version.path;
        let bytes =
            version.bytes.map_err(|cause| report_unreadable_base(path, &cause.to_string()))?;
        let is_dropped = |event: &Event| match &event.body {
            EventBody::SendBack(send_back)
                if !known.contains(&event.hash) && events.find(event.hash).is_none() =>
            {
                let current = Ledger::read(view, path);
                current.events.iter().all(|kept| kept.hash != event.hash)
                    && is_in_use(view, &current, known, &send_back.rejected)
            }
            _ => false,
        };
        if let Some(dropped) = Ledger::parse(&bytes).events.into_iter().find(is_dropped)
            && reported.insert(path.clone())
        {
            findings.push(report_dropped_rejection(&dropped, path, &version.id));
        }
    }
    Ok(findings)
}

/// Whether work on the `rejected` content remains. If all of it was reverted, its rejection may go too.
fn is_in_use(
    view: &dyn View,
    current: &Ledger,
    known: &HashSet<Digest>,
    rejected: &[Binding],
) -> bool {
    let is_present = |binding: &Binding| {
        view.hash_content(&binding.path).is_none_or(|hash| Some(hash) == binding.sha256)
    };
    rejected.is_empty()
        || current.events.iter().any(|event| {
            let mut bindings = event
                .receipt()
                .into_iter()
                .flat_map(|receipt| receipt.reads.iter().chain(&receipt.outputs));
            bindings.any(|binding| {
                is_among(rejected, binding) && (!known.contains(&event.hash) || is_present(binding))
            })
        })
}

/// `blob` is the id of a version of the ledger that has the rejection.
fn report_dropped_rejection(rejection: &Event, path: &str, blob: &str) -> Finding {
    let LogEntry { id, summary, .. } = LogEntry::new(rejection);
    let message = format!(
        "a commit of this branch records that `{id}` was {summary}; the ledger no longer does"
    );
    Finding::new(code::LEDGER_DAMAGED, message, format_join_fix(path, blob))
        .with_path(path)
        .with_task(id)
}

/// Says how to join the ledger at `path` with its version `object` in git.
pub(super) fn format_join_fix(path: &str, object: &str) -> String {
    let copy = format!(
        "{} (conflicted copy){}",
        path.trim_end_matches(ledger::EXTENSION),
        ledger::EXTENSION
    );
    let [show, copy] = [&["git", "show", object][..], &[&copy]].map(format_shell_command);
    format!(
        "extract that version with `{show} > {copy}`, and a person joins the two with `gatefold repair`"
    )
}

/// Returns an error if another branch rejected the work that `write`, of the event `id`, made formal.
/// A later write replaces that work, unless the action builds on its output.
pub(super) fn check_concurrent_rejection(
    audit: &Audit,
    id: EventId,
    write: &FileWrite,
    is_last: bool,
) -> Option<Finding> {
    let (changed, event) = (&audit.events.ledgers[id.ledger], audit.events.get(id));
    let events = &changed.ledger.events;
    (write.after.is_some() && events.iter().any(is_rejection)).then_some(())?;
    let context = audit.deriver.create_context(changed.subject.as_ref()?);
    let (route, path) = (context.route, &*write.path);
    let phase = route.find_phase(write.phase.as_ref().unwrap_or(&event.phase))?;
    let is_updated = context.updates_file(phase, path);
    let cell = audit.state.find_cell(&TaskId { subject: context.subject.clone(), phase })?;
    let is_in_file = |send_back: &SendBack| match event.receipt() {
        Some(receipt) if is_updated => {
            receipt.reads.iter().any(|read| is_among(&send_back.rejected, read))
        }
        _ => !is_updated && is_last && audit.state.get_state(cell).state != State::Done,
    };
    let rejection = events.iter().enumerate().find_map(|(index, other)| match &other.body {
        EventBody::SendBack(send_back)
            if route.is_at_or_after(phase, route.find_phase(&other.phase)?) =>
        {
            (is_in_file(send_back) && are_concurrent(events, index, id.index)).then_some(send_back)
        }
        _ => None,
    })?;
    let cause = rejection.findings.first().map_or(&rejection.code, |finding| &finding.message);
    let (name, adopt) = (context.task_id(phase), context.format_task_command("adopt", phase));
    let fix = match is_updated {
        true => format!(
            "remove what `{name}` added to `{path}`, have a person run `{adopt}`, then finish the work again"
        ),
        false => format!("finish the work again; or remove the file, and a person runs `{adopt}`"),
    };
    let message = format!("`{path}` holds work that another branch rejected: {cause}");
    Some(Finding::new(code::SENT_BACK, message, fix).with_path(path).with_task(name))
}

fn is_among(bindings: &[Binding], binding: &Binding) -> bool {
    bindings.iter().any(|other| (&other.path, other.sha256) == (&binding.path, binding.sha256))
}
