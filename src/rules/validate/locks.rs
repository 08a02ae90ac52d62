//! Checks that overlays and `gatefold.toml` do not weaken or bypass a route's locks.
//!
//! The route has rank 0, its overlays count from 1, and `gatefold.toml` comes last. A lock binds
//! every other rank of its tier or a later one, so that the overlays' file names do not matter.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bypass::check_inserted_phase;
use crate::diagnostic::{Finding, Span};
use crate::rules::syntax::raw::SpannedString;
use crate::rules::{Gate, Phase, PhaseId, Route, RuleSet};
use crate::script::Script;

/// How a locked setting may still change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SettingLock {
    /// Not at all.
    Exact,
    /// A number may rise, a list may grow, and `false` may become `true`.
    AtLeast,
    /// A number may fall, a list may shrink, and `true` may become `false`.
    AtMost,
    /// In any way, although a locked rule reads it.
    Open,
}

impl SettingLock {
    pub(super) fn allows(self, locked: &Value, new: &Value) -> bool {
        match self {
            Self::Exact => locked == new,
            Self::AtLeast => is_within(locked, new),
            Self::AtMost => is_within(new, locked),
            Self::Open => true,
        }
    }
}

fn is_within(less: &Value, more: &Value) -> bool {
    match (less, more) {
        (Value::Number(less), Value::Number(more)) => less.as_f64() <= more.as_f64(),
        (Value::Bool(less), Value::Bool(more)) => less <= more,
        (Value::Array(less), Value::Array(more)) => less.iter().all(|item| more.contains(item)),
        (Value::Object(less), Value::Object(more)) => {
            less.iter().all(|(key, less)| more.get(key).is_some_and(|more| is_within(less, more)))
        }
        _ => less == more,
    }
}

pub(super) struct SettingConstraint<'a> {
    pub key: &'a str,
    pub lock: SettingLock,
    rank: usize,
    pub span: &'a Span,
    /// The locked gate or phase that reads the setting, where `[locks]` does not name it.
    pub reader: Option<&'a str>,
}

/// A locked gate, or a locked phase.
pub(super) struct LockedRule<'a> {
    pub name: &'a str,
    pub span: &'a Span,
    pub phase: PhaseId,
    /// `None` for a phase.
    pub gate: Option<&'a Gate>,
    pub rank: usize,
    pub scripts: Vec<&'a Script>,
}

impl Route {
    pub(super) fn get_rank(&self, span: &Span) -> usize {
        let overlay = self.overlays.iter().position(|item| item.source.path == span.source.path);
        overlay.map_or(0, |index| index + 1)
    }

    /// The span would not tell, because a lock may be in a group that an overlay inserts.
    fn get_lock_rank(&self, lock_index: usize) -> usize {
        let overlay =
            self.overlays.iter().position(|overlay| overlay.lock_indexes.contains(&lock_index));
        overlay.map_or(0, |index| index + 1)
    }

    pub(super) fn get_phase_rank(&self, phase: &Phase) -> usize {
        let overlay = self.overlays.iter().position(|overlay| overlay.phases.contains(&phase.id));
        overlay.map_or(0, |index| index + 1)
    }

    /// The route's tier is the first, and that of `gatefold.toml` is the last.
    fn get_tier(&self, rank: usize) -> usize {
        let Some(index) = rank.checked_sub(1) else { return 0 };
        self.overlays.get(index).map_or(usize::MAX, |overlay| overlay.tier)
    }

    pub(super) fn is_bound_by(&self, rank: usize, lock_rank: usize) -> bool {
        rank > 0 && rank != lock_rank && self.get_tier(lock_rank) <= self.get_tier(rank)
    }

    /// The value that a lock of `rank` protects: the one that it sets, or else the one that its tier
    /// starts from.
    fn get_locked_value(&self, key: &str, rank: usize) -> Option<&Value> {
        let find_change = |overlays: std::ops::Range<usize>| {
            self.overlays[overlays]
                .iter()
                .flat_map(|overlay| &overlay.settings)
                .find(|change| change.key.value == key)
        };
        let tier_start =
            self.overlays.partition_point(|overlay| overlay.tier < self.get_tier(rank));
        let own_change = find_change(rank.saturating_sub(1)..rank);
        match (own_change, find_change(tier_start..self.overlays.len())) {
            (Some(own), _) => Some(&own.to),
            (None, Some(first)) => Some(first.from.as_ref().unwrap_or(&first.to)),
            (None, None) => self.defaults.get(key),
        }
    }

    pub(super) fn list_locked_rules(&self) -> Vec<LockedRule<'_>> {
        let mut locked = Vec::new();
        for (index, phase) in self.phases.iter_enumerated() {
            let rank = self.get_phase_rank(phase);
            // What decides whether the phase runs, and on which files, decides whether its gates do.
            let artifacts = phase.artifacts().map(|index| &self.artifacts[index]);
            let conditions: Vec<&Script> = artifacts
                .flat_map(|artifact| artifact.when.iter().chain(&artifact.list))
                .chain(phase.when.iter().chain(&phase.skip))
                .collect();
            if phase.locked {
                let scripts = conditions.iter().copied().chain(phase.job.script()).collect();
                let (name, span) = (&phase.id, &phase.span);
                locked.push(LockedRule { name, span, phase: index, gate: None, rank, scripts });
            }
            for gate in &phase.gates {
                let own_rank = self.get_rank(&gate.span).max(rank);
                if gate.locked || (phase.locked && own_rank == rank) {
                    let scripts = conditions.iter().copied().chain(gate.list_scripts()).collect();
                    let (name, span) = (&gate.code, &gate.span);
                    locked.push(LockedRule {
                        name,
                        span,
                        phase: index,
                        gate: Some(gate),
                        rank: own_rank,
                        scripts,
                    });
                }
            }
        }
        locked
    }
}

impl RuleSet {
    pub(super) fn validate_locks(&self, route: &Route) -> Vec<Finding> {
        if route.overlays.is_empty() && self.project_settings.is_empty() && self.proxies.is_empty()
        {
            return Vec::new();
        }
        let locked = route.list_locked_rules();
        let mut diagnostics = self.find_weakened_settings(route, &locked);
        diagnostics.extend(
            route.phases.indices().filter_map(|phase| check_inserted_phase(route, phase, &locked)),
        );
        diagnostics.extend(route.check_moved_artifacts(&locked));
        for proxy in &self.proxies {
            let named = |phase: &&Phase| proxy.get_phase_id(&route.id) == Some(&phase.id);
            if let Some(phase) = route.phases.iter().find(named).filter(|phase| phase.locked) {
                let message = format!("`{}` is locked by {}", phase.id, phase.span);
                diagnostics.push(
                    proxy.task.span.create_diagnostic(message, "leave this decision to a person"),
                );
            }
        }
        diagnostics
    }

    pub(super) fn list_constraints<'a>(
        &'a self,
        route: &'a Route,
        locked: &[LockedRule<'a>],
    ) -> Vec<SettingConstraint<'a>> {
        let declared = route.locks.iter().enumerate().map(|(index, (key, lock))| {
            let (rank, span) = (route.get_lock_rank(index), &key.span);
            SettingConstraint { key, lock: *lock, rank, span, reader: None }
        });
        let mut constraints: Vec<SettingConstraint> = declared.collect();
        for rule in locked {
            for key in route.defaults.keys() {
                let is_declared = |constraint: &SettingConstraint| {
                    constraint.key == key
                        && constraint.reader.is_none()
                        && [0, rule.rank].contains(&constraint.rank)
                };
                let reads = |script: &&Script| self.runtime.may_read(script, "settings", key);
                if !constraints.iter().any(is_declared) && rule.scripts.iter().any(reads) {
                    let (rank, span, reader) = (rule.rank, rule.span, Some(rule.name));
                    constraints.push(SettingConstraint {
                        key,
                        lock: SettingLock::Exact,
                        rank,
                        span,
                        reader,
                    });
                }
            }
        }
        constraints
    }

    fn find_weakened_settings(&self, route: &Route, locked: &[LockedRule]) -> Vec<Finding> {
        let by_overlays = route.overlays.iter().zip(1..).flat_map(|(overlay, rank)| {
            overlay.settings.iter().map(move |change| (&change.key, &change.to, rank))
        });
        let by_project = self.project_settings.iter().map(|(key, value)| (key, value, usize::MAX));
        let constraints = self.list_constraints(route, locked);
        let report_error = |(key, new, rank): (&SpannedString, &Value, usize)| {
            let mut binding = constraints.iter().filter(|constraint| {
                constraint.key == key.value && route.is_bound_by(rank, constraint.rank)
            });
            binding.find_map(|constraint| {
                let value = route.get_locked_value(key, constraint.rank)?;
                (!constraint.lock.allows(value, new))
                    .then(|| report_weakened(key, constraint, value))
            })
        };
        by_overlays.chain(by_project).filter_map(report_error).collect()
    }
}

fn report_weakened(key: &SpannedString, constraint: &SettingConstraint, value: &Value) -> Finding {
    let (name, span) = (constraint.key, constraint.span);
    let message = match constraint.reader {
        Some(reader) => {
            format!("the setting `{name}` is read by `{reader}`, which is locked by {span}")
        }
        None => format!("the setting `{name}` is locked by {span}"),
    };
    let fix = match constraint.lock {
        SettingLock::AtLeast => format!("give it at least `{value}`"),
        SettingLock::AtMost => format!("give it at most `{value}`"),
        SettingLock::Exact | SettingLock::Open => format!("leave it at `{value}`"),
    };
    key.span.create_diagnostic(message, fix)
}
