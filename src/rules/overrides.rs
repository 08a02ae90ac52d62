//! The settings that `gatefold.toml` and `--set` give, checked against those that the routes declare.

use std::collections::BTreeSet;

use oxc_index::IndexVec;
use serde_json::Value;

use super::settings::{self, Values};
use super::{Config, Route, RouteId};
use crate::diagnostic::{Finding, Fix, code, suggest_rename};

pub struct Override {
    pub layer: &'static str,
    pub values: Values,
}

/// Returns a message and a fix if no route accepts `value` for `key`.
fn validate_override(
    routes: &IndexVec<RouteId, Route>,
    key: &str,
    value: &Value,
) -> Option<(String, Fix)> {
    let mut declaring = routes.iter().filter(|route| route.defaults.contains_key(key)).peekable();
    if declaring.peek().is_none() {
        let known: BTreeSet<_> = routes.iter().flat_map(|route| route.defaults.keys()).collect();
        return Some((
            format!("no route declares the setting `{key}`"),
            suggest_rename(key, known.into_iter().map(String::as_str)),
        ));
    }
    let (message, fix) =
        declaring.find_map(|route| settings::validate_setting(&route.defaults, key, value))?;
    Some((message, fix))
}

/// Unless `own_rules`, a setting that no route declares is ignored: a dry run may use unrelated
/// rules.
pub(crate) fn collect_project_overrides(
    routes: &IndexVec<RouteId, Route>,
    config: &Config,
    own_rules: bool,
    diagnostics: &mut Vec<Finding>,
) -> Values {
    // A route that could not be read may declare anything.
    let complete = own_rules && routes.iter().all(|route| !route.phases.is_empty());
    let mut values = Values::new();
    for (key, value) in &config.settings {
        let declared = routes.iter().any(|route| route.defaults.contains_key(&key.value));
        match validate_override(routes, key, value) {
            Some((message, fix)) if declared || complete => {
                diagnostics.push(key.span.create_diagnostic(message, fix))
            }
            Some(_) => {}
            None => drop(values.insert(key.value.clone(), value.clone())),
        }
    }
    values
}

/// `assignments` are `KEY=VALUE`.
pub(crate) fn parse_assignments(
    routes: &IndexVec<RouteId, Route>,
    assignments: &[String],
    diagnostics: &mut Vec<Finding>,
) -> Values {
    let mut values = Values::new();
    for text in assignments {
        match parse_assignment(routes, text) {
            Ok((key, value)) => drop(values.insert(key, value)),
            Err((message, fix)) => {
                diagnostics.push(Finding::new(code::BAD_USAGE, message, fix.text))
            }
        }
    }
    values
}

fn parse_assignment(
    routes: &IndexVec<RouteId, Route>,
    text: &str,
) -> Result<(String, Value), (String, Fix)> {
    let (key, literal) = text.split_once('=').ok_or_else(|| {
        (format!("`--set {text}` has no value"), "write `--set KEY=VALUE`".into())
    })?;
    let (key, literal) = (key.trim(), literal.trim());
    let expects_string =
        routes.iter().any(|route| route.defaults.get(key).is_some_and(Value::is_string));
    let parsed = toml::from_str::<Values>(&format!("value = {literal}"))
        .ok()
        .and_then(|mut table| table.remove("value"));
    let value = parsed
        .filter(|value| value.is_string() || !expects_string)
        .unwrap_or_else(|| literal.into());
    validate_override(routes, key, &value).map_or(Ok((key.into(), value)), Err)
}
