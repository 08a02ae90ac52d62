//! Joining or fixing a damaged ledger.

use std::collections::BTreeSet;

use super::change::ChangeBuilder;
use super::{Authorized, Change, ProjectIntent};
use crate::derive::{SubjectContext, find_missing_part, report_damage};
use crate::diagnostic::{Error, IoContext, Result};
use crate::ledger::{EventBody, LedgerRepair};
use crate::rules::{Evidence, PhaseId, TaskKind};
use crate::vfs::{Bytes, ProjectPath, View};

/// Joins the subject's ledger with `copies`, which it removes. Also returns the phases that it reopens.
pub(crate) fn repair_ledger<'t>(
    context: &SubjectContext,
    authorized: &Authorized<'t, ProjectIntent>,
    copies: &[ProjectPath],
) -> Result<(Change<'t>, Vec<String>)> {
    if let Some(damage) = context.ledger().damage.as_ref().filter(|damage| damage.is_newer_format) {
        return Err(Error::Refused(vec![report_damage(context, damage)]));
    }
    let path = context.ledger_path();
    let read =
        |path: &ProjectPath| context.view.try_read(path).with_io_context("read", path).transpose();
    let files =
        [&path].into_iter().chain(copies).filter_map(read).collect::<Result<Vec<Bytes>>>()?;
    let repair = LedgerRepair::new(files.iter().map(|bytes| bytes.as_slice()));
    let mut builder = ChangeBuilder::new(context.deriver, authorized);
    copies.iter().for_each(|copy| builder.write_file(copy.clone(), None));
    let reopened = write_repair(&mut builder, context, &repair)?;

    // What another branch recorded under the old name belongs to the renamed subject.
    let new_name = repair.events.iter().rev().find_map(|event| match &event.body {
        EventBody::Retire { to, .. } => {
            Some(context.deriver.rules.parse_recorded_subject(to.as_ref()?))
        }
        _ => None,
    });
    if let Some(renamed) =
        new_name.flatten().filter(|_| !context.deriver.has_subject(&context.subject))
    {
        let renamed = context.deriver.create_context(&renamed);
        let missing = repair.list_lines_missing_from(renamed.ledger());
        if let Some(own) =
            renamed.view.read_bytes(&renamed.ledger_path()).filter(|_| !missing.is_empty())
        {
            write_repair(&mut builder, &renamed, &LedgerRepair::new([own.as_slice(), &missing]))?;
        }
    }
    Ok((builder.into_change(), reopened))
}

fn write_repair(
    builder: &mut ChangeBuilder,
    context: &SubjectContext,
    repair: &LedgerRepair,
) -> Result<Vec<String>> {
    let reopened = list_reopened_phases(context, repair);
    builder.snapshot_files([context.ledger_path()]);
    builder.write_ledger(
        context.ledger_path(),
        repair.finish(&context.id(), &builder.attribution, reopened.clone())?,
    );
    builder.regenerate_projections(&context.subject)?;
    Ok(reopened)
}

/// Returns the ids of the phases that must be done again after `repair`.
pub(crate) fn list_reopened_phases(context: &SubjectContext, repair: &LedgerRepair) -> Vec<String> {
    let route = context.route;
    let disputed = repair.find_disputed_phases(|id| {
        route.find_recorded_phase(id).is_some_and(|phase| route.phases[phase].seal)
    });
    let rules = context.deriver.rules;
    let is_foreign = !repair.events.iter().any(|event| {
        rules.parse_recorded_subject(&event.subject).as_ref() == Some(&context.subject)
    });
    let unrepaired = repair
        .events
        .iter()
        .rev()
        .take_while(|event| !matches!(event.body, EventBody::Repair { .. }));
    let invalid = unrepaired.filter(|event| find_missing_part(context, event).is_some());
    let copied = repair.events.iter().filter(|_| is_foreign);
    let mut reopened: BTreeSet<PhaseId> =
        invalid.chain(copied).filter_map(|event| route.find_recorded_phase(&event.phase)).collect();

    // Under a seal, a phase whose receipt was removed would pass for one that was skipped.
    let lost = route.phases.iter_enumerated().filter(|(_, rules)| {
        rules.evidence == Evidence::Receipt
            && [&rules.id].into_iter().chain(&rules.former_ids).all(|id| repair.may_have_lost(id))
    });
    let mut pending: Vec<PhaseId> = disputed
        .iter()
        .filter_map(|id| route.find_recorded_phase(id))
        .chain(lost.map(|(phase, _)| phase))
        .collect();
    while let Some(phase) = pending.pop() {
        let rules = &route.phases[phase];
        let has_written = repair
            .events
            .iter()
            .filter(|event| route.find_recorded_phase(&event.phase) == Some(phase))
            .any(|event| event.writes().iter().any(|write| write.follows.is_some()));
        if rules.kind() == TaskKind::Action && has_written {
            // Running it again would apply it twice. This lifts its seal all the same.
            pending.extend(&rules.after);
        } else {
            reopened.insert(phase);
        }
    }
    reopened.into_iter().map(|phase| route.phases[phase].id.clone()).collect()
}
