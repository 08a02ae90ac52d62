//! Computes the writers of each artifact, and the ancestors of each phase.

use oxc_index::IndexVec;

use crate::rules::model::{ArtifactWriter, Route};
use crate::rules::{ArtifactId, PhaseId, RouteId};

pub(crate) fn link_routes(routes: &mut IndexVec<RouteId, Route>) {
    for route in routes.iter_mut() {
        link_phases(route);
    }
    let mut writers = Vec::new();
    for (route, rules) in routes.iter_enumerated() {
        for (phase, rules) in rules.phases.iter_enumerated() {
            writers.extend(rules.writes.iter().map(|&artifact| ArtifactWriter {
                route,
                phase,
                artifact,
            }));
        }
    }
    for route in routes.indices() {
        for index in routes[route].artifacts.indices() {
            let others = writers
                .iter()
                .copied()
                .filter(|writer| writes_for_another(routes, route, index, writer))
                .collect();
            routes[route].artifacts[index].other_writers = others;
        }
    }
    let artifacts = routes.iter().flat_map(|route| &route.artifacts);
    for writer in artifacts.flat_map(|artifact| artifact.other_writers.clone()).collect::<Vec<_>>()
    {
        routes[writer.route].artifacts[writer.artifact].is_shared = true;
    }
    // Last, so that an included phase stays the only writer of its outputs.
    routes.iter_mut().for_each(add_included_outputs);
}

fn add_included_outputs(route: &mut Route) {
    for index in route.phases.indices() {
        let phase = &route.phases[index];
        let outputs = phase.includes.iter().flat_map(|&included| &route.phases[included].writes);
        let outputs = Vec::from_iter(
            outputs.copied().filter(|&output| phase.artifacts().all(|own| own != output)),
        );
        route.phases[index].writes.extend(&outputs);
        route.phases[index].included_outputs = outputs;
    }
}

fn writes_for_another(
    routes: &IndexVec<RouteId, Route>,
    route: RouteId,
    index: ArtifactId,
    writer: &ArtifactWriter,
) -> bool {
    let artifact = &routes[route].artifacts[index];
    let written = &routes[writer.route].artifacts[writer.artifact];
    // A list may name another subject's files through variables of its own.
    let kept_to_subject =
        artifact.is_per_subject && written.is_per_subject && !artifact.refers_to_previous;
    let alone = writer.route == route && (kept_to_subject || routes[route].variables.is_empty());
    let excluded = || {
        written.globs.is_excluded(&artifact.pattern().to_string())
            || artifact.globs.is_excluded(&written.pattern().to_string())
    };
    !alone
        && artifact.changes.is_none()
        && artifact.pattern().overlaps(written.pattern())
        && !excluded()
}

fn link_phases(route: &mut Route) {
    for index in route.artifacts.indices() {
        let writes = |phase: &PhaseId| {
            route.phases[*phase].writes.iter().any(|&written| route.may_share_files(index, written))
        };
        route.artifacts[index].writers = match route.artifacts[index].changes {
            Some(phase) => {
                // A phase cannot be bound to its own changes, but its gates may read them.
                let own = &mut route.phases[phase];
                own.context.extend(own.reads.extract_if(.., |read| *read == index));
                vec![phase]
            }
            None => route.phases.indices().filter(writes).collect(),
        };
    }
    for index in route.phases.indices() {
        let phase = &route.phases[index];
        // Whatever `after` says, a phase waits for the earlier ones whose results it is bound to.
        let writers = phase
            .reads
            .iter()
            .flat_map(|&read| &route.artifacts[read].writers)
            .filter(|&&writer| writer < index);
        let (mut after, mut ancestors) = (Vec::new(), Vec::new());
        for &earlier in phase.after.iter().chain(writers).chain(&phase.follows) {
            if !ancestors.contains(&earlier) {
                after.push(earlier);
                ancestors.extend(route.phases[earlier].ancestors.iter().chain([&earlier]));
            }
        }
        ancestors.sort_unstable();
        ancestors.dedup();
        (route.phases[index].after, route.phases[index].ancestors) = (after, ancestors);
    }
}
