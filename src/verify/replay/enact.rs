//! Passes one event's request to `authorize` and its transition, and compares the result with the event.

use std::collections::HashMap;
use std::sync::Arc;

use crate::derive::{
    CommandResult, CommandSource, FormalWrite, Invocation, Question, Risk, State, SubjectContext,
    SubjectState, find_binding, get_question, is_untracked,
};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::engine::command::decide::find_proxy;
use crate::ledger::{
    Amendment, Binding, CommandRun, Event, EventBody, FileWrite, Receipt, Signer, Via,
};
use crate::rules::{ArtifactId, Job, PhaseId, TaskId, TaskKind};
use crate::store::Lease;
use crate::transition::{
    self, Actor, AmendRequest, AuthorizedTask, Change, FileChange, LockedState, ProjectIntent,
    Submission, TaskIntent, TaskRequest, amend_subject, authorize, find_approval, find_output,
    list_skipped_ancestors, run_action,
};
use crate::vfs::{Digest, Entry, ProjectPath, ReadError, View};

/// The project as the event's author saw it. Other subjects are checked apart.
pub(super) struct Past<'a> {
    pub event: &'a Event,
    pub before: &'a SubjectContext<'a>,
    /// The files as the event left them.
    pub after: &'a dyn View,
    pub last_writes: Arc<HashMap<ProjectPath, Vec<FormalWrite>>>,
    pub before_views: Vec<Arc<dyn View>>,
    /// Editable outputs may differ from those that the receipt bound.
    pub is_lenient: bool,
    pub actor: Actor,
    pub commands: Arc<RecordedRuns>,
}

/// The command runs of the event, then the others in its ledger. No replay starts a command.
pub(super) struct RecordedRuns(pub Vec<CommandRun>);

impl CommandSource for RecordedRuns {
    fn get_result(&self, _: &SubjectContext, _: PhaseId, _: &Invocation) -> Option<CommandResult> {
        None
    }

    fn find_run(&self, key: Digest) -> Option<CommandRun> {
        self.0.iter().find(|run| run.key == key).cloned()
    }
}

impl LockedState for Past<'_> {
    fn get_actor(&self) -> &Actor {
        &self.actor
    }

    fn is_unattended(&self) -> bool {
        false
    }

    fn have_rules_changed(&self) -> bool {
        false
    }

    fn get_signer(&self) -> Result<Option<Signer>> {
        Ok(None)
    }

    fn get_command_source(&self) -> Option<Arc<dyn CommandSource>> {
        Some(self.commands.clone())
    }

    fn get_lease(&self, _task: &str) -> Result<Option<Lease>> {
        Ok(None)
    }

    fn get_subject_state(&self, context: &SubjectContext) -> SubjectState {
        let mut state =
            SubjectState { last_writes: self.last_writes.clone(), ..context.derived().into() };
        // Files that the receipt did not bind can make work look done already. Doing it again harms nothing.
        let work = context
            .route
            .find_phase(&self.event.phase)
            .filter(|&phase| context.route.phases[phase].kind() == TaskKind::Work);
        if let Some(phase) = work
            .map(|phase| &mut state.phases[phase])
            .filter(|phase| phase.state == State::Done && !phase.is_final)
        {
            phase.state = State::Stale;
        }
        state
    }
}

fn report_mismatch(code: &str, message: String) -> Error {
    Error::refused(code, message, "")
}

impl Past<'_> {
    /// Returns the files that the event wrote.
    pub(super) fn enact_event(&self, phase: Option<PhaseId>) -> Result<Vec<FileChange>> {
        let change = match (&self.event.body, phase) {
            (EventBody::Receipt(receipt), Some(phase)) => self.enact_receipt(phase, receipt)?,
            (EventBody::Accept { writes }, Some(phase)) => self.enact_acceptance(phase, writes)?,
            (EventBody::Amend(amendment), _) => self.enact_amendment(amendment)?,
            (EventBody::Seal { skipped }, Some(phase)) => {
                return self.check_seal(phase, skipped).map(|()| Vec::new());
            }
            _ => {
                return Err(report_mismatch(
                    code::EVENT_INVALID,
                    format!("the rules have no phase `{}`", self.event.phase),
                ));
            }
        };
        Ok(change.files().map(|(path, bytes)| (path.clone(), bytes.cloned())).collect())
    }

    fn authorize_task<'t>(
        &'t self,
        phase: PhaseId,
        intent: TaskIntent<'t>,
    ) -> Result<AuthorizedTask<'t>> {
        authorize(self, TaskRequest { context: self.before, phase, intent })
    }

    fn read_written_file(&self, path: &ProjectPath) -> Result<FileChange> {
        match self.after.read(path).0 {
            Entry::Missing => Ok((path.clone(), None)),
            Entry::File(bytes) => Ok((path.clone(), Some(bytes))),
            Entry::Unreadable(cause) => {
                Err(report_mismatch(code::SEAL_UNCHECKED, format!("`{path}` {cause}")))
            }
        }
    }

    fn enact_receipt(&self, phase: PhaseId, receipt: &Receipt) -> Result<Change<'_>> {
        let (context, rules) = (self.before, &self.before.route.phases[phase]);
        let mut submission = Submission {
            note: receipt.note.clone(),
            before_views: self.before_views.clone(),
            failure: receipt
                .failed
                .iter()
                .filter(|failure| {
                    failure.code == code::COMMAND_FAILED && rules.kind() == TaskKind::Command
                })
                .find_map(|failure| failure.findings.first().cloned()),
            ..Submission::default()
        };
        let intent = match (&rules.job, receipt.via) {
            (Job::Decision(_), Via::Proxy) => TaskIntent::DecideByProxy,
            (Job::Decision(_), Via::Worker) => TaskIntent::Decide { card: None },
            (Job::Action(_), Via::Engine) => TaskIntent::RunAction,
            (Job::Action(_), Via::Adoption) if find_approval(context, phase).is_none() => {
                TaskIntent::AcceptFormalFiles
            }
            (Job::Work, Via::Adoption) => TaskIntent::Adopt,
            (Job::Work, Via::Worker) | (Job::Command { .. }, Via::Engine | Via::Worker) => {
                TaskIntent::SubmitFiles(rules.kind())
            }
            _ => {
                return Err(report_mismatch(
                    code::EVENT_INVALID,
                    format!("`{}` cannot be completed in this way", rules.id),
                ));
            }
        };
        let task = self.authorize_task(phase, intent)?;
        match (&rules.job, intent) {
            (Job::Decision(_), _) => submission.choice = Some(self.find_choice(&task, receipt)?),
            (Job::Action(script), TaskIntent::RunAction) => {
                let files;
                (files, submission.rule_files) = run_action(context, script);
                submission.files = files?;
            }
            (Job::Action(script), _) => {
                self.require_reached(phase)?;
                drop(self.enact_acceptance(phase, &receipt.writes)?);
                (submission.applied_writes, submission.rule_files) =
                    (receipt.writes.clone(), run_action(context, script).1);
            }
            _ => self.collect_outputs(phase, receipt, &mut submission)?,
        }
        let change = transition::complete(&task, submission)?;
        let deriver = change.preview(context.deriver);
        let result = deriver.create_context(&context.subject);
        if let Some(expected) = result.history().events.iter().rev().find_map(Event::receipt) {
            self.compare_receipts(&result, phase, receipt, expected)?;
        }
        Ok(change)
    }

    fn find_choice(
        &self,
        task: &AuthorizedTask,
        receipt: &Receipt,
    ) -> Result<crate::rules::Choice> {
        let state = task.state.phases[task.phase];
        let question =
            get_question(task.context, task.phase, state)?.filter(|_| !state.is_exhausted);
        let question = question.filter(|question| {
            let task_id = TaskId { subject: task.context.subject.clone(), phase: task.phase };
            let proxy =
                find_proxy(task.context.deriver.rules, &task_id).filter(|proxy| proxy.recommended);
            let is_recommended = proxy.is_none_or(|proxy| {
                proxy.select_option(&question.options) == receipt.option.as_deref()
            });
            receipt.via != Via::Proxy || (question.risk == Risk::Low && is_recommended)
        });
        let has_note = receipt.note.as_ref().is_some_and(|note| !note.trim().is_empty());
        let find_choice = |question: Question| {
            let mut options = question
                .options
                .iter()
                .filter(|choice| has_note || !question.needs_note_for(choice));
            options.find(|choice| Some(&choice.id) == receipt.option.as_ref()).cloned()
        };
        question.and_then(find_choice).ok_or_else(|| {
            report_mismatch(
                code::NOT_ALLOWED,
                format!(
                    "the decision does not take the answer `{}` in this way",
                    receipt.option.as_deref().unwrap_or_default()
                ),
            )
        })
    }

    /// Outputs need their content, except in a source tree, whose record is git.
    fn collect_outputs(
        &self,
        phase: PhaseId,
        receipt: &Receipt,
        submission: &mut Submission,
    ) -> Result<()> {
        let context = self.before;
        let is_in_source_tree = |path| {
            find_output(context, phase, path)
                .is_some_and(|output| context.route.artifacts[output].globs.respects_gitignore)
        };
        for write in &receipt.writes {
            match self.read_written_file(&write.path) {
                Err(_) if is_in_source_tree(&write.path) => {}
                file => submission.files.push(file?),
            }
        }
        let outputs = context.route.phases[phase].writes.iter().filter(|&&output| {
            !context.route.artifacts[output].globs.respects_gitignore
                && !is_untracked(context, output)
        });
        for member in
            outputs.flat_map(|&output| crate::derive::list_output_members(context, output))
        {
            if matches!(
                self.after.read(&member.path).0,
                Entry::Unreadable(ReadError::Unavailable(_))
            ) {
                self.read_written_file(&member.path)?;
            }
        }
        Ok(())
    }

    fn compare_receipts(
        &self,
        result: &SubjectContext,
        phase: PhaseId,
        recorded: &Receipt,
        expected: &Receipt,
    ) -> Result<()> {
        let rules = &result.route.phases[phase];
        let find_difference =
            |artifacts: &[ArtifactId], recorded: &[Binding], expected: &[Binding]| {
                artifacts.iter().find_map(|&artifact| {
                    let (expected, recorded) = (
                        find_binding(result, expected, artifact)?,
                        find_binding(result, recorded, artifact),
                    );
                    (recorded.and_then(Binding::get_bound_hash) != expected.get_bound_hash())
                        .then(|| expected.path.clone())
                })
            };
        let outputs: Vec<_> = rules
            .writes
            .iter()
            .copied()
            .filter(|&output| !(self.is_lenient && result.route.artifacts[output].editable))
            .collect();
        let is_invented = |write: &&FileWrite| {
            (write.follows.is_some() || rules.kind() == TaskKind::Action)
                && result.hash_file(&write.path) != write.after
                || (write.follows.is_some() && find_output(result, phase, &write.path).is_none())
                || (write.follows.is_some()
                    && write.before == write.after
                    && expected.writes.iter().all(|other| other.path != write.path))
        };
        let output = find_difference(&outputs, &recorded.outputs, &expected.outputs)
            .or_else(|| Some(recorded.writes.iter().find(is_invented)?.path.to_string()));
        let list_failures = |receipt: &Receipt| {
            Vec::from_iter(receipt.failed.iter().map(|failure| failure.code.clone()))
        };
        let (code, message, path) = if let Some(path) =
            find_difference(&rules.reads, &recorded.reads, &expected.reads)
        {
            (
                code::CANDIDATE_MISMATCH,
                format!("its receipt does not bind the input `{path}`"),
                Some(path),
            )
        } else if let Some(path) = output {
            (
                code::OUTPUT_CHANGED,
                format!("`{path}` is not what `{}` gives for its inputs", rules.id),
                Some(path),
            )
        } else if list_failures(recorded) != list_failures(expected) {
            let causes = expected.failed.iter().flat_map(|failure| failure.findings.clone());
            let fallback = Finding::new(
                code::EVENT_INVALID,
                "its receipt rejects work that the rules accept",
                "",
            );
            return Err(Error::Refused(if expected.failed.is_empty() {
                vec![fallback]
            } else {
                causes.collect()
            }));
        } else if recorded.recipe != expected.recipe && rules.kind() != TaskKind::Action {
            (
                code::CANDIDATE_MISMATCH,
                "its question, its command or an answer that it follows is not the base's".into(),
                None,
            )
        } else if recorded.quorum != expected.quorum {
            (
                code::CANDIDATE_MISMATCH,
                "its `approvers` or its `quorum` are not the base's".into(),
                None,
            )
        } else {
            return self.compare_skipped(&recorded.skipped, &expected.skipped);
        };
        Err(Error::Refused(vec![Finding { path, ..Finding::new(code, message, "") }]))
    }

    fn compare_skipped(&self, recorded: &[String], expected: &[String]) -> Result<()> {
        let invented = recorded
            .iter()
            .find(|id| !expected.contains(id) && self.before.route.find_phase(id).is_some());
        invented.map_or(Ok(()), |id| {
            Err(report_mismatch(
                code::RECEIPT_MISSING,
                format!("`{id}` was skipped, but the rules require it"),
            ))
        })
    }

    fn require_reached(&self, phase: PhaseId) -> Result<()> {
        require_finished(self.before, &self.before.route.phases[phase].ancestors)
    }

    fn check_seal(&self, phase: PhaseId, skipped: &[String]) -> Result<()> {
        self.require_reached(phase)?;
        require_finished(self.before, [&phase])?;
        if self.before.state(phase).state != State::Done {
            return Err(report_mismatch(
                code::EVENT_INVALID,
                "a skipped phase seals nothing".into(),
            ));
        }
        self.compare_skipped(skipped, &list_skipped_ancestors(self.before, phase))
    }

    fn enact_acceptance(&self, phase: PhaseId, writes: &[FileWrite]) -> Result<Change<'_>> {
        if let Some(write) =
            writes.iter().find(|write| find_output(self.before, phase, &write.path).is_none())
        {
            return Err(report_mismatch(
                code::OUTPUT_OUTSIDE_CONTRACT,
                format!("`{}` is not an output of this task", write.path),
            ));
        }
        transition::accept_formal_files(
            &self.authorize_task(phase, TaskIntent::AcceptFormalFiles)?,
            writes.into(),
            false,
        )
    }

    fn enact_amendment(&self, recorded: &Amendment) -> Result<Change<'_>> {
        let edits = recorded
            .edits
            .iter()
            .map(|edit| self.read_written_file(&edit.path))
            .collect::<Result<Vec<_>>>()?;
        let request = AmendRequest {
            before: self.before,
            state: &self.get_subject_state(self.before),
            edits: &edits,
            is_minor: recorded.minor,
        };
        let is_same = |expected: &Amendment| {
            let list_writes = |amendment: &Amendment| {
                std::collections::BTreeSet::from_iter(
                    amendment
                        .writes
                        .iter()
                        .map(|write| (write.path.clone(), write.after, write.phase.clone())),
                )
            };
            list_writes(recorded) == list_writes(expected)
                && expected.reopened.iter().all(|phase| recorded.reopened.contains(phase))
                && recorded.receipts.iter().all(|(phase, receipt)| {
                    self.before.route.find_phase(phase).is_none()
                        || expected.receipts.get(phase).is_some_and(|other| {
                            receipt.has_same_result(other)
                                && (&receipt.note, &receipt.quorum) == (&other.note, &other.quorum)
                        })
                })
        };
        match amend_subject(&authorize(self, ProjectIntent::Amend)?, &request)? {
            Some((change, expected)) if is_same(&expected) => Ok(change),
            _ => Err(report_mismatch(
                code::EVENT_INVALID,
                "it keeps, writes or reopens other work than the rules do for this edit".into(),
            )),
        }
    }
}

/// Fails with the findings of the first of `phases` that is unfinished.
pub(super) fn require_finished<'p>(
    context: &SubjectContext,
    phases: impl IntoIterator<Item = &'p PhaseId>,
) -> Result<()> {
    let Some(&phase) = phases.into_iter().find(|&&phase| !context.state(phase).state.is_finished())
    else {
        return Ok(());
    };
    let finding = Finding::new(
        code::TASK_NOT_LEGAL,
        format!("`{}` is {}", context.task_id(phase), context.state(phase).state.name()),
        "",
    );
    Err(Error::Refused(
        [finding].into_iter().chain(context.derived().findings[phase].clone()).collect(),
    ))
}
