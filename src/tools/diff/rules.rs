//! How two rule sets differ in what they require. Messages, comments and prompts are ignored.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::renames::translate_id;
use crate::rules::RuleSet;
use crate::rules::inventory::{RouteInventory, RuleItem};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct RuleChange {
    /// `route`, `mandatory phase`, `optional phase`, `gate`, `artifact`, `setting` or `layer`.
    pub kind: String,
    /// `route`, `route/name`, or for a gate `route/phase/CODE`.
    pub id: String,
    pub change: ChangeKind,
    /// One line for each key that changed.
    pub details: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangeKind {
    Added,
    Removed,
    Changed,
}

pub(crate) fn diff_rules(old: &RuleSet, new: &RuleSet) -> Vec<RuleChange> {
    let (mut before, after) = (IndexMap::new(), RouteInventory::collect(new));
    for ((kind, old_id), item) in RouteInventory::collect(old) {
        let id = translate_id(new, &old_id, matches!(kind, "phase" | "gate").then_some(1));
        // Only the renamed route or phase reports the rename, and not each of its parts.
        let is_renamed = old_id.rsplit('/').next() != id.rsplit('/').next();
        let rename = is_renamed.then(|| format!("id: {old_id} → {id}"));
        before.insert((kind, id), (item, rename));
    }
    let added = after.keys().filter(|key| !before.contains_key(*key));
    let change = |key: &(&'static str, String)| {
        let (change, item, details) = match (before.get(key), after.get(key)) {
            (Some((old, rename)), Some(new)) => {
                let details = rename.iter().cloned().chain(describe_changes(old, new));
                (ChangeKind::Changed, old, Some(Vec::from_iter(details)))
            }
            (Some((old, _)), None) => (ChangeKind::Removed, old, None),
            (None, new) => (ChangeKind::Added, new?, None),
        };
        // Every part of a new route is new, so only the route is reported.
        let route = ("route", key.1.split('/').next()?.to_owned());
        let is_redundant = key.0 != "route"
            && (!before.contains_key(&route)
                || (!after.contains_key(&route) && !matches!(key.0, "phase" | "gate")));
        (!is_redundant && details.as_ref().is_none_or(|details| !details.is_empty())).then(|| {
            RuleChange {
                kind: item.kind.into(),
                id: key.1.clone(),
                change,
                details: details.unwrap_or_default(),
            }
        })
    };
    before.keys().chain(added).filter_map(change).collect()
}

fn describe_changes(old: &RuleItem, new: &RuleItem) -> Vec<String> {
    old.list_changes(new).into_iter().map(|(_, description)| description).collect()
}
