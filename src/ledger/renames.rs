//! Applies later renames to loaded events. The stored lines never change.

use std::collections::BTreeMap;

use super::{Event, EventBody, FileWrite};
use crate::vfs::ProjectPath;

impl Event {
    /// Applies the renaming of the subject `from`, whose files moved as `paths` says.
    pub(super) fn rename_subject(
        &mut self,
        from: &str,
        to: &str,
        paths: &BTreeMap<ProjectPath, ProjectPath>,
    ) {
        let move_path = |path: &mut ProjectPath| *path = paths.get(path).unwrap_or(path).clone();
        // The event's own subject differs from `from` if the route was renamed in between.
        let own_subject = self.subject.clone();
        for task in self.list_tasks_mut() {
            if let Some((subject, phase)) = task.rsplit_once('/')
                && (subject == from || subject == own_subject)
            {
                *task = format!("{to}/{phase}");
            }
        }
        self.list_writes_mut().for_each(|write| move_path(&mut write.path));
        if let EventBody::SendBack(send_back) = &mut self.body {
            send_back.evidence.iter_mut().for_each(move_path);
        }
    }

    /// Replaces the former ids of phases and tasks. Each function returns `None` for an id that stays.
    pub(crate) fn rename_ids(
        &mut self,
        rename_phase: impl Fn(&str) -> Option<String>,
        rename_task: impl Fn(&str) -> Option<String>,
    ) {
        let update = |id: &mut String| *id = rename_phase(id).unwrap_or_else(|| id.clone());
        update(&mut self.phase);
        for task in self.list_tasks_mut() {
            *task = rename_task(task).unwrap_or_else(|| task.clone());
        }
        self.list_writes_mut().flat_map(|write| &mut write.phase).for_each(update);
        match &mut self.body {
            EventBody::Receipt(receipt) => {
                receipt.skipped.iter_mut().chain(&mut receipt.included).for_each(update)
            }
            EventBody::Seal { skipped: ids } | EventBody::Repair { reopened: ids, .. } => {
                ids.iter_mut().for_each(update)
            }
            EventBody::Amend(amendment) => {
                amendment.reopened.iter_mut().for_each(update);
                rename_keys(&mut amendment.receipts, &rename_phase);
            }
            EventBody::Plan { plan, .. } => {
                plan.steps.iter_mut().flatten().for_each(update);
                rename_keys(&mut plan.skip, &rename_phase);
                rename_keys(&mut plan.rounds, &rename_phase);
            }
            _ => {}
        }
    }

    fn list_tasks_mut(&mut self) -> Vec<&mut String> {
        match &mut self.body {
            EventBody::Receipt(receipt) => {
                receipt.failed.iter_mut().map(|failure| &mut failure.task).collect()
            }
            EventBody::SendBack(send_back) => vec![&mut send_back.from],
            EventBody::Withdraw { from, .. } => vec![from],
            _ => Vec::new(),
        }
    }

    fn list_writes_mut(&mut self) -> impl Iterator<Item = &mut FileWrite> {
        let (writes, edits): (&mut [_], &mut [_]) = match &mut self.body {
            EventBody::Receipt(receipt) => (&mut receipt.writes, &mut []),
            EventBody::Accept { writes } => (writes, &mut []),
            EventBody::Amend(amendment) => (&mut amendment.writes, &mut amendment.edits),
            _ => (&mut [], &mut []),
        };
        writes.iter_mut().chain(edits)
    }
}

fn rename_keys<T>(map: &mut BTreeMap<String, T>, rename: impl Fn(&str) -> Option<String>) {
    *map = std::mem::take(map)
        .into_iter()
        .map(|(key, value)| (rename(&key).unwrap_or(key), value))
        .collect();
}
