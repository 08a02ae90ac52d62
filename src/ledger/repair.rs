//! Repairs a merged or damaged ledger without dropping an event.
//!
//! The result depends on the events alone, not on the order in which a merge, a rebase or a sync
//! tool put their lines.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashSet};

use super::causality::{collect_ancestors, list_parents};
use super::{Attribution, Event, EventBody, Ledger, decode_event, split_lines};
use crate::vfs::Digest;

const CONFLICT_MARKERS: [&[u8]; 4] = [b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"];

/// The lines of a damaged ledger, and the events that can be decoded from them.
pub(crate) struct LedgerRepair<'a> {
    pub events: Vec<Event>,
    /// The line of each event.
    lines: Vec<&'a [u8]>,
    invalid_lines: Vec<&'a [u8]>,
    /// The phases named by edited lines that no earlier repair covers.
    edited: BTreeSet<String>,
    parents: Vec<Vec<usize>>,
    /// The events that an earlier repair has dealt with.
    repaired: HashSet<usize>,
}

impl<'a> LedgerRepair<'a> {
    /// `files` are the ledger and its copies.
    pub(crate) fn new(files: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut events, mut lines, mut invalid_lines) =
            (Vec::<Event>::new(), Vec::new(), Vec::new());
        let (mut seen, mut edited) = (HashSet::new(), BTreeSet::new());
        for (_, line) in files.into_iter().flat_map(split_lines) {
            let line = strip_byte_order_marks(line);
            if line.is_empty()
                || CONFLICT_MARKERS.iter().any(|marker| line.starts_with(marker))
                || !seen.insert(line)
            {
                continue;
            }
            if let Ok(event) = decode_event(line) {
                edited.retain(|phase: &String| !event.list_reopened().contains(phase));
                events.push(event);
                lines.push(line);
            } else {
                let value: serde_json::Value = serde_json::from_slice(line).unwrap_or_default();
                edited.extend(value["phase"].as_str().map(String::from));
                invalid_lines.push(line);
            }
        }
        let parents = list_parents(&events);
        let repairs = (0..events.len())
            .filter(|&index| matches!(events[index].body, EventBody::Repair { .. }));
        let repaired = repairs.flat_map(|index| collect_ancestors(&parents, index)).collect();
        Self { events, lines, invalid_lines, edited, parents, repaired }
    }

    /// Returns the events that no other event follows.
    fn list_tips(&self) -> Vec<usize> {
        let followed: HashSet<_> = self.parents.iter().flatten().collect();
        (0..self.events.len()).filter(|index| !followed.contains(index)).collect()
    }

    /// Returns the index of the first event whose predecessor is missing.
    fn find_gap(&self) -> Option<usize> {
        let hashes: HashSet<_> = self.events.iter().map(|event| event.hash).collect();
        (0..self.events.len()).find(|index| {
            !self.repaired.contains(index)
                && self.events[*index].prev.is_some_and(|prev| !hashes.contains(&prev))
        })
    }

    /// Returns the phases whose history cannot be trusted. `is_sealing` tests a phase id.
    pub(crate) fn find_disputed_phases(
        &self,
        is_sealing: impl Fn(&str) -> bool,
    ) -> BTreeSet<String> {
        let mut disputed: BTreeSet<&str> = self.edited.iter().map(String::as_str).collect();
        disputed.extend(
            self.find_gap()
                .into_iter()
                .flat_map(|gap| &self.events[gap..])
                .flat_map(Event::list_phases),
        );
        let branches: Vec<_> =
            self.list_tips().into_iter().map(|tip| collect_ancestors(&self.parents, tip)).collect();
        let mut ranks = vec![0; self.events.len()];
        self.sort_events().into_iter().enumerate().for_each(|(rank, index)| ranks[index] = rank);
        for (ours, theirs) in
            branches.iter().flat_map(|ours| branches.iter().map(move |theirs| (ours, theirs)))
        {
            let their_events = self.list_final_events(theirs, ours, &ranks);
            // A seal would hide whatever the other branch did.
            let has_seal = theirs.difference(ours).map(|&index| &self.events[index]).any(|event| {
                matches!(event.body, EventBody::Receipt(_) | EventBody::Seal { .. })
                    && is_sealing(&event.phase)
            });
            for (phase, event) in self.list_final_events(ours, theirs, &ranks) {
                let is_disputed = match their_events.iter().find(|(other, _)| *other == phase) {
                    Some((_, other)) => !are_compatible(event, other),
                    None => has_seal,
                };
                disputed.extend(is_disputed.then_some(phase));
            }
        }
        disputed.into_iter().map(String::from).collect()
    }

    /// Returns, for each phase, its last event that is on `branch` and not on `other`. `ranks` has
    /// each event's position in [`Self::sort_events`].
    fn list_final_events(
        &self,
        branch: &HashSet<usize>,
        other: &HashSet<usize>,
        ranks: &[usize],
    ) -> Vec<(&str, &Event)> {
        let (mut seen, mut own) =
            (HashSet::new(), Vec::from_iter(branch.difference(other).copied()));
        own.sort_unstable_by_key(|&index| Reverse(ranks[index]));
        own.into_iter()
            .flat_map(|index| {
                self.events[index].list_phases().map(move |phase| (phase, &self.events[index]))
            })
            .filter(|(phase, _)| seen.insert(*phase))
            .collect()
    }

    /// Whether an event may have been removed, and none is left for `phase`.
    pub(crate) fn may_have_lost(&self, phase: &str) -> bool {
        self.find_gap().is_some() && self.events.iter().all(|event| event.phase != phase)
    }

    /// Orders the events so that each follows its parents. A rename or a retirement comes as late as
    /// it can, so that it applies to the other branch's events too.
    fn sort_events(&self) -> Vec<usize> {
        let get_key = |index: usize| {
            let event = &self.events[index];
            let is_late = event.retires_subject() || matches!(event.body, EventBody::Rename { .. });
            Reverse((is_late, &event.at, event.hash, index))
        };
        let mut children = vec![Vec::new(); self.events.len()];
        for (index, parents) in self.parents.iter().enumerate() {
            parents.iter().for_each(|&parent| children[parent].push(index));
        }
        let mut blocker_counts: Vec<usize> = self.parents.iter().map(Vec::len).collect();
        let roots = (0..self.events.len()).filter(|&index| blocker_counts[index] == 0);
        let (mut ready, mut order) = (BinaryHeap::from_iter(roots.map(get_key)), Vec::new());
        while let Some(Reverse((.., index))) = ready.pop() {
            order.push(index);
            for &child in &children[index] {
                blocker_counts[child] -= 1;
                ready.extend((blocker_counts[child] == 0).then(|| get_key(child)));
            }
        }
        // Reordered lines around a gap can form a cycle.
        order.extend((0..self.events.len()).filter(|&index| blocker_counts[index] > 0));
        order
    }

    /// Returns the lines of the events that are not in `other`, without retirements and repairs.
    pub(crate) fn list_lines_missing_from(&self, other: &Ledger) -> Vec<u8> {
        let known: HashSet<_> = other.events.iter().map(|event| event.hash).collect();
        let missing = self.events.iter().zip(&self.lines).filter(|(event, _)| {
            !known.contains(&event.hash)
                && !event.retires_subject()
                && !matches!(event.body, EventBody::Repair { .. })
        });
        missing.flat_map(|(_, line)| [line, &b"\n"[..]]).flatten().copied().collect()
    }

    /// Returns the hashes of the tips, and of as many other events as the repair needs to follow
    /// them all. A cycle has no tip, and the event after a gap has another parent once in `order`.
    fn list_repair_parents(&self, order: &[usize]) -> Vec<Digest> {
        let mut hashes =
            BTreeSet::from_iter(self.list_tips().into_iter().map(|tip| self.events[tip].hash));
        let events: Vec<_> = order.iter().map(|&index| self.events[index].clone()).collect();
        let (parents, mut reached) = (list_parents(&events), HashSet::new());
        let (tips, others): (Vec<_>, Vec<_>) =
            (0..events.len()).rev().partition(|&index| hashes.contains(&events[index].hash));
        for index in tips.into_iter().chain(others) {
            if !reached.contains(&index) {
                hashes.insert(events[index].hash);
                reached.extend(collect_ancestors(&parents, index));
            }
        }
        Vec::from_iter(hashes)
    }

    /// Returns the file's bytes with a `repair` event appended.
    pub(crate) fn finish(
        &self,
        subject: &str,
        attribution: &Attribution,
        reopened: Vec<String>,
    ) -> crate::Result<Vec<u8>> {
        let (mut ledger, order) = (Ledger::default(), self.sort_events());
        self.invalid_lines
            .iter()
            .chain(order.iter().map(|&index| &self.lines[index]))
            .for_each(|line| ledger.push_line(line));
        ledger.events.extend(order.last().map(|&index| self.events[index].clone()));
        let body = EventBody::Repair {
            covers: Digest::of(&ledger.text),
            reopened,
            parents: self.list_repair_parents(&order),
        };
        ledger.append(subject, "", attribution, body, false)
    }
}

/// A merge can move a file's mark to any line. Kept, it could become the start of the repaired file,
/// where the parser drops it and `covers` no longer matches.
fn strip_byte_order_marks(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_prefix("\u{feff}".as_bytes()) {
        line = rest.trim_ascii_start();
    }
    line
}

/// Whether both events can stand, although neither author knew of the other.
fn are_compatible(ours: &Event, theirs: &Event) -> bool {
    match (&ours.body, &theirs.body) {
        (EventBody::Receipt(ours), EventBody::Receipt(theirs)) => ours.has_same_result(theirs),
        (EventBody::Skip { .. }, EventBody::Skip { .. }) => true,
        (EventBody::Seal { skipped: ours }, EventBody::Seal { skipped: theirs }) => ours == theirs,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{Attribution, EventBody, Ledger, LedgerRepair};
    use crate::ledger::list_ancestors;

    fn create_root_event(phase: &str) -> String {
        let body = EventBody::Skip { reason: String::new() };
        let bytes = Ledger::default().append("note/a", phase, &Attribution::default(), body, false);
        String::from_utf8(bytes.unwrap()).unwrap()
    }

    #[test]
    fn an_event_after_a_byte_order_mark_is_recovered() {
        let text = ["a", "b"].map(create_root_event).join("\u{feff}\n\u{feff} \u{feff}");
        let repair = LedgerRepair::new([text.as_bytes()]);
        let bytes = repair.finish("note/a", &Attribution::default(), Vec::new()).unwrap();
        let repaired = Ledger::parse(&bytes);
        assert_eq!((repaired.damage, repaired.events.len()), (None, 3));
    }

    #[test]
    fn many_branches_are_compared() {
        let text: String = (0..300).map(|index| create_root_event(&format!("p{index}"))).collect();
        assert_eq!(LedgerRepair::new([text.as_bytes()]).find_disputed_phases(|_| false).len(), 0);
    }

    #[test]
    fn a_repair_follows_the_events_of_a_cycle() {
        let ledger = include_str!("../../tests/fixtures/format-1/.gatefold/ledger/note/ants.jsonl");
        let lines: Vec<_> = ledger.split_inclusive('\n').collect();
        // Line 2 follows the missing line 1, and so continues from its own child.
        let text = [0, 3, 2].map(|index| lines[index]).concat();
        let repair = LedgerRepair::new([text.as_bytes()]);
        let bytes = repair.finish("note/ants", &Attribution::default(), Vec::new()).unwrap();
        assert_eq!(list_ancestors(&Ledger::parse(&bytes).events, 3), [0, 1, 2]);
    }
}
