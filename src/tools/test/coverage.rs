//! Which gates were seen passing, and which failing.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Serialize;

use crate::derive::{GateObservation, GateObserver, GateOutcome};
use crate::parallel::lock_mutex;
use crate::rules::{Gate, Phase, Route, RuleSet};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct GateCoverage {
    pub code: String,
    /// `route/phase`. A gate in a group is written once, and counts once for all its phases.
    pub phases: Vec<String>,
    pub file: String,
    pub line: usize,
    pub seen_passing: bool,
    pub seen_failing: bool,
}

/// A route, a phase, where the gate is written, and whether it passed.
type CoverageHit = (String, String, (String, usize), bool);

#[derive(Default)]
pub(crate) struct Coverage(Arc<Mutex<HashSet<CoverageHit>>>);

fn create_hit(route: &Route, phase: &Phase, gate: &Gate, passed: bool) -> CoverageHit {
    let location = (gate.span.source.path.clone(), gate.span.range.start);
    (route.id.clone(), phase.id.clone(), location, passed)
}

impl GateCoverage {
    pub(crate) fn is_covered(&self) -> bool {
        self.seen_passing && self.seen_failing
    }
}

impl Coverage {
    pub(crate) fn create_observer(&self) -> GateObserver {
        let seen = self.0.clone();
        Arc::new(move |context, phase, gate, GateObservation { outcome, .. }| {
            let (route, passed) = (context.route, outcome == GateOutcome::Passed);
            if outcome != GateOutcome::Erred {
                lock_mutex(&seen).insert(create_hit(route, &route.phases[phase], gate, passed));
            }
        })
    }

    pub(crate) fn summarize(&self, rules: &RuleSet) -> Vec<GateCoverage> {
        let (seen, mut gates) = (lock_mutex(&self.0), Vec::<GateCoverage>::new());
        for (route, phase) in rules.routes.iter().flat_map(|r| r.phases.iter().map(move |p| (r, p)))
        {
            for gate in &phase.gates {
                let was = |passed| seen.contains(&create_hit(route, phase, gate, passed));
                let coverage = GateCoverage {
                    code: gate.code.clone(),
                    phases: vec![format!("{}/{}", route.id, phase.id)],
                    file: gate.span.source.path.clone(),
                    line: gate.span.line(),
                    seen_passing: was(true),
                    seen_failing: was(false),
                };
                let is_same = |known: &&mut GateCoverage| {
                    (&known.code, &known.file, known.line)
                        == (&coverage.code, &coverage.file, coverage.line)
                        && !known.phases.contains(&coverage.phases[0])
                };
                match gates.iter_mut().find(is_same) {
                    Some(known) => {
                        known.phases.extend(coverage.phases);
                        known.seen_passing |= coverage.seen_passing;
                        known.seen_failing |= coverage.seen_failing;
                    }
                    None => gates.push(coverage),
                }
            }
        }
        gates
    }
}
