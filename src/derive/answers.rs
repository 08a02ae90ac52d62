//! What each phase answered, as scripts see it. An answer for other content is no answer.

use oxc_index::IndexVec;

use super::binding::diff_receipt;
use super::{SubjectContext, find_broken_seals};
use crate::ledger::{Event, EventBody};
use crate::rules::{PhaseId, Who};
use crate::script::{Array, Dynamic, Map};

impl SubjectContext<'_> {
    /// Returns the phase's option, note and reason for skipping.
    pub(crate) fn get_answer(&self, phase: PhaseId) -> [Option<&str>; 3] {
        let history = self.history();
        let receipt = history.find_latest_event(phase).and_then(Event::receipt);
        let receipt =
            receipt.filter(|receipt| receipt.option.is_some() && self.is_answer_current(phase));
        [
            receipt.and_then(|receipt| receipt.option.as_deref()),
            receipt.and_then(|receipt| receipt.note.as_deref()),
            history.find_skip_reason(phase),
        ]
    }

    /// For a decision or a person's task, returns whether it was done for the current content. To check
    /// every other phase would double the cost of each script that uses `phases`.
    fn is_judgment_current(&self, phase: PhaseId) -> Option<bool> {
        let rules = &self.route.phases[phase];
        rules.is_personal().then(|| {
            self.history().find_latest_event(phase).and_then(Event::receipt).is_some()
                && self.is_answer_current(phase)
        })
    }

    /// Checking a receipt may run a list or a layer that itself reads the answers. So it runs in a
    /// second context, where every answer counts.
    fn is_answer_current(&self, phase: PhaseId) -> bool {
        let check_answers = || {
            let checker = self.create_sibling();
            checker
                .current_answers
                .get_or_init(|| self.route.phases.iter().map(|_| true).collect());
            let (history, broken_seals) = (checker.history(), find_broken_seals(&checker));
            let is_current = |phase: PhaseId| {
                history
                    .get_receipt(phase)
                    .filter(|entry| {
                        entry.receipt.option.is_some()
                            || self.route.phases[phase].who == Who::Person
                    })
                    .is_some_and(|entry| {
                        (history.find_active_seal(phase).is_some()
                            && !broken_seals.contains(&phase))
                            || diff_receipt(&checker, phase, entry)
                                .is_ok_and(|diff| diff.findings.is_empty())
                    })
            };
            let current: IndexVec<PhaseId, bool> =
                self.route.phases.indices().map(is_current).collect();
            self.merge_trace(checker.take_trace());
            current
        };
        self.current_answers.get_or_init(check_answers)[phase]
    }

    /// Returns each completion and amendment of the phase, oldest first.
    fn list_revisions(&self, phase: PhaseId) -> Array {
        let id = &self.route.phases[phase].id;
        let describe = |event: &Event| {
            let kind = match &event.body {
                EventBody::Receipt(_) if event.concerns(id) => {
                    if event.is_adoption() {
                        "adoption"
                    } else {
                        "task"
                    }
                }
                EventBody::Amend(amendment) if amendment.receipts.contains_key(id) => {
                    if amendment.minor { "minor-amendment" } else { "amendment" }
                }
                _ => return None,
            };
            let writes = event
                .writes()
                .iter()
                .filter(|write| write.phase.as_ref().is_none_or(|writer| writer == id));
            let files: Map = writes
                .filter_map(|write| Some(((&*write.path).into(), write.after?.to_string().into())))
                .collect();
            let fields = [
                ("worker", event.by.as_str().into()),
                ("kind", kind.into()),
                ("files", files.into()),
            ];
            Some(
                Map::from_iter(fields.map(|(key, value): (_, Dynamic)| (key.into(), value))).into(),
            )
        };
        self.history().events.iter().filter_map(describe).collect()
    }

    /// Returns the value of `phases` in scripts.
    pub(crate) fn build_phase_map(&self) -> Map {
        let (history, text) =
            (self.history(), |value: Option<&str>| value.map_or(Dynamic::UNIT, Into::into));
        let build_entry = |phase: PhaseId| {
            let [option, note, skip_reason] = self.get_answer(phase);
            let event = history.get_receipt(phase).map(|entry| entry.event);
            let fields = [
                ("option", text(option)),
                ("note", text(note)),
                ("skip_reason", text(skip_reason)),
                ("reopen_reason", text(history.find_reopen_reason(phase))),
                ("worker", text(event.map(|event| event.by.as_str()))),
                ("event", text(event.map(|event| event.hash.to_string()).as_deref())),
                ("run", text(event.and_then(|event| event.receipt()?.run.as_deref()))),
                ("holds", self.is_judgment_current(phase).map_or(Dynamic::UNIT, Into::into)),
                ("revisions", self.list_revisions(phase).into()),
                ("round", (history.list_receipts(phase).count() as i64).into()),
            ];
            let fields: Map = fields.into_iter().map(|(key, value)| (key.into(), value)).collect();
            ((&self.route.phases[phase].id).into(), fields.into())
        };
        self.route.phases.indices().map(build_entry).collect()
    }
}
