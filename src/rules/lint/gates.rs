//! Finds gates and conditions that read keys that never exist, or that can never fail.

use serde_json::{Value, json};

use crate::diagnostic::{Finding, suggest_rename};
use crate::rules::settings::describe_type;
use crate::rules::{Artifact, Gate, Job, Phase, Route};
use crate::script::{KeyPath, PathKey, Runtime};

/// Keywords under which a schema may name more keys than its `properties` do.
const OPEN_SCHEMA_KEYWORDS: &[&str] = &[
    "additionalProperties",
    "unevaluatedProperties",
    "dependentSchemas",
    "allOf",
    "anyOf",
    "oneOf",
    "if",
    "$ref",
];

/// What scripts can read of each entry in `phases`.
pub(crate) const PHASE_FIELDS: &[&str] = &[
    "option",
    "note",
    "skip_reason",
    "worker",
    "round",
    "event",
    "run",
    "holds",
    "revisions",
    "reopen_reason",
];

pub(crate) fn lint_gates(runtime: &Runtime, route: &Route) -> Vec<Finding> {
    let mut findings = Vec::new();
    for phase in &route.phases {
        let checks = phase.gates.iter().flat_map(Gate::list_scripts);
        for script in checks.chain(phase.scripts()) {
            findings.extend(
                runtime
                    .list_key_paths(script)
                    .iter()
                    .filter_map(|item| check_key_path(route, item)),
            );
        }
        findings.extend(
            phase.gates.iter().filter_map(|gate| check_gate_effect(runtime, route, phase, gate)),
        );
    }
    findings
}

fn check_gate_effect(
    runtime: &Runtime,
    route: &Route,
    phase: &Phase,
    gate: &Gate,
) -> Option<Finding> {
    let compiled = runtime.compile(&gate.check).ok()?;
    if compiled.ends_in_assignment() {
        let message =
            format!("the gate `{}` ends in an assignment, so it returns no value", gate.code);
        return Some(
            gate.check.span.create_diagnostic(message, "compare with `==`, or end with the result"),
        );
    }
    if gate.handoff && compiled.uses("before") {
        let message = format!("the gate `{}` never runs: a handoff has no `before`", gate.code);
        return Some(gate.check.span.create_diagnostic(message, "remove `handoff`"));
    }
    // A gate runs only once the phase's required outputs are there.
    let is_present = |name: &str| {
        route.find_artifact(name).is_some_and(|index| {
            let artifact = &route.artifacts[index];
            phase.writes.contains(&index)
                && !(gate.handoff || artifact.optional || artifact.when.is_some())
        })
    };
    let has_check = gate.command.is_none() || gate.get_command().is_some_and(|rule| rule.has_check);
    (has_check && runtime.always_passes(&gate.check, &is_present)).then(|| {
        let message = format!("the gate `{}` can never fail", gate.code);
        gate.check
            .span
            .create_diagnostic(message, "check something that the work decides")
            .into_warning()
    })
}

fn check_key_path(route: &Route, key_path: &KeyPath) -> Option<Finding> {
    match (key_path.name.as_str(), key_path.keys.as_slice()) {
        ("settings", [key, ..]) if key.is_guarded && !route.defaults.contains_key(&key.name) => {
            let fix = suggest_rename(&key.name, route.defaults.keys().map(String::as_str));
            Some(key.span.create_diagnostic(format!("there is no setting `{}`", key.name), fix))
        }
        ("phases", [phase, field]) => {
            check_phase_field(&route.phases[route.find_phase(&phase.name)?], field, key_path)
        }
        (name, [data, keys @ ..]) if data.name == "data" => {
            check_against_schema(&route.artifacts[route.find_artifact(name)?], keys, key_path)
        }
        _ => None,
    }
}

fn check_phase_field(phase: &Phase, field: &PathKey, key_path: &KeyPath) -> Option<Finding> {
    let (id, name) = (&phase.id, field.name.as_str());
    let report_unset = |cause: &str, fix: &str| {
        Some(field.span.create_diagnostic(
            format!("nothing sets the `{name}` of `{id}`, which is {cause}"),
            fix,
        ))
    };
    let decision = match (name, &phase.job) {
        ("option", Job::Decision(decision)) => decision,
        ("option", _) => return report_unset("not a decision", "name a phase that has `ask`"),
        ("skip_reason", _) if phase.skip.is_none() => {
            return report_unset("mandatory", "name a phase that has `skip`");
        }
        _ if PHASE_FIELDS.contains(&name) => return None,
        _ => {
            let fix = suggest_rename(name, PHASE_FIELDS.iter().copied());
            return Some(field.span.create_diagnostic(format!("a phase has no `{name}`"), fix));
        }
    };
    let (value, span) = key_path.compared_with.as_ref()?;
    let input = value.as_str()?;
    let ids = || decision.options.iter().map(|option| option.id.as_str());
    (decision.options_from.is_none() && ids().all(|id| id != input)).then(|| {
        span.create_diagnostic(
            format!("`{}` has no option `{input}`", phase.id),
            suggest_rename(input, ids()),
        )
    })
}

fn check_against_schema(
    artifact: &Artifact,
    keys: &[PathKey],
    key_path: &KeyPath,
) -> Option<Finding> {
    let schema = artifact.schema.as_ref().filter(|_| artifact.part.is_none())?;
    let document = schema.to_document()?;
    let mut part = &document;
    for key in keys {
        part = match part.get("properties").map(|properties| properties.get(&key.name)) {
            Some(Some(Value::Bool(false)) | None) => {
                return check_schema_key(&schema.name, part, key);
            }
            Some(Some(property)) => property,
            None if key.name.parse::<i64>().is_ok() && part.get("prefixItems").is_none() => {
                part.get("items")?
            }
            None => return None,
        };
    }
    let (value, span) = key_path.compared_with.as_ref()?;
    if let Some(actual) = find_mismatched_type(part, keys, value) {
        let (key, literal_type) = (&keys.last()?.name, describe_type(value));
        let message = format!(
            "`{key}` is {actual} in the schema `{}`, and is compared with {literal_type}",
            schema.name
        );
        let fix = match value {
            Value::Null => format!("test whether the key exists with `\"{key}\" in …`"),
            _ if actual == "a list" => "test `.is_empty()`, or compare `.len()`".into(),
            _ => format!("compare it with {actual}"),
        };
        return Some(span.create_diagnostic(message, fix));
    }
    let allowed = match part.get("const") {
        Some(only) => std::slice::from_ref(only),
        None => part.get("enum")?.as_array()?,
    };
    let (key, input) = (keys.last()?, value.as_str()?);
    (!allowed.contains(value)).then(|| {
        let message =
            format!("the schema `{}` does not allow `{input}` for `{}`", schema.name, key.name);
        span.create_diagnostic(
            message,
            suggest_rename(input, allowed.iter().filter_map(Value::as_str)),
        )
    })
}

/// Names the one type that the schema `part` of `keys` allows, if `literal` has another.
fn find_mismatched_type(part: &Value, keys: &[PathKey], literal: &Value) -> Option<&'static str> {
    let example = match part.get("type")?.as_str()? {
        "array" => json!([]),
        "object" => json!({}),
        "integer" | "number" => json!(0),
        "string" => json!(""),
        "boolean" => json!(true),
        _ => return None,
    };
    // `get` returns `()` for an absent key.
    let tests_presence = literal.is_null() && keys.iter().any(|key| key.is_guarded);
    Some(describe_type(&example)).filter(|name| !tests_presence && *name != describe_type(literal))
}

fn check_schema_key(schema: &str, object: &Value, key: &PathKey) -> Option<Finding> {
    let (name, properties) = (&key.name, object["properties"].as_object()?);
    if object.get("patternProperties").is_some() {
        return None;
    }
    let others = properties.keys().map(String::as_str).filter(|known| known != name);
    let fix = suggest_rename(name, others).with_suffix(" (or add it to the schema's `properties`)");
    if object["additionalProperties"] == false || properties.contains_key(name) {
        let message = format!("the schema `{schema}` does not allow the key `{name}`");
        return Some(key.span.create_diagnostic(message, fix));
    }
    let is_required =
        object["required"].as_array().is_some_and(|keys| keys.iter().any(|item| item == name));
    if is_required || OPEN_SCHEMA_KEYWORDS.iter().any(|keyword| object.get(keyword).is_some()) {
        return None;
    }
    let message = format!("the schema `{schema}` does not declare the key `{name}`");
    let finding = key.span.create_diagnostic(message, fix);
    // Without a guard, the rule at least fails closed.
    Some(if key.is_guarded { finding } else { finding.into_warning() })
}
