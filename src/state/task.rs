//! A task as results show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::derive::{
    PhaseState, State, SubjectContext, format_decide_command, get_question, get_task_kind,
    list_expected_outputs,
};
use crate::diagnostic::{Finding, NextAction, code};
use crate::rules::{Choice, PhaseId, TaskKind, Who};
use crate::transition::{Actor, check_worker_eligible, has_other_session};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: String,
    pub route: String,
    pub subject: Option<String>,
    pub phase: String,
    pub kind: TaskKind,
    pub state: State,
    pub title: Option<String>,
    pub role: Option<String>,
    pub expected_outputs: Vec<String>,
    pub findings: Vec<Finding>,
    /// What a decision asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<Choice>,
    /// What to type: one command, or one for each option.
    pub commands: Vec<String>,
    /// The worker who asked did an `independent_of` phase, or one of another `session`, so the command is for someone else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_another_worker: bool,
}

impl Task {
    /// `worker` is who will type the commands; by default, the system's user.
    pub(crate) fn new(
        context: &SubjectContext,
        phase: PhaseId,
        state: PhaseState,
        findings: Vec<Finding>,
        worker: Option<&str>,
    ) -> Self {
        let (rules, id) = (&context.route.phases[phase], context.task_id(phase));
        let kind = get_task_kind(rules, state);
        let question =
            state.state.is_legal().then(|| get_question(context, phase, state).ok()?).flatten();
        let mut for_another_worker = false;
        let commands = match (&question, kind) {
            _ if !state.state.is_legal() && !state.is_openable => Vec::new(),
            (Some(question), _) => {
                let format_option = |option: &Choice| {
                    format_decide_command(
                        context,
                        phase,
                        &option.id,
                        question.needs_note_for(option),
                    )
                };
                question.options.iter().map(format_option).collect()
            }
            (None, TaskKind::Work) => {
                let command;
                (command, for_another_worker) = format_open_command(context, phase, worker);
                vec![command]
            }
            (None, _) => vec![NextAction::Advance.to_string()],
        };
        let outputs =
            if state.is_exhausted { Vec::new() } else { list_expected_outputs(context, phase) };
        let (question, options) =
            question.map_or((None, Vec::new()), |question| (Some(question.text), question.options));
        Self {
            id,
            route: context.route.id.clone(),
            subject: (!context.subject.name.is_empty()).then(|| context.subject.name.clone()),
            phase: rules.id.clone(),
            kind,
            state: state.state,
            title: rules.title.clone(),
            role: rules.role.clone(),
            expected_outputs: outputs.into_iter().map(|(_, path)| path).collect(),
            findings,
            question,
            options,
            commands,
            for_another_worker,
        }
    }
}

/// Returns an `open` command that will not be refused, and whether it names another worker because
/// this one is not independent.
fn format_open_command(
    context: &SubjectContext,
    phase: PhaseId,
    worker: Option<&str>,
) -> (String, bool) {
    let (rules, id) = (&context.route.phases[phase], context.task_id(phase));
    let open_as = |worker: Option<&str>| NextAction::Open { task: &id, worker }.to_string();
    let history = context.history();
    // Printed commands name an agent after its role.
    let mut roles = context
        .deriver
        .rules
        .routes
        .iter()
        .flat_map(|route| &route.phases)
        .filter(|phase| phase.who != Who::Person);
    if rules.who == Who::Person
        && worker.is_some()
        && roles.any(|phase| phase.role.as_deref() == worker)
    {
        return (open_as(None), true);
    }
    let shares_session = worker.is_some_and(|worker| has_other_session(context, phase, worker));
    if !shares_session && context.route.list_independent_phases(phase).next().is_none() {
        return (open_as(worker), false);
    }
    match check_worker_eligible(
        context,
        phase,
        &worker.map_or_else(Actor::default_name, String::from),
        false,
    ) {
        Err(Error::Refused(findings)) if findings[0].code == code::WRITER_SESSION_MISSING => {
            let unknown = rules.independent_of.iter().find(|&&other| {
                context.history().get_receipt(other).is_none()
                    && context.state(other).state != State::Skipped
            });
            (context.format_task_command("adopt", *unknown.unwrap_or(&phase)), false)
        }
        Ok(()) if !shares_session => (open_as(worker), false),
        _ => {
            let role = rules.role.as_ref().unwrap_or(&rules.id);
            let last_worker =
                history.list_receipts(phase).next().map(|entry| entry.event.by.clone());
            let mut names = last_worker
                .filter(|_| rules.independent_of.is_empty())
                .into_iter()
                .chain([role.clone()])
                .chain(
                    (2..=context.history().events.len() + 2).map(|count| format!("{role}-{count}")),
                );
            let free = names.find(|name| {
                check_worker_eligible(context, phase, name, false).is_ok()
                    && !has_other_session(context, phase, name)
            });
            (open_as(free.as_deref()), true)
        }
    }
}
