//! What a person's edit of finished work does to one subject: which receipts stay, which phases
//! reopen, and what the actions write.

mod action;
mod adopted;

pub(crate) use adopted::{apply_edit_to_part, read_with_adopted_edit};

use std::collections::BTreeSet;

use super::change::{ChangeBuilder, require_valid_ledger};
use super::{Authorized, Change, FileChange, ProjectIntent, find_output};
use crate::derive::{
    GateOutcome, Member, State, SubjectContext, SubjectState, bind_action, bind_artifact,
    bind_outputs, bind_reads, check_outputs, compute_recipe, evaluate_gates, find_binding, formal,
    list_formal_writes, report_pending_command,
};
use crate::diagnostic::{Error, Finding, Result};
use crate::ledger::{Amendment, Binding, CommandRun, EventBody, FileWrite};
use crate::rules::{ArtifactId, Job, PhaseId, TaskKind};
use crate::vfs::{Content, ProjectPath, View};

pub(crate) struct AmendRequest<'a> {
    /// The subject with the edits undone.
    pub before: &'a SubjectContext<'a>,
    /// Its state there.
    pub state: &'a SubjectState,
    pub edits: &'a [FileChange],
    pub is_minor: bool,
}

struct Amender<'a, 't> {
    request: &'a AmendRequest<'a>,
    builder: ChangeBuilder<'a, 't>,
    amendment: Amendment,
    /// The artifacts that a receipt binds or a gate reads. The amendment records only their edits.
    deciding_artifacts: BTreeSet<ArtifactId>,
    /// The phases that wrote or read a changed file.
    affected: BTreeSet<PhaseId>,
    /// The reopened phases that must pass before a later action may run.
    barriers: BTreeSet<PhaseId>,
}

/// Returns `None` if the edits affect none of the subject's finished phases.
pub(crate) fn amend_subject<'t>(
    authorized: &Authorized<'t, ProjectIntent>,
    request: &AmendRequest,
) -> Result<Option<(Change<'t>, Amendment)>> {
    let before = request.before;
    require_valid_ledger(before)?;
    let mut amender = Amender {
        request,
        builder: ChangeBuilder::new(before.deriver, authorized),
        amendment: Amendment { minor: request.is_minor, ..Amendment::default() },
        deciding_artifacts: list_deciding_artifacts(before),
        affected: BTreeSet::new(),
        barriers: BTreeSet::new(),
    };
    request.edits.iter().try_for_each(|edit| amender.apply_edit(edit))?;
    for phase in before.route.phases.indices().filter(|&phase| request.is_done(phase)) {
        amender.amend_phase(phase)?;
    }
    let Amender { mut builder, amendment, affected, .. } = amender;
    if affected.is_empty() {
        return Ok(None);
    }
    builder.append_event(&before.subject, None, EventBody::Amend(amendment.clone()))?;
    Ok(Some((builder.finish()?, amendment)))
}

fn list_deciding_artifacts(context: &SubjectContext) -> BTreeSet<ArtifactId> {
    let list_for_phase = |rules: &crate::rules::Phase| {
        let checked = rules
            .gates
            .iter()
            .filter(|gate| !gate.handoff)
            .flat_map(|gate| context.list_used_artifacts(&gate.check));
        Vec::from_iter(checked.chain(rules.reads.iter().chain(&rules.writes).copied()))
    };
    context.route.phases.iter().flat_map(list_for_phase).collect()
}

/// Returns the phase's bound inputs, less those that a seal holds against amendments.
pub(crate) fn list_open_inputs(context: &SubjectContext, phase: PhaseId) -> Vec<ArtifactId> {
    let (route, history) = (context.route, context.history());
    let seals = route.phases.indices().filter(|&seal| {
        route.is_at_or_after(seal, phase) && history.find_active_seal(phase).is_some()
    });
    let closed = Vec::from_iter(seals.flat_map(|seal| &route.phases[seal].seal_against));
    route.phases[phase].reads.iter().copied().filter(|input| !closed.contains(&input)).collect()
}

impl AmendRequest<'_> {
    fn is_done(&self, phase: PhaseId) -> bool {
        self.state.phases[phase].state == State::Done
    }

    /// Returns the finished phase that wrote `path` last, and the output that holds it.
    fn find_writer(&self, path: &ProjectPath) -> Option<(PhaseId, ArtifactId)> {
        let phases = self.before.route.phases.indices().rev().filter(|&phase| self.is_done(phase));
        phases.into_iter().find_map(|phase| Some((phase, find_output(self.before, phase, path)?)))
    }
}

impl Amender<'_, '_> {
    fn apply_edit(&mut self, (path, bytes): &FileChange) -> Result<()> {
        let before = self.request.before;
        let is_match = |&artifact: &ArtifactId| {
            before.bind_globs(artifact).is_some_and(|globs| globs.is_match(path))
        };
        let artifact = before.route.artifacts.indices().find(is_match);
        let Some(artifact) = artifact else { return Ok(()) };
        let has_member = |artifact: &ArtifactId| {
            is_match(artifact)
                && (before.route.artifacts[*artifact].list.is_none()
                    || before
                        .get_files(*artifact)
                        .is_ok_and(|files| files.find_member(path).is_some()))
        };
        if !self.deciding_artifacts.iter().any(has_member) {
            // An action that runs again may have it as context.
            self.builder.write_file(path.clone(), bytes.clone());
            return Ok(());
        }
        let edit = FileWrite::new(
            path.clone(),
            before.view.hash_entry(path),
            bytes.as_ref().map(|bytes| Content::new(path, bytes).digest),
        );
        self.amendment.edits.push(edit);
        match self
            .request
            .find_writer(path)
            .filter(|&(_, output)| !before.route.artifacts[output].formal)
        {
            Some((phase, output)) => {
                self.write_output(phase, output, (path.clone(), bytes.clone()))
            }
            None => self.write_file(artifact, (path.clone(), bytes.clone())).map(drop),
        }
    }

    fn write_file(&mut self, artifact: ArtifactId, (path, bytes): FileChange) -> Result<FileWrite> {
        let before = self.request.before;
        let artifact = &before.route.artifacts[artifact];
        self.builder.write_file(path.clone(), bytes);
        let [old, new] = [&before.deriver.view, &self.builder.preview().view]
            .map(|view| Member::read(&**view, artifact, path.clone(), Vec::new()).hash);
        // The person may well edit the new text again before a commit has it.
        if !artifact.formal && !artifact.globs.respects_gitignore {
            for (view, hash) in
                [(before.deriver.view.clone(), old), (self.builder.preview().view, new)]
            {
                hash.map_or(Ok(()), |hash| self.builder.retain_version(&*view, &path, hash))?;
            }
        }
        Ok(FileWrite::new(path, old, new))
    }

    fn write_output(&mut self, phase: PhaseId, output: ArtifactId, file: FileChange) -> Result<()> {
        let AmendRequest { before, state, .. } = self.request;
        let write = self.write_file(output, file)?;
        let list_tips = || {
            formal::list_followed_events(
                &state.list_last_writes(&write.path, &list_formal_writes(before, false)),
            )
        };
        let follows = before.route.artifacts[output].formal.then(list_tips);
        // An action that runs again replaces an edit of its own output.
        self.amendment.writes.retain(|earlier| earlier.path != write.path);
        self.amendment.writes.push(FileWrite {
            phase: Some(before.route.phases[phase].id.clone()),
            follows,
            ..write
        });
        Ok(())
    }

    fn amend_phase(&mut self, phase: PhaseId) -> Result<()> {
        let before = self.request.before;
        let rules = &before.route.phases[phase];
        let is_writer =
            self.amendment.writes.iter().any(|write| write.phase.as_ref() == Some(&rules.id));
        // A seal records its inputs, and a minor edit keeps their meaning.
        let inputs = if rules.seal && self.request.is_minor {
            rules.reads.clone()
        } else {
            list_open_inputs(before, phase)
        };
        let reads_edit = !self.list_changed(phase, &inputs)?.is_empty();
        let follows_edit = rules.ancestors.iter().any(|ancestor| self.affected.contains(ancestor));
        let must_reopen = rules.reopen_on_amend || rules.get_quorum().is_some();
        if !(is_writer || reads_edit || (follows_edit && must_reopen)) {
            return Ok(());
        }
        self.affected.insert(phase);
        if reads_edit && !is_writer && self.lacks_input(phase)? {
            self.barriers.insert(phase);
            return action::require_repeatable(before, phase);
        }
        if (is_writer && rules.reopen_on_amend && rules.kind() == TaskKind::Work)
            || (reads_edit || follows_edit) && (must_reopen || rules.kind() == TaskKind::Command)
        {
            action::require_repeatable(before, phase)?;
            self.reopen(phase, true);
            return Ok(());
        }
        if let (Job::Action(script), true) = (&rules.job, reads_edit) {
            if rules.ancestors.iter().any(|ancestor| self.barriers.contains(ancestor)) {
                return action::require_repeatable(before, phase);
            }
            let is_sealed = self.request.state.phases[phase].is_final;
            // The script may ask who amended what.
            let mut amended = self.builder.clone();
            amended.attribution.signer = None;
            amended.append_event(
                &before.subject,
                None,
                EventBody::Amend(self.amendment.clone()),
            )?;
            let preview = amended.preview();
            let handoffs = evaluate_gates(
                &preview.create_context(&before.subject),
                phase,
                |gate| gate.handoff && !is_sealed,
                &[],
                None,
            );
            let errors = Vec::from_iter(
                handoffs.into_iter().flat_map(|result| result.findings).filter(Finding::is_error),
            );
            if !errors.is_empty() {
                return Err(Error::Refused(errors));
            }
            for (output, file) in action::rerun_action(
                before,
                &preview.create_context(&before.subject),
                phase,
                script,
                &self.amendment,
            )? {
                self.write_output(phase, output, file)?;
            }
        }
        let (own_errors, rejections, runs) = self.check_gates(phase)?;
        let is_written_here = is_writer || rules.kind() == TaskKind::Action;
        if is_written_here && !own_errors.is_empty() {
            return Err(Error::Refused(own_errors));
        }
        let is_derived_work = rules.kind() == TaskKind::Work && !rules.is_review() && !is_writer;
        let reviews_other_files = rules.kind() == TaskKind::Work
            && rules.is_review()
            && self.has_other_members(&inputs)?;
        if !own_errors.is_empty() || !rejections.is_empty() || reviews_other_files {
            self.reopen(phase, true);
        } else if is_derived_work
            && !self.request.is_minor
            && before.history().get_receipt(phase).is_some()
        {
            self.reopen(phase, false);
        } else {
            self.rebind_receipt(phase, runs, reads_edit && rules.kind() == TaskKind::Action)?;
        }
        Ok(())
    }

    /// Whether the edit makes one of the phase's lists name a file that is yet to be written.
    fn lacks_input(&self, phase: PhaseId) -> Result<bool> {
        let (before, preview) = (self.request.before, self.builder.preview());
        let after = preview.create_context(&before.subject);
        for &input in &before.route.phases[phase].reads {
            let (artifact, old) = (&before.route.artifacts[input], before.get_files(input)?);
            let is_new_gap =
                |member: &Member| !member.exists() && old.find_member(&member.path).is_none();
            if artifact.list.is_some()
                && !artifact.optional
                && after.get_files(input)?.members.iter().any(is_new_gap)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the edit adds a file to, or removes one from, a `list` among `artifacts`.
    fn has_other_members(&self, artifacts: &[ArtifactId]) -> Result<bool> {
        let (before, preview) = (self.request.before, self.builder.preview());
        let after = preview.create_context(&before.subject);
        for &artifact in artifacts.iter().filter(|&&id| before.route.artifacts[id].list.is_some()) {
            let (old, new) = (before.get_files(artifact)?, after.get_files(artifact)?);
            if old.members.len() != new.members.len()
                || new.members.iter().any(|member| old.find_member(&member.path).is_none())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn reopen(&mut self, phase: PhaseId, is_barrier: bool) {
        self.amendment.reopened.push(self.request.before.route.phases[phase].id.clone());
        self.barriers.extend(is_barrier.then_some(phase));
    }

    /// Returns those of `artifacts` that changed, unless a later phase had already replaced what `phase` saw.
    fn list_changed(&self, phase: PhaseId, artifacts: &[ArtifactId]) -> Result<Vec<ArtifactId>> {
        let (before, preview) = (self.request.before, self.builder.preview());
        let (after, route) = (preview.create_context(&before.subject), before.route);
        let mut changed = Vec::new();
        for &artifact in artifacts {
            let is_replaced = route.artifacts[artifact].writers.iter().any(|&writer| {
                writer > phase
                    && self
                        .amendment
                        .writes
                        .iter()
                        .any(|write| write.phase.as_ref() == Some(&route.phases[writer].id))
                    && route.phases[writer].kind() == TaskKind::Work
            });
            let [old, new] = [before, &after].map(|context| {
                bind_artifact(context, artifact).map(|binding| binding.get_bound_hash())
            });
            changed.extend((old? != new? && !is_replaced).then_some(artifact));
        }
        Ok(changed)
    }

    /// Returns the errors of the phase's plain gates and schemas on the new text, and those of its
    /// `back_to` gates; then what their commands found.
    fn check_gates(&self, phase: PhaseId) -> Result<(Vec<Finding>, Vec<Finding>, Vec<CommandRun>)> {
        let before = self.request.before;
        let own_writes = self
            .amendment
            .writes
            .iter()
            .filter(|write| write.phase.as_ref() == Some(&before.route.phases[phase].id));
        let preview = self.builder.propose(&before.subject, phase, own_writes.cloned().collect());
        let after = preview.create_context(&before.subject);
        let (outputs, changed) = (
            check_outputs(&after, phase)?,
            self.list_changed(phase, &Vec::from_iter(before.route.phases[phase].artifacts()))?,
        );
        let (mut own_errors, mut rejections, mut runs) = (outputs.findings, Vec::new(), Vec::new());
        // Under a seal, a gate on other files may fail for reasons that the edit has no part in.
        let reads_edit = |gate: &crate::rules::Gate| {
            !gate.handoff
                && !gate.skips_amended
                && (gate.get_command().is_some()
                    || after
                        .list_used_artifacts(&gate.check)
                        .iter()
                        .any(|used| changed.contains(used)))
        };
        for result in evaluate_gates(&after, phase, reads_edit, &outputs.invalid, None) {
            own_errors.extend(result.is_pending.then(|| report_pending_command(result.gate)));
            runs.extend(result.run);
            let is_rejection =
                result.gate.back_to.is_some() && result.outcome == GateOutcome::Failed;
            let errors = result
                .findings
                .into_iter()
                .filter(Finding::is_error)
                .map(|finding| Finding { task: None, ..finding });
            if is_rejection { rejections.extend(errors) } else { own_errors.extend(errors) }
        }
        Ok((own_errors, rejections, runs))
    }

    fn rebind_receipt(
        &mut self,
        phase: PhaseId,
        runs: Vec<CommandRun>,
        has_run_again: bool,
    ) -> Result<()> {
        let (before, preview) = (self.request.before, self.builder.preview());
        let (after, rules) = (preview.create_context(&before.subject), &before.route.phases[phase]);
        let Some(entry) = before.history().get_receipt(phase) else { return Ok(()) };
        let mut receipt = entry.receipt.clone();
        receipt.writes.clear();
        receipt.commands = runs;
        for (artifacts, bindings) in
            [(&rules.reads, &mut receipt.reads), (&rules.writes, &mut receipt.outputs)]
        {
            for artifact in self.list_changed(phase, artifacts)? {
                let old = find_binding(before, bindings, artifact).cloned();
                let Some(binding) =
                    bindings.iter_mut().find(|binding| Some(&**binding) == old.as_ref())
                else {
                    continue;
                };
                *binding = bind_artifact(&after, artifact)?;
                self.builder.add_manifests(&after, std::slice::from_mut::<Binding>(binding))?;
            }
        }
        if has_run_again {
            receipt.reads = bind_reads(&after, phase)?;
            receipt.context = bind_outputs(&after, &rules.context)?;
            self.builder.add_manifests(&after, &mut receipt.reads)?;
            self.builder.add_manifests(&after, &mut receipt.context)?;
        }
        receipt.recipe = compute_recipe(&after, phase)?;
        if let (Job::Action(script), Some(old)) = (&rules.job, &receipt.script) {
            receipt.script = Some(bind_action(&after, phase, script, old.rule_files.clone())?);
        }
        self.amendment.receipts.insert(rules.id.clone(), receipt);
        Ok(())
    }
}
