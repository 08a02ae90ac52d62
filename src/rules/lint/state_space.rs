//! Checks the state space of each route, for any gate results, conditions and options.
//!
//! Finishing a phase never makes another illegal, and a send-back only returns to an earlier state.
//! So the states need not be enumerated: the shortest path to a phase is through its ancestors, and
//! if any order reaches the end, so does taking each phase when it becomes legal.

use crate::diagnostic::{Finding, Span};
use crate::rules::{ArtifactId, Job, LayerSource, Phase, PhaseId, Route, RuleSet};

pub(crate) fn lint_state_space(rules: &RuleSet) -> Vec<Finding> {
    let mut diagnostics = super::deadlocks::find_deadlocked_phases(rules);
    for route in &rules.routes {
        for (index, phase) in route.phases.iter_enumerated() {
            diagnostics.extend(check_decision_exit(route, phase));
            diagnostics.extend(check_action_writes(rules, route, phase));
            diagnostics.extend(check_send_backs(rules, route, phase));
            diagnostics.extend(check_formal_write_order(route, index));
            diagnostics.extend(check_answer_is_used(rules, route, index));
        }
    }
    diagnostics
}

/// The shortest path to `phase`, and then to `last`.
fn format_shortest_path(route: &Route, phase: &Phase, last: Option<&Phase>) -> String {
    let step = |&index: &PhaseId| {
        let passed = &route.phases[index];
        match passed.job.options().iter().find(|option| option.back_to.is_none()) {
            Some(option) => format!("{} ({})", passed.id, option.id),
            None => passed.id.clone(),
        }
    };
    let ends = [phase].into_iter().chain(last).map(|phase| phase.id.clone());
    let steps: Vec<String> = phase.ancestors.iter().map(step).chain(ends).collect();
    format!("start → {}", steps.join(" → "))
}

pub(super) fn report_dead_end(route: &Route, phase: &Phase, cause: &str, fix: &str) -> Finding {
    let path = format_shortest_path(route, phase, None);
    phase.span.create_diagnostic(format!("the end cannot be reached, as {cause}: {path}"), fix)
}

fn check_decision_exit(route: &Route, phase: &Phase) -> Option<Finding> {
    let Job::Decision(decision) = &phase.job else { return None };
    let has_exit = decision.options_from.is_some()
        || decision.options.iter().any(|option| option.back_to.is_none())
        || !phase.when.is_empty()
        || phase.skip.is_some();
    (!has_exit).then(|| {
        let cause = format!("every option of `{}` goes back", phase.id);
        report_dead_end(route, phase, &cause, "add an option without `back_to`")
    })
}

fn check_action_writes(rules: &RuleSet, route: &Route, phase: &Phase) -> Option<Finding> {
    let Job::Action(script) = &phase.job else { return None };
    let new = phase.writes.iter().filter(|index| !phase.updates.contains(index));
    let output =
        new.map(|&index| &route.artifacts[index]).find(|item| item.is_always_required())?;
    (!rules.runtime.mentions_word(script, "write")).then(|| {
        let cause = format!("the action `{}` never writes `{}`", phase.id, output.name);
        report_dead_end(route, phase, &cause, &format!("call `write({}, …)` in `run`", output.name))
    })
}

/// An action gives the same result again, unless it can see that it was sent back.
fn check_send_backs(rules: &RuleSet, route: &Route, phase: &Phase) -> Vec<Finding> {
    let report_error = |(target, _, span): (&String, &String, &Span)| {
        let target = &route.phases[route.find_phase(target)?];
        let Job::Action(script) = &target.job else { return None };
        let may_differ = rules.runtime.compile(script).ok()?.uses("phases")
            || !target.context.is_empty()
            || !target.updates.is_empty()
            || target.artifacts().any(|index| {
                let artifact = &route.artifacts[index];
                artifact.editable || artifact.writers.is_empty()
            });
        (!may_differ).then(|| {
            let message = format!(
                "the end cannot be reached, as the action `{}` can only repeat what was rejected: {}",
                target.id,
                format_shortest_path(route, phase, Some(target))
            );
            span.create_diagnostic(message, "send the work back to a phase that writes the action's inputs")
        })
    };
    phase.list_send_backs().filter_map(report_error).collect()
}

fn find_formal_output(route: &Route, phase: &Phase) -> Option<ArtifactId> {
    phase.writes.iter().copied().find(|&index| route.artifacts[index].formal)
}

fn check_formal_write_order(route: &Route, index: PhaseId) -> Option<Finding> {
    let phase = &route.phases[index];
    let output = &route.artifacts[find_formal_output(route, phase)?];
    let ancestor_outputs =
        phase.ancestors.iter().flat_map(|&earlier| &route.phases[earlier].writes);
    let inputs: Vec<ArtifactId> =
        ancestor_outputs.chain(&phase.reads).chain(&phase.context).copied().collect();
    // Ignore a branch of the route that writes other formal files from other inputs.
    let is_independent_branch = |other: &&Phase| {
        let shares =
            |&read: &ArtifactId| inputs.iter().any(|&own| route.may_share_files(read, own));
        find_formal_output(route, other).is_some()
            && !other.reads.is_empty()
            && !other.reads.iter().any(shares)
    };
    let branches: Vec<&Phase> = route.phases.iter().filter(is_independent_branch).collect();
    let is_missed = |earlier: &PhaseId| {
        let rules = &route.phases[*earlier];
        rules.skip.is_none()
            && !phase.ancestors.contains(earlier)
            && find_formal_output(route, rules).is_none()
            && branches.iter().all(|branch| !branch.ancestors.contains(earlier))
    };
    let missed: Vec<&Phase> = route
        .phases
        .indices()
        .take(index.index())
        .filter(is_missed)
        .map(|item| &route.phases[item])
        .collect();
    let names = |phases: &mut dyn Iterator<Item = &&Phase>| {
        phases.map(|phase| format!("`{}`", phase.id)).collect::<Vec<_>>().join(", ")
    };
    let is_last = |earlier: &&&Phase| {
        let follows = |later: &&Phase| {
            later.ancestors.iter().any(|&item| route.phases[item].id == earlier.id)
        };
        !missed.iter().any(follows)
    };
    (!missed.is_empty()).then(|| {
        let message = format!(
            "the formal artifact `{}` can be written without the mandatory {}: {}",
            output.name,
            names(&mut missed.iter()),
            format_shortest_path(route, phase, None)
        );
        let last = names(&mut missed.iter().filter(is_last));
        phase
            .span
            .create_diagnostic(message, format!("add {last} to the `after` of `{}`", phase.id))
    })
}

/// Reports a decision whose options all lead to the same formal write.
fn check_answer_is_used(rules: &RuleSet, route: &Route, index: PhaseId) -> Option<Finding> {
    let (decision, runtime) = (&route.phases[index], &rules.runtime);
    let forward_options: Vec<_> =
        decision.job.options().iter().filter(|item| item.back_to.is_none()).collect();
    let [first, .., last] = forward_options[..] else { return None };
    let later = || route.phases.iter().filter(|phase| phase.ancestors.contains(&index));
    let writer = later().find(|phase| find_formal_output(route, phase).is_some())?;
    let of_layers = route.layers.iter().filter_map(|layer| match &layer.source {
        LayerSource::Script(script) => Some(script),
        _ => None,
    });
    let is_read = later()
        .chain([decision])
        .flat_map(|phase| phase.scripts().chain(phase.gates.iter().map(|gate| &gate.check)))
        .chain(
            route.artifacts.iter().flat_map(|artifact| artifact.when.iter().chain(&artifact.list)),
        )
        .chain(of_layers)
        .any(|script| runtime.may_read(script, "phases", &decision.id));
    (!is_read && later().all(|phase| !phase.follows.contains(&index))).then(|| {
        let (id, first, last) = (&decision.id, &first.id, &last.id);
        let step = |option: &str| format!("→ {id} ({option})");
        let path = format_shortest_path(route, writer, None).replace(&step(first), &step(last));
        let message = format!("every answer to `{id}` leads to a formal write: {path}");
        let fix = format!(
            "give `{last}` a `back_to`, or give `{}` `when = 'phases[\"{id}\"].option == \"{first}\"'`",
            writer.id
        );
        decision.span.create_diagnostic(message, fix).into_warning()
    })
}
