//! Replays one event on one reconstruction of the past.

use std::collections::HashSet;
use std::sync::Arc;

use super::Job;
use super::enact::{Past, RecordedRuns, require_finished};
use super::pinning::list_edits;
use super::report::Failure;
use super::search::{Replay, Replayer, Strategy};
use crate::derive::{Deriver, SubjectContext, is_untracked};
use crate::diagnostic::{Error, Result, code};
use crate::ledger::{Event, EventBody, FileWrite, Ledger, Via, list_ancestors};
use crate::rules::{PhaseId, Subject, TaskKind};
use crate::transition::{Actor, list_moved_paths, overlay_files};
use crate::verify::ledgers::EventId;
use crate::vfs::View;

pub(super) struct Attempt<'a> {
    pub replayer: &'a Replayer<'a>,
    pub job: Job,
    /// As it was called at the event.
    pub subject: &'a Subject,
    pub strategy: Strategy,
    pub may_wait: bool,
}

impl Attempt<'_> {
    pub(super) fn get_ledger(&self) -> &Ledger {
        &self.replayer.audit.events.ledgers[self.job.id.ledger].ledger
    }

    pub(super) fn run(&self, backdrop: &Deriver) -> Result<Replay, Failure> {
        let mut failure = Failure::default();
        self.replay_on(backdrop, &mut failure)
            .map_err(|error| Failure { findings: error.into_findings(), ..failure })
    }

    /// Returns the indexes of the events that make up the ledger of that time.
    fn select_events(&self, context: &SubjectContext, phase: Option<PhaseId>) -> Vec<usize> {
        let (events, index) = (&self.get_ledger().events, self.job.id.index);
        let Some(phase) = phase.filter(|_| !self.strategy.is_causal && self.job.end > index + 1)
        else {
            return if self.strategy.is_causal || phase.is_none() {
                list_ancestors(events, index)
            } else {
                (0..index).collect()
            };
        };
        let is_unaffected = |event: &Event| {
            let mut phases = event.list_phases().filter_map(|id| context.route.find_phase(id));
            matches!(event.body, EventBody::Waive { .. })
                || phases.all(|other| !context.route.is_at_or_after(other, phase))
        };
        (0..index)
            .chain((index + 1..self.job.end).filter(|&later| is_unaffected(&events[later])))
            .collect()
    }

    /// Returns the backdrop with the ledger of that time, and the subject's files under its name of that time.
    fn create_base_view(&self, backdrop: &Deriver, indexes: &[usize]) -> Result<Arc<dyn View>> {
        let audit = self.replayer.audit;
        let context = backdrop.create_context(self.subject);
        let ledger = self.get_ledger().select_events(indexes, &context.id())?;
        let mut files = vec![(context.ledger_path(), Some(ledger.into()))];
        if let Some(current) = audit.events.ledgers[self.job.id.ledger]
            .subject
            .as_ref()
            .filter(|current| *current != self.subject)
        {
            let moved = list_moved_paths(&backdrop.create_context(current), &context)?.into_iter();
            files.extend(
                moved.filter_map(|(from, to)| Some((to, Some(backdrop.view.read_bytes(&from)?)))),
            );
        }

        Ok(overlay_files(&backdrop.view, files))
    }

    fn replay_on(&self, backdrop: &Deriver, failure: &mut Failure) -> Result<Replay> {
        let Replayer { audit, finder, .. } = self.replayer;
        let outer = backdrop.create_context(self.subject);
        let event = self.load_event(&outer, self.job.id.index);
        let phase = outer.route.find_phase(&event.phase);
        let indexes = self.select_events(&outer, phase);
        let base = self.create_base_view(backdrop, &indexes)?;
        let mut deriver = backdrop.with_view(base.clone());
        deriver.is_replay = true;
        let context = deriver.create_context(self.subject);
        if !context.route.variables.is_empty()
            && matches!(context.route.subjects, crate::rules::Subjects::Each { .. })
            && deriver.get_subject_path(self.subject).is_none()
            && event.receipt().is_some()
        {
            return Err(Error::refused(
                code::EVENT_INVALID,
                format!("`{}` cannot be a subject of its route", context.id()),
                "",
            ));
        }

        let after_pins = self.pin_files(&context, &event, phase, &indexes);
        let mut before_pins = after_pins.clone();
        self.undo_event(&mut before_pins, &context, &event);
        let may_search = |hash| {
            self.strategy.is_thorough
                && !(self.may_wait && self.replayer.find_pending_writer(self.job, hash).is_some())
        };
        let mut before = before_pins.build_world(&base, finder, &may_search);
        if self.strategy.clears_checkboxes {
            before.clear_checkboxes(&context);
        }
        failure.missing.extend(before.missing);
        let before_view: Arc<dyn View> = Arc::new(before.view);
        let mut written_pins = after_pins.clone();
        // An action's results are computed, so only what a worker or a person supplied is looked for.
        let supplied: HashSet<_> =
            list_supplied_writes(&context, &event).iter().map(|write| &write.path).collect();
        written_pins.retain(|path| supplied.contains(path));
        let after = written_pins.build_world(&before_view, finder, &may_search);
        failure.missing.splice(..0, after.missing);

        let before_deriver = deriver.with_view(before_view);
        let (before, mut replay) = (before_deriver.create_context(self.subject), Replay::default());
        let required = self
            .job
            .get_sealed_phase()
            .or(phase)
            .into_iter()
            .flat_map(|phase| &before.route.phases[phase].ancestors);
        failure.unfinished_phase = required
            .copied()
            .chain(self.job.get_sealed_phase())
            .filter(|&phase| !before.state(phase).state.is_finished())
            .min();
        if self.job.get_sealed_phase().is_some() {
            require_finished(&before, &failure.unfinished_phase)?;
            self.collect_support(&before, &event, phase, &mut replay);
            return Ok(replay);
        }
        let past = Past {
            event: &event,
            before: &before,
            after: &after.view,
            last_writes: Arc::new(self.check_formal_writes(&before, &event, phase, &mut replay)?),
            before_views: phase.map_or(Ok(Vec::new()), |phase| {
                self.list_before_views(&before, &event, phase, &mut replay)
            })?,
            is_lenient: self.strategy.is_lenient,
            actor: Actor::person(&event.by),
            commands: RecordedRuns(
                event
                    .list_command_runs()
                    .chain(self.get_ledger().events.iter().flat_map(Event::list_command_runs))
                    .cloned()
                    .collect(),
            )
            .into(),
        };
        let files = past.enact_event(phase)?;
        self.check_formal_inputs(&before, &before_pins, &event, phase, &mut replay)?;
        for (path, bytes) in files.iter().filter(|(path, _)| audit.deriver.rules.is_formal(path)) {
            bytes.iter().for_each(|bytes| finder.add_computed(path, bytes));
        }
        self.collect_support(&before, &event, phase, &mut replay);
        Ok(replay)
    }

    /// Returns the event with its paths of that time, and today's ids of its route and phases.
    pub(super) fn load_event(&self, context: &SubjectContext, index: usize) -> Event {
        let mut event = self.get_ledger().get_stored_event(index);
        context.update_ids(&mut event);
        event
    }

    /// `before` gates see the base's file, so that no step on the branch can reset them.
    fn list_before_views(
        &self,
        before: &SubjectContext,
        event: &Event,
        phase: PhaseId,
        replay: &mut Replay,
    ) -> Result<Vec<Arc<dyn View>>> {
        let (audit, mut originals) = (self.replayer.audit, Vec::new());
        if !before.has_before_gate(phase)
            || event.receipt().is_none_or(|receipt| receipt.via == Via::Adoption)
        {
            return Ok(Vec::new());
        }
        let outputs = before.route.phases[phase].writes.iter().filter(|&&output| {
            !is_untracked(before, output) && !before.route.artifacts[output].formal
        });
        for globs in outputs.filter_map(|&output| before.bind_globs(output)) {
            for path in globs
                .list_paths(&audit.branch.fork_tree)?
                .into_iter()
                .filter(|path| audit.branch.fork_tree.differs_from(&before.view, path))
            {
                let writer = before
                    .hash_file(&path)
                    .and_then(|hash| self.replayer.writers.get(&hash))
                    .map(|(id, _)| *id);
                let get_key = |id: EventId| (&audit.events.get(id).at, id);
                match writer.filter(|&id| {
                    self.strategy.follows_branch && get_key(id) < get_key(self.job.id)
                }) {
                    Some(id) => replay.producers.push(id),
                    None => {
                        let bytes = audit.branch.fork_tree.try_read(&path).map_err(|cause| {
                            crate::verify::report_unreadable_base(&path, &cause.to_string())
                        })?;
                        originals.push((path, bytes));
                    }
                }
            }
        }
        Ok(if originals.is_empty() {
            Vec::new()
        } else {
            vec![overlay_files(&before.deriver.view, originals)]
        })
    }
}

fn list_supplied_writes<'e>(context: &SubjectContext, event: &'e Event) -> &'e [FileWrite] {
    let is_action = context
        .route
        .find_phase(&event.phase)
        .is_some_and(|phase| context.route.phases[phase].kind() == TaskKind::Action);
    match event.body {
        EventBody::Receipt(_) if !is_action => event.writes(),
        _ => list_edits(event),
    }
}
