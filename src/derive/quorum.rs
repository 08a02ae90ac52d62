//! Counts the answers to a decision that has `approvers`. Each answer is a receipt.

use std::collections::HashSet;

use super::history::is_reopening;
use super::{History, SubjectContext, bind_reads, compute_recipe};
use crate::diagnostic::{Finding, code};
use crate::ledger::{Quorum, Receipt};
use crate::rules::PhaseId;
use crate::script::EvalError;

impl<'a> History<'a> {
    /// Returns each person's latest answer up to the event at `end`. A reopening or a rejection
    /// voids the answers before it.
    pub(crate) fn list_votes(
        self,
        phase: PhaseId,
        end: usize,
    ) -> impl Iterator<Item = (usize, &'a str, &'a Receipt)> {
        let events = self.list_events(phase).skip_while(move |(index, _)| *index > end);
        let current = events.take_while(|(_, event)| {
            !is_reopening(event) && event.receipt().is_none_or(|receipt| receipt.failed.is_empty())
        });
        let mut voters = HashSet::new();
        current
            .filter_map(|(index, event)| Some((index, event.by.as_str(), event.receipt()?)))
            .filter(move |(_, name, _)| voters.insert(*name))
    }

    /// Returns the approvers whose latest answer up to the event at `end` agrees with `answer`.
    fn list_supporters(
        self,
        phase: PhaseId,
        end: usize,
        answer: &Receipt,
        quorum: &Quorum,
    ) -> Vec<&'a str> {
        let agreeing =
            self.list_votes(phase, end).filter(|(.., vote)| vote.has_same_result(answer));
        agreeing
            .map(|(_, name, _)| name)
            .filter(|name| quorum.approvers.iter().any(|approver| approver == name))
            .collect()
    }

    /// Whether the receipt at `index` is an answer that too few approvers had given by then.
    pub(crate) fn is_pending_vote(self, phase: PhaseId, index: usize) -> bool {
        let answer = self.events[index].receipt();
        answer
            .and_then(|answer| answer.quorum.as_ref())
            .is_some_and(|quorum| !self.meets_quorum(phase, index, quorum))
    }

    /// A rejection needs no quorum.
    pub(super) fn meets_quorum(self, phase: PhaseId, index: usize, quorum: &Quorum) -> bool {
        self.events[index].receipt().is_some_and(|answer| {
            !answer.failed.is_empty()
                || self.list_supporters(phase, index, answer, quorum).len() >= quorum.count
        })
    }
}

/// Returns a warning for each option that some approvers chose for the current content.
pub(crate) fn report_pending_votes(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Vec<Finding>, EvalError> {
    let (history, mut findings) = (context.history(), Vec::new());
    let Some(quorum) = context.route.phases[phase].get_quorum() else { return Ok(findings) };
    let current = Receipt {
        reads: bind_reads(context, phase)?,
        recipe: compute_recipe(context, phase)?,
        ..Receipt::default()
    };
    let mut options: Vec<_> = history
        .list_votes(phase, usize::MAX)
        .filter_map(|(.., vote)| vote.option.as_ref())
        .collect();
    options.sort();
    options.dedup();
    for option in options {
        let answer = Receipt { option: Some(option.clone()), ..current.clone() };
        let supporters = history.list_supporters(phase, usize::MAX, &answer, quorum);
        let (agreed, others): (Vec<_>, Vec<_>) =
            quorum.approvers.iter().map(String::as_str).partition(|name| supporters.contains(name));
        if !agreed.is_empty() {
            let message = format!(
                "`{option}` has {} of the {} answers that it needs: {}",
                agreed.len(),
                quorum.count,
                agreed.join(", ")
            );
            let next = if agreed.len() < quorum.count { others } else { agreed };
            let fix = format!("one of these approvers answers: {}", next.join(", "));
            findings.push(Finding::new(code::APPROVAL_PENDING, message, fix).into_warning());
        }
    }
    Ok(findings)
}
