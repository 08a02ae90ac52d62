//! Which events knew of which. After a repair, the order of lines no longer says so.

use std::collections::{HashMap, HashSet};

use super::{Event, EventBody};

/// Returns the indexes of the events that each of `events` directly follows.
pub(super) fn list_parents(events: &[Event]) -> Vec<Vec<usize>> {
    let indexes: HashMap<_, _> = events.iter().map(|event| event.hash).zip(0..).collect();
    let find_parents = |(index, event): (usize, &Event)| match (&event.body, event.prev) {
        (EventBody::Repair { parents, .. }, _) if parents.is_empty() => (0..index).collect(),
        (EventBody::Repair { parents, .. }, _) => {
            parents.iter().filter_map(|hash| indexes.get(hash).copied()).collect()
        }
        // After a gap, an event continues from the line before it.
        (_, Some(prev)) => Vec::from_iter(indexes.get(&prev).copied().or(index.checked_sub(1))),
        (_, None) => Vec::new(),
    };
    events.iter().enumerate().map(find_parents).collect()
}

/// Returns `index` and every index that `parents` reaches from it.
pub(super) fn collect_ancestors(parents: &[Vec<usize>], index: usize) -> HashSet<usize> {
    let (mut found, mut pending) = (HashSet::new(), vec![index]);
    while let Some(next) = pending.pop() {
        if found.insert(next) {
            pending.extend(&parents[next]);
        }
    }
    found
}

fn has_repair(events: &[Event]) -> bool {
    events.iter().any(|event| matches!(event.body, EventBody::Repair { .. }))
}

/// Returns the indexes of the events that the one at `index` knew of, in order.
pub(crate) fn list_ancestors(events: &[Event], index: usize) -> Vec<usize> {
    let known =
        has_repair(&events[index..]).then(|| collect_ancestors(&list_parents(events), index));
    (0..index)
        .filter(|earlier| known.as_ref().is_none_or(|known| known.contains(earlier)))
        .collect()
}

/// Returns whether the events at two indexes happened on different branches.
pub(crate) fn are_concurrent(events: &[Event], first: usize, second: usize) -> bool {
    let (earlier, later) = (first.min(second), first.max(second));
    has_repair(&events[later..])
        && !collect_ancestors(&list_parents(events), later).contains(&earlier)
}
