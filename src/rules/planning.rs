//! The schema of what a plan may change in a route, and checks on the settings that a route exposes
//! to plans.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};

use super::syntax::raw::{Bounds, SpannedString};
use super::{Job, Phase, Route, RuleSet, Schema, SettingLock};
use crate::diagnostic::{Finding, Source};
use crate::script::{Script, Template};

const SCHEMA_NAME: &str = "plan.schema.json";
const MAX_REASON_CHARS: usize = 2000;

pub struct Planning {
    pub budget: Option<Script>,
    pub cost: Option<Script>,
    pub max_rounds: Option<u32>,
    pub settings: Vec<(SpannedString, Bounds)>,
    pub(super) schema: OnceLock<Schema>,
}

fn create_table_schema(about: &str, properties: Map<String, Value>) -> Value {
    json!({ "description": about, "type": "object", "properties": properties, "additionalProperties": false })
}

impl Route {
    pub fn writes_formal_file(&self, phase: &Phase) -> bool {
        phase.writes.iter().any(|&index| self.artifacts[index].formal)
    }

    /// A plan may skip only what an agent could skip, and no phase that seals or writes a formal
    /// file.
    pub fn plan_may_skip(&self, phase: &Phase) -> bool {
        let requires_person = phase.is_personal();
        phase.skip.is_some() && !requires_person && !phase.seal && !self.writes_formal_file(phase)
    }

    /// A phase of `steps`, and one in the same or a later step that it must follow.
    pub fn find_misordered_steps<'s>(
        &self,
        steps: &'s [Vec<String>],
    ) -> Option<(&'s String, &'s String)> {
        steps.iter().enumerate().find_map(|(position, step)| {
            step.iter().find_map(|id| {
                let ancestors = &self.phases[self.find_phase(id)?].ancestors;
                let is_ancestor = |id: &&String| {
                    self.find_phase(id).is_some_and(|item| ancestors.contains(&item))
                };
                Some((id, steps[position..].iter().flatten().find(is_ancestor)?))
            })
        })
    }

    pub fn get_plan_schema(&self) -> &Schema {
        self.planning.schema.get_or_init(|| {
            let source = Source {
                path: SCHEMA_NAME.into(),
                text: self.build_plan_schema().to_string().into(),
            };
            Schema::new(
                SCHEMA_NAME,
                &Arc::new(BTreeMap::from([(SCHEMA_NAME.into(), source.into())])),
            )
        })
    }

    fn build_plan_schema(&self) -> Value {
        let ids: Vec<&String> = self.phases.iter().map(|phase| &phase.id).collect();
        let reason = json!({ "type": "string", "pattern": "\\S", "maxLength": MAX_REASON_CHARS });
        let settings = self.planning.settings.iter();
        let settings = settings.filter_map(|(key, bounds)| {
            Some((key.value.clone(), self.build_setting_schema(key, bounds)?))
        });
        let rounds = self.phases.iter().filter_map(|phase| {
            let senders = phase.gates.iter().filter(|gate| gate.back_to.is_some());
            let maximums = senders.map(|gate| {
                let raised = self.planning.max_rounds.filter(|_| !gate.locked && !phase.locked);
                raised.unwrap_or(gate.rounds)
            });
            Some((
                phase.id.clone(),
                json!({ "type": "integer", "minimum": 1, "maximum": maximums.min()? }),
            ))
        });
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": format!("A plan for a subject of `{}`", self.id),
            "type": "object",
            "required": ["reason"],
            "additionalProperties": false,
            "properties": {
                "reason": reason,
                "settings": create_table_schema("For this subject alone.", settings.collect()),
                "steps": {
                    "description": "Phases in order. Those in an inner list may run side by side.",
                    "type": "array",
                    "items": {
                        "if": { "type": "array" },
                        "then": { "minItems": 1, "items": { "enum": ids } },
                        "else": { "enum": ids },
                    },
                },
                "skip": {
                    "description": "Optional phases to do without, each with its reason.",
                    "type": "object",
                    "propertyNames": { "enum": ids },
                    "additionalProperties": reason,
                },
                "rounds": create_table_schema("How often a phase may reject work before a person decides.", rounds.collect()),
            },
        })
    }

    /// Returns `None` if an overlay or a lock fixes the value.
    fn build_setting_schema(&self, key: &str, bounds: &Bounds) -> Option<Value> {
        let default = self.defaults.get(key)?;
        if self.overlays.iter().flat_map(|item| &item.settings).any(|change| *change.key == key) {
            return None;
        }
        let mut schema = match (default, &bounds.one_of[..]) {
            (Value::Bool(_), []) => json!({ "type": "boolean" }),
            (Value::Number(number), []) => {
                let kind = if number.is_f64() { "number" } else { "integer" };
                json!({ "type": kind, "minimum": bounds.min, "maximum": bounds.max })
            }
            (Value::Array(_), items) => {
                json!({ "type": "array", "items": { "enum": items }, "uniqueItems": true })
            }
            (_, values) => json!({ "enum": values }),
        };
        for (_, lock) in self.locks.iter().filter(|(locked, _)| locked.value == key) {
            match lock {
                SettingLock::Open => {}
                SettingLock::AtLeast if default.is_number() => {
                    schema["minimum"] =
                        [&schema["minimum"], default].into_iter().max_by(compare_numbers)?.clone()
                }
                SettingLock::AtMost if default.is_number() => {
                    let ends =
                        [&schema["maximum"], default].into_iter().filter(|end| end.is_number());
                    schema["maximum"] = ends.min_by(compare_numbers)?.clone()
                }
                _ => return None,
            }
        }
        bounds.about.iter().for_each(|about| schema["description"] = about.as_str().into());
        Some(schema)
    }
}

fn compare_numbers(left: &&Value, right: &&Value) -> std::cmp::Ordering {
    left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(std::cmp::Ordering::Equal)
}

impl RuleSet {
    /// Reports each plannable setting that could remove a required phase, or affect a formal file
    /// or a command.
    pub(super) fn validate_planning(&self, route: &Route) -> Vec<Finding> {
        let report_error = |(key, _): &(SpannedString, Bounds)| {
            let reader = self.find_protected_reader(route, key)?;
            let message = format!("a plan may not set `{}`, as it decides {reader}", key.value);
            Some(key.span.create_diagnostic(message, "remove it from `[plan.settings]`"))
        };
        route.planning.settings.iter().filter_map(report_error).collect()
    }

    fn find_protected_reader(&self, route: &Route, key: &str) -> Option<String> {
        let reads = |script: &Script| self.runtime.may_read(script, "settings", key);
        let shows = |template: &Template| {
            let mut accesses = self.runtime.get_accesses(template).unwrap_or_default().iter();
            accesses.any(|item| {
                item.name == "settings" && item.keys.first().is_none_or(|first| first == key)
            })
        };
        let of_phase = |phase: &Phase| {
            let aspect = match &phase.job {
                _ if phase.skip.iter().chain(&phase.skip_reason).any(reads) => "the skipping",
                _ if route.writes_formal_file(phase) && phase.scripts().any(reads) => {
                    "the formal write"
                }
                _ if phase.seal && phase.when.iter().any(reads) => "the seal",
                Job::Decision(decision) if decision.risk.iter().any(shows) => "the risk",
                Job::Command { .. }
                    if phase.job.script().is_some_and(reads)
                        || phase.job.templates().into_iter().any(shows) =>
                {
                    "the command"
                }
                _ => return None,
            };
            Some(format!("{aspect} of `{}`", phase.id))
        };
        let mut artifacts = route.artifacts.iter();
        let artifact =
            artifacts.find(|artifact| artifact.when.iter().chain(&artifact.list).any(reads));
        (route.phases.iter().find_map(of_phase))
            .or_else(|| Some(format!("which files of `{}` are required", artifact?.name)))
            .or_else(|| route.planning.budget.iter().any(reads).then(|| "the budget".into()))
    }
}
