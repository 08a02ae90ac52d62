//! Checks that only `gatefold check` runs: for rules that load, but do not do what they appear to.

mod deadlocks;
mod files;
mod gates;
mod proxy;
mod state_space;

pub(crate) use gates::PHASE_FIELDS;
use schemars::JsonSchema;
use serde::Serialize;

use super::{RuleSet, sort_diagnostics};
use crate::diagnostic::{Error, Finding, Result};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CheckReport {
    /// Warnings. With any error, the result is a refusal instead.
    pub findings: Vec<Finding>,
    pub routes: usize,
    pub phases: usize,
    pub gates: usize,
}

impl RuleSet {
    /// Returns every error that can be found without a project's files.
    pub fn check(&self) -> Result<CheckReport> {
        let (errors, mistakes) = self.analyze_scripts();
        let findings = sort_diagnostics(
            [
                errors,
                mistakes,
                self.lint(),
                state_space::lint_state_space(self),
                files::lint_files(&self.directory),
            ]
            .concat(),
        );
        if findings.iter().any(Finding::is_error) {
            return Err(Error::Invalid(findings));
        }
        let phases = || self.routes.iter().flat_map(|route| &route.phases);
        Ok(CheckReport {
            findings,
            routes: self.routes.len(),
            phases: phases().count(),
            gates: phases().map(|phase| phase.gates.len()).sum(),
        })
    }

    /// Unlike the state-space checks, this is sound on routes that have other errors.
    pub(super) fn lint(&self) -> Vec<Finding> {
        let mut findings = proxy::lint_proxies(self);
        for route in &self.routes {
            findings.extend(gates::lint_gates(&self.runtime, route));
            findings.extend(deadlocks::find_circular_lists(&self.runtime, route));
        }
        findings
    }
}
