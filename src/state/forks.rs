//! A shared formal file that several branches wrote: which tasks wrote it on which branch.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::{Cell, ProjectState};
use crate::derive::FormalWrite;
use crate::vfs::ProjectPath;

/// Every write to one file, with its task.
pub(super) type Writes<'a> = [(&'a FormalWrite, Cell)];

/// Returns the indices in `writes` of `tips` and of every write that they follow.
fn collect_ancestors(writes: &Writes, tips: &[&FormalWrite]) -> HashSet<usize> {
    let indices: HashMap<_, _> = (writes.iter().enumerate())
        .flat_map(|(index, (write, _))| write.events.iter().map(move |event| (event, index)))
        .collect();
    let mut pending = Vec::from_iter(tips.iter().flat_map(|tip| &tip.events));
    let mut ancestors = HashSet::new();
    while let Some(event) = pending.pop() {
        if let Some(&index) = indices.get(event)
            && ancestors.insert(index)
        {
            pending.extend(&writes[index].0.follows);
        }
    }
    ancestors
}

/// Returns the tasks whose action made a write that is in `included` and not in `excluded`.
fn list_exclusive_actions(
    writes: &Writes,
    included: &HashSet<usize>,
    excluded: &HashSet<usize>,
) -> IndexSet<Cell> {
    let exclusive = writes.iter().enumerate().filter(|(index, (write, _))| {
        !write.is_adoption && included.contains(index) && !excluded.contains(index)
    });
    exclusive.map(|(_, (_, cell))| *cell).collect()
}

/// Returns the tasks whose action ran on more than one of the branches that end in `tips`.
pub(super) fn list_repeated_actions(writes: &Writes, tips: &[&FormalWrite]) -> IndexSet<Cell> {
    let branches = Vec::from_iter(tips.iter().map(|tip| collect_ancestors(writes, &[tip])));
    let mut repeated = IndexSet::new();
    for (index, ours) in branches.iter().enumerate() {
        for theirs in &branches[index + 1..] {
            let our_actions = list_exclusive_actions(writes, ours, theirs);
            repeated
                .extend(our_actions.intersection(&list_exclusive_actions(writes, theirs, ours)));
        }
    }
    repeated
}

impl ProjectState {
    /// Returns the tasks of live subjects whose writes to `path` are lost if the version of
    /// `kept_tips` replaces that of `other_tips`.
    pub(crate) fn list_discarded_writers(
        &self,
        path: &ProjectPath,
        kept_tips: &[&FormalWrite],
        other_tips: &[&FormalWrite],
    ) -> Vec<Cell> {
        let mut writes = Vec::new();
        for (route, table) in self.tables.routes.iter_enumerated() {
            for (row, subject) in table.rows.iter().enumerate() {
                let own = subject.summary.formal_writes.iter().filter(|write| write.path == *path);
                writes.extend(own.map(|write| (write, Cell { route, row, phase: write.phase })));
            }
        }
        let [kept, others] = [kept_tips, other_tips].map(|tips| collect_ancestors(&writes, tips));
        // The receipts of a task that ran on both branches say which run counts.
        let kept_actions = list_exclusive_actions(&writes, &kept, &others);
        let kept_writers: HashSet<Cell> = kept.iter().map(|&index| writes[index].1).collect();
        let discarded = writes.iter().enumerate().filter(|(index, (write, cell))| {
            others.contains(index)
                && !kept.contains(index)
                && !kept_actions.contains(cell)
                && !(write.is_adoption && kept_writers.contains(cell))
                && self.get_row(cell.route, cell.row).exists
        });
        discarded.map(|(_, (_, cell))| *cell).collect()
    }
}
