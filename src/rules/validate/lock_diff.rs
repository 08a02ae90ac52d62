//! Compares the locked rules of two versions of a rule set.

use super::locks::{LockedRule, SettingConstraint};
use crate::diagnostic::Span;
use crate::rules::inventory::{RouteInventory, RuleItem};
use crate::rules::{Layer, LayerSource, Phase, PhaseId, Route, RuleSet, SettingLock};

/// The keys that decide whether a phase's gates run.
const CONDITION_KEYS: [&str; 3] = ["when", "skip", "skip_reason"];

pub(super) struct LockChange {
    /// Where the source declares the lock.
    pub span: Span,
    /// The lock, as in "the gate `post/draft/TOO_SHORT`".
    pub subject: String,
    pub description: String,
}

pub(super) fn compare_locks(original: &RuleSet, current: &RuleSet) -> Vec<LockChange> {
    let mut changes = Vec::new();
    for route in &original.routes {
        let comparison = current.find_route(&route.id).map(|index| RouteComparison {
            old: RouteInventory { rules: original, route },
            new: RouteInventory { rules: current, route: &current.routes[index] },
        });
        let mut add_change = |span: &Span, subject: String, description: Option<String>| {
            changes.extend(description.map(|description| LockChange {
                span: span.clone(),
                subject,
                description,
            }));
        };
        let locked = route.list_locked_rules();
        for rule in &locked {
            let task = format!("{}/{}", route.id, route.phases[rule.phase].id);
            let subject = match rule.gate {
                Some(gate) => format!("the gate `{task}/{}`", gate.code),
                None => format!("the phase `{task}`"),
            };
            let description =
                match comparison.as_ref().and_then(|item| item.list_rule_changes(rule)) {
                    None => Some("was removed".into()),
                    Some(details) => (!details.is_empty())
                        .then(|| format!("was changed: {}", details.join("; "))),
                };
            add_change(rule.span, subject, description);
        }
        let mut constraints = original.list_constraints(route, &locked);
        let mut seen_keys = std::collections::HashSet::new();
        constraints.retain(|item| {
            seen_keys.insert((item.key, item.reader.is_some(), &item.span.source.path))
        });
        for constraint in &constraints {
            let subject = format!("the setting `{}` of `{}`", constraint.key, route.id);
            let new_route = comparison.as_ref().map(|item| item.new.route);
            let description = describe_setting_change(constraint, route, new_route)
                .or_else(|| comparison.as_ref()?.describe_layer_change(constraint));
            add_change(constraint.span, subject, description);
        }
    }
    changes
}

fn describe_setting_change(
    constraint: &SettingConstraint,
    old: &Route,
    new: Option<&Route>,
) -> Option<String> {
    let count_locks = |route: &Route| {
        route
            .locks
            .iter()
            .filter(|(key, lock)| key.value == constraint.key && *lock == constraint.lock)
            .count()
    };
    if constraint.reader.is_none() && new.map_or(0, count_locks) < count_locks(old) {
        return Some("has lost its entry in `[locks]`".into());
    }
    let (old_value, new_value) =
        (old.defaults.get(constraint.key)?, new?.defaults.get(constraint.key)?);
    let is_open = |route: &Route| {
        route
            .locks
            .iter()
            .any(|(key, lock)| key.value == constraint.key && *lock == SettingLock::Open)
    };
    if !constraint.lock.allows(old_value, new_value) {
        return Some(format!("was changed: {old_value} → {new_value}"));
    }
    (is_open(new?) && !is_open(old)).then(|| "was made `open` in `[locks]`".into())
}

/// Returns true unless the keys of `layer` are known without a project, and `key` is not among them.
fn may_set(rules: &RuleSet, layer: &Layer, key: &str) -> bool {
    match &layer.source {
        LayerSource::Fixed(values) => values.contains_key(key),
        LayerSource::Script(script) => rules.runtime.may_return_key(script, key),
        LayerSource::Artifact(_) => true,
    }
}

struct RouteComparison<'a> {
    old: RouteInventory<'a>,
    new: RouteInventory<'a>,
}

impl<'a> RouteComparison<'a> {
    /// Returns `None` if `rule` no longer exists.
    fn list_rule_changes(&self, rule: &LockedRule<'a>) -> Option<Vec<String>> {
        let (old, new) = (&self.old, &self.new);
        let old_phase = &old.route.phases[rule.phase];
        let new_phase = &new.route.phases[new.route.find_phase(&old_phase.id)?];
        let compare = |old: RuleItem, new: RuleItem, is_locked: &dyn Fn(&str) -> bool| {
            let changes = old.list_changes(&new).into_iter();
            Vec::from_iter(
                changes.filter(|(key, _)| is_locked(key)).map(|(_, description)| description),
            )
        };
        let mut details = match rule.gate {
            // Several gates of a phase may share a code.
            Some(gate) => {
                let candidates = new_phase.gates.iter().filter(|other| other.code == gate.code);
                candidates
                    .map(|other| {
                        compare(old.describe_gate(gate), new.describe_gate(other), &|_| true)
                    })
                    .min_by_key(Vec::len)?
            }
            None => {
                let get_prompt =
                    |phase: &'a Phase| phase.prompt.as_ref().map(|prompt| prompt.text.trim());
                Vec::from_iter(
                    (get_prompt(old_phase) != get_prompt(new_phase))
                        .then(|| "prompt differs".into()),
                )
            }
        };
        // A locked phase reports its own keys, so its gates do not repeat them.
        if rule.gate.is_some() && old_phase.locked {
            details.extend(self.list_artifact_changes(rule));
            return Some(details);
        }
        let is_locked = |key: &str| {
            if old_phase.locked { key != "after" } else { CONDITION_KEYS.contains(&key) }
        };
        details.extend(compare(
            old.describe_phase(old_phase),
            new.describe_phase(new_phase),
            &is_locked,
        ));
        details
            .extend(compare(old.describe_route(), new.describe_route(), &|key| key == "subjects"));
        details.extend(self.list_artifact_changes(rule));
        details.extend(
            self.find_bypassing_phase(old_phase).map(|id| format!("`{id}` no longer follows it")),
        );
        let new_index = new.route.find_phase(&old_phase.id)?;
        let new_rule = LockedRule { phase: new_index, scripts: Vec::new(), ..*rule };
        details.extend(
            new.route
                .phases
                .indices()
                .filter_map(|phase| self.describe_new_bypass(rule, &new_rule, phase)),
        );
        Some(details)
    }

    /// Describes how the current phase `index` bypasses a lock, unless its original did so too.
    /// `old_rule` and `new_rule` are that lock in the two routes.
    fn describe_new_bypass(
        &self,
        old_rule: &LockedRule,
        new_rule: &LockedRule,
        index: PhaseId,
    ) -> Option<String> {
        let (old, new) = (self.old.route, self.new.route);
        let find_original = |phase: &Phase| {
            [&phase.id].into_iter().chain(&phase.former_ids).find_map(|id| old.find_phase(id))
        };
        let phase = &new.phases[index];
        let original = find_original(phase);
        let old_overwrites =
            original.map_or(Vec::new(), |writer| old_rule.list_overwrites(old, writer, |_| true));
        let overwrites =
            new_rule.list_overwrites(new, index, |other| find_original(other).is_some());
        let mut names = overwrites.iter().map(|overwrite| &new.artifacts[overwrite.guarded].name);
        if let Some(name) = names.find(|name| {
            old_overwrites.iter().all(|overwrite| old.artifacts[overwrite.guarded].name != **name)
        }) {
            return Some(format!("`{}` now writes `{name}` past it", phase.id));
        }
        // Removing an entry of `seal_except` widens a seal.
        let was_sealed = original.is_some_and(|original| {
            old_rule.is_sealed_by(old, original)
                && old.phases[original].seal_except.iter().all(|&exception| {
                    let current = new.find_artifact(&old.artifacts[exception].name);
                    current.is_none_or(|current| phase.seal_except.contains(&current))
                })
        });
        (new_rule.is_sealed_by(new, index) && !was_sealed)
            .then(|| format!("`{}` now seals it", phase.id))
    }

    /// Describes a change of the layers or the merge rule that decide the value of a locked setting.
    fn describe_layer_change(&self, constraint: &SettingConstraint) -> Option<String> {
        let (old, new, key) = (&self.old, &self.new, constraint.key);
        if constraint.lock == SettingLock::Open {
            return None;
        }
        let find_unmatched = |own: &RouteInventory<'a>, other: &RouteInventory<'a>| {
            let is_matched = |layer: &'a Layer| {
                let item = own.describe_layer(layer);
                let mut candidates = other.route.layers.iter();
                candidates.any(|other_layer| {
                    item.list_changes(&other.describe_layer(other_layer)).is_empty()
                })
            };
            own.route
                .layers
                .iter()
                .find(|layer| may_set(own.rules, layer, key) && !is_matched(layer))
        };
        if let Some(layer) = find_unmatched(new, old) {
            return Some(format!("may be set by the new or edited layer `{}`", layer.id));
        }
        if let Some(layer) = find_unmatched(old, new) {
            return Some(format!("is no longer set by the layer `{}`", layer.id));
        }
        let get_merge = |route: &Route| {
            let entry = route.merge.iter().find(|(name, _)| name == key);
            entry.map(|(_, merge)| *merge).unwrap_or_default()
        };
        (get_merge(old.route) != get_merge(new.route))
            .then(|| "has another rule in `[merge]`".into())
    }

    /// Compares the artifacts that the scripts of `rule` name.
    fn list_artifact_changes(&self, rule: &LockedRule<'a>) -> Vec<String> {
        let (old, new) = (&self.old, &self.new);
        let artifacts =
            old.route.phases[rule.phase].artifacts().map(|index| &old.route.artifacts[index]);
        let mut details = Vec::new();
        for artifact in artifacts {
            let is_named = |script: &&_| old.rules.runtime.mentions_word(script, &artifact.name);
            let current = new.route.artifacts.iter().find(|other| other.name == artifact.name);
            if let Some(current) = current.filter(|_| rule.scripts.iter().any(is_named)) {
                let changes =
                    old.describe_artifact(artifact).list_changes(&new.describe_artifact(current));
                details.extend(
                    changes.iter().map(|(_, change)| format!("`{}` {change}", artifact.name)),
                );
            }
        }
        details
    }

    /// Returns the id of a phase that followed `locked`, and no longer does.
    fn find_bypassing_phase(&self, locked: &Phase) -> Option<&'a str> {
        let follows_lock = |route: &Route, id: &str| {
            let ancestors = &route.phases[route.find_phase(id)?].ancestors;
            Some(ancestors.iter().any(|&ancestor| route.phases[ancestor].id == locked.id))
        };
        self.old.route.phases.iter().map(|phase| phase.id.as_str()).find(|id| {
            follows_lock(self.old.route, id) == Some(true)
                && follows_lock(self.new.route, id) == Some(false)
        })
    }
}
