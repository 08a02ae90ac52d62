//! A subject's task graph under its plan, and what it costs.

use schemars::JsonSchema;
use serde::Serialize;

use super::Plan;
use crate::derive::{SubjectContext, eval_when, get_max_rounds, is_phase_applicable};
use crate::diagnostic::Result;
use crate::rules::{PhaseId, Route, TaskKind};
use crate::script::{self, Script};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PlanNode {
    pub phase: String,
    pub kind: TaskKind,
    pub origin: NodeOrigin,
    /// Whether it runs, or may be skipped, is known only when it is reached.
    pub conditional: bool,
    /// The phases that it waits for: by the rules, and by the plan's order.
    pub after: Vec<String>,
    pub gates: Vec<String>,
    /// The formal files that it writes.
    pub formal: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeOrigin {
    /// The plan names it, or its settings enable it.
    Planned,
    /// The plan omits it, and the rules add it.
    Injected,
    /// The plan skips it, as the rules allow.
    Skipped,
    /// Its `when` is false.
    Off,
}

/// Whether the results of `scripts` cannot change as work proceeds.
pub(crate) fn is_constant<'s>(
    context: &SubjectContext,
    scripts: impl IntoIterator<Item = &'s Script>,
) -> bool {
    scripts.into_iter().all(|script| {
        context.list_used_artifacts(script).is_empty()
            && !context.uses_name(script, "phases")
            && !context.uses_name(script, "conflicts")
    })
}

pub(crate) fn build_graph(context: &SubjectContext) -> Result<Vec<PlanNode>> {
    let (route, none, unplanned) = (context.route, Plan::default(), context.resolve_layers(None)?);
    let plan = context.get_plan().unwrap_or(&none);
    let node = |index: PhaseId| {
        let phase = &route.phases[index];
        let is_certain = is_constant(context, &phase.when);
        let step = plan.steps.iter().position(|step| step.contains(&phase.id));
        let origin = if is_certain && !is_phase_applicable(context, index)? {
            NodeOrigin::Off
        } else if plan.skip.contains_key(&phase.id) && route.plan_may_skip(phase) {
            NodeOrigin::Skipped
        } else if step.is_some()
            || (is_certain && !eval_when(context, index, Some(&unplanned.values))?)
        {
            NodeOrigin::Planned
        } else {
            NodeOrigin::Injected
        };
        let mut after: Vec<String> =
            phase.after.iter().map(|&item| route.phases[item].id.clone()).collect();
        for id in step.and_then(|step| plan.steps.get(step.checked_sub(1)?)).into_iter().flatten() {
            after.extend((!after.contains(id)).then(|| id.clone()));
        }
        let formal = phase.writes.iter().filter(|&&written| route.artifacts[written].formal);
        Ok(PlanNode {
            phase: phase.id.clone(),
            kind: phase.kind(),
            origin,
            conditional: !is_certain
                || (origin == NodeOrigin::Skipped && !is_constant(context, &phase.skip)),
            after,
            gates: phase.gates.iter().map(|gate| gate.code.clone()).collect(),
            formal: formal
                .filter_map(|&item| Some(context.bind_globs(item)?.pattern.to_string()))
                .collect(),
        })
    };
    Ok(sort_topologically(route.phases.indices().map(node).collect::<Result<_>>()?))
}

/// The route's order, as far as the plan leaves it.
fn sort_topologically(mut nodes: Vec<PlanNode>) -> Vec<PlanNode> {
    let mut ordered = Vec::new();
    while !nodes.is_empty() {
        let is_free =
            |node: &PlanNode| nodes.iter().all(|other| !node.after.contains(&other.phase));
        ordered.push(nodes.remove(nodes.iter().position(is_free).unwrap_or(0)));
    }
    ordered
}

/// How many work tasks the subject takes if every gate that sends work back uses all its rounds.
fn count_max_tasks(context: &SubjectContext, graph: &[PlanNode]) -> i64 {
    let route: &Route = context.route;
    let runs = |node: &&PlanNode| {
        matches!(node.origin, NodeOrigin::Planned | NodeOrigin::Injected) || node.conditional
    };
    let running: Vec<PhaseId> =
        graph.iter().filter(runs).filter_map(|item| route.find_phase(&item.phase)).collect();
    let work =
        || running.iter().copied().filter(|&phase| route.phases[phase].kind() == TaskKind::Work);
    let follows = |later: PhaseId, earlier| {
        later == earlier || route.phases[later].ancestors.contains(&earlier)
    };
    let revisions = running.iter().flat_map(|&sender| {
        route.phases[sender].gates.iter().filter_map(move |gate| {
            let target = route.find_phase(gate.back_to.as_ref()?)?;
            let redone = work().filter(|&phase| follows(phase, target) && follows(sender, phase));
            Some(redone.count() as i64 * (i64::from(get_max_rounds(context, sender, gate)) - 1))
        })
    });
    work().count() as i64 + revisions.sum::<i64>()
}

pub(crate) fn compute_cost_and_budget(
    context: &SubjectContext,
    graph: &[PlanNode],
) -> Result<(f64, Option<f64>)> {
    let (planning, tasks) = (&context.route.planning, count_max_tasks(context, graph));
    let number = |script: &Script| -> Result<f64> {
        let scope = |name: &str| {
            if name == "tasks" { Ok(tasks.into()) } else { context.resolve_name(name) }
        };
        let value = context.deriver.rules.runtime.eval(script, &scope)?;
        let number = value.as_float().ok().or(value.as_int().ok().map(|whole| whole as f64));
        let report_type = || {
            script.create_error(format!(
                "it returned {}; expected a finite number",
                script::describe_type(&value)
            ))
        };
        Ok(number.filter(|number| number.is_finite()).ok_or_else(report_type)?)
    };
    let cost = planning.cost.as_ref().map_or(Ok(tasks as f64), number)?;
    Ok((cost, planning.budget.as_ref().map(number).transpose()?))
}
