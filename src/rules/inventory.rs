//! What each part of a rule set requires, as properties that can be compared.

use indexmap::IndexMap;

use super::{
    Artifact, ArtifactId, Evidence, Gate, Job, Layer, LayerSource, Phase, PhaseId, Route, RuleSet,
    Subjects, TaskKind, Who,
};
use crate::diagnostic::Severity;
use crate::script::Script;
use crate::vfs::{Digest, GlobSet};

/// A longer value is not shown.
const MAX_SHOWN_BYTES: usize = 80;

/// A key's displayed value, and a hash of what it refers to, such as the functions that a script
/// calls.
#[derive(Default)]
struct Property {
    display: String,
    hash: Option<Digest>,
}

pub(crate) struct RuleItem {
    pub kind: &'static str,
    properties: Vec<(&'static str, Property)>,
}

/// By kind and id.
type RuleItems = IndexMap<(&'static str, String), RuleItem>;

impl RuleItem {
    /// Returns each key whose value differs in `new`, with a description of the change.
    pub(crate) fn list_changes(&self, new: &Self) -> Vec<(&'static str, String)> {
        let pairs = self.properties.iter().zip(&new.properties);
        pairs
            .filter_map(|((key, old), (_, new))| Some((*key, old.describe_change(key, new)?)))
            .collect()
    }
}

impl Property {
    fn describe_change(&self, key: &str, new: &Self) -> Option<String> {
        let same = if self.hash.or(new.hash).is_some() {
            self.hash == new.hash
        } else {
            self.display == new.display
        };
        let fits = |text: &String| text.len() <= MAX_SHOWN_BYTES && !text.contains('\n');
        let show = |item: &Self| {
            if item.display.is_empty() { "none".into() } else { item.display.clone() }
        };
        (!same).then(|| match self.display == new.display {
            true => format!("{key}: what it refers to differs"),
            false if fits(&self.display) && fits(&new.display) => {
                format!("{key}: {} → {}", show(self), show(new))
            }
            false => format!("{key} differs"),
        })
    }
}

fn format_value(value: impl ToString) -> Property {
    Property { display: value.to_string(), hash: None }
}

fn format_list<T: ToString>(items: impl IntoIterator<Item = T>) -> Property {
    format_value(items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

fn format_set<T: ToString>(items: impl IntoIterator<Item = T>) -> Property {
    format_list(
        items.into_iter().map(|item| item.to_string()).collect::<std::collections::BTreeSet<_>>(),
    )
}

fn format_globs(globs: &GlobSet) -> Property {
    format_list(
        [globs.pattern.to_string()]
            .into_iter()
            .chain(globs.exclude.iter().map(|item| format!("not {item}"))),
    )
}

pub(crate) struct RouteInventory<'a> {
    pub rules: &'a RuleSet,
    pub route: &'a Route,
}

impl<'a> RouteInventory<'a> {
    pub(crate) fn collect(rules: &'a RuleSet) -> RuleItems {
        let mut items = RuleItems::new();
        for route in &rules.routes {
            let (this, id) = (Self { rules, route }, |name: &str| format!("{}/{name}", route.id));
            items.insert(("route", route.id.clone()), this.describe_route());
            for phase in route.phases.iter().filter(|phase| !route.is_phase_removed(&phase.id)) {
                items.insert(("phase", id(&phase.id)), this.describe_phase(phase));
                for (index, gate) in phase.gates.iter().enumerate() {
                    let earlier =
                        phase.gates[..index].iter().filter(|item| item.code == gate.code).count();
                    let count =
                        if earlier > 0 { format!("#{}", earlier + 1) } else { String::new() };
                    items.insert(
                        ("gate", id(&format!("{}/{}{count}", phase.id, gate.code))),
                        this.describe_gate(gate),
                    );
                }
            }
            for artifact in &route.artifacts {
                items.insert(("artifact", id(&artifact.name)), this.describe_artifact(artifact));
            }
            for (key, default) in &route.defaults {
                let source = rules.overrides.iter().find_map(|source| source.values.get(key));
                let merge = route.merge.iter().filter(|(name, _)| name == key);
                let properties = vec![
                    ("value", format_value(source.unwrap_or(default))),
                    (
                        "merge",
                        format_list(merge.map(|(_, rule)| format!("{rule:?}").to_lowercase())),
                    ),
                ];
                items.insert(("setting", id(key)), RuleItem { kind: "setting", properties });
            }
            for layer in &route.layers {
                items.insert(("layer", id(&layer.id)), this.describe_layer(layer));
            }
        }
        items
    }

    fn format_scripts(&self, scripts: impl IntoIterator<Item = &'a Script>) -> Property {
        let scripts: Vec<_> = scripts.into_iter().collect();
        let hash =
            Digest::of_parts(scripts.iter().map(|script| self.rules.runtime.get_recipe(script)));
        Property {
            hash: Some(hash),
            ..format_list(scripts.iter().map(|item| format!("`{}`", item.text.trim())))
        }
    }

    fn format_artifacts(&self, indexes: &[ArtifactId]) -> Property {
        format_set(indexes.iter().map(|&index| &self.route.artifacts[index].name))
    }

    fn format_phases(&self, indexes: &[PhaseId]) -> Property {
        format_set(indexes.iter().map(|&index| &self.route.phases[index].id))
    }

    pub(super) fn describe_route(&self) -> RuleItem {
        let route = self.route;
        let subjects = match &route.subjects {
            Subjects::Once => Property::default(),
            Subjects::Each { globs, constraints } => {
                let constraints =
                    constraints.iter().map(|(name, regex)| format!("{name} = {regex}"));
                format_list([format_globs(globs).display].into_iter().chain(constraints))
            }
            Subjects::Listed(script) => self.format_scripts([script]),
        };
        let plannable = route.planning.settings.iter().map(|(key, bounds)| {
            let range = bounds.min.iter().chain(&bounds.max).map(ToString::to_string);
            let values = range.chain(bounds.one_of.iter().map(ToString::to_string));
            format!("{} ({})", key.value, format_list(values).display)
        });
        let properties = vec![
            ("subjects", subjects),
            ("needs", format_set(route.needs.iter().map(|&index| &self.rules.routes[index].id))),
            ("priority", format_value(route.priority)),
            ("serial", format_value(route.serial)),
            (
                "parent",
                format_list(
                    route.parent.iter().flat_map(|parent| parent.lineage.first()).map(|(id, _)| id),
                ),
            ),
            ("depends_on", self.format_scripts(&route.depends_on)),
            ("may_leave", format_value(route.may_leave)),
            (
                "serial_until",
                format_value(route.serial_until.map_or("", |phase| &route.phases[phase].id)),
            ),
            ("verbatim", format_value(route.is_verbatim)),
            (
                "locks",
                format_set(
                    route
                        .locks
                        .iter()
                        .map(|(key, lock)| format!("{} = {}", key.value, serde_json::json!(lock))),
                ),
            ),
            ("projections", self.format_scripts(route.projections.iter().map(|item| &item.run))),
            ("plan.budget", self.format_scripts(&route.planning.budget)),
            ("plan.cost", self.format_scripts(&route.planning.cost)),
            ("plan.max_rounds", format_list(route.planning.max_rounds)),
            ("plan.settings", format_set(plannable)),
        ];
        RuleItem { kind: "route", properties }
    }

    pub(super) fn describe_phase(&self, phase: &'a Phase) -> RuleItem {
        let kind = match phase.kind() {
            TaskKind::Work => "work",
            TaskKind::Decision => "decision",
            TaskKind::Action => "action",
            TaskKind::Command => "command",
        };
        let options = phase.job.options().iter().map(|option| match &option.back_to {
            Some(target) => format!("{} (back to {target})", option.id),
            None => option.id.clone(),
        });
        let words = phase.job.templates().into_iter().map(|template| template.text.trim());
        let is_decision = matches!(phase.job, Job::Decision(_));
        let properties = vec![
            ("kind", format_value(kind)),
            ("skip", self.format_scripts(&phase.skip)),
            ("skip_reason", self.format_scripts(&phase.skip_reason)),
            ("when", self.format_scripts(&phase.when)),
            ("after", self.format_phases(&phase.after)),
            ("reads", self.format_artifacts(&phase.reads)),
            ("context", self.format_artifacts(&phase.context)),
            ("hidden", self.format_artifacts(&phase.hidden)),
            ("writes", self.format_artifacts(&phase.writes)),
            ("follows", self.format_phases(&phase.follows)),
            ("independent_of", self.format_phases(&phase.independent_of)),
            ("allow_unknown_worker", format_value(phase.allow_unknown_worker)),
            ("who", format_value(if phase.who == Who::Person { "person" } else { "anyone" })),
            (
                "evidence",
                format_value(if phase.evidence == Evidence::Files { "files" } else { "receipt" }),
            ),
            ("seal", format_value(phase.seal)),
            ("seal_except", self.format_artifacts(&phase.seal_except)),
            ("seal_against", self.format_artifacts(&phase.seal_against)),
            ("includes", self.format_phases(&phase.includes)),
            ("includes_when", self.format_scripts(&phase.includes_when)),
            (
                "approvers",
                format_set(phase.get_quorum().iter().flat_map(|quorum| quorum.approvers.clone())),
            ),
            ("quorum", format_list(phase.get_quorum().map(|quorum| quorum.count))),
            ("reopen_on_amend", format_value(phase.reopen_on_amend)),
            ("locked", format_value(phase.locked)),
            ("script", self.format_scripts(phase.job.script())),
            (if is_decision { "risk and question" } else { "command" }, format_list(words)),
            ("options", format_set(options)),
        ];
        RuleItem {
            kind: if phase.skip.is_some() { "optional phase" } else { "mandatory phase" },
            properties,
        }
    }

    pub(super) fn describe_layer(&self, layer: &'a Layer) -> RuleItem {
        let values = match &layer.source {
            LayerSource::Script(script) => self.format_scripts([script]),
            LayerSource::Fixed(values) => format_value(serde_json::Value::from(values.clone())),
            LayerSource::Artifact(index) => self.format_artifacts(&[*index]),
        };
        let properties = vec![("priority", format_value(layer.priority)), ("values", values)];
        RuleItem { kind: "layer", properties }
    }

    pub(super) fn describe_gate(&self, gate: &'a Gate) -> RuleItem {
        let properties = vec![
            ("check", self.format_scripts(gate.list_scripts())),
            (
                "command",
                format_list(
                    gate.get_command()
                        .iter()
                        .flat_map(|rule| rule.argv.get_templates())
                        .map(|word| &word.text),
                ),
            ),
            ("progress", format_value(gate.is_progress)),
            ("skip_on_amend", format_value(gate.skips_amended)),
            ("notice", format_value(gate.is_notice)),
            (
                "severity",
                format_value(if gate.severity == Severity::Error { "error" } else { "warning" }),
            ),
            ("handoff", format_value(gate.handoff)),
            ("back_to", format_list(&gate.back_to)),
            ("rounds", format_value(gate.rounds)),
            ("waive", format_value(gate.waivable)),
            ("locked", format_value(gate.locked)),
        ];
        RuleItem { kind: "gate", properties }
    }

    pub(super) fn describe_artifact(&self, artifact: &'a Artifact) -> RuleItem {
        let schemas = || artifact.schema.iter();
        let documents = schemas().filter_map(|schema| Some(schema.to_document()?.to_string()));
        let part = artifact.part.iter().map(|part| &part.name);
        let properties = vec![
            ("path", format_globs(&artifact.globs)),
            (
                "schema",
                Property {
                    hash: Some(Digest::of_parts(documents)),
                    ..format_list(schemas().map(|item| &item.name))
                },
            ),
            ("optional", format_value(artifact.optional)),
            ("when", self.format_scripts(&artifact.when)),
            ("may_be_empty", format_value(artifact.may_be_empty)),
            ("may_be_binary", format_value(artifact.may_be_binary)),
            ("may_be_malformed", format_value(artifact.may_be_malformed)),
            ("editable", format_value(artifact.editable)),
            ("formal", format_value(artifact.formal)),
            ("list", self.format_scripts(&artifact.list)),
            ("section, key or item", format_list(part)),
            ("ignore_checkboxes", format_value(artifact.ignores_checkboxes)),
            ("searchable", format_value(artifact.is_searchable)),
            ("changes", self.format_phases(artifact.changes.as_slice())),
        ];
        RuleItem { kind: "artifact", properties }
    }
}
