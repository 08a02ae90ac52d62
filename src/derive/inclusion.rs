//! A task that also does the work of later phases, by `includes`.

use super::artifact_validation::is_applicable;
use super::{ReceiptEntry, SubjectContext, is_required};
use crate::diagnostic::{Finding, code};
use crate::rules::{ArtifactId, PhaseId, TaskKind, Who};
use crate::script::EvalError;

impl SubjectContext<'_> {
    /// A condition that errs includes nothing, so each phase keeps its own task.
    fn list_included_phases(&self, phase: PhaseId) -> impl Iterator<Item = PhaseId> {
        let rules = &self.route.phases[phase];
        let applies = rules
            .includes_when
            .as_ref()
            .is_none_or(|when| self.eval_condition(when).unwrap_or(false));
        // An overlay may have given it a condition that only its own task can meet.
        let is_plain_work = move |&included: &PhaseId| {
            let other = &self.route.phases[included];
            other.kind() == TaskKind::Work
                && other.who == Who::Anyone
                && other.ancestors.contains(&phase)
                && !(other.in_place
                    || other.seal
                    || other.is_review()
                    || self.has_before_gate(included))
        };
        rules.includes.iter().copied().filter(move |_| applies).filter(is_plain_work)
    }

    /// Returns the artifacts that the phase's task writes for this subject.
    pub(crate) fn list_task_outputs(&self, phase: PhaseId) -> Vec<ArtifactId> {
        let rules = &self.route.phases[phase];
        let included = Vec::from_iter(
            self.list_included_phases(phase)
                .flat_map(|included| &self.route.phases[included].writes),
        );
        rules
            .writes
            .iter()
            .copied()
            .filter(|output| {
                !rules.included_outputs.contains(output)
                    || (included.contains(&output) && is_applicable(self, *output).unwrap_or(false))
            })
            .collect()
    }

    /// Returns the ids of the included phases whose outputs are all there.
    pub(crate) fn list_completed_inclusions(
        &self,
        phase: PhaseId,
    ) -> Result<Vec<String>, EvalError> {
        let mut ids = Vec::new();
        for included in
            self.list_included_phases(phase).map(|included| &self.route.phases[included])
        {
            let (mut has_any, mut has_all) = (false, true);
            for &output in &included.writes {
                let exists = self.get_files(output)?.digest().is_some();
                has_any |= exists;
                has_all &= exists || !is_required(self, output)?;
            }
            ids.extend((has_any && has_all).then(|| included.id.clone()));
        }
        Ok(ids)
    }
}

/// An inclusion binds none of the phase's inputs, so it ends when the work before the phase moves.
pub(super) fn check_inclusion(
    context: &SubjectContext,
    phase: PhaseId,
    entry: ReceiptEntry,
) -> Option<Finding> {
    let (phases, history) = (&context.route.phases, context.history());
    let has_moved = |&&ancestor: &&PhaseId| match phases[ancestor].kind() {
        TaskKind::Work => {
            history.get_receipt(ancestor).is_some_and(|later| later.index > entry.index)
        }
        // An action or a decision between the two is due once anyway.
        _ => history.list_send_backs(ancestor).any(|(index, _)| index > entry.index),
    };
    let moved = phases[phase].ancestors.iter().find(has_moved)?;
    let message = format!(
        "`{}` was done again after `{}` was done as part of `{}`",
        phases[*moved].id, phases[phase].id, entry.event.phase
    );
    let fix = format!("do it again with `{}`", super::format_start_command(context, phase));
    Some(Finding::new(code::CANDIDATE_MISMATCH, message, fix))
}
