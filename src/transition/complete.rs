//! Builds the receipt. Work, actions, commands, decisions and adoptions all complete here.

use std::sync::Arc;

use super::change::{ChangeBuilder, list_skipped_ancestors, require_valid_ledger};
use super::contract::CaseCollisionFinder;
use super::evidence::is_replaced_content_bound;
use super::preflight::{is_last_round, require_progress, run_preflight};
use super::{AuthorizedTask, Change, FileChange, find_output, report_outside_contract};
use crate::derive::{
    Member, SubjectContext, bind_action, bind_outputs, bind_reads, check_merge_leftovers,
    compute_recipe, formal, format_start_command, format_target_id, list_formal_writes,
};
use crate::diagnostic::{Finding, NextAction, code};
use crate::ledger::{Attribution, EventBody, FileWrite, GateFailure, Receipt, Via};
use crate::rules::{ArtifactId, Choice, Gate, Job, PhaseId};
use crate::script::RuleReads;
use crate::vfs::{Content, View};
use crate::{Error, Result};

const PROXY_NAME: &str = "proxy";

/// The result of a task.
#[derive(Clone, Default)]
pub(crate) struct Submission {
    pub files: Vec<FileChange>,
    /// Writes that are already in the project and whose originals are not available.
    pub applied_writes: Vec<FileWrite>,
    pub choice: Option<Choice>,
    pub note: Option<String>,
    /// The path of the agent run's record.
    pub run: Option<String>,
    pub is_from_worktree: bool,
    /// For an action: the files of `rules/` that its script read.
    pub rule_files: RuleReads,
    /// Contract violations found while collecting it, to be reported with the other findings.
    pub violations: Vec<Finding>,
    /// The views that `before` gates must pass on. Empty: the project as it was before the task.
    pub before_views: Vec<Arc<dyn View>>,
    /// How the command of a command phase failed. The phase must have `back_to`.
    pub failure: Option<Finding>,
}

pub(crate) fn complete<'t>(
    task: &AuthorizedTask<'t>,
    submission: Submission,
) -> Result<Change<'t>> {
    let (before, phase) = (task.context, task.phase);
    let (rules, subject) = (&before.route.phases[phase], &before.subject);
    let via = task.intent.get_via().ok_or_else(|| {
        Error::usage(format!("{:?} cannot complete a task", task.intent), "report this as a bug")
    })?;
    require_valid_ledger(before)?;
    let Submission {
        files,
        applied_writes,
        choice,
        note,
        run,
        is_from_worktree,
        rule_files,
        mut violations,
        before_views,
        failure,
    } = submission;
    let mut builder = ChangeBuilder::new(before.deriver, task);
    if via == Via::Proxy {
        builder.attribution.by = PROXY_NAME.into();
    }

    let changed = select_changed_outputs(task, files, &mut violations);
    changed.iter().for_each(|(_, (path, bytes))| builder.write_file(path.clone(), bytes.clone()));
    let preview = builder.preview();
    let writes = record_writes(task, &preview.create_context(subject), &changed, &mut violations);
    for ((output, _), write) in changed.iter().zip(&writes) {
        if let Some(hash) =
            write.before.filter(|_| is_replaced_content_bound(before, phase, *output))
        {
            builder.retain_version(&before.view, &write.path, hash)?;
        }
        if let Some(hash) = write.after.filter(|_| before.route.has_change_set(phase)) {
            builder.retain_version(&*preview.view, &write.path, hash)?;
        }
    }
    let mut receipt = Receipt {
        via,
        writes: [applied_writes, writes].concat(),
        option: choice.as_ref().map(|choice| choice.id.clone()),
        note,
        skipped: if rules.seal { list_skipped_ancestors(before, phase) } else { Vec::new() },
        run,
        worktree: is_from_worktree,
        ..Receipt::default()
    };

    let preview = builder.propose(subject, phase, receipt.writes.clone());
    let after = preview.create_context(subject);
    let retry_command = &match (via, &before.route.phases[phase].job) {
        (Via::Adoption, _) => before.format_task_command("adopt", phase),
        (_, Job::Work) => {
            NextAction::Complete { task: &before.task_id(phase), worker: &task.attribution.by }
                .to_string()
        }
        _ => format_start_command(before, phase),
    };
    let (failed, commands) = match &choice {
        // A rejection does not have to pass the gates.
        Some(choice @ Choice { back_to: Some(target), .. }) => (
            vec![create_answer_failure(
                before,
                phase,
                &builder.attribution,
                choice,
                target,
                receipt.note.as_deref(),
            )],
            Vec::new(),
        ),
        None if let Some(finding) = failure => {
            (create_command_failures(before, phase, &finding), Vec::new())
        }
        // Gates may read the answer that they check.
        Some(_) => {
            let answer = Receipt {
                reads: bind_reads(&after, phase)?,
                recipe: compute_recipe(&after, phase)?,
                ..receipt.clone()
            };
            let mut answered = builder.clone();
            answered.attribution.signer = None;
            answered.append_event(subject, Some(phase), EventBody::Receipt(answer))?;
            run_preflight(
                before,
                &answered.propose(subject, phase, Vec::new()).create_context(subject),
                phase,
                retry_command,
                violations,
                &[],
            )?
        }
        None => run_preflight(before, &after, phase, retry_command, violations, &before_views)?,
    };
    if !failed.iter().any(|failure| failure.exhausted) {
        builder.send_back(&after, phase, &failed)?;
    }

    let rejects_other_subject = failed.iter().any(|failure| !before.owns_task(&failure.task));
    receipt = Receipt {
        reads: bind_reads(&after, phase)?,
        context: bind_outputs(before, &rules.context)?,
        outputs: bind_outputs(&after, &after.list_task_outputs(phase))?,
        included: after.list_completed_inclusions(phase)?,
        recipe: compute_recipe(&after, phase)?,
        script: match &rules.job {
            Job::Action(script) => Some(bind_action(&after, phase, script, rule_files)?),
            _ => None,
        },
        quorum: rules.get_quorum().cloned(),
        commands,
        failed,
        ..receipt
    };
    builder.retain_sealed_changes(&after, phase)?;
    builder.add_manifests(&after, &mut receipt.reads)?;
    builder.add_manifests(before, &mut receipt.context)?;
    builder.add_manifests(&after, &mut receipt.outputs)?;
    builder.append_event(subject, Some(phase), EventBody::Receipt(receipt))?;
    require_progress(&builder.preview().create_context(subject), phase, rejects_other_subject)?;
    // `amend` needs the earlier version of a file, which no task wrote if a person edited it.
    let editable =
        rules.reads.iter().copied().filter(|&input| before.route.artifacts[input].editable);
    for artifact in list_approved_artifacts(before, phase, via).into_iter().chain(editable) {
        builder.snapshot_files(
            after.get_files(artifact)?.list_existing().map(|member| member.path.clone()),
        );
    }
    builder.finish()
}

/// Puts the changed outputs among `files` into `builder`, and returns their writes. It checks nothing.
pub(super) fn stage_files(
    task: &AuthorizedTask,
    builder: &mut ChangeBuilder,
    files: Vec<FileChange>,
) -> Vec<FileWrite> {
    let changed = select_changed_outputs(task, files, &mut Vec::new());
    changed.iter().for_each(|(_, (path, bytes))| builder.write_file(path.clone(), bytes.clone()));
    record_writes(
        task,
        &builder.preview().create_context(&task.context.subject),
        &changed,
        &mut Vec::new(),
    )
}

/// Returns the `files` that differ from the project, each with the output that it belongs to.
fn select_changed_outputs(
    task: &AuthorizedTask,
    files: Vec<FileChange>,
    violations: &mut Vec<Finding>,
) -> Vec<(ArtifactId, FileChange)> {
    let mut changed = Vec::new();
    // A reopened action answers for its formal files anew, even where their content stays.
    let is_redone = task.context.history().find_reopening(task.phase).is_some();
    for (path, bytes) in files {
        let hash = bytes.as_ref().map(|bytes| Content::new(&path, bytes).digest);
        match find_output(task.context, task.phase, &path) {
            None => violations.push(report_outside_contract(
                task.context,
                task.phase,
                &task.attribution.by,
                &path,
                "is not an output of this task",
            )),
            Some(output)
                if hash != task.context.view.hash_entry(&path)
                    || (is_redone && task.context.route.artifacts[output].formal) =>
            {
                changed.push((output, (path, bytes)))
            }
            Some(_) => {}
        }
    }
    changed
}

fn record_writes(
    task: &AuthorizedTask,
    after: &SubjectContext,
    changed: &[(ArtifactId, FileChange)],
    violations: &mut Vec<Finding>,
) -> Vec<FileWrite> {
    let (before, phase) = (task.context, task.phase);
    let (own_links, mut collisions, mut writes) =
        (list_formal_writes(before, false), CaseCollisionFinder::new(&after.view), Vec::new());
    for (output, (path, bytes)) in changed {
        let artifact = &before.route.artifacts[*output];
        let [old, new] = [&before.view, &after.view]
            .map(|view| Member::read(view, artifact, path.clone(), Vec::new()));
        let mut write = FileWrite::new(path.clone(), old.hash, new.hash);
        if artifact.globs.respects_gitignore && check_merge_leftovers(&old, false).is_none() {
            violations.extend(check_merge_leftovers(&new, false));
        }
        if artifact.formal {
            let tips = task.state.list_last_writes(path, &own_links);
            // A list can come to name a file that no earlier check covered.
            if tips.is_empty() {
                violations.extend(formal::check_formal_file(path, &[], write.before, &|| {
                    before.task_id(phase)
                }));
            }
            write.follows = Some(formal::list_followed_events(&tips));
        }
        if bytes.is_some() && artifact.is_collection {
            let report = |problem: String| {
                report_outside_contract(before, phase, &task.attribution.by, path, &problem)
            };
            let prefix = before
                .bind_globs(*output)
                .map_or(String::new(), |glob| glob.pattern.literal_prefix());
            if artifact.list.is_some()
                && after.get_files(*output).is_ok_and(|files| files.find_member(path).is_none())
            {
                violations.push(report(format!(
                    "is not among the listed members of `{}`",
                    artifact.name
                )));
            } else if let Some(other) =
                collisions.find_collision(path, &prefix).filter(|_| write.before.is_none())
            {
                let collision = report(format!("differs from `{other}` only in letter case"));
                violations.push(Finding {
                    fix: "give it another name".into(),
                    unattended_fix: None,
                    ..collision
                });
            }
        }
        writes.push(write);
    }
    writes
}

/// Returns the artifacts that a person approved without the engine having written them.
fn list_approved_artifacts(context: &SubjectContext, phase: PhaseId, via: Via) -> Vec<ArtifactId> {
    let rules = &context.route.phases[phase];
    match rules.job {
        Job::Decision(_) => rules.reads.clone(),
        _ if via == Via::Adoption => rules
            .writes
            .iter()
            .copied()
            .filter(|&output| !context.route.artifacts[output].editable)
            .collect(),
        _ => Vec::new(),
    }
}

fn create_command_failures(
    context: &SubjectContext,
    phase: PhaseId,
    finding: &Finding,
) -> Vec<GateFailure> {
    let to_failure = |gate: &Gate| {
        let target = gate.back_to.as_ref()?;
        context.observe_gate(phase, gate, std::slice::from_ref(finding));
        Some(GateFailure {
            code: gate.code.clone(),
            task: format_target_id(context, target, None),
            findings: vec![Finding {
                fix: format!("revise the work of `{target}` so that the command passes"),
                ..finding.clone()
            }],
            exhausted: is_last_round(context, phase, gate),
        })
    };
    Vec::from_iter(context.route.phases[phase].find_own_gate().and_then(to_failure))
}

fn create_answer_failure(
    context: &SubjectContext,
    phase: PhaseId,
    attribution: &Attribution,
    choice: &Choice,
    target: &str,
    note: Option<&str>,
) -> GateFailure {
    let cause = note.map_or(String::new(), |note| format!(": {note}"));
    let message = format!(
        "{} chose `{}` at `{}`{cause}",
        attribution.by, choice.id, context.route.phases[phase].id
    );
    let finding = Finding::new(code::SENT_BACK, message, format!("revise the work of `{target}`"));
    GateFailure {
        code: code::SENT_BACK.into(),
        task: format_target_id(context, target, None),
        findings: vec![finding],
        exhausted: false,
    }
}
