//! Looks for a past in which the engine would have accepted an event.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::Job;
use super::attempt::Attempt;
use super::content::ContentFinder;
use super::formal::list_adopted_writes;
use super::report::report_failure;
use super::support::Support;
use crate::derive::Deriver;
use crate::diagnostic::Finding;
use crate::ledger::{Via, list_ancestors};
use crate::parallel::lock_mutex;
use crate::verify::Audit;
use crate::verify::ledgers::EventId;
use crate::vfs::{Digest, View};

/// How many of the branch's commits are tried as the backdrop.
const MAX_BACKDROP_COMMITS: usize = 8;

pub(super) enum Outcome {
    /// It needs content that the replay of this event computes.
    Needs(EventId),
    Finished(Replay),
}

#[derive(Default)]
pub(super) struct Replay {
    pub findings: Vec<Finding>,
    /// The new events that it relied on, each with the end of the ledger that it saw.
    pub support: Vec<(Support, usize)>,
    /// The new events that wrote content which it read.
    pub producers: Vec<EventId>,
    /// The new events of its own and the earlier phases that were in force.
    pub used: Vec<EventId>,
}

/// One way to reconstruct the past.
#[derive(Clone, Copy, Default)]
pub(super) struct Strategy {
    /// Read the old content of formal outputs, and search the history for what is not at hand.
    pub is_thorough: bool,
    /// Use only the events that this one knew of, not those that finished its ancestors later.
    pub is_causal: bool,
    /// Take editable outputs and context as later work saw them.
    pub is_lenient: bool,
    /// `before` gates see what another event of the branch left, not the base's file.
    pub follows_branch: bool,
    /// The boxes that no receipt binds were still open.
    pub clears_checkboxes: bool,
}

pub(super) struct Replayer<'a> {
    pub audit: &'a Audit<'a>,
    pub finder: ContentFinder<'a>,
    /// The first new event that wrote each content, and whether that was to a formal file.
    pub writers: HashMap<Digest, (EventId, bool)>,
    /// The new formal writes that an adoption replaced, by their event and path.
    adopted: HashSet<(EventId, &'a str)>,
    finished: Mutex<HashSet<EventId>>,
}

impl<'a> Replayer<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        let (mut ids, mut writers) = (audit.events.ids.clone(), HashMap::new());
        ids.sort_by_key(|&id| &audit.events.get(id).at);
        for id in ids {
            let event = audit.events.get(id);
            let written = event
                .writes()
                .iter()
                .filter_map(|write| Some((write.after?, write.follows.is_some())));
            let adopted = event
                .receipt()
                .filter(|receipt| receipt.via == Via::Adoption)
                .into_iter()
                .flat_map(|receipt| &receipt.outputs);
            for (hash, is_formal) in
                written.chain(adopted.filter_map(|binding| Some((binding.sha256?, false))))
            {
                let known = writers.entry(hash).or_insert((id, is_formal));
                if is_formal && !known.1 {
                    *known = (id, true);
                }
            }
        }
        Self {
            audit,
            finder: ContentFinder::new(audit),
            writers,
            adopted: list_adopted_writes(audit),
            finished: Mutex::default(),
        }
    }

    pub(super) fn is_adopted(&self, id: EventId, path: &str) -> bool {
        self.adopted.contains(&(id, path))
    }

    pub(super) fn has_adopted_write(&self, id: EventId) -> bool {
        self.audit.events.get(id).writes().iter().any(|write| self.is_adopted(id, &write.path))
    }

    pub(super) fn mark_finished(&self, id: EventId) {
        lock_mutex(&self.finished).insert(id);
    }

    /// Returns the event whose replay is yet to compute the content `hash`.
    pub(super) fn find_pending_writer(&self, job: Job, hash: Digest) -> Option<EventId> {
        let &(id, is_formal) = self.writers.get(&hash)?;
        (is_formal && id != job.id && !lock_mutex(&self.finished).contains(&id)).then_some(id)
    }

    pub(super) fn replay(&self, job: Job, may_wait: bool) -> Outcome {
        let (audit, event) = (self.audit, self.audit.events.get(job.id));
        let events = &audit.events.ledgers[job.id.ledger].ledger.events;

        let Some(subject) = audit.deriver.rules.parse_recorded_subject(&event.subject) else {
            return Outcome::Finished(Replay::default());
        };
        let try_strategy = |backdrop: &Deriver, strategy| {
            Attempt { replayer: self, job, subject: &subject, strategy, may_wait }.run(backdrop)
        };

        let artifacts = &audit.deriver.rules.routes[subject.route].artifacts;
        let has_unbound_boxes = artifacts.iter().any(|artifact| artifact.ignores_checkboxes);
        let mut result = try_strategy(audit.deriver, Strategy::default());
        if has_unbound_boxes {
            result = result.or_else(|_| {
                try_strategy(
                    audit.deriver,
                    Strategy { clears_checkboxes: true, ..Strategy::default() },
                )
            });
        }
        // An adoption is of ticked work. For any other event, a failure with open boxes names the cause.
        let is_adoption = event.receipt().is_some_and(|receipt| receipt.via == Via::Adoption);
        let thorough = Strategy {
            is_thorough: true,
            clears_checkboxes: has_unbound_boxes && !is_adoption,
            ..Strategy::default()
        };
        result = result.or_else(|_| try_strategy(audit.deriver, thorough));
        let has_concurrent_events =
            result.is_err() && list_ancestors(events, job.id.index).len() < job.id.index;
        // Another branch's events are not the cause, so the failure without them is the one to report.
        if has_concurrent_events {
            result = try_strategy(audit.deriver, Strategy { is_causal: true, ..thorough });
        }
        let failure = match result {
            Ok(replay) => return Outcome::Finished(replay),
            Err(failure) => failure,
        };
        if let Some(writer) = failure
            .missing
            .iter()
            .find_map(|(_, hash)| self.find_pending_writer(job, *hash))
            .filter(|_| may_wait)
        {
            return Outcome::Needs(writer);
        }
        let context = audit.deriver.create_context(&subject);
        let has_before_gate = context
            .route
            .find_phase(&event.phase)
            .is_some_and(|phase| context.has_before_gate(phase));
        let has_later_events = job.end > job.id.index + 1 || has_concurrent_events;
        let strategies = (0..16).map(|bits| Strategy {
            is_lenient: bits & 1 != 0,
            is_causal: bits & 2 != 0,
            follows_branch: bits & 4 != 0,
            clears_checkboxes: bits & 8 != 0,
            ..thorough
        });
        let strategies: Vec<_> = strategies
            .filter(|strategy| {
                (has_before_gate || !strategy.follows_branch)
                    && (has_later_events || !strategy.is_causal)
                    && (has_unbound_boxes || !strategy.clears_checkboxes)
            })
            .collect();
        let try_backdrop = |backdrop: &Deriver| {
            strategies.iter().find_map(|&strategy| try_strategy(backdrop, strategy).ok())
        };
        let replay = try_backdrop(audit.deriver).or_else(|| {
            self.list_backdrops(&context.ledger_path())
                .find_map(|view| try_backdrop(&Deriver::new(audit.deriver.rules, view, None)))
        });
        Outcome::Finished(replay.unwrap_or_else(|| Replay {
            findings: report_failure(audit, job.id, failure),
            ..Replay::default()
        }))
    }

    /// Returns the commits that changed `ledger_path` and their parents, then the base.
    fn list_backdrops(&self, ledger_path: &str) -> impl Iterator<Item = Arc<dyn View>> {
        let branch = self.audit.branch;
        let commits = branch
            .objects
            .git
            .list_commits(&["HEAD", &format!("^{}", branch.base.commit)], ledger_path)
            .into_iter()
            .flatten();
        let commits =
            commits.take(MAX_BACKDROP_COMMITS).flat_map(|commit| [format!("{commit}^"), commit]);
        commits
            .chain([branch.base.since.clone()])
            .filter_map(|commit| Some(Arc::new(branch.objects.open_tree(&commit).ok()?) as _))
    }
}
