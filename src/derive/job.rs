//! A decision's question and a command's argv for one subject, and the hash that binds them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::script_inputs::{format_answers, format_settings};
use super::{SubjectContext, get_action_settings};
use crate::rules::{Argv, Choice, Decision, Job, PhaseId, Route};
use crate::script::{self, Access, EvalError};
use crate::vfs::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub text: String,
    pub options: Vec<Choice>,
    pub risk: Risk,
    pub needs_note: bool,
}

impl Question {
    pub(crate) fn needs_note_for(&self, option: &Choice) -> bool {
        self.needs_note || option.note
    }
}

pub(crate) fn render_question(
    context: &SubjectContext,
    decision: &Decision,
) -> Result<Question, EvalError> {
    let risk = decision.risk.as_ref().map(|risk| context.render(risk)).transpose()?;
    Ok(Question {
        text: context.render(&decision.ask)?.trim().into(),
        options: list_options(context, decision)?,
        risk: match risk.as_deref().map(str::trim) {
            Some("low") => Risk::Low,
            Some("medium") | None => Risk::Medium,
            Some(_) => Risk::High,
        },
        needs_note: decision.needs_note,
    })
}

pub(super) fn list_options(
    context: &SubjectContext,
    decision: &Decision,
) -> Result<Vec<Choice>, EvalError> {
    let mut options = Vec::new();
    if let Some(script) = &decision.options_from {
        let report_invalid = |cause: String| {
            script.create_error(format!(
                "the options must be strings or maps of `id`, `label`, `back_to`, `recommended` and `note`: {cause}"
            ))
        };
        let listed = script::to_data(&context.eval(script)?).map_err(report_invalid)?;
        for item in serde_json::from_value::<Vec<serde_json::Value>>(listed)
            .map_err(|error| report_invalid(error.to_string()))?
        {
            let item = if item.is_string() { serde_json::json!({ "id": item }) } else { item };
            options.push(
                serde_json::from_value(item).map_err(|error| report_invalid(error.to_string()))?,
            );
        }
        if options.is_empty() && decision.options.is_empty() {
            return Err(script.create_error("the script returned no options"));
        }
    }
    options.extend(decision.options.iter().cloned());
    Ok(options)
}

pub(crate) fn render_argv(context: &SubjectContext, argv: &Argv) -> Result<Vec<String>, EvalError> {
    render_argv_in(context, argv, &|name| context.resolve_name(name))
}

pub(super) fn render_argv_in(
    context: &SubjectContext,
    argv: &Argv,
    scope: script::Scope,
) -> Result<Vec<String>, EvalError> {
    let runtime = &context.deriver.rules.runtime;
    match argv {
        Argv::Fixed(words) => words.iter().map(|word| runtime.render(word, scope)).collect(),
        Argv::From(script) => {
            let value = runtime.eval(script, scope).map_err(|error| {
                super::artifact_validation::find_root_cause(context, script, error)
            })?;
            let words =
                script::to_data(&value).ok().and_then(|data| serde_json::from_value(data).ok());
            words
                .filter(|words: &Vec<String>| !words.is_empty())
                .ok_or_else(|| script.create_error("a command must be a list of strings"))
        }
    }
}

/// Returns a `back_to` target as it was written before any rename.
fn to_original_ids(context: &SubjectContext, target: String) -> String {
    let rules = context.deriver.rules;
    let find_phase = |route: &Route, id: &str| {
        Some(route.phases[route.find_phase(id)?].get_original_id().to_owned())
    };
    let original = match target.split_once('/') {
        None => find_phase(context.route, &target),
        Some((route, phase)) => {
            rules.find_route(route).map(|route| &rules.routes[route]).and_then(|route| {
                Some(format!("{}/{}", route.list_ids().last()?, find_phase(route, phase)?))
            })
        }
    };
    original.unwrap_or(target)
}

/// Hashes the phase's inputs other than files. Returns `None` if it has none.
pub(crate) fn compute_recipe(
    context: &SubjectContext,
    phase: PhaseId,
) -> Result<Option<Digest>, EvalError> {
    let (rules, runtime) = (&context.route.phases[phase], &context.deriver.rules.runtime);
    let mut answered: &[PhaseId] = &rules.follows;
    let (mut parts, accesses): (Vec<String>, &[Access]) = match &rules.job {
        Job::Work => (Vec::new(), &[]),
        Job::Command { argv, .. } => (render_argv(context, argv)?, &[]),
        Job::Decision(decision) => {
            let options = list_options(context, decision)?.into_iter().flat_map(|option| {
                [
                    option.id,
                    option.back_to.map_or(String::new(), |target| to_original_ids(context, target)),
                ]
            });
            (
                options.chain([decision.ask.text.trim().into()]).collect(),
                runtime.get_accesses(&decision.ask)?,
            )
        }
        Job::Action(script) => {
            if context.uses_name(script, "phases") {
                answered = &rules.ancestors;
            }
            (vec![runtime.get_recipe(script).into()], &runtime.compile(script)?.accesses)
        }
    };
    if accesses.iter().any(|access| access.name == "settings") {
        let resolved = match &rules.job {
            Job::Action(script) => get_action_settings(context, script)?,
            _ => context.get_settings()?.clone(),
        };
        parts.extend(format_settings(&resolved, accesses));
    }
    parts.extend(format_answers(context, answered));
    Ok((!parts.is_empty()).then(|| Digest::of_parts(parts)))
}
