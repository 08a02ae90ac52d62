//! The decision core: one pass over a subject's phases yields each state and the findings that
//! explain it.

mod classify;
mod damage;
mod inputs;

use damage::{block_all_phases, block_for_orphaned_phase};
pub(crate) use damage::{derive_orphaned, report_damage};
pub(crate) use inputs::check_worker_known;
use oxc_index::IndexVec;

use super::formal::{check_formal_files, list_formal_targets};
use super::gates::report_waiver;
use super::orphans::{check_orphaned_routes, report_orphaned_phase};
use super::plan::apply_plan;
use super::seal::report_sealed_edits;
use super::skip::{Skip, evaluate_skip};
use super::{
    DerivedSubject, PhaseState, ReceiptEntry, State, SubjectContext, SubjectSummary, Wait,
    check_subject_name, diff_receipt, find_broken_seals, list_formal_writes, list_orphaned_phases,
};
use crate::diagnostic::{self, Finding, code};
use crate::rules::{ArtifactId, Evidence, Phase, PhaseId, TaskKind};
use crate::script::EvalError;

impl SubjectContext<'_> {
    pub(crate) fn derived(&self) -> &DerivedSubject {
        self.derived.get_or_init(|| match check_history(self) {
            Some(finding) => block_all_phases(self, finding),
            None => derive_phases(self),
        })
    }

    pub(crate) fn state(&self, phase: PhaseId) -> PhaseState {
        self.derived().summary.phases[phase]
    }
}

/// Returns why the subject's history cannot be used, or begun.
fn check_history(context: &SubjectContext) -> Option<Finding> {
    let ledger = context.ledger();
    let invalid_name =
        ledger.events.is_empty().then(|| check_subject_name(context.route, &context.subject.name));
    let path = || context.deriver.get_subject_path(&context.subject).map(|path| path.to_string());
    (invalid_name.flatten().map(|finding| Finding { path: path(), ..finding }))
        .or_else(|| Some(report_damage(context, ledger.damage.as_ref()?)))
        .or_else(|| check_orphaned_routes(context))
}

/// Of an action's results on several branches, one that holds is preferred, so that it does not run again.
pub(crate) fn select_receipt<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
) -> Option<ReceiptEntry<'c>> {
    let (history, latest) = (context.history(), context.history().get_receipt(phase)?);
    let holds = |entry: &ReceiptEntry| {
        diff_receipt(context, phase, *entry).is_ok_and(|diff| diff.findings.is_empty())
    };
    let is_action = context.route.phases[phase].kind() == TaskKind::Action;
    let other = is_action.then(|| history.list_concurrent_receipts(phase, latest).find(holds));
    Some(other.flatten().filter(|_| !holds(&latest)).unwrap_or(latest))
}

fn derive_phases(context: &SubjectContext) -> DerivedSubject {
    let formal_errors =
        if context.deriver.is_replay { Vec::new() } else { check_formal_files(context) };
    let broken_seals = find_broken_seals(context);
    let summary = SubjectSummary {
        formal_targets: list_formal_targets(context, true),
        formal_writes: list_formal_writes(context, true),
        ..SubjectSummary::default()
    };
    let mut derived = DerivedSubject { summary, findings: IndexVec::new() };
    for (phase, rules) in context.route.phases.iter_enumerated() {
        let own_errors = formal_errors.iter().filter(|(owner, _)| *owner == phase);
        let mut walk = PhaseWalk {
            context,
            phase,
            rules,
            entry: select_receipt(context, phase),
            earlier: &derived.summary.phases,
            waits: &mut derived.summary.waits,
            findings: own_errors.map(|(_, finding)| finding.clone()).collect(),
            flags: PhaseState::new(State::Waiting),
        };
        let state = walk.derive_state(broken_seals.contains(&phase));
        let PhaseWalk { findings, flags, entry, .. } = walk;
        derived.summary.phases.push(PhaseState {
            state,
            has_receipt: entry.is_some(),
            has_findings: !findings.is_empty(),
            has_notice: flags.has_notice && state == State::Done,
            ..flags
        });
        derived.findings.push(findings);
    }
    apply_dependencies(context, &mut derived);
    apply_plan(context, &mut derived);
    if let Some(phase) =
        list_orphaned_phases(context).first().filter(|_| !context.deriver.is_replay)
    {
        block_for_orphaned_phase(&mut derived, &report_orphaned_phase(context, phase));
    }
    derived
}

/// Adds the waits of `depends_on`. If it fails, no phase can be trusted to be legal.
fn apply_dependencies(context: &SubjectContext, derived: &mut DerivedSubject) {
    let is_open = |state: &PhaseState| state.is_provisional() && state.state != State::Skipped;
    if !derived.summary.phases.iter().any(is_open) {
        return;
    }
    match context.list_dependencies() {
        Ok(waits) => derived.summary.waits.extend(waits),
        Err(error) => {
            for (phase, state) in
                derived.summary.phases.iter_mut_enumerated().filter(|(_, state)| is_open(state))
            {
                *state = PhaseState { has_findings: true, ..state.into_blocked() };
                derived.findings[phase] = vec![(*error).clone()];
            }
        }
    }
}

/// Accumulates the result for one phase.
struct PhaseWalk<'w, 'a> {
    context: &'w SubjectContext<'a>,
    phase: PhaseId,
    rules: &'w Phase,
    /// The phase's latest receipt.
    entry: Option<ReceiptEntry<'w>>,
    /// The states of the phases declared before this one.
    earlier: &'w IndexVec<PhaseId, PhaseState>,
    waits: &'w mut Vec<Wait>,
    findings: Vec<Finding>,
    flags: PhaseState,
}

impl PhaseWalk<'_, '_> {
    /// A changed formal file takes precedence over a seal, and a seal over an unfinished ancestor.
    fn derive_state(&mut self, is_seal_broken: bool) -> State {
        if !self.findings.is_empty() {
            self.flags.is_final = true;
            diagnostic::truncate_findings(&mut self.findings);
            return State::Blocked;
        }
        if let Some(skipped) =
            self.context.history().find_active_seal(self.phase).filter(|_| !is_seal_broken)
        {
            self.flags.is_final = true;
            return self.derive_sealed_state(skipped);
        }
        if self.rules.ancestors.iter().any(|&ancestor| !self.earlier[ancestor].state.is_finished())
        {
            return State::Waiting;
        }
        self.derive_reached_state().unwrap_or_else(|error| {
            self.findings.push(*error);
            State::Blocked
        })
    }

    fn derive_sealed_state(&mut self, skipped: &[String]) -> State {
        let has_never_run = self.entry.is_none() && self.rules.evidence == Evidence::Receipt;
        if has_never_run || skipped.contains(&self.rules.id) {
            return State::Skipped;
        }
        self.findings.extend(report_sealed_edits(self.context, self.phase));
        self.flags.has_notice = !self.findings.is_empty();
        // A waiver stays visible after its phase is sealed.
        for gate in &self.rules.gates {
            let waiver = self.context.history().list_waivers(self.phase, &gate.code).next();
            self.findings.extend(
                waiver.map(|waiver| report_waiver(self.context, self.phase, gate, waiver.event)),
            );
        }
        State::Done
    }

    /// Derives the state of a phase whose ancestors are all finished.
    fn derive_reached_state(&mut self) -> Result<State, EvalError> {
        let (context, rules, phase) = (self.context, self.rules, self.phase);
        context.check_children(phase)?;
        // `when` cannot be evaluated on an invalid input, so the inputs that it reads are checked first.
        let condition_inputs: Vec<ArtifactId> =
            rules.when.iter().flat_map(|when| context.list_used_artifacts(when)).collect();
        let is_condition_input = |artifact: &&ArtifactId| condition_inputs.contains(artifact);
        if !self.check_inputs(rules.reads.iter().filter(is_condition_input), true)? {
            return Ok(State::Blocked);
        }
        if let Some(skip) = evaluate_skip(context, phase)? {
            if let Skip::Reason(reason) = skip {
                let message = format!("`{}` was skipped: {reason}", rules.id);
                let fix = format!(
                    "to do it after all, run `{}`",
                    context.format_task_command("reopen", phase)
                );
                self.findings.push(Finding::new(code::SKIPPED, message, fix).into_warning());
            }
            return Ok(State::Skipped);
        }
        if !self
            .check_inputs(rules.reads.iter().filter(|input| !is_condition_input(input)), true)?
        {
            return Ok(State::Blocked);
        }
        let state = self.classify_phase()?;
        if state.is_legal() && !self.flags.is_exhausted && !self.can_start()? {
            return Ok(State::Blocked);
        }
        Ok(state)
    }
}
