//! Finds inputs that can never exist, because every phase that writes them waits for them.

use oxc_index::{IndexVec, index_vec};

use super::state_space::report_dead_end;
use crate::diagnostic::Finding;
use crate::rules::{ArtifactId, PhaseId, Route, RouteId, RuleSet, Subjects};
use crate::script::Runtime;

/// A route and one of its phases.
type RoutePhase = (RouteId, PhaseId);

type Finished = IndexVec<RouteId, IndexVec<PhaseId, bool>>;

/// The phases that wait for a file whose writers all wait for them in turn.
pub(crate) fn find_deadlocked_phases(rules: &RuleSet) -> Vec<Finding> {
    let routes = &rules.routes;
    let mut finished: Finished =
        routes.iter().map(|item| index_vec![false; item.phases.len()]).collect();
    let steps = || {
        routes.iter_enumerated().flat_map(|(r, item)| item.phases.indices().map(move |p| (r, p)))
    };
    let is_reachable = |finished: &Finished, (route, phase): RoutePhase| {
        !finished[route][phase]
            && routes[route].needs.iter().all(|&needed| !finished[needed].contains(&false))
            && routes[route].phases[phase].after.iter().all(|&earlier| finished[route][earlier])
    };
    let find_missing_input = |finished: &Finished, step: RoutePhase| {
        list_awaited_inputs(rules, step)
            .into_iter()
            .find(|(_, writers)| writers.iter().all(|&(r, p)| !finished[r][p]))
    };
    let mut has_progressed = true;
    while std::mem::take(&mut has_progressed) {
        for step in steps() {
            if is_reachable(&finished, step) && find_missing_input(&finished, step).is_none() {
                (finished[step.0][step.1], has_progressed) = (true, true);
            }
        }
    }
    let report_error = |step: RoutePhase| {
        let (input, writers) = find_missing_input(&finished, step)?;
        let (route, &(other, writer)) = (&routes[step.0], writers.first()?);
        let phase = &route.phases[step.1];
        let cause = format!(
            "`{}` needs `{}`, and `{}`, which writes it, can only come later",
            phase.id,
            route.artifacts[input].name,
            routes[other].format_task_id("", writer)
        );
        Some(report_dead_end(
            route,
            phase,
            &cause,
            "reorder them, or make the input `optional` context",
        ))
    };
    steps().filter(|&step| is_reachable(&finished, step)).filter_map(report_error).collect()
}

/// Returns the inputs that only a phase can create, each with the phases that write it.
fn list_awaited_inputs(
    rules: &RuleSet,
    (route, phase): RoutePhase,
) -> Vec<(ArtifactId, Vec<RoutePhase>)> {
    let (own, reader) = (&rules.routes[route], &rules.routes[route].phases[phase]);
    let writers = |&index: &ArtifactId| {
        let input = &own.artifacts[index];
        let local =
            input.writers.iter().filter(|_| input.is_per_subject).map(|&writer| (route, writer));
        let foreign = input.other_writers.iter().map(|writer| (writer.route, writer.phase));
        let writers: Vec<RoutePhase> =
            local.chain(foreign.filter(|step| step.0 != route)).collect();
        let is_in_condition = reader.when.iter().any(|when| {
            rules.runtime.compile(when).is_ok_and(|compiled| compiled.uses(&input.name))
        });
        let is_updated = writers.iter().any(|&(route, phase)| {
            let route = &rules.routes[route];
            let mut updates = route.phases[phase].updates.iter();
            updates.any(|&item| route.artifacts[item].pattern().overlaps(input.pattern()))
        });
        let has_other_source = matches!(&own.subjects, Subjects::Each { globs, .. } if globs.pattern.overlaps(input.pattern()))
            || own
                .start
                .iter()
                .flat_map(|start| &start.create)
                .any(|&item| own.may_share_files(item, index))
            || own.projections.iter().any(|item| own.may_share_files(item.artifact, index))
            || input.writers.contains(&phase)
            || (!input.is_per_subject && !input.writers.is_empty());
        let is_awaited =
            input.is_always_required() && !input.refers_to_previous && !writers.is_empty();
        (is_awaited && !(is_in_condition || is_updated || has_other_source))
            .then_some((index, writers))
    };
    reader.reads.iter().chain(&reader.context).filter_map(writers).collect()
}

/// Reports `list` scripts that depend on their own result.
pub(crate) fn find_circular_lists(runtime: &Runtime, route: &Route) -> Vec<Finding> {
    let uses = |index: ArtifactId| -> Vec<ArtifactId> {
        let compiled =
            route.artifacts[index].list.as_ref().and_then(|item| runtime.compile(item).ok());
        compiled
            .iter()
            .flat_map(|item| &item.free_variables)
            .filter_map(|(name, _)| route.find_artifact(name))
            .collect()
    };
    let report_error = |cycle: Vec<ArtifactId>| {
        let names =
            cycle.iter().chain(&cycle[..1]).map(|&item| route.artifacts[item].name.as_str());
        let message = format!("`list` makes a cycle: {}", names.collect::<Vec<_>>().join(" → "));
        route.artifacts[cycle[0]]
            .span
            .create_diagnostic(message, "list one of them from other artifacts")
    };
    crate::rules::validate::structure::find_cycles(route.artifacts.len(), uses)
        .map(report_error)
        .collect()
}
