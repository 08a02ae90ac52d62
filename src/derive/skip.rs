//! The skip evaluator: whether a phase does not apply, or is skipped with a reason.

use super::plan::get_planned_skip;
use super::{SubjectContext, is_phase_applicable};
use crate::rules::PhaseId;
use crate::script;
use crate::script::EvalError;

pub(crate) enum Skip {
    /// The phase's `when` is false.
    NotApplicable,
    /// `skip` allows it, and the ledger, the `skip_reason` script or the plan gives this reason.
    Reason(String),
}

pub(crate) fn evaluate_skip(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Option<Skip>, EvalError> {
    if !is_phase_applicable(context, phase)? {
        return Ok(Some(Skip::NotApplicable));
    }
    Ok(match find_skip_reason(context, phase)? {
        Some(reason) if may_skip(context, phase)? => Some(Skip::Reason(reason)),
        _ => None,
    })
}

pub(crate) fn may_skip(context: &SubjectContext, phase: PhaseId) -> Result<bool, EvalError> {
    context.route.phases[phase].skip.as_ref().map_or(Ok(false), |skip| context.eval_condition(skip))
}

fn find_skip_reason(context: &SubjectContext, phase: PhaseId) -> Result<Option<String>, EvalError> {
    let history = context.history();
    let reason = match (&context.route.phases[phase].skip_reason, history.find_latest_event(phase))
    {
        (Some(script), None) => {
            let value = context.eval(script)?;
            let text = script::try_to_string(&value);
            if text.is_none() && !value.is_unit() {
                let actual = script::describe_type(&value);
                return Err(script.create_error(format!(
                    "`skip_reason` script returned {actual}; expected a string or `()`"
                )));
            }
            text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
        }
        _ => history.find_skip_reason(phase).map(String::from),
    };
    Ok(reason.or_else(|| get_planned_skip(context, phase).cloned()))
}
