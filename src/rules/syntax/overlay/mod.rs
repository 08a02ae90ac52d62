//! Applies overlays to the routes that they extend.
//!
//! A tier is the overlays of one rule source, or the project's own, which are the last tier.

mod applier;
mod insert;
mod relax;
mod targets;

use std::sync::Arc;

use applier::OverlayApplier;
use serde_json::Value;

use super::loader::LoadedRoute;
use super::raw::{self, SpannedString};
use super::toml_file;
use crate::diagnostic::{Finding, Source, suggest_rename};
use crate::rules::Route;
use crate::rules::settings::Setting;
use crate::rules::sources::{OverlayFile, RuleFiles};
use crate::script::RuleLibrary;

/// What one overlay did to a route, as far as locks and `settings` need to know.
#[derive(Clone, Debug, Default)]
pub struct AppliedOverlay {
    pub source: Arc<Source>,
    pub tier: usize,
    pub settings: Vec<SettingChange>,
    /// The ids of the phases that it inserted.
    pub phases: Vec<String>,
    /// The checks of the gates that it removed or replaced.
    pub removed_checks: Vec<SpannedString>,
    pub removed_phases: Vec<String>,
    pub moves: Vec<ArtifactMove>,
    /// The indexes in [`Route::locks`] of those that it declared, also through a group.
    pub lock_indexes: std::ops::Range<usize>,
    adds_locks: bool,
    /// The anchors at which it inserted a group that has a layer, a merge rule or a projection.
    mechanism_anchors: Vec<SpannedString>,
}

#[derive(Clone, Debug)]
pub struct SettingChange {
    pub key: SpannedString,
    /// `None` if the overlay declares the setting.
    pub from: Option<Value>,
    pub to: Value,
}

/// An entry of `[move_artifact]`.
#[derive(Clone, Debug)]
pub struct ArtifactMove {
    pub name: SpannedString,
    /// The path that it replaced.
    pub from: Option<String>,
}

impl Route {
    /// Whether an overlay lists `phase_id` in `remove_phase`.
    pub(crate) fn is_phase_removed(&self, phase_id: &str) -> bool {
        self.overlays.iter().flat_map(|overlay| &overlay.removed_phases).any(|id| id == phase_id)
    }

    /// Where an overlay gave the setting its default, names that file as the default's layer.
    pub fn attribute_to_overlay(&self, setting: &mut Setting) {
        let sets = |overlay: &&AppliedOverlay| {
            overlay.settings.iter().any(|item| *item.key == setting.key)
        };
        if let Some(overlay) = self.overlays.iter().rfind(sets) {
            let lowest =
                setting.overrode.last_mut().map_or(&mut setting.layer, |item| &mut item.layer);
            lowest.clone_from(&overlay.source.path);
        }
    }
}

pub(crate) fn apply_overlays(
    files: &RuleFiles,
    routes: &mut [LoadedRoute],
    diagnostics: &mut Vec<Finding>,
) {
    for overlays in files.overlays.chunk_by(|left, right| left.tier == right.tier) {
        apply_tier(overlays, &files.library, routes, diagnostics);
    }
}

fn apply_tier(
    overlays: &[OverlayFile],
    library: &RuleLibrary,
    routes: &mut [LoadedRoute],
    diagnostics: &mut Vec<Finding>,
) {
    let had_locks = Vec::from_iter(routes.iter().map(|route| route.raw.count_locks() > 0));
    let mut applications = Vec::new();
    for OverlayFile { name, source, tier } in overlays {
        let Some(stem) = toml_file::strip_toml_extension(name) else { continue };
        let Some(overlay) = read_overlay(source, diagnostics) else { continue };
        let indexes = targets::find_routes(&overlay, source, stem, routes, diagnostics);
        for &index in &indexes {
            let route = &mut routes[index];
            if route.is_readable {
                let applied = AppliedOverlay {
                    source: source.clone(),
                    tier: *tier,
                    ..AppliedOverlay::default()
                };
                let mut applier =
                    OverlayApplier { route: &mut route.raw, library, diagnostics, applied };
                route.is_readable = applier.apply(overlay.clone());
                applications.push((index, route.overlays.len(), overlay.clone()));
                route.overlays.push(applier.applied);
            }
        }
        // With several routes, a gate is added to those that have its phase.
        let extended = || indexes.iter().map(|&index| &routes[index]);
        let is_unknown = |key: &&SpannedString| {
            !indexes.is_empty()
                && key.value != targets::WILDCARD
                && extended().all(|route| {
                    route.is_readable && targets::match_phases(&route.raw, key).is_empty()
                })
        };
        for key in overlay.add_gate.keys().filter(is_unknown) {
            let fix = suggest_rename(
                key,
                extended().flat_map(|route| &route.raw.phase).map(|phase| phase.id()),
            );
            diagnostics.push(
                key.span.create_diagnostic(format!("there is no phase `{}`", key.value), fix),
            );
        }
    }
    for (index, position, overlay) in applications {
        let LoadedRoute { raw, overlays, is_readable: true, .. } = &mut routes[index] else {
            continue;
        };
        let applied = std::mem::take(&mut overlays[position]);
        if had_locks[index] || overlays.iter().any(|other| other.adds_locks) {
            diagnostics.extend(applied.mechanism_anchors.iter().map(|anchor| {
                let message = "a layer, merge rule or projection could undo this route's locks";
                anchor.span.create_diagnostic(message, "insert a group that has none")
            }));
        }
        let mut applier = OverlayApplier { route: raw, library, diagnostics, applied };
        applier.relax_route(overlay);
        overlays[position] = applier.applied;
    }
}

fn read_overlay(source: &Arc<Source>, diagnostics: &mut Vec<Finding>) -> Option<raw::Overlay> {
    let mut errors = Vec::new();
    let overlay = toml_file::read_with_errors(source, &mut errors);
    for toml_file::TomlError { finding: mut diagnostic, unknown_key } in errors {
        let line = diagnostic.line.and_then(|line| source.text.lines().nth(line - 1));
        let header = line.and_then(|line| line.trim().strip_prefix("[[")?.strip_suffix("]]"));
        if let Some(key) = header.filter(|key| key.ends_with("_gate") || key.starts_with("insert_"))
            && unknown_key.is_none()
        {
            diagnostic.message = format!("`{key}` does not say which phase it is for");
            diagnostic.fix = format!("write `[[{key}.PHASE]]`");
        } else if unknown_key.as_deref() == Some("phase") {
            diagnostic.fix =
                "an overlay says where things go: write `[[add_gate.PHASE]]` for a gate, \
                           or `[[insert_after.PHASE]]` for a phase"
                    .into();
        }
        diagnostics.push(diagnostic);
    }
    overlay
}
