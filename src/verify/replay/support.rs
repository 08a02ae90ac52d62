//! The events that a finished phase rests on.

use super::Scope;
use super::attempt::Attempt;
use super::search::Replay;
use crate::derive::{State, SubjectContext, find_broken_seals, is_reopening};
use crate::ledger::{Event, EventBody};
use crate::rules::{PhaseId, TaskId};
use crate::verify::ledgers::EventId;
use crate::verify::{Audit, ordering};

pub(super) type Support = (EventId, Scope);

/// Returns the new events that make `phase` finished in `context`.
pub(super) fn list_support(
    audit: &Audit,
    context: &SubjectContext,
    phase: PhaseId,
) -> Vec<Support> {
    let (history, id) = (context.history(), &context.route.phases[phase].id);

    let broken =
        if context.route.has_seal_exceptions() { find_broken_seals(context) } else { Vec::new() };
    let seal = history
        .find_active_seal(phase)
        .and(history.find_last_seal(phase))
        .filter(|_| !broken.contains(&phase))
        .map(|(index, _)| {
            let seal = &history.events[index];
            let is_lifted = context.route.find_phase(&seal.phase).is_some_and(|sealing| {
                history.find_active_seal(sealing).is_none() || broken.contains(&sealing)
            });
            (seal, if is_lifted { Scope::SealedPhase(phase) } else { Scope::Whole })
        });
    let entry = crate::derive::select_receipt(context, phase)
        .filter(|_| context.state(phase).state != State::Skipped);
    let is_amendment = |event: &&Event| matches!(&event.body, EventBody::Amend(amendment) if amendment.receipts.contains_key(id));
    let receipt = entry.map(|entry| {
        (
            history.events[entry.index..].iter().rfind(is_amendment).unwrap_or(entry.event),
            Scope::Whole,
        )
    });
    seal.into_iter()
        .chain(receipt)
        .filter_map(|(event, scope)| Some((audit.events.find(event.hash)?, scope)))
        .collect()
}

impl Attempt<'_> {
    pub(super) fn collect_support(
        &self,
        before: &SubjectContext,
        event: &Event,
        phase: Option<PhaseId>,
        replay: &mut Replay,
    ) {
        let (audit, route, history) = (self.replayer.audit, before.route, before.history());
        let relied_on: Vec<PhaseId> = match (&event.body, self.job.get_sealed_phase().or(phase)) {
            (EventBody::Accept { .. }, _) => Vec::new(),
            (EventBody::Receipt(_), Some(phase)) if self.job.get_sealed_phase().is_none() => {
                route.phases[phase].ancestors.clone()
            }
            (_, Some(phase)) => {
                route.phases.indices().filter(|&other| route.is_at_or_after(phase, other)).collect()
            }
            (_, None) => route
                .phases
                .indices()
                .filter(|&other| before.state(other).state == State::Done)
                .collect(),
        };
        let end = if self.strategy.is_causal || phase.is_none() {
            self.job.id.index + 1
        } else {
            self.job.end
        };
        let support = relied_on.iter().flat_map(|&other| list_support(audit, before, other));
        replay.support.extend(support.map(|support| (support, end)));
        let phase = phase.filter(|_| self.job.get_sealed_phase().is_none());
        let in_force = relied_on.iter().chain(&phase).flat_map(|&other| {
            history.list_events(other).take_while(|(_, event)| !is_reopening(event))
        });
        replay.used.extend(
            in_force
                .filter_map(|(_, event)| audit.events.find(event.hash))
                .chain(self.job.get_whole_event()),
        );

        let is_lasting = |phase: &PhaseId| {
            route.phases[*phase].seal || event.writes().iter().any(|write| write.follows.is_some())
        };
        if let Some((phase, subject)) =
            phase.filter(is_lasting).zip(audit.events.ledgers[self.job.id.ledger].subject.clone())
            && event.receipt().is_some()
        {
            let waits = before
                .derived()
                .summary
                .waits
                .iter()
                .map(|wait| crate::derive::Wait { phase, ..wait.clone() });
            replay.findings.extend(ordering::check_prerequisites(
                audit,
                &TaskId { subject, phase },
                &Vec::from_iter(waits),
            ));
        }
    }
}
