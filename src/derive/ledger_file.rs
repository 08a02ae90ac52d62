//! Finds and loads a subject's ledger, under the current or a former id of its route.

use super::{SubjectContext, is_untracked};
use crate::ledger::{self, Event, EventBody, Ledger, Receipt, Via};
use crate::rules::{Job, PhaseId, RuleSet, Subject};
use crate::vfs::{ProjectPath, View, join, parent};

impl SubjectContext<'_> {
    /// A ledger stays where it was begun, even if its route is renamed.
    pub(crate) fn ledger_path(&self) -> ProjectPath {
        let existing = (!self.route.former_ids.is_empty())
            .then(|| self.list_ledger_files().into_iter().next());
        existing.flatten().unwrap_or_else(|| ledger::get_path(&self.route.id, &self.subject.name))
    }

    /// There is more than one if branches began the subject under different ids of its route.
    pub(crate) fn list_ledger_files(&self) -> Vec<ProjectPath> {
        let paths = self.route.list_ids().map(|id| ledger::get_path(id, &self.subject.name));
        paths.filter(|path| self.view.exists(path)).collect()
    }

    /// Replaces the former ids of routes and phases in `event`.
    pub(crate) fn update_ids(&self, event: &mut Event) {
        let rules = self.deriver.rules;
        if rules.has_renames {
            event.rename_ids(
                |id| Some(self.route.phases[self.route.find_recorded_phase(id)?].id.clone()),
                |id| Some(rules.parse_recorded_task(id)?.format(rules)),
            );
        }
    }

    pub(super) fn load_ledger(&self) -> Ledger {
        let (mut ledger, rules) =
            (Ledger::read(&self.view, &self.ledger_path()), self.deriver.rules);
        if let Some(last) = ledger.events.last()
            && find_owner(rules, &ledger).as_ref() != Some(&self.subject)
        {
            let reason = format!("it is the history of `{}`", last.subject);
            ledger.report_damage(ledger.events.len() - 1, reason);
        }
        if !self.route.former_ids.is_empty()
            && let [_, other, ..] = self.list_ledger_files().as_slice()
        {
            ledger.report_damage(0, format!("`{other}` holds another part of its history"));
        }
        ledger.events.iter_mut().for_each(|event| self.update_ids(event));
        let unrepaired = ledger
            .events
            .iter()
            .enumerate()
            .rev()
            .take_while(|(_, event)| !matches!(event.body, EventBody::Repair { .. }));
        if let Some((index, part)) = unrepaired
            .filter_map(|(index, event)| Some((index, find_missing_part(self, event)?)))
            .last()
        {
            ledger.report_damage(index, format!("this receipt has no {part}"));
        }
        ledger
    }
}

/// Returns the subject whose history `ledger` holds.
pub(crate) fn find_owner(rules: &RuleSet, ledger: &Ledger) -> Option<Subject> {
    rules.parse_recorded_subject(&ledger.events.last()?.subject)
}

/// Returns what `event` lacks, if it is a receipt that no kind of phase could have produced for this one.
pub(crate) fn find_missing_part(context: &SubjectContext, event: &Event) -> Option<&'static str> {
    let (receipt, phase) = (event.receipt()?, context.route.find_recorded_phase(&event.phase)?);
    let Receipt { via, reads, outputs, writes, recipe, option, .. } = receipt;
    let rules = &context.route.phases[phase];
    match (&rules.job, via) {
        (_, Via::Engine) if recipe.is_none() => Some("`recipe`"),
        (_, Via::Proxy) if option.is_none() => Some("`option`"),
        _ if option.is_some() => recipe.is_none().then_some("`recipe`"),
        // A receipt with these fields may predate a change of the phase's kind, and is then only stale.
        _ if !outputs.is_empty() => None,
        (Job::Decision(_), Via::Worker | Via::Adoption) => Some("`option`"),
        (Job::Action(_), _) if has_tracked_output(context, phase) => Some("`outputs`"),
        (Job::Action(_) | Job::Command { .. }, _) => recipe.is_none().then_some("`recipe`"),
        _ => ((reads.is_empty() || !writes.is_empty())
            && recipe.is_none()
            && has_tracked_output(context, phase))
        .then_some("`outputs`"),
    }
}

fn has_tracked_output(context: &SubjectContext, phase: PhaseId) -> bool {
    context.route.phases[phase].writes.iter().any(|&output| !is_untracked(context, output))
}

/// Returns whether a sync tool left a conflict copy beside the subject's ledger.
pub(crate) fn has_ledger_copy(context: &SubjectContext) -> bool {
    let (path, view) = (context.ledger_path(), &*context.deriver.view);
    let stem = path.rsplit('/').next().unwrap_or_default().trim_end_matches(ledger::EXTENSION);
    let children = view.list(parent(&path)).0.into_iter().flatten();
    let mut candidates = children.filter(|child| {
        child.name.strip_prefix(stem).is_some_and(|rest| {
            rest != ledger::EXTENSION && !rest.starts_with(char::is_alphanumeric)
        })
    });
    candidates.any(|child| {
        find_owner(context.deriver.rules, &Ledger::read(view, &join(parent(&path), &child.name)))
            .as_ref()
            == Some(&context.subject)
    })
}
