//! Rejects routes that could lose text, invalidate their own receipts or never finish.

use oxc_index::{Idx, IndexVec};

use crate::diagnostic::{Finding, Span, suggest_rename};
use crate::rules::model::{Job, Phase, Route, Subjects};
use crate::rules::{ArtifactId, PhaseId, RouteId};
use crate::vfs::ProjectPath;

pub(crate) fn validate_structure(
    routes: &IndexVec<RouteId, Route>,
    diagnostics: &mut Vec<Finding>,
) {
    for cycle in find_cycles(routes.len(), |route: RouteId| routes[route].needs.clone()) {
        let names: Vec<_> =
            cycle.iter().chain(&cycle[..1]).map(|&route| routes[route].id.as_str()).collect();
        let span = Span::whole_file(&routes[cycle[0]].span.source);
        let start = span.source.text.find("\nneeds").map_or(0, |line_end| line_end + 1);
        diagnostics.push(span.narrow_to_word(&span.source.text, start).create_diagnostic(
            format!("`needs` makes a cycle: {}", names.join(" → ")),
            "remove one of these",
        ));
    }
    for route in routes {
        for (position, phase) in route.phases.iter_enumerated() {
            let mut report = |message: String, fix: &str| {
                diagnostics.push(phase.span.create_diagnostic(message, fix))
            };
            check_writes(routes, route, phase, &mut report);
            check_reads(route, position, &mut report);
            check_send_backs(routes, route, phase, diagnostics);
        }
    }
}

/// Finds the cycles among `count` nodes, each starting at its lowest node.
pub(crate) fn find_cycles<Id: Idx>(
    count: usize,
    next: impl Fn(Id) -> Vec<Id>,
) -> impl Iterator<Item = Vec<Id>> {
    (0..count).map(Id::from_usize).filter_map(move |start| {
        find_cycle_from(count, &next, start).filter(|cycle| cycle.iter().min() == Some(&start))
    })
}

fn find_cycle_from<Id: Idx>(
    count: usize,
    next: &impl Fn(Id) -> Vec<Id>,
    start: Id,
) -> Option<Vec<Id>> {
    let mut pending = vec![vec![start]];
    let mut seen = vec![false; count];
    while let Some(path) = pending.pop() {
        for needed in next(*path.last()?) {
            if needed == start {
                return Some(path);
            }
            if !std::mem::replace(&mut seen[needed.index()], true) {
                pending.push([path.as_slice(), &[needed]].concat());
            }
        }
    }
    None
}

fn check_writes(
    routes: &IndexVec<RouteId, Route>,
    route: &Route,
    phase: &Phase,
    report: &mut impl FnMut(String, &str),
) {
    let id = &phase.id;
    let is_action = matches!(phase.job, Job::Action(_));
    if phase.reply.is_some_and(|index| route.artifacts[index].is_collection || phase.in_place) {
        report(
            format!("the reply of `{id}` must become one file in a workspace"),
            "name an output that is not a glob or a list, and omit `in_place`",
        );
    }
    for &index in &phase.writes {
        let output = &route.artifacts[index];
        let name = &output.name;
        // A glob may also match formal files; writing one is then refused at completion.
        let is_formal = output.formal
            || routes.iter().flat_map(|route| &route.artifacts).any(|other| {
                other.formal
                    && !output.pattern().is_glob()
                    && other.pattern().covers(&output.pattern().to_string())
            });
        if is_formal && !is_action {
            report(
                format!("`{id}` writes the formal artifact `{name}`, and is not an action"),
                "write a candidate, and promote it with `run`",
            );
        } else if is_formal && !output.formal {
            report(
                format!("`{name}` names a file that is declared formal elsewhere"),
                "add `formal = true` to it",
            );
        } else if output.formal && phase.evidence == crate::rules::Evidence::Files {
            report(format!("the formal artifact `{name}` needs a receipt"), "remove `evidence`");
        }
        if output.changes.is_none()
            && ProjectPath::new(&output.pattern().literal_prefix())
                .is_ok_and(|path| path.is_reserved())
        {
            report(
                format!("the path of `{name}` is reserved for the rules, the ledger or git"),
                "give it another path",
            );
        }
        if output.changes.is_some() {
            report(
                format!("`{name}` is a change set, so it cannot be written"),
                "move it to `reads`",
            );
            continue;
        }
        if output.part.is_some() || output.refers_to_previous {
            report(
                format!("`{name}` is narrowed, or another subject's, so it cannot be written"),
                "write a whole file of this subject",
            );
        }

        let is_reviewed = |earlier: &PhaseId| {
            route.phases[*earlier]
                .writes
                .iter()
                .any(|&written| route.may_share_files(index, written))
        };
        let targets: Vec<_> = phase
            .gates
            .iter()
            .filter_map(|gate| route.find_phase(gate.back_to.as_ref()?))
            .collect();
        // Two phases may work on different files of one source tree.
        if !output.is_untracked() && phase.independent_of.iter().chain(&targets).any(is_reviewed) {
            report(
                format!("`{id}` writes `{name}`, which it reviews"),
                "write the review to a file of its own",
            );
        }
    }
}

fn check_reads(route: &Route, position: PhaseId, report: &mut impl FnMut(String, &str)) {
    let phase = &route.phases[position];
    for &index in &phase.reads {
        let input = &route.artifacts[index];
        if route
            .projections
            .iter()
            .any(|projection| projection.section.is_none() && projection.artifact == index)
        {
            report(
                format!("`{}` is bound to the projection `{}`", phase.id, input.name),
                "move it to `context`",
            );
        }
        let Some(writer) = input
            .writers
            .first()
            .filter(|&&first| first > position)
            .map(|&first| &route.phases[first])
        else {
            continue;
        };
        // A file that is there from the start, and is then updated, may be read before the update.
        let is_subject = matches!(&route.subjects, Subjects::Each { globs, .. } if globs.pattern == *input.pattern());
        let created = writer.writes.iter().any(|&written| {
            route.artifacts[written].pattern() == input.pattern()
                && !writer.updates.contains(&written)
        });
        if (created || input.changes.is_some())
            && input.is_per_subject
            && !is_subject
            && !(input.formal && input.optional)
        {
            let message = format!(
                "`{}` is bound to `{}`, which only the later phase `{}` writes",
                phase.id, input.name, writer.id
            );
            report(
                message,
                "remove it from `reads`; or, if the later phase updates an existing file, add it to that phase's `reads`",
            );
        }
    }
}

fn check_send_backs(
    routes: &IndexVec<RouteId, Route>,
    route: &Route,
    phase: &Phase,
    diagnostics: &mut Vec<Finding>,
) {
    let by_gate = |target| phase.gates.iter().any(|gate| gate.back_to.as_ref() == Some(target));
    for (target, _, span) in phase.list_send_backs() {
        let Some(index) = route.find_phase(target) else {
            let all: Vec<_> = routes
                .iter()
                .flat_map(|r| r.phases.indices().map(|phase| r.format_task_id("", phase)))
                .collect();
            let is_unread = |other: &Route| {
                other.phases.is_empty() && target.split('/').next() == Some(&other.id)
            };
            if !all.contains(target) && !routes.iter().any(is_unread) {
                diagnostics.push(span.create_diagnostic(
                    format!("there is no phase `{target}`"),
                    suggest_rename(target, all.iter().map(String::as_str)),
                ));
            }
            continue;
        };
        // A review that writes what it reviews has been told so.
        let mut inputs = phase.reads.iter().chain(phase.updates.iter().filter(|_| by_gate(target)));
        if !inputs.any(|&read| is_derived_from(route, read, index)) {
            let message = format!(
                "`{}` sends work back to `{target}`, but reads nothing that it writes or that is made from that",
                phase.id
            );
            diagnostics.push(
                span.create_diagnostic(message, format!("add an output of `{target}` to `reads`")),
            );
        }
    }
}

/// Whether `phase` writes `artifact`, or an input of a phase that does, and so on.
fn is_derived_from(route: &Route, artifact: ArtifactId, phase: PhaseId) -> bool {
    let mut reached = vec![phase];
    let has_reached_writer = |reached: &[PhaseId], artifact: ArtifactId| {
        route.artifacts[artifact].writers.iter().any(|writer| reached.contains(writer))
    };
    for (later, rules) in route.phases.iter_enumerated().skip(phase.index() + 1) {
        if rules
            .reads
            .iter()
            .chain(&rules.updates)
            .any(|&input| has_reached_writer(&reached, input))
        {
            reached.push(later);
        }
    }
    has_reached_writer(&reached, artifact)
}
