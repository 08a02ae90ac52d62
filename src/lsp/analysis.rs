//! Runs the steps of `gatefold check` on a snapshot.

use std::sync::Arc;

use super::rule_root::FileRole;
use super::snapshot::Snapshot;
use crate::diagnostic::{Error, Finding, Result, Source};
use crate::rules::agents::check_agent_names;
use crate::rules::{Config, RuleSet};
use crate::tools::test::validate_test_file;

/// Returns the findings, and the part of the rules that loads. `previous` is an earlier version.
pub(super) fn check_snapshot(
    snapshot: &Snapshot,
    previous: Option<&RuleSet>,
) -> (Vec<Finding>, Option<RuleSet>) {
    let (view, mut findings) = (&snapshot.view, Vec::new());
    // Unlike the command, this goes on after an error in the configuration.
    let config = if snapshot.root.is_project {
        record_errors(Config::check_conflict_copies(&**view), &mut findings);
        record_errors(Config::read(&**view), &mut findings).unwrap_or_default()
    } else {
        Config::default()
    };
    let loaded = snapshot.load_rules(view.clone(), &config, previous);
    let Some((rules, errors)) = record_errors(loaded, &mut findings) else {
        return (findings, None);
    };
    if record_errors(rules.require_no_errors(errors), &mut findings).is_some() {
        record_errors(check_agent_names(&config.agents, &rules), &mut findings);
        findings.extend(rules.check().map_or_else(Error::into_findings, |report| report.findings));
    }
    for (path, buffer) in &snapshot.buffers {
        if matches!(
            snapshot.root.classify_file(path),
            FileRole::Toml("scenario") | FileRole::UnitTests
        ) {
            let source = Arc::new(Source { path: path.to_string(), text: buffer.text.clone() });
            findings.extend(validate_test_file(&rules.runtime, &source));
        }
    }
    (findings, Some(rules))
}

fn record_errors<T>(result: Result<T>, findings: &mut Vec<Finding>) -> Option<T> {
    result.map_err(|error| findings.extend(error.into_findings())).ok()
}
