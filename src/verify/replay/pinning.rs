//! Which version of each file an event saw.

use std::collections::HashMap;

use super::attempt::Attempt;
use super::world::{Fallback, Pins};
use crate::derive::SubjectContext;
use crate::ledger::{Event, EventBody, FileWrite};
use crate::rules::PhaseId;

impl Attempt<'_> {
    /// Returns the files as they were just after the event.
    pub(super) fn pin_files<'c>(
        &'c self,
        context: &'c SubjectContext<'c>,
        event: &Event,
        phase: Option<PhaseId>,
        indexes: &[usize],
    ) -> Pins<'c> {
        let (route, history, is_lenient) =
            (context.route, context.history(), self.strategy.is_lenient);
        let mut pins = Pins::new(context, &*self.replayer.audit.deriver.view);
        let is_editable = |pins: &Pins, write: &FileWrite| {
            pins.find_artifact(&write.path)
                .is_some_and(|artifact| route.artifacts[artifact].editable)
        };
        let events = &self.get_ledger().events;
        for index in (self.job.id.index + 1..events.len())
            .rev()
            .filter(|index| indexes.binary_search(index).is_err())
        {
            // What did not exist yet is removed. Older content is pinned below, where it matters.
            events[index]
                .writes()
                .iter()
                .filter(|write| write.before.is_none())
                .for_each(|write| pins.pin_file(&write.path, None, Fallback::Backdrop));
        }
        let relied_on = |&other: &PhaseId| match (&event.body, phase) {
            (EventBody::Receipt(_), Some(phase)) => route.phases[phase].ancestors.contains(&other),
            (_, Some(phase)) => route.is_at_or_after(phase, other),
            (_, None) => true,
        };
        let entries: HashMap<_, _> = route
            .phases
            .indices()
            .filter(relied_on)
            .filter_map(|other| {
                history
                    .get_receipt(other)
                    .filter(|entry| !entry.is_inclusion(&route.phases[other]))
                    .map(|entry| (entry.index, (other, entry)))
            })
            .collect();
        let mut in_order: Vec<_> = entries.values().collect();
        in_order.sort_by_key(|(_, entry)| entry.index);
        for (other, entry) in in_order.into_iter().filter(|_| !is_lenient) {
            pins.pin_artifacts(
                route.phases[*other].context.iter().copied(),
                &entry.receipt.context,
                Fallback::Backdrop,
            );
        }
        for (index, earlier) in history.events.iter().enumerate() {
            if let EventBody::Check { reads, .. } = &earlier.body
                && let Some(other) =
                    route.find_phase(&earlier.phase).filter(|other| !is_lenient && relied_on(other))
            {
                pins.pin_artifacts(
                    route.phases[other].reads.iter().copied(),
                    reads,
                    Fallback::Hash,
                );
            }
            entries
                .get(&index)
                .inspect(|(other, entry)| pins.pin_receipt(*other, entry.receipt, is_lenient));
            for write in list_edits(earlier).iter().chain(earlier.writes()) {
                if !(is_lenient && is_editable(&pins, write)) {
                    pins.pin_file(&write.path, write.after, Fallback::Hash);
                }
            }
        }
        if let (EventBody::Receipt(receipt), Some(phase)) = (&event.body, phase) {
            let rules = &route.phases[phase];
            pins.pin_artifacts(
                rules.context.iter().copied().filter(|_| !is_lenient),
                &receipt.context,
                Fallback::Backdrop,
            );
            pins.pin_receipt(phase, receipt, is_lenient);
            let editable =
                rules.writes.iter().copied().filter(|&output| route.artifacts[output].editable);
            for output in editable.filter(|_| is_lenient) {
                pins.unpin_artifact(output);
                let mut readers =
                    events[self.job.id.index + 1..self.job.end].iter().filter_map(Event::receipt);
                let reader = readers.rfind(|later| {
                    crate::derive::find_binding(context, &later.reads, output).is_some()
                });
                reader.inspect(|later| {
                    pins.pin_artifacts([output], &later.reads, Fallback::Backdrop)
                });
            }
        }
        if let EventBody::Amend(amendment) = &event.body {
            // What it binds anew is as it was then, also where that is no edit of its own.
            for (id, receipt) in &amendment.receipts {
                let Some((other, old)) = route
                    .find_phase(id)
                    .and_then(|other| Some((other, history.get_receipt(other)?.receipt)))
                else {
                    continue;
                };
                let rules = &route.phases[other];
                let editable = Vec::from_iter(
                    rules.writes.iter().copied().filter(|&output| route.artifacts[output].editable),
                );
                for (artifacts, old, new, fallback) in [
                    (&rules.context, &old.context, &receipt.context, Fallback::Backdrop),
                    (&rules.reads, &old.reads, &receipt.reads, Fallback::Hash),
                    (&editable, &old.outputs, &receipt.outputs, Fallback::Hash),
                ] {
                    let changed = Vec::from_iter(
                        new.iter().filter(|binding| !old.contains(binding)).cloned(),
                    );
                    let is_changed = |artifact: &_| {
                        crate::derive::find_binding(context, &changed, *artifact).is_some()
                    };
                    pins.pin_artifacts(
                        artifacts.iter().copied().filter(is_changed),
                        &changed,
                        fallback,
                    );
                }
            }
        }
        for write in list_edits(event).iter().chain(event.writes()) {
            match is_lenient && event.receipt().is_some() && is_editable(&pins, write) {
                true if pins.files.contains_key(&write.path) => {}
                true => pins.pin_file(&write.path, context.hash_file(&write.path), Fallback::Hash),
                false => pins.pin_file(&write.path, write.after, Fallback::Hash),
            }
        }
        pins
    }

    /// An adoption is of the files as they are, so it has nothing to undo.
    pub(super) fn undo_event(&self, pins: &mut Pins, context: &SubjectContext, event: &Event) {
        if event.is_adoption() {
            return;
        }
        // The gates of such a phase judge the change itself.
        let has_change_set = context
            .route
            .find_phase(&event.phase)
            .is_some_and(|phase| context.route.has_change_set(phase));
        for write in list_edits(event).iter().chain(event.writes()) {
            // If the replay needs only the hash, the write that this one replaces does not matter.
            let is_withheld = write.follows.is_some() && !self.strategy.is_thorough;
            let is_kept = pins
                .find_artifact(&write.path)
                .map(|artifact| &context.route.artifacts[artifact])
                .is_some_and(|artifact| {
                    (artifact.globs.respects_gitignore && !self.strategy.is_thorough)
                        || (artifact.editable
                            && self.strategy.is_lenient
                            && event.receipt().is_some())
                });
            if !is_kept || has_change_set {
                pins.undo_writes(
                    std::slice::from_ref(write),
                    if is_withheld { Fallback::HashOnly } else { Fallback::Hash },
                );
            }
        }
    }
}

pub(super) fn list_edits(event: &Event) -> &[FileWrite] {
    match &event.body {
        EventBody::Amend(amendment) => &amendment.edits,
        _ => &[],
    }
}
