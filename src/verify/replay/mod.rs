//! Replays the new events that the branch's state rests on, through the engine's own write path.
//!
//! Those are the receipts of finished tasks, the seals, and the last write of each formal file; then
//! whatever each of these relied on. An event that was replaced needs no replay, so doing a task
//! again always clears a finding.

mod attempt;
mod content;
mod enact;
mod formal;
mod pinning;
mod report;
mod search;
mod support;
mod world;

use std::collections::{BTreeMap, HashMap, HashSet};

use search::{Outcome, Replayer};
use support::list_support;

use super::Audit;
use super::authority::InvalidEvent;
use super::ledgers::EventId;
use super::rejections::check_concurrent_rejection;
use crate::diagnostic::Finding;
use crate::ledger::{Event, EventBody, FileWrite};
use crate::parallel;
use crate::rules::PhaseId;

/// An event to replay. The ledger up to `end` says what it relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Job {
    id: EventId,
    end: usize,
    scope: Scope,
}

/// How much of an event matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Scope {
    Whole,
    /// It is a seal that was lifted from a later phase on. This phase must have been finished under it.
    SealedPhase(PhaseId),
    /// A person adopted its formal file since. Only the content that it computes is needed.
    Content,
}

impl Job {
    /// A rename or an amendment changes the content, so what follows it says nothing about `id`.
    fn new(audit: &Audit, id: EventId, end: usize) -> Self {
        let events = &audit.events.ledgers[id.ledger].ledger.events;
        let is_boundary = |event: &Event| {
            event.retires_subject()
                || matches!(event.body, EventBody::Rename { .. } | EventBody::Amend(_))
        };
        let end = end.clamp(id.index + 1, events.len());
        Self {
            id,
            end: (id.index + 1..end).find(|&index| is_boundary(&events[index])).unwrap_or(end),
            scope: Scope::Whole,
        }
    }

    /// Returns the event, if the job replays all of it.
    fn get_whole_event(self) -> Option<EventId> {
        (self.scope == Scope::Whole).then_some(self.id)
    }

    fn get_sealed_phase(self) -> Option<PhaseId> {
        match self.scope {
            Scope::SealedPhase(phase) => Some(phase),
            _ => None,
        }
    }
}

/// Returns the errors, and warnings for the reviewer. `invalid` are the events that already failed a check.
pub(super) fn replay_branch(
    audit: &Audit,
    invalid: &BTreeMap<EventId, InvalidEvent>,
) -> Vec<Finding> {
    let mut pending = list_finished_jobs(audit);
    let mut findings = BTreeMap::<_, Vec<Finding>>::new();
    let finished_events: HashSet<_> =
        pending.iter().filter_map(|job| job.get_whole_event()).collect();
    let replayer = Replayer::new(audit);
    for (id, write, is_last) in list_formal_writes(audit) {
        pending.extend((is_last && !finished_events.contains(&id)).then(|| Job::new(audit, id, 0)));
        if !replayer.is_adopted(id, &write.path) {
            findings
                .entry(id)
                .or_default()
                .extend(check_concurrent_rejection(audit, id, write, is_last));
        }
    }
    let mut scheduled: HashSet<Job> = HashSet::new();
    pending.retain(|job| scheduled.insert(*job));
    // The jobs that need the content which another event's replay computes.
    let (mut parked, mut may_park) = (HashMap::<EventId, Vec<Job>>::new(), true);
    let mut started: HashSet<EventId> =
        pending.iter().filter_map(|job| job.get_whole_event()).collect();
    while !pending.is_empty() || !parked.is_empty() {
        if pending.is_empty() {
            (pending, may_park) = (parked.drain().flat_map(|(_, jobs)| jobs).collect(), false);
        }
        let wave = std::mem::take(&mut pending);
        let outcomes = parallel::map(&wave, 4, |&job| replayer.replay(job, may_park));
        let mut finished = Vec::new();
        for (job, outcome) in wave.into_iter().zip(outcomes) {
            let mut next = Vec::new();
            match outcome {
                Outcome::Needs(producer) => {
                    parked.entry(producer).or_default().push(job);
                    let scope = if replayer.has_adopted_write(producer) {
                        Scope::Content
                    } else {
                        Scope::Whole
                    };
                    next.extend(
                        (!started.contains(&producer))
                            .then(|| Job { scope, ..Job::new(audit, producer, 0) }),
                    );
                }
                Outcome::Finished(_) if job.scope == Scope::Content => finished.push(job.id),
                Outcome::Finished(result) => {
                    finished.extend(job.get_whole_event());
                    let void = result
                        .used
                        .iter()
                        .filter_map(|id| invalid.get(id))
                        .filter(|event| event.is_void);
                    let is_reported = invalid.get(&job.id).is_some_and(|event| !event.is_void);
                    let own = result.findings.into_iter().filter(|_| !is_reported);
                    findings.entry(job.id).or_default().extend(own.chain(
                        void.map(|event| report::report_void_event(audit, job.id, &event.finding)),
                    ));
                    next.extend(
                        result
                            .support
                            .into_iter()
                            .map(|((id, scope), end)| Job { scope, ..Job::new(audit, id, end) }),
                    );
                    // One replay of a formal write serves all who read it.
                    next.extend(
                        result
                            .producers
                            .into_iter()
                            .filter(|id| !started.contains(id))
                            .map(|id| Job::new(audit, id, 0)),
                    );
                }
            }
            next.retain(|job| scheduled.insert(*job));
            started.extend(next.iter().filter_map(|job| job.get_whole_event()));
            pending.extend(next);
        }
        for id in finished {
            replayer.mark_finished(id);
            pending.extend(parked.remove(&id).unwrap_or_default());
        }
    }
    // The tasks after a subject's first invalid event fail because of it.
    let mut failed_ledgers = HashSet::new();
    findings
        .into_iter()
        .flat_map(|(id, findings)| {
            let has_error = findings.iter().any(Finding::is_error);
            if has_error && !failed_ledgers.insert(id.ledger) { Vec::new() } else { findings }
        })
        .collect()
}

fn list_finished_jobs(audit: &Audit) -> Vec<Job> {
    let list_jobs = |changed: &super::ledgers::ChangedLedger| {
        let subject = changed.subject.as_ref().filter(|_| changed.ledger.damage.is_none())?;
        let (row, context) =
            (audit.state.find_row(subject)?, audit.deriver.create_context(subject));
        (row < audit.state.count_subjects(subject.route)).then_some(())?;
        // A task that only waits for another subject is done again as soon as that one is.
        let finished = context
            .route
            .phases
            .indices()
            .filter(|&phase| context.state(phase).state.is_finished());
        let support = finished.flat_map(|phase| list_support(audit, &context, phase));
        Some(Vec::from_iter(
            support.map(|(id, scope)| Job { scope, ..Job::new(audit, id, usize::MAX) }),
        ))
    };
    parallel::map(&audit.events.ledgers, 8, list_jobs).into_iter().flatten().flatten().collect()
}

/// Returns the new writes to formal files, each with whether it is the last one to its file.
fn list_formal_writes<'a>(audit: &'a Audit) -> Vec<(EventId, &'a FileWrite, bool)> {
    let is_usable = |id: &&EventId| {
        audit.events.ledgers[id.ledger].subject.is_some()
            && audit.events.ledgers[id.ledger].ledger.damage.is_none()
    };
    let writes = || {
        audit
            .events
            .ids
            .iter()
            .flat_map(|id| audit.events.get(*id).writes().iter().map(move |write| (id, write)))
    };
    let followed: HashSet<_> = writes()
        .flat_map(|(_, write)| write.follows.iter().flatten().map(|hash| (&write.path, hash)))
        .collect();
    let is_last = |id: EventId, write: &FileWrite| {
        !followed.contains(&(&write.path, &audit.events.get(id).hash))
    };
    let formal = writes().filter(|(id, write)| write.follows.is_some() && is_usable(id));
    formal.map(|(&id, write)| (id, write, is_last(id, write))).collect()
}
