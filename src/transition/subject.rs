//! Transitions of a whole subject: start, plan, rename and retire.

use std::collections::BTreeMap;

use super::change::{ChangeBuilder, require_valid_ledger};
use super::{Authorized, Change, ProjectIntent};
use crate::derive::{Deriver, SubjectContext, check_subject_name, render_template};
use crate::diagnostic::{Error, IoContext, Result, code};
use crate::ledger::{EventBody, Ledger};
use crate::rules::Subjects;
use crate::vfs::{GlobSet, ProjectPath, View};

pub(crate) fn create_subject<'t>(
    context: &SubjectContext,
    authorized: &Authorized<'t, ProjectIntent>,
) -> Result<Change<'t>> {
    let (route, id) = (context.route, context.id());
    let (Subjects::Each { globs, .. }, Some(path)) =
        (&route.subjects, context.deriver.get_subject_path(&context.subject))
    else {
        return Err(Error::usage(
            format!("`{id}` cannot be a subject of its route"),
            "choose a name that fits the route's `each`",
        ));
    };
    if context.deriver.has_subject(&context.subject) {
        return Err(Error::refused(
            code::NOT_ALLOWED,
            format!("`{id}` already exists"),
            "choose another name",
        ));
    }
    require_valid_name(context)?;
    let mut builder = ChangeBuilder::new(context.deriver, authorized);
    let defining = route.artifacts.position(|artifact| *artifact.pattern() == globs.pattern);
    for index in route.start.iter().flat_map(|start| start.create.clone()).chain(defining) {
        for member in context.get_files(index)?.members.iter().filter(|member| !member.exists()) {
            builder.write_file(
                member.path.clone(),
                Some(render_template(context, index)?.unwrap_or_default().into_bytes().into()),
            );
        }
    }
    if !builder.preview().has_subject(&context.subject) {
        // Git keeps no empty directory.
        let file = if globs.pattern.matches_directories {
            ProjectPath::new_unchecked(format!("{path}/.gitkeep"))
        } else {
            path
        };
        builder.write_file(file, Some(Default::default()));
    }
    builder.regenerate_projections(&context.subject)?;
    builder.finish()
}

fn require_valid_name(context: &SubjectContext) -> Result<()> {
    check_subject_name(context.route, &context.subject.name)
        .map_or(Ok(()), |finding| Err(Error::Refused(vec![finding])))
}

/// Unless `needs_history`, the subject may have no ledger.
fn require_missing(context: &SubjectContext, needs_history: bool) -> Result<()> {
    require_valid_ledger(context)?;
    let id = context.id();
    if context.deriver.has_subject(&context.subject) {
        return Err(Error::refused(
            code::NOT_ALLOWED,
            format!("`{id}` still exists"),
            "move or remove its files first",
        ));
    }
    if needs_history && context.history().events.is_empty() {
        return Err(Error::usage(
            format!("`{id}` has no history"),
            "`gatefold status` names the subjects that are missing",
        ));
    }
    Ok(())
}

pub(crate) fn record_retirement<'t>(
    context: &SubjectContext,
    authorized: &Authorized<'t, ProjectIntent>,
    reason: &str,
) -> Result<Change<'t>> {
    // A subject that was done by its files alone has no ledger. The reason shows that its name is no typo.
    require_missing(context, reason.is_empty())?;
    let mut builder = ChangeBuilder::new(context.deriver, authorized);
    builder.append_event(
        &context.subject,
        None,
        EventBody::Retire { reason: reason.into(), to: None },
    )?;
    Ok(builder.into_change())
}

/// Retires a ledger of a route that the rules no longer have, or one removed `phase` of a subject.
pub(crate) fn retire_orphaned<'t>(
    deriver: &Deriver,
    authorized: &Authorized<'t, ProjectIntent>,
    (path, ledger): (ProjectPath, Ledger),
    phase: &str,
    reason: &str,
) -> Result<Change<'t>> {
    let subject = ledger.events.last().map_or(String::new(), |event| event.subject.clone());
    let body = EventBody::Retire { reason: reason.into(), to: None };
    let mut builder = ChangeBuilder::new(deriver, authorized);
    builder
        .write_ledger(path, ledger.append(&subject, phase, &authorized.attribution, body, false)?);
    Ok(builder.into_change())
}

/// `plan` is an [`EventBody::Plan`] that was compiled for this subject.
pub(crate) fn record_plan<'t>(
    context: &SubjectContext,
    authorized: &Authorized<'t, ProjectIntent>,
    plan: EventBody,
) -> Result<Change<'t>> {
    let mut builder = ChangeBuilder::new(context.deriver, authorized);
    builder.append_event(&context.subject, None, plan)?;
    builder.finish()
}

/// Transfers `old`'s history to `new`, and moves the files that still have the old name.
pub(crate) fn record_rename<'t>(
    old: &SubjectContext,
    new: &SubjectContext,
    authorized: &Authorized<'t, ProjectIntent>,
) -> Result<Change<'t>> {
    require_missing(old, true)?;
    require_valid_name(new)?;
    require_valid_ledger(new)?;
    new.deriver.require_subject(&new.subject)?;
    if !new.ledger().get_owned_events().is_empty() {
        return Err(Error::refused(
            code::NOT_ALLOWED,
            format!("`{}` has a history of its own", new.id()),
            "choose another name",
        ));
    }
    let paths = list_moved_paths(old, new)?;
    let mut builder = ChangeBuilder::new(old.deriver, authorized);
    for (from, to) in &paths {
        if let Some(bytes) =
            old.view.try_read(from).with_io_context("move", from)?.filter(|_| !old.view.exists(to))
        {
            builder.write_file(to.clone(), Some(bytes));
            builder.write_file(from.clone(), None);
        }
    }
    // The old ledger stays, so that ledgers only ever grow.
    builder.append_event(
        &old.subject,
        None,
        EventBody::Retire { reason: String::new(), to: Some(new.id()) },
    )?;
    builder.write_ledger(
        new.ledger_path(),
        old.ledger().clone().append(
            &new.id(),
            "",
            &authorized.attribution,
            EventBody::Rename { from: old.id(), paths },
            false,
        )?,
    );
    builder.regenerate_projections(&new.subject)?;
    Ok(builder.into_change())
}

/// Maps each file of `old`, and each that it ever wrote, to its path under the name of `new`.
pub(crate) fn list_moved_paths(
    old: &SubjectContext,
    new: &SubjectContext,
) -> Result<BTreeMap<ProjectPath, ProjectPath>> {
    let written: Vec<_> = old
        .ledger()
        .get_owned_events()
        .iter()
        .flat_map(|event| event.writes())
        .map(|write| write.path.clone())
        .collect();
    let mut paths = BTreeMap::new();
    for index in
        old.route.artifacts.indices().filter(|&index| old.route.artifacts[index].is_per_subject)
    {
        let (Some(from), Some(to)) = (old.bind_globs(index), new.bind_globs(index)) else {
            continue;
        };
        for path in from.list_paths(&old.view)?.into_iter().chain(written.iter().cloned()) {
            paths.extend(map_path(&from, &to, &path).map(|moved| (path, moved)));
        }
    }
    Ok(paths)
}

/// Maps `path`, which matches the glob `from`, to the corresponding path of the glob `to`.
pub(crate) fn map_path(from: &GlobSet, to: &GlobSet, path: &ProjectPath) -> Option<ProjectPath> {
    let variables = from.pattern.capture(path, from.respects_gitignore)?;
    let moved = to.pattern.bind(&variables).as_path().or_else(|| {
        let below = path.strip_prefix(&from.pattern.literal_prefix())?;
        Some(ProjectPath::new(&(to.pattern.literal_prefix() + below)))
    });
    moved?.ok().filter(|moved| to.is_match(moved) && moved != path)
}

/// Regenerates the subject's projections.
pub(crate) fn refresh_projections<'t>(
    context: &SubjectContext,
    authorized: &Authorized<'t, ProjectIntent>,
) -> Result<Change<'t>> {
    let mut builder = ChangeBuilder::new(context.deriver, authorized);
    builder.regenerate_projections(&context.subject)?;
    Ok(builder.into_change())
}
