//! The checks of a new event that need no content: its signature, its author, and the events that
//! the engine always writes with it.

use std::collections::{BTreeMap, HashSet};

use super::Audit;
use super::ledgers::EventId;
use crate::derive::{Subject, SubjectContext};
use crate::diagnostic::{Error, Finding, Result, code, format_command};
use crate::engine::LogEntry;
use crate::engine::command::decide::find_proxy;
use crate::ledger::{Event, EventBody, LedgerRepair, Receipt, Via};
use crate::rules::{PhaseId, TaskId};
use crate::signing::SIGNERS_FILE;
use crate::transition::{
    check_approver, check_worker_eligible, list_reopened_phases, map_path, overlay_files,
};
use crate::{parallel, plan};

pub(super) struct InvalidEvent {
    pub finding: Finding,
    /// Its phase was reopened since, so it matters only to a formal file that was made before that.
    pub is_void: bool,
}

pub(super) fn find_invalid_events(audit: &Audit) -> Result<BTreeMap<EventId, InvalidEvent>> {
    let by_ledger: Vec<_> = audit.events.ids.chunk_by(|a, b| a.ledger == b.ledger).collect();
    let check_ledger = |ids: &&[EventId]| -> Result<Vec<_>> {
        let changed = &audit.events.ledgers[ids[0].ledger];
        let context = changed.subject.as_ref().map(|subject| audit.deriver.create_context(subject));
        let mut invalid = Vec::new();
        for &id in *ids {
            let checker = EventChecker {
                audit,
                id,
                event: audit.events.get(id),
                events: &changed.ledger.events,
            };
            // The derivation reports a damaged ledger.
            let context = context.as_ref().filter(|_| changed.ledger.damage.is_none());
            let cause =
                checker.check_signature(context)?.or_else(|| checker.check_origin(context?));
            invalid.extend(cause.map(|cause| (id, checker.report(cause))));
        }
        Ok(invalid)
    };
    Ok(parallel::map(&by_ledger, 4, check_ledger)
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

/// A finding's code, and the predicate of its message.
type Cause = (String, String);

struct EventChecker<'a> {
    audit: &'a Audit<'a>,
    id: EventId,
    event: &'a Event,
    events: &'a [Event],
}

fn to_cause(error: Error) -> Option<Cause> {
    error
        .into_findings()
        .into_iter()
        .next()
        .map(|finding| (finding.code, format!("is not allowed: {}", finding.message)))
}

impl EventChecker<'_> {
    fn report(&self, (code, predicate): Cause) -> InvalidEvent {
        let (LogEntry { id, kind, by, .. }, changed) =
            (LogEntry::new(self.event), &self.audit.events.ledgers[self.id.ledger]);
        let can_reopen = !self.event.phase.is_empty()
            && !matches!(
                self.event.body,
                EventBody::Withdraw { .. } | EventBody::Retire { .. } | EventBody::Accept { .. }
            );
        let is_reopened =
            self.events[self.id.index + 1..].iter().any(|later| later.reopens(&self.event.phase));
        let task = changed.subject.as_ref().map_or(id.clone(), |subject| {
            format!(
                "{}/{}",
                self.audit.deriver.rules.routes[subject.route].format_subject_id(&subject.name),
                self.event.phase
            )
        });
        let fix = match &self.event.body {
            EventBody::Plan { .. } => {
                format!("record another plan with `{} FILE`", format_command(&["plan", &id]))
            }
            _ if can_reopen => format!(
                "a person runs `{}`, and the task is done again",
                format_command(&["reopen", &task])
            ),
            _ => format!(
                "delete line {} of `{}` and those after it; then repeat that work",
                changed.ledger.get_line_number(self.id.index),
                changed.path
            ),
        };
        let finding =
            Finding::new(&code, format!("the `{kind}` event of `{id}` by {by} {predicate}"), fix);
        InvalidEvent {
            finding: self.audit.events.locate(self.id, finding),
            is_void: can_reopen && is_reopened,
        }
    }

    fn check_signature(&self, context: Option<&SubjectContext>) -> Result<Option<Cause>> {
        let Some(signers) = &self.audit.branch.signers else { return Ok(None) };
        let phase = context.and_then(|context| {
            Some(&context.route.phases[context.route.find_phase(&self.event.phase)?])
        });
        let is_answer = self.event.receipt().is_some_and(|receipt| receipt.option.is_some());
        let event =
            self.audit.events.ledgers[self.id.ledger].ledger.get_stored_event(self.id.index);
        let message = event.to_signed_bytes()?;
        let predicate = match &event.signature {
            None if !event
                .is_personal(is_answer || phase.is_some_and(|phase| phase.is_personal())) =>
            {
                return Ok(None);
            }
            None => "has no signature".into(),
            Some(signature) if signers.is_valid(&event.by, &message, signature)? => {
                let Some(other) = signers.find_other_approver(&event, signature)? else {
                    return Ok(None);
                };
                format!("is signed by a key that `{SIGNERS_FILE}` also lists for {other}")
            }
            Some(_) => format!(
                "is not signed by a key that `{SIGNERS_FILE}` of `{}` lists for them",
                self.audit.branch.base.name
            ),
        };
        Ok(Some((code::SIGNATURE_INVALID.into(), predicate)))
    }

    /// Returns why the engine would not have written the event.
    fn check_origin(&self, context: &SubjectContext) -> Option<Cause> {
        let (phase, rules) = (context.route.find_phase(&self.event.phase), context.deriver.rules);
        let require = |holds: bool, predicate: &str| {
            (!holds).then(|| (code::EVENT_INVALID.into(), predicate.into()))
        };
        match &self.event.body {
            EventBody::Receipt(receipt) => self.check_receipt(context, phase?, receipt),
            EventBody::Skip { .. } => {
                to_cause(check_approver(context, phase?, &self.event.by).err()?)
            }
            EventBody::SendBack(send_back) => {
                let is_sender = |event: &Event| match &event.body {
                    EventBody::Receipt(receipt) => {
                        receipt.failed.iter().any(|failure| failure.code == send_back.code)
                    }
                    body => matches!(body, EventBody::Retry { .. } | EventBody::Waive { .. }),
                };
                require(
                    self.has_companion(
                        rules.parse_recorded_task(&send_back.from)?.subject,
                        is_sender,
                    ),
                    "has no review or decision that caused it",
                )
            }
            EventBody::Withdraw { from, .. } => {
                let sender = rules.parse_recorded_task(from)?;
                let is_cause = |event: &Event| {
                    matches!(event.body, EventBody::Reopen { .. } | EventBody::Waive { .. })
                        && event.phase == sender.get_phase(rules).id
                };
                // An action's send-back may lapse. Its gate is evaluated again in any case.
                let is_action = sender.get_phase(rules).kind() == crate::rules::TaskKind::Action;
                require(
                    is_action || self.has_companion(sender.subject.clone(), is_cause),
                    "has no reopening or waiver that caused it",
                )
            }
            EventBody::Retire { to: Some(to), .. } => {
                let is_rename = |event: &Event| matches!(event.body, EventBody::Rename { .. });
                require(
                    self.has_companion(rules.parse_recorded_subject(to)?, is_rename),
                    "names a subject that does not continue this history",
                )
            }
            EventBody::Rename { from, .. } => require(
                self.is_valid_rename(context, from),
                "does not continue the whole history of the old subject",
            ),
            EventBody::Repair { .. } => self.check_repair(context),
            EventBody::Plan { .. } => self.check_plan(context),
            _ => None,
        }
    }

    /// Whether the ledger of `subject` has a new event of the same transaction that `is_match` accepts.
    fn has_companion(&self, subject: Subject, is_match: impl Fn(&Event) -> bool) -> bool {
        let context = self.audit.deriver.create_context(&subject);
        context.ledger().events.iter().any(|other| {
            (&other.by, &other.at) == (&self.event.by, &self.event.at)
                && self.audit.events.find(other.hash).is_some()
                && is_match(other)
        })
    }

    fn check_receipt(
        &self,
        context: &SubjectContext,
        phase: PhaseId,
        receipt: &Receipt,
    ) -> Option<Cause> {
        let history = context.history();
        let invalid = |predicate: String| Some((code::EVENT_INVALID.into(), predicate));
        let is_withheld = receipt.failed.iter().any(|failure| failure.exhausted);
        for failure in receipt.failed.iter().filter(|_| !is_withheld) {
            let is_send_back = |event: &Event| matches!(&event.body, EventBody::SendBack(send_back) if send_back.code == failure.code);
            if context
                .deriver
                .rules
                .parse_recorded_task(&failure.task)
                .is_some_and(|target| !self.has_companion(target.subject, is_send_back))
            {
                return invalid(format!(
                    "rejects `{}`, whose ledger does not record that",
                    failure.task
                ));
            }
        }
        // An answer that was replaced can never count again. Any other may, once the files match it.
        let may_count =
            history.get_receipt(phase).is_some_and(|entry| entry.event.hash == self.event.hash)
                || (receipt.quorum.is_some()
                    && history
                        .list_votes(phase, usize::MAX)
                        .any(|(index, ..)| history.events[index].hash == self.event.hash));
        if !may_count {
            return None;
        }
        if receipt.via == Via::Proxy {
            let task = TaskId { subject: context.subject.clone(), phase };
            let proxy = find_proxy(context.deriver.rules, &task);
            // Which option is recommended depends on the content, so the replay checks that.
            let is_policy = proxy.is_some_and(|proxy| {
                proxy.recommended || proxy.select_option(&[]) == receipt.option.as_deref()
            });
            return (!is_policy)
                .then(|| invalid("is not an answer of the base's proxy policy".into()))?;
        }
        if context.route.list_independent_phases(phase).next().is_none() {
            return to_cause(check_approver(context, phase, &self.event.by).err()?);
        }
        // Who did the earlier phases after this event does not matter to it.
        let earlier = self.select_events(context, &Vec::from_iter(0..self.id.index))?;
        let deriver = context.deriver.with_view(earlier);
        let result = check_worker_eligible(
            &deriver.create_context(&context.subject),
            phase,
            &self.event.by,
            false,
        );
        to_cause(result.err()?).filter(|(code, _)| code != code::WRITER_SESSION_MISSING)
    }

    fn select_events(
        &self,
        context: &SubjectContext,
        indexes: &[usize],
    ) -> Option<std::sync::Arc<dyn crate::vfs::View>> {
        let bytes = context.ledger().select_events(indexes, &context.id()).ok()?;
        Some(overlay_files(&context.deriver.view, [(context.ledger_path(), Some(bytes.into()))]))
    }

    fn is_valid_rename(&self, context: &SubjectContext, from: &str) -> bool {
        let (deriver, stored) = (context.deriver, context.ledger().get_stored_event(self.id.index));
        let subjects = [from, &stored.subject].map(|id| deriver.rules.parse_recorded_subject(id));
        let ([Some(old), Some(new)], EventBody::Rename { paths, .. }) = (subjects, &stored.body)
        else {
            return false;
        };
        let [old, new] = [&old, &new].map(|subject| deriver.create_context(subject));
        let inherited: HashSet<_> = self.events.iter().map(|event| event.hash).collect();
        let retirement = old.ledger().events.iter().rposition(|event| matches!(&event.body, EventBody::Retire { to: Some(to), .. } if *to == stored.subject));
        let is_inherited = |event: &Event| {
            inherited.contains(&event.hash) || matches!(event.body, EventBody::Repair { .. })
        };
        let is_mapped = |(source, target)| {
            context.route.artifacts.indices().any(|artifact| {
                old.bind_globs(artifact)
                    .zip(new.bind_globs(artifact))
                    .is_some_and(|(from, to)| map_path(&from, &to, source).as_ref() == Some(target))
            })
        };
        retirement.is_some_and(|end| old.ledger().events[..end].iter().all(is_inherited))
            && paths.iter().all(is_mapped)
    }

    /// A repair must reopen all that the engine's own would.
    fn check_repair(&self, context: &SubjectContext) -> Option<Cause> {
        let lines = context.ledger().get_text_before(self.id.index);
        let subject = context.deriver.rules.parse_recorded_subject(&self.event.subject)?;
        let expected = list_reopened_phases(
            &context.deriver.create_context(&subject),
            &LedgerRepair::new([lines]),
        );
        let omitted = expected
            .iter()
            .find(|phase| self.events[self.id.index..].iter().all(|later| !later.reopens(phase)))?;
        Some((
            code::EVENT_INVALID.into(),
            format!("does not reopen `{omitted}`, which the joined histories dispute"),
        ))
    }

    /// The derivation enforces a plan's limits, except for its cost.
    fn check_plan(&self, context: &SubjectContext) -> Option<Cause> {
        let is_plan = |event: &Event| matches!(event.body, EventBody::Plan { .. });
        (!self.events[self.id.index + 1..].iter().any(is_plan)
            && context.deriver.has_subject(&context.subject))
        .then_some(())?;
        let is_kept = |&index: &usize| {
            !is_plan(&self.events[index])
                || self.audit.events.find(self.events[index].hash).is_none()
        };
        let deriver = context.deriver.with_view(
            self.select_events(context, &Vec::from_iter((0..self.events.len()).filter(is_kept)))?,
        );
        let costs = plan::compute_cost_and_budget(context).and_then(|cost| {
            Ok((cost, plan::compute_cost_and_budget(&deriver.create_context(&context.subject))?))
        });
        match costs {
            Ok((cost, (present_cost, _))) => {
                to_cause(Error::Refused(vec![plan::check_budget(cost, present_cost)?]))
            }
            Err(error) => to_cause(error),
        }
    }
}
