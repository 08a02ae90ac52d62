//! Checks that the formal files which an event read or replaced are versions that some write left.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::attempt::Attempt;
use super::pinning::list_edits;
use super::search::Replay;
use super::world::Pins;
use crate::derive::{FormalWrite, SubjectContext, formal, list_output_members};
use crate::diagnostic::{Error, Result, code};
use crate::ledger::{Event, FileWrite};
use crate::rules::PhaseId;
use crate::transition::find_approval;
use crate::verify::Audit;
use crate::verify::ledgers::EventId;
use crate::vfs::{ProjectPath, View};

impl Attempt<'_> {
    /// Returns the writes that the event's formal writes follow. An action must start from their content.
    pub(super) fn check_formal_writes(
        &self,
        before: &SubjectContext,
        event: &Event,
        phase: Option<PhaseId>,
        replay: &mut Replay,
    ) -> Result<HashMap<ProjectPath, Vec<FormalWrite>>> {
        let (audit, mut last_writes) = (self.replayer.audit, HashMap::new());
        let is_adoption = event.is_adoption();
        for (write, follows) in
            event.writes().iter().filter_map(|write| Some((write, write.follows.as_ref()?)))
        {
            let mut tips: Vec<FormalWrite> = Vec::new();
            for &hash in follows {
                let find_result = |event: &Event| {
                    event
                        .writes()
                        .iter()
                        .find(|other| other.path == write.path)
                        .map(|other| other.after)
                };
                let new_id = audit.events.find(hash);
                let own = before.ledger().events.iter().find(|own| own.hash == hash);
                let result = own
                    .or(new_id.map(|id| audit.events.get(id)))
                    .and_then(find_result)
                    .or_else(|| {
                        let writes =
                            self.replayer.finder.get_formal_writes().by_event.get(&hash)?;
                        writes.iter().find(|(path, _)| *path == write.path).map(|(_, after)| *after)
                    });
                let after = result.ok_or_else(|| {
                    Error::refused(
                        code::FORMAL_FILE_CHANGED,
                        format!("its write of `{}` follows a write that no ledger has", write.path),
                        "",
                    )
                })?;
                let is_relied_on = match is_adoption {
                    true => {
                        after == write.after
                            && phase.is_some_and(|phase| find_approval(before, phase).is_some())
                    }
                    false => {
                        self.strategy.is_thorough && self.reads_own_output(before, phase, write)
                    }
                };
                replay.producers.extend(
                    new_id.filter(|&id| is_relied_on && !self.replayer.is_adopted(id, &write.path)),
                );
                if tips.iter().all(|tip| tip.after != after) {
                    tips.push(FormalWrite {
                        is_adoption: false,
                        path: write.path.clone(),
                        phase: PhaseId::new(0),
                        events: vec![hash],
                        follows: Vec::new(),
                        after,
                    });
                }
            }
            let problem = formal::check_formal_file(
                &write.path,
                &Vec::from_iter(&tips),
                write.before,
                &String::new,
            );
            if let Some(finding) = problem.filter(|_| !is_adoption) {
                return Err(Error::Refused(vec![finding]));
            }
            last_writes.insert(write.path.clone(), tips);
        }
        Ok(last_writes)
    }

    /// Whether the phase's result changes if the content that `write` replaces is withheld.
    fn reads_own_output(
        &self,
        before: &SubjectContext,
        phase: Option<PhaseId>,
        write: &FileWrite,
    ) -> bool {
        let Some(crate::rules::Job::Action(script)) =
            phase.map(|phase| &before.route.phases[phase].job)
        else {
            return true;
        };
        let mut view = crate::vfs::Overlay::new(before.deriver.view.clone());
        write.before.into_iter().for_each(|hash| view.set_unavailable(&write.path, hash));
        let deriver = before.deriver.with_view(Arc::new(view));
        crate::transition::run_action(&deriver.create_context(self.subject), script).0.is_err()
    }

    /// Each formal file that the event read must be a version that some write left.
    pub(super) fn check_formal_inputs(
        &self,
        before: &SubjectContext,
        pins: &Pins,
        event: &Event,
        phase: Option<PhaseId>,
        replay: &mut Replay,
    ) -> Result<()> {
        let (audit, route) = (self.replayer.audit, before.route);
        let reads = phase
            .filter(|_| event.receipt().is_some())
            .into_iter()
            .flat_map(|phase| &route.phases[phase].reads);
        let written = reads.filter(|&&input| {
            route.artifacts[input].has_other_writers() || !route.artifacts[input].writers.is_empty()
        });
        let inputs = written
            .flat_map(|&input| list_output_members(before, input))
            .map(|member| (&member.path, member.hash));
        let edits = list_edits(event).iter().map(|edit| (&edit.path, edit.after));
        for (path, hash) in inputs.chain(edits).filter(|(path, _)| {
            pins.files.contains_key(*path) && audit.deriver.rules.is_formal(path)
        }) {
            let Some(hash) = hash else { continue };
            if audit.branch.fork_tree.hash_content(path) == Some(hash) {
                continue;
            }
            match self.replayer.writers.get(&hash) {
                Some(&(id, true)) => {
                    replay.producers.extend((!self.replayer.is_adopted(id, path)).then_some(id))
                }
                _ if self.replayer.finder.get_formal_writes().contents.contains(&hash) => {}
                _ => {
                    return Err(Error::refused(
                        code::FORMAL_FILE_CHANGED,
                        format!("it read a version of `{path}` that no action wrote"),
                        "",
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Returns the new formal writes that a later adoption of their file vouches for. Behind `approvers`,
/// one person's adoption vouches for nothing.
pub(super) fn list_adopted_writes<'a>(audit: &'a Audit) -> HashSet<(EventId, &'a str)> {
    let vouches = |id: &&EventId| {
        let (event, subject) = (audit.events.get(**id), &audit.events.ledgers[id.ledger].subject);
        let context = subject
            .as_ref()
            .filter(|_| event.is_adoption())
            .map(|subject| audit.deriver.create_context(subject));
        context.is_some_and(|context| {
            context
                .route
                .find_phase(&event.phase)
                .is_some_and(|phase| find_approval(&context, phase).is_none())
        })
    };
    let mut pending = Vec::from_iter(
        audit.events.ids.iter().filter(vouches).flat_map(|&id| audit.events.get(id).writes()),
    );
    let mut adopted = HashSet::new();
    while let Some(write) = pending.pop() {
        for id in write.follows.iter().flatten().filter_map(|&hash| audit.events.find(hash)) {
            if adopted.insert((id, &*write.path)) {
                pending.extend(
                    audit
                        .events
                        .get(id)
                        .writes()
                        .iter()
                        .filter(|earlier| earlier.path == write.path),
                );
            }
        }
    }
    adopted
}
