//! Resolving what a route lets a plan change.

use serde_json::{Number, Value};

use super::Resolver;
use crate::rules::planning::Planning;
use crate::rules::settings::{Values, describe_type};
use crate::rules::syntax::raw::{self, Bounds};

impl Resolver<'_> {
    pub(super) fn resolve_planning(&mut self, raw: &raw::Planning, defaults: &Values) -> Planning {
        let mut settings = Vec::new();
        for (key, bounds) in &raw.settings {
            let Some(default) = self.find_setting(key, defaults) else { continue };
            match check_bounds(default, bounds) {
                Some(fix) => {
                    let message = format!("these bounds do not fit {}", describe_type(default));
                    self.report(&key.span, message, fix);
                }
                None => settings.push((key.clone(), bounds.clone())),
            }
        }
        Planning {
            budget: raw.budget.as_ref().map(|text| self.resolve_script(text)),
            cost: raw.cost.as_ref().map(|text| self.resolve_script(text)),
            max_rounds: raw.max_rounds,
            settings,
            schema: Default::default(),
        }
    }
}

/// An agent chooses the value, so nothing is left unbounded.
fn check_bounds(default: &Value, Bounds { min, max, one_of, .. }: &Bounds) -> Option<&'static str> {
    let range = [min, max].map(|end| end.as_ref().and_then(Number::as_f64));
    let has_no_range = range == [None, None];
    let is_listed = has_no_range && !one_of.is_empty();
    let are_alike = one_of.iter().all(|value| describe_type(value) == describe_type(default));
    let (fits, fix) = match default {
        Value::Number(_) => (
            (is_listed && are_alike)
                || (one_of.is_empty() && matches!(range, [Some(min), Some(max)] if min <= max)),
            "give `min` and a `max` that is no lower, or numbers in `one_of`",
        ),
        Value::Bool(_) => (has_no_range && are_alike, "give it no bounds"),
        Value::Array(_) => (is_listed, "list the allowed items in `one_of`"),
        _ => (is_listed && are_alike, "list the allowed values in `one_of`"),
    };
    (!fits).then_some(fix)
}
