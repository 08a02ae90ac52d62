//! Commands about a whole subject: `start`, `plan`, `rename`, `retire` and `repair`.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::claim::end_lease;
use crate::derive::{
    Deriver, SubjectContext, derive_orphaned, list_orphaned_phases, list_orphaned_routes,
    list_unretired_ledgers,
};
use crate::engine::query::log::{list_recorded_subjects, parse_valid_subject};
use crate::engine::{Done, Transaction};
use crate::ledger::EventBody;
use crate::rules::{Selector, Subject};
use crate::state::report_case_collision;
use crate::transition::{Change, ProjectIntent, authorize};
use crate::vfs::{ProjectPath, to_nfc};
use crate::{Error, Result, transition};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Repaired {
    pub id: String,
    pub reopened: Vec<String>,
    pub written: Vec<String>,
}

pub(crate) fn start_subject(transaction: &Transaction, route: &str, name: &str) -> Result<Done> {
    let authorized = authorize(transaction, ProjectIntent::Start)?;
    let (rules, now) = (transaction.rules(), jiff::ZonedDateTime::now());
    let route = rules.parse_subject(route)?.route;
    let scope = |variable: &str| match variable {
        "date" => Ok(now.strftime("%Y-%m-%d").to_string().into()),
        "time" => Ok(now.strftime("%H%M").to_string().into()),
        _ => Ok(name.trim().into()),
    };
    let template = rules.routes[route].start.as_ref().and_then(|start| start.name.as_ref());
    let name =
        template.map_or(Ok(name.into()), |template| rules.runtime.render(template, &scope))?;
    let context =
        transaction.deriver.create_context(&Subject { route, name: to_nfc(name.trim()).into() });
    let (name, names) = (&context.subject.name, &transaction.deriver.list_subjects(route).names);
    if let Some(other) =
        names.iter().find(|other| *other != name && other.to_lowercase() == name.to_lowercase())
    {
        return Err(Error::Refused(vec![report_case_collision(name, other)]));
    }
    transaction.commit(&context.id(), &transition::create_subject(&context, &authorized)?)
}

/// `plan` is a [`EventBody::Plan`] that was compiled for the subject called `name`.
pub(crate) fn record_plan(transaction: &Transaction, name: &str, plan: EventBody) -> Result<Done> {
    let authorized = authorize(transaction, ProjectIntent::RecordPlan)?;
    let context = transaction.deriver.create_context(&transaction.rules().parse_subject(name)?);
    transaction.deriver.require_subject(&context.subject)?;
    transaction.commit(&context.id(), &transition::record_plan(&context, &authorized, plan)?)
}

/// `new_name` may include the route.
pub(crate) fn rename_subject(
    transaction: &Transaction,
    old_name: &str,
    new_name: &str,
) -> Result<Done> {
    let (authorized, deriver) =
        (authorize(transaction, ProjectIntent::Rename)?, &transaction.deriver);
    let old = deriver.create_context(&parse_valid_subject(deriver.rules, old_name)?);
    let new = deriver.create_context(&match deriver.rules.parse_subject(new_name) {
        Ok(new) if new.route == old.subject.route && deriver.has_subject(&new) => new,
        _ => Subject { route: old.subject.route, name: to_nfc(new_name).into() },
    });
    let mut change = transition::record_rename(&old, &new, &authorized)?;
    for child in list_recorded_descendants(transaction, &old.subject)? {
        let preview = change.preview(deriver);
        let renamed = Subject {
            route: child.route,
            name: child.name.replacen(&old.subject.name, &new.subject.name, 1),
        };
        if preview.has_subject(&renamed) {
            change.merge(transition::record_rename(
                &preview.create_context(&child),
                &preview.create_context(&renamed),
                &authorized,
            )?);
        }
    }
    end_subject_leases(transaction, &old, transaction.commit(&new.id(), &change)?)
}

/// Returns the children of `subject` that have a history, then theirs.
fn list_recorded_descendants(transaction: &Transaction, subject: &Subject) -> Result<Vec<Subject>> {
    let (deriver, mut routes, mut found) = (
        &transaction.deriver,
        transaction.rules().routes[subject.route].children.clone(),
        Vec::new(),
    );
    let prefix = format!("{}/", subject.name);
    while let Some(route) = routes.pop() {
        let recorded =
            list_recorded_subjects(deriver, Some(&Subject { route, name: String::new() }))?
                .into_iter();
        found.extend(recorded.filter(|child| {
            child.name.starts_with(&prefix)
                && !deriver.create_context(child).history().events.is_empty()
        }));
        routes.extend(&deriver.rules.routes[route].children);
    }
    Ok(found)
}

pub(crate) fn retire_subject(transaction: &Transaction, name: &str, reason: &str) -> Result<Done> {
    if let Some(done) = retire_orphans(transaction, name, reason)? {
        return Ok(done);
    }
    let authorized = authorize(transaction, ProjectIntent::Retire)?;
    let context =
        transaction.deriver.create_context(&parse_valid_subject(transaction.rules(), name)?);
    let mut change = transition::record_retirement(&context, &authorized, reason)?;
    for child in list_recorded_descendants(transaction, &context.subject)? {
        change.merge(transition::record_retirement(
            &transaction.deriver.create_context(&child),
            &authorized,
            reason,
        )?);
    }
    end_subject_leases(transaction, &context, transaction.commit(&context.id(), &change)?)
}

/// Sets aside the open work of a subject that no longer exists, and reports it in `done`.
fn end_subject_leases(
    transaction: &Transaction,
    context: &SubjectContext,
    mut done: Done,
) -> Result<Done> {
    let is_own = |task: &str| {
        let subject = transaction.rules().parse_task(task).ok().map(|task| task.subject);
        std::iter::successors(subject, |subject| transaction.deriver.find_parent(subject))
            .any(|subject| subject == context.subject)
    };
    for lease in transaction
        .list_leases()?
        .iter()
        .filter(|lease| context.owns_task(&lease.task) || is_own(&lease.task))
    {
        done.findings.extend(end_lease(transaction, lease, true)?.to_findings());
    }
    Ok(done)
}

pub(crate) fn repair_ledgers(
    transaction: &Transaction,
    only: Option<&str>,
) -> Result<Vec<Repaired>> {
    let (authorized, deriver) =
        (authorize(transaction, ProjectIntent::Repair)?, &transaction.deriver);
    let only = only.map(|name| deriver.rules.parse_subject(name)).transpose()?;
    // Reports a damaged lease, which this command does not repair.
    transaction.list_leases()?;
    let mut copies = list_ledger_copies(deriver)?;
    let copy_paths: HashSet<_> = copies.values().flatten().cloned().collect();
    let mut subjects = IndexSet::<_>::from_iter(list_recorded_subjects(deriver, only.as_ref())?);
    subjects.extend(copies.keys().filter(|_| only.is_none()).cloned());
    let mut repaired = Vec::new();
    for subject in subjects {
        let context = deriver.create_context(&subject);
        let mut copies = copies.swap_remove(&subject).unwrap_or_default();
        copies.extend(context.list_ledger_files().into_iter().skip(1));
        let (change, reopened) = if copy_paths.contains(&context.ledger_path()) {
            continue;
        } else if context.ledger().damage.is_some() || !copies.is_empty() {
            transition::repair_ledger(&context, &authorized, &copies)?
        } else if only.as_ref() == Some(&subject) {
            (transition::refresh_projections(&context, &authorized)?, Vec::new())
        } else {
            continue;
        };
        if change.writes().next().is_some() {
            let Done { id, written, .. } = transaction.commit(&context.id(), &change)?;
            repaired.push(Repaired { id, reopened, written });
        }
    }
    Ok(repaired)
}

/// Returns the ledger files that a sync tool made, by the subject whose history they hold.
fn list_ledger_copies(deriver: &Deriver) -> Result<IndexMap<Subject, Vec<ProjectPath>>> {
    let mut copies = IndexMap::<_, Vec<_>>::new();
    for subject in list_recorded_subjects(deriver, None)?
        .iter()
        .filter(|subject| !deriver.has_subject(subject))
    {
        let context = deriver.create_context(subject);
        if let Some(owner) = derive_orphaned(&context).summary.copy_of {
            copies
                .entry(Subject { route: subject.route, name: owner })
                .or_default()
                .push(context.ledger_path());
        }
    }
    Ok(copies)
}

/// Retires what `name` selects, if that is a route or a phase that the rules no longer have.
fn retire_orphans(transaction: &Transaction, name: &str, reason: &str) -> Result<Option<Done>> {
    let (authorized, deriver) =
        (authorize(transaction, ProjectIntent::Retire)?, &transaction.deriver);
    let mut orphans = Vec::new();
    let (route, subject) = name.split_once('/').unwrap_or((name, "*"));
    if list_orphaned_routes(deriver.rules, &*deriver.view).iter().any(|orphaned| orphaned == route)
    {
        let selected = list_unretired_ledgers(&*deriver.view, route)?
            .into_iter()
            .filter(|(name, ..)| subject == "*" || name == subject);
        orphans.extend(selected.map(|(_, path, ledger)| ((path, ledger), "")));
    } else if let Some((subjects, phase)) = name.rsplit_once('/') {
        let selector = Selector::parse(subjects);
        for subject in list_recorded_subjects(deriver, None)? {
            let context = deriver.create_context(&subject);
            let is_selected = selector.matches(context.route, &subject.name, None)
                && selector.is_route_only() == subject.name.is_empty();
            if is_selected
                && context.ledger().damage.is_none()
                && list_orphaned_phases(&context).contains(phase)
            {
                orphans.push(((context.ledger_path(), context.ledger().clone()), phase));
            }
        }
    }
    let mut total = Change::from_files(&authorized, []);
    for (ledger, phase) in orphans {
        total.merge(transition::retire_orphaned(deriver, &authorized, ledger, phase, reason)?);
    }
    let has_orphans = total.writes().next().is_some();
    has_orphans.then(|| transaction.commit(name, &total)).transpose()
}
