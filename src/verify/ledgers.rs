//! The events that a branch added to the ledgers, and those that it dropped.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::rejections::{check_base_rejections, find_dropped_rejections, format_join_fix};
use super::{Branch, report_unreadable_base};
use crate::derive::Deriver;
use crate::diagnostic::{Finding, Result, code, format_shell_command};
use crate::engine::LogEntry;
use crate::ledger::{self, Event, Ledger};
use crate::parallel;
use crate::rules::Subject;
use crate::vfs::{Digest, GitTree, ProjectPath, Tree, View, join};

/// A ledger that differs from the base's.
pub(super) struct ChangedLedger {
    pub path: ProjectPath,
    /// `None` if the base's rules lack its route.
    pub subject: Option<Subject>,
    pub ledger: Ledger,
}

/// An event's position among the changed ledgers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct EventId {
    pub ledger: usize,
    pub index: usize,
}

pub(super) struct NewEvents {
    pub ledgers: Vec<ChangedLedger>,
    /// In the order of the ledgers and their lines.
    pub ids: Vec<EventId>,
    by_hash: HashMap<Digest, EventId>,
}

impl NewEvents {
    /// Also returns an error for each ledger that lost an event.
    pub(super) fn collect(branch: &Branch, deriver: &Deriver) -> Result<(Self, Vec<Finding>)> {
        let view = &*branch.current_view;
        let paths = list_ledger_paths(branch)?;
        let is_changed =
            parallel::map(&paths, 64, |path| branch.fork_tree.differs_from(view, path));
        let paths = paths
            .into_iter()
            .zip(is_changed)
            .filter_map(|(path, is_changed)| is_changed.then_some(path));
        let (mut ledgers, mut old_ledgers) = (Vec::new(), Vec::new());
        for path in paths {
            old_ledgers.push([
                read_base_ledger(&branch.fork_tree, &path)?,
                read_base_ledger(&branch.tip_tree, &path)?,
            ]);
            let subject = parse_ledger_path(deriver, &path);
            let context = subject
                .as_ref()
                .map(|subject| deriver.create_context(subject))
                .filter(|context| context.ledger_path() == path);
            let ledger = context
                .map_or_else(|| Ledger::read(view, &path), |context| context.ledger().clone());
            ledgers.push(ChangedLedger { path, subject, ledger });
        }
        let known: HashSet<Digest> = old_ledgers
            .iter()
            .flatten()
            .flat_map(|old| &old.events)
            .map(|event| event.hash)
            .collect();
        let mut by_hash = HashMap::new();
        for (ledger, changed) in ledgers.iter().enumerate() {
            // A renamed subject's new ledger repeats the events of its old one, and owns them.
            let first_owned = changed.ledger.events.len() - changed.ledger.get_owned_events().len();
            for (index, event) in changed
                .ledger
                .events
                .iter()
                .enumerate()
                .filter(|(_, event)| !known.contains(&event.hash))
            {
                if index >= first_owned || !by_hash.contains_key(&event.hash) {
                    by_hash.insert(event.hash, EventId { ledger, index });
                }
            }
        }
        let events = Self {
            ids: Vec::from_iter(BTreeSet::from_iter(by_hash.values().copied())),
            ledgers,
            by_hash,
        };
        let mut errors: Vec<_> = events
            .ledgers
            .iter()
            .zip(&old_ledgers)
            .filter_map(|(changed, [fork, tip])| {
                events
                    .check_removals(branch, deriver, changed, fork)
                    .or_else(|| check_base_rejections(branch, changed, tip))
            })
            .collect();
        errors.extend(find_dropped_rejections(branch, &events, &known)?);
        Ok((events, errors))
    }

    pub(super) fn get(&self, id: EventId) -> &Event {
        &self.ledgers[id.ledger].ledger.events[id.index]
    }

    /// Returns `None` for an event that the base has too.
    pub(super) fn find(&self, hash: Digest) -> Option<EventId> {
        self.by_hash.get(&hash).copied()
    }

    /// Points `finding` at the event's line, unless it names a file.
    pub(super) fn locate(&self, id: EventId, mut finding: Finding) -> Finding {
        let changed = &self.ledgers[id.ledger];
        if finding.path.is_none() {
            finding = finding
                .with_path(&*changed.path)
                .with_line(Some(changed.ledger.get_line_number(id.index)));
        }
        finding.with_task(LogEntry::new(self.get(id)).id)
    }

    fn check_removals(
        &self,
        branch: &Branch,
        deriver: &Deriver,
        changed: &ChangedLedger,
        old: &Ledger,
    ) -> Option<Finding> {
        let (path, view) = (&changed.path, &*branch.current_view);
        // `repair` moves the events of a conflict copy to the subject's own ledger.
        let owner = crate::derive::find_owner(deriver.rules, old)
            .map(|owner| deriver.create_context(&owner).ledger().clone());
        let events =
            changed.ledger.events.iter().chain(owner.iter().flat_map(|owner| &owner.events));
        let kept: HashSet<_> = events.map(|event| event.hash).collect();
        let predicate = match (
            view.exists(path),
            old.events.iter().filter(|event| !kept.contains(&event.hash)).count(),
        ) {
            (_, 0) => return None,
            (false, _) => "was deleted, but exists in".into(),
            (_, 1) => "lacks an event that it has in".into(),
            (_, count) => format!("lacks {count} events that it has in"),
        };
        let restore =
            format_shell_command(&["git", "checkout", branch.base.get_short_since(), "--", path]);
        let fix = match changed.ledger.events.iter().any(|event| self.find(event.hash).is_some()) {
            // Restoring the file would lose the branch's own events.
            true => format_join_fix(path, &format!("{}:./{path}", branch.base.get_short_since())),
            false => format!("ledgers are append-only: restore it with `{restore}`"),
        };
        let message = format!("the ledger `{path}` {predicate} `{}`", branch.base.name);
        Some(Finding::new(code::LEDGER_DAMAGED, message, fix).with_path(&**path))
    }
}

/// The derivation reports a directory of the branch that cannot be listed.
fn list_ledger_paths(branch: &Branch) -> Result<Vec<ProjectPath>> {
    let list = |view: &dyn View| Tree::list(view, ledger::DIRECTORY, |_, _| false);
    let old = list(&branch.fork_tree)
        .into_paths()
        .map_err(|error| report_unreadable_base(&error.directory, &error.cause.to_string()))?;
    let mut paths = BTreeSet::from_iter(
        list(&*branch.current_view).entries.into_iter().map(|(path, _)| path).chain(old),
    );
    paths.retain(|path| path.ends_with(ledger::EXTENSION));
    Ok(paths.iter().map(|path| ProjectPath::new_unchecked(join(ledger::DIRECTORY, path))).collect())
}

fn read_base_ledger(tree: &GitTree, path: &str) -> Result<Ledger> {
    let bytes = tree
        .try_read(path)
        .map_err(|cause| report_unreadable_base(path, &cause.to_string()))?
        .unwrap_or_default();
    let ledger = Ledger::parse(&bytes);
    match &ledger.damage {
        Some(damage) if damage.is_newer_format => {
            Err(report_unreadable_base(path, "has a later ledger format"))
        }
        _ if ledger.events.is_empty()
            && !bytes.trim_ascii().is_empty()
            && !bytes.starts_with(b"{") =>
        {
            Err(report_unreadable_base(path, "holds no event"))
        }
        _ => Ok(ledger),
    }
}

fn parse_ledger_path(deriver: &Deriver, path: &str) -> Option<Subject> {
    let id = path
        .strip_prefix(ledger::DIRECTORY)?
        .strip_suffix(ledger::EXTENSION)?
        .trim_start_matches('/');
    let mut subject = deriver.rules.parse_recorded_subject(id)?;
    if deriver.rules.routes[subject.route].variables.is_empty()
        && subject.name == ledger::SINGLETON_FILE_STEM
    {
        subject.name.clear();
    }
    Some(subject)
}
