//! Queries over a subject's ledger, by phase.

use crate::diagnostic::Finding;
use crate::ledger::{Event, EventBody, FileWrite, Receipt, SendBack, are_concurrent};
use crate::rules::{Phase, PhaseId, Route};
use crate::vfs::Digest;

#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    pub route: &'a Route,
    pub events: &'a [Event],
}

/// A receipt and its index in the history. If it was amended, `receipt` is the amended one.
#[derive(Clone, Copy)]
pub(crate) struct ReceiptEntry<'a> {
    pub index: usize,
    pub event: &'a Event,
    pub receipt: &'a Receipt,
}

impl ReceiptEntry<'_> {
    pub(crate) fn is_amended(&self) -> bool {
        self.event.receipt().is_none_or(|original| !std::ptr::eq(original, self.receipt))
    }

    /// Whether an earlier phase's task did the work of `phase`.
    pub(crate) fn is_inclusion(&self, phase: &Phase) -> bool {
        self.event.phase != phase.id
    }
}

pub(crate) struct Waiver<'a> {
    pub event: &'a Event,
    pub content: Digest,
    pub reads: Option<Digest>,
}

impl<'a> History<'a> {
    /// The phase's events, latest first.
    pub(crate) fn list_events(self, phase: PhaseId) -> impl Iterator<Item = (usize, &'a Event)> {
        let id = &self.route.phases[phase].id;
        self.events
            .iter()
            .enumerate()
            .rev()
            .filter(move |(_, event)| event.concerns(id) || event.list_reopened().contains(id))
    }

    /// Latest first. Omits the answers that did not complete a quorum.
    pub(crate) fn list_receipts(self, phase: PhaseId) -> impl Iterator<Item = ReceiptEntry<'a>> {
        let (id, mut amended) = (&self.route.phases[phase].id, None);
        self.events.iter().enumerate().rev().filter_map(move |(index, event)| match &event.body {
            EventBody::Amend(amendment) => {
                amended = amended.or(amendment.receipts.get(id));
                None
            }
            EventBody::Receipt(receipt)
                if event.concerns(id) && !self.is_pending_vote(phase, index) =>
            {
                Some(ReceiptEntry { index, event, receipt: amended.take().unwrap_or(receipt) })
            }
            _ => None,
        })
    }

    /// Returns the earlier receipts that the phase got on other branches than `entry`.
    pub(crate) fn list_concurrent_receipts(
        self,
        phase: PhaseId,
        entry: ReceiptEntry,
    ) -> impl Iterator<Item = ReceiptEntry<'a>> {
        let index = entry.index;
        self.list_receipts(phase).filter(move |other| {
            other.index < index && are_concurrent(self.events, other.index, index)
        })
    }

    /// Returns why `complete` last refused the phase's work, unless the phase has moved since.
    pub(crate) fn find_refusal(self, phase: PhaseId) -> Option<&'a [Finding]> {
        let mut events = self.list_events(phase).map(|(_, event)| &event.body);
        events.find_map(|body| match body {
            EventBody::Refusal { findings } => Some(Some(findings.as_slice())),
            EventBody::Receipt(_) | EventBody::Skip { .. } => Some(None),
            _ => None,
        })?
    }

    pub(crate) fn get_receipt(self, phase: PhaseId) -> Option<ReceiptEntry<'a>> {
        self.list_receipts(phase).next()
    }

    /// Returns the latest receipt, skip or reopening of the phase.
    pub(crate) fn find_latest_event(self, phase: PhaseId) -> Option<&'a Event> {
        let sets_state = |&(index, event): &(usize, &Event)| match event.body {
            EventBody::Receipt(_) => !self.is_pending_vote(phase, index),
            EventBody::Skip { .. } => true,
            _ => is_reopening(event),
        };
        self.list_events(phase).find(sets_state).map(|(_, event)| event)
    }

    pub(crate) fn find_reopening(self, phase: PhaseId) -> Option<&'a Event> {
        self.find_latest_event(phase).filter(|event| is_reopening(event))
    }

    /// Returns why a person last reopened the phase, unless they have since reopened one before it.
    pub(crate) fn find_reopen_reason(self, phase: PhaseId) -> Option<&'a str> {
        let phases = &self.route.phases;
        let is_earlier =
            |id: &str| phases[phase].ancestors.iter().any(|&other| phases[other].id == id);
        self.events
            .iter()
            .rfind(|event| {
                matches!(event.body, EventBody::Reopen { .. })
                    && (event.phase == phases[phase].id || is_earlier(&event.phase))
            })
            .filter(|event| event.phase == phases[phase].id)?
            .reason()
    }

    /// Returns the phase's latest receipt by an agent of `gatefold run`, from any round.
    pub(crate) fn find_run_receipt(self, phase: PhaseId) -> Option<&'a Receipt> {
        self.list_receipts(phase).map(|entry| entry.receipt).find(|receipt| receipt.run.is_some())
    }

    pub(crate) fn find_skip_reason(self, phase: PhaseId) -> Option<&'a str> {
        let (_, latest) = self.list_events(phase).find(|(_, event)| {
            is_return(event) || matches!(event.body, EventBody::Skip { .. } | EventBody::Receipt(_))
        })?;
        match &latest.body {
            EventBody::Skip { reason } => Some(reason),
            _ => None,
        }
    }

    /// Whether the phase, or one that it follows, was reopened or sent back after the event at `since`.
    pub(crate) fn was_returned_since(self, phase: PhaseId, since: Option<usize>) -> bool {
        let phases = &self.route.phases;
        let later = &self.events[since.map_or(0, |index| index + 1)..];
        later.iter().filter(|event| is_return(event)).any(|event| {
            let mut ids =
                phases[phase].ancestors.iter().chain([&phase]).map(|&phase| &phases[phase].id);
            ids.any(|id| event.concerns(id) || event.list_reopened().contains(id))
        })
    }

    /// If a seal covers the phase: the phases that were skipped when it was set.
    pub(crate) fn find_active_seal(self, phase: PhaseId) -> Option<&'a [String]> {
        let (index, skipped) = self.find_last_seal(phase)?;
        (!self.was_returned_since(phase, Some(index))).then_some(skipped)
    }

    /// Returns the index of the last seal over the phase, lifted or not, and the phases skipped
    /// under it.
    pub(crate) fn find_last_seal(self, phase: PhaseId) -> Option<(usize, &'a Vec<String>)> {
        let phases = &self.route.phases;
        let covering = phases
            .indices()
            .filter(|&k| phases[k].seal && (k == phase || phases[k].ancestors.contains(&phase)));
        let seals = covering.filter_map(|sealing| {
            self.list_events(sealing).find_map(|(index, event)| match &event.body {
                EventBody::Receipt(receipt)
                    if receipt.failed.is_empty() && !self.is_pending_vote(sealing, index) =>
                {
                    Some((index, &receipt.skipped))
                }
                EventBody::Seal { skipped } => Some((index, skipped)),
                _ => None,
            })
        });
        seals.max_by_key(|(index, _)| *index)
    }

    /// Returns the send-backs to this phase that were not withdrawn, latest first, with their
    /// indexes.
    pub(crate) fn list_send_backs(
        self,
        phase: PhaseId,
    ) -> impl Iterator<Item = (usize, &'a SendBack)> {
        let mut withdrawn = Vec::new();
        self.list_events(phase).filter_map(move |(index, event)| match &event.body {
            EventBody::Withdraw { from, code } => {
                withdrawn.push((index, from, code));
                None
            }
            EventBody::SendBack(send_back) => {
                // Nobody can withdraw what was sent back on another branch.
                let ended = withdrawn.iter().any(|&(later, from, code)| {
                    *from == send_back.from
                        && code.as_ref().is_none_or(|code| *code == send_back.code)
                        && !are_concurrent(self.events, index, later)
                });
                (!ended).then_some((index, send_back))
            }
            _ => None,
        })
    }

    /// Counts the gate's consecutive failures since the last retry, reopening or waiver.
    pub(crate) fn count_failures(self, phase: PhaseId, code: &str) -> u32 {
        let failed = |event: &Event| match &event.body {
            EventBody::Receipt(receipt) => {
                Some(receipt.failed.iter().any(|failure| failure.code == code))
            }
            EventBody::Retry { .. } | EventBody::Reopen { .. } => Some(false),
            EventBody::Waive { code: waived, .. } if waived == code => Some(false),
            _ => None,
        };
        self.list_events(phase)
            .filter_map(|(_, event)| failed(event))
            .take_while(|failed| *failed)
            .count() as u32
    }

    /// Returns the phase's waivers for `code` since it was last reopened, latest first.
    pub(crate) fn list_waivers(
        self,
        phase: PhaseId,
        code: &str,
    ) -> impl Iterator<Item = Waiver<'a>> {
        let current = self
            .list_events(phase)
            .map(|(_, event)| event)
            .take_while(|event| !is_reopening(event));
        current.filter_map(move |event| match &event.body {
            EventBody::Waive { code: waived, content, reads, .. } if waived == code => {
                Some(Waiver { event, content: *content, reads: *reads })
            }
            _ => None,
        })
    }

    /// The subject's writes after the event at `since`, latest first, each with its phase and event.
    pub(crate) fn list_writes_since(
        self,
        since: usize,
    ) -> impl Iterator<Item = (PhaseId, &'a Event, &'a FileWrite)> {
        let events =
            self.events[since + 1..].iter().rev().filter(|event| !event.writes().is_empty());
        events.flat_map(move |event| {
            event.writes().iter().map(move |write| {
                let phase = self.route.find_phase(write.phase.as_ref().unwrap_or(&event.phase));
                // A phase that the rules no longer have sorts after all others.
                (phase.unwrap_or(self.route.phases.next_idx()), event, write)
            })
        })
    }
}

/// `event` is one that [`History::list_events`] returned.
pub(crate) fn is_reopening(event: &Event) -> bool {
    matches!(event.body, EventBody::Reopen { .. }) || !event.list_reopened().is_empty()
}

fn is_return(event: &Event) -> bool {
    is_reopening(event) || matches!(event.body, EventBody::SendBack(_))
}
