//! Settings in layers: which value wins, and what it overrode.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diagnostic::{Fix, suggest_rename};

pub(crate) type Values = serde_json::Map<String, Value>;

/// How the layers' values for one key combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Merge {
    #[default]
    Replace,
    Union,
    #[serde(rename = "merge")]
    Deep,
    Min,
    Max,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LayerValue {
    pub layer: String,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    /// The layer that won, or the highest of those that were merged.
    pub layer: String,
    pub merge: Merge,
    /// What the other layers set, highest first.
    pub overrode: Vec<LayerValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflict: Option<Conflict>,
}

/// Layers of equal priority that disagree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    pub key: String,
    pub values: Vec<LayerValue>,
    pub settled_by: Option<String>,
}

pub(crate) struct LayerValues<'a> {
    pub id: &'a str,
    pub priority: i64,
    pub values: &'a Values,
}

pub(crate) fn resolve_settings(
    defaults: &Values,
    mut layers: Vec<LayerValues>,
    rules: &[(String, Merge)],
) -> Vec<Setting> {
    layers.sort_by_key(|layer| std::cmp::Reverse(layer.priority));
    let setting = |(key, default): (&String, &Value)| {
        let merge =
            rules.iter().find(|(name, _)| name == key).map_or(Merge::Replace, |(_, merge)| *merge);
        let offered = |layer: &LayerValues| {
            let value = layer.values.get(key).filter(|value| !value.is_null())?.clone();
            Some((layer.priority, LayerValue { layer: layer.id.into(), value }))
        };
        let candidates: Vec<(i64, LayerValue)> = layers.iter().filter_map(offered).collect();
        let (winner, conflict) =
            if merge == Merge::Replace { choose_winner(key, &candidates) } else { (0, None) };
        let mut overrode: Vec<LayerValue> =
            candidates.into_iter().map(|(_, candidate)| candidate).collect();
        overrode.push(LayerValue { layer: "default".into(), value: default.clone() });
        let LayerValue { layer, value } = overrode.remove(winner);
        let value =
            overrode.iter().fold(value, |higher, lower| merge_values(merge, higher, &lower.value));
        Setting { key: key.clone(), value, layer, merge, overrode, conflict }
    };
    defaults.iter().map(setting).collect()
}

/// The highest priority whose layers agree wins. If none agrees, the first candidate wins.
fn choose_winner(key: &str, candidates: &[(i64, LayerValue)]) -> (usize, Option<Conflict>) {
    let (mut index, mut winner, mut disputed) = (0, None, None);
    for rank in candidates.chunk_by(|a, b| a.0 == b.0) {
        if rank.iter().all(|(_, candidate)| candidate.value == rank[0].1.value) {
            winner.get_or_insert(index);
        } else {
            disputed.get_or_insert(rank);
        }
        index += rank.len();
    }
    let conflict = disputed.map(|rank| Conflict {
        key: key.into(),
        values: rank.iter().map(|(_, candidate)| candidate.clone()).collect(),
        settled_by: winner.map(|index| candidates[index].1.layer.clone()),
    });
    (winner.unwrap_or(0), conflict)
}

fn merge_values(merge: Merge, mut higher: Value, lower: &Value) -> Value {
    match (merge, &mut higher, lower) {
        (Merge::Union, Value::Array(items), Value::Array(more)) => {
            for item in more {
                if !items.contains(item) {
                    items.push(item.clone());
                }
            }
        }
        (Merge::Deep, Value::Object(table), Value::Object(more)) => {
            for (key, value) in more {
                let entry = table.entry(key).or_insert_with(|| value.clone());
                *entry = merge_values(merge, entry.take(), value);
            }
        }
        (Merge::Min, Value::Number(number), _) if lower.as_f64() < number.as_f64() => {
            return lower.clone();
        }
        (Merge::Max, Value::Number(number), _) if lower.as_f64() > number.as_f64() => {
            return lower.clone();
        }
        _ => {}
    }
    higher
}

pub(crate) fn describe_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "nothing",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a table",
    }
}

/// Returns a message and a fix if `key` may not be set to `value`.
pub(crate) fn validate_setting(
    defaults: &Values,
    key: &str,
    value: &Value,
) -> Option<(String, Fix)> {
    match defaults.get(key) {
        None => Some((
            format!("no setting `{key}` is declared"),
            suggest_rename(key, defaults.keys().map(String::as_str)),
        )),
        Some(default) if !value.is_null() && describe_type(default) != describe_type(value) => {
            Some((
                format!("the value of the setting `{key}` is {}", describe_type(value)),
                format!("make it {}, like its default `{default}`", describe_type(default)).into(),
            ))
        }
        Some(_) => None,
    }
}
