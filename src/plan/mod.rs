//! Execution plans: an agent chooses how a subject is processed, within what the rules allow.

mod compile;
mod graph;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use graph::{NodeOrigin, PlanNode};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::derive::{Subject, SubjectContext, check_plan_lapsed};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::engine::command::subject::record_plan;
use crate::engine::query::state_diff::{StateChange, diff_states, list_task_statuses};
use crate::engine::{Actor, Project};
use crate::ledger::EventBody;
pub use crate::ledger::Plan;

/// A plan as an agent wrote it.
#[derive(Clone, Copy, Debug)]
pub struct Proposal<'a> {
    /// The name to display in findings. The extension gives the format: YAML unless `.json` or
    /// `.toml`.
    pub name: &'a str,
    pub text: &'a str,
}

/// A subject's tasks under a plan.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CompiledPlan {
    /// `route/subject`.
    pub subject: String,
    /// `null` if the subject has none.
    pub plan: Option<Plan>,
    pub recorded: bool,
    /// Every phase, in an order in which they can be done.
    pub graph: Vec<PlanNode>,
    /// The phases that the plan left out and that run all the same, each with its gates' codes.
    pub injected: BTreeMap<String, Vec<String>>,
    pub cost: f64,
    pub budget: Option<f64>,
    /// What the proposal does to the tasks' states.
    pub changes: Vec<StateChange>,
    /// What was dropped from the proposal, and why.
    pub findings: Vec<Finding>,
    /// The JSON Schema of a proposal for this subject.
    pub schema: Value,
}

fn resolve_subject(project: &Project, id: &str) -> Result<Subject> {
    project.read(|transaction| {
        let subject = transaction.deriver.rules.parse_subject(id)?;
        transaction.deriver.require_subject(&subject).map(|()| subject)
    })
}

fn with_context<T>(
    project: &Project,
    subject: &Subject,
    query: impl Fn(&SubjectContext) -> Result<T>,
) -> Result<T> {
    project.read(|transaction| query(&transaction.deriver.create_context(subject)))
}

/// Returns the subject's current plan, and the schema for a new one.
pub fn show(project: &Project, subject: &str) -> Result<CompiledPlan> {
    with_context(project, &resolve_subject(project, subject)?, |context| {
        let graph = graph::build_graph(context)?;
        let (cost, budget) = graph::compute_cost_and_budget(context, &graph)?;
        let injected = graph.iter().filter(|node| node.origin == NodeOrigin::Injected);
        Ok(CompiledPlan {
            subject: context.id(),
            plan: context.get_plan().cloned(),
            recorded: context.get_plan().is_some(),
            injected: injected.map(|node| (node.phase.clone(), node.gates.clone())).collect(),
            graph,
            cost,
            budget,
            changes: Vec::new(),
            findings: check_plan_lapsed(context).into_iter().collect(),
            schema: context.route.get_plan_schema().to_document().unwrap_or_default(),
        })
    })
}

pub(crate) fn compute_cost_and_budget(context: &SubjectContext) -> Result<(f64, Option<f64>)> {
    graph::compute_cost_and_budget(context, &graph::build_graph(context)?)
}

/// If the subject is over budget already, a plan that costs no more than `present_cost` is accepted.
pub(crate) fn check_budget(
    (cost, budget): (f64, Option<f64>),
    present_cost: f64,
) -> Option<Finding> {
    let budget = budget.filter(|budget| cost > budget.max(present_cost))?;
    let fix = "ask for less: lower a setting or the rounds, or skip an optional phase";
    Some(Finding::new(
        code::PLAN_OVER_BUDGET,
        format!("the plan costs {cost}, and the budget is {budget}"),
        fix,
    ))
}

/// Checks and compiles a proposal, and changes nothing.
pub fn check(project: &Project, subject: &str, proposal: Proposal) -> Result<CompiledPlan> {
    let (sandbox, id) = (project.sandbox()?, subject);
    let subject = resolve_subject(&sandbox, id)?;
    let (plan, findings) =
        with_context(&sandbox, &subject, |context| compile::compile_plan(context, proposal))?;
    let (before, present_cost) = (list_task_statuses(&sandbox)?, show(&sandbox, id)?.cost);
    let event = EventBody::Plan { plan, injected: BTreeMap::new() };
    sandbox.write(&Actor::agent("planner"), |transaction| record_plan(transaction, id, event))?;
    let compiled = show(&sandbox, id)?;
    if let Some(over) = check_budget((compiled.cost, compiled.budget), present_cost) {
        return Err(Error::Refused(vec![over.with_path(proposal.name)]));
    }
    Ok(CompiledPlan {
        recorded: false,
        changes: diff_states(&before, &list_task_statuses(&sandbox)?),
        findings,
        ..compiled
    })
}

/// Checks and compiles a proposal, and records the result in place of any earlier plan.
pub fn propose(
    project: &Project,
    subject: &str,
    proposal: Proposal,
    actor: &Actor,
) -> Result<CompiledPlan> {
    // Compiled under the lock, so that it is checked against the state that it is recorded in.
    project.write(actor, |transaction| {
        let compiled = check(project, subject, proposal)?;
        let plan = compiled.plan.clone().ok_or_else(|| {
            Error::refused(
                code::PLAN_INVALID,
                "the rules do not allow this plan",
                "see `gatefold plan SUBJECT`",
            )
        })?;
        record_plan(
            transaction,
            subject,
            EventBody::Plan { plan, injected: compiled.injected.clone() },
        )?;
        Ok(CompiledPlan { recorded: true, ..compiled })
    })
}
