//! Applies a subject's recorded plan. The route's limits are enforced here, whatever the event
//! says.

use std::sync::Arc;

use super::layers::ResolvedSettings;
use super::{DerivedSubject, State, SubjectContext, Wait, WaitTarget};
use crate::diagnostic::{Finding, code, format_command};
use crate::ledger::{EventBody, Plan};
use crate::rules::settings::Values;
use crate::rules::{Gate, PhaseId};
use crate::script::{Dynamic, EvalError, Script};

impl SubjectContext<'_> {
    pub(crate) fn find_recorded_plan(&self) -> Option<&Plan> {
        self.history().events.iter().rev().find_map(|event| match &event.body {
            EventBody::Plan { plan, .. } => Some(plan),
            _ => None,
        })
    }

    /// The recorded plan, while the rules still allow it.
    pub(crate) fn get_plan(&self) -> Option<&Plan> {
        self.find_recorded_plan().filter(|plan| {
            *self.is_plan_valid.get_or_init(|| {
                let schema = self.route.get_plan_schema().get_validator().ok();
                let data = serde_json::to_value(plan).ok();
                schema.zip(data).is_some_and(|(schema, data)| schema.is_valid(&data))
                    && self.route.find_misordered_steps(&plan.steps).is_none()
            })
        })
    }

    pub(super) fn get_planned_settings(&self) -> Option<&Values> {
        let plan = (!self.route.planning.settings.is_empty()).then(|| self.get_plan())??;
        (!plan.settings.is_empty()).then_some(&plan.settings)
    }
}

pub(crate) fn check_plan_lapsed(context: &SubjectContext) -> Option<Finding> {
    (context.find_recorded_plan().is_some() && context.get_plan().is_none()).then(|| {
        let message = "the rules no longer allow this subject's plan, so it is not followed";
        let fix =
            format!("record another with `{} FILE`", format_command(&["plan", &context.id()]));
        Finding::new(code::PLAN_LAPSED, message, fix).into_warning()
    })
}

/// An action gets only the planned settings that it names, even if it reads the whole map. So a
/// plan cannot make an unrelated action stale, or affect a formal file indirectly.
pub(crate) fn get_action_settings(
    context: &SubjectContext,
    script: &Script,
) -> Result<Arc<ResolvedSettings>, EvalError> {
    let Some(mut planned) = context.get_planned_settings().cloned() else {
        return context.get_settings().cloned();
    };
    planned.retain(|key, _| context.deriver.rules.runtime.may_read(script, "settings", key));
    context.resolve_layers(Some(&planned))
}

/// Whether the phase's `when` holds. A plan's settings can enable a phase, but never disable
/// one.
pub(crate) fn is_phase_applicable(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<bool, EvalError> {
    if eval_when(context, phase, None)? {
        return Ok(true);
    }
    match context.get_planned_settings() {
        Some(_) => eval_when(context, phase, Some(&context.resolve_layers(None)?.values)),
        None => Ok(false),
    }
}

/// Evaluates `when` with `settings`, or with the subject's own if it is `None`.
pub(crate) fn eval_when(
    context: &SubjectContext,
    phase: PhaseId,
    settings: Option<&Dynamic>,
) -> Result<bool, EvalError> {
    let scope = |name: &str| match settings {
        Some(settings) if name == "settings" => Ok(settings.clone()),
        _ => context.resolve_name(name),
    };
    for when in &context.route.phases[phase].when {
        if !context.deriver.rules.runtime.eval_condition(when, &scope)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// It holds only until the phase is done, reopened or sent back.
pub(super) fn get_planned_skip<'c>(
    context: &'c SubjectContext,
    phase: PhaseId,
) -> Option<&'c String> {
    let (rules, history) = (&context.route.phases[phase], context.history());
    let reason =
        context.route.plan_may_skip(rules).then(|| context.get_plan()?.skip.get(&rules.id))??;
    let is_untouched = history.find_latest_event(phase).is_none()
        && history.list_send_backs(phase).next().is_none();
    is_untouched.then_some(reason)
}

/// At this many failures in a row, a person decides.
pub(crate) fn get_max_rounds(context: &SubjectContext, phase: PhaseId, gate: &Gate) -> u32 {
    let planned =
        context.get_plan().and_then(|plan| plan.rounds.get(&context.route.phases[phase].id));
    planned.copied().unwrap_or(gate.rounds)
}

/// Makes ready phases wait for the plan's earlier steps. A stale phase stays stale.
pub(super) fn apply_plan(context: &SubjectContext, derived: &mut DerivedSubject) {
    let states = &mut derived.summary.phases;
    if let Some(lapse) = check_plan_lapsed(context)
        && let Some(first) = states.position(|phase| phase.state.is_legal())
    {
        states[first].has_findings = true;
        derived.findings[first].push(lapse);
    }
    let mut earlier = None;
    for step in context.get_plan().iter().flat_map(|plan| &plan.steps) {
        let mut phases = step.iter().filter_map(|id| context.route.find_phase(id));
        let Some(awaited) = earlier else {
            earlier = phases.find(|&phase| !states[phase].state.is_finished());
            continue;
        };
        let new = phases
            .filter(|&phase| states[phase].state == State::Ready && !states[phase].is_exhausted);
        let wait = |phase| Wait { phase, target: WaitTarget::Task(context.task_id(awaited)) };
        derived.summary.waits.extend(new.map(wait));
    }
}
