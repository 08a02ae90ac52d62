//! The changes that could weaken a lock. They apply once all the locks of their tier are known.

use super::{ArtifactMove, OverlayApplier};
use crate::diagnostic::{Severity, Span};
use crate::rules::Spanned;
use crate::rules::syntax::raw::{self, SpannedString, Table};

impl OverlayApplier<'_> {
    pub(super) fn relax_route(&mut self, overlay: raw::Overlay) {
        for (phase, severities) in self.resolve_phase_keys(overlay.set_severity) {
            severities
                .into_iter()
                .for_each(|(code, severity)| self.set_severity(phase, &code, severity));
        }
        overlay.remove_phase.iter().for_each(|id| self.remove_phase(id));
        self.move_artifacts(overlay.move_artifact);
    }

    fn set_severity(&mut self, phase: usize, code: &SpannedString, severity: Severity) {
        let is_warning = severity == Severity::Warning;
        if self.find_gate(phase, code, is_warning).is_none() {
            return;
        }
        let phase = &mut self.route.phase[phase].value;
        if is_warning && phase.gate.iter().any(|gate| gate.code == *code && gate.back_to.is_some())
        {
            let message =
                format!("the gate `{}` has `back_to`, so it cannot be a warning", code.value);
            let fix = format!("use `[[replace_gate.{}]]` to give it no `back_to`", phase.id());
            return self.report(code, message, fix);
        }
        let gates = phase.gate.iter_mut();
        gates.filter(|gate| gate.code == *code).for_each(|gate| gate.severity = severity);
    }

    /// The phase stays as one that never applies, so that ledgers and rules can still name it.
    fn remove_phase(&mut self, id: &SpannedString) {
        let Some(index) = self.find_phase(id) else { return };
        let phase = &self.route.phase[index];
        let reads_output = |other: &&Spanned<raw::Phase>| {
            let mut inputs = other.reads.iter().chain(&other.hidden);
            other.id == phase.id || inputs.any(|input| phase.writes.contains(input))
        };
        if let Some(lock) = self.route.phase.iter().filter(reads_output).find_map(describe_lock) {
            let message = format!("removing `{}` would weaken {lock}", id.value);
            return self.report(id, message, "leave the phase");
        }
        self.applied.removed_phases.push(phase.id().to_owned());
        let phase = &mut self.route.phase[index].value;
        phase.when = Some(Spanned { value: "false".into(), span: id.span.clone() });
        self.applied
            .removed_checks
            .extend(phase.gate.drain(..).filter_map(|gate| gate.check.or(gate.script)));
    }

    fn move_artifacts(&mut self, paths: Table<SpannedString>) {
        for (name, path) in paths {
            let Some(index) = self.find_artifact(&name) else { continue };
            let artifact = &self.route.artifacts[index];
            // At another path, an input would no longer be what the locked rule was meant to see.
            let is_written = self.route.phase.iter().any(|phase| phase.writes.contains(&name));
            let is_bypassed = |phase: &&Spanned<raw::Phase>| {
                let lists = [
                    &phase.reads,
                    &phase.writes,
                    &phase.context,
                    &phase.hidden,
                    &phase.hidden_context,
                ];
                (artifact.optional || !is_written)
                    && lists.iter().any(|names| names.contains(&name))
            };
            match self.route.phase.iter().filter(is_bypassed).find_map(describe_lock) {
                Some(lock) => {
                    let message = format!("moving `{}` would weaken {lock}", name.value);
                    self.report(&name, message, "leave the artifact where it is");
                }
                None => {
                    let from = self.route.artifacts[index].path.replace(path).map(|old| old.value);
                    self.applied.moves.push(ArtifactMove { name, from });
                }
            }
        }
    }
}

/// Names `phase` and the location of its first lock. Returns `None` if it has no lock.
fn describe_lock(phase: &Spanned<raw::Phase>) -> Option<String> {
    let span: &Span = if phase.locked {
        &phase.span
    } else {
        &phase.gate.iter().find(|gate| gate.locked)?.code.span
    };
    Some(format!("`{}`, which has a lock at {span}", phase.id()))
}
