//! Checks a phase's inputs, and records which of them other subjects must write.

use super::PhaseWalk;
use crate::derive::artifact_validation::validate_artifact;
use crate::derive::job::render_question;
use crate::derive::{
    State, SubjectContext, Wait, WaitTarget, evaluate_gates, is_required, render_argv,
};
use crate::diagnostic::{Finding, code};
use crate::rules::{ArtifactId, Job, PhaseId};
use crate::script::EvalError;

/// `phase` must be independent of `other`, whose files may have come without a receipt.
pub(crate) fn check_worker_known(
    context: &SubjectContext,
    phase: PhaseId,
    other: PhaseId,
) -> Option<Finding> {
    let is_required = !context.route.phases[phase].allow_unknown_worker;
    (is_required && context.history().get_receipt(other).is_none()).then(|| {
        let (task, id) = (context.task_id(phase), &context.route.phases[other].id);
        Finding::new(
            code::WRITER_SESSION_MISSING,
            format!("`{task}` must be independent of `{id}`, and no receipt says who did that"),
            format!("whoever did it runs `{}`", context.format_task_command("adopt", other)),
        )
    })
}

impl PhaseWalk<'_, '_> {
    pub(super) fn check_inputs<'i>(
        &mut self,
        inputs: impl Iterator<Item = &'i ArtifactId>,
        bound: bool,
    ) -> Result<bool, EvalError> {
        let (context, mut are_valid) = (self.context, true);
        for &index in inputs {
            let artifact = &context.route.artifacts[index];
            let mut writers =
                artifact.writers.iter().filter(|&&writer| writer < self.phase).peekable();
            let last_writer = writers.clone().next_back().copied();
            let unwritten = writers.peek().is_some()
                && writers.all(|&writer| self.earlier[writer].state == State::Skipped);
            let comes_later = last_writer.is_none()
                && artifact.is_per_subject
                && !bound
                && !artifact.writers.is_empty();
            let required = !unwritten && !comes_later && is_required(context, index)?;
            let format_fix_suffix = || {
                last_writer.map_or(String::new(), |writer| {
                    format!(" again after `{}`", context.format_task_command("reopen", writer))
                })
            };
            let mut findings = if bound || required {
                validate_artifact(context, index, required, &format_fix_suffix)?
            } else {
                Vec::new()
            };
            if artifact.has_other_writers() && (bound || required || artifact.formal) {
                // Whether a missing file is pending or lost depends on its writer, which the
                // `state` module knows.
                let files = context.get_files(index)?;
                findings.retain(|finding| {
                    finding.code != code::ARTIFACT_MISSING
                        || (artifact.part.is_some() && files.digest().is_some())
                });
                let mut wait = |path, missing| {
                    self.waits.push(Wait {
                        phase: self.phase,
                        target: WaitTarget::File {
                            artifact: index,
                            path,
                            is_missing: missing,
                            is_bound: bound,
                        },
                    })
                };
                if artifact.pattern().is_glob() {
                    wait(None, required && files.members.is_empty());
                } else {
                    files.members.iter().for_each(|member| {
                        wait(Some(member.path.to_string()), required && !member.exists())
                    });
                }
            }
            are_valid &= findings.is_empty();
            self.findings.extend(findings);
        }
        Ok(are_valid)
    }

    /// Checks the context, the handoff gates and the question or argv of a legal task.
    pub(super) fn can_start(&mut self) -> Result<bool, EvalError> {
        let (context, rules) = (self.context, self.rules);
        let mut can_start = self.check_inputs(rules.context.iter(), false)?;
        let has_context = can_start;
        for result in
            evaluate_gates(context, self.phase, |gate| gate.handoff && has_context, &[], None)
        {
            can_start &= !result.findings.iter().any(Finding::is_error);
            self.findings.extend(result.findings);
        }
        for &other in &rules.independent_of {
            if self.earlier.get(other).is_some_and(|other| other.state == State::Done) {
                self.findings.extend(check_worker_known(context, self.phase, other));
            }
        }
        for &artifact in
            rules.writes.iter().filter(|&&index| context.route.artifacts[index].is_shared_formal())
        {
            self.waits.push(Wait {
                phase: self.phase,
                target: WaitTarget::File {
                    artifact,
                    path: None,
                    is_missing: false,
                    is_bound: false,
                },
            });
        }
        match &rules.job {
            Job::Decision(decision) if can_start => drop(render_question(context, decision)?),
            Job::Command { argv, .. } if can_start => drop(render_argv(context, argv)?),
            _ => {}
        }
        Ok(can_start)
    }
}
