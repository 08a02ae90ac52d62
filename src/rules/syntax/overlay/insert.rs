//! Inserting an overlay's phases among a route's own.

use super::{OverlayApplier, SettingChange};
use crate::rules::Spanned;
use crate::rules::syntax::expand::Expander;
use crate::rules::syntax::raw::{self, SpannedString};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Before,
    After,
}

impl OverlayApplier<'_> {
    /// False if a group could not be read.
    pub(super) fn insert_phases(
        &mut self,
        side: Side,
        anchor: &SpannedString,
        entries: Vec<Spanned<raw::Phase>>,
    ) -> bool {
        let count_mechanisms =
            |route: &raw::Route| route.layer.len() + route.projection.len() + route.merge.len();
        let (before, declared) = (count_mechanisms(self.route), self.route.settings.len());
        let mut expander = Expander::new(self.library, self.diagnostics);
        let mut phases = expander.expand_phases(self.route, entries, 0);
        let readable = expander.is_complete;
        if count_mechanisms(self.route) > before {
            self.applied.mechanism_anchors.push(anchor.clone());
        }
        let is_taken =
            |new: &mut Spanned<raw::Phase>| self.route.phase.iter().any(|item| item.id == new.id);
        for id in phases.extract_if(.., is_taken).filter_map(|taken| taken.value.id) {
            let message = format!("the route already has the phase `{}`", id.value);
            self.diagnostics.push(id.span.create_diagnostic(message, "choose another id"));
        }
        for (key, value) in self.route.settings.iter().skip(declared) {
            let change = SettingChange { key: key.clone(), from: None, to: value.clone() };
            self.applied.settings.push(change);
        }
        let Some(index) = self.find_phase(anchor).filter(|_| !phases.is_empty()) else {
            return readable;
        };
        self.applied.phases.extend(phases.iter().map(|phase| phase.id().to_owned()));
        splice_phases(&mut self.route.phase, index, side, phases);
        readable
    }
}

/// Inserts `new` so that every phase keeps its predecessors, and none can bypass the new phases.
fn splice_phases(
    phases: &mut Vec<Spanned<raw::Phase>>,
    anchor: usize,
    side: Side,
    mut new: Vec<Spanned<raw::Phase>>,
) {
    let mut previous = None;
    for phase in phases.iter_mut() {
        phase.value.after.get_or_insert_with(|| previous.iter().cloned().collect());
        previous = phase.id.clone();
    }
    let (anchor_id, last) = (phases[anchor].id.clone(), new.last().and_then(|new| new.id.clone()));
    let (position, predecessors) = match side {
        Side::Before => (anchor, phases[anchor].after.clone().unwrap_or_default()),
        Side::After => (anchor + 1, anchor_id.iter().cloned().collect()),
    };
    for (index, phase) in phases.iter_mut().enumerate() {
        let after = phase.value.after.get_or_insert_default();
        let follows_new = match side {
            Side::Before => index == anchor,
            Side::After => anchor_id.as_ref().is_some_and(|id| after.contains(id)),
        };
        after.splice(0..0, last.clone().filter(|_| follows_new));
    }
    if let Some(first) = new.first_mut() {
        first.value.after.get_or_insert_default().extend(predecessors);
    }
    phases.splice(position..position, new);
}
