//! Finds the phases that make a lock ineffective without changing the locked rule.

use super::locks::LockedRule;
use crate::diagnostic::Finding;
use crate::rules::{ArtifactId, Phase, PhaseId, Route};
use crate::vfs::Glob;

/// A phase's output `written` may name the same file as `guarded`, which a lock protects.
pub(super) struct Overwrite {
    pub written: ArtifactId,
    pub guarded: ArtifactId,
}

impl LockedRule<'_> {
    /// Returns how `writer` overwrites what this rule judged, or the formal files that follow it.
    /// `is_protected` selects the phases whose formal files count.
    pub(super) fn list_overwrites(
        &self,
        route: &Route,
        writer: PhaseId,
        is_protected: impl Fn(&Phase) -> bool,
    ) -> Vec<Overwrite> {
        if writer == self.phase {
            return Vec::new();
        }
        let downstream = route.phases.iter_enumerated().filter(|&(index, phase)| {
            index != writer && route.is_at_or_after(index, self.phase) && is_protected(phase)
        });
        let formal = downstream.flat_map(|(_, phase)| &phase.writes);
        let formal = formal.filter(|&&artifact| route.artifacts[artifact].formal);
        let phase = &route.phases[self.phase];
        let judged = phase.reads.iter().chain(&phase.writes).filter(|_| self.phase < writer);
        let pairs = judged.chain(formal).flat_map(|&guarded| {
            route.phases[writer].writes.iter().map(move |&written| Overwrite { written, guarded })
        });
        pairs.filter(|pair| route.may_share_files(pair.written, pair.guarded)).collect()
    }

    pub(super) fn is_sealed_by(&self, route: &Route, phase: PhaseId) -> bool {
        route.phases[phase].seal && route.is_at_or_after(phase, self.phase)
    }

    fn describe_lock(&self) -> String {
        format!("`{}`, which is locked by {}", self.name, self.span)
    }
}

/// Reports the phase `index` if an overlay inserted it, and it bypasses a lock that binds the overlay.
pub(super) fn check_inserted_phase(
    route: &Route,
    index: PhaseId,
    locked: &[LockedRule],
) -> Option<Finding> {
    let inserted = &route.phases[index];
    let rank = route.get_phase_rank(inserted);
    let is_protected = |phase: &Phase| route.is_bound_by(rank, route.get_phase_rank(phase));
    locked.iter().filter(|rule| route.is_bound_by(rank, rule.rank) && rule.phase != index).find_map(
        |rule| {
            let (action, fix) = match rule.list_overwrites(route, index, is_protected).first() {
                Some(overwrite) => (
                    format!("writes `{}` past", route.artifacts[overwrite.guarded].name),
                    "write to a file of its own",
                ),
                None if rule.is_sealed_by(route, index) => ("would seal".into(), "remove `seal`"),
                None => return None,
            };
            let message = format!("`{}` {action} {}", inserted.id, rule.describe_lock());
            Some(inserted.span.create_diagnostic(message, fix))
        },
    )
}

impl Route {
    /// Reports each `move_artifact` that makes a phase overwrite a file which a lock protects.
    pub(super) fn check_moved_artifacts(&self, locked: &[LockedRule]) -> Vec<Finding> {
        if self.overlays.iter().all(|overlay| overlay.moves.is_empty()) {
            return Vec::new();
        }
        let check_writer = |writer| locked.iter().find_map(|rule| self.check_moves(writer, rule));
        self.phases.indices().filter_map(check_writer).collect()
    }

    fn check_moves(&self, writer: PhaseId, rule: &LockedRule) -> Option<Finding> {
        let list_moves = |artifact: ArtifactId| {
            let overlays = self.overlays.iter().zip(1..);
            overlays
                .filter(|(_, rank)| self.is_bound_by(*rank, rule.rank))
                .flat_map(|(overlay, _)| &overlay.moves)
                .filter(move |change| change.name.value == self.artifacts[artifact].name)
        };
        let get_original_globs = |artifact: ArtifactId| {
            let mut globs = self.artifacts[artifact].globs.clone();
            let path = list_moves(artifact).next().and_then(|change| change.from.as_deref());
            if let Some(Ok(pattern)) = path.map(Glob::parse) {
                globs.pattern = pattern;
            }
            globs
        };
        let overwrites = rule.list_overwrites(self, writer, |_| true);
        overwrites.into_iter().find_map(|Overwrite { written, guarded }| {
            let change = list_moves(written).last().or_else(|| list_moves(guarded).last())?;
            // An overlap that precedes the moves is one that the lock's author accepted.
            if self.may_overlap(&get_original_globs(written), &get_original_globs(guarded)) {
                return None;
            }
            let message = format!(
                "moving `{}` lets `{}` write `{}` past {}",
                change.name.value,
                self.phases[writer].id,
                self.artifacts[guarded].name,
                rule.describe_lock()
            );
            Some(change.name.span.create_diagnostic(message, "give it a path of its own"))
        })
    }
}
